"""A model that was fitted to a whole cohort, to keep, and the reading of new patients' rows."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metaestimators import available_if

from simstudy.core.errors import InputError, Note, Suspect, suggest
from simstudy.core.privacy import FEWEST_PATIENTS, inner_range, publishable_quantiles
from simstudy.core.wording import listed
from simstudy.kernels.ranks.ties import ROUNDING
from simstudy.models.columns import as_frame
from simstudy.models.equations.equation import Equation
from simstudy.models.equations.extraction import equation_of
from simstudy.models.interface import Effects, check_times
from simstudy.models.pipeline.delegation import delegate_has
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.outcomes import Predictions
from simstudy.outcomes.sample import ENTRY
from simstudy.sources.facts import DataSummary
from simstudy.sources.table.coding import Coding, FactorCoding
from simstudy.sources.table.options import TableOptions
from simstudy.sources.table.reading.contents import Contents
from simstudy.sources.table.reading.table import TableHandle
from simstudy.sources.table.roles.conditions import read_contents

_MOST_TIMES = 5_000  # at which curves are computed, for rows that each have their own entry
_FARTHEST = 7  # times as far from the median as the fifth most extreme value


class Plausible(NamedTuple):
    """The values of a number that are not far outside its range in the training table."""

    low: float
    high: float
    described: str  # that range, with no patient's own value

    @classmethod
    def of(cls, values: NDArray) -> Self:
        """Each side extends half as far again from the median, which suits a skewed number too.

        A number that stays well above zero is also implausible at a quarter of its least value.
        """
        least, median, most = np.quantile(values, [0, 0.5, 1])
        inner_least, inner_most = inner_range(values)
        if inner_least < median < inner_most:  # one mistyped value must not widen the range
            least = max(least, median - _FARTHEST * (median - inner_least))
            most = min(most, median + _FARTHEST * (inner_most - median))
        step = 10 ** np.floor(np.log10(most - least)) / 5  # to round to, which hides the extremes
        low = np.floor((least - (median - least) / 2) / step - 1) * step
        if least > median / 10 > 0:
            low = max(low, float(f"{least / 4:.1g}"))
        high = np.ceil((most + (most - median) / 2) / step + 1) * step
        described = " to ".join(f"{each:g}" for each in publishable_quantiles(values, [0, 1]))
        return cls(float(low), float(high), described)


def plausible_values(X: pd.DataFrame) -> dict[str, Plausible]:
    """The plausible range of each number that varies, and that enough patients have."""
    columns = ((name, each.dropna()) for name, each in X.select_dtypes("number").items())
    return {
        str(name): Plausible.of(column.to_numpy(float))
        for name, column in columns
        if column.nunique() > 1 and len(column) >= 2 * FEWEST_PATIENTS
    }


@dataclass(frozen=True)
class RowReader:
    """Reads new patients' rows as the cohort's own were read, or refuses them."""

    coding: Mapping[str, Coding]
    needed: tuple[str, ...]  # the covariates that the model uses
    missing: tuple[Any, ...] = ()  # the further spellings that the user stated
    encoding: str | None = None
    plausible: Mapping[str, Plausible] = field(default_factory=dict)
    entry: str | None = None  # the table's column. Times count from it in rows that have it too

    def read(self, rows: Any) -> pd.DataFrame:
        """From a DataFrame, a file, or one patient's values by name."""
        options = TableOptions.model_construct(
            table=self._table(rows), missing=self.missing, encoding=self.encoding
        )
        try:
            contents, _ = read_contents(options, self.needed[:1])
        except InputError:
            if len(self.needed) > 1:
                raise
            contents, _ = read_contents(options)  # a file of that one column
        if absent := [name for name in self.needed if not contents.has(name)]:
            hint = suggest(absent[0], contents.columns) if len(absent) == 1 else ""
            raise InputError(
                f"the rows lack {listed(map(repr, absent))}, which the model needs. {hint}".strip()
            )
        columns = {name: self._column(contents, name) for name in self.coding}
        if self.entry and contents.has(self.entry):
            columns[ENTRY] = self._entries(contents)
        return pd.DataFrame(columns, contents.index).reset_index(drop=True)

    def _entries(self, contents: Contents) -> pd.Series:
        (name,) = contents.find([str(self.entry)])
        entry = contents.numbers(name).values
        if (is_bad := ~entry.between(0, np.inf, "left")).any():
            raise InputError(
                f"{name}: {contents.first_cell(name, is_bad)}, and it should be the time from "
                "which to predict, as a number. Without the column, times count from 0."
            )
        return entry

    def _table(self, rows: Any) -> TableHandle:
        if isinstance(rows, Mapping | pd.Series):
            is_one = not any(np.ndim(each) for each in dict(rows).values())
            rows = [dict(rows)] if is_one else pd.DataFrame(rows)
        if isinstance(rows, list) and rows and isinstance(rows[0], Mapping):
            rows = pd.DataFrame(rows)
        if isinstance(rows, list | np.ndarray):
            rows = as_frame(rows, list(self.coding))
        if isinstance(rows, pd.DataFrame):
            is_index_needed = set(rows.index.names) & (set(self.needed) - set(rows.columns))
            return TableHandle("the rows", frame=rows.reset_index(drop=not is_index_needed))
        return TableHandle.locate(rows)

    def _column(self, contents: Contents, name: str) -> Any:
        coding = self.coding[name]
        if name not in self.needed:
            levels = list(coding.levels) if isinstance(coding, FactorCoding) else None
            dtype = pd.CategoricalDtype(levels) if levels else float
            return pd.Series(np.nan, contents.index).astype(dtype)
        (own,) = contents.find([name])
        values, unread, ambiguous = coding.read(contents, own)
        if unread.any():
            raise InputError(f"{name}: {contents.first_cell(own, unread)}, {coding.expected}")
        if ambiguous.any():
            place = contents.first_cell(own, ambiguous)
            raise InputError(
                f"{name}: {place}, which can be read in two ways. Give it as a number."
            )
        usual = self.plausible.get(name)
        if usual and (is_far := (values < usual.low) | (values > usual.high)).any():
            warnings.warn(
                f"{name}: {contents.first_cell(own, is_far)}, far outside the range that the model "
                f"was fitted to, which is about {usual.described}. Is it in another unit?",
                Suspect,
                stacklevel=2,
            )
        return values


