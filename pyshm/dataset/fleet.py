"""All that a fleet has recorded: the folders that `cut` and loggers wrote, as one table."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from sys import intern
from typing import NamedTuple

import numpy as np

from pyshm.archive import describe
from pyshm.dataset.events import BridgeEvent
from pyshm.dataset.ledger import LEDGER
from pyshm.dataset.register import Register
from pyshm.dataset.table import Entry, by_bridge, entries_of, renamed, time_order
from pyshm.errors import RecordError, naming
from pyshm.files import EVENTS, FIXED_LISTING, JOURNAL, LISTING, REJECTIONS, FilePath, numbered
from pyshm.readers.bridges import MappedBridge
from pyshm.readers.dates import days_in, posix_times
from pyshm.readers.formats.arrays import SUFFIX
from pyshm.readers.listing import SET_ASIDE, Listing, read_listing, recover
from pyshm.readers.sheets import read_sheet, read_times
from pyshm.results import LeftOut

_SAME_PASS = 2.0  # s; no vehicle crosses one bridge twice within this
_UNUSABLE = "no listing names it, and it is no crossing as pyshm saves one; list it, or move it away"


class Rejection(NamedTuple):
    """A crossing that `cut` or a logger could not save."""

    bridge: str
    time: datetime | None
    left_out: LeftOut
    bridge_id: str = ""


class Fleet(NamedTuple):
    entries: list[Entry]  # each dated crossing once, a bridge at a time and in order of time
    rejections: list[Rejection]
    refused: list[LeftOut]  # tables and records that cannot be used
    register: Register  # entries and rejections bear its names and numbers, whatever they were cut under


class BridgeRecord(NamedTuple):
    """All that is known of one bridge."""

    name: str
    id: str
    mapped: MappedBridge | None
    entries: list[Entry]
    rejections: list[Rejection]
    events: list[BridgeEvent]


def read_fleet(sources: FilePath | Iterable[FilePath], bridges: Sequence[MappedBridge] = ()) -> Fleet:
    """From folders, folders of folders, or listings. In a folder, a saved crossing counts without its row."""
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    contents = [_contents(Path(source)) for source in paths]
    tables = {table.resolve(): table for found, _ in contents for table in found}
    listings, rejections, refused = [], [], []
    covered: set[Path] = set()  # `cut` lists each crossing again in its bridge's subfolder
    homes: set[Path] = set()
    for table in tables.values():
        if table.parent in covered:
            continue
        try:
            if table.stem.startswith(Path(REJECTIONS).stem):
                rejections += _rejections(table)
            else:
                listings.append(_crossings(read_listing(table), table.parent))
                homes.add(table.parent)
                folders = {file.rpartition(os.sep)[0] for file in listings[-1].files}
                covered |= set(map(Path, folders)) - {table.parent}
        except (RecordError, OSError) as error:
            refused.append(LeftOut.of(table, describe(error)))
    listed = Listing.joined(listings)
    listings, saved = [listed], [name for _, names in contents for name in names]
    for home, strays in _strays(saved, listed, homes).items():
        found = recover(strays, listed)
        found = found.take(row for row, bridge in enumerate(found.text.get("bridge", ())) if bridge)
        listings += [_crossings(found, home)] if found else []
        refused += [LeftOut(str(path), _UNUSABLE) for path in sorted(set(strays) - set(found.paths))]
    del contents, saved  # a year's names take much memory
    entries = entries_of(Listing.joined(listings))
    del listings, listed
    why = "it has no date; cut its drive with --start"
    refused += [LeftOut(entry.name, why) for entry in entries if not entry.time]
    entries = [entry for entry in entries if entry.time]
    rows: list[Entry | Rejection] = [*entries, *rejections]
    order = np.argsort(np.nan_to_num(posix_times([row.time for row in rows])), kind="stable").tolist()
    register = Register(bridges, ((rows[at].bridge, rows[at].bridge_id) for at in order))
    known = (register.of(item.bridge, item.bridge_id) for item in rejections)
    rejections = [
        x._replace(bridge=now.name, bridge_id=now.id) for x, now in zip(rejections, known, strict=True)
    ]
    groups = by_bridge(renamed([entries], register)[0]).values()
    return Fleet([one for group in groups for one in _each_pass_once(group)], rejections, refused, register)


def bridge_records(
    fleet: Fleet, events: Iterable[BridgeEvent] = ()
) -> tuple[list[BridgeRecord], list[LeftOut]]:
    """Each bridge of the map, then any other that has a crossing; and the events that name no such bridge."""
    records = [BridgeRecord(*bridge, [], [], []) for bridge in fleet.register.bridges]
    by_name = {record.name: record for record in records}
    for entry in fleet.entries:
        by_name[entry.bridge].entries.append(entry)
    for item in fleet.rejections:
        by_name[item.bridge].rejections.append(item)
    refused = []
    for event in events:
        if (at := fleet.register.find(event.bridge)) is None:
            why = f"no bridge is called {event.bridge!r}; spell it as the list does, or give its number"
            refused.append(LeftOut(event.place, why))
        else:
            records[at].events.append(event)
    return [record for record in records if record.mapped or record.entries or record.rejections], refused


def _contents(source: Path) -> tuple[list[Path], list[str]]:
    """The listings and tables of rejections under a folder, from the top down; and the saved records."""
    if not source.is_dir():
        source.stat()  # raises if there is no such path
        return [source] * (source.name != EVENTS), []
    found: list[Path] = []
    records: list[str] = []
    fixed = False
    for folder, below, names in os.walk(source):
        if FIXED_LISTING in names and LISTING not in names:  # a fixed sensor's records are no crossings
            below[:], fixed = [], True
            continue
        saved = (name for name in sorted(names) if name.endswith(SUFFIX) and name[0] not in (".", SET_ASIDE))
        records += [folder + os.sep + name for name in saved]
        own = [takewhile(Path.exists, numbered(Path(folder, name))) for name in (LISTING, REJECTIONS)]
        found += [table for series in own for table in series]
        # A logger keeps its trials in replay/, beside its own journal of them.
        below[:] = sorted(
            name
            for name in below
            if name[0] != "." and not (name == "replay" and Path(folder, name, JOURNAL).exists())
        )
    if not (found or records or fixed or (source / LEDGER).exists()):
        raise ValueError(f"{source} holds no {LISTING}; give the folders that pyshm cut or pyshm log wrote")
    return found, records


def _strays(records: list[str], listed: Listing, homes: set[Path]) -> dict[Path, list[Path]]:
    """The records that no row names, by the folder whose listing would hold them."""
    known = set(listed.files)
    strays = defaultdict(list)
    if unknown := [Path(name) for name in records if name not in known]:
        seen = set(map(os.path.realpath, known))
        for path in unknown:
            if (whole := os.path.realpath(path)) not in seen:
                seen.add(whole)
                strays[path.parent if path.parent in homes else path.parent.parent].append(path)
    return strays


def _crossings(listing: Listing, home: Path) -> Listing:
    """Where a row names no vehicle, its folder stands for one. Its time alone gives its day."""
    if not all(listing.text.get("bridge", [""])):
        raise RecordError("each row must name its file and its bridge, as in the listings of pyshm cut")
    folder = os.path.relpath(home) if home != Path() else Path.cwd().name
    vehicles = tuple(intern(name or folder) for name in listing.text.get("vehicle", ("",) * len(listing)))
    days = days_in(listing.times) if listing.times else None
    return replace(listing, labels=None, days=days, text={**listing.text, "vehicle": vehicles})


def _rejections(table: Path) -> list[Rejection]:
    with naming(table):
        sheet = read_sheet(table, lambda row: "rejected" in row)
        columns = [sheet.find(name) for name in ("bridge", "place", "rejected")]
        if None in columns:
            raise RecordError("it needs the columns place, time, bridge and rejected")
        times = read_times(sheet) or (None,) * len(sheet.lines)
    numbers = [""] * len(times) if (at := sheet.find("bridgeid")) is None else sheet.text(at)
    rows = zip(times, numbers, *(sheet.text(column or 0) for column in columns), strict=True)
    return [Rejection(bridge, time, LeftOut(place, why), number) for time, number, bridge, place, why in rows]


def _each_pass_once(entries: list[Entry]) -> list[Entry]:
    """A drive that was cut again, or a folder that was copied, is known from the listings alone."""
    seconds, order = posix_times([entry.time for entry in entries]), time_order(entries)
    if np.all(np.diff(seconds[order]) >= _SAME_PASS):
        return [entries[row] for row in order]

    def alike(one: int, other: int) -> bool:
        if entries[one].vehicle == entries[other].vehicle:
            return True
        paths = entries[one].path, entries[other].path
        return seconds[one] == seconds[other] and all(map(Path.is_file, paths)) and filecmp.cmp(*paths, False)

    kept: list[int] = []
    lately: dict[int, int] = {}  # each row of the last moments, and its pass's place in `kept`
    for row in order:
        lately = {other: at for other, at in lately.items() if seconds[row] - seconds[other] < _SAME_PASS}
        at = lately[row] = next((at for other, at in lately.items() if alike(row, other)), len(kept))
        if at == len(kept):
            kept.append(row)
        elif entries[row].vehicle == entries[kept[at]].vehicle:
            kept[at] = max(row, kept[at])  # as it was cut last
    return [entries[row] for row in kept]
