"""The spectrum of what is left on the deck, against that of the road either side."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft
from scipy.ndimage import gaussian_filter1d

from pyshm.modal.layout import Stretch
from pyshm.modal.road.alignment import Aligned, by_row
from pyshm.modal.road.channels import RATE
from pyshm.modal.road.surface import Surface
from pyshm.record import Floats, Indices

STEP = 0.01  # in log frequency
LOG_HERTZ = np.arange(np.log(0.6), np.log(13.0), STEP)
HERTZ = np.exp(LOG_HERTZ)

_OVERHANG = 2.0  # m beyond each end of the deck, for the vehicle's lag and the error of its place
_SHORTEST_WAVE = 16.0  # m, of a mode shape
_WAVES = 2, 20  # the fewest and the most sine waves that make up a shape
_MISFIT_WAVES = 5  # the fewest that show how far a pass is from a steady tone
_ROAD_WINDOW = 56.0  # m at most
_FLOOR = 0.3  # the quantile of the deck's power that no mode reaches
_SIZE_STEP = 32  # samples
_ROUNDING = 1e-6  # of the mean power: the least that float32 resolves
_RINGING = 5.0  # m past the deck, in which the vehicle still rings with it


class Spectra(NamedTuple):
    """Rows are passes, and the last axis is HERTZ."""

    deck: Floats  # (passes, half-waves, HERTZ), complex: the transform under each sine wave along the deck
    total: Floats  # the power under those and a few more, less what noise puts under all but one
    road: Floats  # each pass's power on the road either side
    noise: Floats  # the smooth fit to that, which is the unit of `deck` and `total`
    deck_time: Floats  # s
    road_time: Floats  # s, of one window
    either_way: Floats  # 1 for a pass whose direction is not known

    @classmethod
    def joined(cls, parts: Sequence["Spectra"]) -> "Spectra":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: slice) -> "Spectra":
        return Spectra(*(field[rows] for field in self))


class Residuals:
    """What the surface leaves of some passes."""

    def __init__(self, aligned: Aligned, placed: Floats) -> None:
        self.aligned, self._signals = aligned, aligned.timed(placed)
        self._powers: dict[tuple[Stretch, ...], Floats] = {}  # spans of one length share their windows

    def power(self, windows: tuple[Stretch, ...]) -> Floats:
        """(passes, HERTZ), on average over the windows. It comes from their mean autocorrelation."""
        if windows not in self._powers:
            power = self._powers[windows] = np.empty((len(self._signals), len(HERTZ)), np.float32)
            for rows, windowed in self._windowed(windows, 1):
                size = windowed.shape[2]
                lagged = irfft(_squared(rfft(windowed, 2 * size)).mean(1))[:, :size]
                power[rows] = by_row(lagged, _turns(size)[1]).clip(_ROUNDING * lagged[:, :1]) + 1e-20
        return self._powers[windows]

    def transforms(self, window: Stretch, waves: int) -> Floats:
        """(passes, waves, HERTZ), complex: under each sine wave along the window."""
        found = np.empty((len(self._signals), waves, 2 * len(HERTZ)), np.float32)
        for rows, windowed in self._windowed([window], waves):
            found[rows] = windowed @ _turns(windowed.shape[2])[0]
        return found.view(np.complex64)

    def _windowed(self, windows: Sequence[Stretch], waves: int) -> Iterator[tuple[Indices, Floats]]:
        """(rows, windows x waves, samples), for the passes of each size."""
        starts, ends = np.array(windows, np.float32).T[..., None]
        first, stop = (np.ceil(self.aligned.samples_at(x[:, 0])).astype(np.intp) for x in (starts, ends))
        length, multiples = self._signals.shape[1], np.arange(1, waves + 1, dtype=np.float32)[:, None]
        # A pass's size depends on itself alone, and so does its rounding.
        sizes = np.minimum(_SIZE_STEP * ((stop - first).max(1) // _SIZE_STEP + 1), length)
        for size in set(sizes.tolist()):
            rows = np.flatnonzero(sizes == size)
            at = rows[:, None], np.clip(first[rows], 0, length - size)
            signals, places = (
                sliding_window_view(x, size, 1)[at] for x in (self._signals, self.aligned.places)
            )
            along = np.clip((places - starts) * (np.float32(np.pi) / (ends - starts)), 0, np.float32(np.pi))
            sines = np.sin(multiples * along[:, :, None])
            sines *= (signals / np.sqrt((sines[:, :, 0] ** 2).sum(2, keepdims=True) + 1e-9))[:, :, None]
            yield rows, sines.reshape(len(rows), -1, size)


def _turns(size: int) -> tuple[Floats, Floats]:
    """From samples to a transform's real and imaginary parts, and from an autocorrelation to the power."""
    turns, cosines = _tables(1 << max(size - 1, 511).bit_length())
    return turns[:size], cosines[:size]


