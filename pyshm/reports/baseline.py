"""The report of `pyshm baseline`."""

import math
from typing import NamedTuple

import numpy as np

from pyshm._native.history import RULED_OUT
from pyshm.files import FilePath
from pyshm.monitoring.learning import BaselineRun
from pyshm.plots import baseline
from pyshm.reports.page import Verdict, counted, write_page

_SAME_MODE = 0.03  # between a frequency that is followed and the one that was identified, as a share


class _BaselineRow(NamedTuple):
    """All but the frequency are shares, and NaN where unknown."""

    frequency: float
    damping: float
    seen: float
    scatter: float
    smallest_fall: float


def report_baseline(path: FilePath, result: BaselineRun, title: str = "", data: FilePath = "") -> None:
    """Write the page for a result of `learn_baseline`. `title` names the bridge, and `data` the source."""
    model = result.model
    seen = np.isfinite(result.measured.frequencies).mean(axis=0)
    columns = model.frequencies, _damping(result), seen, model.scatter, model.smallest_falls
    write_page(
        path,
        "baseline.html.jinja",
        title=title,
        data=data,
        result=result,
        baseline=baseline,
        verdict=_verdict(result),
        modes=[_BaselineRow(*row) for row in np.column_stack(columns).tolist()],
        percent=lambda value, digits=2: (
            f"{value:.{digits}%}" if math.isfinite(value) else "none" if value > 0 else ""
        ),
        times=sorted(f"{time:%Y-%m-%d %H:%M}" for time in result.times if time),
        learned_temperatures=model.describe()["temperature_range"],
        left_out=result.left_out,
    )


def _damping(result: BaselineRun) -> list[float]:
    """The identified damping is the better estimate; the tracker's stands in for a mode that was named."""
    damping = result.model.damping.tolist()
    if found := result.identified:
        for mode, frequency in enumerate(result.model.frequencies):
            gaps = abs(found.frequencies / frequency - 1)
            if gaps.min() < _SAME_MODE:
                damping[mode] = found.damping[gaps.argmin()]
    return damping


def _verdict(result: BaselineRun) -> Verdict:
    fall = result.model.smallest_change
    learned = f"{counted(len(result.model.frequencies), 'mode')}, from {counted(len(result.names), 'record')}"
    if fall <= RULED_OUT:
        return Verdict(
            "neutral",
            f"This baseline can confirm a fall of {fall:.2%} in frequency",
            f"It follows {learned}.",
        )
    return Verdict(
        "warning",
        f"This baseline cannot rule out a fall of {RULED_OUT:.0%} in frequency",
        f"It follows {learned}. Give it more records, longer ones, or temperatures.",
    )
