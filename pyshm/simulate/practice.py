"""Simulated files as users have them, for the demo and for the manual's walk-throughs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.readers.formats.arrays import write_record
from pyshm.record import ACCELERATION, Floats, Record
from pyshm.simulate import field, two_span
from pyshm.simulate.route import Route, air_temperatures, write_weather

MIDNIGHT = field.FIRST_DAY.replace(hour=0, tzinfo=timezone.utc)
SENSORS = [f"{place:g} m" for place in two_span.SENSORS]


class Round:
    """A van's laps of some bridges, in a year's weather."""

    def __init__(
        self, bridges: Mapping[str, field.RoadBridge], air: Floats, rng: np.random.Generator
    ) -> None:
        self._bridges, self._air, self._rng = bridges, air, rng
        self._route = Route({name: bridge.length for name, bridge in bridges.items()})

    def write_map(self, path: Path, **more: Any) -> None:
        layouts = {name: {"spans": x.spans, "continuous": x.continuous} for name, x in self._bridges.items()}
        self._route.write_map(path, {name: layout | more for name, layout in layouts.items()})

    def drive(
        self, folder: Path, days: Iterable[int], laps: int, state: Callable[[str, int], dict[str, Any]]
    ) -> None:
        """A phone's export for each day. `state` gives a bridge's keywords for `field.passes` on a day."""
        folder.mkdir(parents=True)
        for day in days:
            usual: dict[str, Any] = {"fs": 50, "temperature": (self._air[day], self._air[day])}
            passes = [
                field.passes(
                    bridge, field.VAN, laps, int(self._rng.integers(2**31)), **usual | state(name, day)
                )
                for name, bridge in self._bridges.items()
            ]
            records = [one.record for lap in zip(*(x.crossings for x in passes), strict=True) for one in lap]
            start = MIDNIGHT + timedelta(day, hours=9)
            self._route.write_drive(folder / f"{start:%Y-%m-%d}.zip", records, start, np.eye(3), self._rng)


def write_records(
    folder: Path, records: Sequence[Any], fs: float, channels: Sequence[str], starts: Sequence[datetime]
) -> list[str]:
    """Gives their names."""
    folder.mkdir(parents=True)
    names = [f"{start:%Y-%m-%dT%H%M}.npz" for start in starts]
    for name, data, start in zip(names, records, starts, strict=True):
        write_record(folder / name, Record(data.astype(np.float32), fs, channels, ACCELERATION, start))
    return names


def write_practice(folder: Path) -> None:
    """What docs/first-van.md and docs/first-sensor.md work on. The folder must be new."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    air = air_temperatures(90, rng, 45)
    write_weather(folder / "weather.csv", MIDNIGHT, air)
    _write_drives(folder, air, rng)
    _write_sensors(folder, air)


def _write_drives(folder: Path, air: Floats, rng: np.random.Generator) -> None:
    def weekdays(first: int, stop: int) -> list[int]:
        return [day for day in range(first, stop) if day % 7 < 5]

    def state(name: str, day: int) -> dict[str, Any]:
        sunk = {"settlement": 0.015, "support": 2} if name == "Creek" and day >= 31 else {}
        return {"rumble": field.NOISY * (name != "Mill Lane"), **sunk}

    firm = replace(field.EMBANKMENT, spans=(12.0, 12.0))
    road = Round({"Smooth Road": firm, "Worn Road": replace(firm, roughness=field.WORN, surface=8)}, air, rng)
    road.write_map(folder / "road.geojson", joints=False)
    road.drive(folder / "road", (0, 1), 20, state)

    county = Round({"Mill Lane": field.STEEL, "Creek": replace(field.CREEK, roughness=field.WORN)}, air, rng)
    county.write_map(folder / "inventory.geojson")
    county.drive(folder / "inbox/van-a", weekdays(0, 28), 6, state)
    county.drive(folder / "april/van-a", weekdays(28, 42), 6, state)


def _write_sensors(folder: Path, air: Floats) -> None:
    sound, cracked = two_span.Bridge(), two_span.Bridge([two_span.scenario(2, 0.7)])
    for name, bridge, first, stop in (
        ("healthy", sound, 0, 60),
        ("may", sound, 60, 74),
        ("late-may", cracked, 74, 81),
    ):
        days = np.arange(first, stop).repeat(3)
        starts = [MIDNIGHT + timedelta(int(day), hours=8 + 4 * (at % 3)) for at, day in enumerate(days)]
        records = two_span.crossings(bridge, len(days), first, temperatures=air[days]).records
        write_records(folder / "deck" / name, records, two_span.FS, SENSORS, starts)
