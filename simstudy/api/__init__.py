"""The jobs, from a study to its results and report. The command line only parses and prints."""

from typing import TYPE_CHECKING

from simstudy.core.exports import on_first_use

if TYPE_CHECKING:
    from simstudy.api.cohorts import compare, comparison_of, explore, fit
    from simstudy.api.jobs import Audience, compute, prepared
    from simstudy.api.plans import plan
    from simstudy.api.publishing import Published, report_on
    from simstudy.api.replaying import replay
    from simstudy.api.stored import merge, report, status
    from simstudy.api.studies import check, draw, reproduce, reproduction, run

__all__ = [
    "Audience",
    "Published",
    "check",
    "compare",
    "comparison_of",
    "compute",
    "draw",
    "explore",
    "fit",
    "merge",
    "plan",
    "prepared",
    "replay",
    "report",
    "report_on",
    "reproduce",
    "reproduction",
    "run",
    "status",
]

__getattr__, __dir__ = on_first_use(__name__)
