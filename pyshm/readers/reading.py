"""`pyshm.read`: any logger's file as a Record."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pyshm.arrays import check_rate
from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.readers.assembly import Options, adapt, assemble
from pyshm.readers.channels import Selection
from pyshm.readers.formats import open_source, refusing_damage
from pyshm.readers.stretches import GapError
from pyshm.record import Record


def read(
    path: FilePath,
    fs: float | None = None,
    channels: Selection = None,
    unit: str | None = None,
    time_unit: str | float | None = None,
    sheet: str | None = None,
) -> Record:
    """Read a file, or a phone app's folder or zip. Accelerations come out in m/s^2.

    Args:
        fs: The sampling rate in Hz, for a file that has none. A file's own rate is believed over it, and
            must agree with it within 5%.
        channels: Names, or positions from 0. By default, the accelerometer's columns.
        unit: For a file that states none: "g", "m/s^2", or the size of a count, such as "0.061 mg".
        time_unit: "s", "ms", "us", "ns" or the seconds in a tick, for a time column that states none.
        sheet: Which sheet of a workbook, table of a zip or folder, TDMS group or MAT variable.

    Raises:
        GapError: Samples are missing. Its `stretches` are the unbroken parts.
        RecordError: The file is no record, or is ambiguous.
    """
    options = Options(fs if fs is None else check_rate(fs), channels, unit, time_unit)
    with naming(path), refusing_damage(), np.errstate(all="ignore"):
        source = open_source(Path(path), sheet)
        return adapt(source, options) if isinstance(source, Record) else assemble(source, options).whole()


def read_stretches(
    path: FilePath,
    fs: float | None = None,
    channels: Selection = None,
    unit: str | None = None,
    time_unit: str | float | None = None,
    sheet: str | None = None,
) -> list[Record]:
    """Like `read`, but gives the unbroken stretches between any gaps, each with its own rate and start."""
    try:
        return [read(path, fs, channels, unit, time_unit, sheet)]
    except GapError as gaps:
        with naming(path):
            if not gaps.stretches:
                raise RecordError("samples are missing throughout, and no unbroken stretch is left") from None
        return gaps.stretches


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name at the head of any refusal."""
    try:
        yield
    except RecordError as error:
        error.args = (f"{path}: {error}",)
        raise
