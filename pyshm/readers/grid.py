"""Turns rows of cells into columns, one cell at a time: slow, but right for any table."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.readers.cells import thousands_mark, to_number
from pyshm.readers.dates import parse_stamps
from pyshm.readers.headers import is_time
from pyshm.readers.layout import HEAD_ROWS, Layout, find_layout
from pyshm.readers.rows import VALUES, Kind, Row, is_blank_or_comment, is_summary
from pyshm.readers.source import Column, Source


class Grid:
    """How to read the rows of one table, learnt from its first."""

    def __init__(self, head: Sequence[Row], separator: str = "") -> None:
        self.layout = layout = find_layout(head)
        self.body = [row for row in head[layout.first :] if len(row) >= len(layout.kinds)]
        self.used = [index for index, kind in enumerate(layout.kinds) if kind in VALUES]
        numbers = [index for index in self.used if layout.kinds[index] is Kind.NUMBER]
        self.thousands = thousands_mark((row[index] for row in self.body for index in numbers), separator)
        self.dtypes = {index: self._dtype(index) for index in self.used}
        self._refuse_unread_numbers()

    def _dtype(self, index: int) -> str:
        if self.layout.kinds[index] is Kind.NUMBER:
            return "f8"
        longest = max(len(str(row[index])) for row in self.body)
        # Leaves room for decimals and digits that the first stamps may lack.
        return f"S{longest + (4 if re.search(r'[.,][0-9]{3}', str(self.body[-1][index])) else 12)}"

    def _refuse_unread_numbers(self) -> None:
        """A channel or a clock in an unknown notation must not be dropped as if it were a comment."""
        for index, kind in enumerate(self.layout.kinds):
            if kind is Kind.TEXT:
                cells = {str(row[index]) for row in self.body[:40]}
                clock = is_time(self.layout.names[index])
                numeric = [cell for cell in cells if re.search(r"\d" if clock else r"\d[.,]\d", cell)]
                if len(numeric) > 4:
                    raise RecordError(
                        f"column {index + 1} holds {min(numeric)!r}, which is neither a number nor a time; "
                        "save it as plain numbers, or delete it"
                    )

    def convert(self, rows: Iterable[Row]) -> list[NDArray[Any]]:
        """An array for each used column. A row with cells missing or to spare is blank throughout."""
        layout = self.layout
        width = len(layout.kinds)
        spoilt = [""] * width
        table = [
            row if len(row) > self.used[-1] and not any(map(_is_number, row[width:])) else spoilt
            for row in rows
            if not is_blank_or_comment(row)
        ]
        return [
            np.array([to_number(row[index], self.thousands, layout.units[index]) for row in table], dtype)
            if dtype == "f8"
            else np.array([str(row[index]).encode() for row in table], dtype)
            for index, dtype in self.dtypes.items()
        ]

    def source(self, arrays: Iterable[NDArray[Any]]) -> Source:
        return Source([_column(self.layout, i, values) for i, values in zip(self.used, arrays, strict=True)])


def read_rows(rows: list[Row]) -> Source:
    while rows and (is_blank_or_comment(rows[-1]) or is_summary(rows[-1])):
        rows.pop()
    grid = Grid(rows[:HEAD_ROWS])
    return grid.source(grid.convert(rows[grid.layout.first :]))


def _is_number(cell: Any) -> bool:
    return not math.isnan(to_number(cell))


def _column(layout: Layout, index: int, values: NDArray[Any]) -> Column:
    if layout.kinds[index] is Kind.NUMBER:
        return Column(values, layout.names[index], layout.units[index], layout.fs)
    seconds, origin = parse_stamps(values)
    return Column(seconds, layout.names[index], "s", stamped=True, origin=origin)
