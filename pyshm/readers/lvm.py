"""LabVIEW measurement files."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.errors import RecordError, require
from pyshm.readers.dates import parse_date
from pyshm.readers.limits import MAX_LVM_BYTES, check_bytes
from pyshm.readers.source import Column, Source

Segment = dict[str, Any]


def read_lvm(path: Path) -> Source:
    check_bytes(path.stat().st_size, MAX_LVM_BYTES)
    # Not lvm_read.read, which by default writes a pickle beside the file and unpickles any that it finds there.
    file = require("lvm_read", "lvm").read_str(path.read_text("utf-8-sig", errors="replace"))
    segments = [file[index] for index in range(file["Segments"]) if len(file[index]["data"])]
    if not segments:
        raise RecordError("the file holds no rows of numbers")
    first = segments[0]
    if any(segment["Channel names"] != first["Channel names"] for segment in segments):
        raise RecordError("the file's segments hold different channels; save each recording by itself")
    if "frequency" in str(first.get("X_Dimension", "")).casefold():
        raise RecordError("the file holds a spectrum, not a time record; export the samples over time")
    width = min(segment["data"].shape[1] for segment in segments)
    table = np.concatenate([segment["data"][:, :width] for segment in segments])
    named = list(zip(first["Channel names"], table.T, strict=False))
    signals = [(name, values) for name, values in named if name not in ("X_Value", "Comment")]
    columns = [_column(first, index, name, values) for index, (name, values) in enumerate(signals)]
    times = next((values for name, values in named if name == "X_Value"), None)
    if times is not None and np.isfinite(times).any() and columns[0].fs != 1:
        columns.append(Column(times, "time", "s"))
    elif len(segments) > 1 and columns[0].fs:
        columns.append(Column(_segment_times(segments, columns[0].fs), "time", "s"))
    for column in columns:
        column.fs = None if column.fs == 1 else column.fs  # LabVIEW's step for data that has no timing
    return Source(columns, _start(first), only_channels=True)


def _column(segment: Segment, index: int, name: str, values: Any) -> Column:
    """With a time column for each channel, a blank entry separates the channels' entries in the header."""
    place = [place for place, step in enumerate(segment["Delta_X"]) if step == step][index]
    units, step = segment.get("Y_Unit_Label", []), float(segment["Delta_X"][place])
    column = Column(values, name, (units[place] if place < len(units) else None) or None)
    if step > 0:
        # LabVIEW writes six decimals, and seven digits for a step too small for that.
        column.fs, column.fs_rounding = 1 / step, 5e-7 / step if step == round(step, 6) else 5e-7
    return column


def _start(segment: Segment) -> datetime | None:
    return parse_date(f"{segment.get('Date', [''])[0]} {segment.get('Time', [''])[0][:15]}")


def _segment_times(segments: list[Segment], fs: float) -> Any:
    """Without a time column, only the segments' start times show whether they follow on."""
    starts = [_start(segment) for segment in segments]
    if not all(starts):
        raise RecordError("the file's segments have no times; save it with a time column")
    pieces = [
        (start - starts[0]).total_seconds()
        + segment["X0"][0] * (starts[0] == starts[1])
        + np.arange(len(segment["data"])) / fs
        for start, segment in zip(starts, segments, strict=True)
    ]
    return np.concatenate(pieces)
