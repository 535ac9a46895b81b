"""Which bridge it is, where its deck lies, and what a van can hope to see of it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pyshm.record import Floats

DEFAULT_WIDTH, WIDEST = 8.0, 100.0  # m

# `tools.evaluate.forecast` checks these.
_SHORTEST_FOR_SUPPORTS = 6.0  # m of deck; on less, a tilt hides in the road's own curvature
_SPANS_FOR_MODES = 40.0, 70.0  # m: a shorter span hardly swings, and a longer one too slowly
_FEWEST_LORRIES = 3000.0  # a day, both ways: about 250 an hour by day
_DASHES = dict.fromkeys(range(0x2010, 0x2016), "-")
_ALIKE = 1.0  # m by which two spans may differ

_EQUATOR_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3  # WGS 84

Point = tuple[float, float]  # longitude, latitude
Forecast = Literal["supports and spans", "supports only", "nothing"]


@dataclass(frozen=True)
class MappedBridge:
    name: str
    line: tuple[Point, ...]  # from one end joint to the other; or, with `span`, the middle alone
    width: float = DEFAULT_WIDTH
    joints: bool | None = None  # whether the ends jolt a vehicle; None when nobody has said
    oneway: bool = False  # traffic runs only in the line's direction
    span: float | None = None  # m, the length of a deck whose direction is unknown
    spans: tuple[float, ...] | int | None = None  # their lengths in m along the line, or their count
    continuous: bool | None = None
    id: str = ""  # the structure number, which outlasts any name
    formerly: tuple[str, ...] = ()  # other names and numbers under which it may have been cut
    lorries: float | None = None  # a day, both ways
    road_beneath: bool = False  # a track alone cannot tell the deck from a road under it

    @property
    def placed_spans(self) -> tuple[float, ...] | int | None:
        """A point does not say from which end its spans are listed, so unlike ends leave only their count."""
        if self.span and isinstance(self.spans, tuple):
            return (
                len(self.spans)
                if np.ptp([self.spans, self.spans[::-1]], axis=0).max() > _ALIKE
                else self.spans
            )
        return self.spans

    @property
    def forecast(self) -> Forecast:
        """What a few months of a van's passes can clear. Spans or traffic that nobody gave promise none."""
        if self.length < _SHORTEST_FOR_SUPPORTS:
            return "nothing"
        # Of several spans, the modes that show seldom bend every one.
        lengths = self.spans if isinstance(self.spans, tuple) else [self.length] * (self.spans == 1)
        swings = len(lengths) == 1 and _SPANS_FOR_MODES[0] <= round(lengths[0], 1) <= _SPANS_FOR_MODES[1]
        return "supports and spans" if swings and (self.lorries or 0) >= _FEWEST_LORRIES else "supports only"

    @cached_property
    def length(self) -> float:
        return self.span or float(np.abs(np.diff(self.corners)).sum())

    @property
    def middle(self) -> Point:
        """Halfway between the ends."""
        (longitude, latitude), (last_longitude, last_latitude) = self.line[0], self.line[-1]
        return _wrapped(longitude + _wrapped(last_longitude - longitude) / 2), (latitude + last_latitude) / 2

    @property
    def place(self) -> str:
        return "{1:.5f}, {0:.5f}".format(*self.middle)

    def laid_along(self, heading: complex) -> "MappedBridge":
        """A deck that is known by its middle, as a line in this direction: east + i north."""
        half = self.length / 2 * heading / abs(heading)
        return replace(self, line=(self.point_at(-half), self.point_at(half)), span=None)

    def locate(self, latitude: Floats, longitude: Floats) -> tuple[Floats, Floats]:
        """Metres along the deck and to the left of it; past the ends, the line runs straight on."""
        steps = np.diff(self.corners)
        lengths = np.abs(steps)
        points = self.on_plane(latitude, longitude)[:, None]
        relative = (points - self.corners[:-1]) / (steps / lengths)
        nearest = np.abs(relative - np.clip(relative.real, 0, lengths)).argmin(axis=1)
        relative = relative[np.arange(len(nearest)), nearest]
        return (np.cumsum(lengths) - lengths)[nearest] + relative.real, relative.imag

    @cached_property
    def corners(self) -> NDArray[np.complex128]:
        longitude, latitude = np.transpose(self.line)
        return self.on_plane(latitude, longitude)

    def on_plane(self, latitude: Floats, longitude: Floats) -> NDArray[np.complex128]:
        """East + i north, in metres from the first point."""
        origin_longitude, origin_latitude = self.line[0]
        east, north = metres_per_degree(origin_latitude)
        eastward = (longitude - origin_longitude + 180) % 360 - 180
        return np.asarray(eastward * east + 1j * (latitude - origin_latitude) * north)

    def point_at(self, place: complex) -> Point:
        """Undoes `on_plane`."""
        longitude, latitude = self.line[0]
        east, north = metres_per_degree(latitude)
        return _wrapped(longitude + float(place.real) / east), latitude + float(place.imag) / north


def name_key(name: str) -> str:
    """A name, whatever its case, its kinds of space and the way in which its accents are stored."""
    return " ".join(normalize("NFC", name).casefold().split())


def id_key(number: str) -> str:
    """What is left of a structure number once a spreadsheet or a typist has had it."""
    return "".join(number.casefold().split()).translate(_DASHES).lstrip("0")


def _wrapped(longitude: float) -> float:
    return (longitude + 180) % 360 - 180


def metres_per_degree(latitude: float) -> tuple[float, float]:
    """Eastward and northward."""
    squeeze = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    across = math.radians(_EQUATOR_RADIUS) / math.sqrt(squeeze)
    return across * math.cos(math.radians(latitude)), across * (1 - _ECCENTRICITY_SQUARED) / squeeze
