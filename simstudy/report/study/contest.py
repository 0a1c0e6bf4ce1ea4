"""Sentences on which model wins by one measure, by how much, and how surely."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.summaries import describe, difference
from simstudy.analysis.variables import measure, merit
from simstudy.core import wording
from simstudy.metrics.rates import Z_95
from simstudy.tables import estimates
from simstudy.tables.contests import standings
from simstudy.tables.frames import tidy

Row = Mapping[Any, Any]
_MOST_STRETCHES = 4
_MOST_NAMED = 3


class Verdict(NamedTuple):
    wins: str  # who wins where
    unclear: str = ""  # where nobody does

    def __str__(self) -> str:
        return f"{self.wins}; {self.unclear} no lead is clear." if self.unclear else f"{self.wins}."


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
        return self._ordered(tidy(standings(self.results, self.name, self.models))).query(
            "winner != ''"
        )

    @cached_property
    def ranked(self) -> list[str]:
        """The best first, by the mean over all the cells."""
        merits = describe(self._merits.sel(model=self.models))["mean"]
        overall = merits.mean([dim for dim in merits.dims if dim != "model"]).values
        return [self.models[at] for at in np.argsort(-overall, kind="stable")]

    @cached_property
    def _merits(self) -> xr.DataArray:
        return merit(measure(self.results, self.name))

    def leads(self, model: str, rival: str) -> pd.DataFrame:
        """How much better `model` is in each cell, on the same data."""
        return self._ordered(tidy(describe(difference(self._merits, model, rival))))

    def _ordered(self, frame: pd.DataFrame) -> pd.DataFrame:
        is_curve = len(self.dims) == 1 and about.is_numeric(self.results, str(self.dims[0]))
        return frame.sort_values(str(self.dims[0])) if is_curve else frame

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

    def answer(self) -> list[str]:
        """The first sentence says who wins. Any others say by how much."""
        if not self.models:
            return [f"No model has {wording.with_article(self.noun)}."]
        if len(self.models) == 1:
            return [self._alone()]
        if not self.dims:
            return list(self._in_one_cell())
        return [str(self._along_a_field() or self._tally()), *self.largest_leads()]

    def in_brief(self) -> str:
        """Who wins and by how much, in one sentence."""
        if not self.dims or len(self.models) < 2 or self.cells["tied"].all():
            return self.answer()[0]
        wins = (self._along_a_field() or self._tally()).wins
        clear = self.cells[~self.cells["tied"]]
        bound = "up to " if len(clear) > 1 else ""
        return f"{wins}, by {bound}{self.size(self.largest(clear), 'lead_')}."

    def _alone(self) -> str:
        (model,) = self.models
        own = self.found.summary.sel(model=model)
        rows = tidy(own).query("n > 0").sort_values("mean").to_dict("records")
        start = f"{self.names.opening(model)} has {wording.with_article(self.noun)} of"
        if len(rows) == 1:
            return f"{start} {self.size(rows[0])} {self.where(rows[0])}".strip() + "."
        least = f"{self.size(rows[0])} {self.where(rows[0])}"
        most = f"{self.size(rows[-1], is_first=False)} {self.where(rows[-1])}"
        return f"{start} {least}, and up to {most}."

    def _in_one_cell(self) -> Iterator[str]:
        (best,) = self.cells.to_dict("records")
        winner = best["winner"]
        first = self.models[0]
        start = f"{self.names.opening(winner)} has the {self.best} {self.noun}, {self.size(best)}"
        rivals = list(dict.fromkeys([best["runner_up"], first, *self.ranked]))
        rivals.remove(winner)
        if best["lead_n"] < 2:
            lead = f"{self.names.phrase(rivals[0])} by {self.size(best, 'lead_')}"
            if tests := self._delong():
                yield f"{start}, and leads {lead}, in one {self.unit}."
                yield tests
            else:
                yield f"{start}, and leads {lead}, but one {self.unit} cannot show that to be real."
        elif not best["tied"]:
            yield f"{start}, and beats {self._margins(winner, rivals[:2])}."
        elif winner != first and not any(self._is_ahead(each, first) for each in self.models):
            yield from self._nobody_beats(first)
        else:
            lead = self._margins(winner, rivals[:1])
            yield f"{start}, but is not clearly ahead: it leads {lead}."
            if beaten := [each for each in rivals[1:] if self._is_ahead(winner, each)]:
                yield f"It is ahead of {self._margins(winner, beaten[:2])}."

    def _delong(self) -> str:
        """One test set gives no spread over replicates, but it may have its own test."""
        if self.name != "c_index" or "delong_p" not in self.results:
            return ""
        reference = about.study_of(self.results)["evaluate"]["delong"]
        rival = next(model for model in self.ranked if model != reference)
        test = self.results.sel(model=rival).squeeze()
        lead = float(test["delong_difference"].mean())
        margin = Z_95 * float(test["delong_se"].mean())
        return (
            f"By DeLong's method, {self.names.phrase(rival)} differs from "
            f"{self.names.phrase(reference)} by {wording.number(lead)} (95% CI "
            f"{wording.interval(lead - margin, lead + margin)})."
        )

    def _is_ahead(self, model: str, rival: str) -> bool:
        return bool(self.leads(model, rival)["lower"].iloc[0] > 0)

    def _margins(self, model: str, rivals: list[str]) -> str:
        return wording.listed(
            f"{self.names.phrase(rival)} by {self.size(self._lead(model, rival), is_first=False)}"
            for rival in rivals
        )

    def _lead(self, model: str, rival: str) -> Row:
        return self.leads(model, rival).to_dict("records")[0]

    def _nobody_beats(self, first: str) -> Iterator[str]:
        (own,) = tidy(self.found.summary.sel(model=first)).to_dict("records")
        yield (
            f"No model has a clearly {self.better} {self.noun} than "
            f"{self.names.phrase(first)}, which has {self.size(own)}."
        )
        gains: list[str] = []
        for model in self.ranked[: self.ranked.index(first)][:_MOST_NAMED]:
            gain = self.size(self._lead(model, first), is_first=not gains)
            start = self.names.phrase(model) if gains else f"{self.names.opening(model)} gains"
            gains.append(f"{start} {gain}")
        yield f"{wording.clauses(gains)}."

    @property
    def clear_winners(self) -> list[str]:
        """By cell; "" where no lead is clear."""
        return self.cells["winner"].mask(self.cells["tied"], "").tolist()

    def _along_a_field(self) -> Verdict | None:
        """The stretches of one swept number that each model wins, if they are few."""
        if len(self.dims) > 1 or not about.is_numeric(self.results, str(self.dims[0])):
            return None
        (field,) = self.dims
        winners = self.clear_winners
        everywhere = self.everywhere(len(winners))
        if not any(winners):
            anywhere = everywhere.replace("every", "any", 1)
            return Verdict(f"No model clearly has the {self.best} {self.noun} {anywhere}")
        if len(set(winners)) == 1:
            return Verdict(self._wins({winners[0]: everywhere}))
        stretches = self.stretches(winners, self.cells[field].tolist())
        if sum(map(len, stretches.values())) > _MOST_STRETCHES + 1:
            return None
        unclear = stretches.pop("", None)
        wins = self._wins({model: self.over(each) for model, each in stretches.items()})
        return Verdict(wins, self.over(unclear) if unclear else "")

    def everywhere(self, scored_levels: int) -> str:
        (field,) = self.dims
        noun = self.names.field(field).noun
        is_countable = noun.endswith("size") or noun.startswith("value of")
        text = f"at every {noun}" if is_countable else f"at every level of {noun}"
        return text if scored_levels == self.results.sizes[field] else f"{text} that was scored"

    @staticmethod
    def stretches(winners: list[str], levels: list[Any]) -> dict[str, list[str]]:
        """For each winner, its runs of neighbouring levels, such as "0.2 to 0.6"."""
        runs: dict[str, list[str]] = {}
        for winner, group in groupby(zip(winners, levels, strict=True), key=lambda pair: pair[0]):
            run = [wording.level(level) for _, level in group]
            runs.setdefault(winner, []).append(" to ".join(dict.fromkeys([run[0], run[-1]])))
        return runs

    def over(self, runs: list[str]) -> str:
        return f"at {self.names.amount(self.dims[0], wording.listed(runs))}"

    def _wins(self, places: dict[str, str], opens: bool = True) -> str:
        (first, where), *others = places.items()
        subject = self.names.opening(first) if opens else self.names.phrase(first)
        parts = [f"{subject} has the {self.best} {self.noun} {where}"]
        parts += [f"{self.names.phrase(model)} {place}" for model, place in others]
        return wording.clauses(parts)

    def without(self, model: str) -> Iterator[str]:
        """The contest among the rest."""
        rest = self.among([each for each in self.models if each != model])
        yield str(rest._tally(f"Without {self.names.phrase(model)}, "))
        yield from rest.largest_leads("Among those, ")

    def _tally(self, opening: str = "") -> Verdict:
        """How many of the cells each model wins."""
        wins = Counter(self.clear_winners)
        total = f"the {wording.count(len(self.cells), 'scenario')}"
        unclear = wins.pop("", 0)
        if not wins:
            start = f"{opening}no" if opening else "No"
            nobody = f"{start} model clearly has the {self.best} {self.noun}"
            return Verdict(f"{nobody} in any of {total}")
        places: dict[str, str] = {}
        for model, count in wins.most_common():
            share = f"{count:,}" if places else f"{count:,} of {total}"
            is_sweep = count == len(self.cells)
            places[model] = f"in all of {total}" if is_sweep else f"in {share}{self._region(model)}"
        sentence = opening + self._wins(places, opens=not opening)
        rest = f"in the other {unclear:,}" if unclear > 1 else "in the other"
        return Verdict(sentence, rest if unclear else "")

    def _region(self, model: str) -> str:
        """Such as " (those at 400 to 800 patients)", if one stretch of one field is all it wins."""
        is_won = pd.Series(self.clear_winners, self.cells.index) == model
        for field in self.dims if len(self.dims) > 1 else ():
            share = is_won.groupby(self.cells[field]).mean()
            if about.is_numeric(self.results, str(field)) and share.isin([0, 1]).all():
                winners = [model if each else "" for each in share]
                run, *others = self.stretches(winners, share.index.tolist())[model]
                if not others:
                    return f" (those at {self.names.amount(field, run)})"
        return ""

    def largest_leads(self, opening: str = "") -> Iterator[str]:
        """For each of the commonest clear winners, or else for any lead, where it is largest."""
        clear = self.cells[~self.cells["tied"]]
        for model in clear["winner"].value_counts().index[:_MOST_NAMED]:
            row = self.largest(clear[clear["winner"] == model])
            subject = opening + self.names.phrase(model) if opening else self.names.opening(model)
            yield (
                f"{subject} wins by most {self.where(row)}, where it beats "
                f"{self.names.phrase(row['runner_up'])} by {self.size(row, 'lead_')}."
            )
        if not len(clear) and self.cells["lead_mean"].notna().any():
            row = self.largest(self.cells)
            yield (
                f"{opening}{'the' if opening else 'The'} largest lead is that of "
                f"{self.names.phrase(row['winner'])} over {self.names.phrase(row['runner_up'])} "
                f"{self.where(row)}: {self.unclear_lead(row)}."
            )

    def unclear_lead(self, row: Row) -> str:
        """Its own interval may exclude zero, which would seem to contradict the verdict."""
        if not row["lead_lower"] > 0:
            return self.size(row, "lead_")
        return f"{self.size(row, 'lead_')}, which could be chance among so many comparisons"

    @staticmethod
    def largest(cells: pd.DataFrame) -> Row:
        return cells.sort_values("lead_mean", ascending=False).to_dict("records")[0]


def _decimals(mean: float, error: float) -> int:
    """Down to the error's first digit, or its second if that is 1 or 2.

    A sentence needs a fourth decimal only for a tiny value.
    """
    supported = wording.decimals_for(error / 3)
    return min(supported, max(3, wording.decimals_for(abs(mean))))
