"""MFCC, inference, and raw pass to label, each beside what a user would otherwise run.

python -m tools.bench.drive_by        (needs the bench extra)
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import audioflux
import librosa
import numpy as np
import onnxruntime
import pyfftw
from numpy.typing import NDArray
from skl2onnx import to_onnx
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import pyshm
from pyshm._native.container import simd_path
from pyshm.model.compiling import compile_classifier
from pyshm.signal.cepstrum import checked_mfcc
from tools.bench.timing import print_header, print_race, race

Floats = NDArray[np.float32]
Rivals = dict[str, Callable[[Any], Any]]

FILTER_GROUPS = 4
rng = np.random.default_rng()


class TunedNumpy:
    """The same MFCC in float32 NumPy, on a measured pyFFTW plan with cached, banded filters."""

    def __init__(self, fs: float, frames: int, filters: int, n_fft: int) -> None:
        self.frames, self.n_fft = frames, n_fft
        self.padded = pyfftw.zeros_aligned((frames, n_fft), "float32")
        self.fft = pyfftw.builders.rfft(self.padded, planner_effort="FFTW_MEASURE", avoid_copy=True)
        self.counting = np.arange(n_fft, dtype=np.float32)
        self.dct = np.cos(
            np.pi / filters * np.outer(np.arange(filters) + 0.5, np.arange(filters)), dtype="f4"
        )

        edges = 5 * np.expm1(np.linspace(0, np.log1p(fs / 10), filters + 2))
        hz = np.fft.rfftfreq(n_fft, 1 / fs)
        bank = np.array([np.interp(hz, edges[i : i + 3], [0, 1, 0]) for i in range(filters)], np.float32)
        self.bands = []
        for first, stop in pairwise(
            np.linspace(0, filters, FILTER_GROUPS + 1 if n_fft > 2048 else 2, dtype=int)
        ):
            bins = slice(*np.searchsorted(hz, edges[[first, stop + 1]]))
            self.bands.append((bins, np.ascontiguousarray(bank[first:stop, bins].T)))

    def __call__(self, x: Floats) -> Floats:
        length = len(x) // self.frames
        cut, frames = x[: length * self.frames].reshape(self.frames, length), self.padded[:, :length]
        window = 0.5 - 0.5 * np.cos(self.counting[:length] * np.float32(2 * np.pi / (length - 1)))
        np.subtract(cut, cut.mean(axis=1, keepdims=True), out=frames)
        frames *= window
        self.padded[:, length:] = 0
        self.fft.execute()
        squares = self.fft.output_array.view(np.float32)
        squares *= squares
        power = squares[:, ::2] + squares[:, 1::2]
        energies = np.concatenate([power[:, bins] @ weights for bins, weights in self.bands], axis=1)
        return np.log(energies * (2 / (self.n_fft * 0.375 * (length - 1))) + 1e-30) @ self.dct


def tuned_numpy(fs: float, frames: int, filters: int) -> Callable[[Floats], Floats]:
    plan = cache(partial(TunedNumpy, fs, frames, filters))
    smallest_fft = checked_mfcc(fs, frames, filters, 0.0, 0.0, None, "mel", None).smallest_fft
    return lambda x: plan(smallest_fft(len(x)))(x)


def with_librosa(x: Floats) -> Any:
    length = len(x) // 6
    framing: dict[str, Any] = {"n_fft": 16384, "win_length": length, "hop_length": length, "center": False}
    return librosa.feature.mfcc(y=x, sr=10_000, n_mfcc=61, n_mels=61, **framing)


def with_audioflux() -> Callable[[Floats], Any]:
    """Its frames are whole powers of two, so they overlap to make six."""
    kinds = audioflux.type
    bank = audioflux.BFT(
        61, 14, 10_000, slide_length=8600, scale_type=kinds.SpectralFilterBankScaleType.MEL,
        data_type=kinds.SpectralDataType.POWER,
    )  # fmt: skip
    cepstrum = audioflux.XXCC(61)
    return lambda x: cepstrum.xxcc(bank.bft(x, result_type=1), cc_num=61)


def signals(shortest: int, longest: int) -> list[Floats]:
    return [
        rng.standard_normal((n,), np.float32) for n in rng.choice(np.arange(shortest, longest), 40, False)
    ]


def time_mfcc() -> None:
    for shortest, longest, fs, frames, filters in [
        (55_000, 70_000, 10_000, 6, 61),
        (55_000, 70_000, 10_000, 1, 61),
        (1_900, 2_100, 10_000, 6, 20),
        (1_900, 2_100, 500, 6, 20),
        (900_000, 1_000_000, 4_000, 40, 100),
    ]:
        inputs, ours = signals(shortest, longest), partial(pyshm.mfcc, fs=fs, frames=frames, filters=filters)
        rivals: Rivals = {"pyshm": ours, "NumPy + pyFFTW": tuned_numpy(fs, frames, filters)}
        for x in inputs:
            np.testing.assert_allclose(rivals["NumPy + pyFFTW"](x), ours(x), atol=0.05)
        if (shortest, frames) == (55_000, 6):
            rivals |= {"librosa": with_librosa, "audioflux": with_audioflux()}
        work = f"MFCC, {shortest:,} to {longest:,} samples at {fs:,} Hz, {frames} x {filters}"
        print_race(work, race(rivals, inputs))


def onnx_predictor(pipeline: Pipeline, example: Floats) -> Callable[[Floats], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    plain_labels = None if isinstance(pipeline[-1], KMeans) else {"zipmap": False}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # the converter reads deprecated attributes
        converted = to_onnx(pipeline, example, options=plain_labels)
    session = onnxruntime.InferenceSession(converted.SerializeToString(), options)
    label = [session.get_outputs()[0].name]
    return lambda rows: session.run(label, {"X": rows})[0]


def time_inference() -> None:
    centres = 0.25 * rng.standard_normal((7, 366), np.float32)
    labels = np.arange(10_350) % 7
    rows = centres[labels] + rng.standard_normal((len(labels), 366), np.float32)
    estimators = {
        "linear SVC": SVC(kernel="linear"),
        "RBF SVC": SVC(),
        "logistic regression": LogisticRegression(),
        "K-means": KMeans(7),
    }
    for name, last in estimators.items():
        pipeline = make_pipeline(StandardScaler(), last).fit(rows[:350], labels[:350])
        rivals = {
            "pyshm": compile_classifier(pipeline).predict,
            "ONNX Runtime": onnx_predictor(pipeline, rows[:1]),
        }
        assert np.mean(rivals["pyshm"](rows) == rivals["ONNX Runtime"](rows)) > 0.999
        work = f"scaler + 7-class {name}, 366 features"
        print_race(f"{work}, one row", race(rivals, list(rows[:300, np.newaxis])))
        print_race(f"{work}, 10,000 rows", race(rivals, [rows[350:]], rounds=5))


def time_pass_to_label(shortest: int, longest: int) -> None:
    passes, labels = signals(shortest, longest), np.arange(40) % 7
    paper = pyshm.DriveBy(10_000, recipe="paper").fit(passes, labels).to_model()
    features = tuned_numpy(10_000, 6, 61)
    script = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    script.fit([features(x).ravel() for x in passes], labels)
    rivals: Rivals = {
        "pyshm": lambda x: paper.predict([x]),
        "NumPy + pyFFTW + scikit-learn": lambda x: script.predict(features(x).reshape(1, -1)),
    }
    print_race(f"pass to label, paper recipe, {shortest:,} to {longest:,} samples", race(rivals, passes))


if __name__ == "__main__":
    print(f"Vector path: {simd_path()}\n")
    print_header()
    time_mfcc()
    time_inference()
    time_pass_to_label(55_000, 70_000)
    time_pass_to_label(18_000, 23_000)