@lru_cache(maxsize=3)
def _tables(size: int) -> tuple[Floats, Floats]:
    turns = np.exp(np.outer(np.arange(size), -2j * np.pi * HERTZ / RATE)).astype(np.complex64)
    return turns.view(np.float32), np.vstack([turns.real[:1], 2 * turns.real[1:]])


def _squared(transforms: Floats) -> Floats:
    return transforms.real**2 + transforms.imag**2


class Analyser:
    """Any pass's spectra on a stretch of the deck, in the unit of the noise that reference passes leave.

    That noise is a factor in Hz (the vehicle, hum), times one in cycles a metre (surface, wheels), times the
    pass's own.
    """

    def __init__(
        self, reference: Aligned, surface: Surface, length: float, stretch: Stretch, way: int
    ) -> None:
        """`way` is -1 if the passes cross in reverse, 1 if forward, and 0 if that is not known."""
        first, last = stretch if way >= 0 else (length - stretch[1], length - stretch[0])
        overhang = _OVERHANG if np.ptp(stretch) > length / 2 else 0  # the next span has a mode of its own
        self._deck = start, end = surface.lag + first - overhang, surface.lag + last + overhang
        self._waves, self._way = int(np.clip(round((last - first) / _SHORTEST_WAVE), *_WAVES)), way
        sides = [
            (reference.x[0] + surface.wheelbase + 2, -_OVERHANG),
            (length + surface.wheelbase + _RINGING, reference.x[-1]),
        ]
        self._width = width = min(end - start, _ROAD_WINDOW, max(last - first for first, last in sides))
        self._windows = tuple(
            (place, min(place + width, last))
            for first, last in sides
            if last - first > 0.7 * width
            for place in np.linspace(first, max(first, last - width), round(2.5 * (last - first) / width - 1))
        )

    def learn(self, reference: Residuals) -> Spectra:
        """Gives the reference's own spectra."""
        deck, road, speeds = self._transformed(reference)
        self._speed, self._floor = np.median(speeds), 1.0
        steps, widen = self._steps(speeds), max(1, np.sqrt(60 / len(road)))  # few passes need more smoothing
        by_place, by_pass = np.ones_like(road), np.ones_like(road[:, :1])
        for _ in range(3):
            self._by_time = gaussian_filter1d((road / by_place / by_pass).mean(0), 4 * widen)
            self._by_place = gaussian_filter1d(
                shifted(road / self._by_time / by_pass, steps).mean(0), 2 * widen
            )
            by_place, by_pass = self._factors(road, speeds)
        # A deck that is rougher than the road leaves more at every frequency.
        power = abs(deck[..., ::8]) ** 2 / (self._by_time * by_place * by_pass)[:, None, ::8]
        self._floor = max(1.0, float(np.quantile(power, _FLOOR) / -np.log1p(-_FLOOR)))
        return self._spectra(deck, road, speeds)

    def spectra(self, rest: Residuals) -> Spectra:
        return self._spectra(*self._transformed(rest))

    def _transformed(self, rest: Residuals) -> tuple[Floats, Floats, Floats]:
        deck = rest.transforms(self._deck, max(self._waves, _MISFIT_WAVES))
        return deck, rest.power(self._windows), rest.aligned.speeds(*self._deck)

    def _steps(self, speeds: Floats) -> Floats:
        return np.log(speeds / self._speed) / STEP

    def _factors(self, road: Floats, speeds: Floats) -> tuple[Floats, Floats]:
        by_place = shifted(self._by_place, -self._steps(speeds))
        return by_place, (road / self._by_time / by_place).mean(1, keepdims=True)

    def _spectra(self, deck: Floats, road: Floats, speeds: Floats) -> Spectra:
        by_place, by_pass = self._factors(road, speeds)
        noise = by_place * by_pass * self._by_time * self._floor
        total = np.clip(_squared(deck).sum(1) / noise - (deck.shape[1] - 1), 0, None)
        times = np.ptp(self._deck) / speeds, self._width / speeds
        gains = (mirror(self._waves)[:, None] if self._way < 0 else 1) / np.sqrt(noise)[:, None]
        deck = deck[:, : self._waves] * gains
        return Spectra(deck, total, road, noise, *times, np.full(len(deck), not self._way))


def mirror(count: int) -> Floats:
    """Crossing the other way turns the sign of each sine with an even number of half-waves."""
    return np.resize(np.array([1, -1], np.float32), count)


def shifted(rows: Floats, steps: Floats) -> Floats:
    """Each row from `steps` further up HERTZ. One row stands for all."""
    steps = np.round(steps).astype(int)
    reach = abs(steps).max()
    padded = np.concatenate([rows[..., :1].repeat(reach, -1), rows, rows[..., -1:].repeat(reach, -1)], -1)
    views = sliding_window_view(padded, len(HERTZ), axis=-1)
    return views[steps + reach] if rows.ndim == 1 else views[np.arange(len(rows)), steps + reach]
