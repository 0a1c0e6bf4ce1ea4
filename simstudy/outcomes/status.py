"""Who is a case and who a control, as weights. Every measure of a risk is a formula in them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import undefined
from simstudy.kernels.ranks.concordance import PairCounts, count_all_pairs


class GroupShares(NamedTuple):
    """An estimate for each group of rows. An empty group has NaN."""

    share: NDArray
    variance: NDArray
    on_log_scale: bool = False  # whether the variance is that of the share's logarithm


class CaseControl(NamedTuple):
    """For each row, its weight as a case and as a control. Their sum is 1 on average.

    ==================  ======================  ==========================
    Outcomes            case                    control
    ==================  ======================  ==========================
    Binary              1 if positive           1 if negative
    Censored, at h      1 / G if an event by h  1 / G if known to outlast h
    Expected            the true risk           1 less the true risk
    ==================  ======================  ==========================

    At several times, both are rows by times.
    """

    case: NDArray
    control: NDArray

    @classmethod
    def of(cls, case: NDArray) -> "CaseControl":
        """Where no row's outcome is lost."""
        case = np.asarray(case, dtype=float)
        return cls(case, 1 - case)

    @property
    def overall_risk(self) -> float:
        """The cases' share of the weight. With Kaplan-Meier's G, this is Kaplan-Meier's risk."""
        total = self.case.sum() + self.control.sum()
        return float(self.case.sum() / total) if total else np.nan

    def swapped(self) -> "CaseControl":
        """For predictions of survival, in place of risk."""
        return CaseControl(self.control, self.case)

    def concordance(self, rank: NDArray) -> float:
        """The area under the ROC curve of these ranks."""
        return concordant_share(count_all_pairs(rank, self.case, self.control), self.case)

    def by_group(self, group: NDArray, count: int) -> GroupShares:
        """The cases' share of each group's weight, with the variance of a ratio of sums."""
        weight = self.case + self.control
        total = np.bincount(group, weight, count)
        total[total == 0] = np.nan
        share = np.bincount(group, self.case, count) / total
        residual = self.case - share[group] * weight
        return GroupShares(share, np.bincount(group, residual**2, count) / total**2)


def concordant_share(pairs: PairCounts, case: NDArray) -> float:
    """The share of the pairs that are in the right order, or NaN with its reason."""
    if not pairs.comparable:
        return undefined("no pair is comparable" if case.any() else "there are no events to rank")
    return pairs.share
