"""Ridge, lasso and elastic-net regression, over any outcome's likelihood."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from simstudy.core.errors import InputError
from simstudy.core.spec import Positive, Share
from simstudy.core.threads import one_thread
from simstudy.kernels.regression.baseline import CoxBaseline, CoxHazards
from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.regression.elastic_net import Path
from simstudy.kernels.regression.logistic import LogisticLikelihood
from simstudy.kernels.regression.newton import Likelihood
from simstudy.kernels.regression.subsets import CoxSubsets, Subset, Subsets, SubsetsOneByOne
from simstudy.models.base import (
    HazardEstimator,
    inner_folds,
    with_parameters,
)
from simstudy.models.design import MAX_TERMS, Design, Interactions
from simstudy.models.interface import BinaryModel
from simstudy.models.linear.penalty_basis import PenaltyBasis
from simstudy.models.linear.pooling import LinearModel
from simstudy.models.linear.regression import RegressionKind
from simstudy.models.settings import (
    FoldCount,
    Grid,
)
from simstudy.outcomes import Binary, Predictions, Response, Survival

_PATH_LENGTH = 50
_STRIDE = 5  # penalties at a time, on the way to a stated one
_CLEARLY_WORSE = 10  # a fall in cross-validated log likelihood that ends the search
# A fit is done once its next step, squared and in standard errors, is below these.
_SEARCH_TOLERANCES = {100: 1e-4, 700: 5e-3}  # by events: with few, a fold is less like all rows
_FINAL_TOLERANCE = 1e-10


@with_parameters
class PenalisedRegression(LinearModel):
    """An elastic-net regression, whose penalty is chosen by the cross-validated likelihood.

    A subclass writes `_learn_baseline`, and predicts from `_linear_predictor`.
    """

    l1_ratio: float = 1.0
    penalty: float | None = None
    spline_df: int | None = None
    interactions: Interactions = False
    splines: list[str] | None = None
    folds: int = 10
    random_state: int | None = None

    @abstractmethod
    def _learn_baseline(self, likelihood: Any, risk: NDArray) -> None:
        """Estimate the intercept or the baseline hazard, from the training linear predictors."""

    def _fit(self, values: NDArray, response: Response) -> None:
        self._check_settings()
        likelihood = response.likelihood()
        centred = values.take(likelihood.order, axis=1)
        if not self._keeps_terms:
            self.origin_ = np.where(self.columns_.is_number, values.mean(axis=1), 0)[:, None]
        centred -= self.origin_
        if not self._keeps_terms:
            self.design_ = Design.learn(
                self.columns_, centred, self.spline_df, self.interactions, self.splines
            )
        self.terms_ = self.design_.names
        with one_thread():
            basis = PenaltyBasis(self.design_, centred)
            if self.l1_ratio == 0:
                basis.reduce_to_rank()
            self.penalty_, beta = self._solve(basis.terms, likelihood, response)
            self.coef_ = basis.original(beta)
        risk = np.empty(response.rows)
        risk[likelihood.order] = self.design_.linear_predictor(centred, self.coef_)
        self._learn_baseline(likelihood, risk)

    def _linear_predictor(self, values: NDArray) -> NDArray:
        return self.design_.linear_predictor(values - self.origin_, self.coef_)

    def _check_settings(self) -> None:
        self._require_whole("spline_df", 1, optional=True)
        self._require_whole("folds", 2)
        if not 0 <= self.l1_ratio <= 1:
            raise InputError(f"l1_ratio must lie between 0 and 1, not {self.l1_ratio!r}")
        if self.penalty is not None and not 0 <= self.penalty < np.inf:
            raise InputError(f"penalty must be zero or more, not {self.penalty!r}")

    def _solve(
        self, terms: NDArray, likelihood: Likelihood, response: Response
    ) -> tuple[float, NDArray]:
        """The penalty, and the coefficients of the standardised terms."""
        rows = response.rows
        slope = np.abs(terms @ likelihood.evaluate(np.zeros(rows)).residuals).max(initial=0) / rows
        if slope == 0:
            return np.inf, np.zeros(len(terms))
        largest = slope / max(self.l1_ratio, 0.01)  # for a lasso, the least that leaves no term
        penalties = np.geomspace(largest, slope / 1000, _PATH_LENGTH)
        tolerance = _search_tolerance(response.effective_events)

        def path_of(members: NDArray, start: NDArray | None = None) -> Path:
            return Path(terms, self._subsets(likelihood, response, members), self.l1_ratio, start)

        everyone = np.ones((1, rows))
        if self.penalty is None:
            penalty, start = _best_penalty(path_of(self._members(response)), penalties, tolerance)
            path = path_of(everyone, start)
        else:
            penalty = self.penalty
            path = path_of(everyone)
            for larger in penalties[penalties > penalty][_STRIDE::_STRIDE]:
                path.solve(larger, tolerance)
        if not path.solve(penalty, _FINAL_TOLERANCE):
            warnings.warn("the fit did not converge", ConvergenceWarning, stacklevel=4)
        return float(penalty), path.coefficients[0]

    def _members(self, response: Response) -> NDArray:
        """Folds by rows: 1 where a fold's fit sees the row."""
        folds = inner_folds(response, self.folds, self.random_state)
        members = np.array([np.bincount(each.kept, minlength=response.rows) for each in folds])
        members = members[(members @ np.transpose(response.effective_groups)).all(axis=1)]
        if not len(members):
            raise InputError("cross-validation needs at least two patients")
        return members.astype(float)

    def _subsets(self, likelihood: Any, response: Response, members: NDArray) -> Subsets:
        """The likelihoods of some subsets. `members` is subsets by the response's rows."""
        parts = [Subset(rows, response[rows].likelihood()) for rows in map(np.flatnonzero, members)]
        return SubsetsOneByOne(likelihood, parts)


