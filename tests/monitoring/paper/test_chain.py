import numpy as np
import pytest
from sklearn.decomposition import PCA

import pyshm
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.storage import export
from pyshm.monitoring.paper.chain import PaperChain, remove_first_component
from pyshm.simulate.two_span import FS, SENSORS, SPANS, Bridge, crossings, moving_load, scenario
from tools.reproduce.temperature import BASELINE_TEMPERATURES, fitted_chain, four_crossings


@pytest.fixture(scope="module")
def healthy():
    return Bridge()


@pytest.fixture(scope="module")
def chain(healthy):
    return fitted_chain(healthy)


@pytest.fixture(scope="module")
def batch(healthy):
    return four_crossings(healthy, Bridge([scenario(3, 0.9)]))


@pytest.fixture(scope="module")
def result(chain, batch):
    return chain.assess(batch)


def test_s01_flags_the_damage_and_not_the_return_to_frost(result):
    assert result.detections[2, 0].all()
    assert not result.detections[3, 0].any()
    assert result.judged.tolist() == [False, True, True, True]
    assert result.alarm[2:].all()


def test_the_experiment_alarms_with_no_damage_too(chain, healthy):
    assert chain.assess(four_crossings(healthy, healthy)).detections[2, 0].all()


def test_the_steps_have_the_papers_sizes(result):
    steps = result.sensors[0]
    assert steps.frequencies.shape == steps.corrected.shape == (4, 6, 560)
    assert result.sensors[1].frequencies.shape == (4, 5, 560)
    assert steps.intervals.shape == (20, 2)
    assert np.isfinite(steps.dc[:, 0]).sum() == 16
    assert np.isfinite(steps.di[:, 0]).sum() == 12
    assert steps.decompositions[1].frequencies[[0, 2, 3, 4, 5]] == pytest.approx(
        [15.6, 48, 56.5, 98.7, 110], rel=0.01
    )


def test_pca_takes_out_the_temperature(result):
    steps = result.sensors[0]
    before, after = (np.ptp(np.median(f[:2, 0], axis=-1)) for f in (steps.frequencies, steps.corrected))
    assert after < before / 5


def test_pca_matches_scikit_learn():
    rows = np.random.default_rng(0).normal(20, 3, (9, 4, 3))
    scores, corrected = remove_first_component(rows[:8], rows[8])
    table = rows[..., 1]
    mean, spread = table.mean(axis=0), table.std(axis=0, ddof=1)
    pca = PCA()
    expected = pca.fit_transform((table - mean) / spread)[8]
    assert abs(scores[:, 1]) == pytest.approx(abs(expected))
    assert corrected[:, 1] == pytest.approx(mean + spread * pca.inverse_transform([[0, *expected[1:]]])[0])


def test_a_state_continues_the_stream(chain, batch, result):
    rest = chain.assess(batch[1:], state=chain.assess(batch[:1]).state)
    np.testing.assert_array_equal(rest.sensors[2].di, result.sensors[2].di[5:])


def test_the_starts_agree_best_at_s01(chain, batch):
    assert chain.locate(batch, SPANS, SENSORS).position == 2.5


def test_s02_and_s05_get_five_modes_and_are_discarded(chain, batch, result):
    assert chain.modes_.tolist() == [6, 5, 6, 6, 5, 6]
    assert result.kept.tolist() == np.isfinite(result.di[-1, -1]).tolist() == [True, False, True] * 2
    assert not result.detections[:, [1, 4]].any()
    assert not chain.locate(batch, SPANS, SENSORS).scores[[1, 4]].any()


def test_the_sensor_at_a_node_is_found_on_another_bridge_whatever_its_gain():
    bridge = Bridge(spans=(12, 12), sensors=(18, 2.5, 9.5, 14.5, 21.5))
    gains = np.array([[100], [1], [0.01], [1], [1]])
    baseline = [gains * moving_load(bridge, degrees) for degrees in (-10, 0, 30, 40)]
    chain = PaperChain(FS).fit(baseline)
    assert chain.kept_.tolist() == [False, True, True, True, True]
    assert chain.assess(baseline[:2]).judged.tolist() == [False, True]
    assert PaperChain(FS, modes=[6] * 5).fit(baseline).kept_.all()
    assert PaperChain(FS, watched=5).fit(baseline).modes_.min() == 6
    assert PaperChain(FS).fit([x[0] for x in baseline]).kept_.all()


def test_the_indices_are_drawn_and_tabled_for_the_sensors_kept(result):
    axes = pyshm.plots.indices(result).axes
    assert [each.get_ylabel() for each in axes[::2]] == ["ch0", "ch2", "ch3", "ch5"]
    drawn = {line.get_label(): line.get_ydata() for each in axes[2:4] for line in each.lines}
    for name in ("dc", "cb", "di"):
        np.testing.assert_array_equal(
            drawn[name.upper()], np.median(getattr(result.sensors[2], name), axis=1)
        )
    assert len(result.to_frame()) == 4 and len(repr(result)) < 600


def test_a_long_baseline_keeps_its_extremes(healthy):
    degrees = [20, -30, 70, -29, 69, 10, -28, 68, -27, 67]
    records = [moving_load(healthy, value)[0] for value in degrees]
    told, untold = (PaperChain(FS).fit(records, given).baseline_[0] for given in (degrees, None))
    assert len(told) == 8
    np.testing.assert_array_equal(told, untold)
    assert (abs(np.median(told[:, 0], axis=-1) - 15.8) > 1).all()


def test_a_short_record_is_refused_by_number(chain, batch):
    with pytest.raises(ValueError, match="record 1: it has 500 samples"):
        chain.assess([batch[0], batch[1][:, :500]])


def test_vmd_is_stopped_on_noisy_records_and_says_so(chain, result):
    noisy = chain.assess(crossings(Bridge(), 2, seed=0).records)
    stopped = [
        [each.iterations == chain.max_iter for each in steps.decompositions] for steps in noisy.sensors
    ]
    assert result.converged.all()
    assert not noisy.converged.all()
    np.testing.assert_array_equal(noisy.converged.T, np.logical_not(stopped))


def test_a_saved_chain_gives_the_same_indices(batch, result, tmp_path):
    baseline = [moving_load(Bridge(), degrees) for degrees in BASELINE_TEMPERATURES]
    export(pyshm.Monitor(FS, recipe="paper").fit(baseline), tmp_path / "paper.shm")
    loaded = PaperChain.load(tmp_path / "paper.shm")
    np.testing.assert_array_equal(loaded.assess(batch).di, result.di)
    (tmp_path / "bad.shm").write_bytes(ModelFile.pack(ModelKind.PAPER, {"PAPR": b"PK\x03\x04"}).bytes)
    with pytest.raises(ValueError, match="damaged"):
        PaperChain.load(tmp_path / "bad.shm")
