"""The one table of records: an `Entry` for each, whether it is a listed file or is held in memory."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from sys import intern
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pyshm.dataset.days import Day, as_days, is_absent
from pyshm.dataset.register import Register
from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.readers import read
from pyshm.readers.dates import posix, posix_times, time_in_name
from pyshm.record import Crossing

if TYPE_CHECKING:
    from pyshm.readers.listing import Listing

_ID_COLUMNS = ("bridge id", "bridge_id")
_BRIDGE_COLUMNS = ("bridge", "bridge name", "bridge_name", *_ID_COLUMNS)
_REMARKS = ("note", "notes", "comment", "comments", "remarks")
_IDENTITIES = ("vehicle", "direction")

Condition = float | str
AnyEntry = TypeVar("AnyEntry", bound="Entry")


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """One record, with what is known about it. Unknown text is "". It pickles, for workers.

    Attributes:
        source: An array, Record or Crossing; or a file's Path, or its `name` again, which takes less memory.
        options: For `pyshm.read`.
        bridge_id: The structure number.
        vehicle, direction: In lower case, as are the names and the categories of `conditions`.
        temperature: In °C, or NaN.
        conditions: All others that are known, such as "speed". Each is a number throughout, or a category.
        identity: What a window is known by, an array or a tuple, as its file grows or is renamed.
    """

    name: str
    source: Any = field(default=None, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict)
    time: datetime | None = None
    day: Day | None = None
    bridge: str = ""
    vehicle: str = ""
    direction: str = ""
    label: str = ""
    temperature: float = math.nan
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    identity: Any = field(default=None, repr=False)
    bridge_id: str = ""

    @property
    def is_file(self) -> bool:
        return isinstance(self.source, Path) or (isinstance(self.source, str) and self.source == self.name)

    @property
    def path(self) -> Path:
        """Of an entry that is a file."""
        return Path(self.source)

    def read(self) -> Any:
        """A file's Record, or else the source as it is."""
        return read(self.source, **self.options) if self.is_file else self.source

    def settled(self, found: Any = None) -> Entry:
        """What the user listed comes first, then what the record or crossing says, then the file's name."""
        crossing = found if isinstance(found, Crossing) else None
        time = self.time or getattr(crossing.record if crossing else found, "start", None)
        if not time and self.is_file:
            time = time_in_name(self.path.name)
        known: dict[str, Any] = {
            "time": time,
            "day": self.day or (Day.of(time) if time else None),
            "vehicle": self.vehicle or category(crossing.vehicle if crossing else ""),
            "direction": self.direction or category(crossing.direction if crossing else ""),
        }
        return self if all(getattr(self, name) == x for name, x in known.items()) else replace(self, **known)


def entries_of(
    listing: Listing, reading: Mapping[str, Any] | None = None, ignore: Iterable[str] = ()
) -> list[Entry]:
    """`ignore` names columns that are no conditions. A listed rate is believed over the one in `reading`."""
    blank, unknown = ("",) * len(listing), (None,) * len(listing)
    bridges, numbers = (
        next((listing.text[name] for name in names if any(listing.text.get(name, ()))), blank)
        for names in (_BRIDGE_COLUMNS, _ID_COLUMNS)
    )
    columns: dict[str, list[Any]] = {name: values.tolist() for name, values in listing.conditions.items()}
    unwanted = {*map(category, ignore), *_REMARKS, *_BRIDGE_COLUMNS}
    for name, texts in listing.text.items():
        if name not in unwanted and any(
            kept := texts if name in _IDENTITIES else _categories(texts, bridges)
        ):
            pairs = zip(kept, columns.get(name, blank), strict=True)  # joined tables may give it both ways
            columns[name] = [text or category(number) for text, number in pairs]
    columns = {name: values for name, values in columns.items() if name not in unwanted}
    rates, times = listing.rates or unknown, listing.times or unknown
    options = {rate: {**(reading or {}), "fs": rate or (reading or {}).get("fs")} for rate in set(rates)}
    days, labels = as_days(listing.days or unknown), listing.labels or blank
    fields = _fields(columns, len(listing))
    rows = zip(listing.files, rates, times, days, bridges, numbers, labels, fields, strict=True)
    return [
        Entry(
            file,
            file,
            options[rate],
            time,
            day,
            intern(bridge),
            label=label,
            bridge_id=intern(number),
            **known,
        )
        for file, rate, time, day, bridge, number, label, known in rows
    ]


def entries_at(
    paths: Sequence[FilePath], reading: Mapping[str, Any] | None = None
) -> tuple[list[Entry], list[Path]]:
    """A folder, or a listing given alone, stands for its records. Also gives the files that it leaves out."""
    entries, unlisted = [], list[Path]()
    for path in map(Path, paths):
        if path.is_dir() or (len(paths) == 1 and path.suffix != ".npy" and path.is_file()):
            from pyshm.readers.listing import read_listing  # slow to import, beside classifying one file

            # Among several, a folder that lists nothing is refused in its turn.
            with suppress(RecordError) if len(paths) > 1 else nullcontext():
                listing = read_listing(path)
                entries += entries_of(listing, reading)
                unlisted += listing.unlisted
                continue
        entries.append(Entry(str(path), path, reading or {}))
    return entries, unlisted


