"""How far each support has dropped and each span has sagged, in each pass.

Over waves much longer than the vehicle's bounce, acceleration over speed squared is the road's curvature.
Each level is the weighted sum of that curvature which reads its own shape in full, and least of all else: the
noise, the other parts, the sun's bow, the fill behind the abutments, patches, and a vehicle that feels the
road otherwise. Heights are in mm, and places in m from the deck's start.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, rfft
from scipy.linalg import cholesky, inv, toeplitz

from pyshm._native.warp import spline_at
from pyshm.modal.gauge import Quantity
from pyshm.modal.layout import Member, SpanLayout
from pyshm.modal.road.alignment import Aligned, by_row, correlation
from pyshm.modal.road.channels import RATE, Pass, stacked
from pyshm.record import Floats

# A typical vehicle, and the band in which any other is like it.
_BOUNCE, _DAMPING = 1.5, 0.3  # Hz; share of critical
_LAG = 0.7  # m from the front axle back to where the body feels the road
_BLUR = 2.5, 0.13  # m and s: the standard deviation of the smoothing is the larger
_EDGE = 12.0  # m at each end of a run's road, which some passes lack

# Standard deviations of what moves the road's level on a sound bridge, or elsewhere on a damaged one.
_OTHER_PARTS = 2.5
_FILL, _OWN_FILL = 8.0, 2.0  # behind both abutments alike, by frost or settling; and behind one alone
_FILL_REACHES = 0.1, 4.0, 12.0  # m, over which it may move by that much
_BOW = 1.0  # the sun curves a deck by this many mm a metre, over its span, from one season to another
_PATCHES = 0.5  # in each 2 m
_GAIN = 0.1  # of a sensor
_BANDS, _RESPONSE = (
    (0, 0.4, 0.7, 1, 1.3, 1.7, 2.5),
    (0, 0.05, 0.1, 0.25, 0.4, 0.5, 0.5),
)  # Hz; a vehicle's gain
_PLACE = 1.5  # m, of the deck or a support
_MISFIT = 0.01  # mm a square metre, by which real shapes differ from these
_DRIFT = 1.0  # mm a square metre
_GROSS = 100.0  # of a part that has failed, which must not make its passes count as noisy

_AVERAGED = 10  # passes, or a few days' worth, for whose mean the weights are best
_NOISE_REACH = 15  # times the smoothing: how far along the road the noise is correlated
_NOISE_FLOOR = 0.02  # of its variance, so that what the smoothing took out is not sought again
_SHORTEST, _WIDER, _APART = 8.0, 1.7, 0.6  # of a search: its least span, the ratio to the next, and its step
_COUNTS, _SHORTEST_CONTINUOUS = (2, 3, 4, 6, 9, 14, 20), 12.0  # of equal spans, and their least length in m
_NEAREST = 0.8  # of its span: how near an end a pier is sought
_MISPLACED = 6.0  # m by which two runs may disagree on where the deck is
_SAME_GAIN = 2.0  # beyond this factor, a pass is in another unit
_ROADS = 0.03, 8.0  # mm a square metre, rms: no road curves less or more, so the unit is not m/s^2
_FINE = 0.25  # m, the step at which shapes are drawn


class Level(NamedTuple):
    """Something to measure. A fall is damage."""

    quantity: Quantity
    member: Member | None
    place: float
    span: float  # m, the longest that it moves


class Leveller:
    """Measures any pass over one surface against the first passes over it.

    Attributes:
        levels: What it measures, a column for each.
        biases: The standard deviation of what the seasons, the road and the vehicle's load put into each.
        resolutions: That of the errors that all share. Against it, the level whose shape is right reads most.
    """

    def __init__(
        self, passes: Sequence[Pass], aligned: Aligned, layout: SpanLayout, reverse: bool = False
    ) -> None:
        speed = float(np.median([one.speed for one in passes]))
        self._blur = max(_BLUR[0], _BLUR[1] * speed)
        self._x = x = np.arange(aligned.x[0] + _EDGE, aligned.x[-1] - _EDGE, 0.8 * self._blur)
        first = self._curvatures(passes, aligned, x)
        self._mean = first.mean(0)
        away = abs(x - layout.length / 2)
        self._beside = away >= np.minimum(layout.length / 2, np.percentile(away, 80))
        noise = self._noise(first - self._mean)

        fine = np.arange(x[0] - 4 * self._blur, x[-1] + 4 * self._blur, _FINE) + _FINE / 2
        along = layout.length - fine if reverse else fine
        self.levels, shapes = zip(*_levels(layout, along), strict=True)
        # The deck is at each of a few places, with its chance.
        errors, chances = np.polynomial.hermite_e.hermegauss(5)
        roots = np.sqrt(chances / chances.sum())[:, None, None]
        felt = roots * _bent((x[:, None] - fine) - (_LAG + _PLACE * errors)[:, None, None], self._blur)
        wanted = felt @ np.transpose(shapes)
        moving = np.hstack(felt @ np.transpose(list(_movements(layout, along))))
        known = [level.quantity != "ends" and bool(layout.spans) for level in self.levels]
        parts = np.hstack(wanted[..., known])
        wanted = (roots * wanted).sum(0)
        moving = np.column_stack([moving, self._responses(speed)])
        lasting = np.column_stack(
            [
                _DRIFT * np.vander(np.linspace(-1, 1, len(x)), 2),
                _PATCHES * np.sqrt(2 / _FINE) * _bent(x[:, None] - fine, self._blur),
                _OTHER_PARTS * parts,
                moving,
            ]
        )
        lasting = lasting @ lasting.T + _MISFIT**2 * np.eye(len(x))
        # (levels, places, 2): where the spans are not known, each level must bear the bow of its own.
        bows = np.array([_own_bows(level, along) * (not layout.spans) for level in self.levels])
        bows = (roots * felt).sum(0) @ bows
        inverse = inv(noise / _AVERAGED + lasting)
        weights, through = (inverse @ wanted).T[..., None], inverse @ bows
        self.resolutions = ((weights[..., 0] * wanted.T).sum(1) + 1e-30) ** -0.5
        weights -= through @ np.linalg.solve(
            np.eye(2) + bows.swapaxes(1, 2) @ through, bows.swapaxes(1, 2) @ weights
        )  # Woodbury
        self._weights = weights[..., 0].T / -((weights[..., 0] * wanted.T).sum(1) + 1e-30)
        leaks = moving.T @ self._weights, np.einsum("lpb,pl->bl", bows, self._weights)
        self.biases = np.linalg.norm(np.vstack(leaks), axis=0)
        self._variances = (self._weights * (noise @ self._weights)).sum(0)
        self._variances[np.ptp(wanted, axis=0) < _MISFIT / 10] = np.inf  # the road that was recorded lacks it
        self._whitening = inv(cholesky(noise + lasting + _GROSS**2 * wanted @ wanted.T))
        self._usual = np.median(self._power(first - self._mean)) * len(first) / (len(first) - 1)

    @property
    def plausible(self) -> bool:
        return bool(_ROADS[0] < self._mean.std() < _ROADS[1])

    def shift_of(self, passes: Sequence[Pass], aligned: Aligned) -> float | None:
        """How much further on another run puts this road; None if it holds less, or has another sign."""
        if aligned.x[0] > self._x[0] - _MISPLACED or aligned.x[-1] < self._x[-1] + _MISPLACED:
            return None
        shifts = np.arange(-_MISPLACED, _MISPLACED, _FINE)
        mean = self._curvatures(passes, aligned, aligned.x).mean(0)
        mean = np.clip(mean, *np.percentile(abs(mean), 70) * np.array([-1, 1]))  # a gross drop has no say
        matches = correlation(np.interp(self._x + shifts[:, None], aligned.x, mean), self._mean)
        return float(shifts[matches.argmax()]) if matches.max() > -matches.min() else None

    def measure(self, passes: Sequence[Pass], aligned: Aligned, shift: float = 0.0) -> tuple[Floats, Floats]:
        """Values and variances, (passes, levels). A pass that is rougher all along counts for less."""
        curvatures = self._curvatures(passes, aligned, self._x + shift)
        gains = np.median(abs(curvatures[:, self._beside]), 1) / np.median(abs(self._mean[self._beside]))
        curvatures /= np.where(abs(np.log(gains)) > np.log(_SAME_GAIN), gains, 1)[:, None]
        rest = curvatures - self._mean
        return by_row(rest, self._weights), np.outer(self._power(rest) / self._usual + 1e-3, self._variances)

    def _curvatures(self, passes: Sequence[Pass], aligned: Aligned, x: Floats) -> Floats:
        """(passes, places), smoothed, and without a typical body's own response."""
        size = aligned.signals.shape[-1]
        hertz = np.fft.rfftfreq(size, 1 / RATE).astype(np.float32)
        speeds, scales = np.array([(one.speed, one.scale) for one in passes], np.float32).T[..., None]
        gains = scales * np.exp(-0.5 * (2 * np.pi * hertz * self._blur / speeds) ** 2)
        if not passes[0].on_axle:
            gains = gains * (1 - (hertz / _BOUNCE) ** 2 / (1 + 2j * _DAMPING * hertz / _BOUNCE))
        smooth = irfft(rfft(stacked(passes, size)[0]) * gains, size).astype(np.float32)
        before, here, after = (aligned.samples_at(x + side * 2 * self._blur) for side in (-1, 0, 1))
        travelled = np.diff(np.clip(x + np.outer([-2, 2], self._blur), *aligned.x[[0, -1]]), axis=0)
        return 1e3 * spline_at(smooth, here) * ((after - before) / RATE / travelled) ** 2

    def _responses(self, speed: float) -> Floats:
        """(places, ways) in which another vehicle, load or speed changes how this road is felt."""
        size = 2 * len(self._x)
        hertz = speed * np.fft.rfftfreq(size, self._x[1] - self._x[0])
        bands = [np.interp(hertz, _BANDS, row) for row in np.diag(_RESPONSE)]
        gains = [
            np.full(len(hertz), _GAIN),
            2j * np.pi * hertz / speed * _PLACE,
            *bands,
            *np.multiply(bands, 1j),
        ]
        return irfft(rfft(np.append(self._mean, self._mean[::-1])) * gains)[:, : len(self._x)].T

    def _noise(self, rest: Floats) -> Floats:
        """The covariance of one pass, which is taken to be the same all along the road."""
        powers = (rest**2).mean(1, keepdims=True)
        rest = rest * np.sqrt(np.median(powers) / (powers + 1e-30))
        count = rest.shape[1]
        covariance = irfft((abs(rfft(rest, 2 * count)) ** 2).sum(0))[:count] / count / (len(rest) - 1)
        covariance *= np.exp(-0.5 * ((self._x - self._x[0]) / (_NOISE_REACH * self._blur / 2)) ** 2)
        covariance[0] = covariance[0] * (1 + _NOISE_FLOOR) + 1e-8
        return toeplitz(covariance)

    def _power(self, rest: Floats) -> Floats:
        """Of each row, in what nothing lasting accounts for."""
        return (by_row(rest, self._whitening) ** 2).sum(1) + 1e-12


