from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm._native.workspace import ModelPool

# `samples` is contiguous and has the model's channels; `rows` is contiguous and has its features.

class Extractor(ModelPool):
    @property
    def size(self) -> int: ...
    def run(self, samples: NDArray[np.float32]) -> NDArray[np.float32]: ...
    def band_centres(self) -> NDArray[np.float64]:
        """In bins. Only for band features."""

class Engine(ModelPool):
    @property
    def features(self) -> int: ...
    def run(self, samples: NDArray[np.float32]) -> tuple[int, float, int]:
        """The class index, score and familiarity."""

    def rows(
        self, rows: NDArray[Any]
    ) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[np.bool_], NDArray[np.float32]]:
        """As `run`, for each row, followed by all the scores."""

    def labels(
        self, rows: object, classes: NDArray[Any], one_label_arrays: list[NDArray[Any]]
    ) -> NDArray[Any] | None:
        """Labels alone, at the least cost; None where `rows` must be checked and converted first."""
