"""Files of passes, and bringing their records to a model's rate."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pyshm.model.features import Features
from pyshm.readers import read
from pyshm.record import Record
from pyshm.signal.resampling import to_rate
from pyshm.signal.screening import screen

if TYPE_CHECKING:
    from pyshm.readers.listing import Listing


class PassFile(NamedTuple):
    path: Path
    fs: float | None = None  # from a listing

    def read(self, reading: Mapping[str, Any]) -> Record:
        """`reading` holds keyword arguments for `pyshm.read`."""
        return read(self.path, **{**reading, "fs": self.fs or reading.get("fs")})


def listed_files(listing: "Listing") -> list[PassFile]:
    return list(map(PassFile, listing.paths, listing.rates or [None] * len(listing)))


def at_sensor_rate(record: Record, features: Features) -> Record:
    """The record at the sensor's rate, or a RecordError where it does not hold the features' band."""
    sensor = features.sensor
    if record.fs == sensor.fs:
        return record
    # Resampling would smooth away the flat tops of a clipped or stuck channel.
    screen(sensor.samples(replace(record, fs=sensor.fs)), sensor.used, sensor.names)
    return to_rate(record, sensor.fs, features.band)
