"""Fits the detector. Each fit then calibrates and tries itself on baseline records that it has not seen."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pyshm._native.history import RULED_OUT
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.monitor_model import MonitorModel
from pyshm.model.monitor_sections import DetectorHead, TrialHead, pack_detector, pack_trial
from pyshm.monitoring.temperature_gradient import fit_gradient, fit_latent_reading
from pyshm.monitoring.weather import WeatherFit, weather_of
from pyshm.record import Flags, Floats, Indices
from pyshm.results import Measurements
from pyshm.signal.robust import robust_deviation

# Set by trial on simulated two-span bridges, and checked on real ones by `tools.evaluate.monitor`.
FEWEST_RECORDS = 15
_FEWEST_VALUES = 8  # of one mode, or of temperature
_FOLDS = 10
_MANY_RECORDS = 1000  # from which half as many folds leave each fit enough
_PATIENCE = 20  # records
_WARM_MARGIN = 0.15  # of the baseline's range; cold gets almost none, since freezing comes suddenly
_RANKS_SUFFICE = 99  # records, for a rank to reach the 1% level
_TAIL_RANK = 4  # from the top of the held-out scores: where the fitted tail starts
_LEAST_TAIL_SCALE = 0.3  # about that of a normal score past its top 1%
_REPEAT_CHANCE = 1e-3  # of a run of equal rows that is taken for a stuck feed
# The CUSUMs, in standard deviations: no alarm in 10,000 healthy records.
_LEAST_ALLOWANCE, _LEAST_SLOW_ALLOWANCE = 0.9, 0.2
_THRESHOLD, _THRESHOLD_PER_DEGREE = 9.0, 1 / 3  # more degrees of freedom wander further by chance
_FIT_ERROR, _SLOW_FIT_ERROR = 6, 2  # a fit to n records leaves this many n-ths of the variance as lasting
_BIAS_RECORDS = 1000  # a fit to n rows of a biased tracker is off by this many n-ths, up to one
_OUTLIER_CHANCE, _LASTING_CHANCE = 1e-4, 1e-3  # of a record that is capped; of a CUSUM past the allowance
_SLOW_LASTING_CHANCE, _SLOW_ALARM_CHANCE = 1e-2, 1e-5  # the latter of a healthy CUSUM past the threshold
_USUAL_SHARE = 0.98  # of healthy records, each of which must leave the evidence low
_BLOCKS, _BLOCK_LENGTHS = 20, (10, 100)  # of records, whose means show how much averaging is worth
# The trial: a fall counts as confirmed if this share of the folds raise the alarm within so many records.
_CONFIRMING, _TRIAL_RECORDS = 0.8, 20
_TRIED_FALLS = np.geomspace(1e-4, 0.3, 127)


class _Limits(NamedTuple):
    scores: Floats = np.array([0.0, 1.0])
    log_p_values: Floats = np.zeros(2)
    allowance: float = 1.0
    threshold: float = 1.0
    slow_allowance: float = 0.0
    slow_threshold: float = 0.0


class _DetectorFit:
    """What some records teach of the weather, ready to be stored under any limits."""

    def __init__(self, baseline: Measurements, temperatures: Floats) -> None:
        noise = (baseline.uncertainty / baseline.frequencies.astype(np.float64)) ** 2
        self.weather = weather = weather_of(baseline, temperatures)
        self._channels, self._temperatures = baseline.shapes.shape[2], temperatures[np.isfinite(temperatures)]
        limits = np.nanquantile(noise, 0.9, axis=0) + 1e-20 if self._channels else np.ones(len(noise.T))
        uneven = fit_gradient(baseline.shapes, weather.residuals, weather.precision)
        self.reading = fit_latent_reading(baseline.shapes, uneven.shape_means, weather)
        self._tables = weather.centres, weather.noise_gains, limits, weather.correlation, *uneven

    def sections(
        self, limits: _Limits, longest_repeat: int, by_mode: Floats | None = None
    ) -> dict[str, bytes]:
        """`by_mode` has two rows: the smallest confirmed falls, and the scatter."""
        weather, modes = self.weather, len(self.weather.centres)
        by_mode = np.zeros((2, modes)) if by_mode is None else by_mode
        cold, warm = _judged_range(-weather.index)
        head = DetectorHead(
            modes,
            self._channels,
            len(weather.curve.knots),
            len(weather.thermal.knots),
            len(limits.scores),
            _PATIENCE,
            limits.allowance,
            limits.threshold,
            -warm,
            -cold,
            weather.index.mean(),
            weather.index.var(ddof=1) + 1e-10,
            *(_judged_range(self._temperatures) if len(self._temperatures) else (0.0, 0.0)),
        )
        curves = *weather.curve, *weather.thermal, limits.scores, limits.log_p_values
        trial = TrialHead(
            longest_repeat,
            limits.slow_allowance,
            limits.slow_threshold,
            _stated_fall(by_mode[0]),
            *self.reading[:3],
        )
        return {
            "DETE": pack_detector(head, *self._tables, *curves),
            "DET2": pack_trial(trial, by_mode, self.reading.weights, weather.curve.knots, weather.loadings),
        }

    def model(self, limits: _Limits) -> MonitorModel:
        """It takes any run of equal rows, since a trial repeats the rows of a small fold."""
        return MonitorModel(
            ModelFile.pack(ModelKind.MONITOR, self.sections(limits, len(self.weather.index) * 100))
        )


def fit_detector(
    baseline: Measurements, temperatures: Floats, biased: bool
) -> tuple[dict[str, bytes], WeatherFit]:
    """The sections DETE and DET2, from usable rows in order of time. Temperatures are NaN where unknown.

    A tracker that misidentifies modes in runs is `biased`: it also errs slightly for weeks on end.
    """
    count, modes = baseline.frequencies.shape
    # Runs of neighbours are held out together, since they share their weather.
    parts = _FOLDS if count < _MANY_RECORDS else _FOLDS // 2
    numbers = np.arange(count) // max(1, count // (4 * _FOLDS)) % parts
    folds = [
        (held, _DetectorFit(baseline.rows(~held), temperatures[~held]))
        for held in numbers == np.arange(parts)[:, np.newaxis]
        if np.isfinite(baseline.frequencies[~held]).sum(axis=0).min() >= _FEWEST_VALUES // 2
    ]
    scores, residuals = np.full(count, np.nan), np.full((count, modes), np.nan)
    innovation = np.full((count, modes + 1), np.nan)
    for held, fit in folds:
        result = fit.model(_Limits()).judge(baseline.rows(held), temperatures[held])
        scores[held], residuals[held], innovation[held] = result.score, result.residuals, result.innovation
    judged = np.isfinite(innovation).all(axis=1)
    if judged.sum() < _FEWEST_VALUES:
        raise ValueError("too few baseline records hold enough of the modes; give more, or fewer modes")

    whole, innovation = _DetectorFit(baseline, temperatures), innovation[judged]
    free_modes = modes - 1 - int(whole.weather.latent.any() and not whole.reading.gain)
    degrees = max(1, free_modes + int(np.isfinite(temperatures).any()))
    orders = [np.arange(len(innovation)), *[np.argsort(whole.weather.index[judged])] * (modes > 1)]
    # What the thermometer adds to the slow CUSUM is all within its allowed error.
    slow_allowance, slow_threshold = (
        _slow_limits(innovation[:, :modes], free_modes, orders)
        if modes > 1
        else _slow_limits(innovation, 1, orders)
    )
    slow = slow_allowance + biased * min(_BIAS_RECORDS / count, 1), slow_threshold
    limits = _Limits(*_tail(scores[judged]), *_alarm_limits(innovation, degrees, orders), *slow)
    falls = [
        _confirmed_falls(fit.model(limits), baseline, temperatures, held & judged)
        for held, fit in folds
        if (held & judged).any()
    ]
    by_mode = np.array(
        [np.quantile(falls, _CONFIRMING, axis=0, method="inverted_cdf"), robust_deviation(residuals)]
    )
    return whole.sections(limits, _longest_repeat(baseline.frequencies), by_mode), whole.weather


def check_enough(usable: int, refusals: Collection[str] = (), fewest: int = FEWEST_RECORDS) -> None:
    """`refusals` has the reason for each record that was left out, which at most half may be."""
    if refusals and usable < max(fewest, len(refusals)):
        ((reason, times),) = Counter(refusals).most_common(1)
        raise ValueError(
            f"too few baseline records are usable; most often ({times} of {usable + len(refusals)}): {reason}"
        )
    if usable < fewest:
        raise ValueError(
            f"the baseline has {usable} records; give at least {fewest}, or cut long ones into windows"
        )


def check_baseline(baseline: Measurements, temperatures: Floats) -> None:
    if (count := len(temperatures)) < FEWEST_RECORDS:
        raise ValueError(f"the baseline has {count} usable records; give at least {FEWEST_RECORDS}")
    for mode, values in enumerate(np.isfinite(baseline.frequencies).sum(axis=0)):
        if values < _FEWEST_VALUES:
            raise ValueError(f"the baseline has only {values} values of mode {mode}; leave that column out")
    if 0 < (known := np.isfinite(temperatures).sum()) < _FEWEST_VALUES:
        raise ValueError(f"only {known} baseline records have a temperature; give {_FEWEST_VALUES}, or none")


def _confirmed_falls(
    model: MonitorModel, baseline: Measurements, temperatures: Floats, held: Flags
) -> Floats:
    """For each mode, the least fall of it alone that raises the alarm; infinite if none does."""
    rows = np.resize(np.flatnonzero(held), _TRIAL_RECORDS)

    def confirms(mode: int, fall: float) -> bool:
        frequencies = baseline.frequencies[rows]
        frequencies[:, mode] *= 1 - fall
        lowered = Measurements(
            frequencies, baseline.uncertainty[rows], baseline.shapes[rows], ("",) * len(rows)
        )
        return bool(model.judge(lowered, temperatures[rows]).alarm[-1])

    places = [
        bisect_left(_TRIED_FALLS, True, key=partial(confirms, mode)) for mode in range(len(model.frequencies))
    ]
    return np.append(_TRIED_FALLS, np.inf)[places]


def _stated_fall(falls: Floats) -> float:
    """That of the least sensitive mode. One noisy mode does not void what half of them or more rule out."""
    fine = falls[falls <= RULED_OUT]
    return float((fine if 2 * len(fine) >= len(falls) else falls).max())


def _longest_repeat(frequencies: Floats) -> int:
    """A coarsely rounded table repeats its rows by chance."""
    equal = (np.diff(np.nan_to_num(frequencies), axis=0) == 0).all(axis=1)
    return int(np.log(_REPEAT_CHANCE) / np.log(np.clip(equal.mean(), 1e-9, 1 - 1e-6)))


def _judged_range(temperatures: Floats) -> tuple[float, float]:
    low, high = float(temperatures.min()), float(temperatures.max())
    gap = 2 * (high - low) / len(temperatures) + 1e-6
    return low - gap, high + max(gap, _WARM_MARGIN * (high - low))


def _tail(scores: Floats) -> tuple[Floats, Floats]:
    """Conformal p-values. An exponential tail of uncertain scale steadies the highest ranks and goes beyond
    them. Where ranks reach the 1% level, it never makes a record look rarer than its rank does."""
    falling, count = np.sort(scores)[::-1], len(scores)
    top = min(count - 1, max(8, count // 20))
    excess = falling[:top] - falling[top]
    scale = max(np.minimum(excess, 6 * np.median(excess)).mean(), _LEAST_TAIL_SCALE)
    whole = np.unique([*range(1, _TAIL_RANK), *np.geomspace(_TAIL_RANK, count, 24).round().astype(int)])[::-1]
    ranks = np.concatenate([whole, 0.5 ** np.geomspace(1, 60, 12)])
    fitted = falling[_TAIL_RANK - 1] + scale * top * ((_TAIL_RANK / ranks) ** (1 / top) - 1)
    ranked, highest = falling[whole - 1], whole < _TAIL_RANK
    tail = fitted[: len(whole)][highest]
    ranked[highest] = np.maximum(ranked[highest], tail) if count >= _RANKS_SUFFICE else tail
    knots = np.concatenate([ranked, fitted[len(whole) :] - fitted[len(whole) - 1] + ranked[-1]])
    distinct = np.diff(knots, prepend=-np.inf) > 1e-4 * np.maximum(1, abs(knots))
    return knots[distinct], np.log(ranks[distinct] / (count + 1))


def _chi_square(chance: float, degrees: int) -> float:
    """The value that is passed with this chance, by the cube root that the core's score uses too."""
    variance = 2 / (9 * degrees)
    return float(degrees * (1 - variance - NormalDist().inv_cdf(chance) * variance**0.5) ** 3)


