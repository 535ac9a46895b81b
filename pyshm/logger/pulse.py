"""Counts what the logger sees, and writes its heartbeat."""

import logging
import math
import shutil
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone

from pyshm.dataset.heartbeats import HEARTBEAT, Heartbeat, Tally, read_heartbeat
from pyshm.errors import RecordError
from pyshm.files import write_atomically
from pyshm.logger.config import Config
from pyshm.logger.feed import FeedEvent, Tick
from pyshm.logger.journal import JournalLine
from pyshm.readers.dates import DAY
from pyshm.signal.stream import Block, Fix, Timing

log = logging.getLogger(__name__)

_FIRST_BEAT, _BETWEEN_BEATS = 20.0, 60.0  # s; the sensor's clock has settled by the first
_MISSING = 15.0  # s without samples, or between two fixes, that count as having none
_LEAST_SHARE = 0.5  # of the running time, for which samples and fixes must come
_LONGEST_QUIET = DAY  # a bridge that shows no traffic for longer has the wrong trigger
_WALKING = 1.0  # m/s; below it, a receiver's speed may be noise


class Pulse:
    def __init__(self, config: Config) -> None:
        self._config, self._path = config, config.output / HEARTBEAT
        try:
            self._beat = read_heartbeat(self._path)
        except (RecordError, OSError):
            self._beat = Heartbeat(None, "", None, None, 0.0, False, "", Tally())
        self._beat.name = config.vehicle.name if config.vehicle else ""
        self._timing = Timing(0.0)
        self._tick: Tick | None = None  # the latest; a replay has none
        self._sampled_until: float | None = None
        self._fix_time = -math.inf
        self._without_samples = 0.0  # s
        self._due_in = _FIRST_BEAT

    def counting(self, events: Iterable[FeedEvent]) -> Iterator[FeedEvent]:
        for event in events:
            seen = self._beat.seen
            if isinstance(event, Block):
                seconds = len(event.times) / self._config.sensor.rate
                seen.sampled += seconds
                seen.running += 0 if self._tick else seconds
                self._sampled_until, self._without_samples = float(event.times[-1]), 0.0
            elif isinstance(event, Fix):
                if 0 < (seconds := event.time - self._fix_time) < _MISSING:
                    seen.located += seconds
                    seen.driven += seconds * event.speed if event.speed > _WALKING else 0
                self._fix_time = event.time
            elif isinstance(event, Timing):
                self._timing = event
            elif isinstance(event, Tick):
                self._tick = event
                seen.running += event.seconds
                self._without_samples += event.seconds
                self._due_in -= event.seconds
                if self._due_in <= 0:
                    self.write()
            yield event

    def felt(self, level: float, trigger: float) -> None:
        seen = self._beat.seen
        seen.loudest, seen.trigger = max(seen.loudest, level), trigger

    def count(self, entry: JournalLine) -> JournalLine:
        if entry.get("file"):
            self._beat.last_record = entry["time"] and datetime.fromisoformat(entry["time"])
            self._beat.seen = Tally()
        else:
            self._beat.seen.lost += 1
            self._beat.seen.loss = entry.get("unsaved") or entry["rejected"]
        self._due_in = 0.0
        return entry

    def write(self, fatal: str = "") -> None:
        """`fatal` is the error on which the logger is stopping."""
        beat, self._due_in = self._beat, _BETWEEN_BEATS
        beat.time = self._now()
        if math.isfinite(self._fix_time):
            beat.last_fix = self._timing.date(self._fix_time - self._timing.lead)
        beat.faulty, beat.reason = (True, f"the logger stopped: {fatal}") if fatal else self._diagnosis()
        try:
            beat.free_mb = round(shutil.disk_usage(self._path.parent).free / 1e6)
            write_atomically(self._path, beat.to_bytes())
        except OSError as error:
            log.error("the heartbeat was not saved: %s", error)

    def _now(self) -> datetime | None:
        time = self._tick.time if self._tick else self._sampled_until
        return datetime.now(timezone.utc) if time is None else self._timing.date(time)

    def _diagnosis(self) -> tuple[bool, str]:
        """Whether something is wrong, and the first link that fails on the way from sensor to disk."""
        seen, tick = self._beat.seen, self._tick or Tick(0.0, 0.0)
        span = f"{seen.running / 3600:.1f} h" if seen.running >= 3600 else f"{seen.running:.0f} s"
        least = _LEAST_SHARE * seen.running - _MISSING / 2
        if self._without_samples > _MISSING or seen.sampled < least:
            share = f"samples came for {seen.sampled / max(seen.running, 1):.0%} of {span}"
            return True, ": ".join(filter(None, [share, tick.sensor_trouble]))
        if self._config.vehicle and seen.located < least:
            share = f"there was a GPS fix for {seen.located / seen.running:.0%} of {span}"
            return True, ": ".join(filter(None, [share, tick.gps_trouble]))
        if seen.lost:
            return True, f"{seen.lost} lost in {span}, the last because: {seen.loss}"
        if self._config.vehicle:
            return False, f"no bridge on the map was crossed in {span} and {seen.driven / 1000:.1f} km"
        if seen.loudest < seen.trigger:
            levels = f"{seen.loudest:.2g} m/s² rms, and the trigger is {seen.trigger:.2g}"
            return seen.running > _LONGEST_QUIET, f"in {span} the vibration reached {levels}"
        return seen.running > _LONGEST_QUIET, f"no record has been completed in {span}"
