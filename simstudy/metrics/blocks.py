"""A method's results in a whole block of replicates, for the measures that can take them so."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from numpy.typing import NDArray

from simstudy.metrics.assessment import MeasureSettings
from simstudy.metrics.estimands import Estimand, Inference
from simstudy.outcomes.samples import Replicates


class BlockOfFits(Protocol):
    """Each method raises `Unavailable` if it has no answer in this study."""

    def risks(self, data: Replicates) -> NDArray:
        """Of the test patients: samples by rows."""

    def inferences(self, estimands: Mapping[str, Estimand], sides: int) -> list[Inference]:
        """For each estimand, with one value of each field for each replicate."""

    @property
    def is_routine(self) -> NDArray:
        """Which replicates have had nothing to remark. The others are done alone, to say what."""


class BlockAssessment(NamedTuple):
    fits: BlockOfFits
    data: Replicates
    settings: MeasureSettings


BlockFitter = Callable[[Replicates], BlockOfFits]
