"""Excel and OpenDocument workbooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pyshm.readers.limits import MAX_WORKBOOK_BYTES, check_unpacked
from pyshm.readers.rows import Row


@contextmanager
def open_workbook(path: Path) -> Iterator[dict[str, Callable[[], list[Row]]]]:
    """Each sheet's name, with a function that reads its rows. Blank cells are empty strings."""
    check_unpacked(path, MAX_WORKBOOK_BYTES)
    import pandas as pd

    with pd.ExcelFile(path, engine="calamine") as workbook:

        def rows(name: str) -> list[Row]:
            return (
                pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False).to_numpy().tolist()
            )

        yield {name: partial(rows, name) for name in workbook.sheet_names}
