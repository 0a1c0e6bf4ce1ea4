"""A single tree that is grown large and then pruned, and its form whose leaves are means."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simstudy.core.spec import Whole
from simstudy.kernels.trees.coding import Coding
from simstudy.kernels.trees.criteria.squared_error import SquaredError
from simstudy.kernels.trees.growth import Grower, Limits
from simstudy.kernels.trees.nodes import COMBINATION, LEAF, SUBSET, Covariates, Trees
from simstudy.kernels.trees.searches.discriminant import Discriminant
from simstudy.kernels.trees.searches.every_cut import EveryCut
from simstudy.models.base import inner_folds, with_parameters
from simstudy.models.interface import BinaryModel
from simstudy.models.kind import Kind
from simstudy.models.settings import FoldCount, Pruning, Size, SplitSize
from simstudy.models.trees.base import TreeModel
from simstudy.models.trees.pruning import GrownTree, Loss, SquaredLoss, cross_validated_price
from simstudy.models.trees.structure import Node, Split, combined_split
from simstudy.outcomes import Binary, Predictions, Response
from simstudy.outcomes.folds import Folds

DEEPEST = 30
PRUNING = ("one_se", "best", "none")
BinaryRule = Literal["gini", "discriminant", "linear_combination"]
KEEP_ALL = -1.0  # a price that prunes nothing


class SingleTree(TreeModel):
    """One tree, whose nodes are kept in the covariates' own units."""

    root_: Node
    _halfway = False  # whether a cut lies between two training values, and not at the upper

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf of each row, numbered from the left."""
        return self.root_.apply(self._values(X))

    def describe(self) -> str:
        """The tree as text: a line for each node, with its rows, its events and its split."""
        lines = []
        for node, depth in self.root_.walk():  # a first child is the answer "yes"
            line = "  " * depth + self._contents(node)
            if node.split:
                line += f"  {node.split.describe(self.columns_)}"
            if node.split and np.isfinite(node.split.p_value):
                line += f" (p {node.split.p_value:.2g})"
            lines.append(line)
        return "\n".join(lines)

    def _features(self) -> Iterator[int]:
        for node, _ in self.root_.walk():
            if node.split:
                yield from (node.split.feature, *(term.feature for term in node.split.terms))
            elif used := getattr(node.model, "covariates_used", None):
                yield from map(self.columns_.position.__getitem__, used())

    def _contents(self, node: Node) -> str:
        return f"{node.rows}/{node.events}"

    def _limits(self, default_leaf: int | None = None) -> Limits:
        limits = super()._limits(default_leaf)
        return limits._replace(max_depth=min(limits.max_depth, DEEPEST))

    def _learn_codes(self, values: NDArray, max_bins: int | None = None) -> Covariates:
        """In the order of their names, x2 before x10, since the first of equal splits is taken."""
        names = self.columns_.names
        self._columns_by_name = sorted(
            range(len(names)), key=lambda at: (len(names[at]), names[at])
        )
        codes, sizes, is_factor = super()._learn_codes(values, max_bins)
        order = self._columns_by_name
        return Covariates(codes[order], sizes[order], is_factor[order])

    def _subtree(
        self, tree: GrownTree, price: float, p_values: NDArray | None = None, number: int = 0
    ) -> Node:
        """A node, and all below it that is worth its price."""
        feature, _, right, _, start, stop = tree.trees.nodes[number].tolist()
        node = Node(stop - start, round(tree.observed[number]), float(tree.values[number]))
        if feature == LEAF or tree.links.worth[number] <= price:
            return node
        node.split = self._split_at(tree.trees, number)
        if p_values is not None:
            node.split = node.split._replace(p_value=float(p_values[number]))
        node.children = tuple(
            self._subtree(tree, price, p_values, child) for child in (number + 1, right)
        )
        return node

    def _split_at(self, trees: Trees, number: int) -> Split:
        feature, cut, *_ = trees.nodes[number].tolist()
        if feature == COMBINATION:
            terms = trees.terms[number].copy()
            terms["feature"] = np.take(self._columns_by_name, terms["feature"], mode="clip")
            return combined_split(terms[terms["weight"] != 0], cut, self.coding_)
        feature = self._columns_by_name[feature]
        edges = self.coding_.edges_of(feature)
        if cut == SUBSET:
            levels = trees.left_levels(number)
            return Split(feature, levels=tuple(levels[levels < len(edges)].tolist()))
        return Split(feature, _threshold(edges[cut - 1], edges[cut], self._halfway))


def _threshold(lower: float, upper: float, halfway: bool) -> float:
    middle = lower / 2 + upper / 2
    return float(middle if halfway and middle > lower else upper)


class PrunedTree(SingleTree):
    """A tree that is grown large, and pruned by cost-complexity in cross-validation."""

    prune: str
    folds: int
    random_state: int | None

    def _folds(self, response: Response) -> Folds:
        """The folds that choose the subtree. There are none if nothing is to be pruned."""
        self._require_choice("prune", PRUNING)
        return [] if self.prune == "none" else inner_folds(response, self.folds, self.random_state)

    def _search(self, covariates: Covariates, loss: Loss) -> Any:
        return EveryCut.of(covariates, len(covariates.codes), self._halfway)

    def _grow_and_prune(
        self, criterion: Any, loss: Loss, covariates: Covariates, folds: Folds
    ) -> Node:
        grower = Grower(self._search(covariates, loss), criterion, covariates, self._limits())
        tree = GrownTree.grow(grower, loss, np.arange(covariates.codes.shape[1]))
        if not folds:
            return self._subtree(tree, KEEP_ALL)
        price = cross_validated_price(tree, grower, loss, folds, self.prune == "one_se")
        return self._subtree(tree, price)


@with_parameters
class MeanTree(PrunedTree):
    """A tree that is split and pruned by squared error, and whose leaves predict a mean."""

    _halfway = True

    min_samples_split: int = 20
    min_samples_leaf: int = 7
    max_depth: int = 30
    prune: str = "one_se"
    folds: int = 10
    random_state: int | None = None

    @abstractmethod
    def _target(self, response: Any) -> NDArray:
        """Each row's number."""

    def _criterion(self, target: NDArray) -> Any:
        return SquaredError.of(target)

    def _fit(self, values: NDArray, response: Response) -> None:
        folds, target = self._folds(response), self._target(response)
        criterion, covariates = self._criterion(target), self._learn_codes(values)
        self.root_ = self._grow_and_prune(criterion, SquaredLoss(target), covariates, folds)

    def _leaf_means(self, values: NDArray) -> NDArray:
        return np.array([leaf.value for leaf in self.root_.leaves()])[self.root_.apply(values)]


