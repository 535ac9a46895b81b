"""Runs a bridge's measurements through the core's filter, side by side, and says what each shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pyshm._native.history import HistoryCore
from pyshm.cache import Shelf, digest_of
from pyshm.history.terms import Term
from pyshm.record import Floats

_ONSETS = 20
_FILTERS = "filters"
_FIRST = 7  # values, whose median outvotes a wild one where a level begins


class Finding(IntEnum):
    """As `shm_history_finding`."""

    UNSEEN = 0
    COARSE = 1
    SUSPECT = 2
    STEADY = 3
    FELL = 4
    ROSE = 5

    @property
    def alarm(self) -> bool:
        return self >= Finding.FELL


class Sizes(NamedTuple):
    """As in `shm_history_config`, in the measurement's own unit."""

    step: float
    creep: float
    slight_fall: float
    slight_rise: float
    ruled_out: float


@dataclass(frozen=True, eq=False)
class Series:
    """One measurement, in order of time. `share` is its part of the bridge's false alarms."""

    days: Floats
    values: Floats
    variances: Floats
    temperatures: Floats
    terms: Sequence[Term]
    sizes: Sizes
    share: float


class Occasions(NamedTuple):
    """What the owner knows, in days.

    Attributes:
        vouched: The bridge did not change before this.
        onset_given: If it changed at all, it most likely did so then.
        inspections: Each answers an alarm that stands at the time.
        recent: How old the evidence for "unchanged" may be.
    """

    vouched: float = -math.inf
    onset_given: bool = False
    inspections: Sequence[float] = ()
    recent: float = 30.0


@dataclass(frozen=True, eq=False)
class Trend:
    """As `shm_history_result`. `adjusted` holds each value less what its known causes account for."""

    finding: Finding
    creeping: bool
    change: float
    error: float
    onset: float
    raised: float
    smallest: float
    p_value: float
    level: float
    log_likelihood: float
    adjusted: Floats


def follow(
    series: Sequence[Series], occasions: Occasions, false_alarm: float, shelf: Shelf | None = None
) -> list[Trend]:
    """An inspection that answers any measurement's alarm accepts the present level of them all.

    The `shelf` keeps the filters as they stand before the last day, to carry on from next time.
    """
    histories = [_History(one, occasions, false_alarm) for one in series]

    def digest(day: float) -> str:
        answers = [inspection for inspection in occasions.inspections if inspection <= day]
        return digest_of(ascii(answers).encode(), *(part for one in histories for part in one.inputs(day)))

    def run(start: float, stop: float) -> None:
        for day in sorted(day for day in occasions.inspections if start < day <= stop):
            if any([history.until(day).alarm for history in histories]):  # noqa: C419 - each must catch up
                for history in histories:
                    history.core.accept()

    start = -math.inf
    if shelf and histories:
        last = max(math.floor(one.days[-1]) for one in series)
        if (stored := shelf.load(_FILTERS)) and stored[0] <= last and stored[1] == digest(stored[0]):
            start = stored[0]
            for history, state in zip(histories, stored[2], strict=True):
                history.resume(start, state)
        if start < last and occasions.vouched <= last:
            run(start, start := last)
            shelf.store(_FILTERS, (last, digest(last), [history.state(last) for history in histories]))
    run(start, math.inf)
    return [history.trend() for history in histories]


class _History:
    def __init__(self, series: Series, occasions: Occasions, false_alarm: float) -> None:
        terms, self._share = [term[:-1] for term in series.terms], series.share
        start = float(np.median(series.values[:_FIRST])) if len(series.values) else 0.0
        self._config = terms, _ONSETS, start, *series.sizes, occasions.recent, false_alarm * self._share
        self.core = HistoryCore(*self._config)
        given = [term.values for term in series.terms if term.values is not None]
        self._rows = np.column_stack(
            [series.days, series.values, series.variances, series.temperatures, *given]
        )
        self._vouched = self._added = int(np.searchsorted(series.days, occasions.vouched))
        self.core.add(self._rows[: self._added], vouched=True)
        if occasions.onset_given and 0 < self._added < len(self._rows):
            before, after = np.split(series.values - self.core.explain(self._rows), [self._added])
            self.core.give_onset(float(np.median(after) - np.median(before)))
        elif occasions.onset_given:  # there is nothing to compare with
            self._added = len(self._rows)

    def until(self, day: float) -> Finding:
        stop = max(int(np.searchsorted(self._rows[:, 0], day)), self._added)
        self.core.add(self._rows[self._added : stop])
        self._added = stop
        return Finding(self.core.assess()["finding"])

    def inputs(self, day: float) -> tuple[bytes, Floats]:
        """All that decides its state before this day."""
        rows = np.ascontiguousarray(self._rows[: np.searchsorted(self._rows[:, 0], day)])
        return ascii((self._config, self._vouched, rows.shape)).encode(), rows

    def state(self, day: float) -> Floats:
        self.until(day)
        return np.asarray(self.core.state)

    def resume(self, day: float, state: Floats) -> None:
        np.asarray(self.core.state)[:], self._added = state, int(np.searchsorted(self._rows[:, 0], day))

    def trend(self) -> Trend:
        finding, fields = self.until(math.inf), self.core.assess()
        fields |= {"finding": finding, "p_value": min(fields["p_value"] / self._share, 1.0)}
        return Trend(**fields, adjusted=self._rows[:, 1] - self.core.explain(self._rows))
