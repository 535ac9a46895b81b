"""A fitted monitor: measuring and judging records in the C core. It needs NumPy alone."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm._native.history import RULED_OUT
from pyshm._native.monitor import STATE_BYTES, MonitorCore
from pyshm.errors import ModelError, SensorFaultError
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.monitor_inputs import (
    FurtherColumns,
    Times,
    as_conditions,
    as_day_numbers,
    as_table,
    as_temperatures,
    own_times,
)
from pyshm.model.monitor_sections import Method, ModeSet, Notes, unpack_detector, unpack_trial
from pyshm.model.sensor import Sensor
from pyshm.record import Batch, Flags, Floats, Signal, as_batch
from pyshm.results import Brief, Measurements
from pyshm.signal.threads import in_threads

if TYPE_CHECKING:
    from pyshm.modal.location import Location
    from pyshm.modal.reference import Reference

Direction = Literal["softer", "stiffer", "unknown"]
_MeasuredRecord = tuple[Floats, str, str]  # a table with a line for each mode, the reason, and the fault

_STATE_SIZES = {1: 148, 2: STATE_BYTES}  # by version
_STATE_HEAD = struct.Struct("<2IB")  # version, the model's checksum, alarm

_SEARCHED_ABOVE = 1.2  # a mode is followed this far above its usual frequency
_MOST_STRETCHES = 8  # of a record with lost samples, the longest
_LATEST = 10  # judged records that stand for the present
_LEAST_RISE = 0.005  # of one mode; less may be the one mode that a slight crack leaves alone
_APART = 3  # times further than the other modes differ, one mode's change stands apart from theirs


@dataclass(frozen=True)
class MonitorState(Brief):
    """The evidence so far: the bytes of the C core's `shm_monitor_state`, and then of any history."""

    data: bytes = field(default=bytes(STATE_BYTES), repr=False)

    @property
    def alarm(self) -> bool:
        return bool(_STATE_HEAD.unpack_from(self.data)[2])

    def with_alarm(self, alarm: bool) -> "MonitorState":
        """Turns on the alarm of a state that has judged a record. It never turns one off."""
        at = _STATE_HEAD.size - 1
        return MonitorState(self.data[:at] + b"\1" + self.data[at + 1 :]) if alarm else self

    def to_bytes(self) -> bytes:
        return self.data + _checksum(self.data) * (len(self.data) > STATE_BYTES)

    @classmethod
    def from_bytes(cls, data: bytes) -> "MonitorState":
        if len(data) > STATE_BYTES and data[-4:] == _checksum(data[:-4]):
            return cls(bytes(data[:-4]))
        if len(data) < _STATE_HEAD.size or (any(data) and len(data) != _STATE_SIZES.get(data[0])):
            raise ValueError("these bytes are no monitor state, are damaged, or come from a newer pyshm")
        return cls(bytes(data).ljust(STATE_BYTES, b"\0")[:STATE_BYTES])


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


@dataclass(frozen=True, eq=False)
class Assessment(Measurements):
    """A verdict for each record, in order. Numbers are NaN where a record was not judged."""

    status: NDArray[np.str_]  # of the bridge as of each record: "changed", "unchanged" or "inconclusive"
    status_reasons: tuple[str, ...]  # why it is inconclusive; empty where it is not
    smallest_change: Floats  # the fall of a mode's frequency that "unchanged" rules out, as a share
    even_change: Floats  # and the fall of all modes together; of a sudden one, for dated records
    judged: Flags  # False: the monitor abstained, and `reasons` says why
    flagged: Flags  # this record is unusual, as 1% of healthy ones are
    alarm: Flags  # a change is confirmed so far
    unwatched: Flags  # a long run of abstentions, or without one mode
    p_value: Floats
    evidence: Floats  # the alarm comes on when this reaches `threshold`
    score: Floats  # what the p-value is read from
    residuals: Floats  # (records, modes), ln of the frequency over a healthy one in the same weather
    corrected: Floats  # (records, modes), Hz in the baseline's typical weather
    mac: Floats  # (records, modes), of each shape with the baseline's; NaN for a table
    innovation: Floats  # (records, modes + 1), standard deviations; the last is against the thermometer
    index: Floats  # the weather index: about the mean change of the log frequencies
    departures: Floats  # (records, modes + 1): of each mode from the others, and of the index from its usual
    threshold: float
    state: MonitorState

    @property
    def direction(self) -> Direction:
        """Which way the latest records have changed; "unknown" without an alarm."""
        if not self.alarm[-1]:
            return "unknown"
        thermal = self.innovation[self.judged, -1][-_LATEST:]
        return direction_of(self.residuals[self.judged], bool((thermal != 0).any()))