def _bent(away: Floats, blur: float) -> Floats:
    """The smoothed curvature at this distance from one step of a shape."""
    return ((away / blur) ** 2 - 1) * np.exp(-((away / blur) ** 2) / 2) * _FINE / np.sqrt(2 * np.pi) / blur**3


def _levels(layout: SpanLayout, x: Floats) -> Iterator[tuple[Level, Floats]]:
    """Each with its shape, when it is lower by 1."""
    members, supports = layout.members, layout.supports
    if layout.spans:
        for at, member in enumerate(members):
            if member.kind == "span":
                shape = layout.sagged(x, member.place)
                yield Level("sag", member, member.place, member.length), shape
            else:
                span = max(layout.spans[max(at // 2 - 1, 0) : at // 2 + 1])
                yield Level("drop", member, member.place, span), layout.dropped(x, at // 2)
    else:
        yield from _searched(layout, x)
    beside = np.maximum(supports[0] - x, x - supports[-1])
    yield Level("ends", None, 0, layout.length), np.clip(beside / _FILL_REACHES[1], 0, 1) - 1


def _searched(layout: SpanLayout, x: Floats) -> Iterator[tuple[Level, Floats]]:
    """Spans of every length, at each abutment and either side of every place."""
    (first, _, piers, last), length = layout.members, layout.length
    for span in length / _WIDER ** np.arange(max(np.log(length / _SHORTEST) / np.log(_WIDER), 0) + 0.5):
        yield Level("drop", first, 0, span), np.interp(x, [0, span], [-1, 0], 0)
        yield Level("drop", last, length, span), np.interp(length - x, [0, span], [-1, 0], 0)
        room = length - 2 * _NEAREST * span
        for place in _NEAREST * span + np.linspace(
            0, room, round(room / _APART / span) + 1 if room > 0 else 0
        ):
            corners = max(place - span, 0), place, min(place + span, length)
            yield Level("drop", piers, place, span), np.interp(x, corners, [0, -1, 0])
    # A continuous deck has no kink over a sunk pier, so those shapes read as little as a quarter of its drop.
    for count in _counts_tried(layout) if layout.continuous is not False else ():
        even = SpanLayout((length / count,) * count, count, True, length)
        for pier in range(1, count):
            yield Level("drop", piers, pier * length / count, length / count), even.dropped(x, pier)


def _counts_tried(layout: SpanLayout) -> list[int]:
    counts = [layout.count] if layout.count else _COUNTS
    return [count for count in counts if layout.length / count >= _SHORTEST_CONTINUOUS]


def _own_bows(level: Level, x: Floats) -> Floats:
    """(places, 2): that of a simple span either side of the level, and that of one span across it.

    Each is at half its size, since neither need be there.
    """
    away = np.minimum(abs(x - level.place) / level.span, 1)
    beside = away * (1 - away) * level.span / 2
    if level.member and level.member.kind == "abutment":
        beside *= (x > 0) if level.place == 0 else (x < level.place)
    across = (1 - away**2) * level.span / 4 * bool(level.member and level.member.kind == "pier")
    return _BOW / 2 * bool(level.member) * np.column_stack([beside, across])


def _movements(layout: SpanLayout, x: Floats) -> Iterator[Floats]:
    """Shapes that a sound bridge's road takes, each at one standard deviation."""
    supports = layout.supports
    for reach in _FILL_REACHES:
        before, after = np.clip([(supports[0] - x) / reach, (x - supports[-1]) / reach], 0, 1)
        yield from (_FILL * (before + after), _OWN_FILL * before, _OWN_FILL * after)
    for continuous in {False, True} if layout.continuous is None else {layout.continuous}:
        yield _BOW / np.diff(supports).max() * replace(layout, continuous=continuous).bowed(x)
