"""Crossings of full-size road bridges, in traffic, by an ordinary vehicle on ordinary days.

The surface is two-dimensional and the driver wanders across it. Dampers are nonlinear, wheels are out of
round, and speed varies within a pass. Temperature, cargo and tyre pressure change from day to day.
All values are typical ones in SI units, not measured. Vary one with `dataclasses.replace`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from math import ceil
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.modal.layout import SpanLayout
from pyshm.record import ACCELERATION, ANGULAR_RATE, Crossing, Floats, Record, check_rate, joint_unit
from pyshm.simulate._convoy import drive
from pyshm.simulate.beam import SHAPE_POINTS, beam_modes
from pyshm.simulate.roughness import CLASS_A

Sensors = Literal["axles", "phone", "accelerometer", "imu", "all"]

FIRST_DAY = datetime(2025, 3, 3, 8)
APPROACH = 80.0  # m of road recorded either side

_RUN_UP = 160.0  # m, in which the vehicles and the bridge settle
_LEAST_STEPS = 400  # a second
_HIGHEST_MODE = 45.0  # Hz
_ALONG, _ACROSS, _LINES = 0.05, 0.04, 160  # the surface's grid: m, m, and lines across the road
_CONTACT = 0.06  # m, the standard deviation of a tyre's footprint
_LONGEST_WAVE = 90.0  # m
_JOINT_DEPTHS, _JOINT_WIDTH = (0.005, 0.004), 0.12  # m
_CAMBER, _RUN_OUT = 0.02, 1e-4  # slope; m for each wheel
_TYRE_DAMPING, _REBOUND = 5e-4, 0.3  # see Car in _convoy.pyx
_CARS_A_LORRY = 8
_SUN = 3.0, 12.0  # degrees by which the sun warms a deck's top at most, at 0 C and at 30 C
_FREEZING = -5.0, 0.0  # C, in the deck
_FILL = 6.0  # m from the deck, over which a heave grows
_GRAVITY = 9.81
_CHANNELS = {
    "axles": ("front", "rear"),
    "phone": ("z", "pitch_rate"),
    "accelerometer": ("z",),
    "imu": ("x", "y", "z", "gyro_x", "gyro_y", "gyro_z"),
    "all": ("front", "rear", "z", "pitch_rate"),
}
_AXLE_NOISE, _BODY_NOISE, _GYRO_NOISE = 0.003, 0.015, 0.001  # rms at 200 Hz: an ADXL355, and a phone


@dataclass(frozen=True)
class RoadBridge:
    """A beam on pinned supports, with its road and its traffic."""

    spans: tuple[float, ...]
    stiffness: float  # EI at 15 C
    line_mass: float
    damping: float  # ratio, in every mode
    softening: float  # share of EI lost for each degree C
    speed: float
    lorries: float  # an hour, both ways
    roughness: float = CLASS_A  # displacement PSD at 0.1 cycles/m
    surface: int = 1  # a seed: another is a resurfaced road
    speed_scatter: float = 0.12  # from pass to pass, as a share
    continuous: bool = True  # over its piers; if not, each span has its own modes and joints
    bow: float = 0.0  # curvature in 1/m, for each degree by which the sun warms its top
    frost: float = 0.0  # share of frequency gained when it is frozen through

    @property
    def length(self) -> float:
        return float(sum(self.spans))


class Axle(NamedTuple):
    arm: float  # ahead of the centre of mass
    mass: float
    spring: float
    damper: float
    tyre: float
    friction: float


@dataclass(frozen=True)
class RoadVehicle:
    """A half-car."""

    mass: float
    inertia: float
    front: Axle
    rear: Axle
    tracks: tuple[float, float] = (1.72, 1.76)  # between the wheels, front and rear
    radius: float = 0.35

    @property
    def wheelbase(self) -> float:
        return self.front.arm - self.rear.arm

    def _row(self, heading: float, cargo: float, pressure: float = 1.0) -> list[float]:
        front, rear = (axle._replace(tyre=axle.tyre * pressure) for axle in (self.front, self.rear))
        return [self.mass * cargo, self.inertia * cargo, heading, _TYRE_DAMPING, _REBOUND, *front, *rear]


class RoadPasses(NamedTuple):
    crossings: list[Crossing]  # deck times are wrong by about 1.5 m, and speeds by about 1%, as by GPS
    temperatures: Floats  # of the air, about 2 C from the deck's
    days: NDArray[np.int_]  # counted from FIRST_DAY, as each record's start is


CONCRETE = RoadBridge((25.0,), 4.87e10, 18_358, 0.02, 3.6e-3, speed=14.0, lorries=240)  # 4.1 Hz
STEEL = RoadBridge((40.0,), 5.6e10, 8_000, 0.012, 1.5e-3, speed=16.0, lorries=120, surface=2)  # 2.6 Hz
VIADUCT = RoadBridge(
    (55.0, 80.0, 55.0), 2.9e11, 14_000, 0.01, 2.5e-3, 20.0, lorries=300, surface=3
)  # 1.55 Hz
EMBANKMENT = RoadBridge((30.0,), 1e15, 1e9, 0.05, 0.0, speed=15.0, lorries=200, surface=4)  # nothing moves
SHORT = RoadBridge(
    (16.0,), 1.1e10, 9_500, 0.03, 3e-3, 17.0, lorries=10, surface=5, bow=1e-5, frost=0.05
)  # 6.6 Hz
CREEK = replace(SHORT, spans=(12.0, 12.0, 12.0), stiffness=5.5e9, surface=6, continuous=False)  # 8.3 Hz

# With this roughness and this rumble, a phone is about as loud, and as hard to repeat, as in real cars.
WORN, NOISY = 100e-6, 0.02

CAR = RoadVehicle(
    1_400, 2_300, Axle(1.15, 85, 5.5e4, 4.2e3, 4.4e5, 60), Axle(-1.55, 75, 4.8e4, 3.4e3, 4.4e5, 50),
    tracks=(1.55, 1.53), radius=0.31,
)  # fmt: skip
VAN = RoadVehicle(2_600, 6_500, Axle(1.6, 130, 1.3e5, 8e3, 8e5, 120), Axle(-2.06, 170, 1.5e5, 7e3, 9e5, 160))
BUS = RoadVehicle(
    13_000, 1.3e5, Axle(3.7, 650, 3.2e5, 2.2e4, 1.9e6, 500), Axle(-2.2, 1_200, 6.5e5, 3.6e4, 3.6e6, 700),
    tracks=(2.08, 1.84), radius=0.48,
)  # fmt: skip
LORRY = RoadVehicle(
    22_000, 1.2e5, Axle(3.2, 750, 6e5, 1.5e4, 1.9e6, 1_500), Axle(-1.8, 1_800, 2.6e6, 3e4, 6e6, 4_000)
)


@lru_cache(maxsize=32)
def modes(bridge: RoadBridge, loss: float = 0.0, span: int | None = None) -> tuple[Floats, Floats]:
    """The true frequencies in Hz at 15 C, and the shapes (points, modes). The rest is as in `passes`."""
    span = int(np.argmax(bridge.spans)) if span is None else span
    beam = bridge.stiffness, bridge.line_mass, _HIGHEST_MODE
    if bridge.continuous:
        return beam_modes(bridge.spans, *beam, loss=loss, span=span)
    along, hertz, shapes = np.linspace(0, 1, SHAPE_POINTS), [], []
    for number, (start, end) in enumerate(pairwise(np.cumsum([0, *bridge.spans]))):
        own = beam_modes((end - start,), *beam, loss=loss * (number == span))
        hertz += own[0].tolist()
        shapes += [np.interp(along * bridge.length, start + along * (end - start), one) for one in own[1].T]
    return np.sort(hertz), np.transpose(shapes)[:, np.argsort(hertz)]


def _dead_level(bridge: RoadBridge, loss: float = 0.0, span: int | None = None) -> Floats:
    """Under its own weight, as the sum of its modes."""
    hertz, shapes = modes(bridge, loss, span)
    return shapes @ (-_GRAVITY * bridge.line_mass * bridge.length * shapes.mean(0) / (2 * np.pi * hertz) ** 2)


def passes(
    bridge: RoadBridge,
    vehicle: RoadVehicle,
    count: int,
    seed: int,
    *,
    sensors: Sensors = "phone",
    fs: float = 100.0,
    loss: float = 0.0,
    span: int | None = None,
    sag: float = 1.0,
    settlement: float = 0.0,
    support: int = 1,
    heave: float = 0.0,
    joint: float = 0.0,
    rumble: float = 0.0,
    temperature: tuple[float, float] = (0.0, 30.0),
    speed_shift: float = 0.0,
    a_day: int = 4,
    first_day: int = 0,
    reverse: bool = False,
    name: str = "",
) -> RoadPasses:
    """Simulate `count` crossings, `a_day` on each day from `first_day`.

    sensors: "axles" (front, rear); "phone" on the dashboard (z, pitch_rate); its "accelerometer" alone (z);
        "all" of these; or "imu", the phone's six channels with gravity, mounted anew for each seed.
    loss: the share of stiffness lost over the middle tenth of `span`, from 0; by default, of the longest.
    sag: the share of the sag under its own weight, which that loss adds, that shows in the road.
    settlement: metres by which `support` has sunk, from 0. An abutment takes the road with it.
    heave: metres by which the road either side has risen, as in frost; negative as its fill settles.
    rumble: m/s^2 a root hertz, that a phone feels and no other pass repeats.
    joint: metres by which the first joint has deepened.
    temperature: each day draws its own from this range, in degrees C.
    speed_shift: -0.1 drives 10% slower than the bridge's usual speed.
    reverse: cross from the far end, in the other lane. The direction is "forward" or "reverse".
    name: of the vehicle, for `Crossing.vehicle`.
    """
    if sensors not in _CHANNELS:
        raise ValueError(f"sensors must be one of {', '.join(_CHANNELS)}, not {sensors!r}")
    if not (0 <= loss < 1 and speed_shift > -1 and count > 0 and a_day > 0):
        raise ValueError("need 0 <= loss < 1, speed_shift > -1, and a positive count and a_day")
    if not (0 <= (span or 0) < len(bridge.spans) and 0 <= support <= len(bridge.spans)):
        raise ValueError(f"the bridge has {len(bridge.spans)} span(s); count span and support from 0")
    from scipy.signal import resample_poly
    from scipy.spatial.transform import Rotation

    rng, length = np.random.default_rng(seed), bridge.length
    substeps = ceil(_LEAST_STEPS / check_rate(fs))
    dt = 1 / (fs * substeps)
    frequencies, shapes = modes(bridge, loss, span)
    shapes = np.ascontiguousarray(shapes[::-1] if reverse else shapes)
    grid = np.arange(len(_surface(bridge, vehicle.tracks[0], reverse))) * _ALONG - _RUN_UP
    along = length - grid if reverse else grid
    sagged = sag * (_dead_level(bridge, loss, span) - _dead_level(bridge))
    level = _level(bridge, along, settlement, support, heave, joint)
    level += np.interp(along, np.linspace(0, length, len(sagged)), sagged)
    bowed = bridge.bow * SpanLayout.of(bridge.spans, bridge.continuous).on(length).bowed(along)
    extra = np.random.default_rng([seed, 1])  # so that the sun and the rumble leave all else as it is
    days = np.arange(count) // a_day
    air, cargo, pressure = (
        rng.uniform(*limits, days[-1] + 1)[days] for limits in (temperature, (0.92, 1.08), (0.95, 1.05))
    )
    mount = Rotation.from_quat(rng.standard_normal(4)).as_matrix()
    channels = _CHANNELS[sensors]
    unit = joint_unit([ANGULAR_RATE if c.startswith(("gyro", "pitch")) else ACCELERATION for c in channels])

    crossings = []
    for index, day in enumerate(days.tolist()):
        t, x = _progress(
            bridge.speed * (1 + speed_shift) * rng.lognormal(0, bridge.speed_scatter), length, dt, rng
        )
        sun = extra.uniform(0, 1) * np.interp(air[index], (0, 30), _SUN)
        own = _under_wheels(bridge, vehicle, reverse, x, grid, level + sun * bowed, rng)
        others = _traffic(bridge, t, grid, _surface(bridge, vehicle.tracks[0], reverse), rng)
        convoy = [(vehicle._row(1, cargo[index], pressure[index]), x, own), *others]
        rows, places, roads = map(np.array, zip(*convoy, strict=True))
        hum = np.sin(2 * np.pi * 3.3 * x) + rng.standard_normal(len(x)) * np.sqrt(1e-3 / dt)
        inside = air[index] + 2 * rng.standard_normal()
        frozen = np.interp(inside, _FREEZING, (bridge.frost, 0))
        warmed = np.sqrt(1 - bridge.softening * (inside - 15)) + frozen
        engine, omega = np.outer([0.03 * vehicle.mass, 0, 0], hum), 2 * np.pi * frequencies * warmed
        beam = shapes, shapes[0], omega, _euler_step(omega, bridge.damping, dt), length
        felt = drive(rows, places, roads, engine, dt, *beam)
        felt[2] += felt[3] * vehicle.front.arm / 2  # at the dashboard
        felt[2] += rumble / np.sqrt(2 * dt) * extra.standard_normal(len(x))
        felt[3] = np.cumsum(felt[3]) * dt
        first, stop = np.searchsorted(x[::substeps], [-APPROACH, length + APPROACH])
        data = _sensed(resample_poly(felt, 1, substeps, axis=1)[:, first:stop], fs, sensors, mount, rng)
        start = FIRST_DAY + timedelta(first_day + day, hours=10 * (index % a_day) / a_day)
        ends = np.array([0, length])
        on, off = np.interp(ends + rng.normal(0, 1.5) + rng.normal(0, 0.3, 2), x, t) - first / fs
        speed = length / np.ptp(np.interp(ends, x, t)) * rng.normal(1, 0.01)
        record = Record(data, fs, channels, unit, start)
        direction = "reverse" if reverse else "forward"
        crossings.append(Crossing(record, (on, off), length, float(speed), None, direction, name))
    return RoadPasses(crossings, air, first_day + days)


def _euler_step(omega: Floats, damping: float, dt: float) -> Floats:
    """Symplectic: the speed advances first, and carries the deflection."""
    speed = np.array([-dt * omega**2, 1 - 2 * damping * omega * dt])
    return np.array([[[1], [0]] + dt * speed, speed])


@lru_cache(maxsize=8)
def _surface(bridge: RoadBridge, track: float, reverse: bool) -> Floats:
    """The mean height under an axle's two tyres, (along, across), on an isotropic ISO 8608 surface."""
    from scipy.fft import ifft, irfft, next_fast_len

    points = 2 * next_fast_len(ceil((bridge.length / 2 + _RUN_UP) / _ALONG), True)
    along, across = np.fft.rfftfreq(points, _ALONG)[1:, None], np.fft.fftfreq(_LINES, _ACROSS)
    squared = along**2 + across**2
    share = squared**-1.5 / (squared**-1.5).sum(1, keepdims=True)
    power = bridge.roughness * (0.1 / along) ** 2 * (along > 1 / _LONGEST_WAVE) * share / (points * _ALONG)
    tyres = np.exp(-2 * (np.pi * _CONTACT) ** 2 * squared) * np.cos(np.pi * across * track)
    draws = np.random.default_rng([bridge.surface, reverse]).standard_normal((*share.shape, 2)) @ [1, 1j]
    waves = np.pad(np.sqrt(power) / 2 * tyres * draws, [(1, 0), (0, 0)])
    return irfft(ifft(waves, norm="forward"), points, axis=0, norm="forward")


