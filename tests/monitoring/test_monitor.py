import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence

import numpy as np
import pytest
from scipy import signal

import pyshm
from pyshm.model.monitor_model import MonitorState
from pyshm.results import Measurements
from pyshm.simulate.two_span import FS, SENSORS, SPANS, Bridge, Damage, crossings, scenario, traffic
from tests.modal import test_subspace
from tools.evaluate.monitor_field_data import telegraph_road


@pytest.fixture(scope="module")
def bridge():
    return Bridge()


@pytest.fixture(scope="module")
def baseline(bridge):
    return crossings(bridge, 300, seed=0)


@pytest.fixture(scope="module")
def monitor(baseline):
    return pyshm.Monitor(FS).fit(baseline.records)


@pytest.fixture(scope="module")
def healthy(bridge):
    return crossings(bridge, 300, seed=1)


@pytest.fixture(scope="module")
def cracked():
    return crossings(Bridge([scenario(3, 0.9)]), 20, seed=2, temperature=(0, 30))


def true_frequencies(bridge, temperature):
    modes = bridge.modes(temperature)
    vertical = np.sort(np.argsort(-(modes.sensors**2).sum(axis=0))[:6])
    hz = modes.frequencies[vertical]
    # Damping lowers each mode, and in the simulator's integrator also raises it.
    return hz * np.sqrt(1 - 0.015**2) * (1 + 0.015 * np.pi * hz / (20 * FS))


def test_frequencies_are_right_within_their_uncertainty(monitor, bridge):
    result = monitor.assess(crossings(bridge, 100, seed=3, temperature=(20, 20)).records)
    errors = (result.frequencies - true_frequencies(bridge, 20)) / result.uncertainty
    assert np.nanmedian(result.uncertainty / result.frequencies) < 2e-4
    assert 0.8 < np.nanmedian(abs(errors)) / 0.6745 < 1.3


def test_a_healthy_bridge_is_quiet_from_winter_to_summer(monitor, healthy):
    result = monitor.assess([healthy.records[row] for row in np.argsort(healthy.temperatures)])
    assert result.judged.mean() > 0.97
    assert result.flagged.mean() < 0.04
    assert 0.4 < np.nanmean(result.p_value) < 0.6
    assert not result.alarm.any() and not result.unwatched.any()
    assert np.nanstd(np.log(result.corrected), axis=0).max() < 5e-4


def test_a_crack_is_flagged_confirmed_and_located(monitor, cracked):
    result = monitor.assess(cracked.records)
    assert result.flagged.all()
    assert result.alarm.tolist() == [False] * 3 + [True] * 17
    assert monitor.locate(cracked.records, SPANS, SENSORS).position == pytest.approx(5, abs=1)


def test_a_slight_crack_builds_up_to_an_alarm(monitor):
    result = monitor.assess(crossings(Bridge([scenario(2, 0.3)]), 20, seed=4).records)
    assert not result.flagged.all()
    assert result.alarm[-1]


def test_a_nearly_severed_span_alarms_rather_than_abstains(monitor):
    result = monitor.assess(crossings(Bridge([Damage(3, 11, 0.995)]), 10, seed=5).records)
    assert result.flagged.sum() >= 9 and result.alarm[-1]


def test_evidence_carries_over_and_the_alarm_stays_on(monitor, healthy, cracked):
    records = cracked.records[:5] + healthy.records[:30]
    whole, state, evidence = monitor.assess(records), None, []
    for record in records:
        result = monitor.assess([record], state=state)
        state = MonitorState.from_bytes(result.state.to_bytes())
        evidence.append(result.evidence[0])
    assert evidence == whole.evidence.tolist() and state == whole.state
    assert state.alarm and evidence[-1] < whole.threshold
    assert not monitor.assess(records[-1:]).alarm[0]


