"""Days as users give them: dates in any spelling, day numbers and labels."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import numpy as np

from pyshm.readers.dates import UNDATED, likeliest_dates, parse_date, parse_dates, spelled_out
from pyshm.readers.headers import natural_key

_FIRST = date(1970, 1, 1).toordinal()
_NUMBERED = re.compile(r"(day[\W_]*?)?((?:(?<![^ ])-)?\d+(?:\.\d*)?)")


@dataclass(frozen=True, order=True)
class Day:
    """Sorts in order of time. `number` counts from 1970 for a date, and is the rank of a label."""

    number: float
    dated: bool  # a day of the calendar
    name: str

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def of(moment: date) -> "Day":
        """A time's day is that of its own zone."""
        return _calendar_day(moment.toordinal())

    @property
    def date(self) -> date:
        """Of a day that is `dated`."""
        return date.fromordinal(_FIRST + int(self.number))


@lru_cache(maxsize=4096)
def _calendar_day(ordinal: int) -> Day:
    return Day(float(ordinal - _FIRST), True, date.fromordinal(ordinal).isoformat())


def is_absent(value: Any) -> bool:
    """None, a blank, or what NumPy and pandas write for a missing value."""
    return str(value).strip() in ("", "None", "nan", "NaT", "<NA>", "--")


def as_days(values: Iterable[Any]) -> list[Day | None]:
    """A column of days. Labels that differ only in a number go by it, and others by first appearance."""
    spelled = lru_cache(maxsize=None)(_spelled)  # a column of text repeats itself
    texts = [spelled(value) if isinstance(value, str) else _spelled(value) for value in values]
    distinct = [text for text in dict.fromkeys(texts) if text]
    days = _dates(distinct)
    for text in distinct:
        if text not in days and (found := _NUMBERED.fullmatch(text.casefold())):
            number = math.floor(float(found[2]))
            days[text] = Day(float(number), False, found[0] if found[1] else f"day {number}")
    labels = list(dict.fromkeys(text.casefold() for text in distinct if text not in days))
    if len({re.sub(r"\d+", "", label) for label in labels}) == 1:
        labels.sort(key=natural_key)
    ranked = {label: Day(float(rank), False, label) for rank, label in enumerate(labels)}
    return [days.get(text) or ranked.get(text.casefold()) for text in texts]


def _spelled(value: Any) -> str:
    return "" if is_absent(value) else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[s]")
    return value.isoformat() if isinstance(value, date) else spelled_out(str(value).strip())


def _dates(texts: list[str]) -> dict[str, Day]:
    """Where day and month could be either way round, the closer reading gives an order but no dates."""
    moments, certain = likeliest_dates(texts)
    days = {}
    for text, moment in zip(texts, moments, strict=True):
        if moment and moment.year > UNDATED.year:
            day, sure = Day.of(moment), certain or parse_date(text) == parse_date(text, day_first=False)
            days[text] = day if sure else Day(day.number, False, re.split("[T ,]", text)[0])
    return days


def as_moment(given: date | str) -> datetime:
    """A date, with any time of day, as typed for an option or passed to a call."""
    (moment,) = parse_dates([_text(given)])
    if moment is None or moment.year <= UNDATED.year:
        raise ValueError(f"{given!r} is not a date; write it as YYYY-MM-DD, or YYYY-MM-DD hh:mm")
    return moment


def as_date(given: date | str) -> date:
    return as_moment(given).date()
