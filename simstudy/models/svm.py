"""A support vector machine that tunes itself, and gives probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from simstudy.data.design import Design
from simstudy.data.folds import Folds, cross_validate, in_row_order
from simstudy.metrics.binary import roc_auc
from simstudy.models.base import Classifier
from simstudy.models.pipeline.tuning import best_candidate, grid_points
from simstudy.outcomes import Predictions

_SEARCH_ROWS = 1_000  # an SVM's cost grows with the square of the rows, so its tuning takes so many


class SupportVectorMachine(Classifier):
    """scikit-learn's SVC on standardised columns, with Platt's probabilities from inner folds.

    Parameters
    ----------
    kernel : {"radial", "linear", "polynomial"}
    cost, gamma : float, optional
        By default, the best AUC over inner folds of up to 1,000 rows chooses them.
    degree : int
        Of the polynomial, which has all lower powers too.
    folds : int
    random_state : int, optional
    """

    def __init__(
        self,
        kernel: str = "radial",
        cost: float | None = None,
        gamma: float | None = None,
        degree: int = 3,
        folds: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.cost = cost
        self.gamma = gamma
        self.degree = degree
        self.folds = folds
        self.random_state = random_state

    def _fit(self, values: NDArray, event: NDArray) -> None:
        self._require_choice("kernel", ("radial", "linear", "polynomial"))
        self.design_ = Design.learn(self.columns_, values)
        terms = self.design_.matrix(values)[1]
        self.centre_ = terms.mean(axis=0)
        self.scale_ = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), 1)
        X = (terms - self.centre_) / self.scale_
        folds = self._folds(event, self.folds, self.random_state, both=True)
        self.settings_ = self._tune(X, event, folds)

        def scores(kept: NDArray, held_out: NDArray) -> NDArray:
            machine = self._machine(self.settings_).fit(X[kept], event[kept])
            return machine.decision_function(X[held_out])

        held_out_scores = in_row_order(folds, list(cross_validate(folds, scores)))
        self.machine_ = self._machine(self.settings_).fit(X, event)
        self.platt_ = _platt(held_out_scores, event)

    def _machine(self, settings: dict[str, float]) -> Any:
        from sklearn.svm import SVC

        kernel = {"radial": "rbf", "polynomial": "poly"}.get(self.kernel, "linear")
        return SVC(kernel=kernel, degree=self.degree, coef0=1, **settings)

    def _tune(self, X: NDArray, event: NDArray, folds: Folds) -> dict[str, float]:
        linear = self.kernel == "linear"
        grid = {
            "C": [self.cost] if self.cost else [0.01, 0.1, 1, 10] if linear else [0.1, 1, 10],
            "gamma": [self.gamma]
            if self.gamma
            else [each / X.shape[1] for each in ([1] if linear else [0.1, 0.3, 1])],
        }
        if len(points := grid_points(grid)) == 1:
            return points[0]
        order = np.random.default_rng(self.random_state).permutation(len(X))
        sampled = order < _SEARCH_ROWS

        def score(settings: dict[str, float], kept: NDArray, held_out: NDArray) -> float:
            kept = kept[sampled[kept]]
            return roc_auc(
                event[held_out],
                self._machine(settings).fit(X[kept], event[kept]).decision_function(X[held_out]),
            )

        return best_candidate(points, folds, score)

    def _predict(self, values: NDArray) -> Predictions:
        score = self.machine_.decision_function(
            (self.design_.matrix(values)[1] - self.centre_) / self.scale_
        )
        return Predictions(score, probability=expit(self.platt_[0] + self.platt_[1] * score))


def _platt(score: NDArray, event: NDArray) -> tuple[float, float]:
    """The intercept and slope of Platt's (1999) sigmoid, whose softened labels keep both finite."""
    from sklearn.linear_model import LogisticRegression

    positives, negatives = event.sum(), (~event).sum()
    target = np.where(event, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    scale = score.std() or 1
    fit = LogisticRegression(C=1e6).fit(
        np.tile(score / scale, 2)[:, None],
        np.repeat([1, 0], len(score)),
        np.append(target, 1 - target),
    )
    if fit.coef_[0, 0] <= 0:  # the scores are no use, so everyone gets the overall risk
        return float(logit(target.mean())), 0.0
    return float(fit.intercept_[0]), float(fit.coef_[0, 0]) / scale
