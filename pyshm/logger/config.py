"""The logger's TOML configuration. Each table is a dataclass, and each key one of its fields."""

import difflib
import math
import sys
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import numpy as np

from pyshm.errors import RecordError
from pyshm.logger.feed import Feed
from pyshm.model.classifier import Classifier
from pyshm.model.monitor_model import MonitorModel
from pyshm.model.storage import load
from pyshm.readers.dates import DAY
from pyshm.readers.units import angular_rate_factor, to_si
from pyshm.record import ACCELERATION, ANGULAR_RATE, GYROSCOPE, Floats, Record

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


HIGHEST_RATE = 50_000  # Hz
LONGEST_DELAY = 1.5  # s from a fix to its report

Model = TypeVar("Model", Classifier, MonitorModel)


@dataclass(frozen=True)
class SensorConfig:
    source: Literal["iio", "stdin"]
    rate: float
    channels: tuple[str, ...] = ("x", "y", "z")
    # Linux IIO
    device: str | None = None
    gyroscope: bool = True
    attributes: dict[str, str] = field(default_factory=dict)
    sysfs: Path = Path("/sys/bus/iio/devices")
    dev: Path = Path("/dev")
    # standard input
    format: Literal["text", "int16", "int32", "float32", "float64"] = "text"
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    unit: str = ACCELERATION
    gyro_unit: str = ANGULAR_RATE

    def __post_init__(self) -> None:
        if self.source == "iio" and not self.device:
            raise ValueError('an IIO sensor needs its name, such as device = "adxl355"')
        if not 1 <= self.rate <= HIGHEST_RATE:
            raise ValueError(f"rate must be from 1 to {HIGHEST_RATE} Hz")
        if not 0 < len(self.channels) == len(set(self.channels)):
            raise ValueError("channels must name each channel once")
        if set(self.channels) <= set(GYROSCOPE):
            raise ValueError("channels must name an acceleration too")
        if not angular_rate_factor(to_si(self.gyro_unit)[1]):
            raise ValueError(
                f'gyro_unit is {self.gyro_unit!r}; give "rad/s", "deg/s" or, for counts, "0.061 deg/s"'
            )
        if to_si(self.unit)[1] != ACCELERATION:
            raise ValueError(
                f'unit is {self.unit!r}; give an acceleration, such as "g" or, for counts, "0.061 mg"'
            )

    def scales(self, channels: Sequence[str]) -> Floats:
        """A row for each channel, from its unit to m/s^2 or rad/s."""
        count, unit = to_si(self.gyro_unit)
        turning, moving = count * (angular_rate_factor(unit) or 1), to_si(self.unit)[0]
        return np.array([[turning if name in GYROSCOPE else moving] for name in channels])


@dataclass(frozen=True)
class GpsConfig:
    source: Literal["gpsd", "nmea"]
    host: str = "localhost"
    port: int = 2947
    device: Path | None = None
    baud: int = 9600
    delay: float | None = None

    def __post_init__(self) -> None:
        if self.source == "nmea" and not self.device:
            raise ValueError('an NMEA receiver needs its port, such as device = "/dev/serial0"')
        if self.port > 65535:
            raise ValueError("port must be at most 65535")
        if self.delay and self.delay > LONGEST_DELAY:
            raise ValueError(f"delay is in seconds, and must be at most {LONGEST_DELAY:g}")


