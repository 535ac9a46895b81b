"""Changing a record's rate."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pyshm._native.resample import MAX_DECIMATION, Resampler
from pyshm.arrays import as_signal, check_rate
from pyshm.errors import RecordError
from pyshm.record import Record

PASSBAND = 0.45  # of the lower rate; the filter rolls off above it

_SAME_RATE = 1e-5
_SLOW_CLOCK = 1.05  # a record this much slower than a band needs loses under 1 dB at the band's edge
_MAX_UPSAMPLING = 1000


def to_rate(record: Record, fs: float, band: float | None = None) -> Record:
    """The record at `fs` Hz, filtered against aliasing.

    `band` is the highest frequency that will be used, by default all that `fs` can hold. A record sampled too
    slowly to hold it raises RecordError.
    """
    fs = check_rate(fs)
    step = record.fs / fs
    if abs(step - 1) <= _SAME_RATE:
        return replace(record, fs=fs)
    needed = PASSBAND * fs if band is None else min(band, PASSBAND * fs)
    if needed > PASSBAND * record.fs * _SLOW_CLOCK:
        raise RecordError(
            f"a sampling rate of {record.fs:g} Hz holds frequencies up to {PASSBAND * record.fs:.4g} Hz, but "
            f"{needed:.4g} Hz is needed; record at {needed / PASSBAND:.4g} Hz or more"
        )
    if not 1 / _MAX_UPSAMPLING <= step <= MAX_DECIMATION:
        raise RecordError(f"sampling rates of {record.fs:g} and {fs:g} Hz are too far apart; check both")
    samples = as_signal(record, np.float32)
    out = np.empty((len(samples), int((samples.shape[1] - 1) / step + 1e-9) + 1), np.float32)
    if out.shape[1] < max(2, len(out)):
        raise RecordError(f"the record is too short to resample to {fs:g} Hz: {record.duration:.3g} s")
    # Rounding moves the cut-off by under 0.5%, and lets records from one device share a filter.
    resampler = _resampler(max(round(step, 2), 1.0))
    for channel, target in zip(samples, out, strict=True):
        resampler.evenly(channel, step, target)
    return replace(record, data=out, fs=fs)


def values_at(samples: NDArray[np.float32], positions: NDArray[np.float64]) -> NDArray[np.float32]:
    """Each channel between its samples, at positions from 0 to that of the last."""
    out = np.empty((len(samples), len(positions)), np.float32)
    for channel, target in zip(np.ascontiguousarray(samples), out, strict=True):
        _resampler(1.0).at(channel, positions, target)
    return out


@lru_cache(maxsize=8)
def _resampler(decimation: float) -> Resampler:
    return Resampler(decimation)
