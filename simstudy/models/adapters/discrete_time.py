"""Any classifier as a survival model (docs/methods.md, "Classifiers over periods")."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from simstudy.core.errors import InputError
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.adapters.boosters import library_of, parts_of
from simstudy.models.base import with_parameters
from simstudy.models.columns import by_covariates
from simstudy.models.interface import Effects, SurvivalModel
from simstudy.models.periods import PeriodBaseline, period_ends, period_of
from simstudy.outcomes import Binary, Predictions, Survival

PERIODS = 10
_CHUNK = 10_000  # patients whose rows for every period are held at once
_MARGIN = 1e-12  # keeps a probability off 0 and 1, so that its hazard is positive and finite


@with_parameters
class PeriodAdapter(Adapter):
    """A classifier learns what happens in a period, to those who enter it.

    Parameters
    ----------
    model : classifier
    periods : int, default 10
        They have about equal numbers of events.
    """

    periods: int = PERIODS

    takes_entry = True

    def effects(self) -> Effects:
        """None, since a classifier's would be odds ratios within a period."""
        return {}

    def _learn_periods(
        self, rows: pd.DataFrame, follow_up: Survival
    ) -> tuple[pd.DataFrame, NDArray, NDArray]:
        """The classifier's rows, whose each is, and whether the event came in it."""
        self._learn_scales(rows)
        ends = _ends(follow_up, self.periods)
        self.baseline_ = _kaplan_meier_baseline(follow_up, ends)
        patient, period, event = person_periods(follow_up, ends, by_covariates(rows))
        return self._long(rows, patient, period), patient, event

    def _chances(self, rows: pd.DataFrame) -> NDArray:
        """Of each class but the first, given survival so far: rows by periods by classes."""
        chances = []
        for start in range(0, len(rows), _CHUNK):
            chunk = rows.iloc[start : start + _CHUNK]
            shape = (len(chunk), len(self.baseline_.ends))
            patient, period = np.indices(shape).reshape(2, -1)
            classes = self.model_.predict_proba(self._long(chunk, patient, period))
            chances.append(np.asarray(classes, dtype=float)[:, 1:].reshape(*shape, -1))
        return np.vstack(chances)

    def _ratios(self, chances: NDArray) -> NDArray:
        """From the chance of an event in each period, to its hazard over the baseline's."""
        overall = self.baseline_.accrued(self.baseline_.ends).diagonal()
        return -np.log1p(-chances.clip(_MARGIN, 1 - _MARGIN)) / overall

    def _learn_scales(self, rows: pd.DataFrame) -> None:
        """Only scikit-learn's own get standardised columns. Others may expect the real units."""
        parts = list(parts_of(getattr(self.model, "model", self.model)))
        is_plain = all(library_of(each) == "sklearn" for each in parts)
        if not is_plain or any(isinstance(each, Pipeline) for each in parts):
            rows = rows[[]]
        numbers = rows.select_dtypes("number")
        measured = numbers.loc[:, ~numbers.isin([0, 1]).all() & (numbers.nunique() > 1)]
        self.centre_ = measured.mean()
        self.scale_ = measured.std()

    def _long(self, rows: pd.DataFrame, patient: NDArray, period: NDArray) -> pd.DataFrame:
        """Indicators of having reached each period suit trees and linear models alike."""
        long = rows.iloc[patient].reset_index(drop=True)
        for name, scale in self.scale_.items():
            long[name] = (long[name] - self.centre_[name]) / scale
        reached = period[:, None] >= np.arange(1, len(self.baseline_.ends))
        names = [f"_period_{number + 2}_" for number in range(reached.shape[1])]
        return pd.concat([long, pd.DataFrame(reached, columns=names, dtype=float)], axis=1)


class DiscreteTimeAdapter(SurvivalModel, PeriodAdapter):
    """Its classifier has the interface of our own, and learns the chance of the event."""

    def _fit(self, rows: pd.DataFrame, response: Survival) -> None:
        long, patient, event = self._learn_periods(rows, response)
        self.model_.fit(long, Binary(event, cluster=response.cluster_ids[patient]))

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        ratios = self._ratios(self._chances(rows)[:, :, 0])
        return self.baseline_.predictions(ratios, times)


def person_periods(
    follow_up: Survival, ends: NDArray, among_ties: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The classifier's rows: the patient, the period, and whether the event came in it.

    A period cut short by censoring or by entry counts for a share of the patients, evenly spread
    over their times, and then over the order `among_ties`. That needs no weights, which many
    classifiers lack.
    """
    entry = np.zeros(follow_up.rows) if follow_up.entry is None else follow_up.entry
    first = np.searchsorted(ends, entry, "right") * (entry > 0)
    last = period_of(ends, follow_up.time)
    event = follow_up.event & (follow_up.time <= ends[-1])
    periods = np.arange(len(ends))
    counts = (first[:, None] <= periods) & (periods <= last[:, None])

    def thin(rows: NDArray, period: NDArray, by: NDArray) -> None:
        rows = rows[np.argsort(by[rows], kind="stable")]
        share = _share_followed(follow_up, entry, ends, period)[rows]
        running = np.floor(np.cumsum(np.where(share == 1, 0, share)) + 0.5)
        counts[rows, period[rows]] &= (share == 1) | (np.diff(running, prepend=0) > 0)

    thin(among_ties[~event[among_ties]], last, follow_up.time)
    thin(among_ties[((entry > 0) & (first < last))[among_ties]], np.minimum(first, last), entry)
    patient, period = np.nonzero(counts)
    return patient, period, event[patient] & (period == last[patient])


def _share_followed(follow_up: Survival, entry: NDArray, ends: NDArray, period: NDArray) -> NDArray:
    """The odds of an event in the part of a period that a patient has, over those in all of it.

    With this weight, a classifier that ignores the covariates gives Kaplan-Meier's estimate.
    """
    hazard = _kaplan_meier_baseline(follow_up, ends).curve
    hazard = hazard._replace(values=hazard.values.sum(axis=1))
    at_start, at_end = np.append(0, hazard.at(ends[:-1]))[period], hazard.at(ends)[period]
    at_entry = np.maximum(hazard.at(entry) * (entry > 0), at_start)
    at_exit = np.minimum(hazard.at(follow_up.time), at_end)
    return np.expm1(at_exit - at_entry).clip(min=0) / np.expm1(at_end - at_start)


def _ends(follow_up: Survival, count: int) -> NDArray:
    """The last period stops while enough patients outlast it to give it two classes."""
    times, at_risk, events, _ = follow_up.life_table
    if not events.any():
        raise InputError("the training data have no events")
    outlasting = np.where(events > 0, at_risk - events, 0)
    if not outlasting.any():
        raise InputError("no training patient outlasts an event")
    enough = min(events.sum() / count / 2, outlasting.max())
    last = times[outlasting >= enough][-1]
    return period_ends(follow_up.time[follow_up.event & (follow_up.time <= last)], count)


def _kaplan_meier_baseline(follow_up: Survival, ends: NDArray) -> PeriodBaseline:
    """Minus the log of Kaplan-Meier's curve gives every curve its shape within a period."""
    times, at_risk, events, _ = follow_up.life_table
    happened = events > 0
    steps = -np.log1p(-np.minimum(events / at_risk, 1 - _MARGIN))
    return PeriodBaseline(ends, times[happened], steps[happened])
