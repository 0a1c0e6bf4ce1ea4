"""The report of `explore`."""

import json
from collections.abc import Iterator
from functools import partial

import pandas as pd

from simstudy import plots, tables
from simstudy.core import wording
from simstudy.core.privacy import WITHHELD
from simstudy.exploration.result import Exploration, Shortfall
from simstudy.exploration.verdicts import Verdicts
from simstudy.models import InstabilityTree
from simstudy.models.linear.guided import with_terms
from simstudy.report.data import cautions_of_table, data_read
from simstudy.report.document import Block, Code, Document, Figure, Opening, Part, Table, compose
from simstudy.report.statements import software
from simstudy.runner.provenance import provenance
from simstudy.tables.cohort import term_in_words, term_name
from simstudy.tables.names import Names

_OPTIMISTIC = (
    "Intervals and p-values after selection are optimistic, since the same data chose the terms."
)
_MOST_NAMED = 3


def explore_report(found: Exploration) -> Document:
    parts: tuple[Part[Exploration], ...] = (
        Part("The data", lambda found: data_read(found.words, found.data), headline=True),
        Part("Description", _description),
        Part(found.labels.regression, _regression, headline=True),
        Part("A single tree", _tree),
        Part("What the forest found", _forest),
        Part("Terms to add to the regression", _suggestions),
        Part("Methods", _methods),
    )
    frames = {
        "regression": found.regression,
        "importance": pd.concat([found.importance, found.associations], axis="columns")
        .rename_axis("covariate")
        .reset_index(),
        "correlations": found.correlations.rename_axis("(covariate)").reset_index(),
        "proportionality": found.proportionality,
        "competing_regression": found.competing,
        "guided_regression": found.guided,
    }
    return compose(found, f"What is in {found.data.table}?", opening(found), parts, frames)


def _description(found: Exploration) -> Iterator[Block]:
    if found.screened_from:
        yield found.selection_note
    yield Table.of(tables.description(found))
    figures = found.description.drop(columns="covariate")
    if figures.map(lambda cell: WITHHELD in cell).any(axis=None):
        yield (
            f"A {WITHHELD} stands for a figure that rests on under five patients, or that would "
            "give one by subtraction."
        )
    if len(found.correlations) > 1:
        yield Figure("correlations", partial(plots.correlations, found))


def _regression(found: Exploration) -> Iterator[Block]:
    if found.labels.scope:
        yield found.labels.scope
    if found.shortfall:
        yield (
            f"{_on_shortfall(found, found.shortfall)} Curves, interactions and the other "
            "assumptions of the regression are not tested either. Name fewer covariates, chosen "
            "without regard to the outcome, or use simstudy compare with a penalised model."
        )
    else:
        yield Table.of(tables.regression(found))
    if found.competing is not None:
        yield Table.of(tables.regression(found, competing=True))
    if not found.shortfall and found.regression["coefficient"].isna().any():
        yield (
            "A blank term is redundant, rests on under five patients, or separates the outcomes "
            "and so has no finite estimate."
        )
    if found.residuals:
        yield Figure("residuals", partial(plots.residuals, found))
    if found.proportionality is not None:
        yield Table.of(tables.proportionality(found))


def _tree(found: Exploration) -> Iterator[Block]:
    if Verdicts.of(found).first_split:
        yield (
            "A test relates the covariate of the first split to the outcome. It does not test the "
            "cut, or the later splits."
        )
    elif found.tree.root_.split:
        yield "The first split may be chance, as no test relates its covariate to the outcome."
    yield Figure("tree", partial(plots.tree, found))
    yield "Each line gives rows/events and the split. The first child is yes."
    yield Code(found.tree.describe())
    if isinstance(found.tree, InstabilityTree):
        yield (
            "The instability tree's p-values test a covariate, and not the cut. It cuts a factor's "
            f"levels in their order, and leaves at least {found.tree.min_samples_leaf} rows."
        )


