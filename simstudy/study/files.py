"""Study files: a user's own, and those that ship with the package."""

import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from simstudy.core.errors import InputError, suggest
from simstudy.core.text import read_text
from simstudy.core.usercode import relative_to
from simstudy.study.study import Study

MAX_BYTES = 10**6
MAX_NESTING = 12
_PACKAGE = Path(__file__).parents[1]
# The wheel holds the studies inside the package, and a checkout holds them beside it.
BUNDLED = next(
    each for each in (_PACKAGE / "scenarios", _PACKAGE.parent / "scenarios") if each.is_dir()
)


def bundled_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def load_study(study: str | PathLike[str]) -> Study:
    """Read and validate a TOML file, or the bundled study of that name."""
    path = _find(Path(study))
    try:
        fields = tomllib.loads(read_text(path, MAX_BYTES))
        _check_nesting(fields, MAX_NESTING)
    except RecursionError:
        raise InputError(f"{path} nests more than {MAX_NESTING} levels deep") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Text needs straight "quotes", decimals need a '
            "point and a leading digit, and true and false are in lower case."
        ) from None
    with relative_to(path.resolve().parent):
        return Study(**fields)


def _find(path: Path) -> Path:
    bundled = bundled_studies()
    for candidate in (path, Path(f"{path}.toml"), bundled.get(str(path).removesuffix(".toml"))):
        if candidate and candidate.is_file():
            return candidate
    nearby = [str(each) for each in path.parent.glob("*.toml")]
    raise InputError(f"there is no study file {str(path)!r}. {suggest(path, [*nearby, *bundled])}")


def _check_nesting(value: Any, levels: int) -> None:
    if levels < 0:
        raise RecursionError
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, levels - 1)
