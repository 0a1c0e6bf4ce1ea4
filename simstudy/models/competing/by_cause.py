"""Any survival model under competing risks (docs/methods.md, "Models of competing risks")."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from simstudy.core.errors import InputError, Note
from simstudy.core.spec import (
    Spec,
)
from simstudy.kernels.regression.product_limit import product_limit
from simstudy.models.adapters.adapter import fresh
from simstudy.models.adapters.choice import adapt
from simstudy.models.base import (
    Estimator,
    HazardEstimator,
    with_parameters,
)
from simstudy.models.benchmarks import KaplanMeier
from simstudy.models.competing.curves import CurveIntegral, IncidenceRanking
from simstudy.models.interface import (
    CompetingModel,
    Effects,
    Model,
    require_fitted,
)
from simstudy.models.kind import Kind
from simstudy.models.pipeline.fitter import Step
from simstudy.outcomes import Competing, Outcome, Predictions, Survival
from simstudy.outcomes.coarse_times import expected_times


@with_parameters
class _CauseSpecific(CompetingModel, Estimator):
    """A survival model that is fitted to a cause, with the other cause as censoring."""

    model: Any
    competing_model_ = cast(Any, None)  # unless that event has a model too

    @property
    def extrapolates(self) -> bool:
        """Whether the survival model does."""
        return self.model_.extrapolates

    @property
    def takes_entry(self) -> bool:  # type: ignore[override]
        """Whether the survival model does."""
        return (self.model if isinstance(self.model, Model) else adapt(self.model)).takes_entry

    def event_free(self, X: Any, times: NDArray) -> Predictions:
        """The probability of having had no event, by the models of the causes that have one."""
        risk, survival = self.model_.predictions(X, times)
        if self.competing_model_:
            survival = survival * self.competing_model_.predictions(X, times).probability
        return Predictions(risk, survival)

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """Those of the survival model."""
        return self.model_.follow_up_ends(X)

    def covariates_used(self) -> set[str] | None:
        """Those of the event of interest's model."""
        return self.model_.covariates_used()

    def effects(self) -> Effects:
        """The cause-specific log hazard ratios of the event of interest, and their SEs."""
        return self.model_.effects()

    @property
    def has_standard_errors(self) -> bool:
        """Whether the survival model gives any."""
        return getattr(self.model, "has_standard_errors", hasattr(self.model, "effects"))

    def pool_over(self, tables: Iterable[Any], response: Any) -> bool:
        """Having been fitted to one completed table, pool each cause's model over these others."""
        tables = list(tables)
        if not self.model_.pool_over(tables, _of_cause(self.model_, response, 1)):
            return False
        if competing := self.competing_model_:
            with _naming_the_competing_event():
                competing.pool_over(tables, _of_cause(competing, response, 2))
        return True

    def forget_rows(self) -> None:
        """Those that each cause's model holds for later."""
        for model in filter(None, (self.model_, self.competing_model_)):
            model.forget_rows()

    def _fit_cause(self, X: Any, response: Competing, cause: int) -> Any:
        model = fresh(self.model)
        if not isinstance(model, Model):
            model = adapt(model)
        return model.fit(X, _of_cause(model, response, cause))

    def _values(self, X: Any) -> Any:
        require_fitted(self, "model_")
        return X

    def _as_if_alone(self, X: Any, times: NDArray) -> Predictions:
        """The survival model's risk, and one less its survival."""
        risk, survival = self.model_.predictions(X, times)
        return Predictions(risk, None if survival is None else 1 - survival)


class ByCause(_CauseSpecific):
    """Cause-specific hazards: one survival model for each cause, joined into cause 1's risk.

    The incidence is the sum over times of the chance of having had neither event, times cause 1's
    hazard. Without ties, `ByCause(Cox())` is riskRegression's `CSC`. `predict` gives the log of
    the curve's average subdistribution hazard ratio, as a ranking must allow for both causes.

    Parameters
    ----------
    model : survival model
        One of ours, or of scikit-survival or lifelines. It must give survival curves.

    Attributes
    ----------
    model_, competing_model_ : survival model
        Fitted to cause 1, and to cause 2. The second is None if nobody had that event, and
        Kaplan-Meier's curve if only one did.

    Examples
    --------
    >>> from simstudy import competing_outcome
    >>> from simstudy.models import Cox
    >>> X = [[1], [1], [0], [0], [1], [0], [1], [0]]
    >>> y = competing_outcome([1, 2, 3, 4, 5, 6, 7, 8], [1, 2, 1, 2, 1, 2, 0, 0])
    >>> exposed, unexposed = ByCause(Cox()).fit(X, y).predict_cumulative_incidence([[1], [0]], [5])
    >>> bool(exposed > unexposed)
    True
    """

    def _fit(self, X: Any, response: Competing) -> None:
        self.model_ = self._fit_cause(X, response, 1)
        has_strata = getattr(self.model_, "stratification_", None)
        shared_times = self.model_.ranking_times_ if has_strata else None
        self.ranking_ = IncidenceRanking(response, shared_times)

        self.competing_model_ = None
        self.integral_ = None
        competing_events = np.count_nonzero(response.cause == 2)
        if not competing_events:
            warnings.warn("no training patient has the competing event", Note, stacklevel=2)
            return
        if competing_events == 1:
            message = "one training patient has the competing event, so it gets no covariates"
            warnings.warn(message, Note, stacklevel=2)
            self.competing_model_ = KaplanMeier().fit(X, response.cause_specific(2))
        else:
            with _naming_the_competing_event():
                self.competing_model_ = self._fit_cause(X, response, 2)

        if not isinstance(self.competing_model_, HazardEstimator):
            self.integral_ = CurveIntegral(response, smooth=self.extrapolates)

    def event_free(self, X: Any, times: NDArray) -> Predictions:
        """The probability of having had neither event, which goes with the incidence."""
        if self.competing_model_ is None or self.integral_ is not None:
            return super().event_free(X, times)
        first, second = self.model_.hazards(X), self.competing_model_.hazards(X)
        ended = product_limit(first, second, times) + product_limit(second, first, times)
        return Predictions(first.risk[0], (1 - ended).clip(min=0))

    def _predict(self, X: Any, times: NDArray) -> Predictions:
        if self.competing_model_ is None:
            return self._as_if_alone(X, times)
        asked = np.append(self.ranking_.times, times)
        models = (self.model_, self.competing_model_)
        if self.integral_ is None:
            incidence = product_limit(models[0].hazards(X), models[1].hazards(X), asked)
        else:
            incidence = self.integral_.incidence(*models, X, asked)
        ranked, wanted = np.split(incidence, [len(self.ranking_.times)], axis=1)
        return Predictions(self.ranking_.risk(ranked), np.ascontiguousarray(wanted))


