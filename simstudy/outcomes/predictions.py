"""What a fitted model, or the truth, says about some patients."""

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NO_TIMES = np.empty(0)


class Predictions(NamedTuple):
    """One row for each patient."""

    risk: NDArray  # higher is worse
    # In the outcome's `prediction_shape`: of survival to each time, or of the positive class.
    # A model that only ranks patients has none.
    probability: NDArray | None = None


class Predictor(Protocol):
    """A fitted model, or the truth."""

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions: ...
