"""What each format's reader hands on: columns as the file has them, before any is chosen or converted."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from numpy.typing import NDArray


@dataclass(eq=False)
class Column:
    values: NDArray[Any]  # NaN where a cell is blank or unreadable; may be converted in place
    name: str = ""
    unit: str | None = None
    fs: float | None = None  # as stated
    fs_rounding: float = 0.0  # how far the stated rate may be off, relative to it
    stamped: bool = False  # the values are seconds, made from dates or times of day
    origin: datetime | None = None  # the moment of a stamped column's zero


@dataclass
class Source:
    columns: list[Column]
    start: datetime | None = None  # of the first row
    # An instrument saves the channels that its user chose; a table may hold anything beside them.
    only_channels: bool = False
    # Each reading of the clock at which recording began or resumed, with the moment that this was.
    resumptions: list[tuple[float, datetime]] = field(default_factory=list)
