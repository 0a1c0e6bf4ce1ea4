"""The report of one study, and the overview of several."""

import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.crossover import winners
from simstudy.analysis.published import compare_published
from simstudy.analysis.summaries import status_counts
from simstudy.analysis.truth import effect_performance, instability
from simstudy.core import wording
from simstudy.report.cohort.account import cautions, cohort_section
from simstudy.report.design import count_predictors, design_section
from simstudy.report.document import Block, Bullets, Document, Figure, Link, Section, Table
from simstudy.report.study import diagnostics as more
from simstudy.report.study import sections
from simstudy.report.study.findings import findings
from simstudy.report.study.published import AGREEMENT, published_section, published_table
from simstudy.tables.frames import contrast_frame, pairs, reason_frame, summary_frame, tidy


def study_report(results: xr.Dataset) -> Document:
    flips, published = sections.crossover_frame(results), compare_published(results)
    reasons = reason_frame(results)
    study = about.study_of(results)
    facts = about.facts_of(results)
    plateaus = more.plateau_frame(results)
    remarks = (
        [
            more.plateau_sentence(row, count_predictors(study, facts, row["model"]))
            for row in plateaus.to_dict("records")
        ]
        if len(about.varied(results)) == 1
        else []
    )
    remarks += cautions(facts.cohort) if facts.cohort else []
    parts = [
        Section("Findings", [Bullets(findings(results, flips, published, remarks))], headline=True),
        sections.measure_section(results, "c_index"),
        cohort_section(facts.cohort, facts.words) if facts.cohort else None,
        sections.differences_section(results),
        more.delong_section(results),
        sections.crossover_section(results, flips),
        more.roc_section(results),
        more.classification_section(results),
        more.prediction_error_section(results),
        sections.calibration_section(results),
        sections.further_section(results),
        sections.instability_section(results),
        sections.effects_section(results),
        published_section(results, published),
        sections.failures_section(results, reasons),
        design_section(results),
    ]
    cells = results["train_events"].size // results.sizes["replicate"]
    lead = (
        f"{wording.count(results.sizes['model'], 'model')} in {wording.count(cells, 'cell')}, "
        f"with {wording.count(results.sizes['replicate'], 'replicate')}. Intervals give Monte "
        "Carlo error."
    )
    if facts.resampling:
        lead = (
            f"{wording.count(results.sizes['model'], 'model')}, by {facts.resampling}. "
            "Intervals allow for the overlap of the splits."
        )
    csv = _frames(results) | {
        "plateau": plateaus,
        "crossover": flips,
        "reasons": reasons,
        "published": _flat(published),
    }
    csv = {name: frame for name, frame in csv.items() if len(frame.columns)}
    return Document(
        results.attrs["title"], lead, [each for each in parts if each], notices(results), csv
    )


def notices(results: xr.Dataset) -> list[str]:
    counts = status_counts(results).sum()
    total = int(counts.to_array().sum())
    if not (unfinished := int(counts["missing"] + counts["lost"])):
        return []
    return [
        f"This run is unfinished: {unfinished:,} of {total:,} fits are missing or lost, and the "
        "numbers below come from the rest. Run the study again to compute them."
    ]


def _frames(results: xr.Dataset) -> dict[str, pd.DataFrame]:
    frames = {"summary": summary_frame(results)}
    if results.sizes["model"] > 1:
        frames["contrasts"] = contrast_frame(results)
    if pairs(results):
        frames["winners"] = tidy(winners(results)[["winner", "tied"]])
    if "estimate" in results:
        frames["effects"] = tidy(effect_performance(results))
    if "panel_predicted" in results:
        frames["instability"] = tidy(instability(results)[["n", "instability", "mcse"]])
    return frames


def _flat(published: pd.DataFrame) -> pd.DataFrame:
    if not len(published):
        return published
    ends = {
        "published_lower": published["published"].map(min),
        "published_upper": published["published"].map(max),
    }
    return published.drop(columns="published").assign(at=published["at"].map(wording.place), **ends)


def overview(title: str, lead: str, reports: dict[str, tuple[xr.Dataset, Document]]) -> Document:
    """Each study's findings, main figure and published figures. Its report is in a subfolder."""
    parts = []
    for name, (results, report) in reports.items():
        figures = {each.name: each for each in report.figures()}
        main = figures.get("c_index" if about.varied(results) else "calibration")
        published = compare_published(results)
        blocks: list[Block] = [*report.sections[0].blocks]
        blocks += [Figure(name, main.caption, main.svg, main.png)] if main else []
        blocks += [
            each
            for each in report.sections[1].blocks
            if isinstance(each, Table) and not each.folded
        ]
        blocks += [published_table(results, published)] if len(published) else []
        blocks += [
            report.lead,
            Link("The full report, with its design and versions", f"{name}/report"),
        ]
        parts.append(Section(report.title, blocks, headline=True))
    warnings = [
        f"{name}: {each}" for name, (_, report) in reports.items() for each in report.notices
    ]
    return Document(title, f"{lead} {AGREEMENT}", parts, warnings)
