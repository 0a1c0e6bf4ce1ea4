"""The two ends of the scale: the models that ignore the covariates, and the oracle."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from simstudy.core import wording
from simstudy.core.errors import InputError
from simstudy.kernels.ranks.ties import aligned
from simstudy.metrics.assessment import Unavailable
from simstudy.metrics.blocks import BlockFitter
from simstudy.models.base import TabularEstimator, with_parameters
from simstudy.models.interface import CompetingModel, SurvivalModel
from simstudy.models.kind import Kind
from simstudy.models.linear.strata import Stratification, ranking_times
from simstudy.models.settings import Names
from simstudy.outcomes import NO_TIMES, Competing, Outcome, Predictions, Survival
from simstudy.outcomes.sample import Sample, Schema
from simstudy.outcomes.samples import Replicates
from simstudy.outcomes.timed import TimedResponse


@with_parameters
class _NullModel(TabularEstimator):
    """The response's own nonparametric curve, for every patient or for each stratum."""

    strata: list[str] | None = None

    _uses_early_leavers = True  # to learn the strata, since a whole one may leave early

    takes_entry = True

    def _fit(self, values: NDArray, response: TimedResponse) -> None:
        self.curve_ = response.curve
        self.stratification_ = None
        if self.strata:
            self.stratification_ = Stratification(self.strata, self.columns_, values, response.time)
        strata = self._strata(values)
        parts = [response[strata == x] for x in np.unique(strata)] if self.strata else [response]
        for each in parts:
            _require_survivors(each)
        self.curves_ = [each.curve for each in parts]
        self._fit_strata(parts)
        self._risks = np.zeros(1)
        if self.strata:
            times = ranking_times(response, strata)
            self._risks = np.array([response.as_risk(x.at(times)).mean() for x in self.curves_])

    def _fit_strata(self, strata: list[Any]) -> None:
        """Keep whatever else is needed of each stratum's outcomes."""

    def covariates_used(self) -> set[str]:
        """Its strata."""
        return set(self.strata or ())

    def _strata(self, values: NDArray) -> NDArray:
        if self.stratification_ is None:
            return np.zeros(values.shape[1], int)
        return self.stratification_.split(values)[0]

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        strata = self._strata(values)
        curves = np.array([each.at(times) for each in self.curves_])
        return Predictions(self._risks[strata], curves[strata])

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """The last training time, which with strata is that of each row's stratum."""
        if self.stratification_ is None:
            return self.curve_.times[-1]
        return self.stratification_.ends[self._strata(self._values(X))]


def _require_survivors(response: TimedResponse) -> None:
    """With delayed entry, a few early events can end a product limit before most patients enter."""
    if response.late_entry is None:
        return
    ended = response.any_event.kaplan_meier
    if ended.at(response.late_entry.max()) == 0:
        time = ended.times[np.argmax(ended.values[1:] == 0)]
        raise InputError(
            f"the risk set empties at about time {time:.2g}, where all who are at risk have the "
            "event. Others enter later, but the curve could not leave zero. Start from a later "
            "time, by raising every earlier entry to it."
        )


class KaplanMeier(_NullModel, SurvivalModel):
    """The Kaplan-Meier estimator, as a null model: every patient gets the same curve and risk.

    S(t) is the product of 1 - d / n over the times up to t, for d events among n at risk. If
    events are known only to lie in intervals, it is Turnbull's estimate.

    Parameters
    ----------
    strata : list of names, optional
        Give each combination of these covariates' values a curve of its own, such as each arm.

    Attributes
    ----------
    curve_ : StepCurve
        Of all the training data.
    curves_ : list of StepCurve
        Of each stratum, in the order of their sorted values or levels.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> y = survival_outcome([1, 2, 3, 4], [1, 0, 1, 0])
    >>> KaplanMeier().fit([[0], [1], [0], [1]], y).predict_survival([[1]], [1, 3])
    array([[0.75 , 0.375]])
    """

    takes_intervals = True

    def _fit_strata(self, strata: list[Survival]) -> None:
        self._greenwood = []  # each stratum's terms, by its distinct times
        for response in strata:
            _, at_risk, events, _ = response.life_table
            terms = events / at_risk / np.maximum(at_risk - events, 1)
            if response.recording.has_intervals:
                terms = np.full(len(response.curve.times), np.nan)
            self._greenwood.append(terms if response.is_independent else terms * np.nan)

    def variance_of_sum(self, X: Any, times: NDArray, weights: NDArray) -> float:
        """Greenwood's, of a weighted sum of its predictions at rising times, as R's `survfit`."""
        strata, variance = self._strata(self._values(X)), 0.0
        for stratum, (curve, terms) in enumerate(zip(self.curves_, self._greenwood, strict=True)):
            by_time = weights[strata == stratum].sum(axis=0).round(12)
            from_each = np.append(np.cumsum((by_time * curve.at(times))[::-1])[::-1], 0)
            later = from_each[np.searchsorted(aligned(times, curve.times), curve.times)]
            variance += terms @ later**2
        return variance


