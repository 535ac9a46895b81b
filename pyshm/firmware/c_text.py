"""Users' names, text and numbers as C source."""

import math
import re
import string
import textwrap
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

LONGEST_NAME = 48

_WIDTH = 110
_PLAIN = frozenset((string.ascii_letters + string.digits + " !#%&'()+,-./:;<=>[]^_{|}~").encode())

# Once the folder is on the include path, NAME.h would hide a system header of the same name.
_SYSTEM_HEADERS = r"""
    alloca arduino arm_acle arm_bf16 arm_fp16 arm_neon assert complex corecrt ctype endian errno fcntl
    features fenv float ieeefp inttypes io iso646 libintl limits locale malloc math memory mm_malloc newlib
    pthread reent sal sched setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib
    stdnoreturn string strings syslimits tgmath threads time uchar unistd wchar wctype \w*intrin
"""
_WINDOWS_DEVICES = r"aux con nul prn com\d lpt\d"
_TAKEN = re.compile(
    "|".join(rf"\d\w* shm shm_\w* main selftest {_SYSTEM_HEADERS} {_WINDOWS_DEVICES}".split()), re.IGNORECASE
)


def identifier(name: str) -> str:
    """The stem of a model's files, symbols and macros: `2nd-bridge` gives `model_2nd_bridge`."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    stem = "_".join(re.findall("[A-Za-z0-9]+", unaccented))
    if not 0 < len(stem) <= LONGEST_NAME:
        raise ValueError(
            f"{name!r} cannot name C symbols; give a name of 1 to {LONGEST_NAME} ASCII letters or digits"
        )
    return f"model_{stem}" if _TAKEN.fullmatch(stem) else stem


def c_string(text: object) -> str:
    """A literal of the UTF-8 bytes, which can hold no quote, comment, trigraph or line break."""
    return (
        '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in str(text).encode()) + '"'
    )


def c_float(value: float) -> str:
    """The shortest literal that gives the same float."""
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return "NAN" if math.isnan(value) else str(np.float32(value)) + "f"


def c_floats(values: ArrayLike) -> str:
    return _lines(map(c_float, np.ravel(values)), widest=16)


def c_words(data: bytes) -> str:
    """Little-endian 64-bit words, which give the bytes the alignment that the core needs."""
    words = np.frombuffer(data + bytes(-len(data) % 8), "<u8").tolist()
    return _lines((f"0x{word:016x}" for word in words), widest=18)


def _lines(literals: Iterable[str], widest: int) -> str:
    items, step = list(literals), _WIDTH // (widest + 2)
    rows = (", ".join(items[start : start + step]) for start in range(0, len(items), step))
    return textwrap.indent(",\n".join(rows), "    ")
