"""The report of one study, and the overview of several."""

from dataclasses import replace

import pandas as pd
import xarray as xr

from simstudy import analysis
from simstudy.analysis import results as about
from simstudy.analysis.published import compare_published
from simstudy.report.cohort.account import cohort_section
from simstudy.report.document import Block, Bullets, Document, Link, Section, Table
from simstudy.report.study import sections
from simstudy.report.study.findings import opening
from simstudy.report.study.methods import methods_section
from simstudy.tables import frames
from simstudy.tables.reproduction import published_frame


def study_report(results: xr.Dataset) -> Document:
    facts = about.facts_of(results)
    flips = frames.crossover_frame(results)
    plateaus = frames.plateau_frame(results)
    reasons = frames.reason_frame(results)
    published = compare_published(results)
    first_screen = opening(results)
    performance = [sections.discrimination(results), sections.effects(results)]
    parts = [
        *first_screen.sections(),
        *(reversed(performance) if len(about.contenders(results)) == 1 else performance),
        *([cohort_section(facts.cohort, facts.words)] if facts.cohort else []),
        sections.differences(results),
        sections.flips(results, flips),
        sections.plateaus(results, plateaus),
        sections.roc(results),
        sections.classification(results),
        sections.prediction_error(results),
        sections.net_benefit(results),
        sections.calibration(results),
        sections.further_measures(results),
        sections.instability(results),
        sections.published(results, published),
        methods_section(results),
        sections.fits(results, reasons),
    ]
    csv = _frames(results) | {
        "plateau": plateaus,
        "crossover": flips,
        "reasons": reasons,
        "published": published_frame(published),
    }
    return Document(
        results.attrs["title"],
        first_screen.lead,
        [each for each in parts if each.blocks],
        notices(results),
        {name: frame for name, frame in csv.items() if len(frame.columns)},
    )


def notices(results: xr.Dataset) -> list[str]:
    counts = analysis.status_counts(results).sum()
    total = int(counts.to_dataarray().sum())
    if not (unfinished := int(counts["missing"] + counts["lost"])):
        return []
    return [
        f"This run is unfinished: {unfinished:,} of {total:,} fits are missing or lost, and the "
        "numbers below come from the rest. Run the study again to compute them."
    ]


def _frames(results: xr.Dataset) -> dict[str, pd.DataFrame]:
    found = {"summary": frames.summary_frame(results)}
    if results.sizes["model"] > 1:
        found["contrasts"] = frames.contrast_frame(results)
    if len(about.contenders(results)) > 1:
        found["winners"] = frames.tidy(analysis.winners(results).drop_vars("merit"))
    if "estimate" in results:
        found["effects"] = frames.tidy(analysis.effect_performance(results))
    if "panel_predicted" in results:
        spread = analysis.instability(results)[["n", "instability", "mcse"]]
        found["instability"] = frames.tidy(spread)
    return found


def overview(title: str, lead: str, reports: dict[str, tuple[xr.Dataset, Document]]) -> Document:
    """Each study's findings, main figure and published figures. Its report is in a subfolder."""
    parts = [
        Section(report.title, _abstract(name, results, report), headline=True)
        for name, (results, report) in reports.items()
    ]
    parts.append(Section("How the published figures are judged", [sections.AGREEMENT]))
    warnings = [
        f"{name}: {each}" for name, (_, report) in reports.items() for each in report.notices
    ]
    return Document(title, lead, parts, warnings)


def _abstract(folder: str, results: xr.Dataset, report: Document) -> list[Block]:
    figures = {each.name: each for each in report.figures()}
    main = figures.get("c_index" if about.varied(results) else "calibration")
    headlines = [block for each in report.sections if each.headline for block in each.blocks]
    return [
        report.lead,
        *(block for block in headlines if isinstance(block, Bullets)),
        *([replace(main, name=folder)] if main else []),
        *(block for block in headlines if isinstance(block, Table) and not block.folded),
        Link("The full report, with its design and versions", f"{folder}/report"),
    ]
