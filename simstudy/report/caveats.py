"""What a reader must know of a study's design before trusting some of its measures."""

from collections.abc import Iterator, Mapping
from typing import Any

from simstudy.scenario.baselines import BASELINES

_DEPENDENT_CENSORING = (
    "Censoring depends on the covariates. Kaplan-Meier curves and censoring weights assume that it "
    "does not, so calibration, Uno's C, the AUC and the Brier score may be biased."
)


def caveats(study: dict[str, Any]) -> Iterator[str]:
    if _stated(study, "time_varying"):
        yield (
            "Where effects change with time, no one ranking is right at all times. For the C-index "
            "the oracle ranks by true mean survival up to the end of follow-up, so it is a "
            "reference and not a bound. For the AUC it ranks by true survival at the horizon."
        )
    yield from informative_censoring(study)


def informative_censoring(study: dict[str, Any]) -> Iterator[str]:
    if _stated(study, "censoring.dropout_risk") or _stated(study, "censoring.follow_up.by"):
        yield f"{_DEPENDENT_CENSORING} Errors against the truth are not."


def changing_slope(study: dict[str, Any]) -> Iterator[str]:
    baselines = [BASELINES.kinds[kind.strip().lower()] for kind in _stated(study, "baseline.kind")]
    if any(each.accelerated for each in baselines) or _stated(study, "time_varying"):
        yield (
            "The calibration slope assumes proportional hazards, which this scenario breaks. Even "
            "the true model's slope is not 1, so judge calibration by the deciles or risk_error."
        )


def resampling_caveats(study: dict[str, Any], source: dict[str, Any]) -> Iterator[str]:
    if study["data"]["resampling"] == "loo":
        yield (
            "Leaving a patient out moves the fit against them. Where the signal is weak, that can "
            "push every measure far below chance and reverse the calibration, so prefer k-fold."
        )
    if study["evaluate"].get("horizons") and source["censoring_p"] < 0.01:
        yield _DEPENDENT_CENSORING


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
