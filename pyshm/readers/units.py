"""The spellings of units, and their conversion."""

import math
import re
from functools import lru_cache

from pyshm.errors import RecordError
from pyshm.record import ACCELERATION

remembered = lru_cache(maxsize=4096)  # a folder's files repeat their headers

GRAVITY = 9.80665  # m/s^2
KNOT = 1852 / 3600  # m/s
FOOT = 0.3048  # m

_METRES = {"m": 1.0, "meter": 1.0, "metre": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "in": 0.0254, "ft": FOOT}
_PER_SECOND_SQUARED = r"([a-z]+?)s?(?:(?:/|p|per)s(?:ec(?:ond)?)?(?:2|/?s(?:ec)?|squared)|/?s-?2|ss)"
_ACCELERATIONS = {
    **dict.fromkeys(["g", "gs", "g's", "gn", "g0", "gforce", "g-force"], GRAVITY),
    **dict.fromkeys(["mg", "millig", "milli-g"], GRAVITY * 1e-3),
    **dict.fromkeys(["ug", "microg", "micro-g"], GRAVITY * 1e-6),
    "gal": 1e-2,
    "mgal": 1e-5,
}
_SECONDS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "sek"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisec", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "usec", "usecs", "micros", "microsec", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nsecs", "nanos", "nanosec", "nanosecond", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
    **dict.fromkeys(["h", "hours"], 3600.0),
}
_METRES_A_SECOND = {
    **dict.fromkeys(["m/s", "mps", "ms-1", "ms"], 1.0),
    **dict.fromkeys(["km/h", "kmh", "kph", "kmph", "km/hr", "kmh-1"], 1 / 3.6),
    **dict.fromkeys(["mph", "mi/h"], 0.44704),
    **dict.fromkeys(["ft/s", "fps"], FOOT),
    **dict.fromkeys(["kn", "kt", "knots"], KNOT),
}
_VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3, "uv": 1e-6}
_OTHERS = (
    r"[kmu]?(?:hz|pa|n|m|t|a)|cm|in|ft|mm/s|in/s|rad|deg|°|rpm|(?:°|deg)?[cfk]|%|db|hpa"
    r"|m?bar|gauss|lx|kg|lbf|newtons?|u?(?:e|ε|strain)|microstrain|counts?|lsb|raw|adc|bits?|celsius|fahrenheit"
)
_SCALED = r"(?i)\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*(\D.*)"


@remembered
def plain(unit: str) -> str:
    """One spelling for many. A wrong encoding makes any letter of ², and U+FFFD of µ or °."""
    unit = re.sub(r"[\s^*·.(){}\[\]$_]", "", unit.casefold())
    unit = re.sub("^\ufffd(?=[cf]$|/|$)", "°", re.sub(r"(?<=/s)[^\0-\x7f]$", "2", unit))
    return unit.translate(str.maketrans("²¹⁻\u03bc\ufffd", "21-uu"))


@remembered
def acceleration_factor(unit: str | None) -> float | None:
    """What turns `unit` into m/s^2, or None if it is no acceleration."""
    spelling = plain(unit or "")
    length = re.fullmatch(_PER_SECOND_SQUARED, spelling)
    return _METRES.get(length[1]) if length else _ACCELERATIONS.get(spelling)


@remembered
def seconds_in(unit: str | None) -> float | None:
    return _SECONDS.get(plain(unit or ""))


def angular_rate_factor(unit: str | None) -> float | None:
    rate = re.fullmatch(
        r"(?:(rad(?:ians?)?)|deg(?:rees?)?|°|d)(?:(?:/|p|per)s(?:ec(?:ond)?)?|s-1)", plain(unit or "")
    )
    return (1.0 if rate[1] else math.pi / 180) if rate else None


def speed_factor(unit: str | None) -> float | None:
    return _METRES_A_SECOND.get(plain(unit or ""))


def is_unit(text: str) -> bool:
    known = acceleration_factor(text) or seconds_in(text) or speed_factor(text) or angular_rate_factor(text)
    return bool(known or plain(text) in _VOLTS or re.fullmatch(_OTHERS, plain(text)))


@remembered
def to_si(unit: str) -> tuple[float, str]:
    """The factor that converts values in `unit`, and the unit after it. "0.25 mg" is a unit too."""
    scaled = re.fullmatch(_SCALED, unit)
    scale, name = (float(scaled[1]), scaled[2]) if scaled and is_unit(scaled[2]) else (1.0, unit)
    if factor := acceleration_factor(name):
        return scale * factor, ACCELERATION
    if factor := _VOLTS.get(plain(name)):
        return scale * factor, "V"
    return scale, name.strip()


def conversion(stated: str | None, given: str | None) -> tuple[float, str | None]:
    """`to_si` for a channel whose file states one unit while the user may give another."""
    if not given:
        return to_si(stated) if stated else (1.0, None)
    if not stated or to_si(stated) == to_si(given):
        return to_si(given)
    calibrates = re.fullmatch(_SCALED, given) or plain(stated) in ("count", "counts", "lsb", "raw", "adc")
    if calibrates and not acceleration_factor(stated):
        return to_si(given)
    remedy = "" if acceleration_factor(stated) else f", or give what one {stated} stands for, such as '10 g'"
    raise RecordError(f"the file states the unit {stated}, not {given}; leave the unit out{remedy}")
