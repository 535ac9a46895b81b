from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm._native.workspace import ModelPool

MAX_MODES: int
SEASONS_A_DAY: float
SPELL_DAYS: float
STATE_BYTES: int
THAWED_RANGE: float

class MonitorCore(ModelPool):
    """The caller checks that every array has the shape that the model expects."""

    def measure(self, samples: NDArray[np.float32]) -> tuple[NDArray[np.float32], str, str, int]:
        """A row a mode (frequency, uncertainty, damping, shape), the reason, any fault, and its channel."""

    def judge(
        self,
        frequencies: NDArray[np.float32],
        uncertainty: NDArray[np.float32],
        shapes: NDArray[np.float32],
        reasons: tuple[str, ...],
        temperatures: NDArray[np.float32],
        days: NDArray[np.floating],
        conditions: NDArray[np.float32],
        before: bytes,
    ) -> tuple[dict[str, Any], bytes]:
        """The fields of `Assessment` that the core decides, by name, and the state with any history."""

    def relearn(self, before: bytes, most: float) -> bytes: ...
    @property
    def history_bytes(self) -> int: ...
