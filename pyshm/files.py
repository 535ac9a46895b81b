"""Writing a file so that a power cut leaves the old content or the new, never a part."""

import errno
import os
from pathlib import Path

FilePath = str | os.PathLike[str]

PARTIAL_SUFFIX = ".partial"


def write_atomically(path: FilePath, data: bytes, overwrite: bool = True) -> None:
    """Write `data` to `path` durably. With `overwrite=False`, an existing file raises FileExistsError."""
    target = Path(path).resolve()
    partial = target.with_name(f".{os.urandom(6).hex()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        # A hard link would close this race, but the FAT cards that loggers use have none.
        if not overwrite and target.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    """Make the folder's new names survive a power cut. Windows offers no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
