"""Notice a user's model that gives the risk where survival is due, whatever a study measures."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import Suspect

_ROWS = 20
_CLEAR_RISE = 0.01


def warn_if_survival_rises(model: Any, X: pd.DataFrame, times: NDArray) -> None:
    """`model` has just been fitted to these rows, which have these times."""
    early, late = np.quantile(times, [0.1, 0.9], method="nearest")
    rise = 0.0
    with suppress(Exception):  # a model that cannot answer is judged when it is scored
        survival = model.predictions(X[:_ROWS], [early, late]).probability
        rise = np.mean(survival[:, 1] - survival[:, 0])
    if rise > _CLEAR_RISE:
        message = "its survival rises with time, so it probably returns one minus the survival"
        warnings.warn(message, Suspect, stacklevel=3)
