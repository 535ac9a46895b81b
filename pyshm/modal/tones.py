"""Tells a machine's tone from a mode, however it wanders: its amplitude is steady, and a mode's is not."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyshm.modal.settings import SSI
from pyshm.record import Flags, Floats
from pyshm.signal.peaks import amplitude_kurtosis


def is_steady(spectrum: NDArray[np.complexfloating], count: int, frequency: float, damping: float) -> bool:
    """Whether a pole that seems undamped has a tone's amplitude, in the spectrum of `count` samples."""
    size = 2 * (len(spectrum) - 1)
    centre = round(frequency * size)
    lines = spectrum[max(centre - SSI.tone_bins, 0) : centre + SSI.tone_bins + 1]
    suspect = abs(damping) < 2 * SSI.least_damping and frequency * count > SSI.tone_cycles
    return amplitude_kurtosis(lines, count / size) < (
        SSI.suspect_kurtosis if suspect else SSI.steady_kurtosis
    )


def find_tones(records: Sequence[Floats], frequencies: Floats, damping: Floats, shapes: Floats) -> Flags:
    """Which of these peaks, in cycles a sample, are tones in the (channels, samples) records.

    A tone that wanders seems damped, so this reads a wider band than `is_steady`, and many records.

    The kurtosis of the amplitude is 1 for a tone, 2 for a mode under steady load, and more under traffic. A
    mode comes near 2 only in a record that lasts many of its time constants.
    """
    cycles = frequencies * np.median([record.shape[1] for record in records])
    tones = cycles > SSI.tone_cycles
    if not tones.any():
        return tones
    peaks, found = list(zip(frequencies[tones], shapes[tones], strict=True)), []
    for record in records[: SSI.tone_records]:
        spectrum = np.fft.rfft(record)
        found.append([_kurtosis(spectrum, frequency * record.shape[1], shape) for frequency, shape in peaks])
    constants = 2 * np.pi * np.nan_to_num(damping) * cycles
    limit = 1 + SSI.tone_share * constants / (constants + SSI.tone_constants)
    limit -= 1 / np.sqrt(len(found) * constants + 1) / 2  # what chance takes off a mode's
    tones[tones.copy()] = np.median(found, axis=0) < limit[tones]
    return tones


def _kurtosis(spectrum: NDArray[np.complexfloating], centre: float, shape: Floats) -> float:
    """Of the amplitude around the bin `centre`."""
    distance = abs(np.arange(spectrum.shape[1]) / centre - 1) / SSI.tone_band
    band, flanks = (spectrum[:, bins].astype(complex) for bins in (distance < 1, abs(distance - 2.5) <= 1.5))
    if not band.size:
        return np.inf
    # The shape's minimum-variance filter mutes the neighbours and the noise.
    noise = (flanks @ flanks.conj().T).real
    noise += np.eye(len(noise)) * (SSI.loading * noise.diagonal().mean() + 1e-200)
    return amplitude_kurtosis(np.linalg.solve(noise / noise.trace(), shape) @ band)
