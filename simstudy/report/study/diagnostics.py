"""Sections on curves of error, on ROC curves and on classification at a threshold."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.crossover import plateau
from simstudy.analysis.summaries import describe_rate, summarise
from simstudy.core import wording
from simstudy.metrics import Confusion
from simstudy.plots import curves
from simstudy.plots.canvas import model_styles, styles_of
from simstudy.report import tables
from simstudy.report.document import Block, Section, Table
from simstudy.tables.frames import tidy

CLASSIFICATION = (
    "accuracy",
    "sensitivity",
    "specificity",
    "balanced_accuracy",
    "ppv",
    "npv",
    "kappa",
    "ppv_at_prevalence",
    "npv_at_prevalence",
)
_NULL = "Kaplan-Meier"
_CONFUSION = (
    "McNemar's test asks whether one model's false positives and false negatives are equally "
    "common. It and the exact interval need independent rows, so grouped rows have neither."
)


def prediction_error_section(results: xr.Dataset) -> Section | None:
    if "prediction_error" not in results:
        return None
    null = summarise(results, "null_prediction_error").max("model").expand_dims(model=[_NULL])
    summary = xr.concat([summarise(results, "prediction_error"), null], "model").drop_vars("n")
    styles = model_styles(results) | styles_of([], [_NULL])
    note = (
        "A model is useful where its curve lies below that of Kaplan-Meier, which ignores the "
        "covariates."
    )
    return Section(
        "Prediction error",
        [curves.against("prediction_error", summary, "time", "Brier score", styles), note],
    )


def roc_section(results: xr.Dataset) -> Section | None:
    if "roc" not in results:
        return None
    summary = summarise(results, "roc").clip(max=1)
    return Section(
        "ROC curves",
        [
            curves.against(
                "roc", summary, "false_positive_rate", "Sensitivity", model_styles(results)
            )
        ],
    )


def classification_section(results: xr.Dataset) -> Section | None:
    if "threshold" not in results:
        return None
    keys, names = (
        [*about.swept(results), "model"],
        [name for name in ("threshold", *CLASSIFICATION) if name in results],
    )
    summaries = {name: summarise(results, name) for name in names}
    frame = tidy(
        xr.Dataset(
            {
                f"{name} {part}": each[part]
                for name, each in summaries.items()
                for part in ("mean", "mcse")
            }
        )
    )
    columns = {
        results[name]
        .attrs["long_name"]
        .replace("Positive predictive value", "PPV")
        .replace("Negative predictive value", "NPV"): lambda row, name=name: wording.with_error(
            row[f"{name} mean"], row[f"{name} mcse"], 2
        )
        for name in names
    }
    blocks: list[Block] = [
        tables.table(f"Means ({about.error_name(results)})", frame, keys, columns)
    ]
    if about.is_resampled(results):
        blocks += [_confusion_table(results, keys), _CONFUSION]
    return Section("At the threshold", blocks, headline=True)


def _confusion_table(results: xr.Dataset, keys: list[str]) -> Table:
    """Of the first repeat alone, in which no patient is tested twice."""
    first = (
        results[list(Confusion._fields)]
        .isel(replicate=results["repeat"].values == 1)
        .sum("replicate")
    )
    frame = tidy(first)
    frame["table"] = [Confusion(*row) for row in frame[list(Confusion._fields)].to_numpy().tolist()]
    columns: dict[str, Any] = {
        short: lambda row, name=name: f"{row[name]:,.0f}"
        for short, name in zip(("TN", "FN", "FP", "TP"), Confusion._fields, strict=True)
    }
    columns["Accuracy"] = lambda row: wording.number(row["table"].accuracy)
    if about.facts_of(results).independent_rows:
        columns |= {
            "Exact 95% interval": lambda row: wording.interval(*row["table"].accuracy_interval),
            "McNemar p": lambda row: wording.p_value(row["table"].mcnemar_p),
        }
    return tables.table("Confusion matrices, pooled over the first repeat", frame, keys, columns)


def delong_section(results: xr.Dataset) -> Section | None:
    if "delong_p" not in results:
        return None
    reference = about.study_of(results)["evaluate"]["delong"]
    others = results.drop_sel(model=reference)
    means = others[["delong_difference", "delong_se", "delong_p"]].mean("replicate")
    significant = describe_rate((others["delong_p"] < 0.05).where(others["delong_p"].notnull()))
    columns = {
        "Difference in AUC": lambda row: wording.number(row["delong_difference"], 4),
        "SE": lambda row: wording.number(row["delong_se"], 4),
    }
    if results.sizes["replicate"] == 1:
        columns["p"] = lambda row: wording.p_value(row["delong_p"])
    else:
        columns["Share of test sets with p < 0.05"] = lambda row: wording.number(row["share"], 2)
    frame = tidy(means.assign(share=significant["mean"]))
    return Section(
        "DeLong's test",
        [
            tables.table(
                f"Against {reference}, on the same test data",
                frame,
                [*about.swept(results), "model"],
                columns,
            )
        ],
    )


def plateau_frame(results: xr.Dataset) -> pd.DataFrame:
    """The size at which each model comes near its own best, if the study asks for it."""
    margin = about.study_of(results)["evaluate"].get("near_best")
    if not margin:
        return pd.DataFrame()
    (size,) = about.sizes(results)
    found = plateau(results.sel(model=about.contenders(results)), size, margin)
    return tidy(
        found,
        field=size,
        margin=margin,
        **{"from": results[size].values.min(), "to": results[size].values.max()},
    )


def plateau_sentence(row: tables.Row, predictors: int) -> str:
    if np.isnan(row["value"]):
        return f"{row['model']} was not scored at enough sizes."
    if not row["levelled"]:
        return (
            f"{row['model']} is still improving at {row['field']} {wording.level(row['to'])}, the "
            f"largest tried, where it reaches {row['best']:.3f}."
        )
    near = f"{row['model']} is within {row['margin']:g} of its best, {row['best']:.3f},"
    if np.isinf(row["value"]):
        return f"{near} already at {row['field']} {wording.level(row['from'])}."
    each = f", or {wording.rounded(row['value'] / predictors)} for each variable" * (
        row["field"] == "events"
    )
    return (
        f"{near} from {row['field']} {wording.rounded(row['value'])} (95% interval "
        f"{wording.flip_interval(row)}){each}."
    )
