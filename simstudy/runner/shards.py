"""Shards: a study cut into parts for any scheduler, and joined again."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.layout import Layout
from simstudy.runner.store.parts import Writer


class Shard(NamedTuple):
    number: int  # from 1
    total: int

    @classmethod
    def read(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*(\d{1,7})\s*/\s*(\d{1,7})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"shard: should be I/N, with I from 1 to N, but is {text!r}")
        return cls(int(match[1]), int(match[2]))

    def wanted(self, layout: Layout, replicates: range) -> NDArray[np.bool_]:
        """Keys by replicates. Every cell's replicates are dealt out in turn."""
        turn = layout.cell_of_row[:, None] * len(replicates) + np.arange(len(replicates))
        return turn % self.total == self.number - 1


def merge(sources: Sequence[RunDirectory], target: RunDirectory) -> None:
    """Copy into the target the records that it lacks. The sources are left as they are."""
    manifests = {each.path: each.manifest() for each in (*sources, *[target] * target.exists)}
    (first, manifest), *others = manifests.items()
    if manifest.spans is not None:
        raise InputError(f"{first} holds a plan, which has no shards to merge.")
    for path, other in others:
        if other.identity != manifest.identity:
            raise InputError(
                f"{first} and {path} hold different studies, or ran under different versions, "
                "so they cannot be merged."
            )
    target.adopt(manifest)
    tally = manifest.tally().read(target.store)
    with Writer(target.store) as writer:
        for records in (part for source in sources for part in source.store.read()):
            before = tally.status.sum()
            tally.add(records)
            if tally.status.sum() < before:
                writer.add(records)
