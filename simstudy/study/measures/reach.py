"""A curve that ended well before a time says nothing of it, so it gets no score there."""

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import undefined
from simstudy.study.measures.assessment import Assessment
from simstudy.study.measures.measure import Variable

_OF_RANKINGS = ("auc", "uno_c")  # which need no curve


def within_reach(test: Assessment, variable: Variable, values: NDArray) -> NDArray:
    """A variable's values, with NaN at the times of which the model's training data say nothing."""
    along = {"horizon": test.horizons, "time": test.settings.times}
    if not variable.dims or variable.dims[0] not in along or variable.name in _OF_RANKINGS:
        return values
    times = np.asarray(along[variable.dims[0]])
    train = test.replicate.train
    if times.max(initial=0) <= test.replicate.once("last time", lambda: train.y["time"].max()):
        return values
    if test.predicted.probability is None or getattr(test.model, "extrapolates", True):
        return values
    is_beyond = times > test.replicate.once("carry", lambda: train.outcome.carried_until(train.y))
    if not is_beyond.any():
        return values
    values = values.copy()
    values[is_beyond] = undefined("the training data end well before the horizon")
    return values
