"""A vehicle's way over one bridge, as far as a GPS track or a pair of markers can tell."""

from dataclasses import dataclass

import numpy as np

from pyshm.drives.bridges import Floats

LONGEST_SECONDS = 100.0  # on the deck; a long bridge gets more
SLOWEST_MEAN_SPEED = 5.0  # m/s, on a long bridge


@dataclass(frozen=True)
class Motion:
    """Distance past the entry joint against time, from a little before the deck to a little after."""

    times: Floats
    distances: Floats  # m, increasing
    length: float  # m, of the deck
    shift_error: float  # m, standard deviation of the error that both ends share
    length_error: float  # m, standard deviation of the distance travelled between the joints

    def time_at(self, distance: float) -> float:
        return float(np.interp(distance, self.distances, self.times))


@dataclass(frozen=True)
class Passage:
    bridge: str
    direction: str  # "forward" along the bridge's line, or "reverse"; empty when unknown
    start: float  # s, on the track's clock
    end: float
    motion: Motion | None = None  # None when the deck's length is unknown
    source: str = "gps"  # or "markers"
    seek_joints: bool = False
    beside_deck: bool = False  # so that only clear bumps can be believed
    fault: str = ""  # why this passage is rejected
    fault_without_joints: str = ""  # why it is rejected unless the joints' bumps confirm it


def longest_passage(length: float) -> float:
    """Seconds that a crossing may take, which bounds what has to be held in memory."""
    return max(LONGEST_SECONDS, length / SLOWEST_MEAN_SPEED)