class PenalisedCox(PenalisedRegression, HazardEstimator):
    """Ridge, lasso or elastic-net Cox regression, with Efron's rule for ties.

    It minimises glmnet's objective, on standardised terms:
    -log partial likelihood / n + penalty * (l1_ratio * |b|₁ + (1 - l1_ratio) * |b|₂² / 2).
    Patients who are censored before the first event count neither in n nor in the standardising.

    Parameters
    ----------
    l1_ratio : float, default 1
        The lasso's share of the penalty: 0 is ridge, and 1 is the lasso.
    penalty : float, optional
        glmnet's lambda. By default it maximises the cross-validated partial likelihood.
    spline_df, interactions, splines
        As for `Cox`. A spline is a straight line plus curves orthogonal to it, a product is of
        centred covariates, and every level of a factor is penalised alike. So shrinkage depends on
        no origin or reference level.
    folds : int, default 10
        Of the cross-validation.
    random_state : int, optional
        The seed that deals the folds.

    Attributes
    ----------
    terms_ : list of str
    coef_ : ndarray
        Log hazard ratios, in the terms' own units.
    penalty_ : float
        The one that was stated or chosen.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> X = [[1, 0], [1, 1], [0, 0], [1, 0], [0, 1], [0, 0]]
    >>> y = survival_outcome([1, 2, 3, 4, 5, 6], [1, 1, 1, 1, 1, 0])
    >>> PenalisedCox(penalty=0.3).fit(X, y).coef_ != 0
    array([ True, False])
    """

    def _learn_baseline(self, likelihood: RiskSets, risk: NDArray) -> None:
        self.baseline_ = CoxBaseline(likelihood, risk)

    def _hazards(self, values: NDArray) -> CoxHazards:
        return CoxHazards.proportional(self.baseline_, self._linear_predictor(values))

    def _subsets(self, likelihood: RiskSets, response: Response, members: NDArray) -> Subsets:
        return CoxSubsets(likelihood, members.take(likelihood.order, axis=1))


class PenalisedLogistic(BinaryModel, PenalisedRegression):
    """Ridge, lasso or elastic-net logistic regression, as glmnet's binomial family.

    Parameters
    ----------
    l1_ratio, penalty, spline_df, interactions, splines, folds, random_state
        As for `PenalisedCox`. By default the penalty maximises the cross-validated likelihood.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 0], [4, 1], [5, 0]]
    >>> PenalisedLogistic(penalty=0.2).fit(X, [0, 0, 0, 1, 1, 1]).coef_ != 0
    array([ True, False])
    """

    def _learn_baseline(self, likelihood: LogisticLikelihood, risk: NDArray) -> None:
        self.intercept_ = likelihood.intercept(risk)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        log_odds = self.intercept_ + self._linear_predictor(values)
        return Predictions(log_odds, probability=expit(log_odds))


def _search_tolerance(events: int) -> float:
    """Interpolated on the log scale."""
    counts, tolerances = np.log(list(_SEARCH_TOLERANCES.items())).T
    return float(np.exp(np.interp(np.log(events), counts, tolerances)))


def _best_penalty(folds: Path, penalties: NDArray, tolerance: float) -> tuple[float, NDArray]:
    """By the cross-validated likelihood; and the folds' mean coefficients there."""
    best = penalties[0], folds.coefficients.mean(axis=0)
    highest = -np.inf
    for penalty in penalties:
        folds.solve(penalty, tolerance)
        likelihood = folds.held_out_likelihood()
        if likelihood > highest:
            highest = likelihood
            best = penalty, folds.coefficients.mean(axis=0)
        elif likelihood < highest - _CLEARLY_WORSE:
            break
    return best


class PenalisedKind(RegressionKind):
    penalty: Positive | None = None
    folds: FoldCount = 10

    estimators: ClassVar = {Survival: PenalisedCox, Binary: PenalisedLogistic}
    nicknames = ("penalised", "penalized")
    most_terms = MAX_TERMS
    adjective: ClassVar[str]  # before "Cox", if the model's name has that word

    def phrase(self, words: list[str]) -> str:
        if "cox" in words:
            return f"{self.adjective} {self.with_splines('Cox')}"
        return f"{self.noun} with splines" if self.spline_df else self.with_splines(self.noun)


class RidgeKind(PenalisedKind):
    kind: Literal["ridge"] = "ridge"
    l1_ratio: Literal[0] = 0

    noun = "ridge regression"
    adjective = "ridge"


class LassoKind(PenalisedKind):
    kind: Literal["lasso"] = "lasso"
    l1_ratio: Literal[1] = 1

    noun = "the lasso"
    adjective = "lasso"


class ElasticNetKind(PenalisedKind):
    kind: Literal["elastic_net"] = "elastic_net"
    l1_ratio: Share = 0.5

    noun = "the elastic net"
    adjective = "penalised"

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        return {"l1_ratio": (0.5, 0.1, 0.9)}
