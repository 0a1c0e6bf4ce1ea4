"""Everything that a plan asks about one model in one cell, and the plain data of its answer."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from simstudy.analysis.summaries import describe, describe_rate
from simstudy.core.errors import InputError, within
from simstudy.core.spec import plain
from simstudy.data.design import count_terms
from simstudy.planning.criteria import Goals
from simstudy.planning.riley import riley_survival
from simstudy.planning.search import VERIFICATION, Finding, Search, Steps, Trial
from simstudy.planning.trial import probability_of_success, schoenfeld_events, significant_ratio
from simstudy.runner.work import Work
from simstudy.scenario.marginals import Bernoulli
from simstudy.scenario.scenario import MAX_VALUES
from simstudy.study.plan import Prior
from simstudy.study.study import Cell, Study
from simstudy.study.sweep import describe as describe_settings

_RULE_REPLICATES, _CURVE_REPLICATES = 200, 40
_VERY_LARGE_EVENTS, _VERY_LARGE_VALUES = 50_000, 2 * 10**7
_SHARED = 100_001  # the first replicate of sizes that every model tries, so that they are paired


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
        assert study.plan
        scenario, spec, share = cell.scenario, cell.models[model], source.law.event_share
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
    for bound in goals.bounds:
        arm = cell.scenario.covariates.get(str(bound.at.get("effect")))
        if bound.power and isinstance(arm, Bernoulli) and allocation is None:
            allocation, effect = arm.p / (1 - arm.p), source.true_effect(bound.at["effect"])
            if abs(effect) > 1e-3:
                events = schoenfeld_events(math.exp(effect), bound.power, bound.high, allocation)
                rules["schoenfeld"] = math.ceil(events / law.event_share)
    if any(bound.power is None for bound in goals.bounds):
        if law.oracle_c > 0.51:  # the size depends on the rate only through the share of events
            riley = riley_survival(
                parameters=parameters,
                rate=law.event_share,
                horizon=1,
                mean_follow_up=1,
                c_index=min(law.oracle_c, 0.95),
            )
            rules["riley"] = riley.n
        rules["ten_events_per_parameter"] = math.ceil(10 * parameters / law.event_share)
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
    trials = [Trial(size, range(_SHARED, _SHARED + _RULE_REPLICATES)) for size in sizes.values()]
    trials += (
        [Trial(subject.given, range(_SHARED, _SHARED + VERIFICATION))] if subject.given else []
    )
    extra = [
        Trial(size, range(_SHARED, _SHARED + _CURVE_REPLICATES))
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


@dataclass(frozen=True)
class PlanResult:
    """`summary` is what plan.json holds, and `fits` has a row for every simulated study."""

    summary: dict[str, Any]
    fits: pd.DataFrame
    attrs: dict[str, Any]

    @property
    def models(self) -> dict[str, dict[str, Any]]:
        """Each model's answer. With varied assumptions, that of its most demanding cell."""
        return self.summary["models"]

    @classmethod
    def of(
        cls,
        stated: Study,
        study: Study,
        probe: Work,
        goals: Goals,
        subjects: dict,
        answers: dict,
        fits: pd.DataFrame,
    ) -> "PlanResult":
        fits = fits.drop_duplicates(["cell", "model", "n_train", "replicate"], ignore_index=True)
        cells = []
        for position, (cell, source) in enumerate(zip(study.cells, probe.sources, strict=True)):
            models = {name: answers[position, name] for name in cell.models}
            implied = {
                key.lower().replace(" ", "_"): each
                for key, each in source.implied().items()
                if key not in ("Rows", "Events")
            }
            about = {
                "cell": describe_settings(cell.settings),
                "settings": plain(cell.settings),
                "implied": implied,
            }
            cells.append(
                about
                | {"models": models, "choice": _choice(models, fits[fits["cell"] == position + 1])}
            )
        labels = {variable.name: variable.label for variable in study.variables}
        summary = {
            "title": study.title,
            "assurance": goals.assurance or "mean",
            "targets": [
                {
                    "measure": each.name,
                    "label": "Power" if each.power else labels[each.variable],
                    **each.at,
                }
                | (
                    {"at_least": each.power, "alpha": each.high}
                    if each.power
                    else {
                        key: end
                        for key, end in (("at_least", each.low), ("at_most", each.high))
                        if np.isfinite(end)
                    }
                )
                for each in goals.bounds
            ],
            "models": {name: _most_demanding(cells, name) for name in study.models},
            "cells": cells,
        }
        return cls(
            summary,
            fits,
            probe.layout.frame.attrs | {"study": json.dumps(plain(stated), ensure_ascii=False)},
        )

    def to_dataset(self) -> xr.Dataset:
        fits = xr.Dataset({name: ("fit", column.to_numpy()) for name, column in self.fits.items()})
        return fits.assign_attrs(self.attrs, plan=json.dumps(self.summary))

    @classmethod
    def from_dataset(cls, stored: xr.Dataset) -> "PlanResult":
        attrs = dict(stored.attrs)
        return cls(
            json.loads(attrs.pop("plan")), stored.to_dataframe().reset_index(drop=True), attrs
        )


def _most_demanding(cells: list[dict[str, Any]], name: str) -> dict[str, Any]:
    def demand(cell: dict[str, Any]) -> tuple[bool, float]:
        answer = cell["models"][name]
        size = answer.get("n") or math.inf if "status" in answer else -answer["given"]["assurance"]
        return answer.get("status") == "unreachable", size

    cell = max(cells, key=demand)
    return cell["models"][name] | ({"cell": cell["cell"]} if len(cells) > 1 else {})


def _choice(models: dict[str, dict[str, Any]], fits: pd.DataFrame) -> str | None:
    """At the given size: the best C-index, among models whose assurance is not clearly lower."""
    if not (given := next(iter(models.values())).get("given")):
        return None
    shared = fits[(fits["n_train"] == given["n"]) & (fits["replicate"] >= _SHARED)]
    met = shared.pivot(index="replicate", columns="model", values="met").astype(float)
    surest = met.mean().idxmax()
    behind = describe(xr.DataArray(met.rsub(met[surest], axis=0)))["lower"].to_series() > 0
    return max(
        (name for name in models if not behind[name]),
        key=lambda name: models[name]["given"]["c_index"] or 0,
    )
