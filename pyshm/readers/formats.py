"""Chooses the reader for a path."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from pyshm.errors import RecordError
from pyshm.readers.limits import check_bytes
from pyshm.readers.source import Source
from pyshm.record import Record

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# By name, so that a command starts without importing the readers that it does not need.
_OF_ONE_PART = {
    ".npy": "arrays.read_npy",
    ".npz": "saved.read_npz",
    ".wav": "instruments.read_wav",
    ".lvm": "lvm.read_lvm",
    **dict.fromkeys([".uff", ".unv", ".uf"], "instruments.read_uff"),
}
_OF_MANY_PARTS = {".tdms": "instruments.read_tdms", ".mat": "matlab.read_mat"}

RECORD_SUFFIXES = frozenset({*_OF_ONE_PART, *_OF_MANY_PARTS, *TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, ".zip"})


def open_source(path: Path, part: str | None) -> Source | Record:
    """Anything with an unknown suffix is taken as delimited text."""
    suffix = "" if path.is_dir() else path.suffix.lower()
    check_bytes(path.stat().st_size)
    module, function = {**_OF_ONE_PART, **_OF_MANY_PARTS}.get(suffix, "bundles.read_part").split(".")
    reader = getattr(import_module(f"pyshm.readers.{module}"), function)
    return reader(path) if suffix in _OF_ONE_PART else reader(path, part)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Each library fails in its own way on a damaged file, and a batch must be able to go on."""
    try:
        yield
    except (RecordError, ImportError, FileNotFoundError, NotADirectoryError, PermissionError):
        raise
    except Exception as error:
        if isinstance(error, MemoryError):
            raise RecordError("the file's samples do not fit in memory; split it") from error
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise RecordError(f"the file is damaged, or is not what its name says ({detail})") from error
