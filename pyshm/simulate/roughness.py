"""The roughness of a road along one line, as ISO 8608 describes it."""

import numpy as np

from pyshm.record import Floats

CLASS_A = 16e-6  # m^3, the displacement PSD at 0.1 cycles/m in the middle of that class


def road_profile(roughness: float, extent: float, kept: Floats, rng: np.random.Generator) -> Floats:
    """Heights over `extent` metres. `kept[n]` is the share that is kept of the wave that fits n times."""
    per_metre = np.maximum(np.arange(len(kept)), 1) / extent
    amplitude = kept * np.sqrt(2 * roughness / extent) * 0.1 / per_metre
    phase = (2 * np.pi * rng.random(len(kept))).astype(np.float32)
    return np.fft.irfft(amplitude / 2 * (np.cos(phase) + 1j * np.sin(phase)), norm="forward")
