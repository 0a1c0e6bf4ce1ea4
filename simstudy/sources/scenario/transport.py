"""A test population that differs from the training one (docs/methods.md, "Transport")."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from simstudy.core import wording
from simstudy.core.errors import InputError, refuse, within
from simstudy.core.spec import leaves
from simstudy.core.usercode import UserCode
from simstudy.sources.description import settings
from simstudy.sources.scenario import pilot as pilots
from simstudy.sources.scenario.risk import Rescaling, mean_of, signal_and_nonlinearity
from simstudy.sources.scenario.signal import RiskSpec, Solution, solve

_SHARED = (
    *("n_train", "events", "n_test", "test_sampling"),
    *("landmark", "outcome", "time_unit", "noise"),
)


def read_differences(table: Any) -> dict[str, Any]:
    """The table as it is, but with its code and files found while its folder is still known."""
    if not isinstance(table, Mapping):
        raise InputError('should be a table of what differs, such as { linear = "0.3*x1" }')
    for field in (*_SHARED, "pilot", "test"):
        if field in table:
            raise refuse(field, "cannot differ in the test population. State it in [scenario].")
    return _located(table)


def _located(table: Mapping[str, Any]) -> dict[str, Any]:
    located = {}
    for name, value in table.items():
        with within(str(name)):
            if name == "covariates_from":
                value = pilots.CovariateTable.parse(value)
            elif isinstance(value, Mapping) and "function" not in value:
                value = _located(value)
            elif isinstance(value, Mapping) or (callable(value) and not hasattr(value, "plain")):
                value = UserCode.function(value)
        located[name] = value
    return located


def check_comparable(training: RiskSpec, test: RiskSpec) -> None:
    """A model must find the outcome, the columns and the levels that it was fitted to."""
    if test.outcome_type != training.outcome_type:
        raise refuse(
            test.selected_by or training.selected_by or "outcome",
            "should be in both populations or in neither, since it changes the kind of outcome",
        )
    for name in {**training.columns, **test.columns}:
        if name not in training.columns or name not in test.columns:
            raise refuse("covariates", f"only one of the two populations has {name}")
        if training.columns[name] != test.columns[name]:
            raise refuse(
                f"covariates.{name}",
                "should be a number in both populations, or have the same levels in the same order",
            )


def carry_over(
    solved: Solution, training: RiskSpec, test: RiskSpec, stated: Mapping[str, Any]
) -> Solution:
    """The test population's law. Its risk keeps the constants that were solved for in training.

    Solving them again would change what a patient's covariates mean, merely because the mix of
    patients did. So only a target that `stated` holds is met anew.
    """
    if _is_solved_anew(type(test), stated):
        return solve(test)
    risk = solved.law.solved_risk
    if test.linear != training.linear:
        risk = replace(risk, linear=test.linear)
    risk = replace(risk, nonlinear=test.nonlinear)
    factor = (test.signal_factor or 1) / (training.signal_factor or 1)
    if factor != 1:
        risk = risk.scaled_about(mean_of(solved.law.solved_risk, training.joint), factor)
        risk = replace(risk, rescaled=Rescaling(test.signal_factor or 1, training.joint))
    met = {field: None for field in test.intercept_targets if field not in stated}
    return Solution(test.replace(**met).law(risk), *signal_and_nonlinearity(risk, test.joint))


def _is_solved_anew(scenario: type[RiskSpec], differences: Mapping[str, Any]) -> bool:
    return any(field in differences for field in (*scenario.strength_fields, "nonlinearity"))


def with_differences(fields: Any, differences: Any) -> Any:
    """A stored scenario's fields, as they are in its test population."""
    if not (isinstance(fields, dict) and isinstance(differences, dict)):
        return differences
    changed = {name: with_differences(fields.get(name), each) for name, each in differences.items()}
    return fields | changed


def describe_transport(
    scenario: type[RiskSpec], differences: Any, clauses: Mapping[str, str]
) -> Iterator[str]:
    """Sentences on the test population. `clauses` are words for some of its fields, by path."""
    if not isinstance(differences, dict):
        yield f"The test population differed by {differences}."
    else:
        changes = dict.fromkeys(
            clauses.get(".".join(path))
            or clauses.get(".".join(path[:-1]))
            or f"{'.'.join(path)} was {settings(value) or 'none'}"
            for path, value in leaves(differences)
        )
        yield f"The test patients came from another population, in which {wording.listed(changes)}."
        if not _is_solved_anew(scenario, differences):
            yield "Unless it was stated anew, their risk score kept the same weights and intercept."
    yield "The true model was that of the test population."
