"""Datasets in, Datasets out: summaries over replicates, with their Monte Carlo error."""

from typing import TYPE_CHECKING

from simstudy.core.exports import on_first_use

if TYPE_CHECKING:
    from simstudy.analysis.flips import crossover, plateau
    from simstudy.analysis.leads import winners
    from simstudy.analysis.summaries import contrasts, oracle_gap, status_counts, summarise
    from simstudy.analysis.truth import effect_performance, instability

__all__ = [
    "contrasts",
    "crossover",
    "effect_performance",
    "instability",
    "oracle_gap",
    "plateau",
    "status_counts",
    "summarise",
    "winners",
]

__getattr__, __dir__ = on_first_use(__name__)
