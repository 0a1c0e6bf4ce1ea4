"""Published figures, each beside ours."""

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report import tables
from simstudy.report.document import Section, Table

AGREEMENT = (
    "A figure agrees if its difference from ours lies within a 99% interval that allows for the "
    "Monte Carlo error of both sides, and for rounding. Theirs is estimated from the spread of our "
    "replicates, so a figure from one data set is judged against that spread."
)


def published_section(results: xr.Dataset, published: pd.DataFrame) -> Section | None:
    if not len(published):
        return None
    blocks = published_table(results, published), AGREEMENT
    return Section("Beside the published figures", blocks, headline=True)


def published_table(results: xr.Dataset, published: pd.DataFrame) -> Table:
    def quantity(row: tables.Row) -> str:
        measure = row["measure"]
        label = "Estimate" if measure == "estimate" else results[measure].attrs["long_name"]
        statistic = row["statistic"].replace("_", " ").replace("sd", "SD").replace(" se", " SE")
        return label if statistic == "mean" else f"{label}: {statistic}"

    columns = {
        "Quantity": quantity,
        "Model": lambda row: " minus ".join(
            each for each in (row["model"], row["minus"]) if isinstance(each, str)
        ),
        "Where": lambda row: wording.place(row["at"]),
        "Published": lambda row: wording.span(np.array(row["published"]), _decimals(row)),
        "Ours": lambda row: wording.number(row["ours"], _decimals(row)),
        "SE of difference": lambda row: wording.number(row["se"], _decimals(row) + 1),
        "Agrees": lambda row: {True: "yes", False: "NO"}.get(row["agrees"], wording.NONE),
    }
    source = about.study_of(results)["published"]["source"]
    return tables.table(f"Published figures ({source})", published, [], columns)


def _decimals(row: tables.Row) -> int:
    if min(row["published"]) >= 20:
        return 0
    return 3 if all(round(each, 3) == each for each in row["published"]) else 4
