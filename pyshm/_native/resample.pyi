import numpy as np
from numpy.typing import NDArray

MAX_DECIMATION: int

class Resampler:
    def __init__(self, decimation: float) -> None: ...
    def evenly(self, samples: NDArray[np.float32], step: float, out: NDArray[np.float32]) -> None: ...
    def at(
        self, samples: NDArray[np.float32], positions: NDArray[np.float64], out: NDArray[np.float32]
    ) -> None: ...

def dejitter(
    samples: NDArray[np.float32],
    lateness: NDArray[np.float32],
    back: NDArray[np.float32],
    out: NDArray[np.float32],
) -> None: ...
