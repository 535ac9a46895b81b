"""What time stamps say about the sampling: its pace, lost samples and changes of rate.

A stamp can differ from an even clock in three ways. It was rounded, and the samples are even. It marks when
the sample arrived, late or in a batch, and the samples are even. Or the sample really was taken then.
A late stamp and a lost sample both make one long step, but after a loss every later stamp stays late.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm._native.clock import odd_steps, off_line
from pyshm.record import Floats, Indices

# Set by trial on files from real loggers, and on made ones with known losses.
WINDOW = 32  # samples within which late stamps catch up
SAMPLE = 20_000  # stamps that suffice for a statistic

_EVEN_BAND = 0.1  # steps; even stamps stay within a band this wide about a straight line
_EVEN_JITTER = 0.01  # steps, as the standard deviation of a step
_BUNCHED = 0.2  # steps; no sensor is read twice so quickly, so such stamps mark arrivals

_LONG = 1.5  # steps; a longer one may hide a lost sample
_OTHER_RATE = 1.3  # a WINDOW of steps this much longer or shorter than usual is another rate
_BATCH_WINDOW = 16

_SPAN = 16  # steps, over which the pace of late stamps is measured
_CATCHING_UP = 4  # steps after a hold-up, in which stamps win back at least half a step
_LONGEST_HOLD_UP = 512  # samples until stamps are on time again; a power of two

NOMINAL_TOLERANCE = 0.05  # how far a clock may run from the rate that it was set to
SLOWEST_RATE = 0.99  # Hz


@dataclass(frozen=True)
class Pace:
    first: float  # s
    step: float  # s
    error: float = 0.0  # how far the step may be off, relative to it
    lateness: Floats | None = None  # of each sample, in steps, where the samples themselves are uneven


def rounding_of(times: Floats, data: NDArray[Any], fs: float | None = None) -> float:
    """The tick to which the stamps were rounded, or 0.

    Stamps that tick once a sample skip a tick both when a sample is lost and when the rate is a little below
    the tick's. Rounding skips regularly. Beyond that `fs` may tell, or else the signal; failing both, only a
    millisecond clock that skips often counts as rounded, and not if it skips like a loss of every nth sample.
    """
    tick = _tick(times)
    steps = np.rint(np.diff(times[-SAMPLE:]) / (tick or 1))
    if not tick or _middle(steps) != 1:
        return tick
    skips = np.flatnonzero(steps == 2)
    share = (fs or 1 / tick) * tick  # of the ticks that have a sample
    vouched = share < 0.998 and abs(share * steps[steps <= 2].mean() - 1) < max(0.002, (1 - share) / 4)
    if vouched or np.count_nonzero(steps == 0) > 2 * len(skips):
        return tick
    if len(skips) < 8 or not are_regular(skips):
        return 0.0
    jumps = _jumps_at(data[:, -SAMPLE:].astype(float), skips)
    if jumps is None:
        return tick if tick <= 1e-3 and len(skips) > len(steps) / 25 and np.ptp(np.diff(skips)) else 0.0
    return 0.0 if jumps else tick


def _jumps_at(data: Floats, skips: NDArray[np.intp]) -> bool | None:
    """Whether the signal moves by two samples' worth at the skips. None if it is too rough to show."""
    moves = np.square(np.diff(data)).sum(axis=0)
    usual = np.delete(moves, skips).mean()
    if len(skips) < WINDOW or not np.square(data[:, 2:] - data[:, :-2]).sum(axis=0).mean() > 2.5 * usual:
        return None
    return bool(moves[skips].mean() > 1.5 * usual)


