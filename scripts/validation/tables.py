"""Tables whose every feature is drawn at random, and new patients from the same population.

Nothing here uses simstudy, so a fault in its scenarios cannot hide a fault in its intervals.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

OUTCOMES = ("survival", "competing", "binary", "continuous")
COVARIATES = ["x1", "x2", "x3", "x4", "x5", "x6"]
WITH_EFFECT = {"x1": 0.7, "x2": 0.5, "x3": 1.0}  # times the signal
NO_EFFECT = "x4"
HORIZON = 4
_END = 7  # of follow-up
_LANDMARK = 2
RECORDINGS = ("whole", "late entry", "start-stop rows", "landmark")


@dataclass(frozen=True)
class Population:
    outcome: str
    risk: float  # of the event by the horizon, for an average patient
    signal: float  # 0 for a table of noise
    is_curved: bool
    group_sd: float  # of the frailty that a patient's rows share; 0 if each has one row
    centre_sd: float
    missing: float  # the share of x2 that is missing, at random given x1
    dropout_effect: float  # of x1, on the log hazard of dropout
    is_coarse: bool  # whether patients are seen only once a year
    recording: str = "whole"  # of follow-up

    @classmethod
    def draw(cls, generator: np.random.Generator, has_centres: bool) -> Self:
        def sometimes(value: float, chance: float = 0.3) -> float:
            return value if generator.random() < chance else 0

        signal = sometimes(generator.uniform(0.4, 1.2), 0.75)
        population = cls(
            outcome=str(generator.choice(OUTCOMES, p=[0.35, 0.2, 0.3, 0.15])),
            risk=generator.uniform(0.08, 0.45),
            signal=signal,
            is_curved=bool(signal and sometimes(1)),
            group_sd=sometimes(generator.uniform(0.5, 1), 0.2),
            centre_sd=sometimes(0.3, 0.5) * has_centres,
            missing=sometimes(generator.uniform(0.1, 0.3)),
            dropout_effect=sometimes(generator.uniform(0.4, 0.8)),
            is_coarse=bool(sometimes(1, 0.25)),
        )
        recording = str(generator.choice(RECORDINGS, p=[0.55, 0.15, 0.15, 0.15]))
        if population.is_timed and not population.group_sd:
            return replace(population, recording=recording)
        return population

    @property
    def is_timed(self) -> bool:
        return self.outcome in ("survival", "competing")

    @property
    def has_entry(self) -> bool:
        """Whether each patient has their own time of entry, with which the hazard rises."""
        return self.recording in ("late entry", "start-stop rows")

    @property
    def has_frailty(self) -> bool:
        return bool(self.group_sd or self.centre_sd)

    @property
    def roles(self) -> dict[str, Any]:
        """The options of `compare` that read its tables."""
        roles: dict[str, Any] = {"covariates": COVARIATES, "keep": [*COVARIATES]}
        if self.group_sd:
            roles["group"] = "id"
        if not self.is_timed:
            return roles | {"outcome": "y", "continuous": self.outcome == "continuous"}
        roles["keep"].append("time")
        if self.recording != "whole":
            roles |= {"entry": "entry", "group": "id"}
        if self.recording == "landmark":
            roles["landmarks"] = [_LANDMARK]
        competing = {"competing": 2} if self.outcome == "competing" else {}
        return roles | {"time": "time", "event": "status", "event_value": 1, **competing}

    @property
    def true_equation(self) -> dict[str, Any] | None:
        """The settings of an equation that is exactly calibrated, if there is a short one."""
        if self.outcome == "competing" or self.has_frailty or self.has_entry or not self.signal:
            return None
        linear = (
            f"{self.signal} * (0.7*x1 + 0.5*x2 + (x3 - 0.4) + {0.3 * self.is_curved} * (x1**2 - 1))"
        )
        if self.is_timed:
            return {
                "kind": "equation",
                "linear": linear,
                "baseline_survival": {HORIZON: 1 - self.risk},
            }
        intercept = logit(self.risk) if self.outcome == "binary" else 100
        return {"kind": "equation", "linear": f"{intercept} + {linear}"}

    def table(
        self, generator: np.random.Generator, rows: int, centres: int = 1, is_new: bool = False
    ) -> pd.DataFrame:
        """New patients have one row each. `time_*` and `status_*` are as if none dropped out."""
        has_groups = self.group_sd and not is_new
        patient = (
            np.sort(generator.integers(rows // 3, size=rows)) if has_groups else np.arange(rows)
        )
        sizes = generator.uniform(1, 3, centres)
        centre = generator.choice(centres, rows, p=sizes / sizes.sum())[patient]
        x = generator.normal(size=(len(COVARIATES), rows))
        x[0] = x[0, patient]
        x[1] = 0.5 * x[0] + np.sqrt(0.75) * x[1]
        x[2] = generator.random(rows) < 0.4
        score = 0.7 * x[0] + 0.5 * x[1] + (x[2] - 0.4) + 0.3 * self.is_curved * (x[0] ** 2 - 1)
        score = self.signal * score + self.group_sd * generator.normal(size=rows)[patient]
        if centres > 1:
            score += self.centre_sd * generator.normal(size=centres)[centre]
        entry = generator.integers(6, size=rows) if self.has_entry else np.zeros(rows)
        if self.has_entry and not self.is_coarse:
            entry = (entry + generator.random(rows)) * (entry > 0)
        outcomes = self._outcomes(generator, score, x[0], patient, entry)
        if self.missing:
            x[1, generator.random(rows) < expit(logit(self.missing) + 0.7 * x[0])] = np.nan
        columns = dict(zip(COVARIATES, x, strict=True))
        labels = {"id": patient, "site": [f"s{each}" for each in centre], "entry": entry}
        table = pd.DataFrame(columns | outcomes | labels)
        return table if is_new else self._as_recorded(table, generator)

    def _as_recorded(self, table: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
        """From times since entry or the landmark. A covariate with no effect changes after that."""
        if self.recording == "whole":
            return table.drop(columns="entry")
        origin = table["entry"] + _LANDMARK * (self.recording == "landmark")
        table = table.assign(time=table["time"] + origin)
        if self.recording == "late entry":
            return table
        change = origin + generator.integers(1, 6, len(table))
        is_cut = change < table["time"]
        first = table.assign(
            time=np.minimum(change, table["time"]), status=table["status"] * ~is_cut
        )
        parts = [first, table.assign(entry=change, x5=generator.normal(size=len(table)))[is_cut]]
        if self.recording == "landmark":  # and a fifth as many do not reach it
            parts.append(table[: len(table) // 5].assign(id=lambda x: x["id"] + len(table), time=1))
        return pd.concat(parts, ignore_index=True)

    def _outcomes(
        self, generator: np.random.Generator, score: Any, x1: Any, patient: Any, entry: Any
    ) -> dict[str, Any]:
        rows = len(score)
        if self.outcome == "continuous":
            return {"y": 100 + score + generator.normal(size=rows)}
        if self.outcome == "binary":
            return {"y": 1 * (generator.random(rows) < expit(logit(self.risk) + score))}
        wait = generator.exponential(size=rows) * HORIZON / -np.log1p(-self.risk) / np.exp(score)
        if self.has_entry:  # the hazard is in proportion to 1 + t/4
            wait = np.sqrt((entry + 4) ** 2 + 16 * wait) - (entry + 4)
        other = generator.exponential(15, rows) if self.outcome == "competing" else np.inf
        time, cause = np.minimum(wait, other), np.where(wait < other, 1, 2)
        leaves = generator.exponential(12, rows)[patient] / np.exp(self.dropout_effect * x1)
        if self.is_coarse:
            time, leaves = np.ceil(time), np.ceil(leaves)
        columns = {}
        for suffix, end in {"": np.minimum(leaves, _END), "_complete": _END}.items():
            columns |= {
                f"time{suffix}": np.minimum(time, end),
                f"status{suffix}": cause * (time <= end),
            }
        return columns
