"""The streaming cutter, which `pyshm cut` and the logger share."""

import math
from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress
from operator import attrgetter

import numpy as np

from pyshm.drives.gates import Gates, Motion, Passage
from pyshm.drives.joints import Ends, find_joints, road_for_joints
from pyshm.drives.settings import CUTTING
from pyshm.errors import RecordError
from pyshm.readers.bridges import MappedBridge
from pyshm.readers.headers import axis
from pyshm.record import ANGULAR_RATE, GYROSCOPE, Crossing, Record, compact, joint_unit, placeholder_names
from pyshm.signal.stream import Block, Event, Fix, SampleBuffer, Timing, between, refuse_spoiled

_END = attrgetter("end")


@dataclass(frozen=True)
class CutCrossing:
    """One crossing: its record, or the reason why it has none."""

    bridge: str
    direction: str
    start: float  # s, on the clock of the drive's samples
    end: float
    time: datetime | None  # of the start, where the date is known
    speed: float | None = None  # m/s
    ends: str = ""  # what placed them: "joints", "gps" or "markers"
    record: Record | None = None  # the accelerations on the deck
    reason: str = ""
    crossing: Crossing | None = None  # with the road and the gyroscope; None if the deck's length is unknown
    track_late: float | None = None  # s by which the track put the deck later than its joints did
    bridge_id: str = ""  # the structure number


class Cutter:
    """Takes samples and fixes as they come, and gives each crossing once it is complete.

    `unit` is that of the accelerations. Channels named as in GYROSCOPE hold NaN where they have no samples.
    """

    def __init__(
        self,
        bridges: Sequence[MappedBridge],
        channels: Sequence[str] | None,
        unit: str | None,
        wheelbase: float | None = None,
        marked: Sequence[Passage] = (),
    ) -> None:
        if wheelbase is not None and not 0 < wheelbase <= 30:
            raise ValueError(f"the wheelbase is {wheelbase:g}; give it in metres, up to 30")
        self._timing = Timing(0.0)
        self._wheelbase = wheelbase
        self._gates = Gates(bridges)
        self._waiting = sorted(marked, key=_END)
        longest = max([self._gates.longest, *(passage.end - passage.start for passage in marked)])
        if channels:
            units = zip(channels, Record(np.eye(len(channels)), 1, channels, unit).units, strict=True)
            unit = joint_unit([ANGULAR_RATE if name in GYROSCOPE else own for name, own in units])
        self.memory = longest + CUTTING.context_seconds  # s of samples that a crossing may need
        self._samples = SampleBuffer(self.memory, channels, unit)

    @property
    def pending_since(self) -> float:
        """On the track's clock, the start of the earliest crossing that is over but not yet given."""
        return min([self._gates.pending_since, *(passage.start for passage in self._waiting)])

    def run(self, events: Iterable[Event]) -> Iterator[CutCrossing]:
        latest_fix = -math.inf
        for event in events:
            if isinstance(event, Block):
                self._samples.add(event)
            elif isinstance(event, Fix):
                self._gates.add(event)
                latest_fix = event.time
            else:
                self._timing, self._gates.clock_error = event, event.error
            sampled_until = self._samples.end + self._timing.lead
            for passage in self._gates.take(sampled_until):
                insort(self._waiting, passage, key=_END)
            now = max(sampled_until, latest_fix - CUTTING.patience)
            while self._waiting and _window(self._waiting[0], self._wheelbase)[1] + 1 < now:
                yield self._cut(self._waiting.pop(0))
        self._gates.finish()
        yield from map(self._cut, [*self._waiting, *self._gates.take(math.inf)])

    def _cut(self, passage: Passage) -> CutCrossing:
        try:
            if passage.fault:
                raise RecordError(passage.fault)
            cut = self._extract(passage)
        except RecordError as error:
            start, end = passage.start - self._timing.lead, passage.end - self._timing.lead
            cut = CutCrossing(
                passage.bridge, passage.direction, start, end, self._timing.date(start), reason=str(error)
            )
        return replace(cut, bridge_id=passage.bridge_id)

    def _extract(self, passage: Passage) -> CutCrossing:
        motion, lead, wheelbase = passage.motion, self._timing.lead, self._wheelbase
        first, last = _window(passage, wheelbase)
        stretch = self._samples.unbroken(passage.start - lead, passage.end - lead, last - lead, first - lead)
        stretch = between(stretch, first - lead, last - lead)
        felt = _only(stretch, [unit != ANGULAR_RATE for unit in stretch.units])
        ends, source = self._place(passage, felt)
        record = self._dated(between(felt, ends.rear_on - lead, ends.front_off - lead))
        refuse_spoiled(record)
        start, end = record.offset, record.offset + record.duration
        cut = CutCrossing(passage.bridge, passage.direction, start, end, record.start, None, source, record)
        if not motion:
            return cut

        cut = replace(cut, speed=round(motion.length / (ends.front_off - ends.front_on), 2))
        if source == "joints":
            middle = (ends.rear_on + ends.front_off) / 2
            cut = replace(cut, track_late=motion.time_at(motion.length / 2) - middle)
        if passage.source == "markers" and motion.length < CUTTING.longest_test_beam:
            return cut
        on, off = ends.front_on - lead, ends.front_off - lead
        first, last = (time - lead for time in _road(motion, ends))
        whole = self._dated(_with_road(between(stretch, first, last), start, end))
        deck = max(on - whole.offset, 0), min(off - whole.offset, whole.duration)
        crossing = Crossing(whole, deck, motion.length, cut.speed, wheelbase, passage.direction)
        return replace(cut, crossing=crossing)

    def _place(self, passage: Passage, felt: Record) -> tuple[Ends, str]:
        motion, wheelbase = passage.motion, self._wheelbase
        if motion and passage.seek_joints:
            times = felt.offset + self._timing.lead + np.arange(felt.data.shape[1]) / felt.fs
            found = find_joints(felt.data, times, motion, wheelbase)
            if found and (found.clear or not passage.beside_deck):
                return found, "joints"
        if passage.fault_without_joints:
            raise RecordError(passage.fault_without_joints)
        if motion and wheelbase and passage.source == "gps":
            places = -wheelbase / 2, wheelbase / 2, motion.length - wheelbase / 2
            front_on, rear_on, front_off = map(motion.time_at, places)
            return Ends(front_on, rear_on, front_off), "gps"
        return Ends(passage.start, passage.start, passage.end), passage.source

    def _dated(self, record: Record) -> Record:
        return replace(record, data=record.data.astype(np.float32), start=self._timing.date(record.offset))


