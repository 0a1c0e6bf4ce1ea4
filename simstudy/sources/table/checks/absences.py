"""One test for what is known only after baseline: a mark that some region of the outcome lacks.

A mark is something that a row has or lacks: an empty cell, a value, any other value, or a value
beyond a cut. A region is the events, the rest, or those who left early. A baseline covariate can
make a mark rare there too, so the likelihood ratio of an absence is taken against the real effect
that best explains it, where an odds ratio R is R**3 times less likely than none. The constants were
chosen on the tables of `scripts/validation/doubt_tables.py`; see docs/validation.md, "Doubts".
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy

from simstudy.core.errors import abridge
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.kernels.ranks.places import places_among
from simstudy.sources.table.reading.levels import as_text
from simstudy.sources.table.reading.numbers import distinct_count

_POWER = 3  # of an odds ratio, by which a real effect of that size is unlikely
_POWER_OF_A_MEASUREMENT = 1  # between the events and the rest, since it may be nearly diagnostic
_POWER_OF_A_CENTRE = 10  # or of a year of entry, whose effect on the event is modest
_BEYOND_A_CENTRE = 6.5  # a log likelihood ratio
_RISE_WITH_SIZE = 1.5  # of the bar, for each unit of the log of the number of patients
_TABLE_LEVEL = 0.005  # the chance, without any effect, over all columns, marks and regions
_QUANTILES = np.r_[np.geomspace(0.005, 0.1, 7), np.linspace(0.15, 1, 18)]  # that end the periods
_SAMPLED_ROWS = 5_000  # from which a column's cuts and common values are taken
_MOST_CODES = 12  # a column of more numbers is a measurement
_MOST_LEVELS = 50
_CUTS = 16
_CAUSES = 3  # censored, the event, and a competing one


class Bar(NamedTuple):
    """How plain an absence must be."""

    strays: float  # of its due share of a region, which an absent mark may hold by errors of entry
    log_ratio: float  # against a real predictor, in a table of 300 patients

    def for_size(self, patients: float) -> float:
        """The log ratio rises with the patients, as more of them show rarer marks of any column."""
        return self.log_ratio + _RISE_WITH_SIZE * np.log(max(patients, 150) / 300)


ALONE = Bar(0.1, 9)
BESIDE_FOLLOW_UP = Bar(0.25, 8)  # where one column is of follow-up, others are far likelier to be


class _Marks(NamedTuple):
    words: list[str]
    cells: NDArray  # marks by cells: whether those of a cell have it
    is_measured: NDArray  # whether each is a cut of a measurement


class _Region(NamedTuple):
    """Each array picks some pairs of a period and a cause."""

    who: str
    others: str
    when: Literal["first", "any", "last"]  # those inside left, beside those compared
    inside: NDArray
    compared: NDArray  # with it
    events: NDArray  # whose hazard must differ by the mark
    censored: NDArray  # who left as early as those inside, and should lack the mark too


class Exits:
    """When and how a table's rows left follow-up, in periods."""

    def __init__(self, time: NDArray | None, cause: NDArray, weight: NDArray, columns: int) -> None:
        """A patient's rows have a `weight` of 1 in all. `columns` is how many will be searched."""
        period = np.zeros(len(cause), int)
        if time is not None:
            ends = np.quantile(time[cause > 0], _QUANTILES, method="lower")
            ends = np.union1d(ends, np.quantile(time, _QUANTILES[3::2], method="lower"))
            period = np.searchsorted(ends, time)
        self.exit = _CAUSES * period + cause
        self.weight = weight
        self.columns = columns
        self.counts = np.bincount(self.exit, weight, _CAUSES * (period.max() + 1))
        self.regions = list(_regions(self.counts))
        self.masks = np.array([each[3:] for each in self.regions], float).transpose(1, 2, 0)
        self.sizes = self.counts @ self.masks
        self.hazard = self.counts / _at_risk(self.counts).clip(1e-9)
        self.when = np.array([each.when for each in self.regions])

    def absence(self, column: pd.Series, bar: Bar = ALONE) -> str | None:
        """The evidence, if a region lacks one of a column's marks beyond any likely effect."""
        cell, marks = _marks(column, self.weight)
        shape = (marks.cells.shape[1], len(self.counts))
        table = np.bincount(cell * shape[1] + self.exit, self.weight, shape[0] * shape[1])
        holders = marks.cells @ table.reshape(shape)
        held = holders.sum(axis=1, keepdims=True)
        observed = holders @ self.masks
        due = held * (self.sizes[0] + self.sizes[3]) / self.counts.sum()
        # From here on, each array has an entry for each mark that some region all but lacks.
        is_lacking = (observed[0] + observed[3] <= bar.strays * due) & (held >= FEWEST_PATIENTS)
        mark, place = np.nonzero(is_lacking)
        if not len(mark):
            return None
        inside, compared, events, censored = observed[:, mark, place]
        n_inside, n_compared, n_events, n_censored = self.sizes[:, place]
        expected = (self.hazard * _at_risk(holders)) @ self.masks
        _, due_compared, due_events, due_censored = expected[:, mark, place]

        is_early, is_beyond = self.when[place] == "first", self.when[place] == "last"
        at_risk = due_events / n_events.clip(1e-9)
        share = _share_by_proportional_hazards(compared, due_compared, n_compared, at_risk)
        # A flag's late ratio is no excuse, since a treatment that begins later biases that too.
        alike = np.where(is_early & (distinct_count(column, 2) > 2), share * n_compared, compared)
        alike *= np.where(is_beyond, _fall(events, n_events, compared, n_compared), 1)

        def log_ratio(power: NDArray | float) -> NDArray:
            among_censored = _against_risk_sets(censored, due_censored, n_censored, power)
            among_events = _log_ratio(inside, n_inside, alike, n_compared, power)
            return among_events + among_censored * (censored < due_censored)

        is_absent = log_ratio(np.inf) > np.log(self.columns * due.size / _TABLE_LEVEL)
        is_absent &= censored <= 1 + due_censored / 3
        if not is_absent.any():
            return None
        may_diagnose = marks.is_measured[mark] & ~is_early
        score = log_ratio(np.where(may_diagnose, _POWER_OF_A_MEASUREMENT, _POWER))
        # A centre or a year of entry can decide who is censored, so the events must differ too.
        hazard = _against_risk_sets(events, due_events, n_events, _POWER_OF_A_CENTRE)
        score = np.where(is_absent & (hazard > _BEYOND_A_CENTRE), score, 0)
        if score.max() < bar.for_size(self.counts.sum()):
            return None
        plainest = score.round(6).argmax()
        region, strays = self.regions[place[plainest]], round((inside + censored)[plainest])
        return (
            f"it is {marks.words[mark[plainest]]} in {f'only {strays:,}' if strays else 'none'} of "
            f"the {(n_inside + n_censored)[plainest]:,.0f} patients {region.who}, but in "
            f"{compared[plainest]:,.0f} of the {n_compared[plainest]:,.0f} {region.others}, as if "
            "it were known only after baseline"
        )


