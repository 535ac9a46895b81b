"""What a column of time stamps says about the sampling: the rate, where samples were lost, and the jitter.

A stamp can differ from an even clock in three ways. It was rounded, and the samples are even. It marks when the
sample arrived, late or in a batch, and the samples are even. Or the sample really was taken then. A loss is
told from all three by what follows it: every later stamp stays late.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_EVEN = 0.1  # steps; stamps that stay within a band this wide about a straight line are even
_LONG = 1.5  # steps; a longer one may hide a lost sample
_WINDOW = 32  # samples within which late stamps catch up
_SAMPLE = 20_000


@dataclass(frozen=True)
class Pace:
    """The sampling of one unbroken stretch."""

    first: float  # s
    step: float  # s
    error: float  # of the step, relative to it
    lateness: Floats | None = None  # of each sample, in steps, where the samples themselves are uneven


def rounding_of(times: Floats, fs: float | None = None) -> float:
    """The tick to which the stamps were rounded, or 0.

    Stamps that tick once a sample skip a tick both when a sample is lost and when the rate is a little below the
    tick's. That counts as rounding only if `fs` says so, or if a millisecond clock skips often and regularly.
    """
    tail = np.diff(times[-1000:])
    ticks = (10.0**-digits for digits in range(7))
    noise = 4 * np.spacing(abs(times[-1]))
    fits = (
        tick
        for tick in ticks
        if np.abs(tail - np.rint(tail / tick) * tick).max() <= max(noise, min(5e-7, tick / 100))
    )
    tick = next((tick for tick in fits if tail.any()), 0.0)
    if not tick or round(np.median(tail) / tick) != 1:
        return tick
    steps = np.rint(np.diff(times[-_SAMPLE:]) / tick)
    skips = np.flatnonzero(steps == 2)
    if np.sum(steps == 0) > 2 * len(skips) or (
        fs and abs(fs * tick * steps[steps <= 2].mean() - 1) < 0.002 < 1 - fs * tick
    ):
        return tick
    if tick > 1e-3 or len(skips) < max(8, len(steps) / 25):
        return 0.0
    low, high = np.percentile(np.diff(skips), [5, 95])
    return tick if high - low <= 1 + 0.2 * low else 0.0


def even_pace(times: Floats, rounding: float) -> Pace | None:
    """The pace, if the stamps are those of an even clock."""
    first, step = _fit_line(times)
    if not step > 0 or rounding > 2 * step:
        return None
    residuals = np.arange(len(times), dtype=float)
    residuals *= -step
    residuals += times
    spread = np.ptp(residuals)
    if spread > _EVEN * step + 1.1 * rounding:
        return None
    return Pace(times[0] if spread <= _EVEN * step else first, step, spread / (step * len(times)))


def pace_of(times: Floats, rounding: float) -> Pace:
    """The pace of stamps among which nothing is lost."""
    if pace := even_pace(times, rounding):
        return pace
    count = len(times)
    steps = np.diff(times)
    if _are_batched(steps):
        firsts = np.flatnonzero(steps > 0) + 1  # the first batch may have begun before the file did
        firsts = firsts if len(firsts) > 1 else np.array([0, firsts[0]])
        step, first = np.polyfit(firsts, times[firsts] - times[0], 1)
        return Pace(times[0] + first, step, 0.0)
    step = (times[-1] - times[0]) / (count - 1)
    lateness = (times - times[0]) / step - np.arange(count)
    arrivals = steps.min() < 0.2 * step
    if arrivals or rounding > _EVEN * step / 2:
        drift = _drift(lateness)
        noise = float(np.std(lateness - drift))
        if arrivals or noise < 0.35 * rounding / step:
            first, fitted = _fit_line(times)
            slope = np.linspace(0, (fitted / step - 1) * (count - 1), count)
            if np.ptp(drift - slope) <= _EVEN + 2 * noise:
                return Pace(first, fitted, 0.0)
            return pace_of(times[0] + (np.arange(count) + drift) * step, 0.0)
    return Pace(times[0], step, 0.0, lateness)


def find_breaks(times: Floats, rounding: float, fs: float | None = None) -> Indices:
    """Each index whose sample does not follow on from the one before it."""
    steps = np.diff(times)
    if _are_batched(steps):
        return _breaks_between_batches(times, steps)
    step = _usual_step(steps, rounding)
    if fs and abs(fs * steps.mean() - 1) < 0.05 and step < 0.5 / fs:  # bursts, which the user vouches for
        return _breaks_between_batches(times, np.where(steps > 1 / fs, steps, 0))
    if not step > 0:
        return np.arange(1, len(times))
    odd = np.flatnonzero((steps > _LONG * step) | (steps < 0))
    lasting = [_lasts(times, part, step, rounding) for part in np.array_split(odd, len(odd) // _SAMPLE + 1)]
    return _join_slower_runs(times, odd[np.concatenate(lasting)] + 1, rounding)


def _fit_line(times: Floats) -> tuple[float, float]:
    """Least squares. Beyond _SAMPLE stamps, more add nothing."""
    indices = np.linspace(0, len(times) - 1, min(len(times), _SAMPLE)).round().astype(np.intp)
    across, up = indices - indices.mean(), times[indices] - times[0]
    step = float(across @ up / (across @ across))
    return float(times[0] + up.mean() - step * indices.mean()), step


def _drift(lateness: Floats) -> Floats:
    """The slow part of the lateness."""
    blocks = len(lateness) // _WINDOW
    if blocks < 2:
        return np.zeros(len(lateness))
    medians = np.median(lateness[: blocks * _WINDOW].reshape(blocks, _WINDOW), axis=1)
    return np.interp(np.arange(len(lateness)), (np.arange(blocks) + 0.5) * _WINDOW - 0.5, medians)


def _are_batched(steps: Floats) -> bool:
    return 0.1 * len(steps) < np.count_nonzero(steps == 0) < len(steps)


def _usual_step(steps: Floats, rounding: float) -> float:
    steps = steps[:: len(steps) // _SAMPLE | 1]
    median = np.percentile(steps, 50, method="lower")
    return float(steps[np.abs(steps - median) <= max(abs(median) / 2, 1.01 * rounding)].mean())


def _lasts(times: Floats, odd: Indices, step: float, rounding: float) -> NDArray[np.bool_]:
    """For each odd step, whether the stamps after it stay shifted against those before it."""
    around = np.clip(odd[:, None] + np.arange(1 - _WINDOW, _WINDOW + 1), 0, len(times) - 1)
    lateness = times[around] / step - around
    before, after = lateness[:, :_WINDOW], lateness[:, _WINDOW:]
    jump = after[:, 0] - before[:, -1]
    shift = np.minimum(
        after.min(axis=1) - before.min(axis=1), np.median(after, axis=1) - np.median(before, axis=1)
    )
    # With no short step nearby to make up for it, a long one is a loss even if the clock drifts.
    unpaid = (np.diff(lateness).min(axis=1) > -0.25) & (jump > _LONG - 1 + rounding / step)
    return np.where(jump < 0, (shift < -1) & (jump < -2), (shift > 0.5) | unpaid)


def _breaks_between_batches(times: Floats, steps: Floats) -> Indices:
    """Where stamps repeat, only the count in each batch shows a loss. Such a batch is set apart."""
    firsts = np.flatnonzero(steps) + 1
    if len(firsts) < 4:
        return np.array([], np.intp)
    spans, counts = np.diff(times[firsts]), np.diff(firsts)
    lag = min(len(spans) // 3, 16) or 1
    step = np.median((times[firsts[lag:]] - times[firsts[:-lag]]) / (firsts[lag:] - firsts[:-lag]))
    if not step > 0:
        return firsts
    missing = spans / step - counts
    allowed = 1.5 + 4 * np.median(np.abs(missing))
    lasting = np.convolve(missing, np.ones(3), "same")
    odd = np.flatnonzero(((missing > allowed) & (lasting > allowed)) | (spans < -allowed * step))
    return np.union1d(firsts[odd], firsts[odd + 1])


def _join_slower_runs(times: Floats, breaks: Indices, rounding: float) -> Indices:
    """A run of long steps is a stretch at a lower rate, with breaks of its own."""
    if len(breaks) < _WINDOW:
        return breaks
    edges = np.concatenate([[0], np.flatnonzero(np.diff(breaks) > 1) + 1, [len(breaks)]])
    keep = np.ones(len(breaks), bool)
    for run in np.flatnonzero(np.diff(edges) >= _WINDOW):
        inner = breaks[edges[run] : edges[run + 1]]
        if len(inner) < len(times) - 1:
            keep[edges[run] + 1 : edges[run + 1]] = False
            keep[edges[run] + find_breaks(times[inner], rounding)] = True
    # A run that reaches the end of the file has nothing after it; any other ends where the steps shorten.
    ends = breaks[edges[1:][np.diff(edges) >= _WINDOW] - 1] + 1
    return np.union1d(breaks[keep], ends[ends < len(times)])