def _capped(innovation: Floats, degrees: int) -> tuple[Floats, float]:
    """With outliers shortened; and by how much its spread exceeds the standard."""
    squares = (innovation**2).sum(axis=1, keepdims=True)
    largest = _chi_square(_OUTLIER_CHANCE, degrees) * max(1, np.median(squares) / _chi_square(0.5, degrees))
    capped = innovation * np.sqrt(largest / np.maximum(squares, largest))
    return capped, max(1, np.sqrt((capped**2).sum() / len(innovation) / degrees))


def _alarm_limits(innovation: Floats, degrees: int, orders: Sequence[Indices]) -> tuple[float, float]:
    """The CUSUM's allowance and threshold.

    Scatter that neighbours share, in time or in weather, does not average out however long one waits.
    Neither does the error of the fit. The allowance covers both.
    """
    capped, scale = _capped(innovation, degrees)
    shared = max(0, *((capped[order[1:]] * capped[order[:-1]]).sum() for order in orders))
    lasting = min(1, shared / ((capped**2).sum() + 1e-12) + _FIT_ERROR / len(innovation))
    allowance = _LEAST_ALLOWANCE + np.sqrt(lasting * _chi_square(_LASTING_CHANCE, degrees))
    threshold = _THRESHOLD + _THRESHOLD_PER_DEGREE * degrees
    if len(innovation) >= _RANKS_SUFFICE:  # heavy tails
        usual = np.quantile(np.linalg.norm(innovation, axis=1), _USUAL_SHARE)
        scale *= np.clip(usual / (scale * (allowance + threshold / 4)), 1, 2)
    return min(1e3, scale * allowance), min(1e3, scale * threshold)


