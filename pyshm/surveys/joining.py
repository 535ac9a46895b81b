"""One line for a bridge that has fixed sensors, and that vehicles may cross too."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pyshm.comparison.remedy import Task
from pyshm.surveys.news import Standing
from pyshm.surveys.result import SurveyedBridge
from pyshm.surveys.sensors import Sensed


def joint_standing(other: Standing, sensors: Standing, suspected: bool) -> Standing:
    """An alarm from either stands. Otherwise sensors that work speak for the spans, and for the bridge."""
    if sensors.status == "changed":
        return sensors._replace(supports=other.supports, episode=max(other.episode, sensors.episode))
    if other.status == "changed" or suspected:
        return other
    return other._replace(stale=True) if sensors.stale else sensors._replace(supports=other.supports)


def with_sensors(line: SurveyedBridge, models: Sequence[Path], sensed: Sensed) -> SurveyedBridge:
    doubted = line.action in ("cross soon", "confirm resurfacing")
    standing = joint_standing(line.standing, sensed.standing, doubted)
    action: Task = line.action if doubted else "await records"
    if standing.stale:
        action = "check sensors"
    elif standing.status != "inconclusive":
        action = "inspect" if standing.status == "changed" else "none"
    reasons = [sensed.reason, line.reason * bool(line.last_crossed)]
    return replace(
        line,
        standing=standing,
        reason=" ".join(reasons[:: -1 if line.status == "changed" else 1]).strip(),
        action=action,
        passes_needed=line.passes_needed if action == line.action else None,
        onset=min(filter(None, (line.onset, sensed.raised)), default=None),
        last_seen=max(filter(None, (line.last_seen, sensed.last_seen)), default=None),
        monitors=tuple(map(str, models)),
        refused=line.refused + sensed.refused,
        series=line.series + sensed.series,
    )
