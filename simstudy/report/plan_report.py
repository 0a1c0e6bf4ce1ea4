"""The report of a plan: the answers, the usual rules, and a paragraph for a protocol."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from simstudy.analysis.results import STATUSES
from simstudy.planning.result import PlanResult
from simstudy.planning.riley import Riley
from simstudy.report import plan_figures, tables, wording
from simstudy.report.canvas import styles_of
from simstudy.report.cohort import cohort_section
from simstudy.report.design import (
    count_predictors,
    models_table,
    provenance_table,
    scenario_rows,
    settings,
)
from simstudy.report.document import Block, Bullets, Document, Section, Table
from simstudy.report.wording import NONE, PLAN_STATUS, listed, mid_sentence, percent

Answer = dict[str, Any]
_RULES = {
    "riley": "Riley's criteria",
    "ten_events_per_parameter": "Ten events per parameter",
    "schoenfeld": "Schoenfeld's formula",
}


def plan_report(plan: PlanResult) -> Document:
    summary, study = plan.summary, json.loads(plan.attrs["study"])
    searched, given = (key in next(iter(plan.models.values())) for key in ("status", "given"))
    sentences = [sentence for cell in summary["cells"][:6] for sentence in _findings(plan, cell)]
    sections = [
        Section(
            "Findings",
            [Bullets(sentences), *([_answer_table(plan)] if searched else [])],
            headline=True,
        ),
        given and Section("With the patients that you have", [_given_table(plan)], headline=True),
        searched and Section("Beside the usual rules", _rule_blocks(plan), headline=True),
        searched and Section("Learning curves", list(_figures(plan))),
        Section("For the protocol", [_protocol(plan, study)]),
        (cohort := json.loads(plan.attrs["source"]).get("cohort")) and cohort_section(cohort),
        Section("Failures", _failure_blocks(plan)),
        Section(
            "Design",
            [
                Table(
                    "Assumptions",
                    ["Field", "Value"],
                    list(scenario_rows(study, json.loads(plan.attrs["source"]))),
                ),
                models_table(study),
                provenance_table(plan.attrs),
            ],
        ),
    ]
    lead = (
        f"The aim: {aim(plan)}. Intervals give simulation error only, and not the uncertainty of "
        "the assumptions."
    )
    return Document(
        summary["title"], lead, [each for each in sections if each], csv={"fits": plan.fits}
    )


def _target(target: dict[str, Any]) -> str:
    if target["measure"] == "power":
        return (
            f"the power for {target['effect']} is at least {percent(target['at_least'])} at a "
            f"two-sided level of {target['alpha']:g}"
        )
    ends = [f"{target[key]:g}" for key in ("at_least", "at_most") if key in target]
    bound = (
        f"between {' and '.join(ends)}"
        if len(ends) == 2
        else f"{'at least' if 'at_least' in target else 'at most'} {ends[0]}"
    )
    return f"the {_name(target)} is {bound}"


def _name(target: dict[str, Any]) -> str:
    at = (
        f" at time {target['horizon']:g}"
        if "horizon" in target
        else f" for {target['effect']}"
        if "effect" in target
        else ""
    )
    return mid_sentence(target["label"]) + at


def aim(plan: PlanResult) -> str:
    targets, assurance = plan.summary["targets"], plan.summary["assurance"]
    together = [_target(each) for each in targets if each["measure"] != "power"]
    how = "on average" if assurance == "mean" else f"in {percent(assurance)} of studies"
    parts = [f"{how}, {listed(together)}"] if together else []
    return "; and ".join(parts + [_target(each) for each in targets if each["measure"] == "power"])


def _share_label(plan: PlanResult) -> str:
    return (
        "Power"
        if all(each["measure"] == "power" for each in plan.summary["targets"])
        else "Assurance"
    )


def _findings(plan: PlanResult, cell: dict[str, Any]) -> Iterator[str]:
    where = f"With {_assumption(cell)}, " if len(plan.summary["cells"]) > 1 else ""
    for name, answer in cell["models"].items():
        if "status" in answer:
            yield where + _verdict(plan, name, answer)
    if name := cell["choice"] or "":
        given, goal = cell["models"][name]["given"], _goal(plan)
        short = " That falls short of the aim." * bool(goal and given["assurance"] < goal)
        yield (
            f"{where}{'with' if where else 'With'} {given['n']:,} patients, choose {name}: its "
            f"{_share_label(plan).lower()} is {_assurance(given)}, and its mean "
            f"{plan.summary['c_index']} is {_number(given['c_index'])}.{short}"
        )


def _assumption(cell: dict[str, Any]) -> str:
    text = cell["cell"].replace("pilot.signal=estimate", "the pilot's signal as estimated")
    return re.sub(r"pilot\.signal=(\w+)", r"the pilot's signal at its \1 95% limit", text)


def _goal(plan: PlanResult) -> float | None:
    if _share_label(plan) == "Power":
        return plan.summary["targets"][0]["at_least"] if len(plan.summary["targets"]) == 1 else None
    return None if plan.summary["assurance"] == "mean" else plan.summary["assurance"]


def _verdict(plan: PlanResult, name: str, answer: Answer) -> str:
    if answer["status"] == "ok":
        caution = (
            " That may be too many, as even the largest test data were noisy."
            * answer["noisy_test_data"]
        )
        return (
            f"{name} needs {answer['n']:,} patients, with about {answer['events']:,} events "
            f"(simulation interval {_interval(answer)}).{caution}"
        )
    if answer["status"] == "unreachable":
        ceilings = [
            f"its {_name(plan.summary['targets'][each['target'] - 1])} is {each['value']:.3f}"
            for each in answer["ceiling"]
        ]
        return (
            f"{name} cannot reach the aim at any size: fitted to {answer['ceiling'][0]['n']:,} "
            f"patients, {listed(ceilings)}."
        )
    if answer["status"] == "beyond_limit":
        return (
            f"{name} does not reach the aim within the search limit of {answer['limit']:,} "
            "patients."
        )
    if answer["status"] == "undefined":
        return f"{name} gives no value for a target. The table of failures says why."
    return (
        f"{name} has no size that fresh replicates confirmed. Its performance may not rise "
        "steadily with size."
    )


def _number(value: float | None, decimals: int = 3) -> str:
    return NONE if value is None else wording.number(value, decimals)


def _interval(answer: Answer) -> str:
    if not answer["interval"]:
        return NONE
    lower, upper = answer["interval"]
    return (
        f"{f'{lower:,}' if lower else 'under 10'} to {f'{upper:,}' if upper else 'over the limit'}"
    )


def _assurance(facts: Answer) -> str:
    if "assurance" not in facts:
        return NONE
    return f"{facts['assurance']:.2f} ({wording.span(np.array(facts['assurance_interval']), 2)})"


def _table(
    plan: PlanResult, caption: str, rows: list[Answer], columns: dict[str, Callable[[Answer], str]]
) -> Table:
    keys = ["cell", "model"] if len(plan.summary["cells"]) > 1 else ["model"]
    if any("probability_of_success" in row for row in rows):
        columns = columns | {
            "Probability of success": lambda row: _number(row.get("probability_of_success"), 2)
        }
    cells = [
        [*(row[key] for key in keys), *(cell(row) for cell in columns.values())] for row in rows
    ]
    return Table(caption, [*keys, *columns], cells)


def _answers(plan: PlanResult) -> Iterator[tuple[Answer, Answer]]:
    for cell in plan.summary["cells"]:
        for name, answer in cell["models"].items():
            yield {"cell": cell["cell"], "model": name}, answer


_SIZE: dict[str, Callable[[Answer], str]] = {
    "Patients": lambda row: _number(row["n"], 0),
    "Events": lambda row: _number(row["events"], 0),
    "Events per parameter": lambda row: _number(row["events_per_parameter"], 1),
}


def _answer_table(plan: PlanResult) -> Table:
    columns = {
        "Result": lambda row: PLAN_STATUS[row["status"]],
        **_SIZE,
        "Patients, 95% simulation interval": _interval,
    }
    columns[f"{_share_label(plan)} in fresh studies"] = _assurance
    return _table(
        plan,
        "The smallest size for each model",
        [keys | answer for keys, answer in _answers(plan)],
        columns,
    )


def _given_table(plan: PlanResult) -> Table:
    columns = _SIZE | {
        _share_label(plan): _assurance,
        f"Mean {plan.summary['c_index']}": lambda row: _number(row["c_index"]),
    }
    for position, target in enumerate(plan.summary["targets"]):
        title = (
            f"Power for {target['effect']}"
            if target["measure"] == "power"
            else f"Mean {_name(target)}"
        )
        columns[title] = lambda row, position=position: _number(row["means"][position])
    return _table(
        plan,
        "Expected performance",
        [keys | answer["given"] for keys, answer in _answers(plan)],
        columns,
    )


def _rule_blocks(plan: PlanResult) -> list[Block]:
    rows = []
    for keys, answer in _answers(plan):
        rows += [keys | answer | {"rule": "Simulation"}] if answer["n"] else []
        rows += [keys | facts | {"rule": _RULES[rule]} for rule, facts in answer["rules"].items()]
    columns = {
        "Size from": lambda row: row["rule"],
        **_SIZE,
        f"{_share_label(plan)} that it gives": _assurance,
    }
    return [
        _table(plan, "What each size really gives (95% interval)", rows, columns),
        "Riley's criteria use the oracle's C-index. For a model with no fixed number of "
        "parameters, the rules count those of its main effects. A size past the search limit is "
        "not simulated.",
    ]


def _figures(plan: PlanResult) -> Iterator[Block]:
    styles = styles_of(list(plan.models))
    if len(plan.summary["cells"]) > 1 and any(answer["n"] for _, answer in _answers(plan)):
        yield plan_figures.sensitivity_plot("assumptions", plan, styles)
    label = "Power" if _share_label(plan) == "Power" else "Share of studies that meet the targets"
    yield plan_figures.assurance_plot("assurance", plan, styles, label, _goal(plan))
    for number, target in enumerate(plan.summary["targets"], 1):
        if target["measure"] not in ("power", "c_index"):
            yield plan_figures.learning_curve(
                f"target-{number}", plan, styles, f"target_{number}", target
            )
    own = next(
        (each for each in plan.summary["targets"] if each["measure"] == "c_index"),
        {"label": plan.summary["c_index"]},
    )
    if _share_label(plan) != "Power":
        yield plan_figures.learning_curve("c_index", plan, styles, "c_index", own)


def _protocol(plan: PlanResult, study: dict[str, Any]) -> str:
    scenario, cells = study["scenario"], plan.summary["cells"]
    source = json.loads(plan.attrs["source"])

    def implied(name: str, form: Callable[[float], str]) -> str:
        values = sorted(cell["implied"][name] for cell in cells)
        return " to ".join(dict.fromkeys(map(form, (values[0], values[-1]))))

    assumptions = [
        wording.count(count_predictors(scenario, source), "candidate predictor"),
        f"a true {plan.summary['c_index']} of {implied('oracle_c', '{:.2f}'.format)}",
        f"{implied('nonlinearity', percent)} of the risk's variance from nonlinear terms",
        *_outcome_assumptions(scenario, source),
        f"an observed event in {implied('event_share', lambda share: percent(share, 1))} of "
        "patients",
    ]
    varied = " We varied the assumptions, and give each model's most demanding case." * bool(
        study["sweep"]
    )
    results = [
        _verdict(plan, name, answer) for name, answer in plan.models.items() if "status" in answer
    ]
    results += [
        f"At the {side} 95% limit of the pilot's signal, {_verdict(plan, name, each)}"
        for name, answer in plan.models.items()
        for side, each in answer.get("signal_limits", {}).items()
        if "status" in each
    ]
    results += [
        f"With {each['given']['n']:,} patients, the {_share_label(plan).lower()} for {name} is "
        f"{_assurance(each['given'])}."
        for name, each in plan.models.items()
        if "given" in each
    ]
    return (
        "The sample size was assessed by simulation (simstudy "
        f"{json.loads(plan.attrs['versions'])['simstudy']}, seed {plan.attrs['seed']}). We "
        f"assumed {listed(assumptions)}.{varied} We required that, {aim(plan)}. Models were "
        "evaluated in large independent samples, and a failed fit counted as a miss. "
        f"{' '.join(results)} Intervals reflect simulation error only."
    )


def _outcome_assumptions(scenario: dict[str, Any], source: dict[str, Any]) -> Iterator[str]:
    if cohort := source.get("cohort"):
        yield (
            f"patients like those of a pilot of {cohort['rows']:,}, with {cohort['events']:,} "
            "events and effects shrunk for optimism"
        )
    if not {"baseline", "censoring"} <= scenario.keys():
        return
    baseline, censoring, risk = (
        scenario["baseline"],
        scenario["censoring"],
        scenario.get("event_risk"),
    )
    if risk:
        yield (
            f"{baseline['kind']} event times with a risk of {percent(risk['risk'], 1)} by time "
            f"{risk['by']:g}"
        )
    else:
        yield f"a baseline that is {settings(baseline)}"
    if censoring["accrual"]:
        yield f"even accrual over {censoring['accrual']:g} time units"
    if "follow_up" in censoring:
        yield (
            f"{'further ' * bool(censoring['accrual'])}follow-up of "
            f"{settings(censoring['follow_up'])}"
        )
    if censoring.get("dropout_rate"):
        yield f"dropout at a rate of {censoring['dropout_rate']:g}"


def _failure_blocks(plan: PlanResult) -> list[Block]:
    counts = pd.crosstab(plan.fits["model"], plan.fits["status"]).reindex(
        index=list(plan.models), columns=STATUSES, fill_value=0
    )
    blocks: list[Block] = [
        tables.table(
            "Fits by status, over all sizes tried", counts.reset_index(), ["model", *STATUSES], {}
        )
    ]
    if len(noted := plan.fits[plan.fits["reason"] != ""]):
        reasons = (
            noted.groupby(["model", "status", "reason"])["n_train"]
            .agg(count="size", largest="max")
            .reset_index()
        )
        columns = {"Largest size": lambda row: f"{row['largest']:,}"}
        blocks.append(
            tables.table(
                "Reasons and notes",
                reasons,
                ["model", "status", "count", "reason"],
                columns,
                folded=len(reasons) > 12,
            )
        )
    return blocks


def riley_blocks(riley: Riley) -> list[Block]:
    names = (
        "1. Small overfitting (the shrinkage asked for)",
        "2. Optimism in Nagelkerke's R² of at most 0.05",
        "3. The overall risk within 0.05",
    )
    return [
        f"Riley's criteria need {riley.n:,} patients, with {riley.events:,.0f} events: "
        f"{riley.events_per_parameter:.1f} for each parameter.",
        Table(
            "The criteria",
            ["Criterion", "Patients"],
            [[name, f"{size:,}"] for name, size in zip(names, riley.criteria, strict=False)],
        ),
        f"\nCox-Snell R² is {riley.r2:.4f}, of at most {riley.max_r2:.4f}. At this size, the "
        f"overall risk of {riley.risk:.3f} has a 95% interval of "
        f"{wording.interval(*riley.risk_interval)}.",
    ]
