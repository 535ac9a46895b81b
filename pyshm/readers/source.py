"""What each format's reader hands on: columns as the file has them, within the limits on size."""

from dataclasses import dataclass, field
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError, refusing_damage
from pyshm.readers.headers import is_acceleration, is_other_sensor, split_unit

MAX_FILE_BYTES = 2_000_000_000  # also for one file of a zip, unpacked
MAX_ZIP_BYTES = 5_000_000_000  # all of its tables, unpacked
MAX_WORKBOOK_BYTES = 500_000_000  # unpacked
MAX_LVM_BYTES = MAX_JSON_BYTES = 500_000_000
MAX_TRACK_BYTES = 1_000_000_000
MAX_SHEET_BYTES = 100_000_000  # a listing, a frequency table or a map
MAX_LINE_BYTES = 50_000_000
MAX_VALUES = 250_000_000
MAX_COLUMNS = 1024

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

NO_NUMBERS, OTHER_SENSOR = "it holds no numbers", "it is another sensor's"

_MOST_PACKED = 50  # no measured samples compress this well


@dataclass(eq=False)
class Column:
    values: NDArray[Any]  # NaN where a cell is blank or unreadable; may be converted in place
    name: str = ""
    unit: str | None = None
    fs: float | None = None  # as stated
    fs_rounding: float = 0.0  # how far the stated rate may be off, relative to it
    stamped: bool = False  # the values are seconds, made from dates or times of day
    origin: datetime | None = None  # the moment of a stamped column's zero
    delay: float = 0.0  # seconds from the source's start to the first value
    times: NDArray[np.float64] | None = None  # in seconds from that start, if the column has its own
    left_out: str = ""  # why it is no channel, unless it is asked for


@dataclass
class Source:
    columns: list[Column]
    start: datetime | None = None  # of the first row
    # An instrument saves the channels that its user chose; a table may hold anything beside them.
    only_channels: bool = False
    unit: str | None = None  # of the accelerations whose columns state none
    has_siblings: bool = False  # it is one of several tables in a folder, zip or workbook
    # Each reading of the clock at which recording began or resumed, with the moment that this was.
    resumptions: list[tuple[float, datetime]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the names of columns that were not read, and why


def check_bytes(size: int, limit: int = MAX_FILE_BYTES, what: str = "the file") -> None:
    if size > limit:
        raise RecordError(
            f"{what} holds {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB; split it"
        )


def check_unpacked(size: int, path: Path) -> None:
    """For arrays whose values cannot be counted before they are unpacked. Each takes a byte or more."""
    limit = min(max(MAX_VALUES, _MOST_PACKED * path.stat().st_size), MAX_FILE_BYTES)
    check_bytes(size, limit, "unpacked, the file")


def check_values(count: int) -> None:
    if count > MAX_VALUES:
        raise RecordError(f"the file holds more than the limit of {MAX_VALUES:,} values; split it")


def is_workbook(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        head = file.read(4)
    if head == b"PK\x03\x04":
        from zipfile import ZipFile

        with refusing_damage(), ZipFile(path) as archive:
            return bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))
    return head == b"\xd0\xcf\x11\xe0"


def timed_column(values: NDArray[Any], name: str, zone: tzinfo | None = None) -> Column:
    """A column of NumPy's dates or durations."""
    second = np.timedelta64(1, "s")
    if values.dtype.kind == "m":
        return Column(values / second, name, "s")
    origin = values[0].astype("datetime64[us]").item().replace(tzinfo=zone)
    return Column((values - values[0]) / second, name, "s", stamped=True, origin=origin)


def timed_series(series: Any, name: str) -> Column:
    """Likewise of pandas', which gives times that have a zone in UTC."""
    zone = timezone.utc if getattr(series.dtype, "tz", None) else None
    return timed_column(series.to_numpy(f"{series.dtype.kind}8[ns]"), name, zone)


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
