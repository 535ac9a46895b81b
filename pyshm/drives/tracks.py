"""GPS tracks from files: GPX, NMEA and gpsd logs, and phone apps' location tables."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from pyshm.drives.bridges import Floats
from pyshm.drives.fixes import Fix, epoch_seconds, parse_fix
from pyshm.files import FilePath
from pyshm.readers.fixes import read_fixes

LARGEST_FILE = 1_000_000_000  # bytes

_HEAD_BYTES = 65536


class Track(NamedTuple):
    fixes: Floats  # a row of `Fix` fields for each, in order of time
    dated: bool  # otherwise the times are on the recording's own clock


def read_track(path: FilePath) -> Track:
    path = Path(path)
    head = b""
    if not path.is_dir():
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"{path} is over {LARGEST_FILE // 10**9} GB; split the track by day")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)

    if path.suffix.lower() == ".gpx" or b"<gpx" in head:
        return _track(path, _gpx_fixes(path), "track points with times")
    if path.suffix.lower() == ".nmea" or any(mark in head for mark in (b"RMC,", b"GGA,", b'"class"')):
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            return _track(path, map(parse_fix, lines), "RMC sentences or gpsd reports with a fix")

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
    table = read_fixes(path)
    fixes = map(Fix, table.seconds, table.latitude, table.longitude, table.speed)
    return _track(path, fixes, "rows with a position")._replace(dated=table.dated)


def _track(path: Path, fixes: Iterable[Fix | None], expected: str) -> Track:
    rows = np.fromiter((fix for fix in fixes if fix and fix.is_real), dtype=(float, len(Fix._fields)))
    if len(rows) < 2:
        raise ValueError(f"{path} holds no track: it has no {expected}")
    speeds = rows[:, 3]
    # Apps write -1, or 0 throughout, for a speed that they do not know.
    speeds[(speeds < 0) | ~(speeds > 0).any()] = math.nan
    return Track(rows[rows[:, 0].argsort(kind="stable")], dated=True)


def _gpx_fixes(path: Path) -> Iterator[Fix]:
    try:
        for _, element in ElementTree.iterparse(path):
            if _local_name(element) != "trkpt":
                continue
            fields = {_local_name(child): (child.text or "").strip() for child in element.iter()}
            if fields.get("time") and fields.get("fix") != "none":
                latitude, longitude = (float(element.get(name, "nan")) for name in ("lat", "lon"))
                yield Fix(
                    epoch_seconds(fields["time"]), latitude, longitude, float(fields.get("speed") or "nan")
                )
            element.clear()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"{path} is not valid GPX: {error}") from None


def _local_name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
