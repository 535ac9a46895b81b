"""Delimited text, in blocks. A library parses each regular block; an irregular one goes cell by cell."""

import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import chain
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.readers import limits
from pyshm.readers.arrays import columns_of
from pyshm.readers.grid import Grid
from pyshm.readers.layout import HEAD_ROWS
from pyshm.readers.rows import WHITESPACE, is_blank_or_comment, is_summary, split_line
from pyshm.readers.separators import find_separator
from pyshm.readers.source import Source

Arrays = list[NDArray[Any]]

_BLOCK_BYTES = 1 << 22
_FOOT_BYTES = 2000
_PANDAS_BYTES = 10_000_000  # from here on, pandas' speed repays the time that importing it takes
_MAX_THREADS = 4
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")


def read_delimited(stream: IO[bytes], size: int) -> Source:
    limits.check_bytes(size)
    blocks = _blocks(stream)
    opening = next(blocks, b"")
    raw_head = [
        line[0] for line, _ in zip(_LINE.finditer(opening), range(HEAD_ROWS), strict=False) if line[0]
    ]
    head = re.split("\r\n|\r|\n", decode(b"".join(raw_head)))[: len(raw_head)]
    if _has_channels_in_rows(head):
        rows = decode(b"".join(chain([opening], blocks))).replace(",", " ").splitlines()
        return Source(columns_of(np.loadtxt(rows, ndmin=2)))
    separator = find_separator(head)
    grid = Grid([split_line(line, separator) for line in head], separator)
    opening = opening[sum(map(len, raw_head[: grid.layout.first])) :].removeprefix("\ufeff".encode())
    large = size >= _PANDAS_BYTES and find_spec("pandas") is not None
    parser = _BlockParser(grid, separator, _parse_with_pandas if large else _parse_with_numpy)
    parsed = (_in_threads if large else map)(parser, chain([opening], blocks))
    return grid.source(_join(parsed, blocks_expected=max(size / _BLOCK_BYTES, 1)))


def _join(parsed: Iterator[Arrays], blocks_expected: float) -> Arrays:
    """Each column whole. Fresh memory is slow, so each block is copied to its place and let go."""
    first = next(parsed)
    count = len(first[0])
    # The first block foretells the rest, so that a file far over the limit is refused at once.
    limits.check_values(int(0.8 * len(first) * count * blocks_expected))
    columns = list(first)
    for arrays in parsed:
        stop = count + len(arrays[0])
        limits.check_values(stop * len(arrays))
        for index, array in enumerate(arrays):
            if stop > len(columns[index]):
                roomier = np.empty(int(1.2 * max(stop, len(first[0]) * blocks_expected)), array.dtype)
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


class _BlockParser:
    def __init__(self, grid: Grid, separator: str, parse: Callable[[bytes, Grid, str], Arrays]) -> None:
        self.grid, self.separator, self.parse = grid, separator, parse
        numbers = [index for index, dtype in grid.dtypes.items() if dtype == "f8"]
        self.grouped = grid.thousands == "." and any("." in row[i] for row in grid.body for i in numbers)

    def __call__(self, block: bytes) -> Arrays:
        if block and not block.isspace() and not self.grouped:
            points = self.grid.thousands == "." and self.separator != ","
            try:
                return self.parse(block.replace(b",", b".") if points else block, self.grid, self.separator)
            except ValueError:
                pass
        lines = (line.decode(errors="replace") for line in block.splitlines())
        return self.grid.convert(split_line(line, self.separator) for line in lines)


def _parse_with_numpy(block: bytes, grid: Grid, separator: str) -> Arrays:
    fields = [(str(index), grid.dtypes.get(index, "S1")) for index in range(len(grid.layout.kinds))]
    delimiter = None if separator == WHITESPACE else separator
    table = np.loadtxt(block.splitlines(), fields, delimiter=delimiter, quotechar='"', comments=None, ndmin=1)
    return [table[str(index)] for index in grid.used]


def _parse_with_pandas(block: bytes, grid: Grid, separator: str) -> Arrays:
    import pandas as pd

    width = len(grid.layout.kinds)
    table = pd.read_csv(
        io.BytesIO(block),
        sep=r"\s+" if separator == WHITESPACE else separator,
        header=None,
        dtype={index: grid.dtypes.get(index, "S1") for index in range(width)},
        encoding_errors="replace",
    )
    if table.shape[1] != width:
        raise ValueError("the first row has cells missing or to spare")
    arrays = [table[index].to_numpy(dtype) for index, dtype in grid.dtypes.items()]
    # pandas pads a short row at its end, wherever the lost cell was.
    padded = arrays[-1] == b"" if arrays[-1].dtype.kind == "S" else np.isnan(arrays[-1])
    if padded.any() and (padded.sum() < 100 or block.count(separator.encode()) != len(table) * (width - 1)):
        raise ValueError("a row may be short")
    return arrays


def _in_threads(parse: Callable[[bytes], Arrays], blocks: Iterator[bytes]) -> Iterator[Arrays]:
    """`map`, reading only a few blocks ahead."""
    from concurrent.futures import ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(_MAX_THREADS, cores or 1)
    with ThreadPoolExecutor(threads) as pool:
        pending = []
        for block in blocks:
            pending.append(pool.submit(parse, block))
            if len(pending) > threads:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)
