"""`pyshm baseline`: from files of a healthy bridge to a saved model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

from pyshm.archive import Failure, map_files
from pyshm.errors import RecordError
from pyshm.files import FilePath, write_atomically
from pyshm.model.monitor import MonitorModel
from pyshm.model.monitor_results import Floats, Measurements
from pyshm.monitoring.baseline import Baseline
from pyshm.monitoring.intake import screen_if_resampled, time_order
from pyshm.monitoring.monitor import Monitor
from pyshm.monitoring.sources import LeftOut, Source, list_sources
from pyshm.readers.table import is_table, read_table
from pyshm.record import Record
from pyshm.signal.resampling import to_rate

_PROBES = 9  # files that are read first, for the rate and the order


@dataclass(frozen=True, eq=False)
class BaselineRun:
    """`names`, `times`, `temperatures` and `measured` describe the records that were used, in order."""

    path: Path
    model: MonitorModel
    names: tuple[str, ...]
    times: tuple[datetime | None, ...]
    temperatures: Floats  # NaN where unknown
    measured: Measurements
    left_out: tuple[LeftOut, ...]


def learn_baseline(
    data: FilePath, output: FilePath, jobs: int | None = None, scheduler: str | None = None, **reading: Any
) -> BaselineRun:
    """Fit to a folder or listing of records, or to a table of frequencies. `reading` goes to `pyshm.read`."""
    if not Path(output).absolute().parent.is_dir():
        raise ValueError(f"the folder of {output} does not exist; create it first")
    if Path(output).resolve() == Path(data).resolve():
        raise ValueError(f"the model would overwrite {data}; give it a name of its own")
    fitted: Baseline | Monitor
    if is_table(data):
        table = read_table(data)
        given_times = table.times or (None,) * len(table.frequencies)
        order = time_order(given_times)
        names, times = [f"row {row + 1}" for row in order], [given_times[row] for row in order]
        temperatures = (
            np.full(len(order), np.nan) if table.temperatures is None else table.temperatures[order]
        )
        fitted = Baseline().fit(table.frequencies[order], temperatures)
    else:
        records = _in_time_order(list_sources(data, reading), jobs, scheduler)
        names, times = [str(s.path) for s in records.sources], [s.time for s in records.sources]
        temperatures = np.array([source.temperature for source in records.sources])
        fitted = Monitor(records.fs).fit(records, temperatures, jobs=jobs, scheduler=scheduler)
    write_atomically(output, fitted.to_model().file.bytes)
    used = [row for row in range(len(names)) if row not in fitted.left_out_]
    return BaselineRun(
        Path(output),
        fitted.to_model(),
        tuple(names[row] for row in used),
        tuple(times[row] for row in used),
        temperatures[used],
        fitted.baseline_,
        tuple(LeftOut.of(names[row], reason) for row, reason in fitted.left_out_.items()),
    )


@dataclass(frozen=True)
class _RecordFiles(Sequence[Record]):
    """Reads each record when it is asked for, so that a baseline need not fit in memory."""

    sources: list[Source]
    fs: float

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Any:
        record = self.sources[index].read()
        resampled = to_rate(record, self.fs)
        screen_if_resampled(record, resampled)
        return resampled


def _in_time_order(sources: list[Source], jobs: int | None, scheduler: str | None) -> _RecordFiles:
    """At the files' usual rate. Only if their own clocks contradict their names are all read twice."""
    spread = sources[:: max(1, len(sources) // _PROBES)]
    outcomes = list(map_files(_rate_and_time, spread, jobs=1))
    probes = [found for found in outcomes if not isinstance(found, Failure)]
    if not probes:
        reason = next(found.message for found in outcomes if isinstance(found, Failure))
        raise RecordError(f"none of the {len(spread)} file(s) tried could be read: {reason}")
    rates, times = zip(*probes, strict=True)
    if time_order(times) != list(range(len(times))) and not all(source.time for source in sources):
        clocks = map_files(_rate_and_time, sources, jobs, scheduler, "ordering")
        sources = [
            source if isinstance(found, Failure) else replace(source, time=found[1])
            for source, found in zip(sources, clocks, strict=True)
        ]
    order = time_order([source.time for source in sources])
    return _RecordFiles([sources[row] for row in order], median_low(rates))


def _rate_and_time(source: Source) -> tuple[float, datetime | None]:
    record = source.read()
    return record.fs, source.time or record.start
