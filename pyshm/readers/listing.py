"""Which records make up a data set: a folder of classes, a flat folder, or a table that lists files."""

from __future__ import annotations

import codecs
import csv
import io
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from pyshm.errors import RecordError, naming, refusing_damage
from pyshm.files import (
    EVENTS,
    LISTING,
    REJECTIONS,
    FilePath,
    append_line,
    numbered,
    sync_folder,
    write_atomically,
)
from pyshm.readers.dates import AmbiguousDateError, days_in, parse_dates, split_dated_folder
from pyshm.readers.formats import RECORD_SUFFIXES, format_of
from pyshm.readers.formats.arrays import SUFFIX, read_npz, record_bytes, saved_crossing, saved_row
from pyshm.readers.formats.bundles import is_phone_folder
from pyshm.readers.headers import RATE, is_counter, natural_key
from pyshm.readers.sheets import (
    LABEL,
    Sheet,
    read_cells,
    read_sheet,
    read_speed,
    read_temperature,
    read_times,
    time_columns,
)
from pyshm.readers.source import TEXT_SUFFIXES, WORKBOOK_SUFFIXES
from pyshm.readers.text.cells import WHITESPACE, Kind, Row, filled, is_missing, kind_of, safe_cell
from pyshm.readers.text.layout import NoTableError
from pyshm.record import Crossing, Floats, Record, compact

SET_ASIDE = "_"  # begins the name of a file or folder that its owner does not want read

_FILE = r"(?:record(?:ing)?|data)?(?:file(?:name|path)?|path)s?|datei(?:name)?"
_NEVER_CONDITIONS = (
    r"bridge(?:id|name)?|direction|lane|vehicle|(?:pass|run|crossing|trip)(?:id|no|number)?|notes?"
)
_NOT_RECORDS = re.compile(
    rf"[.~].*|__.*|(?:readme|licen[sc]e|notes)(?:\.txt)?|thumbs\.db|{Path(REJECTIONS).stem}(?:_\d+)?\.csv"
    r"|.*\.(?:shm|state|lock|jsonl|geojson|gpx|kml|nmea|toml|ini|md|html?|pdf|docx?|py|ipynb|png|jpe?g|svg|mp4)",
    re.IGNORECASE,
)
_SAVED_NAME = re.compile(r"(?:\d{8}T\d{6}Z?|\d{5,}s)(?:_([a-z]+))?(?:_\d+)?")  # its time and direction
_KNOWN_BY = 16  # samples, or a tenth of all, from a record's middle, which no other holds
_NUMBERS_AND_TIMES = b"0123456789.,;:|/+- \t\r\n\"'eETZ"
_RECORD_NAME = re.compile(rf"\w[)\]]?(?:{'|'.join(map(re.escape, RECORD_SUFFIXES))})\b", re.IGNORECASE)
_NAMES_A_RECORD, _MAY_BE_HEADER, _HEADS_FILES = range(3)  # a row's `_header_rank`
_PEEK_BYTES, _TAIL_BYTES = 16_384, 1000
_PEEK_LINES = 60
_NO_HEADER = "a listing needs a header row with a 'file' column, such as: file,label,time,speed"
_MAX_WORKBOOK_BYTES = 2_000_000  # a larger workbook is a record

Fields = Mapping[str, object]


