"""How a column's values run, judged from a sample of them."""

import numpy as np
from numpy.typing import NDArray

from pyshm.readers.dates import epoch_tick
from pyshm.readers.source import Column
from pyshm.readers.timing import Floats

SAMPLE = 1000


def first_of(values: NDArray[np.floating]) -> float:
    return float(values[0] if np.isfinite(values[0]) else values[np.isfinite(values).argmax()])


def _finite(values: NDArray[np.floating]) -> Floats:
    return values[np.isfinite(values)].astype(float)


def head_steps(column: Column) -> Floats:
    return np.diff(_finite(column.values[:SAMPLE]))


def spread(column: Column) -> Floats:
    """Values from all along the column."""
    return _finite(column.values[:: len(column.values) // SAMPLE + 1])


def rough_step(column: Column) -> float:
    """Roughly, and whatever the gaps and repeats."""
    steps = head_steps(column)
    if len(steps) and np.median(steps) > 0:
        return float(np.median(steps))
    return float(np.ptp(spread(column))) / len(column.values)


def rises(column: Column) -> bool:
    steps = np.diff(spread(column))
    return int(np.sum(steps > 0)) >= max(4 * int(np.sum(steps < 0)), 1 if len(steps) < 2 else 2)


def is_ramp(column: Column) -> bool:
    """Whether a column that is not named as a clock rises like one."""
    opening = column.values[:64]
    if len(opening) < 3 or np.count_nonzero(opening[1:] < opening[:-1]) > 10:
        return False
    for steps in (head_steps(column), np.diff(spread(column))):
        if np.sum(steps < 0) > len(steps) / 100:
            return False
    return bool(np.sum(steps > 0) > len(steps) / 4) or (
        rises(column) and bool(epoch_tick(first_of(column.values)))
    )


def counts(column: Column) -> bool:
    steps = head_steps(column)
    return bool(len(steps) and np.mean(steps == 1) > 0.5 and not np.any(steps % 1))
