"""The columns that listings and frequency tables share: when, and at what temperature and speed."""

import re
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from pyshm.readers.dates import UNDATED, from_number
from pyshm.readers.headers import compact
from pyshm.readers.rows import Kind
from pyshm.readers.sheets import Sheet
from pyshm.readers.units import plain, speed_factor

_TIME = (
    r"(?:start|record(?:ed|ing)?|local)?(?:datetime|timestamp|dateandtime|time)(?:utc|local)?|start|when|zeit"
)
_DATE = r"(?:start|record(?:ed|ing)?)?date|datum|fecha"
_TEMPERATURE = (
    r"(?:air|deck|ambient|outside|surface|mean|avg)?temp(?:eratur[ea]?)?(?:deg)?(c|f|k|celsius|fahrenheit)?"
)
_SPEED = r"(?:vehicle|mean|avg)?(?:speed|velocity|geschwindigkeit)(ms|mps|kmh|kph|kmph|mph|knots)?"


def time_columns(sheet: Sheet) -> list[int]:
    """The column that dates the rows, or a column of dates and one of times of day."""
    day = sheet.find("day")
    dated_day = day is not None and sheet.kind(day) is Kind.STAMP
    found = [sheet.find(_DATE, *["day"] * dated_day), sheet.find(_TIME)]
    stamps = [column for column in range(len(sheet.names)) if sheet.kind(column) is Kind.STAMP]
    return [column for column in found if column is not None] or stamps[:1]


def read_times(sheet: Sheet) -> tuple[datetime | None, ...] | None:
    """None if nothing dates the rows, as when they have only elapsed times or times of day."""
    columns = [column for column in time_columns(sheet) if not _is_elapsed(sheet, column)]
    if not columns:
        return None
    readings = [sheet.times(column) for column in columns]
    times = [_join(pair[0], pair[-1]) for pair in zip(*readings, strict=True)]
    if all(not time or time.date() == UNDATED.date() for time in times):
        return None
    zoned = next((time.tzinfo is not None for time in times if time), None)
    for row, time in enumerate(times):
        if time and time.date() == UNDATED.date():
            raise sheet.error(row, columns[-1], "has no date; write it as YYYY-MM-DD hh:mm:ss")
        if time and (time.tzinfo is not None) != zoned:
            raise sheet.error(
                row, columns[-1], "differs from the rows above: give every time a zone, or none"
            )
    return tuple(times)


def _is_elapsed(sheet: Sheet, column: int) -> bool:
    if sheet.kind(column) is not Kind.NUMBER:
        return False
    numbers = sheet.numbers(column)
    return 2 * sum(from_number(number) is not None for number in numbers) <= np.isfinite(numbers).sum()


def _join(day: datetime | None, time: datetime | None) -> datetime | None:
    if day and time and time.date() == UNDATED.date():
        return datetime.combine(day.date(), time.timetz())
    return time or day


def read_temperature(sheet: Sheet) -> tuple[int, NDArray[np.float64]] | None:
    """The temperature column, and its values in °C."""
    column = sheet.find("temperature", _TEMPERATURE, r"(?!attempt|tempo).*temp.*")
    if column is None and "c" in (units := [plain(unit or "").removeprefix("°") for unit in sheet.units]):
        column = units.index("c")
    if column is None:
        return None
    values = sheet.numbers(column)
    scale = _unit(sheet, column, _TEMPERATURE).removeprefix("°").removeprefix("deg")[:1]
    return column, (values - 32) / 1.8 if scale == "f" else values - 273.15 if scale == "k" else values


def read_speed(sheet: Sheet) -> tuple[int, NDArray[np.float64]] | None:
    """The speed column, and its values in m/s."""
    column = sheet.find("speed", _SPEED)
    if column is None:
        return None
    return column, sheet.numbers(column) * (speed_factor(_unit(sheet, column, _SPEED)) or 1)


def _unit(sheet: Sheet, column: int, pattern: str) -> str:
    """The stated unit, or the one that ends a name such as "speed_kmh"."""
    name = re.fullmatch(pattern, compact(sheet.names[column]))
    return plain(sheet.unit(column) or (name and name[1]) or "")
