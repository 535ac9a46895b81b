"""A weather station's table as it is downloaded, and its temperature at given times."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import compress, pairwise
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from pyshm._native.clock import clock_readings
from pyshm._native.text import read_column
from pyshm.errors import RecordError, naming, refusing_damage
from pyshm.files import FilePath
from pyshm.readers.dates import DAY, posix
from pyshm.readers.headers import NOT_THE_AIR, split_unit, temperature_rank
from pyshm.readers.sheets import (
    ListedRows,
    Rows,
    Sheet,
    as_sheet,
    degrees_of,
    read_cells,
    read_times,
    temperature_column,
    time_columns,
    to_celsius,
)
from pyshm.readers.text.cells import Kind, Row, cell_text
from pyshm.record import Floats, compact

COLDEST, HOTTEST_AIR, HOTTEST_DECK = -90.0, 57.0, 80.0  # °C
NEAR_SECONDS = 3 * 3600  # a reading holds this long either side, or half the table's step if that is longer

_DECK = r"deck|surf|steel|concrete|asphalt|road|pavement|girder"
_STATION = "stations?(?:id|name)?|stn"
_DATE_PARTS = ("year|yyyy|yr", "month|mo|mm", "day|dy|dd", "hour|hr|hh", "minute|min")
_ZONE = r"(?i:UTC|GMT)(?:([-+])(\d\d?):?(\d\d)?)?|\b[A-Z][a-z]+(?:/[A-Z][\w-]+)+"
# NOAA marks a missing or suspect reading with a letter, or in its hourly tenths with a code after a comma.
_UNSURE = re.compile(r"^(?:M|\*|[-\d.]+s|[-+]\d{4},[2367])$")
_CODED = re.compile(r"^([-+]\d{3})(\d),\w$")
_DWD_UTC_SINCE = datetime(2000, 1, 1)  # its ten-minute tables were in UTC+1 before


def _is_whole(values: Floats) -> bool:
    return not np.any(values % 1 > 0)


def _lcd_degrees(sheet: Sheet, values: Floats) -> str:
    """The second version has decimals of °C, and stations whose codes begin with their country."""
    lettered = sheet.text(sheet.find(_STATION) or 0)[0][:2].isalpha()
    return "c" if lettered and not _is_whole(values) else "f"


def _ghcn_degrees(sheet: Sheet, values: Floats) -> str:
    """The archive has whole tenths of °C and of mm. An order has °C with decimals, or whole °F and inches."""
    rain = np.concatenate([[0], *(sheet.numbers(at) for at in [sheet.find("prcp")] if at is not None)])
    padded = any(str(cell).startswith("  ") for cell in next(sheet.rows))
    clues = {
        "c": not _is_whole(values),
        "f": not _is_whole(rain) or "0.00" in next(sheet.rows),
        "tenths": padded or np.nanmax(rain) > 0 or np.any(np.abs(values[values > -999]) > 135),
    }
    if not any(clues.values()):
        raise RecordError("TAVG may be in °F or in tenths of °C; head it 'TAVG (°F)' or 'TAVG tenths'")
    return max(clues, key=clues.__getitem__)


class Service(NamedTuple):
    """A weather service's own table."""

    columns: str  # patterns for names that it has, parted by spaces; the first is the temperature
    degrees: str | Callable[[Sheet, Floats], str] = "c"
    zone: tzinfo | None = None


_SERVICES = (
    Service("tavgtenths", "tenths"),
    Service("hourlydrybulb(?:temperature|tempf)", _lcd_degrees),  # NOAA's LCD, in local standard time
    Service("temp tempattributes|frshtt|dewp station|stn", "f"),  # NOAA's GSOD
    Service("tavg station", _ghcn_degrees),  # NOAA's GHCN-Daily
    Service("tmp reporttype", zone=timezone.utc),  # NOAA's ISD
    Service(r"tt\w+|tmk messdatum", zone=timezone.utc),  # DWD
    Service("t stn yyyymmdd", "tenths", timezone.utc),  # KNMI, hourly
    Service("tg yyyymmdd", "tenths"),  # KNMI, daily
)


