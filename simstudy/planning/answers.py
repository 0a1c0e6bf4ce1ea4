"""Everything that a plan asks about one model in one cell."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simstudy.analysis.summaries import describe_rate
from simstudy.core.errors import InputError, refuse
from simstudy.data.design import count_terms
from simstudy.metrics.rates import Z_95
from simstudy.planning.criteria import Goals
from simstudy.planning.riley import riley_binary, riley_survival
from simstudy.planning.search import VERIFICATION, Finding, Search, Steps, Trial
from simstudy.planning.trial import probability_of_success, schoenfeld_events, significant_ratio
from simstudy.scenario.marginals import Bernoulli
from simstudy.scenario.population import MAX_VALUES
from simstudy.scenario.scenario import Scenario
from simstudy.study.cells import Cell
from simstudy.study.plan import Prior
from simstudy.study.study import Study

_RULE_REPLICATES, _CURVE_REPLICATES = 200, 40
_VERY_LARGE_EVENTS, _VERY_LARGE_VALUES = 50_000, 2 * 10**7
SHARED = 100_001  # the first replicate of sizes that every model tries, so that they are paired


class Arms(NamedTuple):
    """A two-arm trial, and the power asked of it."""

    allocation: float
    effect: float  # the true log hazard ratio; 0 if there is none, or it is not one constant
    power: float
    alpha: float

    @classmethod
    def of(cls, scenario: Scenario, source: Any, goals: Goals) -> "Arms | None":
        if scenario.outcome_type.name != "survival":
            return None
        for bound in goals.bounds:
            arm = scenario.marginals.get(str(bound.at.get("effect")))
            if bound.power and isinstance(arm, Bernoulli):
                effect = source.true_effect(bound.at["effect"])
                effect = effect if abs(effect) > 1e-3 else 0
                return cls(arm.p / (1 - arm.p), effect, bound.power, bound.high)
        return None

    def success(self, prior: Prior, events: float) -> float:
        """The chance of an estimate past the threshold, on the side of the effect sought."""
        side = -1 if (self.effect or math.log(prior.hazard_ratio)) > 0 else 1
        significant = significant_ratio(events, self.alpha, self.allocation)
        threshold = prior.threshold**side if prior.threshold else significant
        return probability_of_success(
            threshold, prior.hazard_ratio**side, prior.events, events, self.allocation
        )


@dataclass(frozen=True)
class Subject:
    """One model in one cell."""

    goals: Goals
    event_share: float
    parameters: int | None
    rules: dict[str, int]  # the sizes that rules of thumb and formulas give
    limit: int
    very_large: int | None
    given: int | None
    searching: bool
    arms: Arms | None
    prior: Prior | None

    @classmethod
    def of(
        cls, cell: Cell, model: str, source: Any, study: Study, goals: Goals, n: int | None
    ) -> "Subject":
        assert study.plan and study.scenario
        scenario, spec, share = cell.source, cell.models[model], source.law.event_share
        if share < 1e-6:
            raise InputError(f"the scenario has next to no events{cell.context}")
        fixed = spec.parameters(scenario.columns, scenario.indicators)
        counted = fixed or count_terms(spec.levels(scenario.columns, scenario.indicators))
        most = MAX_VALUES // max(counted, len(scenario.columns))
        very_large = min(_VERY_LARGE_EVENTS / share, _VERY_LARGE_VALUES / counted, most)
        given = n or study.scenario.n_train or round((study.scenario.events or 0) / share)
        scenario.check_rows("n", given)
        arms, rules = Arms.of(scenario, source, goals), {}
        if study.plan.prior and not arms:
            raise refuse("plan.prior", "needs a survival outcome, and a treatment that is 0 or 1")
        if arms and arms.effect:
            ratio = math.exp(arms.effect)
            events = schoenfeld_events(ratio, arms.power, arms.alpha, arms.allocation)
            rules["schoenfeld"] = math.ceil(events / share)
        if any(bound.power is None for bound in goals.bounds):
            rules |= _rules_for_prediction(scenario, source.law, counted)
        return cls(
            goals=goals,
            event_share=share,
            parameters=fixed,
            rules=rules,
            limit=min(study.plan.max_n, most),
            very_large=None if fixed is None else round(very_large),
            given=given or None,
            searching=n is None,
            arms=arms,
            prior=study.plan.prior,
        )


def _rules_for_prediction(scenario: Scenario, law: Any, parameters: int) -> dict[str, int]:
    """Riley's size depends on the event rate only through the share of patients with an event."""
    share, rules = law.event_share, {}
    if scenario.outcome_type.name == "survival":
        riley, rarer = partial(riley_survival, rate=share, horizon=1, mean_follow_up=1), share
    else:
        riley, rarer = partial(riley_binary, prevalence=share), min(share, 1 - share)
    if law.oracle_c > 0.51:
        rules["riley"] = riley(parameters=parameters, c_index=min(law.oracle_c, 0.95)).n
    return rules | {"ten_events_per_parameter": math.ceil(10 * parameters / rarer)}


