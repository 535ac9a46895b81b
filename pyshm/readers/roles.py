"""Finds a file's clocks and sample counter among its columns."""

from dataclasses import dataclass

import numpy as np

from pyshm.errors import RecordError
from pyshm.readers import headers
from pyshm.readers.dates import epoch_tick
from pyshm.readers.source import Column
from pyshm.readers.trends import counts, first_of, head_steps, is_ramp, rises, spread
from pyshm.readers.units import acceleration_factor


@dataclass(frozen=True)
class Roles:
    clocks: list[Column]  # the best first
    counter: Column | None
    others: list[Column]


def find_roles(columns: list[Column], by_shape: bool = True) -> Roles:
    """Sort columns by their names, and with `by_shape` also by whether they rise steadily."""
    named = [column for column in columns if column.stamped or headers.is_time(column.name, column.unit)]
    clocks = [column for column in named if rises(column) and not headers.is_interval(column.name)]
    if not by_shape:  # "Time history" may be a channel's name
        return Roles(clocks, None, [column for column in columns if column not in clocks])
    named = [c for c in named if c in clocks or c.stamped or not headers.is_acceleration(c.name)]
    rest = [column for column in columns if column not in named]
    ramps = [column for column in rest if is_ramp(column) and not _is_surely_channel(column, bool(clocks))]
    counters = [c for c in rest if (c in ramps or (c.name and headers.is_counter(c.name))) and counts(c)]
    others = [c for c in rest if c not in ramps + counters and not headers.is_interval(c.name)]
    if not others:  # a clock is of no use without samples
        ramps, counters, others = [], [], rest
    if not clocks:
        _refuse_other_axes(named, ramps)
        clocks = [column for column in ramps if not column.unit and column not in counters]
    dates = [column for column in named if column.origin and column not in clocks]
    return Roles(sorted(clocks, key=_unevenness) + dates, next(iter(counters), None), others)


def _refuse_other_axes(named: list[Column], ramps: list[Column]) -> None:
    """Without these checks, a file would be read at the user's rate as if it had no clock."""
    for column in ramps:
        if headers.is_frequency(column.name, column.unit):
            raise RecordError(
                f"the file holds a spectrum, not a time record: {column.name!r} is a frequency axis; "
                "export the samples over time"
            )
    for column in named:
        if not headers.is_interval(column.name) and len(np.unique(spread(column))) > 12:
            raise RecordError(
                f"the times in {column.name or 'the file'!r} do not rise; sort the rows by time"
            )


def _is_surely_channel(column: Column, has_clock: bool) -> bool:
    named = headers.is_acceleration(column.name) or headers.axis(column.name)
    return bool(acceleration_factor(column.unit) or (has_clock and named))


def _unevenness(column: Column) -> tuple[float, bool]:
    """A sensor's own clock is finer and steadier than that of the computer which logs it."""
    steps = head_steps(column)
    scatter = round(float(steps.std() / abs(steps.mean())), 3) if len(steps) and steps.mean() else np.inf
    return scatter, column.stamped or epoch_tick(first_of(column.values)) is not None
