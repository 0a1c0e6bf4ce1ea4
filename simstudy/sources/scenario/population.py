"""The part of a scenario that says who the patients are."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import chain, groupby
from math import gcd
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, PlainValidator

from simstudy.core import wording
from simstudy.core.errors import refuse, require_known, within
from simstudy.core.spec import Label, Whole
from simstudy.outcomes import Outcome
from simstudy.outcomes.sample import Schema
from simstudy.sources.description import Design, as_text, without_blocks, worded
from simstudy.sources.facts import PILOT_SIGNAL, PILOT_TERMS
from simstudy.sources.scenario import formula
from simstudy.sources.scenario import pilot as pilots
from simstudy.sources.scenario.covariates import Covariates, Structure, read_correlation
from simstudy.sources.scenario.entries import Amendment, numbered, one_by_one, read_entry
from simstudy.sources.scenario.marginals import (
    MARGINALS,
    MAX_COVARIATES,
    Allocation,
    Cluster,
    Marginal,
    Normal,
)
from simstudy.sources.scenario.missing import Missing
from simstudy.sources.simulator import Changes, Sampling, Simulator

_SET_THE_SIGNAL = {"linear", "signal", "oracle_c", PILOT_SIGNAL}
_SET_THE_TERMS = {"linear", "nonlinear", "nonlinearity", PILOT_TERMS}
_Pilot = Annotated[Any, PlainValidator(lambda fields: pilots.Pilot.read(fields))]
_CovariateTable = Annotated[Any, PlainValidator(lambda table: pilots.CovariateTable.parse(table))]


class PopulationSpec(Simulator):
    """The fields that give the covariates. `RiskSpec` adds the risk, and `Scenario` the rest."""

    outcome_type: ClassVar[Outcome]  # each outcome has a subclass, with its own further fields
    selected_by: ClassVar[str | None] = None  # an own field that implies the outcome

    test_sampling: Sampling = "random"
    pilot: _Pilot | None = None
    covariates_from: _CovariateTable | None = None
    covariates: Annotated[
        dict[Label, Annotated[Marginal | Amendment, PlainValidator(read_entry)]],
        Field(max_length=MAX_COVARIATES),
        BeforeValidator(numbered),
    ] = Field(default_factory=dict)
    correlation: Annotated[
        Any, BeforeValidator(lambda x: x.tolist() if hasattr(x, "tolist") else x)
    ] = None
    noise: Annotated[Whole, Field(ge=0, le=100_000)] = 0
    missing: dict[Label, Annotated[Missing, PlainValidator(Missing.parse)]] = Field(
        default_factory=dict
    )

    @property
    def table(self) -> "pilots.Pilot | pilots.CovariateTable | None":
        """The table that the covariates are like, if they are not stated."""
        return self.pilot or self.covariates_from

    @cached_property
    def joint(self) -> Covariates:
        if self.table:
            return self.table.covariates_law()
        marginals = self.marginals or {"": Normal(hidden=True)}  # patients are counted by a column
        correlation = (
            0.0 if self.correlation is None else read_correlation(self.correlation, marginals)
        )
        return Covariates(tuple(marginals), tuple(marginals.values()), correlation)

    @cached_property
    def marginals(self) -> dict[str, Marginal]:
        if self.table:
            with within("pilot" if self.pilot else "covariates_from"):
                return dict(zip(self.joint.names, self.joint.marginals, strict=True))
        with within("covariates"):
            return one_by_one(self.covariates)

    @cached_property
    def missing_by_covariate(self) -> dict[str, Missing]:
        """A block's rule holds for each of its covariates that has none of its own."""
        rules = {
            name: rule
            for block, rule in self.missing.items()
            if isinstance(entry := self.covariates.get(block), Marginal)
            for name in entry.members(block)
        }
        rules |= {name: rule for name, rule in self.missing.items() if name in self.columns}
        return {name: rule for name, rule in rules.items() if rule.share}

    @cached_property
    def noise_names(self) -> list[str]:
        return [f"noise{number}" for number in range(1, self.noise + 1)]

    @cached_property
    def named(self) -> Schema:
        """The covariates that formulas may use."""
        usable = self.marginals.keys() - self.identifiers
        return {name: each.categories() for name, each in self.marginals.items() if name in usable}

    @cached_property
    def columns(self) -> Schema:
        seen = {name: x.categories() for name, x in self.marginals.items() if not x.hidden}
        return {**seen, **dict.fromkeys(self.noise_names)}

    @cached_property
    def identifiers(self) -> set[str]:
        return {name for name, each in self.marginals.items() if isinstance(each, Cluster)}

    @cached_property
    def indicators(self) -> set[str]:
        return {name for name, each in self.marginals.items() if each.is_indicator}

    @cached_property
    def continuous_covariates(self) -> set[str]:
        named = (name for name, each in self.marginals.items() if each.is_continuous)
        return {*named, *self.noise_names}

    def check_population(self) -> None:
        if self.pilot and self.pilot.cohort.outcome != self.outcome_type:
            raise refuse(
                "pilot",
                f"has a {self.pilot.cohort.outcome.name} outcome, and the scenario's is "
                f"{self.outcome_type.name}",
            )
        if taken := self.marginals.keys() & {"time", *self.outcome_type.fields, *self.noise_names}:
            raise refuse("covariates", f"the name {min(taken)!r} is taken. Choose another.")
        with within("correlation"):
            self.joint.check()
        with within("covariates"):
            self.joint.check_dependence(self.named)
        if self.joint.changing and not self.outcome_type.prediction_dims:
            raise refuse(
                f"covariates.{min(self.joint.changing)}",
                f"changes with time, and a {self.outcome_type.name} outcome has none",
            )
        for name, rule in self.missing.items():
            if name not in self.covariates:  # which also holds the names of blocks
                require_known("covariate", name, self.columns, "missing")
            with within(f"missing.{name}"):
                formula.check(
                    rule.risk, {**self.named, **dict.fromkeys(self.outcome_type.fields)}, "risk"
                )
        for field in ("n_train", "n_test"):
            self.check_rows(field, getattr(self, field) or 0)

    def with_sampling(self, sampling: Sampling) -> Self:
        return self.replace(test_sampling=sampling)

    def indicator_share(self, covariate: str) -> float | None:
        marginal = self.marginals.get(covariate)
        return marginal.indicator_share if marginal else None

    def allocation(self, covariate: str) -> tuple[int, ...] | None:
        marginal = self.marginals.get(covariate)
        if not isinstance(marginal, Allocation):
            return None
        cluster = self.joint.clusters[marginal.per].size if marginal.per else 1
        return tuple(cluster * each // gcd(*marginal.ratio) for each in marginal.ratio)

    @property
    def has_pilot(self) -> bool:
        return self.pilot is not None

    def variants(self, cell: Self, swept: Collection[str]) -> list[Changes]:
        """A pilot's truth is uncertain, so its signal's 95% limits and its terms are tried."""
        if not self.pilot:
            return [{}]
        stated = {*self.stated(), *(f"pilot.{field}" for field in self.pilot.stated()), *swept}
        variants: list[Changes] = [{}]
        if not stated & _SET_THE_SIGNAL:
            variants = [{PILOT_SIGNAL: each} for each in ("estimate", "lower", "upper")]
        if not stated & _SET_THE_TERMS and cell.pilot and cell.pilot.suggests_terms(type(cell)):
            variants.append({PILOT_TERMS: "selected"})
        return variants


def describe_covariates(design: Design) -> Iterator[str]:
    """Sentences on who the patients were."""
    covariates = design.fields.pop("covariates", {})
    correlation = design.fields.pop("correlation", None)
    if randomisation := design.facts.in_numbers.get("randomisation"):
        yield randomisation
    if design.fields.pop("pilot", None) and (pilot := design.facts.cohort):
        rows, events = pilot.first_rows or (pilot.rows, pilot.events)
        with_events = f" with {events:,} events" if events else ""
        yield (
            f"Patients were modelled on the pilot {pilot.table}, of {rows:,} patients{with_events} "
            f"and {wording.count_in_words(len(pilot.covariates), 'covariate')}, to which all that "
            "we did not state was fitted."
        )
    elif design.fields.pop("covariates_from", None) and (table := design.facts.covariates_from):
        rows = table.first_rows.rows if table.first_rows else table.rows
        described = wording.listed(f"{name} ({kind})" for name, kind, _ in table.covariates)
        yield (
            f"The covariates were {described}, drawn from a Gaussian copula that was fitted to "
            f"the {rows:,} patients of {table.table}."
        )
        if table.where:
            yield f"We used only its rows where {table.where}."
        yield from (f"We left out {name}: {reason}." for name, reason in table.left_out)
    elif randomisation and isinstance(covariates, dict) and len(covariates) == 1:
        pass
    elif not covariates:
        yield "Patients had no covariates."
    elif isinstance(covariates, dict):
        yield _describe_marginals(design, without_blocks(covariates), bool(correlation))
    elif all(isinstance(each, int) for each in getattr(covariates, "levels", [covariates])):
        yield f"Each patient had {as_text(covariates)} standard normal covariates."
    else:
        yield f"The covariates were {covariates}."
    if isinstance(correlation, dict) and isinstance(correlation.get("kind"), str):
        correlation = Structure.model_construct(**correlation).describe()
    if correlation:
        yield f"A Gaussian copula joined them, with a correlation of {as_text(correlation)}."
    if noise := design.fields.pop("noise", None):
        noun = wording.plural(noise, "covariate")
        yield f"The models also saw {as_text(noise)} standard normal {noun} with no effect."


def _describe_marginals(design: Design, covariates: dict[str, Any], are_correlated: bool) -> str:
    """Neighbours with one distribution are described together."""
    fields = (each.items() for each in covariates.values() if isinstance(each, dict))
    are_correlated |= any(
        name == "per" or (name != "kind" and type(value) is str)
        for name, value in chain.from_iterable(fields)
    )
    noun = "covariate" if are_correlated or len(covariates) == 1 else "independent covariate"
    opening = f"Each patient had {wording.count_in_words(len(covariates), noun)}:"
    groups = []
    for stored, group in groupby(covariates, key=covariates.__getitem__):
        names = list(group)
        stem = names[0].removesuffix("1")
        subject = f"{wording.listed(names)} {'was' if len(names) == 1 else 'were'}"
        if isinstance(stored, dict) and "count" in stored:  # which is swept
            opening = f"Among each patient's {noun}s,"
            subject = f"the {stored['count']} of the block {wording.listed(names)} were"
        elif len(names) > 3 and names == [f"{stem}{at + 1}" for at in range(len(names))]:
            subject = f"{names[0]} to {names[-1]} were"
        groups.append(f"{subject} {worded(MARGINALS, stored, Marginal.describe_whole)}")
    return f"{opening} {'; '.join(groups)}."
