"""Add up what many trees predict."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import NDArray

from simstudy.kernels.trees.leaves import add_values, empty_table
from simstudy.kernels.trees.nodes import Covariates, Trees
from simstudy.kernels.trees.routing import Router, find_leaves

T = TypeVar("T")
U = TypeVar("U")
_ROWS_AT_ONCE = 2**16  # which bounds the table of trees by rows


def in_threads(function: Callable[[T], U], items: Iterable[T], n_jobs: int) -> list[U]:
    if n_jobs == 1:
        return list(map(function, items))
    return Parallel(n_jobs, "threading", batch_size=1)(map(delayed(function), items))


def sum_over_trees(
    batches: Sequence[Trees],
    leaf_values: Callable[[Trees], NDArray],
    columns: int,
    covariates: Covariates,
    n_jobs: int = 1,
) -> NDArray:
    """Rows by columns. Threads share out the rows, so the order of each sum never changes."""
    rows = covariates.codes.shape[1]
    sums = empty_table(rows, columns)
    size = min(-(-rows // effective_n_jobs(n_jobs)), _ROWS_AT_ONCE)
    parts = [slice(start, start + size) for start in range(0, rows, size)]
    routers = [
        Router.of(covariates._replace(codes=np.ascontiguousarray(covariates.codes[:, part])))
        for part in parts
    ]

    def add_share(numbers: NDArray) -> None:
        for trees in batches:
            values = leaf_values(trees)
            for number in numbers:
                add_values(find_leaves(trees, routers[number]), values, sums[parts[number]])

    threads = min(effective_n_jobs(n_jobs), len(parts))
    in_threads(add_share, np.array_split(np.arange(len(parts)), threads), threads)
    return sums[:, :columns]
