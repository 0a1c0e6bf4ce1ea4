"""What a study's methods estimate or test (docs/methods.md, "Estimands")."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PlainValidator
from scipy.special import stdtr

from simstudy.core import wording
from simstudy.core.errors import InputError, abridge, refuse, require_known, undefined
from simstudy.core.expression import Expression
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import Label, Number, Positive, Registry, Spec
from simstudy.core.usercode import UserCode
from simstudy.metrics.estimate import Effect
from simstudy.metrics.patients_mix import RAREST_ENTRY, WeightedRisks, distinct_rows, patients_mix
from simstudy.outcomes import NO_TIMES, Outcome, Survival, Words
from simstudy.outcomes.sample import Sample, Schema

Benefit = Literal["lower", "higher"]
Predict = Callable[[pd.DataFrame, NDArray], NDArray | None]  # probabilities, at some times

NO_EFFECT = 1e-9  # a truth that is nearer to zero is rounding
_GRID = np.linspace(0, 1, 33) ** 2  # shares of the horizon, dense early, where curves bend most
_MOST_PREDICTIONS = 2**23  # over rows and times, for one fitted model


class Inference(NamedTuple):
    """What one method says of one estimand in one replicate. What it does not give is NaN.

    For a block of replicates, a field may be an array.
    """

    estimate: Any = np.nan
    std_error: Any = np.nan
    p_value: Any = np.nan
    lower: Any = np.nan
    upper: Any = np.nan


def _truth(value: Any) -> float | Expression | UserCode:
    if isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value)):
        return float(value)
    if isinstance(value, str | Expression):
        return Expression(value) if isinstance(value, str) else value
    if isinstance(value, Mapping | UserCode) or callable(value):
        return UserCode.function(value)
    raise InputError(
        'should be a number, an expression of the parameters, or { function = "module:name" }'
    )


class Estimand(Spec):
    """A quantity that only the user's own methods know how to estimate, unless a kind says more."""

    kind: Literal["stated"] = "stated"
    truth: Annotated[Any, PlainValidator(_truth)] | None = None  # in place of a computed one
    benefit: Benefit = "lower"  # the side of zero on which a one-sided test looks
    label: Label | None = None  # what sentences call it

    has_null: ClassVar[bool] = True  # whether zero means no effect, and so is worth a test

    def __fingerprint__(self) -> str:
        """A new truth or label changes no estimate."""
        return fingerprint({name: each for name, each in self if name not in ("truth", "label")})

    def check(self, outcome: Outcome, schema: Schema) -> None:
        """Refuse what cannot be estimated from such data."""

    def phrase(self, name: str, words: Words, time: Callable[[float], str]) -> str:
        """What it is, within a sentence. `time` words a moment."""
        return name

    def stated_truth(self, parameters: Mapping[str, Any]) -> float:
        value: Any
        if isinstance(self.truth, Expression):
            for name in self.truth.names:
                require_known("parameter", name, parameters, "truth")
            value = self.truth({name: [parameters[name]] for name in self.truth.names} or {"": [0]})
        elif isinstance(self.truth, UserCode):
            value = self.truth.call_for("truth", **self.truth.taken_from(parameters))
        else:
            value = self.truth
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "iuf" or np.isinf(value):
            raise refuse("truth", f"should be one finite number, but is {abridge(value)}")
        return float(np.ravel(value)[0])

    def estimated_by(self, model: Any, train: Sample[Any]) -> Effect | None:
        """From a model that was fitted to these rows; or None, if such a model does not try."""
        return None

    def inference(self, effect: Effect, sides: int) -> Inference:
        """With Wald's interval and test."""
        error = np.where(self.has_null & (effect.std_error > 0), effect.std_error, np.nan)
        p_value = self.p_value(effect.estimate / error, sides, effect.df)
        return Inference(effect.estimate, effect.std_error, p_value, effect.lower, effect.upper)

    def p_value(self, statistic: Any, sides: int, df: float = np.inf) -> Any:
        """Of a z or t statistic that rises with the estimand."""
        if sides == 2:
            return 2 * stdtr(df, -abs(statistic))
        return stdtr(df, statistic if self.benefit == "lower" else -statistic)


ESTIMANDS: Registry[Estimand] = Registry("estimand")
ESTIMANDS.register(Estimand)


def read_estimand(value: Any) -> Estimand:
    """One entry of a study's [estimands]."""
    if isinstance(value, Estimand):
        return value
    if not isinstance(value, Mapping):
        raise InputError('should be a table such as { truth = "b" }')
    return ESTIMANDS.parse({"kind": "stated", **value})


def split_term(term: str, schema: Mapping[str, Any]) -> tuple[str, str | None]:
    """The covariate and any level of a term such as "age" or "stage[III]"."""
    if term in schema:
        return term, None
    name, _, level = term.removesuffix("]").partition("[")
    return name, level


