"""Reading what loggers, phones and spreadsheets save."""

from pyshm.readers.reading import read, read_stretches
from pyshm.readers.stretches import GapError

__all__ = ["GapError", "read", "read_stretches"]
