"""The files that DATA names, each with what its listing says about it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from statistics import median_low
from typing import Any

from pyshm.archive import Failure, map_files
from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.monitoring.intake import screen_if_resampled, time_order
from pyshm.readers import read
from pyshm.readers.listing import read_listing
from pyshm.record import Record
from pyshm.signal.resampling import to_rate

_PROBES = 9  # files that are read first, for the rate and the order


@dataclass(frozen=True)
class Source:
    path: Path
    time: datetime | None
    temperature: float
    options: Mapping[str, Any]  # for `pyshm.read`

    def read(self) -> Record:
        return read(self.path, **self.options)


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str

    @classmethod
    def of(cls, path: FilePath, message: str) -> "LeftOut":
        return cls(str(path), message.removeprefix(f"{path}: "))


def list_sources(data: FilePath, options: Mapping[str, Any]) -> list[Source]:
    """A rate in the listing is believed over the one in `options`."""
    listing = read_listing(data)
    unknown = (None,) * len(listing)
    temperatures = listing.conditions.get("temperature", [math.nan] * len(listing))
    return [
        Source(path, time, float(temperature), {**options, "fs": rate or options.get("fs")})
        for path, time, temperature, rate in zip(
            listing.paths, listing.times or unknown, temperatures, listing.rates or unknown, strict=True
        )
    ]


@dataclass(frozen=True)
class RecordFiles(Sequence[Record]):
    """Reads each record when it is asked for, so that a baseline need not fit in memory."""

    sources: list[Source]
    fs: float

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Any) -> Any:
        record = self.sources[index].read()
        resampled = to_rate(record, self.fs)
        screen_if_resampled(record, resampled)
        return resampled


def in_time_order(sources: list[Source], jobs: int | None, scheduler: str | None) -> RecordFiles:
    """At the files' usual rate. Only if their own clocks contradict their names are all read twice."""
    spread = sources[:: max(1, len(sources) // _PROBES)]
    outcomes = list(map_files(_rate_and_time, spread, jobs=1))
    probes = [found for found in outcomes if not isinstance(found, Failure)]
    if not probes:
        reason = next(found.message for found in outcomes if isinstance(found, Failure))
        raise RecordError(f"none of the {len(spread)} file(s) tried could be read: {reason}")
    rates, times = zip(*probes, strict=True)
    if time_order(times) != list(range(len(times))) and not all(source.time for source in sources):
        clocks = map_files(_rate_and_time, sources, jobs, scheduler, "ordering")
        sources = [
            source if isinstance(found, Failure) else replace(source, time=found[1])
            for source, found in zip(sources, clocks, strict=True)
        ]
    order = time_order([source.time for source in sources])
    return RecordFiles([sources[row] for row in order], median_low(rates))


def _rate_and_time(source: Source) -> tuple[float, datetime | None]:
    record = source.read()
    return record.fs, source.time or record.start
