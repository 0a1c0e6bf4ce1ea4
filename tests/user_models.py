"""Models and measures as a user would write them."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning


class FirstColumn:
    """Ranks by one covariate, and predicts no survival."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.sign * X.iloc[:, 0].to_numpy()


class Moody(FirstColumn):
    """Misbehaves when the first training row has an event."""

    def __init__(self, fault):
        self.fault, self.sign = fault, 1

    def fit(self, X, y):
        if y["event"][0] and self.fault == "raise":
            raise RuntimeError("a bad day")
        if y["event"][0] and self.fault == "warn":
            warnings.warn("too few iterations", ConvergenceWarning, stacklevel=1)
        self.sign = np.nan if y["event"][0] and self.fault == "nan" else 1
        return self


class NotAModel:
    def __init__(self):
        raise AssertionError("this must never be called")


def mean_risk(test):
    return 1 - test.survival.mean(axis=0)
