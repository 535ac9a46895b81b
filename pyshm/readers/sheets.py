"""Small tables that people keep by hand, in CSV or a workbook: listings, frequencies, marker times."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress, count, filterfalse, islice
from operator import not_
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile, is_zipfile

import numpy as np
from numpy.typing import NDArray

from pyshm._native.cells import SplitRows, tidied
from pyshm._native.clock import clock_readings
from pyshm._native.text import read_column
from pyshm.errors import RecordError, refusing_damage
from pyshm.files import FilePath
from pyshm.readers import dates
from pyshm.readers.dates import DAY, UNDATED, posix
from pyshm.readers.formats.bundles import open_workbook
from pyshm.readers.headers import temperature_rank
from pyshm.readers.source import MAX_SHEET_BYTES, check_bytes, is_workbook
from pyshm.readers.text import decode, open_text
from pyshm.readers.text.cells import (
    WHITESPACE,
    Kind,
    Row,
    cell_text,
    filled,
    is_blank_or_comment,
    is_missing,
    is_summary,
    kind_of,
    marks_in,
    match_number,
    split_line,
    thousands_among,
    to_number,
)
from pyshm.readers.text.dialect import find_separator
from pyshm.readers.text.layout import HEAD_ROWS, HeaderRank, find_header
from pyshm.readers.units import plain, speed_factor
from pyshm.record import compact

_PEEK_BYTES = 16_384
_KIND_ROWS = 100
_MAY_BEGIN_A_REMARK = np.array([not 32 < byte < 127 or chr(byte) in "#/`" for byte in range(256)])

LABEL = ("labels?", "class", "state|condition|damage|category")
SPEED = (
    r"(?:vehicle|mean|avg|gps|location)?(?:speed|velocity|geschwindigkeit|vitesse|velocidade?)"
    r"(ms|mps|kmh|kph|kmph|mph|knots)?"
)

_TIME = (
    r"(?:start|record(?:ed|ing)?|local)?(?:datetime|timestamp|dateandtime|time)(?:utc|local)?|start|when|zeit"
)
_DATE = r"(?:start|record(?:ed|ing)?)?date|(?:mess)?datum|fecha|yyyymmdd"


@dataclass(frozen=True)
class Sheet:
    names: list[str]  # without units; empty strings where there is no header
    units: list[str | None]
    columns: Sequence[Sequence[Any]]
    lines: Sequence[int]  # each row's number in the file
    separator: str = ""
    titles: Sequence[Row] = ()  # the rows above the header

    def find(self, *patterns: str) -> int | None:
        """The column whose name, without case, spaces or punctuation, fits the earliest pattern."""
        names = [compact(re.sub(r"(?<=\S) *\(.*\)$", "", name)) for name in self.names]
        return next((i for p in patterns for i, name in enumerate(names) if re.fullmatch(p, name)), None)

    @property
    def rows(self) -> Iterator[Row]:
        return zip(*self.columns, strict=True)

    def with_column(self, at: int, cells: Sequence[Any]) -> "Sheet":
        return replace(self, columns=[*self.columns[:at], cells, *self.columns[at + 1 :]])

    def kind(self, column: int) -> Kind:
        kinds = Counter(map(kind_of, islice(filterfalse(is_missing, self.columns[column]), _KIND_ROWS)))
        return max(kinds, key=kinds.__getitem__, default=Kind.BLANK)

    def text(self, column: int) -> list[str]:
        return tidied(self.columns[column], cell_text)

    def unit(self, column: int) -> str | None:
        """The unit in the header, or else the one typed beside the numbers."""
        return self._survey(column)[-1]

    def _survey(self, column: int) -> tuple[NDArray[np.float64], list[int], set[str], str | None]:
        """The plain numbers, the rows of other cells, the `marks_in` all, and the unit."""
        cells = self.columns[column]
        values, marks, others = read_column(cells, "")
        texts = dict.fromkeys(cell for row in others if isinstance(cell := cells[row], str))
        typed = (number["unit"] for number in map(match_number, texts) if number)
        unit = self.units[column] or next(filter(None, typed), None)
        return values, others, marks | marks_in("\n".join(texts)), unit

    def numbers(self, column: int) -> NDArray[np.float64]:
        """NaN where a cell is blank; an error where it is anything else but a finite number."""
        cells = self.columns[column]
        values, others, marks, unit = self._survey(column)
        if marks & {".?", ",?"} and not marks & set(".,"):  # the other columns may tell
            numeric = (at for at in range(len(self.names)) if self.kind(at) is Kind.NUMBER)
            marks |= set().union(*(self._survey(at)[2] for at in numeric)) & set(".,")
        if thousands := thousands_among(marks, self.separator):
            values, _, others = read_column(cells, thousands)
        values[others] = [to_number(cells[row], thousands, unit) for row in others]
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if np.isinf(values[row]) or not is_missing(cells[row]):
                raise self.error(
                    row, column, f"is not a number{f' in {unit}' if unit else ''}; correct or clear it"
                )
        return values

    def times(self, column: int) -> list[datetime | None]:
        """Dates as text, a spreadsheet's day numbers or time since 1970. None where a cell is blank."""
        if self.kind(column) is Kind.NUMBER:
            moments = dates.from_numbers(self.numbers(column))
        else:
            moments = dates.parse_dates(self.text(column))
        for row in () if all(moments) else compress(count(), map(not_, moments)):
            if not is_missing(self.columns[column][row]):
                raise self.error(row, column, "is not a date; write it as YYYY-MM-DD hh:mm:ss")
        return moments

    def error(self, row: int, column: int, problem: str) -> RecordError:
        name = self.names[column] or column + 1
        return RecordError(f"row {self.lines[row]}, column {name!r}: {self.text(column)[row]!r} {problem}")


