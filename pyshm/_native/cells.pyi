from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

class SplitRows(Sequence[Sequence[Any]]):
    def __init__(self, text: str, separator: str) -> None: ...
    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int) -> tuple[str, ...]: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sequence[Any]]: ...
    @property
    def widths(self) -> NDArray[np.integer]: ...
    @property
    def initials(self) -> NDArray[np.uint8]:
        """The first byte of each row's first cell, or 0."""

    def column(self, column: int, rows: NDArray[np.intp]) -> Sequence[str]:
        """Its cells in these rows; "" where a row is too short."""

def tidied(cells: Sequence[Any], tidy: Callable[[Any], str]) -> list[str]: ...
