"""A van's drive to and fro over several bridges, with its GPS track and the true crossings.

Made for trying `pyshm cut` and the logger. Each axle is a quarter car on a rough road with joints
and potholes; a deck is a vibration under the wheels that the van does not affect. For studying
damage, use the coupled model in `pyshm.simulate.drive_by`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import signal

from pyshm.readers.bridges import MappedBridge, Point, metres_per_degree
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.tracks import KNOT
from pyshm.readers.units import GRAVITY
from pyshm.record import ACCELERATION, Floats, Record
from pyshm.signal.stream import Fix

Properties = Mapping[str, Mapping[str, Any]]

WHEELBASE = 3.2  # m

_LANE = 1.8  # m from the centre line
_WIDEST_SWING = 1.3  # rad either side of the road's mean direction
_GRID = 0.02  # m between points of the road's profile
_SLOWEST_STEPPING = 500.0  # Hz; a slower sensor filters what it samples
_GPS_MEMORY = 30.0  # s over which a receiver's error persists
_GPS_LATE_START = 0.37  # s, so that fixes do not fall on round sample numbers


class Deck(NamedTuple):
    name: str
    length: float  # m
    frequency: float  # Hz
    joints: bool = True
    bypassed: bool = False  # every other return trip takes a parallel road instead


class TrueCrossing(NamedTuple):
    bridge: str
    direction: str
    start: float  # s into the drive, when the rear axle enters
    end: float  # when the front axle leaves
    speed: float


DECKS = (
    Deck("Mill Brook", 20.0, 6.0),
    Deck("Canal", 45.0, 3.5, bypassed=True),
    Deck("Culvert", 12.0, 11.0),
    Deck("Integral", 30.0, 4.5, joints=False, bypassed=True),
    Deck("Viaduct", 120.0, 2.2),
)


@dataclass(frozen=True)
class Drive:
    record: Record
    fixes: list[Fix]
    bridges: list[MappedBridge]
    crossings: list[TrueCrossing]

    def save(self, folder: str | Path) -> None:
        """Write drive.npz, track.nmea and bridges.geojson."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        write_record(folder / "drive.npz", self.record)
        (folder / "track.nmea").write_text("".join(map(rmc_sentence, self.fixes)), newline="")
        write_map(folder / "bridges.geojson", {bridge.name: bridge.line for bridge in self.bridges})


