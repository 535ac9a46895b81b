"""Files that hold several tables: workbooks, and the exports of phyphox and Sensor Logger."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import IO, Any, NamedTuple

import numpy as np

from pyshm.errors import RecordError
from pyshm.readers import headers
from pyshm.readers.dates import from_epoch
from pyshm.readers.formats import format_of
from pyshm.readers.formats.phones import LINEAR, PHYPHOX_LINEAR, TOTAL, Tables, is_negated, upright
from pyshm.readers.source import (
    MAX_JSON_BYTES,
    MAX_WORKBOOK_BYTES,
    MAX_ZIP_BYTES,
    TEXT_SUFFIXES,
    Column,
    Source,
    check_bytes,
    is_workbook,
)
from pyshm.readers.text import decode, open_text, read_delimited, read_rows
from pyshm.readers.text.cells import Row, to_number
from pyshm.readers.text.layout import NoTableError
from pyshm.record import compact

_MAX_SEARCHED = 20  # tables; a phone app saves one for each sensor
_SUMMARY_ROWS = 20
_PHYPHOX_TIMES = re.compile(r"(?:.*/)?meta/time|metadata time", re.IGNORECASE)
_METADATA = re.compile(r"(?:.*/)?(?:meta/.*|metadata.*|annotation)", re.IGNORECASE)
_DEVICE = re.compile(r"(?:.*/)?(?:Metadata|meta/device)\.csv", re.IGNORECASE)
_METADATA_BYTES = 10_000


@dataclass(frozen=True)
class Wanted:
    what: str
    names: Sequence[str]  # the apps' names for its table, the best first
    holds: Callable[[Source], bool]


class _TableFile(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]

    def text(self, most: int = -1) -> str:
        with self.open() as stream:
            return decode(stream.read(most))


def _has_accelerations(source: Source) -> bool:
    return any(headers.is_acceleration(c.name, c.unit) for c in source.columns)


ACCELEROMETER = Wanted(
    "accelerations",
    (TOTAL, LINEAR, "acceleration", *PHYPHOX_LINEAR),
    _has_accelerations,
)
GYROSCOPE = Wanted(
    "rates of turn",
    ("gyroscope",),
    lambda source: any(headers.gyroscope_axis(c.name, c.unit) for c in source.columns),
)


def is_phone_folder(folder: Path) -> bool:
    """Whether a folder is one recording, rather than a collection that happens to hold a "Raw Data.csv"."""
    if (folder / "meta" / "device.csv").is_file():
        return True
    if not any(
        (folder / f"{name}.csv").is_file() for name in ("Raw Data", "Accelerometer", "TotalAcceleration")
    ):
        return False
    return not any(re.search(r"\d", path.stem) for path in folder.glob("*.csv"))


def device_of(path: Path) -> str:
    """The phone that made an app's folder or zip, as the app knows it. Empty if it does not say."""
    if format_of(path) != "zip" or not (lines := _metadata_at(path).splitlines()):
        return ""
    rows = list(csv.reader(lines, delimiter=max(",;\t", key=lines[0].count)))
    # Sensor Logger has a column for each property, and phyphox a row.
    facts = {row[0]: row[1] for row in [*rows, *zip(*rows[:2], strict=False)] if len(row) > 1}
    parts = facts.get("device name") or facts.get("deviceModel"), facts.get("device id", "")[:8]
    return " ".join(filter(None, parts))


def read_part(path: Path, part: str | None, wanted: Wanted = ACCELEROMETER) -> Source:
    """The table named `part`, or else the one that holds what is wanted."""
    if format_of(path) not in ("zip", "npz", "excel", "json"):
        return read_text(path)
    with _open(path) as (tables, metadata):
        data = {name: table for name, table in tables.items() if not _METADATA.fullmatch(name)} or tables
        name, source = _named(data, part) if part and len(data) > 1 else _search(data, wanted)
        others = {_key(other): table for other, table in data.items() if not part}
        source = upright(source, _key(name), others, is_negated(metadata))
        source.has_siblings = len(data) > 1
        for times in filter(_PHYPHOX_TIMES.fullmatch, tables):
            source.resumptions = _resumptions(tables[times])
    return source


def read_text(path: Path, other_sensors: bool = True) -> Source:
    """One table, which may be part of a phone app's folder."""
    source = _read_table(_table_file(path), other_sensors)
    if source.columns[0].unit == "s" and (times := path.parent.joinpath("meta/time.csv")).is_file():
        source.resumptions = _resumptions(partial(_read_table, _table_file(times)))
    sensor = _key(path.stem)
    return upright(source, sensor, {}, sensor == LINEAR and is_negated(_metadata_at(path.parent)))


@contextmanager
def _open(path: Path) -> Iterator[tuple[Tables, str]]:
    """The tables, and the text of a phone app's metadata."""
    if format_of(path) == "json":
        yield _json_tables(path)
    elif not path.is_dir() and is_workbook(path):
        sheets = open_workbook(path)
        metadata = " ".join(str(cell) for row in sheets.get("Metadata", list)()[:2] for cell in row)
        yield {name: partial(lambda rows: read_rows(rows()), sheets[name]) for name in sheets}, metadata
    else:
        with _members(path) as members:
            yield _tables_among(members), _metadata_in(members)


