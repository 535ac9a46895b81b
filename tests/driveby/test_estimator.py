import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import pyshm
from pyshm.simulate import FOOTBRIDGE, LAB, passes

MASSES = (0, 12, 27)


def simulate(count, seed, site=LAB, **changes):
    return passes(site, count, seed, **changes).records


@pytest.fixture(scope="module")
def training():
    return [x for mass in MASSES for x in simulate(20, mass, added_mass=mass)], np.repeat(MASSES, 20)


@pytest.fixture(scope="module")
def fresh():
    return [x for mass in MASSES for x in simulate(10, 100 + mass, added_mass=mass)], np.repeat(MASSES, 10)


@pytest.fixture(scope="module")
def fitted(training):
    return pyshm.DriveBy(LAB.fs).fit(*training)


def tones(count, samples=1500, fs=200, seed=0, channels=1):
    """Two classes that differ in one resonance, in passes of unequal length."""
    rng = np.random.default_rng(seed)
    labels = np.resize(["sound", "cracked"], count)
    times = [np.arange(int(samples * rng.uniform(0.9, 1.1))) / fs for _ in labels]
    return [
        np.sin(2 * np.pi * fs * (0.1 if label == "sound" else 0.08) * t)
        + rng.normal(0, 0.3, (channels, t.size))
        for label, t in zip(labels, times, strict=True)
    ], labels


def test_fresh_passes_are_right_and_familiar(fitted, fresh):
    found = fitted.assess(fresh[0])
    assert (found.label == fresh[1]).all()
    assert found.familiar.mean() >= 0.9


def test_each_axles_gain_and_gravity_are_ignored(fitted, fresh):
    remounted = [x * np.float32([[0.7], [1.3]]) + np.float32(9.81) for x in fresh[0]]
    np.testing.assert_allclose(fitted.assess(remounted).score, fitted.assess(fresh[0]).score, atol=0.5)


@pytest.mark.parametrize(
    "change",
    [
        {"added_mass": 100},
        {"site": replace(LAB, spans=(3.4, 3.4))},
        {"site": replace(LAB, vehicle=replace(LAB.vehicle, tyre_stiffness=1.2e5))},
    ],
)
def test_a_far_larger_change_or_another_bridge_or_vehicle_is_unfamiliar(fitted, change):
    assert fitted.assess(simulate(10, 7, **change)).familiar.mean() <= 0.1


def test_white_noise_gets_a_label_but_is_unfamiliar(fitted):
    noise = np.random.default_rng(0).standard_normal((3, 2, 60_000))
    assert set(fitted.predict(noise)) <= set(MASSES)
    assert not fitted.assess(noise).familiar.any()


@pytest.mark.parametrize(
    "settings",
    [{}, {"kernel": "rbf"}, *({"recipe": "paper", "kernel": k} for k in (None, "poly", "rbf", "sigmoid"))],
)
def test_the_core_gives_the_labels_of_scikit_learn(training, fresh, settings):
    model = pyshm.DriveBy(LAB.fs, **settings).fit(*training)
    rows = np.array([model.features_.extract(x) for x in fresh[0]])
    np.testing.assert_array_equal(model.predict(fresh[0]), model.classifier_.predict(rows))


def test_the_papers_recipe_reads_the_rear_axle_as_published(training):
    features = pyshm.DriveBy(LAB.fs, "paper").fit(*training).features_
    x = training[0][0]
    np.testing.assert_allclose(features.extract(x), pyshm.mfcc(x[1], LAB.fs, n_fft=features.n_fft).ravel())


def test_pickled_exported_and_cloned_models_agree(fitted, training, fresh, tmp_path):
    pyshm.export(fitted, tmp_path / "m.shm")
    for copy in (
        pickle.loads(pickle.dumps(fitted)),
        pyshm.load(tmp_path / "m.shm"),
        clone(fitted).fit(*training),
    ):
        np.testing.assert_array_equal(copy.assess(fresh[0]).score, fitted.assess(fresh[0]).score)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_model_selection_works_on_passes_of_unequal_length(recipe):
    batch, labels = tones(24)
    assert cross_val_score(pyshm.DriveBy(200, recipe), batch, labels, cv=3, scoring="roc_auc").min() == 1
    grid = {"C": [0.1, 1], "frames": [1, 4]}
    search = GridSearchCV(pyshm.DriveBy(200, recipe), grid, cv=3, error_score="raise").fit(batch, labels)
    assert search.best_score_ == 1


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize(("count", "samples"), [(4, 1500), (12, 100), (12, 40_000)])
def test_settings_fit_few_short_or_long_passes(recipe, count, samples):
    model = pyshm.DriveBy(200, recipe).fit(*tones(count, samples))
    for scale in (0.7, 1.15):
        batch, labels = tones(6, int(samples * scale), seed=1)
        assert model.score(batch, labels) == 1


