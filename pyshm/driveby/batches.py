"""Walking a batch of passes, with errors that say which one is at fault."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pyshm.arrays import Signal
from pyshm.driveby.channels import Channels, choose_channels
from pyshm.errors import RecordError
from pyshm.model.sensor import Sensor
from pyshm.record import Record

Result = TypeVar("Result")


def survey(
    records: Sequence[Signal], fs: float | None, channels: Channels | None
) -> tuple[Sensor, list[int]]:
    """The sensor that recorded a batch, using `channels` or else all, and the length of each pass."""
    first = records[0]
    if fs is None:
        if not isinstance(first, Record):
            raise ValueError("arrays state no sampling rate; give fs in Hz")
        fs = first.fs
    sensor = Sensor.from_record(first, fs, None if channels is None else choose_channels(first, channels))
    return sensor, list(_each(lambda record: sensor.samples(record).shape[1], records))


def extract_rows(extract: Callable[[Signal], NDArray], records: Sequence[Signal]) -> NDArray[np.float32]:
    return np.array(list(_each(extract, records)))


def _each(work: Callable[[Signal], Result], records: Sequence[Signal]) -> Iterator[Result]:
    for index, record in enumerate(records):
        try:
            yield work(record)
        except RecordError as error:
            raise RecordError(f"record {index}: {error}") from None
