"""Feature settings that follow from the passes at hand."""

import math
from collections.abc import Sequence

import numpy as np

from pyshm.model.features import BandFeatures
from pyshm.model.sensor import Sensor
from pyshm.signal.resampling import PASSBAND

RECIPES = ("default", "paper")
KERNELS = ("linear", "poly", "rbf", "sigmoid")

BANDS = 450  # about 1.5% wide: lightly damped modes move by little more than that
OVERLAP = 0.6  # Hann windows then waste little of a pass; more costs time and gains nothing
USABLE_BAND = PASSBAND  # of the rate: above it, anti-alias filters differ, ours included

_SHORTEST_FRAME = 16
_LONGEST_FRAME = 32768
_STRAY_LENGTH = 4  # times shorter or longer than the median: a cut-off file, or an uncut drive


def usual_lengths(lengths: Sequence[int]) -> tuple[int, int]:
    """The shortest and longest pass, strays aside, so that one bad file does not choose the settings."""
    median = sorted(lengths)[len(lengths) // 2]
    usual = [length for length in lengths if median / _STRAY_LENGTH <= length <= median * _STRAY_LENGTH]
    return min(usual), max(usual)


def default_features(
    sensor: Sensor,
    shortest: int,
    fmin: float = 0.0,
    fmax: float | None = None,
    *,
    frames: int | None = None,
    filters: int | None = None,
    overlap: float | None = None,
    spacing: str = "mel",
) -> BandFeatures:
    """Band levels for passes of `shortest` samples or so, which `frames` frames fit end to end."""
    overlap = OVERLAP if overlap is None else overlap
    if not 0 <= overlap < 1 or (frames is not None and frames < 1):
        raise ValueError("overlap must be at least 0 and under 1, and frames at least 1")
    if frames is None:
        # Longer frames resolve modes better, but one 1 kHz channel has to stream in 32 KiB.
        affordable = max(1024, 1.1 * sensor.fs) * min(len(sensor.used), 2)
        room = min(shortest / 2, affordable)
    else:
        room = shortest / frames
    frame = 1 << int(math.log2(np.clip(room, _SHORTEST_FRAME, _LONGEST_FRAME)))
    return BandFeatures(
        sensor,
        frame,
        hop=math.ceil(frame * (1 - overlap)),
        bands=BANDS if filters is None else filters,
        fmin=fmin,
        fmax=USABLE_BAND * sensor.fs if fmax is None else fmax,
        spacing=spacing,
        pair=len(sensor.used) == 2,
        min_samples=max(frame, shortest // 2),
    )
