"""A random forest for competing risks (docs/methods.md, "Models of competing risks")."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from simstudy.core.errors import refuse
from simstudy.kernels.trees.criteria.gray import Gray
from simstudy.kernels.trees.criteria.logrank import LogRank, LogRankScan, RankedTimes, rank_times
from simstudy.kernels.trees.incidence import COHORT_ROW, INCIDENCE_ROW, LeafIncidence
from simstudy.kernels.trees.leaves import curve_values
from simstudy.kernels.trees.nodes import Trees
from simstudy.models.base import (
    with_parameters,
)
from simstudy.models.competing.by_cause import (
    CENSORING_PHRASE,
    CompetingAsCensored,
    Treatment,
    by_cause,
)
from simstudy.models.interface import CompetingModel
from simstudy.models.kind import Kind
from simstudy.models.pipeline.fitter import Step
from simstudy.models.trees.survival_forest import (
    SurvivalForestKind,
    TimedForest,
    TimedForestKind,
)
from simstudy.outcomes import Competing, Outcome, Recording, Survival

_RANKING_TIMES = 100
_RANKED_EVENTS = 0.99  # the share of events of interest in their span, lest a long tail fill it


@with_parameters
class CompetingRisksForest(CompetingModel, TimedForest):
    """Random forest for cause 1's cumulative incidence, which behaves as R's randomForestSRC.

    The incidence is the mean of the leaves' Aalen-Johansen curves. Risk is its mean over time,
    until 99% of the events of interest have happened. `simstudy.models.inspection` has its
    out-of-bag errors, importances and partial dependence.

    Parameters
    ----------
    n_estimators, min_samples_split, min_samples_leaf, max_features, n_cuts
        As for `RandomSurvivalForest`.
    bootstrap, n_jobs, random_state, max_depth
        As for `RandomSurvivalForest`.
    split : {"composite", "gray", "logrank"}, default "composite"
        "gray" is the log-rank statistic with whoever has the competing event kept at risk, as with
        randomForestSRC's `cause = 1`. "composite" is its default, which pools that statistic over
        both causes. "logrank" follows cause 1's hazard alone.

    Attributes
    ----------
    n_leaves_ : float
        The mean number of leaves of a tree.

    Examples
    --------
    >>> from simstudy import competing_outcome
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> y = competing_outcome(np.arange(200) % 5 + 1, np.where(x[:, 0] > 0.5, 1, 2))
    >>> forest = CompetingRisksForest(50, random_state=0).fit(x, y)
    >>> forest.predict_cumulative_incidence([[0.1], [0.9]], times=[5]).round(1).tolist()
    [[0.0], [1.0]]
    """

    split: str = "composite"

    def _fit(self, values: NDArray, response: Competing) -> None:
        self._require_choice("split", ("composite", "gray", "logrank"))
        rank = np.unique(response.time, return_inverse=True)[1]
        leaving = 2 * rank + response.is_censored  # at one time, the censored leave last
        order, _, ranked = rank_times(leaving, response.event)
        self._grow_in_order(values, response, order, ranked)
        last = np.quantile(response.time[response.event], _RANKED_EVENTS, method="inverted_cdf")
        self.ranking_times_ = np.linspace(0, last, _RANKING_TIMES + 1)[1:]
        self._learn_cohort()

    def _criterion(self) -> Any:
        first = self._log_rank(self.outcomes_)
        if self.split == "logrank":
            return first
        cause = self.response_.cause[self.order_]
        second = self._log_rank(RankedTimes.of(self.outcomes_.rank, cause == 2))
        return Gray.of(first, second, cause, composite=self.split == "composite")

    def _log_rank(self, outcomes: RankedTimes) -> LogRank | LogRankScan:
        criterion = LogRankScan if self._scans_cuts else LogRank
        return criterion.of(self._as_sampled(outcomes))

    def leaf_values(self, times: NDArray) -> Callable[[Trees], NDArray]:
        """What gives each leaf's risk, and then its incidence at these rising times."""
        time, cause = self.response_.time[self.order_], self.response_.cause[self.order_]
        passed = np.searchsorted(self.ranking_times_, time) / len(self.ranking_times_)
        rows = np.empty(len(time), INCIDENCE_ROW)
        rows["first_asked"] = np.searchsorted(times, time)
        rows["ended"] = cause > 0
        rows["event"] = cause == 1
        rows["weight"] = (cause == 1) * (1 - passed)
        estimate = LeafIncidence(rows, self._cohort_by_row, self.aalen_johansen_.at(times))
        return partial(curve_values, estimate=estimate, asked=len(times))

    def _learn_cohort(self) -> None:
        """What a leaf goes on with after its last time, if that is each row's."""
        time = self.response_.time[self.order_]
        self.aalen_johansen_ = incidence = self.response_.aalen_johansen
        cohort = self._cohort_by_row = np.empty(len(time), COHORT_ROW)
        cohort["event_free"] = self.response_.either.kaplan_meier.at(time)
        cohort["incidence"] = incidence.at(time)
        passed = np.searchsorted(self.ranking_times_, time)
        later = np.append(incidence.at(self.ranking_times_)[::-1].cumsum()[::-1], 0)[passed]
        to_come = later - (_RANKING_TIMES - passed) * cohort["incidence"]
        cohort["risk_to_come"] = to_come / _RANKING_TIMES


class CompetingForestKind(TimedForestKind):
    split: Literal["composite", "gray", "logrank"] | None = None  # by default the estimator's own
    competing: Treatment = "model"

    estimators: ClassVar = {Competing: CompetingRisksForest}
    of_one_cause: ClassVar[type[Kind]] = SurvivalForestKind

    def builder(self, outcome: Outcome) -> Step:
        settings = {name: each for name, each in self.settings().items() if each is not None}
        if settings.pop("competing") == "censor":
            forest = self.of_one_cause.estimators[Survival]
            return lambda seed: CompetingAsCensored(forest(**settings, random_state=seed))
        return lambda seed: self.estimators[Competing](**settings, random_state=seed)

    def suited_to(self, outcome: Outcome, recording: Recording) -> Kind:
        """Gray's statistic does not hold with delayed entry, so each cause then has a forest."""
        if self.split not in (None, "logrank") or not any(self.reading.leaves(recording)):
            return super().suited_to(outcome, recording)
        stated = {name: each for name, each in self.stated().items() if name != "split"}
        return by_cause(self.of_one_cause)(**stated).suited_to(outcome, recording)

    def phrase(self, words: list[str]) -> str:
        if self.competing == "censor":
            return super().phrase(words) + CENSORING_PHRASE
        return "the competing-risks forest" if "rsf" in words else self.noun

    @model_validator(mode="after")
    def _check_split(self) -> Self:
        if self.competing == "censor" and self.split not in (None, "logrank"):
            raise refuse("split", f"{self.split} does not censor the competing event")
        return self

    @classmethod
    def _settings_of_counterpart(cls) -> Iterable[str]:
        """No library that a study can name has this forest."""
        return ()
