"""Recognise outputs by their content, in a folder that has no receipts, as 0.1.0 left it."""

import csv
import json
import struct
from pathlib import Path

from simstudy.runner.store import names, netcdf

_PAGE = b"body { font: 16px/1.55 system-ui, sans-serif; color: #1c2128;"
_SECTIONS = (b"\n## Findings\n", b"[The full report, with its design and versions]")
_PNG_AT_150_DPI = b"pHYs" + struct.pack(">II", 5906, 5906)
_KEY_COLUMNS = {"model", "winner", "term", "covariate", "(covariate)"}


def is_output(path: Path, study: str | None) -> bool:
    """Whether a file with a report's name is like those that simstudy writes under it."""
    if path.suffix == ".nc":
        stated = netcdf.study_in(path)
        return stated is not None and study in (None, stated)
    content = path.read_bytes()
    match path.suffix:
        case ".html":
            return _PAGE in content
        case ".md":
            return content.startswith(b"# ") and any(each in content for each in _SECTIONS)
        case ".svg":  # a figure of the user's own would name its creator
            return b'<g id="figure_1">' in content and b"<dc:creator>" not in content
        case ".png":
            is_of_format_1 = _PNG_AT_150_DPI in content and b"Software" not in content
            return is_of_format_1 or f"Software\0{names.MAKER}".encode() in content
        case ".pdf":
            return f"/Creator ({names.MAKER})".encode() in content
        case ".csv":
            header = content.partition(b"\n")[0].decode("utf-8-sig", errors="replace")
            return bool(_KEY_COLUMNS.intersection(*csv.reader(header.splitlines()[:1] or [""])))
        case _:
            return _is_plan(content)


def _is_plan(content: bytes) -> bool:
    try:
        summary = json.loads(content)
    except ValueError:
        return False
    return isinstance(summary, dict) and summary.keys() >= {"assurance", "targets", "cells"}
