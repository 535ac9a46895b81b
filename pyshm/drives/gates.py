"""Watches a GPS track for the moments when it passes both ends of a bridge, and how it drove between."""

import cmath
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyshm.drives.settings import CUTTING
from pyshm.readers.bridges import MappedBridge
from pyshm.record import Floats
from pyshm.signal.stream import Fix, Timing

_BOUND = ("eastbound", "northbound", "westbound", "southbound")
_EARTH_RADIUS = 6.371e6  # m; only the coarse search uses a sphere


@dataclass(frozen=True)
class Motion:
    """Distance past the entry joint against time, from the road before the deck to the road after it."""

    times: Floats
    distances: Floats  # m, increasing
    length: float  # m, of the deck
    shift_error: float  # m, standard deviation of the error that both ends share
    length_error: float  # m, standard deviation of the distance travelled between the joints
    steady: tuple[float, float]  # s, between which the vehicle kept going

    def time_at(self, distance: float) -> float:
        return float(np.interp(distance, self.distances, self.times))


@dataclass(frozen=True)
class Passage:
    bridge: str
    direction: str  # "forward" along the bridge's line, "reverse", or such as "northbound"; or empty
    start: float  # s, on the track's clock
    end: float
    motion: Motion | None = None  # None when the deck's length is unknown
    source: str = "gps"  # or "markers"
    seek_joints: bool = False
    beside_deck: bool = False  # or perhaps beneath it, so that only clear bumps can be believed
    fault: str = ""  # why this passage is rejected
    fault_without_joints: str = ""  # why it is rejected unless the joints' bumps confirm it
    bridge_id: str = ""


def _longest_passage(length: float) -> float:
    """Seconds that a crossing may take, which bounds what has to be held in memory."""
    return max(CUTTING.longest_seconds, length / CUTTING.slowest_mean_speed)


@dataclass(frozen=True)
class PossiblePassage:
    bridge: MappedBridge
    forward: bool
    before: float  # s, the last fix before the deck
    after: float  # s, the first fix after it, or the track's last
    until: float  # s, by when the road after the deck has been driven
    neighbours: list[MappedBridge]


