"""A scorer's section: an affine map of the features, then a linear, kernel or centroid head."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm.errors import ModelError
from pyshm.record import Floats

MAX_CLASSES = 1024
HEADER = struct.Struct("<7I3f24x")
_ROW_MULTIPLE = 8


class Head(IntEnum):
    ONE_VS_REST = 1
    ONE_VS_ONE = 2
    ONE_VS_ONE_SUMMED = 3
    POLYNOMIAL = 4
    RBF = 5
    SIGMOID = 6
    CENTROIDS = 7


@dataclass(frozen=True)
class Affine:
    """y = weights x + bias, where `weights` is a diagonal while it is 1-D.

    `centre` is a typical x. The core subtracts it first, because a large mean folded into float32 weights
    would cancel badly.
    """

    weights: Floats
    bias: Floats
    centre: Floats | None = None

    @classmethod
    def identity(cls, width: int) -> "Affine":
        return cls(np.ones(width), np.zeros(width))

    def then(self, weights: ArrayLike, bias: Floats | float = 0.0, mean: Floats | float = 0.0) -> "Affine":
        """This map, followed by weights (y - mean) + bias."""
        outer = np.asarray(weights, float)
        if outer.ndim == 2:
            combined = outer @ self.weights if self.weights.ndim == 2 else outer * self.weights
            return Affine(combined, outer @ (self.bias - mean) + bias, self.centre)
        return Affine((outer * self.weights.T).T, outer * (self.bias - mean) + bias, self.centre)

    def centred_on(self, typical: Floats | None) -> "Affine":
        """Take the centre from a typical y, unless an earlier step gave one."""
        if self.centre is not None or typical is None or self.weights.ndim == 2:
            return self
        centre = np.divide(
            typical - self.bias, self.weights, np.zeros_like(self.bias), where=self.weights != 0
        )
        return Affine(self.weights, self.bias, centre)


@dataclass(frozen=True)
class Scorer:
    """`vectors` are a linear head's weights, the support vectors, or the centroids, all in the space of y."""

    head: Head
    classes: int
    vectors: Floats
    bias: Floats | None = None
    dual: Floats | None = None
    class_ends: NDArray[Any] | None = None
    degree: int = 0
    gamma: float = 0.0
    coef0: float = 0.0
    limit: float = 0.0

    def pack(self, affine: Affine, features: int, columns: ArrayLike | None = None) -> bytes:
        if self.classes > MAX_CLASSES:
            raise ModelError(f"a model has at most {MAX_CLASSES} classes, not {self.classes}")
        vectors, bias = np.asarray(self.vectors, float), self.bias
        is_linear = self.head <= Head.ONE_VS_ONE_SUMMED
        if is_linear:
            affine = affine.then(vectors, 0.0 if bias is None else bias)
        else:
            affine = affine.centred_on(vectors.mean(axis=0))
        if self.head in (Head.RBF, Head.CENTROIDS):  # distances lose nothing by moving close to zero
            affine, vectors = affine.then(1.0, mean=vectors.mean(axis=0)), vectors - vectors.mean(axis=0)

        weights, inputs = affine.weights, affine.weights.shape[-1]
        centre = np.zeros(inputs) if affine.centre is None else affine.centre.astype(np.float32).astype(float)
        at_centre = affine.bias + (weights @ centre if weights.ndim == 2 else weights * centre)
        parts: list[Any] = [centre, weights, at_centre]
        if weights.ndim == 2:
            parts = [centre, np.ones(inputs), np.zeros(inputs), weights, at_centre]
        if not is_linear:  # a linear head's vectors are in the weights already
            parts += [vectors, bias, self.dual]

        projected = len(weights) if weights.ndim == 2 and not is_linear else 0
        sizes = (self.classes, features, 0 if columns is None else inputs, projected, len(vectors))
        header = HEADER.pack(self.head, *sizes, self.degree, self.gamma, self.coef0, self.limit)
        floats = b"".join(_padded_rows(part, "<f4") for part in parts)
        if not np.isfinite(np.frombuffer(floats, "<f4")).all():
            raise ModelError("the model has weights that are not finite in float32; scale the features")
        return header + _padded_rows(columns, "<u4") + floats + _padded_rows(self.class_ends, "<u4")


def _padded_rows(values: ArrayLike | None, dtype: str) -> bytes:
    if values is None:
        return b""
    rows = np.atleast_2d(values)
    with np.errstate(over="ignore"):
        return np.pad(rows, [(0, 0), (0, -rows.shape[1] % _ROW_MULTIPLE)]).astype(dtype).tobytes()