def _regions(counts: NDArray) -> Iterator[_Region]:
    period, cause = np.divmod(np.arange(len(counts)), _CAUSES)
    nobody = np.zeros(len(counts), bool)
    kinds = {"the event": cause == 1}
    if counts[cause == 2].any():
        kinds |= {"the competing event": cause == 2, "either event": cause > 0}
    for name, events in kinds.items():
        yield _Region(f"with {name}", "without it", "any", events, ~events, events, nobody)
        # Those at a truly high risk may all have the event, but then they have it early.
        late = _later_half(counts, events, period)
        others = "who had it late" if counts[events & ~late].any() else "with it"
        yield _Region(f"without {name}", others, "last", ~events, late, events, nobody)
    for end in range(period.max()):
        early, censored = (cause > 0) & (period <= end), (cause == 0) & (period <= end)
        late = _later_half(counts, (cause > 0) & (period > end), period)
        yield _Region("who left first", "with a late event", "first", early, late, early, censored)


def _later_half(counts: NDArray, events: NDArray, period: NDArray) -> NDArray:
    """If many events tie at the median, they count as early, unless that leaves few late ones."""
    middle = period[np.searchsorted(np.cumsum(counts * events), counts @ events / 2)]
    with_ties, without = events & (period >= middle), events & (period > middle)
    shares = np.array([with_ties, without]) @ counts / max(counts @ events, 1e-9)
    return without if shares[0] > 0.56 and shares[1] > 0.25 else with_ties


