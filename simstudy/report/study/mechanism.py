"""The data-generating mechanism in sentences, from whichever fields the stored study has."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import xarray as xr

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report.statements import (
    Swept,
    has_exceptions,
    one_of,
    share_text,
    stated_fields,
    without_blocks,
)
from simstudy.report.study import departures
from simstudy.tables.names import Names
from simstudy.tables.specification import settings, true_values_of

_NEGLIGIBLE = 1e-3  # an intercept that is only the error of integration
_DISTRIBUTIONS = {
    "normal": "normal with mean {mean} and SD {sd}",
    "lognormal": "log-normal with mean {meanlog} and SD {sdlog} on the log scale",
    "uniform": "uniform from {low} to {high}",
    "bernoulli": "binary with probability {p}",
}
_DROPOUTS = {
    "uniform": _DISTRIBUTIONS["uniform"],
    "exponential": "exponential with rate {rate}",
    "weibull": "Weibull with rate {rate} and shape {shape}",
    "gompertz": "Gompertz with rate {rate} and shape {shape}",
    "lognormal": "log-normal with median {median} and log-scale SD {sigma}",
    "loglogistic": "log-logistic with median {median} and shape {shape}",
}
_PROPORTIONAL = ", which the exponential of the risk score multiplied"
_ACCELERATED = ", with time running faster by the exponential of the risk score"
_BASELINES = {
    "exponential": "had a constant baseline hazard of {rate}{per_unit}" + _PROPORTIONAL,
    "weibull": "had a Weibull baseline hazard with rate {rate} and shape {shape}" + _PROPORTIONAL,
    "gompertz": "had a Gompertz baseline hazard with rate {rate} and shape {shape}" + _PROPORTIONAL,
    "piecewise": "had baseline hazards of {rates}, changing at times {breaks}" + _PROPORTIONAL,
    "lognormal": "were log-normal with median {median} and log-scale SD {sigma}" + _ACCELERATED,
    "loglogistic": "were log-logistic with median {median} and shape {shape}" + _ACCELERATED,
}
_FATES = {"true_competing": "had the competing event", "true_censored": "were censored"}
_SAMPLING = {
    "random": "",
    "quasi": ", drawn quasi-randomly",
    "expected": "",  # which the source's own method describes
}


class Mechanism:
    """Each part takes the fields that it describes. Any that are left get a plain sentence."""

    def __init__(self, results: xr.Dataset) -> None:
        self.results = results
        self.facts = about.facts_of(results)
        self.names = Names.of(results)
        self.fields = stated_fields(about.study_of(results), self.facts)
        self.in_test = true_values_of(results)
        self.truths = _in_training(self.in_test)
        self.per_unit = f" per {self.names.unit}" if self.names.time_unit else ""

    def sentences(self) -> Iterator[str]:
        if has_exceptions(about.study_of(self.results)):
            yield "Except where a scenario changed it, the design was as follows."
        for name in ("outcome", "time_unit"):
            self.fields.pop(name, None)
        yield from self._covariates()
        yield from self._risk()
        if factor := self._take("signal_factor"):
            yield f"Each score's distance from the mean score was then multiplied by {factor}."
        yield from self._outcome()
        yield from self._competing()
        yield from self._censoring()
        yield from departures.parameter_sentences(self.fields.pop("parameters", None))
        yield from departures.missing_sentences(self.fields.pop("missing", None))
        yield from self._sizes()
        yield from self._implied(self.truths, "As a result")
        if test := self.fields.pop("test", None):
            yield from departures.transport_sentences(test)
            yield from self._implied(self.in_test, "There")
        for name, value in self.fields.items():
            if value:
                yield f"The field {name} was {settings(value)}."

    def _take(self, name: str) -> str:
        """A field as text; or "" if it is absent, or is a zero that means none."""
        value = self.fields.pop(name, None)
        is_absent = value is None or (not value and name in ("noise", "correlation"))
        return "" if is_absent else _text(value)

    def _solved(self, name: str) -> str:
        """A true value, or its range over the scenarios."""
        return _range_of(self.truths[name])

    def _covariates(self) -> Iterator[str]:
        covariates = self.fields.pop("covariates", {})
        correlation = self._take("correlation")
        if self.fields.pop("pilot", None) and (pilot := self.facts.cohort):
            rows, events = pilot.first_rows or (pilot.rows, pilot.events)
            yield (
                f"Patients were modelled on the pilot {pilot.table}, of {rows:,} patients with "
                f"{events:,} events, to which all that we did not state was fitted."
            )
        elif self.fields.pop("covariates_from", None) and (table := self.facts.covariates_from):
            rows = table.first_rows.rows if table.first_rows else table.rows
            described = wording.listed(f"{name} ({kind})" for name, kind, _ in table.covariates)
            yield (
                f"The covariates were {described}, drawn from a Gaussian copula that was fitted to "
                f"the {rows:,} patients of {table.table}."
            )
            yield from (f"We left out {name}: {reason}." for name, reason in table.left_out)
        elif isinstance(covariates, dict):
            covariates = without_blocks(covariates)
            kind = "covariate" if correlation or len(covariates) == 1 else "independent covariate"
            groups = "; ".join(_groups(covariates))
            if any(isinstance(each, dict) and "count" in each for each in covariates.values()):
                yield f"Among each patient's {kind}s, {groups}."
            else:
                yield f"Each patient had {wording.count_in_words(len(covariates), kind)}: {groups}."
        else:
            yield f"The covariates were {covariates}."
        if correlation:
            yield f"A Gaussian copula joined them, with a correlation of {correlation}."
        if noise := self._take("noise"):
            noun = "covariate" if noise == "1" else "covariates"
            yield f"The models also saw {noise} standard normal {noun} with no effect."

    def _risk(self) -> Iterator[str]:
        linear = self._take("linear")
        nonlinear = self._take("nonlinear")
        share = self._take("nonlinearity")
        targets = []
        if signal := self._take("signal"):
            targets.append(f"the score had an SD of {signal}")
        if concordance := self._take("oracle_c"):
            noun = wording.with_article(self.facts.words.concordance)
            targets.append(f"the true model had {noun} of {concordance}")
        if share and nonlinear:
            targets.append(f"a share of {share} of its variance was nonlinear")
        if not targets:
            formula = " + ".join(filter(None, [linear, nonlinear])) or "0"
            yield f"The true risk score was {formula}."
            return
        parts = {}
        if linear or not nonlinear or share:
            parts["linear"] = linear or "the sum of the standardised covariates"
        if nonlinear:
            projection = ", less its linear projection on the covariates" if share else ""
            parts["nonlinear"] = nonlinear + projection
        described = wording.listed(f"a {name} part ({text})" for name, text in parts.items())
        form = "a weighted sum of" if len(parts) > 1 else "a weight times"
        yield f"The true risk score was {form} {described}."
        weights = [
            f"{self._solved(f'true_{name}_weight')} for the {name} part"
            for name in parts
            if f"true_{name}_weight" in self.truths
        ]
        solution = f", which gave {wording.listed(weights)}" if weights else ""
        noun = wording.plural(len(parts), "weight")
        yield f"We solved for the {noun} so that {wording.listed(targets)}{solution}."

    def _outcome(self) -> Iterator[str]:
        baseline = self.fields.pop("baseline", None)
        if isinstance(baseline, dict) and (text := _filled(_BASELINES, baseline, self.per_unit)):
            yield f"Event times {text}."
        elif baseline:
            yield f"The baseline of the event times was {settings(baseline)}."
        else:
            yield f"A unit of the score was a unit of the log {self.facts.words.ratio}."
        if change := self._take("time_varying"):
            yield f"At time t, the log hazard also had the term {change}."
        target = ""
        if isinstance(risk := self.fields.get("event_risk"), dict):
            del self.fields["event_risk"]
            target = f"a risk of {share_text(risk['risk'])} by {self.names.time(risk['by'])}"
        if prevalence := self.fields.pop("prevalence", None):
            target = f"a prevalence of {share_text(prevalence)}"
        has_intercept = (np.abs(self.truths.get("true_intercept", 0)) > _NEGLIGIBLE).any()
        intercept = self._solved("true_intercept") if has_intercept else ""
        if target and intercept:
            yield f"The score's intercept was {intercept}, which we solved for to give {target}."
        elif target:
            yield f"We solved for the score's intercept to give {target}."
        elif intercept:
            yield f"The score was centred by an intercept of {intercept}."

    def _competing(self) -> Iterator[str]:
        if not (other := self.fields.pop("competing", None)):
            return
        yield "That hazard was the cause-specific one of the event of interest."
        if not isinstance(other, dict):
            yield f"The competing event was {other}."
            return
        baseline = other.get("baseline")
        text = _filled(_BASELINES, baseline, self.per_unit) if isinstance(baseline, dict) else None
        score = " + ".join(
            _text(other[part]) for part in ("linear", "nonlinear") if other.get(part)
        )
        yield f"A competing event had its own risk score, which was {score or 0}."
        yield f"Its times {text or f'had the baseline {settings(baseline)}'}."
        yield "Each patient had whichever event came first."

    def _censoring(self) -> Iterator[str]:
        if not isinstance(self.fields.get("censoring"), dict):
            return
        scheme = {name: each for name, each in self.fields.pop("censoring").items() if each}
        duration = self.names.duration
        parts = []
        if accrual := scheme.pop("accrual", None):
            parts.append(f"patients entered evenly over {duration(accrual)}")
        if isinstance(follow_up := scheme.pop("follow_up", None), dict):
            parts.append(f"follow-up ended by stratum ({settings(follow_up)})")
        elif follow_up:
            after = " after the last entry" if accrual else " after entry"
            parts.append(f"follow-up ended {duration(follow_up)}{after}")
        if events := scheme.pop("stop_at_events", None):
            parts.append(f"the study stopped at {_text(events)} events")
        if rate := scheme.pop("dropout_rate", None):
            parts.append(f"patients dropped out at a rate of {_text(rate)}{self.per_unit}")
        if isinstance(lost := scheme.get("lost"), dict):
            del scheme["lost"]
            parts.append(
                f"patients dropped out at a rate of {self._solved('true_dropout_rate')}"
                f"{self.per_unit}, at which {share_text(lost['share'])} are lost by "
                f"{self.names.time(lost['by'])}"
            )
        if dropout := scheme.pop("dropout", None):
            parts.append(_dropout(dropout))
        if dropout and (fraction := scheme.pop("fraction", None)):
            parts.append(
                f"those times were multiplied by {self._solved('true_dropout_stretch')}, which we "
                f"solved for so that {share_text(fraction)} were censored"
            )
        if fraction := scheme.pop("fraction", None):
            parts.append(
                f"patients dropped out at a rate of {self._solved('true_dropout_rate')}"
                f"{self.per_unit}, which we solved for so that {share_text(fraction)} were censored"
            )
        if risk := scheme.pop("dropout_risk", None):
            parts.append(f"the log hazard ratio of dropping out was {_text(risk)}")
        parts += [f"{name} was {settings(value)}" for name, value in scheme.items()]
        yield f"{wording.capitalised(wording.clauses(parts or ['no patient was censored']))}."

    def _sizes(self) -> Iterator[str]:
        rows, events = (
            wording.span(self.results[name].mean("replicate"), 0)
            for name in ("train_rows", "train_events")
        )
        stated_rows = self._take("n_train")
        if stated_events := self._take("events"):
            training = f"enough patients to expect {stated_events} events ({rows} patients)"
        else:
            training = f"{stated_rows or rows} patients ({events} events on average)"
        sampling = self.fields.get("test_sampling")
        how = _SAMPLING[self.fields.pop("test_sampling")] if sampling in _SAMPLING else ""
        yield f"A training set had {training}, and a test set {self._take('n_test')}{how}."

    def _implied(self, truths: xr.Dataset, opening: str) -> Iterator[str]:
        parts = []
        if "true_c_index" in truths:
            noun = self.facts.words.concordance
            parts.append(f"the true model's {noun} was {_range_of(truths['true_c_index'])}")
        for name, fate in _FATES.items():
            if name in truths:
                shares = wording.span(100 * truths[name], 0).replace(" to ", "% to ")
                parts.append(f"{shares}% of patients {fate}")
        if parts:
            yield f"{opening}, {wording.listed(parts)}."


def _in_training(truths: xr.Dataset) -> xr.Dataset:
    """Under their usual names, which in the results are those of the test population."""
    training = {}
    for name, values in truths.items():
        usual = str(name).replace("true_training_", "true_")
        if usual != name:
            training[usual] = values.fillna(truths.get(usual, np.nan))
    return truths.assign(training)


def _range_of(values: xr.DataArray) -> str:
    ends = (wording.rounded(round(each.item(), 8)) for each in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(ends))


def _dropout(stated: Any) -> str:
    if not isinstance(stated, dict):
        return f"the times of dropping out were {stated}"
    law = {name: each for name, each in stated.items() if name != "share"}
    text = _filled(_DROPOUTS, law) or settings(law)
    who = (
        "patients" if stated.get("share", 1) == 1 else f"{share_text(stated['share'])} of patients"
    )
    return f"{who} dropped out at times that were {text}"


def _places(decimals: int | str) -> str:
    return "one decimal place" if decimals == 1 else f"{decimals} decimal places"


def _text(value: Any) -> str:
    if isinstance(value, Swept) and all(isinstance(each, int) for each in value.levels):
        return one_of([_text(each) for each in value.levels])
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        return wording.listed(map(_text, value)) if value else "none"
    if isinstance(value, float):
        return f"{value:,.6g}"
    return wording.level(value) if isinstance(value, int) else settings(value)


def _filled(templates: dict[str, str], table: dict[str, Any], per_unit: str = "") -> str | None:
    """The template of a table's kind, if it has one that names just the table's fields."""
    fields = {name: _text(value) for name, value in table.items() if name != "kind"}
    template = templates.get(table.get("kind", ""), "")
    if not template or not all(f"{{{name}}}" in template for name in fields):
        return None
    try:
        return template.format(**fields, per_unit=per_unit)
    except KeyError:
        return None


def _groups(covariates: dict[str, Any]) -> Iterator[str]:
    """Neighbours with one distribution are described together."""
    for marginal, group in groupby(covariates, key=covariates.__getitem__):
        names = list(group)
        rounding = ""
        if isinstance(marginal, dict) and "decimals" in marginal:
            rounding = f", rounded to {_places(marginal['decimals'])}"
            marginal = {key: each for key, each in marginal.items() if key != "decimals"}
        if marginal == {"kind": "normal", "mean": 0, "sd": 1}:
            text = "standard normal"
        elif isinstance(marginal, dict):
            text = _filled(_DISTRIBUTIONS, marginal) or settings(marginal)
        else:
            text = settings(marginal)
        stem = names[0].removesuffix("1")
        is_numbered = len(names) > 3 and names == [f"{stem}{at + 1}" for at in range(len(names))]
        subject = f"{names[0]} to {names[-1]}" if is_numbered else wording.listed(names)
        yield f"{subject} {'was' if len(names) == 1 else 'were'} {text}{rounding}"
