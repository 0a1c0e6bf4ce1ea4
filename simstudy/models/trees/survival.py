"""Single survival trees, whose leaves hold curves (docs/methods.md, "Single trees")."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from simstudy.core.errors import InputError
from simstudy.core.spec import Probability, Whole
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.trees.growth import Grower
from simstudy.kernels.trees.nodes import Covariates
from simstudy.kernels.trees.searches.tested_cut import TestedCut
from simstudy.models.base import (
    with_parameters,
)
from simstudy.models.design import Design
from simstudy.models.interface import SurvivalModel
from simstudy.models.kind import Change, Kind
from simstudy.models.linear.cox import Cox
from simstudy.models.settings import (
    FoldCount,
    Pruning,
    Size,
    SplitSize,
)
from simstudy.models.trees.pruning import GrownTree, PoissonDeviance
from simstudy.models.trees.rules import SPLIT_RULES, SortedFollowUp, SplitRule
from simstudy.models.trees.single import KEEP_ALL, PrunedTree, SingleTree
from simstudy.models.trees.structure import Node
from simstudy.outcomes import Predictions, Survival
from simstudy.outcomes.folds import Fold

LeafModel = Literal["kaplan_meier", "cox"]
_COUNTS_PATIENTS = {
    Change.EARLY_LEAVER: "the least sizes of nodes count every patient, as in rpart and SurvCART"
}
_EVENTS_PER_TERM = 5  # that a leaf needs for a Cox model of its own


class Leaf:
    """A leaf's follow-up, with its curves, and its Cox model if it has one."""

    def __init__(self, response: Survival, cohort: Survival, terms: pd.DataFrame | None) -> None:
        self.response = response
        self.cohort = _survival_of(cohort, cohort)
        self.curve = _survival_of(response, cohort)
        self.cox = None
        if terms is not None:
            self.varying = np.ptp(terms.to_numpy(), axis=0) > 0
            if 0 < _EVENTS_PER_TERM * self.varying.sum() <= response.events:
                self.cox = Cox().fit(terms.loc[:, self.varying], response)

    def survival(self, terms: NDArray, times: NDArray) -> NDArray:
        """Whenever none of the leaf's rows is at risk, it falls as the cohort's does."""
        own = self.curve.at(times)
        if self.cox and len(terms):
            own = np.asarray(self.cox.predictions(terms[:, self.varying], times).probability)
        starts, ends = self.response.unobserved
        for start, end in [*zip(starts, ends, strict=True), (self.response.time.max(), np.inf)]:
            if by_then := self.cohort.at(start) if start else 1:
                own = own * np.minimum(self.cohort.at(np.minimum(times, end)) / by_then, 1)
        return own


def _survival_of(response: Survival, cohort: Survival) -> StepCurve:
    """With delayed entry, one early event among few would take Kaplan-Meier's curve to zero."""
    if cohort.late_entry is None:
        return response.kaplan_meier
    return response.nelson_aalen._replace(values=np.exp(-response.nelson_aalen.values))


class _SurvivalTree(SurvivalModel, SingleTree):
    leaf_model: str
    _uses_early_leavers = True  # a node's size counts all its patients

    @property
    def takes_entry(self) -> bool:  # type: ignore[override]
        return getattr(self, "split", None) != "impurity"

    @abstractmethod
    def _build(self, rows: SortedFollowUp, covariates: Covariates, loss: PoissonDeviance) -> Node:
        """Grow the tree. The covariates and the loss have their rows in the order of `rows`."""

    def _fit(self, values: NDArray, response: Survival) -> None:
        self._require_choice("leaf_model", ("kaplan_meier", "cox"))
        ordered = SortedFollowUp.of(response)
        covariates = self._learn_codes(values).among(ordered.order)
        loss = PoissonDeviance(ordered.event, ordered.expected)
        self.root_ = self._build(ordered, covariates, loss)
        terms = None
        if self.leaf_model == "cox":
            self.design_ = Design.learn(self.columns_, values)
            self.grid_ = np.quantile(response.time, np.linspace(0, 1, 51))
            names, matrix = self.design_.matrix(values)
            terms = pd.DataFrame(matrix, columns=names)
        for leaf, rows in self.root_.rows_by_leaf(values):
            own_terms = None if terms is None else terms.iloc[rows]
            leaf.model = Leaf(response[rows], response, own_terms)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        count = values.shape[1]
        has_cox = self.leaf_model == "cox"
        terms = self.design_.matrix(values)[1] if has_cox else np.empty((count, 0))
        risk, survival = np.empty(count), np.empty((count, len(times)))
        for leaf, rows in self.root_.rows_by_leaf(values):
            survival[rows] = leaf.model.survival(terms[rows], times)
            if has_cox:  # leaves' linear predictors cannot be compared
                risk[rows] = -leaf.model.survival(terms[rows], self.grid_).mean(axis=-1)
            else:
                risk[rows] = leaf.value
        return Predictions(risk, survival)

    def predict_cumulative_hazard(self, X: Any, times: ArrayLike) -> NDArray:
        """The Nelson-Aalen estimate of each row's leaf: rows by times."""
        curves = [leaf.model.response.nelson_aalen for leaf in self.root_.leaves()]
        return np.array([curve.at(np.atleast_1d(times)) for curve in curves])[self.apply(X)]