@dataclass(frozen=True)
class Listing:
    """A value for each record in each field. A field is None where nothing gives it."""

    files: tuple[str, ...]  # as `str` spells their paths, which take far more time and memory
    labels: tuple[str, ...] | None = None  # "" where a row has none
    times: tuple[datetime | None, ...] | None = None
    days: tuple[str | None, ...] | None = None
    rates: tuple[float | None, ...] | None = None
    conditions: dict[str, Floats] = field(default_factory=dict)  # speed in m/s, temperature in °C
    text: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unlisted: tuple[Path, ...] = ()  # files in the folder that a listing leaves out, or of an unknown suffix

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return tuple(map(Path, self.files))

    def __len__(self) -> int:
        return len(self.files)

    def take(self, rows: Iterable[int]) -> Listing:
        """Every field at these rows."""
        rows = list(rows)

        def at(values: Any) -> Any:
            return None if values is None else tuple(values[row] for row in rows)

        return Listing(
            at(self.files),
            at(self.labels),
            at(self.times),
            at(self.days),
            at(self.rates),
            {name: values[rows] for name, values in self.conditions.items()},
            {name: at(values) for name, values in self.text.items()},
            self.unlisted,
        )

    @staticmethod
    def joined(parts: Sequence[Listing]) -> Listing:
        """One after another. Where a part lacks a field that another has, it is blank."""
        if len(parts) == 1:
            return parts[0]

        def join(columns: list[Any], blank: Any) -> Any:
            if all(column is None for column in columns):
                return None
            filled = ((blank,) * len(p) if c is None else c for p, c in zip(parts, columns, strict=True))
            return tuple(chain.from_iterable(filled))

        conditions = {name: [p.conditions.get(name) for p in parts] for p in parts for name in p.conditions}
        text = {name: [p.text.get(name) for p in parts] for p in parts for name in p.text}
        return Listing(
            tuple(chain.from_iterable(part.files for part in parts)),
            join([part.labels for part in parts], ""),
            join([part.times for part in parts], None),
            join([part.days for part in parts], None),
            join([part.rates for part in parts], None),
            {name: np.array(join(columns, np.nan)) for name, columns in conditions.items()},
            {name: join(columns, "") for name, columns in text.items()},
            tuple(path for part in parts for path in part.unlisted),
        )


def read_listing(data: FilePath) -> Listing:
    """The records in a folder, in a table that lists them, or the one record that `data` is."""
    path = Path(data)
    path.stat()  # raises if there is no such path
    if path.is_dir() and not is_phone_folder(path):
        return _read_folder(path)
    return _read_table(path) if is_listing(path) else Listing((str(path),))


def write_listing(path: FilePath, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write rows with a "file" key, relative to the listing's folder, and any others, as CSV."""
    rows = list(rows)
    names = list(dict.fromkeys(["file", *(name for row in rows for name in row)]))
    lines = [_csv_line(names), *(_csv_line(map(row.get, names)) for row in rows)]
    write_atomically(path, b"".join(lines))


def is_listing(path: Path) -> bool:
    """Whether a file is a table of other files. This is asked of every file in a folder, so it only peeks."""
    suffix = path.suffix.lower()
    if suffix not in TEXT_SUFFIXES + WORKBOOK_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_PEEK_BYTES)
    numeric = len(head) == _PEEK_BYTES and not head[-_TAIL_BYTES:].translate(None, _NUMBERS_AND_TIMES)
    if numeric or (suffix in WORKBOOK_SUFFIXES and path.stat().st_size > _MAX_WORKBOOK_BYTES):
        return False
    try:
        cells, separator = read_cells(path, _header_rank, peek=True)
    except RecordError:
        return False
    rows = list(filter(filled, cells[:_PEEK_LINES]))
    ranks = list(map(_header_rank, rows))
    if 2 * ranks.count(_NAMES_A_RECORD) > len(rows):
        return True
    # A logger's preamble may name its file too, but is followed by rows that hold only numbers and times.
    return _HEADS_FILES in ranks and separator != WHITESPACE and Kind.TEXT in map(kind_of, rows[-2:][0])


def _read_folder(folder: Path) -> Listing:
    contents = folder_contents(folder)
    listing = _gather(*contents)
    if not listing:
        if not listing.unlisted:
            raise RecordError(f"{folder} holds no records ({', '.join(sorted(RECORD_SUFFIXES))})")
        listing = Listing(tuple(map(str, listing.unlisted)))  # a logger with a suffix of its own
    return _with_folder_names(listing, folder, listed=bool(contents[0]))


def _gather(tables: list[Path], records: list[Path], folders: list[Path], others: list[Path]) -> Listing:
    """What a folder's listings hold, or else its own records and all those below it."""
    if tables:
        return _read_tables(tables, records + others, folders)
    below = (_gather(*folder_contents(folder)) for folder in folders)
    return Listing.joined([Listing(tuple(map(str, records)), unlisted=tuple(others)), *below])


def _read_tables(tables: list[Path], files: list[Path], folders: list[Path]) -> Listing:
    """A folder's listings, with the files that they leave out. `add_row` may go on in a numbered table."""
    if len({re.sub(r"_\d+$", "", table.stem) for table in tables}) > 1:
        names = ", ".join(table.name for table in tables)
        raise RecordError(f"{tables[0].parent} holds several listings; name one of {names}")
    listing = Listing.joined([_read_table(table) for table in tables])
    listed = set(map(os.path.normpath, listing.files))
    unlisted = tuple(_unlisted(files, folders, listed))
    if tables[0].stem.startswith(Path(LISTING).stem):
        return Listing.joined([listing, recover(unlisted, listing)])
    return replace(listing, unlisted=unlisted)


