"""What `pyshm.survey` returns."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, get_args

from pyshm.comparison.remedy import Task
from pyshm.comparison.result import Comparison
from pyshm.dataset.events import BridgeEvent
from pyshm.readers.bridges import Forecast, Point, id_key
from pyshm.results import MOST_URGENT_FIRST, Brief, LeftOut, Status, Tabular
from pyshm.surveys.deliveries import Deliveries
from pyshm.surveys.news import Edition, Entered, News, Silence, Standing, edition_of, news_of
from pyshm.surveys.weekly import WeeklySeries

# The most urgent first. All but the first and "unchanged" are inconclusive.
Heading = Literal[
    "changed", "needs attention", "gathering passes", "supports cleared", "unchanged", "not watched"
]
HEADINGS: tuple[Heading, ...] = get_args(Heading)

# A look at the list on a screen must not use up the news of the next report.
Medium = Literal["files", "screen"]

_PLAIN = (
    "bridge bridge_id status supports spans new action passes_needed reason onset last_seen frequency shift"
)


@dataclass(frozen=True, eq=False)
class SurveyedBridge(Brief):
    """One line of the list.

    Attributes:
        bridge_id: The structure number, if it has one.
        new: Its status, or that of its supports or spans, differs from the earlier list's; or the alarm does.
        action, passes_needed: The one thing to do, and the further passes that it takes.
        onset: The day on which the change began, where it is "changed".
        passes: How many are listed before `since`, and how many from then on.
        last_crossed, last_seen: The day of the newest pass, and of the newest pass or record of use.
        place: Longitude and latitude, if the bridge is on the map.
        forecast: What a van can hope to see, likewise.
        monitors: The models of its fixed sensors.
        rejected: The recent crossings that `cut` or a logger could not save.
        refused: The files that could not be used.
        series: The frequencies and the levels by the week. The frequency reaches back before any repair.
        comparison: The vehicles' evidence since the last repair; None if there is no pass.
    """

    bridge: str
    bridge_id: str = ""
    standing: Standing = field(default=Standing(), repr=False)
    reason: str = ""
    new: bool = False
    action: Task = "none"
    passes_needed: int | None = None
    onset: str | None = None
    passes: tuple[int, int] = (0, 0)
    last_crossed: str | None = None
    last_seen: str | None = None
    place: Point | None = None
    forecast: Forecast | None = None
    monitors: tuple[str, ...] = field(default=(), repr=False)
    rejected: tuple[LeftOut, ...] = field(default=(), repr=False)
    refused: tuple[LeftOut, ...] = field(default=(), repr=False)
    events: tuple[BridgeEvent, ...] = field(default=(), repr=False)
    series: tuple[WeeklySeries, ...] = field(default=(), repr=False)
    comparison: Comparison | None = field(default=None, repr=False)

    @property
    def key(self) -> str:
        """By which one list's line is found in the next."""
        return id_key(self.bridge_id) or self.bridge.casefold()

    @property
    def status(self) -> Status:
        return self.standing.status

    @property
    def supports(self) -> Status:
        return self.standing.supports

    @property
    def spans(self) -> Status:
        return self.standing.spans

    @property
    def heading(self) -> Heading:
        if self.status != "inconclusive":
            return self.status
        if not (self.last_crossed or self.monitors) and self.action != "check sensors":
            return "not watched"
        routine: dict[Task, Heading] = {"none": "supports cleared", "add passes": "gathering passes"}
        return routine.get(self.action, "needs attention")

    @property
    def frequency(self) -> float:
        return self.comparison.frequency if self.comparison else math.nan

    @property
    def shift(self) -> float:
        return self.comparison.shift if self.comparison else math.nan

    def summary(self) -> dict[str, Any]:
        """Plain values, with the same keys whether or not anything was compared."""
        result = self.comparison
        longitude, latitude = self.place or (None, None)
        fields = {name: getattr(self, name) for name in _PLAIN.split()}
        for name in ("shift_error", "smallest_shift", "surface_changed", "p_value"):
            fields[name] = result and getattr(result, name)
        for name, listed in zip(("baseline", "recent"), self.passes, strict=True):
            usage = result and getattr(result, name)
            fields[name] = {
                "passes": listed,
                "used": len(usage.used) if usage else 0,
                "first_day": usage and usage.first_day,
                "last_day": usage and usage.last_day,
            }
        return fields | {
            "passes": sum(self.passes),
            "last_crossed": self.last_crossed,
            "rejected": len(self.rejected),
            "refused": len(self.refused),
            "fixed_sensors": bool(self.monitors),
            "forecast": self.forecast,
            "longitude": longitude,
            "latitude": latitude,
        }

    def row(self) -> dict[str, Any]:
        """As much of the summary as fits a table."""
        return {name: value for name, value in self.summary().items() if not isinstance(value, dict)}


@dataclass(frozen=True, eq=False)
class Survey(Tabular):
    """What `pyshm.survey` returns.

    Attributes:
        bridges: The most urgent first.
        since: The first day after the earlier list, against which things are new.
        false_alarm: The chance that one sound bridge is called "changed" in a year.
        refused: The tables, files and events that could not be used.
        silent: The vans and loggers from which nothing has come for a week, each with its reason.
        before: The earlier list.
        roads: Lines of longitude and latitude, along which the vans have driven lately.
        uncut: The drives of an inbox that `cut` refused.
    """

    bridges: tuple[SurveyedBridge, ...]
    as_of: date
    since: date
    false_alarm: float
    vehicles: tuple[str, ...]
    refused: tuple[LeftOut, ...] = field(repr=False)
    silent: tuple[Silence, ...] = field(repr=False)
    before: Edition = field(repr=False)
    deliveries: Deliveries = field(repr=False)
    roads: Sequence[Sequence[Point]] = field(default=(), repr=False)
    uncut: tuple[LeftOut, ...] = field(default=(), repr=False)

    @property
    def status(self) -> Status:
        return min((line.status for line in self), key=MOST_URGENT_FIRST.index)

    @property
    def entered(self) -> list[Entered]:
        return [Entered(line.key, line.bridge, line.standing, line.reason) for line in self]

    @property
    def news(self) -> list[News]:
        """The new alarms, the bridges that have lapsed, and the vans and loggers that have gone silent."""
        return sorted(news_of(self.entered, self.silent, self.before), key=lambda one: one.kind)

    @property
    def counts(self) -> dict[Heading, int]:
        """Of the bridges under each heading that has any."""
        counts = Counter(line.heading for line in self)
        return {heading: counts[heading] for heading in HEADINGS if counts[heading]}

    def mark_delivered(self, medium: Medium = "files") -> None:
        """Make this the list against which a later day's is new."""
        for recipient in {medium, "screen"}:
            self.deliveries.record(recipient, self.as_of, edition_of(self.entered, self.silent))

    def __iter__(self) -> Iterator[SurveyedBridge]:
        return iter(self.bridges)

    def __len__(self) -> int:
        return len(self.bridges)

    def _columns(self) -> Mapping[str, Any]:
        rows = [line.row() for line in self]
        return {name: [row[name] for row in rows] for name in rows[0]}
