"""The report of a plan: the answers, the usual rules, and a paragraph for a protocol."""

import json
from collections.abc import Callable, Iterator

import pandas as pd

from simstudy.analysis.facts import facts_in
from simstudy.analysis.results import STATUSES
from simstudy.core.wording import NONE, PLAN_STATUS, capitalised, number
from simstudy.planning.result import PlanResult
from simstudy.plots import plan as plan_figures
from simstudy.plots.canvas import styles_of
from simstudy.report import tables
from simstudy.report.cohort.account import cohort_section
from simstudy.report.design import design_caveats, models_table, provenance_table, scenario_rows
from simstudy.report.document import Block, Bullets, Document, Section, Table
from simstudy.report.plan.findings import (
    Answer,
    achievements,
    aim,
    findings,
    is_power,
    size_interval,
)
from simstudy.report.plan.protocol import protocol

Columns = dict[str, Callable[[Answer], str]]
_RULES = {
    "riley": "Riley's criteria",
    "ten_events_per_parameter": "Ten events per parameter",
    "schoenfeld": "Schoenfeld's formula",
}
_SIZE: Columns = {
    "Patients": lambda row: number(row["n"], 0),
    "Events": lambda row: number(row["events"], 0),
    "Events per parameter": lambda row: number(row["events_per_parameter"], 1),
}
_MOST_CELLS = 6  # in the findings


def plan_report(plan: PlanResult) -> Document:
    study = json.loads(plan.attrs["study"])
    facts = facts_in(plan.attrs)
    searched, given = (key in next(iter(plan.models.values())) for key in ("status", "given"))
    cells = plan.summary["cells"][:_MOST_CELLS]
    dims = {dim for target in plan.summary["targets"] for dim in target}
    sentences = [sentence for cell in cells for sentence in findings(plan, cell)]
    opening = Bullets([*sentences, *facts.caveats_about(dims)])
    assumptions = Table("Assumptions", ["Field", "Value"], list(scenario_rows(study, facts)))
    sections = [
        Section("Findings", [opening, _answer_table(plan)] if searched else [opening], True),
        given and Section("With the patients that you have", [_given_table(plan)], headline=True),
        searched and Section("Beside the usual rules", _rule_blocks(plan), headline=True),
        searched and Section("Learning curves", list(_figures(plan))),
        Section("For the protocol", [protocol(plan)]),
        facts.cohort and cohort_section(facts.cohort, facts.words),
        Section("Failures", list(_failure_blocks(plan))),
        Section(
            "Design",
            [
                *design_caveats(facts),
                assumptions,
                models_table(study),
                provenance_table(plan.attrs),
            ],
        ),
    ]
    lead = (
        f"The aim: {aim(plan)}. Intervals give simulation error only, and not the uncertainty of "
        "the assumptions."
    )
    shown = [each for each in sections if each]
    return Document(plan.summary["title"], lead, shown, csv={"fits": plan.fits})


def _table(
    plan: PlanResult, caption: str, rows: list[Answer], columns: Columns, means: bool = False
) -> Table:
    """The columns, and then what each row achieves, if its size was simulated."""
    keys = ["cell", "model"] if len(plan.summary["cells"]) > 1 else ["model"]
    achieved = {capitalised(name): text for name, text in achievements(plan, means).items()}
    if any("probability_of_success" in row for row in rows):
        achieved["Probability of success"] = lambda row: number(row["probability_of_success"], 2)
    cells = [
        [row[key] for key in keys]
        + [text(row) for text in columns.values()]
        + [text(row) if "means" in row else NONE for text in achieved.values()]
        for row in rows
    ]
    return Table(caption, [*keys, *columns, *achieved], cells)


def _answers(plan: PlanResult) -> Iterator[tuple[Answer, Answer]]:
    for cell in plan.summary["cells"]:
        for name, answer in cell["models"].items():
            yield {"cell": cell["cell"], "model": name}, answer


def _answer_table(plan: PlanResult) -> Table:
    columns: Columns = {"Result": lambda row: PLAN_STATUS[row["status"]], **_SIZE}
    columns["Patients, 95% simulation interval"] = size_interval
    rows = [keys | answer for keys, answer in _answers(plan)]
    caption = "The smallest size for each model, and what fresh studies of that size gave"
    return _table(plan, caption, rows, columns)


def _given_table(plan: PlanResult) -> Table:
    columns = dict(_SIZE)
    if all(each["measure"] != "c_index" for each in plan.summary["targets"]):
        columns[f"Mean {plan.summary['c_index']}"] = lambda row: number(row["c_index"])
    rows = [keys | answer["given"] for keys, answer in _answers(plan)]
    return _table(plan, "Expected performance", rows, columns, means=True)


def _rule_blocks(plan: PlanResult) -> list[Block]:
    rows = []
    for keys, answer in _answers(plan):
        rows += [keys | answer | {"rule": "Simulation"}] if answer["n"] else []
        rows += [
            keys | facts | {"rule": _rule(rule, facts)} for rule, facts in answer["rules"].items()
        ]
    columns: Columns = {"Size from": lambda row: row["rule"], **_SIZE}
    return [
        _table(plan, "What each size really gives (95% interval)", rows, columns),
        "For a model with no fixed number of parameters, the rules count those of its main "
        "effects. A size past the search limit is not simulated.",
    ]


def _rule(name: str, facts: Answer) -> str:
    """Plans of 0.1.0 stored no R², as they converted it from a C-index."""
    if name != "riley":
        return _RULES[name]
    if "r2" not in facts:
        return f"{_RULES[name]}, from the true C-index"
    return f"{_RULES[name]}, from the true Cox-Snell R² of {facts['r2']:.3f}"


def _figures(plan: PlanResult) -> Iterator[Block]:
    styles, targets = styles_of(list(plan.models)), plan.summary["targets"]
    if len(plan.summary["cells"]) > 1 and any(answer["n"] for _, answer in _answers(plan)):
        yield plan_figures.sensitivity_plot("assumptions", plan, styles)
    together = [each for each in targets if not is_power(each)]
    if together:
        goal = None if plan.summary["assurance"] == "mean" else plan.summary["assurance"]
        label = "Share of studies that meet the targets"
        yield plan_figures.share_plot("assurance", plan, styles, label, plan.fits["met"], goal)
    for position, target in enumerate(targets, 1):
        name, column = f"target-{position}", f"target_{position}"
        if is_power(target):
            label, significant = (
                f"Power for {target['effect']}",
                plan.fits[column] <= target["alpha"],
            )
            yield plan_figures.share_plot(
                name, plan, styles, label, significant, target["at_least"]
            )
        elif plan.fits[column].notna().any():
            yield plan_figures.learning_curve(name, plan, styles, column, target)
    scored = plan.fits["c_index"].notna().any()
    if scored and together and all(each["measure"] != "c_index" for each in together):
        about = {"label": plan.summary["c_index"]}
        yield plan_figures.learning_curve("c_index", plan, styles, "c_index", about)


def _failure_blocks(plan: PlanResult) -> Iterator[Block]:
    counts = pd.crosstab(plan.fits["model"], plan.fits["status"])
    counts = counts.reindex(index=list(plan.models), columns=STATUSES, fill_value=0).reset_index()
    yield tables.table("Fits by status, over all sizes tried", counts, ["model", *STATUSES], {})
    if len(noted := plan.fits[plan.fits["reason"] != ""]):
        sizes = noted.groupby(["model", "status", "reason"])["n_train"]
        reasons = sizes.agg(count="size", largest="max").reset_index()
        yield tables.reasons(reasons, {"Largest size": lambda row: f"{row['largest']:,}"})
