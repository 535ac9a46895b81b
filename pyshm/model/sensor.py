"""What a model expects of a record: its rate, unit and channels."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.arrays import Signal, as_signal, check_rate, check_same_rate
from pyshm.errors import RecordError
from pyshm.model.container import ModelFile, pack_texts, unpack_texts
from pyshm.record import Record

MAX_CHANNELS = 256

_HEAD = struct.Struct("<dII")


@dataclass(frozen=True)
class Sensor:
    fs: float
    count: int
    names: tuple[str, ...] | None
    unit: str | None
    used: tuple[int, ...]

    @classmethod
    def from_record(cls, first: Signal, fs: float, used: Sequence[int] | None = None) -> "Sensor":
        """The sensor that recorded `first`. `used` indexes the channels to read; all by default."""
        count = len(np.atleast_2d(as_signal(first)))
        if count > MAX_CHANNELS:
            raise RecordError(f"a record has at most {MAX_CHANNELS} channels, not {count}; transpose it?")
        names = first.channels if isinstance(first, Record) and first.named else None
        unit = first.unit if isinstance(first, Record) else None
        return cls(check_rate(fs), count, names, unit, tuple(range(count) if used is None else used))

    def samples(self, record: Signal) -> NDArray[np.float32]:
        """The record as (count, samples) in this sensor's channel order, or a RecordError."""
        data = as_signal(record, np.float32)
        if data.ndim == 1:
            data = data[np.newaxis]
        if data.ndim != 2:
            raise RecordError(f"a record is (samples,) or (channels, samples), not {data.shape}")
        if isinstance(record, Record):
            self._check_rate_and_unit(record)
            data = self._in_order(data, record.channels if record.named else None)
        if len(data) != self.count:
            hint = "; pass one (channels, samples) array as [x]" if len(data) == 1 else ""
            raise RecordError(f"the record has {len(data)} channel(s), the model takes {self.count}{hint}")
        return data

    def channel_name(self, index: int) -> str:
        return repr(self.names[index]) if self.names else str(index)

    def _check_rate_and_unit(self, record: Record) -> None:
        check_same_rate(record, self.fs)
        if record.unit and self.unit and record.unit != self.unit:
            raise RecordError(f"the record's unit is {record.unit}, the model's is {self.unit}; convert it")

    def _in_order(self, data: NDArray[np.float32], names: Sequence[str] | None) -> NDArray[np.float32]:
        """Channels are matched by name where the record has all of ours, and otherwise by position."""
        if not names or not self.names or names == self.names:
            return data
        theirs, ours = [name.casefold() for name in names], [name.casefold() for name in self.names]
        if len(set(ours)) == self.count and set(ours) <= set(theirs):
            return data[[theirs.index(name) for name in ours]]
        if len(theirs) == self.count and any(a != b and a in ours for a, b in zip(theirs, ours, strict=True)):
            raise RecordError(f"the record's channels are {list(names)}, the model's are {list(self.names)}")
        return data

    def describe(self) -> dict[str, Any]:
        return {
            "fs": self.fs,
            "unit": self.unit,
            "channels": list(self.names or range(self.count)),
            "channels_used": [self.names[index] if self.names else index for index in self.used],
        }

    def sections(self) -> dict[str, bytes]:
        head = _HEAD.pack(self.fs, self.count, len(self.used)) + np.array(self.used, "<u4").tobytes()
        return {"SENS": head + pack_texts(self.unit or "", *(self.names or ()))}

    @classmethod
    def from_file(cls, file: ModelFile) -> "Sensor | None":
        """None where the model takes rows of numbers. The core must have accepted the file."""
        section = file.section("SENS")
        if section is None:
            return None
        fs, count, used_count = _HEAD.unpack_from(section)
        used = np.frombuffer(section, "<u4", used_count, _HEAD.size)
        unit, *names = unpack_texts(section[_HEAD.size + used.nbytes :])
        return cls(
            fs, count, tuple(names) if len(names) == count else None, unit or None, tuple(used.tolist())
        )
