"""Formats that hold named arrays: NumPy's, the saved record among them, and MATLAB's."""

import io
import json
import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError, require
from pyshm.files import FilePath, write_atomically
from pyshm.readers.dates import is_stamp, parse_stamps
from pyshm.readers.formats import format_of
from pyshm.readers.formats.stored_zip import stored_members
from pyshm.readers.headers import RATE, is_acceleration, is_time
from pyshm.readers.source import (
    MAX_VALUES,
    NO_NUMBERS,
    Column,
    Source,
    check_unpacked,
    check_values,
    columns_of,
    timed_series,
)
from pyshm.record import Crossing, Record, compact, joint_unit

_STEP = r"dt|deltat|tinterval|sampl(?:e|ing)(?:period|interval)"

SUFFIX = ".npz"
VERSION = 2
_MARK, _CROSSING = "pyshm_record.npy", "crossing_"

_NPY_PREAMBLE = 10  # bytes: the mark, the version and the header's length
_MAT_HEADER, _MAT_COMPRESSED = 128, 15  # bytes, and a tag's kind
_HDF5 = rb"(?:.{512})?\x89HDF"  # version 7.3 puts a header of its own first, whose words vary
_OBJECTS = "__function_workspace__"  # where MATLAB keeps tables, which SciPy cannot read
_SETTINGS = 100  # values; a smaller array beside a table is no record
_NOT_NUMBERS = (b"char", b"logical", b"cell")


def read_npy(path: Path, _part: str | None) -> Source:
    if path.stat().st_size > MAX_VALUES:
        check_values(np.load(path, mmap_mode="r").size)
    array = np.load(path)
    if array.dtype.names:
        return Source([c for name in array.dtype.names for c in columns_of(array[name], name)])
    return Source(columns_of(array))


def named_arrays(arrays: Mapping[str, NDArray[Any]]) -> Source:
    """A script's variables: the longest hold the samples and times, and a scalar may be the rate."""
    numeric = [
        (path.rpartition(".")[2], array) for path, array in arrays.items() if array.dtype.kind in "fiu"
    ]
    check_values(sum(array.size for _, array in numeric))
    sizes = [(is_acceleration(name), max(array.shape)) for name, array in numeric if array.size > 1]
    if not sizes:
        raise RecordError("the file holds no array of real numbers; save the samples as a plain matrix")
    longest = max(length for _, length in sizes)
    length = max(size for size in sizes if 10 * size[1] > longest)[1]
    columns = [
        column for name, array in numeric if length in array.shape for column in columns_of(array, name)
    ]
    scalars = [(compact(name), float(array.item())) for name, array in numeric if array.size == 1]
    rates = [value for name, value in scalars if re.fullmatch(RATE, name) and value > 0]
    rates += [1 / value for name, value in scalars if re.fullmatch(_STEP, name) and value > 0]
    if rates and max(rates) > min(rates) * (1 + 1e-6):
        raise RecordError(
            f"the file states several sampling rates, {rates}; choose a variable with sheet (--sheet)"
        )
    return Source([replace(column, fs=next(iter(rates), None), fs_rounding=1e-7) for column in columns])


def record_bytes(
    record: Record, crossing: Crossing | None = None, row: Mapping[str, str] | None = None
) -> bytes:
    """A record without a crossing needs only version 1, which every release opens, whatever its `row`."""
    fields = {"pyshm_record": 1, **_fields(record), "row": np.bytes_(json.dumps(row or {}))}
    if crossing:
        facts = {name: np.nan if value is None else value for name, value in vars(crossing).items()}
        facts |= _fields(facts.pop("record"))  # type: ignore[arg-type]
        fields |= {_CROSSING + name: value for name, value in facts.items()} | {"pyshm_record": VERSION}
    archive = io.BytesIO()
    np.savez(archive, **fields)
    return archive.getvalue()


