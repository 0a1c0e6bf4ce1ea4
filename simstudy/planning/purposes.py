"""What a plan is the size of: the study that develops a model, or the one that validates it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from simstudy.core.errors import refuse
from simstudy.planning.aim import Aim
from simstudy.planning.formulas import Formulas
from simstudy.planning.search import FOR_MEAN_WIDTHS, FULL, Effort, to_precision
from simstudy.planning.summary import Performance
from simstudy.sources.simulator import Population, Sampling, Simulated, Simulator
from simstudy.study.cells import Cell
from simstudy.study.quantities import SizeOf
from simstudy.study.study import Study

_NOMINAL_SIZE = 1000
_SMALL_STUDY = 1024  # patients: a smaller one gets as many test rows as this one does


class Scoring(NamedTuple):
    """How a plan scores its studies, so that a target varies with the training data alone."""

    sampling: Sampling
    rows_per_patient: float  # test rows, for each training row
    most_rows: int

    def rows(self, size: int) -> int:
        """A power of two, at which quasi-random rows are at their most even."""
        return min(self._rows_wanted(size), self.most_rows)

    def is_noisy(self, size: int) -> bool:
        """Whether drawn outcomes are too few for a study of this size."""
        return self.sampling != "expected" and self._rows_wanted(size) > 4 * self.most_rows

    def _rows_wanted(self, size: int) -> int:
        return 2 ** math.ceil(math.log2(self.rows_per_patient * max(size, _SMALL_STUDY)))


# Which patients are tested hardly moves a model's distance from the truth. It does move a level,
# such as a C-index, since it moves the truth's too.
_OF_DISTANCES = Scoring("expected", 0.75, 2**15)
_OF_LEVELS = Scoring("expected", 8, 2**17)
_OF_DRAWN_OUTCOMES = Scoring("quasi", 32, 2**19)
_PRECISION_OF_POWER = 0.02
_OF_ESTIMATES = Scoring("random", 1, 2)  # no test data are drawn


def _scoring_for(study: Study, simulation: Simulated) -> Scoring:
    """The scoring of a study of only its targets. A user's own measure needs drawn outcomes."""
    assert study.plan
    if not study.scores_predictions:
        return _OF_ESTIMATES
    stated = study.source.stated().get("test_sampling", "expected")
    if stated != "expected" or study.evaluate.custom or not simulation.has_expected_outcomes:
        return _OF_DRAWN_OUTCOMES
    for measure in study.measures.values():
        targeted = [each for each in measure.variables if each.name in study.plan.targets]
        has_known_ideal = all(math.isfinite(each.ideal or 0) for each in targeted)
        if not (has_known_ideal or measure.needs_truth):
            return _OF_LEVELS
    return _OF_DISTANCES


class Purpose(ABC):
    chosen: ClassVar[frozenset[str]]  # the fields of the source that the plan sets
    counts_parameters: ClassVar[bool]  # whether the patients are there to estimate them
    sizes_test_data: ClassVar[bool]  # or else the training data

    @staticmethod
    @abstractmethod
    def nominal(study: Study, source: Simulator) -> Study:
        """The study with the models that can be planned, and any size in place of the unknown."""

    @staticmethod
    @abstractmethod
    def needs_horizon(cell: Cell, measure: str) -> bool:
        """Whether the size for this measure depends much on its horizon."""

    @classmethod
    @abstractmethod
    def of(cls, study: Study, simulation: Simulated) -> Self:
        """The purpose of a nominal study that evaluates only its targets."""

    @property
    @abstractmethod
    def sampling(self) -> Sampling: ...

    @abstractmethod
    def sizes(self, n: int, most_rows: int) -> dict[str, int]:
        """The source's fields, for a study of n patients."""

    def population(self, simulation: Simulated) -> Population:
        """The population from which the study recruits."""
        return simulation.population(test=self.sizes_test_data)

    @abstractmethod
    def given(self, stated: Simulator, event_share: float | None) -> int | None:
        """The size that the source states, if it does."""

    @abstractmethod
    def rules(
        self, formulas: Formulas, population: Population, aim: Aim, parameters: int
    ) -> dict[str, Performance]:
        """The sizes that formulas and rules of thumb give."""

    def effort(self, aim: Aim) -> Effort:
        precision = aim.precision or (_PRECISION_OF_POWER if aim.is_of_power else None)
        return to_precision(precision) if precision else FULL

    def is_noisy(self, n: int) -> bool:
        """Whether noise that a real study would not have may have made this size too large."""
        return False


