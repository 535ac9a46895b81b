"""Which records are the same, so that each counts as evidence once.

A fingerprint finds near copies among the records of one call. A digest is exact, and can be stored.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pyshm.errors import RecordError
from pyshm.record import Crossing, Floats, Indices, as_signal

_PLACES = 64  # at which a fingerprint looks
_SAME = 0.1  # at every place: three digits stay within this, and simulated passes lie 0.7 or more apart


class Fingerprint(NamedTuple):
    length: int
    marks: Floats


def digest(*parts: object) -> bytes:
    """Of arrays by their values, and of anything else by its `repr`. Stored files hold these."""
    found = hashlib.sha256()
    for part in parts:
        found.update(part.astype("<f4").tobytes() if isinstance(part, np.ndarray) else ascii(part).encode())
    return found.digest()[:16]


def fingerprint(item: Any) -> Fingerprint | None:
    """Of an array, Record or Crossing, whatever each channel's gain, sign, offset and position.

    It holds second differences, in which the sensor's own noise tells two passes over one road apart.
    None where there is no signal to know a record by.
    """
    try:
        samples = np.atleast_2d(as_signal(item.record if isinstance(item, Crossing) else item))
    except RecordError:
        return None
    if samples.ndim > 2 or (length := samples.shape[1]) < 3:
        return None
    before, here, after = samples.take(_places(length), axis=1).astype(float).transpose(1, 0, 2)
    with np.errstate(all="ignore"):
        bends = np.abs(before - 2 * here + after)
        marks = np.log1p(bends / np.sort(bends)[:, _PLACES // 2, None])
        live = marks[np.isfinite(marks.sum(axis=1))]
    return Fingerprint(length, live.sum(axis=0, dtype=np.float32) / len(live)) if len(live) else None


@lru_cache(maxsize=4096)
def _places(length: int) -> Indices:
    return np.arange(_PLACES) * (length - 3) // (_PLACES - 1) + np.array([[0], [1], [2]])


class Originals:
    """The records seen so far that repeat no other."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], list[tuple[int, bytes]]] = {}  # by length and highest mark

    def add(self, index: int, found: Fingerprint) -> int | None:
        """Gives the index of the one that it repeats, if any."""
        length, marks = found
        highest = int(marks.argmax())
        peaks = np.flatnonzero(marks >= marks[highest] - 2 * _SAME).tolist()
        if near := [other for peak in peaks for other in self._known.get((length, peak), ())]:
            others = np.frombuffer(b"".join(other for _, other in near), np.float32).reshape(-1, _PLACES)
            if (apart := np.abs(others - marks).max(axis=1)).min() <= _SAME:
                return near[apart.argmin()][0]
        self._known.setdefault((length, highest), []).append((index, marks.tobytes()))
        return None


def repeats(fingerprints: Sequence[Fingerprint | None], split: int = 0) -> dict[int, int]:
    """The index of each repeated record, and of the first one like it, which stands for it.

    If a second set begins at `split`, a record that is in both stays in the smaller. A repeat within a set
    would count as evidence twice, and one across the sets would hide a change.
    """
    known = {index: found for index, found in enumerate(fingerprints) if found}
    second_is_smaller = 2 * sum(index < split for index in known) > len(known)
    originals, order = Originals(), sorted(known, key=lambda index: second_is_smaller and index < split)
    return {index: first for index in order if (first := originals.add(index, known[index])) is not None}
