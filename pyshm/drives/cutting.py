"""`pyshm cut`: from the files of one drive to a folder of crossings."""

import csv
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from itertools import accumulate, takewhile
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.drives.cutter import CutCrossing, Cutter
from pyshm.drives.markers import read_markers
from pyshm.drives.settings import CUTTING
from pyshm.files import (
    LISTING,
    REJECTIONS,
    FilePath,
    append_line,
    clear_partials,
    locked,
    numbered,
    write_atomically,
)
from pyshm.readers import states_rate
from pyshm.readers.bridges import MappedBridge
from pyshm.readers.listing import add_row, file_time, iso_time, save_record
from pyshm.readers.maps import read_bridges
from pyshm.readers.text.cells import safe_cell
from pyshm.readers.tracks import (
    Track,
    blocks_of,
    offsets_of,
    own_track,
    play,
    read_drive,
    read_track,
    timing_of,
)
from pyshm.record import Record
from pyshm.signal.stream import Timing

_TRACK_MARGIN = 60.0  # s of track that are kept on each side of the samples
_MOST_FIXES = 2000  # that are searched for the nearest bridge, where none is crossed
_LONGEST_NAME = 60  # characters
_RECUT_SECONDS = 10  # by which other settings may move a crossing


class NoCrossingError(ValueError):
    """The drive is sound, but crosses no bridge of the map."""


@dataclass(frozen=True)
class Cut:
    crossings: list[CutCrossing]  # the rejected ones too, in order
    files: list[Path | None]  # for each of them
    listing: Path


def cut(
    drive: FilePath,
    output: FilePath,
    *,
    bridges: FilePath | None = None,
    track: FilePath | None = None,
    markers: FilePath | None = None,
    start: datetime | None = None,
    wheelbase: float | None = None,
    label: str = "",
    vehicle: str = "",
    **reading: Any,
) -> Cut:
    """Save a record for each crossing in `output`, beside any that are there. `reading` goes to `read`."""
    if not (bridges or markers) or (track and markers):
        raise ValueError("give --bridges and a GPS track or, where there is no track, --markers")
    decks = read_bridges(bridges) if bridges else []
    stretches = read_drive(drive, **reading)
    start = start or stretches[0].start
    if markers:
        timing = timing_of(start, stretches[0].offset, None)
        marked = read_markers(markers, decks, timing.epoch)
        cutter = Cutter([], stretches[0].channels, stretches[0].unit, wheelbase, marked)
        crossings = list(cutter.run(play(blocks_of(stretches), timing, None)))
    else:
        start = start if track else zoned(start)
        route = read_track(track, start) if track else own_track(drive)
        crossings = checked_crossings(drive, stretches, route, decks, wheelbase, start, reading)

    folder = prepared(output)
    files = save_drive(folder, Path(drive).name, crossings, label, vehicle)
    last = next(filter(None, reversed(files)), None)
    return Cut(crossings, files, _listing_of(folder, last, label) if last else folder / LISTING)


def zoned(start: datetime | None) -> datetime | None:
    """For a drive that holds its own track: one file has one zone, named or not."""
    return start and start.replace(tzinfo=start.tzinfo or timezone.utc)


def prepared(output: FilePath) -> Path:
    folder = Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        clear_partials(folder)
    return folder


def save_drive(
    folder: Path, name: str, crossings: Sequence[CutCrossing], label: str, vehicle: str
) -> list[Path | None]:
    files = [save_crossing(folder, one, label, vehicle) if one.record else None for one in crossings]
    for crossing in crossings:
        if not crossing.record:
            save_rejection(folder, crossing, f"{name} at {crossing.start:.2f} s")
    return files


def checked_crossings(
    drive: FilePath,
    stretches: Sequence[Record],
    track: Track,
    bridges: Sequence[MappedBridge],
    wheelbase: float | None,
    start: datetime | None,
    reading: Mapping[str, Any],
) -> list[CutCrossing]:
    """As `find_crossings`, but those that a wrong `fs` would have misplaced are rejected."""
    crossings = find_crossings(stretches, track, bridges, wheelbase, start)
    vouched = _vouched_until(crossings, stretches, track, start)
    if reading.get("fs") and crossings[-1].start > vouched and not states_rate(drive, **reading):
        return [one if one.start <= vouched else _adrift(one) for one in crossings]
    return crossings