def test_a_class_of_one_pass_is_learnt_but_not_trusted():
    batch, labels = tones(20)
    model = pyshm.DriveBy(200).fit([*batch[::2], batch[1]], [*labels[::2], labels[1]])
    assert (model.predict(batch[:2]).tolist(), model.to_model().trusted) == (["sound", "cracked"], False)


def test_one_channel_at_1_khz_keeps_a_small_frame():
    assert pyshm.DriveBy(1000).fit(*tones(6, 30_000, fs=1000)).features_.frame == 1024


def test_the_vertical_of_a_three_axis_record_is_used_and_the_others_may_be_dead():
    batch, labels = tones(10)
    records = [pyshm.Record(np.vstack([0 * x, x + 9.81, 0 * x]), 200, list("xyz"), "m/s^2") for x in batch]
    model = pyshm.DriveBy().fit(records, labels)
    assert model.features_.sensor.used == (1,)
    assert model.score(records, labels) == 1


def test_day_to_day_variation_stays_familiar_when_days_are_given():
    def day(seed):
        batch, labels = tones(10, seed=seed)
        colour = [1, np.random.default_rng(seed).uniform(-0.5, 0.5), 0]
        return [np.convolve(x[0], colour, "same") for x in batch], labels

    days = [day(seed) for seed in range(6)]
    batch, labels = [x for batch, _ in days for x in batch], np.concatenate([labels for _, labels in days])
    model = pyshm.DriveBy(200).fit(batch, labels, days=np.repeat(range(6), 10))
    assert model.assess([x for seed in range(6, 12) for x in day(seed)[0]]).familiar.mean() >= 0.9


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda x: x[:, :20], "short"), (lambda x: 0 * x, "dead"), (lambda x: np.vstack([x, x]), "channel")],
)
def test_a_bad_pass_is_named(spoil, message):
    batch, labels = tones(8)
    batch[5] = spoil(batch[5])
    with pytest.raises(pyshm.RecordError, match=f"record 5: .*{message}"):
        pyshm.DriveBy(200).fit(batch, labels)


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"recipe": "best"}, "ababab", "recipe"),
        ({"kernel": "precomputed"}, "ababab", "kernel"),
        ({"fs": None}, "ababab", "fs"),
        ({"fmax": 150}, "ababab", "fmax"),
        ({}, "aaaaaa", "compare"),
        ({}, "abab", "6 passes but 4 labels"),
        ({}, "abcdab", "too few"),
    ],
)
def test_bad_settings_and_labels_are_refused(settings, labels, message):
    with pytest.raises(ValueError, match=message):
        pyshm.DriveBy(**{"fs": 200, **settings}).fit(tones(6)[0], list(labels))


def test_copies_of_one_pass_a_class_are_refused():
    batch, labels = tones(2)
    with pytest.raises(ValueError, match="copies"):
        pyshm.DriveBy(200).fit(batch * 3, np.tile(labels, 3))


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        pyshm.DriveBy(200).predict(tones(1)[0])


def test_threads_give_the_same_results(fitted, fresh):
    alone, shared = fitted.assess(fresh[0]), fitted.assess(fresh[0], n_jobs=2)
    assert all(np.array_equal(a, b) for a, b in zip(vars(alone).values(), vars(shared).values(), strict=True))
    assert np.array_equal(fitted.predict(fresh[0], n_jobs=-1), alone.label)
    with pytest.raises(ValueError, match="record 7"):
        fitted.predict([*fresh[0][:7], np.zeros((2, 60_000)), *fresh[0]], n_jobs=2)


@pytest.mark.parametrize("labels", [np.arange(40) // 2 % 2, np.arange(40) // 2 < 2])
def test_no_label_of_a_model_at_chance_is_trusted(labels, tmp_path):
    records, true_labels = tones(40)
    for given, trusted in (labels, False), (true_labels, True):
        pyshm.export(pyshm.DriveBy(200).fit(records, given), tmp_path / "m.shm")
        model = pyshm.load(tmp_path / "m.shm")
        assert (model.trusted, model.assess(records).familiar.any()) == (trusted, trusted)
        assert (model.accuracy.passes, model.accuracy.right == 1) == (40, trusted)


def test_an_untrained_load_or_a_wrong_clock_is_seldom_familiar():
    batch = [x for mass in (0, 192) for x in simulate(50, mass, FOOTBRIDGE, added_mass=mass)]
    model = pyshm.DriveBy(FOOTBRIDGE.fs).fit(batch, np.repeat([0, 192], 50))

    def familiar(site=FOOTBRIDGE, **state):
        return model.assess(simulate(20, 1, site, **state)).familiar.mean()

    assert familiar() >= 0.9
    assert familiar(added_mass=100) <= 0.35
    assert familiar(replace(FOOTBRIDGE, fs=1.01 * FOOTBRIDGE.fs)) <= 0.2
