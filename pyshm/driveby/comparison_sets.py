"""Chooses, from two sets of passes, those that can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyshm.driveby.comparison_conditions import Conditions, Overlap, find_overlap
from pyshm.driveby.comparison_passes import Pass
from pyshm.driveby.comparison_result import LeftOut, Usage

_SAME_PASS_DB = 0.05  # in every band: a copy, perhaps rescaled or saved with fewer digits

Day = str | float | None  # sorts in order of time


@dataclass(frozen=True)
class PassSet:
    """Every sequence has an item for each pass."""

    names: Sequence[str]
    passes: Sequence[Pass | str]  # or why the record was refused
    conditions: Conditions
    days: Sequence[Day]  # None leaves it to the record's start


@dataclass(frozen=True)
class Selection:
    """The passes kept from both sets, in an order of their own, so that the order given does not matter."""

    passes: list[Pass]
    is_recent: NDArray[np.bool_]
    days: NDArray[np.intp] | None
    overlap: Overlap
    baseline: Usage
    recent: Usage
    cepstra: list[list[NDArray]]  # of each set, whatever the conditions, as the paper would take them


def select(baseline: PassSet, recent: PassSet) -> Selection:
    for title, side in ("baseline", baseline), ("recent", recent):
        if all(isinstance(item, str) for item in side.passes):
            raise ValueError(f"no {title} pass can be used; {side.names[0]}: {side.passes[0]}")
    # Passes are numbered through both sets, the baseline first.
    names, items = [*baseline.names, *recent.names], [*baseline.passes, *recent.passes]
    split, given_days = len(baseline.passes), [*baseline.days, *recent.days]
    good = {index: item for index, item in enumerate(items) if isinstance(item, Pass)}
    faults = np.array([item if isinstance(item, str) else "" for item in items], object)

    order = sorted(good, key=lambda index: (good[index].duration, good[index].levels[-1]))
    for copy, original in _copies(order, good, split).items():
        faults[copy] = f"it repeats a {'baseline' if original < split else 'recent'} pass"
    rows = np.array([index for index in order if not faults[index]])
    cepstra = [[good[i].cepstrum for i in rows[side]] for side in (rows < split, rows >= split)]

    days = _day_numbers([good[i].day if given_days[i] is None else given_days[i] for i in rows])
    conditions = {name: values[rows] for name, values in _joined(baseline, recent).items()}
    overlap = find_overlap(conditions, np.array([good[i].duration for i in rows]), rows >= split, days)
    faults[rows] = overlap.faults
    kept = overlap.faults == ""
    rows, days = rows[kept], None if days is None else days[kept]

    def usage(indices: range) -> Usage:
        first = indices.start
        return Usage(
            used=tuple(i - first for i in indices if not faults[i]),
            left_out=tuple(
                LeftOut(i - first, names[i], faults[i], i not in good) for i in indices if faults[i]
            ),
            days=None if days is None else len(set(days[np.isin(rows, indices)])),
        )

    usages = usage(range(split)), usage(range(split, len(items)))
    return Selection([good[index] for index in rows], rows >= split, days, overlap, *usages, cepstra)


def _copies(order: list[int], passes: Mapping[int, Pass], split: int) -> dict[int, int]:
    """Each repeated pass and the one that stands for it, which is in the smaller set if it can be.

    A repeat within a set would count as evidence twice, and one across the sets would hide a change.
    """
    runs = [[order[0]]]
    for index in order[1:]:
        if np.abs(passes[index].levels - passes[runs[-1][0]].levels).max() > _SAME_PASS_DB:
            runs.append([])
        runs[-1].append(index)
    choose = min if 2 * sum(index < split for index in order) <= len(order) else max
    originals = {index: choose(run) for run in runs for index in run}
    return {index: original for index, original in originals.items() if index != original}


def _day_numbers(days: list[Day]) -> NDArray[np.intp] | None:
    """Undated passes among dated ones count as one day, which claims the least for them."""
    if all(day is None for day in days):
        return None
    ranked = sorted(
        set(days), key=lambda day: (type(day).__name__, len(day) if isinstance(day, str) else 0, day)
    )  # "9" before "10"
    numbers = {day: number for number, day in enumerate(ranked)}
    return np.array([numbers[day] for day in days])


def _joined(baseline: PassSet, recent: PassSet) -> dict[str, NDArray]:
    """Each condition through both sets. It is a category if either set gives it as text."""
    joined = {}
    for name in {**baseline.conditions, **recent.conditions}:
        parts = [side.conditions.get(name, np.full(len(side.passes), np.nan)) for side in (baseline, recent)]
        if any(part.dtype.kind == "U" for part in parts):
            parts = [np.array([_category(value) for value in part.tolist()]) for part in parts]
        joined[name] = np.concatenate(parts)
    return joined


def _category(value: str | float) -> str:
    if isinstance(value, str):
        return value.strip().casefold()
    return f"{value:g}" if np.isfinite(value) else ""
