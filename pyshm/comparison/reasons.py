"""A verdict in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, isfinite

import numpy as np

from pyshm._native.history import RULED_OUT
from pyshm.comparison.followed import Followed
from pyshm.comparison.measured import Measured
from pyshm.comparison.parts import Assessed
from pyshm.comparison.priors import DROP_A_METRE, LEAST_DROP, Circumstances
from pyshm.dataset.table import Entry
from pyshm.history.series import Finding, Occasions
from pyshm.modal.layout import Member

_Z_MISSED_AND_FOUND = 2.2 + 1.28  # standard errors: to rule a fall out nine times in ten
_ROAD_MOVED = 4.0, 3.0  # mm and standard errors, from which the road's own movement is mentioned
_MOST_NAMED = 3


@dataclass(frozen=True)
class Reasons:
    entries: Sequence[Entry]
    split: int
    measured: Measured
    known: Circumstances
    occasions: Occasions
    every: Sequence[Followed]
    parts: Sequence[Assessed]

    def alarm(self, blamed: Sequence[Followed], shown: Followed | None) -> Iterator[str]:
        levels, others = [one for one in blamed if one.is_level], [one for one in blamed if not one.is_level]
        told = {one.gauge.members: one for one in others[::-1]} | {
            one.gauge.members: one for one in others if one is shown
        }
        yield from map(self._change, [*levels, *told.values()][:_MOST_NAMED])
        if shown and not any(one is shown for one in others) and isfinite(shown.trend.change):
            yield f"The {shown.shift}."
        if any(one.is_mode and one.score < 0 and _on_new_surface(one) for one in others):
            yield "It came with a new surface, so added mass may be the cause."

    @property
    def new_road(self) -> Followed | None:
        """A level on a surface that nothing accounts for, if the supports that are open rest on such."""
        open_ = [part for part in self.parts if part.member.kind != "span" and part.status != "unchanged"]
        levels = [part.level for part in open_ if part.level and not self.occasions.onset_given]
        return next((one for one in levels if one.fresh and not one.gauge.certain), None)

    def supports(self) -> str:
        """Where there is no alarm."""
        parts = [part for part in self.parts if part.member.kind != "span"]
        open_ = [part for part in parts if part.status != "unchanged"]
        levels = [part.level for part in open_ if part.level and part.level.fresh]
        if suspects := [one for one in levels if one.finding == Finding.SUSPECT]:
            what = self._change(max(suspects, key=lambda one: abs(one.score)))
            return f"{what} That may be chance, or a change may have just begun: add passes soon."
        if not open_:
            return f"Supports unchanged: {self._drop(parts)} is ruled out."
        if self.new_road:
            day = self.entries[self.new_road.gauge.rows[0]].day
            return (
                f"The road's surface is new since about {day}, which could hide a drop of a support. If it "
                'was resurfaced, or the vehicles changed lanes, enter "resurfaced" in the events file. If '
                "not, have the bridge inspected."
            )
        if not (coarse := [one for one in levels if one.finding == Finding.COARSE]):
            why = self.measured.unlevelled or "no recent pass repeats an earlier one's road"
            return f"The supports cannot be judged: {why}."
        remedy = f"add about {self.more_passes(coarse)} recent passes"
        remedy += ", or give its spans" * any(not part.member.number for part in parts)
        where = f" at {_listed([part.member for part in open_])}" * (len(open_) < len(parts))
        return f"The passes do not rule out {self._drop(open_)}{where}: {remedy}."

    def spans(self, shown: Followed | None, obstacle: str) -> Iterator[str]:
        """Where there is no alarm."""
        spans = [part for part in self.parts if part.member.kind == "span"]
        open_ = [part.member for part in spans if part.status != "unchanged"]
        suspects = [
            one for one in self.every if one.finding == Finding.SUSPECT and one.gauge.quantity != "drop"
        ]
        told = min(suspects, key=lambda one: (one is not shown, one.trend.p_value), default=None)
        unknown = bool(np.isnan(self.known.temperatures).mean() > 1 / 4)
        if told:
            yield self._change(told)
        if shown and shown is not told and isfinite(shown.trend.change):
            yield f"The {shown.shift}{self._of(shown)}."
        if told and not (shown and shown.faded):  # what is read of a mode that has gone is noise
            weather = " or the weather" * unknown
            yield f"That may be chance{weather}, or a change may have just begun: add passes soon."
        elif not shown:
            yield self.measured.unseen
        elif obstacle:
            yield obstacle
        elif faded := shown.faded:
            yield (
                f"But it is much fainter in the newest {faded} passes. A change may have just begun, or "
                "traffic may be lighter: cross among lorries, and have it inspected if the mode stays faint."
            )
        elif spans and not shown.gauge.bends:
            what = "that" if isfinite(shown.trend.change) else f"the {shown.hertz:.3g} Hz mode"
            yield f"But {what} is not surely a span's first mode, so it clears none. {self.measured.unseen}"
        elif shown.finding == Finding.UNSEEN:
            yield self._unseen(shown)
        elif shown.finding == Finding.COARSE:
            remedy = (
                f"{'give temperatures, or ' * unknown}add about {self.more_passes([shown])} recent passes"
            )
            lorries = ", among lorries" * (shown.gauge.quantity == "road mode")
            yield f"That does not rule out a fall of {RULED_OUT:.0%}: {remedy}{lorries}."
        else:
            every = " in every span" * (len(spans) > 1 and not open_)
            yield f"A fall of {RULED_OUT:.0%} is ruled out{every}."
            if open_:
                which = _listed(open_) if open_[0].number else "the whole deck"
                yield f"But no mode that is seen bends {which}. {self.measured.unseen}"

    def road_moved(self) -> str:
        for one in self.every:
            change = one.trend.change
            if (
                one.gauge.quantity == "ends"
                and one.fresh
                and (np.abs([change, one.score]) > _ROAD_MOVED).all()
            ):
                return (
                    f"The whole deck lies about {abs(change):.0f} mm {'lower' if change < 0 else 'higher'} "
                    "against the road either side. Frost or settling fill does that, and so would supports "
                    "that all moved alike."
                )
        return ""

    def more_passes(self, coarse: Sequence[Followed]) -> int:
        """To rule the change out nine times in ten, in tens; at least half as many again."""
        ratio = max(
            (_Z_MISSED_AND_FOUND * one.trend.error / one.series.sizes.ruled_out) ** 2 for one in coarse
        )
        days, occasions = self.known.days[coarse[0].tried.rows], self.occasions
        since = occasions.vouched if occasions.onset_given else days[-1] - occasions.recent
        return 10 * ceil(np.sum(days >= since) * np.clip(ratio - 1, 0.5, 10) / 10)

    def day(self, one: Followed) -> str | None:
        """Of its onset."""
        return str(self.entries[one.onset_row].day or "") or None

    def _drop(self, parts: Sequence[Assessed]) -> str:
        if any(not part.member.number for part in self.parts):
            return f"a drop of {LEAST_DROP:g} mm (1/{1000 / DROP_A_METRE:g} of a long span)"
        sizes = sorted(round(part.level.series.sizes.ruled_out) for part in parts if part.level)
        return f"a drop of {' to '.join(map(str, sorted({sizes[0], sizes[-1]})))} mm"

    def _unseen(self, one: Followed) -> str:
        if not one.fresh:
            return f"But it was last seen on {self.entries[one.gauge.rows[-1]].day}."
        causes = [item.reason for row, item in self.measured.left_out.items() if row >= self.split]
        return "No recent pass shows the bridge" + (f": {max(causes, key=causes.count)}." if causes else ".")

    def _of(self, one: Followed) -> str:
        spans = sum(part.member.kind == "span" for part in self.parts)
        return f" in {_listed(one.gauge.members)}" if 0 < len(one.gauge.members) < spans else ""

    def _change(self, one: Followed) -> str:
        trend, gauge = one.trend, one.gauge
        if one.is_level:
            member = gauge.members[0]
            way = "risen" if trend.change > 0 else "sagged" if member.kind == "span" else "dropped"
            what = f"{str(member).capitalize() if member.number else 'The deck'} has {way} "
            what += f"{abs(trend.change):.0f} ± {max(trend.error, 1):.0f} mm"
            what += f" at about {gauge.nominal:.0f} m from its start" * (not member.number)
        elif gauge.quantity == "mode gap":
            what = f"The {gauge.nominal:.3g} Hz mode has moved by {trend.change:+.1%}"
            what += f" against that at {gauge.against:.3g} Hz"
        else:
            what = f"The {one.shift}{self._of(one)}"
        given, first = (
            self.occasions.onset_given,
            one.series.days[one.series.days >= self.occasions.vouched][:1],
        )
        if given and trend.onset <= first:
            by_day = " or from day to day" * any(entry.day for entry in self.entries)
            more = trend.finding.alarm and not one.is_level
            return what + f", which is more than it varies from pass to pass{by_day}" * more + "."
        day, since = self.day(one), "having crept since" if trend.creeping else "since"
        return f"{what}{' in the newest passes' * given}" + f", {since} about {day}" * bool(day) + "."


def _on_new_surface(one: Followed) -> bool:
    """Most of the passes since its onset are over a surface that few were over before."""
    surfaces, before = one.gauge.surfaces, one.gauge.rows < one.onset_row
    return bool(before.any() and np.mean(surfaces[before] == np.bincount(surfaces[~before]).argmax()) < 0.2)


def _listed(members: Sequence[Member]) -> str:
    *first, last = map(str, members)
    if len(first) >= _MOST_NAMED:
        first, last = first[:_MOST_NAMED], f"{len(members) - _MOST_NAMED} more"
    return f"{', '.join(first)} and {last}" if first else last
