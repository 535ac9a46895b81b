"""Cuts a bridge's samples into records: when it vibrates, or end to end, and by the schedule."""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from pyshm.dataset.recordings import Windowing, window_samples
from pyshm.errors import RecordError
from pyshm.logger.config import FixedConfig
from pyshm.logger.feed import FeedEvent, Outage
from pyshm.model.monitor_model import MonitorModel
from pyshm.model.monitor_sections import Method
from pyshm.readers.dates import DAY, posix
from pyshm.record import Record
from pyshm.signal.resampling import fault_of
from pyshm.signal.stream import Block, SampleBuffer, Timing, between, refuse_spoiled

_USUAL_RATIO = 4.0
_FRAME_SECONDS = 0.25
_QUIET_FRAMES = 1200  # remembered, to tell what quiet is
_QUIET_SHARE = 0.1  # of them are taken to be quiet
_STUCK_FRAMES = 240
_SPARE = 1.006  # times a length: `window_samples` rounds the rate by up to 0.5%


class CuttingPlan(NamedTuple):
    window: float | None  # s that every record lasts; None if it ends with the vibration
    shortest: float  # s
    triggered: bool  # otherwise windows follow one another, loud or not

    @classmethod
    def of(cls, settings: FixedConfig, model: MonitorModel | None) -> "CuttingPlan":
        """As the model's baseline was cut, since shorter records are refused or measured less well."""
        window, shortest, in_windows = None, 0.0, bool(settings.every)
        if model and model.tracker:
            window = Windowing.from_sections(model.file.sections()).window
            modes, fs = model.tracker.modes, model.tracker.sensor.fs
            shortest = max(model.record_seconds or 0, _SPARE * modes.shortest / fs)
            in_windows |= bool(window) or modes.method != Method.FREE_DECAY
        if in_windows:
            window = window or max(min(settings.longest, settings.duration or math.inf), shortest)
        if window and settings.duration and settings.duration < window:
            raise ValueError(f"fixed.duration must be at least {window:.4g} s, as the model's records are")
        return cls(window, shortest, not in_windows or bool(settings.level or settings.ratio))


class TriggeredEvent(NamedTuple):
    """A record and any fault in some of its channels, or the reason why this event has none."""

    time: datetime | None
    record: Record | None
    reason: str = ""


class _Frame(NamedTuple):
    first: float  # s, the time of its first sample
    last: float
    level: float  # m/s² rms, over the channels that are finite