@with_parameters
class ClassificationTree(BinaryModel, MeanTree):
    """Classification tree, pruned by cost-complexity on the Brier score.

    A leaf predicts its share of events. See docs/methods.md, "Single trees".

    Parameters
    ----------
    min_samples_split : int, default 20
        The rows that a node needs to split: rpart's `minsplit`.
    min_samples_leaf : int, default 7
        The rows that each side of a split needs: rpart's `minbucket`.
    max_depth : int, default 30
        The most splits from the root to a leaf, up to 30.
    prune : {"one_se", "best", "none"}, default "one_se"
        The smallest tree within one SE of the best in cross-validation, the best, or all of it.
    folds : int, default 10
        Of that cross-validation.
    random_state : int, optional
        The seed of the folds.
    split : {"gini", "discriminant", "linear_combination"}, default "gini"
        The best cut of any covariate by Gini's rule; or a cut by discriminant analysis, of the one
        covariate that a test chooses, or of a combination of them all.

    Examples
    --------
    >>> x = np.arange(100)[:, None]
    >>> print(ClassificationTree(random_state=0).fit(x, x[:, 0] >= 60).describe())
    100/40  x1 < 59.5
      60/0
      40/40
    """

    split: str = "gini"

    def _target(self, response: Binary) -> NDArray:
        self._require_choice("split", get_args(BinaryRule))
        return response.event

    def _scored(self, coding: Coding, values: NDArray) -> Coding:
        return coding if self.split == "gini" else coding.scored(values, by_rank=False)

    def _search(self, covariates: Covariates, loss: Loss) -> Any:
        if self.split == "gini":
            return super()._search(covariates, loss)
        return Discriminant.of(covariates, loss.observed, self.split == "linear_combination")

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        probability = self._leaf_means(values)
        return Predictions(probability, probability)


class TreeKind(Kind):
    kind: Literal["tree"] = "tree"
    min_samples_split: SplitSize = 20
    min_samples_leaf: Size = 7
    max_depth: Annotated[Whole, Field(ge=1, le=30)] = 30
    prune: Pruning = "one_se"
    folds: FoldCount = 10

    noun = "the single tree"
    memorises = True


class ClassificationTreeKind(TreeKind):
    split: BinaryRule = "gini"

    estimators: ClassVar = {Binary: ClassificationTree}
