"""One candidate model under one set of assumptions: all that is known before any simulation."""

import math
from contextlib import suppress
from dataclasses import dataclass

from simstudy.core.errors import InputError, refuse
from simstudy.data.design import count_terms
from simstudy.planning.aim import Aim
from simstudy.planning.formulas import FORMULAS, Formulas
from simstudy.planning.preparation import Preparation
from simstudy.planning.scoring import Scoring
from simstudy.planning.summary import Performance
from simstudy.planning.trial import TwoArmTrial
from simstudy.scenario.law import Law
from simstudy.scenario.population import MAX_VALUES
from simstudy.study.plan import Prior

_NO_DISCRIMINATION = 0.51
_VERY_LARGE_EVENTS = 50_000
_VERY_LARGE_VALUES = 2 * 10**7  # rows times parameters


@dataclass(frozen=True, eq=False)
class Candidate:
    cell: int  # its position in the sweep
    model: str
    aim: Aim
    scoring: Scoring
    event_share: float
    parameters: int | None  # None if their number is not fixed
    rules: dict[str, Performance]  # the sizes that formulas and rules of thumb give
    limit: int  # the largest size to search
    very_large: int | None  # a size at which more patients would change next to nothing
    given: int | None  # the size that the user has
    trial: TwoArmTrial | None
    prior: Prior | None

    @classmethod
    def of(cls, prepared: Preparation, position: int, model: str, n: int | None) -> "Candidate":
        cell = prepared.study.cells[position]
        simulation = prepared.simulations[position]
        scenario = cell.source
        spec = cell.models[model]
        share = simulation.law.event_share
        if share < 1e-6:
            raise InputError(f"the scenario has next to no events{cell.context}")

        fixed = spec.parameters(scenario.columns, scenario.indicators)
        counted = fixed or count_terms(spec.levels(scenario.columns, scenario.indicators))
        most_rows = MAX_VALUES // max(counted, len(scenario.columns))
        very_large = min(_VERY_LARGE_EVENTS / share, _VERY_LARGE_VALUES / counted, most_rows)
        stated = prepared.stated_scenario
        given = n or stated.n_train or round((stated.events or 0) / share)
        scenario.check_rows("n", given)

        formulas = FORMULAS.get(simulation.outcome, Formulas())
        trial = formulas.trial(scenario, simulation, prepared.aim)
        if prepared.plan.prior and not trial:
            raise refuse("plan.prior", "needs a survival outcome, and a treatment that is 0 or 1")
        rules = {}
        if trial and (events := trial.schoenfeld_events()):
            rules["schoenfeld"] = Performance(n=math.ceil(events / share))
        if any(bound.power is None for bound in prepared.aim.bounds):
            rules |= _rules_for_prediction(formulas, simulation.law, counted)
        return cls(
            cell=position,
            model=model,
            aim=prepared.aim,
            scoring=prepared.scoring,
            event_share=share,
            parameters=fixed,
            rules=rules,
            limit=min(prepared.plan.max_n, most_rows),
            very_large=None if fixed is None else round(very_large),
            given=given or None,
            trial=trial,
            prior=prepared.plan.prior,
        )


def _rules_for_prediction(formulas: Formulas, law: Law, parameters: int) -> dict[str, Performance]:
    rules = {}
    with suppress(InputError):  # the criteria have no size for an R² near its largest
        if law.oracle_c > _NO_DISCRIMINATION and (riley := formulas.riley(law, parameters)):
            rules["riley"] = Performance(n=riley.n, r2=riley.r2)
    ten_each = math.ceil(10 * parameters / formulas.scarce_share(law))
    return rules | {"ten_events_per_parameter": Performance(n=ten_each)}
