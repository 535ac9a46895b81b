"""Dates and times of day, written as text."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pyshm._native.clock import clock_readings
from pyshm.errors import RecordError

UNDATED = datetime(1904, 1, 1)  # the day given to a time that has no date
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_EPOCH = datetime(1970, 1, 1)
DAY = 86_400  # s

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?:[a-z]{3,9},? )?(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?[-/. ]+{_MONTH}[-/ ,]+\d{{2,4}}|{_MONTH} +\d\d?,? +\d{{4}})"
)
_TIME = r"\d\d?:\d\d?(?::\d\d?)?(?:[.,:]\d+)? ?(?:[ap]m)? ?(?:[a-z]{1,5})? ?(?:[-+]\d\d?:?(?:\d\d)?)?"
_STAMP = rf"(?i){_DATE}(?:[T_ ,]+{_TIME})?|{_TIME}|\d{{8}}T\d{{6}}(?:\.\d+)?Z?"
_DAY_AND_MONTH = r"(?<![\d:.,/-])(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?![\d:])"
# In names of files and folders, where the separators are free and may be left out.
_NAMED_DATE = r"((?:19|20)\d\d)[-_./]?(0[1-9]|1[0-2])[-_./]?([0-3]\d)"
_NAMED_TIME = rf"(?<!\d){_NAMED_DATE}[-_T ]?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?(Z)?(?!\d)"
_DATED_FOLDER = (
    rf"(?<![^/])(?:{_NAMED_DATE}|(\d\d?[-_.]\d\d?[-_.](?:19|20)\d\d))"
    r"(?!\d)(?:[T _-][\d:._-]+Z?(?![^/]))?[ _-]*"
)
_MINUTES_AND_SECONDS = r"\d\d?:\d\d[.,]\d+"
_CENTURY_TURNS = "69"  # a year of two digits is from 1969 to 2068, as in POSIX
_SERIAL_DAYS = (32_874, 73_051)  # a spreadsheet's numbers for 1990 and 2100


class AmbiguousDateError(RecordError):
    """Day and month could be either way round."""


def is_stamp(text: str) -> bool:
    return bool(re.fullmatch(_STAMP, _tidy(text)))


def _tidy(text: str) -> str:
    """Without quotes, and with plain spaces for the no-break ones that some locales write."""
    return " ".join(text.split()).strip(" '\"")


def from_epoch(seconds: float) -> datetime:
    return datetime.fromtimestamp(0, timezone.utc) + timedelta(seconds=seconds)


def posix(moment: datetime) -> float:
    """Seconds since 1970. A time without a zone counts as UTC, whatever the machine's own zone."""
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def posix_times(moments: Sequence[datetime | None]) -> NDArray[np.float64]:
    """`posix` of each, and NaN for None."""
    local, ahead = clock_readings(moments)
    return local - np.nan_to_num(ahead)


def days_in(moments: Sequence[datetime | None]) -> tuple[str | None, ...]:
    """The date of each by its own clock, as YYYY-MM-DD."""
    days, places = np.unique(np.floor(clock_readings(moments)[0] / DAY), return_inverse=True)
    names = [
        None if math.isnan(day) else (_EPOCH + timedelta(day)).date().isoformat() for day in days.tolist()
    ]
    return tuple(np.array(names, object)[places].tolist())


def epoch_tick(value: float) -> float | None:
    """Seconds in a tick, if `value` is a time between 2001 and 2100 counted in s, ms, µs or ns since 1970."""
    return next((tick for tick in (1.0, 1e-3, 1e-6, 1e-9) if 1e9 <= value * tick < 4.1e9), None)


def from_numbers(values: NDArray[np.float64]) -> list[datetime | None]:
    """Dates given as YYYYMMDD with any of hh, mm and ss, as a spreadsheet's days, or as time since 1970."""
    with suppress(ValueError):  # 2025010100 is also a time since 1970, so all must fit
        return _from_digits(values)
    return list(map(_from_number, values))


def _from_digits(values: NDArray[np.float64]) -> list[datetime | None]:
    known = np.isfinite(values)
    places = np.searchsorted(10.0 ** np.arange(15), values[known], "right")
    fields = (values[known] * 10.0 ** (14 - places)) // 100.0 ** np.arange(5, -1, -1)[:, None]
    fields[1:] %= 100
    earliest = np.where(places == 8, 1700, 1900)  # a longer number may be a time since 1970
    if np.any(values[known] % 1 + (places < 8) + places % 2 + (fields[0] < earliest) + (fields[0] >= 2100)):
        raise ValueError("the numbers are not dates in digits")
    moments = map(datetime, *fields.astype(int).tolist())
    return [next(moments) if dated else None for dated in known.tolist()]


def _from_number(value: float) -> datetime | None:
    if _SERIAL_DAYS[0] <= value < _SERIAL_DAYS[1]:
        return SPREADSHEET_EPOCH + timedelta(seconds=round(value * DAY))
    tick = epoch_tick(value)
    return from_epoch(value * tick) if tick else None


