"""GPS tracks, from NMEA, gpsd, GPX, KML, TCX and tables, and their playback beside the samples."""

import heapq
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import reduce
from itertools import chain
from operator import xor
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import naming
from pyshm.files import FilePath
from pyshm.readers import read_motion
from pyshm.readers.bridges import metres_per_degree
from pyshm.readers.dates import DAY, from_epoch, parse_date, posix
from pyshm.readers.positions import is_header, is_worded, read_fixes, worded_fixes
from pyshm.readers.sheets import read_sheet
from pyshm.readers.source import MAX_TRACK_BYTES, TEXT_SUFFIXES, check_bytes
from pyshm.readers.units import KNOT, speed_factor
from pyshm.record import Flags, Floats, Record, joint_unit
from pyshm.signal.resampling import to_rate, values_at
from pyshm.signal.stream import Block, Event, Fix, Timing
from pyshm.signal.stretches import SHORTEST_STRETCH

_HEAD_BYTES = 65536

# Phone apps put their own text round each sentence, and some leave the checksum out.
_SENTENCE = re.compile(r"\$([A-Z]{2}(RMC|GGA|ZDA),[^*$]*)(?:\*([0-9A-Fa-f]{1,2})|$)")
_MEASURED_QUALITIES = "1", "2", "3", "4", "5"  # of GGA; then come dead reckoning, typed in and simulated
_UNMEASURED_MODES = ("N", "E", "M", "S")  # not valid, dead reckoning, typed in, simulated
_UNMEASURED_STATUSES = (5, 8)  # gpsd's: dead reckoning, simulated

# A stated speed is checked against steps of the track that are long enough to outweigh its noise.
_CHECK_SECONDS, _CHECK_SPEED, _CHECK_STEPS = 4.0, 3.0, 3  # s, m/s, and how many
_SPEED_UNITS = "m/s", "km/h", "mph", "knots"
_SPEED_MISMATCH = 1.3  # a winding road is longer than the steps

_STANDING = 1.0  # m/s, or any slower unit
_HELD_STEP = 0.9  # s; rows that come more often may repeat a fix

BLOCK_SECONDS = 5.0
_FASTER = 1.05  # a gyroscope up to this much faster than the accelerometer needs no filter


class Track(NamedTuple):
    fixes: Floats  # a row of `Fix` fields for each, in order of time
    dated: bool  # otherwise the times are on the recording's own clock


def read_track(path: FilePath, near: datetime | None = None) -> Track:
    """`near` is the date of the drive, which settles one that is written as six digits."""
    path = Path(path)
    head, suffix = b"", path.suffix.lower()
    if not path.is_dir():
        with naming(path):
            check_bytes(path.stat().st_size, MAX_TRACK_BYTES)
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"")
    for kind, (root, tag, fixes_in, expected) in _XML_TRACKS.items():
        if suffix == f".{kind.lower()}" or b"<" + root in head:
            return _track(path, _xml_fixes(path, kind, tag, fixes_in), expected)
    if suffix == ".nmea" or any(mark in head for mark in (b"RMC,", b"GGA,", b'"class"')):
        expected = "RMC sentences, GGA dated by ZDA, or gpsd reports with a fix"
        return _track(path, _receiver_fixes(path), expected)
    if suffix in TEXT_SUFFIXES and not path.is_dir():
        with naming(path):
            if is_worded(read_sheet(path, is_header, peek=True)):
                return _track(path, worded_fixes(read_sheet(path, is_header), near), "rows with a position")
    return _from_table(path)


def own_track(drive: FilePath) -> Track:
    """The positions that a phone app saved along with the samples."""
    try:
        return _from_table(Path(drive))
    except ValueError as error:
        raise ValueError(
            f"give the GPS track as --track, since the drive has none of its own ({error})"
        ) from None


def _from_table(path: Path) -> Track:
    fixes, dated = read_fixes(path)
    return _track(path, fixes, "rows with a position")._replace(dated=dated)


