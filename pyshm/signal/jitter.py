"""Evens out samples that were taken at uneven times.

Jitter is undone by a local polynomial, which is accurate for small shifts. Drift moves samples by any amount,
but slowly, and is undone by the band-limited resampler, which keeps the highest frequencies too.
"""

from bisect import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm._native.resample import dejitter
from pyshm.errors import RecordError
from pyshm.signal.resampling import values_at
from pyshm.signal.screening import screen

Samples = NDArray[np.float32]
Floats = NDArray[np.float64]

_SMOOTHING = np.hanning(17)[1:-1] / 8
_MARGIN = 48  # samples; covers the polynomial, the smoothing and the resampler's filter
_BLOCK = 1 << 14  # samples; keeps temporaries in cache
_NEGLIGIBLE = 2e-3  # of a step


def even_out(data: NDArray[Any], lateness: Floats) -> NDArray[Any]:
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
        wanted = slice(first - low, stop - low)
        evened = _even_block(samples, late, wanted)
        for raw, channel in zip(samples, evened, strict=True):
            _keep_faults_visible(raw, late, wanted, channel)
        out[:, first:stop] = evened
    return out


def _even_block(samples: Samples, lateness: Floats, wanted: slice) -> Samples:
    only_jitter = np.diff(lateness[:_MARGIN]).std() > 0.5 * lateness[::_MARGIN].std()
    if only_jitter and np.abs(lateness).max() <= 0.5:
        return _shift(samples, lateness, lateness)[:, wanted]
    ends_sloping_on = np.pad(lateness, len(_SMOOTHING) // 2, "reflect", reflect_type="odd")
    drift = np.convolve(ends_sloping_on, _SMOOTHING, "valid")
    if np.abs(lateness - drift).max() > _NEGLIGIBLE:
        samples = _shift(samples, lateness - lateness[0], lateness - drift)
    return values_at(samples, _positions(drift, wanted))


def _positions(lateness: Floats, wanted: slice) -> Floats:
    """Where the wanted times fall among the samples."""
    indices = np.arange(len(lateness), dtype=float)
    return np.interp(np.arange(wanted.start, wanted.stop), indices + lateness, indices)


def _keep_faults_visible(raw: Samples, lateness: Floats, wanted: slice, evened: Samples) -> None:
    """Interpolation would smear a clipped channel's flat tops, and a model would then accept it."""
    try:
        screen(raw)
    except RecordError:
        rails = raw.min(), raw.max()
        if np.isfinite(rails).all():
            nearest = raw[np.rint(_positions(lateness, wanted)).astype(np.intp)]
            evened[:] = np.where(np.isin(nearest, rails), nearest, evened.clip(*rails))


def _shift(samples: Samples, lateness: Floats, back: Floats) -> Samples:
    out = np.empty_like(samples)
    dejitter(samples, lateness.astype(np.float32), back.astype(np.float32), out)
    return out
