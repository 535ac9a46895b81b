"""LabVIEW measurement files."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError, require
from pyshm.readers.dates import parse_date, posix
from pyshm.readers.limits import MAX_LVM_BYTES, check_bytes
from pyshm.readers.source import Column, Source

Segment = dict[str, Any]


def read_lvm(path: Path) -> Source:
    check_bytes(path.stat().st_size, MAX_LVM_BYTES)
    # Not lvm_read.read, which writes a pickle beside the file and unpickles any that it finds there.
    file = require("lvm_read", "lvm").read_str(path.read_text("utf-8-sig", errors="replace"))
    segments = [file[index] for index in range(file["Segments"]) if len(file[index].get("data", ()))]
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
    rates = {column.fs for column in columns if np.isfinite(column.values).any()}
    if len(rates) == 1 and (fs := rates.pop()):
        times = next((values for name, values in named if name == "X_Value"), np.array(np.nan))
        if np.isfinite(times).any():
            columns.append(Column(times, "time", "s"))
        elif len(segments) > 1:
            columns.append(Column(_segment_times(segments, fs, columns[0].fs_rounding), "time", "s"))
    return Source(columns, _start(first), only_channels=True)


def _column(segment: Segment, index: int, name: str, values: NDArray[np.float64]) -> Column:
    # With a time column for each channel, the header leaves a blank between channels.
    place = np.flatnonzero(np.isfinite(segment["Delta_X"]))[index]
    units, step = segment.get("Y_Unit_Label", []), float(segment["Delta_X"][place])
    column = Column(values, name, (units[place] if place < len(units) else None) or None)
    # LabVIEW writes a step of 1 for data without timing, and otherwise six decimals or seven digits.
    if 0 < step != 1:
        column.fs, column.fs_rounding = 1 / step, 5e-7 / step if step == round(step, 6) else 5e-7
    return column


def _start(segment: Segment) -> datetime | None:
    return parse_date(f"{segment.get('Date', [''])[0]} {segment.get('Time', [''])[0][:15]}")


def _segment_times(segments: list[Segment], fs: float, rounding: float) -> NDArray[np.float64]:
    """Without a time column, only the segments' starts show whether they follow on, and the exact rate."""
    starts = np.array([segment["X0"][0] for segment in segments], float)
    if starts[0] == starts[-1]:
        starts = np.array([posix(start) if (start := _start(segment)) else np.nan for segment in segments])
    if not starts[-1] > starts[0]:
        raise RecordError("the file's segments have no times of their own; save it with a time column")
    counts = np.array([len(segment["data"]) for segment in segments])
    step = float(np.median(np.diff(starts) / counts[:-1]))
    step = step if abs(step * fs - 1) <= rounding else 1 / fs
    return np.concatenate(
        [start + step * np.arange(n) for start, n in zip(starts - starts[0], counts, strict=True)]
    )
