"""Any simulation, scored from a landmark or from each patient's entry."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError, refuse
from simstudy.outcomes import Predictions
from simstudy.outcomes.censoring_weights import FEWEST_SPARED, CensoringWeights
from simstudy.outcomes.conditional import given_first_time
from simstudy.outcomes.history import at_landmark, from_entry
from simstudy.outcomes.replicate import PANEL_SIZE, Replicate, Round
from simstudy.outcomes.sample import ENTRY, Sample
from simstudy.sources.censoring import weighted
from simstudy.sources.periods import Ranking
from simstudy.sources.simulator import Population, Simulated, fixed_streams
from simstudy.sources.source import (
    Streams,
    TrueEstimands,
    TruePredictions,
    TrueValue,
    check_horizons,
)

_REFERENCE_PATIENTS = 2**14  # over a few fixed replicates, from which the population is known
_MOST_REPLICATES = 64


def _counted_from(landmark: float | None, sample: Sample) -> Sample:
    return from_entry(sample) if landmark is None else at_landmark(sample, landmark)


@dataclass(frozen=True)
class Landmarked(Simulated, TrueEstimands, Population):
    """Its sizes count the patients who were drawn, and not only those left at the landmark."""

    source: Any  # a `Simulated` with `TrueEstimands`
    landmark: float | None  # None for each patient's entry
    shares: tuple[float, float]  # of the training patients: at risk then, and with a later event
    tested: Any  # the outcomes of some fixed test patients

    @staticmethod
    def of(source: Simulated, landmark: float | None) -> "Landmarked":
        """With an oracle, if the source has one."""
        count = min(-(-_REFERENCE_PATIENTS // source.n_train), _MOST_REPLICATES)
        alone = source.without_test_data()
        at_risk = events = 0
        for number in range(count):
            try:
                response = _counted_from(landmark, alone.draw(number, fixed_streams).train).response
            except InputError:
                continue
            at_risk, events = at_risk + response.rows, events + (response.events or 0)
        if not events:
            raise refuse(
                "landmark", "next to nobody has the event after it. Choose an earlier one."
            )
        patients = count * source.n_train
        large = replace(source, n_test=-(-_REFERENCE_PATIENTS // source.n_test) * source.n_test)
        data = large.draw(0, fixed_streams)
        test = _counted_from(landmark, data.test)
        sizes = source.outcome, source.n_train, source.n_test
        shares = at_risk / patients, events / patients
        plain = Landmarked(*sizes, source, landmark, shares, test.response.clustered(None))
        if not isinstance(source, TruePredictions):
            return plain
        curves = partial(_true_curves, data.truth, landmark, test.true_X)
        ranking = Ranking.of(test.response, curves)
        return LandmarkedWithTruth(**vars(plain), ranking=ranking, own=test.true_X[:PANEL_SIZE])

    def draw(self, replicate: int, streams: Streams) -> Replicate:
        data = self.source.draw(replicate, streams)
        train = _counted_from(self.landmark, data.train)
        test = _counted_from(self.landmark, data.test) if self.n_test else train
        truth = replace(self, source=data.truth) if isinstance(self, TruePredictions) else None
        return replace(data, train=train, test=test, truth=truth)

    def draw_round(self, replicates: range, streams: Streams, weights: CensoringWeights) -> Round:
        """Censoring may depend on the covariates, so it is weighted as a table's."""
        data = self.draw(replicates[0], streams)
        return Round([replace(data, test=weighted(data.test, weights)) if self.n_test else data])

    def _with(self, source: Simulated) -> Self:
        return replace(self, source=source, n_train=source.n_train, n_test=source.n_test)

    def shrunk(self, factor: float) -> Self:
        return self._with(self.source.shrunk(factor))

    def without_test_data(self) -> Self:
        return self._with(self.source.without_test_data())

    def population(self, test: bool = False) -> Population:
        return self

    @property
    def event_share(self) -> float:
        return self.shares[1]

    def implied(self) -> dict[str, float]:
        at_risk = {"At the landmark": round(self.n_train * self.shares[0])}
        return super().implied() | (at_risk if self.landmark else {})

    def event_quantiles(self, shares: NDArray) -> NDArray:
        return np.quantile(self.tested.time[self.tested.event], shares)

    def typical_time(self) -> float:
        return float(self.event_quantiles(np.array([0.5]))[0])

    def check_horizon(self, horizon: float, extrapolates: bool) -> None:
        if self.tested.rows >= FEWEST_SPARED:
            check_horizons([horizon], self.tested.follow_up_limit)

    def true_values(self, horizons: NDArray, panel: bool) -> dict[str, TrueValue]:
        """The true model's performance from time 0 would not be that from the landmark."""
        from_start = self.source.true_values(horizons, panel=False)
        measure = self.outcome.words.primary_measure
        values = {name: each for name, each in from_start.items() if not name.endswith(measure)}
        return values | super().true_values(horizons, panel)

    def true_effect(self, effect: str) -> float:
        return self.source.true_effect(effect)

    def true_mean(self, estimand: Any) -> float:
        return self.source.true_mean(estimand)

    def true_parameters(self) -> Mapping[str, Any]:
        return self.source.true_parameters()

    @property
    def knows_every_effect(self) -> bool:
        return self.source.knows_every_effect

    def changing(self) -> set[str]:
        return self.source.changing()

    def mediators(self, effect: str) -> set[str]:
        return self.source.mediators(effect)

    def is_marginal(self, effect: str, covariates: Collection[str]) -> bool:
        return self.source.is_marginal(effect, covariates)


@dataclass(frozen=True)
class LandmarkedWithTruth(Landmarked, TruePredictions):
    """The truth knows no more of a patient's future than their covariates tell."""

    ranking: Ranking
    own: pd.DataFrame  # the panel

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        return self.ranking.predictions(partial(_true_curves, self.source, self.landmark, X), times)

    def panel(self) -> pd.DataFrame:
        return self.own

    @property
    def ranking_periods(self) -> NDArray:
        return self.ranking.periods.ends


def _true_curves(truth: Any, landmark: float | None, X: pd.DataFrame, times: NDArray) -> Any:
    origin = X[ENTRY].to_numpy() if ENTRY in X.columns else np.full(len(X), landmark or 0.0)
    asked = origin[:, None] + np.append(0, times)
    X = X.drop(columns=ENTRY, errors="ignore")
    return given_first_time(truth.from_time(landmark or 0.0), X, asked, truth.outcome)
