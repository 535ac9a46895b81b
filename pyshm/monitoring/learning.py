"""`pyshm baseline`: from files of a healthy bridge to a saved model."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.files import FilePath
from pyshm.model.monitor import MonitorModel
from pyshm.model.monitor_results import Floats, Measurements
from pyshm.model.storage import export
from pyshm.monitoring.baseline import Baseline
from pyshm.monitoring.intake import time_order
from pyshm.monitoring.monitor import Monitor
from pyshm.monitoring.sources import LeftOut, in_time_order, list_sources
from pyshm.readers.table import is_table, read_table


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
        records = in_time_order(list_sources(data, reading), jobs, scheduler)
        names, times = [str(s.path) for s in records.sources], [s.time for s in records.sources]
        temperatures = np.array([source.temperature for source in records.sources])
        fitted = Monitor(records.fs).fit(records, temperatures, jobs=jobs, scheduler=scheduler)
    export(fitted, output)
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
