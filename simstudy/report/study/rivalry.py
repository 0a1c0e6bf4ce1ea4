"""Sentences on two models along one swept number: whether, and where, their ranking flips."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from simstudy import analysis
from simstudy.core import wording
from simstudy.report.study.contest import Contest, Row
from simstudy.tables.contests import place_interval, place_value
from simstudy.tables.frames import tidy


def rivalries(contest: Contest) -> Iterator[str]:
    """Among the first model and the two best of the rest. Flips come first.

    With two models no other sentence comes before, so this one names the measure.
    """
    measure = f" in {contest.noun}" if len(contest.models) == 2 else ""
    first = contest.models[0]
    best = [model for model in contest.ranked if model != first][:2]
    chosen = [model for model in contest.models if model in (first, *best)]
    (field,) = map(str, contest.dims)
    levels = contest.results[field].values
    flips = []
    for earlier, later in combinations(chosen, 2):
        flip = analysis.crossover(contest.results, later, earlier, field, contest.name)
        labels = {"model": later, "versus": earlier, "from": levels.min(), "to": levels.max()}
        flips += tidy(flip, **labels).query("verdict != 'no data'").to_dict("records")
    for row in sorted(flips, key=lambda row: row["verdict"] != "flips"):
        sentence = _flip if row["verdict"] == "flips" else _no_flip
        yield sentence(contest, row, measure)


def _flip(contest: Contest, flip: Row, measure: str) -> str:
    names = contest.names
    (field,) = contest.dims
    ahead = flip["ahead"]
    behind = flip["versus"] if ahead == flip["model"] else flip["model"]
    if np.isfinite(flip["value"]):
        value = names.amount(field, place_value(flip))
        where = f"at {value} (95% CI {place_interval(flip)})"
    else:
        ends = f"{wording.rounded(flip['lower'])} and {wording.rounded(flip['upper'])}"
        where = f"somewhere between {names.amount(field, ends)}"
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
    runs = pair.stretches(winners, cells[contest.dims[0]].tolist())[most["winner"]]
    bound = "up to " if len(clear) > 1 else ""
    return (
        f"{start} {pair.over(runs)}, by {bound}{pair.size(most, 'lead_')}, and elsewhere neither "
        "is clearly ahead."
    )
