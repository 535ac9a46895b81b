"""`Monitor` and `Baseline`: learning a healthy bridge from its records, or from a table of frequencies."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from pyshm.archive import Failure, map_files
from pyshm.dataset import spread_sample
from pyshm.modal.subspace import check_band
from pyshm.model.monitor_inputs import FurtherColumns, Times, as_day_numbers, as_table, own_times
from pyshm.model.monitor_model import Assessment, MonitorModel, MonitorState, Tracker
from pyshm.model.sensor import Sensor
from pyshm.monitoring.detector import check_enough
from pyshm.monitoring.fitting import Known, fit_baseline
from pyshm.monitoring.intake import measure_row
from pyshm.monitoring.mode_selection import Choice, check_modes, choose_modes
from pyshm.record import Batch, Floats, as_batch, check_rate
from pyshm.results import Measurements

if TYPE_CHECKING:
    from pyshm.modal.location import Location
    from pyshm.monitoring.paper.chain import PaperAssessment, PaperLocation

Assessed = TypeVar("Assessed")
Located = TypeVar("Located")
Band = tuple[float, float] | None
Configured = TypeVar("Configured", bound="_Settings")

# The modes are found on a sample of at most this many records and, past the first few, values.
SAMPLE_RECORDS, _LEAST_SAMPLE, _SAMPLE_VALUES = 40, 8, 2**24


class _Settings:
    """What `sklearn.clone` needs. Importing its base class would add a second to `pyshm baseline`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def set_params(self: Configured, **settings: Any) -> Configured:
        if unknown := settings.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no setting {min(unknown)!r}")
        vars(self).update(vars(type(self)(**self.get_params() | settings)))
        return self


class Monitor(_Settings, Generic[Assessed, Located]):
    """Learns a healthy bridge from records at `fs` Hz, then judges new ones.

    `modes` names the frequencies to follow, in Hz, and `band` the (low, high) within which to find them.
    `stream` rules out free decays, so that firmware can take a record in pieces.
    `recipe="paper"` runs the published chain instead, for study: its alarm is at chance.

    After `fit`: `frequencies_` and `shapes_` of the modes, `identified_` (all that were found),
    `unfollowed_` (why not, by frequency), `baseline_` (the measurements that were used), `left_out_` (why,
    by position in the batch) and `model_`.
    """

    @overload
    def __init__(
        self: "Monitor[Assessment, Location]",
        fs: float,
        recipe: Literal["default"] = ...,
        modes: Sequence[float] | None = ...,
        band: Band = ...,
        stream: bool = ...,
    ) -> None: ...
    @overload
    def __init__(
        self: "Monitor[PaperAssessment, PaperLocation]", fs: float, recipe: Literal["paper"]
    ) -> None: ...
    @overload
    def __init__(
        self: "Monitor[Any, Any]",
        fs: float,
        recipe: str,
        modes: Sequence[float] | None = ...,
        band: Band = ...,
        stream: bool = ...,
    ) -> None: ...
    def __init__(
        self,
        fs: float,
        recipe: str = "default",
        modes: Sequence[float] | None = None,
        band: Band = None,
        stream: bool = False,
    ) -> None:
        if recipe not in ("default", "paper"):
            raise ValueError(f'recipe must be "default" or "paper", not {recipe!r}')
        if recipe == "paper" and (stream or not (modes is None and band is None)):
            raise ValueError("the paper's recipe finds its own modes; leave modes, band and stream out")
        self.fs, self.recipe, self.modes, self.band = check_rate(fs), recipe, modes, band
        self.stream = stream
        check_modes(modes, self.fs, check_band(band, self.fs))

    def fit(
        self,
        batch: Batch,
        temperatures: ArrayLike | None = None,
        *,
        times: Times = None,
        conditions: FurtherColumns = None,
        jobs: int | None = 1,
        scheduler: str | None = None,
    ) -> "Monitor[Assessed, Located]":
        """Records are in order of time, and a temperature may be NaN.

        `times` are by default each Record's start. `conditions` maps names to further numeric columns.

        `batch` may be a Sequence that reads each record when indexed: only a bounded sample is held at
        once. `jobs` and `scheduler` then measure it in parallel, as in `pyshm.archive.map_files`.
        """
        if self.recipe == "paper":
            from pyshm.monitoring.paper.chain import PaperChain

            self.chain_ = PaperChain(self.fs).fit(batch, temperatures)
            return self
        lazy = isinstance(batch, Sequence) and not isinstance(batch, list | tuple | str)
        records: Sequence[Any] = batch if lazy else as_batch(batch)  # type: ignore[assignment]
        known = Known.of(len(records), temperatures, times, conditions)
        check_enough(len(records))
        choice = choose_tracker(records, self.fs, self.modes, self.band, self.stream)
        work = partial(_measured_with_start, choice.tracker, records)
        outcomes = list(map_files(work, range(len(records)), jobs, scheduler, "measuring"))
        left_out = {row: found.message for row, found in enumerate(outcomes) if isinstance(found, Failure)}
        check_enough(len(records) - len(left_out), left_out.values())
        rows = np.delete(np.arange(len(records)), list(left_out)).tolist()
        parts, starts = zip(*(found for found in outcomes if not isinstance(found, Failure)), strict=True)
        known = known.rows(rows)
        if times is None:
            known = known._replace(days=as_day_numbers(starts, len(rows)))
        fitted = fit_baseline(Measurements.joined(parts), known, choice.tracker, choice.samples)
        self.left_out_ = dict(
            sorted((left_out | {rows[at]: why for at, why in fitted.left_out.items()}).items())
        )
        self.model_, self.baseline_ = fitted.model, fitted.baseline
        self.frequencies_, self.shapes_ = self.model_.frequencies, self.model_.shapes
        self.identified_, self.unfollowed_ = choice.identified, choice.unfollowed
        return self

    def assess(
        self,
        batch: Batch,
        temperatures: ArrayLike | None = None,
        state: Any = None,
        n_jobs: int | None = None,
        *,
        times: Times = None,
        conditions: FurtherColumns = None,
    ) -> Assessed:
        """An `Assessment` of records in order of time. Pass its `state` back to go on."""
        more = {"n_jobs": n_jobs, "times": times, "conditions": conditions}
        return self._fitted().assess(batch, temperatures, state, **({} if self.recipe == "paper" else more))

    def locate(self, batch: Batch, spans: Sequence[float], sensors: Sequence[float | None]) -> Located:
        """Where the stiffness has fallen, in metres from the first support, as `sensors` are."""
        return self._fitted().locate(batch, spans, sensors)

    def to_model(self) -> MonitorModel:
        return self._fitted()

    def _fitted(self) -> Any:
        fitted = getattr(self, "chain_" if self.recipe == "paper" else "model_", None)
        if fitted is None:
            raise ValueError("this Monitor is not fitted; call fit first")
        return fitted


