"""`pyshm monitor`: judge new files against a model, and carry the evidence on in a state file."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyshm.dataset.period import Moment, Period
from pyshm.dataset.recordings import Recording, Windowing, recordings
from pyshm.dataset.table import in_time_order
from pyshm.dataset.weather import with_weather
from pyshm.files import EVENTS, FilePath, locked, require_distinct
from pyshm.model.monitor_model import Direction, MonitorModel
from pyshm.model.storage import load
from pyshm.monitoring.answers import Answer
from pyshm.monitoring.incoming import Incoming
from pyshm.monitoring.intake import MeasuredEntry, check_columns, rejected_entries, row_entries, unmeasured
from pyshm.monitoring.state_file import Reading, StateFile, default_state_path, measurements_of
from pyshm.monitoring.verdict import MAX_AGE, RECENT, conclude
from pyshm.readers.dates import DAY, posix
from pyshm.readers.listing import read_listing
from pyshm.readers.table import is_table, read_table
from pyshm.readers.weather import read_weather
from pyshm.results import LeftOut, Measurements, Status, Tabular

if TYPE_CHECKING:
    from pyshm.modal.location import Location
    from pyshm.modal.reference import Reference


_LOCATED_FROM = 20  # records; once there is an alarm, up to five times as many


@dataclass(frozen=True, eq=False)
class MonitorRun(Tabular):
    status: Status
    reason: str
    readings: tuple[Reading, ...]  # of this run's new records, in order of time
    history: tuple[Reading, ...]  # the latest 2,000 since the last reset, these included
    repeats: int  # records that had been counted before
    left_out: tuple[LeftOut, ...]  # files that could not be read, or do not suit the model
    location: Location | None  # if spans and sensors were given
    model: MonitorModel
    state_path: Path
    as_of: datetime | None  # the newest judged record's time, or its file's
    smallest_change: float  # the fall of a mode's frequency that "unchanged" rules out, as a share
    even_change: float  # and the fall of all modes together
    direction: Direction  # of a confirmed change
    faults: tuple[str, ...]  # of the instruments, that the latest records were judged in spite of

    def _columns(self) -> Mapping[str, Any]:
        """Of this run's new records."""
        names = [name for name in Reading.__annotations__ if name not in ("shapes", "recorded", "conditions")]
        return {name: np.array([getattr(reading, name) for reading in self.readings]) for name in names}


def watch(
    model_path: FilePath,
    data: FilePath | None,
    state: FilePath | None = None,
    reset: bool = False,
    spans: Sequence[float] | None = None,
    sensors: Sequence[float | None] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    weather: FilePath | None = None,
    max_age: float | None = None,
    *,
    as_of: Moment = None,
    events: FilePath | None = None,
    bridge: str | None = None,
    **reading: Any,
) -> MonitorRun:
    """Judge what is new in `data`; with None, only report the state. `reading` goes to `pyshm.read`.

    Args:
        weather: A table of temperatures by time.
        max_age: The days after which "unchanged" lapses without a newer record; by default, 7.
        as_of: Give the verdict as it stood at the end of this day. Later records wait for another run.
        events: A table of inspections, repairs and resurfacings; by default, events.csv in `data`.
        bridge: This bridge's name there, if it holds several; by default, the model's file name.
    """
    model = load(model_path)
    if not isinstance(model, MonitorModel):
        raise ValueError(f"{model_path} classifies vehicle passes; use pyshm predict, or pyshm baseline")
    # All that can be refused comes first, so that a mistyped command leaves the state as it was.
    reference = None if spans is None and sensors is None else _reference(model, spans, sensors)
    if max_age is not None and not max_age > 0:
        raise ValueError(f"max_age (--max-age) must be a positive number of days, not {max_age!r}")
    period = Period.of(None, as_of)
    rows, files, left_out = ([], [], []) if data is None else _find(model, data, reading, jobs, scheduler)
    state_path = default_state_path(model_path) if state is None else Path(state)
    require_distinct([state_path], [model_path, data, weather, events])
    if state is not None and data is None:
        state_path.stat()  # a mistyped name would show, or reset, an empty state
    station = None if weather is None else read_weather(weather)
    if events is None and data is not None and Path(data, EVENTS).is_file():
        events = Path(data, EVENTS)
    answers, refused = (None, []) if events is None else _answers(events, bridge, Path(model_path).stem)

    with locked(state_path), StateFile(state_path, model, reset) as state_file:
        if answers is not None:
            state_file.set_answers(answers)
        incoming = Incoming(state_file, period, left_out)
        incoming.take_rows(rows)
        incoming.take_files(files, jobs, scheduler)
        entries = with_weather(incoming.entries, station)
        if data is not None and files and files[0].path != Path(data):
            folder = Path(data) if Path(data).is_dir() else Path(data).parent
            last = max((each.recorded for each in state_file.history(1)), default=0)
            entries += filter(incoming.is_due, rejected_entries(model, folder, last))
        readings = state_file.add(in_time_order(entries), incoming.stamps, incoming.extents)
        history, answers = state_file.history(period=period), state_file.answers()
        if not (history or period) and state_file.alarm:
            raise ValueError(f"{state_path} is damaged; move it away to start afresh")
    location = None
    if reference and spans and sensors:
        from pyshm.modal.location import locate

        location = locate(reference, _since_the_change(history, model), spans, sensors)
    now = posix(period.stop) if period.stop else time.time()
    verdict = conclude(model, history, answers, incoming.failures[-RECENT:], now, max_age or MAX_AGE)
    return MonitorRun(
        readings=tuple(readings),
        history=tuple(history),
        repeats=incoming.repeats + len(entries) - len(readings),
        left_out=(*incoming.left_out, *refused),
        location=location,
        model=model,
        state_path=state_path,
        **verdict._asdict(),
    )


