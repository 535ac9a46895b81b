"""Which character separates the columns of a table of numbers."""

import re
from collections.abc import Sequence
from itertools import islice

from pyshm.errors import RecordError
from pyshm.readers.layout import SAMPLE_ROWS
from pyshm.readers.limits import MAX_COLUMNS
from pyshm.readers.rows import SEPARATORS, VALUES, WHITESPACE, Kind, kind_of, split_line

_ONE_COLUMN = ";"  # any separator that is absent will do
_COMMA_NUMBER = r"[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?"
_SPACED_COMMA_NUMBERS = re.compile(rf"{_COMMA_NUMBER}(?:\s+{_COMMA_NUMBER})+")
_WHOLE_NUMBERS = re.compile(r"[-+]?\d+(?:,[-+]?\d+(?:[eE][-+]?\d+)?)*,?")
_MANY_VALUES = 40


def find_separator(head: Sequence[str]) -> str:
    sample = list(islice((line.strip(" ") for line in reversed(head) if re.search(r"\d", line)), SAMPLE_ROWS))

    def readable(separator: str) -> float:
        kinds = [kind_of(cell) for line in sample for cell in split_line(line, separator)[:MAX_COLUMNS]]
        values = sum(kind in VALUES for kind in kinds)
        return values / max(1, values + kinds.count(Kind.TEXT))

    present = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in sample) > len(sample)]
    if not present or present[0] not in (",", WHITESPACE):
        return next(iter(present), _ONE_COLUMN)
    if all(map(_SPACED_COMMA_NUMBERS.fullmatch, sample)):
        return WHITESPACE
    if all(map(_WHOLE_NUMBERS.fullmatch, sample)):
        return _ONE_COLUMN if _commas_are_decimal(head, sample) else ","
    return present[0] if present == [","] else max([*present, _ONE_COLUMN], key=readable)


def _commas_are_decimal(head: Sequence[str], sample: Sequence[str]) -> bool:
    """For rows such as "9,81": one number with a decimal comma, or two whole numbers?"""
    width = max(line.rstrip(",").count(",") + 1 for line in sample)
    header = next((line for line in reversed(head) if re.search(r"[^\W\deE]", line)), "")
    if header.count(",") + 1 >= width:
        return False
    rows = [row for line in head if _WHOLE_NUMBERS.fullmatch(row := line.strip())]
    decimals = any(re.search(r"(?:^|,)-0,|,0\d|\d[eE]", row) for row in rows)
    if width > 2 and decimals:
        raise RecordError("commas separate both columns and decimals; save with semicolons or decimal points")
    if width > 2 or decimals or any(",-" in row for row in rows):
        return decimals
    if len({row.split(",")[0] for row in rows}) >= min(len(rows), _MANY_VALUES):
        return False  # a clock or a counter
    if header:
        return True
    raise RecordError(f"{rows[0]!r} may be one number or two; add a header row that names each column")
