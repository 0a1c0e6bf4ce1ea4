"""A document as plain data, and its two forms: one self-contained HTML page, and Markdown."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import jinja2
import pandas as pd

from simstudy.data.export import as_csv
from simstudy.plots.canvas import Figure

MAX_TABLE_ROWS = 200


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    stem: str  # a relative path, to which .html or .md is added


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    folded: bool = False  # shown on request
    omitted: int = 0  # rows that only the CSV file holds

    @property
    def numeric(self) -> list[bool]:
        """Which columns are set flush right."""
        return [
            all(
                re.fullmatch(r"[-−+–<\d.,%()/e ]*(( to | of )[-−+\d.,%() ]+)*", row[column])
                for row in self.rows
            )
            for column in range(len(self.header))
        ]


Block = str | Bullets | Code | Link | Figure | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    headline: bool = False  # the terminal shows its lists and its unfolded tables


@dataclass(frozen=True)
class Document:
    title: str
    lead: str
    sections: Sequence[Section]
    notices: Sequence[str] = ()
    csv: dict[str, pd.DataFrame] = field(default_factory=dict)

    def figures(self) -> Iterator[Figure]:
        return (
            block for each in self.sections for block in each.blocks if isinstance(block, Figure)
        )

    def files(self) -> dict[str, bytes]:
        """report.html and report.md, with figures/ and tables/ beside them, by their paths."""
        files = {}
        for figure in self.figures():
            files[f"figures/{figure.name}.svg"] = figure.svg
            files[f"figures/{figure.name}.png"] = figure.png
        for name, table in self.csv.items():
            files[f"tables/{name}.csv"] = as_csv(table)
        for name in ("report.html", "report.md"):
            files[name] = _TEMPLATES.get_template(name).render(document=self).encode()
        return files


def _markdown_text(text: object) -> str:
    special = r"[\\`*\[\]<>|$&~#!]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )"
    return re.sub(special, r"\\\g<0>", " ".join(str(text).split()))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("simstudy.report"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "kind": lambda block: type(block).__name__,
    "base64": lambda content: base64.b64encode(content).decode(),
    "text": _markdown_text,
}
