"""Everything that a plan asks about one model in one cell."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simstudy.analysis.summaries import describe_rate
from simstudy.core.errors import InputError, within
from simstudy.data.design import count_terms
from simstudy.planning.criteria import Goals
from simstudy.planning.riley import riley_binary, riley_survival
from simstudy.planning.search import VERIFICATION, Finding, Search, Steps, Trial
from simstudy.planning.trial import probability_of_success, schoenfeld_events, significant_ratio
from simstudy.scenario.marginals import Bernoulli
from simstudy.scenario.scenario import MAX_VALUES
from simstudy.study.plan import Prior
from simstudy.study.study import Cell, Study

_RULE_REPLICATES, _CURVE_REPLICATES = 200, 40
_VERY_LARGE_EVENTS, _VERY_LARGE_VALUES = 50_000, 2 * 10**7
SHARED = 100_001  # the first replicate of sizes that every model tries, so that they are paired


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
    allocation: float | None  # of a two-arm trial
    prior: Prior | None

    @classmethod
    def of(
        cls, cell: Cell, model: str, source: Any, study: Study, goals: Goals, n: int | None
    ) -> "Subject":
        assert study.plan and study.scenario
        scenario, spec, share = cell.source, cell.models[model], source.law.event_share
        if share < 1e-6:
            raise InputError(f"the scenario has next to no events{cell.context}")
        fixed = spec.parameters(scenario.columns, scenario.binary)
        counted = fixed or count_terms(spec.levels(scenario.columns, scenario.binary))
        most = MAX_VALUES // max(counted, len(scenario.columns))
        very_large = min(_VERY_LARGE_EVENTS / share, _VERY_LARGE_VALUES / counted, most)
        given = (
            n
            or study.scenario.n_train
            or (study.scenario.events and round(study.scenario.events / share))
        )
        with within("n"):
            scenario.check_rows("", given or 0)
        rules, allocation = _rules(cell, source, goals, counted)
        limit = min(study.plan.max_n, most)
        return cls(
            goals,
            share,
            fixed,
            rules,
            limit,
            None if fixed is None else round(very_large),
            int(given or 0) or None,
            n is None,
            allocation,
            study.plan.prior,
        )


def _rules(
    cell: Cell, source: Any, goals: Goals, parameters: int
) -> tuple[dict[str, int], float | None]:
    law, rules, allocation = source.law, {}, None
    survival = cell.source.outcome_kind == "survival"
    for bound in goals.bounds:
        arm = cell.source.marginals.get(str(bound.at.get("effect")))
        two_arms = isinstance(arm, Bernoulli) and survival and not cell.source.pilot
        if bound.power and two_arms and allocation is None:
            allocation, effect = arm.p / (1 - arm.p), source.true_effect(bound.at["effect"])
            if abs(effect) > 1e-3:
                events = schoenfeld_events(math.exp(effect), bound.power, bound.high, allocation)
                rules["schoenfeld"] = math.ceil(events / law.event_share)
    if any(bound.power is None for bound in goals.bounds):
        if law.oracle_c > 0.51:  # the size depends on the rate only through the share of events
            model = {"parameters": parameters, "c_index": min(law.oracle_c, 0.95)}
            if survival:
                rules["riley"] = riley_survival(
                    rate=law.event_share, horizon=1, mean_follow_up=1, **model
                ).n
            else:
                rules["riley"] = riley_binary(prevalence=law.event_share, **model).n
        rules["ten_events_per_parameter"] = math.ceil(
            10
            * parameters
            / (law.event_share if survival else min(law.event_share, 1 - law.event_share))
        )
    return rules, allocation


def inquire(subject: Subject) -> Steps[dict[str, Any]]:
    """Search for the size, and then try the sizes of the rules and of a learning curve."""
    answer: dict[str, Any] = {"parameters": subject.parameters}
    rules, curve = {}, []
    if subject.searching:
        start = math.ceil(max(30, 3 * (subject.parameters or 0)) / subject.event_share)
        finding = yield from Search(subject.goals, start, subject.limit, subject.very_large).run()
        answer |= _found(subject, finding)
        rules, centre = subject.rules, finding.n or min(4 * start, subject.limit)
        curve = [round(centre * 2**power) for power in (-2, -1, 1, *[2, 3] * (finding.n is None))]
    sizes = {name: size for name, size in rules.items() if 2 <= size <= subject.limit}
    trials = [Trial(size, range(SHARED, SHARED + _RULE_REPLICATES)) for size in sizes.values()]
    trials += [Trial(subject.given, range(SHARED, SHARED + VERIFICATION))] if subject.given else []
    extra = [
        Trial(size, range(SHARED, SHARED + _CURVE_REPLICATES))
        for size in curve
        if 10 <= size <= subject.limit
    ]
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
        targets = {subject.goals.bounds.index(bound) + 1: value for bound, value in finding.ceiling}
        found["ceiling"] = [
            {
                "target": number,
                "measure": subject.goals.bounds[number - 1].name,
                "value": value,
                "n": subject.very_large,
            }
            for number, value in targets.items()
        ]
    return found | (_at(subject, finding.n, finding.verification) if finding.n else {})


def _at(subject: Subject, n: int, values: NDArray | None) -> dict[str, Any]:
    """What studies of one size give."""
    events = n * subject.event_share
    facts: dict[str, Any] = {
        "n": n,
        "events": round(events),
        "events_per_parameter": round(events / subject.parameters, 1)
        if subject.parameters
        else None,
    }
    if subject.prior and subject.allocation:
        alpha = next(bound.high for bound in subject.goals.bounds if bound.power)
        threshold = subject.prior.threshold or significant_ratio(events, alpha, subject.allocation)
        facts["probability_of_success"] = probability_of_success(
            threshold, subject.prior.hazard_ratio, subject.prior.events, events, subject.allocation
        )
    if values is None:
        return facts
    columns = [
        1.0 * bound.holds(column) if bound.power else column
        for bound, column in zip(subject.goals.bounds, values.T, strict=False)
    ]
    rate = describe_rate(xr.DataArray(1.0 * subject.goals.met(values), dims="replicate"))
    return facts | {
        "replicates": len(values),
        "assurance": float(rate["mean"]),
        "assurance_interval": [float(rate["lower"]), float(rate["upper"])],
        "means": [_mean(column) for column in columns],
        "c_index": _mean(values[:, -1]),
    }


def _mean(values: NDArray) -> float | None:
    scored = values[np.isfinite(values)]
    return float(scored.mean()) if len(scored) else None
