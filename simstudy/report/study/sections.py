"""The sections of a study's report. One with nothing to say is None."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.crossover import crossover, winners
from simstudy.analysis.summaries import contrast, oracle_gap, status_counts, summarise
from simstudy.analysis.truth import effect_performance, instability
from simstudy.core import wording
from simstudy.metrics.rates import Z_95
from simstudy.plots import curves, diagnostics, maps
from simstudy.plots.canvas import MAX_PANELS, model_styles
from simstudy.report import tables
from simstudy.report.document import Block, Figure, Section
from simstudy.report.study.diagnostics import CLASSIFICATION
from simstudy.tables.frames import joined, pairs, tidy

_STATUS_COLUMN = " / ".join(about.STATUSES)
_MOST_FLIP_CURVES = 200


def label_of(results: xr.Dataset, name: str) -> str:
    return results[name].attrs["long_name"]


def sweep_figures(
    results: xr.Dataset,
    name: str,
    summary: xr.Dataset,
    label: str,
    reference: float | None = None,
    most: int = 1,
) -> Iterator[Figure]:
    """Against each of the first `most` swept fields, and as a nested loop if there are many."""
    if not summary["mean"].notnull().any():
        return
    fields, styles = about.varied(results), model_styles(results)
    drawable = [field for field in fields if curves.fits_in_rows(results, field)]
    if len(fields) > 2 or len(drawable) < len(fields):
        yield curves.nested_loop(f"{name}-cells", summary, fields, label, styles, reference)
        drawable = drawable if most > 1 else []
    for field in drawable[:most] if fields else [None]:
        suffix = f"-{fields.index(str(field)) + 1}" if len(fields) > 1 else ""
        yield curves.against(name + suffix, summary, field, label, styles, reference)


def measure_section(results: xr.Dataset, name: str) -> Section:
    """The C-index, in full."""
    label, summary = label_of(results, name), summarise(results, name)
    frame = tidy(summary.merge(status_counts(results), compat="override"))
    columns = {
        "Mean": lambda row: wording.number(row["mean"], 4),
        "SD": lambda row: wording.number(row["sd"], 4),
        about.error_name(results): lambda row: wording.number(row["mcse"], 4),
        "Scored": lambda row: str(row["n"]),
        _STATUS_COLUMN: tables.status_cell,
    }
    blocks: list[Block] = [
        *sweep_figures(results, name, summary, label, most=3),
        tables.by_model(
            f"Mean {wording.mid_sentence(label)} ({about.error_name(results)})", summary
        ),
        tables.table(
            "With standard deviations and counts of fits",
            frame,
            list(map(str, summary["mean"].dims)),
            columns,
            folded=True,
        ),
    ]
    if about.oracles(results) and about.contenders(results):
        gap = oracle_gap(results, name).sel(model=about.contenders(results))
        blocks.append(
            tables.by_model(
                f"Gap to the oracle, on the same test data ({about.error_name(results)})",
                gap,
                folded=True,
            )
        )
    return Section(label, blocks, headline=True)


def differences_section(results: xr.Dataset) -> Section | None:
    if len(names := about.contenders(results)) < 2:
        return None
    leads = xr.concat([contrast(results, name, names[0]) for name in names[1:]], "model")
    label = f"{label_of(results, 'c_index')} minus that of {names[0]}"
    frames = [
        tidy(contrast(results, *pair), model=pair[0], minus=pair[1]) for pair in pairs(results)
    ]
    columns = {
        "Difference": lambda row: wording.number(row["mean"], 4),
        "95% interval": lambda row: wording.interval(row["lower"], row["upper"], 4),
        "SD": lambda row: wording.number(row["sd"], 4),
        "Win rate": lambda row: wording.number(row["win_rate"], 2),
        "Its 95% interval": lambda row: wording.interval(row["win_lower"], row["win_upper"], 2),
        "Pairs": lambda row: str(row["n"]),
    }
    frame, keys = pd.concat(frames), ["model", "minus", *about.swept(results)]
    return Section(
        "Paired differences",
        [
            "Models are compared on the same data, in the replicates where both were scored.",
            *sweep_figures(results, "differences", leads.assign_coords(model=names[1:]), label, 0),
            tables.table(
                "Every pair of models. A tie counts as half a win.",
                frame,
                keys,
                columns,
                folded=len(frame) > 12,
            ),
        ],
    )


def crossover_frame(results: xr.Dataset) -> pd.DataFrame:
    """The flip in C-index of every pair along every swept number, unless there are too many."""
    frames, cells = [], results["train_events"].size // results.sizes["replicate"]
    for field in [] if about.is_resampled(results) else about.varied(results):
        if about.is_numeric(results, field) and cells // results.sizes[field] <= _MOST_FLIP_CURVES:
            reach = {"from": results[field].values.min(), "to": results[field].values.max()}
            frames += [
                tidy(
                    crossover(results, model, versus, field),
                    measure="c_index",
                    field=field,
                    model=model,
                    versus=versus,
                    **reach,
                )
                for model, versus in pairs(results)
            ]
    return joined(frames, results) if frames else pd.DataFrame()


def crossover_section(results: xr.Dataset, flips: pd.DataFrame) -> Section | None:
    fields, rivals, blocks = about.varied(results), pairs(results), list[Block]()
    if len(fields) > 1 and rivals:
        label, styles = label_of(results, "c_index"), model_styles(results)
        blocks.append(maps.winner_map("winner", {"": winners(results)}, *fields[:2], label, styles))
        if len(fields) == 2 and len(rivals) > 1:
            duels = {
                f"{one} against {other}": winners(results, among=[other, one])
                for one, other in rivals[:MAX_PANELS]
            }
            blocks.append(maps.winner_map("winner-pairs", duels, *fields, label, styles))
    for field, frame in flips.groupby("field", sort=False) if len(flips) else ():
        columns = {
            "Verdict": lambda row: row["verdict"],
            f"{field} at the flip": lambda row: wording.rounded(row["value"]),
            "95% interval": wording.flip_interval,
            "Ahead, after any flip": lambda row: row["ahead"] or wording.NONE,
        }
        keys = ["model", "versus", *(each for each in fields if each != field)]
        blocks.append(
            tables.table(f"Flips along {field}", frame, keys, columns, folded=len(frame) > 20)
        )
    if len(flips):
        blocks.append(
            'The verdict is "flips" if each model is clearly ahead at some level, and "unclear" if '
            "only their means change order. The value is interpolated between neighbouring levels. "
            "Its interval resamples whole replicates, and allows for curvature between them."
        )
    return Section("Where the ranking flips", blocks) if blocks else None


def calibration_section(results: xr.Dataset) -> Section | None:
    if "calibration_observed" not in results or not results["calibration_observed"].notnull().any():
        return None
    caption = (
        f"Mean absolute error over the deciles ({about.error_name(results)}). It includes the "
        "test set's noise."
    )
    return Section(
        "Calibration",
        [
            diagnostics.calibration_plot("calibration", results, model_styles(results)),
            *(
                []
                if about.is_resampled(results)
                else [tables.by_model(caption, summarise(results, "calibration_error"))]
            ),
        ],
    )


def further_section(results: xr.Dataset) -> Section | None:
    blocks: list[Block] = []
    varied = about.varied(results)
    elsewhere = {"c_index", "calibration_error", *(() if varied else CLASSIFICATION)}
    for name in (each for each in about.scalar_measures(results) if each not in elsewhere):
        summary, label = summarise(results, name), label_of(results, name)
        if varied:
            ideal = results[name].attrs["ideal"]
            blocks += sweep_figures(
                results, name, summary, label, ideal if np.isfinite(ideal) else None
            )
        caption = f"{label} ({about.error_name(results)})"
        blocks.append(tables.by_model(caption, summary, folded=summary["mean"].size > 60))
    return Section("Further measures", blocks) if blocks else None


def instability_section(results: xr.Dataset) -> Section | None:
    if "panel_predicted" not in results or not (names := about.contenders(results)):
        return None
    each = instability(results).sel(model=names)
    summary = xr.Dataset({"mean": each["instability"], "mcse": each["mcse"]})
    summary = summary.assign(
        lower=summary["mean"] - Z_95 * summary["mcse"],
        upper=summary["mean"] + Z_95 * summary["mcse"],
    )
    label = "SD of a patient's prediction across replicates"
    return Section(
        "Instability",
        [
            diagnostics.instability_plot(
                "instability", results, model_styles(results), names[:MAX_PANELS]
            ),
            tables.by_model(
                f"{label}, averaged over the panel ({about.error_name(results)})", summary
            ),
        ],
    )


def effects_section(results: xr.Dataset) -> Section | None:
    if "estimate" not in results:
        return None
    performance = effect_performance(results)
    frame = tidy(performance).query("n > 0")
    names = {
        "bias": "Bias",
        "empirical_se": "Empirical SE",
        "model_se": "Model SE",
        "mse": "MSE",
        "coverage": "Coverage",
        "power": "Power",
    }
    columns = {
        "Truth": lambda row: wording.number(row["true_effect"]),
        "Mean": lambda row: wording.number(row["estimate"]),
    }
    columns |= {
        title: lambda row, name=name: wording.with_error(row[name], row[f"{name}_mcse"])
        for name, title in names.items()
    }
    columns["Scored"] = lambda row: str(row["n"])
    blocks: list[Block] = [
        tables.table(
            f"Estimates of conditional effects on the log scale ({about.error_name(results)})",
            frame,
            [*about.swept(results), "model", "effect"],
            columns,
        ),
        "Coverage is of the 95% Wald interval, and power is of the two-sided 5% test. Bias "
        "includes non-collapsibility where a model omits covariates. Bias, MSE and coverage are "
        "left blank where the true effect is not one constant.",
    ]
    if performance["bias"].notnull().any():
        estimated = [
            name
            for name in about.models(results)
            if performance["bias"].sel(model=name).notnull().any()
        ]
        blocks.append(
            diagnostics.zip_plot("zip", results.sel(model=estimated), model_styles(results))
        )
    return Section("Effects", blocks, headline=True)


def failures_section(results: xr.Dataset, reasons: pd.DataFrame) -> Section:
    counts = tidy(status_counts(results).sum(about.swept(results)))
    blocks: list[Block] = [
        tables.table("Fits by status", counts, ["model", *about.STATUSES], {}),
        "A fit with a warning is scored. One that failed or was lost is not, so where there are "
        "many, a model's mean describes its easier data sets. Data are never drawn again.",
    ]
    if len(reasons):
        where = [*about.swept(results), "replicate"]
        columns = {"First at": lambda row: wording.place({dim: row[dim] for dim in where})}
        blocks.append(tables.reasons(reasons, columns))
    return Section("Failures", blocks)
