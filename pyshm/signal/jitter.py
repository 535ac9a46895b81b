"""Evens out samples that were taken at uneven times.

Jitter is undone by a local polynomial, which is accurate for small shifts. Drift moves samples by any amount,
but slowly, and is undone by the band-limited resampler, which keeps the highest frequencies too.
"""

from bisect import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm._native.resample import dejitter
from pyshm.signal.resampling import values_at

_SMOOTHING = np.hanning(17)[1:-1] / 8
_MARGIN = 48  # samples; covers the polynomial, the smoothing and the resampler's filter
_BLOCK = 1 << 14  # samples; keeps temporaries in cache
_NEGLIGIBLE = 2e-3  # of a step


def even_out(data: NDArray[Any], lateness: NDArray[np.float64]) -> NDArray[Any]:
    """The signal at 0, 1, 2, ..., given `data` whose sample i was taken at i + lateness[i].

    Those times must rise, and the first and last must be within half a step of their index.
    """
    count = data.shape[1]
    out = np.empty(data.shape, np.result_type(data.dtype, np.float32))
    for first in range(0, count, _BLOCK):
        stop = min(first + _BLOCK, count)
        low, high = (bisect(range(count), time, key=lambda i: i + lateness[i]) for time in (first, stop))
        low, high = max(low - _MARGIN, 0), min(high + _MARGIN, count)
        samples, late = data[:, low:high].astype(np.float32, order="C"), lateness[low:high]
        if np.abs(late).max() <= 0.5 and np.diff(late[:_MARGIN]).std() > 0.5 * late[::_MARGIN].std():
            out[:, first:stop] = _shift(samples, late, late)[:, first - low : stop - low]
            continue
        ends_sloping_on = np.pad(late, len(_SMOOTHING) // 2, "reflect", reflect_type="odd")
        drift = np.convolve(ends_sloping_on, _SMOOTHING, "valid")
        if np.abs(late - drift).max() > _NEGLIGIBLE:
            samples = _shift(samples, late - late[0], late - drift)
        indices = np.arange(high - low, dtype=float)
        positions = np.interp(np.arange(first - low, stop - low), indices + drift, indices)
        out[:, first:stop] = values_at(samples, positions)
    return out


def _shift(
    samples: NDArray[np.float32], lateness: NDArray[np.float64], back: NDArray[np.float64]
) -> NDArray[np.float32]:
    out = np.empty_like(samples)
    dejitter(samples, lateness.astype(np.float32), back.astype(np.float32), out)
    return out
