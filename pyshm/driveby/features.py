"""From passes, in a batch or in files, to rows of features, with settings that follow from the passes."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median_low, mode
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyshm.archive import Failure, map_files
from pyshm.dataset import pilot_sample
from pyshm.dataset.days import Day
from pyshm.dataset.identity import Fingerprint, fingerprint, repeats
from pyshm.dataset.table import Entry
from pyshm.errors import RecordError, naming
from pyshm.modal.vertical import find_axles
from pyshm.model.features import BandFeatures, Features
from pyshm.model.sensor import Sensor
from pyshm.record import Channels, Record, Signal, from_labelled
from pyshm.results import LeftOut
from pyshm.signal.resampling import PASSBAND

RECIPES = ("default", "paper")
KERNELS = ("linear", "poly", "rbf", "sigmoid")

# Set by trial on the simulated lab beam and footbridge; `tools.evaluate.drive_by` checks them.
BANDS = 450  # about 1.5% wide: lightly damped modes move by little more than that
OVERLAP = 0.6  # Hann windows then waste little of a pass; more costs time and gains nothing
USABLE_BAND = PASSBAND  # of the rate: above it, anti-alias filters differ, ours included

_SHORTEST_FRAME = 16  # samples
_LONGEST_FRAME = 32768
_OUTLIER_LENGTH = 4  # times shorter or longer than the median: a cut-off file, or an uncut drive

Result = TypeVar("Result")


def usual_lengths(lengths: Sequence[int]) -> tuple[int, int]:
    """The shortest and longest pass, outliers aside, so that one bad file does not choose the settings."""
    median = sorted(lengths)[len(lengths) // 2]
    usual = [length for length in lengths if median / _OUTLIER_LENGTH <= length <= median * _OUTLIER_LENGTH]
    return min(usual), max(usual)


def default_features(
    sensor: Sensor,
    shortest: int,
    fmin: float = 0.0,
    fmax: float | None = None,
    *,
    frames: int | None = None,
    filters: int | None = None,
    overlap: float | None = None,
    spacing: str = "mel",
) -> BandFeatures:
    """Band levels for passes of `shortest` samples or so, which `frames` frames fit end to end."""
    overlap = OVERLAP if overlap is None else overlap
    if not 0 <= overlap < 1 or (frames is not None and frames < 1):
        raise ValueError("overlap must be at least 0 and under 1, and frames at least 1")
    if frames is None:
        # Longer frames resolve modes better, but one 1 kHz channel has to stream in 32 KiB.
        affordable = max(1024, 1.1 * sensor.fs) * min(len(sensor.used), 2)
        room = min(shortest / 2, affordable)
    else:
        room = shortest / frames
    frame = 1 << int(math.log2(np.clip(room, _SHORTEST_FRAME, _LONGEST_FRAME)))
    return BandFeatures(
        sensor,
        frame,
        hop=math.ceil(frame * (1 - overlap)),
        bands=BANDS if filters is None else filters,
        fmin=fmin,
        fmax=USABLE_BAND * sensor.fs if fmax is None else fmax,
        spacing=spacing,
        pair=len(sensor.used) == 2,
        min_samples=max(frame, shortest // 2),
    )


def sensor_and_lengths(
    records: Sequence[Signal], fs: float | None, channels: Channels | None
) -> tuple[Sensor, list[int]]:
    """The sensor that recorded a batch, using `channels` or else all, and the length of each pass."""
    first = from_labelled(records[0], fs)
    if fs is None:
        if not isinstance(first, Record):
            raise ValueError("arrays state no sampling rate; give fs in Hz")
        fs = first.fs
    sensor = Sensor.from_record(first, fs, None if channels is None else find_axles(first, channels))
    return sensor, list(_each(lambda record: sensor.admit(record).shape[1], records))


def extract_rows(extract: Callable[[Signal], NDArray], records: Sequence[Signal]) -> NDArray[np.float32]:
    return np.array(list(_each(extract, records)))


def _each(work: Callable[[Signal], Result], records: Sequence[Signal]) -> Iterator[Result]:
    for index, record in enumerate(records):
        try:
            yield work(record)
        except RecordError as error:
            raise RecordError(f"record {index}: {error}") from None


class Planner(Protocol):
    """`DriveBy`, whose module workers must not import: they have no use for scikit-learn."""

    def channels_used(self, first: Signal) -> tuple[int, ...]: ...
    def plan_features(self, sensor: Sensor, lengths: Sequence[int]) -> Features: ...


class FeatureTable(NamedTuple):
    features: Features
    used: list[int]  # indices of the files that gave a row
    rows: NDArray[np.float32]
    days: tuple[Day | None, ...]
    refused: list[LeftOut]


class _Extracted(NamedTuple):
    row: NDArray[np.float32]
    length: int
    day: Day | None
    fingerprint: Fingerprint | None


class _Refused(NamedTuple):
    """Read, but refused by these features; others may take it."""

    message: str
    length: int


def extract_table(
    estimator: Planner,
    files: Sequence[Entry],
    fs: float | None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> FeatureTable:
    """A row for each file, of the features that `estimator` would choose for them all.

    The settings are guessed from a few files, so the rest are read twice only where that guess was wrong.
    """

    def extract(features: Features, indices: Sequence[int]) -> dict[int, _Extracted | _Refused | Failure]:
        some = [files[index] for index in indices]
        work = partial(_extract, features)
        return dict(zip(indices, map_files(work, some, jobs, scheduler, progress="reading"), strict=True))

    sample = pilot_sample(Entry.read, files)
    fs = fs or float(f"{median_low(record.fs for record in sample):.6g}")
    sensor = _sensor(estimator, sample, fs)
    guess = estimator.plan_features(sensor, [round(record.duration * fs) for record in sample])
    outcomes = extract(guess, range(len(files)))

    lengths = {index: found.length for index, found in outcomes.items() if not isinstance(found, Failure)}
    features = estimator.plan_features(sensor, list(lengths.values())) if lengths else guess
    alike = _give_the_same_rows(guess, features, median_low(lengths.values() or [0]))
    if again := [index for index in lengths if not alike or isinstance(outcomes[index], _Refused)]:
        outcomes |= extract(features, again)
    # A copy in a held-out fold would flatter the accuracy.
    prints = [found.fingerprint if isinstance(found, _Extracted) else None for found in outcomes.values()]
    for copy, original in repeats(prints).items():
        outcomes[copy] = _Refused(f"it repeats {files[original].path}", lengths[copy])
    used = {index: found for index, found in outcomes.items() if isinstance(found, _Extracted)}
    return FeatureTable(
        features,
        list(used),
        np.array([found.row for found in used.values()]),
        tuple(found.day for found in used.values()),
        [
            LeftOut.of(files[index].path, found.message)
            for index, found in outcomes.items()
            if not isinstance(found, _Extracted)
        ],
    )


def _sensor(estimator: Planner, sample: Sequence[Record], fs: float) -> Sensor:
    """What most of the sample agrees on, so that an odd file is refused and does not set the rule."""
    layout = mode((record.channels, record.unit) for record in sample)
    typical = [record for record in sample if (record.channels, record.unit) == layout]
    return Sensor.from_record(typical[0], fs, mode(map(estimator.channels_used, typical)))


def _extract(features: Features, file: Entry) -> _Extracted | _Refused:
    record = file.read()
    with naming(file.path):
        samples = features.sensor.admit(record, features.band)
    try:
        row = features.extract(samples)
        return _Extracted(row, samples.shape[1], file.settled(record).day, fingerprint(record))
    except RecordError as error:
        return _Refused(str(error), samples.shape[1])


def _give_the_same_rows(first: Features, second: Features, length: int) -> bool:
    noise = np.random.default_rng(0).standard_normal((first.sensor.count, length), np.float32)
    try:
        return np.array_equal(first.extract(noise), second.extract(noise))
    except RecordError:
        return False
