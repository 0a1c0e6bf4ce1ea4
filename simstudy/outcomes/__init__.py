"""The kinds of outcome. Each owns its fields, its nonparametric estimates and its words."""

from simstudy.outcomes.binary import BINARY
from simstudy.outcomes.competing import COMPETING
from simstudy.outcomes.outcome import OUTCOMES, Observations, Outcome, Words
from simstudy.outcomes.predictions import NO_TIMES, Predictions, Predictor
from simstudy.outcomes.survival import SURVIVAL

__all__ = [
    "BINARY",
    "COMPETING",
    "NO_TIMES",
    "OUTCOMES",
    "SURVIVAL",
    "Observations",
    "Outcome",
    "Predictions",
    "Predictor",
    "Words",
]
