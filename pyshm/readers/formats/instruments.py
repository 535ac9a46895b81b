"""The formats of measuring instruments: WAV, TDMS, UFF 58 and LabVIEW's LVM."""

import math
import warnings
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError, require
from pyshm.readers.dates import parse_date, posix
from pyshm.readers.headers import split_unit
from pyshm.readers.source import MAX_LVM_BYTES, Column, Source, check_bytes, check_values, timed_column
from pyshm.readers.text import decode
from pyshm.readers.units import seconds_in
from pyshm.record import ACCELERATION

_TDMS_TIMING = ("start_time", "start_offset", "increment")
_UFF_ACCELERATION = 12
_UFF_TIME_FUNCTIONS = (0, 1)  # general, and time response
_UFF_FREQUENCY_AXIS = 18
_UFF_DIRECTIONS = {1: "x", 2: "y", 3: "z"}

Segment = dict[str, Any]


def read_wav(path: Path, _part: str | None) -> Source:
    """Samples as fractions of full scale, since a WAV file has no unit."""
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # recorders add chunks, and misstate lengths
        fs, frames = wavfile.read(path)
    check_values(frames.size)
    samples = frames.astype(np.result_type(frames.dtype, np.float32)).reshape(len(frames), -1)
    if frames.dtype.kind != "f":
        full_scale = 2 ** (8 * frames.itemsize - 1)
        samples -= full_scale * (frames.dtype.kind == "u")
        samples /= full_scale
    return Source([Column(channel, fs=float(fs)) for channel in samples.T], only_channels=True)


def read_tdms(path: Path, group: str | None) -> Source:
    with path.open("rb") as stream, require("nptdms", "tdms").TdmsFile.open(stream) as file:
        groups = {found.name: [c for c in found.channels() if len(c) > 1] for found in file.groups()}
        if group is not None and group not in groups:
            raise RecordError(f"there is no group {group!r}; choose from {', '.join(groups)}")
        channels = [c for name, members in groups.items() if group in (None, name) for c in members]
        channels = [channel for channel in channels if channel.dtype.kind in "fiuM"]
        if not channels:
            raise RecordError("the file holds no channels of numbers")
        check_values(sum(map(len, channels)))
        runs = _tdms_runs(path)
        starts = [start for channel in channels if (start := runs[channel.path][0].start)]
        if len({channel.group_name for channel in channels}) > 1 and _are_separate_runs(channels, starts):
            raise RecordError(
                f"the groups {', '.join(groups)} are separate recordings; choose one with sheet (--sheet)"
            )
        start = min(starts, default=None)
        columns = [_tdms_column(channel, runs[channel.path], start) for channel in channels]
    return Source(columns, start, only_channels=True)


def _are_separate_runs(channels: list[Any], starts: list[datetime]) -> bool:
    apart = bool(starts) and (max(starts) - min(starts)).total_seconds() > 1
    return apart or len({channel.name for channel in channels}) < len(channels)


class _TdmsRun(NamedTuple):
    first: int  # sample
    start: datetime | None
    offset: float
    step: float


def _tdms_runs(path: Path) -> dict[str, list[_TdmsRun]]:
    """Each channel's timing, and each change of it. npTDMS keeps the last only, so this watches it read."""
    runs: dict[str, list[_TdmsRun]] = defaultdict(list)
    counts: dict[str, int] = defaultdict(int)

    class Reader(require("nptdms.reader", "tdms").TdmsReader):  # type: ignore[misc]
        def _update_object_properties(self, *segment: Any) -> None:
            super()._update_object_properties(*segment)
            for name, found in self.object_metadata.items():
                start, offset, step = (found.properties.get(f"wf_{key}", 0) for key in _TDMS_TIMING)
                run = _TdmsRun(counts[name], _utc(start and start.as_datetime64()), offset, step)
                if found.num_values > run.first and (not runs[name] or runs[name][-1][1:] != run[1:]):
                    runs[name].append(run)
                counts[name] = found.num_values

    with path.open("rb") as stream:
        Reader(stream).read_metadata()
    return runs


def _tdms_column(channel: Any, runs: list[_TdmsRun], start: datetime | None) -> Column:
    values, properties = channel[:], channel.properties
    if values.dtype.kind == "M":
        return timed_column(values, channel.name, timezone.utc)
    axis_unit = str(properties.get("wf_xunit_string", "s"))
    if axis_unit.casefold() == "hz" or str(properties.get("wf_xname")).casefold() == "frequency":
        raise RecordError(
            f"{channel.name!r} is a spectrum, not a time record; choose a group with sheet (--sheet)"
        )
    name, unit = split_unit(channel.name)
    column = Column(
        values, name, properties.get("unit_string") or properties.get("NI_UnitDescription") or unit
    )
    tick = seconds_in(axis_unit) or 1
    # LabVIEW writes a step of 1 for data that has no timing.
    if not all(0 < run.step * tick != 1 for run in runs):
        return replace(column, fs=1 / step if 0 < (step := runs[-1].step * tick) != 1 else None)
    begins = [(run.start - start).total_seconds() if run.start and start else 0 for run in runs]
    begins = [begin + run.offset * tick for begin, run in zip(begins, runs, strict=True)]
    column.fs, column.fs_rounding, column.delay = 1 / (runs[0].step * tick), 1e-9, begins[0]
    if len(runs) > 1:
        column.times, end = np.empty(len(values)), begins[0]
        parts = np.split(column.times, [run.first for run in runs[1:]])
        for index, (run, part) in enumerate(zip(runs, parts, strict=True)):
            begin = end if index and begins[index] == begins[index - 1] else begins[index]
            part[:] = begin + run.step * tick * np.arange(len(part))
            end = begin + run.step * tick * len(part)
    return column


