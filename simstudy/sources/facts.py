"""What a source declares about itself. It is stored with the results, as their `source`."""

from collections.abc import Container, Hashable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from simstudy.core import wording
from simstudy.core.wording import level
from simstudy.outcomes import Words
from simstudy.outcomes.replicate import ValidationKind

POOL = "(rarer levels)"  # the level that stands for those which too few patients have

# What a reader of a stored study must know of a scenario's fields, with no scenario at hand.
# Groups of fields that set the same thing, so that sweeping one displaces the others.
EXCLUSIVE_IN_SCENARIO = (
    ("n_train", "events"),
    ("signal", "oracle_c"),
    ("pilot", "covariates_from", "covariates"),
    ("pilot", "covariates_from", "correlation"),
)
EXCLUSIVE_IN_CENSORING = (
    ("dropout_rate", "fraction", "lost"),
    ("dropout_rate", "dropout", "lost"),
    ("stop_at_events", "fraction"),
)

# The fields that a plan's sensitivity analyses set.
PILOT_SIGNAL = "pilot.signal"
PILOT_TERMS = "pilot.terms"


class Covariate(NamedTuple):
    name: str
    description: str
    missing: int | None  # rows; None if they are too few to state


class Remark(NamedTuple):
    column: str
    reason: str


class Grouping(NamedTuple):
    column: str
    patients: int


class CompetingEvents(NamedTuple):
    values: str  # which of the status's they are
    rows: int


class Counts(NamedTuple):
    rows: int
    events: int


class Periods(BaseModel, frozen=True):
    """Of a table whose horizons count from each patient's entry, or from a landmark."""

    entry: str | None  # the column
    landmark: float | None
    rows: int  # of the whole table, which may have several for each patient
    patients: int
    has_gaps: bool  # between some patient's rows
    risk_set_empties: bool

    @property
    def clock(self) -> str:
        """What an equation's times mean."""
        if self.landmark:
            return (
                f"Time counts from the landmark of {level(self.landmark)}, for a patient who is "
                "still at risk then."
            )
        return (
            "Time is on the table's own clock. If R(t) is the risk above, then a patient who\n"
            "enters at time e has a risk by time t of (R(t) - R(e)) / (1 - R(e))."
        )


class DataSummary(BaseModel, frozen=True):
    """What was understood of a table, in counts and names only."""

    table: str
    rows: int
    events: int | None  # None for an outcome that has no event
    event: str  # which values of the status are the event, or else the outcome's column
    time: str | None  # where follow-up comes from
    without_outcome: int  # rows left out
    group: Grouping | None  # if some patients have several rows
    covariates: list[Covariate]
    left_out: list[Remark]
    suspect: list[Remark]  # covariates that were kept in spite of a doubt
    first_rows: Counts | None = None  # if only each patient's first row is used
    other_events: str | None = None  # what ends follow-up and counts as censoring, but may not be
    competing: CompetingEvents | None = None
    where: str | None = None  # the conditions that chose the rows
    at_limit: dict[str, int | None] = {}  # rows with a limit as the value; None if too few to state
    pooled: list[str] = []  # factors that had rare levels
    encoding: str | None = None  # if it was detected, and is not Unicode
    extra_headers: int = 0
    periods: Periods | None = None
    time_unit: str | None = None  # as the user stated it, or days between dates

    @property
    def clock(self) -> str:
        """What an equation's times mean, unless they simply count from the start."""
        return self.periods.clock if self.periods else ""

    @property
    def has_missing(self) -> bool:
        return any(covariate.missing != 0 for covariate in self.covariates)


class Caveat(BaseModel, frozen=True):
    """Something that a reader must know before trusting some of the numbers."""

    text: str
    about: str | None = None  # the variable or dimension of the results that it concerns, or all
    prominent: bool = True  # whether it belongs among the findings, or only with the design


class Characteristic(NamedTuple):
    """A row of the case mix."""

    name: str
    cells: list[str]  # one for each cohort
    difference: float | None = None  # standardised: the second cohort's less the first's


class Validation(BaseModel, frozen=True):
    """How fitted models were validated, if each measure has an interval over patients."""

    kind: ValidationKind
    description: str  # such as "200 bootstrap samples"
    test: DataSummary | None = None  # what was read from a second table
    case_mix: list[Characteristic] = []


class EstimandFacts(BaseModel, frozen=True):
    phrase: str  # within a sentence: "the log hazard ratio of arm"
    benefit: Literal["lower", "higher"] = "lower"
    has_null: bool = True  # whether zero means no effect
    term: str | None = None  # if it is a term's coefficient, given the other covariates
    is_stated: bool = False  # whether its truth is the user's, and was not computed

    @property
    def is_coefficient(self) -> bool:
        return self.term is not None


class SourceFacts(BaseModel, frozen=True):
    """All that analyses and reports may know of where the data came from."""

    section: str  # of the study file, which states the source
    outcome: str
    words: Words
    has_true_predictions: bool
    has_true_estimands: bool
    draws_at_any_size: bool
    has_test_data: bool = True
    estimands: dict[str, EstimandFacts] = {}  # formats 1 and 2 had only coefficients, and no facts
    unknown_effect: str = "is not one constant"  # why a coefficient can lack a truth
    predictors: int | None = None  # the number of covariates that models see
    description: list[str] = []  # sentences on the patients who were simulated, and their outcomes
    in_numbers: dict[str, str] = {}  # of a plan: words in place of its formulas, by part
    sample_sizes: str = ""  # a sentence on how many were drawn
    method: str  # a paragraph on how the replicates were made
    time_unit: str | None = None  # in the plural, such as "years"
    resampling: str | None = None  # the scheme's name, if the replicates are splits of one table
    independent_rows: bool = True  # false if a patient may have several rows in one test set
    df: int | None = None  # of Student's t, if the results hold intervals over a table's patients
    censoring_weights: str | None = None  # those that were stated, or chosen for a table
    caveats: list[Caveat] = []
    cohort: DataSummary | None = None  # what was read from a table
    covariates_from: DataSummary | None = None  # what was read from a table that has no outcome
    validation: Validation | None = None
    fitted: dict[str, Any] = {}  # the fields that were fitted to that table, as a file holds them

    def time(self, value: float) -> str:
        """A moment: "3 years", or without a unit "time 3"."""
        amount = wording.level(value)
        if not self.time_unit:
            return f"time {amount}"
        return f"{amount} {self.time_unit.removesuffix('s') if value == 1 else self.time_unit}"

    def caveats_about(self, names: Container[Hashable]) -> list[str]:
        """Those for the findings of results that have these variables and dimensions."""
        prominent = (each for each in self.caveats if each.prominent)
        return [each.text for each in prominent if each.about is None or each.about in names]
