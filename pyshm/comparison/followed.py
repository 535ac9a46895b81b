"""One gauge, with what its history shows."""

from math import comb, exp, expm1, isfinite
from typing import NamedTuple

import numpy as np

from pyshm.comparison.result import ModeShift
from pyshm.history.series import Finding, Series, Trend
from pyshm.modal.gauge import Gauge
from pyshm.record import Flags, Indices

NEWEST = 4  # passes in a row that were of no use, which withhold "unchanged"

_FADING = 1, 2, 4, 8, 16, 32, 64  # the newest passes, in which a quantity may have faded
_WEIGHED = 4 * _FADING[-1]  # passes
_FADED = 0.02  # over their number: the p-value at which the newest passes show it too seldom


class Followed(NamedTuple):
    gauge: Gauge  # of the passes that showed it
    series: Series
    trend: Trend
    tried: Gauge  # of all that could have
    fresh: bool  # it was seen lately
    passes: Indices  # the bridge's, but for those that are pending

    @property
    def is_mode(self) -> bool:
        return self.gauge.quantity in ("road mode", "deck mode")

    @property
    def is_level(self) -> bool:
        return self.gauge.quantity in ("drop", "sag")

    @property
    def finding(self) -> Finding:
        """Only an alarm outlasts the passes that it rests on."""
        return self.trend.finding if self.fresh or self.trend.finding.alarm else Finding.UNSEEN

    @property
    def clears(self) -> bool:
        return self.finding == Finding.STEADY and self.gauge.certain and not self.faded

    @property
    def score(self) -> float:
        """The change, in standard errors."""
        return self.trend.change / self.trend.error if isfinite(self.trend.change) else 0.0

    @property
    def faded(self) -> int:
        """How many of the newest passes show it far more seldom than those before them; or 0."""
        if self.is_mode:
            return _faded(np.isfinite(self.tried.variances), 1)
        return _faded(
            np.isin(self.passes[self.passes >= self.gauge.rows[0]][-_WEIGHED:], self.gauge.rows), NEWEST
        )

    @property
    def hertz(self) -> float:
        """Before the change, in the usual conditions of that time."""
        explained = self.series.values - self.trend.adjusted
        count = (
            max(int(np.sum(self.series.days < self.trend.onset)), 1) if isfinite(self.trend.onset) else None
        )
        return exp(self.trend.level + explained[:count].mean())

    @property
    def shift(self) -> ModeShift:
        share = expm1(self.trend.change)
        return ModeShift(self.hertz, share, self.trend.error * (1 + share))

    @property
    def onset_row(self) -> int:
        rows = self.gauge.rows
        return int(rows[min(int(np.searchsorted(self.series.days, self.trend.onset)), len(rows) - 1)])


def _faded(seen: Flags, fewest: int) -> int:
    seen = seen[-_WEIGHED:]
    total, shown = len(seen), int(seen.sum())
    for count in (count for count in _FADING if fewest <= count <= total / 2 and not seen[-count:].all()):
        ways = sum(comb(shown, k) * comb(total - shown, count - k) for k in range(seen[-count:].sum() + 1))
        if ways / comb(total, count) < _FADED / count:  # Fisher's exact test
            return count
    return 0
