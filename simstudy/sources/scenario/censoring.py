"""How follow-up ends without an event: by dropout, or because the study closes."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainValidator

from simstudy.core import wording
from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.spec import NonNegative, Number, Positive, Spec, Whole
from simstudy.outcomes.sample import Schema
from simstudy.sources.description import Design, as_text, settings, share_text, worded
from simstudy.sources.facts import EXCLUSIVE_IN_CENSORING
from simstudy.sources.scenario import formula
from simstudy.sources.scenario.covariates import CovariateValues
from simstudy.sources.scenario.dropout import AT_UNIT_RATE, DROPOUTS, Dropout
from simstudy.sources.scenario.formula import Formula
from simstudy.sources.scenario.visits import Visits
from simstudy.sources.simulator import fixed_streams
from simstudy.sources.source import TrueValue

# A hidden covariate. Unlike a sample's `ENTRY`, no prediction counts from it.
ENTERS_AT = "(enters at)"


class Strata(Spec):
    """An end of follow-up for each level of a categorical covariate, or for "0" and "1"."""

    by: str
    ends: dict[str, Positive]


def _follow_up(value: Any) -> float | Strata:
    if isinstance(value, Strata | Mapping):
        return Strata(**dict(value))
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (is_number and 0 < value < 1e300):
        raise InputError(
            'should be a time greater than 0, or { by = "centre", ends = { A = 5, B = 3 } }'
        )
    return float(value)


class Lost(Spec):
    """The share of patients who would be lost to follow-up by a time, were there no events."""

    share: Annotated[Number, Field(ge=0, lt=1)]
    by: Positive

    @property
    def rate(self) -> float:
        return float(-np.log1p(-self.share) / self.by)

    @staticmethod
    def describe(design: Design, stored: dict[str, Any]) -> str:
        return f"loss to follow-up was {share_text(stored['share'])} by {design.time(stored['by'])}"


class Censoring(Spec):
    """Patients enter evenly over `accrual`, and the study closes `follow_up` after the last."""

    follow_up: Annotated[float | Strata, PlainValidator(_follow_up)] | None = None
    accrual: NonNegative = 0.0
    stop_at_events: Annotated[Whole, Field(ge=1)] | None = None
    dropout: Annotated[Dropout, PlainValidator(DROPOUTS.parse)] | None = None
    dropout_rate: NonNegative | None = None
    lost: Lost | None = None
    fraction: Annotated[Number, Field(ge=0, lt=1)] | None = None  # censored; solved by dropout
    dropout_risk: Formula | None = None  # the log hazard ratio of dropping out
    visits: Visits | None = None

    exclusive_fields = EXCLUSIVE_IN_CENSORING

    @property
    def longest(self) -> float:
        """The longest that any patient can be followed."""
        if isinstance(self.follow_up, Strata):
            return self.accrual + max(self.follow_up.ends.values())
        return self.accrual + (self.follow_up or np.inf)

    @property
    def max_horizon(self) -> float:
        """The latest time to which some of every kind of patient are followed."""
        end = self.longest
        if isinstance(self.follow_up, Strata):
            end = self.accrual + min(self.follow_up.ends.values())
        return end * (1 - 1e-12) if self.accrual else end  # nobody enters at the very start

    @property
    def depends_on_covariates(self) -> bool:
        return self.dropout_risk is not None or isinstance(self.follow_up, Strata)

    @property
    def closings(self) -> list[float]:
        """The times at which the follow-up of some kind of patient ends for good."""
        if isinstance(self.follow_up, Strata):
            return [self.accrual + end for end in self.follow_up.ends.values()]
        return [self.longest]

    def check(self, schema: Schema, indicators: Collection[str]) -> None:
        formula.check(self.dropout_risk, schema, "dropout_risk")
        if self.dropout:
            with within("dropout"):
                self.dropout.check(np.inf if self.fraction else self.longest)
        if self.dropout_risk and self.lost:
            raise refuse(
                "dropout_risk", "would change the share that is lost. Give a dropout_rate."
            )
        if self.dropout_risk and (self.dropout, self.dropout_rate, self.fraction) == (None,) * 3:
            raise refuse(
                "dropout_risk", "needs a dropout_rate, a dropout or a fraction, or nobody drops out"
            )
        strata = self.follow_up
        if not isinstance(strata, Strata):
            return
        usable = {
            name: schema[name] or ("0", "1")
            for name in schema
            if schema[name] or name in indicators
        }
        if strata.by not in usable:
            hint = suggest(strata.by, usable)
            raise refuse("follow_up.by", f"should be a categorical or Bernoulli covariate. {hint}")
        if set(strata.ends) != set(usable[strata.by]):
            raise refuse(
                "follow_up.ends", f"should have one time for each of {', '.join(usable[strata.by])}"
            )

    def closing_time(self, patients: CovariateValues) -> NDArray | float:
        """When each patient's follow-up is planned to end, counted from the start of accrual."""
        if not isinstance(self.follow_up, Strata):
            return self.longest
        column = patients[self.follow_up.by]
        levels = getattr(column, "categories", ("0", "1"))
        ends = np.array([self.follow_up.ends[level] for level in levels])
        return self.accrual + ends[np.asarray(getattr(column, "codes", column), dtype=int)]


