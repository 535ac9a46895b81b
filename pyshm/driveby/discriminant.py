"""The default recipe's classifier: shrinkage LDA that leans on the bands in which the classes differ."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

_MOST_COLUMNS = 200
_TINY_SPREAD = 1e-4  # features are logarithms, so this is float32 rounding, whatever the unit


class ClassSpread(NamedTuple):
    """How labelled feature rows vary within and between their classes."""

    means: NDArray  # (classes, features)
    deviations: NDArray  # (rows, features): from the row's class mean, in units of `spread`
    spread: NDArray  # each feature's standard deviation within a class
    f_ratio: NDArray  # about 1 for a feature that tells nothing
    ranking: NDArray  # feature indices, the most telling first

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
        gaps = ((means[first] - means[second]) / spread) ** 2 / (1 / counts[first] + 1 / counts[second])[
            :, None
        ]
        # A resonance covers neighbouring bands, and chance does not.
        gaps = convolve1d(gaps, [0.25, 0.5, 0.25], axis=1) + 1e-9
        # Every pair of classes has an equal say, or one distant class would choose all the features.
        say = (gaps / gaps.sum(axis=1, keepdims=True)).sum(axis=0)
        return cls(means, deviations, spread, gaps.mean(axis=0), np.argsort(-say, kind="stable"))


def fit_discriminant(rows: NDArray, labels: NDArray, shrinkage: float) -> LinearDiscriminantAnalysis:
    """An LDA over all columns of `rows`, with zero weights on those that it does not use.

    A bridge shows in a few narrow bands among hundreds. Scaling the others down before the covariance
    is shrunk towards a multiple of the identity keeps their noise out of the weights.
    """
    classes = ClassSpread.of(rows, labels)
    if not classes.deviations.any():
        raise ValueError("the passes of each class are copies of one; their spread is needed, so record more")
    columns = classes.ranking[:_MOST_COLUMNS]
    relevance = (classes.f_ratio / (1 + classes.f_ratio))[columns] ** 4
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
