"""The report of `explore`."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from simstudy.core import wording
from simstudy.exploration.description import WITHHELD
from simstudy.exploration.result import Exploration
from simstudy.models import InstabilityTree
from simstudy.models.linear.guided import Suggestion, with_terms
from simstudy.plots import cohort as figures
from simstudy.plots.trees import tree_plot
from simstudy.report import tables
from simstudy.report.cohort.account import cautions, cohort_section
from simstudy.report.design import provenance_table
from simstudy.report.document import Block, Bullets, Code, Document, Section, Table
from simstudy.runner.provenance import provenance

_OPTIMISTIC = (
    "Intervals and p-values after selection are optimistic, since the same data chose the terms."
)


def explore_report(found: Exploration) -> Document:
    survival = found.proportionality is not None
    description = tables.table(
        "Median (quartiles), or count (share)", found.description, list(found.description), {}
    )
    correlations = (
        [figures.correlation_plot("correlations", found.correlations)]
        if len(found.correlations) > 1
        else []
    )
    sections = [
        Section("Findings", [Bullets(list(_findings(found)))], headline=True),
        cohort_section(found.account, found.words),
        Section("Description", [description, *_withheld(found.description), *correlations]),
        Section(
            "Cox regression" if survival else "Logistic regression",
            list(_regression(found)),
            headline=True,
        ),
        Section(
            "A single tree",
            [
                tree_plot("tree", found.tree, found.curves),
                "Each line gives rows/events and the split. The first child is yes.",
                Code(found.tree.describe()),
            ],
        ),
        Section("What the forest found", list(_forest(found))),
        *([Section("Terms to add to Cox", list(_suggestions(found)))] if survival else []),
        Section(
            "Provenance",
            [provenance_table({"seed": found.seed, "versions": json.dumps(provenance(()))})],
        ),
    ]
    frames = {
        "regression": found.regression,
        "importance": found.importance.rename_axis("covariate").reset_index(),
        "correlations": found.correlations.rename_axis("(covariate)").reset_index(),
        "proportionality": found.proportionality,
        "guided_regression": found.guided,
    }
    lead = (
        "Everything here is fitted to the whole table. For honest estimates of performance, use "
        "simstudy compare."
    )
    csv = {name: frame for name, frame in frames.items() if frame is not None}
    return Document(f"What is in {found.account.table}?", lead, sections, csv=csv)


def _withheld(description: pd.DataFrame) -> Iterator[str]:
    if description.drop(columns="covariate").map(lambda cell: WITHHELD in cell).any(axis=None):
        yield (
            f"A {WITHHELD} stands for a figure that rests on under five patients, or that would "
            "give one by subtraction."
        )


def _term(suggestion: Suggestion) -> str:
    names = suggestion.covariates
    return (
        f"the curvature of {names[0]}"
        if len(names) == 1
        else f"the interaction {names[0]} by {names[1]}"
    )


def _findings(found: Exploration) -> Iterator[str]:
    score = "C-index" if found.suggestions is not None else "AUC"
    notable = max(0.01, found.importance.max() / 10) if found.forest.beats_chance else 1
    leading = [name for name, value in found.importance.iloc[:3].items() if value > notable]
    relies = f" It relies most on {wording.listed(leading)}." if leading else ""
    yield f"A forest's cross-validated {score} is {found.forest.held_out:.3f}.{relies}"
    yield from cautions(found.account)
    if found.suggestions:
        yield (
            f"The forest suggests adding {wording.listed(map(_term, found.suggestions))} to the "
            f"Cox model. {_OPTIMISTIC}"
        )
    elif found.suggestions is not None:
        yield (
            "No curve or interaction that the forest nominates improves the Cox model beyond "
            "chance."
        )
    if found.proportionality is not None:
        doubtful = found.proportionality.iloc[:-1].query("adjusted_p < 0.05")["covariate"]
        naming = f"; it is below 0.05 for {wording.listed(doubtful)}" if len(doubtful) else ""
        yield (
            "For proportional hazards, the overall p-value is "
            f"{wording.p_value(found.proportionality['p_value'].iloc[-1])}{naming}."
        )
    root = found.tree.root_
    yield (
        f"The tree has {len(root.leaves())} leaves, and first asks whether "
        f"{root.split.describe(found.tree.columns_)}."
        if root.split
        else "A single tree finds no split worth making."
    )
    if isinstance(found.tree, InstabilityTree):
        yield (
            "The instability tree's p-values test a covariate, and not the cut. It cuts a "
            "factor's levels in their order, and leaves at least "
            f"{found.tree.min_samples_leaf} rows."
        )
    if found.account.has_missing:
        yield ("The ratios come from multiple imputation, with Rubin's rules.")
    yield from (f"Note: {note}." for note in found.notes)


def _ratio_table(caption: str, frame: pd.DataFrame, name: str) -> Table:
    def figure(value: float) -> str:
        return f"{value:.4g}" if pd.notna(value) else wording.NONE

    columns = {
        "Coefficient (SE)": lambda row: (
            f"{figure(row['coefficient'])} ({figure(row['std_error'])})"
        ),
        name: lambda row: figure(row["ratio"]),
        "95% interval": lambda row: f"{figure(row['lower'])} to {figure(row['upper'])}",
        "p": lambda row: wording.p_value(row["p_value"]),
    }
    return tables.table(caption, frame, ["term"], columns)


def _regression(found: Exploration) -> Iterator[Block]:
    survival = found.proportionality is not None
    yield _ratio_table(
        "Main effects, for one unit or against the first level",
        found.regression,
        "Hazard ratio" if survival else "Odds ratio",
    )
    if found.regression["coefficient"].isna().any():
        yield (
            "A blank term is redundant, rests on under five patients, or separates the outcomes "
            "and so has no finite estimate."
        )
    if found.residuals:
        yield figures.residual_plot(
            "residuals",
            found.residuals,
            "Martingale residual" if survival else "Observed less predicted",
        )
    if found.proportionality is not None:
        columns = {
            "Chi-squared": lambda row: wording.number(row["chi_squared"], 2),
            "df": lambda row: str(row["df"]),
            "p": lambda row: wording.p_value(row["p_value"]),
        }
        yield tables.table(
            "Schoenfeld test of proportional hazards", found.proportionality, ["covariate"], columns
        )


def _forest(found: Exploration) -> Iterator[Block]:
    caption = "Permutation importance. Correlated covariates share theirs, so each can look small."
    if found.error_by_trees is None or found.nested_errors is None:
        yield figures.ranked_bars(
            "importance", found.importance, "Fall in held-out AUC when shuffled", caption
        )
        yield figures.dependence_plot(
            "dependence", found.dependence, ["risk"], "Predicted probability"
        )
        return
    errors, times = found.forest, list(next(iter(found.dependence.values())).columns[1:])
    yield (
        f"Out of bag, its Brier score at time "
        f"{errors.time:g} is {errors.brier:.3f}, and its mean Brier score up to time "
        f"{errors.until:g}, the CRPS, is {errors.crps:.3f}."
    )
    yield figures.ranked_bars(
        "importance", found.importance, "Rise in out-of-bag error when shuffled", caption
    )
    yield figures.error_plot("errors", found.error_by_trees, found.nested_errors)
    yield figures.dependence_plot("dependence", found.dependence, ["risk"], "Risk score")
    yield figures.dependence_plot("dependence-survival", found.dependence, times, "Survival")
    if found.interactions is not None and len(found.interactions):
        strongest = found.interactions.iloc[:8].set_axis(
            [" by ".join(pair) for pair in found.interactions.index[:8]]
        )
        yield figures.ranked_bars(
            "interactions",
            strongest,
            "RMS departure from additivity, in log risk",
            "The strongest pairs. A forest shows some of this even without interaction.",
        )


def _suggestions(found: Exploration) -> Iterator[Block]:
    yield (
        "The forest nominates curves and products, and a likelihood-ratio test decides. Its "
        "p-value is adjusted for every term that could have been nominated. The model kind "
        "guided_cox repeats these steps inside each training set, so that compare measures its "
        "gain honestly."
    )
    if not found.suggestions or found.guided is None:
        yield "No term was added."
        return
    rows = [
        [
            _term(each),
            wording.number(each.chi_squared, 1),
            str(each.df),
            wording.p_value(each.p_value),
        ]
        for each in found.suggestions
    ]
    yield Table("In the order added", ["Term", "Chi-squared", "df", "Adjusted p"], rows)
    settings: dict[str, Any] = {"kind": "cox", **with_terms(found.suggestions)}
    yield Code(
        "guided = { "
        + ", ".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()
        )
        + " }"
    )
    yield _ratio_table(
        f"With those terms. A spline's terms mean nothing singly. {_OPTIMISTIC}",
        found.guided,
        "Hazard ratio",
    )
