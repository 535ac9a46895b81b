"""The files that DATA names, each with what its listing says about it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pyshm.files import FilePath
from pyshm.readers import read
from pyshm.readers.listing import read_listing
from pyshm.record import Record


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