@dataclass(frozen=True)
class VehicleConfig:
    bridges: Path
    wheelbase: float | None = None
    label: str = ""
    name: str = ""
    thermometer: Path | None = None
    models: dict[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class FixedConfig:
    model: Path | None = None
    thermometer: Path | None = None
    ratio: float | None = None
    level: float | None = None
    before: float = 1.0
    after: float = 2.0
    longest: float = 60.0
    every: float | None = None
    duration: float | None = None

    def __post_init__(self) -> None:
        if not self.before + self.after < self.longest <= 600:
            raise ValueError("longest must be more than before + after, and at most 600 s")
        if (self.every is None) != (self.duration is None):
            raise ValueError("a schedule needs both keys, such as every = 3600 and duration = 600")
        if self.every and self.duration and not self.duration <= self.every <= DAY:
            raise ValueError(f"duration must be at most every, and every at most a day, {DAY} s")


@dataclass(frozen=True)
class Config:
    output: Path
    sensor: SensorConfig
    gps: GpsConfig | None = None
    vehicle: VehicleConfig | None = None
    fixed: FixedConfig | None = None
    keep_free_mb: float = 200.0
    max_mb: float | None = None

    def __post_init__(self) -> None:
        if (self.vehicle is None) == (self.fixed is None):
            raise ValueError("give either a [vehicle] table or a [fixed] table")

    @property
    def thermometer(self) -> Path | None:
        place = self.vehicle or self.fixed
        return place.thermometer if place else None


def read_config(path: str | Path) -> Config:
    """Relative paths in the file are relative to its folder."""
    path = Path(path)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        config: Config = _convert(table, Config, "", path.resolve().parent)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8, which TOML must be; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
    return config


def _convert(value: Any, kind: Any, key: str, folder: Path) -> Any:
    """`value` as the annotated type `kind`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _convert(value, next(each for each in arguments if each is not NoneType), key, folder)
    if is_dataclass(kind) or origin is dict:
        _require(isinstance(value, dict), key, value, f"a table, [{key}]")
        if origin is dict:
            return {
                name: _convert(item, arguments[1], f"{key}.{name}", folder) for name, item in value.items()
            }
        return _table(value, kind, f"{key}." if key else "", folder)
    if origin is tuple:
        _require(isinstance(value, list), key, value, "a list in brackets")
        return tuple(_convert(item, arguments[0], key, folder) for item in value)
    if origin is Literal:
        _require(str(value).lower() in arguments, key, value, f"one of {', '.join(arguments)}")
        return value.lower()
    if kind is bool:
        _require(isinstance(value, bool), key, value, "true or false, without quotes")
        return value
    if kind in (int, float):
        number = type(value) in (int, kind) and 0 < value < math.inf
        _require(number, key, value, f"a positive {'whole ' * (kind is int)}number, without quotes")
        return kind(value)
    _require(type(value) in (str, int, float), key, value, "text in quotes")
    return folder / Path(str(value)).expanduser() if kind is Path else str(value)


def _table(table: dict[str, Any], kind: Any, prefix: str, folder: Path) -> Any:
    known = {each.name: each for each in fields(kind)}
    settings = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in known:
            likely = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {likely[0]}?" if likely else f"the settings there are {', '.join(known)}"
            raise ValueError(f"{prefix}{key} is not a setting; {hint}")
        if name in settings:
            raise ValueError(f"{prefix}{name} is set twice")
        settings[name] = _convert(value, known[name].type, prefix + name, folder)
    for name, each in known.items():
        if name not in settings and each.default is MISSING and each.default_factory is MISSING:
            raise ValueError(f"{prefix}{name} is missing")
    return kind(**settings)


def _require(holds: bool, key: str, value: Any, expected: str) -> None:
    if not holds:
        raise ValueError(f"{key} is {value!r}, and must be {expected}")


def load_model(path: Path, kind: type[Model], feed: Feed) -> Model:
    model = load(path)
    if not isinstance(model, kind) or model.sensor is None:
        command = "pyshm train" if kind is Classifier else "pyshm baseline"
        raise ValueError(f"{path} is the wrong kind of model here; make one with {command}")
    try:
        channels = feed.accelerations
        model.sensor.admit(Record(np.zeros((len(channels),) * 2), model.sensor.fs, channels, feed.unit))
    except RecordError as error:
        raise ValueError(f"{path} does not fit the sensor: {error}") from None
    return model
