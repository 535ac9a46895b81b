"""Records and table rows, measured and given their keys, so that each counts as evidence once.

Workers and the logger import this module, so it needs NumPy alone.
"""

import json
import math
import time as clock
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyshm.dataset.days import as_moment
from pyshm.dataset.identity import digest
from pyshm.dataset.table import Entry
from pyshm.errors import RecordError
from pyshm.files import JOURNAL, FilePath
from pyshm.model.monitor_inputs import as_table
from pyshm.model.monitor_model import Assessment, MonitorModel, MonitorState, Tracker
from pyshm.readers.dates import posix
from pyshm.record import Flags, Record
from pyshm.results import Measurements

if TYPE_CHECKING:
    from pyshm.readers.table import FrequencyTable


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuredEntry(Entry):
    """Ready to be judged, and without its samples. `measured` has one row."""

    measured: Measurements
    content: bytes = b""  # the digest of its values, by which a baseline knows it
    key: bytes = b""  # by which a monitor knows it: of the content, and a record's rate or a row's turn
    former_key: bytes | None = None  # by which version 2 of the state file knew a window of a text file
    written: float = field(default_factory=clock.time)  # when its file was, in POSIX seconds

    @property
    def recorded(self) -> float:
        return posix(self.time) if self.time else self.written


def conditions_of(entries: Sequence[Entry], names: Iterable[str] | None = None) -> dict[str, list[float]]:
    """A column for each name, or for every condition that is a number. NaN is unknown."""
    if names is None:
        names = {
            name: 0 for entry in entries for name, x in entry.conditions.items() if not isinstance(x, str)
        }
    columns = {name: [entry.conditions.get(name, math.nan) for entry in entries] for name in names}
    return {name: [math.nan if isinstance(x, str) else x for x in values] for name, values in columns.items()}


def judge_entries(
    model: MonitorModel,
    entries: Sequence[MeasuredEntry],
    state: MonitorState | None = None,
    dated: bool = True,
) -> Assessment:
    return model.judge(
        Measurements.joined([entry.measured for entry in entries]),
        [entry.temperature for entry in entries],
        state,
        times=[entry.time for entry in entries] if dated else None,
        conditions=conditions_of(entries, model.notes.conditions),
    )


def measure_record(model: MonitorModel, record: Record) -> Measurements:
    """A faulty sensor gives a reason. A record that does not suit the model raises ValueError."""
    if model.sensor is None:
        raise ValueError("this model was fitted to a table of frequencies, and cannot read records")
    return model.measure([record], any_rate=True)


def unmeasured(model: MonitorModel, reason: str) -> Measurements:
    unknown = np.full((1, len(model.frequencies)), np.nan)
    return Measurements(unknown, unknown, np.full((1, *model.shapes.shape), np.nan), (reason,))


def is_dead(record: Record) -> bool:
    return not (np.fmax.reduce(record.data, axis=1) > np.fmin.reduce(record.data, axis=1)).any()


def record_entry(entry: Entry, measured: Measurements) -> MeasuredEntry:
    """A record is known by its rate and all of its samples, whatever its file is called.

    A dead sensor's records are all alike, yet each must count towards a run of abstentions, so they are
    known by their names and times too.
    """
    record, rate = entry.source, f"{entry.source.fs:.3g}"
    occasion = (entry.name, entry.time and posix(entry.time)) if measured.reasons[0] else ()
    # Of joined nodes, the first alone: the others are interpolated anew whenever their files grow.
    samples = entry.identity if isinstance(entry.identity, np.ndarray) else record.data
    content = digest(samples, *(occasion if occasion and is_dead(record) else ()))
    former = digest(digest(entry.identity, *occasion), rate) if isinstance(entry.identity, tuple) else None
    time = entry.time or (as_moment(str(entry.day)) if entry.day and entry.day.dated else None)
    bare = replace(entry, source=None, identity=None, time=time)
    known = {each.name: getattr(bare, each.name) for each in fields(Entry)}
    return MeasuredEntry(
        **known, measured=measured, content=content, key=digest(content, rate), former_key=former
    )


def check_columns(model: MonitorModel, table: "FrequencyTable", path: FilePath) -> None:
    if len(table.names) != len(model.notes.followed):
        raise ValueError(
            f"the model was fitted to {len(model.notes.followed)} mode(s), and {path} has "
            f"{len(table.names)}: {', '.join(table.names)}; give the same columns as in the baseline"
        )


def row_entries(rows: "FrequencyTable", written: float = 0.0) -> list[MeasuredEntry]:
    """A row is known by its values, its time, and how many equal rows its table holds before it."""
    entries, earlier = [], Counter[bytes]()
    conditions = {name: values.tolist() for name, values in rows.conditions.items()}
    table, values = as_table(rows.frequencies), np.nan_to_num(rows.frequencies)
    for row, time in enumerate(rows.times or [None] * len(values)):
        content, at = digest(values[row], time and posix(time)), slice(row, row + 1)
        earlier[content] += 1
        entries.append(
            MeasuredEntry(
                f"row {row + 1}",
                time=time,
                temperature=math.nan if rows.temperatures is None else float(rows.temperatures[row]),
                conditions={name: column[row] for name, column in conditions.items()},
                measured=Measurements(
                    table.frequencies[at],
                    table.uncertainty[at],
                    table.shapes[at],
                    ("",),
                    damping=table.damping[at],
                ),
                content=content,
                key=digest(content, earlier[content]),
                written=written,
            )
        )
    return entries


def rejected_entries(model: MonitorModel, folder: Path, after: float) -> list[MeasuredEntry]:
    """The events that a logger in `folder` has rejected since `after`, in POSIX seconds."""
    results, entries = folder / JOURNAL, []
    if not results.is_file():
        return []
    with results.open("rb") as file:
        for line in filter(lambda line: b'"rejected"' in line, file):
            with suppress(ValueError, KeyError, TypeError, AttributeError):  # torn, undated, or another's
                fields = json.loads(line)
                name, reason = fields["time"], fields["rejected"]
                time = datetime.fromisoformat(name.replace("Z", "+00:00"))
                if reason and posix(time) > after + 1:
                    measured, key = unmeasured(model, str(reason)), digest(posix(time), reason)
                    entries.append(MeasuredEntry(name, time=time, measured=measured, key=key))
    return entries


def usable_rows(measured: Measurements) -> Flags:
    seen = np.isfinite(measured.frequencies + measured.uncertainty)
    return np.array([not reason for reason in measured.reasons]) & (2 * seen.sum(axis=1) >= seen.shape[1])


def measure_row(tracker: Tracker, record: Any) -> Measurements:
    measured = tracker.measure([record])
    if not usable_rows(measured)[0]:
        raise RecordError(measured.reasons[0] or "too few of the modes were seen")
    return measured
