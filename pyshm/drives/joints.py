"""Finds the jolts in a vehicle's vibration, and matches them to the joints at the two ends of a deck."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyshm.drives.gates import Motion
from pyshm.drives.settings import CUTTING
from pyshm.record import Floats

_TINY, _ROUNDING = 1e-300, 1e-14


class Bump(NamedTuple):
    sample: int
    strength: float  # its energy over the road's


def find_bumps(data: Floats, width: float) -> list[Bump]:
    """The bumps of any channel, the strongest first. Each lasts `width` samples.

    A bump is what a linear predictor fails to foresee. That hides the road's roughness and the
    ringing of the suspension, in which the next axle's bump would otherwise be lost.
    """
    # At a high rate, energies are compared in bins of about half a cell: finer detail only costs time.
    size = max(1, int(width / CUTTING.cells_in_bump / 2))
    bins = max(1, round(width / CUTTING.cells_in_bump / size))  # in a cell
    cell, span = bins * size, bins * CUTTING.cells_in_bump
    channels, steps = np.array(list(map(_centred, data))), np.zeros(data.shape[1])
    # The predictor depends on where the window begins. The steepest step does not, so it marks the bump.
    steps[:-cell] = ((channels[:, cell:] - channels[:, :-cell]) ** 2).sum(0)
    clicks, coarse = _binned(_prediction_errors(channels, 1) ** 2, size), _binned(channels, size)
    thuds = [_prediction_errors(_sums_ahead(coarse, n), n) ** 2 for n in {bins, 2 * bins} - {1}]
    strength = _onsets(np.vstack([clicks, *thuds]), span).max(0)

    bumps = []
    strong = np.flatnonzero(strength >= CUTTING.weakest_bump)
    for onset in strong[np.argsort(-strength[strong], kind="stable")].tolist():
        if strength[onset]:
            bumps.append(
                Bump(_summit(steps, (onset + span // 2) * size, span * size), float(strength[onset]))
            )
            strength[max(0, onset - 2 * span) : onset + 2 * span] = 0
    return bumps


def _centred(channel: Floats) -> Floats:
    """With zero for what is not finite."""
    centred, holes = channel.astype(float), np.flatnonzero(~np.isfinite(channel))
    centred[holes] = 0
    centred -= centred.sum() / max(len(centred) - len(holes), 1)
    centred[holes] = 0
    return centred


def _binned(x: Floats, size: int) -> Floats:
    return x[:, : x.shape[1] // size * size].reshape(len(x), -1, size) @ np.ones(size) if size > 1 else x


def _middle(x: Floats) -> Floats:
    """The median along the last axis, or the value just above it. It is several times faster than NumPy's."""
    return np.asarray(np.partition(x, x.shape[-1] // 2)[..., x.shape[-1] // 2])


def _sums_ahead(rows: Floats, count: int) -> Floats:
    return np.array([np.convolve(row, np.ones(count))[count - 1 :] for row in rows])


def _prediction_errors(signals: Floats, stride: int) -> Floats:
    """What is left after predicting each sample from those 1, 2, ... strides before it."""
    order, errors = CUTTING.predictor_order, np.zeros_like(signals)
    if signals.shape[1] < 4 * (reach := order * stride):
        return errors
    starts = sliding_window_view(signals, signals.shape[1] - reach, axis=1)[:, ::stride]
    lagged = starts[..., :: max(stride, starts.shape[2] // CUTTING.most_rows)].copy()
    # Weighting the loud samples down keeps the predictor from fitting the very bumps it should miss.
    weighted, taps = lagged, np.ones((len(signals), 1, order + 1))
    for refit in range(3):
        if refit:
            misses = np.abs(taps @ lagged)
            usual = 4 * _middle(misses)[..., None] + _TINY
            weighted = lagged * (usual / np.maximum(misses, usual))
        gram = weighted @ weighted.swapaxes(1, 2)
        ridge = (_ROUNDING * gram[:, :1, :1] + _TINY) * np.eye(order)
        taps[:, 0, :-1] = -np.linalg.solve(gram[:, :-1, :-1] + ridge, gram[:, :-1, -1:])[..., 0]
    for signal, own, error in zip(signals, taps[:, 0], errors, strict=True):
        for phase in range(stride):
            error[reach + phase :: stride] = np.correlate(signal[phase::stride], own)
    errors[:, -stride:] = 0  # these sums ran off the end
    return errors


def _onsets(energies: Floats, span: int) -> Floats:
    """Energy just ahead of each sample, over that of the road or of a bump still dying away."""
    ahead = _sums_ahead(energies, span)
    # A deck may be rougher than its approaches, so the road is also measured close by.
    sparse = np.pad(ahead[:, ::span], [(0, 0), (CUTTING.nearby,) * 2], "symmetric")
    nearby = np.sort(sliding_window_view(sparse, 2 * CUTTING.nearby + 1, axis=1))
    road = np.repeat(nearby[..., CUTTING.nearby], span, axis=1)[:, : ahead.shape[1]]
    road[:, 2 * span :] = np.maximum(road[:, 2 * span :], ahead[:, : -2 * span])
    # The second term is for a road so smooth that the sensor reads the same all along.
    floor = np.maximum(_middle(ahead), 1e-6 * ahead.max(1)) + _TINY
    return np.asarray(ahead / np.maximum(road, floor[:, None]))


def _summit(heights: Floats, at: int, reach: int) -> int:
    """Climb from `at` to a point with nothing higher within `reach`."""
    while True:
        first = max(0, at - reach)
        highest = first + int(heights[first : at + reach + 1].argmax())
        if highest == at:
            return at
        at = highest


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
    # The antenna may be anywhere along the vehicle.
    shift_error = math.hypot(motion.shift_error, (wheelbase or CUTTING.usual_wheelbase) / 2)

    axles = []
    for entering, leaving in combinations(
        sorted([b for b in bumps if near_an_end[b.sample]][: CUTTING.most_bumps]), 2
    ):
        entry, exit_ = place[entering.sample], place[leaving.sample] - motion.length
        misfit = (((entry + exit_) / 2 / shift_error) ** 2 + ((exit_ - entry) / motion.length_error) ** 2) / 2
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
            matches.append(
                (front.evidence + rear.evidence - misfit - 2 * math.log(CUTTING.weakest_bump), front, rear)
            )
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
    if (
        2 * math.pi * shift_error * motion.length_error * pairs
        > CUTTING.false_joints * (np.ptp(place) - off + on) ** 2
    ):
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
