"""A text that is split at one separator: row by row, or all at once where no row needs care."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simstudy.sources.table.reading.header import Row

_PROBED_COLUMNS = 50
_BLANK_LINES = 1_000  # at the end, which are passed over
_BYTES_PER_COLUMN = 2_000  # of a block that Arrow parses, which costs something for each column


class Delimited(Iterator[Row]):
    """The rows of a text in UTF-8."""

    def __init__(self, content: bytes, separator: str) -> None:
        self._content = content
        self._separator = separator
        self._rows = self._from_the_top()

    def _from_the_top(self) -> Iterator[Row]:
        # Under a wrong separator, a wide table's whole line is one cell.
        csv.field_size_limit(max(csv.field_size_limit(), len(self._content)))
        lines = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="\n")
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True)

    def __next__(self) -> Row:
        return next(self._rows)

    def columns_below(self, header: Row, line: int) -> list[pa.ChunkedArray] | None:
        """The cells below a header, if each row is as long as that, and is plainly a patient's."""
        names = list(map(str, range(len(header))))
        block = max(2**20, _BYTES_PER_COLUMN * len(header))
        tail = self._content[-_BLANK_LINES:]
        end = len(self._content) - len(tail) + len(tail.rstrip(b"\n"))
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(self._content)[:end],
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=block, skip_rows=line, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowException:
            return None
        columns = table.columns
        if not len(table) or self._has_spaced_quote():
            return None
        first = next(islice(self._from_the_top(), line, None), None)
        is_aligned = first == [column[0].as_py() for column in columns]
        return columns if is_aligned and _each_row_has_a_number(header, columns) else None

    def _has_spaced_quote(self) -> bool:
        """Arrow takes a quote after a space as a letter."""
        starts = (f'{each} "'.encode() for each in (self._separator, "\n"))
        return b'"' in self._content and any(start in self._content for start in starts)


def _each_row_has_a_number(header: Row, columns: list[pa.ChunkedArray]) -> bool:
    """Under a word, so that the row is neither empty nor the header again."""
    doubtful = pa.array(np.arange(len(columns[0])))
    for name, column in zip(header[:_PROBED_COLUMNS], columns, strict=False):
        if name[:1].isalpha():
            is_number = pc.match_substring_regex(column.take(doubtful), r"^-?\d")
            doubtful = doubtful.filter(pc.invert(is_number).combine_chunks())
        if not len(doubtful):
            return True
    return False
