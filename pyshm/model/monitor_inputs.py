"""What users give a monitor besides records, as checked arrays. It needs NumPy alone."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm._native.monitor import MAX_MODES
from pyshm.dataset.days import as_moment, is_absent
from pyshm.readers.dates import DAY, posix
from pyshm.record import Floats
from pyshm.results import Measurements

Times = Iterable[Any] | None
FurtherColumns = Mapping[str, ArrayLike] | None


def _unmasked(values: ArrayLike) -> NDArray[np.float64]:
    """With NaN for a masked value. Where `numpy.ma` is not loaded there is none, and loading it is slow."""
    if "numpy.ma" in sys.modules:
        return np.asarray(np.ma.filled(np.ma.asarray(values, np.float64), np.nan))
    return np.asarray(values, np.float64)


def as_table(frequencies: ArrayLike) -> Measurements:
    """A user's (records, modes) table in Hz. One column may be 1-D."""
    try:
        table = _unmasked(frequencies)
    except (TypeError, ValueError) as error:
        raise ValueError(f"frequencies must be a (records, modes) table of numbers: {error}") from error
    if table.ndim == 1:
        table = table[:, np.newaxis]
    if table.ndim != 2 or not table.size or table.shape[1] > MAX_MODES:
        raise ValueError(
            f"frequencies must be (records, modes), with 1 to {MAX_MODES} modes, not {np.shape(table)}"
        )
    if ((table < 1e-9) | (table > 1e9)).any():
        raise ValueError("frequencies must be positive and finite, in Hz; write NaN for a missing value")
    return Measurements(table, np.zeros_like(table), np.empty((*table.shape, 0)), ("",) * len(table))


def as_temperatures(
    temperatures: ArrayLike | None, count: int, name: str = "temperatures"
) -> NDArray[np.float32]:
    """One value for each of `count` records; NaN where there is none."""
    if temperatures is None:
        return np.full(count, np.nan, np.float32)
    try:
        values = np.atleast_1d(_unmasked(temperatures))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from error
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} must hold one value for each of {count} records, not {values.shape}")
    if (abs(values) > 1e12).any():
        raise ValueError(f"{name} must be finite; write NaN for a missing value")
    return values.astype(np.float32).ravel()


def as_conditions(conditions: FurtherColumns, names: Sequence[str], count: int) -> NDArray[np.float32]:
    """(records, names), with NaN for a name that is not given."""
    given = {} if conditions is None else conditions
    columns = [as_temperatures(given.get(name), count, f"the condition {name!r}") for name in names]
    return np.array(columns, np.float32).reshape(len(names), count).T.copy()


def as_day_numbers(times: Times, count: int) -> Floats:
    """Days since 1970, with the time of day as a fraction; NaN where a time is missing."""
    if times is None:
        return np.full(count, np.nan)
    if isinstance(times, str) or not isinstance(times, Iterable):
        times = [times]
    days = np.array([_seconds(time) for time in times], float) / DAY
    if len(days) != count:
        raise ValueError(f"times must hold one value for each of {count} records, not {len(days)}")
    return days


def _seconds(time: Any) -> float:
    if type(time) is not datetime:  # which is much the quickest
        if is_absent(time):
            return np.nan
        if isinstance(time, int | float | np.number):
            raise ValueError(f"times must be dates or datetimes, not numbers such as {time}")
        time = as_moment(time)
    return posix(time)


def own_times(batch: Any) -> Times:
    """The starts of Records, or the index of a pandas table that is indexed by time."""
    if isinstance(batch, list | tuple):
        starts = [getattr(record, "start", None) for record in batch]
        return starts if any(starts) else None
    index = getattr(batch, "index", None)
    return index if getattr(getattr(index, "dtype", None), "kind", "") == "M" else None
