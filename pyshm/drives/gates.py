"""Watch a GPS track for the moments when it passes both ends of a bridge."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pyshm.drives.bridges import Bridge, Floats
from pyshm.drives.fixes import Fix
from pyshm.drives.judging import CONTEXT_SECONDS, Candidate, judge
from pyshm.drives.passage import Passage, longest_passage

_EARTH_RADIUS = 6.371e6  # m; only the coarse search uses a sphere
_WATCH_RADIUS = 60.0  # m past a bridge's ends
_LONGEST_JUMP = 10_000.0  # m between fixes; further back, nobody knows which roads were taken
_CLEARANCE = 5.0  # m past an end, so that a parked vehicle's wandering fix does not cross
_FIX_DELAY = 2.0  # s by which fixes may trail the samples


@dataclass
class _Sighting:
    """The latest fix that was clear of the deck."""

    side: int  # -1 before the line's start, 1 after its end
    time: float
    on_deck_since: bool = False


class Gates:
    """Takes fixes in order, and gives each passage once the fixes round it are in."""

    def __init__(self, bridges: Sequence[Bridge]) -> None:
        self._bridges = bridges
        self._starts = np.array([_in_space(*bridge.line[0][::-1]) for bridge in bridges]).reshape(-1, 3)
        self._reach = np.array([bridge.length + _WATCH_RADIUS for bridge in bridges])
        self.longest = longest_passage(max((bridge.length for bridge in bridges), default=0))
        self._fixes: deque[Fix] = deque()
        self._sightings: dict[int, _Sighting | None] = {}
        self._waiting: list[Candidate] = []
        self._ready: list[Passage] = []

    def add(self, fix: Fix) -> None:
        if self._fixes and fix.time < self._fixes[-1].time:  # the receiver corrected its clock
            self.finish()
        self._judge_until(fix.time)
        if self._fixes and fix.time == self._fixes[-1].time:
            if math.isfinite(fix.speed):  # gpsd repeats a fix as it learns more about it
                self._fixes[-1] = fix
            return
        previous = self._fixes[-1] if self._fixes else fix
        while len(self._fixes) > 1 and self._fixes[1].time < previous.time - 2 * self.longest:
            self._fixes.popleft()
        self._fixes.append(fix)

        nearby = self._bridges_near(previous, fix)
        self._sightings = {index: self._sightings.get(index) for index in nearby}
        for index in nearby:
            if self._sightings[index] is None:
                self._watch(index, previous)
            self._watch(index, fix)

    def take(self, now: float) -> Iterator[Passage]:
        """The passages that are complete at `now`, even if the receiver has fallen silent."""
        self._judge_until(now - _FIX_DELAY)
        while self._ready:
            yield self._ready.pop(0)

    def finish(self) -> None:
        """The track ends here."""
        for index, sighting in self._sightings.items():
            if sighting and sighting.on_deck_since:
                self._propose(index, sighting, self._fixes[-1].time)
        self._judge_until(math.inf)
        self._fixes.clear()
        self._sightings.clear()

    def _bridges_near(self, previous: Fix, fix: Fix) -> list[int]:
        here = _in_space(fix.latitude, fix.longitude)
        moved = math.dist(here, _in_space(previous.latitude, previous.longitude))
        distances = np.linalg.norm(self._starts - here, axis=1)
        return [int(index) for index in np.flatnonzero(distances < self._reach + min(moved, _LONGEST_JUMP))]

    def _watch(self, index: int, fix: Fix) -> None:
        bridge, last = self._bridges[index], self._sightings[index]
        along = bridge.locate(np.array([fix.latitude]), np.array([fix.longitude]))[0][0]
        side = int(along > bridge.length + _CLEARANCE) - int(along < -_CLEARANCE)
        if side:
            if last and last.side != side:
                self._propose(index, last, fix.time)
            self._sightings[index] = _Sighting(side, fix.time)
        elif last and along > 0 and along < bridge.length:
            last.on_deck_since = True

    def _propose(self, index: int, since: _Sighting, until: float) -> None:
        neighbours = [self._bridges[other] for other in self._sightings if other != index]
        self._waiting.append(Candidate(self._bridges[index], since.side < 0, since.time, until, neighbours))

    def _judge_until(self, now: float) -> None:
        while self._waiting and self._waiting[0].after + CONTEXT_SECONDS < now:
            passage = judge(self._waiting.pop(0), np.array(self._fixes))
            if passage:
                self._ready.append(passage)


def _in_space(latitude: float, longitude: float) -> Floats:
    north, east = math.radians(latitude), math.radians(longitude)
    across = math.cos(north)
    return _EARTH_RADIUS * np.array([across * math.cos(east), across * math.sin(east), math.sin(north)])
