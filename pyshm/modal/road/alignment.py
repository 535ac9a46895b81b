"""Lines passes up along the road by their own signals. GPS is only the first guess."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d

from pyshm._native.warp import interpolate, spline_at, warp_paths
from pyshm.modal.road.channels import HIGHEST, LOWEST, RATE, Pass, stacked
from pyshm.record import Flags, Floats

ENDS = 5.0  # m at each end of the deck, where the joints are felt
LIKE_SPEED = 1.6  # times the usual speed, or over it: the passes that can share a grid

# Set by trial on simulated bridges; `tools.evaluate.road` checks them.
_WHITENING = 0.7  # Hz, over which a spectrum is smoothed; ripple in the gain would move a peak
_REACH = 18.0, 6.0, 2.0  # m by which each search in turn may move a pass
_SEGMENT = 8.0, 25  # m of road, and samples, at most, that have a lag of their own
_STEP_PENALTY = 0.04  # in correlation, for a change of lag by one sample
_KNOTS = 16.0  # m between the knots of a pass's warp
_STIFFNESS = 0.15  # of the warp's curvature, against the evidence at one knot
_NEAR_SPEED = 0.07  # in log speed: passes this near make one another's pattern
_SPEED_STEP = 0.03  # in log speed, between the patterns that are kept
_LIKE_GAIN = 2.5  # beyond this factor, a pass is in another unit
_REFINEMENTS = 3
_SEEDS = 3


@dataclass(frozen=True, eq=False)
class Aligned:
    """Passes of one vehicle over one surface. Places are the front axle's, in m from the deck's start."""

    x: Floats  # evenly spaced
    samples: Floats  # (passes, places): where in its signals each pass is at each place
    places: Floats  # (passes, samples): where each pass is at each sample; just off the grid outside it
    signals: Floats  # (channels, passes, samples), whitened
    match: Floats  # (passes, 2): the correlation with passes of like speed, all along and on the deck
    warps: Floats  # (passes, knots)
    signs: Floats  # (passes,): by which the second signal was turned

    def placed(self, signals: Floats) -> Floats:
        """(passes, samples) as (passes, places)."""
        return spline_at(np.ascontiguousarray(signals, np.float32), self.samples)

    def timed(self, placed: Floats) -> Floats:
        """The reverse of `placed`."""
        return spline_at(placed, (self.places - np.float32(self.x[0])) / np.float32(self.x[1] - self.x[0]))

    def samples_at(self, x: Floats) -> Floats:
        """(passes, places): as `samples`, at other places."""
        columns = ((x - self.x[0]) / (self.x[1] - self.x[0])).astype(np.float32)
        return interpolate(self.samples, np.broadcast_to(columns, (len(self.samples), len(x))))

    def speeds(self, start: float, end: float) -> Floats:
        first, last = np.clip(np.searchsorted(self.x, [start, end]), 0, len(self.x) - 1)
        return (self.x[last] - self.x[first]) * RATE / (self.samples[:, last] - self.samples[:, first])

    def only(self, rows: Any) -> "Aligned":
        picked = {name: _passes_first(x)[rows] for name, x in vars(self).items() if name != "x"}
        return Aligned(self.x, **{name: _passes_first(x) for name, x in picked.items()})

    @staticmethod
    def joined(parts: Sequence["Aligned"]) -> "Aligned":
        if len(parts) == 1:
            return parts[0]
        columns = list(zip(*(vars(part).values() for part in parts), strict=True))[1:]
        return Aligned(parts[0].x, *(np.concatenate(x, axis=max(x[0].ndim - 2, 0)) for x in columns))


def _passes_first(x: Floats) -> Floats:
    return x.swapaxes(0, 1) if x.ndim == 3 else x


class Patterns(NamedTuple):
    """The road as some passes felt it, at evenly spaced log speeds."""

    slowest: float
    placed: Floats  # (channels, speeds, places)

    @classmethod
    def of(cls, reference: Aligned) -> "Patterns":
        logs = np.log(reference.speeds(*reference.x[[0, -1]]))
        grid = np.arange(logs.min() - _NEAR_SPEED, logs.max() + _NEAR_SPEED + _SPEED_STEP, _SPEED_STEP)
        near = _nearness(grid, logs) * _weights(reference.match[:, 0])
        return cls(float(grid[0]), np.array([near @ reference.placed(one) for one in reference.signals]))

    def at(self, log_speeds: Floats) -> Floats:
        steps = np.round((log_speeds - self.slowest) / _SPEED_STEP).astype(int)
        return self.placed.take(steps, axis=1, mode="clip")


def by_row(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, a row at a time, so that a pass is rounded alike whichever others come with it."""
    return (np.ascontiguousarray(rows)[:, None] @ matrix)[:, 0]


def whitening(spectra: Floats, size: int) -> Floats:
    """The gain that makes (..., passes, lowest frequencies) flat over the band, on average."""
    hertz = np.fft.rfftfreq(size, 1 / RATE)[: spectra.shape[-1]]
    level = gaussian_filter1d((abs(spectra) ** 2).mean(-2, keepdims=True), _WHITENING / hertz[1])
    band = hertz**4 / (hertz**4 + LOWEST**4) / (1 + (hertz / HIGHEST) ** 12)
    return (band * np.sqrt(size / (level + 1e-9 * level.max(-1, keepdims=True) + 1e-30))).astype(np.float32)


