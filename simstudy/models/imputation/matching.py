"""Predictive mean matching: fill a gap from a patient whose predicted value is close."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

DONORS = 5
_MOST_PREDICTORS = 50
_ROWS_PER_PREDICTOR = 3
_COLLINEAR = 1e-8  # a combination of standardised predictors with less variance is left out


class Matching:
    """Type 1 matching (docs/methods.md, "Missing values").

    Donors are placed by a least-squares fit, and recipients by a draw from its posterior, so that
    imputations differ by as much as the fit is uncertain. Where many donors tie, as within a
    category, a bootstrap sample of all of them serves, and not just the first five.

    Parameters
    ----------
    predictors, targets : ndarray
        Of the donors, by rows. Several targets, such as a factor's indicators, are matched at once.
    generator : Generator
    required : int, default 0
        So many of the last predictors are used even if there are too many to use all.
    """

    def __init__(
        self,
        predictors: NDArray,
        targets: NDArray,
        generator: np.random.Generator,
        required: int = 0,
    ) -> None:
        centre, scale = _centre_and_scale(predictors)
        standard = (predictors - centre) / scale
        target_centre, target_scale = _centre_and_scale(targets)
        targets = (targets - target_centre) / target_scale

        self.used = _strongest(standard, targets, required)
        self.centre = centre[self.used]
        self.scale = scale[self.used]
        standard = standard[:, self.used]
        fitted, self.intercept, self.slopes = _regress(standard, targets, generator)
        self.donors = KDTree(fitted)
        self.equals = _Equals((fitted @ generator.random(fitted.shape[1])).round(9))
        self.resample = self.equals.draw(np.arange(len(fitted)), generator.random(len(fitted)))

    def choose(
        self, predictors: NDArray, generator: np.random.Generator, alike: bool = False
    ) -> NDArray:
        """The position of each recipient's donor.

        With `alike` all share one random draw, so that no row's donor depends on the other rows.
        """
        draws = 1 if alike else len(predictors)
        standard = (predictors[:, self.used] - self.centre) / self.scale
        predicted = self.intercept + standard @ self.slopes
        count = min(DONORS, self.donors.n)
        nearest = self.donors.query(predicted, range(1, count + 1))[1]
        donor = nearest[np.arange(len(nearest)), generator.integers(count, size=draws)]
        return self.resample[self.equals.draw(donor, generator.random(draws))]


class _Equals:
    """The donors, in groups that have one fitted value."""

    def __init__(self, key: NDArray) -> None:
        _, self.group, self.sizes = np.unique(key, return_inverse=True, return_counts=True)
        self.order = np.argsort(self.group, kind="stable")
        self.starts = np.cumsum(self.sizes) - self.sizes

    def draw(self, donors: NDArray, uniform: NDArray) -> NDArray:
        """For each of these donors, any of its group."""
        group = self.group[donors]
        return self.order[self.starts[group] + (self.sizes[group] * uniform).astype(int)]


def _centre_and_scale(matrix: NDArray) -> tuple[NDArray, NDArray]:
    varies = np.ptp(matrix, axis=0) > 0
    return matrix.mean(axis=0), np.where(varies, matrix.std(axis=0), np.inf)


def _strongest(predictors: NDArray, targets: NDArray, required: int) -> NDArray:
    """The positions of as many predictors as the rows can bear, by their correlation."""
    rows, count = predictors.shape
    most = max(min(_MOST_PREDICTORS, rows // _ROWS_PER_PREDICTOR), required)
    strength = np.abs(predictors.T @ targets).max(axis=1)
    strength[count - required :] = np.inf
    return np.sort(np.argsort(-strength, kind="stable")[:most])


def _regress(
    predictors: NDArray, targets: NDArray, generator: np.random.Generator
) -> tuple[NDArray, NDArray, NDArray]:
    """The fitted values, and a posterior draw of the intercepts and slopes. All are centred."""
    rows = len(predictors)
    variances, axes = np.linalg.eigh(predictors.T @ predictors)
    spanned = variances > _COLLINEAR * rows
    root = axes[:, spanned] / np.sqrt(variances[spanned])  # of the inverse cross-product
    slopes = root @ (root.T @ (predictors.T @ targets))
    fitted = predictors @ slopes

    residuals = targets - fitted
    df = max(rows - int(spanned.sum()) - 1, 1)
    spread = np.linalg.qr(residuals, mode="r") / np.sqrt(generator.chisquare(df))
    noise = generator.standard_normal((root.shape[1] + 1, len(spread))) @ spread
    return fitted, noise[0] / np.sqrt(rows), slopes + root @ noise[1:]
