import numpy as np
from numpy.typing import NDArray

def spline_at(knots: NDArray[np.float32], positions: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each row's cubic B-spline at that row's positions; 0 outside its knots."""

def splines_at(knots: NDArray[np.float32], positions: NDArray[np.float32]) -> NDArray[np.float32]:
    """Likewise, for (rows, signals, knots): a row's signals share its positions."""

def interpolate(values: NDArray[np.float32], positions: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each row, linearly, at that row's positions; beyond an end, the value there."""

def warp_paths(
    signals: NDArray[np.float32], patterns: NDArray[np.float32], segment: int, penalty: float
) -> NDArray[np.int32]:
    """For each row, the sample of the signal's extra length at which each segment of the pattern lies."""