class ListedRows(list[Row]):
    """Rows that were split some other way, with what `SplitRows` tells of its own."""

    @property
    def widths(self) -> NDArray[np.integer]:
        return np.fromiter(map(len, self), np.intp)

    @property
    def initials(self) -> NDArray[np.uint8]:
        return np.array([min(ord(str(row[0])[:1] or "\0"), 255) if row else 0 for row in self], np.uint8)

    def column(self, column: int, rows: NDArray[np.intp]) -> Sequence[Any]:
        return [self[row][column] if column < len(self[row]) else "" for row in rows.tolist()]


Rows = SplitRows | ListedRows


def read_sheet(
    path: FilePath, rank: HeaderRank | None = None, peek: bool = False, ragged: bool = False
) -> Sheet:
    """The table under the row that `rank` takes for its header, or else under the words above its values.

    With `peek`, only the start of a text file is read. A `ragged` table may have no rows, or
    cells past its header.
    """
    return as_sheet(*read_cells(Path(path), rank, peek), rank, ragged)


def read_cells(path: Path, rank: HeaderRank | None = None, peek: bool = False) -> tuple[Rows, str]:
    """All rows, and their separator. Of a workbook, the longest sheet with a header."""
    check_bytes(path.stat().st_size * (not peek), MAX_SHEET_BYTES)
    with refusing_damage():
        if not is_workbook(path):
            return _read_text(path, peek)
        tables = [ListedRows(read()) for read in open_workbook(path).values()]
    return max(tables, key=lambda rows: (max(map(rank or bool, rows[:HEAD_ROWS]), default=0), len(rows))), ""


def as_sheet(rows: Rows, separator: str, rank: HeaderRank | None = None, ragged: bool = False) -> Sheet:
    top, first, names, units = find_header(rows[:HEAD_ROWS], rank)
    kept = np.arange(len(rows)) >= first
    for row in np.flatnonzero(kept & _MAY_BEGIN_A_REMARK[rows.initials]).tolist():
        kept[row] = not _is_remark(rows[row])
    body = np.flatnonzero(kept)
    # A row that begins with its label is no total, even if the label is "average".
    labelled = re.fullmatch("|".join(LABEL), compact(names[0]))
    while len(body) and not labelled and is_summary(rows[int(body[-1])]):
        body = body[:-1]
    for row in () if ragged else body[rows.widths[body] > len(names)].tolist():
        if filled(rows[row][len(names) :]):
            raise RecordError(
                f"row {row + 1} has more cells than the header; quote cells that hold {separator!r}"
            )
    if not len(body) and not ragged:
        raise RecordError("the table has no rows")
    columns = [rows.column(column, body) for column in range(len(names))]
    return Sheet(names, units, columns, (body + 1).data, separator, list(filter(filled, rows[:top])))


def _read_text(path: Path, peek: bool) -> tuple[Rows, str]:
    with _open_largest(path) if is_zipfile(path) else open_text(path) as file:
        content = file.read(_PEEK_BYTES if peek else MAX_SHEET_BYTES + 1)
    check_bytes(len(content), MAX_SHEET_BYTES, "unpacked, the file")
    text = decode(content)
    if peek and len(text) > _PEEK_BYTES // 2:
        text = text[: max(map(text.rfind, "\r\n"))]
    head = text[:1_000_000].split("\n", HEAD_ROWS)[:HEAD_ROWS]
    separator = find_separator("\n".join(head).splitlines()[:HEAD_ROWS])
    if separator == WHITESPACE:
        return ListedRows(split_line(line, WHITESPACE) for line in text.splitlines()), separator
    return SplitRows(text, separator), separator


