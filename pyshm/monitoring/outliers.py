"""Finds the rows of a baseline whose modes were misidentified, so that they do not shape the model."""

import numpy as np

from pyshm.monitoring.weather import even_weather, interpolate, weather_of
from pyshm.record import Flags, Floats
from pyshm.results import Measurements
from pyshm.signal.robust import robust_deviation

# Set by trial on a year of a long-span bridge, and checked on simulated frosts.
_MOST_OUTLIERS = 0.03  # of the rows, at either end of the weather
_BEYOND_THE_REST = 0.5  # of the range that the other rows cover
_DEVIATIONS = 6.0  # standard ones
_UNSURE = 20  # rows, at which that doubles: so few tell their scatter poorly
_LEAST_OUTLIER = 0.01  # in log frequency; nearer, a value may be weather that is seldom seen
_LEAST_OUTLIER_DEGREES = 30.0
_FROST = 0.01  # of the weather index


def outlying_values(measured: Measurements) -> Flags:
    """(records, modes): those far off the weather model of the rest. Every row must hold a frequency."""
    logs = np.log(measured.frequencies, dtype=np.float64)
    centres, index = even_weather(logs)
    steps = np.ma.masked_equal(np.diff(np.ma.sort(np.ma.masked_invalid(logs), axis=0), axis=0), 0)
    least = max(_LEAST_OUTLIER, 2 * float(steps.min(axis=0).filled(0).max()))  # in a coarsely rounded table
    stray = _far_outside(index, 4 * least)[:, np.newaxis] & np.isfinite(logs)
    # Frost moves modes apart, but lowers none. So until the curve is known, only other rows are suspect.
    frosty = (index > _FROST) & ~(logs < centres).any(axis=1)
    suspect = stray | (_far_off(logs - centres - index[:, np.newaxis], least) & ~frosty[:, np.newaxis])
    kept = np.asarray(~suspect.any(axis=1))
    if logs.shape[1] == 1 or np.isfinite(logs[kept]).sum(axis=0).min() < _UNSURE // 2:
        return stray
    weather = weather_of(measured.rows(kept))
    knots, means, variances = weather.curve
    for _ in range(2):  # by medians, which one wrong mode cannot drag along the curve
        index += np.nanmedian(logs - weather.centres - interpolate(knots, means, index), axis=1)
        index = np.clip(index, knots[0], knots[-1])
    off = logs - weather.centres - interpolate(knots, means, index)
    local = frosty[:, np.newaxis] * _DEVIATIONS * np.sqrt(interpolate(knots, variances, index))
    return stray | _far_off(off - np.nanmedian(off, axis=1, keepdims=True), np.maximum(least, local))


def _far_off(residuals: Floats, least: float | Floats) -> Flags:
    off = abs(residuals) * (1 + (residuals.shape[1] == 2))  # the median of two moves half way with either
    usual = np.nan_to_num(robust_deviation(off))
    return np.asarray(off > np.maximum(_DEVIATIONS * (1 + _UNSURE / len(off)) * usual, least))


def plausible_temperatures(temperatures: Floats) -> Floats:
    """With NaN for what a failing thermometer gives, such as 85 or -127."""
    known, cleaned = np.isfinite(temperatures), temperatures.copy()
    if known.any():
        cleaned[np.flatnonzero(known)[_far_outside(temperatures[known], _LEAST_OUTLIER_DEGREES)]] = np.nan
    return cleaned


def _far_outside(values: Floats, least: float) -> Flags:
    spared = min(int(np.ceil(_MOST_OUTLIERS * len(values))), (len(values) - 1) // 2)
    low, high = np.sort(values)[[spared, -1 - spared]]
    margin = max(_BEYOND_THE_REST * (high - low), least)
    return np.asarray((values < low - margin) | (values > high + margin))
