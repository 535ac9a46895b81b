"""Finds the jolts in a vehicle's vibration, and matches them to the joints at the two ends of a deck."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyshm.drives.gates import Motion
from pyshm.drives.settings import CUTTING
from pyshm.record import Floats

_TINY = 1e-30  # of energy: a coarse sensor on a smooth road may read the same all along


class Bump(NamedTuple):
    sample: int
    strength: float  # its energy over the road's


def find_bumps(data: Floats, width: float) -> list[Bump]:
    """The bumps of any channel, the strongest first. Each lasts `width` samples.

    A bump is what a linear predictor fails to foresee. That hides the road's roughness and the
    ringing of the suspension, in which the next axle's bump would otherwise be lost.
    """
    span = CUTTING.cells_in_bump
    cell = max(1, round(width / span))  # samples
    channels = np.array(list(map(_centred, data)))
    # An axle feels a bump as a click from one sample to the next, and the body as a thud over several.
    energies = _in_cells(_prediction_errors(channels) ** 2, cell)
    if cell > 1:
        energies = np.vstack([energies, _prediction_errors(_in_cells(channels, cell)) ** 2])
    strength = _over_the_road(energies, span).max(0)
    # The predictor depends on where the window begins. The steepest step does not, so it marks the bump.
    steps = ((channels[:, cell:] - channels[:, :-cell]) ** 2).sum(0)

    bumps = []
    strong = np.flatnonzero(strength >= CUTTING.weakest_bump)
    for onset in strong[np.argsort(-strength[strong], kind="stable")].tolist():
        if strength[onset]:
            first, stop = max(0, onset - span // 2) * cell, (onset + 3 * span // 2) * cell + 1
            bumps.append(Bump(first + int(steps[first:stop].argmax()), float(strength[onset])))
            strength[max(0, onset - 2 * span) : onset + 2 * span] = 0
    return bumps


def _centred(channel: Floats) -> Floats:
    """With zero for what is not finite."""
    finite = np.isfinite(channel)
    return np.where(finite, channel - channel[finite].sum(dtype=float) / max(finite.sum(), 1), 0)


def _in_cells(x: Floats, cell: int) -> Floats:
    return x[:, : x.shape[1] // cell * cell].reshape(len(x), -1, cell) @ np.ones(cell)


def _prediction_errors(signals: Floats) -> Floats:
    """What is left after predicting each sample from the few before it."""
    order, errors = CUTTING.predictor_order, np.zeros_like(signals)
    if signals.shape[1] < 4 * order:
        return errors
    for signal, error in zip(signals, errors, strict=True):
        rows = sliding_window_view(signal, order + 1)[:: max(1, len(signal) // CUTTING.most_rows)]
        taps = np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0]
        error[order:] = np.correlate(signal, np.append(-taps, 1))
    return errors


def _over_the_road(energies: Floats, span: int) -> Floats:
    """The energy in the `span` cells from each one on, over the road's usual energy."""
    ahead = np.array([np.convolve(row, np.ones(span))[span - 1 :] for row in energies])
    # A deck may be rougher than its approaches, so the road is also measured close by.
    sparse = np.pad(ahead[:, ::span], [(0, 0), (CUTTING.nearby,) * 2], "symmetric")
    nearby = np.sort(sliding_window_view(sparse, 2 * CUTTING.nearby + 1, axis=1))[..., CUTTING.nearby]
    road = np.maximum(nearby, np.median(sparse, axis=1, keepdims=True)) + _TINY
    return np.asarray(ahead / np.repeat(road, span, axis=1)[:, : ahead.shape[1]])


class Ends(NamedTuple):
    """When the axles pass the ends of the deck, in seconds on the track's clock."""

    front_on: float
    rear_on: float
    front_off: float
    clear: bool = False  # bumps placed them that no roughness gives


class _BumpPair(NamedTuple):
    """Two bumps, a deck's length apart."""

    entering: Bump
    leaving: Bump
    misfit: float  # half the squared deviation from where the track expects them

    @property
    def evidence(self) -> float:
        return math.log(self.entering.strength * self.leaving.strength)


def _search_margin(motion: Motion, wheelbase: float | None) -> float:
    """Metres before and after an end in which its joint's bump may appear to lie."""
    return CUTTING.joint_tolerance * (motion.shift_error + motion.length_error / 2) + (
        wheelbase or CUTTING.wheelbase_range[1]
    )


def road_for_joints(motion: Motion, wheelbase: float | None) -> tuple[float, float]:
    """The times between which `find_joints` wants samples: the deck, and the road to set it against."""
    margin = _search_margin(motion, wheelbase)
    first = max(motion.time_at(-CUTTING.road_before), motion.steady[0])
    last = min(motion.time_at(motion.length + CUTTING.road + margin), motion.steady[1])
    return min(first, motion.time_at(-margin)), max(last, motion.time_at(motion.length + margin))


