"""What a monitor returns, and the evidence that it carries from one call to the next."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm._native.monitor import STATE_BYTES

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

_STATE_VERSION = 1
_STATE_HEAD = struct.Struct("<2IB")  # version, the model's checksum, alarm


@dataclass(frozen=True)
class MonitorState:
    """The evidence so far, as the bytes of the C core's `shm_monitor_state`."""

    data: bytes = bytes(STATE_BYTES)

    @property
    def alarm(self) -> bool:
        return bool(_STATE_HEAD.unpack_from(self.data)[2])

    def to_bytes(self) -> bytes:
        return self.data

    @classmethod
    def from_bytes(cls, data: bytes) -> "MonitorState":
        if len(data) != STATE_BYTES or _STATE_HEAD.unpack_from(data)[0] > _STATE_VERSION:
            raise ValueError("these bytes are no monitor state, or come from a newer pyshm")
        return cls(bytes(data))


@dataclass(frozen=True, eq=False)
class Measurements:
    """The modes of some records, a row for each. A mode that was not seen holds NaN."""

    frequencies: Floats  # (records, modes), Hz
    uncertainty: Floats  # (records, modes), Hz, one standard deviation; 0 for a user's own table
    shapes: Floats  # (records, modes, channels), each of norm 1 and with the baseline's sign
    reasons: tuple[str, ...]  # why a record cannot be judged; empty where it can

    @classmethod
    def joined(cls, parts: Sequence["Measurements"]) -> "Measurements":
        return Measurements(
            np.concatenate([part.frequencies for part in parts]),
            np.concatenate([part.uncertainty for part in parts]),
            np.concatenate([part.shapes for part in parts]),
            tuple(reason for part in parts for reason in part.reasons),
        )

    def rows(self, chosen: Flags) -> "Measurements":
        reasons = tuple(reason for reason, kept in zip(self.reasons, chosen, strict=True) if kept)
        return Measurements(self.frequencies[chosen], self.uncertainty[chosen], self.shapes[chosen], reasons)


@dataclass(frozen=True, eq=False)
class Assessment(Measurements):
    """A verdict for each record, in order. Numbers are NaN where a record was not judged."""

    judged: Flags  # False: the monitor abstained, and `reasons` says why
    flagged: Flags  # this record is unusual, as 1% of healthy ones are
    alarm: Flags  # a change is confirmed so far
    unwatched: Flags  # a long run of abstentions, or without one mode: no alarm is no comfort
    p_value: Floats
    evidence: Floats  # the alarm comes on when this reaches `threshold`
    score: Floats  # what the p-value is read from
    residuals: Floats  # (records, modes), ln of the frequency over a healthy one in the same weather
    corrected: Floats  # (records, modes), Hz in the baseline's typical weather
    surprise: Floats  # (records, modes + 1), standard deviations; the last is against the thermometer
    threshold: float
    state: MonitorState
