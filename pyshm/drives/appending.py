"""Adding a line to a file, so that a power cut or a full disk never leaves half of it there."""

import os
from collections.abc import Callable
from pathlib import Path

from pyshm.files import write_atomically

_TAIL_BYTES = 65536


def append_line(path: Path, line: bytes, is_whole: Callable[[bytes], bool], header: bytes = b"") -> None:
    """The line is on the disk when this returns.

    A last line with no newline is finished if `is_whole`, as an editor may leave it. Otherwise a
    power cut tore it before anyone was told of it, and it is dropped.
    """
    if not path.exists():
        write_atomically(path, header + line, overwrite=False)
        return
    with path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _TAIL_BYTES))
        tail = file.read().rpartition(b"\n")[2]
        if tail and is_whole(tail):
            line = b"\n" + line
        elif tail:
            size = file.seek(file.truncate(size - len(tail)))
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
