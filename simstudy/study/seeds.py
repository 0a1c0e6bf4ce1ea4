"""Random streams, keyed by the study's seed, the replicate and a role, and by nothing else.

So cells share their random numbers, a smaller sample is the start of a larger one, and neither the
order of execution nor a new level, model or replicate changes any existing number.
"""

import hashlib
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence

# How PCG64 makes its first state from a seed's words.
_FOUR_WORDS = struct.Struct("<4Q").unpack
_PCG_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_128_BITS = 2**128 - 1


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

    def in_turn(self, replicates: Iterable[int], role: str) -> Iterator[np.random.Generator]:
        """One generator, set to each replicate's stream in turn. A new one would cost more."""
        generator = self(0, role)
        bits = generator.bit_generator
        state: Any = bits.state
        for replicate in replicates:
            words = self._key(replicate, role).hash.digest(32)
            high, low, stream_high, stream_low = _FOUR_WORDS(words)
            increment = (stream_high << 65 | stream_low << 1 | 1) & _128_BITS
            start = ((high << 64 | low) + increment) * _PCG_MULTIPLIER + increment
            state["state"] = {"state": start & _128_BITS, "inc": increment}
            bits.state = state
            yield generator

    def for_model(self, replicate: int, name: str) -> int:
        """A `random_state` that any library accepts."""
        return int(self._key(replicate, f"model/{name}").generate_state(1)[0]) >> 1

    def _key(self, replicate: int, role: str) -> _Key:
        return _Key(f"{self.seed}/{replicate}/{role}")
