"""Reduces a pass to the few numbers that a comparison needs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_low, mode

import numpy as np
from numpy.typing import NDArray

from pyshm.arrays import Signal, as_signal
from pyshm.driveby.channels import choose_channels
from pyshm.driveby.comparison_roughness import Canceller
from pyshm.driveby.pass_files import at_sensor_rate
from pyshm.driveby.recipe import default_features
from pyshm.errors import RecordError
from pyshm.model.features import MfccFeatures
from pyshm.model.sensor import Sensor
from pyshm.record import Record
from pyshm.signal.cepstrum import mfcc

SUM, DIFFERENCE, DELAYED_DIFFERENCE = "sum of the axles", "difference of the axles", "delayed difference"

_PILOT_PASSES = 7
_SHORTER = 0.8  # of the pilot's usual length: what the frames must suit
_DB = np.float32(10 / np.log(10))


@dataclass(frozen=True, eq=False)
class Pass:
    levels: NDArray[np.float32]  # dB, one signal after another
    cepstrum: NDArray[np.float32]  # the paper's features
    duration: float
    fs: float  # as recorded
    day: str | None


def pilot_indices(count: int) -> list[int]:
    """The few baseline passes that the settings are fitted to."""
    return sorted(set(np.linspace(0, count - 1, _PILOT_PASSES).round().astype(int).tolist()))


class Reducer:
    """Turns a record into a Pass, or raises RecordError. `signals` gives each signal's frequencies."""

    def __init__(self, pilot: Sequence[Signal], fs: float, channels: Sequence[str | int] | None) -> None:
        shapes = [_shape(record) for record in pilot]
        count = mode([shape[0] for shape in shapes if shape] or [0])
        usual = [x for x, shape in zip(pilot, shapes, strict=True) if shape[:1] == (count,)] or pilot
        self._sensor = sensor = Sensor.from_record(usual[0], fs, choose_channels(usual[0], channels))
        lengths = [round(x.duration * fs) if isinstance(x, Record) else _shape(x)[1] for x in usual]
        shortest = int(_SHORTER * median_low(lengths))
        self._bands = default_features(sensor, shortest)
        self._paper = MfccFeatures.fitted(sensor, shortest, shortest)

        paired = len(sensor.used) == 2
        names = (SUM, DIFFERENCE) if paired else [f"channel {sensor.channel_name(i)}" for i in sensor.used]
        self.signals: dict[str, NDArray] = dict.fromkeys(names, self._bands.centres)
        self._canceller = None
        if paired:
            sound = []
            for record in usual:
                with suppress(RecordError):
                    sound.append(self._samples_and_levels(record)[0])
            self._canceller = Canceller.fitted(sound, (sensor.used[0], sensor.used[1])) if sound else None
        if self._canceller:
            self.signals[DELAYED_DIFFERENCE] = self._canceller.frequencies(fs)

    def __call__(self, record: Signal) -> Pass:
        samples, levels = self._samples_and_levels(record)
        if self._canceller:
            levels = np.concatenate([levels, self._canceller.levels(samples)], dtype=np.float32)
        fs = self._sensor.fs
        cepstrum = mfcc(samples[self._sensor.used[-1]], fs, self._paper.frames, self._paper.filters).ravel()
        recorded_fs, start = (record.fs, record.start) if isinstance(record, Record) else (fs, None)
        day = str(start.date()) if start else None
        return Pass(_DB * levels, cepstrum, samples.shape[1] / fs, recorded_fs, day)

    def _samples_and_levels(self, record: Signal) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        if isinstance(record, Record):
            record = at_sensor_rate(record, self._bands)
        samples = self._sensor.samples(record)
        return samples, self._bands.extract(samples)


def _shape(record: Signal) -> tuple[int, ...]:
    try:
        return np.atleast_2d(as_signal(record)).shape
    except RecordError:
        return ()
