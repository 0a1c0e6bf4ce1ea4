"""A scenario made ready to draw from. It is a source of replicates, and it is the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.data.design import MainEffect
from simstudy.data.replicate import PANEL_SIZE, Replicate
from simstudy.data.sample import Sample
from simstudy.data.source import Source, Streams, TrueValue, check_horizons
from simstudy.outcomes import Outcome, Predictions
from simstudy.scenario.covariates import Covariates, CovariateValues
from simstudy.scenario.horizons import check_support
from simstudy.scenario.law import Law, Stream
from simstudy.scenario.quasi import quasi_random

_LARGEST_LOG_RATIO = 700  # whose exponential is finite
METHOD = (
    "Each replicate drew a training set and an independent test set. Every model was fitted, and "
    "tuned if at all, on the training set alone, and was scored on the test set. Scenarios shared "
    "their random numbers."
)
EXPECTED_SCORING = (
    "Test patients are quasi-random, and each is scored against their true chances in place of a "
    "drawn outcome. So an interval or a test within one replicate reflects only which patients "
    "were drawn."
)
Sampling = Literal["random", "quasi", "expected"]


@dataclass(frozen=True)
class Simulation(Source):
    outcome: Outcome
    covariates: Covariates
    noise: tuple[str, ...]
    law: Law
    n_train: int
    n_test: int
    test_sampling: Sampling
    signal: float
    nonlinearity: float

    def draw(self, replicate: int, streams: Streams) -> Replicate:
        """Fresh training and test data."""

        def stream_of(part: str) -> Stream:
            return lambda role: streams(replicate, f"{part}/{role}")

        test_stream = stream_of("test")
        if self.test_sampling != "random":
            names = (*self.law.covariates.names, *self.covariates.names, *self.noise)
            test_stream = quasi_random(test_stream, names, self.test_sampling == "quasi")
        return Replicate(
            train=self._sample(self.n_train, stream_of("train"), training=True),
            test=self._sample(self.n_test, test_stream, training=False),
            truth=self,
        )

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

    def _sample(self, rows: int, stream: Stream, training: bool) -> Sample:
        patients, X = self._covariates(rows, stream)
        y, enrolled, observations = self.law.draw(patients, stream, training)
        if enrolled is not None:
            X = X[enrolled].reset_index(drop=True)
            patients = {name: column[enrolled] for name, column in patients.items()}
        if self.test_sampling == "expected" and not training:
            observations = self.law.expect(patients)
        return Sample(X, y, self.outcome, observations=observations)

    def _covariates(self, rows: int, stream: Stream) -> tuple[CovariateValues, pd.DataFrame]:
        def normal(name: str) -> NDArray:
            return stream(f"covariate/{name}").standard_normal(rows)

        patients = self.covariates.patients(normal)
        columns = patients | {name: normal(name) for name in self.noise}
        if self.covariates.has_factors:
            return patients, pd.DataFrame(columns)
        return patients, pd.DataFrame(
            np.array(list(columns.values())).T, columns=_labels(tuple(columns)), copy=False
        )

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        """The true risk and survival."""
        return self.law.predictions(self._patients_in(X), times)

    def ranking_until(self, X: pd.DataFrame, horizon: float) -> NDArray:
        return self.law.ranking_until(self._patients_in(X), horizon)

    def _patients_in(self, X: pd.DataFrame) -> CovariateValues:
        if self.covariates.has_factors:
            return {name: X[name].values for name in self.covariates.names}
        return dict(zip(X.columns.tolist(), X.to_numpy().T, strict=True))

    def panel(self) -> pd.DataFrame:
        def stream(role: str) -> np.random.Generator:
            return np.random.default_rng(list(role.encode()))

        return self._covariates(PANEL_SIZE, stream)[1]

    @property
    def ranking_periods(self) -> NDArray:
        return self.law.ranking_periods

    def true_effect(self, effect: str) -> float:
        """The log ratio for "name" or "name[level]", or NaN if it is not one constant."""
        name, _, level = effect.removesuffix("]").partition("[")
        if effect in self.covariates.names:
            name, level = effect, ""
        return (
            self.law.true_effect(MainEffect(name, level or None))
            if name in self.law.covariates.names
            else 0.0
        )

    def true_values(
        self, horizons: NDArray, effects: Sequence[str], panel: bool
    ) -> dict[str, TrueValue]:
        check_horizons(horizons, self.law.reach)
        check_support(self.law, horizons, self.n_train, self.n_test)
        words = self.outcome.words
        values = {
            "true_c_index": TrueValue(f"True model's {words.concordance}", self.law.oracle_c),
            "true_signal": TrueValue("SD of the risk score", self.signal),
            "true_nonlinearity": TrueValue("Nonlinear share of its variance", self.nonlinearity),
        } | self.law.true_values()
        for number, (name, effect) in enumerate(self.law.first_effects.items(), 1):
            if abs(effect) < _LARGEST_LOG_RATIO:
                label = f"True {words.ratio} of {name}"
                values[f"true_ratio_{number}"] = TrueValue(label, float(np.exp(effect)))
        if effects:
            truths = [self.true_effect(effect) for effect in effects]
            values["true_effect"] = TrueValue("True effect", truths, ("effect",))
        if panel:
            probability = np.asarray(self.predictions(self.panel(), horizons).probability)
            dims = (*self.outcome.prediction_dims, "patient")
            values["panel_true"] = TrueValue("The truth for the panel", probability.T, dims)
        return values


@lru_cache(maxsize=16)
def _labels(names: tuple[str, ...]) -> pd.Index:
    """One array under known labels makes a DataFrame ten times as fast as separate columns."""
    return pd.Index(names)
