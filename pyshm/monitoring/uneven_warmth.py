"""What sun on one span does: it changes the shapes in proportion, and the frequencies with the square.

So the shapes show a difference in temperature long before the frequencies do, and a lasting one need
not be taken for damage.
"""

from typing import NamedTuple

import numpy as np

from pyshm.model.monitor_results import Floats

_FEWEST_MODES = 3  # with fewer, excusing one direction would excuse every change
_FAIR_BASELINE = 60


class UnevenWarmth(NamedTuple):
    bends: Floats  # of each log frequency, for a squared standard deviation along the axis
    bend_errors: Floats
    shape_means: Floats
    shape_axis: Floats  # the first principal direction of the shapes, one standard deviation long


def fit_uneven_warmth(shapes: Floats, residuals: Floats, precision: Floats) -> UnevenWarmth:
    """The bends are zero unless the baseline shows them."""
    count, modes, channels = shapes.shape
    nothing = UnevenWarmth(*np.zeros((2, modes)), *np.zeros((2, modes, channels)))
    if modes < _FEWEST_MODES or channels < 2:
        return nothing
    means = np.nanmedian(shapes, axis=0).astype(np.float64)
    changes = np.nan_to_num(shapes - means).reshape(count, -1)
    lengths = np.linalg.norm(changes, axis=1, keepdims=True) + 1e-12
    tamed = changes * np.minimum(1, 3 * np.median(lengths) / lengths)
    spreads, axes = np.linalg.svd(tamed / np.sqrt(count), full_matrices=False)[1:]
    spread, axis = spreads[0] + 1e-12, axes[0]
    squares = np.minimum((changes @ axis / spread) ** 2, 16) - 1
    information = squares**2 @ precision + 1e-300
    bends = squares @ (precision * residuals) / information
    shown = bends**2 @ information > modes + 2 * np.sqrt(2 * modes)
    # A small baseline must not excuse more than a fair one would.
    errors = (information * max(1, _FAIR_BASELINE / count)) ** -0.5
    return UnevenWarmth(
        np.clip(shown * bends, -1, 1), np.minimum(errors, 1), means, spread * axis.reshape(modes, channels)
    )
