"""Lines of delimited text into arrays. A library parses regular lines; irregular ones go cell by cell."""

import io
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pyshm.readers.grid import Grid
from pyshm.readers.headers import is_other_sensor
from pyshm.readers.limits import check_values
from pyshm.readers.rows import WHITESPACE, split_line

Arrays = list[NDArray[Any]]

_SPARSE = 100  # blanks at the end of so many rows of a block are a column's habit, not damage


class Parser:
    """Parses with NumPy, or with pandas if the file is `large`."""

    def __init__(self, grid: Grid, separator: str, large: bool) -> None:
        self.grid, self.separator, self.large = grid, separator, large
        self._dtypes = [grid.dtypes.get(index, "S1") for index in range(len(grid.layout.kinds))]
        numbers = [index for index, dtype in enumerate(self._dtypes) if dtype == "f8"]
        self._decimal = "," if grid.thousands == "." and separator != "," else "."
        self._grouped = grid.thousands == "." and any("." in row[i] for row in grid.body for i in numbers)

    def block(self, lines: bytes) -> Arrays:
        if lines and not lines.isspace() and not self._grouped:
            with suppress(ValueError):
                return self._block_with_pandas(lines) if self.large else self._block_with_numpy(lines)
        return self._cell_by_cell(lines)

    def whole(self, path: Path, opening: bytes) -> Arrays | None:
        """A plain file in one call, which lets pandas use several cores. None if the file is not plain.

        pandas then holds the table twice, so this is for tables that are mostly channels.
        """
        spare = sum(map(is_other_sensor, self.grid.layout.names))
        if self._grouped or 3 * spare > len(self._dtypes) or set(self.grid.dtypes.values()) != {"f8"}:
            return None
        with suppress(ValueError):
            arrays = self._with_pandas(path, skip=self.grid.layout.first)
            check_values(len(arrays) * len(arrays[0]))
            # A stray quote in a title makes pandas count lines differently.
            first = [column[0] for column in self._cell_by_cell(opening[:100_000].splitlines()[0])]
            if np.allclose([column[0] for column in arrays], first, 1e-12, 0) and not _padded(arrays):
                return arrays
        return None

    def _cell_by_cell(self, lines: bytes) -> Arrays:
        texts = (line.decode(errors="replace") for line in lines.splitlines())
        return self.grid.convert(split_line(text, self.separator) for text in texts)

    def _block_with_numpy(self, lines: bytes) -> Arrays:
        table = np.loadtxt(
            lines.replace(self._decimal.encode(), b".").splitlines(),
            [(str(index), dtype) for index, dtype in enumerate(self._dtypes)],
            delimiter=None if self.separator == WHITESPACE else self.separator,
            quotechar='"',
            comments=None,
            ndmin=1,
        )
        return [table[str(index)] for index in self.grid.used]

    def _block_with_pandas(self, lines: bytes) -> Arrays:
        arrays = self._with_pandas(io.BytesIO(lines))
        separators = len(arrays[0]) * (len(self._dtypes) - 1)
        if (padded := _padded(arrays)) and (
            padded < _SPARSE or lines.count(self.separator.encode()) != separators
        ):
            raise ValueError("a row may be short")
        return arrays

    def _with_pandas(self, source: Path | IO[bytes], skip: int = 0) -> Arrays:
        import pandas as pd

        table = pd.read_csv(
            source,
            sep=r"\s+" if self.separator == WHITESPACE else self.separator,
            decimal=self._decimal,
            header=None,
            skiprows=skip,
            # With one type the columns come in one array, which the record can then share.
            dtype="f8" if set(self._dtypes) == {"f8"} else dict(enumerate(self._dtypes)),
            compression=None,
            encoding_errors="replace",
        )
        if table.shape[1] != len(self._dtypes):
            raise ValueError("the first row has cells missing or to spare")
        return [table[index].to_numpy(dtype) for index, dtype in self.grid.dtypes.items()]


def _padded(arrays: Arrays) -> int:
    """How many rows end in a blank. pandas pads a short row at its end, wherever the lost cell was."""
    last = arrays[-1]
    return int(np.count_nonzero(last == b"" if last.dtype.kind == "S" else np.isnan(last)))
