"""Scale and mix a scenario's risk until it has the stated signal, nonlinearity or C-index."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from simstudy.scenario.law import Law
from simstudy.scenario.risk import Risk, measure_parts
from simstudy.scenario.targets import meet

if TYPE_CHECKING:
    from simstudy.scenario.scenario import Scenario

_SIGNALS = (1e-6, 10.0)  # the range in which one is sought


class Solution(NamedTuple):
    law: Law
    signal: float
    nonlinearity: float


@lru_cache(maxsize=1024)
def solve(scenario: "Scenario") -> Solution:
    """Cached, so that cells that differ only in size share the work."""
    parts = measure_parts(scenario.joint, scenario.linear_part, scenario.nonlinear)
    share = parts.unexplained if scenario.nonlinearity is None else scenario.nonlinearity
    if (scenario.nonlinearity, scenario.signal, scenario.oracle_c) == (None, None, None):
        as_written = Risk(scenario.linear_part, scenario.nonlinear)
        return Solution(scenario.law(as_written), parts.of_sum.sd, share)

    standard = parts.standardised(scenario.nonlinearity)

    def oracle_c(signal: float) -> float:
        return scenario.law(standard.scaled(signal), strict=False).oracle_c

    if scenario.oracle_c is None:
        signal = parts.of_sum.sd if scenario.signal is None else scenario.signal
    elif scenario.oracle_c == 0.5 and not scenario.has_risk_beyond_signal:
        signal = 0.0
    else:
        signal = meet("oracle_c", oracle_c, scenario.oracle_c, _SIGNALS, 1e-4)
    return Solution(scenario.law(standard.scaled(signal)), signal, share)
