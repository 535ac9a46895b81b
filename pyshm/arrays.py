"""Checks on the arrays, batches and rates that users pass in."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyshm.errors import RecordError
from pyshm.record import Record

Signal = ArrayLike | Record
Batch = Iterable[Signal]

# A rate error shifts every frequency by as much; small damage shifts them by a few times this.
RATE_TOLERANCE = 1e-4


def check_rate(fs: Any) -> float:
    try:
        if 0 < fs < math.inf:
            return float(fs)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"fs must be the sampling rate in Hz, a positive number, not {fs!r}")


def check_count(name: str, value: Any, most: int) -> int:
    if not hasattr(value, "__index__") or not 1 <= value <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def check_same_rate(x: Signal, fs: float) -> None:
    """A Record knows its rate, and is never taken at another."""
    if isinstance(x, Record) and abs(x.fs / fs - 1) > RATE_TOLERANCE:
        raise RecordError(
            f"the record's sampling rate is {x.fs:g} Hz, not the expected {fs:g} Hz; "
            "pass fs=record.fs, or resample it to a model's rate with pyshm.to_rate"
        )


def as_signal(x: Signal, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`x` as a contiguous, aligned, native array shaped (..., samples), copied only if it must be.

    Without a `dtype`, float32 stays float32 and all else becomes float64.
    """
    if isinstance(x, Record):
        x = x.data
    if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        raise RecordError("the signal has masked samples; pass an unbroken stretch")
    array = np.asarray(x)
    if array.dtype.kind not in "fiu":
        raise RecordError(f"a signal holds real numbers, not {array.dtype.name}; read files with pyshm.read")
    if array.ndim == 0 or array.size == 0:
        raise RecordError(f"a signal is (samples,) or (channels, samples), and not empty; got {array.shape}")
    if array.ndim == 2 and array.shape[0] > array.shape[1] and array.shape[1] <= 64:
        raise RecordError(f"shape {array.shape} looks like (samples, channels); transpose it with .T")
    if dtype is None:
        dtype = np.float32 if array.dtype.char == "f" else np.float64
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned:
        return array
    with np.errstate(over="ignore"):
        return np.array(array, dtype, order="C")


def as_batch(batch: Batch) -> list[Any]:
    """The records of a batch. A bare 2-D array is (records, samples)."""
    if isinstance(batch, list) and batch and isinstance(batch[0], (np.ndarray, Record)):
        return batch
    if isinstance(batch, (str, os.PathLike)):
        raise ValueError("a batch holds arrays or Records, not a path; read each file with pyshm.read")
    if hasattr(batch, "to_numpy"):
        batch = batch.to_numpy()
    if isinstance(batch, np.ndarray) and batch.ndim == 2 and batch.shape[1] <= 8 < batch.shape[0]:
        raise ValueError(f"shape {batch.shape} looks like (samples, channels); transpose it and pass [x.T]")
    records = [] if not isinstance(batch, Iterable) else list(batch)
    if not isinstance(batch, Iterable) or (records and isinstance(records[0], (int, float, np.number))):
        raise ValueError("a batch is a sequence of records; pass one record as [x]")
    if not records:
        raise ValueError("the batch is empty; pass at least one record")
    return records
