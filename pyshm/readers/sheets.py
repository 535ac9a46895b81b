"""Small tables that people keep by hand, in CSV or a workbook: listings, frequencies, marker times."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.readers import dates
from pyshm.readers.cells import cell_text, is_missing, match_number, thousands_mark, to_number
from pyshm.readers.delimited import SEPARATORS, decode
from pyshm.readers.formats import refusing_damage
from pyshm.readers.headers import compact
from pyshm.readers.layout import (
    HEAD_ROWS,
    VALUES,
    WHITESPACE,
    Kind,
    Row,
    is_blank_or_comment,
    is_summary,
    is_unit_row,
    kind_of,
    split_line,
    with_units,
)
from pyshm.readers.limits import MAX_SHEET_BYTES, check_bytes
from pyshm.readers.workbook import WORKBOOK_SUFFIXES, open_workbook

_SERIAL_DAYS = (25_569, 73_051)  # a spreadsheet's numbers for 1970 and 2100


@dataclass(frozen=True)
class Sheet:
    names: list[str]  # without units; empty strings where there is no header
    units: list[str | None]
    rows: list[Row]
    lines: list[int]  # each row's number in the file
    separator: str = ""

    def find(self, *patterns: str) -> int | None:
        """The column whose name, in lower case and without spaces or punctuation, fits the earliest pattern."""
        names = [compact(name) for name in self.names]
        return next((i for p in patterns for i, name in enumerate(names) if re.fullmatch(p, name)), None)

    def kind(self, column: int) -> Kind:
        kinds = Counter(kind_of(row[column]) for row in self.rows[:HEAD_ROWS])
        if set(kinds) == {Kind.BLANK}:
            kinds = Counter(kind_of(row[column]) for row in self.rows)
        return max(kinds, key=lambda kind: (kind is not Kind.BLANK, kinds[kind]))

    def text(self, column: int) -> list[str]:
        return [cell_text(row[column]) for row in self.rows]

    def unit(self, column: int) -> str | None:
        """The unit in the header, or else the one typed beside the numbers."""
        typed = (number["unit"] for text in self.text(column) if (number := match_number(text)))
        return self.units[column] or next(filter(None, typed), None)

    def numbers(self, column: int) -> NDArray[np.float64]:
        """NaN where a cell is blank; an error where it is anything else but a finite number."""
        own = [row[column] for row in self.rows]
        others = [cell for row in self.rows[:HEAD_ROWS] for cell in row]
        thousands = thousands_mark(own + others, self.separator) if re.search("[.,]", str(own)) else ","
        unit = self.unit(column)
        values = np.array([to_number(cell, thousands, unit) for cell in own])
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if math.isinf(values[row]) or not is_missing(own[row]):
                raise self.error(
                    row, column, f"is not a number{f' in {unit}' if unit else ''}; correct or clear it"
                )
        return values

    def times(self, column: int) -> list[datetime | None]:
        """Dates as text, as a spreadsheet's day numbers, or as time since 1970. None where a cell is blank."""
        texts = self.text(column)
        if self.kind(column) is Kind.NUMBER:
            moments = [_numeric_date(value) for value in self.numbers(column)]
        else:
            moments = dates.parse_dates(texts)
        for row, moment in enumerate(moments):
            if moment is None and not is_missing(texts[row]):
                raise self.error(row, column, "is not a date; write it as YYYY-MM-DD hh:mm:ss")
        return moments

    def error(self, row: int, column: int, problem: str) -> RecordError:
        name = self.names[column] or column + 1
        return RecordError(f"row {self.lines[row]}, column {name!r}: {self.text(column)[row]!r} {problem}")


