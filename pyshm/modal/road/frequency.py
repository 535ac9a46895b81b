"""A mode's frequency in each pass, with its variance."""

from typing import NamedTuple

import numpy as np

from pyshm.modal.road.shapes import Resonance, Response
from pyshm.modal.road.spectra import HERTZ, LOG_HERTZ, STEP
from pyshm.record import Floats
from pyshm.signal.peaks import vertex_offset
from pyshm.signal.robust import student_weights, weighted_median

CLEAR = 20.0  # times the road's power: a pass that shows a mode clearly

# Set by trial on simulated bridges; `tools.evaluate.road` checks them. Frequencies are logarithms.
_CHANCE = 3.0  # times the road's power: the peak that noise reaches in the band that is searched
_AUDIBLE = 6.0  # and the peak that is as likely to be noise as not
_BAND = 0.12, 0.3  # the least and most either side of the mode in which a pass's peak is expected
_FAR = 0.45, 1.35  # times its usual frequency, where a mode that has left is sought
_FAR_POWER = 2.0  # times stronger that a peak there must be
_MISFIT = 0.5  # of a pass's misfit, which counts as noise
_TRAFFIC = 0.01  # the scatter of even the clearest passes, since other vehicles ride on the mode
_TAILS = 3.0  # the degrees of freedom of a pass's error
_ITERATIONS = 12


class Peaks(NamedTuple):
    values: Floats  # log Hz
    variances: Floats  # infinite for a pass that shows nothing


def peaks(response: Response, mode: Resonance, reach: float) -> Peaks:
    """Each pass's own peak. It is expected within `reach` of the mode, in log frequency."""
    first, stop = np.searchsorted(HERTZ, HERTZ[mode.column] * np.array(_FAR))
    far = abs(LOG_HERTZ[first:stop] - LOG_HERTZ[mode.column]) > np.clip(reach, *_BAND)
    highest = first + (response.level[:, first:stop] - np.log(_FAR_POWER) * far).argmax(1)
    rows, inner = np.arange(len(highest)), np.clip(highest, first + 1, stop - 2)
    below, top, above = (response.level[rows, inner + side].astype(float) for side in (-1, 0, 1))
    between = vertex_offset(below, top, above)
    # The Cramer-Rao bound for a tone under this shape. A lorry on the deck makes the tone unsteady.
    power = response.power[rows, inner].astype(float)
    seen = (power > _AUDIBLE * (1 + far[inner - first])) & (top >= np.maximum(below, above))
    ratio = np.maximum(power - _CHANCE, 1) / (1 + _MISFIT * response.misfit[rows, inner])
    information = 2 * ratio * (2 * np.pi * HERTZ[inner] * response.times * mode.spread) ** 2
    return Peaks(LOG_HERTZ[inner] + STEP * between, np.where(seen, 1 / information + _TRAFFIC**2, np.inf))


def robust_mean(found: Peaks) -> tuple[float, float]:
    """The centre of Student's t, and its error. Some passes must show a peak."""
    values, weights = found.values, 1 / found.variances
    centre, scale = weighted_median(values, weights), 1.0
    for _ in range(_ITERATIONS):
        squares = (values - centre) ** 2 * weights
        trust = student_weights(squares / scale, _TAILS)
        scale = max(np.average(trust * squares, weights=weights), 0.5)
        centre = float(np.average(values, weights=trust * weights))
    return centre, float(np.sqrt(scale * (_TAILS + 3) / (_TAILS + 1) / weights.sum()))
