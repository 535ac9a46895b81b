"""Piecewise-straight regression that bends only where the data insist, as they do at freezing."""

import numpy as np
from numpy.typing import NDArray

from pyshm.model.monitor_results import Flags, Floats
from pyshm.model.monitor_sections import Curve

_MOST_KNOTS = 48
_ROWS_PER_KNOT = 3
_MOST_BENDS = 12


def place_knots(x: Floats) -> Floats:
    """At quantiles, from end to end, and far enough apart for float32."""
    count = int(np.clip(len(x) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
    knots = np.quantile(x, np.linspace(0, 1, count))
    least = 1e-6 * max(1.0, abs(knots).max())
    knots = knots[np.diff(knots, prepend=-np.inf) > np.maximum(least, np.ptp(knots) / 1000)]
    return knots if len(knots) > 1 else knots + np.array([0, 2 * least])


def fit_curve(knots: Floats, x: Floats, y: Floats, weights: Floats, bendable: Flags | None) -> Curve:
    """`y` and its inverse variances are (rows, columns). The variances returned are those of the fit.

    The columns share their bends, which lie at `bendable` knots. Even the slope has to earn its place.
    With `bendable` None, the curve is level.
    """
    allowed = [0] if bendable is None else [0, 1, *(2 + np.flatnonzero(bendable[1:-1]))]
    basis, at_knots = _hinges(knots, x)[:, allowed], _hinges(knots, knots)[:, allowed]
    gram = np.array([(basis.T * column) @ basis for column in weights.T])
    gram += np.eye(len(allowed)) * (1e-9 * gram[:, :1, :1] + 1e-12)
    moments = (weights * y).T @ basis
    chosen = _choose_terms(gram, moments)
    inverse = np.linalg.inv(gram[:, chosen][:, :, chosen])
    terms = at_knots[:, chosen]
    means = terms @ (inverse @ moments[:, chosen, np.newaxis])[..., 0].T
    return Curve(knots, means, np.einsum("ka,cab,kb->kc", terms, inverse, terms))


def interpolate(knots: Floats, table: Floats, x: Floats) -> Floats:
    """(rows, columns), level beyond the knots."""
    return np.column_stack([np.interp(x, knots, column) for column in table.T])


def _hinges(knots: Floats, x: Floats) -> Floats:
    """A constant, the slope, and a bend at each inner knot that acts towards the nearer end."""
    offsets = (x[:, np.newaxis] - knots[1:-1]) * np.where(knots[1:-1] < np.median(knots), -1, 1)
    return np.column_stack(
        [np.full(len(x), np.ptp(knots)), x - knots.mean(), np.maximum(offsets, 0)]
    ) / np.ptp(knots)


def _choose_terms(gram: Floats, moments: Floats) -> list[int]:
    """Adds terms while they remove more chi-square than chance would, moving earlier ones to suit."""
    columns = len(gram)
    chance = columns + 3 * np.sqrt(2 * columns) + 3
    chosen = [0]
    for _ in range(_MOST_BENDS):
        gains = _gains(gram, moments, chosen)
        if gains.max() < chance:
            break
        chosen.append(int(gains.argmax()))
        for place in range(1, len(chosen) - 1):
            chosen[place] = int(_gains(gram, moments, chosen[:place] + chosen[place + 1 :]).argmax())
    # A bend alone would leave the far side level.
    return chosen if len(chosen) == 1 else sorted({1, *chosen})


def _gains(gram: Floats, moments: Floats, chosen: list[int]) -> NDArray[np.float64]:
    across = gram[:, chosen]
    solved = np.linalg.solve(across[:, :, chosen], across)
    whole = np.diagonal(gram, axis1=1, axis2=2)
    unexplained = whole - (across * solved).sum(axis=1)
    pull = moments - np.einsum("ca,cab->cb", moments[:, chosen], solved)
    gains = np.asarray((pull**2 / np.maximum(unexplained, 1e-9 * whole)).sum(axis=0))
    gains[chosen] = -1
    return gains
