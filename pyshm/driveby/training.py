"""From a folder or listing of labelled passes to a model, with its accuracy on passes held out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix

from pyshm.dataset.days import Day
from pyshm.dataset.table import Entry, by_bridge, entries_of
from pyshm.driveby.estimators import DriveBy
from pyshm.driveby.features import extract_table
from pyshm.files import FilePath
from pyshm.readers.listing import read_listing
from pyshm.results import LeftOut, Tabular

FEWEST_PASSES = 3  # of each class: two to learn its spread from, and one to hold out


@dataclass(frozen=True)
class Training(Tabular):
    """A model fitted to all the passes used, and how models fitted to part of them did on the rest."""

    estimator: DriveBy
    classes: tuple[str, ...]  # in the order of the data, which `confusion` follows
    confusion: NDArray[np.int64]  # passes, by true class (rows) and class given when held out (columns)
    folds: int
    by_day: bool
    files: tuple[Path, ...]  # the passes used; the next four fields have a value for each
    labels: NDArray[np.str_]
    predicted: NDArray[np.str_]  # when held out
    days: tuple[Day | None, ...] | None
    rows: NDArray[np.float32]  # as `estimator.features_` extracts them
    left_out: tuple[LeftOut, ...]
    unlisted: tuple[Path, ...]  # files that the folder's listing leaves out, or of an unknown suffix

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def chance(self) -> float:
        """The accuracy of always answering with the largest class."""
        return float(self.confusion.sum(axis=1).max() / self.confusion.sum())

    @property
    def trusted(self) -> bool:
        """Whether the model is clearly better than guessing. If not, it marks every pass unfamiliar."""
        return self.estimator.to_model().trusted

    @property
    def caveat(self) -> str | None:
        """Why the accuracy may not hold on another day."""
        if self.by_day:
            return None
        cause = "No days are listed" if self.days is None else "Some class was recorded on a single day"
        return f"{cause}, so the accuracy does not show whether the model holds from one day to another."

    def _columns(self) -> dict[str, Any]:
        return {"file": self.files, "label": self.labels, "predicted": self.predicted, "day": self.days}

    def summary(self) -> dict[str, Any]:
        names = ("accuracy", "chance", "trusted", "folds", "by_day", "caveat", "classes", "confusion")
        return {
            "recipe": self.estimator.recipe,
            "passes": len(self.files),
            **{name: getattr(self, name) for name in names},
            "left_out": [{"file": item.name, "error": str(item)} for item in self.left_out],
        }


def train(
    data: FilePath,
    estimator: DriveBy | None = None,
    reading: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Training:
    """Fit `estimator` to a folder with a subfolder for each class, or to a listing with labels.

    `reading` holds keyword arguments for `pyshm.read`. Files that are refused are left out.
    """
    estimator = DriveBy() if estimator is None else estimator
    listing = read_listing(data)
    entries = entries_of(listing, reading)
    classes, labelled = _classes(data, entries), [entry for entry in entries if entry.label]
    table = extract_table(estimator, labelled, (reading or {}).get("fs"), jobs, scheduler)

    used = [labelled[index] for index in table.used]
    unlabelled = [LeftOut(entry.name, "the listing gives no label") for entry in entries if not entry.label]
    left_out = (*table.refused, *unlabelled)
    rows, labels = table.rows, np.array([entry.label for entry in used])
    _check_counts(classes, labels, left_out)
    days = table.days if listing.days or all(table.days) else None

    estimator.fit_rows(table.features, rows, labels, days)
    folds, predicted = estimator.folds_, estimator.held_out_
    return Training(
        estimator=estimator,
        classes=classes,
        confusion=confusion_matrix(labels, predicted, labels=classes),
        folds=len(folds.splits),
        by_day=folds.by_day,
        files=tuple(entry.path for entry in used),
        labels=labels,
        predicted=predicted,
        days=days,
        rows=rows,
        left_out=left_out,
        unlisted=listing.unlisted,
    )


def _classes(data: FilePath, entries: Sequence[Entry]) -> tuple[str, ...]:
    classes = tuple(dict.fromkeys(entry.label for entry in entries if entry.label))
    if not classes:
        raise ValueError(f"{data} gives no labels; make a subfolder for each class, or list a 'label' column")
    if len(classes) < 2:
        raise ValueError(f"{data} holds one class only; with healthy passes alone, use 'pyshm compare'")
    if len(bridges := by_bridge(entries).keys() - {""}) > 1:
        raise ValueError(f"{data} lists {len(bridges)} bridges, and a model is for one; list each on its own")
    return classes


def _check_counts(classes: Sequence[str], labels: NDArray[np.str_], left_out: Sequence[LeftOut]) -> None:
    counts = Counter(labels.tolist())
    for label in classes:
        if counts[label] < FEWEST_PASSES:
            refused = f"; {len(left_out)} file(s) were left out, such as {left_out[0]}" if left_out else ""
            raise ValueError(
                f"class {label!r} needs at least {FEWEST_PASSES} passes, and has {counts[label]}{refused}"
            )
