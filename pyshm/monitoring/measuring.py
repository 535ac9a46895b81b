"""Measures a baseline's records one by one. Workers import this module, so it needs NumPy alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyshm.errors import RecordError
from pyshm.model.monitor import Tracker
from pyshm.model.monitor_results import Flags, Measurements


def usable_rows(measured: Measurements) -> Flags:
    seen = np.isfinite(measured.frequencies)
    return np.array([not reason for reason in measured.reasons]) & (2 * seen.sum(axis=1) >= seen.shape[1])


def measure_row(tracker: Tracker, records: Sequence[Any], row: int) -> Measurements:
    measured = tracker.measure([records[row]])
    if not usable_rows(measured)[0]:
        raise RecordError(measured.reasons[0] or "too few of the modes were seen")
    return measured
