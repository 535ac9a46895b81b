"""Finds a file's clocks and sample counter among its columns, and turns them into seconds and a date."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.readers import headers
from pyshm.readers.dates import DAY, SPREADSHEET_EPOCH, epoch_tick, from_epoch
from pyshm.readers.source import Column
from pyshm.readers.units import acceleration_factor, seconds_in
from pyshm.record import Floats, compact
from pyshm.signal.timestamps import NOMINAL_TOLERANCE, SLOWEST_RATE

_TICKS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_FASTEST_LOGGER = 45_000  # Hz; nothing faster stamps each sample with a whole number
_DAY_NUMBERS = 20_000, 800_000  # from a spreadsheet's 1954 to beyond MATLAB's 2100
_MATLAB_DAYS = 693_960  # MATLAB's day number at the spreadsheet epoch

TREND_SAMPLE = 1000


@dataclass(frozen=True)
class Roles:
    clocks: list[Column]  # the best first
    counter: Column | None
    others: list[Column]


def find_roles(columns: list[Column], by_shape: bool = True) -> Roles:
    """Sort columns by their names, and with `by_shape` also by whether they rise steadily."""
    named = [column for column in columns if column.stamped or headers.is_time(column.name, column.unit)]
    if len(named) > 1 and (fraction := _fraction_of_a_second(named)):
        named, columns = ([c for c in group if c is not fraction] for group in (named, columns))
    clocks = [
        column for column in named if rises(column) and not headers.is_interval(column.name, column.unit)
    ]
    if not by_shape:  # "Time history" may be a channel's name
        return Roles(clocks, None, [column for column in columns if column not in clocks])
    named = [c for c in named if c in clocks or c.stamped or not _is_named_otherwise(c)]
    rest = [column for column in columns if column not in named]
    ramps = [column for column in rest if not _is_surely_channel(column, bool(clocks)) and is_ramp(column)]
    tallies = [c for c in rest if c.name and headers.is_counter(c.name) and (c in ramps or counts(c))]
    counters = [c for c in rest if c in ramps + tallies and _counts_samples(c)]
    others = [c for c in rest if c not in ramps + tallies and not headers.is_interval(c.name, c.unit)]
    if not others and not any(np.all(head_steps(ramp) > 0) and len(ramp.values) > 20 for ramp in ramps):
        ramps, counters, others = [], [], rest  # a drifting sensor, and no clock
    if not clocks:
        _refuse_other_axes(named, ramps)
        clocks = [column for column in ramps if not column.unit and column not in counters + tallies]
    dates = [column for column in named if column.origin and column not in clocks]
    ranked = sorted(clocks, key=_unevenness) if len(clocks) > 1 else clocks
    return Roles(ranked + dates, next(iter(counters), None), others)


def _is_named_otherwise(column: Column) -> bool:
    return (
        headers.is_acceleration(column.name) or headers.temperature_rank(column.name, column.unit) is not None
    )


def _counts_samples(column: Column) -> bool:
    """A device may number its packets of all kinds in one series, which then skips with nothing lost."""
    if headers.counts_packets(column.name):
        return counts(column) and bool(np.mean(head_steps(column) == 1) > 0.9)
    return counts(column)


def _fraction_of_a_second(named: list[Column]) -> Column | None:
    """A column of ms or µs beside times in whole seconds, which it is added to."""
    for stamps, fraction in pairwise(named):
        tick = seconds_in(fraction.unit) or 1
        if tick >= 1 or seconds_in(stamps.unit) != 1 or headers.is_interval(fraction.name, fraction.unit):
            continue
        restarts = np.nanmax(fraction.values) * tick < 1 and np.any(_steps(fraction.values) < 0)
        if restarts and not np.any(stamps.values % 1 > 0):
            stamps.values = stamps.values + fraction.values * tick
            return fraction
    return None


def _refuse_other_axes(named: list[Column], ramps: list[Column]) -> None:
    """Without these checks, a file would be read at the user's rate as if it had no clock."""
    for column in ramps:
        if headers.is_frequency(column.name, column.unit):
            raise RecordError(
                f"the file holds a spectrum, not a time record: {column.name!r} is a frequency axis; "
                "export the samples over time"
            )
    for column in named:
        if not headers.is_interval(column.name, column.unit) and len(np.unique(spread(column))) > 12:
            raise RecordError(
                f"the times in {column.name or 'the file'!r} do not rise; sort the rows by time"
            )


def _is_surely_channel(column: Column, has_clock: bool) -> bool:
    named = headers.is_acceleration(column.name) or headers.axis(column.name)
    return bool(acceleration_factor(column.unit) or (has_clock and named))


def _unevenness(column: Column) -> tuple[float, bool]:
    """A sensor's own clock is finer and steadier than that of the computer which logs it."""
    steps = head_steps(column)
    scatter = round(float(steps.std() / abs(steps.mean())), 3) if len(steps) and steps.mean() else np.inf
    return scatter, column.stamped or epoch_tick(first_of(column.values)) is not None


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
    if tick == 1:  # a column of seconds may stand beside one of minutes
        return unwrap(values, 60) if compact(column.name) in ("sec", "second") else values, None
    return unwrap(values, 2**32) * tick, None  # a microcontroller's micros() wraps every 72 minutes


