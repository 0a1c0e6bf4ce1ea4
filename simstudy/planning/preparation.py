"""From the study that a user states to the one that a plan simulates at many sizes."""

from dataclasses import dataclass

from simstudy.core.errors import refuse
from simstudy.planning.aim import Aim
from simstudy.planning.pilots import with_sensitivity_analyses
from simstudy.planning.scoring import Scoring, scoring_for
from simstudy.runner.work import Work, source_of
from simstudy.scenario.scenario import Scenario
from simstudy.scenario.simulation import Simulation
from simstudy.study.cells import Cell
from simstudy.study.plan import Plan
from simstudy.study.study import Study

_NOMINAL_SIZE = 1000
_CHOSEN = {"n_train", "events", "n_test", "test_sampling"}  # by the plan


@dataclass(frozen=True)
class Preparation:
    stated: Study  # as the user gave it
    study: Study  # at a nominal size, and evaluating only its targets
    work: Work  # of that study
    simulations: list[Simulation]  # by cell
    aim: Aim
    scoring: Scoring

    @classmethod
    def of(cls, stated: Study) -> "Preparation":
        study = evaluating_targets(stated)
        dims = {variable.name: variable.dims for variable in study.variables}
        aim = Aim.of(_plan_of(study), stated.evaluate, dims)
        simulations = [_simulation_of(cell) for cell in study.cells]
        scoring = scoring_for(study, simulations[0].law)
        scenario = _scenario_of(study).replace(test_sampling=scoring.sampling)
        study = study.replace(scenario=scenario)
        return cls(stated, study, Work.of(study), simulations, aim, scoring)

    @property
    def plan(self) -> Plan:
        return _plan_of(self.study)

    @property
    def stated_scenario(self) -> Scenario:
        return _scenario_of(self.stated)


def evaluating_targets(study: Study) -> Study:
    """The study with a nominal size, the fitted models, and the measures that its targets name."""
    _check(study)
    nominal = study.replace(
        sweep=with_sensitivity_analyses(study),
        scenario=_scenario_of(study).replace(n_train=_NOMINAL_SIZE, n_test=_NOMINAL_SIZE),
        models={name: spec for name, spec in study.models.items() if spec.is_fitted},
        replicates=1,
        published=None,
    )
    plan = _with_horizons(nominal)
    return nominal.replace(plan=plan, evaluate=plan.evaluation(study.evaluate))


def _plan_of(study: Study) -> Plan:
    if not study.plan:
        raise refuse(
            "plan", "is required: a table with the targets. `simstudy new NAME --plan` writes one."
        )
    return study.plan


def _scenario_of(study: Study) -> Scenario:
    if not study.scenario:
        raise refuse("scenario", "is required, since a plan simulates patients")
    return study.scenario


def _simulation_of(cell: Cell) -> Simulation:
    simulation = source_of(cell)
    assert isinstance(simulation, Simulation)
    return simulation


def _check(study: Study) -> None:
    _plan_of(study)
    _scenario_of(study)
    if sized := _CHOSEN & {path.removeprefix("scenario.") for path in study.sweep.paths}:
        raise refuse(
            f"sweep.{min(sized)}", "a plan chooses the sizes itself, so sweep only assumptions"
        )
    for cell in study.cells:
        cell.source.check_plan()
    if not any(spec.is_fitted for spec in study.models.values()):
        raise refuse("models", "a plan needs a model that is fitted")


def _with_horizons(study: Study) -> Plan:
    """The plan, with a horizon for each target that needs one."""
    plan = _plan_of(study)
    lacking = plan.lacking_horizon(study.evaluate, study.catalogue.measures)
    if not lacking:
        return plan
    horizon = _stated_horizon(study)
    if horizon is None:
        _require_no_horizon(study, lacking)
        horizon = _typical_time(study)
    dated = {name: plan.targets[name].replace(horizon=horizon) for name in lacking}
    return plan.replace(targets=plan.targets | dated)


def _stated_horizon(study: Study) -> float | None:
    horizon = _scenario_of(study).stated_horizon
    if horizon and horizon > min(cell.source.reach for cell in study.cells):
        raise refuse(
            "plan.targets",
            f"give each a horizon, as nobody is followed until event_risk.by, {horizon:g}",
        )
    return horizon


def _require_no_horizon(study: Study, measures: list[str]) -> None:
    """The size that a measure needs can double with its horizon, so that is never guessed."""
    for name in measures:
        if any(cell.source.horizon_matters(name) for cell in study.cells):
            raise refuse(
                f"plan.targets.{name}.horizon",
                "is required: give the time at which the model's risks will be used, here or in "
                "evaluate.horizons",
            )


def _typical_time(study: Study) -> float:
    """The median time of the observed events."""
    typical = min(_simulation_of(cell).law.typical_time() for cell in study.cells)
    if _scenario_of(study).pilot:
        return typical  # rounding would make the size depend on the pilot's unit of time
    return min(float(f"{typical:.2g}"), study.source.reach)
