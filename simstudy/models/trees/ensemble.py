"""Add up what many trees predict."""

from collections.abc import Callable, Sequence
from itertools import pairwise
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


def share_out(function: Callable[[list[T]], U], items: list[T], n_jobs: int) -> list[U]:
    """Call a function in each thread, on its own stretch of the items."""
    threads = min(effective_n_jobs(n_jobs), len(items))
    if threads == 1:
        return [function(items)]
    ends = [len(items) * thread // threads for thread in range(threads + 1)]
    shares = [items[start:stop] for start, stop in pairwise(ends)]
    return Parallel(threads, "threading", batch_size=1)(map(delayed(function), shares))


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

    def add_parts(own: list[slice]) -> None:
        codes = [np.ascontiguousarray(covariates.codes[:, part]) for part in own]
        routers = [Router.of(covariates._replace(codes=each)) for each in codes]
        for trees in batches:
            values = leaf_values(trees)
            for part, router in zip(own, routers, strict=True):
                add_values(find_leaves(trees, router), values, sums[part])

    share_out(add_parts, parts, n_jobs)
    return sums[:, :columns]
