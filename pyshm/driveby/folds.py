"""Splits of labelled passes, for measuring how a model does on passes that it has not seen."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

FOLDS = 5

Split = tuple[NDArray[np.intp], NDArray[np.intp]]  # passes to train on, and passes held out


class Folds(NamedTuple):
    splits: list[Split]
    by_day: bool


def days_of(starts: Sequence[datetime | None]) -> tuple[str, ...] | None:
    """None unless every record states when it started."""
    days = tuple(start.date().isoformat() for start in starts if start)
    return days if len(days) == len(starts) else None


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
