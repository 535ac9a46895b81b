"""One unbroken, evenly sampled recording, and the checks on the arrays and batches that stand for one."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import pyshm
from pyshm.errors import RecordError

MAX_CHANNELS = 256

ACCELERATION = "m/s^2"
ANGULAR_RATE = "rad/s"
GYROSCOPE = ("gyro_x", "gyro_y", "gyro_z", "pitch_rate")  # the names of channels in rad/s
_UNIT_SEPARATOR = " | "


# A rate error shifts every frequency by as much; small damage shifts them by a few times this.
RATE_TOLERANCE = 1e-4

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

Channels = str | int | Sequence[str | int]


@dataclass(frozen=True, eq=False, init=False)
class Record:
    """Evenly spaced samples, with what is known about them.

    Attributes:
        data: `(channels, samples)`. A one-dimensional array becomes one channel.
        fs: Sampling rate in Hz.
        channels: A name for each channel; "ch0", "ch1", ... when none were given.
        unit: "m/s^2" for accelerations, None when unknown. See `units` when channels differ.
        start: When the first sample was taken, if known.
        offset: Seconds from the zero of the recording's own clock to the first sample.
    """

    data: NDArray[Any]
    fs: float
    channels: tuple[str, ...]
    unit: str | None
    start: datetime | None
    offset: float

    def __init__(
        self,
        data: ArrayLike,
        fs: float,
        channels: Sequence[str] | None = None,
        unit: str | None = None,
        start: datetime | None = None,
        offset: float = 0.0,
    ) -> None:
        samples = np.atleast_2d(np.asarray(data))
        if samples.ndim != 2 or samples.dtype.kind not in "fiu":
            raise RecordError(
                "a record holds real numbers shaped (channels, samples), "
                f"not {samples.dtype} shaped {samples.shape}"
            )
        if len(samples) > samples.shape[1] > 0:
            raise RecordError(
                f"data shaped {samples.shape} has more channels than samples: "
                "transpose it to (channels, samples)"
            )
        if fs is None or not 0 < fs < math.inf:
            raise RecordError(f"fs must be a positive rate in Hz, not {fs}")
        if isinstance(channels, str):
            channels = [channels]
        names = placeholder_names(len(samples)) if channels is None else tuple(channels)
        if len(names) != len(samples):
            raise RecordError(f"{len(names)} channel names were given for {len(samples)} channels")
        vars(self).update(data=samples, fs=float(fs), channels=names, unit=unit, start=start, offset=offset)

    @property
    def duration(self) -> float:
        """Length in seconds."""
        return float(self.data.shape[1] / self.fs)

    @property
    def named(self) -> bool:
        """Whether the channels have names of their own, rather than their positions."""
        return self.channels != placeholder_names(len(self.channels))

    @property
    def units(self) -> tuple[str | None, ...]:
        """The unit of each channel. Where they differ, `unit` lists them: "N | m/s^2"."""
        parts = (self.unit or "").split(_UNIT_SEPARATOR)
        if len(parts) != len(self.channels):
            return (self.unit,) * len(self.channels)
        return tuple(part or None for part in parts)

    def part(self, first: int, stop: int) -> Record:
        """The samples `first:stop`, with their own start time."""
        first, stop, _ = slice(first, stop).indices(self.data.shape[1])
        seconds = first / self.fs
        start = self.start and self.start + timedelta(seconds=seconds)
        return Record(
            self.data[:, first:stop], self.fs, self.channels, self.unit, start, self.offset + seconds
        )

    def to_sep005(self) -> list[dict[str, Any]]:
        """The record as SDyPy SEP 005 time series: one dict for each channel."""
        start = {"start_timestamp": self.start.isoformat()} if self.start else {}
        return [
            {"data": data, "name": name, "unit_str": unit or "", "fs": self.fs, **start}
            for data, name, unit in zip(self.data, self.channels, self.units, strict=True)
        ]

    @staticmethod
    def from_sep005(series: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Record:
        """`pyshm.read_sep005`: a record from SEP 005 time series."""
        return pyshm.read_sep005(series)


Signal = ArrayLike | Record
Batch = Iterable[Signal]


@dataclass(frozen=True, eq=False)
class Crossing:
    """A vehicle's record of one bridge, with the road before and after the deck.

    Attributes:
        record: Channels are "front" and "rear" (axles); "z", or "x", "y" and "z" (the body, any way up);
            and "pitch_rate", or "gyro_x", "gyro_y" and "gyro_z" (rad/s).
        deck: Seconds into the record at which the front axle enters and leaves, good to a few metres.
        length: Of the deck, in metres.
        speed: In m/s, where it is known better than `deck` tells it.
        wheelbase: In metres, if known.
        direction, vehicle: Crossings that differ in either meet different surfaces, and are kept apart.
    """

    record: Record
    deck: tuple[float, float]
    length: float
    speed: float | None = None
    wheelbase: float | None = None
    direction: str = ""
    vehicle: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.record, Record):
            raise RecordError("a crossing needs a pyshm.Record, which names the channels and knows the rate")
        if np.shape(self.deck) != (2,) or not 0 <= self.deck[0] < self.deck[1] <= self.record.duration:
            raise RecordError(
                f"deck must be (on, off), in seconds from 0 to {self.record.duration:.4g}, not {self.deck!r}"
            )
        for name in ("length", "speed", "wheelbase"):
            value = getattr(self, name)
            if not (value is None and name != "length") and not (
                isinstance(value, Real) and 0 < float(value) < math.inf
            ):
                raise RecordError(f"{name} must be a positive number, in metres and seconds, not {value!r}")
        object.__setattr__(self, "deck", (float(self.deck[0]), float(self.deck[1])))


def joint_unit(units: Sequence[str | None]) -> str | None:
    """`Record.unit` for channels in these units."""
    if len(set(units)) == 1:
        return units[0]
    return _UNIT_SEPARATOR.join(unit or "" for unit in units)


@lru_cache(maxsize=64)
def placeholder_names(count: int) -> tuple[str, ...]:
    return tuple(f"ch{index}" for index in range(count))


def choose_channels(names: Sequence[str], wanted: Channels, numbered: int | None = None) -> tuple[int, ...]:
    """The position in `names` of each wanted name or index. Indices count the first `numbered`, or all."""
    keys = [wanted] if isinstance(wanted, (str, int, np.integer)) else list(wanted)
    chosen = tuple(_position(names, key, len(names) if numbered is None else numbered) for key in keys)
    if not chosen:
        raise RecordError("channels is empty; name at least one, or leave it out")
    if len(set(chosen)) < len(chosen):
        raise RecordError(f"channels {keys} name one channel twice; name each once")
    return chosen


def _position(names: Sequence[str], key: str | int, numbered: int) -> int:
    if isinstance(key, str):
        for scope in (names[:numbered], names):
            found = [index for index, name in enumerate(scope) if name and compact(name) == compact(key)]
            if len(found) == 1:
                return found[0]
    if (index := re.fullmatch(r"(?:ch)?(-?\d+)", str(key))) and -numbered <= int(index[1]) < numbered:
        return int(index[1]) % numbered
    raise RecordError(
        f"there is no single channel {key!r}; choose by position, 0 to {numbered - 1}, "
        f"or by name from {', '.join(filter(None, names))}"
    )


def check_rate(fs: Any) -> float:
    try:
        if 0 < fs < math.inf:
            return float(fs)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"fs must be the sampling rate in Hz, a positive number, not {fs!r}")


def check_count(name: str, value: Any, most: int) -> int:
    if not hasattr(value, "__index__") or not 1 <= value <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def check_same_rate(x: Signal, fs: float) -> None:
    """A Record knows its rate, and is never taken at another."""
    if isinstance(x, Record) and abs(x.fs / fs - 1) > RATE_TOLERANCE:
        raise RecordError(
            f"the record's sampling rate is {x.fs:g} Hz, not the expected {fs:g} Hz; "
            "pass fs=record.fs, or resample it to a model's rate with pyshm.to_rate"
        )


def is_labelled(x: Any) -> bool:
    """Whether `x` is a DataFrame or DataArray of time by channel. A wide DataFrame has a row a channel."""
    if isinstance(x, (np.ndarray, Record)) or getattr(x, "ndim", 0) != 2:
        return False
    return hasattr(x, "dims") or (hasattr(x, "columns") and hasattr(x, "index") and x.shape[0] > x.shape[1])


def from_labelled(x: Any, fs: float | None) -> Any:
    """A DataFrame or DataArray as a Record, at `fs` unless it has times. Anything else is left as it is."""
    return pyshm.read_frame(x, fs) if is_labelled(x) else x


def as_signal(x: Signal, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`x` as a contiguous, aligned, native array shaped (..., samples), copied only if it must be.

    Without a `dtype`, float32 stays float32 and all else becomes float64.
    """
    if is_labelled(x):
        x = pyshm.read_frame(x, assumed_fs=1)
    if isinstance(x, Record):
        x = x.data
    if hasattr(x, "mask") and np.ma.is_masked(x):  # numpy.ma is slow to import
        raise RecordError("the signal has masked samples; pass an unbroken stretch")
    array = np.asarray(x)
    if array.dtype.kind not in "fiu":
        raise RecordError(f"a signal holds real numbers, not {array.dtype.name}; read files with pyshm.read")
    if array.ndim == 0 or array.size == 0:
        raise RecordError(f"a signal is (samples,) or (channels, samples), and not empty; got {array.shape}")
    if array.ndim == 2 and array.shape[0] > array.shape[1] and array.shape[1] <= 64:
        raise RecordError(f"shape {array.shape} looks like (samples, channels); transpose it with .T")
    if dtype is None:
        dtype = np.float32 if array.dtype.char == "f" else np.float64
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned:
        return array
    with np.errstate(over="ignore"):
        return np.array(array, dtype, order="C")