def check_ignored(names: Iterable[str], listings: Sequence[Listing]) -> None:
    columns = {name for listing in listings for name in (*listing.conditions, *listing.text)}
    if any(listing.labels for listing in listings):
        columns.add("label")
    if strangers := sorted(set(map(category, names)) - columns):
        raise ValueError(
            f"there is no column {strangers[0]!r} to ignore; the listings have {sorted(columns)}"
        )


def entries_in_memory(
    batch: Sequence[Any], title: str, conditions: Mapping[str, Any] | None = None, days: Any = None
) -> list[Entry]:
    """Settled entries. `days` and each condition hold a value for every record, or one for them all."""

    def for_each(name: str, given: Any) -> list[Any]:
        single = isinstance(given, str) or not isinstance(given, Iterable)
        values = [given] * len(batch) if single else list(given)
        if len(values) != len(batch) or any(np.ndim(value) for value in values):
            raise ValueError(f"{name} needs one value for each of the {len(batch)} {title} passes")
        return values

    columns = {category(str(name)): _column(for_each(name, x)) for name, x in (conditions or {}).items()}
    rows = zip(batch, as_days(for_each("days", days)), _fields(columns, len(batch)), strict=True)
    return [
        Entry(f"{title}[{index}]", item, day=day, **known).settled(item)
        for index, (item, day, known) in enumerate(rows)
    ]


def by_bridge(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Each bridge's entries, under its latest name, whatever the case. An unnamed one is ""."""
    groups = defaultdict(list)
    for entry in renamed([list(entries)])[0]:
        groups[entry.bridge].append(entry)
    return dict(groups)


def renamed(tables: Sequence[Sequence[Entry]], register: Register | None = None) -> list[list[Entry]]:
    """Each entry with the name and number that its bridge has now; by default, in the last table."""
    register = register or Register((), ((one.bridge, one.bridge_id) for table in tables for one in table))

    def current(entry: Entry) -> Entry:
        name, number, _ = register.of(entry.bridge, entry.bridge_id)
        same = (name, number) == (entry.bridge, entry.bridge_id)
        return entry if same else replace(entry, bridge=name, bridge_id=number)

    return [list(map(current, table)) for table in tables]


def time_order(entries: Sequence[Entry]) -> list[int]:
    """Indices from the earliest to the latest. An entry with no day or time stays after the one before it."""
    if all(entry.time and entry.day in (None, Day.of(entry.time)) for entry in entries):
        return np.argsort(posix_times([entry.time for entry in entries]), kind="stable").tolist()
    calendars: dict[bool, int] = {}  # dates and day numbers cannot be compared, so they keep their turns
    keys, when, seconds = [], (0, -math.inf), -math.inf
    for entry in entries:
        if day := entry.day or (entry.time and Day.of(entry.time)):
            when = calendars.setdefault(day.dated, len(calendars)), day.number
        seconds = posix(entry.time) if entry.time else seconds
        keys.append((when, seconds))
    return sorted(range(len(entries)), key=keys.__getitem__)


def in_time_order(entries: Sequence[AnyEntry]) -> list[AnyEntry]:
    return [entries[index] for index in time_order(entries)]


def category(value: Condition) -> str:
    """Text that can be compared; "" for a missing number."""
    if isinstance(value, str):
        return value.strip().casefold()
    return f"{value:.15g}" if math.isfinite(value) else ""


def _categories(texts: Sequence[str], bridges: Sequence[str]) -> list[str]:
    """Blank for a bridge's remarks and identifiers: a category is mostly filled in, and its values repeat."""
    groups = defaultdict(list)
    for text, bridge in zip(texts, bridges, strict=True):
        groups[bridge.casefold()].append(text)
    kept = set()
    for bridge, values in groups.items():
        filled = [value for value in values if value]
        if len(filled) > len(values) / 2 and len(set(filled)) <= max(len(filled) / 2, 2):
            kept.add(bridge)
    return [text if bridge.casefold() in kept else "" for text, bridge in zip(texts, bridges, strict=True)]


def _column(values: list[Any]) -> list[Any]:
    try:
        return [math.nan if is_absent(value) else float(value) for value in values]
    except (TypeError, ValueError):
        return ["" if is_absent(value) else str(value) for value in values]


def _fields(columns: Mapping[str, Sequence[Condition]], count: int) -> Iterator[dict[str, Any]]:
    """For each row, the fields of an Entry that these columns give."""
    kinds = []
    for name, values in columns.items():
        is_text = name in _IDENTITIES or (count and isinstance(values[0], str))
        texts = {value: category(value) for value in set(values)} if is_text else None
        kinds.append((name, values, texts, name in _IDENTITIES or (name == "temperature" and not is_text)))
    for row in range(count):
        fields: dict[str, Any] = {"conditions": {}}
        for name, values, texts, own in kinds:
            value: Any = texts[values[row]] if texts else values[row]
            if value if texts else math.isfinite(value):
                (fields if own else fields["conditions"])[name] = value
        yield fields