def _forest(found: Exploration) -> Iterator[Block]:
    scores = found.forest
    names = Names({}, found.data.time_unit)
    if scores.brier is not None and scores.crps is not None:
        yield (
            f"Out of bag, its Brier score at {names.time(scores.time)} is {scores.brier:.3f}, and "
            f"its mean Brier score up to {names.time(scores.until)} (CRPS) is {scores.crps:.3f}."
        )
    yield Figure("importance", partial(plots.importance, found))
    if found.error_by_trees is not None:
        yield Figure("errors", partial(plots.forest_errors, found))
    yield Figure("dependence", partial(plots.dependence, found))
    if any(len(curve.columns) > 1 for curve in found.dependence.values()):
        yield Figure("dependence-survival", partial(plots.dependence, found, survival=True))
    if found.interactions is not None and len(found.interactions):
        yield Figure("interactions", partial(plots.interactions, found))


def _suggestions(found: Exploration) -> Iterator[Block]:
    if not found.suggestions:
        return
    yield (
        "The forest nominates curves and products, and a score test decides. The model "
        "kind guided_cox repeats these steps inside each training set, so that compare measures "
        "its gain honestly."
    )
    yield Table.of(tables.suggestions(found))
    fields = {"kind": "cox", **with_terms(found.suggestions)}
    pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items())
    yield Code(f"guided = {{ {', '.join(pairs)} }}")
    if found.guided is not None:
        yield Table.of(tables.regression(found, guided=True))
        yield f"A spline's terms mean nothing singly. {_OPTIMISTIC}"


def _methods(found: Exploration) -> Iterator[Block]:
    yield _on_sampling(found) if found.sampled else "Every model is fitted to all the patients."
    yield "To compare how well models predict new patients, use simstudy compare."
    if found.screened_from:
        yield _on_screening(found, found.screened_from)
    yield (
        "A finding names a covariate, a term or a split only after a score test, with Holm's or "
        "Bonferroni's adjustment for all that it could have named. Each kind of finding has at "
        "most about a 5% chance of naming one falsely."
    )
    if found.data.has_missing and found.shortfall:
        yield (
            "Each covariate was tested on the patients who have it. The tree and the forest use "
            "the median or the commonest level."
        )
    elif found.data.has_missing:
        yield (
            "For the ratios, residuals and tests, missing values were multiply imputed in "
            "agreement with each regression, and the completed tables were pooled. The tree and "
            "the forest use the median or the commonest level."
        )
    yield software({"seed": found.seed, "versions": json.dumps(provenance(()))})


# The opening


def opening(found: Exploration) -> Opening:
    data = found.data
    rows, events = data.first_rows or (data.rows, data.events or 0)
    models = ["a tree", "a forest"]
    if not found.shortfall:
        models.insert(0, wording.with_article(wording.mid_sentence(found.labels.regression)))
    patients = f"{wording.count(rows, 'patient')} of {data.table}"
    patients += f", with {wording.count(events, 'event')}"
    lead = f"We fitted {wording.listed(models)} to all {patients}."
    verdicts = Verdicts.of(found)
    findings = [
        _on_forest(found, verdicts),
        _on_ratios(found, verdicts),
        *_on_terms(found),
        *_on_hazards(found, verdicts),
        _on_tree(found, verdicts),
    ]
    notes = [f"Note: {note}." for note in found.notes]
    if found.sampled:
        lead = f"We explored all {patients}."
        notes.insert(0, _on_sampling(found))
    if found.screened_from:
        notes.insert(0, _on_screening(found, found.screened_from))
    return Opening(lead, findings, [*cautions_of_table(data), *notes])


def _on_sampling(found: Exploration) -> str:
    return (
        f"The description, each covariate's own test and the main table of {found.words.ratio}s "
        "are of all the patients. The tree, the forest, the regression's checks and any added "
        f"terms are of {found.sampled:,} of them, chosen at random."
    )


def _on_screening(found: Exploration, covariates: int) -> str:
    return (
        f"The tests and the forest's {found.words.concordance} are of all {covariates:,} "
        f"covariates. The description, the tree and the figures are of the {len(found.importance)} "
        "that are most related to the outcome when taken alone. Even noise looks strong once it "
        "is chosen in that way, so believe only those that a test names."
    )


