"""Where the table lies in a grid of cells: below which titles, under which header, with what in each column."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from pyshm.errors import RecordError
from pyshm.readers.cells import cell_text, is_missing, match_number
from pyshm.readers.dates import is_stamp
from pyshm.readers.headers import split_unit
from pyshm.readers.limits import MAX_COLUMNS
from pyshm.readers.units import is_unit

Row = Sequence[Any]

HEAD_ROWS = 400  # the table must start well within these
SAMPLE_ROWS = 12
WHITESPACE = " "

_SUMMARY = re.compile(
    r"\W*(?:(?:grand )?totals?|sum|summe|mean|average|avg|min|max|std(?:ev)?)\W*", re.IGNORECASE
)
_RATE = re.compile(
    r"(?:sampl\w*[ _]?(?:rate|freq\w*)|\bfs|\bodr|(?:data|scan)[ _]?rate)\W*(?:(k?)hz\W*)?(\d+(?:\.\d+)?)"
    r"(?![\d.]|,\d)\W*(?:(k?)(?:hz|s/s|sps)|$|[,;])",
    re.IGNORECASE,
)


class Kind(Enum):
    BLANK = 0
    NUMBER = 1
    STAMP = 2
    TEXT = 3


VALUES = (Kind.NUMBER, Kind.STAMP)


@dataclass(frozen=True)
class Layout:
    first: int  # the first row of data
    kinds: list[Kind]
    names: list[str]  # empty strings where there is no header
    units: list[str | None]
    fs: float | None  # from a line such as "Sample rate: 200 Hz" above the table


def kind_of(cell: Any) -> Kind:
    if isinstance(cell, (int, float)):
        return Kind.NUMBER
    text = str(cell)
    if is_missing(text):
        return Kind.BLANK
    if match_number(text):
        return Kind.NUMBER
    return Kind.STAMP if is_stamp(text) else Kind.TEXT


def split_line(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        line = line.replace("\t", " ").strip()
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return re.split(" +", line) if separator == WHITESPACE else line.split(separator)


def is_blank_or_comment(row: Row) -> bool:
    first = next((text for cell in row if (text := str(cell).strip())), "")
    return not first or (first.startswith(("#", "//", "```")) and not is_missing(first))


def is_summary(row: Row) -> bool:
    """Whether a row at the foot of a table is its total or the like."""
    return any(isinstance(cell, str) and _SUMMARY.fullmatch(cell) for cell in row[:2])


def find_layout(rows: Sequence[Row]) -> Layout:
    """The layout of a table of numbers, from the first HEAD_ROWS rows of its file."""
    kinds = _column_kinds(rows)
    first = _first_data_row(rows, kinds)
    above = [row for row in rows[:first] if any(str(cell).strip() for cell in row)]
    names, units = read_header(above, kinds)
    for index, cell in enumerate(rows[min(first + 1, len(rows) - 1)][: len(kinds)]):
        if number := kinds[index] is Kind.NUMBER and isinstance(cell, str) and match_number(cell):
            label, unit = split_unit(number["label"] or "")
            names[index], units[index] = names[index] or label, number["unit"] or units[index] or unit
    # A named column that is blank so far may fill later.
    kinds = [
        Kind.NUMBER if kind is Kind.BLANK and name else kind for kind, name in zip(kinds, names, strict=True)
    ]
    return Layout(first, kinds, names, units, _stated_rate(above))


def _column_kinds(rows: Sequence[Row]) -> list[Kind]:
    """What the last rows hold, since those are least likely to be titles."""
    sample = []
    for row in reversed(rows):
        if len(row) > MAX_COLUMNS:
            raise RecordError(f"a row has {len(row):,} columns, over the limit of {MAX_COLUMNS:,}")
        kinds = [kind_of(cell) for cell in row]
        if any(kind in VALUES for kind in kinds) and not is_blank_or_comment(row):
            sample.append(kinds)
        if len(sample) == SAMPLE_ROWS:
            break
    if not sample:
        raise RecordError("the file holds no rows of numbers")
    width = Counter(map(len, sample)).most_common(1)[0][0]
    columns = zip(*(kinds for kinds in sample if len(kinds) == width), strict=True)
    return [max(column, key=lambda kind: (kind is not Kind.BLANK, column.count(kind))) for column in columns]


def _first_data_row(rows: Sequence[Row], kinds: list[Kind]) -> int:
    valued = [index for index, kind in enumerate(kinds) if kind in VALUES]

    def fits(row: Row) -> list[bool | None]:
        """For each column of values, whether the row has one; None where the cell is blank."""
        if len(row) <= max(valued, default=len(row)) or is_blank_or_comment(row):
            return [False]
        found = [kind_of(row[index]) for index in valued]
        return [
            None if kind is Kind.BLANK else kind is kinds[i] for kind, i in zip(found, valued, strict=True)
        ]

    filled = [index for index, row in enumerate(rows) if any(str(cell).strip() for cell in row)]
    best, run = (0, 0), 0
    for place, index in enumerate(filled):
        fit = fits(rows[index])
        run = run + 1 if True in fit and False not in fit else 0
        best = max(best, (run, place - run + 1), key=lambda found: found[0])
        if run == SAMPLE_ROWS:
            break
    if not best[0]:
        raise RecordError("the file holds no rows of numbers")
    # Spoilt rows may precede the first clean run: they are data too, for their loss must be noticed.
    first = best[1]
    for place in reversed(range(first)):
        row = rows[filled[place]]
        fit = fits(row)
        worded = any(kind_of(cell) is Kind.TEXT and not re.search(r"\d", str(cell)) for cell in row[:1])
        if True in fit and (False not in fit or (fit.count(True) >= fit.count(False) and not worded)):
            first = place
        elif place + 1 == first and _is_header(row, kinds):
            break
    return filled[first + _is_numbered_header(rows[filled[first]], rows[filled[-1]])]


def _is_header(row: Row, kinds: list[Kind]) -> bool:
    return sum(kind_of(cell) is Kind.TEXT for cell in row) >= min(2, len(kinds))


def _is_numbered_header(row: Row, data: Row) -> bool:
    """pandas heads unnamed columns 0, 1, 2."""
    cells = [text for cell in row if (text := str(cell).strip())]
    return cells == [str(index) for index in range(len(cells))] and "." in str(data[-1])


def read_header(above: Sequence[Row], kinds: Sequence[Kind]) -> tuple[list[str], list[str | None]]:
    """Names and units, from the rows above the data."""
    width = len(kinds)
    rows = [cells for row in above[-4:] if (cells := _header_cells(row, kinds))]
    unit_row = next((index for index in reversed(range(1, len(rows))) if is_unit_row(rows[index])), None)
    if not rows:
        return [""] * width, [None] * width
    if unit_row is None:
        return with_units(rows[-1], [""] * width)
    return with_units(rows[unit_row - 1], rows[unit_row])


def with_units(header: Sequence[str], unit_row: Sequence[str]) -> tuple[list[str], list[str | None]]:
    names, units = [], []
    for text, below in zip(header, unit_row, strict=True):
        name, unit = split_unit(text)
        below = re.sub(r"^[(\[](.*)[)\]]$", r"\1", below.strip())
        names.append(name)
        units.append(below if is_unit(below) else unit)
    return names, units


def is_unit_row(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(is_unit(cell) or cell[0] + cell[-1] in ("()", "[]") for cell in filled) > len(filled) - (
        not filled or len(filled) > 1
    ) and not any(cell.casefold() in ("t", "a", "x", "y", "z") for cell in filled)


def _header_cells(row: Row, kinds: Sequence[Kind]) -> list[str] | None:
    """The row as one text for each column, or None if it cannot be a header."""
    cells = [cell_text(cell) for cell in row]
    cells[0] = re.sub(r"^(?:#+|%|//)\s*(?=\S)", "", cells[0])
    needed = max((index + 1 for index, kind in enumerate(kinds) if kind in VALUES), default=0)
    if len(cells) == 1 < needed:  # a comment, with a separator of its own
        cells = re.split(r"\s*[,;\t]\s*|\s+(?![(\[])", cells[0])
    elif len(cells) > len(kinds) and any(cells[len(kinds) :]):  # spaces cut "Time (s)" in two
        cells = re.split(r"\t(?![(\[])", "\t".join(cells).lstrip("#%\t"))
        cells = [cell.replace("\t", " ") for cell in cells]
    if len(cells) < needed or any(cells[len(kinds) + 1 :]):
        return None
    cells = (cells + [""] * len(kinds))[: len(kinds)]
    named = sum(bool(cell) for cell, kind in zip(cells, kinds, strict=True) if kind in VALUES)
    return (
        cells
        if 2 * named >= sum(kind in VALUES for kind in kinds) and not _RATE.search(",".join(cells))
        else None
    )


def _stated_rate(above: Sequence[Row]) -> float | None:
    for row in above:
        if rate := _RATE.search("; ".join(cell_text(cell) for cell in row if cell != "")):
            return float(rate[2]) * (1000 if rate[1] or rate[3] else 1) or None
    return None
