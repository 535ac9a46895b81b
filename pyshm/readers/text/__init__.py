"""Delimited text to columns: a table's layout is found from its head, and one parser reads its rows."""

import codecs
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import IO, cast

import numpy as np

from pyshm._native.text import Parser
from pyshm.errors import RecordError
from pyshm.readers.dates import parse_stamps
from pyshm.readers.headers import is_acceleration, is_other_sensor, is_time
from pyshm.readers.source import (
    MAX_LINE_BYTES,
    NO_NUMBERS,
    OTHER_SENSOR,
    Column,
    Source,
    check_bytes,
    check_values,
    columns_of,
)
from pyshm.readers.text.cells import (
    VALUES,
    Kind,
    Row,
    is_blank_or_comment,
    is_summary,
    kind_of,
    marks_in,
    match_number,
    split_line,
    thousands_among,
    thousands_mark,
    to_number,
)
from pyshm.readers.text.dialect import find_separator
from pyshm.readers.text.layout import HEAD_ROWS, TITLE_LIMIT, find_layout
from pyshm.record import Floats

_BLOCK_BYTES = 100_000  # stays in cache, and is small enough for malloc to reuse
_HEAD_BYTES = 1 << 14
_FOOT_BYTES = 2000
_CODE_PAGES = ["utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1250", "cp1251", "cp932", "gb18030"]
_LETTERS = {Kind.NUMBER: "n", Kind.STAMP: "s"}

Chunk = bytes | memoryview

# A folder's files share a layout, and finding it takes longer than reading a small file.
_recent: deque[tuple[bytes, bytes, "Grid"]] = deque(maxlen=8)


def open_text(path: Path) -> IO[bytes]:
    file = path.open("rb")
    if file.peek(2)[:2] != b"\x1f\x8b":
        return file
    file.close()
    import gzip

    return cast(IO[bytes], gzip.open(path))


def encoding_of(head: bytes) -> str:
    """UTF-8 needs no library, since a logger has none.

    Nor does a lone ², µ or °, which is Windows' Western code page. The library takes "°F" for Chinese.
    """
    text = head.decode(errors="replace")[:-1]
    wide = text.count("\0", 0, 100) > 10  # as UTF-16 is; a stray NUL only pads a cell
    if not wide and "\ufffd\ufffd" not in text:
        return "cp1252" if "\ufffd" in text and text.replace("\ufffd", "").isascii() else "utf_8"
    from charset_normalizer import from_bytes

    found = from_bytes(head[: len(head) & ~1], cp_isolation=_CODE_PAGES).best()
    if not found and "\0" in text[:100]:
        raise RecordError("the file is neither text nor a known format; save it as CSV")
    return found.encoding if found else "utf_8"


def decode(text: bytes) -> str:
    blocks = (text[at : at + _BLOCK_BYTES] for at in range(0, len(text), _BLOCK_BYTES))
    telling = next(filterfalse(bytes.isascii, blocks), text[:_BLOCK_BYTES])
    return text.decode(encoding_of(telling), errors="replace").removeprefix("\ufeff")


def read_delimited(stream: IO[bytes], size: int, other_sensors: bool = True) -> Source:
    """`size` is the bytes to expect, which may be too few. Leaving out `other_sensors` saves memory."""
    check_bytes(size)
    source, thousands = _read_once(stream, size, other_sensors, "")
    if thousands:  # only the whole table tells, since its first decimal mark may come anywhere
        del source
        stream.seek(0)
        source, _ = _read_once(stream, size, other_sensors, thousands)
    return source