def _fields(record: Record) -> dict[str, Any]:
    return {
        "data": record.data,
        "fs": record.fs,
        "channels": np.array(record.channels, str),
        "units": np.array([unit or "" for unit in record.units], str),
        "start": record.start.isoformat() if record.start else "",
        "offset": float(record.offset),
    }


def write_record(
    path: FilePath, record: Record, overwrite: bool = True, crossing: Crossing | None = None
) -> None:
    """Save a record, whole or not at all. With `overwrite=False`, an existing file raises FileExistsError."""
    write_atomically(path, record_bytes(record, crossing), overwrite)


def read_npz(path: Path, _part: str | None) -> Record | Source:
    """A saved record, or a user's own archive of arrays."""
    if members := _saved_members(path):
        return _saved_record(partial(_field, members, ""))
    with path.open("rb") as file, np.load(file) as arrays:
        return named_arrays(dict(arrays))


def saved_crossing(path: Path) -> Crossing | None:
    if f"{_CROSSING}deck.npy" not in (members := _saved_members(path)):
        return None
    field = partial(_field, members, _CROSSING)
    speed, wheelbase = (None if math.isnan(v := float(field(name))) else v for name in ("speed", "wheelbase"))
    deck, names = tuple(field("deck").tolist()), (field("direction").item(), field("vehicle").item())
    return Crossing(_saved_record(field), deck, float(field("length")), speed, wheelbase, *names)


def saved_row(path: Path) -> dict[str, str]:
    """The cells that a saved record was listed with. Empty if it keeps none."""
    if "row.npy" not in (members := _saved_members(path)):
        return {}
    return {name: str(cell) for name, cell in json.loads(_field(members, "", "row").item()).items()}


def _saved_members(path: Path) -> Mapping[str, bytes]:
    """Those of a saved record. Any other archive gives none."""
    members = stored_members(path, _MARK)
    if not members and format_of(path) == "npz":
        with ZipFile(path) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), path)
            members = {name: archive.read(name) for name in archive.namelist() if _MARK in archive.NameToInfo}
    if members and (version := _field(members, "", "pyshm_record")) > VERSION:
        raise RecordError(f"the record is in format {version}, which needs a newer pyshm")
    return members


def _field(members: Mapping[str, bytes], prefix: str, name: str) -> NDArray[Any]:
    """As `numpy.load` gives it. That spends most of its time on headers, which repeat from file to file."""
    content = members[f"{prefix}{name}.npy"]
    end = content.index(b"\n", _NPY_PREAMBLE) + 1
    shape, by_columns, dtype = _npy_header(content[:end])
    if dtype.hasobject:
        raise RecordError("the record holds Python objects, which are never loaded")
    return np.ndarray(shape, dtype, content, end, order="F" if by_columns else "C")


@lru_cache(maxsize=4096)
def _npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(header[_NPY_PREAMBLE - 2 :]))


def _saved_record(field: Callable[[str], NDArray[Any]]) -> Record:
    start = field("start").item()
    return Record(
        field("data").copy(),
        float(field("fs")),
        field("channels").tolist(),
        joint_unit([unit or None for unit in field("units").tolist()]),
        datetime.fromisoformat(start) if start else None,
        float(field("offset")),
    )


def read_parquet(path: Path, _part: str | None) -> Source:
    with require("pyarrow.parquet", "parquet").ParquetFile(path) as file:
        check_values(file.metadata.num_rows * file.metadata.num_columns)
        return _read_frame(file.read().to_pandas())


def _read_frame(frame: Any) -> Source:
    """A pandas table, whose index may be its clock."""
    columns, left_out = [], {}
    numbers_rows = frame.index.dtype.kind in "iu" and not frame.index.name
    for name, series in frame.reset_index(drop=numbers_rows).items():
        if series.dtype.kind in "Mm":
            columns.append(timed_series(series, str(name)))
        elif series.dtype.kind in "fiu":
            columns += columns_of(series.to_numpy(float, copy=True, na_value=np.nan), str(name))
        elif any(map(is_stamp, series.dropna().head(1).astype(str))):
            columns.append(_written_times(series.fillna("").astype(str).tolist(), str(name)))
        else:
            left_out[str(name)] = NO_NUMBERS
    return Source(columns, left_out=left_out)


