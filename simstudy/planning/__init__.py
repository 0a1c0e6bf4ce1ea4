"""Sample size: by simulation, through the ordinary runner, and by the usual formulas."""

from simstudy.planning.riley import Riley, riley_binary, riley_survival
from simstudy.planning.riley_validation import riley_validation
from simstudy.planning.summary import OtherSignal, Performance, SampleSize
from simstudy.planning.trial import probability_of_success, schoenfeld_events

__all__ = [
    "OtherSignal",
    "Performance",
    "Riley",
    "SampleSize",
    "probability_of_success",
    "riley_binary",
    "riley_survival",
    "riley_validation",
    "schoenfeld_events",
]