def read_sheet(path: FilePath, is_header: Callable[[Row], bool] | None = None) -> Sheet:
    """Read the first row that `is_header` as the header; failing that, the last row of words above the values."""
    path = Path(path)
    check_bytes(path.stat().st_size, MAX_SHEET_BYTES)
    with refusing_damage():
        rows, separator = _read_workbook(path, is_header) if is_workbook(path) else _read_text(path)
    numbered = [(line, row) for line, row in enumerate(rows, 1) if any(str(cell).strip() for cell in row)]
    top = _find_header([row for _, row in numbered[:HEAD_ROWS]], is_header)
    header = [cell_text(cell).lstrip("# ") for cell in numbered[top][1]] if top is not None else []
    body = [(line, row) for line, row in numbered[0 if top is None else top + 1 :] if not _is_remark(row)]
    while body and is_summary(body[-1][1]):
        body.pop()
    width = len(header) or max((len(row) for _, row in body), default=0)
    for line, row in body:
        if any(str(cell).strip() for cell in row[width:]):
            raise RecordError(
                f"row {line} has more cells than the header; quote any cell that holds {separator!r}"
            )
    cells: list[Row] = [[*row[:width], *[""] * (width - len(row))] for _, row in body]
    has_units = bool(header and cells) and _holds_only_units(cells[0])
    unit_row = [cell_text(cell) for cell in cells[0]] if has_units else [""] * width
    if len(cells) == has_units:
        raise RecordError("the table has no rows")
    names, units = with_units(header or [""] * width, unit_row)
    return Sheet(names, units, cells[has_units:], [line for line, _ in body[has_units:]], separator)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _read_workbook(path: Path, is_header: Callable[[Row], bool] | None) -> tuple[list[Row], str]:
    with open_workbook(path) as sheets:
        filled = [rows for read in sheets.values() if (rows := read())]
    headed = [rows for rows in filled if is_header and any(map(is_header, rows[:HEAD_ROWS]))]
    return next(iter(headed + filled), []), ""


def _read_text(path: Path) -> tuple[list[Row], str]:
    text = decode(path.read_bytes())
    sample = [line for line in text[:1_000_000].splitlines()[:HEAD_ROWS] if not is_blank_or_comment([line])]

    def agreement(separator: str) -> int:
        """How many lines split into the same number of cells, and more than one."""
        widths = Counter(len(split_line(line, separator)) for line in sample)
        return max((count for width, count in widths.items() if width > 1), default=0)

    separator = max(SEPARATORS[:-1], key=agreement)
    spaced = [split_line(line, WHITESPACE) for line in sample[-3:]]
    if 2 * agreement(separator) <= len(sample):
        separator = ";"
        if all(len(row) > 1 and all(kind_of(cell) is Kind.NUMBER for cell in row[1:]) for row in spaced):
            return [split_line(line, WHITESPACE) for line in text.splitlines()], WHITESPACE
    return list(
        csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    ), separator


def _find_header(rows: Sequence[Row], is_header: Callable[[Row], bool] | None) -> int | None:
    if is_header and (marked := [index for index, row in enumerate(rows) if is_header(row)]):
        # A row of group names may hold the same word, but fills fewer cells.
        return max(marked[:2], key=lambda index: _filled(rows[index]) if index - marked[0] < 2 else 0)
    usual = Counter(map(_filled, rows)).most_common(1)[0][0] if rows else 0
    values = [sum(kind_of(cell) in VALUES for cell in row) for row in rows]
    top = None
    for index, row in enumerate(rows):
        if values[index] and 2 * values[index] >= max(values[index:]) and 2 * _filled(row) > usual:
            if not any(kind_of(later) is Kind.TEXT for later in row[:1]) or not _is_header_below(
                rows, values, index
            ):
                return top
        elif not values[index] and (top is None or not _holds_only_units(row)):
            top = index
    return 0 if rows else None


def _is_header_below(rows: Sequence[Row], values: Sequence[int], index: int) -> bool:
    """Whether a row such as "Exported,2024-01-31" is still above the header."""
    return any(
        not values[at] and _filled(rows[at]) >= _filled(rows[index])
        for at in range(index + 1, min(index + 10, len(rows) - 1))
    )


def _filled(row: Row) -> int:
    return sum(bool(str(cell).strip()) for cell in row)


def _is_remark(row: Row) -> bool:
    return is_blank_or_comment(row) and (_filled(row) == 1 or str(row[0]).startswith("# "))


def _holds_only_units(row: Row) -> bool:
    return all(kind_of(cell) not in VALUES and "." not in str(cell) for cell in row) and is_unit_row(
        [cell_text(cell) for cell in row]
    )


def _numeric_date(value: float) -> datetime | None:
    if _SERIAL_DAYS[0] <= value < _SERIAL_DAYS[1]:
        return dates.SPREADSHEET_EPOCH + timedelta(seconds=round(value * dates.DAY))
    if 19_700_101 <= value < 21_000_000 and value.is_integer():
        return dates.parse_date(f"{value:.0f}T000000")
    tick = dates.epoch_tick(value)
    return dates.from_epoch(value * tick) if tick else None