def direction_of(residuals: Floats, absolute: bool) -> Direction:
    """From judged records' residuals. Unless they are `absolute`, as by a thermometer, the weather has taken
    their mean, and only a gross change, or one mode that stands apart, has a sign."""
    changes = np.sort(np.ma.median(np.ma.masked_invalid(residuals[-_LATEST:]), axis=0).compressed())
    if not len(changes):
        return "unknown"
    if absolute or len(changes) == 1 or changes[0] + 2 * changes[-1] < -RULED_OUT:
        return "softer" if changes.mean() < 0 else "stiffer"
    if len(changes) > 2 and changes[1] - changes[0] > _APART * np.ptp(changes[1:]):
        return "softer"
    if len(changes) > 2 and changes[-1] - changes[-2] > max(_APART * np.ptp(changes[:-1]), _LEAST_RISE):
        return "stiffer"
    return "unknown"


class Tracker:
    """Measures a set of modes in records. It pickles, for work in other processes."""

    def __init__(self, sensor: Sensor, modes: ModeSet) -> None:
        self.sensor, self.modes = sensor, modes
        self._core = MonitorCore(ModelFile.pack(ModelKind.MONITOR, self.sections()).bytes)

    def sections(self) -> dict[str, bytes]:
        return self.sensor.sections() | self.modes.sections()

    def measure(self, batch: Batch, band: float | None = None, n_jobs: int | None = None) -> Measurements:
        rows = in_threads(partial(self._measure_one, band=band), as_batch(batch), n_jobs)
        tables, reasons, faults = zip(*rows, strict=True)
        table = np.array(tables)
        return Measurements(
            table[..., 0], table[..., 1], table[..., 3:], reasons, damping=table[..., 2], faults=faults
        )

    def _measure_one(self, record: Signal, band: float | None) -> _MeasuredRecord:
        try:
            samples = self.sensor.admit(record, band)
        except SensorFaultError as fault:
            unknown = np.full((len(self.modes.frequencies), 3 + self.sensor.count), np.nan, np.float32)
            return unknown, str(fault), ""
        row = self._measure_samples(samples)
        if not row[1] or (whole := np.isfinite(samples).all(axis=0)).all():
            return row
        ends = np.flatnonzero(np.diff(whole, prepend=False, append=False)).reshape(-1, 2)
        longest = ends[np.argsort(ends[:, 0] - ends[:, 1])[:_MOST_STRETCHES]]
        parts = [self._measure_samples(samples[:, first:stop].copy()) for first, stop in longest]
        tables = [table for table, reason, _ in parts if not reason]
        if not tables:
            return row
        return max(tables, key=_information), "", f"{row[1]}, so only an unbroken stretch was read"

    def _measure_samples(self, samples: NDArray[np.float32]) -> _MeasuredRecord:
        table, reason, fault, channel = self._core.measure(samples)
        named = fault if channel < 0 else f"{fault} (channel {self.sensor.channel_name(channel)})"
        if reason and fault:
            return table, named if reason == fault else f"{reason}; {named}", ""
        return table, reason, named


def _information(table: Floats) -> float:
    return float(np.nansum((table[:, 0] / table[:, 1]) ** 2))