def _written_times(texts: list[str], name: str) -> Column:
    seconds = np.zeros(len(texts))
    origin = parse_stamps(seconds, dict(enumerate(map(str.encode, texts))))
    return Column(seconds, name, "s", stamped=True, origin=origin)


def read_mat(path: Path, variable: str | None) -> Source:
    with path.open("rb") as file:
        hdf5 = re.match(_HDF5, file.read(_MAT_HEADER + 400), re.DOTALL)
    arrays = _read_hdf5(path) if hdf5 else _read_classic(path)
    has_objects = arrays.pop(_OBJECTS, None) is not None
    if has_objects and (variable or max((array.size for array in arrays.values()), default=0) <= _SETTINGS):
        for table in _matlab_tables(path, variable):
            return _read_frame(table)
    if variable is not None:
        chosen = {name: array for name, array in arrays.items() if f"{name}.".startswith(f"{variable}.")}
        if not chosen:
            raise RecordError(f"there is no variable {variable!r}; choose from {', '.join(arrays)}")
        beside = {name: a for name, a in arrays.items() if "." not in name and (a.size == 1 or is_time(name))}
        arrays = {**beside, **chosen}
    return named_arrays(arrays)


def _matlab_tables(path: Path, variable: str | None) -> list[Any]:
    """The tables and timetables that fit `variable`, or else those named as accelerations, or else all."""
    variables = require("matio", "mat").load_from_mat(str(path))
    tables = {name: value for name, value in variables.items() if hasattr(value, "reset_index")}
    names = [name for name in tables if name == variable or (not variable and is_acceleration(name))]
    if len(names := names or ([] if variable else list(tables))) > 1:
        raise RecordError(
            f"the file holds several tables; choose one with sheet (--sheet) from {', '.join(names)}"
        )
    return [tables[name] for name in names]


def _read_classic(path: Path) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat, whosmat

    check_unpacked(sum(_packed_variables(path)), path)
    with suppress(TypeError):  # SciPy cannot size an object
        check_values(sum(math.prod(shape) for _, shape, _ in whosmat(path, appendmat=False)))
    return dict(_flatten(loadmat(path, appendmat=False, simplify_cells=True)))


def _packed_variables(path: Path) -> Iterator[int]:
    """The bytes that each compressed variable unpacks to, as its own tag states. It may be a whole struct."""
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(_MAT_HEADER)[-2:])
        while order and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            packed = file.read(min(size, 4096))
            file.seek(size - len(packed), 1)
            if kind == _MAT_COMPRESSED:
                yield struct.unpack(f"{order}II", zlib.decompressobj().decompress(packed, 8))[1]


def _flatten(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind == "O":
            cells = {f"{name} {number}": cell for number, cell in enumerate(value.flat, 1)}
            yield from _flatten(cells, f"{prefix}{name}.")
        elif isinstance(value, (np.ndarray, int, float)):
            yield prefix + name, np.asarray(value)


def _read_hdf5(path: Path) -> dict[str, NDArray[Any]]:
    h5py = require("h5py", "mat")
    datasets = {}

    def collect(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and not name.startswith("#") and _holds_numbers(node):
            datasets[name.replace("/", ".")] = node

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        check_values(sum(dataset.size for dataset in datasets.values()))
        objects = {_OBJECTS: np.empty(0)} if "#subsystem#" in file else {}
        return {name: np.asarray(dataset[()]) for name, dataset in datasets.items()} | objects


def _holds_numbers(dataset: Any) -> bool:
    """Empty arrays and objects such as tables are stored as a few numbers that are not their contents."""
    elsewhere = dataset.external or dataset.is_virtual
    placeholder = "MATLAB_empty" in dataset.attrs or "MATLAB_object_decode" in dataset.attrs
    return not (elsewhere or placeholder or dataset.attrs.get("MATLAB_class") in _NOT_NUMBERS)
