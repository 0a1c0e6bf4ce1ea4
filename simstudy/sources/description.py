"""The means by which a source puts itself into words, for every report.

A source is described from the plain fields that a run stores. So the same words can be found for a
stored run, whose tables and functions may be gone.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from simstudy.core import wording
from simstudy.core.spec import Registry, Spec, excluded_by
from simstudy.sources.facts import EXCLUSIVE_IN_CENSORING, EXCLUSIVE_IN_SCENARIO, SourceFacts

if TYPE_CHECKING:
    import xarray as xr

_MOST_LEVELS = 12  # that a sentence lists
S = TypeVar("S", bound=Spec)


class Swept(str):
    """In place of a field's value, all the values that a sweep gives it."""

    levels: Sequence[Any] = ()


OF_CHANGING_ROWS = "A model that was fitted to changing values used only the complete rows."


class Design:
    """A study's source, whose `fields` are taken away one by one as they are put into words.

    `results` hold the true values. Without them the description is the brief one of a protocol,
    which leaves out every constant that was solved for, or fitted to a pilot.
    """

    def __init__(
        self, facts: SourceFacts, study: Mapping[str, Any], results: "xr.Dataset | None"
    ) -> None:
        self.facts = facts
        self.is_brief = results is None
        known = facts.model_copy(update={"fitted": {}}) if self.is_brief else facts
        self.fields = stated_fields(study, known)
        self.all_fields = deepcopy(self.fields)
        self.has_exceptions = any(
            not is_always_set(study, path) or "pilot" in path.split(".")
            for path in swept_values(study)
        )
        self._results: Mapping[Any, xr.DataArray] = {} if results is None else results

    def take(self, name: str, if_fitted: str = "") -> str:
        """A field as text. An absent one is "", or `if_fitted` if it was left to a pilot."""
        value = self.fields.pop(name, None)
        if value is None:
            return if_fitted if name in self.facts.fitted else ""
        return as_text(value)

    def true_values(self, name: str, test: bool = False) -> "xr.DataArray | None":
        """A true value in each cell's training or test population, if the results hold it."""
        in_test = self._results.get(name)
        in_training = self._results.get(name.replace("true_", "true_training_", 1))
        if test or in_training is None:
            return in_test
        return in_training if in_test is None else in_training.fillna(in_test)

    def solved(self, name: str, test: bool = False) -> str:
        """A true value as text, or its range over the cells; "" if the results lack it."""
        if (values := self.true_values(name, test)) is None:
            return ""
        ends = (wording.rounded(round(each.item(), 8)) for each in (values.min(), values.max()))
        return " to ".join(dict.fromkeys(ends))

    def sizes(self, training: str, how_tested: str = "") -> str:
        """The sentence on how many were drawn. `training` is such as "400 patients"."""
        tested = self.take("n_test")
        if not self.facts.has_test_data:
            return f"A data set had {training}."
        return f"A training set had {training}, and a test set {tested}{how_tested}."

    @property
    def unit(self) -> str:
        """The unit of time, in the singular."""
        unit = self.facts.time_unit or "time units"
        return unit.removesuffix("s") if len(unit) > 3 else unit

    def duration(self, value: Any) -> str:
        """Such as "2 years"; or in a protocol, "two years"."""
        amount = wording.level(value)
        text = f"{amount} {self.unit if amount == '1' else self.facts.time_unit or 'time units'}"
        return spelt_out(text, self.facts.time_unit) if self.is_brief else text

    def time(self, value: Any) -> str:
        """A moment: "3 years", or without a unit "time 3"."""
        return self.duration(value) if self.facts.time_unit else f"time {wording.level(value)}"


def filled(template: str, part: Spec, **further: str) -> str:
    """A template with a part's fields in place of their names."""
    return template.format(**further, **{name: as_text(each) for name, each in part})


def worded(kinds: Registry[S], table: Any, words: Callable[[S], str], otherwise: str = "{}") -> str:
    """A stored part, such as a baseline, in the `words` of its class. Its fields may be `Swept`.

    A table of no known kind is shown as it was stated, in the template `otherwise`.
    """
    if isinstance(table, Swept):
        texts = (worded(kinds, each, words, otherwise) for each in table.levels)
        return one_of(list(dict.fromkeys(texts)))
    fields = table if isinstance(table, dict) else {"kind": table}
    if kind := kinds.kinds.get(str(fields.get("kind")).strip().lower()):
        part = kind.model_construct(**fields)
        if all(hasattr(part, name) for name in kind.model_fields):
            return words(part)
    return otherwise.format(settings(table))


# The fields of a stored study


