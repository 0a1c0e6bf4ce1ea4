"""Where many values fall among some sorted ones."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step


def places_among(edges: NDArray, values: NDArray) -> NDArray[np.int32]:
    """For each value, the first edge that is not below it, or else the last edge.

    It is several times as fast as `numpy.searchsorted`, for values in no order.

    >>> places_among(np.array([1.0, 2.0, 3.0]), np.array([2.0, 2.5, 0.0, 9.0])).tolist()
    [1, 2, 0, 2]
    """
    places = np.zeros(values.size, np.int32)
    _search(edges, np.array(values, float).ravel(), places)
    return places.reshape(values.shape)


@kernel
def _search(edges: NDArray, values: NDArray, places: NDArray) -> None:
    find_places(edges, values, places)


@step
def find_places(edges: NDArray, values: NDArray, places: NDArray) -> None:
    """A binary search in which all values take each step together, so none waits on a branch.

    The `places` start as zeros.
    """
    left = len(edges)
    while left > 1:
        half = left // 2
        middles = edges[half - 1 :]
        for row in range(len(values)):
            places[row] += half * (middles[index(places[row])] < values[row])
        left -= half
