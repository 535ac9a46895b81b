"""Reading what loggers, phones and spreadsheets save."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.errors import RecordError, naming, refusing_damage
from pyshm.files import FilePath
from pyshm.readers.assembly import NoRateError, Options, adapt, assemble, assemble_gyroscope
from pyshm.readers.dates import parse_date
from pyshm.readers.formats import open_source
from pyshm.readers.source import Column, Source, columns_of
from pyshm.record import Channels, Crossing, Record
from pyshm.signal.stretches import GapError, Samples


def read(
    path: FilePath,
    fs: float | None = None,
    channels: Channels | None = None,
    unit: str | None = None,
    time_unit: str | float | None = None,
    sheet: str | None = None,
    format: str | None = None,
) -> Record:
    """Read a file, or a phone app's folder or zip. Accelerations come out in m/s^2.

    Args:
        fs: The sampling rate in Hz, for a file that has none. A file's own rate is believed over it, and
            must agree with it within 5%.
        channels: Names, or positions from 0. By default, the accelerometer's columns.
        unit: For a file that states none: "g", "m/s^2", or the size of a count, such as "0.061 mg".
        time_unit: "s", "ms", "us", "ns" or the seconds in a tick, for a time column that states none.
        sheet: Which sheet of a workbook, table of a zip or folder, TDMS group or MAT variable.
        format: Such as "text", "mat" or "sac", where the file's content misleads.

    Raises:
        GapError: Samples are missing. Its `stretches` are the unbroken parts.
        RecordError: The file is no record, or is ambiguous.
    """
    return read_explained(path, {}, sheet, format, fs=fs, channels=channels, unit=unit, time_unit=time_unit)


def read_explained(
    path: FilePath,
    left_out: dict[str, str],
    sheet: str | None = None,
    format: str | None = None,
    fs: float | None = None,
    **others: Any,
) -> Record:
    """`read`, which adds to `left_out` why each other column is no channel, even if it then finds gaps."""
    options = Options(fs, **others)
    with _reading(path):
        source = open_source(Path(path), sheet, format, other_sensors=options.channels is not None)
        if isinstance(source, Record):
            return adapt(source, options)
        samples = assemble(source, options)
        left_out |= source.left_out
        return samples.whole()


def read_stretches(
    path: FilePath,
    fs: float | None = None,
    channels: Channels | None = None,
    unit: str | None = None,
    time_unit: str | float | None = None,
    sheet: str | None = None,
    format: str | None = None,
) -> list[Record]:
    """Like `read`, but gives the unbroken stretches between any gaps, each with its own rate and start."""
    return _stretches(lambda: read(path, fs, channels, unit, time_unit, sheet, format), path)


def _stretches(whole: Callable[[], Record], path: FilePath) -> list[Record]:
    try:
        return [whole()]
    except GapError as gaps:
        with naming(path):
            if not gaps.stretches:
                raise RecordError("samples are missing throughout, and no unbroken stretch is left") from None
        return gaps.stretches


def states_rate(path: FilePath, **reading: Any) -> bool:
    """Whether a file has a rate or a clock of its own, so that `fs` is only a check on it."""
    try:
        read(path, **{**reading, "fs": None})
    except RecordError as error:
        return not isinstance(error, NoRateError)
    return True


def read_gyroscope(
    path: FilePath,
    fs: float | None = None,
    time_unit: str | float | None = None,
    sheet: str | None = None,
    format: str | None = None,
) -> list[Record]:
    """The gyroscope that `read_stretches` leaves out, as stretches on the same clock. Empty if there is none.

    It is in the accelerometer's table, which `sheet` may name, or in a phone app's table of its own.
    Channels are gyro_x, gyro_y and gyro_z, in rad/s.
    """
    options = Options(fs, None, None, time_unit)
    with _reading(path):
        source = open_source(Path(path), sheet, format)
        return _turning(Path(path), source, options, lambda: assemble(source, options))  # type: ignore[arg-type]


def read_motion(
    path: FilePath,
    sheet: str | None = None,
    format: str | None = None,
    fs: float | None = None,
    **others: Any,
) -> tuple[list[Record], list[Record]]:
    """`read_stretches` and `read_gyroscope`, from one reading. A faulty gyroscope is only warned of."""
    options = Options(fs, **others)
    with _reading(path):
        source = open_source(Path(path), sheet, format)
        if isinstance(source, Record):
            return [adapt(source, options)], []
        # Assembling converts a source's columns, so the gyroscope gets columns of its own.
        spare = replace(source, columns=list(map(replace, source.columns)))
        samples = assemble(source, options)
    stretches = _stretches(_reading(path)(samples.whole), path)
    try:
        with _reading(path):
            return stretches, _turning(Path(path), spare, replace(options, unit=None), lambda: samples)
    except RecordError as error:
        logging.getLogger("pyshm").warning("the gyroscope is left out: %s", error)
        return stretches, []


def _turning(
    path: Path, source: Source | Record, options: Options, felt: Callable[[], Samples]
) -> list[Record]:
    from pyshm.readers.formats.bundles import GYROSCOPE, NoTableError, read_part

    if isinstance(source, Record) or source.only_channels:
        return []
    if GYROSCOPE.holds(source):
        return assemble_gyroscope(source, options).stretches()
    with suppress(NoTableError):
        if source.has_siblings and GYROSCOPE.holds(own := read_part(path, None, GYROSCOPE)):
            rates = assemble_gyroscope(own, Options(time_unit=options.time_unit))
            rates.set_clock_by(felt())
            return rates.stretches()
    return []


@contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    with naming(path), refusing_damage(), np.errstate(all="ignore"):
        yield


class NoRoadError(RecordError):
    """The file holds no road either side of the deck."""


def holds_crossing(path: FilePath) -> bool:
    """Whether a file is a saved record with the road either side of the deck."""
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(path) as archive:
            return "crossing_deck.npy" in archive.namelist()
    except (OSError, BadZipFile):
        return False


def read_crossing(path: FilePath) -> Crossing:
    """A crossing as `pyshm cut` and the logger save it, with the road before and after the deck."""
    from pyshm.readers.formats.arrays import saved_crossing

    with naming(path), refusing_damage():
        if not (found := saved_crossing(path if isinstance(path, Path) else Path(path))):
            raise NoRoadError(
                "the file holds no road either side of the deck; cut the drive again with pyshm cut, "
                "or give the whole drive's record to pyshm.Crossing"
            )
        return found


def read_sep005(series: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> Record:
    """A record from SDyPy's SEP 005 time series, with units and time treated as `read` treats them."""
    channels = [series] if isinstance(series, Mapping) else list(series)
    if not channels or not all("data" in c and (c.get("fs") or c.get("time") is not None) for c in channels):
        raise RecordError("each SEP 005 time series needs 'data', and 'fs' or 'time'")
    columns = [column for channel in channels for column in _sep005_columns(channel)]
    start, times = _sep005_start(channels[0]), channels[0].get("time")
    if any(_sep005_start(c) != start or not np.array_equal(c.get("time"), times) for c in channels):  # type: ignore[arg-type]
        raise RecordError("the time series were sampled at different times; convert each by itself")
    if times is not None:
        if len(times) != len(columns[0].values):
            raise RecordError(f"'time' has {len(times)} values, but 'data' has {len(columns[0].values)}")
        columns.append(Column(np.asarray(times, float), "time", "s"))
    return assemble(Source(columns, start, only_channels=True), Options()).whole()


def _sep005_columns(channel: Mapping[str, Any]) -> list[Column]:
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


def _sep005_start(channel: Mapping[str, Any]) -> datetime | None:
    stamp = channel.get("start_timestamp")
    if not isinstance(stamp, str):
        return stamp
    spelling = channel.get("start_timestamp_format")
    return datetime.strptime(stamp, spelling) if spelling else parse_date(stamp)
