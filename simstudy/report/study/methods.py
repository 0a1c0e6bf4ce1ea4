"""A methods section to paste, in the ADEMP order of Morris, White and Crowther (2019)."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from simstudy import tables
from simstudy.analysis.estimators import EFFECT_STATISTICS, estimated_effects, name_of_rejections
from simstudy.analysis.results import Results
from simstudy.analysis.summaries import largest_mcse, status_totals, summarise
from simstudy.core import wording
from simstudy.report import statements
from simstudy.report.data import counts_of, sized
from simstudy.report.document import Block, Paragraph, Table
from simstudy.sources.description import one_of, settings
from simstudy.sources.facts import EstimandFacts
from simstudy.tables.estimators import USUAL
from simstudy.tables.names import Names

_SIDES = {"lower": "below", "higher": "above"}
_TEST_OF_CENSORING = {
    "cox": "Censoring depends on the covariates, by a score test at 1%, so",
    "kaplan_meier": "A score test at 1% found no sign that censoring depends on the covariates, so",
}


def methods(results: Results) -> Iterator[Block]:
    """A validation has its own headings, since it has no aims or estimands to state."""
    facts = results.facts
    names = Names.of(results)
    models = statements.model_sentences(names, results.has_events)
    paragraphs: dict[str, Iterable[str]]
    if results.validation:
        paragraphs = {"Data and validation": _cohorts(results), "Models": models}
    else:
        paragraphs = {
            "Aims": _aims(results, names),
            "Data-generating mechanisms" if facts.draws_at_any_size else "Data": _data(
                results, names
            ),
            "Estimands": _estimands(results, names),
            "Methods": models,
        }
    errors = _errors(results)
    if results.validation:
        errors = chain(_horizons(results, names), _verdicts_of_validation(results))
    paragraphs["Performance measures"] = [*_measured(results), *errors]
    paragraphs["Computation"] = _computation(results)
    for heading, sentences in paragraphs.items():
        if text := " ".join(sentences):
            yield Paragraph(heading, text)
    if facts.draws_at_any_size:
        yield Table.of(tables.truth(results), fold_over=0)
        yield statements.fields_table(results.study.fields, facts)
    yield Table.of(tables.models(results), fold_over=0)


def _aims(results: Results, names: Names) -> Iterator[str]:
    models = results.assessed
    verb = "compare" if len(models) > 1 else "assess"
    tasks = ["estimate effects"] if results.holds("estimate") else []
    tasks += ["detect effects"] if results.holds("p_value") and not tasks else []
    if not tasks or not results.is_about_estimands:
        tasks.append("predict")
    nouns = [f"the {names.field(field).noun}" for field in results.varied]
    varied = f", and how that depends on {wording.listed(nouns)}" if nouns else ""
    ability = f"the ability of {names.listed(models)} to {wording.listed(tasks, 'and to')}"
    yield f"We aimed to {verb} {ability}{varied}."


def _data(results: Results, names: Names) -> Iterator[str]:
    facts = results.facts
    if facts.draws_at_any_size:
        yield from mechanism_sentences(results)
    elif table := facts.cohort:
        counts = [*counts_of(table), wording.count(len(table.covariates), "covariate")]
        yield f"The table {table.table} had {wording.listed(counts)}."
    fields = results.varied
    cells = wording.count(results.scenarios, "scenario")
    varied = [
        f"the {names.field(field).noun} "
        f"({one_of([wording.level(each) for each in results[field].values], 'and')})"
        for field in fields
    ]
    if fields == ["cell"]:
        yield f"The {cells} are listed below."
    elif fields:
        crossed = " in a full factorial design" if len(fields) > 1 else ""
        yield f"We varied {wording.listed(varied)}{crossed}, which gave {cells}."
    yield facts.method
    yield from _censoring_weights(results)
    yield from statements.design_caveats(facts, results)


def mechanism_sentences(results: Results) -> Iterator[str]:
    """The source's description of its patients, and the sizes of the samples that it drew."""
    facts = results.description
    yield from facts.description
    if facts.sample_sizes:
        yield facts.sample_sizes
    means = [
        f"{wording.span(results[name].mean('replicate'), 0)} {noun}"
        for name, noun in {"train_rows": "patients", "train_events": "events"}.items()
        if results.holds(name)
    ]
    sets = "training sets" if facts.has_test_data else "data sets"
    yield f"On average, the {sets} held {' with '.join(means)}."


