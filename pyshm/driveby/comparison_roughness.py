"""Cancels the road surface, which at road scale swamps the bridge.

The rear axle meets each bump a moment after the front one. What the delayed front axle does not explain
is mostly the bridge's own motion. No property of the vehicle or the bridge is needed.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

_WORTH_CANCELLING = 0.1  # the share of the rear axle's power that may remain
# Whatever its span, a road bridge's first mode swings 5 to 10 times in a pass. These reach 64 times.
_BINS = 128
_MOST_SAMPLES = 2000  # of a pass; ample for those bins


@dataclass(frozen=True)
class Canceller:
    axles: tuple[int, int]  # the channels of the front and the rear axle
    step: int  # samples averaged into one
    n_fft: int  # twice the usual length of what remains of a pass

    @staticmethod
    def fitted(pilot: list[NDArray], axles: tuple[int, int]) -> "Canceller | None":
        """None where the axles share too little, in either order, for this to help."""
        step = ceil(np.median([samples.shape[1] for samples in pilot]) / _MOST_SAMPLES)
        for order in axles, axles[::-1]:
            pairs = [_coarse(samples, order, step) for samples in pilot]
            remains = [_without_surface(*pair) for pair in pairs]
            helped = [
                rest.var() < _WORTH_CANCELLING * pair[1].var()
                for rest, pair in zip(remains, pairs, strict=True)
            ]
            if np.mean(helped) > 0.5:
                return Canceller(order, step, 2 * int(np.median([len(rest) for rest in remains])))
        return None

    def frequencies(self, fs: float) -> NDArray[np.floating]:
        return np.fft.rfftfreq(self.n_fft, self.step / fs)[: _BINS + 2][1:-1]

    def levels(self, samples: NDArray) -> NDArray[np.float64]:
        """Log power about its mean. A pass is too short for frames, or for a window that hides its ends."""
        rest = _without_surface(*_coarse(samples, self.axles, self.step))
        power = np.abs(np.fft.rfft(rest * np.hanning(len(rest)) ** 0.4, self.n_fft)[: _BINS + 2]) ** 2
        levels = np.log(np.convolve(power, [1, 2, 1], "valid") + np.finfo(float).tiny)
        return levels - levels.mean()


def _coarse(samples: NDArray, axles: tuple[int, int], step: int) -> NDArray[np.float64]:
    whole = samples[list(axles), : samples.shape[1] // step * step].astype(float)
    coarse = whole.reshape(2, -1, step) @ np.ones(step)
    return coarse - coarse.mean(axis=1, keepdims=True)


def _without_surface(front: NDArray, rear: NDArray) -> NDArray[np.float64]:
    """The rear axle less its best fit by the delayed front one, whatever either's gain."""
    delay = _delay(front, rear)
    earlier, later = front[:-delay], rear[delay:]
    # The slope moves the front axle by what is left of the delay, a fraction of a sample.
    terms = np.array([earlier, np.gradient(earlier)])
    return later - np.linalg.lstsq(terms @ terms.T, terms @ later, rcond=None)[0] @ terms


def _delay(front: NDArray, rear: NDArray) -> int:
    """The best-correlated lag in samples, up to half the pass. The shortest belong to the engine."""
    count = len(front)
    size = 1 << (3 * count // 2).bit_length()
    products = np.fft.irfft(np.fft.rfft(rear, size) * np.fft.rfft(front, size).conj())
    lags = np.arange(count // 50 + 1, count // 2)
    energies = (np.cumsum(front**2) * np.cumsum(rear[::-1] ** 2))[count - 1 - lags]
    return int(lags[np.argmax(products[lags] ** 2 / np.maximum(energies, 1e-300))])