def _answers(path: FilePath, bridge: str | None, stem: str) -> tuple[list[Answer] | None, list[LeftOut]]:
    """This bridge's events, and the rows that cannot be used. None leaves those that are stored."""
    from pyshm.dataset.events import read_events

    Path(path).stat()
    events, refused = read_events([path])
    names = {event.bridge.casefold() for event in events} - {""}
    own = {(bridge or stem).casefold()} if bridge or len(names) > 1 else names
    if names and not names & own and not bridge:
        refused.append(LeftOut(str(path), f"it names several bridges, and none is {stem}; give --bridge"))
        return None, refused
    answers = [
        Answer(event.end * DAY, event.action) for event in events if event.bridge.casefold() in {"", *own}
    ]
    return answers if events or not refused else None, refused


def _reference(
    model: MonitorModel, spans: Sequence[float] | None, sensors: Sequence[float | None] | None
) -> Reference:
    from pyshm.modal.location import checked_geometry

    reference = model.reference()
    if spans is None or sensors is None:
        raise ValueError("locating needs both the spans and the sensors' positions")
    checked_geometry(spans, sensors, model.shapes.shape[1])
    return reference


def _find(
    model: MonitorModel, data: FilePath, reading: Mapping[str, Any], jobs: int | None, scheduler: str | None
) -> tuple[list[MeasuredEntry], list[Recording], list[LeftOut]]:
    """A table's rows or the files to read, and what is neither."""
    if model.sensor is not None:
        if is_table(data):
            raise ValueError(f"{data} is a table of frequencies, but this model was fitted to records")
        listing = read_listing(data)
        files, left_out = recordings(
            listing, reading, Windowing.from_sections(model.file.sections()), jobs, scheduler
        )
        reason = "it is not in the folder's listing, or its suffix is not a record's; list, rename or move it"
        return [], files, left_out + [LeftOut(str(path), reason) for path in listing.unlisted]
    Path(data).stat()  # a missing file is an error of its own
    if not is_table(data):
        raise ValueError(f"this model takes a table of frequencies headed f1, f2, ...; {data} is not one")
    table = read_table(data)
    check_columns(model, table, data)
    return row_entries(table, Path(data).stat().st_mtime), [], []


def _since_the_change(history: list[Reading], model: MonitorModel) -> Measurements:
    """The judged records since the bridge was last unchanged before the alarm; without one, the latest."""
    chosen = [reading for reading in history if reading.judged]
    if chosen and chosen[-1].status == "changed":
        calm = [row for row, reading in enumerate(chosen) if reading.status == "unchanged"]
        chosen = chosen[max(calm, default=-1) + 1 :][-5 * _LOCATED_FROM :]
    else:
        chosen = chosen[-_LOCATED_FROM:]
    return measurements_of(chosen) if chosen else unmeasured(model, "no record has been judged")
