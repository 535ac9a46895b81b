"""A classifier model, run by the C core."""

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyshm._native.classifier import Engine
from pyshm.errors import RecordError
from pyshm.model.container import ModelFile, unpack_labels
from pyshm.model.features import Features
from pyshm.model.scorer import HEADER, Head
from pyshm.record import Batch, Record, as_batch
from pyshm.results import Prediction
from pyshm.signal.threads import in_threads

_ACCURACY = struct.Struct("<IIf")
_SURE = 2.33  # standard errors: 99%
_WORTH_TRUST = 0.1  # of the way from guessing to never being wrong


class Accuracy(NamedTuple):
    """How a model did on training passes that were held out."""

    trusted: bool  # it is clearly better than guessing
    passes: int
    right: float  # the mean of each class's share, so that a large class does not flatter it

    @classmethod
    def of(cls, labels: NDArray[Any], predicted: NDArray[Any]) -> "Accuracy":
        _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        right = float(np.mean(np.bincount(codes, labels == predicted) / counts))
        effective_size = len(counts) ** 2 / np.sum(1 / counts)  # in passes of equal classes
        least = _WORTH_TRUST + (1 - _WORTH_TRUST) / len(counts)
        return cls(
            bool(right > least + _SURE * np.sqrt(least * (1 - least) / effective_size)), len(labels), right
        )

    def pack(self) -> bytes:
        return _ACCURACY.pack(*self)


class Classifier:
    """Immutable, picklable, and safe to share between threads."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._engine = Engine(file.bytes)
        self.features = Features.from_file(file)
        self.sensor = self.features.sensor if self.features else None
        self.band = self.features.band if self.features else None
        self.workspace_bytes = self._engine.workspace_bytes
        self.head = Head(HEADER.unpack_from(file.section("CLAS") or b"")[0])
        self.classes = unpack_labels(file.section("LABL") or b"")
        self._one_label_arrays = list(self.classes[:, np.newaxis])
        stored = file.section("ACCU")
        self.accuracy = Accuracy(*_ACCURACY.unpack_from(stored)) if stored else None
        self.trusted = self.accuracy is None or bool(self.accuracy.trusted)
        self._knows_familiar = file.section("GAT0") is not None or not self.trusted

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier, (self.file,)

    def predict(self, batch: Batch | ArrayLike, n_jobs: int | None = None) -> NDArray[Any]:
        """A label for each pass, or for each row of (rows, features) where the model has no feature step."""
        if self.features is None:
            labels = self._engine.labels(batch, self.classes, self._one_label_arrays)
            if labels is not None:
                return labels
        elif type(batch) is list and len(batch) == 1 and isinstance(batch[0], (np.ndarray, Record)):
            index, _, _ = self.features.run(self._engine.run, batch[0])  # a fifth faster than `assess`
            return self._one_label_arrays[index].copy()
        return self.assess(batch, n_jobs).label

    def assess(self, batch: Any, n_jobs: int | None = None) -> Prediction:
        """`n_jobs` threads share the passes, as in scikit-learn: -1 is one for each core."""
        if (features := self.features) is None:
            return self.assess_features(batch)
        records = as_batch(batch)

        def classify(position: int) -> tuple[int, float, int]:
            try:
                return features.run(self._engine.run, records[position])
            except RecordError as error:
                if len(records) == 1:
                    raise
                raise RecordError(f"record {position}: {error}") from None

        index, score, familiar = zip(*in_threads(classify, range(len(records)), n_jobs), strict=True)
        return self._prediction(
            np.array(index, np.intp), np.array(score, np.float32), np.array(familiar, bool)
        )

    def assess_features(self, rows: ArrayLike) -> Prediction:
        return self._prediction(*self._engine.rows(self._as_rows(rows))[:3])

    def scores(self, rows: ArrayLike) -> NDArray[np.float32]:
        """Each row's score for every class or pair of classes; for K-means, its distance to each centre."""
        return self._engine.rows(self._as_rows(rows))[3]

    def describe(self) -> dict[str, Any]:
        tested = self.accuracy
        return {
            "kind": "classifier",
            "format": self.file.version,
            "classes": self.classes.tolist(),
            **(self.features.describe() if self.features else {}),
            "feature_count": self._engine.features,
            "method": self.head.name.lower().replace("_", " "),
            **({"held_out_accuracy": round(tested.right, 3), "trusted": self.trusted} if tested else {}),
            "marks_unfamiliar": self._knows_familiar,
            "file_bytes": len(self.file.bytes),
            "workspace_bytes": self.workspace_bytes,
        }

    def _prediction(
        self, index: NDArray[np.intp], score: NDArray[np.float32], familiar: NDArray[Any]
    ) -> Prediction:
        return Prediction(
            self.classes.take(index), score, familiar if self._knows_familiar else np.full(len(index), None)
        )

    def _as_rows(self, rows: ArrayLike) -> NDArray[Any]:
        array, width = np.asarray(rows), self._engine.features
        if array.ndim != 2 or array.shape[1] != width or array.dtype.kind not in "fiub":
            hint = "transpose it" if array.ndim == 2 and len(array) == width else "pass one row as [x]"
            raise RecordError(
                f"the model takes numbers shaped (rows, {width}), "
                f"not {array.dtype.name} {array.shape}; {hint}"
            )
        return np.require(array, np.float32 if array.dtype.char == "f" else np.float64, ["C", "A"])
