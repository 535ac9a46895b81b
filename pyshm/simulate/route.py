"""A van's round over several bridges, as a phone exports it, and the weather that it is driven in."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from scipy.signal import lfilter

from pyshm.readers.bridges import MappedBridge
from pyshm.record import Floats, Record
from pyshm.simulate.drive import Properties, gps_noise, write_map
from pyshm.simulate.field import APPROACH, as_mounted

_ORIGIN = MappedBridge("", ((-1.5, 53.8),))
_GPS_ERROR = 3.0  # m on each axis


def air_temperatures(days: int, rng: np.random.Generator, first_day: float = 0) -> Floats:
    """Daily, in °C, in a temperate climate with spells of about a week. `first_day` counts from midwinter."""
    spells = lfilter([0.6], [1, -0.8], rng.standard_normal(days + 30))[30:]
    return 11 - 10 * np.cos(2 * np.pi * (first_day + np.arange(days)) / 365.25) + 4 * spells


def write_weather(path: Path, first: datetime, daily: Floats) -> None:
    """A station's table, with a row every three hours."""
    rows = (f"{first + timedelta(hours=3 * step)},{air:.1f}\n" for step, air in enumerate(daily.repeat(8)))
    path.write_text("time,temperature\n" + "".join(rows))


class Route:
    """A circle, on which each bridge's approach runs straight on into the next one's."""

    def __init__(self, lengths: Mapping[str, float]) -> None:
        self._lengths = lengths
        self._borders = np.cumsum([0, *(length + 2 * APPROACH for length in lengths.values())])

    def write_map(self, path: Path, properties: Properties | None = None) -> None:
        lines = {
            name: self._degrees(border + APPROACH + np.linspace(0, length, 5))
            for (name, length), border in zip(self._lengths.items(), self._borders, strict=False)
        }
        write_map(path, lines, properties)

    def write_drive(
        self,
        path: Path,
        records: Sequence[Record],
        start: datetime,
        mount: Floats,
        rng: np.random.Generator,
        reverse: bool = False,
    ) -> None:
        """A zip as phyphox writes it. `records` are a phone's, over each bridge in turn, lap after lap."""
        felt, fs = np.hstack([record.data for record in records]), records[0].fs
        laps, place = np.divmod(np.arange(len(records) + 1), len(self._lengths))
        circle = self._borders[-1]
        borders = (
            self._borders[::-1][place] - circle * laps if reverse else self._borders[place] + circle * laps
        )
        seams = np.cumsum([0, *(record.duration for record in records)])
        fixes = np.arange(rng.random(), seams[-1])
        places = self._degrees(np.interp(fixes, seams, borders), _GPS_ERROR * gps_noise(len(fixes), rng))
        speeds = abs(np.diff(borders) / np.diff(seams))[np.searchsorted(seams, fixes) - 1]
        times, channels = np.arange(felt.shape[1]) / fs, as_mounted(felt[0], felt[1], fs, mount, rng)
        tables = {
            "Accelerometer": ("X (m/s^2),Y (m/s^2),Z (m/s^2)", [times, *channels[:3]], 5),
            "Gyroscope": ("X (rad/s),Y (rad/s),Z (rad/s)", [times, *channels[3:]], 5),
            "Location": (
                "Longitude (°),Latitude (°),Velocity (m/s)",
                [fixes, *np.transpose(places), speeds + rng.normal(0, 0.1, len(fixes))],
                7,
            ),
        }
        with ZipFile(path, "w") as archive:
            for name, (header, columns, digits) in tables.items():
                rows = (",".join([f"%.{digits}f"] * 4) + "\n") * len(columns[0])
                archive.writestr(
                    f"{name}.csv", f"Time (s),{header}\n" + rows % tuple(np.ravel(columns, "F").tolist())
                )
            archive.writestr(
                "meta/time.csv", f"event,experiment time,system time\nSTART,0,{start.timestamp()}\n"
            )

    def _degrees(self, places: Floats, error: complex | np.ndarray = 0) -> list[tuple[float, float]]:
        radius = self._borders[-1] / (2 * np.pi)
        return list(map(_ORIGIN.point_at, radius * np.exp(1j * places / radius) + error))
