"""A run's verdict: the core's status of the latest record, with what the core cannot know, put in words."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from pyshm._native.history import RULED_OUT
from pyshm.model.monitor_model import Direction, MonitorModel, direction_of
from pyshm.monitoring.answers import Answer
from pyshm.monitoring.state_file import Reading
from pyshm.readers.dates import DAY
from pyshm.results import Status

RECENT = 20  # records or files that stand for the present
MAX_AGE = 7.0  # days

_DIRECTIONS = {
    "softer": "the bridge has become softer",
    "stiffer": "the bridge has become stiffer",
    "unknown": "the modes have moved against one another",
}


class Conclusion(NamedTuple):
    status: Status
    reason: str
    as_of: datetime | None
    smallest_change: float
    even_change: float
    direction: Direction
    faults: tuple[str, ...]


def conclude(
    model: MonitorModel,
    history: Sequence[Reading],
    answers: Sequence[Answer],
    failed: Sequence[bool],
    now: float,
    max_age: float,
) -> Conclusion:
    """As of `now`, in POSIX seconds. `failed` says of each of the latest files whether it was left out."""
    if not history:
        reason = "there is no new record to judge"
        return Conclusion("inconclusive", reason, None, model.smallest_change, math.nan, "unknown", ())
    last, judged = history[-1], [reading for reading in history if reading.judged]
    timely = [reading for reading in judged if reading.recorded < now + DAY] or judged
    newest = max(timely, key=lambda reading: reading.recorded, default=None)
    age = (now - newest.recorded) / DAY if newest else 0
    faults = tuple(dict.fromkeys(reading.fault for reading in judged[-RECENT:] if reading.fault))
    faults += _missing_conditions(model, judged[-RECENT:])
    reached = max(reading.recorded for reading in history)
    answered = [answer for answer in answers if reached < answer.end <= now and answer.acts(last.alarm)]

    status: Status = "inconclusive"
    direction: Direction = "unknown"
    if answered:
        reason = f"the bridge has been {answered[0].action}, and there is no record since"
    elif last.alarm:
        alarm = standing_alarm(history)
        status, direction = "changed", _direction(model, alarm)
        reason = (
            f"a change was confirmed by {alarm[0].name}: {_DIRECTIONS[direction]}; "
            "the alarm stays on until it is answered or reset"
        )
    elif age > max_age:
        reason = f"the newest judged record is {age:.0f} days old; check the logger, or give --as-of"
    elif last.status == "inconclusive":
        unjudged = next((reading.reason for reading in reversed(history[-RECENT:]) if reading.reason), "")
        reason = last.status_reason + f"; the last that was not judged: {unjudged}" * bool(unjudged)
    elif 2 * sum(failed) >= max(len(failed), 1):
        reason = "most of the latest files were left out"
    elif last.recorded > now + DAY:
        reason = "the latest record is dated in the future; check the clocks"
    else:
        status, reason = "unchanged", _ruled_out(model, last)
    reason += "".join(f"; {fault}" for fault in faults)
    reason += f" (as of {newest.moment:%Y-%m-%d %H:%M})" if newest else ""
    as_of = newest.moment if newest else None
    return Conclusion(status, reason, as_of, last.smallest_change, last.even_change, direction, faults)


def standing_alarm(history: Sequence[Reading]) -> Sequence[Reading]:
    """The readings since the alarm last came on."""
    return history[max((row + 1 for row, each in enumerate(history) if not each.alarm), default=0) :]


def showing_the_change(alarm: Sequence[Reading]) -> list[Reading]:
    """The latest judged readings of an alarm; or its first unusual ones, if the modes have since returned."""
    judged = [reading for reading in alarm if reading.judged]
    first, latest = ([each for each in part if each.flagged] for part in (judged[:RECENT], judged[-RECENT:]))
    return first if len(first) > 2 * len(latest) + 1 else judged[-RECENT:]


def _direction(model: MonitorModel, alarm: Sequence[Reading]) -> Direction:
    shown = showing_the_change(alarm)
    if not shown:
        return "unknown"
    residuals = np.log([reading.corrected for reading in shown] / model.frequencies)
    return direction_of(residuals, model.has_thermometer and not math.isnan(shown[-1].temperature))


def _missing_conditions(model: MonitorModel, latest: Sequence[Reading]) -> tuple[str, ...]:
    known = [reading.conditions for reading in latest if reading.conditions.size]
    missing = np.atleast_1d(np.isnan(known).all(axis=0)) if known else ()
    names = [name for name, absent in zip(model.notes.conditions, missing, strict=False) if absent]
    return tuple(f"the baseline learnt the effect of {name}, which these records lack" for name in names)


def _ruled_out(model: MonitorModel, last: Reading) -> str:
    modes, covered = len(model.frequencies), int((model.smallest_falls <= RULED_OUT).sum())
    which = "the frequency" if modes == 1 else "any one mode's frequency"
    if covered < modes:
        which = f"the frequency of any one of {covered} of the {modes} modes"
    reason = f"a lasting fall of {100 * last.smallest_change:.2g}% or more in {which} is ruled out"
    if modes > 1 and math.isfinite(last.even_change):
        kind = "a sudden one" if last.time else "one"
        reason += f", and {kind} of {100 * last.even_change:.2g}% in all modes together"
    if not model.has_thermometer:
        return f"{reason}; with no thermometer, a lesser or a slow even fall looks like warm weather"
    if math.isnan(last.temperature):
        return f"{reason}; these records have no temperatures, so a lesser even fall looks like warm weather"
    return reason
