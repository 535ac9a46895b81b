"""MATLAB files: version 7.3, which is HDF5, and the earlier ones."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError, require
from pyshm.readers.arrays import named_arrays
from pyshm.readers.headers import is_time
from pyshm.readers.limits import check_values
from pyshm.readers.source import Source

_NOT_NUMBERS = (b"char", b"logical", b"cell")


def read_mat(path: Path, variable: str | None) -> Source:
    with path.open("rb") as file:
        hdf5 = file.read(10).startswith((b"MATLAB 7.3", b"\x89HDF"))
    arrays = _read_hdf5(path) if hdf5 else _read_classic(path)
    if variable is not None:
        chosen = {name: array for name, array in arrays.items() if f"{name}.".startswith(f"{variable}.")}
        if not chosen:
            raise RecordError(f"there is no variable {variable!r}; choose from {', '.join(arrays)}")
        beside = {name: a for name, a in arrays.items() if "." not in name and (a.size == 1 or is_time(name))}
        arrays = {**beside, **chosen}
    return named_arrays(arrays)


def _read_classic(path: Path) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat, whosmat

    check_values(sum(math.prod(shape) for _, shape, _ in whosmat(path)))
    return dict(_flatten(loadmat(path, simplify_cells=True)))


def _flatten(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, (np.ndarray, int, float)) and not name.startswith("__"):
            yield prefix + name, np.asarray(value)


def _read_hdf5(path: Path) -> dict[str, NDArray[Any]]:
    h5py = require("h5py", "mat")
    datasets = {}

    def collect(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or name.startswith("#") or node.external or node.is_virtual:
            return
        if node.attrs.get("MATLAB_class") not in _NOT_NUMBERS and not _is_placeholder(node):
            datasets[name.replace("/", ".")] = node

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        check_values(sum(dataset.size for dataset in datasets.values()))
        return {name: np.asarray(dataset[()]) for name, dataset in datasets.items()}


def _is_placeholder(dataset: Any) -> bool:
    """Empty arrays and objects such as tables are stored as a few numbers that are not their contents."""
    return "MATLAB_empty" in dataset.attrs or "MATLAB_object_decode" in dataset.attrs
