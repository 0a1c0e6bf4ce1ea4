"""A scenario made ready to draw from. It is a source of replicates, and it is the truth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import refuse
from simstudy.data.sample import Fact, Predictions, Replicate, Sample, Streams
from simstudy.metrics.assessment import chances
from simstudy.scenario.binary import BinaryLaw
from simstudy.scenario.covariates import Covariates, Patients
from simstudy.scenario.quasi import quasi_random
from simstudy.scenario.scenario import Scenario
from simstudy.scenario.survival import SurvivalLaw
from simstudy.scenario.targets import solve

PANEL_SIZE = 200


@dataclass(frozen=True)
class Simulation:
    covariates: Covariates
    noise: tuple[str, ...]
    law: SurvivalLaw | BinaryLaw
    n_train: int
    n_test: int
    quasi_random_test: bool
    signal: float
    nonlinearity: float

    @classmethod
    def of(cls, scenario: Scenario) -> "Simulation":
        """Solve the scenario's targets, or refuse those that cannot be met."""
        if scenario.n_train is scenario.events is None:
            raise refuse(
                "n_train",
                "give the size of the training data, as n_train or as events. To search for a "
                "size, use `simstudy plan`.",
            )
        law, signal, nonlinearity = solve(scenario.filled)
        rows = scenario.n_train or (scenario.events or 0) / max(law.event_share, 1e-300)
        scenario.check_rows("events", rows)
        noise = tuple(scenario.noise_names)
        return cls(
            scenario.joint,
            noise,
            law,
            max(2, round(rows)),
            scenario.n_test,
            scenario.test_sampling == "quasi",
            signal,
            nonlinearity,
        )

    def draw(self, replicate: int, streams: Streams) -> Replicate:
        """Fresh training and test data."""

        def stream_of(part: str) -> Callable[[str], Any]:
            return lambda role: streams(replicate, f"{part}/{role}")

        train, stream = self._sample(self.n_train, stream_of("train"), True), stream_of("test")
        if self.quasi_random_test:
            stream = quasi_random(
                stream, (*self.law.covariates.names, *self.covariates.names, *self.noise)
            )
        return Replicate(train, self._sample(self.n_test, stream, False), truth=self)

    @property
    def rows(self) -> int:
        return self.n_train + self.n_test

    def shrunk(self, factor: float) -> "Simulation":
        n_train, n_test = (
            max(round(factor * rows), min(rows, 200)) for rows in (self.n_train, self.n_test)
        )
        return replace(self, n_train=n_train, n_test=n_test)

    def implied(self) -> dict[str, float]:
        return {
            "Rows": self.n_train,
            "Events": round(self.n_train * self.law.event_share),
            "Oracle C": self.law.oracle_c,
            "Signal": self.signal,
            "Nonlinearity": self.nonlinearity,
        } | self.law.implied()

    def coordinates(self, replicates: range) -> dict[str, Any]:
        return {}

    def _sample(self, rows: int, stream: Any, training: bool) -> Sample:
        patients, X = self._covariates(rows, stream, self.covariates.patients)
        y, enrolled = self.law.draw(patients, stream, training)
        if enrolled is not None:
            X = X[enrolled].reset_index(drop=True)
        return Sample.of(X, y)

    def _covariates(
        self, rows: int, stream: Any, draw: Callable[..., Patients]
    ) -> tuple[Patients, pd.DataFrame]:
        def normal(name: str) -> NDArray:
            return stream(f"covariate/{name}").standard_normal(rows)

        patients = draw(normal)
        columns = patients | {name: normal(name) for name in self.noise}
        if self.covariates.has_factors:
            return patients, pd.DataFrame(columns)
        return patients, pd.DataFrame(
            np.array(list(columns.values())).T, columns=_labels(tuple(columns)), copy=False
        )

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        """The true risk and survival."""
        if self.covariates.has_factors:
            return self.law.predictions(
                {name: X[name].values for name in self.covariates.names}, times
            )
        return self.law.predictions(
            dict(zip(X.columns.tolist(), X.to_numpy().T, strict=True)), times
        )

    @property
    def has_real_rows(self) -> bool:
        return self.covariates.has_real_rows

    def panel(self) -> pd.DataFrame:
        def stream(role: str) -> np.random.Generator:
            return np.random.default_rng(list(role.encode()))

        return self._covariates(PANEL_SIZE, stream, self.covariates.fictitious)[1]

    def true_effect(self, effect: str) -> float:
        """The log ratio for "name" or "name[level]", or NaN if it is not one constant."""
        name, _, level = effect.removesuffix("]").partition("[")
        if effect in self.covariates.names:
            name, level = effect, ""
        return (
            self.law.true_effect((name, level or None))
            if name in self.law.covariates.names
            else 0.0
        )

    def facts(self, horizons: NDArray, effects: tuple[str, ...], panel: bool) -> dict[str, Fact]:
        check_horizons(horizons, self.law.reach)
        facts = {
            "true_signal": Fact("SD of the risk, without any time-varying part", self.signal),
            "true_nonlinearity": Fact("Nonlinear share of its variance", self.nonlinearity),
        } | self.law.facts()
        if effects:
            truths = [self.true_effect(effect) for effect in effects]
            facts["true_effect"] = Fact("True effect", truths, ("effect",))
        if panel:
            values = chances(self.predictions(self.panel(), horizons)).T
            facts["panel_true"] = Fact(
                "The truth for the panel", values, ("horizon", "patient")[-values.ndim :]
            )
        return facts


@lru_cache(maxsize=16)
def _labels(names: tuple[str, ...]) -> pd.Index:
    """One array under known labels makes a DataFrame ten times as fast as separate columns."""
    return pd.Index(names)


def check_horizons(horizons: Any, longest: float) -> None:
    if max(horizons, default=0) > longest:
        raise refuse(
            "evaluate.horizons",
            f"{max(horizons):g} lies past the end of follow-up. Choose a time before "
            f"{longest:.4g}.",
        )
