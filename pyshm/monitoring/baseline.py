"""The monitor's detector alone, for frequencies that were measured elsewhere."""

from numpy.typing import ArrayLike

from pyshm.model.container import Kind, ModelFile
from pyshm.model.monitor import MonitorModel, as_table, as_temperatures
from pyshm.model.monitor_results import Assessment, MonitorState
from pyshm.monitoring.detector import fit_detector
from pyshm.monitoring.measuring import usable_rows


class Baseline:
    """Learns a healthy bridge from a (records, modes) table in Hz, with NaN for a missing value.

    After `fit`: `frequencies_` in typical weather, `baseline_` (the rows that were used), `left_out_`
    (why, by row) and `model_`.
    """

    def fit(self, frequencies: ArrayLike, temperatures: ArrayLike | None = None) -> "Baseline":
        """Rows are in order of time. A temperature may be NaN."""
        table = as_table(frequencies)
        usable = usable_rows(table)
        baseline = table.rows(usable)
        section = fit_detector(baseline, as_temperatures(temperatures, len(usable))[usable])
        self.model_ = MonitorModel(ModelFile.pack(Kind.MONITOR, {"DETE": section}))
        self.frequencies_ = self.model_.frequencies
        self.baseline_ = baseline
        self.left_out_ = {row: "too few of the modes have a value" for row, ok in enumerate(usable) if not ok}
        return self

    def assess(
        self, frequencies: ArrayLike, temperatures: ArrayLike | None = None, state: MonitorState | None = None
    ) -> Assessment:
        """Judges rows in order of time. Pass the result's `state` back to go on."""
        return self.to_model().assess(frequencies, temperatures, state)

    def to_model(self) -> MonitorModel:
        if not hasattr(self, "model_"):
            raise ValueError("this Baseline is not fitted; call fit first")
        return self.model_
