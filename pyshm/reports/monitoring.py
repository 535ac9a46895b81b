"""The report of `pyshm monitor`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyshm.files import FilePath
from pyshm.monitoring.state_file import Reading
from pyshm.monitoring.verdict import RECENT, showing_the_change, standing_alarm
from pyshm.monitoring.watching import MonitorRun
from pyshm.plots.monitoring import known_readings
from pyshm.reports.page import Tone, Verdict, counted, sentence, write_page
from pyshm.results import LeftOut

_MODES_DRAWN = 6


class _WatchedRow(NamedTuple):
    """In Hz. `measured` and `corrected` are medians of the latest records, or None if none saw the mode."""

    number: int  # from 0
    healthy: float
    measured: float | None
    corrected: float | None

    @property
    def change(self) -> float:
        return 0.0 if self.corrected is None else self.corrected / self.healthy - 1


def report_monitoring(path: FilePath, result: MonitorRun, title: str = "", data: FilePath = "") -> None:
    """Write the page for a result of `watch`. `title` names the bridge, and `data` the records' source."""
    readings = known_readings(result)
    judged = [reading for reading in readings if reading.judged]
    latest = showing_the_change(standing_alarm(readings)) or judged[-RECENT:]
    modes = [_mode(number, hertz, latest) for number, hertz in enumerate(result.model.frequencies.tolist())]
    most_changed = sorted(modes, key=lambda mode: -abs(mode.change))[:_MODES_DRAWN]
    write_page(
        path,
        "monitoring",
        title,
        _verdict(result),
        data=data,
        result=result,
        cautions=_cautions(result),
        readings=readings,
        judged=judged,
        latest=len(latest),
        returned=bool(latest) and latest[-1] is not judged[-1],
        modes=modes,
        drawn=sorted(mode.number for mode in most_changed),
        times=[reading.time for reading in readings],
        temperatures=[reading.temperature for reading in readings if not np.isnan(reading.temperature)],
        unjudged=[LeftOut(reading.name, reading.reason) for reading in readings if not reading.judged],
    )


def _mode(number: int, healthy: float, latest: Sequence[Reading]) -> _WatchedRow:
    pairs = np.reshape([(item.frequencies[number], item.corrected[number]) for item in latest], (-1, 2))
    seen = pairs[np.isfinite(pairs).all(axis=1)]
    measured, corrected = np.median(seen, axis=0).tolist() if len(seen) else (None, None)
    return _WatchedRow(number, healthy, measured, corrected)


def _verdict(result: MonitorRun) -> Verdict:
    readings = known_readings(result)
    as_of = f", as of {result.as_of:%Y-%m-%d}" if result.as_of else ""
    if result.status == "changed":
        first = (standing_alarm(readings) or readings[-1:])[0]
        when = f"{first.time:%Y-%m-%d %H:%M} ({first.name})" if first.time else first.name
        text = f"The alarm has been on since {when}{' or earlier' * (first is readings[0])}"
        place = result.location
        where = f", and {place.reason}" if place and place.candidates else ""
        how = "" if result.direction == "unknown" else f" It has become {result.direction}."
        return Verdict("alarm", f"The bridge has changed{as_of}", f"{text}{where}.{how}")
    if result.status == "inconclusive":
        state = "The bridge is not being watched" if readings and readings[-1].unwatched else "Inconclusive"
        return Verdict("warning", f"{state}: a change is not ruled out", sentence(result.reason))
    tone: Tone = "warning" if len(result.left_out) > len(readings) else "fine"
    return Verdict(tone, f"The bridge is unchanged{as_of}", sentence(result.reason))


def _cautions(result: MonitorRun) -> list[str]:
    readings, cautions = known_readings(result), []
    if unjudged := sum(not reading.judged for reading in readings):
        last = "" if readings[-1].judged else ", among them the latest"
        cautions.append(f"{unjudged:,} of {counted(len(readings), 'record')} could not be judged{last}.")
    if result.left_out:
        cautions.append(f"{counted(len(result.left_out), 'file')} could not be used.")
    cautions += [f"Have the instruments checked: {fault}." for fault in result.faults]
    if readings and not result.readings:
        cautions.append("This run brought no new record, so the verdict rests on earlier ones.")
    if result.status != "changed" and result.location and result.location.candidates:
        cautions.append(f"Though there is no alarm, {result.location.reason}.")
    return cautions