def _read_once(stream: IO[bytes], size: int, other_sensors: bool, thousands: str) -> tuple[Source, str]:
    """Also gives the mark that turns out to group digits."""
    blocks = _blocks(_chunks(stream))
    opening = next(blocks)
    head = bytes(opening)
    for titles, skeleton, grid in tuple(_recent):
        if head.startswith(titles) and grid.skeleton(head, len(titles)) == skeleton:
            break
    else:
        opening = head
        while len(lines := _head_lines(opening)) < HEAD_ROWS and (more := next(blocks, b"")):
            opening += bytes(more) + b"".join(islice(blocks, len(opening) // _BLOCK_BYTES))
        texts = [line.rstrip(b"\r\n").decode(errors="replace") for line in lines]
        if _has_channels_in_rows(texts):
            return _read_channels_in_rows(b"".join([opening, *blocks])), ""
        separator = find_separator(texts)
        grid = Grid([split_line(text, separator) for text in texts], separator)
        titles = b"".join(lines[: grid.layout.first])
        if skeleton := grid.skeleton(head, len(titles)):
            _recent.appendleft((titles, skeleton, grid))
    # The first lines foretell the rest, so that a file well over the limit is refused at once.
    opening = memoryview(opening)[len(titles) :]
    middle = bytes(opening[len(opening) // 2 :][:_FOOT_BYTES])
    rows = size * max(middle.count(b"\n"), middle.count(b"\r")) // max(len(middle), 1)
    check_values(int(0.8 * len(grid.used) * rows))
    source, marks = grid.read(chain([opening], blocks), rows, other_sensors, thousands)
    return source, thousands_among(marks, grid.separator)


def read_rows(rows: list[Row]) -> Source:
    """A workbook's cells."""
    while rows and (is_blank_or_comment(rows[-1]) or is_summary(rows[-1])):
        rows.pop()
    grid = Grid(rows[:HEAD_ROWS], "\t")
    body = rows[grid.layout.first :]
    thousands = thousands_mark(chain.from_iterable(body))
    lines = b"\n".join(grid.plain_line(row, thousands) for row in body)
    return grid.read([lines + b"\n"], len(rows), thousands=thousands)[0]


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    """The stream as UTF-8."""
    first = stream.read(_BLOCK_BYTES)
    chunks = chain([first], iter(lambda: stream.read(_BLOCK_BYTES), b""))
    head = first[:_HEAD_BYTES]
    if head.isascii() and b"\0" not in head[:100]:
        return chunks
    return (
        text.removeprefix("\ufeff").encode()
        for text in codecs.iterdecode(chunks, encoding_of(head), "replace")
    )


def _blocks(chunks: Iterator[bytes]) -> Iterator[Chunk]:
    """Runs of whole lines. The last lines of each chunk are held back, in case they are the file's foot."""
    rest, total = [next(chunks, b"")], 0
    for chunk in chunks:
        check_bytes(total := total + len(chunk))
        check_bytes(len(rest) * _BLOCK_BYTES, MAX_LINE_BYTES, "a line")
        if end := chunk.rfind(b"\n", 0, -_FOOT_BYTES) + 1 or chunk.rfind(b"\r", 0, -_FOOT_BYTES) + 1:
            start = chunk.find(chunk[end - 1 : end]) + 1
            yield b"".join([*rest, chunk[:start]])
            yield memoryview(chunk)[start:end]
            rest.clear()
        rest.append(chunk[end:])
    yield _without_foot(b"".join(rest))


def _without_foot(block: bytes) -> Chunk:
    """The end of a file, less any summary, and the zeros or half a number that a power cut leaves."""
    block = block.rstrip(b"\0")
    lines = block[-_FOOT_BYTES:].splitlines(keepends=True)[1:]
    end = len(block)

    def cells(line: bytes) -> list[str]:
        return re.split("[,;|\t]", line.decode(errors="replace"))

    while lines and (is_blank_or_comment(row := cells(lines[-1])) or is_summary(row)):
        end -= len(lines.pop())
    if block.endswith((b"\n", b"\r"), 0, end):
        return memoryview(block)[:end]
    # A last line may also just lack its line end, so its last number must be short to count as cut off.
    *widths, last = [
        len(re.sub(r"[-+]", "", " ".join(["", *cells(line)[-1].split()[-1:]]))) for line in lines[-30:]
    ] or [0]
    whole = b"." not in b"".join(lines[-1:])[-last:]
    if len(widths) > 10 and last < sorted(widths)[len(widths) // 2 * whole]:
        return memoryview(block)[: end - len(lines[-1])]
    return block + b"\n"


def _head_lines(text: bytes) -> list[bytes]:
    lines = text[: 4 * _HEAD_BYTES].splitlines(keepends=True)
    return (lines if len(lines) > HEAD_ROWS else text.splitlines(keepends=True))[:HEAD_ROWS]


def _has_channels_in_rows(head: Sequence[str]) -> bool:
    """Whether the file is a (channels, samples) array, as numpy.savetxt writes one."""
    rows = [line for line in head if line and not line.startswith("#")]
    if not rows or len(rows) >= HEAD_ROWS // 2:
        return False
    cells = re.split(r"\s*,\s*|\s+", rows[0].strip(), maxsplit=HEAD_ROWS)[:-1]
    return len(cells) > max(32, len(rows)) and all(re.fullmatch(r"[-+.\deE]+", cell) for cell in cells)


def _read_channels_in_rows(text: bytes) -> Source:
    rows = [read_series(line) for line in text.splitlines() if line.strip() and not line.startswith(b"#")]
    return Source(columns_of(np.array(rows)))


def read_series(text: bytes) -> Floats:
    """Numbers parted by commas, spaces or line ends, one after another."""
    lines = text.translate(bytes.maketrans(b", \t", b"\n\n\n")) + b"\n"
    return Grid([["0.0"]], ";").read([lines], len(lines) // 8)[0].columns[0].values


class Grid:
    """How to read the rows of one table, learnt from its first."""

    def __init__(self, head: Sequence[Row], separator: str) -> None:
        self.layout = layout = find_layout(head)
        self.separator = separator
        self.used = [index for index, kind in enumerate(layout.kinds) if kind in VALUES]
        self._refuse_unread_numbers([row for row in head[layout.first :] if len(row) >= len(layout.kinds)])

    def _refuse_unread_numbers(self, rows: Sequence[Row]) -> None:
        """A channel or a clock in an unknown notation must not be dropped as if it were a comment."""
        names = self.layout.names
        timed = any(is_time(names[index], self.layout.units[index]) for index in self.used)
        for index, kind in enumerate(self.layout.kinds):
            clock = is_time(names[index])
            if kind is Kind.TEXT and not (clock and timed) and not is_other_sensor(names[index]):
                pattern = r".*\d.*" if clock else r"[\W_]*\d+[.,]\d+[^\d.]*"
                numeric = {row[index] for row in rows[:40] if re.fullmatch(pattern, str(row[index])[:99])}
                if len(numeric) > 4:
                    raise RecordError(
                        f"column {index + 1} holds {min(map(str, numeric))!r}, which is neither a number "
                        "nor a time; save it as plain numbers, or delete it"
                    )

    @cached_property
    def _other_sensors(self) -> set[int]:
        """Columns of no use to a record of accelerations, unless they show which clock is whose."""
        heads = {index: (self.layout.names[index], self.layout.units[index]) for index in self.used}
        clocks = [
            index for index, head in heads.items() if is_time(*head) or self.layout.kinds[index] is Kind.STAMP
        ]
        others = {index for index, head in heads.items() if is_other_sensor(*head) and index not in clocks}
        measured = any(is_acceleration(*head) for index, head in heads.items() if index not in others)
        others -= {index for index, head in heads.items() if "gravity" in head[0].casefold()}
        return others if measured and max(clocks, default=0) <= len(clocks) else set()

    def skeleton(self, head: bytes, start: int) -> bytes:
        """What the rows that settle a layout are without their digits, if all alike and in this one."""
        size = HEAD_ROWS * _FOOT_BYTES // max(head.count(b"\n", start, start + _FOOT_BYTES) - 1, 1)
        lines = head[start : head.rfind(b"\n", 0, start + size) + 1]
        marks = lines.translate(None, b"0123456789+-.eE ")
        line = marks[: marks.find(b"\n") + 1]
        first = lines[: lines.find(b"\n")].decode(errors="replace").rstrip("\r")
        # Without a decimal point, only a header tells whether "9,81" is one number, or "0,1,2" a header.
        if (
            not line
            or marks != line * (len(marks) // len(line))
            or ("." not in first and (b"." in lines or not self.layout.first))
        ):
            return b""
        fits = list(map(kind_of, split_line(first, self.separator))) == self.layout.kinds
        return line + b"." * ("." in first) if fits else b""

    def plain_line(self, row: Row, thousands: str = "") -> bytes:
        """The row as the parser takes it. One with cells missing or to spare is blank throughout."""
        if is_blank_or_comment(row):
            return b""
        kinds, units = self.layout.kinds, self.layout.units
        cells = ["nan"] * len(kinds)
        if len(row) > self.used[-1] and all(math.isnan(to_number(cell)) for cell in row[len(kinds) :]):
            for index in self.used:
                if kinds[index] is Kind.STAMP:
                    cells[index] = '"' + (" ".join(str(row[index]).replace('"', "").split()) or "nan") + '"'
                    continue
                number = to_number(row[index], thousands, units[index])
                cells[index] = f'"{number if math.isfinite(number) else "nan"}"'.replace(
                    thousands or ",", ","
                )
        return self.separator.join(cells).encode()

    def read(
        self, blocks: Iterable[Chunk], rows_expected: int, other_sensors: bool = True, thousands: str = ""
    ) -> tuple[Source, set[str]]:
        """Also gives the `marks_in` the table's numbers."""

        def rewrite(line: bytes) -> bytes:
            row = split_line(line.decode(errors="replace"), self.separator)
            cells = [row[index] for index in used if index < len(row) and not is_blank_or_comment(row)]
            marks.update(marks_in("\n".join(filter(match_number, cells))))
            return self.plain_line(row, thousands)

        marks: set[str] = set()
        layout = self.layout
        spare = () if other_sensors else self._other_sensors
        used = [index for index in self.used if index not in spare]
        kinds = "".join("x" if i in spare else _LETTERS.get(kind, "-") for i, kind in enumerate(layout.kinds))
        parser = Parser(kinds.encode(), self.separator, thousands, rewrite)
        table = _parse(parser, blocks, np.empty((len(used), int(1.1 * rows_expected) + 100)))
        columns = []
        for index, values in zip(used, table, strict=True):
            column = Column(values, layout.names[index], layout.units[index], layout.fs)
            if stamps := parser.stamps[index]:
                column.unit, column.stamped, column.origin = "s", True, parse_stamps(values, stamps.minutes)
            columns.append(column)
        if layout.kinds[0] is Kind.TEXT and table.shape[1] > HEAD_ROWS and np.isnan(table[:, -20:]).all():
            raise RecordError(f"the last rows are unlike the first, which may be titles; {TITLE_LIMIT}")
        unread = {
            name: OTHER_SENSOR if at in spare else NO_NUMBERS
            for at, name in enumerate(layout.names)
            if name and at not in used
        }
        return Source(columns, unit=layout.unit, left_out=unread), marks | parser.marks_seen()


def _parse(parser: Parser, blocks: Iterable[Chunk], table: Floats) -> Floats:
    """Memory that is never written costs nothing, so `table` may be roomy."""
    count = 0
    for text in blocks:
        block = memoryview(text)
        while len(block):
            if count == table.shape[1]:
                check_values(table.size)
                table, full = np.empty((len(table), 2 * count)), table
                table[:, :count] = full
                del full
            taken, count = parser.parse(block, table, count)
            block = block[taken:]
    check_values(len(table) * count)
    # Closing the columns up lets a record share their memory.
    flat = table.reshape(-1)
    for index in range(1, len(table)):
        flat[index * count : (index + 1) * count] = table[index, :count]
    return flat[: len(table) * count].reshape(len(table), count)
