"""Simulation studies that compare survival models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.api import compare, draw, explore, fit, plan, replay, run
    from simstudy.core.errors import InputError
    from simstudy.outcomes.arrays import survival_outcome
    from simstudy.outcomes.competing import competing_outcome
    from simstudy.runner.backends.dask import Dask
    from simstudy.runner.backends.slurm.backend import Slurm
    from simstudy.scenario import Scenario
    from simstudy.study.files import load_study
    from simstudy.study.study import Study

__all__ = [
    "Dask",
    "InputError",
    "Scenario",
    "Slurm",
    "Study",
    "compare",
    "competing_outcome",
    "draw",
    "explore",
    "fit",
    "load_study",
    "plan",
    "replay",
    "run",
    "survival_outcome",
]

# Names are imported on first use, so that the command line starts at once.
_HOMES = {
    "Dask": "runner.backends.dask",
    "InputError": "core.errors",
    "Scenario": "scenario",
    "Slurm": "runner.backends.slurm.backend",
    "Study": "study.study",
    "load_study": "study.files",
    "compare": "api",
    "competing_outcome": "outcomes.competing",
    "draw": "api",
    "explore": "api",
    "fit": "api",
    "plan": "api",
    "replay": "api",
    "run": "api",
    "survival_outcome": "outcomes.arrays",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in ("analysis", "examples", "metrics", "models", "planning", "plots", "tables"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
