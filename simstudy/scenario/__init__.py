"""Data-generating processes: covariates, a true risk, and the law of the outcome."""

from simstudy.scenario.outcomes.binary import BinaryScenario
from simstudy.scenario.outcomes.competing import CompetingScenario
from simstudy.scenario.outcomes.survival import SurvivalScenario
from simstudy.scenario.scenario import Scenario

__all__ = ["BinaryScenario", "CompetingScenario", "Scenario", "SurvivalScenario"]
