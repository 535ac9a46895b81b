from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Stamps:
    minutes: dict[int, bytes]

class Parser:
    stamps: list[Stamps | None]
    def __init__(
        self, kinds: bytes, separator: str, thousands: str, rewrite: Callable[[bytes], bytes]
    ) -> None: ...
    def marks_seen(self) -> set[str]: ...
    def parse(self, text: bytes | memoryview, table: NDArray[np.floating], row: int) -> tuple[int, int]: ...

def read_column(cells: Sequence[Any], thousands: str) -> tuple[NDArray[np.float64], set[str], list[int]]: ...
