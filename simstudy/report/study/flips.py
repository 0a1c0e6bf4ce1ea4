"""Sentences on where a ranking flips along a swept number, at each level of a second field."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice

import numpy as np

from simstudy import analysis
from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report.study.contest import Contest, Row
from simstudy.tables.contests import place_interval, place_value
from simstudy.tables.frames import pairs, tidy

_MOST_LEVELS = 4  # of the second field, which one sentence can list
_MOST_PAIRS = 2


def flips_of(contest: Contest, model: str, versus: str, field: str) -> list[Row]:
    """`analysis.crossover`, for each level of any other field at which both were scored."""
    found = analysis.crossover(contest.results, model, versus, field, contest.name)
    levels = contest.results[field].values
    labels = {"model": model, "versus": versus, "from": levels.min(), "to": levels.max()}
    return list(tidy(found, **labels).query("verdict != 'no data'").to_dict("records"))


def place_of_flip(flip: Row, amount: Callable[[str], str], label: str = "95% CI ") -> str:
    """Such as "at nonlinearity 0.3 (95% CI 0.2 to 0.4)". `amount` adds the field to a number."""
    if np.isfinite(flip["value"]):
        return f"at {amount(place_value(flip))} ({label}{place_interval(flip)})"
    ends = f"{wording.rounded(flip['lower'])} and {wording.rounded(flip['upper'])}"
    return f"somewhere between {amount(ends)}"


def flips_by_level(contest: Contest) -> Iterator[str]:
    """A sentence for each of a few pairs of models whose ranking clearly flips at some level."""
    if not (fields := _axis_and_factor(contest)):
        return
    axis, factor = fields
    by_pair = (flips_of(contest, *pair, axis) for pair in _pairs_by_interest(contest))
    flipping = (flips for flips in by_pair if any(each["verdict"] == "flips" for each in flips))
    for flips in islice(flipping, _MOST_PAIRS):
        yield _sentence(contest, flips, axis, factor)


def _axis_and_factor(contest: Contest) -> tuple[str, str] | None:
    """Of two swept fields, the axis is the number with more levels, or else the first."""
    if len(contest.dims) != 2:
        return None
    sizes = contest.results.sizes
    longer, shorter = sorted(map(str, contest.dims), key=lambda field: -sizes[field])
    for axis, factor in ((longer, shorter), (shorter, longer)):
        if about.is_numeric(contest.results, axis) and sizes[factor] <= _MOST_LEVELS:
            return axis, factor
    return None


def _pairs_by_interest(contest: Contest) -> list[tuple[str, str]]:
    """Those with the study's first model come first, and then those of the better models."""

    def order(pair: tuple[str, str]) -> tuple[bool, int]:
        return contest.models[0] not in pair, sum(map(contest.ranked.index, pair))

    return sorted(pairs(contest.models), key=order)


def _sentence(contest: Contest, flips: list[Row], axis: str, factor: str) -> str:
    """The clear flips in one direction, then any in the other, and then the remaining levels."""
    names = contest.names
    clear = [flip for flip in flips if flip["verdict"] == "flips"]
    clauses: list[str] = []
    for ahead in dict.fromkeys(flip["ahead"] for flip in clear):
        own = [flip for flip in clear if flip["ahead"] == ahead]
        (behind,) = {own[0]["model"], own[0]["versus"]} - {ahead}
        subject = names.phrase(ahead) if clauses else names.opening(ahead)
        places = _places(contest, own, axis, factor)
        clauses.append(f"{subject} overtakes {names.phrase(behind)} {places}")
    others = sorted((flip for flip in flips if flip["verdict"] != "flips"), key=_steady_leader)
    for leader, group in groupby(others, key=_steady_leader):
        levels = wording.listed(names.level(factor, flip[factor]) for flip in group)
        outcome = "the ranking does not clearly flip"
        if leader:
            outcome = f"{names.phrase(leader)} stays ahead"
        clauses.append(f"with {names.amount(factor, levels)}, {outcome}")
    return f"{'; '.join(clauses)}."


def _places(contest: Contest, flips: list[Row], axis: str, factor: str) -> str:
    """Only the first place names the axis."""
    names = contest.names
    places: list[str] = []
    for flip in flips:
        if places:
            place = place_of_flip(flip, str, label="")
        else:
            place = place_of_flip(flip, partial(names.amount, axis))
        place += f" with {names.amount(factor, names.level(factor, flip[factor]))}"
        if flip["flips"] > 1:
            place += f" (the first of {wording.in_words(flip['flips'])} flips)"
        places.append(place)
    return wording.clauses(places)


def _steady_leader(flip: Row) -> str:
    """The model whose mean leads all along the axis, and clearly somewhere; or else nobody."""
    return flip["ahead"] if flip["verdict"] == "no flip" else ""
