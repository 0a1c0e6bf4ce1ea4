"""Random draws inside kernels. A generator is one 64-bit word, held in an array of length one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, kernel, step

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@step
def next_bits(generator: NDArray[np.uint64]) -> int:
    generator[0] += _INCREMENT
    return _mixed(generator[0])


@step
def skip(generator: NDArray[np.uint64], draws: int) -> None:
    generator[0] += _INCREMENT * np.uint64(draws)


@step
def _mixed(word: Any) -> int:
    """32 random bits from a counter, by SplitMix64 (Steele and others 2014)."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return integer(word >> np.uint64(32))


@step
def below(generator: NDArray[np.uint64], limit: int) -> int:
    return (next_bits(generator) * limit) >> 32


@step
def shuffle_step(generator: NDArray[np.uint64], items: NDArray, done: int) -> None:
    """Put a random one of the remaining items next: a step of Fisher and Yates's shuffle."""
    here, chosen = index(done), index(done + below(generator, len(items) - done))
    items[here], items[chosen] = items[chosen], items[here]


class FeatureDraws(NamedTuple):
    """Which covariates a node tries."""

    per_node: int
    features: NDArray[np.int32]
    generator: NDArray[np.uint64]

    @classmethod
    def of(cls, features: int, per_node: int) -> "FeatureDraws":
        return cls(per_node, np.empty(features, np.int32), np.zeros(1, np.uint64))


@step
def restart(draws: FeatureDraws, seed: int) -> None:
    """Make what follows depend on the seed alone."""
    draws.generator[0] = seed
    for feature in range(len(draws.features)):
        draws.features[feature] = feature


@step
def next_feature(draws: FeatureDraws, done: int) -> int:
    """If a node tries all the covariates, they come in their own order."""
    if draws.per_node < len(draws.features):
        shuffle_step(draws.generator, draws.features, done)
    return integer(draws.features[index(done)])


@step
def lot_of(seed: Any, row: int, rows: int) -> int:
    """A row joins a sample that still wants more rows than this: Knuth's Algorithm S."""
    bits = _mixed(seed - _INCREMENT * index(row))  # backwards, as the tree's own draws go forwards
    return (bits * (rows - row)) >> 32


def draw_samples(seeds: NDArray, rows: int, size: int, replace: bool) -> NDArray[np.int32]:
    """For each seed, a sample of the rows in rising order."""
    if replace:
        drawn = [np.random.default_rng(seed).integers(rows, size=size) for seed in seeds]
        return np.sort(np.array(drawn, np.int32), axis=1)
    samples = np.empty((len(seeds), size), np.int32)
    _draw_without_replacement(seeds, np.empty(rows, np.int32), samples)
    return samples


@kernel
def _draw_without_replacement(seeds: NDArray, lots: NDArray, samples: NDArray) -> None:
    for number in range(len(samples)):
        sample, seed = samples[number], seeds[number]
        for row in range(len(lots)):
            lots[row] = lot_of(seed, row, len(lots))
        wanted, row = len(sample), 0
        while wanted:
            sample[index(len(sample) - wanted)] = row
            wanted -= lots[index(row)] < wanted
            row += 1