def parse_date(text: str, day_first: bool = True) -> datetime | None:
    text = _tidy(text)
    if not re.fullmatch(_STAMP, text):
        return None
    if re.fullmatch(_MINUTES_AND_SECONDS, text):
        text = f"00:{text}"
    if numeric := re.search(_DAY_AND_MONTH, text):
        day, month = (numeric[1], numeric[3]) if day_first else (numeric[3], numeric[1])
        if int(month) > 12:
            return None
        year = (("20", "19")[numeric[4] >= _CENTURY_TURNS] + numeric[4])[-4:]
        text = f"{year}-{month:0>2}-{day:0>2}{text[numeric.end() :]}"
    text = re.sub(r"(:\d\d?:\d\d?)[:,](?=\d)", r"\1.", text.replace("_", " "))
    # dateutil would read "UTC+2" the POSIX way, as two hours behind.
    text = re.sub(r" ?(?:UTC|GMT)(?=[-+])", "", text)
    # Python 3.10 reads no Z, and no fraction of one digit.
    text = re.sub(r"(:00)\.0+(?!\d)", r"\1", re.sub(r"(?<=\d)Z$", "+00:00", text))
    with suppress(ValueError):
        return datetime.fromisoformat(
            text if re.search(r"\d{4}", text[:12]) else f"{UNDATED:%Y-%m-%d} {text}"
        )
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        moment = parse(text, default=UNDATED, tzinfos=lambda _name, offset: offset)
        moment.utcoffset()  # raises if the zone is a day or more off
        return moment
    return None


def parse_dates(texts: Sequence[str]) -> list[datetime | None]:
    """A column of dates, all with day and month in the one order that fits them; None where there is none."""
    if texts and re.match(r"\d{4}-", texts[0]):
        with suppress(ValueError):  # ISO 8601 throughout, at a thirtieth of the cost
            read = datetime.fromisoformat
            return list(map(read, texts)) if all(texts) else [read(text) if text else None for text in texts]
    day_first = [parse_date(text) for text in texts]
    if not any((numeric := re.search(_DAY_AND_MONTH, text)) and numeric[2] != "." for text in texts):
        return day_first
    month_first = [parse_date(text, day_first=False) for text in texts]
    if day_first.count(None) != month_first.count(None):
        return min(day_first, month_first, key=lambda dates: dates.count(None))
    for text, one, other in zip(texts, day_first, month_first, strict=True):
        if one != other:
            raise AmbiguousDateError(
                f"the date {text!r} may have the day or the month first; write it as YYYY-MM-DD"
            )
    return day_first


def likeliest_dates(texts: Sequence[str]) -> tuple[list[datetime | None], bool]:
    """`parse_dates`, and whether they are certain.

    Where day and month could be either way round, the order that keeps the dates closer together moves on
    by a day at midnight, and not by a month. That still gives the right steps.
    """
    try:
        return parse_dates(texts), True
    except AmbiguousDateError:
        readings = [[parse_date(text, day_first) for text in texts] for day_first in (True, False)]
        return min(readings, key=lambda read: np.ptp([posix(date) for date in read if date])), False


def time_in_name(name: str) -> datetime | None:
    """As in 2024-03-01T10-00-00 or 20240301_1000."""
    if found := re.search(_NAMED_TIME, name):
        with suppress(ValueError):
            time = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*found.groups("00")))
            return time.replace(tzinfo=timezone.utc) if found[7] else time
    return None


def without_time(name: str) -> str:
    """A name less its date, and up to three pairs of digits after that."""
    return re.sub(rf"(?<!\d){_NAMED_DATE}(?:[-_./T ]?\d\d){{0,3}}Z?(?!\d)", "", name, count=1)


def split_dated_folder(path: str) -> tuple[str, str]:
    """The date with which a folder's name begins, for `parse_dates`, and the rest of the path."""
    if not (found := re.search(_DATED_FOLDER, path)):
        return "", path
    day = "-".join(found.group(1, 2, 3)) if found[1] else found[4].replace("_", "-")
    return day, path[: found.start()] + path[found.end() :]


def spelled_out(text: str) -> str:
    """A date or time that is written as in a name, such as 20240301, in ISO 8601. Other text as it is."""
    if found := re.fullmatch(rf"{_NAMED_DATE}(?:\.0)?", text):
        return "-".join(found.groups())
    return time.isoformat() if re.fullmatch(_NAMED_TIME, text) and (time := time_in_name(text)) else text


def parse_stamps(seconds: NDArray[np.float64], minutes: Mapping[int, bytes]) -> datetime | None:
    """Add to each stamp's `seconds` its minute, given as text at each row where it changes.

    Gives the moment that they then count from, or None if the date is not certain.
    """
    firsts = [row for row in sorted(minutes) if row < len(seconds)]
    dates, certain = likeliest_dates([minutes[row].decode(errors="replace") for row in firsts])
    origin = next(filter(None, dates), UNDATED).replace(hour=0, minute=0, second=0, microsecond=0)
    for (first, stop), date in zip(pairwise([*firsts, len(seconds)]), dates, strict=True):
        seconds[first:stop] += posix(date) - posix(origin) if date else np.nan
    return origin if certain and origin.date() != UNDATED.date() else None
