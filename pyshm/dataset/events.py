"""What the owner has done to each bridge, from a table that is kept in a spreadsheet."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from pyshm.archive import describe
from pyshm.dataset.days import Day, as_days
from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.readers.dates import from_numbers
from pyshm.readers.sheets import read_sheet
from pyshm.record import compact
from pyshm.results import LeftOut

Action = Literal["inspected", "repaired", "resurfaced"]

_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("inspected", "inspection"), "inspected"),
    **dict.fromkeys(("repaired", "repair"), "repaired"),
    **dict.fromkeys(("resurfaced", "resurfacing"), "resurfaced"),
}


class BridgeEvent(NamedTuple):
    bridge: str
    day: Day
    action: Action
    note: str
    place: str  # its file and row

    @property
    def end(self) -> float:
        """An event takes effect when its day is over."""
        return self.day.number + 1


def read_events(paths: Iterable[FilePath]) -> tuple[list[BridgeEvent], list[LeftOut]]:
    """In order of time, with the rows and files that cannot be used."""
    events, refused = [], []
    for path in paths:
        try:
            rows = _rows(Path(path))
        except RecordError as error:
            rows = [LeftOut.of(path, describe(error))]
        events += [row for row in rows if isinstance(row, BridgeEvent)]
        refused += [row for row in rows if isinstance(row, LeftOut)]
    return sorted(events, key=lambda event: event.day), refused


def _rows(path: Path) -> list[BridgeEvent | LeftOut]:
    sheet = read_sheet(path, lambda row: "event" in map(compact, map(str, row)), ragged=True)
    columns = [sheet.find(name) for name in ("bridge(?:name|id)?", "date|day", "event", "notes?")]
    if None in columns[:3]:
        raise RecordError("it needs the columns bridge, date and event")
    bridges, dates, actions, notes = (
        [""] * len(sheet.lines) if at is None else sheet.text(at) for at in columns
    )
    # A spreadsheet may save a date as its own count of days.
    days = as_days(from_numbers(np.array([float(text)]))[0] if text.isdecimal() else text for text in dates)
    rows: list[BridgeEvent | LeftOut] = []
    for line, bridge, date, day, action, note in zip(
        sheet.lines, bridges, dates, days, actions, notes, strict=True
    ):
        place = f"{path}, row {line}"
        if not (day and day.dated):
            rows.append(
                LeftOut(place, f"{date!r} is no date, or may be read two ways; write it as YYYY-MM-DD")
            )
        elif compact(action) not in _ACTIONS:
            rows.append(LeftOut(place, f"{action!r} is no event; write inspected, repaired or resurfaced"))
        else:
            rows.append(BridgeEvent(bridge, day, _ACTIONS[compact(action)], note, place))
    return rows