@with_parameters
class SurvivalTree(_SurvivalTree, PrunedTree):
    """Survival tree that is grown large, and pruned by cost-complexity on its Poisson deviance.

    Risk is a leaf's hazard relative to the cohort's. See docs/methods.md, "Single trees".

    Parameters
    ----------
    split : {"logrank", "logrank_score", "impurity", "residual"}, default "logrank"
        The log-rank statistic, its score, Zhang's impurity, or the squared martingale residuals.
    min_samples_split : int, default 40
        The rows that a node needs to split: rpart's `minsplit`.
    min_samples_leaf : int, default 20
        The rows that each side of a split needs: rpart's `minbucket`.
    max_depth : int, default 10
        The most splits from the root to a leaf, up to 30.
    prune : {"one_se", "best", "none"}, default "one_se"
        The smallest tree within one SE of the best in cross-validation, the best, or all of it.
    folds : int, default 10
        Of that cross-validation.
    leaf_model : {"kaplan_meier", "cox"}, default "kaplan_meier"
        What a leaf predicts. It gets a Cox model only if it has five events for each term.
    random_state : int, optional
        The seed of the folds.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> x = np.repeat([0, 1], 50)[:, None]
    >>> y = survival_outcome(np.arange(100.0, 0, -1), np.ones(100))
    >>> print(SurvivalTree(random_state=0).fit(x, y).describe())
    100/100  x1 < 1
      50/50
      50/50
    """

    split: str = "logrank"
    min_samples_split: int = 40
    min_samples_leaf: int = 20
    max_depth: int = 10
    prune: str = "one_se"
    folds: int = 10
    leaf_model: str = "kaplan_meier"
    random_state: int | None = None

    def _build(self, rows: SortedFollowUp, covariates: Covariates, loss: PoissonDeviance) -> Node:
        self._require_choice("split", SPLIT_RULES)
        folds = [_in_order(fold, rows.order) for fold in self._folds(rows.response)]
        return self._grow_and_prune(SPLIT_RULES[self.split](rows), loss, covariates, folds)


def _in_order(fold: Fold, order: NDArray) -> Fold:
    """The same patients, by their positions in this order."""
    held_out = np.zeros(len(order), bool)
    held_out[fold.held_out] = True
    held_out = held_out[order]
    return Fold(np.flatnonzero(~held_out), np.flatnonzero(held_out))


@with_parameters
class InstabilityTree(_SurvivalTree):
    """Survival tree that splits while a test shows that the hazard depends on some covariate.

    This is SurvCART (Kundu and Ghosh 2021), by default with a test that suits any shape of hazard.
    It needs no pruning, and does not favour covariates with many values. See docs/methods.md,
    "Single trees".

    Parameters
    ----------
    alpha : float, default 0.05
        For the smallest p-value, after Hochberg's adjustment over the covariates.
    min_samples_split : int, default 80
        The rows that a node needs to split.
    min_samples_leaf : int, default 40
        The rows that each side of a split needs.
    leaf_model : {"kaplan_meier", "cox"}, default "kaplan_meier"
        What a leaf predicts. It gets a Cox model only if it has five events for each term.
    test : {"logrank", "exponential"}, default "logrank"
        "exponential" is the published test. It assumes a constant hazard, and can split on noise
        far more often than `alpha` if the hazard is not constant.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> x = np.repeat([0, 1], 50)[:, None]
    >>> y = survival_outcome(np.arange(100.0, 0, -1), np.ones(100))
    >>> InstabilityTree().fit(x, y).apply([[0], [1]]).tolist()
    [0, 1]
    """

    alpha: float = 0.05
    min_samples_split: int = 80
    min_samples_leaf: int = 40
    leaf_model: str = "kaplan_meier"
    test: str = "logrank"

    def _build(self, rows: SortedFollowUp, covariates: Covariates, loss: PoissonDeviance) -> Node:
        self._require_choice("test", ("logrank", "exponential"))
        if not 0 < self.alpha <= 1:
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha!r}")
        exponential = self.test == "exponential"
        search = TestedCut.of(covariates, rows.at_risk, float(self.alpha), exponential)
        grower = Grower(search, rows.log_rank(), covariates, self._limits())
        tree = GrownTree.grow(grower, loss, np.arange(len(rows.order)))
        root = self._subtree(tree, KEEP_ALL, search.p_values)
        for node, _ in list(root.walk()):
            self._put_first_level_first(node)
        return root

    def _put_first_level_first(self, node: Node) -> None:
        """As SurvCART prints a split of a factor."""
        if node.split and node.split.levels and 0 not in node.split.levels:
            levels = range(len(self.coding_.edges_of(node.split.feature)))
            others = tuple(each for each in levels if each not in node.split.levels)
            node.split = node.split._replace(levels=others)
            node.children = node.children[::-1]


class SurvivalTreeKind(Kind):
    kind: Literal["tree"] = "tree"
    split: SplitRule = "logrank"
    min_samples_split: SplitSize = 40
    min_samples_leaf: Size = 20
    max_depth: Annotated[Whole, Field(ge=1, le=30)] = 10
    prune: Pruning = "one_se"
    leaf_model: LeafModel = "kaplan_meier"
    folds: FoldCount = 10

    estimators: ClassVar = {Survival: SurvivalTree}
    noun = "the single tree"
    memorises = True
    sensitive_to: ClassVar = _COUNTS_PATIENTS


class InstabilityTreeKind(Kind):
    kind: Literal["instability_tree"] = "instability_tree"
    alpha: Probability = 0.05
    min_samples_split: SplitSize = 80
    min_samples_leaf: Size = 40
    leaf_model: LeafModel = "kaplan_meier"
    test: Literal["logrank", "exponential"] = "logrank"

    estimators: ClassVar = {Survival: InstabilityTree}
    noun = "the instability tree"
    memorises = True
    sensitive_to: ClassVar = _COUNTS_PATIENTS
