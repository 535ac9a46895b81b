"""Reduces a pass that is cut to the deck to the few numbers that the deck method needs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil, log2, nan
from statistics import median_low, mode

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.modal.deck import DELAYED_DIFFERENCE, DIFFERENCE, SUM, Bands
from pyshm.modal.vertical import find_axles, find_triaxial, upwards
from pyshm.model.features import MfccFeatures
from pyshm.model.sensor import Sensor
from pyshm.readers.units import GRAVITY
from pyshm.record import Floats, Record, Signal, as_signal
from pyshm.signal.cepstrum import mfcc
from pyshm.signal.resampling import PASSBAND, screen, to_rate

# Set by trial on simulated passes; `tools.evaluate.drive_by` and `road_scale` check them.
_BAND_STEP = 0.01  # of the frequency, where the pass is long enough to resolve that
_MOST_SAMPLES = 16_384  # of a usual pass, which then holds any mode that swings up to 7,000 times in it
_TAPER_POWER = 0.4  # of a Hann window, which then hides less of a short pass's ends
_WORTH_CANCELLING = 0.25  # the share of the rear axle's power that may remain
_SHORTEST = 0.4  # of the usual length: a shorter pass was cut off
_FEWEST_SAMPLES = 32


@dataclass(frozen=True, eq=False)
class DeckPass:
    levels: NDArray[np.float32]  # (signals, bands), in dB about their mean
    cepstrum: NDArray[np.float32]  # the paper's features
    duration: float
    delay: float  # seconds from one axle to the other, or NaN
    fs: float  # as recorded


class Reducer:
    """Turns a record into a DeckPass, or raises RecordError. Its `signals` share their `frequencies`."""

    def __init__(self, pilot: Sequence[Signal], fs: float, channels: Sequence[str | int] | None) -> None:
        shapes = [_shape(record) for record in pilot]
        count = mode([shape[0] for shape in shapes if shape] or [0])
        usual = [x for x, shape in zip(pilot, shapes, strict=True) if shape[:1] == (count,)] or pilot
        self._triaxial = mode(map(find_triaxial, usual)) if channels is None else ()
        self._sensor = sensor = Sensor.from_record(usual[0], fs, find_axles(usual[0], channels))
        length = median_low(round(x.duration * fs) if isinstance(x, Record) else _shape(x)[1] for x in usual)
        self._shortest = max(int(_SHORTEST * length), _FEWEST_SAMPLES)
        self.duration = length / fs  # of a usual pass
        length = round(
            2 ** (round(4 * log2(max(length, 1))) / 4)
        )  # so that another pilot gives the same bands
        self._paper = MfccFeatures.fitted(sensor, 2 * self._shortest, 2 * self._shortest)
        step = ceil(length / _MOST_SAMPLES)
        self._rate, self._length = fs / step, max(length // step, _FEWEST_SAMPLES)
        self.frequencies = _band_centres(self._length) * self._rate

        used = [axes[-1] for axes in self._triaxial] or sensor.used
        self.signals = [f"channel {sensor.channel_name(index)}" for index in used]
        if self._triaxial:
            self.signals = [f"vertical of sensor {number + 1}" for number in range(len(used))]
        if len(used) == 2:
            remains = []
            for record in usual:
                with suppress(RecordError):
                    remains.append(_without_surface(*self._scaled(self._axles(record)))[0].var())
            cancels = remains and np.median(remains) < _WORTH_CANCELLING
            self.signals = [SUM, DIFFERENCE, DELAYED_DIFFERENCE][: 3 if cancels else 2]

    def __call__(self, record: Signal) -> DeckPass:
        axles, fs = self._axles(record), self._sensor.fs
        scaled, delay = self._scaled(axles), nan
        signals = [scaled[0] + scaled[1], scaled[0] - scaled[1]] if SUM in self.signals else list(scaled)
        if DELAYED_DIFFERENCE in self.signals:
            rest, delay = _without_surface(*scaled)
            signals.append(rest)
        levels = np.array([_levels(signal, self._length) for signal in signals], np.float32)
        cepstrum = mfcc(axles[-1], fs, self._paper.frames, self._paper.filters).ravel()
        recorded_fs = record.fs if isinstance(record, Record) else fs
        return DeckPass(
            levels - levels.mean(), cepstrum, axles.shape[1] / fs, delay / self._rate, recorded_fs
        )

    @property
    def bands(self) -> Bands:
        return Bands(self.signals, self.frequencies, self.duration)

    def _axles(self, record: Signal) -> NDArray[np.float32]:
        """A sensor of three axes may have been put back any way up, so each pass gives its own vertical."""
        sensor = replace(self._sensor, used=()) if self._triaxial else self._sensor
        samples = sensor.admit(record, PASSBAND * self._rate)
        if samples.shape[1] < self._shortest:
            raise RecordError(
                f"the pass is too short: {samples.shape[1] / sensor.fs:.3g} s, where at least "
                f"{self._shortest / sensor.fs:.3g} s is needed; cut the record to one whole crossing"
            )
        if not self._triaxial:
            screen(samples, sensor.used, sensor.names)
            return samples[list(sensor.used)]
        verticals = []
        for channels in map(list, self._triaxial):
            axes = samples[channels]
            upright = channels[np.nan_to_num(abs(axes.mean(axis=1)), nan=np.inf).argmax()]
            screen(samples, [upright], sensor.names)
            up, scale = upwards(axes, GRAVITY)  # as if in g, in which gravity reads least
            if np.isnan(scale):
                raise RecordError(
                    "unlike the baseline, the pass shows no gravity; name its vertical with channels"
                )
            verticals.append(up @ axes)
        return np.array(verticals)

    def _scaled(self, axles: NDArray[np.float32]) -> NDArray[np.float32]:
        """At the rate of the analysis, and each with a power of 1, whatever its gain."""
        centred = Record(axles - axles.mean(axis=1, keepdims=True), self._sensor.fs)
        samples = to_rate(centred, self._rate, used=()).data
        samples /= np.abs(samples).max(axis=1, keepdims=True)  # or its square may leave float32's range
        return samples / samples.std(axis=1, keepdims=True)


def _shape(record: Signal) -> tuple[int, ...]:
    try:
        return np.atleast_2d(as_signal(record)).shape
    except RecordError:
        return ()


def _band_centres(usual: int) -> Floats:
    """In cycles a sample: two bands to each line that a pass of `usual` samples resolves, then log-spaced."""
    even = np.arange(2, 1 / _BAND_STEP) / (2 * usual)
    centres = np.append(even, np.exp(np.arange(np.log(1 / _BAND_STEP / (2 * usual)), 0, _BAND_STEP)))
    return centres[centres < PASSBAND]


@lru_cache(maxsize=8)
def _triangles(usual: int, n_fft: int) -> tuple[NDArray[np.intp], Floats, Floats]:
    """The first line above each band's centre, each line's share in the next band, and each band's weight."""
    centres = _band_centres(usual)
    firsts = np.ceil(centres * n_fft).astype(np.intp)
    shares = np.interp(np.arange(firsts[-1]) / n_fft, centres, np.arange(len(centres))) % 1
    return firsts[:-1], shares, _band_sums(np.ones(len(shares)), firsts[:-1], shares)


