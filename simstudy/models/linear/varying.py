"""Effects that change with time: a coefficient for each period of follow-up."""

from collections.abc import Collection, Sequence
from itertools import compress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, abridge, suggest
from simstudy.kernels.ranks.ties import aligned
from simstudy.models.design import Design, require_few_terms
from simstudy.models.periods import period_ends, period_of
from simstudy.outcomes import Survival

Periods = int | Sequence[float]  # how many, or the times at which one ends and the next begins
_MOST_PERIODS = 20


class Episodes(NamedTuple):
    """A row for each patient in each period that they enter, as from R's `survSplit`.

    All enter a period at its start, so a stratum for each period gives the right risk sets.
    """

    matrix: NDArray
    response: Survival
    strata: NDArray


class VaryingEffects:
    """Which terms have a coefficient for each period, and where the periods end.

    Attributes
    ----------
    ends : ndarray
        The last time of each period. The last period runs on beyond its end.
    names : list of str
        Of the coefficients: the constant ones, and then the others period by period.
    positions : ndarray of shape (periods, terms)
        Which coefficient each of the design's terms has in each period.
    """

    def __init__(
        self, periods: Periods, covariates: Sequence[str] | None, design: Design, response: Survival
    ) -> None:
        check_varying(covariates or (), design.columns.names)
        self.ends = ends_of_periods(periods, response)
        count = len(self.ends)
        varies = design.involving(covariates or design.columns.names) & (count > 1)
        self.constant = list(compress(design.names, ~varies))
        self.names = self.constant + [
            f"{name} in period {period + 1}"
            for period in range(count)
            for name in compress(design.names, varies)
        ]
        require_few_terms(len(self.names))
        self.positions = np.empty((count, len(varies)), int)
        self.positions[:, ~varies] = np.arange(len(self.constant))
        self.positions[:, varies] = np.arange(len(self.constant), len(self.names)).reshape(
            count, -1
        )

    def strata(self, strata: NDArray, period: NDArray | int) -> NDArray:
        """The stratum of an episode, from its patient's and its period."""
        return strata * len(self.ends) + period

    def episodes(self, matrix: NDArray, response: Survival, strata: NDArray) -> Episodes:
        """From a row for each patient."""
        last = period_of(self.ends, response.time)
        period, patient = np.nonzero(np.arange(len(self.ends))[:, None] <= last)
        terms = np.zeros((len(self.names), len(patient)))
        starts = np.searchsorted(period, np.arange(len(self.ends) + 1))
        for number, positions in enumerate(self.positions):
            own = slice(starts[number], starts[number + 1])
            terms[positions, own] = matrix.T[:, patient[own]]
        has_event = response.event[patient] & (period == last[patient])
        cluster = None if response.is_independent else response.cluster_ids[patient]
        entry = None if response.entry is None else response.entry[patient]
        episodes = Survival(response.time[patient], has_event, cluster, entry=entry)
        return Episodes(terms.T, episodes, self.strata(strata[patient], period))


def check_periods(periods: Any) -> int | tuple[float, ...]:
    """A number of periods, or the times that divide them."""
    if isinstance(periods, Integral) and not isinstance(periods, bool):
        if 1 <= int(periods) <= _MOST_PERIODS:
            return int(periods)
    elif isinstance(periods, list | tuple | np.ndarray) and 0 < len(periods) < _MOST_PERIODS:
        are_numbers = all(
            np.asarray(each).dtype.kind in "iuf" and not np.ndim(each) for each in periods
        )
        if are_numbers and (np.diff([0, *periods, np.inf]) > 0).all():
            return tuple(map(float, periods))
    raise InputError(
        f"periods must be a whole number from 1 to {_MOST_PERIODS}, or the rising times that "
        f"divide them, such as [2, 5], not {abridge(periods)}"
    )


def check_varying(varying: Sequence[str], covariates: Collection[str]) -> None:
    """Refuse a name that has no coefficient."""
    for name in varying:
        if name not in covariates:
            hint = suggest(name, covariates)
            raise InputError(f"varying names {name!r}, which has no coefficient. {hint}")


def ends_of_periods(periods: Periods, response: Any) -> NDArray:
    """The last time of each period. None begins after the last event."""
    periods, event_times = check_periods(periods), response.time[response.event]
    if isinstance(periods, int):
        return period_ends(event_times, periods)
    cuts = aligned(periods, np.sort(event_times))
    return np.append(cuts[cuts < event_times.max()], event_times.max())
