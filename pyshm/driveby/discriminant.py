"""The default recipe's classifier, and the gates that mark an unfamiliar pass, set on passes held out."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.ndimage import convolve1d, gaussian_filter1d, uniform_filter1d
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from pyshm.model.compiling import Gate
from pyshm.signal.robust import robust_deviation

FOLDS = 5  # as in the paper

# Set by trial on the simulated lab beam and footbridge; `tools.evaluate.drive_by` checks them.
_MOST_COLUMNS = 200  # features that the discriminant weighs
_RELEVANCE_POWER = 4  # of F / (1 + F): a feature at chance gets a sixteenth of the weight of a clear one
_TINY_SPREAD = 1e-4  # features are logarithms, so this is float32 rounding, whatever the unit
# And `tools.evaluate.familiarity` checks these.
_MOST_GATE_COLUMNS = 40
_COLUMN_SHARE = 1 / 6  # the gate's weights grow as the square of this, and must fit a small flash
_RIDGE = 0.2  # variances within a class
_PEAK_COLUMNS, _PEAK_WIDTH = 28, 13  # bands that are watched, and that each is taken against
_CLOCK_COLUMNS, _CLOCK_SMOOTHING = 256, 1.5  # bands
_CLOCK_BLINDNESS = 9.0  # weight of the differences between classes, which must not read as a clock's error
_EXCEEDED = 0.01  # share of held-out passes beyond each gate's limit

Split = tuple[NDArray[np.intp], NDArray[np.intp]]  # passes to train on, and passes held out


class ClassSpread(NamedTuple):
    """How labelled feature rows vary within and between their classes."""

    means: NDArray  # (classes, features)
    deviations: NDArray  # (rows, features): from the row's class mean, in units of `spread`
    spread: NDArray  # each feature's standard deviation within a class
    f_ratio: NDArray  # about 1 for a feature that tells nothing
    ranking: NDArray  # feature indices, the most discriminating first

    @classmethod
    def of(cls, rows: NDArray, labels: NDArray) -> "ClassSpread":
        _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        means = np.array([rows[codes == code].mean(axis=0, dtype=float) for code in range(len(counts))])
        deviations = -means.astype(rows.dtype)[codes]
        deviations += rows
        variance = np.einsum("ij,ij->j", deviations, deviations, dtype=float) / max(len(rows) - len(means), 1)
        # With a handful of passes some feature is steady by chance; half a typical pass more tempers that.
        spread = np.maximum(np.sqrt(variance + 0.5 * np.median(variance) / len(rows)), _TINY_SPREAD)
        deviations /= spread.astype(rows.dtype)

        first, second = np.triu_indices(len(means), 1)
        error_variance = 1 / counts[first] + 1 / counts[second]
        gaps = ((means[first] - means[second]) / spread) ** 2 / error_variance[:, None]
        # A resonance covers neighbouring bands, and chance does not.
        gaps = convolve1d(gaps, [0.25, 0.5, 0.25], axis=1) + 1e-9
        # Every pair of classes counts equally, or one distant class would choose all the features.
        importance = (gaps / gaps.sum(axis=1, keepdims=True)).sum(axis=0)
        return cls(means, deviations, spread, gaps.mean(axis=0), np.argsort(-importance, kind="stable"))


def fit_discriminant(rows: NDArray, labels: NDArray, shrinkage: float) -> LinearDiscriminantAnalysis:
    """An LDA over all columns of `rows`, with zero weights on those that it does not use.

    A bridge shows in a few narrow bands among hundreds. Scaling the others down before the covariance
    is shrunk towards a multiple of the identity keeps their noise out of the weights.
    """
    classes = ClassSpread.of(rows, labels)
    if not classes.deviations.any():
        raise ValueError("the passes of each class are copies of one; their spread is needed, so record more")
    columns = classes.ranking[:_MOST_COLUMNS]
    relevance = (classes.f_ratio / (1 + classes.f_ratio))[columns] ** _RELEVANCE_POWER
    scale = relevance / relevance.max() / classes.spread[columns]
    centre = classes.means.mean(axis=0)[columns]

    # Equal priors: owners have far more healthy passes than others, which must not tilt a label to healthy.
    priors = np.full(len(classes.means), 1 / len(classes.means))
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage, priors=priors)
    model.fit((rows[:, columns] - centre) * scale, labels)

    weights = np.zeros((len(model.coef_), rows.shape[1]))
    weights[:, columns] = model.coef_ * scale
    model.coef_, model.means_, model.n_features_in_ = weights, classes.means, rows.shape[1]
    model.intercept_ -= weights[:, columns] @ centre
    del model.covariance_  # of the scaled columns, and unused once fitted
    return model


class Folds(NamedTuple):
    splits: list[Split]
    by_day: bool


def make_folds(labels: NDArray, days: Sequence[Hashable] | None = None) -> Folds:
    """Whole days are held out, unless that would leave some class with nothing to train on."""
    codes = np.unique(labels, return_inverse=True)[1]
    if days is not None:
        groups = np.unique([str(day) for day in days], return_inverse=True)[1]
        day_count = groups.max() + 1
        if min(len(set(groups[codes == code])) for code in set(codes)) > 1:
            count = min(FOLDS, day_count, np.bincount(codes).min())
            splits = list(StratifiedGroupKFold(count).split(codes, codes, groups))
            if not all(len(held) and set(codes[kept]) == set(codes) for kept, held in splits):
                splits = list(GroupKFold(day_count).split(codes, codes, groups))
            return Folds(splits, by_day=True)

    # Dealt out class by class. Unlike StratifiedKFold, this takes classes with fewer passes than folds.
    shuffled = np.random.default_rng(0).permutation(len(codes))
    dealt = shuffled[np.argsort(codes[shuffled], kind="stable")]
    held_out = [np.sort(dealt[fold::FOLDS]) for fold in range(min(FOLDS, len(codes)))]
    return Folds([(np.setdiff1d(dealt, held), held) for held in held_out], by_day=False)


def fit_gates(
    rows: NDArray, labels: NDArray, splits: list[Split], hertz: NDArray | None = None
) -> list[Gate]:
    """`hertz` has the bands' centres, where the features are the band levels of one signal after another."""
    distances = []
    for kept, held in splits:
        known = held[np.isin(labels[held], labels[kept])]
        if len(known) and len(set(labels[kept])) > 1:
            distances.append(
                [_distance(gate, rows[known]) for gate in _gates(rows[kept], labels[kept], hertz)]
            )
    return [
        replace(gate, limit=_limit(held_out))
        for gate, held_out in zip(_gates(rows, labels, hertz), np.hstack(distances), strict=True)
    ]


