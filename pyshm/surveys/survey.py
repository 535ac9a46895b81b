"""Which of a fleet's bridges need a look: each one's whole history, as of a day."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import get_args

from pyshm.archive import Failure, describe, map_files
from pyshm.cache import clear_idle_shelves
from pyshm.comparison.lifetime import Remit
from pyshm.comparison.remedy import Task
from pyshm.dataset.days import Day, as_date
from pyshm.dataset.events import read_events
from pyshm.dataset.fleet import BridgeRecord, Fleet, bridge_records, read_fleet
from pyshm.dataset.ledger import taken_drives
from pyshm.dataset.weather import with_weather
from pyshm.files import EVENTS, LISTING, FilePath
from pyshm.history.status import check_false_alarm
from pyshm.modal.layout import UNKNOWN, SpanLayout
from pyshm.readers.maps import read_bridges
from pyshm.results import LeftOut
from pyshm.surveys.crossed import Dossier, judged
from pyshm.surveys.deliveries import DELIVERED, Deliveries
from pyshm.surveys.joining import joint_standing, with_sensors
from pyshm.surveys.news import Edition, Standing
from pyshm.surveys.result import HEADINGS, Medium, Survey, SurveyedBridge
from pyshm.surveys.sensors import is_monitor, monitors_in, read_monitors
from pyshm.surveys.silence import silences

FALSE_ALARM = 0.01  # for one bridge in a year
MAX_AGE = 30.0  # days


def survey(
    data: FilePath | Iterable[FilePath],
    since: date | str | None = None,
    *,
    as_of: date | str | None = None,
    bridges: FilePath | None = None,
    weather: FilePath | None = None,
    events: FilePath | None = None,
    baseline_until: date | str | None = None,
    max_age: float = MAX_AGE,
    false_alarm: float = FALSE_ALARM,
    jobs: int | None = None,
    scheduler: str | None = None,
    medium: Medium = "files",
) -> Survey:
    """Judge each bridge's whole history.

    Args:
        data: Folders that `cut` or loggers wrote, folders of such folders, or their listings; and monitors.
        since: The first day of what counts as new; by default, that after the last list delivered.
        as_of: Nothing later than this day is used; by default, today.
        bridges: The map, which gives the spans, and lists the bridges that nobody crossed.
        weather: A weather station's table, for the crossings that have no temperature.
        events: A table of inspections, repairs and resurfacings; by default, events.csv in `data`.
        baseline_until: The last day up to which the bridges are known not to have changed.
        max_age: The days after which a bridge that has not been seen is no longer "unchanged".
        false_alarm: The chance that one sound bridge is called "changed" in a year.
        medium: How this list will be delivered, and so which one it follows.
    """
    check_false_alarm(false_alarm)
    if not max_age > 0:
        raise ValueError(f"max_age (--max-age) must be a positive number of days, not {max_age!r}")
    today = as_date(as_of) if as_of else date.today()
    vouched = Day.of(as_date(baseline_until)).number + 1 if baseline_until else -math.inf
    sources = [Path(source) for source in ([data] if isinstance(data, str | os.PathLike) else data)]
    monitors = monitors_in(sources)
    driven = [path for path in sources if not _holds_monitors_alone(path, monitors)]
    fleet = _as_of(read_fleet(driven, read_bridges(bridges) if bridges else ()), today, weather)
    watched = {model: _listed_as(model.stem, fleet) for model in monitors}  # each is named after its bridge
    dossiers, refused = _dossiers(fleet, sources, events, watched.values(), today)
    if not dossiers:
        raise ValueError(
            f"no dated crossing is listed up to {today}" + "".join(f"; {item}" for item in fleet.refused[:1])
        )

    deliveries, last = _deliveries(sources), None
    try:
        last = None if since else deliveries.last(medium, today - timedelta(1))
    except (ValueError, OSError) as error:
        refused.append(LeftOut.of(deliveries.path, describe(error)))
    eve = last[0] if last else as_date(since) - timedelta(1) if since else today - timedelta(7)

    remit = Remit(Day.of(today).number + 1, Day.of(eve).number + 1, vouched, max_age, false_alarm)
    work = partial(judged, remit, not last)
    lines, standings = [], {}
    for outcome in map_files(work, dossiers, jobs, scheduler, "bridges"):
        line, then = _unjudged(outcome) if isinstance(outcome, Failure) else outcome
        if models := [model for model, name in watched.items() if name.casefold() == line.bridge.casefold()]:
            if not last:
                then = joint_standing(then, read_monitors(models, line.events, eve).standing, False)
            line = with_sensors(line, models, read_monitors(models, line.events, today))
        lines.append(line)
        if since or then.status != "changed":  # with no earlier list, nobody has been told of an alarm
            standings[line.key] = then

    clear_idle_shelves()

    ledger = taken_drives(driven)
    taken = [(x, x.start.date()) for x in ledger if x.start and x.start.date() <= today]
    drives = {(entry.vehicle, entry.day.date) for entry in fleet.entries if entry.day}
    drives |= {(drive.vehicle.casefold(), day) for drive, day in taken if drive.vehicle and not drive.refusal}
    known = silences(driven, drives, eve) if since else ()
    before = last[1] if last else Edition(standings, frozenset(one.name for one in known))
    lines = [replace(x, new=x.standing.differs_from(before.standings.get(x.key, Standing()))) for x in lines]
    return Survey(
        tuple(sorted(lines, key=_urgency)),
        today,
        eve + timedelta(1),
        false_alarm,
        tuple(sorted({vehicle for vehicle, _ in drives})),
        (*refused, *(item for line in lines for item in line.refused)),
        tuple(silences(driven, drives, today)),
        before,
        deliveries,
        [road for drive, day in taken if (today - day).days <= max_age for road in drive.roads],
        tuple(LeftOut(drive.name, drive.refusal) for drive in ledger if drive.refusal),
    )


def _holds_monitors_alone(source: Path, monitors: Sequence[Path]) -> bool:
    holds = any(source in model.parents for model in monitors)
    return is_monitor(source) or (holds and not any(source.rglob(LISTING)))


def _as_of(fleet: Fleet, today: date, weather: FilePath | None) -> Fleet:
    return fleet._replace(
        entries=with_weather([one for one in fleet.entries if one.day and one.day.date <= today], weather),
        rejections=[one for one in fleet.rejections if not one.time or one.time.date() <= today],
    )


def _dossiers(
    fleet: Fleet, sources: Sequence[Path], events: FilePath | None, watched: Iterable[str], today: date
) -> tuple[list[Dossier], list[LeftOut]]:
    own = [path / EVENTS if path.is_dir() else path for path in sources]
    logged, unread = read_events([events] if events else [x for x in own if x.name == EVENTS and x.exists()])
    logged = [event for event in logged if event.day.date <= today]
    records, unmatched = bridge_records(fleet, logged)
    sensors_alone = set(watched) - {record.name for record in records}
    for key, name in {name.casefold(): name for name in sorted(sensors_alone)}.items():
        answers = [event for event in logged if _listed_as(event.bridge, fleet).casefold() == key]
        records.append(BridgeRecord(name, "", None, [], [], answers))
        unmatched = [row for row in unmatched if row.name not in {event.place for event in answers}]

    dossiers, slips = [], []
    for record in records:
        layout = UNKNOWN
        if bridge := record.mapped:
            try:
                SpanLayout.of(bridge.placed_spans, bridge.continuous).on(bridge.length)
                layout = SpanLayout.of(bridge.placed_spans, bridge.continuous)
            except ValueError as error:  # a slip in the map must not cost the bridge its verdict
                slips.append(LeftOut(f"the map, {bridge.name}", str(error)))
        dossiers.append(Dossier(record, layout))
    return dossiers, [*slips, *fleet.refused, *unread, *unmatched]


def _listed_as(name_or_number: str, fleet: Fleet) -> str:
    at = fleet.register.find(name_or_number)
    return name_or_number if at is None else fleet.register.bridges[at].name


def _deliveries(sources: Sequence[Path]) -> Deliveries:
    paths = [(path if path.is_dir() else path.parent) / DELIVERED for path in sources]
    return Deliveries(next(filter(Path.exists, paths), paths[0]))


def _unjudged(failure: Failure) -> tuple[SurveyedBridge, Standing]:
    reason = f"The passes could not be judged: {failure.message}."
    return replace(failure.item.blank_line(), reason=reason, action="check sensors"), Standing()


def _urgency(line: SurveyedBridge) -> tuple[int, bool, int, float, float, str]:
    """Under each heading, what is new comes first; and then the largest apparent fall."""
    shift = line.shift if math.isfinite(line.shift) else 0.0
    evidence = line.comparison.p_value if line.comparison else 1.0
    urgent = get_args(Task).index(line.action)
    return HEADINGS.index(line.heading), not line.new, urgent, shift, evidence, line.bridge