class FittedModel(ModelPipeline):
    """The pipeline that `compare` scores, fitted to all of a table. `simstudy.fit` makes it.

    Its methods take rows as the table held them: a DataFrame, a file, or a dict for one patient.
    Names and levels match whatever their case and spacing, and other columns are ignored. By
    default, a row with missing values gets the mean of its predictions over draws of them. An
    absent column, a level that the table lacked, and a time after its follow-up, or after that of a
    row's stratum, raise `InputError`. A number far outside its range in the table gives a warning.

    After a fit with a landmark, times count from that. After one with `entry`, they count from each
    row's entry if the rows have that column, given no event by then; and otherwise from time 0.

    Examples
    --------
    >>> import simstudy
    >>> model = simstudy.fit("gbsg2", "cox", covariates=["horTh", "pnodes"])
    >>> model.predict_survival({"horTh": "Yes", "pnodes": 3}, [1825]).round(2)
    array([[0.6]])
    """

    _reader: RowReader | None = None
    _horizons: tuple[float, ...] = ()
    _time_unit: str | None = None
    _clock = ""  # what its equation's times mean
    _first_entry = 0.0

    @classmethod
    def keep(
        cls,
        fitted: ModelPipeline,
        reader: RowReader,
        horizons: Sequence[float],
        summary: DataSummary,
        first_entry: float = 0.0,
    ) -> Self:
        """Any training rows that the steps hold for later are let go."""
        model = cls(fitted.steps)
        model._names = fitted._names
        if fitted.conditioning:
            model.conditioning = fitted.conditioning._replace(most_times=_MOST_TIMES)
        model._first_entry = first_entry
        model._reader = reader
        model._horizons = tuple(horizons)
        model._time_unit, model._clock = summary.time_unit, summary.clock
        model.forget_rows()
        return model

    def fit(self, X: Any, y: Any, groups: NDArray | None = None) -> Self:
        """Fit again, as a plain pipeline that knows nothing of the first table."""
        self._reader = self.conditioning = None
        self._clock = ""
        self._first_entry = 0.0
        return super().fit(X, y, groups)

    def effects(self) -> Effects:
        """The coefficient of each term that has a single one, with its uncertainty.

        It is a log hazard ratio, a log odds ratio, or a difference in means. With missing values
        it is pooled by Rubin's rules, and is still the coefficient of `equation` and of every
        prediction. If rows share a `group`, its standard error is the sandwich over the groups.

        Returns
        -------
        dict of str to Effect
            By term, such as "age" or "stage[III]". Each is a named tuple of `estimate`,
            `std_error` and `df`, and has `lower`, `upper` and `p_value`. A covariate in a product
            is left out, and a model with no standard errors, such as a forest, has none.

        Examples
        --------
        >>> import simstudy
        >>> effect = simstudy.fit("gbsg2", "cox", covariates=["horTh"]).effects()["horTh[yes]"]
        >>> round(effect.estimate, 3), round(effect.std_error, 3)
        (-0.364, 0.125)
        """
        return super().effects()

    def equation(self, times: ArrayLike | None = None) -> Equation:
        """The whole equation of a regression, from which anyone can recompute its predictions.

        Under competing risks, Fine-Gray regression has one, and a model for each cause has none.

        Parameters
        ----------
        times : list of float, optional
            For a time to an event, those at which to give the baseline. By default, the horizon of
            `compare`.

        Returns
        -------
        Equation
            Print it for a paper.
        """
        times = self._known(self._horizons if times is None else times)
        return equation_of(self, times, self._time_unit, self._clock)

    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        """Each row's risk, and its probabilities if the model gives any, in one pass."""
        with _without_guessing():
            return super().predictions(X, self._known(times, X))

    def predict(self, X: Any) -> NDArray:
        """For survival each row's risk score, and for a binary outcome its class."""
        with _without_guessing():
            return super().predict(X)

    @available_if(delegate_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray:
        """The probability of each class: rows by two."""
        with _without_guessing():
            return super().predict_proba(X)

    @available_if(delegate_has("predict_survival"))
    def predict_survival(self, X: Any, times: ArrayLike) -> NDArray:
        """The probability of no event by each time: rows by times."""
        with _without_guessing():
            return super().predict_survival(X, self._known(times, X))

    @available_if(delegate_has("predict_cumulative_incidence"))
    def predict_cumulative_incidence(self, X: Any, times: ArrayLike) -> NDArray:
        """Under competing risks, the risk of the event of interest by each time: rows by times."""
        with _without_guessing():
            return super().predict_cumulative_incidence(X, self._known(times, X))

    def _known(self, times: ArrayLike, X: Any = None) -> NDArray:
        """The times, unless the table's follow-up ends before one, or that of a row's stratum."""
        times = check_times(times)
        if self._first_entry and len(times):
            self._require_entered(X, times)
        if hasattr(self, "unique_times_") and not self.extrapolates:
            last = self.unique_times_[-1]
            if times.max(initial=0) > last * (1 + ROUNDING):
                raise InputError(
                    f"the model cannot know time {times.max():g}, since its table's follow-up ends "
                    f"at {last:.4g}"
                )
            if X is not None and len(times):
                self._require_strata_followed(X, times.max())
        return times

    def _quietly_read(self, X: Any) -> pd.DataFrame:
        with warnings.catch_warnings(action="ignore", category=Suspect):  # the rows are read again
            return self._rows(X)

    def _require_entered(self, X: Any, times: NDArray) -> None:
        """On the scale of age, a ten-year risk from birth would be a plausible nothing."""
        rows = None if X is None else self._quietly_read(X)
        entry = 0 if rows is None else np.min(rows.get(ENTRY, 0))
        earliest = entry + times[times > 0].min(initial=np.inf)
        if self._reader and earliest <= self._first_entry:
            raise InputError(
                f"the model cannot know time {earliest:g}, since nobody in its table is "
                f"followed before about {self._first_entry:.2g}. For times that count from each "
                f"patient's entry, give the rows their {self._reader.entry}."
            )

    def _require_strata_followed(self, X: Any, time: float) -> None:
        rows = self._quietly_read(X)
        ends = np.atleast_1d(self._follow_up_ends(rows))
        if (is_short := time > ends * (1 + ROUNDING)).any():
            row = int(is_short.argmax())
            end = f"the follow-up of its stratum ends at {ends[row]:.4g}"
            if ENTRY in rows.columns:
                end = f"the table's follow-up ends {max(ends[row], 0):.4g} after its entry"
            raise InputError(f"the model cannot know time {time:g} for row {row + 1}, since {end}")

    def _rows(self, X: Any) -> pd.DataFrame:
        return super()._rows(X if self._reader is None else self._reader.read(X))


@contextmanager
def _without_guessing() -> Iterator[None]:
    """In a fold, an unseen level or stratum counts as the commonest. A patient's must not."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "a new (level|stratum) of", Note)
        try:
            yield
        except Note as note:
            what = str(note).partition(" counts as")[0]
            raise InputError(f"the rows have {what}, to which the model was not fitted") from None
