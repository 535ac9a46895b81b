"""A baseline and a recent set over one bridge, put on the same terms so that they can be compared."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyshm.dataset.days import as_days
from pyshm.dataset.table import Entry, category, entries_in_memory

BothSets = tuple[list[Entry], list[Entry]]

# What numbered subfolders may be, other than states of the bridge such as mass_0 and mass_192.
_DAY = re.compile(r"day[\W_]*\d+", re.IGNORECASE)
_OCCASION = re.compile(
    r"(day|week|month|year|run|drive|trip|outing|visit|session|survey|campaign|batch|part|set)[\W_\d]+",
    re.IGNORECASE,
)
_VEHICLE = re.compile(r"(van|car|bus|truck|lorry|vehicle)([\W_\d].*|\w)", re.IGNORECASE)


def paired_entries(
    baseline: Sequence[Entry], recent: Sequence[Entry], ignore: Iterable[str] = ()
) -> BothSets:
    """Days share one order, and a condition is a category in both sets if it is text in either.

    Unless "label" is ignored, subfolders may be days or vehicles, and a baseline of mixed states is refused.
    """
    both = [*baseline, *recent]
    categories = {name for entry in both for name, x in entry.conditions.items() if isinstance(x, str)}
    both = [
        replace(
            entry,
            day=day,
            conditions={
                name: category(x) if name in categories else x for name, x in entry.conditions.items()
            },
        )
        for entry, day in zip(both, as_days(entry.day for entry in both), strict=True)
    ]
    pair = both[: len(baseline)], both[len(baseline) :]
    return pair if "label" in map(category, ignore) else _without_labels(*pair)


def paired_in_memory(
    baseline: Sequence[Any], recent: Sequence[Any], conditions: Mapping[str, Any] | None, days: Any
) -> BothSets:
    """`days` and each condition are pairs, as `pyshm.compare` takes them."""
    if not isinstance(conditions, Mapping | None):
        raise ValueError("conditions must be a dict, such as {'speed': (baseline_speeds, recent_speeds)}")
    conditions, days = conditions or {}, (None, None) if days is None else days
    for name, pair in (*conditions.items(), ("days", days)):
        if not isinstance(pair, Sequence | np.ndarray) or isinstance(pair, str) or len(pair) != 2:
            raise ValueError(f"give {name} as a pair: (baseline_values, recent_values)")
    before, after = (
        entries_in_memory(batch, title, {name: pair[side] for name, pair in conditions.items()}, days[side])
        for side, (title, batch) in enumerate([("baseline", baseline), ("recent", recent)])
    )
    return paired_entries(before, after)


def _without_labels(baseline: list[Entry], recent: list[Entry]) -> BothSets:
    """Mixed states would vary so much as to hide a change."""
    labels, folders = {entry.label for entry in baseline} - {""}, (_subfolders(baseline), _subfolders(recent))
    # Where a column names the bridge, subfolders that both sets have can only be the vehicles.
    shared = any(entry.bridge for entry in baseline) and len(folders[0]) > 1 and folders[0] & folders[1]
    if all(folders) and (shared or all(map(_VEHICLE.fullmatch, folders[0] | folders[1]))):
        return _as_vehicles(baseline), _as_vehicles(recent)
    if len(labels) > 1 and not (folders[0] and all(map(_OCCASION.fullmatch, labels))):
        raise ValueError(
            f"the baseline holds passes labelled {', '.join(map(repr, sorted(labels)[:5]))}, and must be "
            "of one state; give the healthy passes alone or, if all are healthy, add --ignore label"
        )
    numbered = all(folders) and all(map(_DAY.fullmatch, folders[0] | folders[1]))
    if numbered and not any(entry.day for entry in baseline + recent):
        return _as_days(baseline, recent)
    return baseline, recent


def _subfolders(entries: list[Entry]) -> set[str]:
    """The labels, if they are the names of folders."""
    named = all(entry.is_file and entry.label in entry.path.parts for entry in entries)
    return {entry.label for entry in entries} if named else set()


def _as_vehicles(entries: list[Entry]) -> list[Entry]:
    return [replace(entry, vehicle=entry.vehicle or category(entry.label)) for entry in entries]


def _as_days(baseline: list[Entry], recent: list[Entry]) -> BothSets:
    """Each set may number its days from 1, so the recent ones are moved on until they follow the others."""
    before, after = ([day for day in as_days(x.label for x in side) if day] for side in (baseline, recent))
    overlap = max(max(before).number + 1 - min(after).number, 0)
    after = [replace(day, number=day.number + overlap) for day in after]
    return (
        [replace(entry, day=day) for entry, day in zip(baseline, before, strict=True)],
        [replace(entry, day=day) for entry, day in zip(recent, after, strict=True)],
    )
