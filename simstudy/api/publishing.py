"""Write results.nc and the report of what is stored, and show its findings in a notebook.

Only the kind of report that is needed is imported.
"""

import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import xarray as xr

from simstudy.core.errors import InputError
from simstudy.core.stages import counted, now
from simstudy.core.wording import Summary
from simstudy.runner.store.directory import Overview, RunDirectory
from simstudy.runner.store.names import PLAN
from simstudy.runner.store.outputs import Files
from simstudy.runner.store.reading import StoredRun

if TYPE_CHECKING:
    from simstudy.exploration.result import Exploration
    from simstudy.report.document import Document

REPRODUCTION = ("nonlinearity", "events", "calibration")


class Published(NamedTuple):
    document: "Document"
    folder: Path  # under earlier/, if another study took the folder while this one ran


class Finished(NamedTuple):
    """A run whose results are ready for its folder."""

    folder: Path
    stored: StoredRun
    results: xr.Dataset


def _report_of(run: Finished) -> tuple["Document", Files]:
    """A run's report, and any files that go beside it."""
    if run.stored.manifest.kind.is_whole:
        from simstudy.report.run import run_report

        return run_report(run.results), {}
    from simstudy.planning.result import PlanResult
    from simstudy.report.plan.document import plan_report

    result = PlanResult.from_dataset(run.results)
    return plan_report(result), {PLAN: result.summary.to_json().encode()}


def publish(runs: Sequence[Finished], jobs: int | None = None) -> list[Published]:
    """Up to `jobs` processes draw the figures, of all the reports together."""
    from simstudy.report.files import draw, files_of

    reports = [_report_of(run) for run in counted(runs, "Analysing the results")]
    now("Drawing the figures")
    draw((figure for document, _ in reports for figure in document.figures()), jobs)
    published = []
    for (folder, stored, results), (document, beside) in zip(runs, reports, strict=True):
        now("Writing the tables")
        files = {**files_of(document), **beside}
        now("Storing the results")
        place = RunDirectory(folder).publish(stored.manifest, results, files)
        published.append(Published(document, place))
    return published


def publish_exploration(folder: Path, found: "Exploration") -> Published:
    from simstudy.report.exploration import explore_report
    from simstudy.report.files import files_of

    document = explore_report(found)
    place = RunDirectory(folder).publish_exploration(uuid.uuid4().hex, files_of(document))
    return Published(document, place)


def report_on(runs: dict[Path, StoredRun], folder: Path, jobs: int | None = None) -> Published:
    """Publish the folder's own run; or each of the runs in it, and their overview."""
    from simstudy.report.files import files_of
    from simstudy.report.run import overview

    finished = [Finished(path, stored, stored.results()) for path, stored in runs.items()]
    published = publish(finished, jobs)
    if folder in runs:
        return published[0]
    reports = {
        place.relative_to(folder).as_posix(): (run.results, document)
        for run, (document, place) in zip(finished, published, strict=True)
    }
    if taken := [name for name in reports if name not in REPRODUCTION]:
        raise InputError(f"another study has taken {folder}. This one is in {', '.join(taken)}.")
    lead = "The published Cox-versus-forest experiments, run again."
    document = overview("Cox regression or a random survival forest?", lead, reports)
    Overview(folder, REPRODUCTION).publish(files_of(document))
    return Published(document, folder)


def show_findings_in_notebooks() -> None:
    """Results are a plain Dataset, which has no hook of its own for this, so IPython is asked."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None:
        shell.display_formatter.formatters["text/html"].for_type(xr.Dataset, as_html)


def as_html(results: xr.Dataset) -> str:
    """Any other Dataset, or results that are cut below what findings need, look as ever."""
    own_view = results._repr_html_()
    has_fits = {"status", "reason", "train_rows"} <= set(results)
    if not has_fits or not {"study", "source", "title"} <= set(results.attrs):
        return own_view
    from simstudy.analysis.results import Results
    from simstudy.report.run import opening

    try:
        found = opening(Results.whole(results))
    except (KeyError, ValueError):  # a user's edits can leave results that no analysis reads
        return own_view
    if not found.findings:
        return own_view
    summary = Summary(results.attrs["title"], [found.lead, *found.findings, *found.cautions])
    return f"{summary.html()}<details><summary>The Dataset</summary>{own_view}</details>"
