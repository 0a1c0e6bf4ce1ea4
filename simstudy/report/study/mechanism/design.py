"""A stored scenario, whose fields are taken one by one as they are put into words."""

from typing import Any

import numpy as np
import xarray as xr

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report.statements import Swept, one_of, stated_fields
from simstudy.tables.names import Names
from simstudy.tables.specification import settings, true_values_of

UNIFORM = "uniform from {low} to {high}"


class Design:
    """`fields` holds those that no sentence has described yet."""

    def __init__(self, results: xr.Dataset) -> None:
        self.results = results
        self.facts = about.facts_of(results)
        self.names = Names.of(results)
        self.fields = stated_fields(about.study_of(results), self.facts)
        self.in_test = true_values_of(results)
        self.truths = _in_training(self.in_test)
        self.per_unit = f" per {self.names.unit}" if self.names.time_unit else ""

    def take(self, name: str) -> str:
        """A field as text; or "" if it is absent, or is a zero that means none."""
        value = self.fields.pop(name, None)
        is_absent = value is None or (not value and name in ("noise", "correlation"))
        return "" if is_absent else as_text(value)

    def solved(self, name: str) -> str:
        """A true value, or its range over the scenarios."""
        return range_of(self.truths[name])


def _in_training(truths: xr.Dataset) -> xr.Dataset:
    """Under their usual names, which in the results are those of the test population."""
    training = {}
    for name, values in truths.items():
        usual = str(name).replace("true_training_", "true_")
        if usual != name:
            training[usual] = values.fillna(truths.get(usual, np.nan))
    return truths.assign(training)


def range_of(values: xr.DataArray) -> str:
    ends = (wording.rounded(round(each.item(), 8)) for each in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(ends))


def as_text(value: Any) -> str:
    if isinstance(value, Swept) and all(isinstance(each, int) for each in value.levels):
        return one_of([as_text(each) for each in value.levels])
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        return wording.listed(map(as_text, value)) if value else "none"
    if isinstance(value, float):
        return f"{value:,.6g}"
    return wording.level(value) if isinstance(value, int) else settings(value)


def filled(templates: dict[str, str], table: dict[str, Any], per_unit: str = "") -> str | None:
    """The template of a table's kind, if it has one that names just the table's fields."""
    fields = {name: as_text(value) for name, value in table.items() if name != "kind"}
    template = templates.get(table.get("kind", ""), "")
    if not template or not all(f"{{{name}}}" in template for name in fields):
        return None
    try:
        return template.format(**fields, per_unit=per_unit)
    except KeyError:
        return None
