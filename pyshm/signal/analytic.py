"""Instantaneous amplitude, phase and frequency, from the analytic signal."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from pyshm._native import vmd as native
from pyshm.arrays import Signal, as_signal, check_rate, check_same_rate
from pyshm.errors import RecordError


@dataclass(frozen=True, eq=False)
class Instantaneous:
    """Three arrays shaped like the signal. The analytic signal is `amplitude * exp(1j * phase)`."""

    amplitude: NDArray[Any]
    phase: NDArray[Any]
    """In radians, unwrapped."""
    frequency: NDArray[Any]
    """In Hz: the phase's central difference, one-sided at the ends."""


def instantaneous(x: Signal, fs: float) -> Instantaneous:
    """Amplitude, phase and frequency at each sample, by the Hilbert transform along the last axis.

    They have a meaning for narrow-band signals, such as the modes of `vmd`. float32 stays float32.
    """
    fs = check_rate(fs)
    return Instantaneous(*native.instantaneous(as_transformable(x, fs), fs))


def as_transformable(x: Signal, fs: float) -> NDArray[Any]:
    """`x` as an array that the Fourier transforms accept."""
    check_same_rate(x, fs)
    signal = as_signal(x)
    if not 2 <= signal.shape[-1] <= native.MAX_SAMPLES:
        raise RecordError(f"a signal needs 2 to {native.MAX_SAMPLES:,} samples; got shape {signal.shape}")
    return signal
