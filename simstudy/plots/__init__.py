"""Figures of results. Each function returns a matplotlib Figure, and touches no global state.

A new figure has a journal's column width, and a `caption`. See docs/figures.md.
"""

from typing import TYPE_CHECKING

from simstudy.core.exports import on_first_use

if TYPE_CHECKING:
    from simstudy.plots.cohort import (
        correlations,
        dependence,
        forest_errors,
        importance,
        interactions,
        residuals,
    )
    from simstudy.plots.decisions import decision_curve
    from simstudy.plots.diagnostics import calibration, instability
    from simstudy.plots.loops import nested_loop
    from simstudy.plots.maps import pairwise_winners, winners
    from simstudy.plots.measures import differences, measure, prediction_error, roc
    from simstudy.plots.plan import assurance, learning_curve, sizes
    from simstudy.plots.replicates import distribution, lollipop, zip_plot
    from simstudy.plots.trees import tree
    from simstudy.plots.validations import calibration_curve, centres

__all__ = [
    "assurance",
    "calibration",
    "calibration_curve",
    "centres",
    "correlations",
    "decision_curve",
    "dependence",
    "differences",
    "distribution",
    "forest_errors",
    "importance",
    "instability",
    "interactions",
    "learning_curve",
    "lollipop",
    "measure",
    "nested_loop",
    "pairwise_winners",
    "prediction_error",
    "residuals",
    "roc",
    "sizes",
    "tree",
    "winners",
    "zip_plot",
]

__getattr__, __dir__ = on_first_use(__name__)