def judge_passage(candidate: PossiblePassage, track: Floats, clock_error: float) -> Passage | None:
    """The passage, with its fault if it has one; None if the vehicle was on another road."""
    bridge, forward, before, after = candidate.bridge, candidate.forward, candidate.before, candidate.after
    if bridge.oneway and not forward:
        return None
    track = track[(track[:, 0] >= before - CUTTING.context_seconds) & (track[:, 0] <= candidate.until)]
    near = _near(track, before, after)
    times, latitude, longitude, speeds = near.T
    direction = "forward" if forward else "reverse"
    if bridge.span:
        heading = _heading(bridge, near, before, after)
        bridge, direction = bridge.laid_along(heading), _BOUND[round(cmath.phase(heading) / (math.pi / 2))]
    along, beside = bridge.locate(latitude, longitude)
    along = along if forward else bridge.length - along
    passage = Passage(bridge.name, direction, before, after, bridge_id=bridge.id)

    passing = (times >= before) & (times <= after)
    middle = float(np.interp(bridge.length / 2, np.maximum.accumulate(along[passing]), times[passing]))
    left = float(np.interp(middle, times, beside))
    margin = abs(left) - bridge.width / 2
    silence = np.diff(times[passing]).max(initial=0)
    if silence > CUTTING.longest_silence:  # the road may have bent anywhere meanwhile
        fault = f"no GPS fix for {silence:.0f} s"
        return replace(passage, start=middle, fault=fault) if margin < 4 * CUTTING.maybe_on_deck else None
    if after - before > _longest_passage(bridge.length):
        fault = f"stopped on or beside the deck, for {after - before:.0f} s in all"
        return replace(passage, fault=fault) if margin < CUTTING.maybe_on_deck else None

    # Off the deck the road may bend away, so there a fix counts by its distance from the nearer end.
    curve = smooth(times, beside)
    ends = np.where(times <= before, 0, bridge.length)
    away = np.hypot(along - ends, beside - np.interp(middle, *curve)) * np.where(ends, 1, -1)
    along = np.where((times <= before) | ((times >= after) & (along > bridge.length)), ends + away, along)
    # That fails far from the deck, where speeds say more, if there are any.
    close = (times >= before - CUTTING.near_seconds) & (times <= after + CUTTING.near_seconds)
    placed = close | np.isnan(speeds)
    grid, distances = smooth(times[placed], along[placed], speeds[placed])
    scatter = np.std((along - np.interp(times, grid, distances))[placed])
    speed = np.gradient(distances, grid)
    distances = np.maximum.accumulate(distances)
    start, end = np.interp([0, bridge.length], distances, grid).tolist()
    on_deck = np.linspace(start, end, 50)
    speed = np.interp(on_deck, grid, speed)

    # Where a curve through the fixes parts from straight lines between them, the path is that uncertain.
    sideways = np.interp(on_deck, *curve)
    bend_error = CUTTING.bend_error * float(np.abs(sideways - np.interp(on_deck, times, beside)).mean())
    offset = abs(float(sideways.mean()))
    margin = offset - bridge.width / 2 - bend_error
    # The smoothed track's error changes little over a short deck.
    wander = CUTTING.position_error * min(1, (end - start) / CUTTING.wander_seconds) + 2 * bend_error
    drift = float(sideways[-1] - sideways[0])
    if margin > CUTTING.maybe_on_deck + bend_error:
        return None
    if abs(drift) - wander > bridge.length * math.sin(CUTTING.steepest_heading):
        return None
    if any(_runs_nearer(other, near, start, end, offset) for other in candidate.neighbours):
        return None

    passage = replace(passage, start=start, end=end)
    if scatter > CUTTING.worst_fit + bend_error or speed.max() > CUTTING.fastest:
        return replace(passage, fault="the GPS track jumps about")
    if speed.min() < max(CUTTING.stopped, CUTTING.stopped_share * speed.max()):
        return replace(passage, fault="stopped, or nearly stopped, on the deck")
    if distances[-1] < bridge.length:
        return replace(passage, fault="no GPS fix past the deck: the track ends there")

    aslant = abs(drift) > bridge.length * math.sin(CUTTING.doubtful_heading)
    unconfirmed = ""
    if margin > CUTTING.on_deck:
        unconfirmed = f"passed {offset:.0f} m beside the deck's centre line, and felt no joints"
    elif aslant:
        unconfirmed = "passed at a slant to the deck's line, perhaps under it, and felt no joints"
    elif bridge.road_beneath:
        unconfirmed = "felt no joints, so it may have been on the road beneath" + (
            "; give the deck a line or an azimuth" * bool(candidate.bridge.span)
        )
    elif bridge.joints:
        unconfirmed = "the joints' bumps were not found"
    stretch = CUTTING.stretch_by_speeds if np.isfinite(speeds).all() else CUTTING.stretch_by_positions
    # However long the deck, the positions at its two ends bound the error of the distance between them.
    driven_error = min(stretch * bridge.length, 1.5 * CUTTING.position_error)
    grid, distances = _driven_on(grid, distances, track, bridge)
    motion = Motion(
        grid,
        distances,
        bridge.length,
        shift_error=math.hypot(CUTTING.position_error, clock_error * speed.mean(), bend_error),
        length_error=math.hypot(CUTTING.drawing_error, driven_error),
        steady=_steady(grid, distances, start, end, CUTTING.steady_share * speed.mean()),
    )
    return replace(
        passage,
        motion=motion,
        seek_joints=bridge.joints is not False,
        beside_deck=margin > CUTTING.on_deck or aslant or bridge.road_beneath,
        fault_without_joints=unconfirmed,
    )


def _heading(bridge: MappedBridge, track: Floats, start: float, end: float) -> complex:
    """Where the track went from one time to another, as east + i north."""
    first, last = np.interp([start, end], track[:, 0], bridge.on_plane(track[:, 1], track[:, 2]))
    return complex(last - first) or 1


def _near(track: Floats, before: float, after: float) -> Floats:
    """The fixes round the deck. However sparse the track, one more on each side shows how the road bends."""
    times = track[:, 0]
    first = min(
        before - CUTTING.near_seconds, times[times < before].max(initial=before - CUTTING.longest_silence)
    )
    last = max(
        after + CUTTING.near_seconds, times[times > after].min(initial=after + CUTTING.longest_silence)
    )
    return np.asarray(track[(times >= first) & (times <= last)])


