"""What an inbox holds: each drive, the tracks beside it, and the folder that names its van."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from pyshm.dataset.heartbeats import HEARTBEAT
from pyshm.dataset.ledger import LEDGER
from pyshm.files import JOURNAL, LISTING
from pyshm.readers.dates import split_dated_folder
from pyshm.readers.formats.bundles import is_phone_folder
from pyshm.readers.headers import axis, is_acceleration
from pyshm.readers.listing import folder_contents
from pyshm.readers.positions import LATITUDE, is_header
from pyshm.readers.sheets import read_sheet
from pyshm.readers.source import TEXT_SUFFIXES

_TRACK_SUFFIXES = (".gpx", ".kml", ".tcx", ".nmea")
_RESULTS = LISTING, LEDGER, JOURNAL, HEARTBEAT  # a folder with one of these holds crossings, not drives
_PERIOD = re.compile(r"(?i)(?:19|20)\d\d(?:[-_ ]?w?\d\d?)?|(?:week|wk)[-_ ]?\d+")
_OTHER_SENSOR = re.compile(r"(?i)(?:gyro|gravity)\D*")


class Arrival(NamedTuple):
    path: Path
    name: str  # from the inbox on
    van: str  # empty where no folder names one
    tracks: tuple[Path, ...]  # in its folder, those that are named like it first
    own_track: Path | None  # the one with its name, or the only one beside the only drive


def is_inbox(path: Path) -> bool:
    """A folder of just two tables, of samples and of positions, is one drive instead."""
    if not path.is_dir() or _is_one_drive(path):
        return False
    _, records, folders, _ = folder_contents(path)
    tables = [record for record in records if record.suffix.lower() in TEXT_SUFFIXES]
    return bool(folders) or len(records) != 2 or len(tables) != 2 or sum(map(_is_track, tables)) != 1


def arrivals(inbox: Path, output: Path, van: str = "") -> Iterator[Arrival]:
    """In order of name. The topmost folder within the inbox that is no date names the van."""

    def within(folder: Path, prefix: str, van: str) -> Iterator[Arrival]:
        _, records, folders, _ = folder_contents(folder)
        tracks = sorted(path for path in folder.iterdir() if _is_track(path))
        drives = [path for path in [*records, *filter(_is_one_drive, folders)] if path not in tracks]
        for path in drives:
            ranked = sorted(tracks, key=lambda track: not track.stem.startswith(path.stem))
            own = (track for track in tracks if track.stem == path.stem or len(tracks) == len(drives) == 1)
            yield Arrival(path, prefix + path.name, van, tuple(ranked), next(own, None))
        for below in filterfalse(_is_one_drive, folders):
            if below.resolve() != output.resolve() and not any((below / name).exists() for name in _RESULTS):
                dated = split_dated_folder(below.name)[0] or _PERIOD.fullmatch(below.name)
                in_a_date = below.name.isdecimal() and _PERIOD.fullmatch(folder.name)
                name = "" if dated or in_a_date else below.name
                yield from within(below, f"{prefix}{below.name}/", van or name)

    return within(inbox, f"{inbox.resolve().name}/", van)


def _is_one_drive(folder: Path) -> bool:
    """A phone app's folder, or another with a table for each sensor."""
    return is_phone_folder(folder) or any(_OTHER_SENSOR.fullmatch(path.stem) for path in folder.glob("*.csv"))


def _is_track(path: Path) -> bool:
    if path.name.startswith((".", "_")):
        return False
    if path.suffix.lower() in TEXT_SUFFIXES:
        with suppress(ValueError, OSError):
            sheet = read_sheet(path, is_header, peek=True)
            felt = any(map(is_acceleration, sheet.names, sheet.units)) or any(map(axis, sheet.names))
            return sheet.find(LATITUDE) is not None and not felt
    return path.suffix.lower() in _TRACK_SUFFIXES
