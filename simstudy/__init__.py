"""Simulation studies that compare survival models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.api import draw, run
    from simstudy.core.errors import InputError
    from simstudy.data.outcomes import survival_outcome
    from simstudy.scenario.scenario import Scenario
    from simstudy.study.files import load_study
    from simstudy.study.study import Study

__all__ = ["InputError", "Scenario", "Study", "draw", "load_study", "run", "survival_outcome"]

# Names are imported on first use, so that the command line starts at once.
_HOMES = {
    "InputError": "core.errors",
    "Scenario": "scenario.scenario",
    "Study": "study.study",
    "load_study": "study.files",
    "draw": "api",
    "run": "api",
    "survival_outcome": "data.outcomes",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in ("analysis", "metrics", "models"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