def recover(paths: Sequence[Path], listed: Listing) -> Listing:
    """Saved records whose listing was lost, by what each says of itself. Other files stay unlisted."""
    pairs = zip(listed.files, listed.text.get("bridge", ()), strict=False) if paths else ()
    bridges = {Path(file).parent.name: bridge for file, bridge in pairs}
    rows = {}
    for path in (path for path in paths if path.suffix == SUFFIX and path.name[0] != SET_ASIDE):
        with suppress(RecordError, OSError), refusing_damage():
            rows[path] = saved_row(path) or _row_of_older(path, bridges)
    parts: dict[Any, list[Row]] = defaultdict(list)  # a table's times all have a zone, or none has
    for path, row in rows.items():
        if row:
            parts[tuple(row), len(row.get("time", ""))].append([str(path), *row.values()])
    sheets = (
        Sheet(["file", *names], [None] * (len(names) + 1), list(zip(*cells, strict=True)), [0] * len(cells))
        for (names, _), cells in parts.items()
    )
    others = tuple(path for path in paths if not rows.get(path))
    return Listing.joined([*(_from_sheet(sheet, Path()) for sheet in sheets), Listing((), unlisted=others)])


def _row_of_older(path: Path, bridges: Mapping[str, str]) -> dict[str, str]:
    """Up to release 0.2.0 a record kept no row, and only its folder names its bridge."""
    named = _SAVED_NAME.fullmatch(path.stem)
    if not named or not isinstance(record := read_npz(path, None), Record):
        return {}
    crossing = saved_crossing(path)
    row = {
        "bridge": (named[1] or crossing) and bridges.get(path.parent.name, path.parent.name),
        "direction": named[1],
        "speed": crossing and crossing.speed,
        "time": iso_time(record.start),
        "vehicle": crossing and crossing.vehicle,
    }
    return {name: safe_cell(value) for name, value in row.items()}


def _unlisted(files: list[Path], folders: list[Path], listed: set[str]) -> Iterator[Path]:
    yield from (path for path in files if os.path.normpath(path) not in listed)
    for folder in folders:
        _, records, below, others = folder_contents(folder, listed)
        yield from _unlisted(records + others, below, listed)


def folder_contents(folder: Path, listed: Container[str] = ()) -> tuple[list[Path], ...]:
    """The listings, records, folders and files of unknown suffix, by name, with "2" before "10"."""
    tables, records, folders, others = groups = tuple(list[Path]() for _ in range(4))
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name)):
        if _NOT_RECORDS.fullmatch(entry.name) or os.path.normpath(entry) in listed:
            continue
        path = folder / entry.name
        if entry.name[0] == SET_ASIDE:
            others.append(path)
        elif entry.is_dir():
            if not (entry.is_symlink() and any(map(path.samefile, path.absolute().parents))):  # a loop
                (records if is_phone_folder(path) else folders).append(path)
        elif path.suffix.lower() == ".json":  # settings and maps are JSON too
            records += [path] * (format_of(path) == "json")
        elif path.suffix.lower() not in RECORD_SUFFIXES:
            others.append(path)
        elif is_listing(path):
            tables.append(path)
        elif entry.name.lower() != EVENTS:
            records.append(path)
    return groups


def _with_folder_names(listing: Listing, folder: Path, listed: bool) -> Listing:
    """Where no listing says otherwise, a folder named as a date is the day, and the first other the class."""
    places = {parent: _day_and_class(parent, folder) for parent in {path.parent for path in listing.paths}}
    names = sorted({day for day, _ in places.values() if day})
    try:
        dated = {
            name: day.date().isoformat() for name, day in zip(names, parse_dates(names), strict=True) if day
        }
    except AmbiguousDateError:
        dated = dict(zip(names, names, strict=True))
    days = tuple(dated.get(places[path.parent][0]) for path in listing.paths)
    if any(days):
        given = listing.days or days
        listing = replace(listing, days=tuple(one or other for one, other in zip(given, days, strict=True)))
    labels = tuple(places[path.parent][1] for path in listing.paths)
    by_bridge = len(set(listing.text.get("bridge", ()))) == len(set(labels))  # as `cut` sorts them
    if (
        listing.labels
        or not any(labels)
        or (listed and by_bridge)
        or ((listed or any(days)) and not all(labels))
    ):
        return listing
    return replace(listing, labels=labels)


