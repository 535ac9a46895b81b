"""A weather station fills in the temperatures that records lack, and never replaces one."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyshm.dataset.table import AnyEntry
from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.readers.weather import Weather, read_weather


def with_weather(entries: Sequence[AnyEntry], weather: Weather | FilePath | None) -> list[AnyEntry]:
    """Entries must be settled, or have listed times. A table that covers none of them is refused."""
    if weather is None:
        return list(entries)
    station = weather if isinstance(weather, Weather) else read_weather(weather)
    times = [entry.time for entry in entries if entry.time]
    if entries and not times:
        raise RecordError(
            f"the records have no dates to look up in {station.path}; give them a listing with times"
        )
    readings = station.at(entry.time for entry in entries)
    if times and np.isnan(readings).all():
        raise RecordError(f"{station.path} has no reading near any record's time, such as {times[0]}")
    return [
        replace(entry, temperature=reading) if math.isnan(entry.temperature) else entry
        for entry, reading in zip(entries, readings.tolist(), strict=True)
    ]
