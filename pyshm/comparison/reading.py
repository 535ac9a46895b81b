"""A bridge's passes, read for either method, in workers where they are files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from pyshm.archive import Failure, map_files
from pyshm.cache import Forgetful
from pyshm.comparison.reduction import Reducer
from pyshm.dataset import pilot_sample
from pyshm.dataset.identity import Fingerprint, Originals, fingerprint, repeats
from pyshm.dataset.table import Entry
from pyshm.readers import NoRoadError, holds_crossing, read_crossing
from pyshm.record import ANGULAR_RATE, Channels, Crossing, Record, check_rate, choose_channels, joint_unit
from pyshm.results import LeftOut

_NO_ROAD = "it holds no road either side of the deck, as the others do"


class ReadPasses(NamedTuple):
    """Settled entries, with each one's pass, or why it has none."""

    entries: list[Entry]
    passes: dict[int, Any]
    left_out: dict[int, LeftOut]


def has_road(entry: Entry) -> bool:
    return holds_crossing(entry.path) if entry.is_file else isinstance(entry.source, Crossing)


def read_passes(
    entries: Sequence[Entry],
    reducer: Reducer | None,
    split: int,
    jobs: int | None = 1,
    scheduler: str | None = None,
) -> ReadPasses:
    """Crossings, or with a `reducer` passes cut to the deck. A pass that is repeated counts once."""
    found, prints = ReadPasses(list(entries), {}, {}), list[Fingerprint | None]()
    for row, outcome in enumerate(_outcomes(entries, reducer, jobs, scheduler)):
        prints.append(None if isinstance(outcome, LeftOut) else outcome[2])
        if isinstance(outcome, LeftOut):
            found.left_out[row] = outcome
        else:
            found.entries[row], found.passes[row] = outcome[:2]
    for copy, original in repeats(prints, split).items():
        found.left_out[copy] = _repeat("a baseline" if original < split else "a recent")
        del found.passes[copy]
    return found


class PassReader(Forgetful, Sequence[Any]):
    """The passes of a history that are of use, read as they come in. It is stored without them.

    Attributes:
        done: The entries that have been read.
        rows: The entry of each pass.
    """

    def __init__(self, reducer: Reducer | None = None) -> None:
        self._reducer, self._originals = reducer, Originals()
        self.done, self.rows, self.left_out = 0, list[int](), dict[int, LeftOut]()

    @cached_property
    def _entries(self) -> Sequence[Entry]:
        return ()

    @cached_property
    def _unclaimed(self) -> dict[int, Any]:
        return {}

    def update(self, entries: Sequence[Entry]) -> None:
        """`entries` begin with those that it has read."""
        self._entries = entries
        for row, outcome in enumerate(_outcomes(entries[self.done :], self._reducer), self.done):
            if isinstance(outcome, LeftOut):
                self.left_out[row] = outcome
            elif outcome[2] and self._originals.add(row, outcome[2]) is not None:
                self.left_out[row] = _repeat("an earlier")
            else:
                self._unclaimed[len(self.rows)] = outcome[1]
                self.rows.append(row)
        self.done = len(entries)

    def still_refuses(self, entries: Sequence[Entry]) -> bool:
        """A file may have been out of reach for a moment."""
        refused = {row: item for row, item in self.left_out.items() if item.refused}
        return list(_outcomes([entries[row] for row in refused], self._reducer)) == list(refused.values())

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if index in self._unclaimed:
            return self._unclaimed.pop(index)
        return _work(self._reducer)(self._entries[self.rows[index]])[1]


def _work(reducer: Reducer | None) -> Callable[[Entry], tuple[Entry, Any, Fingerprint | None]]:
    return partial(_reduced, reducer) if reducer else _crossing


def _outcomes(
    entries: Sequence[Entry], reducer: Reducer | None, jobs: int | None = 1, scheduler: str | None = None
) -> Iterator[tuple[Entry, Any, Fingerprint | None] | LeftOut]:
    for outcome in map_files(_work(reducer), entries, jobs, scheduler, "reading" * (jobs != 1)):
        if isinstance(outcome, Failure):
            yield LeftOut.of(outcome.item.name, outcome.message)
        else:
            yield LeftOut("", _NO_ROAD, refused=False) if outcome[1] is None else outcome


def _repeat(whose: str) -> LeftOut:
    return LeftOut("", f"it repeats {whose} pass", refused=False)


def reducer_for(baseline: Sequence[Entry]) -> Reducer:
    pilot, options = pilot_sample(_deck, baseline), baseline[0].options
    rates = [record.fs for record in pilot if isinstance(record, Record)]
    channels = options.get("channels")
    if (in_files := baseline[0].is_file) and channels:  # the reader has chosen them
        channels = range(len(pilot[0].channels))
    fs = median_low(rates) if rates and (in_files or options.get("fs") is None) else options.get("fs")
    return Reducer(pilot, check_rate(fs), channels)


def _deck(entry: Entry) -> Any:
    return deck_of(entry.source) if isinstance(entry.source, Crossing) else entry.read()


def _reduced(reducer: Reducer, entry: Entry) -> tuple[Entry, Any, Fingerprint | None]:
    record = _deck(entry)
    return entry.settled(record), reducer(record), fingerprint(record)


def _crossing(entry: Entry) -> tuple[Entry, Crossing | None, Fingerprint | None]:
    try:
        found = read_crossing(entry.path) if entry.is_file else entry.source
    except NoRoadError:
        found = entry.read()  # which raises if the file is damaged, rather than old
    if not isinstance(found, Crossing):
        return entry, None, None
    entry, marks = entry.settled(found), fingerprint(found)
    record = _with_channels(found.record, entry.options.get("channels"))
    if (record, entry.direction, entry.vehicle) != (found.record, found.direction, found.vehicle):
        found = replace(found, record=record, direction=entry.direction, vehicle=entry.vehicle)
    return entry, found, marks


def _with_channels(record: Record, channels: Channels | None) -> Record:
    """Only these accelerometers, and the gyroscope."""
    if channels is None:
        return record
    return _only(
        record, sorted({*choose_channels(record.channels, channels), *np.flatnonzero(_gyroscope(record))})
    )


def deck_of(crossing: Crossing) -> Record:
    """The accelerations while the whole vehicle is on the bridge."""
    record, (on, off) = crossing.record, crossing.deck
    on += (off - on) * min((crossing.wheelbase or 0) / crossing.length, 0.5)
    kept = [index for index, turns in enumerate(_gyroscope(record)) if not turns]
    return _only(record, kept).part(round(on * record.fs), round(off * record.fs))


def _gyroscope(record: Record) -> list[bool]:
    pairs = zip(record.channels, record.units, strict=True)
    return [unit == ANGULAR_RATE or name.startswith(("gyro", "pitch_rate")) for name, unit in pairs]


def _only(record: Record, kept: Sequence[int]) -> Record:
    names, unit = [record.channels[i] for i in kept], joint_unit([record.units[i] for i in kept])
    return Record(record.data[list(kept)], record.fs, names, unit, record.start, record.offset)
