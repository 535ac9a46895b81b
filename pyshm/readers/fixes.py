"""Tables of GPS positions, as phone apps save them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.readers.bundles import Wanted, read_part
from pyshm.readers.clock import read_clock
from pyshm.readers.dates import posix
from pyshm.readers.formats import refusing_damage
from pyshm.readers.headers import compact
from pyshm.readers.reading import naming
from pyshm.readers.roles import find_roles
from pyshm.readers.source import Column, Source
from pyshm.readers.timing import Floats
from pyshm.readers.units import speed_factor

_LATITUDE = r"(?:gps|location)?(?:lat|latitude?|latitudine|breite(?:ngrad)?)(?:deg(?:rees)?|wgs84)?"
_LONGITUDE = (
    r"(?:gps|location)?(?:lon|lng|long|longitude?|longitudine|länge(?:ngrad)?)(?:deg(?:rees)?|wgs84)?"
)
_SPEED = r"(?:gps|location)?(?:speed|velocity|geschwindigkeit|vitesse|velocidade?)"
_ACCURACY = r"(?:gps|location)?(?:horizontal|h)?(?:accuracy|egenauigkeit)m?"


@dataclass(frozen=True)
class Fixes:
    """Positions in degrees. Speed in m/s and accuracy in m are NaN where they are unknown."""

    seconds: Floats  # since 1970 if `dated`, and otherwise on the clock of `Record.offset`
    latitude: Floats
    longitude: Floats
    speed: Floats
    accuracy: Floats
    dated: bool


def read_fixes(path: FilePath) -> Fixes:
    """Read a table of positions, or the one in a phone app's folder, zip or workbook."""
    wanted = Wanted(
        "positions", ("location", "locationgps", "gps"), lambda source: bool(_find(source, _LATITUDE))
    )
    with naming(path), refusing_damage():
        source = read_part(Path(path), None, wanted)
        latitude, longitude = _find(source, _LATITUDE), _find(source, _LONGITUDE)
        if not latitude or not longitude:
            raise RecordError("it has no latitude and longitude columns")
        seconds, dated = _seconds(source)
    north, east = latitude.values, longitude.values
    # Receivers that have no fix write 0°, 0°.
    fixed = (
        np.isfinite(seconds) & (np.abs(north) <= 90) & (np.abs(east) <= 180) & ((north != 0) | (east != 0))
    )
    speed, accuracy = (_optional(_find(source, name), len(north))[fixed] for name in (_SPEED, _ACCURACY))
    return Fixes(seconds[fixed], north[fixed], east[fixed], speed, accuracy, dated)


def _find(source: Source, name: str) -> Column | None:
    return next((column for column in source.columns if re.fullmatch(name, compact(column.name))), None)


def _optional(column: Column | None, count: int) -> Floats:
    """Phones write a negative number for an unknown one."""
    if column is None:
        return np.full(count, np.nan)
    return np.where(column.values >= 0, column.values * (speed_factor(column.unit) or 1), np.nan)


def _seconds(source: Source) -> tuple[Floats, bool]:
    clock = read_clock(find_roles(source.columns, by_shape=False).clocks, 1.0, None)
    if not clock:
        raise RecordError("the positions have no times; add a time column")
    resumptions = [(0.0, clock.origin)] if clock.origin else source.resumptions
    if not resumptions:
        return clock.seconds, False
    readings = np.array([reading for reading, _ in resumptions])
    shifts = np.array([posix(moment) for _, moment in resumptions]) - readings
    return clock.seconds + shifts[np.searchsorted(readings[1:], clock.seconds, "right")], True
