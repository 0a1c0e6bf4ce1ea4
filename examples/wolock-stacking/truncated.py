import numpy as np
import pandas as pd
from scipy.special import betainc


def _shape(X):
    sums = X["x1"] + X["x2"] + X["x3"] + X["x4"] + X["x5"]
    return 2 + np.exp(sums + X["x1"] * X["x2"] + X["x3"] * X["x4"] + X["x1"] * X["x5"])


def draw(n, rng, test):
    """Times were 100 times a beta variable, skewed to the left. Entry depended on x1."""
    size = n if test else 6 * n + 100
    columns = [rng.uniform(-1, 1, (2, size)), rng.choice([-1, 1], (2, size))]
    values = np.vstack([*columns, rng.normal(size=(6, size))])
    X = pd.DataFrame({f"x{number}": each for number, each in enumerate(values, 1)})
    event = 100 * rng.beta(_shape(X), 2)
    log_scale = (5.1 if test else 4.8) + 0.5 * values[:2].sum(0) + 0.2 * values[2:5].sum(0)
    censored = rng.weibull(1.5, size) * np.exp(log_scale)
    data = X.assign(time=np.minimum(event, censored), event=event <= censored)
    if test:
        return data
    is_low = X["x1"] < 0
    data["entry"] = 100 * rng.beta(np.where(is_low, 1, 1.5), np.where(is_low, 1.5, 1))
    return data[data["time"] > data["entry"]].head(n)


def survival(X, times):
    return 1 - betainc(_shape(X).to_numpy()[:, None], 2, np.minimum(times / 100, 1))