def test_a_warm_baseline_abstains_in_a_frost(bridge, baseline, healthy):
    warm = [
        x for x, degrees in zip(baseline.records, baseline.temperatures, strict=True) if 10 < degrees < 35
    ]
    cooling = np.argsort(-healthy.temperatures)
    result = pyshm.Monitor(FS).fit(warm).assess([healthy.records[row] for row in cooling])
    assert not result.alarm.any()
    assert not result.judged[healthy.temperatures[cooling] < 0].any()
    assert result.unwatched[-1] and "colder" in result.reasons[-1]


def test_sun_on_one_span_is_no_alarm(monitor, bridge):
    result = monitor.assess(crossings(bridge, 100, seed=6, gradient=6).records)
    assert result.judged.mean() > 0.95 and not result.alarm.any()


def test_only_a_thermometer_tells_an_even_loss_from_warmth(monitor, bridge, baseline):
    softened = crossings(bridge, 10, seed=7, temperature=(30, 30)).records
    with_thermometer = pyshm.Monitor(FS).fit(baseline.records[:60], baseline.temperatures[:60])
    assert with_thermometer.assess(softened, [20] * 10).alarm[-1]
    assert not with_thermometer.assess(softened, [30] * 10).alarm[-1]
    assert not with_thermometer.assess(softened).alarm[-1]
    assert not monitor.assess(softened).alarm[-1]


def on_channel_1(change):
    return lambda x: np.vstack([x[0], change(x[1]), x[2:]])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda x: x * (np.arange(6) < 2)[:, None], "dead or stuck (channel 2)"),
        (lambda x: np.minimum(x, x.max(axis=1, keepdims=True) / 3), "clipped (channel 0)"),
        (lambda x: np.where(np.arange(2000) % 50, x, np.nan), "NaN"),
        (on_channel_1(np.negative), "turned over"),
        (lambda x: x[[1, 0, 2, 3, 4, 5]], "swapped"),
        (lambda x: x[:, :50], "too short"),
        (lambda x: np.random.default_rng(0).standard_normal(x.shape), "no free decay"),
    ],
)
def test_faults_give_a_reason_and_never_read_as_healthy(monitor, healthy, fault, reason):
    result = monitor.assess([fault(x) for x in healthy.records[:20]])
    assert all(result.reasons) and sum(reason in given for given in result.reasons) > 15
    assert not result.judged.any() and not result.flagged.any() and np.isnan(result.p_value).all()
    assert result.unwatched.tolist() == [False] * 19 + [True] and set(result.status) == {"inconclusive"}


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (on_channel_1(np.zeros_like), "dead or stuck (channel 1)"),
        (on_channel_1(lambda x: np.random.default_rng(0).normal(0, x.std() / 50, len(x))), "(channel 1)"),
        (on_channel_1(lambda x: np.minimum(x, x.max() / 3)), "clipped (channel 1)"),
        (on_channel_1(lambda x: np.append(x[1:], np.nan)), "NaN or infinity (channel 1)"),
        (lambda x: np.where(np.arange(2000) == 300, np.nan, x), "unbroken stretch"),
    ],
)
def test_a_partial_fault_is_named_and_the_rest_is_judged(monitor, healthy, cracked, fault, named):
    result = monitor.assess([fault(x) for x in healthy.records[:40]])
    assert sum(named in given for given in result.faults) > 35
    assert (result.status == "unchanged").mean() > 0.85 and not result.alarm.any()
    assert monitor.assess([fault(x) for x in cracked.records[:10]]).status[-1] == "changed"


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 1e-20,
        lambda x: x * 1e20,
        lambda x: np.round(2000 * x + 9810).astype(">i2"),
        lambda x: np.hstack([x[:, -150:], x[:, -300:], x]),
        on_channel_1(lambda x: 1.3 * x),
    ],
)
def test_unit_offset_gain_and_lead_in_change_nothing(monitor, healthy, change):
    plain = monitor.assess(healthy.records[:10])
    changed = monitor.assess([change(x) for x in healthy.records[:10]])
    assert np.median(abs(changed.frequencies - plain.frequencies) / plain.uncertainty) < 0.3


