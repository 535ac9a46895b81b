"""What every method gives for a bridge's passes: values with variances, and no verdict."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from pyshm.modal.layout import Member, Stretch
from pyshm.record import Floats, Indices

Quantity = Literal[
    "road mode",  # log Hz, with the surface taken out
    "deck mode",  # log Hz, from the deck alone
    "mode gap",  # one deck mode less another, which neither weather nor a clock moves much
    "drop",  # mm, of a support against the others, or of a place where there may be one
    "sag",  # mm, of the middle of a span against its ends
    "ends",  # mm, of the whole deck against the road either side
]


@dataclass(frozen=True, eq=False)
class Gauge:
    """One quantity, in each of the passes that could have shown it. Arrays have a value for each.

    Attributes:
        nominal: A mode's usual frequency in Hz, or a level's place in m.
        rows: The passes, ascending.
        known: The pass with which each value became known, since a block must close first.
        variances: Infinite where a pass showed nothing.
        runs, surfaces: Numbers that passes share if one vehicle, or one surface, may have biased them alike.
        day_spread: The standard deviation of what a day's passes share, where the method measures it.
        certain: It is surely the bridge's, from when that was sound, so it can clear as well as accuse it.
        against: For a gap, the other mode's frequency.
        members: The parts of the bridge that a change of it accuses; none where the passes hold no road.
        bends: For a mode, the stretches of the deck that it speaks for.
        span: For a level, the longest span that it moves, in m.
        bias: For a level, the standard deviation of what the seasons, the road and the load put into it.
        resolution: For a level, the error against which its change tells how well its shape fits.
        share: Its part of its quantity's false alarms; 0 to divide them evenly.
    """

    quantity: Quantity
    nominal: float
    rows: Indices
    known: Indices
    values: Floats
    variances: Floats
    log_speeds: Floats
    runs: Indices
    surfaces: Indices
    day_spread: float = 0.0
    certain: bool = True
    against: float = 1.0
    members: tuple[Member, ...] = ()
    bends: tuple[Stretch, ...] = ()
    span: float = 0.0
    bias: float = 0.0
    resolution: float = 1.0
    share: float = 0.0

    def then(self, later: "Gauge") -> "Gauge":
        joined: dict[str, Any] = {
            name: np.append(x, getattr(later, name)) for name, x in self._arrays.items()
        }
        return replace(self, **joined)

    def only(self, kept: Any) -> "Gauge":
        return replace(self, **{name: x[kept] for name, x in self._arrays.items()})

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}

    @property
    def seen(self) -> "Gauge":
        return self.only(np.isfinite(self.variances))


@dataclass(frozen=True)
class Dip:
    """A change of the deck's profile."""

    place: float  # m from where a vehicle in this direction enters the deck
    millimetres: float
    direction: str

    def __str__(self) -> str:
        return f"about {self.millimetres:.0f} mm, {self.place:.0f} m along" + f" ({self.direction})" * bool(
            self.direction
        )
