"""The sections MODE and DETE of a monitor's file. See docs/monitor-format.md."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyshm.model.monitor_results import Floats

_MODES_HEAD = struct.Struct("<6I3f")
_DETECTOR_HEAD = struct.Struct("<6I8f")


class Method(IntEnum):
    FREE_DECAY = 0
    AMBIENT = 1


@dataclass(frozen=True)
class ModeSet:
    """The modes to follow, in rising order, and how to measure them."""

    method: Method
    frame: int
    decimation: int
    block: int
    shortest: int
    tolerance: float
    oversampling: float
    shape_limit: float
    frequencies: Floats  # cycles a sample
    damping: Floats
    reach: Floats  # (modes, 2): below and above
    shapes: Floats

    def to_bytes(self) -> bytes:
        sizes = self.method, len(self.frequencies), self.frame, self.decimation, self.block, self.shortest
        table = np.column_stack([self.frequencies, self.damping, self.reach])
        return _MODES_HEAD.pack(*sizes, self.tolerance, self.oversampling, self.shape_limit) + _floats(
            table, self.shapes
        )

    @classmethod
    def from_bytes(cls, data: bytes, channels: int) -> "ModeSet":
        """The core must have accepted the section."""
        method, count, *settings = _MODES_HEAD.unpack_from(data)
        values = np.frombuffer(data, "<f4", count * (4 + channels), _MODES_HEAD.size).astype(np.float64)
        table, shapes = values[: 4 * count].reshape(count, 4), values[4 * count :].reshape(count, channels)
        fields: tuple[Any, ...] = Method(method), *settings, table[:, 0], table[:, 1], table[:, 2:], shapes
        return cls(*fields)


class Curve(NamedTuple):
    """Straight between its knots. `means` and `variances` are (knots, columns)."""

    knots: Floats
    means: Floats
    variances: Floats


NO_CURVE = Curve(np.empty(0), np.empty((0, 0)), np.empty((0, 0)))


class DetectorHead(NamedTuple):
    modes: int
    channels: int
    weather_knots: int
    thermal_knots: int
    tail_knots: int
    patience: int
    allowance: float
    threshold: float
    warmest_index: float
    coldest_index: float
    index_mean: float
    index_variance: float
    lowest_temperature: float
    highest_temperature: float


def pack_detector(head: DetectorHead, *tables: ArrayLike) -> bytes:
    return _DETECTOR_HEAD.pack(*head) + _floats(*tables)


def unpack_detector(data: bytes) -> tuple[DetectorHead, Floats]:
    """The head, and the modes' frequencies in the baseline's typical weather."""
    head = DetectorHead(*_DETECTOR_HEAD.unpack_from(data))
    return head, np.exp(np.frombuffer(data, "<f4", head.modes, _DETECTOR_HEAD.size), dtype=np.float64)


def _floats(*tables: ArrayLike) -> bytes:
    return b"".join(np.asarray(table, "<f4").tobytes() for table in tables)
