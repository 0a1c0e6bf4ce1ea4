"""A record is one model on one replicate."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Status(IntEnum):
    """Where a replicate has two records, the one that comes first here counts."""

    OK = 0
    WARNING = 1  # scored, but the fit is suspect
    FAILED = 2  # the model raised, or gave no usable prediction
    LOST = 3  # time or memory ran out, the process died, or the machine had a fault
    MISSING = 4


class Record(NamedTuple):
    key: str  # a digest of everything that decides the numbers, but for the replicate
    replicate: int
    status: Status
    reason: str
    seconds: float
    values: NDArray  # the data's variables and then the measures', flattened and joined


class Records(NamedTuple):
    """Records by column. Keys and reasons repeat, so each is a position in a list of them."""

    keys: NDArray
    key: NDArray
    replicate: NDArray
    status: NDArray
    reasons: NDArray
    reason: NDArray
    seconds: NDArray
    values: NDArray

    @classmethod
    def of(cls, finished: Sequence["Record | Records"]) -> "Records":
        parts = [each for each in finished if isinstance(each, Records)]
        if single := [each for each in finished if isinstance(each, Record)]:
            parts.append(cls._by_column(single))
        return parts[0] if len(parts) == 1 else cls.join(parts)

    @classmethod
    def alike(cls, key: str, replicates: NDArray, seconds: float, values: NDArray) -> "Records":
        """One model's, with nothing to remark."""
        first, status = np.zeros(len(values), int), np.full(len(values), Status.OK, np.int8)
        times = np.full(len(values), seconds)
        return cls(np.array([key]), first, replicates, status, np.array([""]), first, times, values)

    @classmethod
    def _by_column(cls, records: Sequence[Record]) -> "Records":
        key, replicate, status, reason, seconds, values = map(np.array, zip(*records, strict=True))
        keys = np.unique(key, return_inverse=True)
        reasons = np.unique(reason, return_inverse=True)
        return cls(*keys, replicate, status.astype(np.int8), *reasons, seconds, values)

    def first(self) -> Record:
        key, reason = str(self.keys[self.key[0]]), str(self.reasons[self.reason[0]])
        replicate, status = int(self.replicate[0]), Status(self.status[0])
        return Record(key, replicate, status, reason, float(self.seconds[0]), self.values[0])

    def is_sound(self) -> bool:
        """Whether the columns have the types, shapes and ranges that `of` gives them."""
        kinds = "".join(column.dtype.kind for column in self)
        by_record = (self.key, self.replicate, self.status, self.reason, self.seconds)
        return (
            kinds == "UiiiUiff"
            and (self.keys.ndim, self.reasons.ndim, self.values.ndim) == (1, 1, 2)
            and {column.shape for column in by_record} == {self.values.shape[:1]}
            and _are_positions(self.key, len(self.keys))
            and _are_positions(self.reason, len(self.reasons))
            and _are_positions(self.status, Status.MISSING)
        )

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        """All the records, which must hold equally many values."""

        def column(name: str) -> NDArray:
            return np.concatenate([getattr(part, name) for part in parts])

        def recoded(words: str, positions: str) -> tuple[NDArray, NDArray]:
            merged = np.unique(column(words))
            lookups = (np.searchsorted(merged, getattr(part, words)) for part in parts)
            pairs = zip(lookups, parts, strict=True)
            return merged, np.concatenate([new[getattr(part, positions)] for new, part in pairs])

        keys = recoded("keys", "key")
        reasons = recoded("reasons", "reason")
        return cls(
            *keys,
            column("replicate"),
            column("status"),
            *reasons,
            column("seconds"),
            column("values"),
        )


def _are_positions(numbers: NDArray, length: int) -> bool:
    return bool(len(numbers) and numbers.min() >= 0 and numbers.max() < length)