def period_of(stretches: Sequence[Record]) -> tuple[float, float]:
    """When a drive begins and ends, on its own clock."""
    offsets = offsets_of(stretches)
    return min(offsets), max(offset + part.duration for offset, part in zip(offsets, stretches, strict=True))


def _vouched_until(
    crossings: Sequence[CutCrossing], stretches: Sequence[Record], track: Track, start: datetime | None
) -> float:
    """How far into a drive its samples keep to the track, if only the user states their rate."""
    first, last = period_of(stretches)
    ends = track.fixes[[0, -1], 0] - timing_of(start, first, track).lead
    if np.abs(ends - [first, last]).max() <= CUTTING.together:
        return np.inf
    early = first + CUTTING.clock_error / CUTTING.rate_error
    later = [one for one in crossings if one.start > early and one.record]
    felt = [one.start for one in later if one.ends == "joints"]
    return max(felt) if 2 * len(felt) >= len(later) > 0 else early


def _adrift(crossing: CutCrossing) -> CutCrossing:
    reason = (
        f"the drive has no time column, and a sensor's clock that is {CUTTING.rate_error:.0%} off would "
        "put the deck elsewhere; record a time column or, if the rate is exact, add one"
    )
    return replace(crossing, record=None, crossing=None, reason=crossing.reason or reason)


def _listing_of(folder: Path, file: Path, label: str) -> Path:
    """The one that holds `file`. A record that was there already keeps its label, so a new one is refused."""
    name = file.relative_to(folder).as_posix()
    listing, line = next(
        (table, line)
        for table in takewhile(Path.exists, numbered(folder / LISTING))
        for line in table.read_text("utf-8", errors="replace").splitlines()
        if name in line
    )
    cells = next(csv.reader([line]))
    if label and label.isprintable() and len(cells) > 1 and safe_cell(label) not in cells:
        raise ValueError(
            f"{listing} already lists this drive, and not as {label!r}; "
            "edit the labels there and in each bridge's listing, or cut into a new folder"
        )
    return listing


def find_crossings(
    stretches: Sequence[Record],
    track: Track,
    bridges: Sequence[MappedBridge],
    wheelbase: float | None = None,
    start: datetime | None = None,
) -> list[CutCrossing]:
    first = stretches[0]
    timing = timing_of(start or first.start, first.offset, track)
    track = _during(track, stretches, timing)
    cutter = Cutter(bridges, first.channels, first.unit, wheelbase)
    crossings = list(cutter.run(play(blocks_of(stretches), timing, track)))
    if not crossings:
        distance, name = min((_nearest_approach(track, bridge), bridge.name) for bridge in bridges)
        raise NoCrossingError(
            f"the track crosses no bridge; it comes nearest to {name!r}, at {distance:,.0f} m. "
            "Check that each line runs along its deck, as longitude, latitude"
        )
    return crossings


def _during(track: Track, stretches: Sequence[Record], timing: Timing) -> Track:
    first, last = period_of(stretches)
    times = track.fixes[:, 0] - timing.lead
    if not ((times >= first) & (times <= last)).any():
        spans = [timing.date(time) or f"{time:.0f} s" for time in (first, last, times[0], times[-1])]
        raise ValueError(
            "the samples run from {} to {}, but the track from {} to {}; "
            "give this drive's track, or correct its clock with --start".format(*spans)
        )
    return track._replace(fixes=track.fixes[(times > first - _TRACK_MARGIN) & (times < last + _TRACK_MARGIN)])


