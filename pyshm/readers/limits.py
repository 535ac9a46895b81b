"""Size limits, checked before the work that they bound."""

from pathlib import Path

from pyshm.errors import RecordError

MAX_FILE_BYTES = 2_000_000_000  # also for one file of a zip, unpacked
MAX_ZIP_BYTES = 5_000_000_000  # all of its tables, unpacked
MAX_WORKBOOK_BYTES = 500_000_000  # unpacked
MAX_LVM_BYTES = 500_000_000
MAX_SHEET_BYTES = 100_000_000  # a listing or a frequency table
MAX_LINE_BYTES = 50_000_000
MAX_VALUES = 250_000_000
MAX_COLUMNS = 1024


def check_bytes(size: int, limit: int = MAX_FILE_BYTES, what: str = "the file") -> None:
    if size > limit:
        raise RecordError(
            f"{what} holds {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB; split it"
        )


def check_values(count: int) -> None:
    if count > MAX_VALUES:
        raise RecordError(f"the file holds more than the limit of {MAX_VALUES:,} values; split it")


def check_unpacked(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    """For formats that may be zips inside. Unpacking stops at the size that the zip declares."""
    from zipfile import ZipFile, is_zipfile

    check_bytes(path.stat().st_size, limit)
    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()), limit, "unpacked, the file")
