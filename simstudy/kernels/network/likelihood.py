"""What a network is fitted to: each patient's events in some cells.

A binary outcome is one cell. For survival a cell is a period, or a period and a cause.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import step
from simstudy.kernels.network.layers import Layers

_LARGEST = 30.0  # log hazard or log odds, so that one wild step cannot overflow


class Targets(NamedTuple):
    """A cell's predictor is its intercept plus outputs @ basis."""

    events: NDArray  # rows by cells: 0 or 1
    exposure: NDArray  # rows by cells: the time at risk, or the number of trials
    basis: NDArray  # outputs by cells
    logistic: bool  # whether a predictor is a log odds, and not a log hazard

    def null_intercepts(self) -> NDArray:
        """Those of the model with no covariates."""
        rate = self.events.sum(axis=0) / self.exposure.sum(axis=0)
        return np.log(rate / (1 - rate)) if self.logistic else np.log(rate)


@step
def batch_loss(
    layers: Layers, targets: Targets, rows: NDArray, intercepts: NDArray, gradient: NDArray
) -> float:
    """Minus the log likelihood of the rows that just went forward.

    Its derivatives go in `layers.errors[-1]`, and those by the intercepts in `gradient`.
    """
    outputs = layers.values[-1]
    errors = layers.errors[-1]
    for at in range(errors.size):
        errors.flat[at] = 0
    gradient[:] = 0
    output_count, cell_count = targets.basis.shape
    loss = 0.0
    for place in range(len(rows)):
        for cell in range(cell_count):
            exposure = targets.exposure[rows[place], cell]
            if exposure == 0:
                continue
            predictor = float(intercepts[cell])
            for output in range(output_count):
                predictor += outputs[place, output] * targets.basis[output, cell]
            events = targets.events[rows[place], cell]
            cell_loss, error = _cell_loss(predictor, events, exposure, targets.logistic)
            loss += cell_loss
            gradient[cell] += error
            for output in range(output_count):
                errors[place, output] += error * targets.basis[output, cell]
    return loss


@step
def _cell_loss(
    predictor: float, events: float, exposure: float, logistic: bool
) -> tuple[float, float]:
    """The binomial or Poisson loss, and its derivative."""
    predictor = min(predictor, _LARGEST)
    ratio = np.exp(predictor)
    if logistic:
        loss = exposure * np.log(1 + ratio) - events * predictor
        return loss, exposure * ratio / (1 + ratio) - events
    return exposure * ratio - events * predictor, exposure * ratio - events