def _window(passage: Passage, wheelbase: float | None) -> tuple[float, float]:
    """The times between which samples are wanted."""
    if not passage.motion:
        return passage.start, passage.end
    return road_for_joints(passage.motion, wheelbase)


def _road(motion: Motion, ends: Ends) -> tuple[float, float]:
    """The times between which the road either side is kept."""
    on, off = np.interp([ends.front_on, ends.front_off], motion.times, motion.distances)
    first = max(motion.time_at(on - CUTTING.road), motion.steady[0])
    last = min(motion.time_at(off + CUTTING.road), motion.steady[1])
    return min(first, ends.front_on), max(last, ends.front_off)


def _with_road(record: Record, start: float, end: float) -> Record:
    """Under a Crossing's names, without a gyroscope that failed on the deck or road beyond a hole."""
    first, stop = (round((time - record.offset) * record.fs) for time in (start, end))
    turning = np.array(record.units) == ANGULAR_RATE
    names = np.array(record.channels, object)
    names[~turning] = _roles(list(names[~turning]))
    names[turning] = [f"gyro_{axis(name)}" if axis(name) else name for name in names[turning]]
    working = ~turning | (np.ptp(record.data[:, first:stop], axis=1) > 0)
    record = _only(replace(record, channels=tuple(names)), working.tolist())
    holes = np.r_[-1, np.flatnonzero(~np.isfinite(record.data).all(axis=0)), record.data.shape[1]]
    return record.part(holes[holes < first].max() + 1, holes[holes >= stop].min())


def _roles(names: list[str]) -> list[str]:
    """What each accelerometer channel is, where the names or their number tell."""
    if len(names) == 1:
        return ["z"]
    if len(names) == 2 and not any(map(axis, names)):
        swapped = "rear" in compact(names[0]) or "front" in compact(names[1])
        return ["rear", "front"] if swapped else ["front", "rear"]
    axes = [axis(name) or "" for name in names]
    if all(axes) and len(set(axes)) == len(axes):
        return axes
    return ["x", "y", "z"] if tuple(names) == placeholder_names(3) else names


def _only(record: Record, kept: list[bool]) -> Record:
    names, units = tuple(compress(record.channels, kept)), list(compress(record.units, kept))
    return replace(
        record, data=record.data if all(kept) else record.data[kept], channels=names, unit=joint_unit(units)
    )
