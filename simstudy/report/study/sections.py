"""The sections of a study's report, each of public plots and tables. One may have no blocks."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
import xarray as xr

from simstudy import analysis, plots, tables
from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report.document import Block, Bullets, Figure, Section, Table
from simstudy.tables.contests import crossover_table
from simstudy.tables.names import Names
from simstudy.tables.reproduction import published_table
from simstudy.tables.thresholds import AT_THRESHOLD

AGREEMENT = (
    "The tolerance is the half-width of a 99% interval that allows for the Monte Carlo error of "
    "both sides, and for rounding. Theirs is estimated from the spread of our replicates. A figure "
    "is inconclusive if our replicates are too few to make its tolerance narrow."
)
_FLIPS = (
    'The verdict is "flips" if each model is clearly ahead at some level, and "unclear" if only '
    "their means change order. The interval allows for Monte Carlo error, and for the curve's "
    "unknown shape between the levels."
)
_DECILE_ERROR = (
    "That is the mean absolute gap between observed and predicted over the deciles. It includes "
    "any noise in the test data."
)
_MOST_ROWS = 30  # of levels that are not numbers, in one panel
_MOST_PAIRS_DRAWN = 4  # models


def has(results: xr.Dataset, name: str) -> bool:
    return name in results and bool(results[name].notnull().any())


def _needs_loops(results: xr.Dataset) -> bool:
    fields = about.varied(results)
    labelled = (field for field in fields if not about.is_numeric(results, field))
    return len(fields) > 2 or any(results.sizes[field] > _MOST_ROWS for field in labelled)


def _figure(results: xr.Dataset, name: str) -> Figure:
    if _needs_loops(results):
        return Figure(f"{name}-cells", partial(plots.nested_loop, results, name))
    suffix = "-1" if len(about.varied(results)) == 2 else ""
    return Figure(name + suffix, partial(plots.measure, results, name))


def discrimination(results: xr.Dataset) -> Section:
    fields = about.varied(results)
    blocks: list[Block] = []
    if has(results, "c_index"):
        blocks.append(_figure(results, "c_index"))
        if len(fields) == 2 and not _needs_loops(results):
            blocks.append(Figure("c_index-2", partial(plots.measure, results, x=fields[1])))
    blocks.append(Table.of(tables.by_model(results)))
    has_spread = results.sizes["replicate"] >= 10 and not about.is_resampled(results)
    if has(results, "c_index") and has_spread and not fields:
        blocks.append(Figure("distribution", partial(plots.distribution, results)))
    detail = tables.summary(results)
    detail.attrs["caption"] = "The means, with intervals, standard deviations and counts."
    blocks.append(Table.of(detail, fold_over=0))
    if about.oracles(results) and about.contenders(results):
        blocks.append(Table.of(tables.by_model(results, "c_index_gap"), fold_over=0))
    return Section(about.label_of(results, "c_index"), blocks, headline=True)


def differences(results: xr.Dataset) -> Section:
    models = about.contenders(results)
    blocks: list[Block] = []
    if len(models) > 1 and has(results, "c_index"):
        blocks.append("Models are compared on the same data, wherever both were scored.")
        if not _needs_loops(results):
            name = "differences-1" if len(about.varied(results)) == 2 else "differences"
            blocks.append(Figure(name, partial(plots.differences, results)))
        versus = models[0] if len(models) > 5 else None
        blocks.append(Table.of(tables.differences(results, versus=versus), fold_over=12))
    if "delong_p" in results:
        blocks.append(Table.of(tables.delong(results)))
    return Section("Paired differences", blocks)


def flips(results: xr.Dataset, found: pd.DataFrame) -> Section:
    fields = about.varied(results)
    models = about.contenders(results)
    blocks: list[Block] = []
    if len(fields) > 1 and len(models) > 1 and has(results, "c_index"):
        blocks.append(Figure("winner", partial(plots.winners, results)))
        if len(fields) == 2 and 2 < len(models) <= _MOST_PAIRS_DRAWN:
            blocks.append(Figure("winner-pairs", partial(plots.pairwise_winners, results)))
        blocks.append(Table.of(tables.winners(results), fold_over=12))
    for field in dict.fromkeys(found.get("field", ())):
        blocks.append(Table.of(crossover_table(results, found, field), fold_over=12))
    if len(found):
        blocks.append(_FLIPS)
    return Section("Where the ranking flips", blocks)


def plateaus(results: xr.Dataset, found: pd.DataFrame) -> Section:
    blocks = [Table.of(tables.plateaus(results))] if len(found) else []
    return Section("Where learning levels off", blocks)


def roc(results: xr.Dataset) -> Section:
    blocks = [Figure("roc", partial(plots.roc, results))] if has(results, "roc") else []
    return Section("ROC curves", blocks)


def classification(results: xr.Dataset) -> Section:
    blocks: list[Block] = []
    if "threshold" in results:
        blocks.append(Table.of(tables.classification(results)))
        if about.is_resampled(results):
            blocks.append(Table.of(tables.confusion(results)))
    return Section("At the threshold", blocks, headline=True)


def prediction_error(results: xr.Dataset) -> Section:
    blocks: list[Block] = []
    if has(results, "prediction_error"):
        blocks.append(Figure("prediction_error", partial(plots.prediction_error, results)))
        blocks.append("A model is useful where its curve lies below that of no covariates.")
    return Section("Prediction error", blocks)


def net_benefit(results: xr.Dataset) -> Section:
    blocks: list[Block] = []
    if has(results, "net_benefit"):
        blocks = [
            Figure("decision_curve", partial(plots.decision_curve, results)),
            "Patients whose predicted risk reaches the threshold are treated. A model is useful at "
            "a threshold where its curve lies above those of treating all and treating none.",
            Table.of(tables.net_benefit(results), fold_over=12),
        ]
    return Section("Net benefit", blocks)


def calibration(results: xr.Dataset) -> Section:
    blocks: list[Block] = []
    if has(results, "calibration_observed"):
        blocks.append(Figure("calibration", partial(plots.calibration, results)))
        if "calibration_error" in about.summarised(results):
            blocks.append(Table.of(tables.by_model(results, "calibration_error"), fold_over=20))
            blocks.append(_DECILE_ERROR)
    return Section("Calibration", blocks)


def further_measures(results: xr.Dataset) -> Section:
    is_swept = bool(about.varied(results))
    elsewhere = {"c_index", "calibration_error", *(() if is_swept else AT_THRESHOLD)}
    names = [name for name in about.scalar_measures(results) if name not in elsewhere]
    blocks: list[Block] = []
    if names and not is_swept:
        blocks.append(Table.of(tables.measures(results, names)))
    for name in names if is_swept else ():
        if has(results, name):
            blocks.append(_figure(results, name))
        blocks.append(Table.of(tables.by_model(results, name), fold_over=12))
    return Section("Further measures", blocks)


def instability(results: xr.Dataset) -> Section:
    blocks: list[Block] = []
    if has(results, "panel_predicted") and about.contenders(results):
        blocks.append(Figure("instability", partial(plots.instability, results)))
        blocks.append(Table.of(tables.by_model(results, "instability"), fold_over=20))
    return Section("Instability", blocks)


def effects(results: xr.Dataset) -> Section:
    blocks = list(_effect_blocks(results)) if has(results, "estimate") else []
    return Section("Effects", blocks, headline=True)


def _effect_blocks(results: xr.Dataset) -> Iterator[Block]:
    yield Table.of(tables.effects(results))
    yield "Coverage is of the 95% Wald interval, and power is of the two-sided 5% test."
    if results["true_effect"].isnull().any():
        yield "Bias, error and coverage are blank where the true effect is not one constant."
    if models := about.subdistribution_models(results):
        yield (
            f"The estimates of {Names.of(results).listed(models)} are log subdistribution hazard "
            "ratios. They have no bias, error or coverage, since the true effect is cause-specific."
        )
    if analysis.effect_performance(results)["bias"].notnull().any():
        plot = plots.nested_loop if _needs_loops(results) else plots.lollipop
        yield Figure("bias", partial(plot, results, "bias"))
        yield Figure("zip", partial(plots.zip_plot, results))


def published(results: xr.Dataset, found: pd.DataFrame) -> Section:
    blocks: list[Block] = []
    if len(found):
        blocks = [
            Bullets(list(agreement(found))),
            Table.of(published_table(results, found)),
            AGREEMENT,
        ]
    return Section("Beside the published figures", blocks, headline=True)


def agreement(published: pd.DataFrame) -> Iterator[str]:
    counts = published["verdict"].value_counts()
    total = wording.count(len(published), "published figure")
    if counts.get("inconclusive") == len(published):
        yield f"There are too few replicates to judge the {total}."
    elif counts.get("agrees") == len(published):
        every = {1: "The published figure agrees", 2: "Both published figures agree"}.get(
            len(published), f"All {total} agree"
        )
        yield f"{every} with ours, within the Monte Carlo error of both sides."
    else:
        verbs = {
            "agrees": ("agrees with ours", "agree with ours"),
            "differs": ("differs from ours", "differ from ours"),
            "inconclusive": ("needs more replicates to judge", "need more replicates to judge"),
        }
        parts = [
            f"{counts[verdict]:,} {one if counts[verdict] == 1 else several}"
            for verdict, (one, several) in verbs.items()
            if verdict in counts
        ]
        yield f"Of {total}, {wording.listed(parts)}."


def fits(results: xr.Dataset, reasons: pd.DataFrame) -> Section:
    blocks: list[Block] = []
    if (results["status"] != "ok").any():
        blocks.append(Table.of(tables.statuses(results)))
        blocks.append("A suspect fit is scored. One that failed or was lost is not drawn again.")
    if len(reasons):
        blocks.append(Table.of(tables.reasons(results), fold_over=12))
    return Section("Fits", blocks)