def _paced_by(other: Column, seconds: Floats) -> Floats:
    """A sensor's clock is steady but may run fast or slow. The computer's, which knows the date, does not."""
    tick = _known_tick(other)
    if not tick or not (other.stamped or epoch_tick(first_of(other.values)) == tick):
        return seconds
    stride = len(seconds) // TREND_SAMPLE + 1
    pairs = np.array([seconds[::stride], other.values[::stride] * tick])
    own, true = pairs[:, np.isfinite(pairs).all(axis=0)]
    ratio = np.polyfit(own - own[0], true - true[0], 1)[0]
    ratio_error = max(np.ptp(true - ratio * own) / np.ptp(own), 1e-4)
    return seconds * ratio if ratio_error < abs(ratio - 1) < NOMINAL_TOLERANCE else seconds


def _date_from(dated: Column, best: Column, first: float) -> datetime | None:
    reading = first_of(dated.values)
    if dated.origin and best.stamped and not reading:  # a column of dates beside one of times of day
        return dated.origin
    if dated.origin and rises(dated):
        return dated.origin + timedelta(seconds=reading - first)
    tick = epoch_tick(reading)
    return from_epoch(reading * tick - first) if tick and tick == _known_tick(dated) else None


def _known_tick(column: Column) -> float | None:
    """Seconds in a unit of the column, where its header or its size settles it."""
    if tick := seconds_in(column.unit):
        return tick
    tick, step = _dated_tick(column), rough_step(column)
    if tick == DAY:  # elapsed seconds may be as large, so only steps that are tiny show days
        return DAY if 0 < step < 1 / DAY else None
    return tick if tick and step * tick <= 2 else None


def _dated_tick(column: Column) -> float | None:
    """Seconds in a unit of the column, if it counts from 1970 or holds day numbers, as its size suggests."""
    first = first_of(column.values)
    return DAY if _DAY_NUMBERS[0] < first < _DAY_NUMBERS[1] else epoch_tick(first)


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
    if compact(column.name) == "sampletimefine":  # Xsens counts at 10 kHz, and at 1 MHz in its slow wearables
        return 1e-4 if step < 5000 else 1e-6
    if fs and (tick := _dated_tick(column)) and fs * step * tick < 100:
        return tick
    if fs and (fits := [tick for tick in _TICKS.values() if 0.5 < fs * step * tick < 2]):
        return None if counts(column) else fits[0]
    if headers.has_odd_unit(column.name):
        steps = head_steps(column)
        return 1 / (fs * steps[np.abs(steps - step) <= 1].mean()) if fs and step > 1 else None
    if step < 0.25 and np.any(column.values[:TREND_SAMPLE] % 1 > 0):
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


def first_of(values: NDArray[np.floating]) -> float:
    return float(values[0] if math.isfinite(values[0]) else values[np.isfinite(values).argmax()])


def _finite(values: NDArray[np.floating]) -> Floats:
    values = values.astype(float, copy=False)
    return values if math.isfinite(values.sum()) else values[np.isfinite(values)]


def _steps(values: Floats) -> Floats:
    return values[1:] - values[:-1]


def head_steps(column: Column) -> Floats:
    return _steps(_finite(column.values[:TREND_SAMPLE]))


def spread(column: Column) -> Floats:
    """Values from all along the column."""
    return _finite(column.values[:: len(column.values) // TREND_SAMPLE + 1])


def rough_step(column: Column) -> float:
    """Roughly, and whatever the gaps and repeats."""
    steps = head_steps(column)
    steps.sort()  # far quicker than np.median, at this size
    if len(steps) and (median := (steps[len(steps) // 2] + steps[(len(steps) - 1) // 2]) / 2) > 0:
        return float(median)
    return float(np.ptp(spread(column))) / len(column.values)


def rises(column: Column) -> bool:
    steps = _steps(spread(column))
    return bool(
        np.count_nonzero(steps > 0) >= max(4 * np.count_nonzero(steps < 0), 1 if len(steps) < 2 else 2)
    )


def is_ramp(column: Column) -> bool:
    """Whether a column that is not named as a clock rises like one."""
    opening = column.values[:64]
    if len(opening) < 3 or np.count_nonzero(opening[1:] < opening[:-1]) > 10:
        return False
    for steps in (head_steps(column), np.diff(spread(column))):
        if np.sum(steps < 0) > len(steps) / 100:
            return False
    return bool(np.sum(steps > 0) > len(steps) / 4) or (
        rises(column) and bool(epoch_tick(first_of(column.values)))
    )


def counts(column: Column) -> bool:
    steps = head_steps(column)
    return bool(len(steps) and np.mean(steps == 1) > 0.5 and not np.any(steps % 1))
