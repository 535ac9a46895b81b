"""Gates that mark a pass unlike those in training, with limits set on passes held out."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial.distance import cdist

from pyshm.driveby.discriminant import ClassSpread
from pyshm.driveby.folds import Split
from pyshm.model.compiling import Gate

_MOST_COLUMNS = 96
_COLUMN_SHARE = 1 / 6  # the gate's weights grow as the square of this, and must fit a small flash
_RIDGE = 0.2
_EXCEEDED = 0.01  # share of held-out passes beyond each gate's limit


def fit_gates(rows: NDArray, labels: NDArray, splits: list[Split]) -> list[Gate]:
    distances = []
    for kept, held in splits:
        known = held[np.isin(labels[held], labels[kept])]
        if len(known) and len(set(labels[kept])) > 1:
            distances.append([_distance(gate, rows[known]) for gate in _gates(rows[kept], labels[kept])])
    return [
        replace(gate, limit=_limit(held_out))
        for gate, held_out in zip(_gates(rows, labels), np.hstack(distances), strict=True)
    ]


def _gates(rows: NDArray, labels: NDArray) -> list[Gate]:
    classes = ClassSpread.of(rows, labels)
    centre = classes.means.mean(axis=0)

    # Another vehicle, a loose sensor or plain noise moves the whole spectrum.
    weights = 1 / np.hypot(classes.spread, classes.means.std(axis=0))
    overall = Gate(weights, np.zeros((1, len(centre))), limit=np.inf, origin=centre)

    # Another bridge, or a far larger change, moves only the resonances. That shows in the telling bands
    # once the ways in which they vary together, mostly with speed, are whitened away.
    columns = np.sort(classes.ranking[: min(_MOST_COLUMNS, int(np.ceil(_COLUMN_SHARE * rows.shape[1])))])
    deviations = classes.deviations[:, columns].astype(float)
    variances, directions = np.linalg.eigh(deviations.T @ deviations / len(rows))
    ridge = max(_RIDGE, len(columns) / len(rows))
    whitening = (directions / np.sqrt(variances + ridge)).T / classes.spread[columns]
    centres = (classes.means - centre)[:, columns] @ whitening.T
    return [overall, Gate(whitening, centres, limit=np.inf, origin=centre[columns], columns=columns)]


def _distance(gate: Gate, rows: NDArray) -> NDArray:
    weights, origin = np.asarray(gate.weights), np.asarray(gate.origin)
    if gate.columns is None:
        points = (rows - origin) * weights
    else:
        points = (rows[:, np.asarray(gate.columns)] - origin) @ weights.T
    return cdist(points, gate.centres, "sqeuclidean").min(axis=1)


def _limit(distances: NDArray) -> float:
    """The held-out quantile, within bounds from a robust log-normal fit.

    The lower bound stands in for a tail that few passes cannot show; the upper one keeps a stray
    training pass from opening the gate to everything.
    """
    logs = np.log(np.maximum(distances, 1e-6))
    spread = max(stats.median_abs_deviation(logs, scale="normal"), 0.1)
    reach = spread * stats.t.isf(_EXCEEDED / 2, max(len(logs) // 2, 2))
    middle = np.median(logs)
    return float(np.exp(np.clip(np.quantile(logs, 1 - _EXCEEDED), middle + reach, middle + 2.5 * reach)))