def _driven_on(
    times: Floats, distances: Floats, track: Floats, bridge: MappedBridge
) -> tuple[Floats, Floats]:
    """The motion carried on to both ends of the track, wherever the road may wind."""
    seconds, speeds = np.diff(track[:, 0]), (track[:-1, 3] + track[1:, 3]) / 2
    chords = np.abs(np.diff(bridge.on_plane(track[:, 1], track[:, 2])))
    steps = np.where(np.isfinite(speeds), speeds * seconds, chords)
    driven = np.append(0, np.cumsum(steps))
    first, last = np.searchsorted(track[:, 0], times[[0, -1]])
    earlier = driven[:first] - driven[first] + distances[0]
    later = driven[last + 1 :] - driven[last] + distances[-1]
    return np.r_[track[:first, 0], times, track[last + 1 :, 0]], np.r_[earlier, distances, later]


def _steady(
    times: Floats, distances: Floats, start: float, end: float, slowest: float
) -> tuple[float, float]:
    slow = np.diff(distances) < slowest * np.diff(times)
    first = times[1:][slow & (times[1:] < start)].max(initial=times[0])
    last = times[:-1][slow & (times[:-1] > end)].min(initial=times[-1])
    return float(first), float(last)


def _runs_nearer(other: MappedBridge, track: Floats, start: float, end: float, offset: float) -> bool:
    """Whether the vehicle was rather on `other`, a twin deck beside the one being judged."""
    if other.span:
        other = other.laid_along(_heading(other, track, start, end))
    along, beside = other.locate(track[:, 1], track[:, 2])
    entry, middle, leaving = np.interp([start, (start + end) / 2, end], track[:, 0], along)
    if not 0 < middle < other.length or (other.oneway and leaving < entry):
        return False
    sideways = np.interp(np.linspace(start, end, 50), *smooth(track[:, 0], beside))
    parallel = abs(sideways[-1] - sideways[0]) < abs(leaving - entry)
    return bool(parallel and abs(sideways.mean()) < offset)


@dataclass
class _Sighting:
    """The latest fix that was clear of the deck."""

    side: int  # -1 before the line's start, 1 after its end
    fix: Fix
    on_deck_since: bool = False


