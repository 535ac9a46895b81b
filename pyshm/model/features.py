"""The features that a model computes from a pass. Training and inference both get them from the C core."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm._native.classifier import Extractor
from pyshm.errors import RecordError
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.sensor import Sensor
from pyshm.record import Signal, check_count
from pyshm.signal.cepstrum import SPACINGS, check_bank, check_fits, check_power_of_two, checked_mfcc
from pyshm.signal.decomposition import check_iteration, starting_centres

PAPER_FRAMES = 6
PAPER_FILTERS = 61
SHORTEST_USEFUL_FRAME = 128
LONGEST_PASS = 2**31 - 1

_SECTION = struct.Struct("<3d9I4x")
_VMD_SECTION = struct.Struct("<3d3I4x")
_VMD_MOST_MODES, _VMD_MOST_ITERATIONS, _VMD_MOST_SAMPLES = 32, 100_000, 2**20  # the core's limits

Output = TypeVar("Output")


class Features:
    """What all kinds of features share. Instances are immutable and picklable."""

    name: ClassVar[str]
    sensor: Sensor
    fmax: float | None
    min_samples: int
    max_samples: int

    def _stored(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def sections(self) -> dict[str, bytes]:
        return self.sensor.sections() | {
            "FEAT": _SECTION.pack(*self._stored(), self.min_samples, self.max_samples)
        }

    @staticmethod
    def from_file(file: ModelFile) -> "Features | None":
        """None where the model takes rows of numbers. The core must have accepted the file."""
        sensor, section = Sensor.from_file(file), file.section("FEAT")
        if sensor is None or section is None:
            return None
        fmin, fmax, overlap, kind, filters, spacing, n_fft, frames, hop, pair, *lengths = (
            _SECTION.unpack_from(section)
        )
        if kind == MfccFeatures.kind:
            return MfccFeatures(
                sensor, frames, filters, overlap, fmin, fmax, SPACINGS[spacing], n_fft, *lengths
            )
        if kind == VmdFeatures.kind:
            own = file.section("VMDS") or b""
            alpha, tau, tol, modes, max_iter, given = _VMD_SECTION.unpack_from(own)
            init = struct.unpack_from(f"<{modes}d", own, _VMD_SECTION.size) if given else "peaks"
            return VmdFeatures(sensor, modes, alpha, tau, init, tol, max_iter, n_fft, *lengths)
        return BandFeatures(sensor, n_fft, hop, filters, fmin, fmax, SPACINGS[spacing], bool(pair), *lengths)

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(ModelFile.pack(ModelKind.CLASSIFIER, self.sections()).bytes)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_extractor"}

    @property
    def size(self) -> int:
        return self._extractor.size

    @property
    def band(self) -> float:
        """The highest frequency that the features use, in Hz."""
        return self.sensor.fs / 2 if self.fmax is None else self.fmax

    def extract(self, record: Signal) -> NDArray[np.float32]:
        return self.run(self._extractor.run, record)

    def run(self, core: Callable[[NDArray[np.float32]], Output], record: Signal) -> Output:
        """Give a record to the core. A refusal gains the figures or the channel behind it."""
        samples = self.sensor.admit(record)
        try:
            return core(samples)
        except RecordError as error:
            count, fs = samples.shape[1], self.sensor.fs
            limit = min(max(count, self.min_samples), self.max_samples)
            if count == limit:
                self.sensor.screened(samples)  # raises if it can name the channel
                raise
            side = "least" if count < limit else "most"
            raise RecordError(
                f"{error}: {count} samples ({count / fs:.3g} s), where the model takes at {side} {limit} "
                f"({limit / fs:.3g} s); cut the record to one whole crossing"
            ) from None

    def describe(self) -> dict[str, Any]:
        settings = {field.name: getattr(self, field.name) for field in fields(self)[1:]}  # type: ignore[arg-type]
        if self.max_samples == LONGEST_PASS:
            del settings["max_samples"]
        return self.sensor.describe() | {"features": self.name} | settings


@dataclass(frozen=True)
class MfccFeatures(Features):
    """`pyshm.mfcc` of each used channel, flattened."""

    name: ClassVar[str] = "mfcc"
    kind: ClassVar[int] = 1

    sensor: Sensor
    frames: int
    filters: int
    overlap: float
    fmin: float
    fmax: float
    spacing: str
    n_fft: int
    min_samples: int
    max_samples: int

    @classmethod
    def fitted(
        cls,
        sensor: Sensor,
        shortest: int,
        longest: int,
        frames: int | None = None,
        filters: int | None = None,
        overlap: float = 0.0,
        fmin: float = 0.0,
        fmax: float | None = None,
        spacing: str = "mel",
        n_fft: int | None = None,
    ) -> "MfccFeatures":
        """Settings for passes of `shortest` to `longest` samples: the paper's, or fewer on short data."""
        if frames is None:
            frames = min(max(shortest // SHORTEST_USEFUL_FRAME, 1), PAPER_FRAMES)
        if filters is None:
            top = check_bank(sensor.fs, PAPER_FILTERS, fmin, fmax, spacing)
            bins = shortest / max(frames, 1) * (top - fmin) / sensor.fs
            filters = min(max(int(bins / 2), 2), PAPER_FILTERS)  # narrower filters would repeat each other
        transform = checked_mfcc(sensor.fs, frames, filters, overlap, fmin, fmax, spacing, n_fft)
        for samples in (shortest, longest):
            check_fits(transform, samples, frames, overlap, n_fft)

        most = _with_room(longest)
        if n_fft is None:
            check_fits(transform, most, frames, overlap, None)
            n_fft = transform.smallest_fft(most)
        else:
            most = max(longest, min(most, int(n_fft * (1 + (frames - 1) * (1 - overlap)))))
        top = check_bank(sensor.fs, filters, fmin, fmax, spacing)
        return cls(sensor, frames, filters, overlap, fmin, top, spacing, n_fft, shortest // 2, most)

    def _stored(self) -> tuple[Any, ...]:
        band = self.fmin, self.fmax, self.overlap
        return *band, self.kind, self.filters, SPACINGS.index(self.spacing), self.n_fft, self.frames, 0, 0


@dataclass(frozen=True)
class BandFeatures(Features):
    """Log band levels of the power averaged over frames of fixed length, less their mean.

    Bands that hold no bin are dropped. With `pair`, the two used channels are scaled to the same power,
    and the levels are those of their sum, then of their difference.
    """

    name: ClassVar[str] = "band levels"
    kind: ClassVar[int] = 2

    sensor: Sensor
    frame: int
    hop: int
    bands: int = 150
    fmin: float = 0.0
    fmax: float | None = None
    spacing: str = "mel"
    pair: bool = False
    min_samples: int = 0
    max_samples: int = LONGEST_PASS

    def __post_init__(self) -> None:
        check_power_of_two("frame", self.frame)
        check_count("hop", self.hop, self.frame)
        top = check_bank(self.sensor.fs, self.bands, self.fmin, self.fmax, self.spacing)
        if (top - self.fmin) * self.frame <= self.sensor.fs:
            raise ValueError(f"the band {self.fmin:g} to {top:g} Hz is too narrow for the frames; widen it")
        if self.pair and len(self.sensor.used) != 2:
            raise ValueError(f"a pair of axles is two channels, not {len(self.sensor.used)}")
        object.__setattr__(self, "fmax", top)
        object.__setattr__(self, "min_samples", max(self.min_samples, self.frame))

    @property
    def centres(self) -> NDArray[np.float64]:
        """The peak of each kept band, in Hz."""
        return self._extractor.band_centres() * (self.sensor.fs / self.frame)

    def _stored(self) -> tuple[Any, ...]:
        spacing = SPACINGS.index(self.spacing)
        return self.fmin, self.fmax, 0.0, self.kind, self.bands, spacing, self.frame, 0, self.hop, self.pair


@dataclass(frozen=True)
class VmdFeatures(Features):
    """For each used channel and mode, in Hz: its centre, and the quartiles of its instantaneous frequency."""

    name: ClassVar[str] = "vmd"
    kind: ClassVar[int] = 3
    values: ClassVar[tuple[str, ...]] = ("centre", "q1", "median", "q3")

    sensor: Sensor
    modes: int
    alpha: float
    tau: float
    init: str | tuple[float, ...]
    tol: float
    max_iter: int
    samples: int  # the most that are read, from the start of a record
    min_samples: int
    max_samples: int

    fmax = None

    @classmethod
    def fitted(
        cls,
        sensor: Sensor,
        shortest: int,
        longest: int,
        modes: int,
        alpha: float,
        tau: float,
        init: str | ArrayLike,
        tol: float,
        max_iter: int,
    ) -> "VmdFeatures":
        """Settings for records of `shortest` to `longest` samples."""
        modes = check_count("modes", modes, _VMD_MOST_MODES)
        max_iter = check_count("max_iter", max_iter, _VMD_MOST_ITERATIONS)
        check_iteration(alpha, tau, tol)
        centres = starting_centres(init, modes, sensor.fs)
        if shortest < 4 * modes or longest > _VMD_MOST_SAMPLES:
            raise RecordError(
                f"for {modes} modes, a record needs {4 * modes} to {_VMD_MOST_SAMPLES:,} samples, "
                f"and these have {shortest:,} to {longest:,}"
            )
        start = "peaks" if centres is None else tuple(centres.tolist())
        lengths = longest, shortest // 2, _with_room(longest)
        return cls(sensor, modes, float(alpha), float(tau), start, float(tol), max_iter, *lengths)

    def _stored(self) -> tuple[Any, ...]:
        return 0.0, 0.0, 0.0, self.kind, 0, 0, self.samples, 0, 0, 0

    def sections(self) -> dict[str, bytes]:
        centres = () if isinstance(self.init, str) else self.init
        head = _VMD_SECTION.pack(self.alpha, self.tau, self.tol, self.modes, self.max_iter, bool(centres))
        return super().sections() | {"VMDS": head + np.array(centres, "<f8").tobytes()}


def _with_room(longest: int) -> int:
    """A new pass may be a third longer than any in training."""
    return longest + -(-longest // 3)
