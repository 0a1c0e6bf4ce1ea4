"""Single survival trees, whose leaves hold curves."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from simstudy.core.errors import InputError
from simstudy.data.design import Design
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.models.base import SurvivalEstimator
from simstudy.models.linear.cox import Cox
from simstudy.models.trees import rules as tree_rules
from simstudy.models.trees.rules import RULES, Patients
from simstudy.models.trees.structure import Node, Split, grow_and_prune
from simstudy.outcomes import Predictions
from simstudy.outcomes.arrays import survival_outcome
from simstudy.outcomes.follow_up import FollowUp

MAX_DEPTH = 30
_EVENTS_PER_TERM = 5  # that a leaf needs for a Cox model of its own


class Leaf:
    """A leaf's Kaplan-Meier and Nelson-Aalen curves, and its Cox model if it has one."""

    def __init__(self, patients: Patients, terms: pd.DataFrame | None) -> None:
        seen = FollowUp(patients.time, patients.event)
        self.kaplan_meier, self.nelson_aalen = seen.kaplan_meier, seen.nelson_aalen
        self.cox = None
        if terms is not None:
            self.varying = np.ptp(terms.to_numpy(), axis=0) > 0
            if 0 < _EVENTS_PER_TERM * self.varying.sum() <= patients.event.sum():
                self.cox = Cox().fit(
                    terms.loc[:, self.varying], survival_outcome(seen.time, seen.event)
                )

    def survival(self, terms: NDArray, times: NDArray) -> NDArray:
        if self.cox and len(terms):
            return np.asarray(self.cox.predictions(terms[:, self.varying], times).probability)
        return self.kaplan_meier.at(times)


class _Tree(SurvivalEstimator):
    min_samples_split: int
    min_samples_leaf: int
    leaf_model: str

    @abstractmethod
    def _choose(self, values: NDArray, patients: Patients, depth: int) -> Split | None: ...

    def _build(self, values: NDArray, patients: Patients) -> Node:
        return self._grow(values, patients)

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        self._require_whole("min_samples_split", 2)
        self._require_whole("min_samples_leaf", 1)
        self._require_choice("leaf_model", ("kaplan_meier", "cox"))
        patients = Patients(time, event, FollowUp(time, event).nelson_aalen.at(time))
        self.root_, self.design_ = (
            self._build(values, patients),
            Design.learn(self.columns_, values),
        )
        self.grid_ = np.quantile(time, np.linspace(0, 1, 51))
        names, matrix = self.design_.matrix(values)
        terms = pd.DataFrame(matrix, columns=names)
        for leaf, rows in self.root_.reach(values):
            leaf.model = Leaf(
                patients.among(rows), terms.iloc[rows] if self.leaf_model == "cox" else None
            )

    def _grow(self, values: NDArray, patients: Patients, depth: int = 0) -> Node:
        events, expected = int(patients.event.sum()), patients.expected.sum()
        cost = deviance(events / expected if events else 0, patients).sum()
        node = Node(len(patients.time), events, (events + 1) / (expected + 1), cost)
        if events and node.rows >= self.min_samples_split and depth < MAX_DEPTH:
            node.split = self._choose(values, patients, depth)
        if node.split:
            left = node.split.goes_left(values)
            node.children = tuple(
                self._grow(values[:, side], patients.among(side), depth + 1)
                for side in (left, ~left)
            )
        return node

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        terms = self.design_.matrix(values)[1]
        risk, survival = np.empty(len(terms)), np.empty((len(terms), len(times)))
        for leaf, rows in self.root_.reach(values):
            survival[rows] = leaf.model.survival(terms[rows], times)
            if self.leaf_model == "cox":  # leaves' linear predictors cannot be compared
                risk[rows] = -leaf.model.survival(terms[rows], self.grid_).mean(axis=-1)
            else:
                risk[rows] = leaf.value
        return Predictions(risk, survival)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf of each row, numbered from the left."""
        return self.root_.apply(self._values(X))

    def predict_cumulative_hazard(self, X: Any, times: ArrayLike) -> NDArray:
        """The Nelson-Aalen estimate of each row's leaf: rows by times."""
        curves: list[StepCurve] = [leaf.model.nelson_aalen for leaf in self.root_.leaves()]
        return np.array([curve.at(np.atleast_1d(times)) for curve in curves])[self.apply(X)]

    def describe(self) -> str:
        """The tree as text."""
        return self.root_.describe(self.columns_)

    def _levels(self, feature: int) -> int:
        factor = self.columns_.factors.get(self.columns_.names[feature])
        return len(factor.levels) if factor else 0


