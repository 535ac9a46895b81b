"""The paper's chain on files: `pyshm baseline --recipe paper`, and `pyshm monitor` with its model."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.dataset.period import Moment, Period
from pyshm.dataset.recordings import Windowing, map_windows, recordings
from pyshm.dataset.table import Entry
from pyshm.dataset.weather import with_weather
from pyshm.files import FilePath
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.sensor import Sensor
from pyshm.model.storage import export, load_file
from pyshm.monitoring.baseline_files import BaselineFiles
from pyshm.monitoring.learning import check_paths
from pyshm.monitoring.paper.chain import PaperChain, PaperIndices, PaperLocation, extremes
from pyshm.readers.listing import read_listing
from pyshm.readers.table import is_table
from pyshm.record import Record
from pyshm.results import Brief, LeftOut
from pyshm.signal.resampling import to_rate

NO_VERDICT = "DI is positive about as often on a healthy bridge, so it sets no alarm and rules nothing out"


@dataclass(frozen=True, eq=False)
class PaperBaseline(Brief):
    path: Path
    chain: PaperChain
    names: tuple[str, ...]  # of the records that were kept, the coldest first
    left_out: tuple[LeftOut, ...]


@dataclass(frozen=True, eq=False)
class PaperRun(PaperIndices):
    """The records in order of time."""

    names: tuple[str, ...]
    times: tuple[datetime | None, ...]
    location: PaperLocation | None
    left_out: tuple[LeftOut, ...]

    def _columns(self) -> dict[str, Any]:
        return {"name": self.names, "time": self.times, **super()._columns()}


def learn_paper(
    data: FilePath,
    output: FilePath,
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    window: float | None = None,
    join: bool = True,
    weather: FilePath | None = None,
    since: Moment = None,
    until: Moment = None,
    **reading: Any,
) -> PaperBaseline:
    """Keep the coldest and warmest records: by their temperatures if all have one, or else by frequency."""
    check_paths(data, output, weather)
    _refuse_table(data)
    period = Period.of(since, until)
    files = BaselineFiles(read_listing(data), reading, period, None, window, join, jobs, scheduler, fewest=2)
    sensor = Counter(Sensor.from_record(record, files.fs) for record in files.sample).most_common(1)[0][0]
    chain = PaperChain(files.fs).expect(sensor)
    rows, pitches, left_out = files.map(partial(_at_rate, chain.pitch, chain.fs))
    _check_enough(rows, left_out, "the paper's baseline needs cold and warm weather")
    temperatures = np.array([row.temperature for row in with_weather(rows, weather)])
    kept = [rows[at] for at in extremes(-np.array(pitches) if np.isnan(temperatures).any() else temperatures)]
    by_path = {recording.path: recording for recording in files.recordings}
    windows = [next(w for w in files.read(by_path[row.path])[0] if w.name == row.name) for row in kept]
    chain.fit([to_rate(window.source, chain.fs) for window in windows], np.arange(len(kept)))
    export(ModelFile.pack(ModelKind.PAPER, chain.file.sections() | files.layout.sections()), output)
    return PaperBaseline(Path(output), chain, tuple(row.name for row in kept), tuple(left_out))


def run_paper(
    model: FilePath,
    data: FilePath,
    spans: Sequence[float] | None = None,
    sensors: Sequence[float | None] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> PaperRun:
    """All of `data`, as one stream. Nothing is kept from run to run."""
    chain = PaperChain.load(model)
    _refuse_table(data)
    if (spans is None) != (sensors is None):
        raise ValueError("locating needs both the spans and the sensors' positions")
    layout = Windowing.from_sections(load_file(model).sections())
    found, unused = recordings(read_listing(data), reading, layout, jobs, scheduler)
    rows, values, left_out = map_windows(partial(_at_rate, chain.intervals, chain.fs), found, jobs, scheduler)
    _check_enough(rows, left_out, "the paper's chain compares each record with the one before")
    intervals, converged = zip(*values, strict=True)
    indices = chain.indices(list(np.concatenate(intervals, axis=1)))
    location = PaperLocation.of([each.di for each in indices], spans, sensors) if spans and sensors else None
    return PaperRun(
        **vars(chain.summary(indices, np.array(converged))),
        names=tuple(row.name for row in rows),
        times=tuple(row.time for row in rows),
        location=location,
        left_out=(*unused, *left_out),
    )


def _refuse_table(data: FilePath) -> None:
    if is_table(data):
        raise ValueError(f"{data} is a table of frequencies, and the paper's chain needs the records")


def _at_rate(work: Callable[[Record], Any], fs: float, window: Entry) -> Any:
    return work(to_rate(window.source, fs))


def _check_enough(rows: list[Entry], left_out: list[LeftOut], need: str) -> None:
    if len(rows) < 2:
        raise ValueError(f"{need}, so give two or more records" + (f"; {left_out[0]}" if left_out else ""))
