"""VMD, instantaneous frequency, PCA and moving-window K-means, at each sensor on its own."""

import io
import json
import struct
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from pyshm.errors import ModelError, RecordError
from pyshm.files import FilePath
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.sensor import Sensor
from pyshm.model.storage import load_file
from pyshm.monitoring.paper.clustering import WINDOW, cluster, detection_index
from pyshm.record import Batch, Flags, Floats, Signal, as_batch, check_count, check_rate
from pyshm.results import Brief, Tabular
from pyshm.signal.decomposition import Decomposition, instantaneous, vmd

INTERVALS_PER_RECORD = 5  # the paper's L = 112 of 560 samples
_EXTREMES = 4  # the baseline holds this many of the coldest records, and of the warmest
_HISTORY = WINDOW - 1
_MOST_STARTS = 10_000
_NODE = 0.1  # of a mode's usual share of a sensor's energy: an order of magnitude is the paper's "far less"

Decomposed = list[tuple[tuple[Decomposition, ...], Floats]]


@dataclass(frozen=True, eq=False)
class SensorSteps(Brief):
    """One sensor's intermediate results.

    From `intervals` on there is a row for each interval, five to a record, and it describes the window
    that ends there. Rows are NaN (labels -1) until enough intervals have gone before, and from `labels` on,
    throughout at a sensor that is discarded.
    """

    decompositions: tuple[Decomposition, ...]  # one for each record
    frequencies: Floats  # (records, modes, samples), instantaneous, in Hz
    components: Floats  # (records, modes, samples), principal-component scores
    corrected: Floats  # (records, modes, samples), in Hz, without the first component
    intervals: Floats  # (intervals, 2), the quartiles of the watched mode's corrected frequency
    labels: NDArray[np.intp]  # (intervals, starts, 5), the cluster of each interval in the window
    dc: Floats  # (intervals, starts), as are cb and di
    cb: Floats
    di: Floats


class DamageIndices(NamedTuple):
    """The last four fields of `SensorSteps`."""

    labels: NDArray[np.intp]
    dc: Floats
    cb: Floats
    di: Floats


@dataclass(frozen=True, eq=False)
class PaperState(Brief):
    """What the next windows need of the records so far."""

    seen: int  # intervals
    intervals: Floats  # (sensors, 4, 2)
    dc: Floats  # (sensors, 4, starts)
    alarm: bool


@dataclass(frozen=True, eq=False)
class PaperIndices(Tabular):
    """The indices of some records, in order. They are NaN until a window is full."""

    channels: tuple[str, ...]
    kept: Flags  # (sensors,): False where a sensor is discarded, and its indices are NaN
    converged: Flags  # (records, sensors): False where VMD was stopped by `max_iter`
    detections: Flags  # (records, sensors, starts): DI is positive
    dc: Floats  # (records, 5 intervals, sensors), the median over the starts, as are cb and di
    cb: Floats
    di: Floats

    @property
    def detecting_share(self) -> Floats:
        """(records, sensors): the share of the starts with a positive DI."""
        return self.detections.mean(axis=2)

    def _columns(self) -> dict[str, Any]:
        indices = {name: getattr(self, name) for name in ("dc", "cb", "di")}
        return {"converged": self.converged, "detections": self.detecting_share, **indices}


@dataclass(frozen=True, eq=False)
class PaperAssessment(PaperIndices):
    """A value for each record, in order."""

    p_value: Floats  # NaN: DI is not a probability
    flagged: Flags  # at some sensor, most starts give a positive DI
    alarm: Flags
    judged: Flags  # False for a stream's first record, which ends before the first DI
    sensors: tuple[SensorSteps, ...]
    state: PaperState

    def _columns(self) -> dict[str, Any]:
        return {"judged": self.judged, "flagged": self.flagged, "alarm": self.alarm, **super()._columns()}


@dataclass(frozen=True, eq=False)
class PaperLocation(Tabular):
    position: float  # in metres, of the sensor that scores highest; NaN if none detects anything
    positions: Floats  # of the sensors
    scores: Floats  # the share of a sensor's starts that agree on which windows detect damage

    @classmethod
    def of(
        cls, di: Sequence[Floats], spans: Sequence[float], sensors: Sequence[float | None]
    ) -> "PaperLocation":
        """From each sensor's DI, as (intervals, starts)."""
        from pyshm.modal.location import checked_geometry

        positions = np.array(checked_geometry(spans, sensors, len(di))[1], dtype=np.float64)
        scores = np.array([_agreement(each > 0) for each in di]) * np.isfinite(positions)
        return cls(float(positions[scores.argmax()] if scores.any() else np.nan), positions, scores)


