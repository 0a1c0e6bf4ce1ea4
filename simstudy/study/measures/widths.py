"""The width of a measure's 95% interval, were the test data the real cohort of a validation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simstudy.metrics.estimate import Estimate
from simstudy.metrics.influence import Intervals
from simstudy.study.measures.assessment import Assessment
from simstudy.study.measures.measure import Measures, Variable

WIDTH = "_width"  # ends the name of such a measure
Concordance = Callable[[Assessment], Estimate]
AtEachHorizon = Callable[[Assessment], list[Intervals | None]]  # None where too few are followed


@dataclass(frozen=True)
class _OfConcordance:
    concordance: Concordance

    def __call__(self, test: Assessment) -> float:
        return self.concordance(test).width


@dataclass(frozen=True)
class _OfRisks:
    measure: str  # a method of `Intervals`
    intervals: AtEachHorizon

    def __call__(self, test: Assessment) -> list[NDArray]:
        arguments = [test.settings.risk_thresholds] if self.measure == "net_benefit" else []
        unsupported = np.full([len(each) for each in arguments], np.nan)
        return [
            getattr(each, self.measure)(*arguments).width if each else unsupported
            for each in test.once("intervals", lambda: self.intervals(test))
        ]


def add_widths(measures: Measures, concordance: Concordance, intervals: AtEachHorizon) -> None:
    """For those of an outcome's measures by which a validation can be sized."""
    for name in ("c_index", "auc", "calibration_slope", "observed_expected", "net_benefit"):
        if name in measures:
            own = measures[name].variables[0]
            variable = Variable(name + WIDTH, f"{own.label}: width of its 95% interval", own.dims)
            width = _OfConcordance(concordance) if name == "c_index" else _OfRisks(name, intervals)
            measures.register(variable.name, variable)(width)