class Aligner:
    """A grid along the road and a filter. The first passes fix both, so that later ones share them."""

    def __init__(self, first: Sequence[Pass], length: float, road: Floats) -> None:
        """`road` holds the metres before and after the deck."""
        self._step, ahead = np.median([one.speed for one in first]) / RATE, (road[1] - road[0]) / 2
        self._segment = min(round(_SEGMENT[0] / self._step), _SEGMENT[1])
        count = self._segment * int((length + sum(road)) / self._step / self._segment)
        self._x = (np.arange(count) - (count - 1) / 2) * self._step + length / 2 + ahead
        deck = np.flatnonzero(on_deck(self._x, length))
        self._ahead, self._deck = ahead, slice(deck[0], deck[-1] + 1) if len(deck) else slice(0)
        longest = max(one.signals.shape[1] * one.speed for one in first) / self._step / RATE * LIKE_SPEED
        self._size = 2 * next_fast_len(int(longest) // 2 + 1, True)
        self._usual = np.median([abs(one.signals).mean(1) for one in first], 0)[:, None, None] + 1e-30
        self._gain = whitening(self._spectra(first), self._size)

    def together(self, passes: Sequence[Pass]) -> Aligned:
        """Lines the passes up with one another."""
        signals, search, logs = self._prepared(passes)
        near = _nearness(logs, logs)
        np.fill_diagonal(near, 0)
        warp, match = search.start(logs, round(_REACH[0] / self._step))
        for turn, reach in enumerate([*_REACH[1:], *[0] * _REFINEMENTS]):
            if turn == len(_REACH) - 1:  # the errors of GPS average out, and so fix where the deck is
                warp = search.moved(warp, -np.median(warp[match >= np.median(match)], 0))
            placed = search.placed(warp)
            patterns = near * _weights(match) @ placed
            match = correlation(placed, patterns)
            warp += search.towards(warp, patterns, round(reach / self._step))
        aligned = self._aligned(search, warp, signals, self._match(search.placed(warp), patterns))
        if len(signals) > 1:
            placed = aligned.placed(signals[1])
            _turn(aligned, _dot(placed, near * np.sign(placed @ placed[match.argmax()]) @ placed))
        return aligned

    def after(self, reference: Patterns, passes: Sequence[Pass]) -> Aligned:
        """Lines each pass up with the reference alone."""
        signals, search, logs = self._prepared(passes)
        patterns, warp = reference.at(logs), search.unwarped
        for reach in _REACH[0], _REACH[-1], *[0] * _REFINEMENTS:
            warp += search.towards(warp, patterns[0], round(reach / self._step))
        aligned = self._aligned(search, warp, signals, self._match(search.placed(warp), patterns[0]))
        if len(signals) > 1:
            _turn(aligned, _dot(aligned.placed(signals[1]), patterns[1]))
        return aligned

    def again(self, passes: Sequence[Pass], match: Floats, warps: Floats, signs: Floats) -> Aligned:
        """Passes as they were lined up before."""
        signals, search, _ = self._prepared(passes)
        aligned = self._aligned(search, warps, signals, match)
        _turn(aligned, signs)
        return aligned

    def _spectra(self, passes: Sequence[Pass]) -> Floats:
        signals = stacked(passes, self._size)
        counts = np.array([min(one.signals.shape[1], self._size) for one in passes], np.float32)
        gains = abs(signals).sum(2, keepdims=True) / counts[:, None] + 1e-30
        signals /= np.where(abs(np.log(gains / self._usual)) > np.log(_LIKE_GAIN), gains, self._usual)
        return rfft(signals)

    def _prepared(self, passes: Sequence[Pass]) -> tuple[Floats, "_Search", Floats]:
        signals = irfft(self._spectra(passes) * self._gain, self._size)
        speeds, middles = np.array([(one.speed, one.middle) for one in passes]).T
        centres, strides = middles + self._ahead / speeds * RATE, RATE * self._step / speeds
        search = _Search(
            signals[0], centres, strides, len(self._x), self._segment, round(_KNOTS / self._step)
        )
        return signals, search, np.log(speeds)

    def _match(self, placed: Floats, patterns: Floats) -> Floats:
        return np.transpose([correlation(placed[:, at], patterns[:, at]) for at in (slice(None), self._deck)])

    def _aligned(self, search: "_Search", warp: Floats, signals: Floats, match: Floats) -> Aligned:
        x, samples = self._x, np.maximum.accumulate(search.samples(warp), 1)
        every, outside = np.arange(self._size), x[[0, -1]] + [-1, 1]
        places = np.array([np.interp(every, row, x, *outside) for row in samples], np.float32)
        return Aligned(x, samples, places, signals, match, warp, np.ones(len(warp), np.float32))


def on_deck(x: Floats, length: float) -> Flags:
    """The places that are clear of the joints."""
    return abs(x - (length + ENDS) / 2) < max(length / 2 - ENDS, length / 4)


def _nearness(log_speeds: Floats, others: Floats) -> Floats:
    return (np.exp(-0.5 * ((log_speeds[:, None] - others) / _NEAR_SPEED) ** 2) + 1e-4).astype(np.float32)


def _weights(match: Floats) -> Floats:
    return np.clip(match, 0, None) ** 4


def _turn(aligned: Aligned, agreement: Floats) -> None:
    """A pitch axis has no sign of its own."""
    aligned.signs[agreement < 0] = -1
    aligned.signals[1:, agreement < 0] *= -1


def correlation(a: Floats, b: Floats) -> Floats:
    return _dot(a, b) / np.sqrt(_dot(a, a) * _dot(b, b) + 1e-30)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("...i,...i->...", a, b)


class _Search:
    """A warp is a pass's error of place, in steps of the grid, at evenly spaced knots."""

    def __init__(
        self, signals: Floats, middles: Floats, strides: Floats, count: int, segment: int, spacing: int
    ) -> None:
        self._signals, self._count, self._segment = signals, count, segment
        self._middles, self._strides = (a.astype(np.float32)[:, None] for a in (middles, strides))
        self._knots = np.linspace(0, count - 1, max(3, count // spacing + 1))
        self._hats = self._basis(np.arange(float(count)))
        bends = np.diff(np.eye(len(self._knots)), 2, axis=0)
        self._curvature = bends.T @ bends + 1e-4 * np.eye(len(self._knots))
        self.unwarped = np.zeros((len(signals), len(self._knots)), np.float32)
        middle = self._basis((np.arange(count // segment) + 0.5) * segment - 0.5)
        self._from_path = np.linalg.solve(middle @ middle.T + self._curvature, middle).T.astype(np.float32)

    def _basis(self, places: Floats) -> Floats:
        distance = np.clip(places, 0, self._count - 1) - self._knots[:, None]
        return np.clip(1 - abs(distance) / self._knots[1], 0, None).astype(np.float32)

    def samples(self, warp: Floats, extra: int = 0, rows: Any = slice(None)) -> Floats:
        places = np.arange(-extra, self._count + extra, dtype=np.float32)
        errors = by_row(warp, self._basis(places) if extra else self._hats)
        return self._middles[rows] + self._strides[rows] * (places - (self._count - 1) / 2 + errors)

    def placed(self, warp: Floats, extra: int = 0, rows: Any = slice(None)) -> Floats:
        return spline_at(self._signals[rows], self.samples(warp, extra, rows))

    def towards(self, warp: Floats, patterns: Floats, reach: int) -> Floats:
        """What to add to the warp: by a search within `reach`, or without one by a small step."""
        return self._path(warp, patterns, reach) if reach else self._step(self.placed(warp), patterns)

    def _path(self, warp: Floats, patterns: Floats, reach: int, rows: Any = slice(None)) -> Floats:
        lags = warp_paths(self.placed(warp, reach, rows), patterns, self._segment, _STEP_PENALTY)
        return by_row((lags - reach).astype(np.float32), self._from_path)

    def start(self, logs: Floats, reach: int) -> tuple[Floats, Floats]:
        """Warps and matches against one pass: of a few at the usual speed, the one most like the others."""
        none = self.unwarped

        def against(seed: int, rows: Any) -> tuple[Floats, Floats]:
            pattern = np.repeat(self.placed(none[:1], 0, np.array([seed])), len(rows), 0)
            warp = self._path(none[rows], pattern, reach, rows)
            return warp, correlation(self.placed(warp, 0, rows), pattern)

        usual = np.argsort(abs(logs - np.median(logs)))[: 4 * _SEEDS]
        seed = max(usual[:_SEEDS], key=lambda seed: np.median(against(seed, usual)[1]))
        warp, match = against(seed, np.arange(len(logs)))
        match[seed] = np.median(match)
        return warp, match

    def moved(self, warp: Floats, by: Floats) -> Floats:
        return (warp @ self._basis(self._knots + by) + by).astype(np.float32)

    def _step(self, placed: Floats, patterns: Floats) -> Floats:
        """A Gauss-Newton step."""
        patterns = patterns * (_dot(placed, patterns) / (_dot(patterns, patterns) + 1e-30))[:, None]
        slopes = np.gradient(patterns, axis=1)
        squares, knots = slopes**2, np.arange(len(self._knots))
        normal = np.zeros((len(placed), len(knots), len(knots)))
        normal[:, knots, knots] = diagonal = by_row(squares, (self._hats**2).T)
        beside = by_row(squares, (self._hats[1:] * self._hats[:-1]).T)
        normal[:, knots[1:], knots[:-1]] = normal[:, knots[:-1], knots[1:]] = beside
        normal += (_STIFFNESS * diagonal.mean(1) + 1e-20)[:, None, None] * self._curvature
        step = np.linalg.solve(normal, by_row(slopes * (placed - patterns), self._hats.T)[..., None])[..., 0]
        return np.clip(-step, -1, 1).astype(np.float32)