@dataclass(eq=False)
class PaperChain:
    """The temperature paper's method. Its index is a diagnostic: it is often positive on a healthy bridge.

    Attributes:
        fs: The sampling rate in Hz.
        modes: VMD's number of modes. A sensor at the node of one gets one fewer, and is discarded, as the
            paper's S02 and S05 are. Given a number for each sensor, those with fewer than the most are.
        alpha: VMD's penalty. The paper's 1000 merges its bridge's first two modes.
        watched: Which mode is clustered, counting from 0 for the lowest.
        seconds: The part of each record that is analysed.
        starts: How many times K-means is started at random in each window.
        seed: Fixes those starts.
        max_iter: VMD's limit. A clean record takes under 60 iterations. A noisy one often never converges,
            since `tau` drives the modes to hold the noise, but its centres have long settled by this many.

    After `fit`: `modes_` and `kept_`, for each sensor.
    """

    fs: float
    modes: int | Sequence[int] = 6
    alpha: float = 5000.0
    watched: int = 0
    seconds: tuple[float, float] = (0.1, 1.5)
    starts: int = 100
    seed: int = 0
    max_iter: int = 500

    def fit(self, batch: Batch, temperatures: ArrayLike | None = None) -> "PaperChain":
        """Keep the four coldest and four warmest records; without temperatures, by their frequencies."""
        records = as_batch(batch)
        self.expect(Sensor.from_record(records[0], check_rate(self.fs)))
        if len(records) < 2:
            raise ValueError("the paper's baseline needs a cold and a warm record at least; it used 8")
        if temperatures is None:
            degrees = -np.array([self.pitch(record, number) for number, record in enumerate(records)])
        else:
            degrees = np.asarray(temperatures, dtype=np.float64)
            if degrees.shape != (len(records),) or not np.isfinite(degrees).all():
                raise ValueError(f"temperatures must be {len(records)} numbers, one for each record")
        numbers = extremes(degrees).tolist()
        baseline = [records[number] for number in numbers]
        if not np.ndim(self.modes):
            at_a_node = self._at_a_node(list(map(self._samples, baseline, numbers)))
            self.modes_: NDArray[Any] = self.modes_ - at_a_node
        self.kept_ = self.modes_ == self.modes_.max()
        decomposed = self._decompose(baseline, numbers)
        self.baseline_ = tuple(frequencies for _, frequencies in decomposed)
        self.converged_ = _converged(decomposed)
        return self

    def expect(self, sensor: Sensor) -> "PaperChain":
        """Set the records' channels, as `fit` does."""
        self.sensor_ = sensor
        self._check_settings()
        self.modes_ = np.broadcast_to(self.modes, sensor.count)
        return self

    def pitch(self, record: Signal, number: int | None = None) -> float:
        """The watched mode's typical frequency, which stands in for a temperature."""
        decomposed = self._decompose([record], [number])
        return float(np.median([np.median(frequencies[0, self.watched]) for _, frequencies in decomposed]))

    def assess(
        self, batch: Batch, temperatures: ArrayLike | None = None, state: PaperState | None = None
    ) -> PaperAssessment:
        """Look for a change from each record to the next. The method has no use for `temperatures`."""
        self._check_fitted()
        records = as_batch(batch)
        state = self._checked(state)
        decomposed = self._decompose(records, range(len(records)))
        removed = [self._without_weather(sensor, found) for sensor, (_, found) in enumerate(decomposed)]
        indices = self.indices([intervals for _, _, intervals in removed], state)
        sensors = tuple(
            SensorSteps(*modes, *corrected, **found._asdict())
            for modes, corrected, found in zip(decomposed, removed, indices, strict=True)
        )
        summary = self.summary(indices, _converged(decomposed))
        flagged = summary.detecting_share.max(axis=1) > 0.5
        alarm = np.logical_or.accumulate(flagged) | state.alarm
        return PaperAssessment(
            p_value=np.full(len(records), np.nan),
            flagged=flagged,
            alarm=alarm,
            judged=np.isfinite(summary.di[:, -1, self.kept_.argmax()]),
            sensors=sensors,
            state=PaperState(
                state.seen + len(records) * INTERVALS_PER_RECORD,
                np.array([steps.intervals[-_HISTORY:] for steps in sensors]),
                np.array([steps.dc[-_HISTORY:] for steps in sensors]),
                bool(alarm[-1]),
            ),
            **vars(summary),
        )

    def locate(self, batch: Batch, spans: Sequence[float], sensors: Sequence[float | None]) -> PaperLocation:
        """The sensor whose random starts agree best on a detection. `batch` must span the change."""
        return PaperLocation.of([steps.di for steps in self.assess(batch).sensors], spans, sensors)

    def intervals(self, record: Signal) -> tuple[Floats, Flags]:
        """The first half of `assess`, for one record: (sensors, 5, 2), and where VMD converged."""
        decomposed = self._decompose([record], [None])
        found = [self._without_weather(sensor, each)[2] for sensor, (_, each) in enumerate(decomposed)]
        return np.array(found), _converged(decomposed)[0]

    def indices(self, intervals: Sequence[Floats], state: PaperState | None = None) -> list[DamageIndices]:
        """The second half, from each sensor's intervals in order of time."""
        state = self._checked(state)
        orders, early = self._random_orders(state.seen, len(intervals[0])), max(0, _HISTORY - state.seen)
        found = []
        for own, earlier, earlier_dc, kept in zip(
            intervals, state.intervals, state.dc, self.kept_, strict=True
        ):
            windows = sliding_window_view(np.vstack([earlier, own]), (WINDOW, 2))[:, 0]
            labels, dc = np.full(orders.shape, -1), np.full(orders.shape[:2], np.nan)
            if kept:
                labels[early:], dc[early:] = cluster(windows[early:], orders[early:])
            found.append(DamageIndices(labels, dc, *detection_index(np.vstack([earlier_dc, dc]))))
        return found

    def summary(self, indices: Sequence[DamageIndices], converged: Flags) -> PaperIndices:
        dc, cb, di = (_by_record(indices, name) for name in ("dc", "cb", "di"))
        channels = tuple(self.sensor_.describe()["channels"])
        detections = np.count_nonzero(di > 0, axis=1) > 0
        return PaperIndices(channels, self.kept_, converged, detections, *np.median([dc, cb, di], axis=-1))

    @property
    def file(self) -> ModelFile:
        """What `pyshm.export` saves. The section PAPR is NumPy's .npz, with no pickle."""
        self._check_fitted()
        settings = json.dumps(asdict(self) | {"modes": self.modes_}, default=lambda value: value.tolist())
        archive = io.BytesIO()
        np.savez(archive, *self.baseline_, settings=settings, converged=self.converged_, kept=self.kept_)
        return ModelFile.pack(ModelKind.PAPER, {**self.sensor_.sections(), "PAPR": archive.getvalue()})

    @classmethod
    def load(cls, path: FilePath) -> "PaperChain":
        file = load_file(path)
        if file.kind != ModelKind.PAPER:
            raise ModelError(f"{path} does not hold the paper's chain; open it with pyshm.load")
        try:
            with np.load(io.BytesIO(file.section("PAPR") or b"")) as archive:
                chain, sensor = cls(**json.loads(archive["settings"].item())), Sensor.from_file(file)
                if sensor is None:
                    raise ValueError
                chain.baseline_ = tuple(archive[f"arr_{row}"] for row in range(sensor.count))
                chain.converged_ = archive["converged"]
                chain.kept_ = np.broadcast_to(archive.get("kept", True), sensor.count)  # all, in 0.2
            return chain.expect(sensor)
        except (ValueError, TypeError, LookupError, EOFError, struct.error, zipfile.BadZipFile):
            raise ModelError(f"{path}: the paper's chain in it is damaged") from None

    def _check_fitted(self) -> None:
        if not hasattr(self, "baseline_"):
            raise ValueError("call fit with a healthy baseline first")

    def _checked(self, state: PaperState | None) -> PaperState:
        if state is None:
            unknown = np.full((self.sensor_.count, _HISTORY, 1), np.nan)
            return PaperState(0, unknown.repeat(2, axis=2), unknown.repeat(self.starts, axis=2), False)
        if not isinstance(state, PaperState) or state.dc.shape != (self.sensor_.count, _HISTORY, self.starts):
            raise ValueError("this state comes from another monitor; pass state=None to start afresh")
        return state

    def _check_settings(self) -> None:
        if np.shape(self.modes) not in ((), (self.sensor_.count,)):
            raise ValueError(f"modes must be one number, or one for each of the {self.sensor_.count} sensors")
        if not (np.min(self.modes) >= 2 and 0 <= self.watched < np.min(self.modes)):
            raise ValueError("PCA needs at least 2 modes, and watched must count one of them, from 0")
        if self.seconds[0] < 0 or (self.seconds[1] - self.seconds[0]) * self.fs < 4 * INTERVALS_PER_RECORD:
            raise ValueError(f"seconds={self.seconds} holds too few samples at {self.fs:g} Hz; widen it")
        check_count("starts", self.starts, _MOST_STARTS)

    def _at_a_node(self, records: list[Floats]) -> Flags:
        """The sensors at which one mode is far weaker than at the others.

        One VMD of all sensors makes a mode the same vibration at each. No sensor's gain matters.
        """
        centred = (x - x.mean(axis=1, keepdims=True) for x in records)
        joint = (self._vmd(x / x.std(axis=1, keepdims=True), self.modes_[0]) for x in centred)
        shares = np.median([each.modes.var(axis=-1) for each in joint], axis=0)
        weak = (shares < _NODE * np.median(shares, axis=1, keepdims=True)).any(axis=0)
        return weak & (self.modes_ > max(2, self.watched + 1))  # PCA needs two modes, and one is watched

    def _vmd(self, x: Floats, modes: int) -> Decomposition:
        return vmd(x, self.fs, modes, self.alpha, tau=0.1, tol=1e-5, max_iter=self.max_iter, abs_tol=0.1)

    @property
    def _analysed(self) -> slice:
        first, stop = (round(time * self.fs) for time in self.seconds)
        return slice(first, stop - (stop - first) % INTERVALS_PER_RECORD)

    def _decompose(self, records: list[Signal], numbers: Sequence[int | None]) -> Decomposed:
        """For each sensor: each record's VMD, and the instantaneous frequencies of the analysed part."""
        signals = list(map(self._samples, records, numbers))
        by_sensor = []
        for sensor, modes in enumerate(self.modes_):
            decompositions = tuple(self._vmd(x[sensor], modes) for x in signals)
            frequencies = [
                instantaneous(d.modes, self.fs).frequency[:, self._analysed] for d in decompositions
            ]
            by_sensor.append((decompositions, np.array(frequencies)))
        return by_sensor

    def _samples(self, record: Signal, number: int | None) -> Floats:
        fewest = self._analysed.stop
        try:
            samples = self.sensor_.screened(record)
            if samples.shape[1] < fewest:
                raise RecordError(f"it has {samples.shape[1]} samples, and the analysis reads {fewest}")
        except RecordError as error:
            raise RecordError(f"record {number}: " * (number is not None) + str(error)) from None
        return samples.astype(np.float64)

    def _random_orders(self, first: int, windows: int) -> NDArray[np.intp]:
        """Seeded by each window's place in the stream, so that its division into batches has no effect."""
        places = np.tile(np.arange(WINDOW), (self.starts, 1))
        generators = (np.random.default_rng([self.seed, first + window]) for window in range(windows))
        return np.array([rng.permuted(places, axis=1) for rng in generators])

    def _without_weather(self, sensor: int, frequencies: Floats) -> tuple[Floats, Floats, Floats]:
        """The components, corrected frequencies and intervals of `SensorSteps`."""
        removed = [remove_first_component(self.baseline_[sensor], record) for record in frequencies]
        components, corrected = np.array(removed).swapaxes(0, 1)
        watched = corrected[:, self.watched].reshape(len(frequencies) * INTERVALS_PER_RECORD, -1)
        return components, corrected, np.quantile(watched, (0.25, 0.75), axis=1).T


