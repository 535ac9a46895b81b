"""A pandas DataFrame or an xarray DataArray of time by channel."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyshm.errors import RecordError
from pyshm.readers.assembly import NoRateError, Options, assemble
from pyshm.readers.clock import find_roles
from pyshm.readers.headers import is_time, split_unit
from pyshm.readers.source import Column, Source, timed_series
from pyshm.record import Record, check_rate


def read_frame(table: Any, fs: float | None = None, *, assumed_fs: float | None = None) -> Record:
    """A record from a DataFrame or DataArray of time by channel, with its names and values as they are.

    Times in the index or in a column give the rate, and are checked for gaps as `read` checks a file's. They
    must agree with `fs` within 5%. A table without times takes `fs`, or else `assumed_fs`.
    """
    frame = _as_frame(table)
    columns = {_column(series, str(name)): name for name, series in frame.items()}
    roles = find_roles([*columns, *_index_clock(frame.index)], by_shape=False)
    channels = [column for column in columns if column in roles.others]
    if not channels or len(frame) < len(channels):
        raise RecordError(f"the table is shaped {frame.shape}; give a row a sample, and a column a channel")
    for column in roles.others:
        if column.stamped or is_time(column.name, column.unit):
            raise RecordError(f"the times in {column.name!r} do not rise; sort the rows, or drop that column")
    labels = [columns[column] for column in channels]
    names = None if labels == list(range(len(labels))) else [str(label) for label in labels]
    if roles.clocks:
        source = Source([*(Column(column.values) for column in channels), *roles.clocks], only_channels=True)
        options = Options(fs if fs is None else check_rate(fs), range(len(channels)))
        record = assemble(source, options).whole()
        return replace(record, channels=names or record.channels)  # type: ignore[arg-type]
    if frame.index.dtype.kind in "iu" and len(np.unique(np.diff(frame.index))) > 1:
        raise RecordError(
            "the table's index skips rows; pass an unbroken stretch, or reset the index if it is one"
        )
    if (rate := assumed_fs if fs is None else fs) is None:
        raise NoRateError("the table has no times in its index or columns; give fs in Hz")
    return Record([column.values for column in channels], rate, names)


def _as_frame(table: Any) -> Any:
    if hasattr(table, "dims") and table.ndim == 2:
        time = "time" if "time" in table.dims else max(table.dims, key=table.sizes.get)
        return table.transpose(time, ...).to_pandas()
    if not hasattr(table, "columns") or not hasattr(table, "index"):
        raise RecordError(f"a table is a DataFrame or a 2-D DataArray, not {type(table).__name__}")
    return table


def _column(series: Any, header: str) -> Column:
    kind = series.dtype.kind
    if kind in "Mm":
        return timed_series(series, header)
    if kind not in "fiu":
        raise RecordError(
            f"{header!r} holds {series.dtype}; drop it, or if it is the time, use pd.to_datetime"
        )
    dtype = np.float32 if series.dtype == np.float32 else np.float64
    return Column(series.to_numpy(dtype, copy=True, na_value=np.nan), *split_unit(header))


def _index_clock(index: Any) -> list[Column]:
    """Whole numbers only count the rows, unless they are named as a time and are not 0, 1, 2 and so on."""
    name, unit = split_unit(str(index.name or ""))
    if index.dtype.kind in "iu" and (not is_time(name, unit) or (not unit and np.all(np.diff(index) == 1))):
        return []
    return [_column(index, index.name if is_time(name, unit) else "time")]