def find_joints(data: Floats, times: Floats, motion: Motion, wheelbase: float | None) -> Ends | None:
    """None unless the bumps at the ends fit better than the road's own would by chance.

    If only one axle is felt, it stands for both.
    """
    place = np.interp(times, motion.times, motion.distances)
    bump_length = min(CUTTING.bump_length, (wheelbase or math.inf) / 6)
    speed = motion.length / (motion.time_at(motion.length) - motion.time_at(0))
    bumps = find_bumps(data, bump_length / speed / (times[1] - times[0]))
    margin = _search_margin(motion, wheelbase)
    near_an_end = np.minimum(abs(place), abs(place - motion.length)) < margin
    shift_error, length_error = motion.shift_error, motion.length_error

    axles = []
    candidates = [bump for bump in bumps if near_an_end[bump.sample]][: CUTTING.most_bumps]
    for entering, leaving in combinations(sorted(candidates), 2):
        entry, exit_ = place[entering.sample], place[leaving.sample] - motion.length
        misfit = (((entry + exit_) / 2 / shift_error) ** 2 + ((exit_ - entry) / length_error) ** 2) / 2
        if misfit < CUTTING.joint_tolerance**2 / 2 and leaving.sample > entering.sample:
            axles.append(_BumpPair(entering, leaving, misfit))

    matches = [(axle.evidence - axle.misfit, axle, axle) for axle in axles]
    for front, rear in combinations(axles, 2):
        lags = (
            place[rear.entering.sample] - place[front.entering.sample],
            place[rear.leaving.sample] - place[front.leaving.sample],
        )
        spacing = _spacing_misfit(lags, wheelbase, bump_length)
        if rear.entering < front.leaving and spacing < CUTTING.joint_tolerance**2 / 2:
            misfit = (front.misfit + rear.misfit) / 2 + spacing
            matches.append((front.evidence + rear.evidence - misfit, front, rear))
    if not matches:
        return None
    _, front, rear = max(matches)
    chosen = (front.entering, rear.entering, front.leaving, rear.leaving)
    on, behind, off, _ = (place[bump.sample] for bump in chosen)

    # Set these two jolts against the same road's, but not the deck's: it may have a joint at each pier.
    reach = max(wheelbase or CUTTING.usual_wheelbase, behind - on) + bump_length
    road = [bump for bump in bumps if not on - reach < place[bump.sample] < off + behind - on + reach]
    ends = [max(bump.strength for bump in pair) for pair in (chosen[:2], chosen[2:])]
    pairs = _pairs_as_good(ends, _obstacles(road, place, reach), (front.misfit + rear.misfit) / 2)
    by_chance = 2 * math.pi * shift_error * length_error * pairs / (np.ptp(place) - off + on) ** 2
    if by_chance > CUTTING.false_joints:
        return None
    front_on, rear_on, front_off, _ = (float(times[bump.sample]) for bump in chosen)
    return Ends(front_on, rear_on, front_off, all(bump.strength >= CUTTING.clear_bump for bump in chosen))


def _obstacles(bumps: list[Bump], place: Floats, reach: float) -> list[float]:
    """The strengths of what lies on the road. Each axle meets an obstacle, which counts once."""
    kept: dict[float, float] = {}  # by place
    for at, bump in zip(place[[bump.sample for bump in bumps]].tolist(), bumps, strict=True):
        if all(abs(at - other) > reach for other in kept):
            kept[at] = bump.strength
    return list(kept.values())


def _pairs_as_good(ends: list[float], road: list[float], misfit: float) -> float:
    """The sum, over all pairs of obstacles, of the misfit that the pair could have and still beat `ends`.

    Pairs within a misfit m fill an ellipse of 2 pi m times the two errors. So this, over the square of the
    road's length, gives how many pairs would beat `ends` if the obstacles lay at random.
    """
    evidence = np.log([*ends, *road])
    allowed = np.add.outer(evidence, evidence) - (evidence[:2].sum() - misfit)
    np.fill_diagonal(allowed, 0)
    return float(allowed[allowed > 0].sum())


def _spacing_misfit(lags: tuple[float, float], wheelbase: float | None, bump_length: float) -> float:
    """Of a second axle that is these distances behind the first at the two joints."""
    lag = sum(lags) / 2
    error = bump_length / 2 + 0.1 * lag
    shortest, longest = (
        (wheelbase - 2 * error, wheelbase + 2 * error) if wheelbase else CUTTING.wheelbase_range
    )
    if min(lags) <= 0 or not shortest <= lag <= longest:
        return math.inf
    return ((lags[0] - lags[1]) / error) ** 2 / 2
