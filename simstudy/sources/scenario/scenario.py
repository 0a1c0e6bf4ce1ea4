"""A scenario: what a study file's [scenario] says. docs/study-file.md describes each field."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self, cast

import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PlainValidator, model_validator

from simstudy.core import wording
from simstudy.core.errors import InputError, refuse, within
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import Number, changed, find, leaves, plain
from simstudy.core.usercode import UserCode
from simstudy.metrics.estimands import Estimand
from simstudy.outcomes import Survival, outcome_named
from simstudy.sources.description import Design
from simstudy.sources.facts import EXCLUSIVE_IN_SCENARIO, PILOT_SIGNAL, Caveat, SourceFacts
from simstudy.sources.generator.spec import Generator
from simstudy.sources.landmark import Landmarked
from simstudy.sources.scenario import formula, transport
from simstudy.sources.scenario import pilot as pilots
from simstudy.sources.scenario.baselines import TIME
from simstudy.sources.scenario.covariates import Covariates
from simstudy.sources.scenario.description import EXPECTED_SCORING, DescribedSpec
from simstudy.sources.scenario.in_numbers import randomisation
from simstudy.sources.scenario.missing import Missingness
from simstudy.sources.scenario.signal import Solution, solve
from simstudy.sources.scenario.simulation import Process, Simulation
from simstudy.sources.simulator import HIDDEN_COVARIATES, METHOD, WEIGHTS, Changes
from simstudy.sources.source import SOURCES

if TYPE_CHECKING:
    import xarray as xr

    from simstudy.sources.table.cohort import Cohort

SCENARIOS: dict[str, type["Scenario"]] = {}  # each outcome's subclass, by the outcome's name


@SOURCES.register
class Scenario(DescribedSpec):
    """A data-generating process.

    It takes the fields of a study file's ``[scenario]``, which docs/study-file.md describes. Those
    below apply to every outcome. Survival adds `baseline`, `event_risk`, `time_varying`, `cure`,
    `entry` and `censoring`, competing risks add `competing` to those, and a binary outcome adds
    `prevalence`.

    Parameters
    ----------
    n_train, events : number
        The size of the training data, in patients or in expected events. Give one.
    n_test : int, default 4000
        The size of the test data.
    test_sampling : {"random", "quasi", "expected"}, default "random"
        How test data are drawn. "expected" scores quasi-random patients against their true chances.
    outcome : str, default "survival"
        The kind of outcome.
    time_unit : str, optional
        The unit of every time and rate, such as "years". Reports print it.
    covariates : int or dict
        A number of standard normal covariates, or each one's distribution.
    covariates_from : str, DataFrame or dict, optional
        In place of `covariates`, a table with no outcome, to which their distribution is fitted.
    pilot : dict, optional
        In place of `covariates`, a table to which the unstated fields are fitted.
    linear, nonlinear : str or callable
        The two parts of the true risk.
    nonlinearity : float, optional
        The share of the risk's variance that no linear term explains.
    signal, oracle_c : float, optional
        The risk's strength, as its SD or as the true model's C-index.
    signal_factor : float, optional
        Multiplies every effect, once the strength is set. The mean risk score stays as it was.
    parameters : dict, optional
        Named numbers, for expressions to use.
    missing : dict, optional
        By covariate, the `share` of its values that are missing, and the `risk` of that.
    generator : callable or str, optional
        In place of a stated process, your own `draw(n, rng, **parameters)`. It goes with
        `true_survival` and `per_replicate` (docs/your-study.md).
    test : dict, optional
        The fields in which the test population differs.

    Examples
    --------
    >>> scenario = Scenario(n_train=500, covariates=3, linear="0.5*x1", censoring={"follow_up": 5})
    >>> list(scenario.columns)
    ['x1', 'x2', 'x3']
    """

    section = "scenario"

    parameters: dict[str, Number] = Field(default_factory=dict)
    test: Annotated[dict[str, Any], PlainValidator(transport.read_differences)] | None = None

    exclusive_fields = EXCLUSIVE_IN_SCENARIO

    def __init_subclass__(cls) -> None:
        """A subclass with an `outcome_type` of its own is that outcome's scenario."""
        super().__init_subclass__()
        if "outcome_type" in vars(cls):
            SCENARIOS[cls.outcome_type.name] = cls

    def __new__(cls, /, **fields: Any) -> Self:
        """`Scenario(...)` gives a generator, or the subclass of the outcome that it states."""
        if cls is Scenario and "generator" in fields:
            return cast(Self, Generator(**fields))
        return super().__new__(cast(Any, _subclass_for(fields)) if cls is Scenario else cls)

    @classmethod
    def read(cls, fields: Any) -> Self:
        return cast(Self, fields) if isinstance(fields, Generator) else super().read(fields)

    def replace(self, **changes: Any) -> Self:
        return cast(Self, Scenario(**self.stated_with(changes)))

    # What an outcome's subclass may provide, besides its `law` and `describe_outcome`

    def check_outcome(self) -> None:
        """Refuse what the outcome's own fields get wrong."""

    def caveats(self) -> Iterator[Caveat]:
        if any(each.hidden for each in self.marginals.values()):
            yield HIDDEN_COVARIATES

    def outcome_in_numbers(
        self, law: Any, facts: SourceFacts, treatment: str | None
    ) -> dict[str, str | None]:
        """Clauses for `in_numbers`: "effects", and any of the outcome's own."""
        return {}

    @property
    def law_depends_on_size(self) -> bool:
        return False

    @property
    def has_changing_effects(self) -> bool:
        """Whether it states effects that change with time, which the signal does not count."""
        return False

    @staticmethod
    def fields_like(cohort: "Cohort[Any]", risk: NDArray) -> dict[str, Any]:
        """The outcome's fields, such that a population with these risks has a pilot's outcomes."""
        raise InputError("this outcome cannot be fitted to a pilot")

    @staticmethod
    def nonlinear_terms(cohort: "Cohort[Any]", completed: pd.DataFrame) -> list[str]:
        """Expressions for the curves and products that a pilot suggests."""
        return []

    # Reading the fields

    @classmethod
    def own_fields(cls) -> list[str]:
        """The fields that state the outcome's law, given the risk score."""
        return [name for name in cls.model_fields if name not in Scenario.model_fields]

    @classmethod
    def needed_fields(cls) -> Collection[str]:
        if cls is Scenario:  # whose outcome is not yet known
            return {name for each in SCENARIOS.values() for name in each.needed_fields()}
        return [
            "generator",
            "covariates",
            "outcome",
            "parameters",
            "missing",
            *super().needed_fields(),
        ]

    @classmethod
    def refuse_unknown_keys(cls, keys: Iterable[str]) -> None:
        keys = list(keys)
        for key in keys:
            if outcomes := [name for name, each in SCENARIOS.items() if key in each.model_fields]:
                names = wording.listed((f'"{name}"' for name in outcomes), "or")
                raise refuse(
                    key, f"is for outcome = {names}, and this one is {cls.outcome_type.name}"
                )
        super().refuse_unknown_keys(keys)

    @property
    def _bound(self) -> Self:
        """The training population, with its parameters' values in its expressions."""
        return self._with_values if self.parameters or self.test is not None else self

    @cached_property
    def _with_values(self) -> Self:
        fields: dict[str, Any] = self.stated() | {"parameters": {}, "test": None}
        return self.replace(**formula.with_values(fields, self.parameters))

    @cached_property
    def _from_pilot(self) -> dict[str, Any]:
        if self.pilot is None or self.pilot.is_used:
            return {}
        stated = self._bound.stated()
        with within("pilot"):
            return self.pilot.fill(type(self), stated, self.displaced_by(stated))

    @cached_property
    def _with_pilot(self) -> Self:
        with within("pilot"):
            return self._bound.replace(**self._from_pilot)

    @property
    def filled(self) -> Self:
        """The training population, with its parameters' values and whatever its pilot supplies."""
        return self._with_pilot if self._from_pilot else self._bound

    @cached_property
    def _test_as_stated(self) -> Self:
        training = self.replace(**self._from_pilot, test=None)
        with within("test"):
            return changed(training, dict(leaves(self.test or {})))

    @property
    def populations(self) -> list[Self]:
        """The training population, and the test one if it differs. Both are `filled`."""
        return [self.filled, self._test_as_stated.filled] if self.test else [self.filled]

    # Drawing

    @property
    def has_true_predictions(self) -> bool:
        return True

    @property
    def has_true_estimands(self) -> bool:
        return True

    @property
    def drawn(self) -> Covariates:
        """The covariates, and whatever else is drawn for each patient before their outcome."""
        return self.joint

    def prepare(self) -> Any:
        """A `Simulation`; or with a landmark, that as it is from then."""
        simulation = self._from_start()
        return Landmarked.of(simulation, self.landmark) if self.landmark else simulation

    def _from_start(self) -> Simulation:
        """Solve the targets, or refuse those that cannot be met."""
        if self.training_size(event_share=1) is None:
            raise refuse(
                "n_train",
                "give the size of the training data, as n_train or as events. To search for a "
                "size, use `simstudy plan`.",
            )
        population = self.filled
        solution = solve(population._sizeless())
        rows = max(2, self.training_size(solution.law.event_share) or 0)
        self.check_rows("events", rows)
        training = test = population._process(solution)
        if self.test:
            other = self.populations[-1]
            with within("test"):
                carried = transport.carry_over(solution, population, other._sizeless(), self.test)
                test = other._process(carried)
        is_expected = self.test_sampling == "expected"
        if is_expected and (self.landmark or not test.law.has_expected_outcomes):
            what = "a landmark" if self.landmark else "this outcome"
            raise refuse("test_sampling", f"{what} cannot be scored against expected outcomes")
        test.law.prepare(is_expected)
        return Simulation(
            self.outcome_type,
            rows,
            self.n_test,
            training,
            test,
            self.test_sampling,
            self.parameters,
            self.landmark,
        )

    def _sizeless(self) -> Self:
        """The scenario without what has no bearing on the law, so that cells share its solving."""
        n_train = self.n_train if self.law_depends_on_size else None
        return self.replace(
            n_train=n_train, n_test=2, test_sampling="random", noise=0, missing={}, landmark=None
        )

    def _process(self, solution: Solution) -> Process:
        noise = tuple(self.noise_names)
        process = Process(self.outcome_type, self.drawn, noise, missing=(), **solution._asdict())
        rules = self.missing_by_covariate.items()
        missing = (Missingness.solve(name, rule, process.reference) for name, rule in rules)
        return replace(process, missing=tuple(missing))

    @property
    def has_hidden_covariates(self) -> bool:
        return len(self.joint.visible) < len(self.joint.names)

    def scaled_signal(self, factor: float, swept: Collection[str], test: bool) -> Changes:
        if {*self.strength_fields, "signal_factor", PILOT_SIGNAL} & {*swept}:
            return {}
        simulation = self._from_start()
        if (simulation.test if test else simulation.training).signal or self.has_changing_effects:
            return {"signal_factor": factor * (self.signal_factor or 1)}
        return {}

    # What the results keep

    def facts(self, cells: Sequence[Self], replicates: int) -> SourceFacts:
        populations = [each for cell in cells for each in cell.populations]
        pilot = self.pilot.cohort.summary if self.pilot else None
        method = METHOD
        if any(cell.test_sampling == "expected" for cell in cells):
            method += f" {EXPECTED_SCORING}"
        if any(cell.landmark for cell in cells):
            method += f" {WEIGHTS}"
        if pilot and pilot.has_missing:
            method += " The pilot's missing values were multiply imputed."
        return self.declare(
            method=method,
            time_unit=self.time_unit or (pilot.time_unit if pilot else None),
            caveats=list(dict.fromkeys(note for each in populations for note in each.caveats())),
            cohort=pilot,
            covariates_from=self.covariates_from.cohort.summary if self.covariates_from else None,
            fitted=self._fitted_in(cells) if self.pilot else {},
        )

    def _fitted_in(self, cells: Sequence[Self]) -> dict[str, Any]:
        """The fields fitted to the pilot, of which the cells that read it alike use any."""

        def reading(pilot: Any) -> Any:
            return pilot and (pilot.signal, pilot.terms)

        used = [cell._fitted() for cell in cells if reading(cell.pilot) == reading(self.pilot)]
        return {
            name: value if all(each.get(name) == value for each in used) else "varies by cell"
            for name, value in self._fitted().items()
            if not used or any(name in each for each in used)
        }

    def _fitted(self) -> dict[str, Any]:
        names = self.filled.model_fields_set - self.model_fields_set
        return {name: value for name, value in plain(self.filled).items() if name in names}

    @classmethod
    def described(
        cls, facts: SourceFacts, study: Mapping[str, Any], results: "xr.Dataset | None"
    ) -> SourceFacts:
        """It needs nothing but what a run stores, and so also describes runs of formats 1 and 2."""
        return SCENARIOS[facts.outcome].describe(Design(facts, study, results))

    def in_numbers(self, facts: SourceFacts, treatment: str | None) -> dict[str, str]:
        if self.pilot or self.test or any(self.recording_from_start[:2]):
            return {}
        words = self.outcome_in_numbers(self._from_start().law, facts, treatment)
        if treatment and not self.table:
            words["randomisation"] = randomisation(self.filled.joint, treatment)
        return {part: text for part, text in words.items() if text}

    def assumed(self) -> dict[str, Any]:
        fields = plain(self)
        names = [*self.own_fields(), "parameters", "missing", "test"]
        return {name: fields[name] for name in names if name in fields}

    # Checks

    @model_validator(mode="after")
    def _check(self) -> Self:
        formula.check_parameters(
            self.parameters, {*self.marginals, *self.columns, TIME} if self.parameters else ()
        )
        if self._bound is self:  # or else it has just passed these checks
            self.check_population()
            for field in ("linear", "nonlinear"):
                formula.check(getattr(self, field), self.named, field)
            self.check_outcome()
            self.check_landmark()
        if self.test:
            other = self.populations[-1]
            with within("test"):
                transport.check_comparable(self, other)
        return self

    def check_cells(self, cells: Sequence[Self], estimands: Mapping[str, Estimand]) -> None:
        """A misspelt parameter would give a sweep whose cells are all alike."""
        stated = [*cells, *(cell._test_as_stated for cell in cells if cell.test)]
        names = {name for each in stated for name in each.parameters}
        functions = find([each.truth for each in estimands.values()], UserCode)
        names -= {name for each in functions for name in each.taken_from(dict.fromkeys(names))}
        if names and (unused := names - formula.names_used([stated, estimands])):
            raise refuse(f"parameters.{min(unused)}", "no expression uses it")

    def _left_to_pilot(self) -> set[str]:
        return set(self.own_fields()) - self.model_fields_set if self.pilot else set()

    def __fingerprint__(self) -> str:
        """A default that is stated differs from one that is left to a pilot."""
        fields = {name: each for name, each in self if name != "time_unit"}
        return fingerprint([fields, sorted(self._left_to_pilot())])

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Without the defaults that the pilot replaces, or empty tables."""
        empty = {name for name in ("parameters", "missing") if not fields[name]}
        hidden = self._left_to_pilot() | empty
        return {name: each for name, each in fields.items() if name not in hidden}


def _subclass_for(fields: Mapping[str, Any]) -> type[Scenario]:
    """The scenario of the outcome that some fields name, or else imply."""
    if fields.get("outcome") is not None:
        with within("outcome"):
            return SCENARIOS[outcome_named(fields["outcome"]).name]
    for scenario in SCENARIOS.values():
        if scenario.selected_by and fields.get(scenario.selected_by) is not None:
            return scenario
    if fields.get("pilot") is not None:
        with within("pilot"):
            return SCENARIOS[pilots.Pilot.read(fields["pilot"]).cohort.outcome.name]
    return SCENARIOS[Survival.name]