def deviance(rate: float, patients: Patients) -> NDArray:
    """Each patient's, where the hazard is `rate` times the cohort's (LeBlanc and Crowley 1992)."""
    expected = rate * patients.expected
    return 2 * (expected - patients.event - xlogy(patients.event, expected))


class SurvivalTree(_Tree):
    """A tree that is grown large, and pruned by cost-complexity on its Poisson deviance.

    Parameters
    ----------
    split : {"logrank", "impurity", "residual"}
    min_samples_split, min_samples_leaf, max_depth : int
    prune : {"one_se", "best", "none"}
        The smallest tree within one SE of the best in cross-validation, the best, or all of it.
    folds : int
    leaf_model : {"kaplan_meier", "cox"}
        A leaf gets a Cox model only if it has five events for each term.
    random_state : int, optional
    """

    def __init__(
        self,
        split: str = "logrank",
        min_samples_split: int = 40,
        min_samples_leaf: int = 20,
        max_depth: int = 10,
        prune: str = "one_se",
        folds: int = 10,
        leaf_model: str = "kaplan_meier",
        random_state: int | None = None,
    ) -> None:
        self.split = split
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.prune = prune
        self.folds = folds
        self.leaf_model = leaf_model
        self.random_state = random_state

    def _build(self, values: NDArray, patients: Patients) -> Node:
        self._require_choice("split", RULES)
        self._require_choice("prune", ("one_se", "best", "none"))
        if self.prune == "none":
            return self._grow(values, patients)
        return grow_and_prune(
            lambda rows: self._grow(values[:, rows], patients.among(rows)),
            lambda rate, rows: deviance(rate, patients.among(rows)),
            values,
            self._folds(patients.event, self.folds, self.random_state),
            one_se=self.prune == "one_se",
        )

    def _choose(self, values: NDArray, patients: Patients, depth: int) -> Split | None:
        candidates = []
        for feature, x in enumerate(values if depth < self.max_depth else ()):
            order = None
            if levels := self._levels(feature):  # from the lowest hazard to the highest
                events, expected = (
                    np.bincount(x.astype(int), each, levels) for each in patients[1:]
                )
                order = np.argsort(events / np.maximum(expected, 1e-12), kind="stable")
            candidates.append(
                tree_rules.best_split(
                    feature, x, order, patients, RULES[self.split], self.min_samples_leaf
                )
            )
        return max(filter(None, candidates), key=lambda each: each[0], default=(0, None))[1]


class InstabilityTree(_Tree):
    """SurvCART: split while a test shows that the exponential rate depends on some covariate.

    It needs no pruning, and does not favour covariates with many values. Levels of a factor are
    cut in their order.

    Parameters
    ----------
    alpha : float
        For the smallest p-value, after Hochberg's adjustment over the covariates.
    min_samples_split, min_samples_leaf : int
    leaf_model : {"kaplan_meier", "cox"}
    """

    def __init__(
        self,
        alpha: float = 0.05,
        min_samples_split: int = 80,
        min_samples_leaf: int = 40,
        leaf_model: str = "kaplan_meier",
    ) -> None:
        self.alpha = alpha
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.leaf_model = leaf_model

    def _choose(self, values: NDArray, patients: Patients, depth: int) -> Split | None:
        if not 0 < self.alpha <= 1:
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha!r}")
        tests = sorted(
            (tree_rules.instability_p_value(x, bool(self._levels(feature)), patients), feature)
            for feature, x in enumerate(values)
            if np.ptp(x) > 0 and patients.time.any()
        )
        adjusted = min(((len(tests) - rank) * p for rank, (p, _) in enumerate(tests)), default=1)
        if adjusted >= self.alpha:
            return None
        feature = tests[0][1]
        order = np.arange(levels) if (levels := self._levels(feature)) else None
        found = tree_rules.best_split(
            feature, values[feature], order, patients, tree_rules.log_rank, self.min_samples_leaf
        )
        return found and found[1]._replace(p_value=adjusted)
