"""Turn what earlier formats stored into today's shape, on load. Nothing else knows of them.

Format 1 (release 0.1.0) stored few facts of a source, so the rest are derived from its study. They
describe that release, and do not change with today's sources. Formats 1 and 2 stored only a
variable's name, label, dimensions and ideal, and no words for a model or a scenario. For these,
today's measures, kinds and scenarios are asked. They are imported late, as today's runs need none.
"""

from collections.abc import Container, Iterator, Mapping
from functools import cache
from typing import Any

import xarray as xr

from simstudy.metrics.variable import Part, Variable
from simstudy.models.facts import ModelFacts, facts_of_models
from simstudy.outcomes import OUTCOMES, Binary, Survival
from simstudy.outcomes.replicate import ValidationKind
from simstudy.sources.description import without_blocks
from simstudy.sources.facts import Caveat, DataSummary, SourceFacts

DEPENDENT_CENSORING = Caveat(
    text="Censoring depends on the covariates. Kaplan-Meier curves and censoring weights assume "
    "that it does not, so calibration, Uno's C, the AUC and the Brier score may be biased.",
    about="horizon",
)
CHANGING_RANKING = Caveat(
    text="Where effects change with time, no one ranking is right at all times. For the C-index "
    "the oracle ranks by true mean survival up to the end of follow-up, so it is a reference and "
    "not a bound. For the AUC it ranks by true survival at the horizon.",
    prominent=False,
)
INFORMATIVE_CENSORING = Caveat(
    text=f"{DEPENDENT_CENSORING.text} Errors against the truth are not.", about="horizon"
)
CHANGING_SLOPE = Caveat(
    text="The calibration slope assumes proportional hazards, which this scenario breaks. Even "
    "the true model's slope is not 1, so judge calibration by the deciles or risk_error.",
    about="calibration_slope",
)

_OF_THE_DATA = (
    Variable("train_rows", "Training rows"),
    Variable("train_events", "Training events"),
)
_CAPABILITIES = ("has_true_predictions", "has_true_estimands", "draws_at_any_size")
_ACCELERATED = {"lognormal", "loglogistic"}  # the baselines without proportional hazards
_SIMULATED = (
    "Each replicate drew a training set and an independent test set. Every model was fitted, and "
    "tuned if at all, on the training set alone, and was scored on the test set. Scenarios shared "
    "their random numbers."
)
_SPLITS = (
    "The data were split by {}. Imputation, coding, knots, screening and tuning were learnt from "
    "each split's training rows alone. Splits overlap, so standard errors have Nadeau and Bengio's "
    "correction, and more repeats do not shrink them to zero."
)
_MEDIANS = "A missing covariate was filled with its median or commonest level."
_PESSIMISM = Caveat(
    text="Leaving a patient out moves the fit against them. Where the signal is weak, that can "
    "push every measure far below chance and reverse the calibration, so prefer k-fold."
)
_EARLIER_INTERVALS = Caveat(
    text="These results keep the intervals of an earlier release, some of which were too narrow. "
    "Run the study again before you quote them."
)


