"""A CSV file in which a user's text stays text when a spreadsheet opens it."""

from typing import Any

import pandas as pd


def as_csv(table: pd.DataFrame) -> bytes:
    table = table.rename(columns=_inert)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
    text = table.to_csv(index=False, lineterminator="\n")
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the sign


def _inert(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + value if formula else value
