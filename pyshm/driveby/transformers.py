"""scikit-learn transformers from a batch of passes to a row of features each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import rfft, rfftfreq
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pyshm.arrays import Batch, as_batch
from pyshm.driveby.batches import extract_rows, survey
from pyshm.driveby.channels import Channels
from pyshm.driveby.recipe import usual_lengths
from pyshm.model.features import MfccFeatures
from pyshm.signal.screening import screen


class MFCC(TransformerMixin, BaseEstimator):
    """`pyshm.mfcc` of each pass, flattened to (channels x frames x filters).

    `frames` and `filters` default to 6 and 61, or fewer where the passes are too short or slowly sampled.
    `channels` takes names or indices; by default all are used. `fs` may be left out for Records.
    A Pipeline that starts with this step can be exported.
    """

    def __init__(
        self,
        fs: float | None = None,
        frames: int | None = None,
        filters: int | None = None,
        overlap: float = 0.0,
        fmin: float = 0.0,
        fmax: float | None = None,
        spacing: str = "mel",
        n_fft: int | None = None,
        channels: Channels | None = None,
    ) -> None:
        self.fs = fs
        self.frames = frames
        self.filters = filters
        self.overlap = overlap
        self.fmin = fmin
        self.fmax = fmax
        self.spacing = spacing
        self.n_fft = n_fft
        self.channels = channels

    def fit(self, X: Batch, y: Any = None) -> "MFCC":
        settings = self.get_params()
        sensor, lengths = survey(as_batch(X), settings.pop("fs"), settings.pop("channels"))
        self.features_ = MfccFeatures.fitted(sensor, *usual_lengths(lengths), **settings)
        return self

    def transform(self, X: Batch) -> NDArray[np.float32]:
        check_is_fitted(self)
        return extract_rows(self.features_.extract, as_batch(X))


class Spectrum(TransformerMixin, BaseEstimator):
    """The amplitude spectrum of each whole pass from `fmin` to `fmax` Hz, one channel after another.

    The lines are `fs / n_fft` apart, at `frequencies_`; `n_fft` defaults to the power of two that holds the
    longest training pass. For study: a Pipeline with this step cannot be exported.
    """

    def __init__(
        self,
        fs: float | None = None,
        fmin: float = 0.0,
        fmax: float | None = None,
        n_fft: int | None = None,
        channels: Channels | None = None,
    ) -> None:
        self.fs = fs
        self.fmin = fmin
        self.fmax = fmax
        self.n_fft = n_fft
        self.channels = channels

    def fit(self, X: Batch, y: Any = None) -> "Spectrum":
        sensor, lengths = survey(as_batch(X), self.fs, self.channels)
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
        samples = self.sensor_.samples(record)
        screen(samples, self.sensor_.used, self.sensor_.names)
        samples = samples[list(self.sensor_.used)]
        length = samples.shape[1]
        padded = np.pad(samples - samples.mean(axis=1, keepdims=True), [(0, 0), (0, -length % self.n_fft_)])
        # Wrapping a longer pass around gives its spectrum at the same lines, with no sample dropped.
        wrapped = padded.reshape(len(samples), -1, self.n_fft_).sum(axis=1)
        return np.abs(rfft(wrapped)[:, self._lines]).ravel() * np.float32(2 / length)
