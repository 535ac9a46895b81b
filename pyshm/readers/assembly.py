"""From a file's columns to timed channels in their final units."""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.readers import headers
from pyshm.readers.clock import TREND_SAMPLE, Roles, find_roles, read_clock, unwrap
from pyshm.readers.source import NO_NUMBERS, OTHER_SENSOR, Column, Source
from pyshm.readers.units import angular_rate_factor, conversion
from pyshm.record import (
    ANGULAR_RATE,
    GYROSCOPE,
    Channels,
    Floats,
    Record,
    check_rate,
    choose_channels,
    compact,
    joint_unit,
)
from pyshm.signal.stretches import Samples, note_losses, roundest
from pyshm.signal.timestamps import NOMINAL_TOLERANCE

_MAX_RATE_ERROR = 5e-4
_WRAPPED_COLUMNS = 4  # or more; strong-motion formats have 5 to 10
_FASTEST_TURN = 2.0  # rad/s; no road vehicle turns faster, and in deg/s any corner or bump does

_DERIVED = "it is a flag, or is derived from the other columns"
_PROCESSED = "it is another form of the measured acceleration"
_NO_ACCELERATION = "other columns are accelerations by name or unit, and it is not"


class NoRateError(RecordError):
    """Only the user can say how fast the samples were taken."""


@dataclass(frozen=True)
class Options:
    """What the user said about the file; see `pyshm.read`."""

    fs: float | None = None
    channels: Channels | None = None
    unit: str | None = None
    time_unit: str | float | None = None

    def __post_init__(self) -> None:
        if self.fs is not None:
            object.__setattr__(self, "fs", check_rate(self.fs))


def assemble(source: Source, options: Options) -> Samples:
    roles = find_roles(source.columns, by_shape=not source.only_channels)
    for column in roles.others:
        if not column.unit and not headers.is_other_sensor(column.name):
            column.unit = source.unit
    channels = channel_columns(roles.others, options.channels, source.only_channels)
    if not source.only_channels and not roles.clocks and options.channels is None:
        _refuse_wrapped(roles.others)
    for number, column in enumerate(source.columns, 1):
        if not any(channel.values is column.values for channel in channels):
            why = column.left_out or "it was not chosen"
            source.left_out[column.name or f"column {number}"] = (
                why if column in roles.others else "it is a clock or a counter"
            )
    return _timed(source, roles, channels, options)


def _refuse_wrapped(columns: list[Column]) -> None:
    """One series that runs along the rows moves least from the end of a row to the start of the next."""
    if len(columns) < _WRAPPED_COLUMNS or any(column.name for column in columns):
        return
    rows = np.array([column.values[:TREND_SAMPLE] for column in columns], float).T[:-1]
    along, onward, down = np.diff(rows), rows[1:, 0] - rows[:-1, -1], np.diff(rows, axis=0)
    if (
        len(rows) >= 20
        and max(np.mean(along**2), np.mean(onward**2)) < 0.4 * np.mean(down[:, [0, -1]] ** 2, axis=0).min()
    ):
        raise RecordError(
            f"the {len(columns)} columns look like one series wrapped over rows; save it as one column, "
            "or if they are separate sensors, name them in a header"
        )


def _timed(source: Source, roles: Roles, channels: list[Column], options: Options) -> Samples:
    channels = _overlap(channels)
    data, unit = _stack(channels, options.unit)
    count, first = data.shape[1], channels[0]
    if first.times is None:
        clocks = _own_clocks(source.columns, [c for c in roles.clocks if len(c.values) == count], channels)
    else:
        clocks = [Column(first.times, "time", "s")]
    clock = read_clock(clocks, options.fs or first.fs, options.time_unit)
    counts = _unwrapped(roles.counter) if roles.counter and len(roles.counter.values) == count else None
    if clock:
        times, fs = clock.seconds, None
    else:
        fs = _stated_rate(first, options.fs)
        times = np.arange(count, dtype=float) if counts is None else counts - np.nanmin(counts)
        times /= fs
        times += first.delay
    names = tuple(column.name for column in channels)
    samples = Samples(data, times, names, unit, fs, options.fs)
    note_losses(samples, counts)
    origin = clock.origin if clock else next((c.origin for c in clocks), None)
    _date(samples, source, origin or (source.start if first.delay else None))
    return samples


