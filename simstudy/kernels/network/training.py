"""Train one network by Adam, and stop when held-out rows say so (docs/methods.md).

These kernels compile on first use, so that a study with no network does not wait for them. Each has
one signature, so workers that compile at once write the same cache.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel, step
from simstudy.kernels.network.layers import (
    BATCH,
    Layers,
    backward,
    forward,
    initial_weights,
    lay_out,
)
from simstudy.kernels.network.likelihood import Targets, batch_loss

_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.999
_EPSILON = np.float32(1e-6)
_NEGLIGIBLE = np.float32(1e-30)  # arithmetic on much smaller numbers is slow
_AVERAGING = 0.1  # the share of the latest weights in their running average
_PATIENCE_STEPS = 250  # training stops after so many steps, and epochs, with no better loss
_PATIENCE_EPOCHS = 5


class Rules(NamedTuple):
    learning_rate: float
    weight_decay: float
    input_pull: float  # towards zero, on the root mean square of each input's weights
    max_epochs: int


class Network(NamedTuple):
    """A trained network."""

    sizes: list[int]  # the number of inputs, of each hidden layer's units, and of outputs
    weights: NDArray
    epochs: int  # that it was trained for, when its held-out loss was least
    stopped: bool  # whether that loss had ceased to fall

    @property
    def intercepts(self) -> NDArray:
        """Of each cell of the likelihood, and then zeros."""
        return self.weights[-1]

    def outputs(self, X: NDArray) -> NDArray:
        """Rows by outputs."""
        outputs = np.empty((len(X), self.sizes[-1]))
        layers = lay_out(self.sizes, self.weights.shape[1])
        _predict(layers, self.weights, X, np.arange(len(X)), outputs)
        return outputs


class _Adam(NamedTuple):
    """Each has the shape of the weights."""

    weights: NDArray
    average: NDArray  # of the recent weights, which is less noisy and is what predicts
    gradient: NDArray
    mean: NDArray  # of the recent gradients
    mean_square: NDArray


def train(
    X: NDArray,
    targets: Targets,
    fold: tuple[NDArray, NDArray],
    hidden: list[int],
    rules: Rules,
    generator: np.random.Generator,
) -> Network:
    """`X` is rows by standardised inputs, in float32. `fold` has the kept and the held-out rows."""
    kept, held_out = fold
    sizes = [X.shape[1], *hidden, len(targets.basis)]
    layers = lay_out(sizes, targets.basis.shape[1])
    weights = initial_weights(layers, sizes, targets.null_intercepts(), generator)
    adam = _Adam(weights, weights.copy(), *np.zeros((3, *weights.shape), np.float32))

    steps = -(-len(kept) // BATCH)
    patience = max(_PATIENCE_STEPS // steps, _PATIENCE_EPOCHS)
    least_loss = np.inf
    best = Network(sizes, weights.copy(), 0, stopped=True)
    for epoch in range(1, rules.max_epochs + 1):
        order = generator.permutation(kept)
        loss = _epoch(layers, adam, rules, X, targets, order, held_out, (epoch - 1) * steps)
        if loss < least_loss:
            least_loss = loss
            best = Network(sizes, adam.average.copy(), epoch, stopped=True)
        elif epoch - best.epochs >= patience:
            return best
    return best._replace(stopped=False)


@kernel
def _epoch(
    layers: Layers,
    adam: _Adam,
    rules: Rules,
    X: NDArray,
    targets: Targets,
    order: NDArray,
    held_out: NDArray,
    steps_taken: int,
) -> float:
    """Take a step for each batch of rows, and give the held-out rows' loss."""
    batches = -(-len(order) // BATCH)
    for batch in range(batches):
        rows = order[batch * len(order) // batches : (batch + 1) * len(order) // batches]
        _loss(layers, adam.weights, X, targets, rows, adam.gradient)
        backward(layers, adam.weights, adam.gradient)
        _descend(adam, rules, steps_taken + batch + 1)
        _shrink(layers, adam.weights, rules)
        _blend(adam.average, adam.weights, _AVERAGING)

    loss = 0.0
    for start in range(0, len(held_out), BATCH):
        rows = held_out[start : start + BATCH]
        loss += _loss(layers, adam.average, X, targets, rows, adam.gradient)
    return loss


@kernel
def _loss(
    layers: Layers, weights: NDArray, X: NDArray, targets: Targets, rows: NDArray, gradient: NDArray
) -> float:
    forward(layers, weights, X, rows)
    return batch_loss(layers, targets, rows, weights[-1], gradient[-1])


@step
def _descend(adam: _Adam, rules: Rules, count: int) -> None:
    """Adam's step, after Kingma and Ba."""
    unbiasing = np.sqrt(1 - _SQUARES_MOMENTUM ** float(count)) / (1 - _MOMENTUM ** float(count))
    rate = np.float32(rules.learning_rate * unbiasing)
    _blend(adam.mean, adam.gradient, 1 - _MOMENTUM)
    for at in range(adam.weights.size):
        change = adam.gradient.flat[at] * adam.gradient.flat[at] - adam.mean_square.flat[at]
        adam.mean_square.flat[at] += np.float32(1 - _SQUARES_MOMENTUM) * change
    for at in range(adam.weights.size):
        spread = np.sqrt(adam.mean_square.flat[at]) + _EPSILON
        adam.weights.flat[at] -= rate * adam.mean.flat[at] / spread


@step
def _shrink(layers: Layers, weights: NDArray, rules: Rules) -> None:
    """Decay every weight, and pull each input's weights towards zero as a group."""
    decay = np.float32(max(1 - rules.learning_rate * rules.weight_decay, 0))
    decaying = weights[: layers.starts[-1]]
    for at in range(decaying.size):
        decaying.flat[at] *= decay

    pull = rules.learning_rate * rules.input_pull * np.sqrt(layers.first_units)
    for row in range(layers.starts[1]):
        squares = np.float32(0)
        for weight in weights[row]:
            squares += weight * weight
        factor = np.float32(1 - pull / np.sqrt(squares)) if squares > pull**2 else np.float32(0)
        for unit in range(weights.shape[1]):
            weights[row, unit] *= factor


@step
def _blend(average: NDArray, latest: NDArray, share: float) -> None:
    for at in range(average.size):
        value = average.flat[at] + np.float32(share) * (latest.flat[at] - average.flat[at])
        average.flat[at] = np.float32(0) if abs(value) < _NEGLIGIBLE else value


@kernel
def _predict(layers: Layers, weights: NDArray, X: NDArray, rows: NDArray, out: NDArray) -> None:
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        forward(layers, weights, X, batch)
        for place in range(len(batch)):
            for output in range(out.shape[1]):
                out[batch[place], output] = layers.values[-1, place, output]
