"""What TRIPOD+AI asks to be stated: design, hyperparameters, data split, seed and versions."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import xarray as xr

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.data.facts import SourceFacts
from simstudy.report.document import Block, Section, Table
from simstudy.scenario.censoring import Censoring
from simstudy.scenario.scenario import Scenario


def design_section(results: xr.Dataset) -> Section:
    study = about.study_of(results)
    facts = about.facts_of(results)
    blocks: list[Block] = [facts.method, *design_caveats(facts)]
    if facts.knows_truth:
        rows = [*scenario_rows(study, facts), *_realised_rows(results)]
        blocks.append(Table("Data-generating process", ["Field", "Value"], rows))
    if threshold := study["evaluate"].get("threshold"):
        blocks.append(f"The threshold is: {settings(threshold)}.")
    return Section("Design", [*blocks, models_table(study), provenance_table(results.attrs)])


def design_caveats(facts: SourceFacts) -> list[str]:
    """Those that the findings leave out."""
    return [each.text for each in facts.caveats if not each.prominent]


def count_predictors(study: dict[str, Any], facts: SourceFacts, model: str) -> int:
    """Those that the model is given."""
    scenario, spec = study[facts.section], study["models"][model]
    if chosen := spec.get("terms") or spec.get("covariates"):
        return len(chosen)
    return (
        len(facts.cohort.covariates if facts.cohort else scenario["covariates"]) + scenario["noise"]
    )


def models_table(study: dict[str, Any]) -> Table:
    rows = [[name, spec["kind"], _model_settings(spec)] for name, spec in study["models"].items()]
    return Table(
        "Models and hyperparameters, where no sweep replaces them",
        ["Model", "Kind", "Settings"],
        rows,
    )


def provenance_table(attrs: dict[Any, Any]) -> Table:
    software = ", ".join(
        f"{name} {version}" for name, version in json.loads(attrs["versions"]).items()
    )
    return Table(
        "Provenance", ["Item", "Value"], [["Seed", str(attrs["seed"])], ["Versions", software]]
    )


def scenario_rows(study: dict[str, Any], facts: SourceFacts) -> Iterator[list[str]]:
    grid = study["sweep"] if isinstance(study["sweep"], dict) else {}
    fields = [path.removeprefix("scenario.") for path in grid]
    replaced = {*fields, *Scenario.displaced_by(dict.fromkeys(fields, True))}
    within = {field.removeprefix("censoring."): True for field in fields}
    replaced |= {f"censoring.{name}" for name in Censoring.displaced_by(within)}
    replaced |= {"n_test", "test_sampling"} if "plan" in study else set()
    for name, value in facts.fitted.items():
        yield from [[f"{name} (fitted to the pilot)", settings(value)]] * (name not in replaced)
    for name, value in study[facts.section].items():
        if name == "pilot" and facts.cohort:
            yield [name, facts.cohort.table]
        elif name == "covariates" and name not in replaced:
            yield [name, "; ".join(_covariates(value))]
        elif name not in replaced and (value or name in ("nonlinearity", "signal")):
            kept = (
                {key: each for key, each in value.items() if f"{name}.{key}" not in replaced}
                if isinstance(value, dict)
                else value
            )
            yield [name, settings(kept)]
    for field, levels in grid.items():
        yield [f"{field} (swept)", "; ".join(map(settings, levels[:100]))]
    for number, cell in enumerate([] if grid else list(study["sweep"])[:100], 1):
        yield [f"Cell {number}", settings(cell)]


def _realised_rows(results: xr.Dataset) -> Iterator[list[str]]:
    for name in ("train_rows", "train_events"):
        yield [
            f"Mean {results[name].attrs['long_name'].lower()}",
            wording.span(results[name].mean("replicate"), 0),
        ]
    for key, values in results.items():
        if str(key).startswith("true_") and set(values.dims) <= set(about.swept(results)):
            yield [values.attrs["long_name"], wording.span(values)]


def _covariates(covariates: dict[str, Any]) -> Iterator[str]:
    for marginal, group in groupby(covariates, key=covariates.__getitem__):
        names = list(group)
        numbered = len(names) > 3 and names == [f"x{number}" for number in range(1, len(names) + 1)]
        yield f"{f'x1 to {names[-1]}' if numbered else ', '.join(names)}: {settings(marginal)}"


def _model_settings(spec: dict[str, Any]) -> str:
    tuned = (
        "tune" in spec
        or "prune" in spec
        or "kernel" in spec
        or ("l1_ratio" in spec and "penalty" not in spec)
    )
    hidden = {
        "kind",
        "time_limit",
        "memory_limit",
        *(spec["tune"] if isinstance(spec.get("tune"), dict) else ()),
        *([] if tuned else ["folds"]),
    }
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
