"""The shapes along the deck, and their frequencies, that hold most of what the passes felt there."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from pyshm.modal.layout import Stretch
from pyshm.modal.road.spectra import HERTZ, Spectra, mirror
from pyshm.record import Floats

LOUD, _SHARP = 8.0, 3  # times the road's power: from where a pass counts; and how sharply

_CANDIDATES = 6
_BROAD = 61  # steps of HERTZ, over which a spectrum's broad trend is taken
_FEW_WAVES = 3  # of more shapes than this, the weakest holds noise alone
_CYCLES_A_HALF_WAVE = 1.5  # even the softest span swings more often while a vehicle crosses it
_ALONG = np.linspace(0, 1, 200)
# A half-wave, against the highest: its least height and length, below which it may be ripple; and the most
# power that other shapes may have under it, as a neighbour of like frequency has.
_WEAKEST, _SHORTEST, _RIVALLED = 0.15, 0.55, 0.45


class Response(NamedTuple):
    """What some passes felt under one shape. Rows are passes, and columns HERTZ."""

    power: Floats  # against the road's
    misfit: Floats  # the power that the shape leaves, beyond noise
    level: Floats  # the logarithm of the power, without the ripple that the road's own spectrum puts on it
    times: Floats  # s on the deck


@dataclass(frozen=True, eq=False)
class Resonance:
    column: int  # in HERTZ
    shape: Floats  # of norm 1, in half-waves along the deck
    rivals: (
        Floats  # the power, from end to end, of all other shapes at this frequency; its own has a mean of 1/2
    )

    def power(self, spectra: Spectra) -> Floats:
        """A pass whose direction is not known meets the shape whichever way round suits it."""
        ways = abs(np.array([self.shape, self.shape * mirror(len(self.shape))]) @ spectra.deck) ** 2
        return ways[np.arange(len(ways)), (ways**2).sum(2).argmax(1) * spectra.either_way]

    def response(self, spectra: Spectra) -> Response:
        power, noise = self.power(spectra), np.log(spectra.noise)
        ripple = noise - uniform_filter1d(uniform_filter1d(noise, _BROAD), _BROAD)
        misfit = np.clip(spectra.total - power, 0, None)
        return Response(power, misfit, np.log(power + 1e-20) + ripple, spectra.deck_time)

    @property
    def half_waves(self) -> float:
        return float(self.shape**2 @ np.arange(1, len(self.shape) + 1))

    @property
    def width(self) -> float:
        """From the peak to its first null, in cycles a crossing."""
        return float((self._weights**2).sum() * len(_ALONG))

    @property
    def spread(self) -> float:
        """The standard deviation of where the mode moves, as a share of the deck."""
        return float(np.sqrt(self._weights @ (_ALONG - self._weights @ _ALONG) ** 2))

    @property
    def lobes(self) -> list[Stretch]:
        """The half-waves in which it surely bends the deck, as shares of the length."""
        levels, found = abs(self._levels), []
        nodes = 1 + np.flatnonzero(self._levels[1:-1] * self._levels[2:] < 0)
        waves = [slice(first, last + 1) for first, last in pairwise([0, *nodes, len(levels) - 1])]
        highest = levels[max(waves, key=lambda wave: levels[wave].max())]
        for wave in waves:
            lobe, along = levels[wave], _ALONG[wave]
            alone = self.rivals[wave].mean() < _RIVALLED * (highest**2).mean()
            if alone and lobe.max() > _WEAKEST * highest.max() and len(lobe) > _SHORTEST * len(highest):
                # A sine is above half its peak for two thirds of its length. A tail beyond that bends
                # nothing.
                start, end = along[lobe > lobe.max() / 2][[0, -1]]
                ends = np.clip([start - (end - start) / 4, end + (end - start) / 4], *along[[0, -1]])
                found.append((float(ends[0]), float(ends[1])))
        return found

    @cached_property
    def _levels(self) -> Floats:
        return _along(self.shape)

    @cached_property
    def _weights(self) -> Floats:
        return self._levels**2 / (self._levels**2).sum()


def _along(shapes: Floats) -> Floats:
    return shapes @ np.sin(np.pi * np.outer(np.arange(1, shapes.shape[-1] + 1), _ALONG))


def _covariance(deck: Floats) -> Floats:
    """(HERTZ, half-waves, half-waves), real as a mode shape is.

    The few passes that met a lorry hold the mode, so a pass counts for the logarithm of its power, and one
    that is no louder than noise for next to nothing.
    """
    power = (abs(deck) ** 2).sum(1, keepdims=True) + 1e-20
    loudness = np.log1p((power / (LOUD + deck.shape[1])) ** _SHARP)
    scaled = (deck * np.sqrt(loudness / power)).transpose(2, 1, 0)
    parts = np.ascontiguousarray(scaled).view(np.float32)
    return parts @ parts.transpose(0, 2, 1)


def resonances(runs: Sequence[Spectra]) -> list[Resonance]:
    """The highest peaks, each with its best shape, highest first.

    A shape of several half-waves splits a peak in two. Only at the true frequency is that shape real.
    """
    runs = sorted(runs, key=lambda run: (run.either_way[0], -len(run.deck)))
    total, *others = (_covariance(run.deck) for run in runs)
    mirrored = np.outer(signs := mirror(total.shape[-1]), signs)
    for run, other in zip(runs[1:], others, strict=True):
        total += other * (mirrored if run.either_way[0] and (total * other * (mirrored < 0)).sum() < 0 else 1)
    height = gaussian_filter1d(np.linalg.eigvalsh(total)[:, -1], 1)
    peaks = 1 + np.flatnonzero((height[1:-1] > height[:-2]) & (height[1:-1] >= height[2:]))
    # Within this many Hz, another shape can borrow a peak's power.
    seconds = np.median(np.concatenate([run.deck_time for run in runs]))
    reach = (total.shape[-1] / 2 + 1) / seconds
    found: list[Resonance] = []
    for column in peaks[np.argsort(-height[peaks])]:
        if len(found) < _CANDIDATES and all(abs(HERTZ[column] - HERTZ[one.column]) > reach for one in found):
            powers, shapes = np.linalg.eigh(total[column])
            noise = powers[0] * (len(powers) > _FEW_WAVES)
            shares = (powers[:-1] - noise) / (powers[-1] - noise + 1e-20)
            one = Resonance(int(column), shapes[:, -1], shares @ _along(shapes[:, :-1].T) ** 2)
            # Where the road is quieter than at the mode, what such a shape borrows can stand the highest.
            if HERTZ[column] * seconds > _CYCLES_A_HALF_WAVE * one.half_waves:
                found.append(one)
    return found
