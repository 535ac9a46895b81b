"""Decide whether a track that passed both ends of a bridge drove over it, and how."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pyshm.drives.bridges import Bridge, Floats
from pyshm.drives.passage import Motion, Passage, longest_passage
from pyshm.drives.smoothing import POSITION_ERROR, smooth

CONTEXT_SECONDS = 4.0  # of track on each side of the deck

_LONGEST_SILENCE = 3.5  # s between fixes
_ON_DECK = 2 * POSITION_ERROR  # m outside the deck's edge that still counts as on it
_MAYBE_ON_DECK = 4 * POSITION_ERROR  # m; up to here, the joints decide
_STEEPEST_HEADING = math.radians(25)
_WORST_FIT = 4 * POSITION_ERROR  # m rms
_FASTEST = 70.0  # m/s
_STOPPED = 1.0  # m/s
_STOPPED_SHARE = 0.25  # of the top speed: smoothing rounds a short stop off to a dip
_CLOCK_ERROR = 0.25  # s between the track and the samples
_DRAWING_ERROR = 1.0  # m, in a deck's length


@dataclass(frozen=True)
class Candidate:
    bridge: Bridge
    forward: bool
    before: float  # s, the last fix before the deck
    after: float  # s, the first fix after it, or the track's last
    neighbours: list[Bridge]


def judge(candidate: Candidate, track: Floats) -> Passage | None:
    """The passage, with its fault if it has one; None if the vehicle was on another road."""
    bridge, forward = candidate.bridge, candidate.forward
    if bridge.oneway and not forward:
        return None
    first, last = candidate.before - CONTEXT_SECONDS, candidate.after + CONTEXT_SECONDS
    track = track[(track[:, 0] >= first) & (track[:, 0] <= last)]
    times, latitude, longitude, speeds = track.T
    along, beside = bridge.locate(latitude, longitude)
    along = along if forward else bridge.length - along
    passage = Passage(bridge.name, "forward" if forward else "reverse", candidate.before, candidate.after)

    middle = float(np.interp(bridge.length / 2, np.maximum.accumulate(along), times))
    margin = abs(float(np.interp(middle, times, beside))) - bridge.width / 2
    silence = np.diff(times[(times >= candidate.before) & (times <= candidate.after)]).max(initial=0)
    if silence > _LONGEST_SILENCE:  # the road may have bent anywhere meanwhile
        fault = f"no GPS fix for {silence:.0f} s"
        return replace(passage, start=middle, fault=fault) if margin < 4 * _MAYBE_ON_DECK else None
    if candidate.after - candidate.before > longest_passage(bridge.length):
        fault = f"stopped on or beside the deck, for {candidate.after - candidate.before:.0f} s in all"
        return replace(passage, fault=fault) if margin < _MAYBE_ON_DECK else None

    grid, distances = smooth(times, along, speeds)
    scatter = np.std(along - np.interp(times, grid, distances))
    speed = np.gradient(distances, grid)
    distances = np.maximum.accumulate(distances)
    start, end = np.interp([0, bridge.length], distances, grid)
    on_deck = np.linspace(start, end, 50)
    sideways = np.interp(on_deck, *smooth(times, beside))
    speed = np.interp(on_deck, grid, speed)
    offset = abs(float(sideways.mean()))
    margin = offset - bridge.width / 2
    heading = math.atan2(abs(sideways[-1] - sideways[0]) - POSITION_ERROR, bridge.length)
    if margin > _MAYBE_ON_DECK or heading > _STEEPEST_HEADING:
        return None
    if any(_runs_nearer(other, track, start, end, offset) for other in candidate.neighbours):
        return None

    passage = replace(passage, start=float(start), end=float(end))
    if scatter > _WORST_FIT or speed.max() > _FASTEST:
        return replace(passage, fault="the GPS track jumps about")
    if speed.min() < max(_STOPPED, _STOPPED_SHARE * speed.max()):
        return replace(passage, fault="stopped, or nearly stopped, on the deck")
    if distances[-1] < bridge.length:
        return replace(passage, fault="no GPS fix past the deck: the track ends there")

    doubt = ""
    if margin > _ON_DECK:
        doubt = f"passed {offset:.0f} m beside the deck's centre line, and felt no joints"
    elif bridge.joints:
        doubt = "the joints' bumps were not found"
    stretch = 0.01 if np.isfinite(speeds).all() else 0.1
    motion = Motion(
        grid,
        distances,
        bridge.length,
        shift_error=math.hypot(POSITION_ERROR, _CLOCK_ERROR * speed.mean()),
        length_error=math.hypot(_DRAWING_ERROR, min(stretch * bridge.length, 1.5 * POSITION_ERROR)),
    )
    return replace(
        passage,
        motion=motion,
        seek_joints=bridge.joints is not False,
        beside_deck=margin > _ON_DECK,
        fault_without_joints=doubt,
    )


def _runs_nearer(other: Bridge, track: Floats, start: float, end: float, offset: float) -> bool:
    """Whether the vehicle was rather on `other`, a twin deck beside the one being judged."""
    along, beside = other.locate(track[:, 1], track[:, 2])
    entry, middle, leaving = np.interp([start, (start + end) / 2, end], track[:, 0], along)
    if not 0 < middle < other.length or (other.oneway and leaving < entry):
        return False
    sideways = np.interp(np.linspace(start, end, 50), *smooth(track[:, 0], beside))
    parallel = abs(sideways[-1] - sideways[0]) < abs(leaving - entry)
    return bool(parallel and abs(sideways.mean()) < offset)