def _day_and_class(place: Path, folder: Path) -> tuple[str, str]:
    path = place.relative_to(folder).as_posix() if place != folder and place.is_relative_to(folder) else ""
    day, rest = split_dated_folder(path)
    return day, rest.lstrip("/").partition("/")[0]


def _header_rank(row: Row) -> int:
    cells = list(map(str, row))
    if _RECORD_NAME.search("\t".join(cells)):
        return _NAMES_A_RECORD
    return _HEADS_FILES if any(re.fullmatch(_FILE, compact(cell)) for cell in cells) else _MAY_BE_HEADER


def _file_column(sheet: Sheet) -> int | None:
    if (column := sheet.find(_FILE)) is not None:
        return column
    return next((i for i, cell in enumerate(next(sheet.rows)) if _RECORD_NAME.search(str(cell))), None)


def _read_table(path: Path) -> Listing:
    with naming(path):
        try:
            return _from_sheet(read_sheet(path, _header_rank), path.parent)
        except NoTableError:
            raise RecordError(_NO_HEADER) from None


def _from_sheet(sheet: Sheet, folder: Path) -> Listing:
    files = _file_column(sheet)
    if files is None or not any(sheet.names) or any(map(_RECORD_NAME.search, sheet.names)):
        raise RecordError(_NO_HEADER)
    label, rate, day = sheet.find(*LABEL), sheet.find(RATE), sheet.find("day")
    times = read_times(sheet)
    taken = {files, label, rate, day, *time_columns(sheet)}
    conditions, text = {}, {}
    for name, found in (("temperature", read_temperature(sheet)), ("speed", read_speed(sheet))):
        if found:
            taken.add(found[0])
            conditions[name] = found[1]
    for column, header in enumerate(sheet.names):
        name = header.casefold()
        if column in taken or not name:
            continue
        if (
            sheet.kind(column) is Kind.NUMBER
            and not is_counter(name)
            and not re.fullmatch(_NEVER_CONDITIONS, compact(name))
        ):
            conditions[name] = sheet.numbers(column)
        else:
            text[name] = tuple(sheet.text(column))
    return Listing(
        _files(sheet, files, folder),
        _labels(sheet, label),
        times,
        _days(sheet, day, times),
        _rates(sheet, rate),
        {name: values for name, values in conditions.items() if not np.isnan(values).all()},
        text,
    )


def _files(sheet: Sheet, column: int, folder: Path) -> tuple[str, ...]:
    names, prefix = sheet.text(column), str(folder / "_")[:-1]
    parts = "/".join(["", *names, ""])
    if os.sep == "/" and not any(odd in parts for odd in ("\\", "//", "/.")) and len({*names}) == len(names):
        return tuple(map(prefix.__add__, names))  # as pathlib would spell them
    rows: dict[str, int] = {}
    names = [name.replace("\\", "/") for name in names]
    for row, name in enumerate(names):
        if not name:
            raise sheet.error(row, column, "names no file; fill it in or delete the row")
        if (first := rows.setdefault(os.path.normpath(name), row)) != row:
            raise sheet.error(row, column, f"is also in row {sheet.lines[first]}; list each record once")
    return tuple(str(folder / name) for name in names)


def _labels(sheet: Sheet, column: int | None) -> tuple[str, ...] | None:
    """Labels that differ only in case, spacing or a full stop are one class, under its usual spelling."""
    if column is None or not any(labels := sheet.text(column)):
        return None
    tidy = {label: " ".join(normalize("NFKC", label).split()) for label in set(labels)}
    uses = Counter(map(tidy.__getitem__, labels))
    keys = {label: label.casefold().rstrip(".") for label in uses}
    usual = {
        keys[label]: label for label in sorted(uses, key=lambda label: (uses[label], -len(label), label))
    }
    return tuple(usual[keys[tidy[label]]] for label in labels)


def _days(
    sheet: Sheet, column: int | None, times: tuple[datetime | None, ...] | None
) -> tuple[str | None, ...] | None:
    if column is not None and sheet.kind(column) is not Kind.BLANK:
        if sheet.kind(column) is not Kind.STAMP:
            return tuple(None if is_missing(day) else day.casefold() for day in sheet.text(column))
        times = tuple(sheet.times(column))
    return days_in(times) if times else None


