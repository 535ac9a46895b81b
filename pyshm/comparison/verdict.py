"""From measurements to a verdict and its reason, by way of the bridge's history.

The commands, their JSON and the pages only repeat them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import exp, expm1, isfinite, nan
from typing import Any

import numpy as np

from pyshm.cache import Shelf
from pyshm.comparison.followed import NEWEST, Followed
from pyshm.comparison.measured import Measured
from pyshm.comparison.parts import accused, assessed
from pyshm.comparison.priors import Circumstances, series_of
from pyshm.comparison.reasons import Reasons
from pyshm.comparison.remedy import Remedy, remedy_for
from pyshm.comparison.result import Comparison, DailyFrequency, DailyLevels, Part, Profile, Usage
from pyshm.dataset.table import Entry
from pyshm.history.series import Finding, Occasions, follow
from pyshm.history.status import status_of
from pyshm.modal.gauge import Dip

_CONFIRMED = 0.1  # the p-value that a change must keep without its most telling day


class Judgement:
    """Of a bridge's passes, in order of time. Those from `split` on are called recent.

    `withheld` is any reason, from outside the passes, not to say "unchanged".
    """

    def __init__(
        self,
        entries: Sequence[Entry],
        split: int,
        measured: Measured,
        known: Circumstances,
        occasions: Occasions,
        false_alarm: float,
        withheld: str = "",
        shelf: Shelf | None = None,
    ) -> None:
        self._entries, self._split, self._measured, self._known = entries, split, measured, known
        self._occasions, self._false_alarm = occasions, false_alarm
        tried = [gauge for gauge in measured.gauges if np.isfinite(gauge.variances).any()]
        series = series_of([gauge.seen for gauge in tried], known)
        self._settled = np.setdiff1d(np.arange(len(entries)), measured.pending, assume_unique=True)
        trends = follow(series, occasions, false_alarm, shelf)
        self._all = [
            Followed(gauge.seen, one, trend, gauge, one.days[-1] >= known.fresh_from, self._settled)
            for gauge, one, trend in zip(tried, series, trends, strict=True)
        ]
        self._modes = [one for one in self._all if one.is_mode]
        alarms = [one for one in self._all if one.finding.alarm]
        lasting = [one for one in alarms if self._lasts(one)]
        self._alarms, layout = lasting or alarms, measured.layout
        self._blamed = accused(self._alarms, self._all, layout)
        self._doubt = measured.doubt or "But one day may be odd. Cross on another day." * (not lasting)
        self._withheld = withheld or self._useless()
        self._obstacle = "".join(measured.obstacles[row] for row in sorted(measured.obstacles)[-1:])

        doubted, held = bool(self._doubt), bool(self._withheld or self._obstacle)
        self._parts = (
            list(assessed(layout, self._all, self._blamed, doubted, bool(self._obstacle))) if layout else []
        )
        cleared = any(one.clears for one in self._certain[:1])
        if layout:
            cleared = all(part.status == "unchanged" for part in self._parts)
        self.status = status_of((one.finding for one in self._all), cleared, doubted, held)
        self._reasons = Reasons(entries, split, measured, known, occasions, self._all, self._parts)

    @property
    def _certain(self) -> list[Followed]:
        return [one for one in self._modes if one.gauge.certain]

    @property
    def raised(self) -> float:
        """The day on which the alarm came on."""
        return min((one.trend.raised for one in self._alarms), default=nan)

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(
            replace(part.part(), status="inconclusive")
            if self._withheld and part.status == "unchanged"
            else part.part()
            for part in self._parts
        )

    @property
    def remedy(self) -> Remedy:
        if self.status != "inconclusive":
            return Remedy("inspect" if self.status == "changed" else "none")
        return remedy_for(self._reasons, self._shown_mode(), bool(self._withheld), bool(self._obstacle))

    def _lasts(self, one: Followed) -> bool:
        """At a given onset, a change must outlast the loss of its most telling day."""
        series, recent = one.series, one.series.days >= self._occasions.vouched
        if not (self._occasions.onset_given and any(entry.day for entry in self._entries[self._split :])):
            return True
        days, pulls = np.floor(series.days), (one.trend.adjusted - one.trend.level) / series.variances
        odd = max(set(days[recent]), key=lambda day: np.sign(one.trend.change) * pulls[days == day].sum())
        (rest,) = series_of([one.gauge.only(days != odd)], self._known)
        return follow([rest], self._occasions, _CONFIRMED)[0].finding == one.trend.finding

    def _useless(self) -> str:
        left_out = self._measured.left_out
        newest = [left_out[row].reason for row in self._settled[-NEWEST:].tolist() if row in left_out]
        if not self._all or len(newest) < NEWEST:
            return ""
        return f"But none of the newest passes could be used: {Counter(newest).most_common(1)[0][0]}."

    def comparison(self, numbers: Sequence[int] | None = None) -> Comparison:
        """`numbers` gives each pass's index in its own set, where that is not its order in time."""
        shown = self._shown_mode()
        rows = range(len(self._entries))
        numbers = numbers or [row if row < self._split else row - self._split for row in rows]
        fields: dict[str, Any] = dict(self._measured.evidence)
        if shown:
            lone = [one.trend.smallest for one in self._all if one.gauge.nominal == shown.gauge.nominal]
            fields |= {"frequency": shown.hertz, "shift": shown.shift.shift, "shift_error": shown.shift.error}
            fields |= {"smallest_shift": -expm1(-min(lone)), "daily": tuple(self._daily(shown))}
        if road := fields.get("road"):
            told = [one for part in self._parts for one in (part.mode, part.level) if one]
            coarse = [one for one in told if one.finding == Finding.COARSE and one.gauge.quantity != "sag"]
            more = self._reasons.more_passes(coarse) if coarse and self.status == "inconclusive" else None
            fields["road"] = replace(road, daily=fields.get("daily", ()), more_passes=more, **self._levels())
        measured = np.isfinite(self._known.temperatures).any()
        return Comparison(
            self.status,
            min((one.trend.p_value for one in self._all), default=1.0),
            " ".join(filter(None, [*self._sentences(shown), self._measured.remarks])),
            self._false_alarm,
            ("temperature",) * bool(measured) + self._measured.conditions,
            self._usage(rows[: self._split], numbers),
            self._usage(rows[self._split :], numbers),
            onset=self._reasons.day(max(self._alarms, key=lambda one: abs(one.score)))
            if self.status == "changed"
            else None,
            modes=tuple(one.shift for one in self._modes if isfinite(one.trend.change)),
            parts=self.parts,
            **fields,
        )

    def _shown_mode(self) -> Followed | None:
        """The one that alarms; or else the one that stands most in the way of "unchanged"."""
        alarmed = sorted((one for one in self._alarms if one.is_mode), key=lambda one: not one.gauge.certain)
        used = [part.mode for part in self._parts if part.mode and part.mode.gauge.certain] or self._certain[
            :1
        ]
        return next(iter(alarmed or sorted(used, key=lambda one: one.clears)), None)

    def _sentences(self, shown: Followed | None) -> Iterator[str]:
        if self._alarms:
            yield from self._reasons.alarm(self._blamed, shown)
            yield self._doubt or "Have the bridge inspected."
            return
        if self._parts:
            yield self._reasons.supports()
        yield from self._reasons.spans(shown, self._obstacle)
        yield self._withheld
        if self.status == "unchanged" and not self._parts:
            yield "The passes hold no road, so the supports were not judged."
        yield self._reasons.road_moved()

    def _daily(self, one: Followed) -> Iterator[DailyFrequency]:
        for row, change, error in self._by_day(one):
            hertz = one.hertz * exp(change)
            yield DailyFrequency(str(self._entries[row].day), row >= self._split, hertz, hertz * error)

    def _by_day(self, one: Followed) -> list[tuple[int, float, float]]:
        """Each known day's first row, its mean less the level that counts as sound, and the error of that."""
        values, weights = one.trend.adjusted - one.trend.level, 1 / one.series.variances
        _, firsts = np.unique(np.floor(one.series.days), return_index=True)
        totals = np.add.reduceat(weights, firsts)
        table = one.gauge.rows[firsts], np.add.reduceat(weights * values, firsts) / totals, totals**-0.5
        return [day for day in zip(*(x.tolist() for x in table), strict=True) if self._entries[day[0]].day]

    def _levels(self) -> dict[str, Any]:
        told = [part.level for part in self._parts if part.level and part.level.finding != Finding.UNSEEN]
        if not told:
            return {}
        sunk = [one for one in self._blamed if one.is_level and one.score < 0 and self.status == "changed"]
        worst = sunk[0] if sunk else min(told, key=lambda one: (one.clears, one.score))
        days, like = self._by_day(worst), worst.gauge
        daily = DailyLevels(
            str(like.members[0]) if like.members[0].number else f"the deck at {like.nominal:.0f} m",
            tuple(str(self._entries[row].day) for row, _, _ in days),
            *np.reshape(days, (-1, 3))[:, 1:].T,
        )
        if any(not part.member.number for part in self._parts):  # of a search, the shapes of one length
            told = [
                one
                for one in self._all
                if one.is_level and (one.gauge.span, one.gauge.rows[0]) == (like.span, like.rows[0])
            ]
        table = sorted(
            (one.gauge.nominal, one.trend.change, one.trend.error, one.gauge.quantity == "sag")
            for one in told
        )
        places, changes, errors, sags = np.transpose(table)
        if not sags.all():
            changes += sags * np.interp(places, places[sags == 0], changes[sags == 0])
        direction = "forward" * any(entry.direction for entry in self._entries)
        return {
            "profile": Profile(places, changes, errors, direction),
            "levels": daily,
            "settlement": Dip(sunk[0].gauge.nominal, -sunk[0].trend.change, direction) if sunk else None,
        }

    def _usage(self, rows: range, numbers: Sequence[int]) -> Usage:
        left_out, entries = self._measured.left_out, self._entries
        used = [row for row in rows if row not in left_out]
        items = [
            replace(left_out[row], name=entries[row].name, index=numbers[row])
            for row in rows
            if row in left_out
        ]
        days = sorted({day for row in used if (day := entries[row].day)})
        count = len({entries[row].day for row in used}) if any(entry.day for entry in entries) else None
        return Usage(
            tuple(sorted(numbers[row] for row in used)),
            tuple(sorted(items, key=lambda item: item.index or 0)),
            count,
            *map(str, days[:1] + days[-1:]),
        )
