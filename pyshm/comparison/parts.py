"""Each support's and each span's own status, from the gauges that speak for it."""

from collections.abc import Iterator, Sequence
from math import expm1, isfinite, nan
from typing import NamedTuple

from pyshm.comparison.followed import Followed
from pyshm.comparison.result import Part
from pyshm.history.series import Finding
from pyshm.history.status import status_of
from pyshm.modal.layout import Member, SpanLayout, is_within
from pyshm.results import Status

_SURE = 3.0  # standard errors, for a level to be the cause of its neighbour's alarm
_ALIKE = 0.85  # of the best fit: a kink fits spans of many lengths, and then the deepest drop is told
_LEAK = 0.65  # the most that a level reads of its neighbour's change


class Assessed(NamedTuple):
    member: Member
    status: Status
    level: Followed | None  # of its levels, the one that tells most
    mode: Followed | None

    def part(self) -> Part:
        kind, number, start, end = self.member
        level = (
            (self.level.trend.change, self.level.trend.error, self.level.trend.smallest) if self.level else ()
        )
        if self.level and self.status == "changed" and (kind, number) == ("pier", None):
            start = end = self.level.gauge.nominal
        mode = (self.mode.hertz, expm1(self.mode.trend.change), self.mode.shift.error) if self.mode else ()
        return Part(kind, number, self.status, start, end, *(level or (nan,) * 3), *(mode or (nan,) * 3))


def accused(
    alarms: Sequence[Followed], every: Sequence[Followed], layout: SpanLayout | None
) -> list[Followed]:
    """The gauges to which these alarms are put down, the most telling first.

    A level reads some of its neighbour's change, and may be the first to alarm, if it is the less noisy.
    """
    found = [one for one in alarms if not one.is_level]
    levels = [one for one in alarms if one.is_level]
    sure = [one for one in every if one.is_level and (one.finding.alarm or one.score < -_SURE)]
    if levels and not (
        layout and layout.spans
    ):  # most of a search's shapes are wrong, so only the best counts
        fits = [_size(one) / one.gauge.resolution for one in sure]
        alike = [one for one, fit in zip(sure, fits, strict=True) if fit > _ALIKE * max(fits)]
        return [max(alike, key=_size), *found]
    for alarm in levels:
        cause = alarm
        while (greater := max((one for one in sure if _near(one, cause)), key=_size)) is not cause:
            cause = greater
        found += [cause, alarm][: 1 + (-alarm.trend.change > _LEAK * _size(cause))]
    distinct = {id(one): one for one in found}.values()
    return sorted(distinct, key=lambda one: (not one.is_level, -_size(one) * one.is_level, one.gauge.nominal))


def _size(one: Followed) -> float:
    """A fall is likelier than a rise, which its neighbours read."""
    return max(-one.trend.change, _LEAK * one.trend.change)


def _near(one: Followed, other: Followed) -> bool:
    return abs(one.gauge.nominal - other.gauge.nominal) <= 1.01 * (one.gauge.span + other.gauge.span)


def assessed(
    layout: SpanLayout, every: Sequence[Followed], blamed: Sequence[Followed], doubted: bool, hidden: bool
) -> Iterator[Assessed]:
    """`hidden` says that something in the passes could hide a change of the modes."""
    levelled = any(one.is_level and one.fresh for one in every)
    for member in layout.members:
        own = [one for one in every if member in one.gauge.members]
        guilty = [one for one in blamed if member in one.gauge.members]
        levels, modes = [one for one in own if one.is_level], [one for one in own if one.is_mode]
        if member.kind == "span":
            cleared = layout.is_bent(
                member, [bend for one in modes if one.clears for bend in one.gauge.bends]
            )
            if not member.number:  # a search cannot tell a sagging span from a sinking pier
                own += [one for one in every if one.is_level and one.finding.alarm]
        else:
            # No pier stands where a mode moves most.
            swaying = [bend for one in every if one.is_mode and not member.number for bend in one.gauge.bends]
            needed = {_shape(one) for one in levels if not is_within(one.gauge.nominal, swaying)}
            cleared = levelled and needed <= {_shape(one) for one in levels if one.clears}
        findings = [Finding.SUSPECT if one.finding.alarm else one.finding for one in own]
        status = status_of(
            findings + [Finding.FELL] * len(guilty), cleared, doubted, hidden and member.kind == "span"
        )
        level = min((one for one in levels if isfinite(one.trend.change)), key=_concern, default=None)
        mode = min(modes, key=lambda one: (not one.gauge.certain, not one.gauge.bends), default=None)
        yield Assessed(
            member,
            status,
            next((one for one in guilty if one.is_level), level),
            next((one for one in guilty if one.is_mode), mode),
        )


def _shape(one: Followed) -> tuple[float, float]:
    """The same in every era."""
    return one.gauge.nominal, one.gauge.span


def _concern(one: Followed) -> tuple[bool, bool, bool, bool, float]:
    """Least for the level that stands most in the way of "unchanged"."""
    absent = bool(one.faded) or not one.fresh
    return absent, one.finding != Finding.SUSPECT, not one.gauge.certain, one.clears, one.score