def _nearest_approach(track: Track, bridge: MappedBridge) -> float:
    fixes = track.fixes[:: len(track.fixes) // _MOST_FIXES + 1]
    middle = replace(bridge, line=(bridge.middle,))
    return float(np.abs(middle.on_plane(fixes[:, 1], fixes[:, 2])).min())


def save_crossing(
    folder: Path, crossing: CutCrossing, label: str = "", vehicle: str = "", temperature: float | None = None
) -> Path:
    """Save the record in its bridge's subfolder, and list it there and in `folder`."""
    assert crossing.record is not None
    shifts = sorted(range(-_RECUT_SECONDS, _RECUT_SECONDS + 1), key=abs)
    stem, *other_stems = (_stem(crossing, shift) for shift in shifts)
    subfolder = folder / _folder_name(crossing.bridge)
    row: dict[str, object] = {
        "label": label,
        "bridge": crossing.bridge,
        "direction": crossing.direction,
        "speed": crossing.speed,
        "time": iso_time(crossing.time),
        "ends": crossing.ends,
    }
    listings = [subfolder / LISTING, folder / LISTING]
    later: list[dict[str, object]] = [
        {"vehicle": vehicle, "temperature": temperature},
        {"bridge_id": crossing.bridge_id},
    ]
    whole = crossing.crossing and replace(crossing.crossing, vehicle=vehicle)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        row = _widened(listings, {"file": "", **row}, later)
        del row["file"]
        return save_record(subfolder, stem, crossing.record, listings, row, whole, other_stems)


def _stem(crossing: CutCrossing, shift: int) -> str:
    time = crossing.time and crossing.time + timedelta(seconds=shift)
    moment = file_time(time) if time else f"{crossing.start + shift:05.0f}s"
    return "_".join(filter(None, [moment, crossing.direction]))


def _widened(tables: list[Path], row: dict[str, object], later: list[dict[str, object]]) -> dict[str, object]:
    """Tables gain each group of `later` columns, and those before it, once a row has a value for one."""
    rows = list(accumulate(later, or_, initial=row))
    known = [",".join(one) for one in rows]
    widths = {table: known.index(header) for table in tables if (header := _header(table)) in known}
    filled = (at for at, group in enumerate(later, 1) if set(group.values()) - {None, ""})
    widest = max([0, *filled, *widths.values()])
    for table, width in widths.items():
        if width < widest:
            _add_columns(table, list(rows[widest])[len(rows[width]) :])
    return rows[widest]


def _header(table: Path) -> str:
    if not table.exists():
        return ""
    with table.open(encoding="utf-8-sig", errors="replace") as lines:
        return lines.readline().strip()


def _add_columns(table: Path, names: list[str]) -> None:
    """The rows that are there stay as they are, and read as blank in the new columns."""
    commas = _header(table).count(",")
    append_line(table, b"", lambda row: row.count(b",") >= commas)  # or an unended row would pass for torn
    content = table.read_bytes()
    end = len(content.splitlines()[0])
    write_atomically(table, content[:end] + ",".join(["", *names]).encode() + content[end:])


def save_rejection(folder: Path, crossing: CutCrossing, place: str) -> None:
    """Add a crossing that has no record to the folder's table of them. `place` says where to find it."""
    row = {"place": place, **describe_crossing(crossing)}
    later, mark = {"bridge_id": row.pop("bridge_id", "")}, row["time"] or place
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        add_row(folder / REJECTIONS, _widened([folder / REJECTIONS], row, [later]), unless_it_has=mark)


def describe_crossing(crossing: CutCrossing) -> dict[str, Any]:
    """The fields that `cut --json` and the logger's journal share."""
    fields = {"time": iso_time(crossing.time), "bridge": crossing.bridge, "direction": crossing.direction}
    if crossing.bridge_id:
        fields["bridge_id"] = crossing.bridge_id
    if crossing.record is None:
        return {**fields, "rejected": crossing.reason}
    return {**fields, "speed": crossing.speed, "ends": crossing.ends, "fs": crossing.record.fs}


def _folder_name(bridge: str) -> str:
    """A name that is safe as a path. Where characters had to go, a checksum keeps it apart from others."""
    plain = re.sub(r"\W+", "-", bridge).strip("-")[:_LONGEST_NAME]
    if plain.replace("-", " ") == bridge or plain == bridge:
        return plain or "bridge"
    return f"{plain or 'bridge'}-{zlib.crc32(bridge.encode(errors='replace')):08x}"
