"""One unbroken, evenly sampled recording."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm.errors import RecordError

ACCELERATION = "m/s^2"
_UNIT_SEPARATOR = " | "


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
        return replace(
            self,
            data=self.data[:, first:stop],
            start=self.start and self.start + timedelta(seconds=seconds),
            offset=self.offset + seconds,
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
        """A record from SEP 005 time series, with units and time treated as `read` treats them."""
        from pyshm.readers.sep005 import from_sep005

        return from_sep005(series)


def joint_unit(units: Sequence[str | None]) -> str | None:
    """`Record.unit` for channels in these units."""
    if len(set(units)) == 1:
        return units[0]
    return _UNIT_SEPARATOR.join(unit or "" for unit in units)


def placeholder_names(count: int) -> tuple[str, ...]:
    return tuple(f"ch{index}" for index in range(count))
