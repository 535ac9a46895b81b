"""Removing temperature from instantaneous frequencies, by PCA at each time sample."""

import numpy as np

from pyshm.monitoring.paper.clustering import Floats


def remove_first_component(baseline: Floats, record: Floats) -> tuple[Floats, Floats]:
    """The record's principal-component scores, and the record without the first component.

    `baseline` is (records, modes, samples); `record` and both results are (modes, samples). The PCA
    is standardised, and fitted to the baseline and the record together.
    """
    rows = np.moveaxis(np.concatenate([baseline, record[None]]), -1, 0)
    mean, spread = rows.mean(axis=1, keepdims=True), rows.std(axis=1, ddof=1, keepdims=True)
    standard = (rows - mean) / np.where(spread > 0, spread, 1)
    axes = np.linalg.eigh(standard.swapaxes(1, 2) @ standard)[1][..., ::-1]
    axes *= np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)  # so that cold scores high
    scores = standard[:, -1:] @ axes
    corrected = mean + spread * (standard[:, -1:] - scores[..., :1] * axes[:, None, :, 0])
    return scores[:, 0].T, corrected[:, 0].T