def describe_censoring(design: Design) -> Iterator[str]:
    """The sentence on how follow-up ended."""
    if not isinstance(design.fields.get("censoring"), dict):
        return
    scheme = {name: each for name, each in design.fields.pop("censoring").items() if each}
    ends = list(_describe_closing(design, scheme))
    dropout = list(_describe_dropout(design, scheme))
    visits = scheme.pop("visits", None)
    dropout += [f"{name} was {settings(value)}" for name, value in scheme.items()]
    none = "no patient dropped out" if ends else "no patient was censored"
    yield f"{wording.capitalised(wording.clauses([*ends, *(dropout or [none])]))}."
    if isinstance(visits, dict):
        jitter = f", give or take up to {as_text(visits['jitter'])}" if visits.get("jitter") else ""
        yield (
            f"Events were seen only at visits, every {design.duration(visits['every'])}{jitter}."
            + " Test patients' times were exact." * design.facts.has_test_data
        )
    elif visits:
        yield f"Events were seen only at visits, with {visits}."


def _describe_closing(design: Design, scheme: dict[str, Any]) -> Iterator[str]:
    """Clauses on accrual and the end of the study, whose fields it takes from `scheme`."""
    if accrual := scheme.pop("accrual", None):
        yield f"patients entered evenly over {design.duration(accrual)}"
    after = "after the last entry" if accrual else "after entry"
    if isinstance(follow_up := scheme.pop("follow_up", None), dict):
        yield f"follow-up ended by stratum {after} ({settings(follow_up)})"
    elif follow_up:
        yield f"follow-up ended {design.duration(follow_up)} {after}"
    if events := scheme.pop("stop_at_events", None):
        yield f"the study stopped at {as_text(events)} events"


def _describe_dropout(design: Design, scheme: dict[str, Any]) -> Iterator[str]:
    """Clauses on dropout, whose fields it takes from `scheme`."""
    solved = design.solved("true_dropout_rate")
    at_solved_rate = f"at a rate of {solved} per {design.unit}" if solved else "at a constant rate"
    if rate := scheme.pop("dropout_rate", None):
        yield f"patients dropped out at a rate of {as_text(rate)} per {design.unit}"
    if isinstance(scheme.get("lost"), dict):
        yield f"{Lost.describe(design, scheme.pop('lost'))}, {at_solved_rate}"
    if dropout := scheme.pop("dropout", None):
        yield worded(DROPOUTS, dropout, lambda each: each.describe(), "dropout was {}")
    if fraction := scheme.pop("fraction", None):
        stretch = design.solved("true_dropout_stretch") or "a factor"
        how = f"patients dropped out {at_solved_rate}"
        if dropout:
            how = f"those times were multiplied by {stretch}"
        yield f"{how}, which we solved for so that {share_text(fraction)} were censored"
    if risk := scheme.pop("dropout_risk", None):
        yield f"the log hazard ratio of dropping out was {as_text(risk)}"


