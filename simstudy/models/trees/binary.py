"""A single tree for a binary outcome."""

import numpy as np
from numpy.typing import NDArray

from simstudy.models.base import Classifier
from simstudy.models.trees.structure import Node, Split, grow_and_prune
from simstudy.outcomes import Predictions


class ClassificationTree(Classifier):
    """scikit-learn's Gini tree, pruned by cost-complexity on the Brier score. Factors enter as 0/1.

    Parameters
    ----------
    min_samples_split, min_samples_leaf, max_depth : int
    prune : {"one_se", "best", "none"}
    folds : int
    random_state : int, optional
    """

    def __init__(
        self,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        max_depth: int = 30,
        prune: str = "one_se",
        folds: int = 10,
        random_state: int | None = None,
    ) -> None:
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.prune = prune
        self.folds = folds
        self.random_state = random_state

    def _fit(self, values: NDArray, event: NDArray) -> None:
        self._require_choice("prune", ("one_se", "best", "none"))

        def grow(rows: NDArray) -> Node:
            return self._grow(values[:, rows], event[rows])

        if self.prune == "none":
            self.root_ = grow(np.arange(len(event)))
        else:
            folds = self._folds(event, self.folds, self.random_state, both=True)
            self.root_ = grow_and_prune(
                grow,
                lambda share, rows: (event[rows] - share) ** 2,
                values,
                folds,
                self.prune == "one_se",
            )

    def _grow(self, values: NDArray, event: NDArray) -> Node:
        """Ranks go in, since scikit-learn would round the values themselves to single precision."""
        from sklearn.tree import DecisionTreeClassifier

        columns, splits = [], []
        for feature, (name, x) in enumerate(zip(self.columns_.names, values, strict=True)):
            distinct, rank = np.unique(x, return_inverse=True)
            for level in distinct.astype(int).tolist() if name in self.columns_.factors else [None]:
                columns.append(rank if level is None else x != level)
                splits.append((feature, level, distinct))
        limits = {
            name: getattr(self, name)
            for name in ("min_samples_split", "min_samples_leaf", "max_depth")
        }
        tree = (
            DecisionTreeClassifier(**limits, random_state=self.random_state)
            .fit(np.array(columns, float).T, event)
            .tree_
        )
        counts, shares, lefts, rights = (
            tree.n_node_samples,
            tree.value[:, 0, -1],
            tree.children_left,
            tree.children_right,
        )

        def node(number: int) -> Node:
            rows, share = int(counts[number]), float(shares[number])
            made = Node(rows, round(rows * share), share, rows * share * (1 - share))
            if lefts[number] >= 0:
                feature, level, distinct = splits[tree.feature[number]]
                cut = distinct[int(tree.threshold[number]) :][:2].mean()
                made.split = (
                    Split(feature, float(cut)) if level is None else Split(feature, levels=(level,))
                )
                made.children = node(lefts[number]), node(rights[number])
            return made

        return node(0)

    def _predict(self, values: NDArray) -> Predictions:
        probability = np.array([leaf.value for leaf in self.root_.leaves()])[
            self.root_.apply(values)
        ]
        return Predictions(probability, probability=probability)

    def describe(self) -> str:
        """The tree as text."""
        return self.root_.describe(self.columns_)
