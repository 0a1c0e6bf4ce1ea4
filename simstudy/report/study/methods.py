"""A methods section to paste, in the ADEMP order of Morris, White and Crowther (2019)."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from simstudy import analysis, tables
from simstudy.analysis import results as about
from simstudy.analysis.precision import largest_mcse
from simstudy.core import wording
from simstudy.report import statements
from simstudy.report.document import Block, Paragraph, Section, Table
from simstudy.report.study.mechanism.paragraph import mechanism_sentences
from simstudy.study.quantities import Until
from simstudy.tables.names import Names
from simstudy.tables.specification import settings

_CURVES = {
    "calibration_observed": "calibration by decile",
    "smooth_risk": "a smooth calibration curve",
    "recalibrated_brier": "the effect of recalibrating",
    "roc": "the ROC curve",
    "prediction_error": "the Brier score over time",
    "net_benefit": "net benefit over a range of risk thresholds",
    "panel_predicted": "the instability of individual predictions",
    "estimate": "each effect's bias, standard errors, mean squared error, coverage and power",
}


def methods_section(results: xr.Dataset) -> Section:
    study = about.study_of(results)
    facts = about.facts_of(results)
    names = Names.of(results)
    parts = {
        "Aims": _aims(results, names),
        "Data-generating mechanisms" if facts.knows_truth else "Data": _data(results, names),
        "Estimands": _estimands(results, names),
        "Methods": statements.model_sentences(study, names),
        "Performance measures": _measures(results),
        "Computation": computation(results),
    }
    blocks: list[Block] = [Paragraph(heading, " ".join(each)) for heading, each in parts.items()]
    if facts.knows_truth:
        blocks.append(Table.of(tables.truth(results), fold_over=0))
        blocks.append(statements.fields_table(study, facts))
    blocks.append(Table.of(tables.models(results), fold_over=0))
    return Section("Methods", blocks)


def _aims(results: xr.Dataset, names: Names) -> Iterator[str]:
    models = about.contenders(results) or about.models(results)
    verb = "compare" if len(models) > 1 else "assess"
    tasks = ["estimate effects", "predict"] if "estimate" in results else ["predict"]
    nouns = [f"the {names.field(field).noun}" for field in about.varied(results)]
    varied = f", and how that depends on {wording.listed(nouns)}" if nouns else ""
    ability = f"the ability of {names.listed(models)} to {wording.listed(tasks, 'and to')}"
    yield f"We aimed to {verb} {ability}{varied}."


def _data(results: xr.Dataset, names: Names) -> Iterator[str]:
    facts = about.facts_of(results)
    if facts.knows_truth:
        yield from mechanism_sentences(results)
    elif table := facts.cohort:
        yield (
            f"The table {table.table} had {wording.count(table.rows, 'row')}, "
            f"{wording.count(table.events, 'event')} and "
            f"{wording.count(len(table.covariates), 'covariate')}."
        )
    fields = about.varied(results)
    cells = wording.count(int(np.prod([results.sizes[each] for each in fields])), "scenario")
    varied = [
        f"the {names.field(field).noun} "
        f"({statements.one_of([wording.level(each) for each in results[field].values], 'and')})"
        for field in fields
    ]
    if fields == ["cell"]:
        yield f"The {cells} are listed below."
    elif fields:
        crossed = " in a full factorial design" if len(fields) > 1 else ""
        yield f"We varied {wording.listed(varied)}{crossed}, which gave {cells}."
    yield facts.method
    yield from statements.design_caveats(facts, results.variables)


def _estimands(results: xr.Dataset, names: Names) -> Iterator[str]:
    horizons = ""
    if "horizon" in results.coords:
        times = statements.one_of(
            [wording.level(each) for each in results["horizon"].values], "and"
        )
        horizons = f", with probabilities predicted at {names.time(times)}"
    yield f"The target was the performance of each fitted model in new patients{horizons}."
    if "true_horizon" in results:
        spans = [wording.span(results["true_horizon"].sel(horizon=at)) for at in results["horizon"]]
        yield (
            "These were quantiles of each scenario's observed event times in the test population, "
            f"and lay at {names.time(wording.listed(spans))}."
        )
    ratio = about.facts_of(results).words.ratio
    for effect in results["effect"].values if "true_effect" in results else ():
        truth = wording.span(results["true_effect"].sel(effect=effect))
        value = "is not one constant" if truth == wording.NONE else f"was {truth}"
        yield f"We also estimated the conditional log {ratio} of {effect}, whose truth {value}."


def measured(results: xr.Dataset) -> Iterator[str]:
    labels = [about.label_of(results, name) for name in about.scalar_measures(results)]
    parts = [_with_article(wording.mid_sentence(label)) for label in labels]
    parts += [text for name, text in _CURVES.items() if name in results]
    yield f"We measured {wording.listed(parts)}."
    if threshold := about.study_of(results)["evaluate"].get("threshold"):
        yield f"The threshold for a positive call was {settings(threshold)}."


def _measures(results: xr.Dataset) -> Iterator[str]:
    yield from measured(results)
    replicates = results.sizes["replicate"]
    if replicates == 1:
        return
    errors = "standard errors" if about.is_resampled(results) else "Monte Carlo standard errors"
    unit = "split" if about.is_resampled(results) else "replicate"
    yield f"We report means over {replicates:,} {unit}s, with {errors} and 95% intervals."
    largest = analysis.summarise(results)["mcse"].max().item()
    if np.isfinite(largest):
        noun = wording.mid_sentence(about.label_of(results, "c_index"))
        yield f"The standard error of a mean {noun} was at most {float(f'{largest:.2g}'):g}."
    if len(about.contenders(results)) > 1:
        holm = ", after Holm's adjustment for the number of scenarios"
        yield (
            "Models were compared on the same data, and a lead was called clear if paired t tests "
            f"against every rival were significant at 5%{holm if about.varied(results) else ''}."
        )


def _with_article(measure: str) -> str:
    """Uno's C takes none."""
    return measure if measure.split()[0].endswith("'s") else f"the {measure}"


def computation(results: xr.Dataset) -> Iterator[str]:
    if rule := about.study_of(results).get("until"):
        until = Until(**rule)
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
    counts = analysis.status_counts(results).sum()
    yield statements.fit_counts({status: int(counts[status]) for status in about.STATUSES})
    yield statements.software(results.attrs)
