"""The versions that affect numbers."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.core.fingerprint import digest

_LIBRARIES = ("simstudy", "numpy", "scipy", "numba", "scikit-learn")
_COMPUTING = (
    *("kernels", "core", "outcomes", "data", "metrics", "models", "cohort", "scenario"),
    *("study/kinds", "study/measures"),
)
_COMPUTING_FILES = ("study/seeds.py", "runner/replicate.py")


@cache
def code_digest() -> str:
    """Of the source that computes records, which in git can change under one version."""
    package = Path(__file__).parents[1]
    files = [path for folder in _COMPUTING for path in sorted((package / folder).rglob("*.py"))]
    files += [package / name for name in _COMPUTING_FILES]
    return digest("".join(path.read_text(encoding="utf-8") for path in files))[:12]


@cache
def versions(libraries: tuple[str, ...] = ()) -> dict[str, str]:
    return {name: version(name) for name in (*_LIBRARIES, *libraries)} | {"code": code_digest()}


def provenance(libraries: tuple[str, ...]) -> dict[str, str]:
    machine = {"python": platform.python_version(), "processor": platform.machine()}
    return versions(libraries) | machine


def require_same(driver: dict[str, str]) -> None:
    """On a worker: refuse to compute numbers that would be stored under other versions' keys."""
    here = versions(tuple(name for name in driver if name not in versions()))
    if different := [
        f"{name} {here[name]}, not {each}" for name, each in driver.items() if here[name] != each
    ]:
        raise InputError(
            f"a worker on {platform.node()} has another version: {'; '.join(different)}. "
            "Install the same versions everywhere, and start Python anew after an upgrade."
        )
