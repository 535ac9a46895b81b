"""Which channels of a pass to use."""

import re
from collections.abc import Sequence

import numpy as np

from pyshm.arrays import Signal, as_signal
from pyshm.record import ACCELERATION, Record

Channels = str | int | Sequence[str | int]

_AXES = 3
_GRAVITY_SHARE = 0.72  # over cos 45 degrees, so that one axis of a sensor at most has this much
_VERTICAL_NAME = re.compile(r"vert|(?<![a-y])z(?![a-z])|^(a|g|acc|accel)z", re.IGNORECASE)


def choose_channels(first: Signal, channels: Channels | None = None) -> tuple[int, ...]:
    """The indices of `channels`, or else of the axles in `first`: the vertical of each three-axis sensor."""
    data = np.atleast_2d(as_signal(first))
    record = first if isinstance(first, Record) else Record(data, fs=1)
    if channels is not None:
        wanted = [channels] if isinstance(channels, (str, int, np.integer)) else channels
        used = tuple(_index(record.channels, channel) for channel in wanted)
        if not used or len(set(used)) < len(used):
            raise ValueError(f"channels must list each channel to use once, not {channels!r}")
        return used
    accelerometers = [index for index, unit in enumerate(record.units) if unit == ACCELERATION]
    candidates = np.array(accelerometers or range(len(data)))
    if len(candidates) >= _AXES:
        names = [record.channels[index] for index in candidates]
        # Of the units that accelerations come in, g makes gravity the smallest number.
        candidates = candidates[_vertical(data[candidates], names, gravity=9.81 if accelerometers else 1)]
    return tuple(candidates.tolist())


def _vertical(data: np.ndarray, names: list[str], gravity: float) -> np.ndarray:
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


def _index(names: tuple[str, ...], channel: str | int) -> int:
    if isinstance(channel, str):
        folded = [name.casefold() for name in names]
        if folded.count(channel.casefold()) == 1:
            return folded.index(channel.casefold())
    elif -len(names) <= channel < len(names):
        return int(channel) % len(names)
    raise ValueError(f"there is no channel {channel!r}; give one of {list(names)}, or its index from 0")
