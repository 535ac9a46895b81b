"""Finds lost samples and changes of rate in a column of time stamps.

A late stamp and a lost sample both make one long step. After a loss, every later stamp stays late.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pyshm.readers.clock import NOMINAL_TOLERANCE
from pyshm.readers.timing import SAMPLE, WINDOW, Floats, are_batched, odd_steps

Indices = NDArray[np.intp]

_LONG = 1.5  # steps; a longer one may hide a lost sample
_OTHER_RATE = 1.3  # a WINDOW of steps this much longer or shorter than usual is another rate
_BATCH_WINDOW = 16


def find_breaks(times: Floats, rounding: float, fs: float | None = None) -> Indices:
    """Each index whose sample does not follow on from the one before it."""
    if len(times) < 3:
        return np.array([], np.intp)
    if are_batched(times):
        return _between_batches(times, odd_steps(times, 0, 0) + 1)
    step = _usual_step(times, rounding)
    if fs and step < 0.5 / fs and abs(fs * (times[-1] - times[0]) / (len(times) - 1) - 1) < NOMINAL_TOLERANCE:
        # Bursts look the same whether samples were buffered or lost; the user's rate says buffered.
        return _between_batches(times, odd_steps(times, -1 / fs, 1 / fs) + 1)
    if not step > 0:
        return np.arange(1, len(times))
    odd = odd_steps(times, step / _OTHER_RATE, step * _OTHER_RATE)
    steps = times[odd + 1] - times[odd]
    changes = np.union1d(_run_edges(odd[steps > step]), _run_edges(odd[steps < step]))
    if len(changes := changes[(changes > 0) & (changes < len(times) - 1)] + 1):
        parts = pairwise([0, *changes, len(times)])
        return np.sort(np.concatenate([changes, *(a + find_breaks(times[a:b], rounding) for a, b in parts)]))
    odd = odd[(steps > _LONG * step) | (steps < 0)]
    lasting = [_lasts(times, part, step, rounding) for part in np.array_split(odd, len(odd) // SAMPLE + 1)]
    odd = odd[np.concatenate(lasting)]
    # A step that rounding explains seems to last near a real gap, or if such steps are over a WINDOW apart.
    rounded = np.abs(times[odd + 1] - times[odd] - step) < rounding
    sure = odd[~rounded]
    beside_sure = np.searchsorted(sure, odd + WINDOW) > np.searchsorted(sure, odd - WINDOW)
    return odd[~(rounded & (beside_sure | (rounding > (1 - 1 / WINDOW) * step)))] + 1


def _usual_step(times: Floats, rounding: float) -> float:
    stride = len(times) // SAMPLE | 1
    steps = times[1::stride] - times[:-1:stride]
    median = np.percentile(steps, 50, method="lower")
    return float(steps[np.abs(steps - median) <= max(abs(median) / 2, 1.01 * rounding)].mean())


def _runs(indices: Indices) -> Indices:
    """A row of (first, stop) for each run of consecutive indices."""
    firsts = np.diff(indices, prepend=-2) > 1
    return np.column_stack([indices[firsts], indices[np.roll(firsts, -1)] + 1])


def _run_edges(indices: Indices) -> Indices:
    runs = _runs(indices)
    return runs[runs[:, 1] - runs[:, 0] >= WINDOW].ravel()


def _lasts(times: Floats, odd: Indices, step: float, rounding: float) -> NDArray[np.bool_]:
    """For each odd step, whether the stamps after it stay shifted against those before it."""
    around = np.clip(odd[:, None] + np.arange(1 - WINDOW, WINDOW + 1), 0, len(times) - 1)
    lateness = times[around] / step - around
    before, after = lateness[:, :WINDOW], lateness[:, WINDOW:]
    jump = after[:, 0] - before[:, -1]
    shift = np.minimum(after.min(1) - before.min(1), np.median(after, 1) - np.median(before, 1))
    # A wandering clock can mask the shift, but has no step short enough to make up for the long one.
    shortfall = -np.diff(lateness).min(1)
    unpaid = (shortfall < np.minimum(jump / 2, 0.4)) & (jump > _LONG - 1 + rounding / step)
    return np.where(jump < 0, (shift < -1) & (jump < -2), (shift > 0.5) | unpaid)


def _between_batches(times: Floats, firsts: Indices) -> Indices:
    """Where samples share a stamp, only the count in each batch shows a loss. Such a batch is set apart."""
    if len(firsts) < 4:
        return np.array([], np.intp)
    stamps = times[firsts] - times[0]
    lag = max(1, min(len(firsts) // 8, _BATCH_WINDOW))
    step = np.median((stamps[lag:] - stamps[:-lag]) / (firsts[lag:] - firsts[:-lag]))
    if not step > 0:
        return firsts
    lateness = stamps / step - firsts
    missing = np.diff(lateness)
    means = np.convolve(np.pad(lateness, lag - 1, "edge"), np.ones(lag) / lag, "valid")
    shift = means[lag:] - means[:-lag]
    # A rate just off a whole number of samples a batch moves the stamps by one sample now and then.
    shifted = shift > 1.5 + 4 * np.median(np.abs(shift))
    odd = (shifted & (missing > 1.5 + 6 * np.median(np.abs(missing)))) | (np.diff(stamps) < 0)
    for first, stop in _runs(np.flatnonzero(shifted)):
        if not odd[first:stop].any():
            odd[first + shift[first:stop].argmax()] = True
    return np.union1d(firsts[:-1][odd], firsts[1:][odd])