def manifest(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields of a study.json of any format, as today's format has them."""
    if version == 1:  # which marks a plan only by its spans
        spans = fields.get("spans")
        fields["kind"] = {"name": "run"} if spans is None else {"name": "plan", "spans": spans}
    layout = fields.get("layout")
    if version <= 2 and isinstance(layout, dict):
        stored = [Variable(*each) for each in layout.get("variables", ())]
        names = {each.name for each in stored}
        layout["variables"] = [_completed(each, names)._asdict() for each in stored]
        layout["of_the_data"] = [each._asdict() for each in _OF_THE_DATA]
    return fields


def declaration(
    name: str, attrs: Mapping[Any, Any], names: Container[str], custom: Container[str]
) -> Variable | None:
    """The declaration of a variable that stores none; or None, if it was derived from a measure.

    Format 2 marked a variable with its name. Before that, and in a Dataset that a user has put
    together, the name and the ideal are all that there is to go by.
    """
    ideal = float(attrs["ideal"]) if "ideal" in attrs else None
    today = _declared_today().get(name)
    if "measure" in attrs:
        is_own = attrs["measure"] == name
    else:
        is_own = name in custom or (today is not None and ideal in (None, today.ideal))
    if not is_own and not _part_of(name, names):
        return None
    return _completed(Variable(name, name, today.dims if today else (), ideal), names)


def undeclared_design(results: xr.Dataset) -> tuple[ValidationKind | None, bool]:
    """The kind of validation, and whether replicates are splits, of results with no attributes.

    Some operations of xarray drop them. Such results must not pass for independent replicates.
    """
    is_split = "overlap" in results.coords and bool(results["overlap"].max() > 0)
    if is_split or not {"rival", "round"} & set(results.coords):
        return None, is_split
    if "centre" in results.coords:
        return "centres", False
    is_corrected = any(str(name).endswith("_apparent") for name in results)
    return "optimism" if is_corrected else "external", False


def _completed(stored: Variable, names: Container[str]) -> Variable:
    today = _declared_today().get(stored.name, stored)
    part_of = _part_of(stored.name, names)
    today = today._replace(definition=None)  # an earlier release may have computed it otherwise
    return today._replace(label=stored.label, dims=stored.dims, ideal=stored.ideal, part_of=part_of)


def _part_of(name: str, names: Container[str]) -> tuple[str, Part] | None:
    for part in ("ci_lower", "ci_upper", "paired_se", "se", "apparent"):
        whole = name.removesuffix(f"_{part}")
        if whole != name and f"{whole}_paired_se" in names:
            return whole, part
    return None


@cache
def _declared_today() -> dict[str, Variable]:
    """Of outcomes that share a variable, the first has the most dimensions."""
    from simstudy.metrics.measure import measures_of

    outcomes = [Survival, *OUTCOMES.values()][::-1]
    measures = (each for outcome in outcomes for each in measures_of(outcome).values())
    return {variable.name: variable for each in measures for variable in each.variables}


def model_facts(
    specs: Mapping[str, dict[str, Any]], source: SourceFacts | None
) -> dict[str, ModelFacts]:
    """What today's kinds say of these stored settings, which are not checked again."""
    from simstudy.models.catalogue import kinds_of

    kinds = kinds_of(OUTCOMES[source.outcome] if source else Survival)
    facts = facts_of_models(
        {
            name: kinds.get(spec.get("kind", ""), kinds["custom"]).model_construct(
                **{"model": spec.get("kind")} | spec
            )
            for name, spec in specs.items()
        }
    )
    by_folds = {"tunes_out_of_bag": False}  # as every stored forest was tuned
    return {name: each.model_copy(update=by_folds) for name, each in facts.items()}


def described(
    facts: SourceFacts, study: Mapping[str, Any], results: xr.Dataset | None
) -> SourceFacts:
    """The facts of a source, with a description if they are a scenario's and store none."""
    if facts.description or facts.section != "scenario":
        return facts
    from simstudy.sources.scenario import Scenario

    return Scenario.described(facts, study, results)


def source_facts(source: dict[str, Any], study: dict[str, Any]) -> SourceFacts:
    """The facts of a stored source of any format."""
    if "section" not in source:
        source = _of_format_1(source, study)
    if source["section"] == "data" and "df" not in source:
        source = source | {"caveats": [*source["caveats"], _EARLIER_INTERVALS]}
    if "knows_truth" in source:  # one flag stood for every capability
        source = source | dict.fromkeys(_CAPABILITIES, source["knows_truth"])
    facts = SourceFacts.model_validate(source)
    if "predictors" in source:
        return facts
    return facts.model_copy(update={"predictors": _predictors(facts, study.get(facts.section, {}))})


def _predictors(facts: SourceFacts, stated: Mapping[str, Any]) -> int | None:
    named = stated.get("covariates", 0)
    if table := facts.cohort or facts.covariates_from:
        named = len(table.covariates)
    elif isinstance(named, dict):
        named = len(without_blocks(named))
    return named + stated.get("noise", 0) or None


def _of_format_1(source: dict[str, Any], study: dict[str, Any]) -> dict[str, Any]:
    cohort = source.get("cohort")
    is_binary = not cohort["time"] if cohort else study["scenario"].get("outcome") == "binary"
    outcome = Binary if is_binary else Survival
    shared = {"outcome": outcome.name, "words": outcome.words, "cohort": cohort}
    own = _of_table(study, source) if "data" in study else _of_scenario(study, source)
    if cohort:
        cohort["without_outcome"] = len(cohort["without_outcome"])  # it listed the rows
        if DataSummary.model_validate(cohort).has_missing:
            own["method"] += f" {_MEDIANS}"
    return shared | own


def _of_table(study: dict[str, Any], source: dict[str, Any]) -> dict[str, Any]:
    caveats = [_PESSIMISM] if study["data"]["resampling"] == "loo" else []
    if source["censoring_p"] < 0.01:
        caveats.append(DEPENDENT_CENSORING)
    return {
        "section": "data",
        "knows_truth": False,
        "method": _SPLITS.format(source["resampling"]),
        "resampling": source["resampling"],
        "independent_rows": not source["cohort"]["group"],
        "caveats": caveats,
    }


def _of_scenario(study: dict[str, Any], source: dict[str, Any]) -> dict[str, Any]:
    return {
        "section": "scenario",
        "knows_truth": True,
        "method": _SIMULATED,
        "caveats": list(_caveats(study)),
        "fitted": source.get("fitted", {}),
    }


def _caveats(study: dict[str, Any]) -> Iterator[Caveat]:
    changing = _stated(study, "time_varying")
    if changing:
        yield CHANGING_RANKING
    if _stated(study, "censoring.dropout_risk") or _stated(study, "censoring.follow_up.by"):
        yield INFORMATIVE_CENSORING
    baselines = {kind.strip().lower() for kind in _stated(study, "baseline.kind")}
    if changing or baselines & _ACCELERATED:
        yield CHANGING_SLOPE


def _stated(study: dict[str, Any], field: str) -> list[Any]:
    """The values that a stored study's cells give to a field of the scenario, by dotted path."""
    sweep = study["sweep"]
    if isinstance(sweep, dict):
        grids = [sweep]
    else:  # a listed cell is a grid of one point
        grids = [{path: [value] for path, value in cell.items()} for cell in sweep]
    values = []
    for grid in grids:
        levels: dict[tuple[str, ...], list[Any]] = {(): [study.get("scenario")]}
        for path, each in grid.items():
            levels[tuple(path.removeprefix("scenario.").split("."))] = each
        values += _innermost(levels, tuple(field.split(".")))
    return [value for value in values if value is not None]


def _innermost(levels: dict[tuple[str, ...], list[Any]], field: tuple[str, ...]) -> list[Any]:
    """A field's values, from the longest path that sets it or a table that holds it."""
    path = max((path for path in levels if field[: len(path)] == path), key=len)
    values = levels[path]
    for name in field[len(path) :]:
        values = [table.get(name) for table in values if isinstance(table, Mapping)]
    return values
