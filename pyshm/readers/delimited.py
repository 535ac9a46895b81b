"""Delimited text: finds its table, and feeds that to a parser a block at a time."""

import codecs
import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np

from pyshm.errors import RecordError
from pyshm.readers import limits
from pyshm.readers.arrays import columns_of
from pyshm.readers.grid import Grid
from pyshm.readers.layout import HEAD_ROWS
from pyshm.readers.parsing import Arrays, Parser
from pyshm.readers.rows import is_blank_or_comment, is_summary, split_line
from pyshm.readers.separators import find_separator
from pyshm.readers.source import Source

_BLOCK_BYTES = 1 << 22
_FOOT_BYTES = 2000
_PANDAS_BYTES = 10_000_000  # from here on, pandas' speed repays the time that importing it takes

_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")


def read_delimited(stream: IO[bytes], size: int, path: Path | None = None) -> Source:
    """`path` is the file behind the stream, if it is one of its own."""
    limits.check_bytes(size)
    blocks = _blocks(stream)
    opening = next(blocks)
    raw_head = [line[0] for line in islice(_LINE.finditer(opening), HEAD_ROWS) if line[0]]
    head = re.split("\r\n|\r|\n", decode(b"".join(raw_head)))[: len(raw_head)]
    if _has_channels_in_rows(head):
        rows = decode(b"".join(chain([opening], blocks))).replace(",", " ").splitlines()
        return Source(columns_of(np.loadtxt(rows, ndmin=2)))
    separator = find_separator(head)
    grid = Grid([split_line(line, separator) for line in head], separator)
    opening = opening[sum(map(len, raw_head[: grid.layout.first])) :].removeprefix(codecs.BOM_UTF8)
    parser = Parser(grid, separator, large=size >= _PANDAS_BYTES and find_spec("pandas") is not None)
    # The first lines foretell the rest, so that a file well over the limit is refused at once.
    middle = opening[len(opening) // 2 : len(opening) // 2 + _FOOT_BYTES]
    rows_expected = size * len(middle.splitlines()) // max(len(middle), 1)
    limits.check_values(int(0.8 * len(grid.used) * rows_expected))
    arrays = parser.whole(path, opening) if path and parser.large and _ends_plainly(path) else None
    return grid.source(arrays or _join(map(parser.block, chain([opening], blocks)), rows_expected))


def _ends_plainly(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _FOOT_BYTES, 0))
        foot = file.read()
    return _without_foot(foot).rstrip() == foot.rstrip()


def _join(parsed: Iterator[Arrays], rows_expected: int) -> Arrays:
    """Each column whole. Fresh memory is slow, so each block is copied to its place and let go."""
    columns = next(parsed)
    count = len(columns[0])
    for arrays in parsed:
        stop = count + len(arrays[0])
        limits.check_values(stop * len(arrays))
        for index, array in enumerate(arrays):
            if stop > len(columns[index]):
                roomier = np.empty(int(1.2 * max(stop, rows_expected)), array.dtype)
                roomier[:count] = columns[index][:count]
                columns[index] = roomier
            columns[index][count:stop] = array
        count = stop
    return [np.ascontiguousarray(column[:count]) for column in columns]


def decode(text: bytes) -> str:
    if b"\0" in text[:100]:
        raise RecordError("the file is neither UTF-8 text nor a known format; save it as CSV in UTF-8")
    return text.decode("utf-8-sig", errors="replace")


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Runs of whole lines."""
    rest = b""
    while len(chunk := stream.read(_BLOCK_BYTES)) == _BLOCK_BYTES:
        # Holding back the last lines leaves them all to the final block.
        end = chunk.rfind(b"\n", 0, -_FOOT_BYTES) + 1 or chunk.rfind(b"\r", 0, -_FOOT_BYTES) + 1
        if end:
            yield b"".join([rest, memoryview(chunk)[:end]])
        rest = chunk[end:] if end else rest + chunk
        limits.check_bytes(len(rest), limits.MAX_LINE_BYTES, "a line")
    yield _without_foot(rest + chunk)


def _without_foot(block: bytes) -> bytes:
    """The end of a file, less any summary, and the zeros or half a number that a power cut leaves."""
    block = block.rstrip(b"\0")
    lines = block[-_FOOT_BYTES:].splitlines(keepends=True)[1:][-30:]
    rows = [re.split("[,;|\t]", line.decode(errors="replace")) for line in lines]
    foot = 0
    while rows and (is_blank_or_comment(rows[-1]) or is_summary(rows[-1])):
        foot += len(lines.pop())
        rows.pop()
    # Only numbers of a fixed width show that the last is short.
    widths = [len(re.sub(r"[-+\s]", "", row[-1])) for row in rows]
    if (
        len(rows) > 10
        and not block.endswith((b"\n", b"\r"))
        and widths[-1] < min(widths[:-1]) == max(widths[:-1])
    ):
        foot += len(lines[-1])
    return block[: len(block) - foot]


def _has_channels_in_rows(head: Sequence[str]) -> bool:
    """Whether the file is a (channels, samples) array, as numpy.savetxt writes one."""
    rows = [line for line in head if not line.startswith("#")]
    if not rows or len(rows) >= HEAD_ROWS // 2:
        return False
    cells = re.split(r"\s*,\s*|\s+", rows[0].strip(), maxsplit=HEAD_ROWS)[:-1]
    return len(cells) > max(32, len(rows)) and all(re.fullmatch(r"[-+.\deE]+", cell) for cell in cells)
