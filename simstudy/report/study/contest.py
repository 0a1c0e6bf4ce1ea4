"""Some models' standings by one measure, with the phrases that sentences on them share."""

from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.leads import lead_over, ranking
from simstudy.core import wording
from simstudy.tables import estimates
from simstudy.tables.contests import standings
from simstudy.tables.frames import tidy

Row = Mapping[Any, Any]
MOST_NAMED = 3  # models in one sentence


class Contest:
    """Between some models, of which those that were never scored drop out."""

    def __init__(self, results: xr.Dataset, name: str, models: list[str]) -> None:
        self.results = results
        self.name = name
        self.found = estimates.estimate(results, name)
        self.names = self.found.names
        self.dims = self.found.dims
        self.noun = wording.mid_sentence(self.found.label)
        if self.dims:
            bare = wording.mid_sentence(about.label_of(results, name))
            self.noun = f"{bare} ({self.noun.removeprefix(bare).strip()})".removesuffix(" ()")
        is_error = about.ideal_of(results, name) == -np.inf
        self.best = "lowest" if is_error else "best"
        self.better = "lower" if is_error else "better"
        self.models = [each for each in models if self.found.summary["n"].sel(model=each).any()]
        self.unit = "split" if about.is_resampled(results) else "replicate"

    def among(self, models: list[str]) -> "Contest":
        return Contest(self.results, self.name, models)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """`standings`, in the order of the levels, where any model was scored."""
        cells = tidy(standings(self.results, self.name, self.models))
        return self._ordered(cells).query("winner != ''")

    @cached_property
    def ranked(self) -> list[str]:
        """The best first, by the mean over all the cells."""
        return ranking(self.results, self.name, self.models)

    @property
    def is_curve(self) -> bool:
        """Whether the cells lie along one swept number."""
        return len(self.dims) == 1 and about.is_numeric(self.results, str(self.dims[0]))

    def leads(self, model: str, rival: str) -> pd.DataFrame:
        """How much better `model` is in each cell, on the same data."""
        return self._ordered(tidy(lead_over(self.results, self.name, model, rival)))

    def _ordered(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.sort_values(str(self.dims[0])) if self.is_curve else frame

    def size(self, row: Row, prefix: str = "", is_first: bool = True) -> str:
        """Such as "0.025 (95% CI -0.007 to 0.056)", with the count if some fits are not in it."""
        count, mean, error, lower, upper = (
            row[prefix + key] for key in ("n", "mean", "mcse", "lower", "upper")
        )
        decimals = _decimals(mean, error)
        details = []
        if count > 1:
            limits = wording.interval(lower, upper, decimals)
            details.append(f"95% CI {limits}" if is_first else limits)
        if count < self.found.replicates:
            details.append(f"from {count:,} of {wording.count(self.found.replicates, self.unit)}")
        value = wording.number(mean, decimals)
        return f"{value} ({'; '.join(details)})" if details else value

    def where(self, row: Row) -> str:
        return self.names.where({dim: row[dim] for dim in self.dims})

    @property
    def clear_winners(self) -> list[str]:
        """By cell; "" where no lead is clear."""
        return self.cells["winner"].mask(self.cells["tied"], "").tolist()

    def everywhere(self, scored_levels: int) -> str:
        (field,) = self.dims
        noun = self.names.field(field).noun
        is_countable = noun.endswith("size") or noun.startswith("value of")
        text = f"at every {noun}" if is_countable else f"at every level of {noun}"
        return text if scored_levels == self.results.sizes[field] else f"{text} that was scored"

    def over(self, runs: list[str]) -> str:
        return f"at {self.names.amount(self.dims[0], wording.listed(runs))}"

    def unclear_lead(self, row: Row) -> str:
        """Its own interval may exclude zero, which would seem to contradict the verdict."""
        if not row["lead_lower"] > 0:
            return self.size(row, "lead_")
        return f"{self.size(row, 'lead_')}, which could be chance among so many comparisons"


def stretches(winners: list[str], levels: list[Any]) -> dict[str, list[str]]:
    """For each winner, its runs of neighbouring levels, such as "0.2 to 0.6"."""
    runs: dict[str, list[str]] = {}
    for winner, group in groupby(zip(winners, levels, strict=True), key=lambda pair: pair[0]):
        run = [wording.level(level) for _, level in group]
        runs.setdefault(winner, []).append(" to ".join(dict.fromkeys([run[0], run[-1]])))
    return runs


def largest(cells: pd.DataFrame) -> Row:
    """The cell with the largest lead."""
    return cells.sort_values("lead_mean", ascending=False).to_dict("records")[0]


def _decimals(mean: float, error: float) -> int:
    """Down to the error's first digit, or its second if that is 1 or 2.

    A sentence needs a fourth decimal only for a tiny value.
    """
    supported = wording.decimals_for(error / 3)
    return min(supported, max(3, wording.decimals_for(abs(mean))))
