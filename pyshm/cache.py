"""Work that need not be done again. It lies in the user's own cache folder, and may be deleted at any time.

A value is stored with a digest of all that it was computed from, so it is either right or not found. Nothing
here fails: what cannot be stored or loaded is computed.
"""

import hashlib
import os
import pickle
import shutil
import sys
import time
import zlib
from collections.abc import Collection
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

_IDLE_SECONDS = 60 * 86_400  # after which a shelf is cleared away


class Forgetful:
    """Is stored without its cached properties, which are computed again if they are needed."""

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {
            k: v for k, v in vars(self).items() if not isinstance(getattr(kind, k, None), cached_property)
        }


class Shelf:
    """The values that belong to one subject, such as a bridge, and to this copy of pyshm."""

    def __init__(self, *subject: object) -> None:
        self._folder = _home() / digest_of(ascii(subject).encode())

    def names(self) -> list[str]:
        with suppress(OSError):
            return [path.name for path in self._folder.iterdir()]
        return []

    def load(self, name: str) -> Any:
        """None if it is missing or damaged."""
        with suppress(OSError):
            content = memoryview((self._folder / name).read_bytes())
            if content[:-4] and content[-4:] == _checksum(content[:-4]):
                return pickle.loads(content)
        return None

    def store(self, name: str, value: object) -> None:
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with suppress(OSError):
            # A pickle can hold code, so no other user may write here.
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            with (self._folder / name).open("wb") as file:
                file.writelines([content, _checksum(content)])

    def keep_only(self, names: Collection[str]) -> None:
        with suppress(OSError):
            for name in set(self.names()).difference(names):
                (self._folder / name).unlink()
            os.utime(self._folder)


def clear_idle_shelves() -> None:
    with suppress(OSError):
        for folder in _home().iterdir():
            if time.time() - folder.stat().st_mtime > _IDLE_SECONDS:
                shutil.rmtree(folder)


def digest_of(*parts: Any) -> str:
    """Of bytes and contiguous arrays."""
    found = hashlib.sha256(_software())
    for part in parts:
        found.update(part)
    return found.hexdigest()[:32]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")


def _home() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("pyshm", appauthor=False)


@cache
def _software() -> bytes:
    import scipy

    paths = sorted(x for x in Path(__file__).parent.rglob("*") if x.suffix in (".py", ".so", ".pyd"))
    files = [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in paths]
    return hashlib.sha256(ascii((files, sys.version, np.__version__, scipy.__version__)).encode()).digest()
