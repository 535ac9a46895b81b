"""Evens out samples that were taken at uneven times.

Jitter is undone by a local polynomial, which is accurate for small shifts. Drift moves samples by any amount,
but slowly, and is undone by the band-limited resampler, which keeps the highest frequencies too.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.signal.resampling import values_at

_NEIGHBOURS = 2  # on each side, for the polynomial
_SMOOTHING = np.hanning(17)[1:-1] / 8
_MARGIN = 48  # samples; covers the polynomial, the smoothing and the resampler's filter
_BLOCK = 1 << 14  # samples; keeps temporaries in cache
_NEGLIGIBLE = 2e-3  # of a step


def even_out(data: NDArray[Any], lateness: NDArray[np.float64]) -> NDArray[Any]:
    """The signal at 0, 1, 2, ..., given `data` whose sample i was taken at i + lateness[i].

    Those times must rise, and the first and last must be within half a step of their index.
    """
    count = data.shape[1]
    taken = np.arange(count) + lateness
    out = np.empty(data.shape, np.result_type(data.dtype, np.float32))
    for first in range(0, count, _BLOCK):
        stop = min(first + _BLOCK, count)
        low, high = np.searchsorted(taken, [first, stop])
        low, high = max(low - _MARGIN, 0), min(high + _MARGIN, count)
        samples, late = data[:, low:high].astype(np.float32), lateness[low:high]
        if np.abs(late).max() <= 0.5 and np.diff(late).std() > 0.5 * late.std():
            out[:, first:stop] = _shift(samples, late, late)[:, first - low : stop - low]
            continue
        drift = np.convolve(_extended(late, len(_SMOOTHING) // 2), _SMOOTHING, "valid")
        if np.abs(late - drift).max() > _NEGLIGIBLE:
            samples = _shift(samples, late, late - drift)
        indices = np.arange(high - low, dtype=float)
        positions = np.interp(np.arange(first - low, stop - low), indices + drift, indices)
        out[:, first:stop] = values_at(samples, positions)
    return out


def _shift(
    samples: NDArray[np.float32], lateness: NDArray[np.float64], back: NDArray[np.float64]
) -> NDArray[np.float32]:
    """The signal `back` steps before each sample, by Lagrange's polynomial through its neighbours."""
    count = len(lateness)
    wide, late = _extended(samples, _NEIGHBOURS), _extended(lateness, _NEIGHBOURS)
    places = range(2 * _NEIGHBOURS + 1)
    wanted = lateness - back + _NEIGHBOURS
    nodes = [(late[place : place + count] - wanted).astype(np.float32) + place for place in places]
    shifted = samples.copy()
    for place in places:
        if place != _NEIGHBOURS:
            others = nodes[:place] + nodes[place + 1 :]
            weight = prod(others) / prod(other - nodes[place] for other in others)
            # On differences, so that a stuck sensor stays exactly stuck.
            shifted += weight * (wide[:, place : place + count] - samples)
    return shifted


def _extended(values: NDArray[Any], reach: int) -> NDArray[Any]:
    """With the slope at each end carried on."""
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "reflect", reflect_type="odd")