@dataclass(frozen=True)
class Development(Purpose):
    """The size is that of the training data. The test data stand for the whole population."""

    scoring: Scoring

    chosen = frozenset({"n_train", "events", "n_test", "test_sampling"})
    counts_parameters = True
    sizes_test_data = False

    @staticmethod
    def nominal(study: Study, source: Simulator) -> Study:
        fitted = {name: spec for name, spec in study.models.items() if spec.is_fitted}
        if not fitted:
            raise refuse("models", "a plan needs a model that is fitted")
        source = source.replace(n_train=_NOMINAL_SIZE, n_test=_NOMINAL_SIZE)
        return study.replace(source=source, models=fitted)

    @staticmethod
    def needs_horizon(cell: Cell, measure: str) -> bool:
        return cell.source.horizon_matters(measure)

    @classmethod
    def of(cls, study: Study, simulation: Simulated) -> Self:
        return cls(_scoring_for(study, simulation))

    @property
    def sampling(self) -> Sampling:
        return self.scoring.sampling

    def sizes(self, n: int, most_rows: int) -> dict[str, int]:
        return {"n_train": n, "n_test": min(self.scoring.rows(n), most_rows)}

    def given(self, stated: Simulator, event_share: float | None) -> int | None:
        return stated.training_size(event_share) or None

    def rules(
        self, formulas: Formulas, population: Population, aim: Aim, parameters: int
    ) -> dict[str, Performance]:
        if aim.is_of_power:
            return {}
        rules = {}
        if riley := formulas.riley(population, parameters):
            rules["riley"] = Performance(n=riley.n, r2=riley.r2, criteria=list(riley.criteria))
        if share := formulas.effective_share(population):
            rules["ten_events_per_parameter"] = Performance(n=math.ceil(10 * parameters / share))
        return rules

    def is_noisy(self, n: int) -> bool:
        return self.scoring is not _OF_ESTIMATES and self.scoring.is_noisy(n)


@dataclass(frozen=True)
class Validation(Purpose):
    """The size is that of the test data, which are drawn as a real cohort would be."""

    chosen = frozenset({"n_test", "test_sampling"})
    counts_parameters = False
    sizes_test_data = True

    @staticmethod
    def nominal(study: Study, source: Simulator) -> Study:
        source = source.replace(n_test=_NOMINAL_SIZE).with_sampling("random")
        if source.training_size(event_share=1):
            return study.replace(source=source)
        if any(spec.is_fitted for spec in study.models.values()):
            raise refuse(
                f"{source.section}.n_train",
                "is required: the patients on whom the model is developed. To validate the true "
                "model, leave out [models].",
            )
        return study.replace(source=source.replace(n_train=2))

    @staticmethod
    def needs_horizon(cell: Cell, measure: str) -> bool:
        return True

    @classmethod
    def of(cls, study: Study, simulation: Simulated) -> Self:
        return cls()

    @property
    def sampling(self) -> Sampling:
        return "random"

    def sizes(self, n: int, most_rows: int) -> dict[str, int]:
        return {"n_test": n}

    def given(self, stated: Simulator, event_share: float | None) -> int | None:
        return stated.stated().get("n_test")

    def rules(
        self, formulas: Formulas, population: Population, aim: Aim, parameters: int
    ) -> dict[str, Performance]:
        if sizes := formulas.riley_validation(population, aim):
            return {"riley": Performance(n=max(sizes), criteria=sizes)}
        return {}

    def effort(self, aim: Aim) -> Effort:
        return FOR_MEAN_WIDTHS if aim.assurance is None else FULL


PURPOSES: dict[SizeOf, type[Purpose]] = {"development": Development, "validation": Validation}