def stated_fields(study: Mapping[str, Any], facts: SourceFacts) -> dict[str, Any]:
    """The source's fields, with those fitted to a pilot, and with the sweep's values put in."""
    fields = deepcopy(facts.fitted | study[facts.section])
    # A field goes before a model of the same name. Only `test` can be swept and yet be unstated.
    of_models = {"models", *study["models"]} - {*fields, "test"}
    for path, values in swept_values(study).items():
        *parents, name = path.removeprefix(f"{facts.section}.").split(".")
        if (parents and parents[0] in of_models) or not is_always_set(study, path):
            continue
        table = fields
        for parent in parents:
            table = table.setdefault(parent, {}) if isinstance(table, dict) else table
        if isinstance(table, dict):
            exclusive = EXCLUSIVE_IN_CENSORING if parents else EXCLUSIVE_IN_SCENARIO
            for displaced in excluded_by({name}, exclusive):
                table.pop(displaced, None)
            table[name] = all_of(values)
    return fields


def swept_values(study: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values that a sweep gives to each field, by its path."""
    if isinstance(study["sweep"], dict):
        return study["sweep"]
    values: dict[str, list[Any]] = {}
    for cell in study["sweep"]:
        for path, value in cell.items():
            if path != "label":
                values.setdefault(path, []).append(value)
    return values


def is_always_set(study: Mapping[str, Any], path: str) -> bool:
    """Whether every cell of the sweep sets a swept field."""
    return isinstance(study["sweep"], dict) or all(path in cell for cell in study["sweep"])


def all_of(values: list[Any]) -> Any:
    """The one value that a sweep gives a field, or else a `Swept`."""
    distinct = {settings(value): value for value in values}
    if len(distinct) == 1:
        return deepcopy(values[0])
    swept = Swept(one_of(list(distinct)))
    swept.levels = list(distinct.values())
    return swept


def without_blocks(covariates: dict[str, Any]) -> dict[str, Any]:
    """Stated covariates with each block as its members, unless its count is swept."""
    members: dict[str, Any] = {}
    for name, marginal in covariates.items():
        if isinstance(marginal, dict) and isinstance(count := marginal.get("count"), int):
            shared = {key: each for key, each in marginal.items() if key != "count"}
            for member in (f"{name}{number + 1}" for number in range(count)):
                own = covariates.get(member, {})
                members[member] = (
                    shared | own if isinstance(own, dict) and "kind" not in own else own
                )
        else:
            members.setdefault(name, marginal)
    return members


# Values as text


def settings(value: Any) -> str:
    """Nested tables and lists, on one line."""
    if isinstance(value, list):
        return "[" + ", ".join(map(settings, value)) + "]"
    if not isinstance(value, dict):
        return wording.level(value).replace(",", "") if not isinstance(value, str) else value
    parts = [
        f"{key} = ({settings(each)})" if isinstance(each, dict) else f"{key} = {settings(each)}"
        for key, each in value.items()
        if key != "kind"
    ]
    if "kind" not in value:
        return ", ".join(parts)
    return f"{value['kind']} ({', '.join(parts)})" if parts else str(value["kind"])


def as_text(value: Any) -> str:
    """A field's value, as a sentence holds it."""
    if isinstance(value, Swept) and all(isinstance(each, int) for each in value.levels):
        return one_of([as_text(each) for each in value.levels])
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        return wording.listed(map(as_text, value)) if value else "none"
    if isinstance(value, float):
        return f"{value:,.6g}"
    return wording.level(value) if isinstance(value, int) else settings(value)


def share_text(value: Any) -> str:
    """A stated share, as a percentage."""
    if isinstance(value, Swept):
        return one_of([share_text(each) for each in value.levels])
    return f"{100 * value:.3g}%" if isinstance(value, int | float) else settings(value)


def percent_span(shares: Any) -> str:
    """The range of some shares, such as "45% to 46%"."""
    return wording.span(100 * np.asarray(shares), 0).replace(" to ", "% to ") + "%"


def one_of(texts: list[str], last_word: str = "or") -> str:
    if len(texts) > _MOST_LEVELS:
        return f"{len(texts):,} values from {texts[0]} to {texts[-1]}"
    return wording.listed(texts, last_word)


def spelt_out(duration: str, time_unit: str | None) -> str:
    """A duration such as "2 years" as "two years", if it is whole and its unit may be English."""
    amount, _, unit = duration.partition(" ")
    if amount.isdecimal() and amount != "0" and time_unit and time_unit.isascii():
        return f"{wording.in_words(int(amount))} {unit}"
    return duration
