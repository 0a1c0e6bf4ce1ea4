"""Sentences on which model wins where nothing is varied."""

from collections.abc import Iterator

from simstudy.analysis import results as about
from simstudy.analysis.leads import delong_lead
from simstudy.core import wording
from simstudy.report.study.contest import MOST_NAMED, Contest, Row
from simstudy.tables.frames import tidy


def who_wins(contest: Contest) -> Iterator[str]:
    """Among two or more models. The rivals named are the runner-up, and then the first model."""
    (best,) = contest.cells.to_dict("records")
    winner = best["winner"]
    first = contest.models[0]
    subject = contest.names.opening(winner)
    start = f"{subject} has the {contest.best} {contest.noun}, {contest.size(best)}"
    rivals = list(dict.fromkeys([best["runner_up"], first, *contest.ranked]))
    rivals.remove(winner)
    if best["lead_n"] < 2:
        lead = f"{contest.names.phrase(rivals[0])} by {contest.size(best, 'lead_')}"
        if tests := _delong(contest):
            yield f"{start}, and leads {lead}, in one {contest.unit}."
            yield tests
        else:
            yield f"{start}, and leads {lead}, but one {contest.unit} cannot show that to be real."
    elif not best["tied"]:
        yield f"{start}, and beats {_margins(contest, winner, rivals[:2])}."
    elif winner != first and not any(_is_ahead(contest, each, first) for each in contest.models):
        yield from _nobody_beats(contest, first)
    else:
        lead = _margins(contest, winner, rivals[:1])
        yield f"{start}, but is not clearly ahead: it leads {lead}."
        if beaten := [each for each in rivals[1:] if _is_ahead(contest, winner, each)]:
            yield f"It is ahead of {_margins(contest, winner, beaten[:2])}."


def _delong(contest: Contest) -> str:
    """One test set gives no spread over replicates, but it may have its own test."""
    if contest.name != "c_index" or "delong_p" not in contest.results:
        return ""
    reference = about.study_of(contest.results)["evaluate"]["delong"]
    rival = next(model for model in contest.ranked if model != reference)
    lead, lower, upper = delong_lead(contest.results, rival)
    return (
        f"By DeLong's method, {contest.names.phrase(rival)} differs from "
        f"{contest.names.phrase(reference)} by {wording.number(lead)} (95% CI "
        f"{wording.interval(lower, upper)})."
    )


def _is_ahead(contest: Contest, model: str, rival: str) -> bool:
    return bool(contest.leads(model, rival)["lower"].iloc[0] > 0)


def _margins(contest: Contest, model: str, rivals: list[str]) -> str:
    margins = []
    for rival in rivals:
        size = contest.size(_lead(contest, model, rival), is_first=False)
        margins.append(f"{contest.names.phrase(rival)} by {size}")
    return wording.listed(margins)


def _lead(contest: Contest, model: str, rival: str) -> Row:
    return contest.leads(model, rival).to_dict("records")[0]


def _nobody_beats(contest: Contest, first: str) -> Iterator[str]:
    (own,) = tidy(contest.found.summary.sel(model=first)).to_dict("records")
    yield (
        f"No model has a clearly {contest.better} {contest.noun} than "
        f"{contest.names.phrase(first)}, which has {contest.size(own)}."
    )
    gains: list[str] = []
    for model in contest.ranked[: contest.ranked.index(first)][:MOST_NAMED]:
        gain = contest.size(_lead(contest, model, first), is_first=not gains)
        start = contest.names.phrase(model) if gains else f"{contest.names.opening(model)} gains"
        gains.append(f"{start} {gain}")
    yield f"{wording.clauses(gains)}."
