"""What a drive consists of, whether it is live or played from files."""

from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.drives.bridges import Floats
from pyshm.drives.fixes import Fix


class Block(NamedTuple):
    times: Floats  # s, on the sensor's clock
    data: NDArray[Any]  # (channels, samples)

    def split(self, seconds: float) -> list["Block"]:
        """At each multiple of `seconds` on the clock."""
        edges = np.flatnonzero(np.diff(np.floor(self.times / seconds))) + 1
        return list(map(Block, np.split(self.times, edges), np.split(self.data, edges, axis=1)))


class Timing(NamedTuple):
    """How the sensor's clock relates to the track's, from here on."""

    lead: float  # s by which the track's clock is ahead
    epoch: datetime | None = datetime.fromtimestamp(0, timezone.utc)  # zero of the track's clock, if known

    def date(self, time: float) -> datetime | None:
        """The moment when the sensor's clock reads `time`."""
        return self.epoch and self.epoch + timedelta(seconds=time + self.lead)


Event = Block | Fix | Timing


class Feed(NamedTuple):
    channels: tuple[str, ...]
    unit: str | None
    events: Iterable[Event]