@contextmanager
def _members(path: Path) -> Iterator[dict[str, _TableFile]]:
    """The tables of a folder or a zip. A zip that names none as such gives all its files."""
    if path.is_dir():
        files = filter(Path.is_file, (*path.glob("[!.]*"), *path.glob("meta/*")))
        yield {file.relative_to(path).as_posix(): _table_file(file) for file in files if _is_table(file.name)}
        return
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        shown = [name for name in archive.namelist() if not name.endswith("/") and "/." not in f"/{name}"]
        names = list(filter(_is_csmip, shown)) or list(filter(_is_table, shown)) or shown
        members = {
            name: _TableFile(archive.getinfo(name).file_size, partial(archive.open, name)) for name in names
        }
        check_bytes(sum(member.size for member in members.values()), MAX_ZIP_BYTES, "unpacked, the zip")
        yield members


def _metadata_at(path: Path) -> str:
    with _members(path) as members:
        return _metadata_in(members)


def _metadata_in(members: dict[str, _TableFile]) -> str:
    return next((members[name].text(_METADATA_BYTES) for name in members if _DEVICE.fullmatch(name)), "")


def _tables_among(members: dict[str, _TableFile]) -> Tables:
    if not any(map(_is_csmip, members)):
        return {_stem(name): partial(_read_table, member) for name, member in members.items()}
    from pyshm.readers.formats.seismic import wrapped_series

    check_bytes(sum(member.size for member in members.values()), what="unpacked, the zip")
    # CSMIP zips an event as a file for each channel, or one for them all, or both.
    texts = (members[name].text() for name in sorted(members, key=headers.natural_key))
    parts = dict.fromkeys(part.strip() for text in texts for part in re.split("/&.*", text))
    return {"event": partial(wrapped_series, "\n".join(parts))}


def _json_tables(path: Path) -> tuple[Tables, str]:
    """Sensor Logger lists the readings of all sensors together, each with its sensor's name."""
    check_bytes(path.stat().st_size, MAX_JSON_BYTES)
    sensors = defaultdict(list)
    for reading in json.loads(path.read_bytes()):
        sensors[reading.pop("sensor", "")].append(reading)
    if "" in sensors:
        raise RecordError("the format is JSON, but not Sensor Logger's; save it as CSV")
    metadata = " ".join(str(value) for row in sensors.pop("Metadata", ()) for value in row.values())
    return {name: partial(_json_table, readings) for name, readings in sensors.items()}, metadata


def _json_table(readings: list[dict[str, Any]]) -> Source:
    columns = {name: [to_number(reading.get(name)) for reading in readings] for name in readings[0]}
    return Source([Column(np.array(values), name) for name, values in columns.items()])


def _is_table(name: str) -> bool:
    return name.lower().endswith(TEXT_SUFFIXES)


def _is_csmip(name: str) -> bool:
    return name.lower().endswith(".v2")


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _key(name: str) -> str:
    return compact(name.rpartition("/")[2])


def _table_file(path: Path) -> _TableFile:
    return _TableFile(path.stat().st_size, partial(open_text, path))


def _read_table(member: _TableFile, other_sensors: bool = True) -> Source:
    with member.open() as stream:
        return read_delimited(stream, member.size, other_sensors)


def _named(tables: Tables, part: str) -> tuple[str, Source]:
    keys = (_key(part), _key(_stem(part)))
    found = [name for name in tables if name in (part, _stem(part))] or [n for n in tables if _key(n) in keys]
    if len(found) != 1:
        raise RecordError(f"there is no single table {part!r}; choose from {_listed(tables)}")
    return found[0], tables[found[0]]()


def _search(tables: Tables, wanted: Wanted) -> tuple[str, Source]:
    if len(tables) == 1:
        return next((name, table()) for name, table in tables.items())
    for key in wanted.names:
        if len(found := [name for name in tables if _key(name) == key]) == 1:
            with suppress(NoTableError):  # Sensor Logger leaves the table of a sensor that was off empty
                return found[0], tables[found[0]]()
    readable = {}
    for name, table in tables.items() if len(tables) <= _MAX_SEARCHED else ():
        with suppress(NoTableError):
            readable[name] = table()
    long = [name for name, source in readable.items() if len(source.columns[0].values) > _SUMMARY_ROWS]
    fitting = [name for name in long or readable if wanted.holds(readable[name])] or long or list(readable)
    if len(fitting) == 1:
        return fitting[0], readable[fitting[0]]
    choice = f"; choose one with sheet (--sheet) from {_listed(tables)}" * bool(tables)
    raise NoTableError(f"it holds no single table of {wanted.what}{choice}")


def _listed(tables: Tables) -> str:
    return shorten(", ".join(sorted(tables)), 400, placeholder=" ...")


def _resumptions(table: Callable[[], Source]) -> list[tuple[float, datetime]]:
    """phyphox stops its clock during a pause, and lists START and PAUSE events by turns."""
    try:
        readings, moments = (column.values[::2] for column in table().columns[:2])
    except ValueError:
        return []  # the app leaves the list empty at times
    return [(float(reading), from_epoch(moment)) for reading, moment in zip(readings, moments, strict=True)]


def open_workbook(path: Path) -> dict[str, Callable[[], list[Row]]]:
    """Each sheet's name, with a function that reads its rows. Blank cells are empty strings."""
    from zipfile import ZipFile, is_zipfile

    from python_calamine import CalamineWorkbook

    check_bytes(path.stat().st_size, MAX_WORKBOOK_BYTES)
    if is_zipfile(path):  # unpacking stops at the size that the zip declares
        with ZipFile(path) as archive:
            check_bytes(
                sum(m.file_size for m in archive.infolist()), MAX_WORKBOOK_BYTES, "unpacked, the file"
            )

    with path.open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)

    def rows(name: str) -> list[Row]:
        return list(workbook.get_sheet_by_name(name).to_python(skip_empty_area=False))

    return {name: partial(rows, name) for name in workbook.sheet_names}
