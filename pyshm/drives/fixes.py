"""Position fixes, from the lines that a GPS receiver or gpsd sends."""

import json
import math
import re
from datetime import datetime, timezone
from functools import reduce
from operator import xor
from typing import NamedTuple

from pyshm.readers.dates import parse_date, posix

KNOT = 1852 / 3600  # m/s

# Phone apps put their own text round each sentence, and some leave the checksum out.
_RMC = re.compile(r"\$([A-Z]{2}RMC,[^*$]*)(?:\*([0-9A-Fa-f]{2})|$)")
_UNMEASURED_MODES = ("N", "E", "M")  # not valid, dead reckoning, typed in


class Fix(NamedTuple):
    time: float  # s, since 1970 UTC where the source has a date
    latitude: float  # degrees
    longitude: float
    speed: float = math.nan  # m/s over the ground

    @property
    def is_real(self) -> bool:
        """Some receivers say 0°, 0° when they have no fix."""
        on_earth = abs(self.latitude) <= 90 and abs(self.longitude) <= 180
        return on_earth and math.isfinite(self.time) and bool(self.latitude or self.longitude)


def parse_fix(line: str) -> Fix | None:
    """The fix in an NMEA RMC sentence or a gpsd TPV report; None for any other or damaged line."""
    line = line.strip()
    try:
        fix = _from_gpsd(line) if line.startswith("{") else _from_nmea(line)
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return fix if fix and fix.is_real else None


def epoch_seconds(text: str) -> float:
    """An ISO 8601 time, taken as UTC unless it names a zone."""
    moment = parse_date(text.strip().replace("Z", "+00:00"))  # Python 3.10 reads no Z without dateutil
    if moment is None:
        raise ValueError(f"{text!r} is not a date and time")
    return posix(moment)


def _from_gpsd(line: str) -> Fix | None:
    report = json.loads(line)
    if report["class"] != "TPV" or report["mode"] < 2:
        return None
    speed = float(report.get("speed", math.nan))
    return Fix(epoch_seconds(str(report["time"])), float(report["lat"]), float(report["lon"]), speed)


def _from_nmea(line: str) -> Fix | None:
    sentence = _RMC.search(line)
    if not sentence:
        return None
    body, checksum = sentence.groups()
    if checksum and reduce(xor, body.encode()) != int(checksum, 16):
        return None
    _, clock, status, latitude, north, longitude, east, knots, _, day, *rest = body.split(",")
    mode = rest[2] if len(rest) > 2 else ""
    if status not in ("A", "D") or mode in _UNMEASURED_MODES or len(day) != 6:
        return None
    hour, minute, second = int(clock[:2]), int(clock[2:4]), float(clock[4:])
    moment = datetime(2000 + int(day[4:]), int(day[2:4]), int(day[:2]), hour, minute, tzinfo=timezone.utc)
    return Fix(
        moment.timestamp() + second,
        _degrees(latitude) * {"N": 1, "S": -1}[north],
        _degrees(longitude) * {"E": 1, "W": -1}[east],
        float(knots) * KNOT if knots else math.nan,
    )


def _degrees(degrees_and_minutes: str) -> float:
    degrees, minutes = divmod(float(degrees_and_minutes), 100)
    return degrees + minutes / 60