class Gates:
    """Takes fixes in order, and gives each passage once the fixes round it are in."""

    def __init__(self, bridges: Sequence[MappedBridge]) -> None:
        self._bridges = bridges
        self._starts = np.array([_in_space(*bridge.line[0][::-1]) for bridge in bridges]).reshape(-1, 3)
        self._reach = np.array([bridge.length + CUTTING.watch_radius for bridge in bridges])
        self.longest = _longest_passage(max((bridge.length for bridge in bridges), default=0))
        self.clock_error = Timing(0.0).error
        self._searched_from, self._room = _in_space(0, 0), 0.0  # m from there to the nearest reach
        self._fixes: deque[Fix] = deque()
        self._sightings: dict[int, _Sighting | None] = {}
        self._waiting: list[PossiblePassage] = []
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
        oldest = previous.time - 2 * (self.longest + CUTTING.context_seconds)
        while len(self._fixes) > 1 and self._fixes[1].time < oldest:
            self._fixes.popleft()
        self._fixes.append(fix)

        nearby = self._bridges_near(previous, fix)
        self._sightings = {index: self._sightings.get(index) for index in nearby}
        for index in nearby:
            if self._sightings[index] is None:
                self._watch(index, previous, previous, fix)
            self._watch(index, fix, previous, fix)

    @property
    def pending_since(self) -> float:
        """When the earliest passage that has not been taken began; infinite if there is none."""
        return min([math.inf, *(one.before for one in self._waiting), *(one.start for one in self._ready)])

    def take(self, now: float) -> Iterator[Passage]:
        """The passages that are complete at `now`, even if the receiver has fallen silent."""
        self._judge_until(now - CUTTING.fix_delay)
        while self._ready:
            yield self._ready.pop(0)

    def finish(self) -> None:
        """The track ends here."""
        for index, sighting in self._sightings.items():
            if sighting and sighting.on_deck_since:
                self._propose(index, sighting, self._fixes[-1])
        self._judge_until(math.inf)
        self._fixes.clear()
        self._sightings.clear()

    def _bridges_near(self, previous: Fix, fix: Fix) -> list[int]:
        here = _in_space(fix.latitude, fix.longitude)
        moved = math.dist(here, _in_space(previous.latitude, previous.longitude))
        slack = min(moved, CUTTING.longest_jump)
        # Most of a drive is far from every bridge, and the last search says how far.
        if math.dist(here, self._searched_from) + slack < self._room:
            return []
        margins = np.linalg.norm(self._starts - here, axis=1) - self._reach
        self._searched_from, self._room = here, float(margins.min(initial=math.inf))
        return np.flatnonzero(margins < slack).tolist()

    def _watch(self, index: int, fix: Fix, *step: Fix) -> None:
        """`step` is the latest two fixes, which lend their direction to a deck that has none."""
        bridge, last = self._bridges[index], self._sightings[index]
        if bridge.span:
            bridge = bridge.laid_along(_heading(bridge, np.array(step), step[0].time, step[1].time))
        along, beside = (row[0] for row in bridge.locate(np.array([fix.latitude]), np.array([fix.longitude])))
        past = along - min(max(along, 0), bridge.length)
        # The road may turn a corner right at the end of the deck.
        aside = max(abs(beside) - bridge.width / 2 - CUTTING.on_deck, 0)
        if past and math.hypot(past, aside) > CUTTING.clearance:
            side = 1 if past > 0 else -1
            if last and last.side != side:
                self._propose(index, last, fix)
            self._sightings[index] = _Sighting(side, fix)
        elif last and not past:
            last.on_deck_since = True

    def _propose(self, index: int, since: _Sighting, fix: Fix) -> None:
        bridge, before = self._bridges[index], since.fix
        distance = math.dist(*(_in_space(one.latitude, one.longitude) for one in (before, fix)))
        if bridge.span and (since.side > 0 or distance < bridge.span / 2 + CUTTING.clearance):
            return  # the vehicle turned or stood, and the deck's assumed direction swung round
        road = CUTTING.road / CUTTING.steady_share * (fix.time - before.time) / max(distance, bridge.length)
        interval = fix.time - self._fixes[-2].time if len(self._fixes) > 1 else 0
        until = fix.time + min(max(road, CUTTING.near_seconds) + interval, CUTTING.context_seconds)
        neighbours = [self._bridges[other] for other in self._sightings if other != index]
        self._waiting.append(
            PossiblePassage(bridge, since.side < 0, before.time, fix.time, until, neighbours)
        )

    def _judge_until(self, now: float) -> None:
        while self._waiting and self._waiting[0].until < now:
            passage = judge_passage(self._waiting.pop(0), np.array(self._fixes), self.clock_error)
            if passage:
                self._ready.append(passage)


def _in_space(latitude: float, longitude: float) -> tuple[float, float, float]:
    north, east = math.radians(latitude), math.radians(longitude)
    across = _EARTH_RADIUS * math.cos(north)
    return across * math.cos(east), across * math.sin(east), _EARTH_RADIUS * math.sin(north)


def smooth(times: Floats, positions: Floats, speeds: Floats | None = None) -> tuple[Floats, Floats]:
    """Even times, and a path on one axis that is near the positions and speeds, with little acceleration."""
    count = int(np.clip((times[-1] - times[0]) / CUTTING.track_step, 2, CUTTING.most_steps)) + 1
    grid, step = np.linspace(times[0], times[-1], count, retstep=True)
    unknowns = np.eye(count)
    at_fixes = np.maximum(0, 1 - np.abs(times[:, None] - grid) / step)
    rows = [
        at_fixes / CUTTING.position_error,
        np.diff(unknowns, 2, axis=0) / (step**2 * CUTTING.acceleration),
    ]
    targets = [positions / CUTTING.position_error, np.zeros(count - 2)]
    if speeds is not None:
        known = np.isfinite(speeds)
        rows.append(at_fixes[known] @ np.gradient(unknowns, step, axis=0) / CUTTING.speed_error)
        targets.append(speeds[known] / CUTTING.speed_error)
    design, target = np.vstack(rows), np.concatenate(targets)
    return grid, np.linalg.solve(design.T @ design, design.T @ target)
