"""Estimates that a few wild values do not upset."""

from statistics import NormalDist

import numpy as np

from pyshm.record import Floats


def robust_deviation(residuals: Floats, share: float = 0.5) -> Floats:
    """The standard deviation of normal residuals along the first axis, from the smallest `share` of them.

    Values that are not finite are left out, and a column with no others gives NaN.
    """
    sizes = np.sort(np.where(np.isfinite(residuals), abs(residuals), np.nan), axis=0)  # NaN comes last
    last = np.maximum(np.isfinite(sizes).sum(axis=0, keepdims=True) - 1, 0)
    whole, part = np.divmod(share * last, 1)
    low, high = (np.take_along_axis(sizes, np.minimum(whole.astype(int) + step, last), 0) for step in (0, 1))
    return (low + part * (high - low))[0] / NormalDist().inv_cdf((1 + share) / 2)


def student_weights(squares: Floats, degrees: float, dimensions: int = 1) -> Floats:
    """What each residual counts for in a fit with Student's t tails, from its standardised square."""
    return (degrees + dimensions) / (degrees + squares)


def weighted_median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)])
