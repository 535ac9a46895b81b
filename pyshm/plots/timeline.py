"""A monitor's results in one shape, whether they come from `assess` or from `pyshm monitor`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm.model.monitor import as_temperatures
from pyshm.model.monitor_results import Assessment, Flags, Floats
from pyshm.monitoring.state_file import Reading
from pyshm.monitoring.watching import MonitorRun

_SHARED = ("frequencies", "corrected", "evidence", "judged", "flagged", "alarm")


@dataclass(frozen=True, eq=False)
class Timeline:
    """Fields are named as in `Assessment`, with a value for each record."""

    x: NDArray[Any]  # times where all are known, and otherwise numbers from 1
    temperatures: Floats
    healthy: Floats  # Hz, for each mode
    threshold: float
    frequencies: Floats
    corrected: Floats
    evidence: Floats
    judged: Flags
    flagged: Flags
    alarm: Flags

    @property
    def dated(self) -> bool:
        return self.x.dtype.kind == "M"

    @classmethod
    def of(
        cls,
        result: Assessment | MonitorRun,
        times: Sequence[Any] | None = None,
        temperatures: ArrayLike | None = None,
    ) -> "Timeline":
        if isinstance(result, MonitorRun):
            readings = known_readings(result)
            if not readings:
                raise ValueError("there is no record to draw; the state is new, or was reset")
            columns = {name: np.array([getattr(item, name) for item in readings]) for name in _SHARED}
            times = [item.time for item in readings] if times is None else times
            temperatures = [item.temperature for item in readings] if temperatures is None else temperatures
            healthy, threshold = result.model.frequencies, result.model.threshold
        elif isinstance(result, Assessment):
            columns = {name: getattr(result, name) for name in _SHARED}
            healthy, threshold = np.fmax.reduce(result.corrected / np.exp(result.residuals)), result.threshold
        else:
            raise ValueError(f"give the result of the default monitor's assess, not {type(result).__name__}")
        count = len(columns["judged"])
        return cls(_axis(times, count), as_temperatures(temperatures, count), healthy, threshold, **columns)


def known_readings(run: MonitorRun) -> tuple[Reading, ...]:
    """The history, which is cut short, or the run's own readings where they reach further back."""
    return max(run.history, run.readings, key=len)


def _axis(times: Sequence[Any] | None, count: int) -> NDArray[Any]:
    if times is not None:
        if len(times) != count:
            raise ValueError(f"times must hold one value for each of {count} records, not {len(times)}")
        given = np.array(
            [time.replace(tzinfo=None) if isinstance(time, datetime) else time for time in times]
        )
        if given.dtype.kind in "fiu":
            raise ValueError("times must be dates or datetimes; leave them out to number the records")
        clock = given.astype("datetime64[s]")
        if not np.isnat(clock).any() and clock.min() < clock.max():
            return clock
    return np.arange(1, count + 1)
