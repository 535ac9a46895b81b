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
from pyshm.readers.limits import MAX_COLUMNS, MAX_VALUES, check_values
from pyshm.readers.source import Column, Source

_RATE = r"(?:fs|sr|rate|sampl(?:e|ing)?(?:rate|freq(?:uency)?))(?:hz)?"
_STEP = r"dt|deltat|tinterval|sampl(?:e|ing)(?:period|interval)"


def read_npy(path: Path) -> Source:
    if path.stat().st_size > MAX_VALUES:
        check_values(np.load(path, mmap_mode="r").size)
    array = np.load(path)
    if array.dtype.names:
        return Source([c for name in array.dtype.names for c in columns_of(array[name], name)])
    return Source(columns_of(array))


def columns_of(array: NDArray[Any], header: str = "") -> list[Column]:
    """The samples run along the longer axis."""
    rows = np.atleast_2d(np.squeeze(array))
    if rows.dtype.kind not in "fiu" or rows.ndim != 2 or min(rows.shape) > MAX_COLUMNS or not rows.size:
        raise RecordError(
            f"a record is a vector or a matrix of real numbers, not {array.dtype} {array.shape}"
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
    """A script's variables: the longest hold the samples and times, and a scalar may be the rate."""
    numeric = [
        (path.rpartition(".")[2], array) for path, array in arrays.items() if array.dtype.kind in "fiu"
    ]
    sizes = [(is_acceleration(name), max(array.shape)) for name, array in numeric if array.size > 1]
    if not sizes:
        raise RecordError("the file holds no array of real numbers; save the samples as a plain matrix")
    longest = max(length for _, length in sizes)
    length = max(size for size in sizes if 10 * size[1] > longest)[1]
    columns = [
        column for name, array in numeric if length in array.shape for column in columns_of(array, name)
    ]
    scalars = [(compact(name), float(array.item())) for name, array in numeric if array.size == 1]
    rates = [value for name, value in scalars if re.fullmatch(_RATE, name) and value > 0]
    rates += [1 / value for name, value in scalars if re.fullmatch(_STEP, name) and value > 0]
    if rates and max(rates) > min(rates) * (1 + 1e-6):
        raise RecordError(
            f"the file states several sampling rates, {rates}; choose a variable with sheet (--sheet)"
        )
    return Source([replace(column, fs=next(iter(rates), None), fs_rounding=1e-7) for column in columns])
