"""How weather and chance move a healthy bridge's log frequencies.

The weather index is the first principal direction, started from an even change of stiffness and
allowed to bend. Scatter about it is part the bridge's own, and part each record's uncertainty.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyshm.model.monitor_results import Flags, Floats
from pyshm.model.monitor_sections import NO_CURVE, Curve
from pyshm.monitoring.curves import fit_curve, interpolate, place_knots

_ROUNDS = 6
_ROUNDS_BEFORE_LOCAL = 3
_FIT_DOUBT = 4.0  # the error of a curve lasts as long as the weather does, so it weighs more than scatter
_FROST_SLOPE = 0.07
_LEAST_CORRELATION = 0.6
_BENDS_BELOW = 0.7  # of the way from coldest to warmest
_OUTLIER = 3.0**2
_LEAST_VARIANCE = 1e-5**2  # of log frequency; float32 frequencies resolve little better


@dataclass(frozen=True)
class Weather:
    index: Floats  # of each baseline record
    index_variance: Floats
    residuals: Floats  # (records, modes)
    precision: Floats  # of each residual; 0 where it is missing, and low for an outlier
    centres: Floats
    noise_gains: Floats
    correlation: Floats
    curve: Curve  # each mode against the index
    thermal: Curve = NO_CURVE  # the index against temperature


@dataclass
class _Scatter:
    """A variance of `steady + local + gain * noise` in each column, where `local` varies by knot."""

    steady: Floats
    gain: Floats
    local: Floats

    @classmethod
    def halved(cls, residuals: Floats, noise: Floats, knots: Floats) -> "_Scatter":
        """Shares the mean square evenly between the two parts."""
        half = np.nanmean(residuals**2) / 2 + _LEAST_VARIANCE
        typical = np.nanmedian(noise, axis=0)
        gain = np.divide(half, typical, out=np.zeros_like(typical), where=typical > 0)
        return cls(np.full(len(gain), half), gain, np.zeros((len(knots), len(gain))))

    def refit(self, squares: Floats, freedom: Floats, noise: Floats, extra: Floats) -> None:
        """`freedom` is the share of its variance that each residual keeps after the fit; 0 if missing."""
        for _ in range(5):
            variance = self.steady + self.gain * noise + extra
            capped = np.minimum(squares / variance, _OUTLIER * freedom)
            for part, basis in ((self.steady, 1 / variance), (self.gain, noise / variance)):
                # One made-up row that agrees keeps a small baseline from driving either part to zero.
                agreeing = basis.mean(axis=0) + 1e-300
                part *= ((basis * capped).sum(axis=0) + agreeing) / ((basis * freedom).sum(axis=0) + agreeing)
            np.maximum(self.steady, _LEAST_VARIANCE, out=self.steady)

    def find_local(self, knots: Floats, x: Floats, squares: Floats, noise: Floats) -> None:
        """Adds variance where neighbours scatter too much, as where two modes meet in a frost."""
        count = min(len(x), max(5, len(x) // 30))
        near = np.argpartition(abs(x - knots[:, np.newaxis]), count - 1, axis=1)[:, :count]
        capped = np.minimum(squares / (self.steady + self.gain * noise), _OUTLIER)
        excessive = capped[near].mean(axis=1) > 1 + 3.5 * np.sqrt(2 / count)
        self.local = np.where(excessive, 2 * squares[near].mean(axis=1), 0)


def fit_weather(logs: Floats, noise: Floats, temperatures: Floats) -> Weather:
    """`logs` is (records, modes) with NaN where missing, and `noise` the variance of each value."""
    seen = np.isfinite(logs)
    centres = np.nanmedian(logs, axis=0)
    for _ in range(2):
        index = np.nanmedian(logs - centres, axis=1)
        centres = np.nanmedian(logs - index[:, np.newaxis], axis=0)
    centres = centres.astype(np.float32).astype(np.float64)
    index = np.nanmean(logs - centres, axis=1)
    noise = np.where(seen, noise, np.nanmedian(noise, axis=0))
    if logs.shape[1] == 1:
        ends = np.array([-1.0, 1.0])
        curve = Curve(ends, ends[:, np.newaxis], np.full((2, 1), _LEAST_VARIANCE))
        nothing = np.zeros_like(logs)
        weather = Weather(index, noise[:, 0], nothing, nothing, centres, np.ones(1), np.eye(1), curve)
    else:
        weather = _fit_modes(logs, centres, noise, index)
    known = np.isfinite(temperatures)
    if not known.any():
        return weather
    thermal = _fit_thermal(temperatures[known], weather.index[known], weather.index_variance[known])
    return replace(weather, thermal=thermal)


def _fit_modes(logs: Floats, centres: Floats, noise: Floats, index: Floats) -> Weather:
    changes = logs - centres
    seen = np.isfinite(changes)
    knots = place_knots(index)
    scatter = _Scatter.halved(changes - index[:, np.newaxis], noise, knots)
    even = not _shows_weather(changes)
    changes, trust = np.nan_to_num(changes), seen.astype(np.float64)
    for round_ in range(_ROUNDS):
        local = interpolate(knots, scatter.local, index)
        precision = seen / (scatter.steady + scatter.gain * noise + local)
        knots = place_knots(index)
        uneven = fit_curve(
            knots,
            index,
            changes - index[:, np.newaxis],
            trust * precision,
            None if even else _bendable(-knots),
        )
        means = uneven.means + knots[:, np.newaxis]

        segment = np.clip(np.searchsorted(knots, index) - 1, 0, len(knots) - 2)
        slopes = (np.diff(means, axis=0) / np.diff(knots)[:, np.newaxis])[segment]
        residuals = changes - means[segment] - slopes * (index - knots[segment])[:, np.newaxis]
        blur = 1 / (precision * slopes**2).sum(axis=1, keepdims=True)
        step = blur * (precision * slopes * residuals).sum(axis=1, keepdims=True)
        residuals = seen * (residuals - slopes * step)
        index = index + step[:, 0]

        leverage = np.minimum(precision * interpolate(knots, uneven.variances, index), 0.5)
        freedom = seen * (1 - blur * precision * slopes**2) * (1 - leverage)
        scatter.refit(residuals**2, freedom, noise, local)
        scatter.local = np.zeros_like(means)
        if round_ >= _ROUNDS_BEFORE_LOCAL:
            scatter.find_local(knots, index, residuals**2, noise)
        trust = _OUTLIER / np.maximum(
            residuals**2 / (scatter.steady + scatter.gain * noise + local), _OUTLIER
        )
    doubt = _FIT_DOUBT * uneven.variances + _unseen_frost(knots, index)
    curve = Curve(knots, means, scatter.steady + scatter.local + doubt)
    correlation = _correlation(residuals * np.sqrt(precision * trust), slopes * np.sqrt(precision * blur))
    return Weather(index, blur[:, 0], residuals, precision * trust, centres, scatter.gain, correlation, curve)


def _bendable(warmth: Floats) -> Flags:
    """Noise in the weather feigns a bend at the warm end, which would then be carried into warmer weather."""
    return np.asarray(warmth < warmth.min() + _BENDS_BELOW * np.ptp(warmth))


def _shows_weather(changes: Floats) -> bool:
    """Unless modes move together, the principal direction is just the noisiest mode, which must stay."""
    correlations = pd.DataFrame(changes).corr("spearman").fillna(0).to_numpy()
    strongest = (correlations - np.eye(len(correlations))).max(axis=1)
    return bool(np.median(strongest) > _LEAST_CORRELATION)


def _unseen_frost(knots: Floats, index: Floats) -> Floats:
    """Where cold records are sparse, freezing may bend the curve between them unseen."""
    gaps = np.sort(abs(index - knots[:, np.newaxis]), axis=1)[:, 3]
    coldness = np.clip(2 * (knots - knots[0]) / np.ptp(knots) - 1, 0, 1)
    return np.asarray((_FROST_SLOPE * coldness * gaps)[:, np.newaxis] ** 2)


def _correlation(standard: Floats, removed: Floats) -> Floats:
    """What modes share beyond the weather and beyond chance. Removing the index correlates them too."""
    excess = (standard.T @ standard + removed.T @ removed) / len(standard)
    correlation = np.sign(excess) * np.clip(abs(excess) - 2 / np.sqrt(len(standard)), 0, 1)
    np.fill_diagonal(correlation, 0)
    shrink = 0.9 / max(0.9, -np.linalg.eigvalsh(correlation)[0])
    return np.asarray(np.eye(len(excess)) + shrink * correlation)


def _fit_thermal(temperatures: Floats, index: Floats, blur: Floats) -> Curve:
    knots = place_knots(temperatures)
    y, blur = index[:, np.newaxis], blur[:, np.newaxis]
    no_noise, trust = np.zeros_like(y), np.ones_like(y)
    scatter = _Scatter.halved(y - y.mean(), no_noise, knots)
    for round_ in range(_ROUNDS):
        extra = blur + interpolate(knots, scatter.local, temperatures)
        precision = 1 / (scatter.steady + extra)
        curve = fit_curve(knots, temperatures, y, trust * precision, _bendable(knots))
        squares = (y - interpolate(knots, curve.means, temperatures)) ** 2
        freedom = 1 - np.minimum(precision * interpolate(knots, curve.variances, temperatures), 0.5)
        scatter.refit(squares, freedom, no_noise, extra)
        if round_ >= _ROUNDS_BEFORE_LOCAL:
            scatter.find_local(knots, temperatures, squares, no_noise)
        trust = _OUTLIER / np.maximum(squares / (scatter.steady + extra), _OUTLIER)
    return Curve(knots, curve.means, scatter.steady + scatter.local + _FIT_DOUBT * curve.variances)
