"""Sentences on which model wins by one measure: where, by how much, and how surely."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report.study import one_scenario
from simstudy.report.study.contest import MOST_NAMED, Contest, largest, stretches
from simstudy.tables.frames import tidy

_MOST_STRETCHES = 4


class Verdict(NamedTuple):
    wins: str  # who wins where
    unclear: str = ""  # where nobody does

    def __str__(self) -> str:
        return f"{self.wins}; {self.unclear} no lead is clear." if self.unclear else f"{self.wins}."


def answer(contest: Contest) -> list[str]:
    """The first sentence says who wins. Any others say by how much."""
    if not contest.models:
        return [f"No model has {wording.with_article(contest.noun)}."]
    if len(contest.models) == 1:
        return [_alone(contest)]
    if not contest.dims:
        return list(one_scenario.who_wins(contest))
    return [str(_along_a_field(contest) or _tally(contest)), *_largest_leads(contest)]


def in_brief(contest: Contest) -> str:
    """Who wins and by how much, in one sentence."""
    if not contest.dims or len(contest.models) < 2 or contest.cells["tied"].all():
        return answer(contest)[0]
    wins = (_along_a_field(contest) or _tally(contest)).wins
    clear = contest.cells[~contest.cells["tied"]]
    bound = "up to " if len(clear) > 1 else ""
    return f"{wins}, by {bound}{contest.size(largest(clear), 'lead_')}."


def _alone(contest: Contest) -> str:
    (model,) = contest.models
    own = contest.found.summary.sel(model=model)
    rows = tidy(own).query("n > 0").sort_values("mean").to_dict("records")
    start = f"{contest.names.opening(model)} has {wording.with_article(contest.noun)} of"
    if len(rows) == 1:
        return f"{start} {contest.size(rows[0])} {contest.where(rows[0])}".strip() + "."
    least = f"{contest.size(rows[0])} {contest.where(rows[0])}"
    most = f"{contest.size(rows[-1], is_first=False)} {contest.where(rows[-1])}"
    return f"{start} {least}, and up to {most}."


def _along_a_field(contest: Contest) -> Verdict | None:
    """The stretches of one swept number that each model wins, if they are few."""
    if not contest.is_curve:
        return None
    (field,) = contest.dims
    winners = contest.clear_winners
    everywhere = contest.everywhere(len(winners))
    if not any(winners):
        anywhere = everywhere.replace("every", "any", 1)
        return Verdict(f"No model clearly has the {contest.best} {contest.noun} {anywhere}")
    if len(set(winners)) == 1:
        return Verdict(_wins(contest, {winners[0]: everywhere}))
    runs = stretches(winners, contest.cells[field].tolist())
    if sum(map(len, runs.values())) > _MOST_STRETCHES + 1:
        return None
    unclear = runs.pop("", None)
    wins = _wins(contest, {model: contest.over(each) for model, each in runs.items()})
    return Verdict(wins, contest.over(unclear) if unclear else "")


def _wins(contest: Contest, places: dict[str, str], opens: bool = True) -> str:
    (first, where), *others = places.items()
    subject = contest.names.opening(first) if opens else contest.names.phrase(first)
    parts = [f"{subject} has the {contest.best} {contest.noun} {where}"]
    parts += [f"{contest.names.phrase(model)} {place}" for model, place in others]
    return wording.clauses(parts)


def without(contest: Contest, model: str) -> Iterator[str]:
    """The contest among the rest."""
    rest = contest.among([each for each in contest.models if each != model])
    yield str(_tally(rest, f"Without {contest.names.phrase(model)}, "))
    yield from _largest_leads(rest, "Among those, ")


def _tally(contest: Contest, opening: str = "") -> Verdict:
    """How many of the cells each model wins."""
    wins = Counter(contest.clear_winners)
    total = f"the {wording.count(len(contest.cells), 'scenario')}"
    unclear = wins.pop("", 0)
    if not wins:
        start = f"{opening}no" if opening else "No"
        nobody = f"{start} model clearly has the {contest.best} {contest.noun}"
        return Verdict(f"{nobody} in any of {total}")
    places: dict[str, str] = {}
    for model, count in wins.most_common():
        share = f"{count:,}" if places else f"{count:,} of {total}"
        if count == len(contest.cells):
            places[model] = f"in all of {total}"
        else:
            places[model] = f"in {share}{_region(contest, model)}"
    sentence = opening + _wins(contest, places, opens=not opening)
    rest = f"in the other {unclear:,}" if unclear > 1 else "in the other"
    return Verdict(sentence, rest if unclear else "")


def _region(contest: Contest, model: str) -> str:
    """Such as " (those at 400 to 800 patients)", if one stretch of one field is all it wins."""
    is_won = pd.Series(contest.clear_winners, contest.cells.index) == model
    for field in contest.dims if len(contest.dims) > 1 else ():
        share = is_won.groupby(contest.cells[field]).mean()
        if about.is_numeric(contest.results, str(field)) and share.isin([0, 1]).all():
            winners = [model if each else "" for each in share]
            run, *others = stretches(winners, share.index.tolist())[model]
            if not others:
                return f" (those at {contest.names.amount(field, run)})"
    return ""


def _largest_leads(contest: Contest, opening: str = "") -> Iterator[str]:
    """For each of the commonest clear winners, or else for any lead, where it is largest."""
    clear = contest.cells[~contest.cells["tied"]]
    for model in clear["winner"].value_counts().index[:MOST_NAMED]:
        row = largest(clear[clear["winner"] == model])
        subject = opening + contest.names.phrase(model) if opening else contest.names.opening(model)
        yield (
            f"{subject} wins by most {contest.where(row)}, where it beats "
            f"{contest.names.phrase(row['runner_up'])} by {contest.size(row, 'lead_')}."
        )
    if not len(clear) and contest.cells["lead_mean"].notna().any():
        row = largest(contest.cells)
        yield (
            f"{opening}{'the' if opening else 'The'} largest lead is that of "
            f"{contest.names.phrase(row['winner'])} over {contest.names.phrase(row['runner_up'])} "
            f"{contest.where(row)}: {contest.unclear_lead(row)}."
        )
