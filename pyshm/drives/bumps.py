"""Find the jolts in a vehicle's vibration."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyshm.drives.bridges import Floats

_WEAKEST = 5.0  # energy of a bump over the road's
_CELLS_IN_BUMP = 4
_PREDICTOR_ORDER = 8
_MOST_ROWS = 1000  # that a predictor is fitted to
_MOST_BUMPS = 40
_NEARBY = 15  # bump lengths


class Bump(NamedTuple):
    sample: int
    strength: float  # its energy over the road's


def find_bumps(data: Floats, width: float, wanted: NDArray[np.bool_]) -> list[Bump]:
    """The strongest bumps among the `wanted` samples of any channel, in order. Each lasts `width` samples.

    A bump is what a linear predictor fails to foresee. That hides the road's roughness and the
    ringing of the suspension, in which the next axle's bump would otherwise be lost.
    """
    cell = max(1, round(width / _CELLS_IN_BUMP))
    span = cell * _CELLS_IN_BUMP
    strength = np.zeros(data.shape[1])
    for channel in data - data.mean(axis=1, keepdims=True):
        for stride in {1, cell, 2 * cell}:  # a joint may click or thud
            surprise = _surprise(_sum_ahead(channel, stride), stride)
            strength = np.maximum(strength, _onsets(surprise**2, span))

    # The predictor depends on where the window begins. The steepest step does not, so it marks the bump.
    steps = np.square(np.pad(data[:, cell:] - data[:, :-cell], ((0, 0), (0, cell)))).sum(axis=0)
    strength[~wanted] = 0
    bumps = []
    for _ in range(_MOST_BUMPS):
        onset = int(strength.argmax())
        if strength[onset] < _WEAKEST:
            break
        bumps.append(Bump(_summit(steps, onset + span // 2, span), float(strength[onset])))
        strength[max(0, onset - 2 * span) : onset + 2 * span] = 0
    return sorted(bumps)


def _sum_ahead(x: Floats, count: int) -> Floats:
    total = np.cumsum(np.concatenate([[0], x, np.zeros(count - 1)]))
    return np.asarray(total[count:] - total[:-count])


def _surprise(signal: Floats, stride: int) -> Floats:
    """What is left after predicting each sample from those 1, 2, ... strides before it."""
    reach = _PREDICTOR_ORDER * stride
    if len(signal) < 4 * reach:
        return np.zeros_like(signal)
    lagged = sliding_window_view(signal, reach + 1)[:, ::stride]
    # Weighting the loud rows down keeps the predictor from fitting the very bumps it should miss.
    rows = lagged[:: max(stride, len(lagged) // _MOST_ROWS)].copy()
    weights = np.ones(len(rows))
    for _ in range(3):
        weighted = rows * weights[:, None]
        gram = weighted.T @ weighted
        taps = np.append(-np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=None)[0], 1)
        errors = np.abs(rows @ taps)
        usual = 4 * np.median(errors) + np.finfo(float).tiny
        weights = usual / np.maximum(errors, usual)
    surprise = np.zeros_like(signal)
    for tap, column in zip(taps, lagged.T, strict=True):
        surprise[reach:] += tap * column
    surprise[len(surprise) - stride :] = 0  # these sums ran off the end
    return surprise


def _onsets(energy: Floats, span: int) -> Floats:
    """Energy just ahead of each sample, over that of the road or of a bump still dying away."""
    ahead = _sum_ahead(energy, span)
    behind = np.concatenate([np.zeros(2 * span), ahead])[: len(ahead)]
    # A deck may be rougher than its approaches, so the road is also measured close by.
    nearby = sliding_window_view(np.pad(ahead[::span], _NEARBY, "symmetric"), 2 * _NEARBY + 1)
    road = np.repeat(np.median(nearby, axis=1), span)[: len(ahead)]
    # The second term is for a road so smooth that the sensor reads the same all along.
    floor = max(np.median(ahead), 1e-6 * ahead.max(), np.finfo(float).tiny)
    return np.asarray(ahead / np.maximum(np.maximum(road, behind), floor))


def _summit(heights: Floats, at: int, reach: int) -> int:
    """Climb from `at` to a point with nothing higher within `reach`."""
    while True:
        first = max(0, at - reach)
        highest = first + int(heights[first : at + reach + 1].argmax())
        if highest == at:
            return at
        at = highest
