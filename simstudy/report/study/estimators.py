"""What a report says of estimators and tests: its findings, and their two sections."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simstudy import plots, tables
from simstudy.analysis.estimators import (
    EFFECT_STATISTICS,
    estimated_effects,
    is_about_tests,
    too_liberal,
)
from simstudy.analysis.frames import tidy
from simstudy.analysis.results import Results
from simstudy.analysis.variables import is_numeric
from simstudy.core import wording
from simstudy.report.document import Block, Figure, Table
from simstudy.report.study.sections import figure_of, needs_loops
from simstudy.tables.estimators import USUAL
from simstudy.tables.names import Names

_MOST_SENTENCES = 3  # of one model and one estimand each
_MOST_MODELS = 5  # in one sentence


def _frame(results: Results) -> pd.DataFrame:
    performance = estimated_effects(results)
    is_marginal = results["is_marginal"] == 1 if "is_marginal" in results else False
    return tidy(performance.assign(is_marginal=is_marginal)).query("n > 0")


def findings(results: Results) -> Iterator[str]:
    """The study's answer: tests first if it is about them, and else bias and coverage."""
    if "estimate" not in results:
        return
    frame = _frame(results)
    estimated = frame.dropna(subset="estimate")
    only_tested = frame[frame["estimate"].isna()].dropna(subset="power")
    by_pair = estimated.groupby(["effect", "model"], sort=False)
    of_tests = list(_tests(results, frame.dropna(subset="power")))
    if is_about_tests(results):
        yield from of_tests
        of_tests = []
    if by_pair.ngroups <= _MOST_SENTENCES and of_tests:
        yield from (_one_estimator(results, rows) for _, rows in by_pair)
        yield from _tests(results, only_tested)
        return
    for _, rows in estimated.groupby("effect", sort=False):
        yield from _several_estimators(results, rows)
    if frame["is_null"].any() or len(only_tested):
        yield from of_tests


def alarms(results: Results) -> Iterator[str]:
    if "estimate" in results and (models := too_liberal(results)):
        verb, whose = ("rejects", "its") if len(models) == 1 else ("reject", "their")
        yield (
            f"{Names.of(results).listed(models, opens=True)} {verb} a true null hypothesis clearly "
            f"more often than the level allows, which flatters {whose} power."
        )


def _one_estimator(results: Results, rows: pd.DataFrame) -> str:
    model, estimand = rows["model"].iloc[0], results.estimands[rows["effect"].iloc[0]]
    subject, known = Names.of(results).opening(model), rows.dropna(subset="bias")
    rates = [f"a {name} of {_rate(own, 'power')}" for name, own in _by_hypothesis(rows).items()]
    if (marginal := rows[rows["is_marginal"]]).size:
        rest = f" It has {wording.listed(rates)}." if rates else ""
        return f"{_marginal(results, marginal)}{rest}"
    if known.empty:
        return (
            f"{subject} estimates {estimand.phrase} at {wording.span(rows['estimate'], 2)} on "
            f"average{f', with {wording.listed(rates)}' if rates else ''}. It has no bias or "
            f"coverage, since {_why_unjudged(results, model, rows['effect'].iloc[0])}."
        )
    parts = [f"a bias of {_bias(known, with_error=True)}"]
    if known["coverage"].notna().any():
        parts.append(f"a coverage of {_rate(known, 'coverage')}")
    where = "" if len(known) == len(rows) else ", where that is one constant"
    truth = _truth(results, known)
    return (
        f"{subject} estimates {estimand.phrase} (truly {truth}{where}) with "
        f"{wording.listed([*parts, *rates])}."
    )


