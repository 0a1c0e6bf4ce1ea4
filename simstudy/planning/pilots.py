"""A pilot's truth is uncertain, so a plan from one repeats each cell under other readings of it."""

from simstudy.planning.summary import PILOT_SIGNAL, PILOT_TERMS
from simstudy.study.study import Study
from simstudy.study.sweep import Settings, Sweep

_SET_THE_SIGNAL = {"linear", "signal", "oracle_c", PILOT_SIGNAL}
_SET_THE_TERMS = {"linear", "nonlinear", "nonlinearity", PILOT_TERMS}


def with_sensitivity_analyses(study: Study) -> Sweep:
    """The sweep, with each cell also at the signal's 95% limits and with the selected terms."""
    scenario = study.scenario
    if not (scenario and scenario.pilot):
        return study.sweep
    stated = {
        *scenario.stated(),
        *(f"pilot.{field}" for field in scenario.pilot.stated()),
        *(path.removeprefix("scenario.") for path in study.sweep.paths),
    }
    main: Settings = {}
    others: list[Settings] = []
    if not stated & _SET_THE_SIGNAL:
        main = {PILOT_SIGNAL: "estimate"}
        others += [{PILOT_SIGNAL: "lower"}, {PILOT_SIGNAL: "upper"}]
    tries_terms = not stated & _SET_THE_TERMS
    if not (others or tries_terms):
        return study.sweep

    cells = []
    for cell in study.cells:
        cells += [cell.settings | each for each in (main, *others)]
        if tries_terms and cell.source.pilot.suggests_terms(type(cell.source)):
            cells.append(cell.settings | {PILOT_TERMS: "selected"})
    return study.sweep if len(cells) == len(study.cells) else Sweep({}, tuple(cells))
