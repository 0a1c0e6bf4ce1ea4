"""Write a CSV file in which a user's text stays text when a spreadsheet opens it."""

from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.core.files import write_text


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table = table.rename(columns=_inert)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
    text = table.to_csv(index=False, lineterminator="\n")
    write_text(path, text if text.isascii() else "\ufeff" + text)  # Excel's sign of UTF-8


def _inert(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + value if formula else value