def _censoring_weights(results: Results) -> Iterator[str]:
    used, is_stated = results.facts.censoring_weights, results.study.evaluate.censoring_weights
    if used and "horizon" in results:
        model = (
            "a Cox model of being censored" if used == "cox" else "the reverse Kaplan-Meier curve"
        )
        reason = "As stated in advance," if is_stated != "auto" else _TEST_OF_CENSORING[used]
        yield f"{reason} the censoring weights came from {model}, fitted to all the test patients."


def _estimands(results: Results, names: Names) -> Iterator[str]:
    horizons = ""
    if "horizon" in results:
        times = one_of([wording.level(each) for each in results["horizon"].values], "and")
        horizons = f", with probabilities predicted at {names.time(times)}"
        if (cohort := results.facts.cohort) and cohort.periods:
            horizons += " from " + ("the landmark" if cohort.periods.landmark else "their entry")
    if not results.is_about_estimands:
        yield f"The target was the performance of each fitted model in new patients{horizons}."
    if "true_horizon" in results:
        spans = [wording.span(results["true_horizon"].sel(horizon=at)) for at in results["horizon"]]
        yield (
            "These were quantiles of each scenario's observed event times in the test population, "
            f"and lay at {names.time(wording.listed(spans))}."
        )
    for name, estimand in results.estimands.items() if "true_effect" in results else ():
        yield _estimand(results, name, estimand)


def _estimand(results: Results, name: str, estimand: EstimandFacts) -> str:
    facts, truths = results.facts, results["true_effect"].sel(effect=name)
    what = estimand.phrase
    if estimand.is_coefficient and (facts.predictors or 0) > 1:
        what += ", given the other covariates"
    elif estimand.phrase != name and not estimand.is_coefficient:
        what += f" ({name})"
    truth = "was not stated"
    if truths.notnull().any():
        truth = f"was {'stated as ' if estimand.is_stated else ''}{wording.span(truths)}"
        truth += " where it was one constant" * bool(
            truths.isnull().any() and "replicate" not in truths.dims
        )
    elif estimand.is_coefficient and facts.has_true_predictions:
        truth = facts.unknown_effect
    is_alone = len(results.estimands) == 1 and results.is_about_estimands
    return f"{'The' if is_alone else 'One'} estimand was {what}, whose truth {truth}."


def _cohorts(results: Results) -> Iterator[str]:
    table, test = results.facts.cohort, results.validation and results.validation.test
    if table and test:
        yield f"The development table was {sized(table)}, and the validation table {sized(test)}."
    elif table:
        yield f"The table was {sized(table)}."
    yield results.facts.method
    yield from _censoring_weights(results)


def _measured(results: Results) -> Iterator[str]:
    """It names a measure only if some fit has a value of it."""
    parts = [
        _with_article(wording.mid_sentence(each.label))
        for each in results.measures
        if results.holds(each.name)
    ]
    for name, variable in results.variables.items():
        if (
            variable.phrase
            and variable.ideal is None
            and results.holds(name)
            and name != "estimate"
        ):
            parts.append(variable.phrase)
    if parts:
        yield f"We measured {wording.listed(parts)}."
    if "estimate" in results:
        yield from _of_estimators(results)
    if threshold := results.study.evaluate.threshold:
        yield f"The threshold for a positive call was {settings(threshold)}."


