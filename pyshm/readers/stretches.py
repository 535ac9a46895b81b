"""From samples and their stamps to unbroken, even records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm.errors import RecordError
from pyshm.readers.clock import NOMINAL_TOLERANCE
from pyshm.readers.timing import Floats, Indices, even_pace, find_breaks, pace_of, rounding_of
from pyshm.record import Record
from pyshm.signal.resampling import even_out

SHORTEST_STRETCH = 4  # samples

_SLOWEST_RATE = 0.9  # Hz
_MAX_ROUNDING = 1e-5  # a measured rate moves at most this much to become a round number


class GapError(RecordError):
    """Samples are missing. `stretches` holds the unbroken parts, as Records."""

    def __init__(self, message: str, stretches: Callable[[], list[Record]] = list) -> None:
        super().__init__(message)
        self._stretches = stretches

    @cached_property
    def stretches(self) -> list[Record]:
        return self._stretches()


@dataclass
class Samples:
    """Channels with a time for each sample, before anything is assumed about those times."""

    data: NDArray[Any]
    times: Floats
    names: Sequence[str] | None = None
    unit: str | None = None
    fs: float | None = None  # exact, where the times were made from it
    nominal: float | None = None  # as the user gave it
    resumptions: list[tuple[float, datetime]] = field(default_factory=list)  # see Source
    known_breaks: dict[int, str] = field(default_factory=dict)  # index -> what happened before that sample

    @cached_property
    def rounding(self) -> float:
        return 0.0 if self.fs or len(self.times) < 2 else rounding_of(self.times, self.nominal)

    @cached_property
    def breaks(self) -> Indices:
        known = np.array(sorted(self.known_breaks), np.intp)
        if self.fs or len(self.times) < 3 or self._even:
            return known
        return np.union1d(known, find_breaks(self.times, self.rounding, self.nominal))

    @cached_property
    def _even(self) -> Any:
        return even_pace(self.times, self.rounding)

    def whole(self) -> Record:
        """The one record that these samples are, or GapError."""
        if len(self.breaks):
            raise GapError(self._describe_gaps(), self.stretches)
        if len(self.times) < max(2, len(self.data)) or (not self.fs and not self.times[-1] > self.times[0]):
            raise RecordError(f"the file holds too few samples: {len(self.times)}")
        record = self._record(0, len(self.times))
        self._check_rate(record.fs)
        return record

    def stretches(self) -> list[Record]:
        if not len(self.breaks):
            return [self.whole()]
        records = [self._record(first, stop) for first, stop in self._bounds()]
        if records:
            self._check_rate(max(records, key=lambda record: record.data.size).fs)
        return records

    def _bounds(self) -> Iterator[tuple[int, int]]:
        edges = np.concatenate([[0], self.breaks, [len(self.times)]])
        for index in np.flatnonzero(np.diff(edges) >= max(SHORTEST_STRETCH, len(self.data))):
            first, stop = edges[index : index + 2]
            if self.times[stop - 1] > self.times[first]:
                yield first, stop

    def _record(self, first: int, stop: int) -> Record:
        data, times = self.data[:, first:stop], self.times[first:stop]
        fs, offset = self.fs, float(times[0])
        if not fs:
            pace = (stop - first == len(self.times) and self._even) or pace_of(times, self.rounding)
            fs, offset = roundest(1 / pace.step, min(pace.error, _MAX_ROUNDING)), float(pace.first)
            if pace.lateness is not None:
                data = even_out(data, pace.lateness)
        record = Record(np.ascontiguousarray(data), fs, self.names, self.unit, offset=offset)
        return replace(record, start=moment_at(offset, times[0], self.resumptions))

    def _check_rate(self, fs: float) -> None:
        if self.fs:
            return
        if self.nominal and abs(fs / self.nominal - 1) > NOMINAL_TOLERANCE:
            raise RecordError(
                f"the file's own clock gives a sampling rate of {fs:.6g} Hz, not {self.nominal:g} Hz; leave fs out"
            )
        if fs < _SLOWEST_RATE and not self.nominal:
            raise RecordError(f"the rows are {1 / fs:.6g} s apart, too far for a vibration record")

    def _describe_gaps(self) -> str:
        index = int(self.breaks[0])
        if (
            index not in self.known_breaks
            and len(self.breaks) > 1
            and self.times[index] == self.times[index + 1]
        ):
            last = int(self.breaks[1])  # a batch of equal stamps that is short of samples
        else:
            last = min(index, len(self.times) - 1)
        before, after = self.times[max(index - 1, 0)], self.times[last]
        steps = np.diff(self.times[:: max(1, len(self.times) // 100_000)][:2])
        usual = float(np.median(np.diff(self.times[:10_000]))) if len(steps) else 0.0
        if index in self.known_breaks:
            cause = self.known_breaks[index]
        elif after < before:
            cause = f"the clock steps back by {before - after:.6g} s"
        else:
            cause = f"samples are missing, or the rate changes, up to {after:.9g} s"
            cause += f" (a step of {after - before:.4g} s, where {usual:.4g} s is usual)" if usual else ""
        lengths = [self.times[stop - 1] - self.times[first] for first, stop in self._bounds()]
        more = f", the first of {len(self.breaks)}" if len(self.breaks) > 1 else ""
        remedy = (
            f"pyshm.read_stretches gives the {len(lengths)} unbroken stretch(es), the longest {max(lengths):.4g} s"
            if lengths
            else "no unbroken stretch is left"
        )
        return f"gap at {before:.9g} s, after sample {index}{more}: {cause}; {remedy}"


def split_at_gaps(times: ArrayLike, data: ArrayLike) -> list[Record]:
    """The unbroken stretches of (channels, samples) `data`, each at its measured rate, with its `offset`."""
    return Samples(np.atleast_2d(data), np.asarray(times, float)).stretches()


def moment_at(seconds: float, stamp: float, resumptions: Sequence[tuple[float, datetime]]) -> datetime | None:
    """When the clock read `seconds`, in the spell of recording that holds `stamp`."""
    if not resumptions:
        return None
    reading, moment = next((pair for pair in reversed(resumptions) if pair[0] <= stamp), resumptions[0])
    return moment + timedelta(seconds=seconds - reading)


def roundest(rate: float, error: float) -> float:
    """The number with the fewest digits within a relative `error` of `rate`."""
    rounded = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if abs(value - rate) <= (error + 1e-9) * rate)
