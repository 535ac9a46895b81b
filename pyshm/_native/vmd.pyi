from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SAMPLES: int
MAX_MODES: int
MIN_ALPHA: float
MAX_ALPHA: float
TAU_LIMIT: float

def decompose(
    x: NDArray[Any],
    fs: float,
    count: int,
    alpha: float,
    tau: float,
    start: NDArray[np.float64] | None,
    tolerance: float,
    absolute_tolerance: float,
    max_iterations: int,
) -> tuple[NDArray[Any], NDArray[np.float64], NDArray[Any], int, bool]: ...
def instantaneous(x: NDArray[Any], fs: float) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
