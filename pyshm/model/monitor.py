"""A fitted monitor, run by the C core. It needs NumPy alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm._native.monitor import MAX_MODES, MonitorCore
from pyshm.arrays import Batch, Signal, as_batch
from pyshm.errors import ModelError
from pyshm.model.container import Kind, ModelFile
from pyshm.model.monitor_results import Assessment, Floats, Measurements, MonitorState
from pyshm.model.monitor_sections import ModeSet, unpack_detector
from pyshm.model.sensor import Sensor

_SEARCHED_ABOVE = 1.2  # a mode is followed this far above its usual frequency


class Tracker:
    """Measures a set of modes in records. It pickles, for work in other processes."""

    def __init__(self, sensor: Sensor, modes: ModeSet) -> None:
        self.sensor, self.modes = sensor, modes
        self._core = MonitorCore(ModelFile.pack(Kind.MONITOR, self.sections()).bytes)

    def sections(self) -> dict[str, bytes]:
        return {**self.sensor.sections(), "MODE": self.modes.to_bytes()}

    def measure(self, batch: Batch) -> Measurements:
        return self.measure_with_damping(batch)[0]

    def measure_with_damping(self, batch: Batch) -> tuple[Measurements, Floats]:
        tables, reasons = zip(*map(self._measure_one, as_batch(batch)), strict=True)
        table = np.array(tables)
        return Measurements(table[..., 0], table[..., 1], table[..., 3:], reasons), table[..., 2]

    def _measure_one(self, record: Signal) -> tuple[Floats, str]:
        table, reason, channel = self._core.measure(self.sensor.samples(record))
        return table, reason if channel < 0 else f"{reason} (channel {self.sensor.channel_name(channel)})"


class MonitorModel:
    """Takes records, or rows of frequencies where `sensor` is None. It never changes."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._core = MonitorCore(file.bytes)
        detector = file.section("DETE")
        if detector is None:
            raise ModelError("the model has no detector; fit and export it again")
        self._head, self.frequencies = unpack_detector(detector)
        self.sensor = Sensor.from_file(file)
        self._tracker = self.sensor and Tracker(
            self.sensor, ModeSet.from_bytes(file.section("MODE") or b"", self.sensor.count)
        )

    @property
    def workspace_bytes(self) -> int:
        return self._core.workspace_bytes

    @property
    def threshold(self) -> float:
        """The evidence at which the alarm comes on."""
        return self._head.threshold

    @property
    def shapes(self) -> Floats:
        """(modes, channels); no channels for a table of frequencies."""
        return self._tracker.modes.shapes if self._tracker else np.empty((len(self.frequencies), 0))

    @property
    def min_samples(self) -> int | None:
        """A shorter record is not judged."""
        return self._tracker.modes.shortest if self._tracker else None

    @property
    def band(self) -> float | None:
        """The highest frequency that the model reads, in Hz."""
        highest = _SEARCHED_ABOVE * float(self.frequencies.max())
        return min(highest, self.sensor.fs / 2) if self.sensor else None

    def assess(
        self, batch: Any, temperatures: ArrayLike | None = None, state: MonitorState | None = None
    ) -> Assessment:
        """Judges records in order of time. Pass the result's `state` back to go on."""
        return self.judge(self.measure(batch), temperatures, state)

    def predict(self, batch: Any, temperatures: ArrayLike | None = None) -> NDArray[np.str_]:
        """For each record, "changed" once the alarm is on, "inconclusive" if unjudged, or "unchanged"."""
        result = self.assess(batch, temperatures)
        silent = result.unwatched | ~result.judged
        return np.select([result.alarm, silent], ["changed", "inconclusive"], "unchanged")

    def measure(self, batch: Any) -> Measurements:
        """A faulty sensor gives a reason, not an error. Records can be measured apart and judged together."""
        return self._tracker.measure(batch) if self._tracker else as_table(batch)

    def judge(
        self, measured: Measurements, temperatures: ArrayLike | None = None, state: MonitorState | None = None
    ) -> Assessment:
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
        if (
            not uncertainty.shape
            == frequencies.shape
            == shapes.shape[:-1]
            == (len(reasons), self._head.modes)
        ):
            raise ValueError("the measurements' fields must have a row for each record")
        if shapes.shape[2] not in (0, self._head.channels):
            raise ValueError("the measurements come from a model with other channels")
        if not isinstance(state, MonitorState | None):
            raise ValueError("state must be the .state of an earlier result, or None to start afresh")
        degrees = as_temperatures(temperatures, len(reasons))
        flags, values, by_mode, reasons, after = self._core.judge(
            frequencies, uncertainty, shapes, reasons, degrees, (state or MonitorState()).data
        )
        return Assessment(
            frequencies,
            uncertainty,
            shapes,
            reasons,
            judged=flags[0],
            flagged=flags[1],
            alarm=flags[2],
            unwatched=flags[3],
            p_value=values[0],
            evidence=values[1],
            score=values[2],
            residuals=by_mode[0, :, :-1],
            corrected=by_mode[1, :, :-1],
            surprise=by_mode[2],
            threshold=self.threshold,
            state=MonitorState(after),
        )

    def locate(self, batch: Batch, spans: Sequence[float], sensors: Sequence[float | None]) -> Any:
        """Where along the bridge the stiffness has fallen. Lengths are in metres. This needs SciPy."""
        from pyshm.monitoring.location import locate
        from pyshm.monitoring.location_reference import Reference

        section = self.file.section("LOCA")
        if section is None:
            raise ValueError("locating needs mode shapes; fit a Monitor on records, not a frequency table")
        return locate(Reference.from_bytes(section), self.measure(batch), spans, sensors)

    def describe(self) -> dict[str, Any]:
        head = self._head
        return {
            "kind": "monitor",
            "input": "records" if self.sensor else "frequencies",
            **(self.sensor.describe() if self.sensor else {}),
            **(
                {"method": self._tracker.modes.method.name.lower(), "min_samples": self.min_samples}
                if self._tracker
                else {}
            ),
            "frequencies": self.frequencies.round(4).tolist(),
            "temperature_range": (
                [round(head.lowest_temperature, 2), round(head.highest_temperature, 2)]
                if head.thermal_knots
                else None
            ),
            "workspace_bytes": self.workspace_bytes,
        }