def terms_in(schema: Schema) -> list[str]:
    """Each numeric covariate, and each level of a factor but its first."""
    return [
        term
        for name, levels in schema.items()
        for term in ([f"{name}[{each}]" for each in list(levels)[1:]] if levels else [name])
    ]


def with_value(X: pd.DataFrame, term: str, value: float) -> pd.DataFrame:
    """The same patients, who all have this value of a term. For a level, 0 is the reference."""
    name, level = split_term(term, X)
    changed = X.copy()
    if level is None:
        changed[name] = float(value)
    else:
        levels = X[name].cat.categories
        codes = np.full(len(X), levels.get_loc(level) if value else 0)
        changed[name] = pd.Categorical.from_codes(codes, levels)
    return changed


@ESTIMANDS.register
class Coefficient(Estimand):
    """A term's coefficient in the outcome's regression, given the other covariates."""

    kind: Literal["log_hazard_ratio"] = "log_hazard_ratio"  # type: ignore[assignment]
    of: str

    def check(self, outcome: Outcome, schema: Schema) -> None:
        require_known("covariate or level", self.of, terms_in(schema), "of")

    def phrase(self, name: str, words: Words, time: Callable[[float], str]) -> str:
        return f"the {words.coefficient} of {self.of}"

    def estimated_by(self, model: Any, train: Sample[Any]) -> Effect | None:
        if not (effects := model.effects()):
            return None
        name, level = split_term(self.of, train.X)
        if level is not None and (train.X[name].cat.codes > 0).all():
            reason = f"no training patient has the reference level for {self.of}"
        elif self.of not in effects:
            reason = f"the model has no single, finite coefficient for {self.of}"
        else:
            return effects[self.of]
        return Effect(undefined(reason), np.nan)