def _open_largest(path: Path) -> IO[bytes]:
    """Weather services zip their table with notes on the station."""
    with ZipFile(path) as archive:
        return archive.open(max(archive.infolist(), key=lambda member: member.file_size))


def _is_remark(row: Row) -> bool:
    return is_blank_or_comment(row) and (filled(row) <= 1 or str(row[0]).startswith("# "))


def time_columns(sheet: Sheet) -> list[int]:
    """The column that dates the rows, or a column of dates and one of times of day."""
    day = sheet.find("day")
    dated_day = day is not None and sheet.kind(day) is Kind.STAMP
    found = [sheet.find(_DATE, *["day"] * dated_day), sheet.find(_TIME)]
    stamps = (column for column in range(len(sheet.names)) if sheet.kind(column) is Kind.STAMP)
    return [column for column in found if column is not None] or list(islice(stamps, 1))


def read_times(sheet: Sheet) -> tuple[datetime | None, ...] | None:
    """None if nothing dates the rows, as when they have only elapsed times or times of day."""
    columns = [column for column in time_columns(sheet) if not _is_elapsed(sheet, column)]
    if not columns:
        return None
    times = sheet.times(columns[0])
    if len(columns) > 1:
        times = list(map(_join, times, sheet.times(columns[1])))
    local, ahead = clock_readings(times)
    since, known = (local - posix(UNDATED)) / DAY, np.isfinite(local)
    if np.all((since[known] >= 0) & (since[known] < 1)):
        return None
    for row in np.flatnonzero((since >= 0) & (since < 366))[:1]:
        raise sheet.error(row, columns[-1], "has no date; write it as YYYY-MM-DD hh:mm:ss")
    for row in np.flatnonzero(known & (np.isnan(ahead) != np.isnan(ahead[known.argmax()])))[:1]:
        raise sheet.error(row, columns[-1], "differs from the rows above: give every time a zone, or none")
    return tuple(times)


def _is_elapsed(sheet: Sheet, column: int) -> bool:
    if sheet.kind(column) is not Kind.NUMBER:
        return False
    numbers = sheet.numbers(column)[:: len(sheet.lines) // _KIND_ROWS + 1]
    return 2 * sum(map(bool, dates.from_numbers(numbers))) <= np.isfinite(numbers).sum()


def _join(day: datetime | None, time: datetime | None) -> datetime | None:
    if day and time and time.date() == UNDATED.date():
        return datetime.combine(day.date(), time.timetz())
    return time or day


def temperature_column(sheet: Sheet) -> int | None:
    ranks = [temperature_rank(name, unit) for name, unit in zip(sheet.names, sheet.units, strict=True)]
    found = [(rank, column) for column, rank in enumerate(ranks) if rank is not None]
    return min(found)[1] if found else None


def read_temperature(sheet: Sheet) -> tuple[int, NDArray[np.float64]] | None:
    """The temperature column, and its values in °C."""
    column = temperature_column(sheet)
    return None if column is None else (column, to_celsius(sheet.numbers(column), degrees_of(sheet, column)))


def degrees_of(sheet: Sheet, column: int) -> str:
    """ "c", "f" or "k", as the header or the cells state it. Otherwise empty."""
    unit = _unit(
        sheet, column, r".*?(?:te?mp(?:eratur[ea]?)?|deg|^)(?:deg)?([cfk]|fahrenheit|kelvin)(?:avg|mean)?"
    )
    return re.sub(r"^(?:°|deg(?:rees?)?)", "", unit)[:1]


def to_celsius(values: NDArray[np.float64], degrees: str) -> NDArray[np.float64]:
    """Stations and loggers write nines for a missing reading."""
    zero, size = {"f": (32, 1.8), "k": (273.15, 1), "tenths": (0, 10)}.get(degrees, (0, 1))
    celsius = (values - zero) / size
    nines = (np.abs(values) >= 999) | (np.isin(values, (-99, -99.9, -99.99)) & (degrees != "tenths"))
    return np.where(nines | np.isin(celsius, (99.9, 99.99)), np.nan, celsius)


def read_speed(sheet: Sheet) -> tuple[int, NDArray[np.float64]] | None:
    """The speed column, and its values in m/s."""
    column = sheet.find("speed", SPEED)
    if column is None:
        return None
    return column, sheet.numbers(column) * (speed_factor(_unit(sheet, column, SPEED)) or 1)


def _unit(sheet: Sheet, column: int, pattern: str) -> str:
    """The stated unit, or the one that ends a name such as "speed_kmh"."""
    name = re.fullmatch(pattern, compact(sheet.names[column]))
    return plain(sheet.unit(column) or (name and name[1]) or "")