def _of_estimators(results: Results) -> Iterator[str]:
    performance = estimated_effects(results)
    measured = [name for name in USUAL if name != "power" and performance[name].notnull().any()]
    if measured:
        labels = wording.listed(wording.mid_sentence(EFFECT_STATISTICS[x].label) for x in measured)
        of_intervals = " Coverage was of 95% intervals." if "coverage" in measured else ""
        yield f"Of the estimates we measured the {labels}.{of_intervals}"
    if performance["power"].notnull().any():
        rates = name_of_rejections(performance).replace("Rejection rate", "type I error and power")
        sides = {x.benefit for x in results.estimands.values() if x.has_null}
        side = " for a benefit" if len(sides) > 1 else f" for a value {_SIDES[sides.pop()]} zero"
        side *= results.study.evaluate.sides == 1
        level = results.study.evaluate.level
        yield f"We measured the {wording.mid_sentence(rates)} of tests{side} at {level}."


def _horizons(results: Results, names: Names) -> Iterator[str]:
    if "horizon" in results:
        times = wording.listed(map(wording.level, results["horizon"].values))
        yield (
            f"Risks were predicted by {names.time(times)}, and scored with inverse probability of "
            "censoring weights."
        )
        if (primary := results.variables.get(results.primary)) and "horizon" not in primary.dims:
            yield f"The {wording.mid_sentence(primary.label)} covers all of follow-up."


def _verdicts_of_validation(results: Results) -> Iterator[str]:
    if not results.uncertainty.is_over_patients:
        return
    if any(each.readings for each in results.measures):
        yield (
            "A model was called miscalibrated by tests at 5%, with Bonferroni's adjustment for the "
            "number of measures."
        )
    if len(results.models) > 1:
        yield (
            "One was called better than the first by a test of their paired difference at 5%, with "
            "Holm's adjustment for the number of models."
        )
    if results.holds("net_benefit_over_all"):
        yield (
            "A model beat treating all and treating none where the 95% intervals of both gains "
            "lay above zero."
        )


def _errors_over_patients(results: Results) -> Iterator[str]:
    yield "Each estimate has a standard error and a 95% interval over the patients."
    if len(results.fitted) > 1:
        holm = ", after Holm's adjustment for the number of scenarios" if results.varied else ""
        yield (
            "Models were compared on the same patients, and a lead was called clear if its paired "
            f"difference from every other model was significant at 5%{holm}."
        )


def _errors(results: Results) -> Iterator[str]:
    if results.uncertainty.is_over_patients:
        yield from _errors_over_patients(results)
        return
    if (replicates := results.sizes["replicate"]) == 1:
        return
    unit, errors = results.uncertainty.unit, results.uncertainty.errors
    yield f"We report means over {replicates:,} {unit}s, with {errors} and 95% intervals."
    if results.is_about_estimands or not results.holds(results.primary):
        return
    if np.isfinite(largest := summarise(results)["mcse"].max().item()):
        noun = wording.mid_sentence(results.primary_label)
        yield f"The standard error of a mean {noun} was at most {float(f'{largest:.2g}'):g}."
    if len(results.fitted) > 1:
        holm = ", after Holm's adjustment for the number of scenarios"
        yield (
            "Models were compared on the same data, and a lead was called clear if paired t tests "
            f"against every other model were significant at 5%{holm if results.varied else ''}."
        )


def _with_article(measure: str) -> str:
    """Uno's C takes none."""
    return measure if measure.split()[0].endswith("'s") else f"the {measure}"


def _computation(results: Results) -> Iterator[str]:
    if until := results.study.until:
        error = largest_mcse(results, until)
        if np.isnan(error):
            yield f"The run stopped at its first checkpoint, as {until.measure} was never scored."
        else:
            verdict = "meets" if error <= until.mcse else "does not meet"
            yield (
                f"After {results.sizes['replicate']:,} replicates the largest Monte Carlo SE of "
                f"the target was {wording.rounded(error)}, which {verdict} the {until.mcse:g} "
                "asked for."
            )
    yield statements.fit_counts(status_totals(results))
    yield statements.software(results.dataset.attrs)
