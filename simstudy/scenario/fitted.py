"""Which of a scenario's fields came from its pilot, for the report to list."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from simstudy.core.spec import plain

if TYPE_CHECKING:
    from simstudy.scenario.scenario import Scenario


def fitted_fields(scenario: "Scenario", cells: Sequence["Scenario"]) -> dict[str, Any]:
    """Those fields fitted to the pilot that the cells use, as a study file would hold them."""
    if not scenario.pilot:
        return {}
    reading = (scenario.pilot.signal, scenario.pilot.terms)
    alike = (
        cell for cell in cells if cell.pilot and (cell.pilot.signal, cell.pilot.terms) == reading
    )
    used = [_fitted(cell) for cell in alike]
    return {
        name: value if all(each.get(name) == value for each in used) else "varies by cell"
        for name, value in _fitted(scenario).items()
        if not used or any(name in each for each in used)
    }


def _fitted(scenario: "Scenario") -> dict[str, Any]:
    names = scenario.filled.model_fields_set - scenario.model_fields_set
    return {name: value for name, value in plain(scenario.filled).items() if name in names}
