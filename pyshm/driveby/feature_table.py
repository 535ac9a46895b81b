"""The features of many files of passes, with one record in memory at a time."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import islice
from statistics import median_low, mode
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.archive import Failure, map_files
from pyshm.driveby.pass_files import PassFile, at_sensor_rate
from pyshm.errors import RecordError
from pyshm.model.features import Features
from pyshm.model.sensor import Sensor
from pyshm.readers.reading import naming
from pyshm.record import Record

if TYPE_CHECKING:  # workers import this module, and have no use for scikit-learn
    from pyshm.driveby.estimator import DriveBy

_SAMPLE = 7  # files read first, to learn the rate, the channels and the usual length


class FeatureTable(NamedTuple):
    features: Features
    used: list[int]  # indices of the files that gave a row
    rows: NDArray[np.float32]
    starts: list[datetime | None]
    refused: list[Failure]


class _Extracted(NamedTuple):
    row: NDArray[np.float32]
    length: int
    start: datetime | None


class _Refused(NamedTuple):
    """Read, but refused by these features; others may take it."""

    message: str
    length: int


def extract_table(
    estimator: "DriveBy",
    files: Sequence[PassFile],
    reading: Mapping[str, Any],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> FeatureTable:
    """A row for each file, of the features that `estimator` would choose for them all.

    The settings are guessed from a few files, so the rest are read twice only where that guess was wrong.
    """

    def extract(features: Features, indices: Sequence[int]) -> dict[int, _Extracted | _Refused | Failure]:
        some = [files[index] for index in indices]
        work = partial(_extract, features, reading)
        return dict(zip(indices, map_files(work, some, jobs, scheduler, progress="reading"), strict=True))

    sample = _sample(files, reading)
    fs = reading.get("fs") or float(f"{median_low(record.fs for record in sample):.6g}")
    sensor = _sensor(estimator, sample, fs)
    guess = estimator.plan_features(sensor, [round(record.duration * fs) for record in sample])
    outcomes = extract(guess, range(len(files)))

    lengths = {index: found.length for index, found in outcomes.items() if not isinstance(found, Failure)}
    features = estimator.plan_features(sensor, list(lengths.values())) if lengths else guess
    alike = _give_the_same_rows(guess, features, median_low(lengths.values() or [0]))
    if again := [index for index in lengths if not alike or isinstance(outcomes[index], _Refused)]:
        outcomes |= extract(features, again)
    used = {index: found for index, found in outcomes.items() if isinstance(found, _Extracted)}
    return FeatureTable(
        features,
        list(used),
        np.array([found.row for found in used.values()]),
        [found.start for found in used.values()],
        [
            Failure(files[index].path, found.message)
            for index, found in outcomes.items()
            if not isinstance(found, _Extracted)
        ],
    )


def _sample(files: Sequence[PassFile], reading: Mapping[str, Any]) -> list[Record]:
    """A few records from all over the list."""
    stride = max(len(files) // _SAMPLE, 1)
    spread = [file for first in range(stride) for file in files[first::stride]]
    outcomes = map_files(lambda file: file.read(reading), spread, jobs=1)
    sample = list(islice((found for found in outcomes if isinstance(found, Record)), _SAMPLE))
    return sample or [files[0].read(reading)]  # raises, with the reason


def _sensor(estimator: "DriveBy", sample: Sequence[Record], fs: float) -> Sensor:
    """What most of the sample agrees on, so that an odd file is refused and does not set the rule."""
    layout = mode((record.channels, record.unit) for record in sample)
    typical = [record for record in sample if (record.channels, record.unit) == layout]
    return Sensor.from_record(typical[0], fs, mode(map(estimator.channels_used, typical)))


def _extract(features: Features, reading: Mapping[str, Any], file: PassFile) -> _Extracted | _Refused:
    record = file.read(reading)
    with naming(file.path):
        record = at_sensor_rate(record, features)
    length = record.data.shape[1]
    try:
        return _Extracted(features.extract(record), length, record.start)
    except RecordError as error:
        return _Refused(f"{file.path}: {error}", length)


def _give_the_same_rows(first: Features, second: Features, length: int) -> bool:
    noise = np.random.default_rng(0).standard_normal((first.sensor.count, length), np.float32)
    try:
        return np.array_equal(first.extract(noise), second.extract(noise))
    except RecordError:
        return False
