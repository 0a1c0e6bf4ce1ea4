"""Tables of results. Each function returns a DataFrame that is ready for a paper.

See docs/figures.md.
"""

from typing import TYPE_CHECKING

from simstudy.core.exports import on_first_use

if TYPE_CHECKING:
    from simstudy.tables.assumptions import signals, widths
    from simstudy.tables.cohort import description, proportionality, regression, suggestions
    from simstudy.tables.contests import crossovers, differences, plateaus, winners
    from simstudy.tables.decisions import net_benefit
    from simstudy.tables.performance import by_model, effects, measures, summary
    from simstudy.tables.plan import given_size, plan_reasons, rules, sizes
    from simstudy.tables.reproduction import published
    from simstudy.tables.specification import models, reasons, statuses, truth
    from simstudy.tables.table import PaperTable
    from simstudy.tables.thresholds import classification, confusion, delong
    from simstudy.tables.validations import (
        case_mix,
        centres,
        optimism,
        recalibration,
        validation,
        validation_differences,
    )

__all__ = [
    "PaperTable",
    "by_model",
    "case_mix",
    "centres",
    "classification",
    "confusion",
    "crossovers",
    "delong",
    "description",
    "differences",
    "effects",
    "given_size",
    "measures",
    "models",
    "net_benefit",
    "optimism",
    "plan_reasons",
    "plateaus",
    "proportionality",
    "published",
    "reasons",
    "recalibration",
    "regression",
    "rules",
    "signals",
    "sizes",
    "statuses",
    "suggestions",
    "summary",
    "truth",
    "validation",
    "validation_differences",
    "widths",
    "winners",
]

__getattr__, __dir__ = on_first_use(__name__)
