"""The whole mechanism, in the order in which a patient is simulated."""

from collections.abc import Iterator

import xarray as xr

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report.statements import has_exceptions
from simstudy.report.study.mechanism import departures
from simstudy.report.study.mechanism.censoring import censoring_sentences
from simstudy.report.study.mechanism.covariates import covariate_sentences
from simstudy.report.study.mechanism.design import Design, range_of
from simstudy.report.study.mechanism.events import (
    competing_sentences,
    event_sentences,
    risk_sentences,
)
from simstudy.tables.specification import settings

_FATES = {"true_competing": "had the competing event", "true_censored": "were censored"}
_SAMPLING = {
    "random": "",
    "quasi": ", drawn quasi-randomly",
    "expected": "",  # which the source's own method describes
}


def mechanism_sentences(results: xr.Dataset) -> Iterator[str]:
    """Each part takes the fields that it describes. Any that are left get a plain sentence."""
    design = Design(results)
    if has_exceptions(about.study_of(results)):
        yield "Except where a scenario changed it, the design was as follows."
    for name in ("outcome", "time_unit"):
        design.fields.pop(name, None)
    yield from covariate_sentences(design)
    yield from risk_sentences(design)
    if factor := design.take("signal_factor"):
        yield f"Each score's distance from the mean score was then multiplied by {factor}."
    yield from event_sentences(design)
    yield from competing_sentences(design)
    yield from censoring_sentences(design)
    yield from departures.parameter_sentences(design.fields.pop("parameters", None))
    yield from departures.missing_sentences(design.fields.pop("missing", None))
    yield from _sizes(design)
    yield from _implied(design, design.truths, "As a result")
    if test := design.fields.pop("test", None):
        yield from departures.transport_sentences(test)
        yield from _implied(design, design.in_test, "There")
    for name, value in design.fields.items():
        if value:
            yield f"The field {name} was {settings(value)}."


def _sizes(design: Design) -> Iterator[str]:
    rows, events = (
        wording.span(design.results[name].mean("replicate"), 0)
        for name in ("train_rows", "train_events")
    )
    stated_rows = design.take("n_train")
    if stated_events := design.take("events"):
        training = f"enough patients to expect {stated_events} events ({rows} patients)"
    else:
        training = f"{stated_rows or rows} patients ({events} events on average)"
    sampling = design.fields.get("test_sampling")
    how = _SAMPLING[design.fields.pop("test_sampling")] if sampling in _SAMPLING else ""
    yield f"A training set had {training}, and a test set {design.take('n_test')}{how}."


def _implied(design: Design, truths: xr.Dataset, opening: str) -> Iterator[str]:
    parts = []
    if "true_c_index" in truths:
        noun = design.facts.words.concordance
        parts.append(f"the true model's {noun} was {range_of(truths['true_c_index'])}")
    for name, fate in _FATES.items():
        if name in truths:
            shares = wording.span(100 * truths[name], 0).replace(" to ", "% to ")
            parts.append(f"{shares}% of patients {fate}")
    if parts:
        yield f"{opening}, {wording.listed(parts)}."