class Trigger:
    """`felt` is told each frame's level and the level that begins a record, while the schedule is on."""

    def __init__(
        self,
        settings: FixedConfig,
        channels: Sequence[str] | None,
        unit: str | None,
        model: MonitorModel | None = None,
        felt: Callable[[float, float], None] = lambda level, trigger: None,
    ) -> None:
        self._settings, self._plan, self._felt = settings, CuttingPlan.of(settings, model), felt
        window, shortest, _ = self._plan
        self._shortest = _SPARE * window if window else shortest
        self._longest = self._shortest if window else max(settings.longest, shortest)
        self._samples = SampleBuffer(self._longest + 2, channels, unit)
        self._timing = Timing(0.0, None)
        self._levels: deque[float] = deque()
        self._ranked: list[float] = []  # the same, in rising order
        self._rest: Block | None = None  # less than a frame
        self._start: float | None = None  # of the record under way
        self._loud_until = 0.0
        self._still_frames = 0
        self._free_from = -np.inf  # records share no samples

    def run(self, events: Iterable[FeedEvent]) -> Iterator[TriggeredEvent]:
        for event in events:
            if isinstance(event, Timing):
                self._timing = event
            elif isinstance(event, Outage):
                yield TriggeredEvent(self._timing.date(event.time), None, event.reason)
            elif isinstance(event, Block):
                self._samples.add(event)
                self._free_from = event.times[0] if self._free_from == -np.inf else self._free_from
                for frame in self._frames(event):
                    yield from self._follow(frame)
        if self._start is not None and self._plan.triggered:
            yield TriggeredEvent(
                self._timing.date(self._start), None, "the samples ended before the record did"
            )

    def _frames(self, block: Block) -> Iterator[_Frame]:
        if self._rest:
            block = Block(np.append(self._rest.times, block.times), np.hstack([self._rest.data, block.data]))
        *firsts, stop, end = block.edges(_FRAME_SECONDS)
        self._rest, data = block.part(stop, end), block.data[:, :stop]
        if not firsts:
            return
        counts = np.diff([*firsts, stop])
        # Taken from each frame's first sample, a stuck sensor's level is exactly zero, with no rounding.
        moved = data - np.repeat(data[:, firsts], counts, axis=1)
        means, squares = (np.add.reduceat(x, firsts, axis=1) / counts for x in (moved, np.square(moved)))
        levels = np.sqrt(np.nansum(squares - means**2, axis=0))
        begins, ends = block.times[firsts].tolist(), block.times[firsts + counts - 1].tolist()
        yield from map(_Frame, begins, ends, levels.tolist())

    def _follow(self, frame: _Frame) -> Iterator[TriggeredEvent]:
        settings, (first, now, level) = self._settings, frame
        threshold, (opening, closing) = self._threshold(), self._period(now)
        if now < closing and threshold < math.inf:
            self._felt(level, threshold)
        if level > threshold or not self._plan.triggered:
            self._loud_until = now
            reach = settings.before if self._plan.triggered else self._longest
            start = max(first - reach, self._free_from, opening)
            if self._start is None and start + self._shortest / 2 < closing:
                self._start = start
        self._still_frames = 0 if level > 0 else self._still_frames + 1
        if level > 0:
            self._remember(level)
        elif self._still_frames == _STUCK_FRAMES:  # or a dead sensor would pass for a quiet bridge
            yield TriggeredEvent(
                self._timing.date(now), None, "the samples have not changed for a minute: is the sensor dead?"
            )
        if self._start is not None:
            end = max(self._loud_until + settings.after, self._start + self._shortest)
            if now >= (end := min(end, self._start + self._longest)):
                event = self._event(self._start, end)
                self._start, record = None, event.record
                self._free_from = record.offset + record.duration if record else max(end, first)
                yield event

    def _remember(self, level: float) -> None:
        self._levels.append(level)
        insort(self._ranked, level)
        if len(self._levels) > _QUIET_FRAMES:
            del self._ranked[bisect_left(self._ranked, self._levels.popleft())]

    def _period(self, now: float) -> tuple[float, float]:
        """When the schedule last came on, and when it goes off. It counts from midnight, UTC."""
        every, duration = self._settings.every, self._settings.duration
        if not (every and duration):
            return -math.inf, math.inf
        date = self._timing.date(now)
        opening = now - (posix(date) if date else now) % DAY % every
        return opening, opening + duration

    def _threshold(self) -> float:
        if not self._plan.triggered:
            return 0.0
        if self._settings.level:
            return self._settings.level
        if not self._levels:
            return np.inf
        quiet = self._ranked[int(_QUIET_SHARE * len(self._levels))]
        return (self._settings.ratio or _USUAL_RATIO) * quiet

    def _event(self, start: float, end: float) -> TriggeredEvent:
        try:
            record = between(self._samples.unbroken(start, end), start, end)
        except RecordError as error:
            return TriggeredEvent(self._timing.date(start), None, str(error))
        if window := self._plan.window:
            record = record.part(0, window_samples(window, record.fs))
        time = self._timing.date(record.offset)
        record = replace(record, start=time)
        try:
            refuse_spoiled(record)
        except RecordError as error:  # the monitor may judge on the other channels
            return TriggeredEvent(time, None if all(map(fault_of, record.data)) else record, str(error))
        return TriggeredEvent(time, record)
