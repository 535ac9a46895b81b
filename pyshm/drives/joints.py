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
_CLEAR = 15.0  # a bump's strength
_TOLERANCE = 4.0  # standard deviations
_FIRST_AXLE, _SECOND_AXLE = 7.0, 6.5  # evidence that each axle's two bumps need, to count as joints


class Ends(NamedTuple):
    first: int  # sample
    last: int
    speed: float  # m/s
    clear: bool  # no plain road gives such bumps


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
    place = np.interp(times, motion.times, motion.distances)
    bump_length = min(_BUMP_LENGTH, (wheelbase or math.inf) / 6)
    near_an_end = np.minimum(abs(place), abs(place - motion.length)) < search_margin(motion, wheelbase)
    bumps = find_bumps(data, bump_length * len(place) / max(np.ptp(place), bump_length), near_an_end)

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
        spacing = _spacing_misfit(lags, wheelbase, bump_length)
        if rear.entering < front.leaving and spacing < _TOLERANCE**2 / 2 and _convinces(front, rear):
            misfit = (front.misfit + rear.misfit) / 2 + spacing
            matches.append((front.evidence + rear.evidence - misfit - _SECOND_AXLE, front, rear))
    if not matches:
        return None
    _, front, rear = max(matches)
    chosen = (front.entering, front.leaving, rear.entering, rear.leaving)
    clear = all(bump.strength >= _CLEAR for bump in bumps if bump.sample in chosen)
    return Ends(
        rear.entering,
        front.leaving,
        motion.length / float(times[front.leaving] - times[front.entering]),
        clear,
    )


def _evidence(bump: Bump) -> float:
    """Minus the log of how often a plain road gives such a bump. Even a large one may be a pothole."""
    potholes, roughness = 0.045 / bump.strength**0.5, (2.7 / bump.strength) ** 4  # per metre
    return -math.log(potholes + roughness)


def _convinces(*axles: _Axle) -> bool:
    """A poor fit counts for little here: the track's error is no reason to doubt clear bumps."""
    return sum(axle.evidence for axle in axles) - axles[0].misfit / 4 >= _FIRST_AXLE + _SECOND_AXLE * (
        len(axles) - 1
    )


def _spacing_misfit(lags: tuple[float, float], wheelbase: float | None, bump_length: float) -> float:
    """Of a second axle that is these distances behind the first at the two joints."""
    lag = sum(lags) / 2
    error = bump_length / 2 + 0.1 * lag
    shortest, longest = (wheelbase - 2 * error, wheelbase + 2 * error) if wheelbase else WHEELBASE_RANGE
    if min(lags) <= 0 or not shortest <= lag <= longest:
        return math.inf
    return ((lags[0] - lags[1]) / error) ** 2 / 2