def test_several_decays_in_a_record_are_pooled(monitor, bridge):
    records = crossings(bridge, 4, seed=8, temperature=(20, 20)).records
    apart, together = monitor.assess(records), monitor.assess([np.hstack(records)])
    assert (together.uncertainty[0] < 0.8 * np.median(apart.uncertainty, axis=0)).all()
    assert together.frequencies[0] == pytest.approx(true_frequencies(bridge, 20), rel=3e-4)


def test_heavier_traffic_than_in_the_baseline_is_no_alarm(monitor, bridge):
    result = monitor.assess(traffic(bridge, 20, seed=9, seconds=5, headway=0.3).records)
    assert result.flagged.sum() <= 1 and not result.alarm.any()


@pytest.mark.parametrize(
    ("fs", "view", "count"),
    [
        (FS, lambda x: x, 20),
        (FS, lambda x: x[0], 60),
        (FS / 2, lambda x: signal.resample_poly(x, 1, 2, axis=1), 60),
        (FS * 4, lambda x: signal.resample_poly(x[:2], 4, 1, axis=1), 60),
    ],
    ids=["20 records", "one sensor", "slower rate", "faster rate"],
)
def test_other_setups(baseline, healthy, cracked, fs, view, count):
    monitor = pyshm.Monitor(fs).fit([view(x) for x in baseline.records[:count]])
    control = monitor.assess([view(x) for x in healthy.records[:100]])
    assert monitor.frequencies_[:4] == pytest.approx([15.9, 20.2, 48.8, 57.1], rel=0.02)
    assert control.judged.mean() > 0.9 and not control.alarm.any()
    assert monitor.assess([view(x) for x in cracked.records]).alarm[-1]


def test_close_modes_are_told_apart_by_shape():
    three_spans = Bridge(spans=(14, 18, 14), sensors=(4, 9, 19, 23, 36, 41))
    found = (
        pyshm.Monitor(FS).fit(crossings(three_spans, 30, seed=0, temperature=(5, 19)).records).frequencies_
    )
    assert found[:6] == pytest.approx(three_spans.modes(12).frequencies[1:7], rel=0.005)


def ambient(seed, frequencies):
    """A minute of two modes under steady random forces, at 50 Hz."""
    rng = np.random.default_rng(seed)
    poles = np.exp(2 * np.pi * np.array(frequencies) * rng.uniform(0.98, 1.02) / 50 * (1j - 0.01))
    modal = [signal.lfilter([1], [1, -pole], rng.standard_normal(3000)).real for pole in poles]
    return np.array([[1, 1], [1, -0.5]]) @ modal + rng.standard_normal((2, 3000))


def test_traffic_without_any_free_decay():
    monitor = pyshm.Monitor(50).fit([ambient(seed, [3, 7]) for seed in range(60)])
    assert monitor.model_.describe()["method"] == "ambient"
    assert monitor.frequencies_ == pytest.approx([3, 7], rel=0.01)
    assert not monitor.assess([ambient(seed, [3, 7]) for seed in range(100, 200)]).alarm.any()
    assert monitor.assess([ambient(seed, [2.9, 7]) for seed in range(200, 210)]).alarm[-1]


def test_the_lowest_mode_is_followed_and_the_engineer_may_choose():
    def record(seed, lowest=1.5):
        rng = np.random.default_rng(seed)
        poles = np.exp(2 * np.pi * np.array([lowest, 12, 30.5]) / 100 * (1j - 0.01))
        modal = np.array([signal.lfilter([1], [1, -pole], rng.standard_normal(6000)).real for pole in poles])
        return (modal / modal.std(axis=1, keepdims=True)).sum(axis=0) + 0.05 * rng.standard_normal(6000)

    records = [record(seed) for seed in range(20)]
    monitor = pyshm.Monitor(100).fit(records)
    assert monitor.frequencies_ == pytest.approx([1.5, 12, 30.5], rel=0.01)
    result = monitor.assess([record(seed, 1.35) for seed in range(50, 60)])
    assert result.status[-1] == "changed" and np.nanmedian(result.damping[:, 1]) == pytest.approx(
        0.01, rel=0.3
    )
    for choice in ({"band": (5, 40)}, {"modes": [30, 12.2]}):
        chosen = pyshm.Monitor(100, **choice).fit(records)
        assert chosen.frequencies_ == pytest.approx([12, 30.5], rel=0.01)
        assert list(chosen.unfollowed_) == pytest.approx([1.5], rel=0.02)
    with pytest.raises(ValueError, match="no mode at 20 Hz"):
        pyshm.Monitor(100, modes=[12, 20]).fit(records)


