"""Tables of positions: a phone app's numbers, and a GPS logger's dates and lettered hemispheres."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from pyshm.errors import RecordError, naming, refusing_damage
from pyshm.files import FilePath
from pyshm.readers.clock import find_roles, read_clock
from pyshm.readers.dates import posix
from pyshm.readers.formats.bundles import Wanted, read_part
from pyshm.readers.headers import split_unit
from pyshm.readers.sheets import SPEED, Sheet, read_speed, read_times, time_columns
from pyshm.readers.source import Column, Source
from pyshm.readers.text.cells import Kind, Row, to_number
from pyshm.readers.units import speed_factor
from pyshm.record import Floats, compact
from pyshm.signal.stream import Fix

LATITUDE = r"(?:gps|location)?(?:lat|latitude?|latitudine|breite(?:ngrad)?)(?:deg(?:rees)?|wgs84|ns)?"
LONGITUDE = (
    r"(?:gps|location)?(?:lon|lng|long|longitude?|longitudine|länge(?:ngrad)?)(?:deg(?:rees)?|wgs84|ew)?"
)
_UNMEASURED_ROW = re.compile(r"no ?fix|invalid|estimated.*|dead reck.*|simulat.*", re.IGNORECASE)
_USUAL_DAY = datetime(2026, 1, 1)  # stands in for the drive's date, so that today's plays no part


def is_header(row: Row) -> bool:
    return any(re.fullmatch(LATITUDE, compact(split_unit(str(cell))[0])) for cell in row)


def is_worded(sheet: Sheet) -> bool:
    """Whether a table has what only a GPS logger's has: dates apart from times, or hemispheres as letters."""
    columns = [column for column in map(sheet.find, (LATITUDE, LONGITUDE)) if column is not None]
    lettered = any(re.search("^[NSEW]|[NSEW]$", cell) for at in columns for cell in _with_letters(sheet, at))
    return len(columns) == 2 and (lettered or len(time_columns(sheet)) == 2)


def _with_letters(sheet: Sheet, column: int) -> list[str]:
    """The column's cells, each with the hemisphere that stands beside it."""
    cells = [cell.upper() for cell in sheet.text(column)]
    beside = [cell.upper() for cell in sheet.text(min(column + 1, len(sheet.names) - 1))]
    return [
        cell + letter * (letter in ("N", "S", "E", "W")) for cell, letter in zip(cells, beside, strict=True)
    ]


def worded_fixes(sheet: Sheet, near: datetime | None) -> Iterator[Fix]:
    if len(columns := time_columns(sheet)) == 2:
        spellers = partial(_spelled_date, near=near or _USUAL_DAY), partial(_spelled_time)
        for column, spell in zip(columns, spellers, strict=True):
            if sheet.kind(column) is Kind.NUMBER:
                sheet = sheet.with_column(column, list(map(spell, sheet.text(column))))
    times = read_times(sheet)
    if times is None:
        raise RecordError("the positions have no dates; add a column of dates and times")
    north, east = (
        map(signed_degrees, _with_letters(sheet, sheet.find(name) or 0)) for name in (LATITUDE, LONGITUDE)
    )
    speeds = (read_speed(sheet) or (0, np.full(len(times), math.nan)))[1]
    for row, time, *fields in zip(sheet.rows, times, north, east, speeds, strict=True):
        if time and not any(_UNMEASURED_ROW.fullmatch(str(cell)) for cell in row):
            yield Fix(posix(time), *fields)


def _spelled_time(digits: str) -> str:
    """From hhmmss, whose leading zeros a spreadsheet drops."""
    whole, mark, decimals = digits.partition(".")
    return re.sub(r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3", whole.zfill(6)) + mark + decimals if digits else ""


def _spelled_date(digits: str, near: datetime) -> str:
    """Of yymmdd and ddmmyy, the nearer. A wrong choice misses the drive, and says so."""
    days = []
    for spelling in ("%y%m%d", "%d%m%y") * (0 < len(digits) <= 6):
        with suppress(ValueError):
            days.append(datetime.strptime(digits.zfill(6), spelling))
    return f"{min(days, key=lambda day: abs(posix(day) - posix(near))):%Y-%m-%d}" if days else digits


def signed_degrees(cell: str) -> float:
    """From "-8.1", "8,1 W" or the like; NaN from anything else."""
    cell = cell.strip()
    degrees = to_number(cell.strip("NSEW° ").replace(",", "."))
    return -abs(degrees) if {cell[:1], cell[-1:]} & {"S", "W"} else degrees


def read_fixes(path: FilePath) -> tuple[Iterator[Fix], bool]:
    """A table of positions, or the one in a phone app's folder, zip or workbook; and whether it has dates.

    Without them, the times are on the clock of `Record.offset`.
    """
    wanted = Wanted(
        "positions", ("location", "locationgps", "gps"), lambda source: bool(_find(source, LATITUDE))
    )
    with naming(path), refusing_damage():
        source = read_part(Path(path), None, wanted)
        latitude, longitude = _find(source, LATITUDE), _find(source, LONGITUDE)
        if not latitude or not longitude:
            raise RecordError("it has no latitude and longitude columns")
        seconds, dated = _fix_seconds(source)
    speed = _find(source, SPEED) or Column(np.full(len(seconds), np.nan))
    speeds = speed.values * (speed_factor(speed.unit) or 1)
    return map(Fix, seconds, latitude.values, longitude.values, speeds), dated


def _find(source: Source, name: str) -> Column | None:
    return next((column for column in source.columns if re.fullmatch(name, compact(column.name))), None)


def _fix_seconds(source: Source) -> tuple[Floats, bool]:
    clocks = find_roles(source.columns, by_shape=False).clocks
    # Where each row repeats the last fix, the receiver's own stamp says when that was.
    clocks.sort(key=lambda clock: not re.match("location|gps", compact(clock.name)))
    clock = read_clock(clocks, 1.0, None)
    if not clock:
        raise RecordError("the positions have no times; add a time column")
    resumptions = [(0.0, clock.origin)] if clock.origin else source.resumptions
    if not resumptions:
        return clock.seconds, False
    readings = np.array([reading for reading, _ in resumptions])
    shifts = np.array([posix(moment) for _, moment in resumptions]) - readings
    return clock.seconds + shifts[np.searchsorted(readings[1:], clock.seconds, "right")], True