def assemble_gyroscope(source: Source, options: Options) -> Samples:
    """The rates of turn among a table's columns, in rad/s."""
    axes = {headers.gyroscope_axis(column.name, column.unit): column for column in reversed(source.columns)}
    rates = []
    for axis, name in zip("xyz", GYROSCOPE, strict=False):
        if rate := axes.get(axis):
            factor = angular_rate_factor(rate.unit)
            if not factor and (rate.unit or np.nanpercentile(np.abs(rate.values), 99) > _FASTEST_TURN):
                raise RecordError(f"the unit of {name} is unknown; put (rad/s) or (deg/s) in its header")
            rate.values = rate.values * (factor or 1)
            rates.append(replace(rate, name=name, unit=ANGULAR_RATE))
    return _timed(source, find_roles(source.columns), rates, options)


def adapt(record: Record, options: Options) -> Record:
    """A saved record with the user's options applied. Nothing about it needs working out."""
    columns = [
        Column(values, name if record.named else "", unit, record.fs)
        for values, name, unit in zip(record.data, record.channels, record.units, strict=True)
    ]
    _stated_rate(columns[0], options.fs)
    names = record.channels
    if options.channels is not None:
        columns = channel_columns(columns, options.channels, only_channels=True)
        names = tuple(column.name for column in columns)
    elif options.unit is None:
        return record
    data, unit = _stack(columns, options.unit)
    return replace(record, data=data, channels=names, unit=unit)


def _overlap(channels: list[Column]) -> list[Column]:
    """The span that all cover, where some began later or were cut off."""
    fs, times = channels[0].fs, channels[0].times
    if not all(column.times is times or np.array_equal(column.times, times) for column in channels):  # type: ignore[arg-type]
        raise RecordError(
            "the channels were sampled at different times; choose some with channels (--channels)"
        )
    spans = {(column.delay, len(column.values)) for column in channels}
    if len(spans) == 1 or not fs or any(column.fs != fs for column in channels):
        return channels
    delay = max(spans)[0]
    count = min(length - round((delay - own) * fs) for own, length in spans)
    if 2 * count < max(length for _, length in spans):
        raise RecordError("the channels cover different times; choose some with channels (--channels)")
    return [
        replace(c, values=c.values[round((delay - c.delay) * fs) :][:count], delay=delay) for c in channels
    ]


def _stack(channels: list[Column], given: str | None) -> tuple[NDArray[Any], str | None]:
    if len({(len(column.values), column.fs) for column in channels}) > 1:
        found = ", ".join(
            f"{column.name} ({len(column.values)} at {column.fs or '?'} Hz)" for column in channels
        )
        raise RecordError(
            f"the channels differ in length or rate: {found}; choose some with channels (--channels)"
        )
    dtype = np.result_type(np.float32, *{column.values.dtype for column in channels})
    factors, units = zip(*(conversion(column.unit, given) for column in channels), strict=True)
    data = _shared_rows([column.values for column in channels], dtype)
    if data is None:
        data = np.array([column.values for column in channels], dtype)
    if set(factors) != {1}:
        data *= np.array(factors, dtype)[:, np.newaxis]
    return data, joint_unit(units)


