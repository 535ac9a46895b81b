"""Bridges with fixed sensors, from their monitors' states."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from pyshm.archive import describe
from pyshm.dataset.days import as_date
from pyshm.dataset.events import BridgeEvent
from pyshm.monitoring.answers import Answer
from pyshm.monitoring.state_file import HISTORY, StateFile, default_state_path, holds_alarm
from pyshm.monitoring.verdict import MAX_AGE, standing_alarm
from pyshm.monitoring.watching import MonitorRun, watch
from pyshm.readers.dates import DAY
from pyshm.results import MOST_URGENT_FIRST, LeftOut
from pyshm.surveys.deliveries import DELIVERED, Deliveries
from pyshm.surveys.news import Edition, Entered, Standing
from pyshm.surveys.notify import notify
from pyshm.surveys.weekly import WeeklySeries, by_week

_MODEL, _STATE = ".shm", ".shm.state"


class Sensed(NamedTuple):
    """The verdict of a bridge's fixed sensors."""

    standing: Standing
    reason: str
    last_seen: str | None = None
    raised: str | None = None  # the day on which its alarm came on
    series: tuple[WeeklySeries, ...] = ()
    refused: tuple[LeftOut, ...] = ()


def is_monitor(path: Path) -> bool:
    return path.name.endswith((_MODEL, _STATE))


def monitors_in(sources: Iterable[Path]) -> list[Path]:
    """The models that are named, or whose states lie in or under the folders."""
    found = [x for path in sources for x in ([path] if is_monitor(path) else path.rglob(f"*{_STATE}"))]
    models = (path.with_suffix("") if path.name.endswith(_STATE) else path for path in sorted(found))
    return list({path.resolve(): path for path in models}.values())


def read_monitors(models: Sequence[Path], events: Sequence[BridgeEvent], day: date) -> Sensed:
    """One bridge's monitors, as of the end of a day. The most urgent speaks for them all."""
    each = [_read_monitor(model, events, day) for model in models]
    each.sort(key=lambda one: (MOST_URGENT_FIRST.index(one.standing.status), one.standing.stale))
    return each[0]._replace(
        standing=each[0].standing._replace(episode=max(one.standing.episode for one in each)),
        reason=" ".join(one.reason for one in each),
        series=tuple(series for one in each for series in one.series),
        refused=tuple(item for one in each for item in one.refused),
    )


def _read_monitor(model: Path, events: Sequence[BridgeEvent], day: date) -> Sensed:
    """No failure hides an alarm."""
    state = default_state_path(model)
    try:
        run = watch(model, None, state, as_of=day)
        return _sensed(_answered(model, run, events, day) if events else run, day)
    except (ValueError, OSError, sqlite3.Error) as error:
        standing = Standing("changed", spans="changed") if holds_alarm(state) else Standing(stale=True)
        reason = f"Its monitor cannot be read{', but its alarm is on' * (not standing.stale)}"
        return Sensed(
            standing, f"{reason}: {describe(error)}.", refused=(LeftOut.of(state, describe(error)),)
        )


def _answered(model: Path, run: MonitorRun, events: Sequence[BridgeEvent], day: date) -> MonitorRun:
    """Under the survey's events too. They go into a copy of the state, so that a wrong row can be undone."""
    answers = [Answer(event.end * DAY, event.action) for event in events]
    with TemporaryDirectory() as folder:
        copy = Path(folder, run.state_path.name)
        with closing(sqlite3.connect(run.state_path)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)  # a logger may be writing to it
        with StateFile(copy, run.model) as state:
            state.set_answers([*state.answers(), *answers])
        return watch(model, None, copy, as_of=day)


def _sensed(run: MonitorRun, day: date) -> Sensed:
    seen = run.as_of.date() if run.as_of else None
    stale = run.status == "inconclusive" and bool(seen and (day - seen).days >= MAX_AGE)
    alarm = standing_alarm(run.history) if run.status == "changed" else ()
    # An alarm that fills the whole history came on before it, and is no new one.
    episode = alarm[0].moment.isoformat() if 0 < len(alarm) < HISTORY else ""
    return Sensed(
        Standing(run.status, "inconclusive", run.status, stale, episode),
        f"From its fixed sensors, which judge the modes alone: {run.reason}.",
        str(seen) if seen else None,
        episode[:10] or None,
        tuple(_series(run)),
    )


def notify_of_monitor(urls: Sequence[str], name: str, run: MonitorRun, as_of: str | None) -> list[str]:
    """What went wrong. What each address was told is kept beside the state."""
    verdict, state = _sensed(run, as_date(as_of) if as_of else date.today()), run.state_path
    deliveries = Deliveries(state.with_name(f".{state.name}{DELIVERED}"))
    return notify(
        urls, name, [Entered("", name, verdict.standing, verdict.reason)], (), deliveries, Edition({})
    )


def _series(run: MonitorRun) -> Iterator[WeeklySeries]:
    """A record's error is taken from the steps between records, since a table of frequencies states none."""
    judged = [one for one in run.history if one.judged]
    for mode, sound in enumerate(run.model.frequencies.tolist()):
        seen = [(x.moment.date(), float(x.corrected[mode])) for x in judged if np.isfinite(x.corrected[mode])]
        if len(seen) > 1 and (error := float(np.diff([hertz for _, hertz in seen]).std() / np.sqrt(2))):
            weeks = by_week((day, hertz, error) for day, hertz in seen)
            yield WeeklySeries(f"Frequency of mode {mode + 1}, from fixed sensors", "Hz", sound, weeks)
