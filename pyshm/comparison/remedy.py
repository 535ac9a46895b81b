"""The one thing that the owner should do next about a bridge."""

from collections.abc import Sequence
from math import ceil
from typing import Literal, NamedTuple

import numpy as np

from pyshm.comparison.followed import Followed
from pyshm.comparison.measured import FIRST_SEARCH
from pyshm.comparison.reasons import Reasons
from pyshm.history.series import Finding

# The most urgent first.
Task = Literal[
    "inspect",
    "cross soon",
    "confirm resurfacing",
    "check sensors",
    "cross again",
    "await records",
    "give temperatures",
    "add passes",
    "put on a route",
    "fit sensors",
    "none",
]

FIRST_LEVELS = 40  # passes of one vehicle over one surface, after which the supports can usually be judged

_A_FEW = 10  # passes


class Remedy(NamedTuple):
    action: Task
    passes: int | None = None  # further ones, where that is what it takes


def remedy_for(told: Reasons, shown: Followed | None, withheld: bool, hidden: bool) -> Remedy:
    """For an inconclusive bridge. There is none where all that a vehicle can see has been cleared.

    Args:
        shown: The mode that stands most in the way.
        withheld: The newest passes were of no use.
        hidden: Something in them could hide a change of the modes.
    """
    if withheld:
        return Remedy("check sensors")
    if any(one.finding.alarm or one.finding == Finding.SUSPECT for one in told.every) or (
        shown and shown.faded
    ):
        return Remedy("cross soon", _A_FEW)

    if told.new_road:
        return Remedy("confirm resurfacing")

    count, layout = len(told.entries), told.measured.layout
    open_ = [part for part in told.parts if part.status != "unchanged" and part.member.kind != "span"]
    if coarse := _coarse([part.level for part in open_]):
        return Remedy("add passes", told.more_passes(coarse))
    if open_ and told.measured.unlevelled and count >= FIRST_SEARCH:
        return Remedy("check sensors")
    if open_:
        return _up_to(FIRST_LEVELS, min((len(x.level.gauge.rows) for x in open_ if x.level), default=count))

    if shown and (shown.gauge.bends or not layout):
        if hidden or shown.finding == Finding.UNSEEN:
            return Remedy("add passes", _A_FEW)
        if _coarse([shown]) and np.isnan(told.known.temperatures).all():
            return Remedy("give temperatures", told.more_passes([shown]))
        if _coarse([shown]):
            return Remedy("add passes", told.more_passes([shown]))
    if count < FIRST_SEARCH and not (layout and layout.too_short):
        return _up_to(FIRST_SEARCH, count)
    return Remedy("none" if layout else "fit sensors")


def _coarse(gauges: Sequence[Followed | None]) -> list[Followed]:
    return [one for one in gauges if one and one.finding == Finding.COARSE]


def _up_to(enough: int, count: int) -> Remedy:
    return Remedy("add passes", _A_FEW * max(ceil((enough - count) / _A_FEW), 1))
