"""Simulation studies that compare survival models."""

from typing import TYPE_CHECKING, Any

from simstudy.core.exports import on_first_use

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

_public, __dir__ = on_first_use(__name__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _public(name)
