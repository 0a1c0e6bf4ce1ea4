"""Cholesky's method for small matrices, where calling LAPACK would cost more than the work."""

from numpy.typing import NDArray

from simstudy.kernels.compile import kernel, step

MOST_ROWS = 32


@step
def invert_root(matrix: NDArray, least: float) -> bool:
    """Replace the lower triangle by the inverse of its Cholesky factor.

    Give up, and return false, unless each column adds more than `least` to those before it.
    """
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for earlier in range(column):
                rest -= matrix[row, earlier] * matrix[column, earlier]
            if column == row and not rest > least:
                return False
            matrix[row, column] = rest * matrix[column, column] if column < row else rest**-0.5
    for row in range(len(matrix)):
        for column in range(row):
            total = 0.0
            for between in range(column, row):
                total += matrix[row, between] * matrix[between, column]
            matrix[row, column] = -total * matrix[row, row]
    return True


@kernel
def invert(matrix: NDArray, least: float) -> bool:
    """Replace a symmetric matrix by its inverse, unless `invert_root` gives up."""
    if not invert_root(matrix, least):
        return False
    for row in range(len(matrix)):
        for column in range(row + 1):
            total = 0.0
            for later in range(row, len(matrix)):
                total += matrix[later, row] * matrix[later, column]
            matrix[row, column] = matrix[column, row] = total
    return True