def inquire(subject: Subject) -> Steps[dict[str, Any]]:
    """Search for the size, and then try the sizes of the rules and of a learning curve."""
    answer: dict[str, Any] = {"parameters": subject.parameters}
    rules, curve = {}, []
    start = math.ceil(max(30, 3 * (subject.parameters or 0)) / subject.event_share)
    search = Search(subject.goals, start, subject.limit, subject.very_large)
    if subject.searching:
        finding = yield from search.run()
        answer |= _found(subject, finding)
        rules, centre = subject.rules, finding.n or min(4 * start, subject.limit)
        curve = [round(centre * 2**power) for power in (-2, -1, 1, *[2, 3] * (finding.n is None))]
    elif subject.given:
        yield from search.enlarge_test_data(subject.given)

    def shared(size: int, count: int) -> Trial:
        return Trial(size, range(SHARED, SHARED + count), search.test_ratio)

    sizes = {name: size for name, size in rules.items() if 2 <= size <= subject.limit}
    trials = [shared(size, _RULE_REPLICATES) for size in sizes.values()]
    trials += [shared(subject.given, VERIFICATION)] if subject.given else []
    extra = [shared(size, _CURVE_REPLICATES) for size in curve if 10 <= size <= subject.limit]
    values = (yield trials + extra) if trials + extra else []
    tried = dict(zip(sizes, values, strict=False))
    answer["rules"] = {name: _at(subject, size, tried.get(name)) for name, size in rules.items()}
    if subject.given:
        answer["given"] = _at(subject, subject.given, values[len(trials) - 1])
    return answer


def _found(subject: Subject, finding: Finding) -> dict[str, Any]:
    found: dict[str, Any] = {
        "status": finding.status,
        "n": None,
        "events": None,
        "events_per_parameter": None,
        "interval": finding.interval and list(finding.interval),
        "limit": subject.limit,
        "noisy_test_data": finding.noisy,
    }
    if finding.ceiling:
        found["ceiling"] = [
            {
                "target": subject.goals.bounds.index(bound) + 1,
                "measure": bound.name,
                "value": value,
                "n": subject.very_large,
            }
            for bound, value in finding.ceiling
        ]
    return found | (_at(subject, finding.n, finding.verification) if finding.n else {})


def _at(subject: Subject, n: int, values: NDArray | None) -> dict[str, Any]:
    """What studies of one size give. For power, the mean is the share that is significant."""
    events, parameters, goals = n * subject.event_share, subject.parameters, subject.goals
    facts: dict[str, Any] = {
        "n": n,
        "events": round(events),
        "events_per_parameter": round(events / parameters, 1) if parameters else None,
    }
    if subject.prior and subject.arms:
        facts["probability_of_success"] = subject.arms.success(subject.prior, events)
    if values is None:
        return facts
    targets = list(zip(goals.bounds, values.T, strict=False))
    return facts | {
        "replicates": len(values),
        "reaches_aim": goals.reached(values),
        "too_close_to_call": abs(goals.excess(values)) < Z_95,
        "assurance": _mean(goals.met(values)),
        "assurance_interval": _wilson(goals.met(values)),
        "means": [_mean(each.holds(column) if each.power else column) for each, column in targets],
        "power_intervals": [each.power and _wilson(each.holds(column)) for each, column in targets],
        "c_index": _mean(values[:, -1]),
    }


def _wilson(met: NDArray) -> list[float]:
    rate = describe_rate(xr.DataArray(1.0 * met, dims="replicate"))
    return [float(rate["lower"]), float(rate["upper"])]


def _mean(values: NDArray) -> float | None:
    scored = values[np.isfinite(values)]
    return float(scored.mean()) if len(scored) else None
