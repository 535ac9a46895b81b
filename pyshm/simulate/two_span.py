"""Trucks crossing the temperature paper's two-span bridge, in any weather.

    healthy = crossings(Bridge(), 400, seed=0)
    cracked = crossings(Bridge([scenario(3, 0.9)]), 20, seed=1)

A record is vertical acceleration in m/s^2, of shape (sensors, samples), at `FS` Hz.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm.simulate._truck import step_crossing
from pyshm.simulate.roughness import CLASS_A, road_profile
from pyshm.simulate.two_span_bridge import ELEMENT, SENSORS, SPANS, Bridge, Damage, SlabModes, scenario

__all__ = [
    "FS",
    "SENSORS",
    "SPANS",
    "Bridge",
    "Crossings",
    "Damage",
    "crossings",
    "moving_load",
    "scenario",
    "traffic",
]

FS = 400.0

_SUBSTEPS = 20
_FILTER_REACH = 10  # samples, on each side, of the anti-alias filter
_RAYLEIGH = (0.1654, 5.4333e-6)  # the paper's damping, only 0.11% at the first mode
_DAMPING = 0.015  # of a concrete bridge in service
_SUSPENSION_DAMPING = 0.1
_ROAD_STEP, _ROAD_POINTS = 0.02, 8192
_SPEEDS = (8.0, 14.0)
_GRADIENT_SCATTER = 2.5  # degrees between the two halves of the bridge


class Crossings(NamedTuple):
    """Records, with the temperature (degrees C) and the truck's speed (m/s) of each."""

    records: list[NDArray[np.float64]]
    temperatures: NDArray[np.float64]
    speeds: NDArray[np.float64]


def moving_load(
    bridge: Bridge, temperature: float = 20.0, speed: float = 10.0, tonnes: float = 30.0
) -> NDArray[np.float64]:
    """The paper's record: a constant force from entry to exit, with no noise and little damping."""
    if not speed > 0:
        raise ValueError(f"speed must be above 0 m/s, not {speed}")
    modes = bridge.modes(temperature)
    omega = 2 * np.pi * modes.frequencies
    damping = _RAYLEIGH[0] / (2 * omega) + _RAYLEIGH[1] * omega / 2
    samples = round(bridge.length / speed * FS)
    return _respond(modes, damping, np.zeros(_ROAD_POINTS), speed, 1e3 * tonnes, 0.0, samples)


