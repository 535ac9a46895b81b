"""Axle accelerations of a vehicle that crosses a continuous beam."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.simulate._convoy import drive
from pyshm.simulate.beam import beam_modes
from pyshm.simulate.roughness import road_profile
from pyshm.simulate.sites import Site, Vehicle

_RUN_UP = 0.4  # bridge lengths, in which the vehicle and the ambient vibration settle
_MAX_APPROACH = 0.3
_SURFACE_POINTS = 1 << 15  # over three bridge lengths, with the bridge in the middle
_DECK_SEED = 1
_AMBIENT_POSITION = 3 / 11  # of the length: at a node of none of the low modes


class Passes(NamedTuple):
    records: list[NDArray[np.float32]]  # each (2, samples): front and rear axle, in m/s^2
    speeds: NDArray[np.float64]
    temperatures: NDArray[np.float64]


def passes(
    site: Site,
    count: int,
    seed: int,
    *,
    added_mass: float = 0.0,
    loss: float = 0.0,
    speed_shift: float = 0.0,
    temperature: tuple[float, float] = (20.0, 20.0),
    wander: float = 0.3,
    approach: float = 0.0,
) -> Passes:
    """Simulate `count` passes, each cut to the time when both axles are on the bridge.

    added_mass: kg hung at every midspan.
    loss: the share of stiffness lost over the middle tenth of the first span.
    speed_shift: -0.1 drives 10% slower than the site's mean speed.
    temperature: each pass draws its own from this range, in degrees C.
    wander: the share of the surface that differs from pass to pass, as the wheels take another line.
    approach: bridge lengths of road to keep before and after, at most 0.3.
    """
    if not (0 <= loss < 1 and 0 <= wander <= 1 and 0 <= approach <= _MAX_APPROACH and added_mass >= 0):
        raise ValueError(
            f"need added_mass >= 0, 0 <= loss < 1, 0 <= wander <= 1 and 0 <= approach <= {_MAX_APPROACH}"
        )
    if not 0 < site.vehicle.wheelbase < sum(site.spans) / 2:
        raise ValueError("the wheelbase must be under half the length of the bridge")
    rng = np.random.default_rng(seed)
    speeds = site.speed * (1 + speed_shift) + site.speed_sd * rng.standard_normal(count)
    if not (speeds > 0).all():
        raise ValueError(
            "a pass drew a speed of zero or less: raise speed_shift or lower the site's speed_sd"
        )
    temperatures = rng.uniform(*temperature, count)
    frequencies, shapes = modes(site, added_mass, loss)
    deck = np.sqrt(1 - wander**2) * _surface(site, np.random.default_rng(_DECK_SEED))

    records = []
    for speed, degrees in zip(speeds, temperatures, strict=True):
        surface = deck + wander * _surface(site, rng)
        warmed = frequencies * np.sqrt(1 - site.softening * (degrees - 20))
        records.append(_cross(site, speed, approach, surface, warmed, shapes, rng))
    return Passes(records, speeds, temperatures)


def _surface(site: Site, rng: np.random.Generator) -> NDArray:
    """Heights with the ISO 8608 spectrum, less what the tyre smooths out and the longest waves."""
    extent = 3 * sum(site.spans)
    waves = np.arange(_SURFACE_POINTS // 2 + 1)
    kept = np.where(waves > 6, np.exp(-((waves / extent * site.vehicle.contact_length) ** 2)), 0)
    return road_profile(site.roughness, extent, kept, rng)


def _cross(
    site: Site,
    speed: float,
    approach: float,
    surface: NDArray,
    frequencies: NDArray,
    shapes: NDArray,
    rng: np.random.Generator,
) -> NDArray[np.float32]:
    length, vehicle = sum(site.spans), site.vehicle
    dt = 1 / (site.fs * site.substeps)
    stride, start = speed * dt, -_RUN_UP * length
    first = int(np.ceil((vehicle.wheelbase - approach * length - start) / stride))
    steps = int(((1 + approach) * length - start) / stride) + 1

    # The motor adds white noise and three harmonics of a shaft that turns 12 times in a wheelbase.
    motor, ambient = _white_noise(rng, steps)
    turn = np.arange(steps, dtype=np.float32) * np.float32(2 * np.pi * 12 * stride / vehicle.wheelbase)
    for order in (1, 2, 3):
        motor += np.sin(order * turn + rng.uniform(0, 2 * np.pi)) / order
    shaking = np.array([np.zeros(steps), motor * vehicle.motor_force, ambient * site.ambient_force])

    places, along = start + stride * np.arange(steps), np.linspace(-length, 2 * length, len(surface))
    road = np.interp([[places, places - vehicle.wheelbase]], along, surface)
    omega, shaken = 2 * np.pi * frequencies, shapes[int(_AMBIENT_POSITION * len(shapes))]
    beam = shapes, shaken, omega, _exact_step(omega, site.damping, dt), length
    felt = drive(np.array([_as_car(vehicle)], float), places[None], road, shaking, dt, *beam)
    with np.errstate(over="ignore"):
        record = felt[:2, first :: site.substeps].astype(np.float32)
    if not np.isfinite(record).all():
        raise ValueError("the time step is too long for this vehicle's tyres: raise the site's substeps")
    return record + np.float32(site.noise) * _white_noise(rng, record.shape[1])


def _as_car(vehicle: Vehicle) -> list[float]:
    """With linear dampers, and no friction."""
    body = vehicle.body_mass, vehicle.pitch_inertia, 1, vehicle.tyre_damping / vehicle.tyre_stiffness, 0
    axle = vehicle.axle_mass, vehicle.suspension_stiffness, vehicle.suspension_damping, vehicle.tyre_stiffness
    return [*body, vehicle.wheelbase / 2, *axle, 0, -vehicle.wheelbase / 2, *axle, 0]


def _exact_step(omega: NDArray, damping: float, dt: float) -> NDArray:
    """Under a held force. The highest modes take too few steps to a cycle for anything less."""
    damped, decay = omega * np.sqrt(1 - damping**2), np.exp(-damping * omega * dt)
    sine, cosine = decay * np.sin(damped * dt) / damped, decay * np.cos(damped * dt)
    drag = damping * omega * sine
    return np.array([[cosine + drag, sine], [-(omega**2) * sine, cosine - drag]])


def _white_noise(rng: np.random.Generator, count: int) -> NDArray[np.float32]:
    """Two rows of unit variance. A sum of four uniform draws is near enough Gaussian, and cheaper."""
    draws = rng.bit_generator.random_raw(2 * count).view(np.int16).reshape(4, 2, count)
    return draws.sum(axis=0, dtype=np.float32) * np.float32(np.sqrt(3) / 2**16)


@lru_cache(maxsize=32)
def modes(site: Site, added_mass: float = 0.0, loss: float = 0.0) -> tuple[NDArray, NDArray]:
    """Frequencies in Hz, and mass-normalised shapes (points, modes), up to 0.8 of Nyquist.

    `added_mass` hangs at every midspan; the share `loss` of EI goes from the middle tenth of the first span.
    """
    return beam_modes(
        site.spans, site.stiffness, site.line_mass, 0.4 * site.fs, loss=loss, added_mass=added_mass
    )
