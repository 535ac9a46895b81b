"""The report of `pyshm train`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyshm.files import FilePath
from pyshm.model.features import BandFeatures
from pyshm.reports.page import Verdict, counted, share, write_page

if TYPE_CHECKING:
    from pyshm.driveby.training import Training


_WEAK = 0.8  # a class with a smaller share of its passes right is pointed out


class _Class(NamedTuple):
    name: str
    passes: int
    right: float
    mistaken_for: str | None


def report_training(path: FilePath, result: "Training", title: str = "", data: FilePath = "") -> None:
    """Write the page for a result of `train`. `title` names the bridge, and `data` the passes' source."""
    from scipy.stats import binomtest

    interval = binomtest(int(np.trace(result.confusion)), len(result.files)).proportion_ci()
    classes = [_class(result, index) for index in range(len(result.classes))]
    weak = [item for item in classes if item.right < _WEAK]
    write_page(
        path,
        "training",
        title,
        _verdict(result, weak),
        data=data,
        result=result,
        interval=interval,
        classes=classes,
        weakest=min(weak, key=lambda item: item.right, default=None),
        has_spectra=isinstance(result.estimator.features_, BandFeatures),
        days=sorted(set(filter(None, result.days or ()))),
    )


def _class(result: "Training", index: int) -> _Class:
    row = result.confusion[index]
    wrong = np.where(np.arange(len(row)) == index, 0, row)
    mistaken_for = result.classes[wrong.argmax()] if wrong.any() else None
    return _Class(result.classes[index], int(row.sum()), row[index] / row.sum(), mistaken_for)


def _verdict(result: "Training", weak: list[_Class]) -> Verdict:
    sentence = (
        f"It gave the right class to {share(result.accuracy)} of {counted(len(result.files), 'pass')} "
        f"that it had not seen, where guessing would give {share(result.chance)}."
    )
    if not result.trusted:
        return Verdict("warning", "The model is not clearly better than guessing", sentence)
    if weak:
        headline = f"The model is unreliable on {len(weak)} of its {len(result.classes)} classes"
        return Verdict("warning", headline, sentence)
    return Verdict("neutral", f"The model tells its {len(result.classes)} classes apart", sentence)