class Standardised(Estimand):
    """The mean over patients of a weighted sum of their risks, with a covariate set for all."""

    of: str | None = None
    at: Positive | None = None

    noun: ClassVar[str]
    is_over_time: ClassVar[bool] = False  # whether it is an area under the survival curve

    @property
    def arms(self) -> list[tuple[float, float]]:
        """Each value to which `of` is set, with the weight of its mean."""
        raise NotImplementedError

    def check(self, outcome: Outcome, schema: Schema) -> None:
        if not outcome.words.counted or (self.is_over_time and outcome is not Survival):
            raise refuse("kind", f"{self.kind} does not apply to a {outcome.name} outcome")
        if (self.at is None) == bool(outcome.prediction_dims):
            problem = "does not apply to this outcome" if self.at else "is required: a time"
            raise refuse("at", problem)
        if self.of is not None:
            require_known("covariate or level", self.of, terms_in(schema), "of")

    def _until(self, time: Callable[[float], str]) -> str:
        return f" {'to' if self.is_over_time else 'by'} {time(self.at)}" if self.at else ""

    def _quadrature(self, steps: NDArray, order: int) -> tuple[NDArray, NDArray]:
        """Times, and the weights of the risks by them. Each of the `steps` ends an interval.

        Gauss's rule of any order is exact for a curve that is constant between the steps.
        """
        if not self.is_over_time:
            return np.array([self.at]) if self.at else NO_TIMES, np.ones(1)
        assert self.at
        edges = np.union1d(self.at * _GRID, steps[(steps > 0) & (steps < self.at)])
        points, weights = np.polynomial.legendre.leggauss(order)
        half = np.diff(edges)[:, None] / 2
        return (edges[:-1, None] + half * (1 + points)).ravel(), -(half * weights).ravel()

    def in_population(self, truth: Predict, X: pd.DataFrame, outcome: Any, steps: NDArray) -> float:
        """Its true value, from many patients and the times at which their hazards may jump."""
        X, shares = distinct_rows(X)
        times, weights = self._quadrature(steps, order=2)
        blocks = np.array_split(np.arange(len(X)), len(X) * len(times) // _MOST_PREDICTIONS + 1)
        parts = [self._of_each_patient(truth, X.iloc[x], outcome, times, weights) for x in blocks]
        return float(shares @ np.concatenate(parts))  # type: ignore[arg-type]

    def _of_each_patient(
        self, predict: Predict, X: pd.DataFrame, outcome: Any, times: NDArray, weights: NDArray
    ) -> NDArray | None:
        """Each patient's part, whose mean is the estimand; None without probabilities."""
        total = np.zeros(len(X))
        for arm, sign in self._populations(X):
            if (probability := predict(arm, times)) is None:
                return None
            at_no_risk = self.at if self.is_over_time else 0
            risks = outcome.as_risk(probability).reshape(len(X), -1)
            total += sign * (at_no_risk + risks @ weights)
        return total

    def _populations(self, X: pd.DataFrame) -> list[tuple[pd.DataFrame, float]]:
        if self.of is None:
            return [(X, 1)]
        return [(with_value(X, self.of, value), sign) for value, sign in self.arms]

    def estimated_by(self, model: Any, train: Sample[Any]) -> Effect | None:
        """Gaps are filled before `of` is set, since its real value tells of the missing ones."""
        return model.analysed(self._averaged, train)

    def _averaged(self, model: Any, train: Sample[Any]) -> Effect | None:
        """Its variance is that of the fitted curves, plus that of the patients' mix."""
        if train.response.recording.has_changes:
            reason = (
                f"the model's covariates go on to change, so it cannot give a {self.noun} from the "
                'first values. Give it changes = "ignore"'
            )
            return Effect(undefined(reason), np.nan)
        X, shares, entering = patients_mix(model, train)
        steps = np.unique(train.response.time) if self.is_over_time else NO_TIMES
        if model_is_smooth := self.is_over_time and model.extrapolates:
            steps = NO_TIMES
        steps = steps[:: len(steps) * len(X) // _MOST_PREDICTIONS + 1]
        times, weights = self._quadrature(steps, order=2 if model_is_smooth else 1)

        def predict(X: pd.DataFrame, times: NDArray) -> NDArray | None:
            return model.predictions(X, times).probability

        parts = self._of_each_patient(predict, X, train.outcome, times, weights)
        if parts is None:
            return None
        populations, signs = zip(*self._populations(X), strict=True)
        everyone = pd.concat(populations, ignore_index=True)
        if self.at and self.at > extrapolation_limit(model, everyone, train):
            return Effect(undefined(f"the training data end well before time {self.at:g}"), np.nan)
        estimate = shares @ parts
        terms = WeightedRisks(everyone, times, np.outer(np.outer(signs, shares), weights))
        if entering is not None:  # the shares come from the fit too
            slopes = shares * (parts - estimate) * (entering > RAREST_ENTRY) / entering
            terms = terms.plus(X, train.response.entry, slopes)
        of_fit = model.variance_of_sum(*terms)
        if of_fit == 0:
            reason = f"the fitted curves give the {self.noun} no variance"
            return Effect(undefined(reason), np.nan)
        each = 1 / train.response.patients if not any(train.response.recording) else shares
        return Effect(estimate, np.sqrt(of_fit + (each * shares) @ (parts - estimate) ** 2))


def extrapolation_limit(model: Any, X: pd.DataFrame, train: Sample) -> float:
    """The latest time for which the curves of all these rows may stand."""
    ends = model.follow_up_ends(X)
    if not np.ndim(ends):
        return np.inf if np.isinf(ends) else train.response.extrapolation_limit
    in_training = model.follow_up_ends(train.X)
    return min(train.response[in_training == end].extrapolation_limit for end in np.unique(ends))


class _Level(Standardised):
    value: Number = 1.0  # to which `of` is set

    has_null = False

    @property
    def arms(self) -> list[tuple[float, float]]:
        return [(self.value, 1)]

    def check(self, outcome: Outcome, schema: Schema) -> None:
        super().check(outcome, schema)
        if self.of and self.of not in schema and self.value not in (0, 1):
            raise refuse("value", f"should be 1 for {self.of}, or 0 for the reference level")

    def phrase(self, name: str, words: Words, time: Callable[[float], str]) -> str:
        arm = f" with {self.of} = {wording.level(self.value)}" if self.of else ""
        return f"the {self.noun}{self._until(time)}{arm}"


class _Difference(Standardised):
    of: str

    @property
    def arms(self) -> list[tuple[float, float]]:
        return [(1, 1), (0, -1)]

    def phrase(self, name: str, words: Words, time: Callable[[float], str]) -> str:
        return f"the effect of {self.of} on the {self.noun}{self._until(time)}"


@ESTIMANDS.register
class Risk(_Level):
    kind: Literal["risk"] = "risk"  # type: ignore[assignment]
    noun = "risk"


@ESTIMANDS.register
class RiskDifference(_Difference):
    kind: Literal["risk_difference"] = "risk_difference"  # type: ignore[assignment]
    noun = "risk"


@ESTIMANDS.register
class RestrictedMean(_Level):
    kind: Literal["rmst"] = "rmst"  # type: ignore[assignment]
    noun = "restricted mean survival time"
    is_over_time = True


@ESTIMANDS.register
class RestrictedMeanDifference(_Difference):
    kind: Literal["rmst_difference"] = "rmst_difference"  # type: ignore[assignment]
    benefit: Benefit = "higher"
    noun = RestrictedMean.noun
    is_over_time = True


def with_effects(
    stated: Mapping[str, Estimand], effects: tuple[str, ...], schema: Schema
) -> dict[str, Estimand]:
    """A study's estimands. One of no kind that is named after a term is that term's coefficient."""
    terms = terms_in(schema) if stated else []
    estimands = {name: Coefficient(of=name) for name in effects} | dict(stated)
    return {
        name: Coefficient.read(each.stated() | {"kind": "log_hazard_ratio", "of": name})
        if type(each) is Estimand and name in terms
        else each
        for name, each in estimands.items()
    }