def _gates(rows: NDArray, labels: NDArray, hertz: NDArray | None) -> list[Gate]:
    classes = ClassSpread.of(rows, labels)
    centre = classes.means.mean(axis=0)

    # Another vehicle, a loose sensor or plain noise moves the whole spectrum.
    weights = 1 / np.hypot(classes.spread, classes.means.std(axis=0))
    gates = [Gate(weights, np.zeros((1, len(centre))), limit=np.inf, origin=centre)]

    def near_a_class(weights: NDArray, columns: NDArray) -> Gate:
        centres = (classes.means - centre)[:, columns] @ weights.T
        return Gate(weights, centres, limit=np.inf, origin=centre[columns], columns=columns)

    # Another bridge, or a far larger change, moves only the resonances, which are the best-ranked bands.
    best = np.sort(classes.ranking[: min(_MOST_GATE_COLUMNS, int(np.ceil(_COLUMN_SHARE * rows.shape[1])))])
    gates.append(near_a_class(_whitening(classes, best), best))
    if hertz is None:
        return gates

    # A state between the trained ones has its peaks in other bands. Speed hides that, by raising and
    # lowering many bands at once, unless each is taken against its neighbours.
    peaks = ClassSpread.of(rows - uniform_filter1d(rows, _PEAK_WIDTH, mode="nearest"), labels)
    best = peaks.ranking[:_PEAK_COLUMNS]
    weights = np.zeros((len(best), len(centre)))
    weights[:, best] = _whitening(peaks, best)
    weights -= uniform_filter1d(weights, _PEAK_WIDTH, mode="constant")
    columns = np.flatnonzero(np.abs(weights).max(axis=0) > 1e-9)
    return [*gates, near_a_class(weights[:, columns], columns), _clock_gate(classes, hertz)]


def _whitening(classes: ClassSpread, columns: NDArray) -> NDArray:
    """Takes out the ways in which these columns vary together, mostly with speed."""
    deviations = classes.deviations[:, columns].astype(float)
    variances, directions = np.linalg.eigh(deviations.T @ deviations / len(deviations))
    ridge = max(_RIDGE, len(columns) / len(deviations))
    return (directions / np.sqrt(variances + ridge)).T / classes.spread[columns]


def _clock_gate(classes: ClassSpread, hertz: NDArray) -> Gate:
    """A wrong clock can pass for a neighbouring class, but it moves the vehicle's resonances as well."""
    centre = classes.means.mean(axis=0)
    slopes = gaussian_filter1d(centre.reshape(-1, len(hertz)), _CLOCK_SMOOTHING, order=1, mode="nearest")
    moved = (slopes * hertz / np.gradient(hertz)).ravel()
    moved = (moved - moved.mean()) / classes.spread
    columns = np.sort(np.argsort(-np.abs(moved))[:_CLOCK_COLUMNS])
    within = classes.deviations[:, columns].astype(float)
    between = ((classes.means - centre) / classes.spread)[:, columns]
    covariance = within.T @ within / len(within) + _CLOCK_BLINDNESS * between.T @ between
    ridge = max(2 * _RIDGE, len(columns) / len(within))
    weights = (
        np.linalg.solve(covariance + ridge * np.eye(len(columns)), moved[columns]) / classes.spread[columns]
    )
    return Gate(weights[np.newaxis], np.zeros((1, 1)), limit=np.inf, origin=centre[columns], columns=columns)


def _distance(gate: Gate, rows: NDArray) -> NDArray:
    weights, origin = np.asarray(gate.weights), np.asarray(gate.origin)
    if gate.columns is None:
        points = (rows - origin) * weights
    else:
        points = (rows[:, np.asarray(gate.columns)] - origin) @ weights.T
    return cdist(points, gate.centres, "sqeuclidean").min(axis=1)


def _limit(distances: NDArray) -> float:
    """The held-out quantile, within bounds from a robust fit to the cube roots, which are nearly normal.

    The lower bound stands in for a tail that few passes cannot show; the upper one keeps an outlying
    training pass from opening the gate to everything.
    """
    roots = np.cbrt(np.maximum(distances, 1e-6))
    middle = np.median(roots)
    reach = robust_deviation(roots - middle) * stats.t.isf(_EXCEEDED / 4, max(len(roots) // 2, 2))
    return float(np.clip(np.quantile(roots, 1 - _EXCEEDED), middle + reach, middle + 2.5 * reach) ** 3)
