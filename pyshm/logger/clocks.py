"""A steady time for every sample. Arrivals are on the monotonic clock, which never steps."""

import logging
import math
from collections import deque

import numpy as np

from pyshm.logger.decoding import Scans
from pyshm.record import Floats
from pyshm.signal.stream import Block

log = logging.getLogger(__name__)

_LEAST_MARKS, _MOST_MARKS = 8, 120  # one a second
_MOST_AHEAD = 30.0  # s of samples, beyond twice the time that they took to come, which only a recording gives


class StampedClock:
    """Follows the sensor's own timestamps, and takes out the steps of a clock that was set or wrapped.

    A chip's oscillator may be percents off, so the stamps are paced by the computer's crystal: each second's
    promptest arrival marks how far the two have drifted. Samples are held until that is first known.
    """

    _STEP = 0.5  # s
    _SEAMLESS = 0.25  # s within which arrivals must agree that no samples were lost
    _DRIFT = 0.06  # s/s by which the stamps may run slow
    # Stamps are left alone unless they drift by more than a crystal does, and by this many standard errors.
    _CRYSTAL, _ERRORS = 1e-4, 5
    _RECORDING = -0.5  # s/s; stamps that run at over twice real time are a recording's, and are believed

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._shift = 0.0  # added to the stamps
        self._last = math.nan
        self._lag = math.inf  # least recent delay from a sample's stamp to its arrival
        self._arrival = 0.0
        self._in_real_time = False
        self._marks: deque[tuple[float, float]] = deque(maxlen=_MOST_MARKS)  # (lag, stamp)
        self._mark, self._mark_due = (math.inf, 0.0), math.nan
        self._pivot = self._correction = self._drift = 0.0  # see _paced
        self._held: list[Block] = []

    def at(self, arrival: float) -> float:
        """What this clock read at that moment."""
        return float(self._paced(np.array(self._arrival - self._lag))) + arrival - self._arrival

    def stamp(self, scans: Scans, arrival: float) -> list[Block]:
        assert scans.stamps is not None
        self._held.append(Block(self._without_steps(scans.stamps, arrival), scans.data))
        # They go at the drift that is known so far, which joins up with the samples before.
        blocks = self.finish() if len(self._marks) >= _LEAST_MARKS else []
        self._follow_drift(arrival)
        return blocks

    def finish(self) -> list[Block]:
        held, self._held = self._held, []
        return [Block(self._paced(block.times), block.data) for block in held]

    def _paced(self, stamps: Floats) -> Floats:
        return stamps + self._correction + self._drift * (stamps - self._pivot)

    def _without_steps(self, stamps: Floats, arrival: float) -> Floats:
        times = stamps + self._shift
        steps = np.diff(times, prepend=self._last)
        for index in np.flatnonzero(np.abs(steps) > self._STEP + self._period):
            ahead = times[-1] - (arrival - self._lag)
            if steps[index] > 0 and not (self._in_real_time and ahead > self._STEP):
                continue  # time really passed, and samples were lost
            lost = steps[index] - ahead if self._in_real_time else 1.0
            if lost < self._SEAMLESS:
                lost = self._period
            log.warning("the sensor's clock stepped by %+.1f s", steps[index] - lost)
            times[index:] += lost - steps[index]
            self._shift += lost - steps[index]

        lag = min(self._lag + self._DRIFT * min(arrival - self._arrival, 1), arrival - times[-1])
        self._in_real_time = self._lag - lag < self._SEAMLESS
        self._lag, self._arrival, self._last = lag, arrival, times[-1]
        return times

    def _follow_drift(self, arrival: float) -> None:
        self._mark = min(self._mark, (arrival - self._last, self._last))
        if math.isnan(self._mark_due):
            self._mark_due = arrival + 1
        if arrival < self._mark_due:
            return
        self._marks.append(self._mark)
        self._mark, self._mark_due = (math.inf, 0.0), arrival + 1
        if len(self._marks) < _LEAST_MARKS:
            return
        half, marks = len(self._marks) // 2, np.array(self._marks)
        rises, runs = (marks[half:] - marks[:-half]).T
        drifts = rises / np.maximum(runs, self._period)
        drift = float(np.median(drifts))
        error = 2 * float(np.median(np.abs(drifts - drift))) / math.sqrt(half)  # of a median, from the MAD
        self._correction += self._drift * (self._last - self._pivot)
        self._pivot = self._last
        real = drift > self._RECORDING and abs(drift) > max(self._CRYSTAL, self._ERRORS * error)
        self._drift = drift if real else 0.0


class CountedClock:
    """Times for a sensor that gives none, from a line fitted to its count against the arrivals.

    A sample is never early, so the promptest arrival of each second marks the sensor's own clock.
    One that leaves the line means that samples were lost. Samples are held until the next second
    has shown that none were.
    """

    _TOLERANCE, _SCATTERS = 0.015, 6  # a loss exceeds this many seconds, plus this many usual slips

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._marks: deque[tuple[int, float]] = deque(maxlen=_MOST_MARKS)
        self._held: list[np.ndarray] = []
        self._arrivals: list[tuple[int, float]] = []  # of this second
        self._count = self._released = 0
        self._next_time: float | None = None
        self._began = math.inf

    def at(self, arrival: float) -> float:
        return arrival

    def stamp(self, scans: Scans, arrival: float) -> list[Block]:
        self._held.append(scans.data)
        self._count += scans.data.shape[1]
        self._arrivals.append((self._count, arrival))
        self._began = min(self._began, arrival)
        self._refuse_a_recording(_MOST_AHEAD)
        return self._close_second() if arrival - self._arrivals[0][1] >= 1 else []

    def finish(self) -> list[Block]:
        if not self._arrivals:
            return []
        self._refuse_a_recording(2.0)
        return self._close_second()

    def _close_second(self) -> list[Block]:
        """Mark the second, and release the samples up to the mark if none were lost."""
        self._marks.append(min(self._arrivals, key=lambda mark: mark[1] - mark[0] * self._period))
        self._arrivals = []
        if len(self._marks) < _LEAST_MARKS:
            return []

        counts, arrivals = (np.array(self._marks) - (self._released, 0)).T
        slips = np.abs(np.diff(arrivals) - np.median(np.diff(arrivals) / np.diff(counts)) * np.diff(counts))
        if slips.max() > self._TOLERANCE + 2 * self._period + self._SCATTERS * np.median(slips):
            log.warning("the sensor lost samples")
            self._marks.clear()
            self._held, self._released, self._next_time = [], self._count, None
            return []
        period, origin = np.polyfit(counts, arrivals, 1)
        self._period = float(period)
        if self._next_time is None:
            self._next_time = float(origin + period)
        held, count = np.concatenate(self._held, axis=1), int(counts[-1])
        times = self._next_time + self._period * np.arange(count)
        self._held, self._next_time = [held[:, count:]], times[-1] + self._period
        self._released += count
        return [Block(times, held[:, :count])]

    def _refuse_a_recording(self, allowance: float) -> None:
        seconds = self._arrivals[-1][1] - self._began
        if self._next_time is None and self._count * self._period > 2 * seconds + allowance:
            raise ValueError(
                "samples come far faster than sensor.rate; correct it or, for a recording, use --replay -"
            )
