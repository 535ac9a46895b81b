"""The results that several methods share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, Field, dataclass, field, fields, is_dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from pyshm.files import FilePath
from pyshm.record import Flags, Floats

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["unchanged", "changed", "inconclusive"]
MOST_URGENT_FIRST: tuple[Status, ...] = ("changed", "inconclusive", "unchanged")

_SHOWN = 6  # values of an array or tuple that a repr spells out


class Brief:
    """Gives a dataclass a repr whose length does not grow with its data."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # @dataclass replaces an inherited one

    def __repr__(self) -> str:
        shown = (f"{each.name}={_brief(getattr(self, each.name))}" for each in fields(self) if each.repr)
        return f"{type(self).__name__}({', '.join(shown)})"


class Tabular(Brief):
    """A result that has a row for each record, mode or bridge."""

    def _columns(self) -> Mapping[str, Any]:
        """Each with a value for every row. By default, all the fields that are arrays or tuples."""
        return {name: value for name, value in vars(self).items() if isinstance(value, (np.ndarray, tuple))}

    def to_frame(self) -> "pd.DataFrame":
        """The rows as a pandas DataFrame. An array's further axes become columns: `mac[:, 0]` is "mac_0"."""
        import pandas as pd

        columns = {}
        for name, values in self._columns().items():
            for index in np.ndindex(getattr(values, "shape", ())[1:]):
                columns["_".join(map(str, (name, *index)))] = values[(..., *index)] if index else values
        return pd.DataFrame(columns)


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.size > _SHOWN:
            return f"<{value.dtype.name} {value.shape}>"
        return " ".join(np.array2string(value, precision=4, separator=", ").split())
    if isinstance(value, (tuple, list, dict)):
        plain = len(value) <= _SHOWN and all(np.isscalar(each) for each in value)
        return repr(value) if plain and len(repr(value)) <= 80 else f"<{len(value)} item(s)>"
    if isinstance(value, (float, np.floating)):
        return f"{value:.6g}"
    return f"<{type(value).__name__}>" if is_dataclass(value) else repr(value)


@dataclass(frozen=True)
class LeftOut:
    """A record that played no part in a result."""

    name: str
    reason: str
    index: int | None = None  # in its own set
    refused: bool = True  # the record itself is bad, rather than its conditions

    @classmethod
    def of(cls, path: FilePath, message: str) -> "LeftOut":
        return cls(str(path), message.removeprefix(f"{path}: "))

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


def grouped(items: Iterable[LeftOut]) -> list[list[LeftOut]]:
    """For printing: those whose reasons differ only in their figures stand together, the commonest first."""
    groups = defaultdict(list)
    for item in items:
        groups[re.sub(r"\d[\d.,e+-]*", "", item.reason)].append(item)
    return sorted(groups.values(), key=len, reverse=True)


@dataclass(frozen=True, eq=False)
class Measurements(Tabular):
    """The modes of some records, a row for each. A mode that was not seen holds NaN."""

    frequencies: Floats  # (records, modes), Hz
    uncertainty: Floats  # (records, modes), Hz, one standard deviation; 0 for a user's own table
    shapes: Floats  # (records, modes, channels), each of norm 1 and with the baseline's sign
    reasons: tuple[str, ...]  # why a record cannot be judged; empty where it can
    _: KW_ONLY
    damping: Floats = field(default_factory=lambda: np.empty(0))  # (records, modes), share of critical
    faults: tuple[str, ...] = ()  # of the instruments, that a record was measured in spite of; else empty

    def __post_init__(self) -> None:
        if not self.damping.size:
            object.__setattr__(self, "damping", np.full(np.shape(self.frequencies), np.nan, np.float32))
        if not self.faults:
            object.__setattr__(self, "faults", ("",) * len(self.reasons))

    @classmethod
    def joined(cls, parts: Sequence["Measurements"]) -> "Measurements":
        return Measurements(
            np.concatenate([part.frequencies for part in parts]),
            np.concatenate([part.uncertainty for part in parts]),
            np.concatenate([part.shapes for part in parts]),
            tuple(reason for part in parts for reason in part.reasons),
            damping=np.concatenate([part.damping for part in parts]),
            faults=tuple(fault for part in parts for fault in part.faults),
        )

    def rows(self, chosen: Flags) -> "Measurements":
        return Measurements(
            self.frequencies[chosen],
            self.uncertainty[chosen],
            self.shapes[chosen],
            tuple(compress(self.reasons, chosen)),
            damping=self.damping[chosen],
            faults=tuple(compress(self.faults, chosen)),
        )


@dataclass(frozen=True)
class Prediction(Tabular):
    """One value for each pass or row.

    `score` is the margin by which the label won; for K-means, the distance to its centre. `familiar` is False
    for a pass unlike anything in training, and None throughout where the model holds no such test.
    """

    label: NDArray[Any]
    score: NDArray[np.float32]
    familiar: NDArray[Any]

    def plain(self) -> dict[str, Any]:
        """The fields of a single pass, as Python values."""
        return {name: values.item() for name, values in vars(self).items()}


@dataclass(frozen=True, eq=False)
class Modes(Tabular):
    """The modes that some records show, ascending. NaN where the data cannot tell; empty with a `reason`."""

    frequencies: Floats  # Hz
    uncertainty: Floats  # Hz, one standard deviation
    damping: Floats  # share of critical
    shapes: Floats  # (modes, channels), each of norm 1; no channels from a vehicle
    quality: Floats  # from 0 to 1: the share of the records that show the mode
    reason: str = ""

    @classmethod
    def unseen(cls, reason: str, channels: int = 0) -> "Modes":
        return cls(np.empty(0), np.empty(0), np.empty(0), np.empty((0, channels)), np.empty(0), reason)

    def __len__(self) -> int:
        return len(self.frequencies)
