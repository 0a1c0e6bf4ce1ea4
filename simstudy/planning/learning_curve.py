"""How far a criterion is exceeded, as a line in a power of the size.

A mean is fitted by least squares. A share is fitted by distribution regression: one probit model
for the chance that a study's margin passes each of several cuts around zero. So a study says how
near it came, and not only whether it passed. See docs/methods.md, "Sample size".
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from simstudy.planning.aim import Mean, Share

_CUTS = np.array([-1, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1])  # in probits from a margin of zero
_WIDEST_CUT = 0.22  # the largest share of the studies that lies between a cut and zero
_FARTHEST_CUT = 10  # SDs: a cut beyond is among the failed fits
_FEWEST = 12  # passes, and misses, for the margins to show a shape
_MISFIT = 2.5  # SEs by which the shape may differ from a plain count
_RIDGE = 0.03  # keeps a probit fit finite when every study passes


class Line(NamedTuple):
    """The excess is `level + slope * x`, in SDs of one study's margin."""

    coefficients: NDArray  # the level and the slope
    covariance: NDArray


class _Probit(NamedTuple):
    line: Line  # whose covariance takes the responses to be independent
    influence: NDArray  # of each study on the level and the slope


def line_of_mean(x: NDArray, criterion: Mean) -> Line:
    """With a robust covariance, since the spread changes with the size."""
    design = np.column_stack([np.ones(len(x)), x])
    weights = np.linalg.pinv(design)
    coefficients = weights @ criterion.margins
    residuals = criterion.margins - design @ coefficients
    spread = residuals.std() or 1.0
    influence = weights * residuals / spread
    return Line(coefficients / spread, influence @ influence.T)


def line_of_share(x: NDArray, criterion: Share) -> Line:
    """Where the margins have no smooth distribution around zero, only passes and misses count."""
    counted = _fit_probit(x, criterion, np.zeros(1))
    cuts = _cuts(criterion.margins)
    if len(cuts) < 4:
        return counted.line
    shaped = _fit_probit(x, criterion, cuts)
    misfit = shaped.line.coefficients[0] - counted.line.coefficients[0]
    if abs(misfit) > _MISFIT * np.linalg.norm(shaped.influence[0] - counted.influence[0]):
        return counted.line
    return shaped.line._replace(covariance=shaped.influence @ shaped.influence.T)


def _cuts(margins: NDArray) -> NDArray:
    """Zero, and quantiles on either side; or zero alone, if the margins are few or tied there."""
    misses = np.count_nonzero(margins < 0)
    if min(misses, len(margins) - misses) < _FEWEST:
        return np.zeros(1)
    missing = misses / len(margins)
    shares = ndtr(ndtri(missing) + _CUTS)
    shares = shares[np.abs(shares - missing) <= _WIDEST_CUT]
    cuts = np.quantile(margins.clip(-1e9, 1e9), shares)
    cuts = np.append(0, cuts[np.abs(cuts) < _FARTHEST_CUT])
    return cuts if len(np.unique(cuts)) == len(cuts) else np.zeros(1)


def _fit_probit(x: NDArray, criterion: Share, cuts: NDArray) -> _Probit:
    """By Fisher's scoring, of Φ⁻¹ P(margin ≥ t) - Φ⁻¹(goal) = a + b x + c t + d t² + e x t."""
    passed = criterion.margins[:, None] >= cuts
    size, cut = np.broadcast_arrays(x[:, None], cuts / (np.abs(cuts).max() or 1))
    design = np.stack([np.ones(size.shape), size, cut, cut**2, size * cut], axis=-1)
    rows = design.reshape(-1, design.shape[-1])
    ridge = _RIDGE * np.eye(design.shape[-1])
    coefficients = np.zeros(design.shape[-1])
    for _ in range(50):
        probit = (ndtri(criterion.goal) + design @ coefficients).clip(-6, 6)
        chance = ndtr(probit)
        density = np.exp(-(probit**2) / 2) / np.sqrt(2 * np.pi)
        weight = density / (chance * (1 - chance))
        covariance = np.linalg.inv((rows.T * (weight * density).ravel()) @ rows + ridge)
        scores = np.einsum("sc,sct->ts", weight * (passed - chance), design)
        change = covariance @ (scores.sum(axis=1) - ridge @ coefficients)
        coefficients += change / max(1, np.abs(change).max())
        if np.abs(change).max() < 1e-6:
            break
    return _Probit(Line(coefficients[:2], covariance[:2, :2]), (covariance @ scores)[:2])