def _on_forest(found: Exploration, verdicts: Verdicts) -> str:
    score = f"cross-validated {found.words.concordance} is {found.forest.held_out:.2f}"
    if found.forest.beats_chance:
        forest = f"A forest's {score}."
    else:
        forest = f"A forest predicts no better than chance can explain: its {score}."
    related = verdicts.related
    if not related:
        return f"{forest} Taken alone, no covariate is clearly related to the outcome."
    named = wording.listed(related[:_MOST_NAMED])
    if len(related) <= _MOST_NAMED:
        verb = "is" if len(related) == 1 else "are"
        return f"{forest} Taken alone, {named} {verb} clearly related to the outcome."
    return (
        f"{forest} Taken alone, {wording.count_in_words(len(related), 'covariate')} are clearly "
        f"related to the outcome, and of those it relies most on {named}."
    )


def _on_shortfall(found: Exploration, shortfall: Shortfall) -> str:
    events = (
        "events" if found.words.scarce == "event" else f"patients with the {found.words.scarce}"
    )
    return (
        f"No {found.words.ratio}s are given, since a "
        f"{wording.mid_sentence(found.labels.regression)} with "
        f"{wording.count(shortfall.terms, 'term')} needs {shortfall.needed:,} {events}, and the "
        f"table has {shortfall.events:,}."
    )


def _on_ratios(found: Exploration, verdicts: Verdicts) -> str:
    if found.shortfall:
        return _on_shortfall(found, found.shortfall)
    clear = verdicts.ratios[:_MOST_NAMED]
    regression = wording.mid_sentence(found.labels.regression)
    if found.regression["p_value"].isna().all():
        return (
            f"The {regression} has no finite estimates, as when covariates separate the outcomes."
        )
    if not len(clear):
        return f"No term of the {regression} is significant, once their number is allowed for."
    parts: list[str] = []
    for row in clear.to_dict("records"):
        step = "each unit of " if row["unit"] == 1 else f"{wording.level(row['unit'])} units of "
        term = term_in_words(found, row["term"])
        if row["term"] not in found.contrasts:
            term = step + term
        decimals = 3 if row["unit_upper"] - row["unit_lower"] < 0.05 else 2
        limits = wording.interval(row["unit_lower"], row["unit_upper"], decimals)
        ratio = wording.number(row["unit_ratio"], decimals)
        parts.append(f"{ratio} ({'' if parts else '95% CI '}{limits}) for {term}")
    noun = wording.plural(len(parts), found.words.ratio)
    verb = "is" if len(parts) == 1 else "are"
    return f"In the {regression}, the clearest {noun} {verb} {wording.listed(parts)}."


def _on_terms(found: Exploration) -> Iterator[str]:
    if found.suggestions:
        terms = wording.listed(map(term_name, found.suggestions))
        yield f"The forest suggests adding {terms} to the regression."
    elif found.suggestions is not None:
        yield "No curve or interaction that the forest nominates improves the regression clearly."


def _on_hazards(found: Exploration, verdicts: Verdicts) -> Iterator[str]:
    if found.proportionality is None:
        return
    overall = wording.p_value(found.proportionality["adjusted_p"].iloc[-1])
    test = f"overall p {overall}" if overall.startswith("<") else f"overall p = {overall}"
    if doubtful := verdicts.not_proportional:
        yield f"The hazards are not proportional for {wording.listed(doubtful)} ({test})."
    else:
        yield f"No one covariate clearly departs from proportional hazards ({test})."


def _on_tree(found: Exploration, verdicts: Verdicts) -> str:
    root = found.tree.root_
    if not root.split:
        return "A single tree finds no split worth making."
    if not verdicts.first_split:
        return "A single tree's first split may be chance."
    question = root.split.describe(found.tree.columns_)
    leaves = wording.in_words(len(root.leaves()))
    return f"A single tree has {leaves} leaves, and first asks whether {question}."