def _by_record(indices: Sequence[DamageIndices], name: str) -> Floats:
    """One of the indices, as (records, 5 intervals, sensors, starts)."""
    values = np.stack([getattr(each, name) for each in indices], axis=1)
    return values.reshape(-1, INTERVALS_PER_RECORD, *values.shape[1:])


def _converged(decomposed: Decomposed) -> Flags:
    return np.array([[each.converged for each in decompositions] for decompositions, _ in decomposed]).T


def extremes(temperatures: Floats) -> NDArray[np.intp]:
    """The rows that a baseline keeps."""
    return np.delete(np.argsort(temperatures, kind="stable"), slice(_EXTREMES, -_EXTREMES))


def _agreement(positive: NDArray[np.bool_]) -> float:
    """The largest share of starts (columns) that detect something, in just the same windows."""
    patterns = Counter(start.tobytes() for start in positive.T if start.any())
    return float(max(patterns.values(), default=0) / positive.shape[1])


def remove_first_component(baseline: Floats, record: Floats) -> tuple[Floats, Floats]:
    """The record's principal-component scores, and the record without the first component.

    `baseline` is (records, modes, samples); `record` and both results are (modes, samples). The PCA
    is standardised, and fitted to the baseline and the record together.
    """
    rows = np.moveaxis(np.concatenate([baseline, record[None]]), -1, 0)
    mean, spread = rows.mean(axis=1, keepdims=True), rows.std(axis=1, ddof=1, keepdims=True)
    standard = (rows - mean) / np.where(spread > 0, spread, 1)
    axes = np.linalg.eigh(standard.swapaxes(1, 2) @ standard)[1][..., ::-1]
    axes *= np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)  # so that cold scores high
    scores = standard[:, -1:] @ axes
    corrected = mean + spread * (standard[:, -1:] - scores[..., :1] * axes[:, None, :, 0])
    return scores[:, 0].T, corrected[:, 0].T
