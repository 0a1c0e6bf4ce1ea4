"""A sample's outcomes, as a `Response` of some kind, and the samples and folds that hold them."""

from simstudy.outcomes.binary import Binary
from simstudy.outcomes.competing import Competing
from simstudy.outcomes.continuous import Continuous
from simstudy.outcomes.response import (
    NO_TIMES,
    OUTCOMES,
    Outcome,
    Predictions,
    Predictor,
    Recording,
    Response,
    Words,
    outcome_named,
)
from simstudy.outcomes.survival import Survival

__all__ = [
    "NO_TIMES",
    "OUTCOMES",
    "Binary",
    "Competing",
    "Continuous",
    "Outcome",
    "Predictions",
    "Predictor",
    "Recording",
    "Response",
    "Survival",
    "Words",
    "outcome_named",
]
