"""Where a spectrum's peak lies between its lines, and how steady the vibration behind it is."""

import numpy as np
from numpy.typing import NDArray

from pyshm.record import Floats


def vertex_offset(below: Floats, top: Floats, above: Floats) -> Floats:
    """How many lines above `top` the parabola through three neighbouring levels has its peak."""
    return np.clip((above - below) / 2 / np.maximum(2 * top - below - above, 1e-9), -0.5, 0.5)


def amplitude_kurtosis(lines: NDArray[np.complexfloating], unpadded: float = 1.0) -> float:
    """Of the signal in these neighbouring lines: 1 for a tone, and 2 for a mode under steady load.

    `unpadded` is the share of the transform that the record filled.
    """
    power = abs(np.fft.ifft(lines, 2 * len(lines))[: int(2 * len(lines) * unpadded)]) ** 2
    return float(((power / (power.mean() + 1e-300)) ** 2).mean())
