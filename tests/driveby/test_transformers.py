import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import pyshm

FS = 500
LABELS = np.resize([40, 50], 12)
_rng = np.random.default_rng(0)
BATCH = [
    np.sin(2 * np.pi * hz * np.arange(n) / FS) + _rng.normal(0, 0.2, (2, n))
    for hz, n in zip(LABELS, _rng.integers(3500, 4096, 12), strict=True)
]


@pytest.mark.parametrize(("channels", "rows"), [(None, [0, 1]), (1, [1])])
def test_mfcc_rows_are_the_function_flattened(channels, rows):
    step = pyshm.MFCC(FS, frames=3, filters=20, overlap=0.5, spacing="even", n_fft=4096, channels=channels)
    expected = [pyshm.mfcc(x[rows], FS, 3, 20, 0.5, spacing="even", n_fft=4096).ravel() for x in BATCH]
    np.testing.assert_allclose(step.fit_transform(BATCH), expected, atol=1e-4)


def test_a_searched_pipeline_exports(tmp_path):
    pipeline = make_pipeline(pyshm.MFCC(FS), StandardScaler(), SVC())
    grid = {"mfcc__filters": [10, 30], "svc__kernel": ["linear", "rbf"]}
    best = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(BATCH, LABELS).best_estimator_
    pyshm.export(best, tmp_path / "m.shm")
    np.testing.assert_array_equal(pyshm.load(tmp_path / "m.shm").predict(BATCH), LABELS)


@pytest.mark.parametrize("length", [3000, 9000])
def test_spectrum_is_the_fourier_sum_at_its_lines_for_shorter_and_longer_passes(length):
    step = pyshm.Spectrum(FS, fmin=30, fmax=35, channels=0).fit(BATCH)
    assert 30 <= step.frequencies_[0] < 30 + FS / 4096 and 35 - FS / 4096 < step.frequencies_[-1] <= 35
    x = np.random.default_rng(1).standard_normal((2, length))
    waves = np.exp(-2j * np.pi * np.outer(step.frequencies_, np.arange(length)) / FS)
    expected = np.abs(waves @ (x[0] - x[0].mean())) * 2 / length
    np.testing.assert_allclose(step.transform([x])[0], expected, atol=1e-6)


@pytest.mark.parametrize("band", [{"fmax": 300}, {"fmin": 20, "fmax": 10}])
def test_spectrum_refuses_an_impossible_band(band):
    with pytest.raises(ValueError, match="fmin and fmax"):
        pyshm.Spectrum(FS, **band).fit(BATCH)
