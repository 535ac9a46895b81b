"""Which way is up for a vehicle's accelerometers, however they are mounted."""

import re
from math import hypot

import numpy as np
from numpy.typing import NDArray

from pyshm.readers.units import GRAVITY
from pyshm.record import ACCELERATION, Channels, Floats, Record, Signal, as_signal, choose_channels

_AXES = 3
_STEADY = 5.0  # a mean this many times the vibration is gravity, where the unit is not known
_GRAVITY_SHARE = 0.72  # over cos 45 degrees, so that one axis of a sensor at most has this much
_VERTICAL_NAME = re.compile(r"vert|(?<![a-y])z(?![a-z])|^(a|g|acc|accel)z", re.IGNORECASE)


def upwards(axes: Floats, unit: float | None) -> tuple[Floats, float]:
    """A unit vector among one sensor's axes, and the factor that turns the signal along it into m/s^2.

    Gravity gives both. `unit` is in m/s^2, if it is known. Where gravity was filtered out, a lone axis points
    up. Of several, the direction that vibrates most is the vertical, but nothing tells its sign, so the
    factor is NaN.
    """
    mean = axes.sum(1) / axes.shape[1]
    vibration, size = axes - mean[:, None], hypot(*mean.tolist())
    if size > (GRAVITY / 2 / unit if unit else _STEADY * np.median(abs(vibration))):  # not a bend's pull
        return mean / size, GRAVITY / size
    axis = np.linalg.eigh(vibration @ vibration.T.astype(float))[1][:, -1]
    scale = unit or 1.0 if len(axes) == 1 else np.nan
    return (axis * np.sign(axis[abs(axis).argmax()])).astype(np.float32), scale


def find_axles(first: Signal, channels: Channels | None = None) -> tuple[int, ...]:
    """The indices of `channels`, or else of the axles in `first`: the vertical of each three-axis sensor."""
    record = _as_record(first)
    if channels is not None:
        return choose_channels(record.channels, channels)
    candidates, gravity = _accelerometers(record)
    if len(candidates) >= _AXES:
        names = [record.channels[index] for index in candidates]
        candidates = candidates[_verticals(record.data[candidates], names, gravity)]
    return tuple(candidates.tolist())


def find_triaxial(first: Signal) -> tuple[tuple[int, ...], ...]:
    """The channels of each sensor, if they come in threes that each feel all of gravity. Otherwise none."""
    candidates, gravity = _accelerometers(record := _as_record(first))
    if len(candidates) % _AXES:
        return ()
    sensors = candidates.reshape(-1, _AXES)
    felt = np.linalg.norm(record.data.mean(axis=1)[sensors], axis=1)
    return tuple(map(tuple, sensors.tolist())) if felt.min() > _GRAVITY_SHARE * max(*felt, gravity) else ()


def _as_record(signal: Signal) -> Record:
    return signal if isinstance(signal, Record) else Record(np.atleast_2d(as_signal(signal)), fs=1)


def _accelerometers(record: Record) -> tuple[NDArray[np.intp], float]:
    """Their channels, and the least that gravity can read: of all units, g makes it the smallest number."""
    known = [index for index, unit in enumerate(record.units) if unit == ACCELERATION]
    return (np.array(known), GRAVITY) if known else (np.arange(len(record.data)), 1.0)


def _verticals(data: Floats, names: list[str], gravity: float) -> NDArray[np.intp]:
    """By where gravity shows, else by name, else by strength; all of them if they are not in threes."""
    offset = np.abs(data.mean(axis=1))
    weighted = offset > _GRAVITY_SHARE * max(offset.max(), gravity)
    named = np.array([bool(_VERTICAL_NAME.search(name)) for name in names])
    for found in (weighted, named):
        if found.any() and not found.all():
            return np.flatnonzero(found)
    if len(data) % _AXES or named.all():
        return np.arange(len(data))
    return data.std(axis=1).reshape(-1, _AXES).argmax(axis=1) + np.arange(0, len(data), _AXES)
