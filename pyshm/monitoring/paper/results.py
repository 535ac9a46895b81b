"""What the paper's chain returns: every step, at every sensor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyshm.monitoring.paper.clustering import Floats
from pyshm.signal.decomposition import Decomposition


@dataclass(frozen=True, eq=False)
class SensorSteps:
    """One sensor's intermediate results.

    From `intervals` on there is a row for each interval, five to a record, and it describes the window
    that ends there. Rows are NaN (labels -1) until enough intervals have gone before.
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


@dataclass(frozen=True, eq=False)
class PaperState:
    """What the next windows need of the records so far."""

    seen: int  # intervals
    intervals: Floats  # (sensors, 4, 2)
    dc: Floats  # (sensors, 4, starts)
    alarm: bool


@dataclass(frozen=True, eq=False)
class PaperAssessment:
    """A value for each record, in order."""

    p_value: Floats  # NaN: DI is not a probability
    flagged: NDArray[np.bool_]  # at some sensor, most starts give a positive DI
    alarm: NDArray[np.bool_]
    judged: NDArray[np.bool_]  # False for a stream's first record, which ends before the first DI
    detections: NDArray[np.bool_]  # (records, sensors, starts): DI is positive
    sensors: tuple[SensorSteps, ...]
    state: PaperState


@dataclass(frozen=True, eq=False)
class PaperLocation:
    position: float  # in metres, of the sensor that scores highest; NaN if none detects anything
    positions: Floats  # of the sensors
    scores: Floats  # the share of a sensor's starts that agree on which windows detect damage
