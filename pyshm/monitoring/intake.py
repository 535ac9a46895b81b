"""Records and table rows, measured and given an identity, so that each counts as evidence once."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

import numpy as np

from pyshm.errors import RecordError
from pyshm.model.monitor import MonitorModel
from pyshm.model.monitor_results import Floats, Measurements
from pyshm.record import Record
from pyshm.signal.resampling import to_rate
from pyshm.signal.screening import screen


@dataclass(frozen=True)
class Entry:
    """One record, ready to be judged. `measured` has one row."""

    key: bytes
    name: str
    time: datetime | None
    temperature: float
    measured: Measurements
    stamp: bytes | None = None  # of the file, so that a later run need not read it again


def digest(*parts: object) -> bytes:
    """Of arrays by their values, and of anything else by its `repr`."""
    found = hashlib.sha256()
    for part in parts:
        found.update(part.astype("<f4").tobytes() if isinstance(part, np.ndarray) else ascii(part).encode())
    return found.digest()[:16]


def screen_if_resampled(record: Record, resampled: Record) -> None:
    """Resampling smooths over clipping, which the model would then miss."""
    if resampled.data is not record.data:
        screen(record.data)


def measure_record(model: MonitorModel, record: Record) -> Measurements:
    """A faulty sensor gives a reason. A record that does not suit the model raises ValueError."""
    if model.sensor is None:
        raise ValueError("this model was fitted to a table of frequencies, and cannot read records")
    resampled = to_rate(record, model.sensor.fs, model.band)
    measured = model.measure([resampled])
    if not measured.reasons[0]:
        try:
            screen_if_resampled(record, resampled)
        except RecordError as fault:
            return unmeasured(model, str(fault))
    return measured


def unmeasured(model: MonitorModel, reason: str) -> Measurements:
    unknown = np.full((1, len(model.frequencies)), np.nan)
    return Measurements(unknown, unknown, np.full((1, *model.shapes.shape), np.nan), (reason,))


def record_entry(
    record: Record, measured: Measurements, name: str, time: datetime | None, temperature: float | None
) -> Entry:
    """A record is known by its samples, whatever its file is called.

    A dead sensor's records are all alike, yet each must count towards a run of abstentions, so a record
    that could not be measured is known by its name and time too.
    """
    time = time or record.start
    key = digest(record.data, name, _seconds(time)) if measured.reasons[0] else digest(record.data)
    return Entry(key, name, time, math.nan if temperature is None else float(temperature), measured)


def row_entries(
    model: MonitorModel, frequencies: Floats, times: Sequence[datetime | None], temperatures: Sequence[float]
) -> list[Entry]:
    """A row is known by its values, its time, and how many equal rows its table holds before it."""
    entries, earlier = [], Counter[bytes]()
    for number, (row, time, temperature) in enumerate(zip(frequencies, times, temperatures, strict=True), 1):
        content = digest(np.nan_to_num(row), _seconds(time))
        earlier[content] += 1
        key = digest(content, earlier[content])
        entries.append(Entry(key, f"row {number}", time, temperature, model.measure(row[None])))
    return entries


def time_order(times: Sequence[datetime | None]) -> list[int]:
    """Indices from the earliest to the latest. An item with no time stays after the one before it."""
    seconds, last = [], -math.inf
    for time in times:
        known = _seconds(time)
        last = last if known is None else known
        seconds.append(last)
    return sorted(range(len(times)), key=seconds.__getitem__)


def _seconds(time: datetime | None) -> float | None:
    """A time without a zone is read as UTC, so that the order does not depend on the computer's zone."""
    return None if time is None else time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()
