"""Sentences on two models along one swept number: whether, and where, their ranking flips."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from simstudy.core import wording
from simstudy.report.study.contest import Contest, Row, stretches
from simstudy.report.study.flips import flips_of, place_of_flip


def rivalries(contest: Contest) -> Iterator[str]:
    """Among the first model and the two best of the rest. Flips come first.

    With two models no other sentence comes before, so this one names the measure.
    """
    measure = f" in {contest.noun}" if len(contest.models) == 2 else ""
    first = contest.models[0]
    best = [model for model in contest.ranked if model != first][:2]
    chosen = [model for model in contest.models if model in (first, *best)]
    (field,) = map(str, contest.dims)
    flips = []
    for earlier, later in combinations(chosen, 2):
        flips += flips_of(contest, later, earlier, field)
    for row in sorted(flips, key=lambda row: row["verdict"] != "flips"):
        sentence = _flip if row["verdict"] == "flips" else _no_flip
        yield sentence(contest, row, measure)


def _flip(contest: Contest, flip: Row, measure: str) -> str:
    names = contest.names
    (field,) = contest.dims
    ahead = flip["ahead"]
    behind = flip["versus"] if ahead == flip["model"] else flip["model"]
    where = place_of_flip(flip, partial(names.amount, field))
    start = f"{names.opening(ahead)} overtakes {names.phrase(behind)}{measure} {where}"
    if flip["flips"] > 1:
        times = wording.in_words(flip["flips"])
        return f"{start}, and the lead changes hands {times} times in all."
    leads = contest.leads(ahead, behind).query("n > 0").sort_values("mean")
    largest = leads.to_dict("records")[-1]
    size = contest.size(largest, is_first=not np.isfinite(flip["value"]))
    return f"{start}, and leads by {size} {contest.where(largest)}."


def _no_flip(contest: Contest, flip: Row, measure: str) -> str:
    names = contest.names
    pair = contest.among([flip["versus"], flip["model"]])
    cells = pair.cells.query("lead_n > 0")
    clear = cells[~cells["tied"]]
    if clear["winner"].nunique() != 1:
        anywhere = pair.everywhere(len(cells)).replace("every", "any", 1)
        largest = cells.sort_values("lead_mean").to_dict("records")[-1]
        return (
            f"Neither {names.phrase(flip['model'])} nor {names.phrase(flip['versus'])} is clearly "
            f"ahead{measure} {anywhere}; the largest lead, that of "
            f"{names.phrase(largest['winner'])} {pair.where(largest)}, is "
            f"{pair.unclear_lead(largest)}."
        )
    by_size = clear.sort_values("lead_mean").to_dict("records")
    least = by_size[0]
    most = by_size[-1]
    start = f"{names.opening(most['winner'])} beats {names.phrase(most['runner_up'])}{measure}"
    if len(clear) == len(cells):
        sizes = f"{pair.size(least, 'lead_')} to {pair.size(most, 'lead_', is_first=False)}"
        return f"{start} {pair.everywhere(len(cells))}, by {sizes}."
    winners = cells["winner"].mask(cells["tied"], "").tolist()
    runs = stretches(winners, cells[contest.dims[0]].tolist())[most["winner"]]
    bound = "up to " if len(clear) > 1 else ""
    return (
        f"{start} {pair.over(runs)}, by {bound}{pair.size(most, 'lead_')}, and elsewhere neither "
        "is clearly ahead."
    )
