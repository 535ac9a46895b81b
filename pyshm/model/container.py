"""The container of a .shm file: a header, a checksum and tagged sections. See docs/model-format.md."""

import struct
import zlib
from collections.abc import Mapping
from enum import IntEnum

from pyshm._native.container import check_container

MAGIC = b"\x89SHM"
VERSION = 1
ALIGNMENT = 32

_PREAMBLE = struct.Struct("<4sIII")
_COUNTS = struct.Struct("<II")
_ENTRY = struct.Struct("<4sII")
_TABLE_START = _PREAMBLE.size + _COUNTS.size


class Kind(IntEnum):
    CLASSIFIER = 1
    MONITOR = 2


class ModelFile:
    """The bytes of a model, checked by the C core."""

    def __init__(self, data: bytes) -> None:
        check_container(data)
        self.bytes = data
        self.version: int = _PREAMBLE.unpack_from(data)[1]
        kind, count = _COUNTS.unpack_from(data, _PREAMBLE.size)
        self.kind = Kind(kind)
        self._entries = list(_ENTRY.iter_unpack(data[_TABLE_START : _TABLE_START + count * _ENTRY.size]))

    @classmethod
    def pack(cls, kind: Kind, sections: Mapping[str, bytes]) -> "ModelFile":
        start = _TABLE_START + len(sections) * _ENTRY.size
        table, payload = _COUNTS.pack(kind, len(sections)), bytearray()
        for tag, content in sections.items():
            payload += bytes(-(start + len(payload)) % ALIGNMENT)
            table += _ENTRY.pack(tag.encode("ascii"), start + len(payload), len(content))
            payload += content
        body = table + payload
        return cls(_PREAMBLE.pack(MAGIC, VERSION, _PREAMBLE.size + len(body), zlib.crc32(body)) + body)

    def section(self, tag: str) -> bytes | None:
        for found, offset, size in self._entries:
            if found == tag.encode("ascii"):
                return self.bytes[offset : offset + size]
        return None


def pack_texts(*texts: str) -> bytes:
    if any("\0" in text for text in texts):
        raise ValueError("labels, units and channel names cannot contain a NUL character")
    return b"".join(text.encode() + b"\0" for text in texts)


def unpack_texts(data: bytes) -> list[str]:
    return data.decode().split("\0")[:-1]
