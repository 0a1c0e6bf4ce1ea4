"""Random streams, keyed by the study's seed, the replicate and a role, and by nothing else.

So cells share their random numbers, a smaller sample is the start of a larger one, and neither the
order of execution nor a new level, model or replicate changes any existing number.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence


class _Key(ISeedSequence):
    def __init__(self, text: str) -> None:
        self.hash = hashlib.shake_128(text.encode())

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        word = np.dtype(dtype).newbyteorder("<")
        return np.frombuffer(self.hash.digest(n_words * word.itemsize), word).astype(dtype)


@dataclass(frozen=True)
class Seeds:
    seed: int

    def __call__(self, replicate: int, role: str) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64(self._key(replicate, role)))  # type: ignore[arg-type]

    def for_model(self, replicate: int, name: str) -> int:
        """A `random_state` that any library accepts."""
        return int(self._key(replicate, f"model/{name}").generate_state(1)[0]) >> 1

    def _key(self, replicate: int, role: str) -> _Key:
        return _Key(f"{self.seed}/{replicate}/{role}")
