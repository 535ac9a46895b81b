"""Chooses the reader for a path."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyshm.errors import RecordError
from pyshm.readers import bundles, instruments
from pyshm.readers.arrays import read_npy
from pyshm.readers.limits import check_bytes
from pyshm.readers.lvm import read_lvm
from pyshm.readers.matlab import read_mat
from pyshm.readers.saved import read_npz
from pyshm.readers.source import Source
from pyshm.record import Record

_SINGLE = {
    ".npy": read_npy,
    ".npz": read_npz,
    ".wav": instruments.read_wav,
    ".lvm": read_lvm,
    ".uff": instruments.read_uff,
    ".unv": instruments.read_uff,
    ".uf": instruments.read_uff,
}
_GROUPED = {".tdms": instruments.read_tdms, ".mat": read_mat}

RECORD_SUFFIXES = frozenset({*_SINGLE, *_GROUPED, *bundles.TEXT_SUFFIXES, *bundles.WORKBOOK_SUFFIXES, ".zip"})


def open_source(path: Path, part: str | None) -> Source | Record:
    """Anything with an unknown suffix is taken as delimited text."""
    suffix = "" if path.is_dir() else path.suffix.lower()
    check_bytes(path.stat().st_size)
    if suffix in _SINGLE:
        return _SINGLE[suffix](path)
    if suffix in _GROUPED:
        return _GROUPED[suffix](path, part)
    return bundles.read_part(path, part, bundles.ACCELEROMETER)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Each library fails in its own way on a damaged file, and a batch must be able to go on."""
    try:
        yield
    except (RecordError, ImportError, MemoryError, FileNotFoundError, NotADirectoryError, PermissionError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise RecordError(f"the file is damaged, or is not what its name says ({detail})") from error
