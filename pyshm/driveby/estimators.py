"""The scikit-learn estimators of passes: `DriveBy`, and the transformers `MFCC`, `VMD` and `Spectrum`."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.fft import rfft, rfftfreq
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pyshm.dataset.days import Day
from pyshm.driveby.discriminant import fit_discriminant, fit_gates, make_folds
from pyshm.driveby.features import (
    KERNELS,
    RECIPES,
    default_features,
    extract_rows,
    find_axles,
    sensor_and_lengths,
    usual_lengths,
)
from pyshm.model.classifier import Accuracy, Classifier
from pyshm.model.compiling import compile_classifier
from pyshm.model.features import BandFeatures, Features, MfccFeatures, VmdFeatures
from pyshm.model.sensor import Sensor
from pyshm.record import Batch, Channels, Record, Signal, as_batch, from_labelled
from pyshm.results import Prediction

Transformer = TypeVar("Transformer", bound="_ExportableTransformer")


@dataclass(eq=False, repr=False)
class DriveBy(ClassifierMixin, BaseEstimator):
    """Classifies a bridge's state from the axle accelerations of a vehicle that crosses it.

    Args:
        fs: The sampling rate in Hz. May be left out for Records.
        recipe: "default" is band levels of both axles, whatever their gain, and a linear discriminant.
            "paper" is the published one: MFCCs of the last axle, a scaler and a linear SVC.
        channels: Names or indices. By default the axles, and of a three-axis sensor the vertical.
        frames, filters, overlap, fmin, fmax, spacing: As in `pyshm.mfcc`; None fits the passes.
        kernel: "linear", "poly", "rbf" or "sigmoid" puts a scaler and that SVC after the recipe's features.
        C, gamma, degree, coef0: As in `SVC`. A smaller `C` also shrinks the discriminant more.

    Attributes:
        classes_: The labels, sorted.
        features_: The feature settings that were chosen.
        classifier_: The scikit-learn model that was fitted to the features.
        folds_, held_out_: The cross-validation, and the label that it gave each training pass.
    """

    fs: float | None = None
    recipe: str = "default"
    _: KW_ONLY
    channels: Channels | None = None
    frames: int | None = None
    filters: int | None = None
    overlap: float | None = None
    fmin: float = 0.0
    fmax: float | None = None
    spacing: str = "mel"
    kernel: str | None = None
    C: float = 1.0
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0

    def fit(self, X: Batch, y: ArrayLike, days: Sequence[Hashable] | None = None) -> "DriveBy":
        """`days`, by default those of `Record.start`, lets "familiar" allow for day-to-day variation."""
        records = [from_labelled(x, self.fs) for x in as_batch(X)]
        if days is None:
            known = [Day.of(x.start) for x in records if isinstance(x, Record) and x.start]
            days = known if len(known) == len(records) else None
        features = self.plan_features(*sensor_and_lengths(records, self.fs, self.channels_used(records[0])))
        return self.fit_rows(features, extract_rows(features.extract, records), y, days)

    def predict(self, X: Batch, n_jobs: int | None = None) -> NDArray[Any]:
        """The nearest label for each pass, however unfamiliar. Raises only on an invalid record."""
        return self.to_model().predict(X, n_jobs).astype(self.classes_.dtype)

    def assess(self, X: Batch, n_jobs: int | None = None) -> Prediction:
        """For each pass: `.label`, `.score`, and `.familiar`, False where the label cannot be trusted."""
        return self.to_model().assess(X, n_jobs)

    def decision_function(self, X: Batch) -> NDArray[Any]:
        check_is_fitted(self)
        return self.classifier_.decision_function(extract_rows(self.features_.extract, as_batch(X)))

    def to_model(self) -> Classifier:
        """What `pyshm.export` saves, and `predict` runs."""
        check_is_fitted(self)
        return self.model_

    # The steps of `fit`, apart, for `train`, which holds features and never a batch of records.

    def channels_used(self, first: Signal) -> tuple[int, ...]:
        used = find_axles(first, self.channels)
        return used[-1:] if self.recipe == "paper" and self.channels is None else used

    def plan_features(self, sensor: Sensor, lengths: Sequence[int]) -> Features:
        if self.recipe not in RECIPES:
            raise ValueError(f"recipe must be one of {RECIPES}, not {self.recipe!r}")
        if self.kernel not in (None, *KERNELS):
            raise ValueError(f"kernel must be one of {KERNELS}, not {self.kernel!r}")
        if not self.C > 0:
            raise ValueError(f"C must be above 0, not {self.C!r}")
        shortest, longest = usual_lengths(lengths)
        shared = {name: getattr(self, name) for name in ("frames", "filters", "fmin", "fmax", "spacing")}
        if self.recipe == "paper":
            return MfccFeatures.fitted(sensor, shortest, longest, overlap=self.overlap or 0.0, **shared)
        return default_features(sensor, shortest, overlap=self.overlap, **shared)

    def fit_classifier(self, rows: NDArray, labels: NDArray) -> Any:
        if self.recipe == "default" and self.kernel is None:
            return fit_discriminant(rows, labels, shrinkage=1.5 / (1.5 + self.C))
        kernel = self.kernel or "linear"
        svc = SVC(kernel=kernel, C=self.C, gamma=self.gamma, degree=self.degree, coef0=self.coef0)
        return make_pipeline(StandardScaler(), svc).fit(rows, labels)

    def fit_rows(
        self, features: Features, rows: NDArray, y: ArrayLike, days: Sequence[Hashable] | None
    ) -> "DriveBy":
        labels = column_or_1d(y)
        check_classification_targets(labels)
        for name, values in (("labels", labels), ("days", days)):
            if values is not None and len(values) != len(rows):
                raise ValueError(f"there are {len(rows)} passes but {len(values)} {name}; give one for each")
        classes = np.unique(labels)
        if len(classes) < 2:
            raise ValueError("all passes have one label; with healthy passes alone, use pyshm.compare")
        if len(labels) < 2 * len(classes):
            raise ValueError(f"{len(labels)} passes are too few for {len(classes)} classes; record more")
        classifier = self.fit_classifier(rows, labels)
        self.folds_, self.held_out_ = make_folds(labels, days), np.empty_like(labels)
        for kept, held in self.folds_.splits:
            if len(kept) > len(set(labels[kept])) > 1:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Only one sample")  # of some class, in this fold alone
                    self.held_out_[held] = self.fit_classifier(rows[kept], labels[kept]).predict(rows[held])
            else:  # too few passes to learn from, which leaves a guess
                self.held_out_[held] = labels[kept[0]]
        hertz = features.centres if isinstance(features, BandFeatures) else None
        gates = fit_gates(rows, labels, self.folds_.splits, hertz)
        self.model_ = compile_classifier(classifier, features, gates, Accuracy.of(labels, self.held_out_))
        self.classes_, self.features_, self.classifier_ = classes, features, classifier
        return self


class _ExportableTransformer(TransformerMixin, BaseEstimator):
    """Features that the C core computes. A subclass gives their `_kind`, and one channel's names."""

    def fit(self: Transformer, X: Batch, y: Any = None) -> Transformer:
        settings = self.get_params()
        sensor, lengths = sensor_and_lengths(as_batch(X), settings.pop("fs"), settings.pop("channels"))
        self.features_: Any = self._kind.fitted(sensor, *usual_lengths(lengths), **settings)
        return self

    def transform(self, X: Batch) -> NDArray[np.float32]:
        check_is_fitted(self)
        return extract_rows(self.features_.extract, as_batch(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Such as "rear_frame0_mfcc3". Passes have no columns, so `input_features` is ignored."""
        check_is_fitted(self)
        places = product(self.features_.sensor.describe()["channels_used"], self._names())
        return np.array(["_".join(place) for place in places], object)


@dataclass(eq=False, repr=False)
class MFCC(_ExportableTransformer):
    """`pyshm.mfcc` of each pass, flattened to (channels x frames x filters).

    `frames` and `filters` default to 6 and 61, or fewer where the passes are too short or slowly sampled.
    `channels` takes names or indices; by default all are used. `fs` may be left out for Records.
    A Pipeline that starts with this step can be exported.
    """

    _kind = MfccFeatures

    fs: float | None = None
    frames: int | None = None
    filters: int | None = None
    overlap: float = 0.0
    fmin: float = 0.0
    fmax: float | None = None
    spacing: str = "mel"
    n_fft: int | None = None
    channels: Channels | None = None

    def _names(self) -> list[str]:
        places = product(range(self.features_.frames), range(self.features_.filters))
        return ["frame{}_mfcc{}".format(*place) for place in places]


@dataclass(eq=False, repr=False)
class VMD(_ExportableTransformer):
    """Each VMD mode's centre frequency, and the three quartiles of its instantaneous frequency, in Hz.

    Each channel is decomposed on its own, less its mean, and a row is (channels x modes x 4) with the modes
    ascending. The settings are those of `pyshm.vmd`. `channels` takes names or indices; by default all are
    used. `fs` may be left out for Records. A Pipeline that starts with this step can be exported.
    """

    _kind = VmdFeatures

    fs: float | None = None
    modes: int = 6
    alpha: float = 1000.0
    tau: float = 0.0
    init: str | ArrayLike = "peaks"
    tol: float = 1e-5
    max_iter: int = 500
    channels: Channels | None = None

    def _names(self) -> list[str]:
        return [f"mode{mode}_{value}" for mode in range(self.features_.modes) for value in VmdFeatures.values]


@dataclass(eq=False, repr=False)
class Spectrum(TransformerMixin, BaseEstimator):
    """The amplitude spectrum of each whole pass from `fmin` to `fmax` Hz, one channel after another.

    The lines are `fs / n_fft` apart, at `frequencies_`; `n_fft` defaults to the power of two that holds the
    longest training pass. For study: a Pipeline with this step cannot be exported.
    """

    fs: float | None = None
    fmin: float = 0.0
    fmax: float | None = None
    n_fft: int | None = None
    channels: Channels | None = None

    def fit(self, X: Batch, y: Any = None) -> "Spectrum":
        sensor, lengths = sensor_and_lengths(as_batch(X), self.fs, self.channels)
        n_fft = self.n_fft or 1 << (usual_lengths(lengths)[1] - 1).bit_length()
        frequencies = rfftfreq(n_fft, 1 / sensor.fs)
        fmax = sensor.fs / 2 if self.fmax is None else self.fmax
        lines = np.flatnonzero((frequencies >= self.fmin) & (frequencies <= fmax))
        if fmax > sensor.fs / 2 or not lines.size:
            raise ValueError(
                f"fmin and fmax must lie within 0 to {sensor.fs / 2:g} Hz, "
                f"and take in one of the lines, which are {sensor.fs / n_fft:.3g} Hz apart"
            )
        self.sensor_, self.n_fft_, self.frequencies_ = sensor, n_fft, frequencies[lines]
        self._lines = slice(lines[0], lines[-1] + 1)
        return self

    def transform(self, X: Batch) -> NDArray[np.float32]:
        check_is_fitted(self)
        return extract_rows(self._amplitudes, as_batch(X))

    def _amplitudes(self, record: Any) -> NDArray[np.float32]:
        samples = self.sensor_.screened(record)[list(self.sensor_.used)]
        length = samples.shape[1]
        padded = np.pad(samples - samples.mean(axis=1, keepdims=True), [(0, 0), (0, -length % self.n_fft_)])
        # Wrapping a longer pass around gives its spectrum at the same lines, with no sample dropped.
        wrapped = padded.reshape(len(samples), -1, self.n_fft_).sum(axis=1)
        return np.abs(rfft(wrapped)[:, self._lines]).ravel() * np.float32(2 / length)
