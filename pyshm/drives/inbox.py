"""`pyshm cut inbox/`: every drive that is new, from any number of vans."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyshm.archive import Failure, describe, map_files
from pyshm.dataset.identity import digest
from pyshm.dataset.ledger import LEDGER, TakenDrive, add_to_ledger, read_ledger
from pyshm.drives.arrivals import Arrival, arrivals
from pyshm.drives.cutter import CutCrossing
from pyshm.drives.cutting import NoCrossingError, checked_crossings, period_of, prepared, save_drive, zoned
from pyshm.drives.roads import DeckGrid, roads_of
from pyshm.errors import RecordError, refusing_damage
from pyshm.files import FilePath, locked
from pyshm.readers.bridges import MappedBridge
from pyshm.readers.dates import from_epoch, posix
from pyshm.readers.formats.bundles import device_of
from pyshm.readers.maps import read_bridges
from pyshm.readers.tracks import Track, own_track, read_drive, read_track, timing_of
from pyshm.record import Record


class Intake(NamedTuple):
    drive: TakenDrive
    new: bool  # False if it was cut before, or refused before for the same reason
    crossings: Sequence[CutCrossing] = ()  # that this run added, the rejected ones too
    files: Sequence[Path | None] = ()


def cut_inbox(
    inboxes: FilePath | Iterable[FilePath],
    output: FilePath,
    *,
    bridges: FilePath,
    wheelbase: float | None = None,
    label: str = "",
    vehicle: str = "",
    jobs: int | None = None,
    **reading: Any,
) -> Iterator[Intake]:
    """Cut and save each drive that `output`'s ledger lacks as it now is. Gives every drive in turn."""
    folders = [Path(inbox) for inbox in ([inboxes] if isinstance(inboxes, str | os.PathLike) else inboxes)]
    if Path(output).resolve() in (folder.resolve() for folder in folders):
        raise ValueError(f"{output} is the inbox; name another folder for the crossings")
    decks = read_bridges(bridges)
    grid, marks = DeckGrid(decks), list(map(_mark, decks))
    several = len(folders) > 1  # as from inbox/*
    found = [
        arrival
        for folder in folders
        for arrival in arrivals(folder, Path(output), vehicle or folder.resolve().name * several)
    ]
    job = _Job(decks, wheelbase, {name: value for name, value in reading.items() if value is not None})
    folder = prepared(output)
    with locked(folder / LEDGER):  # a second run waits, and then finds nothing new
        ledger, waiting = read_ledger(folder / LEDGER), []
        for arrival in found:
            old = ledger.get(arrival.name)
            same = old if old and not old.refusal and old.stamp == job.stamp(arrival, old.track) else None
            if same and {marks[index] for index in grid.near(same.roads)} <= set(same.decks):
                yield Intake(same, False)
            else:
                waiting.append((arrival, same))

        outcomes = map_files(job.cut, [arrival for arrival, _ in waiting], jobs)
        for (arrival, same), outcome in zip(waiting, outcomes, strict=True):
            if isinstance(outcome, Failure):
                outcome = TakenDrive(arrival.name, arrival.van, refusal=outcome.message), []
            drive, crossings = outcome
            if drive.refusal and drive == ledger.get(drive.name):
                yield Intake(drive, False)
                continue
            # Where only the map has changed, the crossings of the other decks stay as they are.
            done = {deck.name for deck, mark in zip(decks, marks, strict=True) if same and mark in same.decks}
            crossings = [crossing for crossing in crossings if crossing.bridge not in done]
            files = save_drive(folder, drive.name, crossings, label, drive.vehicle)
            drive = drive._replace(decks=tuple(sorted(marks[index] for index in grid.near(drive.roads))))
            with locked(folder):
                add_to_ledger(folder, drive)
            yield Intake(drive, True, crossings, files)


def _mark(deck: MappedBridge) -> str:
    """Of all that decides how it is cut. The ledger stores these."""
    line = np.round(np.array(deck.line) * 1e6).astype(int).tolist()
    sizes = round(deck.length, 1), round(float(deck.width), 1)
    return digest(line, [*map(float, sizes)], deck.joints, deck.oneway, deck.road_beneath)[:4].hex()


@dataclass(frozen=True)
class _Job:
    decks: Sequence[MappedBridge]
    wheelbase: float | None
    reading: Mapping[str, Any]

    def stamp(self, arrival: Arrival, track: str) -> str:
        """A file that is still being uploaded will have another."""
        path = arrival.path
        files = [
            *(sorted(path.rglob("*.csv")) if path.is_dir() else [path]),
            *[path.parent / track] * bool(track),
        ]
        stats = (file.stat() for file in files if file.exists())
        sizes = [(stat.st_size, int(stat.st_mtime)) for stat in stats]
        return digest(sizes, arrival.van, self.wheelbase, sorted(self.reading.items()))[:8].hex()

    def cut(self, arrival: Arrival) -> tuple[TakenDrive, list[CutCrossing]]:
        drive = TakenDrive(arrival.name, arrival.van, stamp=self.stamp(arrival, ""))
        with refusing_damage():  # whatever else goes wrong, the other drives are still cut
            try:
                vehicle = arrival.van or device_of(arrival.path) or arrival.name.partition("/")[0]
                return self._cut(arrival, drive := drive._replace(vehicle=vehicle))
            except ValueError as error:
                # The path is left out, which may be spelled otherwise on the next run.
                return drive._replace(refusal=describe(error).replace(f"{arrival.path}: ", "")), []

    def _cut(self, arrival: Arrival, drive: TakenDrive) -> tuple[TakenDrive, list[CutCrossing]]:
        stamps = {path.name: self.stamp(arrival, path.name) for path in arrival.tracks}  # before any can grow
        stretches = read_drive(arrival.path, **self.reading)
        name, track, start = _track_of(arrival, stretches)
        try:
            crossings = checked_crossings(
                arrival.path, stretches, track, self.decks, self.wheelbase, start, self.reading
            )
        except NoCrossingError:
            crossings = []
        timing = timing_of(start, stretches[0].offset, track)
        first, last = period_of(stretches)
        times = track.fixes[:, 0] - timing.lead
        saved = sum(bool(crossing.record) for crossing in crossings)
        return drive._replace(
            start=timing.date(first),
            end=timing.date(last),
            saved=saved,
            rejected=len(crossings) - saved,
            roads=roads_of(track.fixes[(times >= first) & (times <= last)]),
            track=name,
            stamp=stamps.get(name, drive.stamp),
        ), crossings


def _track_of(arrival: Arrival, stretches: Sequence[Record]) -> tuple[str, Track, datetime | None]:
    """The drive's own, or else the one beside it from the same time; and the drive's start."""
    start = stretches[0].start
    with suppress(ValueError):
        return "", own_track(arrival.path), zoned(start)
    if arrival.own_track:
        return arrival.own_track.name, read_track(arrival.own_track, start), start
    began = posix(start) if start else np.nan
    ended = began + np.ptp(period_of(stretches))
    for path in arrival.tracks:
        first, last = _period(path, path.stat().st_mtime_ns)
        if first < ended and last > began:
            return path.name, read_track(path, start), start
    when = f" from {from_epoch(round(began)).isoformat()}" if start and arrival.tracks else ""
    raise RecordError(f"it has no GPS track{when}; put the track beside it, under the same name")


@lru_cache(maxsize=4096)
def _period(track: Path, modified: int) -> tuple[float, float]:
    with suppress(ValueError):
        fixes = read_track(track).fixes
        return fixes[0, 0], fixes[-1, 0]
    return np.nan, np.nan
