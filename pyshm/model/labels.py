"""The LABL section: class labels as text for C, with the type that turns them back into the user's."""

import struct
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm.errors import ModelError
from pyshm.model.container import pack_texts, unpack_texts

_HEAD = struct.Struct("<II")
_TYPE_CODES = {"U": 0, "i": 1, "u": 1, "f": 2, "b": 3}
_PARSERS: tuple[Callable[[str], Any], ...] = (str, int, float, "True".__eq__)


def pack_labels(classes: ArrayLike) -> bytes:
    labels = np.array(np.asarray(classes).tolist())  # unwraps arrays of objects
    if labels.ndim != 1 or labels.dtype.kind not in _TYPE_CODES:
        raise ModelError(
            f"labels must be text, numbers or booleans, not {labels.dtype.name}; convert them to text"
        )
    texts = [pack_texts(str(label)) for label in labels.tolist()]
    offsets = np.array([0, *accumulate(map(len, texts[:-1]))], "<u4")
    return _HEAD.pack(len(texts), _TYPE_CODES[labels.dtype.kind]) + offsets.tobytes() + b"".join(texts)


def unpack_labels(section: bytes) -> NDArray[Any]:
    count, code = _HEAD.unpack_from(section)
    texts = unpack_texts(section[_HEAD.size + 4 * count :])
    if len(texts) != count or code >= len(_PARSERS):
        raise ModelError("the model's labels are damaged")
    return np.array([_PARSERS[code](text) for text in texts])
