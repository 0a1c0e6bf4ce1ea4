"""The sentence that says what a study compared, and on what."""

import numpy as np
import xarray as xr

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.tables.names import Names

_MOST_NAMED = 7


def lead(results: xr.Dataset) -> str:
    names = Names.of(results)
    facts = about.facts_of(results)
    models = about.contenders(results) or about.models(results)
    who = names.listed(models) if len(models) <= _MOST_NAMED else f"{len(models)} models"
    start = f"We {'compared' if len(models) > 1 else 'assessed'} {who}"
    replicates = results.sizes["replicate"]
    if facts.knows_truth:
        data = f"in {wording.count(replicates, 'simulated data set')}{_training_size(results)}"
    elif facts.cohort:
        rows = facts.cohort.rows
        events = facts.cohort.events
        size = f"{wording.count(rows, 'row')}, {wording.count(events, 'event')}"
        scheme = f", by {facts.resampling}" if facts.resampling else ""
        data = f"on {facts.cohort.table} ({size}){scheme}"
    else:
        data = f"in {wording.count(replicates, 'replicate')}"
    return f"{start} {data}{_scenarios(results, names)}."


def _training_size(results: xr.Dataset) -> str:
    rows = results["train_rows"].mean()
    if set(about.sizes(results)) & set(about.varied(results)) or rows.isnull():
        return ""
    rows, events = (results[each].mean("replicate") for each in ("train_rows", "train_events"))
    return f" of {wording.span(rows, 0)} patients ({wording.span(events, 0)} events on average)"


def _scenarios(results: xr.Dataset, names: Names) -> str:
    fields = about.varied(results)
    if not fields:
        return ""
    cells = int(np.prod([results.sizes[each] for each in fields]))
    total = wording.count_in_words(cells, "scenario")
    if fields == ["cell"]:
        return f" for each of {total}"
    parts = []
    for field in fields:
        levels = results[field].values
        noun = names.field(field).noun
        meaning = names.field(field).meaning
        part = f"the {noun} ({meaning})" if meaning else f"the {noun}"
        if about.is_numeric(results, field):
            reach = f"{wording.level(levels.min())} to {wording.level(levels.max())}"
            is_unit = names.field(field).template.startswith("{}") or names.field(field).is_time
            amount = names.amount(field, reach).replace(f"{noun} ", "", 1)
            part += f" from {amount if is_unit else reach}"
        parts.append(part)
    return f" for each of {total} that vary {wording.listed(parts)}"