@dataclass(frozen=True)
class CensoringLaw:
    """The law of the censoring time given the covariates: a scheme with its targets solved."""

    scheme: Censoring
    # How fast the time of `dropout` runs. So for plain exponential dropout, this is its rate.
    pace: float
    cutoff: float = np.inf  # the calendar time by which `stop_at_events` are expected
    # If follow-up counts from each patient's `ENTERS_AT`: the latest of those times.
    latest_entry: float = 0.0

    @staticmethod
    def as_stated(scheme: Censoring) -> "CensoringLaw":
        if scheme.lost:
            return CensoringLaw(scheme, scheme.lost.rate)
        return CensoringLaw(scheme, 1.0 if scheme.dropout else scheme.dropout_rate or 0.0)

    @property
    def dropout(self) -> Dropout:
        return self.scheme.dropout or AT_UNIT_RATE

    @property
    def longest(self) -> float:
        """The latest time to which any patient can be followed."""
        return self.scheme.longest + self.latest_entry

    def entry_of(self, patients: CovariateValues) -> NDArray | float:
        return patients[ENTERS_AT].clip(0, self.latest_entry) if self.latest_entry else 0.0

    @property
    def ends_for_all(self) -> bool:
        """Whether even a patient who never has the event has a finite follow-up."""
        closes = min(self.scheme.longest, self.cutoff) < np.inf
        return closes or (self.pace > 0 and self.dropout.is_certain)

    def constants(self) -> dict[str, TrueValue]:
        """What a reader needs, besides the scheme, to write the law down."""
        if not self.scheme.dropout:
            return {"true_dropout_rate": TrueValue("Dropout rate", self.pace)}
        if self.scheme.fraction is None:
            return {}
        stretch = 1 / self.pace if self.pace else np.inf
        return {"true_dropout_stretch": TrueValue("Factor on the dropout times", stretch)}

    def _hazard_ratio(self, patients: CovariateValues) -> NDArray | float:
        if self.scheme.dropout_risk is None:
            return 1.0
        risk = formula.evaluate(self.scheme.dropout_risk, patients, "censoring.dropout_risk")
        return np.exp(np.clip(risk, -600, 600))

    def planned(
        self, patients: CovariateValues, accrued: NDArray | float, dropout: NDArray | float
    ) -> NDArray:
        """Censoring times, before any stop at an event. `dropout` is standard exponential."""
        with np.errstate(divide="ignore", over="ignore"):
            leaves = self.dropout.time_of(dropout, self._hazard_ratio(patients)) / self.pace
        closes = self.scheme.closing_time(patients) - accrued
        return self.entry_of(patients) + np.minimum(leaves, closes)

    def chance_followed(self, patients: CovariateValues, time: NDArray) -> NDArray:
        """Each patient's chance of being still uncensored. Patients are the last axis of `time`."""
        if self.latest_entry:
            time = np.maximum(time - self.entry_of(patients), 0)
        left = np.minimum(self.scheme.closing_time(patients), self.cutoff) - time
        open_still = np.clip(left / self.scheme.accrual, 0, 1) if self.scheme.accrual else left >= 0
        with np.errstate(over="ignore"):
            elapsed = self.pace * time
        return open_still * self.dropout.chance_of_staying(elapsed, self._hazard_ratio(patients))

    def chance_recorded(self, patients: CovariateValues, time: NDArray) -> NDArray:
        """That each patient enters, and that their event at this time is in the training data."""
        entry, seen_at = self.entry_of(patients), time
        if visits := self.scheme.visits:
            wait = np.where(time < 1e300, time - entry, 0).clip(min=0)
            following = visits.around(wait, fixed_streams(0, "visits"))[1]
            seen_at = np.maximum(entry + following * (1 - 1e-9), time)
        followed = self.chance_followed(patients, seen_at)
        return followed * (time > entry) if self.latest_entry else followed
