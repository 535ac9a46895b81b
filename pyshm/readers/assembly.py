"""From a file's columns to timed channels in their final units."""

from bisect import bisect
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.readers.channels import Selection, choose_channels
from pyshm.readers.clock import NOMINAL_TOLERANCE, read_clock, unwrap
from pyshm.readers.losses import note_losses
from pyshm.readers.roles import find_roles
from pyshm.readers.source import Column, Source
from pyshm.readers.stretches import Samples, roundest
from pyshm.readers.units import conversion
from pyshm.record import Record, joint_unit

_MAX_RATE_ERROR = 5e-4


@dataclass(frozen=True)
class Options:
    """What the user said about the file; see `pyshm.read`."""

    fs: float | None = None
    channels: Selection = None
    unit: str | None = None
    time_unit: str | float | None = None


def assemble(source: Source, options: Options) -> Samples:
    roles = find_roles(source.columns, by_shape=not source.only_channels)
    channels = choose_channels(roles.others, options.channels, source.only_channels)
    data, unit = _stack(channels, options.unit)
    count = data.shape[1]
    clocks = _own_clocks(source.columns, [c for c in roles.clocks if len(c.values) == count], channels)
    clock = read_clock(clocks, options.fs or channels[0].fs, options.time_unit)
    counts = _unwrapped(roles.counter) if roles.counter and len(roles.counter.values) == count else None
    if clock:
        times, fs = clock.seconds, None
    else:
        fs = _stated_rate(channels[0], options.fs)
        times = np.arange(count, dtype=float) if counts is None else counts - np.nanmin(counts)
        times /= fs
    names = tuple(column.name for column in channels)
    samples = Samples(data, times, names, unit, fs, options.fs)
    note_losses(samples, counts)
    _date(samples, source, clock.origin if clock else next((c.origin for c in clocks), None))
    return samples


def adapt(record: Record, options: Options) -> Record:
    """A saved record with the user's options applied. Nothing about it needs working out."""
    columns = [
        Column(values, name if record.named else "", unit, record.fs)
        for values, name, unit in zip(record.data, record.channels, record.units, strict=True)
    ]
    _stated_rate(columns[0], options.fs)
    names = record.channels
    if options.channels is not None:
        columns = choose_channels(columns, options.channels, only_channels=True)
        names = tuple(column.name for column in columns)
    elif options.unit is None:
        return record
    data, unit = _stack(columns, options.unit)
    return replace(record, data=data, channels=names, unit=unit)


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
    """The rows without a copy, if they lie one after another and make up most of a table."""
    table = rows[0].base
    if not isinstance(table, np.ndarray) or table.dtype != dtype:
        return None
    if table.ndim == 1 and table.size == len(rows) * len(rows[0]):  # np.load reshapes a flat array
        table = table.reshape(len(rows), -1)
    if table.shape[1:] != rows[0].shape:
        return None
    first = (rows[0].ctypes.data - table.ctypes.data) // max(table[0].nbytes, 1)
    view = table[first : first + len(rows)]
    places = [(row.ctypes.data, row.strides) for row in rows]
    same = places == [(row.ctypes.data, row.strides) for row in view]
    return view if same and 2 * len(rows) >= len(table) and view.flags.carray else None


def _stated_rate(column: Column, given: float | None) -> float:
    """The rate of a file that has no clock."""
    if not column.fs:
        if not given:
            raise RecordError("the file states no sampling rate and has no time column; give fs (--fs)")
        return given
    if given and abs(given / column.fs - 1) <= column.fs_rounding + 1e-9:
        return given
    if given and abs(given / column.fs - 1) > NOMINAL_TOLERANCE:
        raise RecordError(
            f"the file states a sampling rate of {column.fs:.6g} Hz, not {given:g} Hz; leave fs out"
        )
    fs = roundest(column.fs, column.fs_rounding) if column.fs_rounding else column.fs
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
    return own[:1]


def _unwrapped(counter: Column) -> NDArray[np.float64]:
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
