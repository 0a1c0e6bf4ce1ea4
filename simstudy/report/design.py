"""What TRIPOD+AI asks to be stated: design, hyperparameters, data split, seed and versions."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import xarray as xr

from simstudy.analysis import results as about
from simstudy.report import wording
from simstudy.report.document import Block, Section, Table
from simstudy.scenario.scenario import Scenario


def design_section(results: xr.Dataset) -> Section:
    study = about.study_of(results)
    blocks: list[Block] = [
        f"Each of the {results.sizes['replicate']:,} replicates of a cell draws a training set "
        "and an independent test set. Every model is fitted, and tuned if at all, on that "
        "training set alone, and is scored on that test set. Cells share their random numbers.",
        *_caveats(study),
        Table("Data-generating process", ["Field", "Value"], list(_scenario_rows(study, results))),
        Table(
            "Models and hyperparameters, where the sweep does not replace them",
            ["Model", "Kind", "Settings"],
            [[name, spec["kind"], _model_settings(spec)] for name, spec in study["models"].items()],
        ),
        provenance_table(results),
    ]
    return Section("Design", blocks)


def provenance_table(results: xr.Dataset) -> Table:
    versions = json.loads(results.attrs["versions"])
    software = ", ".join(f"{name} {version}" for name, version in versions.items())
    return Table(
        "Provenance",
        ["Item", "Value"],
        [["Seed", str(results.attrs["seed"])], ["Versions", software]],
    )


def _caveats(study: dict[str, Any]) -> Iterator[str]:
    stated = json.dumps([study["scenario"], study["sweep"]])
    if 'time_varying"' in stated:
        yield (
            "Where effects change with time, no one ranking is right at all times. For the C-index "
            "the oracle ranks by true mean survival up to the end of follow-up, so it is a "
            "reference and not a bound. For the AUC it ranks by true survival at the horizon."
        )
    if 'dropout_risk"' in stated:
        yield (
            "Dropout depends on the covariates. Kaplan-Meier curves and censoring weights assume "
            "that it does not, so calibration, Uno's C, the AUC and the Brier score may be biased. "
            "Errors against the truth are not."
        )


def _scenario_rows(study: dict[str, Any], results: xr.Dataset) -> Iterator[list[str]]:
    fields = about.swept(results) if isinstance(study["sweep"], dict) else []
    replaced = {*fields, *Scenario.displaced_by(dict.fromkeys(fields, True))}
    for name, value in study["scenario"].items():
        if name == "covariates" and name not in replaced:
            yield [name, "; ".join(_covariates(value))]
        elif name not in replaced and (value or name in ("nonlinearity", "signal")):
            kept = (
                {key: each for key, each in value.items() if f"{name}.{key}" not in replaced}
                if isinstance(value, dict)
                else value
            )
            yield [name, settings(kept)]
    for field in about.swept(results):
        yield [f"{field} (swept)", "; ".join(map(wording.level, results[field].values[:100]))]
    for name in ("train_rows", "train_events"):
        yield [
            f"Mean {results[name].attrs['long_name'].lower()}",
            wording.span(results[name].mean("replicate"), 0),
        ]
    for name, values in results.items():
        if str(name).startswith("true_") and set(values.dims) <= set(about.swept(results)):
            yield [values.attrs["long_name"], wording.span(values)]


def _covariates(covariates: dict[str, Any]) -> Iterator[str]:
    for marginal, group in groupby(covariates, key=covariates.__getitem__):
        names = list(group)
        numbered = len(names) > 3 and names == [f"x{number}" for number in range(1, len(names) + 1)]
        yield f"{f'x1 to {names[-1]}' if numbered else ', '.join(names)}: {settings(marginal)}"


def _model_settings(spec: dict[str, Any]) -> str:
    tuned = "tune" in spec or ("l1_ratio" in spec and "penalty" not in spec)
    hidden = {"kind", *spec.get("tune", ()), *([] if tuned else ["folds"])}
    return (
        settings({key: value for key, value in spec.items() if key not in hidden}) or wording.NONE
    )


def settings(value: Any) -> str:
    """Nested tables and lists, on one line."""
    if isinstance(value, list):
        return "[" + ", ".join(map(settings, value)) + "]"
    if not isinstance(value, dict):
        return wording.level(value)
    parts = [
        f"{key} = {f'({settings(each)})' if isinstance(each, dict) else settings(each)}"
        for key, each in value.items()
        if key != "kind"
    ]
    return f"{value['kind']} ({', '.join(parts)})" if "kind" in value else ", ".join(parts)
