from collections.abc import Sequence
from typing import Any

from pyshm.record import Floats

MAX_TERMS: int
RULED_OUT: float
"""The fall in frequency that "unchanged" must rule out, as a share."""

class HistoryCore:
    """A config with its state. Rows hold day, value, variance, temperature and given numbers."""

    state: Any

    def __init__(
        self,
        terms: Sequence[tuple[int, float, float, float, bool]],
        onsets: int,
        start: float,
        step: float,
        creep: float,
        slight_fall: float,
        slight_rise: float,
        ruled_out: float,
        recent: float,
        false_alarm: float,
    ) -> None: ...
    def add(self, rows: Floats, vouched: bool = False) -> None: ...
    def give_onset(self, guess: float) -> None: ...
    def accept(self) -> None: ...
    def assess(self) -> dict[str, Any]:
        """The fields of `shm_history_result`."""

    def explain(self, rows: Floats) -> Floats: ...
