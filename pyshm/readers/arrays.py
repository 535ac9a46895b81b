"""Bare arrays: NumPy's .npy files, and the matrices of other formats."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.readers.headers import compact, is_acceleration, is_other_sensor, split_unit
from pyshm.readers.limits import MAX_COLUMNS, check_values
from pyshm.readers.source import Column, Source

_RATE = re.compile(r"(?:fs|sr|rate|sampl(?:e|ing)?(?:rate|freq(?:uency)?))(?:hz)?")
_STEP = re.compile(r"dt|deltat|tinterval|sampl(?:e|ing)(?:period|interval)")


def read_npy(path: Path) -> Source:
    # Mapping the file checks its length against its header, and reads nothing.
    mapped = np.load(path, mmap_mode="r")
    check_values(mapped.size)
    array = np.array(mapped)
    if array.dtype.names:
        return Source([c for name in array.dtype.names for c in columns_of(array[name], name)])
    return Source(columns_of(array))


def columns_of(array: NDArray[Any], header: str = "") -> list[Column]:
    """The samples run along the longer axis."""
    rows = np.atleast_2d(np.squeeze(array))
    if rows.dtype.kind not in "fiu" or rows.ndim != 2 or min(rows.shape) > MAX_COLUMNS or not rows.size:
        raise RecordError(
            f"a record is real numbers shaped (samples,) or (channels, samples), not {array.dtype} {array.shape}"
        )
    if len(rows) > rows.shape[1]:
        rows = rows.T
    name, unit = split_unit(header)
    if len(rows) == 1:
        return [Column(rows[0], name, unit)]
    # The name of a matrix says what its columns are, but "x" or "data" does not.
    label = f"{name} {{}}" if is_acceleration(name) or is_other_sensor(name) else ""
    return [Column(values, label.format(index), unit) for index, values in enumerate(rows)]


def named_arrays(arrays: Mapping[str, NDArray[Any]]) -> Source:
    """Variables as a script saves them: the longest hold the samples and times, and a scalar may be the rate."""
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiu" and array.size}
    length = max((max(array.shape, default=1) for array in numeric.values()), default=1)
    if length < 2:
        raise RecordError("the file holds no array of real numbers; save the samples as a plain matrix")
    columns = []
    for path, array in numeric.items():
        if length in array.shape:
            columns += columns_of(array, path.rpartition(".")[2])
    rates = set()
    for path, array in numeric.items():
        name = compact(path.rpartition(".")[2])
        if array.size == 1 and array.item() > 0:
            if _RATE.fullmatch(name):
                rates.add(float(array.item()))
            elif _STEP.fullmatch(name):
                rates.add(1 / array.item())
    if rates and max(rates) > min(rates) * (1 + 1e-6):
        raise RecordError(
            f"the file states several sampling rates, {sorted(rates)}; save each record by itself"
        )
    return Source([replace(column, fs=min(rates, default=None)) for column in columns])