@dataclass(frozen=True, eq=False)
class Weather:
    path: str
    seconds: Floats  # since 1970, ascending; a time without a zone counts as UTC
    temperatures: Floats  # in °C
    zoned: bool
    step: float  # the usual seconds between readings
    unit: str = "°C"  # in which the table was read

    def at(self, times: Iterable[datetime | None]) -> Floats:
        """The temperature in °C at each time, between the readings either side. NaN where none is near."""
        times = list(times)
        local, ahead = clock_readings(times)
        if self.step < DAY and np.any(np.isfinite(local) & (np.isfinite(ahead) != self.zoned)):
            raise RecordError(
                f"{self.path}: its times have a zone, but the records' have none; write theirs with one, as "
                "in 2024-03-01T10:00+01:00, or give the weather in their local time and name no zone"
                if self.zoned
                else f"{self.path}: its times have no zone, but the records' have; name it in the time "
                "column's header, such as 'time (UTC)', 'time (UTC-5)' or 'time (Europe/Berlin)'. "
                f"Its temperatures are read as {self.unit}"
            )
        # A daily table goes by the calendar of the records' own zone.
        daily = self.step >= DAY and not self.zoned
        wanted = local if daily else local - np.nan_to_num(ahead)
        after = np.searchsorted(self.seconds, wanted)
        sides = np.clip([after - 1, after], 0, len(self.seconds) - 1)
        away = np.abs(self.seconds[sides] - wanted)
        near = max(NEAR_SECONDS, self.step / 2)
        nearest = self.temperatures[np.where(away[0] <= away[1], *sides)]
        between = np.interp(wanted, self.seconds, self.temperatures)
        values = np.where((away.sum(axis=0) <= 2 * near) & (self.step < DAY), between, nearest)
        return np.where(away.min(axis=0) <= near, values, np.nan)


def read_weather(path: FilePath) -> Weather:
    """Read a table with a time and a temperature in each row, in any order."""
    with naming(path):
        rows, separator = read_cells(Path(path), _is_header)
        sheet = as_sheet(_longest_block(rows), separator, _is_header)
        service = next((one for one in _SERVICES if None not in map(sheet.find, one.columns.split())), None)
        temperatures, degrees = _temperatures(sheet, service)
        times = _times(sheet)
        local, ahead = clock_readings(times)
        kept = np.isfinite(temperatures + local)
        if not kept.any():
            raise RecordError("no row has both a time and a temperature")
        station = sheet.find(_STATION)
        if station is not None and len(stations := sorted(set(sheet.text(station)) - {""})) > 1:
            raise RecordError(f"it holds several stations, {', '.join(stations[:5])}; keep the nearest")
        stated = np.isfinite(ahead[kept][0])
        zone = None if stated else _zone(sheet) or (service and service.zone)
    seconds = local[kept] - np.nan_to_num(ahead[kept])
    if zone:
        seconds -= _offsets(list(filter(None, compress(times, kept.tolist()))), seconds, zone)
        seconds -= 3600 * (seconds < posix(_DWD_UTC_SINCE)) * ("TT_10" in sheet.names)
    seconds, place, repeats = np.unique(seconds, return_inverse=True, return_counts=True)
    step = float(np.median(np.diff(seconds))) if len(seconds) > 1 else 0.0
    if np.all(local[kept] % DAY < 60):  # a day's mean stands for its noon
        seconds, step = seconds + DAY / 2, DAY
    means = np.bincount(place, temperatures[kept]) / repeats
    unit = {"f": "°F (Fahrenheit)", "k": "K", "tenths": "tenths of °C"}.get(degrees, "°C")
    return Weather(str(path), seconds, means, bool(stated or zone), step, unit)


def _is_header(row: Row) -> bool:
    heads = [split_unit(cell_text(cell)) for cell in row]
    return any(
        name.startswith(("TG", "TAVG")) or temperature_rank(name, unit) is not None for name, unit in heads
    )


def _longest_block(rows: Rows) -> Rows:
    """Open-Meteo saves current, hourly and daily values as several tables. The others are blanked."""
    tops = [at for at in np.flatnonzero(rows.initials == ord("t")).tolist() if rows[at][0] == "time"]
    if len({tuple(rows[top]) for top in tops}) < 2:
        return rows
    blocks = pairwise([*tops, len(rows)])
    first, stop = max(blocks, key=lambda block: (_is_header(rows[block[0]]), block[1] - block[0]))
    return ListedRows([*rows[: tops[0]], rows[first], *[[""]] * (first - tops[0]), *rows[first + 1 : stop]])


