"""The output folder: a record for each crossing, and the listings that `train` and `compare` take."""

import codecs
import csv
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timezone
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from pyshm.drives.appending import append_line
from pyshm.drives.cutter import Crossing
from pyshm.files import sync_folder, write_atomically
from pyshm.readers.cells import safe_cell
from pyshm.readers.saved import SUFFIX, record_bytes
from pyshm.record import Record

Row = Mapping[str, object]

LISTING = "crossings.csv"

_LONGEST_NAME = 60  # characters


def save_crossing(folder: Path, crossing: Crossing, label: str = "") -> Path:
    """Save the record in its bridge's subfolder, and list it there and in `folder`."""
    assert crossing.record is not None
    moment = file_time(crossing.time) if crossing.time else f"{crossing.start:05.0f}s"
    stem = "_".join(filter(None, [moment, crossing.direction]))
    subfolder = folder / folder_name(crossing.bridge)
    row = {
        "label": label,
        "bridge": crossing.bridge,
        "direction": crossing.direction,
        "speed": crossing.speed,
        "time": iso_time(crossing.time),
        "ends": crossing.ends,
    }
    return save_record(subfolder, stem, crossing.record, [subfolder / LISTING, folder / LISTING], row)


def save_record(folder: Path, stem: str, record: Record, listings: list[Path], row: Row) -> Path:
    """Save under a name that is free, and list it. The very same record is saved and listed only once."""
    if not folder.is_dir():
        folder.mkdir(parents=True)
        sync_folder(folder.parent)
    content = record_bytes(record)
    path = next(
        path
        for path in _numbered(folder / f"{stem}{SUFFIX}")
        if not path.exists() or path.read_bytes() == content
    )
    again = path.exists()
    if not again:
        write_atomically(path, content, overwrite=False)
    for listing in listings:
        name = path.relative_to(listing.parent).as_posix()
        add_row(listing, {"file": name, **row}, unless_it_has=name if again else None)
    return path


def add_row(table: Path, row: Row, unless_it_has: str | None = None) -> None:
    """Append to a CSV table. One whose columns were edited is left alone, for a numbered one beside it."""
    header = _csv_line(row)
    for path in _numbered(table):
        if path.exists():
            if unless_it_has and unless_it_has.encode() in path.read_bytes():
                return
            with path.open("rb") as file:
                if file.readline().removeprefix(codecs.BOM_UTF8).strip() != header.strip():
                    continue
        append_line(path, _csv_line(row.values()), lambda tail: tail.count(b",") >= len(row) - 1, header)
        return


def find_row(folder: Path, file: Path) -> tuple[Path, str]:
    """The listing in `folder` that holds a saved record, and the record's line in it."""
    name = file.relative_to(folder).as_posix()
    return next(
        (table, line)
        for table in takewhile(Path.exists, _numbered(folder / LISTING))
        for line in table.read_text("utf-8", errors="replace").splitlines()
        if name in line
    )


def describe(crossing: Crossing) -> dict[str, Any]:
    """The fields that `cut --json` and the logger's journal share."""
    fields = {"time": iso_time(crossing.time), "bridge": crossing.bridge, "direction": crossing.direction}
    if crossing.record is None:
        return {**fields, "rejected": crossing.reason}
    return {**fields, "speed": crossing.speed, "ends": crossing.ends, "fs": crossing.record.fs}


def folder_name(bridge: str) -> str:
    """A name that is safe as a path. Where characters had to go, a checksum keeps it apart from others."""
    plain = re.sub(r"\W+", "-", bridge).strip("-")[:_LONGEST_NAME]
    if plain.replace("-", " ") == bridge or plain == bridge:
        return plain or "bridge"
    return f"{plain or 'bridge'}-{zlib.crc32(bridge.encode(errors='replace')):08x}"


def file_time(time: datetime) -> str:
    return f"{time.astimezone(timezone.utc):%Y%m%dT%H%M%S}Z" if time.tzinfo else f"{time:%Y%m%dT%H%M%S}"


def iso_time(time: datetime | None) -> str | None:
    return time.isoformat(timespec="milliseconds") if time else None


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}_{number}") for number in count(2))


def _csv_line(values: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(safe_cell, values))
    return text.getvalue().encode(errors="replace")