def _slow_limits(innovation: Floats, degrees: int, orders: Sequence[Indices]) -> tuple[float, float]:
    """The same for the slow CUSUM, or zeros where the baseline is too short to tell what it is worth.

    Its allowance covers only what whole blocks of records share. Its threshold grows with the number of
    records that are worth one independent one.
    """
    length = int(np.clip(len(innovation) // _BLOCKS, *_BLOCK_LENGTHS))
    blocks = len(innovation) // length
    if blocks < _BLOCKS // 4:
        return 0.0, 0.0
    capped, scale = _capped(innovation, degrees)
    sums = [capped[order[: blocks * length]].reshape(blocks, length, -1).sum(axis=1) for order in orders]
    dependent = max((each**2).sum() for each in sums) / ((capped**2).sum() + 1e-12)
    beyond_chance = max(1, dependent - np.sqrt(2 / (blocks * degrees)))
    lasting = (beyond_chance - 1) / length + _SLOW_FIT_ERROR / len(innovation)
    allowance = _LEAST_SLOW_ALLOWANCE + np.sqrt(lasting * _chi_square(_SLOW_LASTING_CHANCE, degrees))
    # The CUSUM's length settles into a gamma distribution, whose rate is what the lasting part leaves.
    rate = 2 * (allowance - np.sqrt(lasting * degrees)) / beyond_chance
    threshold = _chi_square(_SLOW_ALARM_CHANCE, 2 * degrees) / (2 * rate)
    return min(1e3, scale * allowance), min(1e5, scale * threshold)
