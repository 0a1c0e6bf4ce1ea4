"""A generator made ready to draw from, and the truth that follows from its true predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from simstudy.core.errors import InputError, refuse
from simstudy.core.usercode import UserCode
from simstudy.metrics.estimands import Standardised, split_term, with_value
from simstudy.outcomes import NO_TIMES, Binary, Predictions, Survival
from simstudy.outcomes.censoring_weights import CensoringWeights
from simstudy.outcomes.history import from_entry
from simstudy.outcomes.replicate import PANEL_SIZE, Replicate, Round
from simstudy.outcomes.sample import ENTRY, Sample, Schema
from simstudy.outcomes.timed import TimedResponse
from simstudy.sources.censoring import weighted
from simstudy.sources.generator.draws import Draws, Trial, at_least
from simstudy.sources.generator.frames import HIDDEN, as_drawn
from simstudy.sources.periods import Ranking
from simstudy.sources.simulator import Population, Simulated
from simstudy.sources.source import (
    Streams,
    TrueEstimands,
    TruePredictions,
    TrueValue,
    Unranked,
    check_horizons,
)

_BLOCK = 4096  # patients, at least, in one call of the generator for the population
_FOR_A_SHARE = 8  # blocks
_FOR_A_TRUTH = 64
_ROUNDING = 1e-6
_CLEAR_Z = 4


@dataclass(frozen=True)
class Generated(Simulated, TrueEstimands, Population):
    draws: Draws
    schema: Schema
    # That of one replicate's population. Its sample is small, and its errors average out.
    own_seed: int | None = field(default=None, kw_only=True)

    def draw(self, replicate: int, streams: Streams) -> Replicate:
        own = self._given(streams(replicate, "parameters"))
        train = test = own._sample(self.n_train, streams(replicate, "train"))
        if self.n_test:
            test = own._sample(self.n_test, streams(replicate, "test"), test=True)
            train = replace(train, may_have_missing=train.may_have_missing or test.may_have_missing)
        truth = own if isinstance(own, TruePredictions) else None
        return Replicate(train, test, truth, true_estimand=own.true_estimand)

    def draw_round(self, replicates: range, streams: Streams, weights: CensoringWeights) -> Round:
        """A generator's censoring may depend on the covariates, so it is weighted as a table's."""
        data = self.draw(replicates[0], streams)
        test = weighted(data.test, weights) if self.n_test else data.test
        return Round([replace(data, test=test)])

    def shrunk(self, factor: float) -> Self:
        """A generator may not take other sizes."""
        return self

    def _given(self, rng: np.random.Generator) -> Self:
        """The source of one replicate, with its further parameters."""
        if not self.draws.per_replicate:
            return self
        draws = self.draws.given(self.draws.drawn(rng))
        return replace(self, draws=draws, own_seed=int(rng.integers(2**63)))

    def _sample(self, rows: int, rng: np.random.Generator, test: bool = False) -> Sample:
        return self.draws.sample(rows, rng, self.outcome, self.schema, test)

    def _block(self, number: int, test: bool = True) -> Sample:
        """A part of one large, fixed sample of the population."""
        rng = np.random.default_rng([number, self.own_seed or 1])
        return self._given(rng)._sample(at_least(_BLOCK, self.n_train), rng, test)

    @cached_property
    def _responses(self) -> list[Any]:
        return [self._block(number).response for number in range(_FOR_A_SHARE)]

    @cached_property
    def _event_share(self) -> float:
        responses = self._responses
        if self.draws.tells_test_from_training:
            responses = [self._block(x, test=False).response for x in range(_FOR_A_SHARE)]
        return float(np.mean([each.events / each.patients for each in responses]))

    def population(self, test: bool = False) -> Population:
        return self

    @property
    def event_share(self) -> float | None:
        return self._event_share if self.outcome.words.counted else None

    def typical_time(self) -> float | None:
        return (
            float(self.event_quantiles(np.array([0.5]))[0])
            if self.outcome.prediction_dims
            else None
        )

    def event_quantiles(self, shares: NDArray) -> NDArray:
        return np.quantile(np.concatenate([x.time[x.event] for x in self._responses]), shares)

    def check_horizon(self, horizon: float, extrapolates: bool) -> None:
        check_horizons([horizon], max(each.time.max() for each in self._responses))

    def true_effect(self, effect: str) -> float:
        return np.nan

    def true_parameters(self) -> Mapping[str, Any]:
        return self.draws.parameters

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_responses"}


@dataclass(frozen=True)
class GeneratedWithTruth(Generated, TruePredictions):
    """Patients are ranked by their hazard ratio as the C-index averages it, as in a scenario."""

    function: UserCode
    stated_as: str  # the field that names the function
    dtypes: Mapping[str, Any]
    ranking: Ranking | None = None

    @classmethod
    def of(cls, source: Generated, function: UserCode, stated_as: str, trial: Trial) -> Self:
        """The function is tried on the trial's patients."""
        known = cls(**vars(source), function=function, stated_as=stated_as, dtypes=trial.dtypes)
        tried = replace(known, draws=source.draws.given(trial.drawn))
        sample = from_entry(trial.tested)
        X = sample.true_X.drop(columns=ENTRY, errors="ignore")
        if not isinstance(response := sample.response, TimedResponse):
            tried._predicted(X, NO_TIMES)
            return known
        return replace(known, ranking=Ranking.of(response, partial(tried._predicted, X)))

    def _predicted(self, X: pd.DataFrame, times: NDArray) -> NDArray:
        """What the function returns, if that can be right."""
        is_timed = bool(self.outcome.prediction_dims)
        own = as_drawn(X, self.dtypes)
        arguments = (own, times.copy()) if is_timed else (own,)
        keywords = self.function.taken_from(self.draws.parameters)
        values = np.asarray(self.function.call_for(self.stated_as, *arguments, **keywords), float)
        if values.shape != (shape := self.outcome.prediction_shape(len(X), len(times))):
            wanted = "rows by times" if is_timed else "one value for each row"
            raise refuse(
                self.stated_as, f"should return {wanted}, {shape}, but gave {values.shape}"
            )
        if not np.isfinite(values).all():
            raise refuse(
                self.stated_as,
                f"is not finite for some patients. If it needs a covariate that has gaps, return "
                f"the complete values too, in a column whose name starts with {HIDDEN}.",
            )
        if not self.outcome.words.counted:
            return values
        if np.abs(values - 0.5).max() > 0.5 + _ROUNDING:
            raise refuse(self.stated_as, "should return probabilities, from 0 to 1")
        if is_timed and (np.diff(self._event_free(values)[:, times.argsort()]) > _ROUNDING).any():
            wanted = self.outcome.words.prediction
            raise refuse(self.stated_as, f"should return the {wanted}, but runs the other way")
        return values.clip(0, 1)

    def _event_free(self, probability: NDArray) -> NDArray:
        return self.outcome.event_free_probability(probability)  # type: ignore[attr-defined]

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        if self.ranking:
            return self.ranking.predictions(partial(self._predicted, X), times)
        values = self._predicted(X, times)
        if self.outcome is not Binary:
            return Predictions(values)
        return Predictions(logit(values.clip(1e-15, 1 - 1e-15)), values)

    def from_time(self, time: float) -> Unranked:
        return Unranked(self._predicted)

    @property
    def ranking_periods(self) -> NDArray:
        return self.ranking.periods.ends if self.ranking else NO_TIMES

    def panel(self) -> pd.DataFrame:
        return self._block(0).true_X[:PANEL_SIZE]

    def true_values(self, horizons: NDArray, panel: bool) -> dict[str, TrueValue]:
        if panel and self.draws.per_replicate:
            raise refuse("evaluate.measures", "instability needs one truth for every replicate")
        return super().true_values(horizons, panel)

    # The estimands

    def true_effect(self, effect: str) -> float:
        """The change in the log cumulative hazard, the log odds or the mean, if it is constant."""
        if self.outcome.prediction_dims and self.outcome is not Survival:
            return np.nan  # an incidence does not give a cause-specific hazard
        X = self._block(0).true_X
        self._require_use(X, effect)
        name, level = split_term(effect, X)
        pair = [with_value(X, effect, value) for value in (0, 1)]
        if level is None and not X[name].isin([0, 1]).all():
            pair = [X.assign(**{name: X[name].min()}), X]
        units = np.ones(len(X)) if level else (pair[1][name] - pair[0][name]).to_numpy()
        with np.errstate(all="ignore"):
            before, after = (self._linked(each) for each in pair)
            changes = (after - before).T / np.where(units > 0.01 * units.max(), units, np.nan)
        changes = changes[np.isfinite(changes)]
        return (
            round(float(np.median(changes)), 9)
            if len(changes) and np.ptp(changes) < 1e-4
            else np.nan
        )

    def _linked(self, X: pd.DataFrame) -> NDArray:
        """The truth on the scale of a regression, and NaN where rounding would decide that."""
        values = self._predicted(X, self.ranking_periods)
        if not self.outcome.words.counted:
            return values
        values = np.where(np.abs(values - 0.5) < 0.5 - _ROUNDING, values, np.nan)
        return logit(values) if self.outcome is Binary else np.log(-np.log(values))

    def true_mean(self, estimand: Standardised) -> float:
        if any(self._block(0).response.recording[:2]):
            return np.nan  # the rows are not a sample of the population at time 0
        blocks = [self._block(x).true_X for x in range(2 if self.own_seed else _FOR_A_TRUTH)]
        levels = {name: blocks[0][name].dtype for name in self.schema}
        X = pd.concat(blocks, ignore_index=True).astype(levels)
        if estimand.of:
            self._require_use(X[:_BLOCK], estimand.of)
        return estimand.in_population(self._predicted, X, self.outcome, NO_TIMES)

    def _require_use(self, X: pd.DataFrame, term: str) -> None:
        """Setting a treatment does nothing if the truth takes its effect from a hidden column."""
        name, _ = split_term(term, X)
        if not _is_in_hidden_columns(X, name):
            return
        try:
            self._predicted(X.drop(columns=name), self.ranking_periods)
        except InputError:
            return
        raise InputError(
            f"{self.function} does not read {name}, so its effect cannot be computed. Compute the "
            f"truth from {name} itself and not from a hidden column, or state it as truth."
        )


def _is_in_hidden_columns(X: pd.DataFrame, name: str) -> bool:
    """Whether any is clearly correlated with a covariate, and so may have been made from it."""
    if not (names := [each for each in X if each.startswith(HIDDEN)]):
        return False
    own, hidden = (pd.get_dummies(X[each], dtype=float) for each in ([name], names))
    correlations = pd.concat([own, hidden], axis=1).corr().loc[own.columns, hidden.columns]
    return bool((correlations.abs() > _CLEAR_Z / len(X) ** 0.5).any(axis=None))
