"""SDyPy's SEP 005 time series."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from pyshm.errors import RecordError
from pyshm.readers.arrays import columns_of
from pyshm.readers.assembly import Options, assemble
from pyshm.readers.dates import parse_date
from pyshm.readers.source import Column, Source
from pyshm.record import Record


def from_sep005(series: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Record:
    channels = [series] if isinstance(series, Mapping) else list(series)
    if not channels or not all("data" in c and (c.get("fs") or c.get("time") is not None) for c in channels):
        raise RecordError("each SEP 005 time series needs 'data', and 'fs' or 'time'")
    columns = [column for channel in channels for column in _columns(channel)]
    start, times = _start(channels[0]), channels[0].get("time")
    if any(_start(c) != start or not np.array_equal(c.get("time"), times) for c in channels):  # type: ignore[arg-type]
        raise RecordError("the time series were sampled at different times; convert each by itself")
    if times is not None:
        if len(times) != len(columns[0].values):
            raise RecordError(f"'time' has {len(times)} values, but 'data' has {len(columns[0].values)}")
        columns.append(Column(np.asarray(times, float), "time", "s"))
    return assemble(Source(columns, start, only_channels=True), Options()).whole()


def _columns(channel: Mapping[str, Any]) -> list[Column]:
    columns = columns_of(np.array(channel["data"]))
    names = [str(channel.get("name", ""))]
    if len(columns) > 1:
        names = channel.get("channel_name") or [f"{names[0]} {index}" for index in range(len(columns))]
    units = channel.get("unit_str")
    units = [units] * len(columns) if units is None or isinstance(units, str) else units
    return [
        replace(column, name=name, unit=unit or None, fs=channel.get("fs"))
        for column, name, unit in zip(columns, names, units, strict=True)
    ]


def _start(channel: Mapping[str, Any]) -> datetime | None:
    stamp = channel.get("start_timestamp")
    if not isinstance(stamp, str):
        return stamp
    spelling = channel.get("start_timestamp_format")
    return datetime.strptime(stamp, spelling) if spelling else parse_date(stamp)
