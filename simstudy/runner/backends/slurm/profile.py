"""What a cluster's jobs should ask for: from options, or from a profile file."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from simstudy.core.errors import InputError, refuse, within
from simstudy.core.spec import Several, Spec, Whole
from simstudy.core.text import read_toml

_TIME = re.compile(r"(?:(\d{1,3})-)?(\d{1,6})(?::(\d\d))?(?::(\d\d))?")
_WORD = r"^[\w.,:=@&|*/+\[\]-]*$"
_RESERVED = {  # options of sbatch that would hide a job, or its deadline, from us
    "time": "Use the setting `time`.",
    "array": "Use the settings `array_size` and `throttle`.",
    "clusters": "Set SLURM_CLUSTERS, which squeue and scancel read too.",
    "output": "Logs go to the run's folder.",
    "parsable": "Remove it.",
    "wait": "A run waits unless it is detached.",
}


def seconds_in(time: str) -> int:
    """Slurm's spellings: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if not (match := _TIME.fullmatch(time)):
        raise InputError('should be minutes, or a time such as "2:00:00" or "1-12"')
    days, *parts = match.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1)
    return 86_400 * int(days or 0) + sum(
        int(part or 0) * unit for part, unit in zip(parts, units, strict=False)
    )


def _time(value: Any) -> str:
    if not seconds_in(str(value)):
        raise InputError("should be more than zero")
    return str(value)


def _memory(value: Any) -> str:
    if not (match := re.fullmatch(r"([1-9]\d*) ?([MGT])I?B?", str(value).upper())):
        raise InputError('should be a whole number and a unit, such as "4G" or "500M"')
    return match[1] + match[2]


Word = Annotated[str, BeforeValidator(str), Field(pattern=_WORD)]


def _flag_or_word(value: Any) -> bool | str:
    """Empty text is a flag too."""
    if isinstance(value, bool):
        return value
    if not re.fullmatch(_WORD, str(value)):
        raise InputError("should be true, false, or a value with no spaces or quotes")
    return str(value) or True


def _free_options(options: dict[str, bool | str]) -> dict[str, bool | str]:
    """With their names as sbatch spells them."""
    options = {name.replace("_", "-"): value for name, value in options.items()}
    for name, advice in _RESERVED.items():
        if name in options:
            raise refuse(name, f"cannot be passed to sbatch. {advice}")
    return options


SbatchOptions = Annotated[
    dict[
        Annotated[str, Field(pattern=r"^[a-z][a-z_-]*$")],
        Annotated[bool | str, BeforeValidator(_flag_or_word)],
    ],
    AfterValidator(_free_options),
]


class Profile(Spec):
    """docs/cluster.md describes each field."""

    partition: Word | None = None
    account: Word | None = None
    time: Annotated[str, BeforeValidator(_time)] = "1:00:00"
    memory: Annotated[str, BeforeValidator(_memory)] | None = None
    cpus: Annotated[Whole, Field(ge=1, le=1024)] = 1
    array_size: Annotated[Whole, Field(ge=1)] | None = None
    throttle: Annotated[Whole, Field(ge=1)] | None = None
    setup: Several[str] = ()
    retries: Annotated[Whole, Field(ge=0, le=100)] = 3
    sbatch: SbatchOptions = Field(default_factory=dict)

    @classmethod
    def load(cls, path: Path | None, **options: Any) -> Self:
        """The file's settings, with any options that are not None in their place."""
        stated = read_toml(path) if path else {}
        with within("", f" (in {path})"):
            profile = cls(**stated)
        return profile.replace(**{name: each for name, each in options.items() if each is not None})

    @property
    def working_seconds(self) -> float:
        """A task stops by itself this long after its job starts, to save its work in good time."""
        limit = seconds_in(self.time)
        return limit - min(max(limit / 10, 10), limit / 2, 300)