def test_unequal_bearings_hide_no_crack_and_make_sunshine_no_alarm():
    pads = (6, 2, 4)
    healthy = Bridge(pads=pads)
    monitor = pyshm.Monitor(FS).fit(crossings(healthy, 250, seed=0).records)
    sunny = crossings(healthy, 40, seed=1, gradient=6).records
    assert not monitor.assess(sunny).alarm.any()
    regained = monitor.assess([on_channel_1(lambda x: 1.2 * x)(x) for x in sunny])
    assert not regained.alarm.any() and 0.98 < np.nanmedian(regained.mac) < 0.999
    over_the_pier = monitor.assess(crossings(Bridge([scenario(5, 0.5)], pads), 20, seed=2).records)
    assert over_the_pier.flagged.mean() > 0.5 and over_the_pier.alarm[-1]


def test_faulty_sensors_do_not_move_close_modes(sites):
    import tu1402

    monitor = pyshm.Monitor(tu1402.FS).fit(tu1402.records("healthy", 30, 0, seconds=40).records)
    records = tu1402.records("healthy", 10, 1, seconds=40).records
    whole, short = monitor.assess(records), monitor.assess([on_channel_1(np.zeros_like)(x) for x in records])
    assert np.median(short.frequencies / whole.frequencies, axis=0) == pytest.approx([1] * 6, abs=5e-4)
    turned = monitor.assess([x * np.repeat([[1], [-1]], 3, axis=0) for x in records])
    assert all("turned over" in reason for reason in turned.reasons)


def test_modes_that_the_sound_sensors_cannot_part_are_not_made_up(sites):
    import tu1402

    monitor = pyshm.Monitor(tu1402.FS).fit(tu1402.records("healthy", 20, 0, seconds=30).records)
    one_span = [
        x * np.repeat([[0], [1]], 3, axis=0) for x in tu1402.records("healthy", 4, 1, seconds=30).records
    ]
    result = monitor.assess(one_span)
    assert np.isnan(result.frequencies[:, :2]).all() and set(result.status) == {"inconclusive"}


def test_a_neighbour_that_a_dead_sensor_lets_in_is_no_alarm():
    rng, damping = np.random.default_rng(0), np.array([[0.01], [0.01], [0.033], [0.017], [0.025]])
    shapes = np.array([[10, 10, 10, 10], [0, 0, 4, 9], [2, -3, 9, -2], [-1, 8, 5, -1], [0, 1, 0, 10]])
    records = [test_subspace.ambient(rng, [10, 35, 46, 53.7, 58.7], damping, 60, shapes) for _ in range(45)]
    monitor = pyshm.Monitor(test_subspace.FS).fit(records[:30])
    assert len(monitor.frequencies_) == 5
    assert not monitor.assess([on_channel_1(np.zeros_like)(x) for x in records[30:]]).alarm.any()


def test_threads_give_the_same_result(monitor, cracked):
    assert monitor.assess(cracked.records, n_jobs=2).state == monitor.assess(cracked.records).state


def test_a_mode_that_stays_away_is_reported(monitor, healthy):
    measured = monitor.model_.measure(healthy.records[:40])
    measured.frequencies[::2, 1] = np.nan
    assert not monitor.model_.judge(measured).unwatched.any()
    measured.frequencies[10:, 4] = np.nan
    result = monitor.model_.judge(measured)
    assert result.judged[-1] and result.unwatched[-1] and not result.unwatched[:29].any()