def _rates(sheet: Sheet, column: int | None) -> tuple[float | None, ...] | None:
    if column is None:
        return None
    rates = sheet.numbers(column) * (1000 if compact(sheet.unit(column) or "") == "khz" else 1)
    if np.any(rates <= 0):
        raise sheet.error(int(np.argmax(rates <= 0)), column, "is not a sampling rate; it must be above 0 Hz")
    return tuple(None if np.isnan(rate) else float(rate) for rate in rates)


def save_record(
    folder: Path,
    stem: str,
    record: Record,
    listings: list[Path],
    row: Fields,
    crossing: Crossing | None = None,
    other_stems: Sequence[str] = (),
) -> Path:
    """Save under a name that is free, and list it.

    A record of the same samples under `stem` or `other_stems` is replaced instead. It keeps its label.
    """
    if not folder.is_dir():
        folder.mkdir(parents=True)
        sync_folder(folder.parent)
    names = [folder / f"{name}{SUFFIX}" for name in (stem, *other_stems)]
    taken = (path for name in names for path in takewhile(Path.exists, numbered(name)))
    earlier = next((path for path in taken if _holds(path, record)), None)
    path = earlier or next(path for path in numbered(names[0]) if not path.exists())
    cells = {name: safe_cell(value) for name, value in row.items()}
    names_in = {listing: path.relative_to(listing.parent).as_posix() for listing in listings}
    if earlier:
        write_atomically(path, record_bytes(record, crossing, _updated(saved_row(path), cells)))
        for listing, name in names_in.items():
            add_row(listing, {"file": name, **row}, unless_it_has=name)
            for table in takewhile(Path.exists, numbered(listing)):
                _update_row(table, {"file": safe_cell(name), **cells})
        return path
    write_atomically(path, record_bytes(record, crossing, cells), overwrite=False)
    for listing, name in names_in.items():
        add_row(listing, {"file": name, **row})
    return path


def _holds(path: Path, record: Record) -> bool:
    liveliest = record.data[record.data.std(axis=1).argmax()]  # an idle axis reads the same in any record
    half = max(_KNOWN_BY, len(liveliest) // 10) // 2
    middle = liveliest[max(len(liveliest) // 2 - half, 0) :][: 2 * half]
    with suppress(RecordError), refusing_damage():
        saved = read_npz(path, None)
        return isinstance(saved, Record) and middle.tobytes() in saved.data.tobytes()
    return False


def _updated(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """A blank replaces nothing, and nothing replaces a label."""
    return {**new, **old} | {name: cell for name, cell in new.items() if cell and name != "label"}


def _update_row(table: Path, row: Mapping[str, str]) -> None:
    """A table whose columns were edited is left alone."""
    text = table.read_bytes().decode("utf-8-sig", "surrogateescape")
    rows = list(csv.reader(io.StringIO(text, newline="")))
    for cells in rows:
        if cells[:1] == [row["file"]] and rows[0] == list(row):
            cells[:] = _updated(dict(zip(row, cells, strict=False)), row).values()
            updated = io.StringIO()
            csv.writer(updated, lineterminator="\n").writerows(rows)
            write_atomically(table, updated.getvalue().encode(errors="surrogateescape"))


def add_row(table: Path, row: Fields, unless_it_has: str | None = None) -> None:
    """Append to a CSV table. One whose columns were edited is left alone, for a numbered one beside it."""
    header = _csv_line(row)
    for path in numbered(table):
        if path.exists():
            if unless_it_has and unless_it_has.encode() in path.read_bytes():
                return
            with path.open("rb") as file:
                if file.readline().removeprefix(codecs.BOM_UTF8).strip() != header.strip():
                    continue
        append_line(path, _csv_line(row.values()), lambda tail: tail.count(b",") >= len(row) - 1, header)
        return


def file_time(time: datetime) -> str:
    return f"{time.astimezone(timezone.utc):%Y%m%dT%H%M%S}Z" if time.tzinfo else f"{time:%Y%m%dT%H%M%S}"


def iso_time(time: datetime | None) -> str | None:
    return time.isoformat(timespec="milliseconds") if time else None


def _csv_line(values: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(safe_cell, values))
    return text.getvalue().encode(errors="replace")
