"""What a cell or a row of a table is, judged by itself."""

import csv
import re
from collections.abc import Sequence
from enum import Enum
from typing import Any

from pyshm.readers.cells import cell_text, is_missing, match_number
from pyshm.readers.dates import is_stamp
from pyshm.readers.units import is_unit

Row = Sequence[Any]

WHITESPACE = " "
LONE_BLANK = "--"  # stands for a line of only "", which is a missing value or, under a title, an empty row
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # those least likely to be part of a value first

_SUMMARY = re.compile(r"\W*(?:(?:grand )?totals?|sum|summe|mean|average|avg|min|max|std(?:ev)?)\W*", re.I)


class Kind(Enum):
    BLANK = 0
    NUMBER = 1
    STAMP = 2
    TEXT = 3


VALUES = (Kind.NUMBER, Kind.STAMP)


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
    if line == '""':
        return [LONE_BLANK]
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return re.split(" +", line) if separator == WHITESPACE else line.split(separator)


def filled(row: Row) -> int:
    return len([cell for cell in row if str(cell).strip()])


def is_blank_or_comment(row: Row) -> bool:
    first = next((text for cell in row if (text := str(cell).strip())), "")
    return not first or (first.startswith(("#", "//", "```")) and not is_missing(first))


def is_summary(row: Row) -> bool:
    """Whether a row at the foot of a table is its total or the like."""
    return any(isinstance(cell, str) and _SUMMARY.fullmatch(cell) for cell in row[:2])


def is_unit_row(row: Row) -> bool:
    """Whether a row under the header holds units, or dashes where there are none."""
    cells = [text for text in map(cell_text, row) if not is_missing(text)]
    if any(kind_of(cell) in VALUES or cell.casefold() in ("t", "a", "x", "y", "z") for cell in cells):
        return False
    return 2 * sum(is_unit(cell) or cell[0] + cell[-1] in ("()", "[]") for cell in cells) >= len(cells)