def test_telegraph_road(field_data):
    monitor, recorded, slowed = telegraph_road(field_data / "telegraph-road", day=3)
    assert monitor.frequencies_[:3] == pytest.approx([2.45, 2.9, 4.8], rel=0.025)
    assert recorded.judged.sum() >= 8 and not recorded.alarm.any()
    assert slowed.alarm[-1]


class Files(Sequence):
    """Gives a fresh copy each time, and counts how many are alive."""

    def __init__(self, records):
        self.records, self.given, self.most_alive = records, [], 0

    def __len__(self):
        return len(self.records)

    def __getitem__(self, row):
        if row == 7:
            raise OSError("unreadable")
        record = self.records[row].astype(np.float32) * (row != 9)
        self.given = [*(ref for ref in self.given if ref() is not None), weakref.ref(record)]
        self.most_alive = max(self.most_alive, len(self.given))
        return record


def test_fit_holds_few_records_and_leaves_out_bad_ones(baseline):
    files = Files(baseline.records[:150])
    monitor = pyshm.Monitor(FS).fit(files, baseline.temperatures[:150])
    assert files.most_alive < 50
    assert monitor.left_out_[7] == "unreadable" and "dead" in monitor.left_out_[9]
    assert len(monitor.baseline_.reasons) == 150 - len(monitor.left_out_)
    assert not monitor.assess(baseline.records[150:200], baseline.temperatures[150:200]).alarm.any()


def test_a_saved_model_judges_alike_on_numpy_alone(monitor, cracked, tmp_path):
    pyshm.export(monitor, tmp_path / "bridge.shm")
    np.save(tmp_path / "records.npy", cracked.records[:3])
    script = (
        "import sys, numpy, pyshm;"
        "model, records = pyshm.load(sys.argv[1]), numpy.load(sys.argv[2]);"
        "print(model.assess(records).p_value.tolist(), {'scipy', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, tmp_path / "bridge.shm", tmp_path / "records.npy"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == f"{monitor.assess(cracked.records[:3]).p_value.tolist()} set()\n"


def test_records_can_be_measured_in_other_processes(monitor, cracked):
    copy = pickle.loads(pickle.dumps(monitor.model_))
    measured = Measurements.joined([copy.measure([record]) for record in cracked.records])
    assert monitor.model_.judge(measured).state == monitor.assess(cracked.records).state


def test_bad_input_names_its_cause(monitor, baseline):
    record = baseline.records[0]
    noise = list(np.random.default_rng(0).standard_normal((20, 2, 2000)))
    for call, message in [
        (lambda: pyshm.Monitor(0), "sampling rate"),
        (lambda: pyshm.Monitor(FS, recipe="best"), "recipe"),
        (lambda: pyshm.Monitor(FS, modes=[15, 300]), "lie between"),
        (lambda: pyshm.Monitor(FS, modes=[]), "1 to 32"),
        (lambda: pyshm.Monitor(FS, band=(20, 5)), "rising"),
        (lambda: pyshm.Monitor(FS).assess([record]), "call fit"),
        (lambda: pyshm.Monitor(FS).fit(baseline.records[:10]), "at least 15"),
        (lambda: pyshm.Monitor(FS).fit(noise), "no mode"),
        (lambda: pyshm.Monitor(FS).fit([record.T] * 20), "transpose"),
        (lambda: pyshm.Monitor(FS).fit([record * 0] * 20), "dead"),
        (lambda: pyshm.Monitor(FS).fit(baseline.records, [20.0]), "one value for each"),
        (lambda: monitor.assess(record), r"\[x\]"),
        (lambda: monitor.assess([record[:5]]), "5 channel"),
        (lambda: monitor.assess([pyshm.Record(record, 2 * FS)]), "sampling rate"),
        (lambda: monitor.assess([record], state=b""), "state"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
