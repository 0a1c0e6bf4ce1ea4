"""Random forests, and those whose leaves predict a mean (docs/methods.md, "The forest")."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator

from simstudy.core.errors import InputError
from simstudy.kernels.trees.criteria.squared_error import SquaredError
from simstudy.kernels.trees.draws import draw_samples
from simstudy.kernels.trees.growth import Grower, Limits
from simstudy.kernels.trees.leaves import add_values, empty_table, mean_values
from simstudy.kernels.trees.nodes import Covariates, Trees
from simstudy.kernels.trees.routing import find_out_of_bag_leaves
from simstudy.kernels.trees.searches.every_cut import EveryCut
from simstudy.kernels.trees.searches.random_cuts import RandomCuts
from simstudy.models.base import (
    with_parameters,
)
from simstudy.models.interface import BinaryModel
from simstudy.models.settings import (
    Grid,
    Size,
    SplitSize,
    TreeCount,
)
from simstudy.models.trees.base import (
    Depth,
    EnsembleKind,
    MaxFeatures,
    TreeModel,
    features_per_node,
    share_out,
    sum_over_trees,
    tree_seeds,
)
from simstudy.outcomes import Binary, Predictions, Response

_IN_BAG = 0.632
SEARCH_TREES = 150  # enough to order a forest's settings, out of bag too
_LARGE_LEAF = 20  # rows, from which a share of events is steady enough
# Trees are grown in batches, which bounds their spare room and gives threads their work.
BLOCK_OF_TREES = 10  # over which importance is taken, as in randomForestSRC. No batch splits one
_ROWS_PER_BATCH = 100_000
_LARGEST_BATCH = 100


@with_parameters
class Forest(TreeModel):
    """A random forest. A subclass gives the criterion, and says what the leaves predict."""

    n_estimators: int = 300
    min_samples_split: int = 30
    min_samples_leaf: int | None = 1
    max_features: MaxFeatures = None
    n_cuts: int | str = 10
    bootstrap: bool = False
    n_jobs: int = 1
    random_state: int | None = None
    max_depth: int | None = None

    @abstractmethod
    def _criterion(self) -> Any:
        """With work space of its own."""

    def _grow(self, covariates: Covariates, limits: Limits) -> None:
        self._require_whole("n_estimators", 1)
        if self.n_cuts != "all":
            self._require_whole("n_cuts", 1)
        rows = covariates.codes.shape[1]
        sample_size = rows if self.bootstrap else round(_IN_BAG * rows)

        def grow_batches(batches: list[NDArray]) -> list[Trees]:
            grower = Grower(self._search(covariates), self._criterion(), covariates, limits)
            return [
                grower.grow(draw_samples(seeds, rows, sample_size, self.bootstrap), seeds)
                for seeds in batches
            ]

        size = BLOCK_OF_TREES * max(
            min(_ROWS_PER_BATCH // rows, _LARGEST_BATCH) // BLOCK_OF_TREES, 1
        )
        seeds = tree_seeds(self.random_state, self.n_estimators)
        batches = np.split(seeds, range(size, self.n_estimators, size))
        self.batches_ = list(chain(*share_out(grow_batches, batches, self.n_jobs)))

    def _search(self, covariates: Covariates) -> Any:
        """With work space of its own."""
        per_node = self._per_node(len(covariates.codes))
        if self._scans_cuts:
            return EveryCut.of(covariates, per_node, halfway=True)
        return RandomCuts.of(covariates, per_node, self._cuts_among(covariates.codes.shape[1]))

    @property
    def _scans_cuts(self) -> bool:
        """Whether it tries every cut by going along sorted rows."""
        return self.n_cuts == "all"

    def _cuts_among(self, rows: int) -> int:
        return rows if self.n_cuts == "all" else min(int(self.n_cuts), rows)

    def _per_node(self, features: int) -> int:
        return features_per_node(self.max_features, features, math.ceil(math.sqrt(features)))

    def _mean(
        self, leaf_values: Callable[[Trees], NDArray], columns: int, covariates: Covariates
    ) -> NDArray:
        sums = sum_over_trees(self.batches_, leaf_values, columns, covariates, self.n_jobs)
        return sums / sum(trees.n_trees for trees in self.batches_)

    def _mean_out_of_bag(
        self, leaf_values: Callable[[Trees], NDArray], columns: int, covariates: Covariates
    ) -> NDArray:
        """`_mean` for the training rows, from the trees that did not see each; NaN if all did."""
        rows = covariates.codes.shape[1]
        sums, counts = empty_table(rows, columns), np.zeros((rows, 1))
        for trees in self.batches_:
            leaves = find_out_of_bag_leaves(trees, covariates.codes)
            add_values(leaves, leaf_values(trees), sums)
            counts[:, 0] += (leaves < trees.n_leaves).sum(axis=0)
        return sums[:, :columns] / np.where(counts > 0, counts, np.nan)

    @property
    def n_leaves_(self) -> float:
        """The mean number of leaves of a tree."""
        leaves = sum(trees.n_leaves for trees in self.batches_)
        return leaves / sum(trees.n_trees for trees in self.batches_)


class MeanForest(Forest):
    """A forest that splits by squared error, and whose leaves predict the mean of a number."""

    @abstractmethod
    def _target(self, response: Any) -> NDArray:
        """Each row's number, as a float."""

    @abstractmethod
    def _default_leaf(self, rows: int) -> int:
        """The least size of a leaf, if none is stated."""

    def _fit(self, values: NDArray, response: Response) -> None:
        self.target_ = self._target(response)
        self._grow(self._learn_codes(values), self._limits(self._default_leaf(response.rows)))

    def _criterion(self) -> SquaredError:
        return SquaredError.of(self.target_)

    def _mean_of_leaves(self, values: NDArray) -> NDArray:
        means = partial(mean_values, response=self.target_)
        return self._mean(means, 1, self.coding_.encode(values))[:, 0]


