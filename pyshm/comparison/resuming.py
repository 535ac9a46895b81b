"""Measures a bridge's passes by road and deck, carrying on from where an earlier survey left off."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyshm.cache import Shelf, digest_of
from pyshm.comparison.deck import REFERENCE, DeckHistory
from pyshm.comparison.measured import Measured
from pyshm.comparison.reading import PassReader, reducer_for
from pyshm.comparison.road import RoadHistory
from pyshm.dataset.table import Entry
from pyshm.errors import RecordError
from pyshm.modal.layout import SpanLayout
from pyshm.record import Floats, Indices

_TRIAL = 2 * REFERENCE  # passes, which tell at little cost whether the deck alone shows a mode
# Days before the survey's own, on whose eves the work is stored. The first serves if drives come in late.
_CHECKPOINTS = 7, 0


class Measuring:
    """Its outcome is the same however the days are portioned, if the first portion holds `_TRIAL` passes."""

    def __init__(self, layout: SpanLayout, false_alarm: float) -> None:
        self._reader, self._false_alarm = PassReader(), false_alarm
        self._road = RoadHistory(self._reader, layout)
        self._deck: tuple[PassReader, DeckHistory] | None = None
        self._deck_shows: bool | None = None  # a mode, in the trial
        self._deck_fails = False

    @property
    def count(self) -> int:
        return self._reader.done

    def still_holds(self, entries: Sequence[Entry]) -> bool:
        return all(reader.still_refuses(entries) for reader in (self._reader, *(self._deck or ())[:1]))

    def update(self, entries: Sequence[Entry], days: Floats, pavings: Indices) -> None:
        self._reader.update(entries)
        rows = self._reader.rows
        self._road.update(days[rows].astype(int).tolist(), pavings[rows].tolist())
        try:
            if self._deck_shows is None and self._wants_deck:
                self._deck_shows = bool(self._on_deck(entries[:_TRIAL]).gauges)
            if self._wants_deck:
                self._on_deck(entries)
        except RecordError:
            self._deck_fails = True
        self._deck = self._deck if self._wants_deck else None

    @property
    def _roadless(self) -> bool:
        return len(self._reader) < self.count / 2

    @property
    def _wants_deck(self) -> bool:
        """It is for older records, and for a bridge that rings above the road method's band."""
        worth_it = self._deck_shows is not False or self._roadless
        return worth_it and not (self._deck_fails or self._road.found_at_once)

    def _on_deck(self, entries: Sequence[Entry]) -> Measured:
        if not self._deck:
            reducer = reducer_for(entries[:REFERENCE])
            self._deck = PassReader(reducer), DeckHistory(reducer.bands, self._false_alarm)
        reader, history = self._deck
        done = len(reader)
        reader.update(entries)
        for index, row in enumerate(reader.rows[done:], done):
            history.add(row, entries[row], reader[index])
        return history.measured

    def measured(self, split: int) -> Measured:
        """`split` only divides the report."""
        rows = self._reader.rows
        found = self._road.measured(int(np.searchsorted(rows, split))).renumbered(rows)
        found = replace(found, left_out={**self._reader.left_out, **found.left_out})
        if not self._deck:
            return found
        reader, history = self._deck
        found = replace(found, layout=None) if self._roadless else found
        return found.with_deck(replace(history.measured, left_out=reader.left_out))


def measure_lifetime(
    entries: Sequence[Entry],
    days: Floats,
    pavings: Indices,
    layout: SpanLayout,
    false_alarm: float,
    today: float,
    shelf: Shelf,
) -> Measuring:
    """`days` are whole, and `pavings` counts the resurfacings before each entry."""
    facts = [ascii((layout, false_alarm)), *map(_facts, entries, pavings.tolist())]

    def name_at(count: int) -> str:
        return f"{count}-{digest_of(''.join(facts[: 1 + count]).encode())}"

    measuring, stored = Measuring(layout, false_alarm), shelf.names()
    whole_days = {str(count): count for count in (1 + np.flatnonzero(np.diff(days, append=np.inf))).tolist()}
    for count in sorted({whole_days.get(name.partition("-")[0], 0) for name in stored} - {0}, reverse=True):
        if (found := shelf.load(name_at(count))) and found.still_holds(entries):
            measuring = found
            break
    counts = np.searchsorted(days, today - np.array(_CHECKPOINTS)).tolist()
    kept = {count: name_at(count) for count in (measuring.count, *counts) if count >= _TRIAL}
    for count, name in kept.items():
        if count > measuring.count:
            measuring.update(entries[:count], days, pavings)
            shelf.store(name, measuring)
    shelf.keep_only([kept[count] for count in sorted(kept)[-len(_CHECKPOINTS) :]])
    measuring.update(entries, days, pavings)
    return measuring


def _facts(entry: Entry, paving: int) -> str:
    """Any write to a file, and any move, changes its times or its inode."""
    try:
        stat = os.stat(entry.name)  # noqa: PTH116 - a Path is slower
        file = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
    except OSError:
        file = ""
    known = entry.name, entry.options, entry.vehicle, entry.direction, entry.temperature, entry.conditions
    return f"{known!a} {entry.time} {file} {paving}\n"