def crossings(
    bridge: Bridge,
    count: int,
    seed: int,
    temperature: tuple[float, float] = (-15.0, 40.0),
    *,
    temperatures: ArrayLike | None = None,
    gradient: float = 0.0,
) -> Crossings:
    """`count` records of one sprung truck each, entering at time 0, with 2 to 5% sensor noise.

    Temperatures are drawn evenly from the range `temperature`, unless `temperatures` gives one a
    record. `gradient` makes the left half lastingly warmer than the right, in degrees. A record
    lasts twice as long as the slowest truck takes: 2,000 samples on the paper's bridge.
    """
    rng = np.random.default_rng(seed)
    weather = _temperatures(rng, count, temperature, temperatures)
    speeds = rng.uniform(*_SPEEDS, count)
    records = []
    for degrees, speed in zip(weather, speeds, strict=True):
        clean = _truck(bridge, _modes_in_weather(bridge, degrees, gradient, rng), speed, rng)
        records.append(_with_noise(clean, clean[:, : 2 * clean.shape[1] // 5], rng))
    return Crossings(records, weather, speeds)


def traffic(
    bridge: Bridge,
    count: int,
    seed: int,
    temperature: tuple[float, float] = (-15.0, 40.0),
    *,
    temperatures: ArrayLike | None = None,
    seconds: float = 60.0,
    headway: float = 1.0,
) -> Crossings:
    """`count` records of continuous traffic: trucks at random, `headway` seconds apart on average.

    The trucks' responses add, so one truck does not feel another. `speeds` holds mean speeds.
    """
    rng = np.random.default_rng(seed)
    weather = _temperatures(rng, count, temperature, temperatures)
    samples, run_up = round(seconds * FS), _crossing_samples(bridge)
    trucks = max(1, round((samples + run_up) / FS / headway))
    speeds = rng.uniform(*_SPEEDS, (count, trucks))
    records = []
    for degrees, record_speeds in zip(weather, speeds, strict=True):
        modes = _modes_in_weather(bridge, degrees, 0.0, rng)
        total = np.zeros((len(bridge.sensors), samples + 2 * run_up))
        for speed in record_speeds:
            entry = rng.integers(samples + run_up)
            total[:, entry : entry + run_up] += _truck(bridge, modes, speed, rng)
        clean = total[:, run_up:-run_up]
        records.append(_with_noise(clean, clean, rng))
    return Crossings(records, weather, speeds.mean(axis=1))


def _temperatures(
    rng: np.random.Generator, count: int, limits: tuple[float, float], given: ArrayLike | None
) -> NDArray[np.float64]:
    if given is None:
        return rng.uniform(*limits, count)
    if np.shape(given) != (count,):
        raise ValueError(f"temperatures must hold one value for each of the {count} records")
    return np.array(given, dtype=np.float64)


def _modes_in_weather(
    bridge: Bridge, temperature: float, gradient: float, rng: np.random.Generator
) -> SlabModes:
    """Rubber bearings stiffen below freezing: fiftyfold at -15 degrees."""
    bearing = 1 + 49 * max(0.0, -temperature) / 15
    return bridge.modes(temperature, rng.normal(gradient, _GRADIENT_SCATTER), bearing)


def _crossing_samples(bridge: Bridge) -> int:
    return round(2 * bridge.length / _SPEEDS[0] * FS)


def _truck(bridge: Bridge, modes: SlabModes, speed: float, rng: np.random.Generator) -> NDArray[np.float64]:
    per_metre = np.fft.rfftfreq(_ROAD_POINTS, _ROAD_STEP)  # waves from 0.2 to 20 m long are kept
    road = road_profile(CLASS_A, _ROAD_POINTS * _ROAD_STEP, 1.0 * (per_metre > 0.05) * (per_metre < 5), rng)
    mass, bounce = rng.uniform(10e3, 40e3), 2 * np.pi * rng.uniform(1.5, 3.5)
    damping = np.full(len(modes.frequencies), _DAMPING)
    return _respond(modes, damping, road, speed, mass, bounce, _crossing_samples(bridge))


def _with_noise(
    clean: NDArray[np.float64], loaded: NDArray[np.float64], rng: np.random.Generator
) -> NDArray[np.float64]:
    level = rng.uniform(0.02, 0.05) * loaded.std(axis=1, keepdims=True)
    return clean + level * rng.standard_normal(clean.shape)


def _respond(
    modes: SlabModes,
    damping: NDArray[np.float64],
    road: NDArray,
    speed: float,
    mass: float,
    bounce: float,
    samples: int,
) -> NDArray[np.float64]:
    dt = 1 / (FS * _SUBSTEPS)
    omega = 2 / dt * np.sin(np.pi * modes.frequencies * dt)  # the integrator warps this back
    fine = np.empty((len(omega), (samples + _FILTER_REACH) * _SUBSTEPS), dtype=np.float32)
    step_crossing(
        omega,
        damping,
        modes.deck,
        speed * dt / ELEMENT,
        road,
        speed * dt / _ROAD_STEP,
        mass,
        bounce,
        _SUSPENSION_DAMPING,
        dt,
        fine,
    )
    return modes.sensors @ _decimate(fine, samples)


def _decimate(fine: NDArray[np.float32], samples: int) -> NDArray[np.float32]:
    """The anti-alias filter as one matrix product, which is much faster than `resample_poly`."""
    blocks = (_filter_blocks() @ fine.reshape(-1, _SUBSTEPS).T).reshape(2 * _FILTER_REACH + 1, len(fine), -1)
    coarse = np.zeros((len(fine), samples), dtype=np.float32)
    for lead, block in enumerate(blocks, -_FILTER_REACH):
        first = max(0, -lead)
        coarse[:, first:] += block[:, first + lead : samples + lead]
    return coarse


@cache
def _filter_blocks() -> NDArray[np.float32]:
    """A Kaiser-windowed low-pass at half of `FS`, with one row for each sample that it reaches."""
    time = np.arange(-_FILTER_REACH * _SUBSTEPS, _FILTER_REACH * _SUBSTEPS + 1) / _SUBSTEPS
    taps = np.sinc(time) * np.kaiser(len(time), 5.0)
    taps = np.pad(taps / taps.sum(), (0, _SUBSTEPS - 1))
    return taps.reshape(-1, _SUBSTEPS).astype(np.float32)