class MonitorModel:
    """Takes records, or rows of frequencies where `sensor` is None. It never changes.

    For each mode, `smallest_falls` has the fall that 20 held-out records confirmed, and `scatter` their
    scatter with the weather removed. Both are shares of its frequency.
    """

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._core = MonitorCore(file.bytes)
        detector = file.section("DETE")
        if detector is None:
            raise ModelError("the model has no detector; fit and export it again")
        self._head, self.frequencies = unpack_detector(detector)
        self.sensor, self.notes = Sensor.from_file(file), Notes.from_file(file, self._head.modes)
        self.tracker = (
            Tracker(self.sensor, ModeSet.from_file(file, self.sensor.count)) if self.sensor else None
        )
        trial, modes = file.section("DET2"), len(self.frequencies)
        # Version 1 held out no records, so the core estimates its smallest change.
        self.smallest_falls, self.scatter = (
            unpack_trial(trial, modes) if trial else np.repeat([[self.smallest_change], [np.nan]], modes, 1)
        )

    @property
    def workspace_bytes(self) -> int:
        return self._core.workspace_bytes

    @property
    def history_bytes(self) -> int:
        """What the C core needs besides, to judge dated records."""
        return self._core.history_bytes

    @property
    def threshold(self) -> float:
        """The evidence at which the alarm comes on."""
        return self._head.threshold

    @property
    def has_thermometer(self) -> bool:
        """Whether the baseline had temperatures."""
        return self._head.thermal_knots > 0

    @property
    def shapes(self) -> Floats:
        """(modes, channels); no channels for a table of frequencies."""
        return self.tracker.modes.shapes if self.tracker else np.empty((len(self.frequencies), 0))

    @property
    def damping(self) -> Floats:
        """Of each mode, as a share of critical; NaN for a table of frequencies."""
        return self.tracker.modes.damping if self.tracker else np.full(len(self.frequencies), np.nan)

    @cached_property
    def smallest_change(self) -> float:
        """The fall of a mode's frequency that "unchanged" rules out, as a share."""
        unjudged = replace(as_table([self.frequencies]), reasons=("none",))
        return float(self.judge(unjudged).smallest_change[0])

    @property
    def min_samples(self) -> int | None:
        """A shorter record is not judged."""
        return self.tracker.modes.shortest if self.tracker else None

    @property
    def record_seconds(self) -> float | None:
        """The usual length of the baseline's records, where the model knows it."""
        return self.notes.samples / self.sensor.fs if self.sensor and self.notes.samples else None

    @property
    def band(self) -> float | None:
        """The highest frequency that the model reads, in Hz."""
        highest = _SEARCHED_ABOVE * float(self.frequencies.max())
        return min(highest, self.sensor.fs / 2) if self.sensor else None

    def assess(
        self,
        batch: Any,
        temperatures: ArrayLike | None = None,
        state: MonitorState | None = None,
        n_jobs: int | None = None,
        *,
        times: Times = None,
        conditions: FurtherColumns = None,
    ) -> Assessment:
        """Judges records in order of time. Pass the result's `state` back to go on.

        `times` are by default each Record's start. `conditions` has a column for each that was learnt.
        """
        batch = as_batch(batch) if self.tracker else batch
        measured, times = self.measure(batch, n_jobs=n_jobs), own_times(batch) if times is None else times
        return self.judge(measured, temperatures, state, times=times, conditions=conditions)

    def predict(
        self, batch: Any, temperatures: ArrayLike | None = None, n_jobs: int | None = None
    ) -> NDArray[np.str_]:
        """The `status` of a fresh `assess`."""
        return self.assess(batch, temperatures, n_jobs=n_jobs).status

    def measure(self, batch: Any, *, any_rate: bool = False, n_jobs: int | None = None) -> Measurements:
        """A faulty sensor gives a reason, not an error. Records can be measured apart and judged together.

        With `any_rate`, a Record is resampled from any rate that holds the model's band.
        """
        if self.tracker:
            return self.tracker.measure(batch, self.band if any_rate else None, n_jobs)
        return self._followed(as_table(batch))

    def _followed(self, table: Measurements) -> Measurements:
        """Without the columns that the baseline dropped."""
        if all(self.notes.followed) or np.shape(table.frequencies)[1:] != (len(self.notes.followed),):
            return table
        return replace(as_table(table.frequencies[:, self.notes.followed]), reasons=table.reasons)

    def relearn(self, state: MonitorState | None = None, most: float = 1.0) -> MonitorState:
        """A state with no alarm, in which the next ten records set the modes' new levels.

        This is for a bridge that has been inspected or repaired. A level moves by the share `most` at most.
        """
        if not 0 <= most <= 1:
            raise ValueError(f"most must be a share, from 0 to 1, not {most!r}")
        return MonitorState(self._core.relearn((state or MonitorState()).data, most))

    def judge(
        self,
        measured: Measurements,
        temperatures: ArrayLike | None = None,
        state: MonitorState | None = None,
        *,
        times: Times = None,
        conditions: FurtherColumns = None,
    ) -> Assessment:
        measured = self._followed(measured)
        frequencies, uncertainty, shapes = (
            np.ascontiguousarray(values, np.float32)
            for values in (measured.frequencies, measured.uncertainty, measured.shapes)
        )
        reasons = tuple(measured.reasons)
        if frequencies.shape[1:] != self.frequencies.shape:
            raise ValueError(
                f"the model follows {len(self.frequencies)} mode(s), the rows hold {frequencies.shape[-1]}; "
                "pass a (records, modes) table, with NaN for a missing value"
            )
        if {uncertainty.shape, frequencies.shape, shapes.shape[:-1]} != {(len(reasons), self._head.modes)}:
            raise ValueError("the measurements' fields must have a row for each record")
        if shapes.shape[2] not in (0, self._head.channels):
            raise ValueError("the measurements come from a model with other channels")
        if not isinstance(state, MonitorState | None):
            raise ValueError("state must be the .state of an earlier result, or None to start afresh")
        occasions = (
            as_temperatures(temperatures, len(reasons)),
            as_day_numbers(times, len(reasons)),
            as_conditions(conditions, self.notes.conditions, len(reasons)),
        )
        fields, after = self._core.judge(
            frequencies, uncertainty, shapes, reasons, *occasions, (state or MonitorState()).data
        )
        return Assessment(
            frequencies,
            uncertainty,
            shapes,
            damping=measured.damping,
            faults=measured.faults,
            mac=self.mac(shapes),
            threshold=self.threshold,
            state=MonitorState(after),
            **fields,
        )

    def mac(self, shapes: Floats) -> Floats:
        """The modal assurance criterion of (..., modes, channels) with the baseline, on the sound sensors."""
        if not (self.tracker and shapes.size):
            return np.full(shapes.shape[:-1], np.nan)
        known = np.isfinite(shapes)
        now, usual = np.where(known, shapes, 0), self.shapes * known
        lengths = (now**2).sum(axis=-1) * (usual**2).sum(axis=-1)
        return np.asarray((now * usual).sum(axis=-1) ** 2 / np.where(lengths > 0, lengths, np.nan))

    def locate(self, batch: Batch, spans: Sequence[float], sensors: Sequence[float | None]) -> "Location":
        """Where along the bridge the stiffness has fallen. Lengths are in metres. This needs SciPy."""
        from pyshm.modal.location import locate

        return locate(self.reference(), self.measure(batch), spans, sensors)

    def reference(self) -> "Reference":
        """What `locate` knows of the baseline."""
        from pyshm.modal.reference import Reference

        section = self.file.section("LOCA")
        if section is None:
            raise ValueError(
                "locating needs mode shapes; fit the baseline to records, not to a frequency table"
            )
        return Reference.from_bytes(section)

    def describe(self) -> dict[str, Any]:
        degrees = [round(self._head.lowest_temperature, 2), round(self._head.highest_temperature, 2)]
        source: dict[str, Any] = {"input": "frequencies"}
        if self.tracker:
            source = {"input": "records", **self.tracker.sensor.describe()}
            source["method"] = "free_decay" if self.tracker.modes.method == Method.FREE_DECAY else "ambient"
            source |= {"min_samples": self.min_samples, "damping": self.damping.round(4).tolist()}
        return {
            "kind": "monitor",
            **source,
            "frequencies": self.frequencies.round(4).tolist(),
            "scatter": self.scatter.round(5).tolist(),
            "smallest_falls": self.smallest_falls.round(5).tolist(),
            "smallest_change": round(self.smallest_change, 5),
            "temperature_range": degrees if self.has_thermometer else None,
            "conditions": list(self.notes.conditions),
            "workspace_bytes": self.workspace_bytes,
            "history_bytes": self.history_bytes,
        }
