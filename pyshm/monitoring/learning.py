"""`pyshm baseline`: from files of a healthy bridge to a saved model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

from pyshm.dataset.period import Moment, Period
from pyshm.dataset.recordings import Windowing
from pyshm.dataset.table import Entry, in_time_order
from pyshm.dataset.weather import with_weather
from pyshm.errors import RecordError
from pyshm.files import FilePath, locked, require_distinct
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.monitor_model import MonitorModel, Tracker
from pyshm.model.storage import export, load
from pyshm.monitoring.baseline_files import BaselineFiles
from pyshm.monitoring.baseline_rows import pack_rows, unpack_rows
from pyshm.monitoring.detector import FEWEST_RECORDS, check_enough
from pyshm.monitoring.estimators import Band, choose_tracker
from pyshm.monitoring.fitting import Known, fit_baseline
from pyshm.monitoring.intake import (
    MeasuredEntry,
    check_columns,
    conditions_of,
    judge_entries,
    measure_row,
    record_entry,
    row_entries,
)
from pyshm.monitoring.repeats import repeated_rows
from pyshm.readers.listing import read_listing
from pyshm.readers.table import is_table, read_table
from pyshm.record import Floats, Record
from pyshm.results import LeftOut, Measurements, Modes, Tabular
from pyshm.signal.resampling import to_rate

_LATEST = 10  # of the records that extend a baseline, which stand for the bridge at their end


@dataclass(frozen=True, eq=False)
class BaselineRun(Tabular):
    """`names`, `times`, `temperatures` and `measured` describe the records that were used, in order."""

    path: Path
    model: MonitorModel
    names: tuple[str, ...]
    times: tuple[datetime | None, ...]
    temperatures: Floats  # NaN where unknown
    measured: Measurements
    left_out: tuple[LeftOut, ...]
    layout: Windowing
    earlier: int  # records that came from the model that was extended
    identified: Modes | None  # all that the sample shows; None for a table or an extension
    unfollowed: dict[float, str]  # why, by frequency
    sample: tuple[Record, ...]
    conditions: dict[str, Floats]  # all that were given; `model.notes.conditions` names those that act

    def _columns(self) -> Mapping[str, Any]:
        known = {"name": self.names, "time": self.times, "temperature": self.temperatures}
        modes = {name: getattr(self.measured, name) for name in ("frequencies", "uncertainty", "damping")}
        return {**known, **modes, **self.conditions}


@dataclass(frozen=True)
class _BaselineData:
    """What DATA holds."""

    entries: list[MeasuredEntry]
    left_out: list[LeftOut] = field(default_factory=list)
    tracker: Tracker | None = None
    layout: Windowing = field(default_factory=Windowing)
    identified: Modes | None = None
    unfollowed: dict[float, str] = field(default_factory=dict)
    sample: Sequence[Record] = ()
    samples: int = 0  # in the usual record


def learn_baseline(
    data: FilePath,
    output: FilePath,
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    modes: Sequence[float] | None = None,
    band: Band = None,
    stream: bool = False,
    window: float | None = None,
    join: bool = True,
    weather: FilePath | None = None,
    since: Moment = None,
    until: Moment = None,
    extend: FilePath | None = None,
    inspected: bool = False,
    **reading: Any,
) -> BaselineRun:
    """Fit to a folder or listing of records, or to a table of frequencies. `reading` goes to `pyshm.read`.

    The keywords are the options of `pyshm baseline`; see docs/modes.md.
    """
    check_paths(data, output, weather)
    period, table = Period.of(since, until), is_table(data)
    if (table or extend) and (stream or not (modes is None and band is None and window is None)):
        fixed = "a table's columns are its modes" if table else "an extended model keeps its own"
        raise ValueError(f"leave out modes, band, stream and window: {fixed}")
    with locked(output):  # from before the old model is read, or a second run would lose this one's records
        old = None if extend is None else _extended_model(extend, table)
        earlier = unpack_rows(old.file) if old else []
        if table:
            found, unlisted = _BaselineData(_table_entries(data, period, old)), []
        else:
            listing = read_listing(data)
            layout = Windowing.from_sections(old.file.sections()) if old else None
            unlisted = [LeftOut(str(path), "it is not listed, or is no record") for path in listing.unlisted]
            files = BaselineFiles(listing, reading, period, layout, window, join, jobs, scheduler)
            found = _read_files(files, old.tracker if old else None, modes, band, stream)
        entries, copies = _without_copies(with_weather(in_time_order(found.entries), weather))
        check_enough(len(entries), [item.reason for item in found.left_out], 1 if old else FEWEST_RECORDS)
        found.left_out.extend(copies + unlisted)
        if old:
            entries = _new_entries(entries, earlier)
            if not inspected:
                _check_sound(entries, old)
        return _fit_and_save(in_time_order(earlier + entries), found, Path(output), old, earlier)


def check_paths(data: FilePath, output: FilePath, weather: FilePath | None) -> None:
    """Before the long work starts."""
    if not Path(output).absolute().parent.is_dir():
        raise ValueError(f"the folder of {output} does not exist; create it first")
    require_distinct([output], [data, weather])
    with_weather([], weather)


def _extended_model(path: FilePath, table: bool) -> MonitorModel:
    model = load(path)
    if not isinstance(model, MonitorModel):
        raise ValueError(f"{path} classifies vehicle passes; extend a model from pyshm baseline")
    if table != (model.sensor is None):
        kind = "records" if model.sensor else "a table of frequencies"
        raise ValueError(f"{path} was fitted to {kind}; extend it with the same")
    return model


def _table_entries(data: FilePath, period: Period, old: MonitorModel | None) -> list[MeasuredEntry]:
    table = read_table(data)
    if old:
        check_columns(old, table, data)
    if period and not table.times:
        raise RecordError(f"{data} has no dates to choose its rows by; add a time column")
    entries = row_entries(table)
    return [entry for entry in entries if not period or (entry.time and entry.time in period)]


def _read_files(
    files: BaselineFiles, tracker: Tracker | None, modes: Sequence[float] | None, band: Band, stream: bool
) -> _BaselineData:
    identified, unfollowed = None, dict[float, str]()
    samples = round(median_low(record.duration for record in files.sample) * files.fs)
    if tracker is None:
        if files.layout.window is None:
            check_enough(len(files.recordings))
        tracker, identified, unfollowed, _ = choose_tracker(files.sample, files.fs, modes, band, stream)
    _, entries, left_out = files.map(partial(_measured, tracker))
    return _BaselineData(
        entries, left_out, tracker, files.layout, identified, unfollowed, files.sample, samples
    )


def _measured(tracker: Tracker, window: Entry) -> MeasuredEntry:
    return record_entry(window, measure_row(tracker, to_rate(window.source, tracker.sensor.fs)))


def _without_copies(entries: list[MeasuredEntry]) -> tuple[list[MeasuredEntry], list[LeftOut]]:
    firsts = {entry.key: entry for entry in reversed(entries)}
    copies = [entry for entry in entries if firsts[entry.key] is not entry]
    left_out = [LeftOut(entry.name, f"it is a copy of {firsts[entry.key].name}") for entry in copies]
    return [entry for entry in entries if firsts[entry.key] is entry], left_out


def _new_entries(entries: list[MeasuredEntry], earlier: list[MeasuredEntry]) -> list[MeasuredEntry]:
    contents = {entry.content for entry in earlier}
    known = [entry.content in contents for entry in entries]
    if not (entries[0].measured.shapes.size or any(entry.time for entry in entries)):
        tables = (np.vstack([entry.measured.frequencies for entry in rows]) for rows in (earlier, entries))
        known = repeated_rows(*tables).tolist()
    if all(known):
        raise ValueError("every one of these records is in the baseline already")
    return [entry for entry, old in zip(entries, known, strict=True) if not old]


def _check_sound(new: list[MeasuredEntry], old: MonitorModel) -> None:
    """No change may be learnt as healthy, unasked. Damage lasts, so the latest records matter most.

    A history reaches into weather that the baseline lacks, but there it could pass a slight crack.
    """
    remedy = "have the bridge inspected, and add them with --inspected only if it is sound"
    result = judge_entries(old, new)
    if result.alarm.any():
        at = new[result.alarm.argmax()].name
        raise ValueError(f"the new records raise the model's alarm, at {at}; {remedy}")
    alone = judge_entries(old, new, dated=False)
    vouched = (result.status == "unchanged") & alone.judged
    if min(vouched.mean(), vouched[-_LATEST:].mean()) <= 0.5:
        reasons = (own or why for own, why in zip(alone.reasons, result.status_reasons, strict=True))
        ((reason, _),) = Counter(filter(None, reasons)).most_common(1)
        raise ValueError(
            f"the model vouches for only {vouched.sum()} of the {len(new)} new records, and for "
            f"{vouched[-_LATEST:].sum()} of the last {len(vouched[-_LATEST:])} ({reason}); {remedy}"
        )


def _fit_and_save(
    entries: list[MeasuredEntry],
    found: _BaselineData,
    output: Path,
    old: MonitorModel | None,
    earlier: list[MeasuredEntry],
) -> BaselineRun:
    measured = Measurements.joined([entry.measured for entry in entries])
    temperatures, times = [entry.temperature for entry in entries], [entry.time for entry in entries]
    known = Known.of(len(entries), temperatures, times, conditions_of(entries))
    fitted = fit_baseline(measured, known, found.tracker, (old and old.notes.samples) or found.samples, old)
    sections = fitted.model.file.sections() | found.layout.sections() | pack_rows(entries, measured)
    model = MonitorModel(ModelFile.pack(ModelKind.MONITOR, sections))
    export(model, output)
    rows = [row for row in range(len(entries)) if row not in fitted.left_out]
    used = [entries[row] for row in rows]
    return BaselineRun(
        output,
        model,
        tuple(entry.name for entry in used),
        tuple(entry.time for entry in used),
        np.array([entry.temperature for entry in used]),
        fitted.baseline,
        (*found.left_out, *(LeftOut(entries[row].name, reason) for row, reason in fitted.left_out.items())),
        found.layout,
        len(set(used) & set(earlier)),
        found.identified,
        found.unfollowed | dict(fitted.dropped.values()),
        tuple(found.sample),
        known.rows(rows).conditions,
    )
