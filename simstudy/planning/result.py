"""A plan's answers, as plain data."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis.summaries import describe
from simstudy.core.spec import plain
from simstudy.planning.answers import SHARED
from simstudy.planning.criteria import Bound, Goals
from simstudy.runner.work import Work
from simstudy.scenario.marginals import Bernoulli
from simstudy.scenario.scenario import Scenario
from simstudy.study.study import Study
from simstudy.study.sweep import describe as describe_settings

PILOT_SIGNAL = "pilot.signal"
_OF_TIME = ("baseline", "event_risk", "time_varying", "censoring")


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
            implied["event_share"] = source.law.event_share  # type: ignore[attr-defined]
            implied["predictors"] = len(cell.source.columns)
            scenario, own = plain(cell.source), fits[fits["cell"] == position + 1]
            about = {
                "cell": describe_settings(cell.settings),
                "settings": plain(cell.settings),
                "assumed": {name: scenario[name] for name in _OF_TIME if name in scenario},
                "implied": implied,
                "effects": {
                    each: _effect(cell.source, source, each) for each in study.evaluate.effects
                },
            }
            cells.append(about | {"models": models, "choice": _choice(models, own, goals)})
        labels = {variable.name: variable.label for variable in study.variables}
        summary = {
            "title": study.title,
            "c_index": labels["c_index"],
            "ratio": study.outcome.words.ratio,
            "assurance": goals.assurance or "mean",
            "targets": [_target(each, labels) for each in goals.bounds],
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


def _effect(scenario: Scenario, source: Any, effect: str) -> dict[str, float | None]:
    """The true ratio, if it is one constant, and the share of patients in an arm."""
    log_ratio, arm = source.true_effect(effect), scenario.marginals.get(effect)
    return {
        "ratio": None if math.isnan(log_ratio) else math.exp(min(log_ratio, 700)),
        "share": arm.p if isinstance(arm, Bernoulli) else None,
    }


def _target(bound: Bound, labels: dict[str, str]) -> dict[str, Any]:
    target = {"measure": bound.name, "label": labels[bound.variable], **bound.at}
    if bound.power:
        return target | {"label": "Power", "at_least": bound.power, "alpha": bound.high}
    ends = {"at_least": bound.low, "at_most": bound.high}
    return target | {key: end for key, end in ends.items() if np.isfinite(end)}


def _most_demanding(cells: list[dict[str, Any]], name: str) -> dict[str, Any]:
    def demand(cell: dict[str, Any]) -> tuple[bool, float]:
        answer = cell["models"][name]
        if "status" in answer:
            return answer["status"] == "unreachable", answer["n"] or math.inf
        return not answer["given"]["reaches_aim"], -answer["given"]["assurance"]

    def at(signal: str) -> dict[str, Any]:
        chosen = [
            cell for cell in cells if cell["settings"].get(PILOT_SIGNAL, "estimate") == signal
        ]
        cell = max(chosen or cells, key=demand)
        return cell["models"][name] | ({"cell": cell["cell"]} if len(cells) > 1 else {})

    if any(PILOT_SIGNAL in cell["settings"] for cell in cells):
        return at("estimate") | {"signal_limits": {each: at(each) for each in ("lower", "upper")}}
    return at("estimate")


def _choice(models: dict[str, dict[str, Any]], fits: pd.DataFrame, goals: Goals) -> str | None:
    """The best C-index at the given size, of the models that reach the aim.

    If none does, it is of those that do not clearly meet the targets less often than another.
    """
    if not (given := next(iter(models.values())).get("given")):
        return None
    names = [name for name in models if models[name]["given"]["reaches_aim"]]
    shared = fits[(fits["n_train"] == given["n"]) & (fits["replicate"] >= SHARED)]
    return max(
        names or _surest(shared, goals), key=lambda name: models[name]["given"]["c_index"] or 0
    )


def _surest(fits: pd.DataFrame, goals: Goals) -> list[str]:
    holds = [each.holds(fits[f"target_{number}"]) for number, each in enumerate(goals.bounds, 1)]
    fits = fits.assign(met=1.0 * np.all(holds, axis=0))
    met = fits.pivot(index="replicate", columns="model", values="met")[fits["model"].unique()]
    behind = describe(xr.DataArray(met.rsub(met[met.mean().idxmax()], axis=0)))["lower"] > 0
    return list(met.columns[~behind.values])