def _track(path: Path, fixes: Iterable[Fix | None], expected: str) -> Track:
    rows = np.fromiter((fix for fix in fixes if fix and fix.is_real), dtype=(float, len(Fix._fields)))
    if len(rows) < 2:
        raise ValueError(f"{path} holds no track: it has no {expected}")
    rows = rows[rows[:, 0].argsort(kind="stable")]
    speeds = rows[:, 3]
    # Apps write -1, or 0 throughout, for a speed that they do not know.
    speeds[(speeds < 0) | ~(speeds > 0).any()] = math.nan
    rows = rows[_are_new(rows)]
    rows[:, 3] *= _speed_unit(rows)
    return Track(rows, dated=True)


def _are_new(rows: Floats) -> Flags:
    """Some apps repeat the last fix on every row. A vehicle that stands still keeps one each second."""
    times, speeds = rows[:, 0], rows[1:, 3]
    same = (rows[1:, 1:3] == rows[:-1, 1:3]).all(axis=1)
    standing = np.where(np.isnan(speeds), np.median(np.diff(times)) > _HELD_STEP, speeds < _STANDING)
    return np.r_[True, ~same | (standing & (np.diff(times // 1) > 0))]


def _speed_unit(rows: Floats) -> float:
    """The m/s in one of the track's speeds, as its positions show. NaN if they fit no unit."""
    known = rows[np.isfinite(rows[:, 3])]
    times, latitude, longitude, speeds = known[np.unique(known[:, 0] // _CHECK_SECONDS, True)[1]].T
    east = ((np.diff(longitude) + 180) % 360 - 180) * np.cos(np.radians(latitude[1:]))
    driven = np.hypot(east, np.diff(latitude)) * metres_per_degree(45)[1] / np.diff(times)
    stated = (speeds[1:] + speeds[:-1]) / 2
    moving = (driven > _CHECK_SPEED) & (stated > 0)
    if moving.sum() < _CHECK_STEPS:
        return 1.0
    units = np.array([speed_factor(unit) for unit in _SPEED_UNITS], float)
    misfits = np.abs(np.log(units / np.median(driven[moving] / stated[moving])))
    return float(units[misfits.argmin()]) if misfits.min() < math.log(_SPEED_MISMATCH) else math.nan


def _xml_fixes(
    path: Path, kind: str, tag: str, fixes_in: Callable[[ElementTree.Element], Iterator[Fix]]
) -> Iterator[Fix]:
    try:
        for _, element in ElementTree.iterparse(path):
            if _local_name(element) == tag:
                yield from fixes_in(element)
                element.clear()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"{path} is not valid {kind}: {error}") from None


def _gpx_fixes(point: ElementTree.Element) -> Iterator[Fix]:
    fields = _fields_of(point)
    if fields.get("time") and fields.get("fix") != "none":
        latitude, longitude = (float(point.get(name, "nan")) for name in ("lat", "lon"))
        yield Fix(epoch_seconds(fields["time"]), latitude, longitude, float(fields.get("speed") or "nan"))


def _kml_fixes(track: ElementTree.Element) -> Iterator[Fix]:
    times, places = (
        [(child.text or "").strip() for child in track if _local_name(child) == name]
        for name in ("when", "coord")
    )
    for time, place in zip(times, places, strict=True):
        if time and place:
            longitude, latitude, *_ = map(float, place.split())
            yield Fix(epoch_seconds(time), latitude, longitude)


def _tcx_fixes(point: ElementTree.Element) -> Iterator[Fix]:
    fields = _fields_of(point)
    numbers = (float(fields.get(name) or "nan") for name in ("LatitudeDegrees", "LongitudeDegrees", "Speed"))
    yield Fix(epoch_seconds(fields["Time"]), *numbers)


_XML_TRACKS = {
    "GPX": (b"gpx", "trkpt", _gpx_fixes, "track points with times"),
    "KML": (b"kml", "Track", _kml_fixes, "gx:Track with times"),
    "TCX": (b"TrainingCenterDatabase", "Trackpoint", _tcx_fixes, "track points with positions"),
}


def _fields_of(point: ElementTree.Element) -> dict[str, str]:
    return {_local_name(child): (child.text or "").strip() for child in point.iter()}


def _local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def parse_fix(line: str) -> Fix | None:
    """The fix in an NMEA RMC sentence or a gpsd TPV report; None for any other or damaged line."""
    line = line.strip()
    try:
        fix = _from_gpsd(line) if line.startswith("{") else _from_nmea(line)
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return fix if fix and fix.is_real else None


def _lines(path: Path) -> Iterator[str]:
    """Receivers write ASCII, which is also what is left of UTF-16 without its NULs."""
    with path.open(encoding="ascii", errors="ignore") as file:
        yield from (line.replace("\0", "") for line in file)


def _receiver_fixes(path: Path) -> Iterator[Fix]:
    """GGA has no speed and no date, so it serves only where there is no RMC."""
    fixes = filter(None, map(parse_fix, _lines(path)))
    if first := next(fixes, None):
        yield from chain([first], fixes)
        return
    undated: list[Fix] = []
    now = None
    for line in _lines(path):
        with suppress(ValueError, LookupError, OverflowError):
            kind, fields = _sentence(line.strip())
            if kind == "ZDA":
                now = _nmea_time(fields[0], *map(int, fields[3:0:-1]))
            elif kind == "GGA" and fields[5] in _MEASURED_QUALITIES:
                undated.append(Fix(_nmea_time(fields[0], 1970, 1, 1), *_position(*fields[1:5])))
        if now is not None:
            yield from (fix._replace(time=fix.time + DAY * round((now - fix.time) / DAY)) for fix in undated)
            undated.clear()


def epoch_seconds(text: str) -> float:
    """An ISO 8601 time, taken as UTC unless it names a zone."""
    moment = parse_date(text)
    if moment is None:
        raise ValueError(f"{text!r} is not a date and time")
    return posix(moment)


def _from_gpsd(line: str) -> Fix | None:
    report = json.loads(line)
    if report["class"] != "TPV" or report["mode"] < 2 or report.get("status") in _UNMEASURED_STATUSES:
        return None
    speed = float(report.get("speed", math.nan))
    return Fix(epoch_seconds(str(report["time"])), float(report["lat"]), float(report["lon"]), speed)


def _sentence(line: str) -> tuple[str, list[str]]:
    """The kind and the fields of an NMEA sentence; no kind if there is none, or its checksum is wrong."""
    sentence = _SENTENCE.search(line)
    if not sentence or (sentence[3] and reduce(xor, sentence[1].encode()) != int(sentence[3], 16)):
        return "", []
    return sentence[2], sentence[1].split(",")[1:]


def _from_nmea(line: str) -> Fix | None:
    kind, fields = _sentence(line)
    if kind != "RMC":
        return None
    clock, status, *position, knots, _, day = fields[:9]
    if status not in ("A", "D") or "".join(fields[11:12]) in _UNMEASURED_MODES or len(day) != 6:
        return None
    time = _nmea_time(clock, 2000 + int(day[4:]), int(day[2:4]), int(day[:2]))
    return Fix(time, *_position(*position), float(knots or "nan") * KNOT)


def _nmea_time(clock: str, year: int, month: int, day: int) -> float:
    return posix(datetime(year, month, day, int(clock[:2]), int(clock[2:4]))) + float(clock[4:])


def _position(latitude: str, north: str, longitude: str, east: str) -> tuple[float, float]:
    return _degrees(latitude) * {"N": 1, "S": -1}[north], _degrees(longitude) * {"E": 1, "W": -1}[east]


def _degrees(degrees_and_minutes: str) -> float:
    degrees, minutes = divmod(float(degrees_and_minutes), 100)
    return degrees + minutes / 60


def read_drive(path: FilePath, **reading: Any) -> list[Record]:
    """A drive's unbroken stretches. Its gyroscope follows the other channels, as NaN where it has a gap."""
    stretches, turning = read_motion(path, **reading)
    if not turning or set(turning[0].channels) & set(stretches[0].channels):
        return stretches
    begins, ends = np.transpose([(part.offset, part.offset + part.duration) for part in turning])
    joined = []
    for stretch in (
        part for part in stretches if part.data.shape[1] >= len(part.data) + len(turning[0].data)
    ):
        during = np.flatnonzero((begins < stretch.offset + stretch.duration) & (ends > stretch.offset))
        rates = np.full((len(turning[0].data), stretch.data.shape[1]), np.nan, np.float32)
        for index in during:
            _fill(rates, stretch, turning[index])
        channels, units = stretch.channels + turning[0].channels, stretch.units + turning[0].units
        joined.append(
            replace(stretch, data=np.vstack([stretch.data, rates]), channels=channels, unit=joint_unit(units))
        )
    return joined or stretches


def _fill(rows: NDArray[np.float32], stretch: Record, other: Record) -> None:
    """Write `other` into `rows` at those of the stretch's sampling times that it covers."""
    if other.fs > _FASTER * stretch.fs and other.duration * stretch.fs > SHORTEST_STRETCH:
        other = to_rate(other, stretch.fs, used=())  # or its high frequencies would fold down
    span = (other.offset - stretch.offset + np.array([0, other.duration - 1 / other.fs])) * stretch.fs
    at = np.arange(max(math.ceil(span[0] - 1e-6), 0), min(math.floor(span[1] + 1e-6) + 1, rows.shape[1]))
    positions = np.clip((at - span[0]) * other.fs / stretch.fs, 0, other.data.shape[1] - 1)
    rows[:, at] = values_at(other.data.astype(np.float32, copy=False), positions)


def offsets_of(stretches: Sequence[Record]) -> list[float]:
    """Where each stretch begins, counting the pauses during which a phone app's own clock stands still."""
    first = stretches[0]
    return [
        first.offset + (part.start - first.start).total_seconds()
        if part.start and first.start
        else part.offset
        for part in stretches
    ]


def blocks_of(stretches: Sequence[Record]) -> Iterator[Block]:
    for stretch, offset in zip(stretches, offsets_of(stretches), strict=True):
        step = max(1, round(BLOCK_SECONDS * stretch.fs))
        for first in range(0, stretch.data.shape[1], step):
            data = stretch.data[:, first : first + step]
            yield Block(offset + (first + np.arange(data.shape[1])) / stretch.fs, data)


def timing_of(start: datetime | None, offset: float, track: Track | None) -> Timing:
    """Relate a drive to its track. `start` is the date at which the drive's clock reads `offset`."""
    if not (track and track.dated):
        return Timing(0.0, start and start - timedelta(seconds=offset))
    if start is None or start.tzinfo is None:
        raise ValueError(
            f"the samples have no {'time zone' if start else 'date'} to match them to the track, "
            f"which begins at {from_epoch(round(track.fixes[0, 0])).isoformat()}; "
            "give the time of the first sample, with its zone, as --start"
        )
    return Timing(start.timestamp() - offset)


def _short(block: Block) -> list[Block]:
    return [block] if block.times[-1] - block.times[0] <= BLOCK_SECONDS else block.split(BLOCK_SECONDS)


def play(blocks: Iterable[Block], timing: Timing, track: Track | None) -> Iterator[Event]:
    def arrival(event: Block | Fix) -> float:
        return float(event.times[-1]) + timing.lead if isinstance(event, Block) else event.time

    yield timing
    fixes: Iterable[Block | Fix] = (Fix(*row.tolist()) for row in (track.fixes if track else ()))
    short_blocks = chain.from_iterable(map(_short, blocks))
    yield from heapq.merge(fixes, short_blocks, key=arrival)