def _temperatures(sheet: Sheet, service: Service | None) -> tuple[Floats, str]:
    """In °C, with the degrees that they were in. A stated unit goes before the service's own."""
    column = sheet.find(service.columns.split()[0]) if service else temperature_column(sheet)
    if column is None or (temperature_rank(sheet.names[column], sheet.units[column]) or 0) >= NOT_THE_AIR:
        raise RecordError(
            "the table has no temperature column, other than any for extremes or dew points; "
            "head the air's or the deck's 'temperature (°C)'"
        )
    _, marks, others = read_column(cells := sheet.columns[column], "")
    if others or marks - {".", ".?"}:
        texts = sheet.text(column)
        readings = {text: _CODED.sub(r"\1.\2", _UNSURE.sub("", text)) for text in set(texts)}
        cells = [readings[text] for text in texts]
    own = replace(sheet, names=[sheet.names[column]], units=[sheet.units[column]], columns=[cells])
    values = own.numbers(0)
    degrees = degrees_of(own, 0) or (service or Service("")).degrees
    degrees = degrees if isinstance(degrees, str) else degrees(sheet, values)
    celsius = to_celsius(values, degrees)
    hottest = HOTTEST_DECK if re.search(_DECK, compact(own.names[0])) else HOTTEST_AIR
    for row in np.flatnonzero((celsius < COLDEST) | (celsius > hottest))[:1]:
        raise own.error(
            row,
            0,
            f"gives {celsius[row]:.4g}, which is no temperature in °C that air could have; clear it, "
            "put its unit, (°F) or (K), in the header, or head a deck's 'deck temperature'",
        )
    return celsius, degrees


def _times(sheet: Sheet) -> list[datetime | None]:
    parts = [sheet.find(name) for name in _DATE_PARTS]
    if None in parts[:3] or any(sheet.kind(column) is Kind.STAMP for column in time_columns(sheet)):
        times = read_times(sheet)
        if times is None:
            raise RecordError("the table has no dates; add a 'time' column, as YYYY-MM-DD hh:mm")
        if parts[3] is None or any(time and time.hour for time in times):
            return list(times)
        hours = np.nan_to_num(sheet.numbers(parts[3]))
        return [time and time + timedelta(hours=hour) for time, hour in zip(times, hours, strict=True)]
    fields = [np.zeros(len(sheet.lines)) if column is None else sheet.numbers(column) for column in parts]
    with refusing_damage():
        return [
            datetime(int(year), int(month), int(day)) + timedelta(hours=hour, minutes=minute)
            for year, month, day, hour, minute in zip(*fields, strict=True)
        ]


def _offsets(times: list[datetime], seconds: Floats, zone: tzinfo) -> Floats:
    """Seconds ahead of UTC. When the clocks go back, a time that does not move on is in the second round."""
    forward = 1 - 2 * int(seconds[0] > seconds[-1])
    latest = np.maximum.accumulate(np.r_[-np.inf, seconds[::forward][:-1]])[::forward]
    offsets = list(map(zone.utcoffset, times))
    for row in np.flatnonzero(seconds <= latest).tolist():
        offsets[row] = zone.utcoffset(times[row].replace(fold=1))
    return np.fromiter(map(timedelta.total_seconds, offsets), float)  # type: ignore[arg-type]


def _zone(sheet: Sheet) -> tzinfo | None:
    """As the time column's header names it, or the lines above the table."""
    titles = [list(map(cell_text, row)) for row in sheet.titles]
    for names, values in pairwise(titles):
        if "utc_offset_seconds" in names:  # Open-Meteo keeps this offset all year
            return timezone(timedelta(seconds=int(values[names.index("utc_offset_seconds")])))
    headers = [sheet.names[column] for column in time_columns(sheet) or range(len(sheet.names))]
    remarks = [text for row in titles if re.search(r"(?i)\b(?:time|date)", text := " ".join(row))]
    for text in headers + remarks:
        if zone := re.search(_ZONE, text.replace("Date/Time", "")):
            if "/" not in zone[0]:
                sign, hours, minutes = zone.groups("0")
                return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
            try:
                return ZoneInfo(zone[0])
            except ZoneInfoNotFoundError:
                if text in headers:
                    raise RecordError(f"{zone[0]!r} is no known time zone; write it as UTC+1") from None
    return None
