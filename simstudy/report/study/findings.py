"""The few computed sentences that open a report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.crossover import winners
from simstudy.analysis.precision import largest_mcse
from simstudy.analysis.summaries import contrast, oracle_gap, status_counts, summarise
from simstudy.analysis.truth import effect_performance
from simstudy.core.wording import (
    count,
    flip_interval,
    interval,
    level,
    listed,
    mid_sentence,
    number,
    place,
    rounded,
    span,
)
from simstudy.study.quantities import Until
from simstudy.tables.frames import tidy

_MOST_FLIPS = 3


def findings(
    results: xr.Dataset, flips: pd.DataFrame, published: pd.DataFrame, remarks: list[str]
) -> list[str]:
    nulls = about.of_kind(results, "kaplan_meier")  # it ranks nobody, and is calibrated by nature
    rivals = (
        results.drop_sel(model=nulls) if len(nulls) < len(about.contenders(results)) else results
    )
    sentences = [ranking(rivals, "c_index")]
    if len(about.varied(results)) == 1 and len(flips):
        scored = results["c_index"].notnull()
        silent = [
            *nulls,
            *(name for name in about.models(results) if not scored.sel(model=name).any()),
        ]
        plain = flips[~(flips["model"].isin(silent) | flips["versus"].isin(silent))]
        plain = plain.sort_values("verdict", key=lambda each: each != "flips", kind="stable")
        sentences += [flip_sentence(row) for row in plain.to_dict("records")[:_MOST_FLIPS]]
    sentences += [*_runners_up(rivals), *remarks, *_indifferent(results, nulls)]
    sentences += _gap(results)
    others = [
        name
        for name in ("brier", "risk_error", "calibration_error")
        if name in about.scalar_measures(results)
    ][:2]
    for name in others:
        aside = name == "calibration_error" and rivals.sizes["model"] < results.sizes["model"]
        sentences.append(
            ranking(rivals if aside else results, name) + " This leaves out the null model." * aside
        )
    sentences += about.facts_of(results).caveats_about(results.variables)
    return [
        *sentences,
        *_effects(results),
        *_agreement(published),
        *_stopping(results),
        *_unscored(results),
        _outcomes(results),
    ]


def ranking(results: xr.Dataset, name: str) -> str:
    """Which fitted model does best."""
    names = about.contenders(results) or about.models(results)
    label, summary = mid_sentence(results[name].attrs["long_name"]), summarise(results, name)
    if summary.sizes.get("horizon") == 1:
        label += f" at time {summary['horizon'].item():g}"
    scored = [each for each in names if summary["n"].sel(model=each).any()]
    if not scored:
        return f"No fitted model has a {label}."
    if len(scored) == 1:
        return f"The mean {label} of {scored[0]} is {span(summary['mean'].sel(model=scored[0]))}."
    best = winners(results, name, scored)
    if best["winner"].size > 1:
        return _tally(best, f"By {label}")
    first, second = best["merit"].fillna(-np.inf).squeeze().to_series().nlargest(2).index
    lead = contrast(results, first, second, name).squeeze()
    unit = "paired split" if about.is_resampled(results) else "paired replicate"
    if lead["n"] < 2:
        return (
            f"The best {label} is {number(summary['mean'].sel(model=first).item())}, from "
            f"{first}. It differs from {second} by {number(lead['mean'].item())}, and one result "
            "gives no interval."
        )
    return (
        f"The best mean {label} is {number(summary['mean'].sel(model=first).item())}, from "
        f"{first}{', but its lead is within the margin of error' * bool(best['tied'].item())}. It "
        f"differs from {second} by {number(lead['mean'].item())} (95% interval "
        f"{interval(lead['lower'].item(), lead['upper'].item())}) over "
        f"{count(lead['n'].item(), unit)}."
    )


def _runners_up(results: xr.Dataset) -> Iterator[str]:
    """On a map, the model that wins most often hides the contest among the rest."""
    names = about.contenders(results)
    scored = [name for name in names if results["c_index"].sel(model=name).notnull().any()]
    if len(about.varied(results)) > 1 and len(scored) > 2:
        winner = winners(results, among=scored)["winner"]
        scored.remove(leader := max(scored, key=lambda name: int((winner == name).sum())))
        yield _tally(winners(results, among=scored), f"Without {leader}")


def _tally(best: xr.Dataset, opening: str) -> str:
    frame = tidy(best[["winner", "tied"]])
    dims = [dim for dim in best["winner"].dims if best.sizes[dim] > 1]
    unit = "combinations of cell and horizon" if "horizon" in dims else "cells"

    def where(rows: pd.DataFrame, first: bool) -> str:
        amount = f"{len(rows):,} of {len(frame):,} {unit}" if first else f"{len(rows):,}"
        return amount + f" ({place(rows[dims].to_dict('records')[0])})" * (len(rows) == 1)

    clear = frame[~frame["tied"] & (frame["winner"] != "")].groupby("winner", sort=False)
    ranked = enumerate(sorted(clear, key=lambda group: -len(group[1])))
    wins = [
        f"{name} {'in' if rank else 'is clearly best in'} {where(rows, not rank)}"
        for rank, (name, rows) in ranked
    ]
    if not wins:
        return f"{opening}, no model is clearly best in any of the {len(frame):,} {unit}."
    ties = frame[frame["tied"]]
    undecided = (
        f" The lead is within the margin of error in {where(ties, False)}." if len(ties) else ""
    )
    return f"{opening}, {listed(wins)}.{undecided}"


def flip_sentence(row: dict[str, Any]) -> str:
    field, ahead = row["field"], row["ahead"]
    behind = row["versus"] if ahead == row["model"] else row["model"]
    reach = f"{field} from {level(row['from'])} to {level(row['to'])}"
    if not ahead:
        return f"Neither {row['model']} nor {row['versus']} is clearly ahead for {reach}."
    if row["verdict"] == "no flip":
        return f"The ranking of {ahead} above {behind} does not flip for {reach}."
    where = (
        f"{field} {rounded(row['value'])} (95% interval {flip_interval(row)}; interpolated "
        f"between {level(row['left'])} and {level(row['right'])})"
    )
    if row["verdict"] == "unclear":
        return (
            f"The mean of {ahead} passes that of {behind} at {where}, but the flip is within "
            "the margin of error."
        )
    again = f" The lead changes hands {row['flips']} times in all." * (row["flips"] > 1)
    return f"{ahead} overtakes {behind} at {where}.{again}"


def _indifferent(results: xr.Dataset, nulls: list[str]) -> Iterator[str]:
    for name in about.contenders(results):
        if name not in nulls and (results["c_index"].sel(model=name) == 0.5).all():
            yield f"{name} gave all patients one risk in every fit, as when a tree cannot split."


def _gap(results: xr.Dataset) -> Iterator[str]:
    if about.oracles(results) and about.contenders(results):
        gap = oracle_gap(results)["mean"].sel(model=about.contenders(results)).min("model")
        if gap.notnull().any():
            label = mid_sentence(results["c_index"].attrs["long_name"])
            yield f"The oracle's {label} less the best fitted model's is {span(gap)}."


def _effects(results: xr.Dataset) -> Iterator[str]:
    if "estimate" not in results:
        return
    performance = effect_performance(results)
    for effect in results["effect"].values[:2]:
        estimated = [
            name
            for name in about.models(results)
            if performance["n"].sel(model=name, effect=effect).any()
        ]
        for name in estimated[:2]:
            each = performance.sel(model=name, effect=effect)
            known, power = each["bias"].notnull(), f"a power of {span(each['power'])}"
            total = results["status"].sel(model=name).size
            if lacking := total - int(each["n"].sum()):
                yield (
                    f"{name} has no finite estimate for {effect} in {lacking:,} of {total:,} fits. "
                    "Its figures come from the rest."
                )
            if not known.any():
                yield (
                    f"For {effect}, {name} has {power}. The true effect is not one constant, so "
                    "it has no bias or coverage."
                )
                continue
            where = (
                f" In the {int(known.sum())} of {known.size} cells where the true effect is one "
                "constant, it"
                if not known.all()
                else " It"
            )
            yield (
                f"For {effect}, {name} has {power}.{where} has a bias of {span(each['bias'])} "
                f"(Monte Carlo SE {span(each['bias_mcse'], 4)}) and a coverage of "
                f"{span(each['coverage'])} ({span(each['coverage_mcse'], 4)})."
            )


def _agreement(published: pd.DataFrame) -> Iterator[str]:
    if len(published):
        judged = published["agrees"].dropna()
        if len(judged):
            yield (
                f"{judged.sum()} of {count(len(judged), 'published figure')} agree with ours "
                "within the error of both sides."
            )
        else:
            yield "There are too few replicates to judge the published figures."


def _stopping(results: xr.Dataset) -> Iterator[str]:
    if rule := about.study_of(results).get("until"):
        mcse = largest_mcse(results, until := Until(**rule))
        if np.isnan(mcse):
            yield (
                f"The run stopped at its first checkpoint, as {until.measure} was never scored. "
                "The reasons are under Failures."
            )
            return
        yield (
            f"After {results.sizes['replicate']:,} replicates the largest Monte Carlo SE of the "
            f"target is {rounded(mcse)}, which "
            f"{'meets' if mcse <= until.mcse else 'does not meet'} the {until.mcse:g} asked for."
        )


def _unscored(results: xr.Dataset) -> Iterator[str]:
    counts = status_counts(results).sum(about.swept(results))
    for name in about.models(results):
        total = results["status"].sel(model=name).size
        if bad := int((counts["failed"] + counts["lost"]).sel(model=name)):
            rest = " Its numbers come from the rest, which may be its easier data sets."
            yield f"{name} was not scored in {bad:,} of {total:,} fits." + rest * (bad < total)
        if counts["warning"].sel(model=name) > total / 2:
            own = results.sel(model=name)
            reasons = pd.Series(own["reason"].values[own["status"].values == "warning"])
            yield f"Most fits of {name} are suspect. The commonest reason: {reasons.mode()[0]}."


def _outcomes(results: xr.Dataset) -> str:
    counts = {name: int(each.sum()) for name, each in status_counts(results).items()}
    totals = ", ".join(f"{number:,} {name}" for name, number in counts.items())
    return f"Status of the {count(sum(counts.values()), 'fit')}: {totals}."