def _shared_rows(rows: list[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """The rows without a copy, if they lie one after another and make up much of an array."""
    first, whole = rows[0], rows[0].base
    if not isinstance(whole, np.ndarray) or whole.dtype != dtype or not whole.flags.carray:
        return None
    size, start = len(rows) * first.size, first.ctypes.data
    for index, row in enumerate(rows):
        if (
            row.base is not whole
            or not row.flags.c_contiguous
            or row.ctypes.data != start + index * row.nbytes
        ):
            return None
    at = (start - whole.ctypes.data) // dtype.itemsize
    return whole.reshape(-1)[at : at + size].reshape(len(rows), -1) if 3 * size >= whole.size else None


def _stated_rate(column: Column, given: float | None) -> float:
    """The rate of a file that has no clock."""
    if not column.fs:
        if not given:
            table = "; or, if it is a table of frequencies, add a header row such as f1,f2" * (
                not column.name.strip("ch0123456789") and bool(np.nanmin(column.values) >= 0)
            )
            raise NoRateError(
                f"the file states no sampling rate and has no time column; give fs (--fs){table}"
            )
        return given
    if given and abs(given / column.fs - 1) <= column.fs_rounding + 1e-9:
        return given
    if given and abs(given / column.fs - 1) > NOMINAL_TOLERANCE:
        raise RecordError(
            f"the file states a sampling rate of {column.fs:.6g} Hz, not {given:g} Hz; leave fs out"
        )
    fs = roundest(column.fs, column.fs_rounding)
    if column.fs_rounding > _MAX_RATE_ERROR and fs != float(f"{fs:.3g}"):
        raise RecordError(
            f"the file states its time step so roughly that the rate is anywhere from "
            f"{column.fs * (1 - column.fs_rounding):.5g} to {column.fs * (1 + column.fs_rounding):.5g} Hz; "
            "give the exact rate as fs (--fs)"
        )
    return fs


def _own_clocks(columns: list[Column], clocks: list[Column], channels: list[Column]) -> list[Column]:
    """In a table of time, channel, time, channel, each channel has the clock on its left."""
    places = sorted(columns.index(clock) for clock in clocks if not clock.stamped)
    if len(places) < 2 or 1 in np.diff([*places, len(columns)]):
        return clocks
    at = [next(i for i, c in enumerate(columns) if c.values is channel.values) for channel in channels]
    own = [columns[places[max(bisect(places, place) - 1, 0)]] for place in at]
    if not all(np.array_equal(clock.values, own[0].values, equal_nan=True) for clock in own):
        raise RecordError("the channels have different time columns; choose some with channels (--channels)")
    return own[:1] + [clock for clock in clocks if clock.stamped]


def _unwrapped(counter: Column) -> Floats:
    values = counter.values.astype(float, copy=False)
    period = np.nanmax(values) - np.nanmin(values) + 1
    return unwrap(values, period) if period in (2**8, 2**16, 2**24, 2**32) else values


def _date(samples: Samples, source: Source, origin: datetime | None) -> None:
    if origin:
        samples.resumptions = [(0.0, origin)]
    elif source.start:
        samples.resumptions = [(float(samples.times[0]), source.start)]
    else:
        samples.resumptions = source.resumptions
        for reading, moment in source.resumptions[1:]:
            if 0 < (index := int(np.searchsorted(samples.times, reading))) < len(samples.times):
                samples.known_breaks[index] = f"the recording was paused until {moment:%Y-%m-%d %H:%M:%S} UTC"


def channel_columns(columns: list[Column], wanted: Channels | None, only_channels: bool) -> list[Column]:
    """The channels among `columns`, which hold no clock or counter, under their final names."""
    if not columns:
        raise RecordError("the file holds times or counts, but no samples")
    usual = _instrument_channels(columns) if only_channels else _table_channels(columns)
    names = dict(zip(usual, _names(usual), strict=True))
    if set(names.values()) <= set("xyz"):
        usual.sort(key=names.__getitem__)
    unnamed = not any(names.values())
    names = {column: names[column] or f"ch{position}" for position, column in enumerate(usual)}
    if wanted is not None:
        keys = [wanted] if isinstance(wanted, (str, int, np.integer)) else list(wanted)
        if unnamed and len(keys) == len(usual) and not any(map(_is_position, keys)):
            names = {column: str(key) for column, key in zip(usual, keys, strict=True)}
        offered = usual + [column for column in columns if column not in names]
        headed = [names.get(column, column.name) for column in offered]
        keys = [_as_headed(key, offered, headed) for key in keys]
        usual = [offered[index] for index in choose_channels(headed, keys, numbered=len(usual))]
    return [Column(**{**vars(column), "name": names.get(column, column.name)}) for column in usual]


def _is_acceleration(column: Column) -> bool:
    return headers.is_acceleration(column.name, column.unit)


def _narrow(columns: list[Column], keep: Callable[[Column], object], why_not: str) -> list[Column]:
    """Those to keep, unless that is none. The others are marked."""
    kept = [column for column in columns if keep(column)] or list(columns)
    for column in set(columns).difference(kept):
        column.left_out = column.left_out or why_not
    return kept


def _has_values(column: Column) -> bool:
    return any(map(math.isfinite, column.values[:1])) or bool(np.isfinite(column.values).any())


def _table_channels(columns: list[Column]) -> list[Column]:
    """The columns that are most surely an accelerometer's own."""
    columns = _narrow(columns, lambda column: not column.left_out, "")
    if any(column.name or column.unit for column in columns):
        columns = _narrow(columns, lambda c: not headers.is_other_sensor(c.name, c.unit), OTHER_SENSOR)
        columns = _narrow(columns, lambda c: not headers.is_derived(c.name, c.unit), _DERIVED)
        columns = _narrow(columns, _is_acceleration, _NO_ACCELERATION)
        columns = _narrow(columns, lambda column: not headers.is_processed(column.name), _PROCESSED)
        columns = _narrow(columns, lambda column: column.name.startswith("gF"), _PROCESSED)  # the app's "ax"
        if not any(map(_is_acceleration, columns)) and {headers.axis(c.name) for c in columns} >= set("xyz"):
            columns = _narrow(columns, lambda column: headers.axis(column.name), "it is none of x, y and z")
    columns = _narrow(columns, lambda column: headers.axis(column.name) or _has_values(column), NO_NUMBERS)
    return _narrow(columns, lambda column: not _is_magnitude(column, columns), _DERIVED)


def _instrument_channels(columns: list[Column]) -> list[Column]:
    columns = _narrow(columns, _has_values, NO_NUMBERS)
    alike = len({column.fs or len(column.values) for column in columns}) == 1
    return _narrow(columns, lambda column: alike or _is_acceleration(column), _NO_ACCELERATION)


def _is_magnitude(column: Column, columns: list[Column]) -> bool:
    if len(columns) != 4 or len({len(other.values) for other in columns}) > 1:
        return False
    axes = np.array([other.values[:100] for other in columns if other is not column], float)
    values = column.values[:100].astype(float)
    # A tolerance relative to the variation, since a level axis is itself close to the magnitude.
    return bool(np.abs(np.hypot.reduce(axes) - values).max() < 0.02 * values.std()) and not headers.axis(
        column.name
    )


def _names(columns: list[Column]) -> list[str]:
    axes = [headers.axis(column.name) for column in columns]
    if None not in axes and len(set(axes)) == len(axes):
        return [str(axis) for axis in axes]
    return [column.name for column in columns]


def _is_position(key: str | int) -> bool:
    return str(key).removeprefix("ch").isdecimal()


def _as_headed(key: str | int, columns: list[Column], names: list[str]) -> str | int:
    """A channel may also be asked for as its file heads it: "Accel Z (g)" for "z"."""
    if not isinstance(key, str) or compact(key) in map(compact, names):
        return key
    spellings = compact(key), compact(headers.split_unit(key)[0])
    found = [name for name, column in zip(names, columns, strict=True) if compact(column.name) in spellings]
    return found[0] if len(found) == 1 else key