def as_table(frequencies: ArrayLike) -> Measurements:
    """A user's (records, modes) table in Hz. One column may be 1-D."""
    try:
        table = np.ma.filled(np.ma.asarray(frequencies, np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"frequencies must be a (records, modes) table of numbers: {error}") from error
    if table.ndim == 1:
        table = table[:, np.newaxis]
    if table.ndim != 2 or not table.size or table.shape[1] > MAX_MODES:
        raise ValueError(
            f"frequencies must be (records, modes), with 1 to {MAX_MODES} modes, not {np.shape(table)}"
        )
    if ((table < 1e-9) | (table > 1e9)).any():
        raise ValueError("frequencies must be positive and finite, in Hz; write NaN for a missing value")
    return Measurements(table, np.zeros_like(table), np.empty((*table.shape, 0)), ("",) * len(table))


def as_temperatures(temperatures: ArrayLike | None, count: int) -> NDArray[np.float32]:
    """One value for each of `count` records; NaN where there is none."""
    if temperatures is None:
        return np.full(count, np.nan, np.float32)
    try:
        values = np.atleast_1d(np.ma.filled(np.ma.asarray(temperatures, np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"temperatures must be numbers: {error}") from error
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"temperatures must hold one value for each of {count} records, not {values.shape}")
    if (abs(values) > 1e8).any():
        raise ValueError("temperatures must be finite; write NaN for a missing value")
    return values.astype(np.float32).ravel()