def write_map(path: Path, lines: Mapping[str, Sequence[Point]], properties: Properties | None = None) -> None:
    """As GeoJSON. The decks' lines and any further properties are by the bridge's name."""
    features = [
        {
            "type": "Feature",
            "properties": {"name": name, **(properties or {}).get(name, {})},
            "geometry": {"type": "LineString", "coordinates": line},
        }
        for name, line in lines.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def drive(
    seconds: float = 600.0,
    fs: float = 500.0,
    *,
    seed: int = 0,
    sensor: Literal["axles", "body"] = "axles",
    decks: tuple[Deck, ...] = DECKS,
    spacing: float = 600.0,
    speed: float = 15.0,
    gps_error: float = 3.0,
    parallel_road: float = 25.0,
    bend_radius: float = 500.0,
    start: datetime = datetime(2026, 5, 4, 9, tzinfo=timezone.utc),
) -> Drive:
    """Simulate a drive. `sensor` gives a channel for each axle, or x, y and z on the van's floor.

    Decks are `spacing` metres apart, and the parallel road is `parallel_road` metres beside them.
    The road's tightest bends have a radius of `bend_radius` metres.
    `gps_error` is the standard deviation on each axis, in metres, of fixes that come once a second.
    """
    rng = np.random.default_rng(seed)
    road = _Road(decks, spacing, bend_radius, rng)
    substeps = int(np.ceil(_SLOWEST_STEPPING / fs))
    rate = fs * substeps
    times = np.arange(round(seconds * fs) * substeps) / rate
    place, heading, bypassing = _shuttle(times, road.length, speed, rng)

    wheels = [place + heading * side * WHEELBASE / 2 for side in (1, -1)]
    (front, front_body), (rear, rear_body) = (
        _quarter_car(road.height(wheel, times, bypassing), rate) for wheel in wheels
    )
    floor = 0.55 * front_body + 0.45 * rear_body
    channels = (
        {"front": front + GRAVITY, "rear": rear + GRAVITY}
        if sensor == "axles"
        else {"x": 0.3 * (front_body - rear_body), "y": 0.1 * floor, "z": floor + GRAVITY}
    )
    data = signal.resample_poly(list(channels.values()), 1, substeps, axis=1, padtype="mean").astype(
        np.float32
    )
    data += 0.02 * rng.standard_normal(data.shape, dtype=np.float32)

    at = np.round(np.arange(_GPS_LATE_START, seconds - 1 / fs) * rate).astype(int)
    sideways = -_LANE * heading[at] + bypassing[at] * (parallel_road - _LANE) * road.bypass(place[at])
    points = road.point(place[at], sideways) + gps_error * gps_noise(len(at), rng)
    speeds = np.abs(np.abs(np.gradient(place)[at] * rate) + 0.1 * rng.standard_normal(len(at)))
    clock = start.timestamp() + np.round(times[at], 2)
    fixes = [Fix(*row) for row in np.column_stack([clock, *road.degrees(points), speeds]).tolist()]

    return Drive(
        Record(data, fs, tuple(channels), ACCELERATION, start),
        fixes,
        road.bridges(),
        road.crossings(times, place, bypassing),
    )


def rmc_sentence(fix: Fix) -> str:
    """The line that a receiver would send for this fix."""
    moment = datetime.fromtimestamp(round(fix.time, 2), timezone.utc)
    north, east = divmod(round(abs(fix.latitude) * 60, 5), 60), divmod(round(abs(fix.longitude) * 60, 5), 60)
    body = (
        f"GNRMC,{moment:%H%M%S}.{round(moment.microsecond / 1e4):02},A,"
        f"{north[0]:02.0f}{north[1]:08.5f},{'NS'[fix.latitude < 0]},"
        f"{east[0]:03.0f}{east[1]:08.5f},{'EW'[fix.longitude < 0]},"
        f"{fix.speed / KNOT:.3f},,{moment:%d%m%y},,,A"
    )
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n"


class _Road:
    """A winding road. A place is metres along it; a point is east + i north."""

    def __init__(
        self, decks: tuple[Deck, ...], spacing: float, radius: float, rng: np.random.Generator
    ) -> None:
        self.decks = decks
        lengths = np.array([deck.length for deck in decks])
        self.entries = np.cumsum(lengths + spacing) - lengths
        self.length = float(lengths.sum() + spacing * (len(decks) + 1))
        self.origin = rng.uniform(-60, 60), rng.uniform(-180, 180)

        self._places = np.arange(-10, self.length + 10, _GRID)
        swing = min(250 / radius, _WIDEST_SWING)
        bends = swing * np.sin(self._places / (swing * radius) + rng.uniform(0, 2 * np.pi))
        self._tangents = np.exp(1j * (bends + rng.uniform(0, 2 * np.pi)))
        self._points = np.cumsum(self._tangents) * _GRID

        # ISO 8608 class A is a random walk of this size; the tyre smooths it over its contact patch.
        steps = np.sqrt(2 * np.pi**2 * 16e-8 * _GRID) * rng.standard_normal(self._places.size)
        self._surface = signal.lfilter([1], [1, -0.999], steps)
        for place in rng.uniform(0, self.length, int(self.length / 150)):
            self._surface += self._dip(place, rng.uniform(0.005, 0.02))
        self._joints = np.zeros_like(self._surface)
        for deck, entry in zip(decks, self.entries, strict=True):
            for place in (entry, entry + deck.length) if deck.joints else ():
                self._joints += self._dip(place, rng.uniform(0.006, 0.012))
        patch = np.hanning(15) / np.hanning(15).sum()
        self._surface = np.convolve(self._surface, patch, "same")

    def _dip(self, place: float, depth: float) -> Floats:
        return np.asarray(-depth * np.exp(-np.minimum(((self._places - place) / 0.1) ** 2, 100)))

    def height(self, places: Floats, times: Floats, bypassing: Floats) -> Floats:
        height = np.interp(places, self._places, self._surface)
        for deck, entry in zip(self.decks, self.entries, strict=True):
            near = np.flatnonzero(np.abs(places - entry - deck.length / 2) < deck.length / 2 + 1)
            near = near[bypassing[near] * deck.bypassed == 0]
            shape = np.sin(np.pi * np.clip((places[near] - entry) / deck.length, 0, 1))
            height[near] += 2e-3 * shape * np.sin(2 * np.pi * deck.frequency * times[near])
            height[near] += np.interp(places[near], self._places, self._joints)
        return np.asarray(height)

    def bypass(self, places: Floats) -> Floats:
        """1 where the parallel road is at its full distance, 0 where it has joined this one."""
        share = np.zeros_like(places)
        for deck, entry in zip(self.decks, self.entries, strict=True):
            past_end = np.abs(places - entry - deck.length / 2) - deck.length / 2
            share += deck.bypassed * np.interp(past_end, [100, 200], [1, 0])
        return np.minimum(share, 1)

    def point(self, places: Floats, leftward: Floats) -> np.ndarray:
        nearest = np.searchsorted(self._places, places)
        return np.asarray(self._points[nearest] + 1j * self._tangents[nearest] * leftward)

    def degrees(self, points: np.ndarray) -> tuple[Floats, Floats]:
        east, north = metres_per_degree(self.origin[0])
        return self.origin[0] + points.imag / north, (self.origin[1] + points.real / east + 180) % 360 - 180

    def bridges(self) -> list[MappedBridge]:
        bridges = []
        for deck, entry in zip(self.decks, self.entries, strict=True):
            places = np.linspace(entry, entry + deck.length, 2 + int(deck.length // 50))
            latitude, longitude = self.degrees(self.point(places, 0 * places))
            bridges.append(
                MappedBridge(deck.name, tuple(zip(longitude.tolist(), latitude.tolist(), strict=True)))
            )
        return bridges

    def crossings(self, times: Floats, places: Floats, bypassing: Floats) -> list[TrueCrossing]:
        crossings = []
        for deck, entry in zip(self.decks, self.entries, strict=True):
            both_axles_on = np.abs(places - entry - deck.length / 2) < (deck.length - WHEELBASE) / 2
            edges = np.flatnonzero(np.diff(both_axles_on))
            for first, last in zip(edges[::2], edges[1::2], strict=False):
                if not (deck.bypassed and bypassing[first]):
                    velocity = (places[last] - places[first]) / (times[last] - times[first])
                    direction = "forward" if velocity > 0 else "reverse"
                    crossings.append(
                        TrueCrossing(deck.name, direction, times[first], times[last], abs(velocity))
                    )
        return sorted(crossings, key=lambda crossing: crossing.start)


def _shuttle(
    times: Floats, length: float, speed: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Place, heading (1 or -1) and whether this trip takes the parallel road, at each time."""
    swings = sum(0.12 * np.sin(2 * np.pi * times / period + rng.uniform(0, 7)) for period in (47, 131, 313))
    travelled = np.cumsum(speed * (1 + swings)) * (times[1] - times[0])
    trip, along = np.divmod(travelled, length)
    returning = trip % 2 == 1
    return np.where(returning, length - along, along), 1.0 - 2 * returning, 1.0 * (trip % 4 == 3)


def _quarter_car(road: Floats, fs: float) -> tuple[Floats, Floats]:
    """Accelerations of the axle and of the body above it."""
    body_mass, axle_mass, spring, damper, tyre = 600.0, 55.0, 4e4, 2.5e3, 2.8e5
    suspension, body = [damper, spring], [body_mass, damper, spring]
    poles = np.polysub(
        np.polymul([axle_mass, damper, spring + tyre], body), np.polymul(suspension, suspension)
    )
    axle, above = (
        signal.lfilter(*signal.bilinear(np.polymul([tyre, 0, 0], zeros), poles, fs), road - road[0])
        for zeros in (body, suspension)
    )
    return axle, above


def gps_noise(count: int, rng: np.random.Generator) -> np.ndarray:
    """Unit variance on each axis: mostly a slow wander, which averaging does not remove."""
    first, wander, jitter = (rng.standard_normal((size, 2)) @ [1, 1j] for size in (1, count, count))
    memory = np.exp(-1 / _GPS_MEMORY)
    wander = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], wander, zi=first * memory)[0]
    return np.asarray(np.sqrt(0.8) * wander + np.sqrt(0.2) * jitter)
