"""Match a vehicle's bumps to the joints at the two ends of a deck."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pyshm.drives.bridges import Floats
from pyshm.drives.bumps import Bump, find_bumps
from pyshm.drives.passage import Motion

WHEELBASE_RANGE = (1.8, 8.0)  # m, searched when the wheelbase is not given

_BUMP_LENGTH = 0.4  # m of road
_TOLERANCE = 4.0  # standard deviations
_POTHOLES = 0.01  # per metre
_ENOUGH = {1: 7.0, 2: 13.0}  # evidence that the bumps of one axle, or of two, need to count as joints


class Ends(NamedTuple):
    first: int  # sample
    last: int
    speed: float  # m/s


class _Axle(NamedTuple):
    """Two bumps, a deck's length apart."""

    entering: int  # sample
    leaving: int
    evidence: float
    misfit: float  # half the squared deviation from where the track expects them


def search_margin(motion: Motion, wheelbase: float | None) -> float:
    """Metres before and after the deck in which a joint's bump may appear to lie."""
    return _TOLERANCE * (motion.shift_error + motion.length_error / 2) + (wheelbase or WHEELBASE_RANGE[1])


def find_joints(data: Floats, times: Floats, motion: Motion, wheelbase: float | None) -> Ends | None:
    """From the rear axle entering to the front axle leaving; one axle's ends, if only one is felt."""
    samples_per_metre = (len(times) - 1) / np.ptp(np.interp(times[[0, -1]], motion.times, motion.distances))
    bump_length = min(_BUMP_LENGTH, (wheelbase or math.inf) / 6)
    bumps = find_bumps(data, bump_length * samples_per_metre)
    place = {bump.sample: np.interp(times[bump.sample], motion.times, motion.distances) for bump in bumps}

    axles = []
    for entering, leaving in combinations(bumps, 2):
        entry, exit_ = place[entering.sample], place[leaving.sample] - motion.length
        # The antenna may be anywhere along the vehicle.
        shift = (entry + exit_) / 2 / math.hypot(motion.shift_error, (wheelbase or 4) / 2)
        stretch = (exit_ - entry) / motion.length_error
        misfit = (shift**2 + stretch**2) / 2
        if misfit < _TOLERANCE**2 / 2 and leaving.sample > entering.sample:
            evidence = _evidence(entering) + _evidence(leaving)
            axles.append(_Axle(entering.sample, leaving.sample, evidence, misfit))

    matches = [(axle.evidence - axle.misfit, axle, axle) for axle in axles if _convinces(axle)]
    for front, rear in combinations(axles, 2):
        lags = place[rear.entering] - place[front.entering], place[rear.leaving] - place[front.leaving]
        if (
            rear.entering < front.leaving
            and _one_vehicle(lags, wheelbase, bump_length)
            and _convinces(front, rear)
        ):
            misfit = (front.misfit + rear.misfit + ((lags[0] - lags[1]) / bump_length) ** 2) / 2
            matches.append((front.evidence + rear.evidence - misfit, front, rear))
    if not matches:
        return None
    _, front, rear = max(matches)
    return Ends(
        rear.entering, front.leaving, motion.length / float(times[front.leaving] - times[front.entering])
    )


def _evidence(bump: Bump) -> float:
    """Minus the log of how often a plain road gives such a bump. Size alone cannot rule out a pothole."""
    return -math.log(_POTHOLES + (2.7 / bump.strength) ** 4)


def _convinces(*axles: _Axle) -> bool:
    """A poor fit counts for little here: the track's error is no reason to doubt clear bumps."""
    return sum(axle.evidence for axle in axles) - axles[0].misfit / 4 >= _ENOUGH[len(axles)]


def _one_vehicle(lags: tuple[float, float], wheelbase: float | None, bump_length: float) -> bool:
    """Whether a second axle, these distances behind the first at the two joints, is plausible."""
    lag = sum(lags) / 2
    slack = bump_length + 0.2 * lag
    shortest, longest = (wheelbase - slack, wheelbase + slack) if wheelbase else WHEELBASE_RANGE
    return min(lags) > 0 and shortest <= lag <= longest and abs(lags[0] - lags[1]) <= slack