def _band_sums(power: Floats, firsts: NDArray[np.intp], shares: Floats) -> Floats:
    whole, passed_up = np.add.reduceat(power, firsts), np.add.reduceat(power * shares, firsts)
    return np.append(whole - passed_up, 0) + np.append(0, passed_up)


def _levels(signal: NDArray[np.float32], usual: int) -> Floats:
    """Power in triangular bands, in dB. One window covers the pass, since frames would blur its low modes."""
    count = len(signal)
    n_fft = 1 << (max(2 * usual + 1, count) - 1).bit_length()
    firsts, shares, weights = _triangles(usual, n_fft)
    taper = np.sin(np.arange(0.5, count, dtype=np.float32) * np.float32(np.pi / count)) ** np.float32(
        2 * _TAPER_POWER
    )
    power = np.abs(np.fft.rfft(signal * taper, n_fft)[: len(shares)]).astype(float) ** 2
    return 10 * np.log10(_band_sums(power, firsts, shares) / (count * weights + 1e-9) + 1e-20)


def _without_surface(first: NDArray, second: NDArray) -> tuple[NDArray[np.float32], float]:
    """The rear axle less its best fit by the front one, which met the same surface a delay earlier.

    Either may be the front one. The delay is in samples.
    """
    lag = _best_lag(first, second)
    front, rear, lag = (first, second, lag) if lag > 0 else (second, first, -lag)
    # Three taps give the gain, and what is left of the delay: a fraction of a sample.
    count = len(rear) - lag - 2
    taps, later = np.array([front[tap : tap + count] for tap in range(3)], float), rear[lag + 1 : -1]
    weights = np.linalg.lstsq(taps @ taps.T, taps @ later, rcond=None)[0]
    return (later - weights @ taps).astype(np.float32), lag


def _best_lag(first: NDArray, second: NDArray) -> int:
    """Of the second behind the first, up to half the pass either way. The shortest belong to the engine."""
    count = len(first)
    size = 1 << (3 * count // 2).bit_length()
    products = np.fft.irfft(np.fft.rfft(second, size) * np.fft.rfft(first, size).conj())
    least, most = count // 50 + 1, count // 2
    sums = np.cumsum(np.square([first, second]), axis=1)
    # The energy of each without its last `lag` samples, and without its first.
    early, late = (
        sums[:, count - 1 - least : count - 1 - most : -1],
        sums[:, -1:] - sums[:, least - 1 : most - 1],
    )
    both_ways = np.array([products[least:most], products[-least:-most:-1]])
    backwards, lag = divmod(
        int(np.argmax(both_ways**2 / np.maximum(early * late[::-1], 1e-30))), most - least
    )
    return -(least + lag) if backwards else least + lag
