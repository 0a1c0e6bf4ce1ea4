"""Run every candidate's search side by side, a round at a time, on the ordinary runner."""

from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.planning.candidate import Candidate
from simstudy.planning.preparation import Preparation
from simstudy.planning.result import PlanResult
from simstudy.planning.rounds import Rounds
from simstudy.planning.search import Steps
from simstudy.planning.sizing import assess_given_size, find_sample_size
from simstudy.planning.summary import SampleSize
from simstudy.runner.runner import ADAPTIVE, Runner
from simstudy.study.study import Study


def plan(study: Study, runner: Runner, n: int | None = None) -> PlanResult:
    """Search for each model's size; or with `n`, only say what that many patients would give."""
    if not runner.backend.waits:
        raise InputError(ADAPTIVE.format("A plan"))
    prepared = Preparation.of(study)
    candidates = [
        Candidate.of(prepared, position, model, n)
        for position, cell in enumerate(prepared.study.cells)
        for model in cell.models
    ]
    steps = find_sample_size if n is None else assess_given_size
    rounds = Rounds(prepared, runner, n)
    sizes = _side_by_side({candidate: steps(candidate) for candidate in candidates}, rounds)
    by_cell: list[dict[str, SampleSize]] = [{} for _ in prepared.study.cells]
    for candidate in candidates:
        by_cell[candidate.cell][candidate.model] = sizes[candidate]
    return PlanResult.of(prepared, by_cell, rounds.fits())


def _side_by_side(
    searches: dict[Candidate, Steps[SampleSize]], rounds: Rounds
) -> dict[Candidate, SampleSize]:
    """Each round simulates whatever the unfinished searches ask for next."""
    sizes = {}
    replies: dict[Candidate, list[NDArray]] = {}
    while True:
        requests = {}
        for candidate, search in searches.items():
            if candidate in sizes:
                continue
            try:
                started = candidate in replies
                requests[candidate] = search.send(replies[candidate]) if started else next(search)
            except StopIteration as end:
                sizes[candidate] = end.value
        if not requests:
            return sizes
        replies = rounds.simulate(requests)
