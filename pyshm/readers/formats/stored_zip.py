"""A zip archive of small members that are not compressed. `zipfile` spends ten times as long on each."""

import struct
import zlib
from pathlib import Path

# From PKWARE's APPNOTE, sections 4.3.7, 4.3.12 and 4.3.16.
_LOCAL = struct.Struct("<26xHH")  # the lengths of the name and of the extra field
_CENTRAL = struct.Struct("<16xI4xIHHH8xI")  # checksum, size, three lengths, and the local header's place
_END = struct.Struct("<4s6xH4xI2x")  # mark, members, and the central directory's place


def stored_members(path: Path, first: str) -> dict[str, bytes]:
    """Empty unless the archive begins with the member `first`, and each one is there as it was written."""
    if not path.is_file():
        return {}
    with path.open("rb", buffering=0) as file:
        if (head := file.read(_LOCAL.size + len(first)))[_LOCAL.size :] != first.encode():
            return {}
        content, members = head + file.read(), {}
    mark, count, at = _END.unpack(content[-_END.size :])
    for _ in range(count if mark == b"PK\5\6" else 0):
        checksum, size, name, extra, comment, place = _CENTRAL.unpack_from(content, at)
        start = place + _LOCAL.size + sum(_LOCAL.unpack_from(content, place))
        if zlib.crc32(member := content[start : start + size]) != checksum:
            return {}
        at += _CENTRAL.size
        members[content[at : at + name].decode()] = member
        at += name + extra + comment
    return members