def _marks(column: pd.Series, weight: NDArray) -> tuple[NDArray, _Marks]:
    """Each row's cell, which is 0 if empty, and the marks. None of them names a rare value."""
    is_ordered = column.dtype.kind == "f"
    values, levels = (column.to_numpy(), None) if is_ordered else pd.factorize(column)
    filled = ~np.isnan(values) if is_ordered else values >= 0
    sample = np.sort(values[filled][:: 1 + filled.sum() // _SAMPLED_ROWS])
    common, counts = np.unique(sample, return_counts=True)
    most = _MOST_CODES if is_ordered else _MOST_LEVELS
    has_many = len(common) > most
    common = common[counts >= has_many * len(sample) / most]
    cuts = sample[:: 1 + len(sample) // _CUTS] if is_ordered else common
    edges = np.unique(np.concatenate([cuts, common, np.nextafter(common, np.inf)]))
    cell = filled * (1 + places_among(np.append(np.nextafter(edges, -np.inf), np.inf), values))
    cells = np.arange(len(edges) + 2)
    patients = np.bincount(cell, weight, len(cells))

    words, members = ["filled", "empty"], [cells > 0, cells == 0]
    for value, own in zip(common, 1 + np.searchsorted(edges, common, "right"), strict=True):
        if patients[own] >= FEWEST_PATIENTS:
            text = as_text(value) if levels is None else abridge(levels[value])
            words += [text, f"other than {text}"]
            members += [cells == own, (cells > 0) & (cells != own)]
    limits = 1 + np.flatnonzero(patients[1:])[1:] if is_ordered else cells[:0]
    above = cells >= limits[:, None]
    sides = np.hstack([above, ~above & (cells > 0)]).reshape(-1, len(cells))
    is_measured = (np.arange(len(words) + len(sides)) >= len(words)) & has_many
    words += ["above a certain limit", "below a certain limit"] * len(limits)
    return cell, _Marks(words, np.vstack([members, sides], dtype=float), is_measured)


def _at_risk(counts: NDArray) -> NDArray:
    """For each period and cause: those who stay beyond the period, and half of those who leave."""
    leaving = counts.reshape(*counts.shape[:-1], -1, _CAUSES).sum(axis=-1)
    staying = leaving.sum(axis=-1, keepdims=True) - leaving.cumsum(axis=-1)
    return np.repeat(staying + leaving / 2, _CAUSES, axis=-1)


def _share_by_proportional_hazards(
    later: NDArray, due_later: NDArray, n_later: NDArray, share_at_risk: NDArray
) -> NDArray:
    """The share of the early events that would hold a mark, if its later hazard ratio held then.

    The later events' own share would be too high, as those of a low risk outlast the rest.
    """
    ratio = (
        (later + 0.5) / (due_later + 0.5) * (n_later - due_later + 0.5) / (n_later - later + 0.5)
    )
    return ratio * share_at_risk / (ratio * share_at_risk + 1 - share_at_risk)


def _fall(events: NDArray, n_events: NDArray, late: NDArray, n_late: NDArray) -> NDArray:
    """How a mark dwindles from the early events to the late ones, as it may again after them."""
    n_early = n_events - n_late
    ratio = (late + 1) / (n_late + 1) * (n_early + 1) / (events - late + 1).clip(1)
    return np.where(n_early > 0, ratio.clip(max=1), 1)


def _against_risk_sets(
    holders: NDArray, expected: NDArray, size: NDArray, power: NDArray | float
) -> NDArray:
    """`_log_ratio` against an expected count, which is that of a far larger second group."""
    return _log_ratio(holders, size, 1e6 * expected, 1e6 * size, power)


def _log_ratio(
    holders: NDArray, size: NDArray, others: NDArray, other_size: NDArray, power: NDArray | float
) -> NDArray:
    """The log likelihood ratio of a 2 x 2 table, against odds ratios R with a prior of R**-power.

    The most probable of those is the table's own, once `power` patients in each cell are moved
    towards independence. If fewer reach independence, this is half of the G statistic.
    """
    observed = np.array([holders, other_size - others, size - holders, others]).clip(1e-9)
    shortfall = size * (holders + others) / (size + other_size).clip(1e-9) - holders
    moved = np.clip(shortfall, -power, power)
    fitted = (observed + np.multiply.outer([1, 1, -1, -1], moved)).clip(1e-9)
    log_odds_ratio = np.log(fitted[2] * fitted[3] / (fitted[0] * fitted[1]))
    return xlogy(observed, observed / fitted).sum(axis=0) + moved * log_odds_ratio
