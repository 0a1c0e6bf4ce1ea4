"""A network's weights, and the passes of one batch of rows through them.

All the weights are one matrix, so that the optimiser treats them in one loop. Its rows are each
layer's inputs in turn, then each layer's biases, and last the likelihood's intercepts. Its columns
are a layer's units. Zeros pad it to whole tiles, and stay zero because they have no gradient.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import step
from simstudy.kernels.network.product import COLUMNS, ROWS, multiply

BATCH = 64
_ZERO = np.float32(0)
_HALF = np.float32(0.5)
_ONE = np.float32(1)
_GATE = np.float32(1 / 3)  # the slope of the hard swish's gate


class Layers(NamedTuple):
    """The layout of the weights, and work space for a batch. The last layer is the output."""

    starts: NDArray  # the first row of each layer's weights, and then that of the biases
    units: NDArray  # of each layer, with the padding
    first_units: int  # without it
    inputs: NDArray  # batch by covariates
    values: NDArray  # layers by batch by units: what each unit gives
    slopes: NDArray  # the derivative of each unit's activation
    errors: NDArray  # the derivative of the loss by each unit's sum
    transposed: NDArray  # one layer's weights


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def lay_out(sizes: list[int], intercepts: int) -> Layers:
    """From the number of inputs, of each hidden layer's units, and of outputs."""
    inputs = padded(sizes[0], ROWS)
    units = [padded(size, COLUMNS) for size in sizes[1:]]
    columns = max(*units, padded(intercepts, COLUMNS))
    values, slopes, errors = np.zeros((3, len(units), BATCH, columns), np.float32)
    return Layers(
        starts=np.cumsum([0, inputs, *units[:-1]]),
        units=np.array(units),
        first_units=sizes[1],
        inputs=np.zeros((BATCH, inputs), np.float32),
        values=values,
        slopes=slopes,
        errors=errors,
        transposed=np.zeros((columns, columns), np.float32),
    )


def initial_weights(
    layers: Layers, sizes: list[int], intercepts: NDArray, generator: np.random.Generator
) -> NDArray:
    """Random hidden layers, and an output of zero: training starts from the null model."""
    rows = layers.starts[-1] + len(layers.units) + 1
    weights = np.zeros((rows, layers.values.shape[2]), np.float32)
    for layer in range(len(sizes) - 2):
        inputs, units = sizes[layer : layer + 2]
        start = layers.starts[layer]
        spread = 1 / np.sqrt(max(inputs, 1))
        weights[start : start + inputs, :units] = generator.normal(0, spread, (inputs, units))
    weights[-1, : len(intercepts)] = intercepts
    return weights


@step
def forward(layers: Layers, weights: NDArray, X: NDArray, rows: NDArray) -> None:
    """Leave the outputs for up to a batch of rows in `values[-1]`."""
    for place in range(len(rows)):
        row = X[rows[place]]
        for column in range(len(row)):
            layers.inputs[place, column] = row[column]
    last = len(layers.units) - 1
    for layer in range(last + 1):
        own = weights[layers.starts[layer] : layers.starts[layer + 1]]
        inputs = layers.values[layer - 1] if layer else layers.inputs
        multiply(inputs[:, : len(own)], own, layers.values[layer], layers.units[layer])
        _add_biases(layers.values[layer], weights[layers.starts[-1] + layer])
        if layer < last:
            _activate(layers.values[layer], layers.slopes[layer])


@step
def backward(layers: Layers, weights: NDArray, gradient: NDArray) -> None:
    """From the outputs' `errors[-1]`, the gradient of all the weights and biases."""
    for layer in range(len(layers.units) - 1, -1, -1):
        start = layers.starts[layer]
        stop = layers.starts[layer + 1]
        units = layers.units[layer]
        errors = layers.errors[layer]
        inputs = layers.values[layer - 1] if layer else layers.inputs
        multiply(inputs.T[: stop - start], errors, gradient[start:stop], units)
        _sum_rows(errors, gradient[layers.starts[-1] + layer])
        if layer > 0:
            _transpose(weights[start:stop], layers.transposed, units)
            multiply(errors[:, :units], layers.transposed, layers.errors[layer - 1], stop - start)
            _scale(layers.errors[layer - 1], layers.slopes[layer - 1])


@step
def _add_biases(sums: NDArray, biases: NDArray) -> None:
    for row in range(BATCH):
        for unit in range(len(biases)):
            sums[row, unit] += biases[unit]


@step
def _activate(values: NDArray, slopes: NDArray) -> None:
    """A hard swish: zero up to -1.5, then a parabola, and the identity from 1.5."""
    for unit in range(values.size):
        value = values.flat[unit]
        gate = min(max(value * _GATE + _HALF, _ZERO), _ONE)
        is_curved = (gate > _ZERO) & (gate < _ONE)
        values.flat[unit] = value * gate
        slopes.flat[unit] = gate + value * _GATE if is_curved else gate


@step
def _sum_rows(matrix: NDArray, sums: NDArray) -> None:
    sums[:] = 0
    for row in range(BATCH):
        for unit in range(len(sums)):
            sums[unit] += matrix[row, unit]


@step
def _transpose(matrix: NDArray, out: NDArray, columns: int) -> None:
    for row in range(len(matrix)):
        for column in range(columns):
            out[column, row] = matrix[row, column]


@step
def _scale(matrix: NDArray, factors: NDArray) -> None:
    for unit in range(matrix.size):
        matrix.flat[unit] *= factors.flat[unit]
