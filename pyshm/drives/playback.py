"""A recorded drive and its track, played as the events that a live logger would have seen."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from pyshm.drives.events import Block, Event, Timing
from pyshm.drives.fixes import Fix
from pyshm.drives.tracks import Track
from pyshm.readers.dates import from_epoch
from pyshm.record import Record

BLOCK_SECONDS = 5.0


def offsets_of(stretches: Sequence[Record]) -> list[float]:
    """Where each stretch begins, counting the pauses during which a phone app's own clock stands still."""
    first = stretches[0]
    return [
        first.offset + (part.start - first.start).total_seconds()
        if part.start and first.start
        else part.offset
        for part in stretches
    ]


def blocks_of(stretches: Sequence[Record]) -> Iterator[Block]:
    for stretch, offset in zip(stretches, offsets_of(stretches), strict=True):
        step = max(1, round(BLOCK_SECONDS * stretch.fs))
        for first in range(0, stretch.data.shape[1], step):
            data = stretch.data[:, first : first + step]
            yield Block(offset + (first + np.arange(data.shape[1])) / stretch.fs, data)


def timing_of(start: datetime | None, offset: float, track: Track | None) -> Timing:
    """Relate a drive to its track. `start` is the date at which the drive's clock reads `offset`."""
    if not (track and track.dated):
        return Timing(0.0, start and start - timedelta(seconds=offset))
    if start is None or start.tzinfo is None:
        raise ValueError(
            f"the samples have no {'time zone' if start else 'date'} to match them to the track, "
            f"which begins at {from_epoch(round(track.fixes[0, 0])).isoformat()}; "
            "give the time of the first sample, with its zone, as --start"
        )
    return Timing(start.timestamp() - offset)


def play(blocks: Iterable[Block], timing: Timing, track: Track | None) -> Iterator[Event]:
    def arrival(event: Block | Fix) -> float:
        return float(event.times[-1]) + timing.lead if isinstance(event, Block) else event.time

    yield timing
    fixes: Iterable[Block | Fix] = (Fix(*row.tolist()) for row in (track.fixes if track else ()))
    short_blocks = (part for block in blocks for part in block.split(BLOCK_SECONDS))
    yield from heapq.merge(fixes, short_blocks, key=arrival)