def choose_tracker(
    records: Sequence[Any],
    fs: float,
    modes: Sequence[float] | None = None,
    band: Band = None,
    stream: bool = False,
) -> Choice:
    """The first half of a fit: which modes to follow, from a bounded sample of the records."""
    check_modes(modes, fs, check_band(band, fs))
    return choose_modes(*_sample(records, fs), modes, band, stream)


def _measured_with_start(tracker: Tracker, records: Sequence[Any], row: int) -> tuple[Measurements, Any]:
    record = records[row]
    return measure_row(tracker, record), getattr(record, "start", None)


def is_full_sample(records: Sequence[Floats], least: int = _LEAST_SAMPLE) -> bool:
    return len(records) >= (SAMPLE_RECORDS if sum(x.size for x in records) < _SAMPLE_VALUES else least)


def _sample(records: Sequence[Any], fs: float) -> tuple[Sensor, list[Floats]]:
    """Sound records from all through the baseline, and the sensor that most of them come from."""
    work, tries = partial(_screened, records, fs), min(3 * SAMPLE_RECORDS, len(records))
    sample, faults = spread_sample(
        work, range(len(records)), lambda found: is_full_sample([samples for _, samples in found]), tries
    )
    counts = Counter(sensor for sensor, _ in sample)
    usable = max(counts.values(), default=0)
    if usable < _LEAST_SAMPLE:
        unlike = ["the records differ in their channels or unit"] * (len(sample) - usable)
        check_enough(usable, [*faults, *unlike], _LEAST_SAMPLE)
    ((sensor, _),) = counts.most_common(1)
    return sensor, [samples for its_sensor, samples in sample if its_sensor == sensor]


def _screened(records: Sequence[Any], fs: float, row: int) -> tuple[Sensor, Floats]:
    record = records[row]
    sensor = Sensor.from_record(record, fs)
    return sensor, sensor.screened(record)


class Baseline(_Settings):
    """Learns a healthy bridge from a (records, modes) table in Hz, with NaN for a missing value.

    After `fit`: `frequencies_` in typical weather, `unfollowed_` (why a column was dropped, by its
    frequency), `baseline_` (the rows that were used), `left_out_` (why, by row) and `model_`.
    """

    def fit(
        self,
        frequencies: ArrayLike,
        temperatures: ArrayLike | None = None,
        *,
        times: Times = None,
        conditions: FurtherColumns = None,
    ) -> "Baseline":
        """Rows are in order of time. A temperature may be NaN. `conditions` maps names to further columns."""
        table, times = as_table(frequencies), own_times(frequencies) if times is None else times
        fitted = fit_baseline(table, Known.of(len(table.reasons), temperatures, times, conditions))
        self.model_, self.baseline_, self.left_out_ = fitted.model, fitted.baseline, fitted.left_out
        self.frequencies_ = self.model_.frequencies
        self.unfollowed_ = dict(fitted.dropped.values())
        return self

    def assess(
        self,
        frequencies: ArrayLike,
        temperatures: ArrayLike | None = None,
        state: MonitorState | None = None,
        *,
        times: Times = None,
        conditions: FurtherColumns = None,
    ) -> Assessment:
        """Judges rows in order of time. Pass the result's `state` back to go on."""
        return self.to_model().assess(frequencies, temperatures, state, times=times, conditions=conditions)

    def to_model(self) -> MonitorModel:
        if not hasattr(self, "model_"):
            raise ValueError("this Baseline is not fitted; call fit first")
        return self.model_
