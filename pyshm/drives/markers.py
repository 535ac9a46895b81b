"""Crossings from marker times, for a drive with no GPS."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from pyshm.drives.gates import Motion, Passage
from pyshm.drives.settings import CUTTING
from pyshm.errors import RecordError, naming
from pyshm.files import FilePath
from pyshm.readers.bridges import MappedBridge, id_key
from pyshm.readers.dates import UNDATED, epoch_tick
from pyshm.readers.sheets import Sheet, read_sheet
from pyshm.readers.text.cells import VALUES, Kind
from pyshm.readers.units import seconds_in

_START, _END = (
    r"(?:time|t)?(?:start|begin|entry|enter|on|from)(?:time)?s?",
    r"(?:time|t)?(?:end|stop|exit|leave|off|to)(?:time)?s?",
)


def read_markers(path: FilePath, bridges: Sequence[MappedBridge], epoch: datetime | None) -> list[Passage]:
    """A row for each crossing, with start and end; or one column of times, which alternate between the two.

    `epoch` is the date at the zero of the drive's clock.
    """
    with naming(path):
        sheet = read_sheet(path)
        columns = _time_columns(sheet)
        times = np.column_stack([_seconds(sheet, column, epoch) for column in columns])
        if times.size % 2:
            raise RecordError(f"it has {times.size} times; each crossing needs a start and an end")
        step = 2 // len(columns)
        names, directions = (_optional(sheet, name)[::step] for name in ("bridge(?:name|id)?", "direction"))
        passages = []
        for number, (start, end) in enumerate(times.reshape(-1, 2).tolist()):
            if not start < end:
                raise RecordError(
                    f"row {sheet.lines[number * step]}: a crossing needs a start, and a later end"
                )
            passage = Passage(names[number] or "bridge", directions[number], start, end, source="markers")
            passages.append(_over(_bridge(names[number], bridges), passage) if bridges else passage)
    return passages


def _time_columns(sheet: Sheet) -> list[int]:
    start, end, single = (
        sheet.find(_START),
        sheet.find(_END),
        sheet.find("secondselapsed", "times?", "markers?"),
    )
    if start is not None and end is not None:
        return [start, end]
    if single is not None:
        return [single]
    numeric = [column for column in range(len(sheet.names)) if sheet.kind(column) in VALUES]
    if any(sheet.names) or len(numeric) not in (1, 2):
        raise RecordError("it needs columns named start and end, or one named time")
    return numeric


def _seconds(sheet: Sheet, column: int, epoch: datetime | None) -> list[float]:
    if sheet.kind(column) is Kind.NUMBER and not epoch_tick(sheet.numbers(column)[0]):
        return list(sheet.numbers(column) * (seconds_in(sheet.unit(column)) or 1))
    seconds = []
    for row, moment in enumerate(sheet.times(column)):
        if moment is None or epoch is None:
            raise sheet.error(
                row, column, "is not in seconds, and the drive has no date; give seconds, or --start"
            )
        if (moment.tzinfo is None) != (epoch.tzinfo is None):
            raise sheet.error(
                row,
                column,
                f"cannot be set against {epoch.isoformat()}; name a time zone in both or neither",
            )
        if moment.date() == UNDATED.date():
            moment = datetime.combine(epoch.date(), moment.timetz())
        seconds.append((moment - epoch).total_seconds())
    return seconds


def _optional(sheet: Sheet, name: str) -> list[str]:
    column = sheet.find(name)
    return (
        [""] * len(sheet.lines) if column is None else [" ".join(text.split()) for text in sheet.text(column)]
    )


def _bridge(name: str, bridges: Sequence[MappedBridge]) -> MappedBridge:
    matches = [bridge for bridge in bridges if not name or bridge.name.casefold() == name.casefold()]
    matches = matches or [bridge for bridge in bridges if bridge.id and id_key(bridge.id) == id_key(name)]
    if len(matches) != 1:
        problem = f"the bridges file has no {name!r}" if name else "a crossing names no bridge"
        raise RecordError(f"{problem}; give a bridge column with names such as {bridges[0].name!r}")
    return matches[0]


def _over(bridge: MappedBridge, passage: Passage) -> Passage:
    """With the deck's length come the speed, and a pattern for the joints' bumps."""
    speed = bridge.length / (passage.end - passage.start)
    times = np.array([passage.start - CUTTING.context_seconds, passage.end + CUTTING.context_seconds])
    error = min(CUTTING.reaction * speed, bridge.length / 4)
    distances = (times - passage.start) * speed
    motion = Motion(times, distances, bridge.length, error, np.sqrt(2) * error, (times[0], times[1]))
    return replace(
        passage,
        bridge=bridge.name,
        bridge_id=bridge.id,
        motion=motion,
        seek_joints=bridge.joints is not False,
    )