class AalenJohansen(_NullModel, CompetingModel):
    """The Aalen-Johansen estimator, as a null model: every patient gets the same curve and risk.

    F(t) is the sum of S(u-) d / n over the times u up to t, for d events of interest among n at
    risk, and Kaplan-Meier's probability S of having had neither event.

    Parameters
    ----------
    strata : list of names, optional
        Give each combination of these covariates' values a curve of its own, such as each arm.

    Attributes
    ----------
    curve_ : StepCurve
        Of all the training data.
    curves_ : list of StepCurve
        Of each stratum, in the order of their sorted values or levels.

    Examples
    --------
    >>> from simstudy import competing_outcome
    >>> y = competing_outcome([1, 2, 3, 4], [1, 2, 1, 0])
    >>> AalenJohansen().fit([[0], [1], [0], [1]], y).predict_cumulative_incidence([[1]], [1, 3])
    array([[0.25, 0.5 ]])
    """

    def _fit_strata(self, strata: list[Competing]) -> None:
        self._event_free = [each.either.kaplan_meier for each in strata]

    def event_free(self, X: Any, times: NDArray) -> Predictions:
        """The probability of having had neither event."""
        strata = self._strata(self._values(X))
        return Predictions(strata, np.array([x.at(times) for x in self._event_free])[strata])


class NullKind(Kind):
    strata: Names | None = None

    is_null = True
    needs_covariates = False

    def strata_columns(self) -> list[str]:
        return list(self.strata or ())

    def columns_used(self) -> list[str] | None:
        return self.strata_columns() or super().columns_used()

    @property
    def imputation(self) -> str | None:
        """An imputation would take the strata's hazards to be proportional, which it does not."""
        return self.impute or ("complete_case" if self.strata else None)

    def parameters(self, schema: Schema, indicators: Collection[str] = ()) -> int:
        return 0

    def phrase(self, words: list[str]) -> str:
        return f"{self.noun} by {wording.listed(self.strata)}" if self.strata else self.noun


class KaplanMeierKind(NullKind):
    kind: Literal["kaplan_meier"] = "kaplan_meier"

    estimators: ClassVar = {Survival: KaplanMeier}
    noun = "Kaplan-Meier"
    nicknames = ("km",)


class AalenJohansenKind(NullKind):
    kind: Literal["aalen_johansen"] = "aalen_johansen"

    estimators: ClassVar = {Competing: AalenJohansen}
    noun = "Aalen-Johansen"


class _TruthInBlock(NamedTuple):
    is_routine: NDArray

    def risks(self, data: Replicates) -> NDArray:
        if data.true_risk is None:
            raise Unavailable
        return data.test.sorted(data.true_risk())

    def inferences(self, estimands: Any, sides: int) -> NoReturn:
        raise Unavailable


class OracleKind(Kind):
    """The truth itself, which no estimator can beat on average. A simulation provides it."""

    kind: Literal["oracle"] = "oracle"

    noun = "the true model"
    is_fitted = False
    needs_covariates = False

    @classmethod
    def takes(cls, outcome: Outcome) -> bool:
        return True

    def block_fitter(self, schema: Schema) -> BlockFitter:
        return lambda data: _TruthInBlock(np.ones(len(data.test), bool))

    def check(self, schema: Schema) -> None:
        if self.covariates or self.terms or self.tune or self.screen or self.impute:
            raise InputError(
                "the oracle is not fitted, so it takes no covariates, terms, screening, "
                "imputation or tuning"
            )

    def held_out_predictions(self, model: Any, train: Sample, seed: int) -> Predictions:
        return model.predictions(train.true_X, NO_TIMES)