def as_batch(batch: Batch) -> list[Any]:
    """The records of a batch. A bare 2-D array is (records, samples)."""
    if isinstance(batch, list) and batch and isinstance(batch[0], (np.ndarray, Record)):
        return batch
    if isinstance(batch, (str, os.PathLike)):
        raise ValueError("a batch holds arrays or Records, not a path; read each file with pyshm.read")
    shape: Any = getattr(batch, "shape", ())
    if is_labelled(batch) and shape[1] <= 8 < shape[0]:
        raise ValueError("a batch is a sequence of records; pass one table of time by channel as [table]")
    if hasattr(batch, "to_numpy") and len(shape) < 3:
        batch = batch.to_numpy()
    if isinstance(batch, np.ndarray) and batch.ndim == 2 and batch.shape[1] <= 8 < batch.shape[0]:
        raise ValueError(f"shape {batch.shape} looks like (samples, channels); transpose it and pass [x.T]")
    records = [] if not isinstance(batch, Iterable) else list(batch)
    if not isinstance(batch, Iterable) or (records and isinstance(records[0], (int, float, np.number))):
        raise ValueError("a batch is a sequence of records; pass one record as [x]")
    if not records:
        raise ValueError("the batch is empty; pass at least one record")
    return records


@lru_cache(maxsize=4096)
def compact(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())
