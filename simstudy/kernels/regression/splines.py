"""Evaluate natural cubic splines from their B-spline coefficients, by de Boor's recurrence."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step


def natural_basis(x: NDArray, knots: NDArray) -> NDArray:
    """Functions by rows: a basis, without the constant, of the natural splines on `knots`.

    The knots rise. The first and last are the boundaries, and the others lie strictly between.
    """
    padded = np.concatenate(
        [knots[:1], knots[:1], knots[:1], knots, knots[-1:], knots[-1:], knots[-1:]]
    )
    size = len(knots) + 2
    coefficients = np.zeros((size, size - 3))
    coefficients[2:-2, :-1] = np.eye(size - 4)
    coefficients[-1, -1] = 1
    # No curvature at a boundary ties the second coefficient from that end to its neighbours.
    for end, inward in ((0, 1), (-1, -1)):
        near, far = abs(knots[end + inward] - knots[end]), abs(knots[end + 2 * inward] - knots[end])
        outer, inner = coefficients[end], coefficients[end + 2 * inward]
        coefficients[end + inward] = (far * outer + near * inner) / (near + far)
    basis = np.empty((size - 3, len(x)))
    _evaluate(np.ascontiguousarray(x, dtype=float), padded, coefficients, basis)
    return basis


@kernel
def _evaluate(x: NDArray, knots: NDArray, coefficients: NDArray, basis: NDArray) -> None:
    for row in range(len(x)):
        span = 3
        for knot in range(4, len(knots) - 4):
            span += x[row] >= knots[index(knot)]
        first, second, third, fourth = _weights(x[row], knots, span)
        for function in range(len(basis)):
            basis[function, row] = (
                first * coefficients[index(span - 3), function]
                + second * coefficients[index(span - 2), function]
                + third * coefficients[index(span - 1), function]
                + fourth * coefficients[index(span), function]
            )


@step
def _weights(x: float, knots: NDArray, span: int) -> tuple[float, float, float, float]:
    """The four B-splines that are not zero on a span; beyond a boundary, their tangents."""
    if x < knots[0]:
        rise = 3 * (x - knots[0]) / (knots[4] - knots[0])
        return 1 - rise, rise, 0.0, 0.0
    if x > knots[-1]:
        rise = 3 * (x - knots[-1]) / (knots[-1] - knots[-5])
        return 0.0, 0.0, -rise, 1 + rise
    a, b = _share(1.0, x, knots, span, span + 1)
    a, upper = _share(a, x, knots, span - 1, span + 1)
    lower, c = _share(b, x, knots, span, span + 2)
    b = upper + lower
    first, from_a = _share(a, x, knots, span - 2, span + 1)
    second, from_b = _share(b, x, knots, span - 1, span + 2)
    third, fourth = _share(c, x, knots, span, span + 3)
    return first, second + from_a, third + from_b, fourth


@step
def _share(weight: float, x: float, knots: NDArray, low: int, high: int) -> tuple[float, float]:
    """Divide a weight between two neighbours of the next degree, by where x lies between knots."""
    upper = weight * ((x - knots[index(low)]) / (knots[index(high)] - knots[index(low)]))
    return weight - upper, upper
