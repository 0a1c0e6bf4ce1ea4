"""The paragraph that a protocol needs about its sample size."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from simstudy.analysis.facts import facts_in
from simstudy.core.wording import capitalised, count, listed, percent
from simstudy.planning.result import PlanResult
from simstudy.planning.summary import PILOT_SIGNAL, PILOT_TERMS
from simstudy.report.design import settings
from simstudy.report.plan.findings import Answer, aim, case, performance, verdict

_SOLVED = ("rate", "median")  # a baseline's scale, which a stated risk replaces


def protocol(plan: PlanResult) -> str:
    version, cells = json.loads(plan.attrs["versions"])["simstudy"], plan.summary["cells"]
    results = [
        sentence
        for name, answer in plan.models.items()
        for each in (answer, *answer.signal_limits.values(), answer.selected_terms)
        if each
        for sentence in _results(plan, name, dict(each))
    ]
    varied = " We varied the assumptions, and give each model's most demanding case."
    swept = len(cells) > 1 and any(
        set(cell["settings"]) - {PILOT_SIGNAL, PILOT_TERMS} for cell in cells
    )
    return (
        f"The sample size was assessed by simulation (simstudy {version}, seed "
        f"{plan.attrs['seed']}). We assumed {listed(_assumptions(plan))}."
        f"{varied * swept} The aim was this: {aim(plan)}. Models were evaluated in "
        f"large independent samples, and a failed fit counted as a miss. {' '.join(results)} "
        "Intervals reflect simulation error only."
    )


def _results(plan: PlanResult, name: str, answer: Answer) -> Iterator[str]:
    where = f"with {case(answer['cell'])}, " if "cell" in answer else ""
    if "status" in answer:
        yield capitalised(where) + verdict(plan, name, answer)
    if given := answer.get("given"):
        start = f"{capitalised(where)}{name} was fitted to {given['n']:,} patients"
        yield f"{start}, and {performance(plan, given)}"


def _assumptions(plan: PlanResult) -> Iterator[str]:
    """Each assumption, with every value that it took."""
    facts = facts_in(plan.attrs)
    if pilot := facts.cohort:
        rows, events = pilot.first_rows or (pilot.rows, pilot.events)
        shrunk = " and effects shrunk for optimism" * ("signal" in facts.fitted)
        yield f"patients like those of a pilot of {rows:,}, with {events:,} events{shrunk}"
    taken = defaultdict(list)
    for cell in plan.summary.cells:
        if cell.sensitivity:
            continue  # it is no assumption
        for phrase, value in _assumed(dict(cell), dict(plan.summary)):
            taken[phrase].append(value)
    for phrase, values in taken.items():
        if set(values) != {"0"}:  # such as no accrual, or no dropout
            yield phrase.replace("{}", listed(dict.fromkeys(values), "or"), 1)


def _assumed(cell: dict[str, Any], summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    implied, assumed = cell["implied"], cell["assumed"]
    yield "{}", count(implied["predictors"], "candidate predictor")
    for name, effect in cell["effects"].items():
        if effect["ratio"] is None:
            yield "an effect of {} that is not one constant", name
        else:
            yield f"a true {summary['ratio']} of {{}} for {name}", f"{effect['ratio']:.3g}"
        if effect["share"]:
            yield f"{{}} of patients with {name} = 1", percent(effect["share"])
    yield f"a true {summary['c_index']} of {{}}", f"{implied['oracle_c']:.2f}"
    yield "{} of the risk's variance from nonlinear terms", percent(implied["nonlinearity"])
    if change := assumed.get("time_varying"):
        yield "a further log hazard at time t of {}", change
    if risk := assumed.get("event_risk"):
        shape = {
            key: each for key, each in assumed.get("baseline", {}).items() if key not in _SOLVED
        }
        yield "{} event times", settings(shape).removesuffix(" ()") or "the pilot's"
        yield "a risk of {}", f"{percent(risk['risk'], 1)} by time {risk['by']:g}"
    elif "baseline" in assumed:
        yield "a baseline that is {}", settings(assumed["baseline"])
    if censoring := assumed.get("censoring"):
        yield "even accrual over {} time units", f"{censoring['accrual']:g}"
        follow_up = settings(censoring.get("follow_up", "unlimited length"))
        yield "further " * bool(censoring["accrual"]) + "follow-up of {}", follow_up
        if "fraction" not in censoring:
            yield "dropout at a rate of {}", f"{censoring.get('dropout_rate') or 0:g}"
        if risk := censoring.get("dropout_risk"):
            yield "a log hazard ratio for dropout of {}", risk
    yield "an observed event in {} of patients", percent(implied["event_share"], 1)
