"""What a baseline teaches about time: the days from which each history starts, and how outliers last."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyshm._native.monitor import SEASONS_A_DAY, SPELL_DAYS, THAWED_RANGE
from pyshm.model.monitor_model import Assessment
from pyshm.record import Flags, Floats
from pyshm.signal.robust import robust_deviation

# Set on three measured series and on simulated years, by `tools.evaluate.monitor_years`.
FEWEST_DAYS = 14
_MOST_DAYS = 730  # the latest
_LAG = 5  # days, over which a spell shows and a season hardly does
_SHARE = 0.9  # of the differences, which set a scatter: with the median, real series would seem too quiet
_OUTLIER_GAP = 3  # rows, within which outliers belong to one run
_UNSEEN_RUNS = 8  # times the baseline's longest, which a later run may reach
_MOST_UNSEEN = 32  # rows: a baseline with long runs has seen the tracker at nearly its worst


def baseline_days(result: Assessment, days: Floats, temperatures: Floats) -> tuple[Floats, Floats]:
    """The last two tables of DET3, from the baseline as its own model sees it. Too few days give no rows."""
    known = np.isfinite(days + result.index)
    values = np.column_stack([result.departures, result.index, temperatures])[known]
    numbers, which = np.unique(np.floor(days[known]), return_inverse=True)
    series = result.departures.shape[1]
    if len(numbers) < FEWEST_DAYS:
        return np.zeros((series, 3)), np.empty((0, series + 3))
    measured = np.bincount(which, np.isfinite(values[:, -1])) > np.bincount(which) / 2
    values[np.ix_(measured[which] != np.isfinite(values[:, -1]), [-3, -1])] = np.nan
    medians = np.column_stack([_medians(which, column) for column in values.T])
    if not measured.any():
        medians[_frozen(numbers, medians[:, -3]), -3] = np.nan
    scatter = [_scatter(numbers, medians[:, k], values[:, k] - medians[which, k]) for k in range(series)]
    return np.array(scatter), np.column_stack([numbers, medians])[-_MOST_DAYS:]


def _frozen(days: Floats, even: Floats) -> Flags:
    """The days that lie further above any others than seasons and spells can take them."""
    steady = np.median(sliding_window_view(np.pad(even, 1, "reflect"), 3), axis=1)
    steady = np.minimum(steady, np.maximum(even, np.partition(even, 1)[1]))
    reach = steady + SEASONS_A_DAY * abs(days - days[:, np.newaxis])
    return np.asarray(even > reach.min(axis=1) + THAWED_RANGE)


def _medians(groups: np.ndarray, values: Floats) -> Floats:
    ordered = values[np.lexsort((values, groups))]  # NaN last
    sizes, seen = np.bincount(groups), np.bincount(groups, np.isfinite(values)).astype(int)
    starts = sizes.cumsum() - sizes
    return np.asarray((ordered[starts + seen // 2] + ordered[starts + np.maximum(seen - 1, 0) // 2]) / 2)


def _scatter(days: Floats, medians: Floats, within: Floats) -> tuple[float, float, float]:
    """Standard deviations: of one record, of one day's median, and of spells."""
    lag = int(np.clip(round(_LAG / np.median(np.diff(days))), 2, _LAG))
    near, far = (_spread(medians[step:] - medians[:-step]) ** 2 / 2 for step in (1, lag))
    shown = [1 - np.exp(-np.median(days[step:] - days[:-step]) / SPELL_DAYS) for step in (1, lag)]
    spell = max(far - near, 0) / max(shown[1] - shown[0], 0.1)
    day = max(near - shown[0] * spell, near / 4)
    return max(_spread(within), day**0.5), day**0.5, spell**0.5


def _spread(differences: Floats) -> float:
    return float(np.nan_to_num(robust_deviation(differences, _SHARE)))


def persistence(outliers: Flags, has_shapes: bool) -> int:
    """How many undated records an alarm must take; 0 for no more than usual.

    That is so where outliers come singly, or in pairs among records whose shapes tell their modes apart.
    """
    rows = np.flatnonzero(outliers)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > _OUTLIER_GAP) + 1)
    longest = max(max(map(len, runs)) - 1 - has_shapes, 0)
    return min(_UNSEEN_RUNS * longest, max(_MOST_UNSEEN, 3 * longest))