def _middle(values: Floats) -> float:
    """The lower median, which is quicker to find than np.median."""
    return float(np.partition(values, (len(values) - 1) // 2)[(len(values) - 1) // 2])


def are_regular(indices: NDArray[np.intp]) -> bool:
    low, high = np.percentile(np.diff(indices), [5, 95])
    return bool(high - low <= 1 + 0.2 * low)


def are_batched(times: Floats) -> bool:
    return bool(0.1 * len(times) < np.count_nonzero(times[1:] == times[:-1]) < len(times) - 1)


def on_time(times: Floats, rounding: float, fs: float | None = None) -> Floats:
    """Stamps that mark when samples arrived, as they would be had none been held up. Others are left alone.

    After a hold-up the stamps come faster until they have caught up, which makes a peak in their lateness.
    An opening takes off peaks, and keeps the step that a loss makes and the slope of another rate.
    """
    if len(times) < 4 * WINDOW or are_batched(times):
        return times
    stride = len(times) // SAMPLE | 1
    spans = times[_SPAN::stride] - times[:-_SPAN:stride]
    usual = _middle(spans)
    if not usual > 0:
        return times
    # Lateness scatters these spans evenly, and a loss lengthens them by a whole step.
    step = float(spans[np.abs(spans - usual) <= max(usual / _SPAN / 2, 1.01 * rounding)].mean()) / _SPAN
    held = odd_steps(times[:-_CATCHING_UP], -np.inf, max(_LONG * step, step + 1.01 * rounding)) + 1
    if not len(held):
        return times
    # Against the steps just before, since regular losses lengthen `step` itself.
    before = np.minimum((times[held - 1] - times[held - 1 - _CATCHING_UP]) / step, _CATCHING_UP)
    before[held <= _CATCHING_UP] = _CATCHING_UP
    gained = before - (times[held + _CATCHING_UP] - times[held]) / step
    rare = len(held) < len(times) / (4 * _SPAN)  # so that losses among them cannot bias the step
    catches_up = np.median(gained) > 0.5 or (rare and gained.max() > 2)
    each_second = len(held) > 2 and np.allclose(np.diff(times[held]), 1, 0, step / 4)
    if fs and each_second and abs(np.diff(held).mean() / fs - 1) < abs(fs * step - 1) / 2:
        # Packets of a second, within which the stamps count on at a rounded step.
        return np.repeat(times[[0, *held]], np.diff([0, *held, len(times)]))
    if not catches_up:
        return times
    even = step * np.arange(len(times))
    lateness = times - even
    settled = np.ptp(lateness[-_CATCHING_UP - 1 :]) < step / 2  # or the file ends in a hold-up
    ends = lateness[:WINDOW].min(), lateness[-_CATCHING_UP if settled else -WINDOW :].min()
    padded = np.pad(lateness, _LONGEST_HOLD_UP - 1, constant_values=ends)
    return even + _running(np.maximum, _running(np.minimum, padded))


def until_on_time(breaks: Indices, times: Floats, stamps: Floats) -> Indices:
    """Each break and the samples after it until `times` keep to `stamps` again, as a loss may be at any."""
    late = np.flatnonzero(times - stamps > np.median(np.diff(stamps[:SAMPLE])) / 2)
    suspect = np.zeros(len(times) + _SPAN // 2, bool)
    suspect[np.concatenate([late, breaks])[:, None] + np.arange(_SPAN // 2)] = True
    runs = _runs(np.flatnonzero(suspect[: len(times)]))
    ends = runs[np.searchsorted(runs[:, 0], breaks, "right") - 1, 1]
    firsts = np.unique(ends, return_index=True)[1]
    return np.concatenate([np.arange(breaks[first], ends[first]) for first in firsts])


def _running(extreme: np.ufunc, values: Floats) -> Floats:
    """The extreme of each _LONGEST_HOLD_UP values in a row."""
    for power in range(_LONGEST_HOLD_UP.bit_length() - 1):
        values = extreme(values[: -(1 << power)], values[1 << power :])
    return values


def even_pace(times: Floats, rounding: Callable[[], float]) -> Pace | None:
    """The pace, if the stamps are those of an even clock. `rounding` is slow, and seldom needed."""
    first, step = _fit_line(times)
    low, high, jitter = off_line(times, first, step)
    spread, tick = high - low, 0.0
    if spread > _EVEN_BAND * step or jitter > _EVEN_JITTER * step:
        tick = rounding()
    if not step > 0 or tick > 2 * step or jitter > _EVEN_JITTER * step + tick:
        return None
    if spread > _EVEN_BAND * step + 1.1 * tick:
        return None
    return Pace(times[0] if spread <= _EVEN_BAND * step else first, step, spread / (step * len(times)))


def pace_of(times: Floats, rounding: float) -> Pace:
    """Of stamps that have no even pace."""
    if are_batched(times):
        return _pace_of_batches(times, np.flatnonzero(times[1:] > times[:-1]) + 1)
    first, step = _fit_line(times)
    lateness: Floats = (times - first) / step
    lateness -= np.arange(len(times), dtype=np.int32)
    bunched = odd_steps(times, _BUNCHED * step, np.inf)
    closest = np.min(times[bunched + 1] - times[bunched], initial=step)
    arrivals = closest < _BUNCHED * step / 4 or len(bunched) > 0.02 * len(times)
    if arrivals or rounding > _EVEN_BAND * step / 2:
        # A stamp arrives late or on time, never early.
        drift = _drift(lateness, np.minimum if arrivals else np.add)
        noise = float(np.std(lateness - drift))
        if arrivals or noise < 0.35 * rounding / step:
            if np.ptp(drift) <= _EVEN_BAND + 2 * noise:
                return Pace(first + step * float(drift.mean()), step)
            lateness = drift
    if np.abs(lateness[[0, -1]]).max() > 0.5:
        # The clock drifts, so the even samples must be pinned to the first stamp and the last.
        early, late = lateness[[0, -1]]
        stretch = 1 + (late - early) / (len(times) - 1)
        lateness = (lateness - np.linspace(early, late, len(times))) / stretch
        first, step = first + early * step, step * stretch
    return Pace(first, step, lateness=lateness)


def _tick(times: Floats) -> float:
    """The coarsest unit that divides the last steps, which a fixed count of digits rounds the most."""
    tail = times[-1000:]
    last_decade = tail[tail >= 10 ** math.floor(math.log10(abs(tail[-1]) or 1))]
    steps = np.diff(last_decade if len(last_decade) > WINDOW and last_decade[0] < last_decade[-1] else tail)
    for tick in (1, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6):
        # Seconds since 1970 are good to a quarter of a microsecond in a double.
        if steps.any() and np.abs(steps - np.rint(steps / tick) * tick).max() <= min(5e-7, tick / 100):
            return tick
    single = tail.astype(np.float32)
    return float(np.spacing(np.abs(single).max())) if np.array_equal(single, tail) else 0.0


def _fit_line(times: Floats) -> tuple[float, float]:
    """The first time and the step, by least squares over the whole length."""
    stride = len(times) // SAMPLE | 1
    up = times[::stride] - times[0]
    count = len(up)
    across = np.arange((1 - count) / 2, count / 2)
    step = float(across @ up) / (count * (count**2 - 1) / 12)
    return float(times[0] + up.sum() / count + step * across[0]), step / stride


def _drift(lateness: Floats, reduction: np.ufunc) -> Floats:
    """The slow part of the lateness, through the minimum or the mean of each window."""
    starts = np.arange(0, max(len(lateness) - WINDOW, 0) + 1, WINDOW)
    counts = np.diff(starts, append=len(lateness))
    levels = reduction.reduceat(lateness, starts) / (counts if reduction is np.add else 1)
    return np.interp(np.arange(len(lateness)), starts + (counts - 1) / 2, levels)


def _pace_of_batches(times: Floats, firsts: NDArray[np.intp]) -> Pace:
    """`firsts` leaves out the first batch, which may have begun before the file did."""
    firsts = firsts if len(firsts) > 1 else np.array([0, *firsts])
    step, first = np.polyfit(firsts, times[firsts] - times[0], 1)
    return Pace(times[0] + first, step, 1 / (firsts[-1] - firsts[0]))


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
    if not len(odd):
        return odd
    steps = times[odd + 1] - times[odd]
    changes = np.union1d(_run_edges(odd[steps > step]), _run_edges(odd[steps < step]))
    if len(changes := changes[(changes > 0) & (changes < len(times) - 2)]):
        # The sample between two rates begins the second, unless a gap follows it.
        first, second = times[changes + 1] - times[changes], times[changes + 2] - times[changes + 1]
        changes = np.unique(changes + (np.abs(first - second) > (_OTHER_RATE - 1) * second))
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
    median = _middle(steps)
    return float(steps[np.abs(steps - median) <= max(abs(median) / 2, 1.01 * rounding)].mean())


def _runs(indices: Indices) -> Indices:
    """A row of (first, stop) for each run of consecutive indices."""
    firsts = np.diff(indices, prepend=-2) > 1
    return np.column_stack([indices[firsts], indices[np.roll(firsts, -1)] + 1])


def _run_edges(indices: Indices) -> Indices:
    """Where each run of a WINDOW or more of consecutive indices begins and stops."""
    firsts = indices[: 1 - WINDOW]
    runs = _runs(firsts[indices[WINDOW - 1 :] - firsts == WINDOW - 1])
    return (runs + np.array([0, WINDOW - 1])).ravel()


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
