"""Turns a time column into seconds, and finds the date at which it starts."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from pyshm.errors import RecordError
from pyshm.readers import headers
from pyshm.readers.dates import DAY, SPREADSHEET_EPOCH, epoch_tick, from_epoch
from pyshm.readers.source import Column
from pyshm.readers.timing import Floats
from pyshm.readers.trends import SAMPLE, counts, first_of, rises, rough_step
from pyshm.readers.units import seconds_in

NOMINAL_TOLERANCE = 0.05  # how far a clock may run from the rate that it was set to
SLOWEST_RATE = 0.99  # Hz

_TICKS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_FASTEST_LOGGER = 45_000  # Hz; nothing faster stamps each sample with a whole number
_MATLAB_DAYS = 693_960  # MATLAB's day number at the spreadsheet epoch


@dataclass(frozen=True)
class Clock:
    seconds: Floats
    origin: datetime | None  # the moment at which it read zero


def read_clock(columns: list[Column], fs: float | None, time_unit: str | float | None) -> Clock | None:
    """The first of `columns` in seconds, dated by another if it has no date. None if it is no clock."""
    if not columns or not rises(columns[0]):
        return None
    best = columns[0]
    tick = _tick(best, fs, time_unit)
    for other in columns[1:]:
        if tick is None and rises(other) and _known_tick(other):
            best, tick = other, _known_tick(other)
    if tick is None:
        if fs and counts(best):
            return Clock(best.values / fs, None)
        raise _unit_error(best, fs)
    seconds, origin = _seconds(best, tick)
    for other in columns:
        if origin is None and other is not best and (other.origin or _known_tick(other)):
            seconds = _paced_by(other, seconds)
            origin = _date_from(other, best, first_of(seconds))
    return Clock(seconds, origin)


def unwrap(values: Floats, period: float) -> Floats:
    """Undo the wrapping of a count that starts again at `period`."""
    wraps = np.flatnonzero(values[1:] < values[:-1])
    wraps = wraps[values[wraps] - values[wraps + 1] > 0.9 * period]
    if not len(wraps):
        return values
    return values + period * np.repeat(
        np.arange(len(wraps) + 1), np.diff(wraps + 1, prepend=0, append=len(values))
    )


def _seconds(column: Column, tick: float) -> tuple[Floats, datetime | None]:
    values = column.values.astype(float, copy=False)
    first = first_of(values)
    if column.stamped:
        if column.origin is None:
            return unwrap(unwrap(values, DAY), 3600), None
        return values - first, column.origin + timedelta(seconds=first)
    if epoch_tick(first) == tick:
        return (values - first) * tick, from_epoch(first * tick)
    if tick == DAY:
        days = first - _MATLAB_DAYS * (first > _MATLAB_DAYS)
        return (values - first) * tick, SPREADSHEET_EPOCH + timedelta(days=days)
    if tick == 1:
        return values, None
    return unwrap(values, 2**32) * tick, None  # a microcontroller's micros() wraps every 72 minutes


def _paced_by(other: Column, seconds: Floats) -> Floats:
    """A sensor's clock is steady but may run fast or slow. The computer's, which knows the date, does not."""
    tick = _known_tick(other)
    if not tick or not (other.stamped or epoch_tick(first_of(other.values)) == tick):
        return seconds
    stride = len(seconds) // SAMPLE + 1
    pairs = np.array([seconds[::stride], other.values[::stride] * tick])
    own, true = pairs[:, np.isfinite(pairs).all(axis=0)]
    if len(own) < 10:
        return seconds
    ratio = np.polyfit(own - own[0], true - true[0], 1)[0]
    doubt = max(np.ptp(true - ratio * own) / np.ptp(own), 1e-4)
    return seconds * ratio if doubt < abs(ratio - 1) < NOMINAL_TOLERANCE else seconds


def _date_from(dated: Column, best: Column, first: float) -> datetime | None:
    reading = first_of(dated.values)
    if dated.origin and best.stamped and not reading:  # a column of dates beside one of times of day
        return dated.origin
    if dated.origin and rises(dated):
        return dated.origin + timedelta(seconds=reading - first)
    tick = epoch_tick(reading)
    return from_epoch(reading * tick - first) if tick and tick == _known_tick(dated) else None


def _known_tick(column: Column) -> float | None:
    """Seconds in a unit of the column, where its header or its size leaves no doubt."""
    if tick := seconds_in(column.unit):
        return tick
    first, step = first_of(column.values), rough_step(column)
    tick = epoch_tick(first)
    if tick and step * tick <= 2:
        return tick
    return DAY if 20_000 < first < 800_000 and 0 < step < 1 / DAY else None


def _tick(column: Column, fs: float | None, time_unit: str | float | None) -> float | None:
    known = _known_tick(column)
    if time_unit is not None and not column.stamped:
        given = seconds_in(time_unit) if isinstance(time_unit, str) else time_unit
        if not given or not given > 0:
            raise RecordError(f"time_unit must be s, ms, us, ns or the seconds in a tick, not {time_unit!r}")
        if known and given != known and rough_step(column) * known < 1 / SLOWEST_RATE:
            raise RecordError(
                f"the time column counts in units of {known:g} s, not {time_unit}; leave time_unit out"
            )
        return given
    if known:
        return known
    step = rough_step(column)
    if fs and (tick := epoch_tick(first_of(column.values))) and fs * step * tick < 100:
        return tick
    if fs and (fits := [tick for tick in _TICKS.values() if 0.5 < fs * step * tick < 2]):
        return None if counts(column) else fits[0]
    if headers.has_odd_unit(column.name):
        return None
    if step < 0.25 and np.any(column.values[:SAMPLE] % 1 > 0):
        return 1.0
    fits = [tick for tick in _TICKS.values() if SLOWEST_RATE < 1 / (step * tick) < _FASTEST_LOGGER]
    return fits[0] if len(fits) == 1 else None


def _unit_error(column: Column, fs: float | None) -> RecordError:
    step = rough_step(column)
    readings = ", ".join(f"{1 / (step * tick):.6g} Hz in {unit}" for unit, tick in _TICKS.items())
    name = f"the time column {column.name!r}" if column.name else "the time column"
    return RecordError(
        f"{name} states no unit: its step of {step:.6g} means {readings}; "
        + (f"none is fs={fs:g}; give" if fs else "give the nominal rate as fs (--fs), or")
        + " time_unit (--time-unit)"
    )