def _several_estimators(results: Results, rows: pd.DataFrame) -> Iterator[str]:
    """Of one estimand. The least biased come first, and of many only the two extremes."""
    names, phrase = Names.of(results), results.estimands[rows["effect"].iloc[0]].phrase
    judged = rows[~rows["model"].isin(rows["model"][rows["is_marginal"]])].dropna(subset="bias")
    models = list(judged["bias"].abs().groupby(judged["model"]).max().sort_values().index)
    is_cut = len(models) > _MOST_MODELS

    def clause(model: str) -> str:
        own, is_first = judged[judged["model"] == model], model == models[0]
        text = f"{names.phrase(model)} {'has a bias of ' if is_first else 'has '}{_bias(own)}"
        if own["coverage"].isna().all():
            return f"{text} and no interval"
        return f"{text} and {'a coverage of ' if is_first else ''}{_rate(own, 'coverage', False)}"

    if models:
        clauses = list(map(clause, [models[0], models[-1]] if is_cut else models))
        rest = f", with {wording.in_words(len(models) - 2)} others between them" if is_cut else ""
        truth = _truth(results, judged)
        yield f"For {phrase} (truly {truth}), {'; '.join(clauses)}{rest}."
    for _, own in rows[rows["is_marginal"]].groupby("model", sort=False):
        yield _marginal(results, own)


def _truth(results: Results, rows: pd.DataFrame) -> str:
    is_drawn = "replicate" in results["true_effect"].dims
    return wording.span(rows["true_effect"], 2) + " on average" * is_drawn


def _marginal(results: Results, rows: pd.DataFrame) -> str:
    ratio, term = results.facts.words.ratio, results.estimands[rows["effect"].iloc[0]].term
    return (
        f"{Names.of(results).opening(rows['model'].iloc[0])} leaves out a cause of the outcome, "
        f"and so estimates a marginal log {ratio} for {term}: "
        f"{wording.span(rows['estimate'], 2)} on average, where the conditional one is "
        f"{wording.span(rows['true_effect'], 2)}. The two differ without any confounding, because "
        f"{wording.with_article(ratio)} is not collapsible, and the marginal one includes any "
        "effect through what is left out."
    )


def _why_unjudged(results: Results, model: str, effect: str) -> str:
    estimand = results.estimands[effect]
    if estimand.is_coefficient and results.models[model].is_subdistribution:
        return "it estimates a subdistribution hazard ratio, not the cause-specific one"
    if estimand.is_coefficient and results.facts.has_true_predictions:
        return f"the true effect {results.facts.unknown_effect}"
    return "the study states no truth"


