"""Finds a dead, stuck, clipped or non-finite channel, by the C core's own rules."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyshm._native.spectral import screen_channel
from pyshm.arrays import Signal, as_signal
from pyshm.errors import RecordError
from pyshm.record import Record


def screen(x: Signal, channels: Iterable[int] | None = None, names: Sequence[str] | None = None) -> None:
    """Raise a RecordError that names the first faulty one of `channels`, which default to all."""
    data = np.atleast_2d(as_signal(x, np.float32))
    if isinstance(x, Record) and x.named:
        names = x.channels
    for index in range(len(data)) if channels is None else channels:
        try:
            screen_channel(data[index])
        except RecordError as error:
            where = f" on channel {names[index] if names else index}" if len(data) > 1 else ""
            raise RecordError(f"{error}{where}; check the sensor, its wiring and its range") from None
