"""The file in which pyshm saves a record: a NumPy .npz archive, laid out in docs/files.md."""

import io
from datetime import datetime
from pathlib import Path

import numpy as np

from pyshm.errors import RecordError
from pyshm.files import FilePath, write_atomically
from pyshm.readers.arrays import named_arrays
from pyshm.readers.limits import check_unpacked
from pyshm.readers.source import Source
from pyshm.record import Record, joint_unit

SUFFIX = ".npz"
VERSION = 1


def record_bytes(record: Record) -> bytes:
    archive = io.BytesIO()
    np.savez(
        archive,
        pyshm_record=VERSION,
        data=record.data,
        fs=record.fs,
        channels=np.array(record.channels, str),
        units=np.array([unit or "" for unit in record.units], str),
        start=record.start.isoformat() if record.start else "",
        offset=float(record.offset),
    )
    return archive.getvalue()


def write_record(path: FilePath, record: Record, overwrite: bool = True) -> None:
    """Save a record, whole or not at all. With `overwrite=False`, an existing file raises FileExistsError."""
    if Path(path).suffix.lower() != SUFFIX:
        raise ValueError(f"a saved record's name must end in {SUFFIX}, unlike {path}")
    write_atomically(path, record_bytes(record), overwrite)


def read_npz(path: Path) -> Record | Source:
    """A saved record, or a user's own archive of arrays."""
    check_unpacked(path)
    with path.open("rb") as file, np.load(file) as archive:
        fields = dict(archive)
    if "pyshm_record" not in fields:
        return named_arrays(fields)
    if fields["pyshm_record"] > VERSION:
        raise RecordError(f"the record is in format {fields['pyshm_record']}, which needs a newer pyshm")
    start = str(fields["start"])
    return Record(
        fields["data"],
        float(fields["fs"]),
        fields["channels"].tolist(),
        joint_unit([unit or None for unit in fields["units"].tolist()]),
        datetime.fromisoformat(start) if start else None,
        float(fields["offset"]),
    )
