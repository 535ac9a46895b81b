"""The vans and loggers from which nothing has come lately."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np

from pyshm.dataset.heartbeats import silent_loggers
from pyshm.surveys.news import Silence

_QUIET = 7  # days
_USUAL_GAPS = 2  # a van that drives less often is given this many of its usual gaps


def silences(sources: Sequence[Path], driven: Iterable[tuple[str, date]], today: date) -> list[Silence]:
    """As of the end of a day. `driven` has the vehicle and the day of each drive."""
    loggers = silent_loggers(sources, datetime.combine(today - timedelta(_QUIET - 1), time.min))
    found = [Silence(f"the logger in {one.folder}", f"It has kept nothing: {one.reason}.") for one in loggers]
    days = defaultdict(set)
    for vehicle, day in driven:
        if day <= today:
            days[vehicle].add(day.toordinal())
    explained = {one.heartbeat.name.casefold() for one in loggers if one.heartbeat}
    for vehicle in sorted(days.keys() - explained):
        own = sorted(days[vehicle])
        usual = np.median(np.diff(own)) if own[1:] else 0
        if today.toordinal() - own[-1] >= max(_QUIET, _USUAL_GAPS * usual):
            found.append(Silence(vehicle, f"Its last drive was on {date.fromordinal(own[-1])}."))
    return found