def _by_hypothesis(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tested = rows.dropna(subset="power")
    parts = {"type I error": tested[tested["is_null"]], "power": tested[~tested["is_null"]]}
    return {name: own for name, own in parts.items() if len(own)}


def _tests(results: Results, tested: pd.DataFrame) -> Iterator[str]:
    names, level = Names.of(results), results.study.evaluate.level
    for effect, rows in tested.groupby("effect", sort=False):
        estimand = results.estimands[str(effect)]
        what = f"an effect of {estimand.term}" if estimand.is_coefficient else estimand.phrase
        opening = f"In tests for {what} at {level}, the"
        for name, own in _by_hypothesis(rows).items():
            by_model = [each for _, each in own.groupby("model", sort=False)]
            if len(by_model) > _MOST_MODELS:
                yield f"{opening} {name} of the {len(by_model)} methods is {_rate(own, 'power')}."
            else:
                parts = (_rejections(results, names, x, x is by_model[0]) for x in by_model)
                yield f"{opening} {name} is {'; '.join(parts)}."
            opening = "The"


def _rejections(results: Results, names: Names, rows: pd.DataFrame, is_first: bool) -> str:
    """Such as "96% at delay = 0 and 49% at delay = 8 for the log-rank test"."""
    who = f"for {names.phrase(rows['model'].iloc[0])}"
    field, *others = results.varied or [""]
    if others or not field or len(rows) == 1 or not is_numeric(results[field]):
        is_one_of_several = is_first and len(rows) == 1 and results.varied
        where = (
            f" {names.where(rows[results.varied].iloc[0].to_dict())}" if is_one_of_several else ""
        )
        return f"{_rate(rows, 'power')}{where} {who}"
    ends = rows.sort_values(field).iloc[[0, -1]]
    rates = [
        wording.percent(rate, 1) + (f" {names.where({field: at})}" if is_first else "")
        for rate, at in zip(ends["power"], ends[field], strict=True)
    ]
    return f"{wording.listed(rates)} {who}"


def _bias(rows: pd.DataFrame, with_error: bool = False) -> str:
    error = rows["bias_mcse"].max()
    decimals = wording.decimals_for(error / 3)  # two digits, if the first is 1 or 2
    text = wording.span(rows["bias"], decimals)
    is_shown = with_error and np.isfinite(error)
    return f"{text} (Monte Carlo SE {wording.number(error, decimals)})" if is_shown else text


def _rate(rows: pd.DataFrame, name: str, with_error: bool = True) -> str:
    """A share of none or all has no standard error to speak of, so it gets Wilson's interval."""
    error = 100 * rows[f"{name}_mcse"].max()
    decimals = 2 if 0 < error < 0.1 else 1 if 0 < error < 3 else 0
    value = wording.span(100 * rows[name], decimals).replace(" to ", "% to ")
    if not with_error:
        return f"{value}%"
    if error == 0:
        limits = rows[f"{name}_lower"].min(), rows[f"{name}_upper"].max()
        ends = (wording.percent(each, int(min(limits[1], 1 - limits[0]) < 0.03)) for each in limits)
        return f"{value}% (95% CI {' to '.join(ends)})"
    return f"{value}% (SE {wording.number(error, decimals)}%)"


# The sections


def estimates(results: Results) -> Iterator[Block]:
    if not results.holds("estimate"):
        return
    performance, frame = estimated_effects(results), _frame(results).dropna(subset="estimate")
    shown = [name for name in EFFECT_STATISTICS if frame[name].notna().any()]
    if frame["model"].nunique() == 1:
        shown = [name for name in shown if name != "relative_precision"]
    has_own_section = _has_tests_to_show(results)
    usual = [name for name in shown if name in USUAL and not (name == "power" and has_own_section)]
    yield Table.of(tables.effects(results, tuple(usual)))
    if "power" in usual:
        yield f"The tests are at {results.study.evaluate.level}."
    yield from _blanks(results, frame)
    if further := tuple(name for name in shown if name not in USUAL):
        table = tables.effects(results, further).drop(columns=["Truth", "Mean", "Replicates"])
        table.attrs["caption"] = f"Further measures of the estimates ({results.uncertainty.error})."
        yield Table.of(table, fold_over=0)
    plot: Any = (
        plots.lollipop if not results.varied or len(results.estimands) > 1 else plots.measure
    )
    for name in ("bias", "coverage"):
        if performance[name].notnull().any():
            yield Figure(
                name, partial(plots.nested_loop if needs_loops(results) else plot, results, name)
            )
    if performance["coverage"].notnull().any():
        yield Figure("zip", partial(plots.zip_plot, results))


def _blanks(results: Results, frame: pd.DataFrame) -> Iterator[str]:
    """Why some models have no bias, error or coverage."""
    names, blank = Names.of(results), frame[frame["bias"].isna()]
    reasons = [
        "the estimate is of a marginal ratio, and the truth is the conditional one"
        if row["is_marginal"]
        else _why_unjudged(results, row["model"], row["effect"])
        for row in blank.to_dict("records")
    ]
    for reason, rows in blank.groupby(np.array(reasons), sort=False):
        whose = names.listed(list(rows["model"].unique()))
        yield f"Bias, error and coverage are blank for {whose} where {reason}."
    if models := list(frame["model"][frame["bias"].notna() & frame["coverage"].isna()].unique()):
        yield f"Coverage is blank for {names.listed(models)} where there is no standard error."


def _has_tests_to_show(results: Results) -> bool:
    performance = estimated_effects(results)
    is_tested = performance["power"].notnull()
    has_null = (is_tested & performance["is_null"]).any() and results.varied
    only_tests = (is_tested & performance["estimate"].isnull()).any()
    return bool(is_tested.any() and (has_null or only_tests or is_about_tests(results)))


def tests(results: Results) -> Iterator[Block]:
    if "estimate" in results and _has_tests_to_show(results):
        yield Table.of(tables.power(results))
        yield figure_of(results, "power")