def _utc(stamp: Any) -> datetime | None:
    """A waveform with relative time starts at LabVIEW's epoch, 1904."""
    if not isinstance(stamp, np.datetime64) or stamp < np.datetime64("1971"):
        return None
    return stamp.astype("datetime64[us]").item().replace(tzinfo=timezone.utc)


def read_uff(path: Path, _part: str | None) -> Source:
    file = require("pyuff", "uff").UFF(str(path))
    sets = [file.read_sets(index) for index, kind in enumerate(file.get_set_types()) if kind in (58, 164)]
    functions = [found for found in sets if found["type"] == 58]
    lengths_in_a_metre = next((found["length"] for found in sets if found["type"] == 164), None)
    records = [
        function
        for function in functions
        if function["func_type"] in _UFF_TIME_FUNCTIONS
        and function["abscissa_spec_data_type"] != _UFF_FREQUENCY_AXIS
        and not np.iscomplexobj(function["data"])
    ]
    if not records:
        raise RecordError(
            "the file holds spectra or geometry, but no time record (dataset 58, function type 1)"
        )
    names = [function["id1"].strip() for function in records]
    if len(set(names)) < len(names) or "NONE" in names:
        names = [f"{f['rsp_node']} {_UFF_DIRECTIONS.get(abs(f['rsp_dir']), f['rsp_dir'])}" for f in records]
    columns = [
        _uff_column(function, name, lengths_in_a_metre) for function, name in zip(records, names, strict=True)
    ]
    return Source(columns, parse_date(records[0]["id3"]), only_channels=True)


def _uff_column(function: dict[str, Any], name: str, lengths_in_a_metre: float | None) -> Column:
    count, tick = function["num_pts"], seconds_in(function["abscissa_axis_units_lab"]) or 1.0
    values = function["data"][:count] * math.copysign(1, function["rsp_dir"])
    unit = function["ordinate_axis_units_lab"].strip().replace("NONE", "") or None
    if not unit and lengths_in_a_metre and function["ordinate_spec_data_type"] == _UFF_ACCELERATION:
        values, unit = values / lengths_in_a_metre, ACCELERATION
    column = Column(values, name, unit, delay=function["abscissa_min"] * tick)
    if not function["abscissa_spacing"]:
        column.times = function["x"][:count] * tick
    elif (step := function["abscissa_inc"]) > 0:
        column.fs = 1 / (step * tick)
        column.fs_rounding = 0.5 * 10 ** (math.floor(math.log10(step)) - 5) / step  # six digits are stored
    return column


def read_lvm(path: Path, _part: str | None) -> Source:
    check_bytes(path.stat().st_size, MAX_LVM_BYTES)
    # Not lvm_read.read, which writes a pickle beside the file and unpickles any that it finds there.
    file = require("lvm_read", "lvm").read_str(decode(path.read_bytes()))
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
    columns = [_lvm_column(first, index, name, values) for index, (name, values) in enumerate(signals)]
    rates = {column.fs for column in columns if np.isfinite(column.values).any()}
    if len(rates) == 1:
        fs, times = rates.pop(), next((values for name, values in named if name == "X_Value"), table[:0, 0])
        # Without timing, LabVIEW only numbers the rows.
        if np.isfinite(times).any() and (fs or np.any(times % 1 > 0)):
            columns.append(Column(times, "time", "s"))
        elif fs and len(segments) > 1:
            columns.append(Column(_segment_times(segments, fs, columns[0].fs_rounding), "time", "s"))
    return Source(columns, _lvm_start(first), only_channels=True)


def _lvm_column(segment: Segment, index: int, name: str, values: NDArray[np.float64]) -> Column:
    # With a time column for each channel, the header leaves a blank between channels.
    place = np.flatnonzero(np.isfinite(segment["Delta_X"]))[index]
    units, step = segment.get("Y_Unit_Label", []), float(segment["Delta_X"][place])
    column = Column(values, name, (units[place] if place < len(units) else None) or None)
    # LabVIEW writes a step of 1 for data without timing, and otherwise six decimals or seven digits.
    if 0 < step != 1:
        column.fs, column.fs_rounding = 1 / step, 5e-7 / step if step == round(step, 6) else 5e-7
    return column


def _lvm_start(segment: Segment) -> datetime | None:
    return parse_date(f"{segment.get('Date', [''])[0]} {segment.get('Time', [''])[0][:15]}")


def _segment_times(segments: list[Segment], fs: float, rounding: float) -> NDArray[np.float64]:
    """Without a time column, only the segments' starts show whether they follow on, and the exact rate."""
    starts = np.array([segment["X0"][0] for segment in segments], float)
    if starts[0] == starts[-1]:
        starts = np.array(
            [posix(start) if (start := _lvm_start(segment)) else np.nan for segment in segments]
        )
    if not starts[-1] > starts[0]:
        raise RecordError("the file's segments have no times of their own; save it with a time column")
    counts = np.array([len(segment["data"]) for segment in segments])
    step = float(np.median(np.diff(starts) / counts[:-1]))
    step = step if abs(step * fs - 1) <= rounding else 1 / fs
    return np.concatenate(
        [start + step * np.arange(n) for start, n in zip(starts - starts[0], counts, strict=True)]
    )
