"""From samples and their stamps to unbroken, even records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm.errors import RecordError
from pyshm.readers.clock import NOMINAL_TOLERANCE, SLOWEST_RATE
from pyshm.readers.gaps import Indices, find_breaks
from pyshm.readers.timing import SAMPLE, Floats, Pace, are_regular, even_pace, pace_of, rounding_of
from pyshm.record import Record
from pyshm.signal.jitter import even_out

SHORTEST_STRETCH = 4  # samples

_DISORDER = "the time stamps do not rise; sort the rows by time"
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
    fs: float | None = None  # where the times were made from it
    nominal: float | None = None  # the rate that the user gave
    resumptions: list[tuple[float, datetime]] = field(default_factory=list)  # as in Source
    known_breaks: dict[int, str] = field(default_factory=dict)  # what happened just before these samples

    def whole(self) -> Record:
        """The one record that these samples are, or GapError."""
        if len(self.times) < max(2, len(self.data)):
            raise RecordError(f"the file holds too few samples: {len(self.times)}")
        if len(self._breaks):
            raise GapError(self._describe_gaps(), self.stretches)
        if not self.times[-1] > self.times[0]:
            raise RecordError(_DISORDER)
        return self._checked(self._record(0, len(self.times), self._even_pace))

    def stretches(self) -> list[Record]:
        if len(self.times) >= 2 and not len(self._breaks):
            return [self.whole()]
        records = [self._record(first, stop) for first, stop in self._bounds()]
        if records:
            self._checked(max(records, key=lambda record: record.data.size))
        return records

    @cached_property
    def _rounding(self) -> float:
        return rounding_of(self.times, self.data, self.nominal)

    @cached_property
    def _even_pace(self) -> Pace | None:
        return None if self.fs else even_pace(self.times, self._rounding)

    @cached_property
    def _breaks(self) -> Indices:
        known = np.array(sorted(self.known_breaks), np.intp)
        if self.fs or len(self.times) < 3 or self._even_pace:
            return known
        return np.union1d(known, find_breaks(self.times, self._rounding, self.nominal))

    def _bounds(self) -> Indices:
        """A row of (first, stop) for each stretch that is long enough to be a record."""
        edges = np.concatenate([[0], self._breaks, [len(self.times)]])
        bounds = np.column_stack([edges[:-1], edges[1:]])[
            np.diff(edges) >= max(SHORTEST_STRETCH, len(self.data))
        ]
        return bounds[self.times[bounds[:, 1] - 1] > self.times[bounds[:, 0]]]

    def _record(self, first: int, stop: int, pace: Pace | None = None) -> Record:
        data, times = self.data[:, first:stop], self.times[first:stop]
        fs, offset = self.fs, float(times[0])
        if not fs:
            pace = pace or pace_of(times, self._rounding)
            if not pace.step > 0:
                raise RecordError(_DISORDER)
            fs, offset = roundest(1 / pace.step, min(pace.error, _MAX_ROUNDING)), float(pace.first)
            if self.nominal and abs(self.nominal * pace.step - 1) <= pace.error:
                fs = self.nominal  # the clock is too coarse to know better
            if pace.lateness is not None:
                data = even_out(data, pace.lateness)
        start = None
        if self.resumptions:
            begun = [pair for pair in self.resumptions if pair[0] <= times[0]]
            reading, moment = begun[-1] if begun else self.resumptions[0]
            start = moment + timedelta(seconds=offset - reading)
        return Record(np.ascontiguousarray(data), fs, self.names, self.unit, start, offset)

    def _checked(self, record: Record) -> Record:
        if self.nominal and abs(record.fs / self.nominal - 1) > NOMINAL_TOLERANCE:
            raise RecordError(
                f"the file's own sampling rate is {record.fs:.6g} Hz, not {self.nominal:g} Hz; leave fs out"
            )
        if record.fs < SLOWEST_RATE and not self.nominal:
            raise RecordError(
                f"the rows are {1 / record.fs:.6g} s apart, too far for a vibration record; if the time "
                "column is in another unit, give time_unit (--time-unit)"
            )
        return record

    def _describe_gaps(self) -> str:
        times, breaks, index = self.times, self._breaks, int(self._breaks[0])
        place = f"gap after sample {index}, at {times[index - 1]:.9g} s" if index else "gap at the start"
        if len(breaks) > 1:
            place += f", the first of {len(breaks)}"
        lengths = np.diff(times[self._bounds() - np.arange(2)])
        remedy = "no unbroken stretch is left"
        if len(lengths):
            remedy = (
                f"pyshm.read_stretches gives the {len(lengths)} unbroken, the longest {lengths.max():.4g} s"
            )
        if len(breaks) >= 8 and not self.known_breaks and not self.nominal and are_regular(breaks):
            remedy += (
                "; if nothing was lost and the stamps are only coarse or batched, give the true fs (--fs)"
            )
        return f"{place}: {self.known_breaks.get(index) or self._describe_step(index)}; {remedy}"

    def _describe_step(self, index: int) -> str:
        times = self.times
        usual = np.median(
            np.diff(times[max(index - SAMPLE, 0) : index + 1][-100:] if index > 9 else times[:SAMPLE])
        )
        step = times[index] - times[index - 1]
        if step < 0:
            return f"the clock steps back by {-step:.6g} s"
        if not usual or times[index] == times[min(index + 1, len(times) - 1)]:
            return "too few samples share the next time stamp, so some are missing"
        return f"the next step is {step:.4g} s, not {usual:.4g} s, so samples are missing or the rate changes"


def split_at_gaps(times: ArrayLike, data: ArrayLike) -> list[Record]:
    """The unbroken stretches of (channels, samples) `data`, each at its measured rate, with its `offset`."""
    return Samples(np.atleast_2d(data), np.asarray(times, float)).stretches()


def roundest(rate: float, error: float) -> float:
    """The number with the fewest digits within a relative `error` of `rate`."""
    rounded = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if abs(value - rate) <= (error + 1e-9) * rate)
