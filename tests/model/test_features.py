import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.svm import SVC

import pyshm
from pyshm import Record, RecordError
from pyshm.model.compiling import compile_classifier
from pyshm.model.features import BandFeatures, MfccFeatures
from pyshm.model.sensor import Sensor
from tests.signal.test_cepstrum import triangles

AXLES = Sensor(500.0, 2, ("front", "rear"), "m/s^2", (0, 1))


def axles(samples=4000, seed=0):
    rng = np.random.default_rng(seed)
    return (9.81 + rng.standard_normal(samples) + 0.3 * rng.standard_normal((2, samples))).astype(np.float32)


def band_energies(x, bank, frame, hop):
    frames = np.lib.stride_tricks.sliding_window_view(x.astype(float), frame)[::hop]
    spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * np.hanning(frame))
    return bank @ (abs(spectra) ** 2).sum(axis=0)


@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize(("frame", "hop", "bands"), [(16, 7, 40), (256, 103, 150), (2048, 2048, 450)])
def test_band_levels_match_float64_and_ignore_each_gain(frame, hop, bands, pair):
    bank = triangles(500, frame, bands, 0, 225, "mel")
    bank, x = bank[bank.any(axis=1)], axles()
    signals = x.astype(float)
    if pair:
        front, rear = (axle / np.sqrt(band_energies(axle, bank, frame, hop).sum()) for axle in signals)
        signals = [front + rear, front - rear]
    levels = np.log([band_energies(signal, bank, frame, hop) for signal in signals])
    expected = (levels - levels.mean(axis=1, keepdims=True)).ravel()

    features = BandFeatures(AXLES, frame, hop, bands, fmax=225, pair=pair)
    assert features.size == 2 * len(features.centres) == expected.size
    np.testing.assert_allclose(features.extract(x), expected, atol=2e-3)
    np.testing.assert_allclose(features.extract(x * np.float32([[1024], [1 / 64]])), expected, atol=2e-3)


def test_band_centres_are_the_peaks():
    centres = BandFeatures(AXLES, 256, 128, 9, spacing="even").centres
    np.testing.assert_allclose(centres, np.arange(25, 250, 25), rtol=1e-6)


def test_mfcc_features_are_the_public_function_of_each_used_channel():
    features = MfccFeatures.fitted(Sensor(500.0, 2, None, None, (1, 0)), 3500, 4500, overlap=0.5)
    expected = pyshm.mfcc(axles()[::-1], 500, overlap=0.5, n_fft=features.n_fft).ravel()
    np.testing.assert_array_equal(features.extract(axles()), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(features)).extract(axles()), expected)


@pytest.mark.parametrize(
    ("samples", "frames", "filters"), [(60_000, 6, 61), (1024, 6, 42), (300, 2, 37), (40, 1, 10)]
)
def test_settings_fit_the_data(samples, frames, filters):
    features = MfccFeatures.fitted(AXLES, samples, samples)
    assert (features.frames, features.filters) == (frames, filters)
    assert np.isfinite(features.extract(axles(samples * 4 // 3))).all()


@pytest.fixture(scope="module", params=["mfcc", "bands"])
def model(request):
    features = {
        "mfcc": MfccFeatures.fitted(AXLES, 4000, 4000, filters=12),
        "bands": BandFeatures(AXLES, 256, 100, 20, pair=True, min_samples=2000),
    }[request.param]
    rows = [features.extract(axles(seed=seed)) for seed in range(20)]
    compiled = compile_classifier(SVC().fit(rows, np.arange(20) % 2), features)
    assert compiled.features == features
    return compiled


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (Record(axles(), 510), "sampling rate is 510"),
        (Record(axles(), 500, unit="V"), "unit is V"),
        (Record(axles(), 500, ("rear", "roof")), "channels are"),
        (axles()[0], "1 channel"),
        (axles().T, "transpose"),
        (axles(1500), "too short: 1500 samples"),
        (axles() * [[1], [0]], "dead.* on channel rear"),
        (axles().clip(8, 12), "clipped on channel front"),
        (axles() + np.array([[0], [np.nan]]), "not finite"),
        (axles() * 1e30, "too large"),
    ],
)
def test_a_model_says_why_it_refuses(model, record, message):
    with pytest.raises(RecordError, match=f"record 1: .*{message}"):
        model.predict([axles(), record])


def test_channels_are_matched_by_name(model):
    swapped = Record(axles()[::-1], 500, ("Rear", "Front"), "m/s^2")
    assert model.assess([swapped]).score == model.assess([axles()]).score


def test_one_record_is_not_a_batch(model):
    with pytest.raises(ValueError, match=r"\[x\]"):
        model.predict(axles())


def test_threads_share_a_model(model):
    passes = [axles(3000 + 17 * seed, seed) for seed in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: model.assess(passes).score, range(8)))
    np.testing.assert_array_equal(results, np.tile(model.assess(passes).score, (8, 1)))