def _level(
    bridge: RoadBridge, x: Floats, settlement: float, support: int, heave: float, joint: float
) -> Floats:
    """What the whole width of the road shares: the joints, a settlement and a heave."""
    supports = np.cumsum([0, *bridge.spans])
    places = supports[[0, -1]] if bridge.continuous else supports
    depths = np.linspace(*_JOINT_DEPTHS, len(places)) + joint * (places == 0)
    joints = np.exp(-0.5 * ((x[:, None] - places) / _JOINT_WIDTH) ** 2) @ depths
    risen = heave * np.clip(np.maximum(-x, x - bridge.length) / _FILL, 0, 1)
    return risen - joints - settlement * np.interp(x, supports, np.arange(len(supports)) == support)


def _progress(speed: float, length: float, dt: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The time and the front axle's place at each step."""
    start, end = 10 - _RUN_UP, length + APPROACH + 5
    t = np.arange(0, 1.1 * (end - start) / speed, dt)
    surge = 0.02 * np.sin(2 * np.pi * (t / rng.uniform(12, 30) + rng.random()))
    x = start + np.cumsum(1 + surge) * speed * dt
    return t[x < end], x[x < end]


def _under_wheels(
    bridge: RoadBridge,
    vehicle: RoadVehicle,
    reverse: bool,
    x: Floats,
    grid: Floats,
    level: Floats,
    rng: np.random.Generator,
) -> list[Floats]:
    """The height under each axle, along one weaving path."""
    across = rng.normal(0, 0.2) + 0.12 * np.sin(2 * np.pi * (grid / rng.uniform(120, 300) + rng.random()))
    line, share = np.divmod(across / _ACROSS, 1)
    along, left, heights = np.arange(len(grid)), line.astype(int), []
    for track, at in zip(vehicle.tracks, (x, x - vehicle.wheelbase), strict=True):
        surface = _surface(bridge, track, reverse)  # periodic across, so a negative index is right
        path = (1 - share) * surface[along, left] + share * surface[along, left + 1]
        wheels = _RUN_OUT * np.exp(2j * np.pi * rng.random(2)).sum()
        run_out = abs(wheels) * np.sin(at / vehicle.radius + np.angle(wheels))
        heights.append(np.interp(at, grid, path + _CAMBER * across + level) + run_out)
    return heights


def _traffic(
    bridge: RoadBridge, t: Floats, grid: Floats, surface: Floats, rng: np.random.Generator
) -> Iterator[tuple[list[float], Floats, list[Floats]]]:
    """Each other vehicle's row, places and road heights. None keeps its distance."""
    for vehicle, hourly in (LORRY, bridge.lorries), (CAR, _CARS_A_LORRY * bridge.lorries):
        for arrival in rng.uniform(0, t[-1], rng.poisson(hourly * t[-1] / 3600)):
            heading, line = rng.choice([-1, 1]), surface[:, rng.integers(_LINES)]
            x = bridge.length / 2 + heading * bridge.speed * rng.uniform(0.8, 1.2) * (t - arrival)
            heights = [np.interp(at, grid, line) for at in (x, x - heading * vehicle.wheelbase)]
            yield vehicle._row(heading, rng.uniform(0.5, 1.4)), x, heights


def _sensed(felt: Floats, fs: float, sensors: Sensors, mount: Floats, rng: np.random.Generator) -> Floats:
    """`felt` holds both axles, the dashboard, and the nose-up rate."""

    def noisy(signals: Floats, rms: float | list[float]) -> Floats:
        return signals + np.reshape(rms, (-1, 1)) * np.sqrt(fs / 200) * rng.standard_normal(signals.shape)

    if sensors != "imu":
        rows = [_CHANNELS["all"].index(name) for name in _CHANNELS[sensors]]
        return noisy(felt, [_AXLE_NOISE, _AXLE_NOISE, _BODY_NOISE, _GYRO_NOISE])[rows].astype(np.float32)
    mounted = as_mounted(felt[2], felt[3], fs, mount, rng)
    return noisy(mounted, [_BODY_NOISE] * 3 + [_GYRO_NOISE] * 3).astype(np.float32)


def as_mounted(up: Floats, pitch: Floats, fs: float, mount: Floats, rng: np.random.Generator) -> Floats:
    """A phone's three forces, with gravity, and its three rates, turned by the matrix `mount`."""
    from scipy.ndimage import gaussian_filter1d

    # A half-car neither rolls nor sways: noise of the usual size and band stands for both.
    others = gaussian_filter1d(rng.standard_normal((4, len(up))), fs / 25)
    others /= others.std(1, keepdims=True)
    forces = [*(0.3 * up.std() * others[:2]), up + _GRAVITY]
    return np.vstack(
        [mount @ forces, mount @ [0.7 * pitch.std() * others[2], -pitch, 0.3 * pitch.std() * others[3]]]
    )
