"""What is true of a whole cell, which the results keep beside the replicates' numbers."""

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import within
from simstudy.core.threads import one_thread
from simstudy.metrics.estimands import Coefficient, Estimand
from simstudy.models.kind import Kind
from simstudy.sources.source import Source, TrueEstimands, TrueValue
from simstudy.study.cells import Cell
from simstudy.study.study import Study


def true_values(
    study: Study, cell: Cell, source: Source, horizons: NDArray
) -> dict[str, TrueValue]:
    """By the name of their variable. A horizon that the data cannot reach is refused."""
    if len(horizons):
        extrapolates = any(model.extrapolates for model in cell.models.values())
        source.check_horizon(float(horizons.max()), extrapolates)
    values = source.true_values(horizons, "patient" in study.coordinates)
    if study.evaluate.horizon_quantiles and "horizon" in study.coordinates:
        values["true_horizon"] = TrueValue("Time of the horizon", horizons, ("horizon",))
    return values


def true_estimands(study: Study, cell: Cell, source: Source) -> dict[str, TrueValue]:
    """Their values, unless each replicate has its own; and which models aim at another."""
    estimands = study.all_estimands
    if not (estimands and isinstance(source, TrueEstimands)) or "true_effect" in study.measures:
        return {}
    truths = []
    for name, estimand in estimands.items():
        with one_thread(), within(f"estimands.{name}"):
            truths.append(source.true_estimand(estimand))

    def flags(model: Kind, estimand: Estimand) -> tuple[bool, bool]:
        if not (isinstance(estimand, Coefficient) and estimand.truth is None):
            return False, False
        given = {*model.given(estimand.of, cell.source.columns)}
        if model.changes or model.landmark or getattr(cell.source, "landmark", None):
            given -= source.changing() - {estimand.of}  # it sees only one of their values
        return source.is_marginal(estimand.of, given), source.is_mediated(estimand, given)

    by_model = [[flags(model, x) for x in estimands.values()] for model in cell.models.values()]
    is_marginal, is_mediated = np.moveaxis(np.array(by_model, int), -1, 0)
    return {
        "true_effect": TrueValue("True effect", truths, ("effect",)),
        "is_marginal": TrueValue("Estimates a marginal ratio", is_marginal, ("model", "effect")),
        "is_mediated": TrueValue("Leaves out a mediator", is_mediated, ("model", "effect")),
    }
