"""Datasets in, Datasets out: summaries over replicates, with their Monte Carlo error."""

from simstudy.analysis.crossover import crossover, plateau, winners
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
