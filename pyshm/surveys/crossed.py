"""One bridge's line in the list, from the vehicles that crossed it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from pyshm.comparison.followed import NEWEST
from pyshm.comparison.lifetime import Lifetime, Remit
from pyshm.comparison.remedy import FIRST_LEVELS, Remedy
from pyshm.comparison.result import Comparison, DailyFrequency, statuses_of
from pyshm.comparison.verdict import Judgement
from pyshm.dataset.days import Day
from pyshm.dataset.fleet import BridgeRecord, Rejection
from pyshm.modal.layout import SpanLayout
from pyshm.readers.dates import posix
from pyshm.results import grouped
from pyshm.surveys.news import Standing
from pyshm.surveys.result import SurveyedBridge
from pyshm.surveys.weekly import WeeklySeries, by_week


class Dossier(NamedTuple):
    record: BridgeRecord  # in order of time, and with nothing later than the survey's day
    layout: SpanLayout

    @property
    def days(self) -> list[float]:
        return [entry.day.number for entry in self.record.entries if entry.day]

    def blank_line(self) -> SurveyedBridge:
        name, number, mapped, entries, _, events = self.record
        return SurveyedBridge(
            name,
            number,
            last_crossed=str(entries[-1].day) if entries else None,
            place=mapped.middle if mapped else None,
            forecast=mapped.forecast if mapped else None,
            events=tuple(events),
        )


def judged(remit: Remit, look_back: bool, dossier: Dossier) -> tuple[SurveyedBridge, Standing]:
    """As of the survey's day; and, with `look_back`, as it stood before what is new.

    Each repair begins a new lifetime.
    """
    record, days, end = dossier.record, dossier.days, remit.end
    repairs = [-math.inf, *(event.end for event in record.events if event.action == "repaired"), math.inf]
    before, now, daily = Standing(), None, list[DailyFrequency]()
    for first, stop in pairwise(repairs):
        if not (some := [x for x, day in zip(record.entries, days, strict=True) if first <= day < stop]):
            now = None
            continue
        events = [event for event in record.events if first < event.end <= stop]
        lifetime = Lifetime(some, events, remit, dossier.layout)
        if look_back and first <= (eve := min(remit.earlier, end)) < stop:
            before = _standing(lifetime.verdict(eve, _rejected(record, eve)), dossier, eve, remit)
        now = lifetime.verdict(min(stop, end), _rejected(record, end))
        result = now.comparison()
        daily += result.daily

    earlier = sum(day < remit.earlier for day in days)
    line = replace(
        dossier.blank_line(),
        standing=_standing(now, dossier, end, remit),
        passes=(earlier, len(days) - earlier),
        rejected=tuple(item.left_out for item in record.rejections if _number(item) >= remit.earlier),
        series=tuple(_series(daily, result if now else None)),
    )
    if now:
        remedy = Remedy("cross again") if line.standing.stale else now.remedy
        reason = result.reason
        line = replace(
            line,
            onset=result.onset,
            last_seen=result.recent.last_day or result.baseline.last_day,
            refused=tuple(
                x for usage in (result.baseline, result.recent) for x in usage.left_out if x.refused
            ),
            comparison=result,
        )
    elif reason := _rejected(record, end, 1):
        remedy = Remedy("check sensors")
    elif days:
        remedy, reason = Remedy("add passes", FIRST_LEVELS), "It was not crossed since its repair."
    elif line.forecast == "nothing":
        remedy, reason = Remedy("fit sensors"), "It is too short to be seen from a van."
    else:
        remedy, reason = Remedy("put on a route", FIRST_LEVELS), "It was not crossed by any vehicle."
    return replace(line, reason=reason, action=remedy.action, passes_needed=remedy.passes), before


def _standing(verdict: Judgement | None, dossier: Dossier, end: float, remit: Remit) -> Standing:
    statuses = statuses_of(verdict.status, verdict.parts) if verdict else Standing()[:3]
    if verdict and verdict.status == "changed":
        answers = [x for x in dossier.record.events if x.action != "resurfaced" and x.end <= verdict.raised]
        return Standing(*statuses, episode=str(answers[-1].day) if answers else "")
    newest = max((day for day in dossier.days if day < end), default=math.inf)
    return Standing(*statuses, stale=newest < end - 1 - remit.max_age)


def _series(daily: Sequence[DailyFrequency], result: Comparison | None) -> Iterator[WeeklySeries]:
    if weeks := by_week((date.fromisoformat(one.day), one.frequency, one.error) for one in daily):
        sound = result.frequency if result and math.isfinite(result.frequency) else weeks[0].value
        yield WeeklySeries("Frequency", "Hz", sound, weeks)
    if result and result.road and (levels := result.road.levels) and levels.days:
        days = map(date.fromisoformat, levels.days)
        weeks = by_week(zip(days, levels.millimetres.tolist(), levels.errors.tolist(), strict=True))
        yield WeeklySeries(f"Level of {levels.part}", "mm", 0.0, weeks)


def _number(item: Rejection) -> float:
    return Day.of(item.time).number if item.time else math.inf


def _rejected(record: BridgeRecord, end: float, fewest: int = NEWEST) -> str:
    """Says so if the newest crossings before the day `end` could not be saved."""
    saved = max(
        (posix(one.time) for one in record.entries if one.time and one.day and one.day.number < end),
        default=-math.inf,
    )
    newest = [x.left_out for x in record.rejections if x.time and _number(x) < end and posix(x.time) > saved]
    if len(newest) < fewest:
        return ""
    alike = grouped(newest)[0]
    count, example = len(alike), alike[0].reason
    return f"The newest {len(newest)} crossings were rejected, {count} of them like this: {example}."