class CompetingAsCensored(_CauseSpecific):
    """A survival model that takes the competing event for censoring, and so overstates the risk.

    It is there to show that bias. Its incidence is one less the model's survival.

    Parameters
    ----------
    model : survival model
        One of ours, or of scikit-survival or lifelines.

    Attributes
    ----------
    model_ : survival model
        Fitted to cause 1.

    Examples
    --------
    >>> from simstudy import competing_outcome
    >>> from simstudy.models import KaplanMeier
    >>> y = competing_outcome([1, 2], [2, 1])
    >>> model = CompetingAsCensored(KaplanMeier()).fit([[0], [1]], y)
    >>> model.predict_cumulative_incidence([[0]], [2])  # though one in two has the event
    array([[1.]])
    """

    def _fit(self, X: Any, response: Competing) -> None:
        self.model_ = self._fit_cause(X, response, 1)

    def _predict(self, X: Any, times: NDArray) -> Predictions:
        return self._as_if_alone(X, times)


def _of_cause(model: Any, response: Competing, cause: int) -> Survival:
    """On coarse times, a parametric model sees the other event within its interval."""
    if not model.is_parametric or getattr(model, "exact_times", False):
        return response.cause_specific(cause)
    is_event = response.cause == cause
    time = np.where(is_event, response.time, expected_times(response.time, response.cause > 0))
    if response.entry is not None:
        time = np.where(time > response.entry, time, response.time)
    return Survival(time, is_event, response.cluster, entry=response.entry)


@contextmanager
def _naming_the_competing_event() -> Iterator[None]:
    """Else a warning or a refusal would seem to be of the event of interest."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except InputError as error:
        raise InputError(f"for the competing event, {error}") from error
    for each in caught:
        warnings.warn(f"for the competing event, {each.message}", each.category, stacklevel=4)


Treatment = Literal["model", "censor"]  # of the competing event
COMPOSITIONS = {"model": ByCause, "censor": CompetingAsCensored}
CENSORING_PHRASE = " with the competing event censored"


class _ByCauseKind(Spec):
    """What `by_cause` puts before a kind of survival model among a class's bases.

    It is no `Kind`, since pydantic would then take that one's fields in place of the kind's.
    """

    competing: Treatment = "model"

    survival_kind: ClassVar[type[Kind]]

    @classmethod
    def takes(cls, outcome: Outcome) -> bool:
        return outcome is Competing

    def settings(self) -> dict[str, Any]:
        settings = cast(Kind, super()).settings()
        return {name: each for name, each in settings.items() if name != "competing"}

    def builder(self, outcome: Outcome) -> Step:
        build, compose = cast(Kind, super()).builder(Survival), COMPOSITIONS[self.competing]
        return lambda seed: compose(build(seed))

    def phrase(self, words: list[str]) -> str:
        phrase = cast(Kind, super()).phrase(words)
        return phrase + CENSORING_PHRASE if self.competing == "censor" else phrase

    @model_validator(mode="after")
    def _check_purpose(self) -> Self:
        if self.survival_kind.is_null and self.competing != "censor":
            raise InputError(
                f"{self.survival_kind.kind_name()} overstates the risk under competing risks, "
                'whose null model is aalen_johansen. To show that bias, add competing = "censor".'
            )
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Its class has no import path, so a worker makes that again."""
        return _blank_by_cause, (self.survival_kind,), self.__getstate__()


@cache
def by_cause(kind: type[Kind]) -> type[Kind]:
    """A kind of survival model as one of competing risks, with the further setting `competing`."""
    members = {"survival_kind": kind, "__module__": kind.__module__}
    return type(f"{kind.__name__}ByCause", (_ByCauseKind, kind), members)


def _blank_by_cause(kind: type[Kind]) -> Kind:
    return object.__new__(by_cause(kind))
