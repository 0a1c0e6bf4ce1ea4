"""Royston and Parmar's model: log H(t | x) = constant + x'b + a natural spline in log t.

It is Weibull's model with more terms of time, so its likelihoods are those of `parametric`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression import ascent, newton, parametric
from simstudy.kernels.regression.ascent import Point
from simstudy.kernels.regression.parametric import EXTREME_VALUE, FollowUp, TimeTerms
from simstudy.kernels.regression.splines import Splines

_FARTHEST = 3  # the largest log H at the start, lest one long time hold all the information


class SplineFit(NamedTuple):
    hazard_ratios: newton.Fit  # of b
    constant: float
    spline: NDArray  # the coefficients of its basis
    influence: Callable[[], NDArray]  # of each row on b: its independent terms by rows
    covariance: Callable[[], NDArray]  # of the constant, b and the spline's coefficients


def fit(design: NDArray, follow_up: FollowUp, basis: Splines) -> SplineFit:
    """Maximise the likelihood. The arguments are as for `parametric.fit`."""
    log_time, events = np.log(follow_up.time), int(np.count_nonzero(follow_up.event))
    terms = np.vstack([np.ones(len(log_time)), design.T, basis.at(log_time)])
    centre, spread = newton.standardise(terms[1:])
    df = len(basis.knots) - 1
    units = spread[-df:, None]
    of_time = TimeTerms(
        lambda logs: (basis.at(logs) - centre[-df:, None]) / units,
        lambda logs: basis.derivatives().at(logs) / units,
    )
    log_jacobian = -(follow_up.is_exact @ log_time)

    def objective(parameters: NDArray, with_information: bool) -> Point:
        with np.errstate(all="ignore"):  # a step that overflows, or makes H fall, is refused
            return likelihood.at(parameters, with_information)

    build = partial(parametric.likelihood_of, distribution=EXTREME_VALUE, of_time=of_time)
    initial = _weibull_start(terms, basis, log_time, events, units)
    likelihood, start, kept = parametric.start_of(build, terms, follow_up, initial, df)
    top = ascent.maximise(objective, start)

    slopes = slice(1, -df)
    hazard_ratios = newton.Fit(
        coefficients=top.parameters[slopes],
        standard_errors=np.sqrt(np.abs(top.variance.diagonal()[slopes])),
        log_likelihood=top.value + log_jacobian,
        redundant=~kept[kept][slopes],
        infinite=top.infinite[slopes],
        converged=top.converged,
    ).in_units(spread[:-df], kept[slopes])
    spline = top.parameters[-df:] / spread[-df:]
    return SplineFit(
        hazard_ratios,
        float(top.parameters[0] - centre @ np.append(hazard_ratios.coefficients, spline)),
        spline,
        partial(parametric.influence, likelihood, top, slopes, spread[:-df][kept[slopes]]),
        partial(parametric.covariance, top.variance, centre, spread, kept),
    )


def _weibull_start(
    terms: NDArray, basis: Splines, log_time: NDArray, events: int, units: NDArray
) -> NDArray:
    """No effects, and a straight line in log time that expects the observed number of events."""
    knots, df = basis.knots, len(units)
    line = np.linalg.solve(basis.at(knots[1:]).T - basis.at(knots[:1]).T, knots[1:] - knots[0])
    shape = min(1 / (log_time.std() or 1), _FARTHEST / (log_time.max() - log_time.mean() or 1))
    start = np.zeros(len(terms))
    start[-df:] = shape * line * units[:, 0]
    start[0] = np.log(events / np.exp(start @ terms).sum())
    return start