def leaf_for_probabilities(rows: int) -> int:
    """The default least size of a binary forest's leaf."""
    return min(round(2 * math.cbrt(rows)), _LARGE_LEAF)


@with_parameters
class ClassificationForest(BinaryModel, MeanForest):
    """Probability forest of Gini trees: the mean over trees of the share of events in a leaf.

    See docs/methods.md, "The forest".

    Parameters
    ----------
    n_estimators : int, default 300
        The number of trees.
    min_samples_split : int, default 2
        The rows that a node needs to split.
    min_samples_leaf : int, optional
        The rows that each side of a split needs. Smaller leaves give probabilities that are too
        extreme. By default, twice the cube root of the rows: 9 for 100, and 20 from 1,000 on.
    max_features : int, float, "sqrt" or "log2", optional
        The covariates drawn at each node (`mtry`), as a count or a share. By default, the root of
        their number, rounded up.
    n_cuts : int or "all", default 10
        The cuts drawn for each of those covariates: randomForestSRC's `nsplit`.
    bootstrap : bool, default False
        Grow each tree on n rows drawn with replacement, and not on 63.2% drawn without.
    n_jobs : int, default 1
        Threads. The results do not depend on them.
    random_state : int, optional
        The seed of the samples and the cuts.
    max_depth : int, optional
        The most splits from the root to a leaf. By default there is no limit.

    Attributes
    ----------
    n_leaves_ : float
        The mean number of leaves of a tree.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> forest = ClassificationForest(50, random_state=0).fit(x, x[:, 0] > 0.5)
    >>> forest.predict_proba([[0.1], [0.9]])[:, 1].round(1).tolist()
    [0.0, 1.0]
    """

    min_samples_split: int = 2
    min_samples_leaf: int | None = None

    def _target(self, response: Binary) -> NDArray:
        return response.event.astype(float)

    def _default_leaf(self, rows: int) -> int:
        return leaf_for_probabilities(rows)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        probability = self._mean_of_leaves(values)
        return Predictions(probability, probability)


def _cuts(value: Any) -> int | str:
    if value != "all" and not (type(value) is int and 1 <= value <= 1_000):
        raise InputError('should be a number from 1 to 1,000, or "all"')
    return value


Cuts = Annotated[int | str, PlainValidator(_cuts)]


def feature_counts(covariates: int) -> tuple[int, ...]:
    """A grid for `max_features`. Where most covariates are noise, their root is far too few."""
    return tuple(sorted({math.ceil(math.sqrt(covariates)), math.ceil(covariates / 2), covariates}))


class ForestKind(EnsembleKind):
    kind: Literal["forest"] = "forest"
    n_estimators: TreeCount = 300
    max_depth: Depth | None = None
    n_cuts: Cuts = 10
    bootstrap: bool = False

    noun = "the random forest"
    nicknames = ("rf", "rsf")

    def stand_in(self) -> Self:
        return self._at_most("n_estimators", SEARCH_TREES)

    def phrase(self, words: list[str]) -> str:
        return "the random survival forest" if "rsf" in words else self.noun


class ClassificationForestKind(ForestKind):
    min_samples_split: SplitSize = 2
    min_samples_leaf: Size | None = None

    estimators: ClassVar = {Binary: ClassificationForest}
    counterpart = "sklearn.ensemble:RandomForestClassifier"

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        leaf = leaf_for_probabilities(rows)
        return {
            "min_samples_leaf": (max(leaf // 4, 1), leaf, 3 * leaf),
            "max_features": feature_counts(covariates),
        }
