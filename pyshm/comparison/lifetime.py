"""One bridge's crossings since it was last repaired, measured once and judged as of any day."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyshm.cache import Shelf
from pyshm.comparison.priors import Circumstances, days_of
from pyshm.comparison.resuming import measure_lifetime
from pyshm.comparison.verdict import Judgement
from pyshm.dataset.events import BridgeEvent
from pyshm.dataset.table import Entry
from pyshm.history.series import Occasions
from pyshm.modal.layout import SpanLayout


class Remit(NamedTuple):
    """What the owner asks of a survey. Days count from 1970, and each is the first that no longer belongs."""

    end: float
    earlier: float  # than what is new
    vouched: float
    max_age: float
    false_alarm: float


class Lifetime:
    def __init__(
        self, entries: Sequence[Entry], events: Sequence[BridgeEvent], remit: Remit, layout: SpanLayout
    ) -> None:
        """`entries` are in order of time, and each has a day."""
        self._entries, self._remit, self._days = entries, remit, days_of(entries)
        self._inspections, self._resurfacings = (
            [event.end for event in events if event.action == action]
            for action in ("inspected", "resurfaced")
        )
        self._split = int(np.searchsorted(self._days, remit.earlier))
        days, subject = np.floor(self._days), (entries[0].bridge, Path(entries[0].name).absolute())
        pavings = np.searchsorted(self._resurfacings, days, "right")
        self._measured = measure_lifetime(
            entries, days, pavings, layout, remit.false_alarm, remit.end - 1, Shelf("passes", *subject)
        ).measured(self._split)
        self._shelf = Shelf("history", *subject)

    def verdict(self, end: float, withheld: str = "") -> Judgement:
        """From what was known before the day `end`."""
        count, remit = int(np.searchsorted(self._days, end)), self._remit
        entries, measured = self._entries[:count], self._measured.before(count)
        fresh_from = np.ceil(end - 1 - remit.max_age)
        seen = [row for gauge in measured.gauges for row in gauge.seen.rows[-1:]]
        if seen and self._days[max(seen)] < fresh_from:  # the evidence is told as it stood
            withheld = f"But it was last seen on {entries[max(seen)].day}. {withheld or 'Put it on a route.'}"
            fresh_from = self._days[max(seen)] - remit.max_age
        known = Circumstances.of(entries, self._days[:count])._replace(
            resurfacings=self._resurfacings, fresh_from=fresh_from
        )
        known = known._replace(conditions={name: x for name, x in known.conditions.items() if name != "ends"})
        inspections = [day for day in self._inspections if day <= end]
        occasions = Occasions(remit.vouched, False, inspections, max(remit.max_age, Occasions().recent))
        return Judgement(
            entries,
            min(self._split, count),
            measured,
            known,
            occasions,
            remit.false_alarm,
            withheld,
            self._shelf,
        )
