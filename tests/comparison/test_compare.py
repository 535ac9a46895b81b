from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt

import pyshm
from pyshm.comparison.reading import deck_of
from pyshm.simulate import FOOTBRIDGE, LAB, ROAD, field, passes
from pyshm.simulate.drive_by import modes
from tools.evaluate.verdicts_passes import hum, phone

FS = LAB.fs
TEN_AND_TWO = np.arange(50) // 5, 10 + np.arange(30) // 15


@cache
def lab(count, seed, **state):
    return passes(LAB, count, seed, **state)


@pytest.fixture
def baseline():
    return lab(50, 0).records


@pytest.fixture
def healthy():
    return lab(30, 1).records


@pytest.fixture
def loaded():
    return lab(30, 2, added_mass=3).records


def test_an_unchanged_bridge_comes_with_the_smallest_visible_change(baseline, healthy):
    result = pyshm.compare(baseline, healthy, FS)
    assert result.status == "unchanged"
    assert result.p_value > 0.01
    assert result.frequency == pytest.approx(modes(LAB)[0][0], rel=0.005)
    assert abs(result.shift) < result.smallest_shift < 0.01
    assert "ruled out" in result.reason
    assert result.changed_bands == ()
    assert 0.25 < result.svm_accuracy < 0.75
    assert len(result.baseline.used) + len(result.baseline.left_out) == 50
    assert pyshm.compare(baseline[:25], healthy[:20], FS).smallest_change_db > result.smallest_change_db


def test_three_kilograms_show_even_in_a_slower_car(baseline, loaded):
    assert pyshm.compare(baseline, loaded, FS).status == "changed"
    assert (
        pyshm.compare(baseline, lab(30, 3, added_mass=3, speed_shift=-0.03).records, FS).status == "changed"
    )


def test_the_changed_band_is_named(baseline, healthy):
    rng = np.random.default_rng(0)
    humming = [
        x[1] + rng.uniform(0.04, 0.05) * np.sin(2 * np.pi * 640 / FS * np.arange(x.shape[1])) for x in healthy
    ]
    result = pyshm.compare([x[1] for x in baseline], humming, FS)
    assert (result.status, "a new tone at 6" in result.reason) == ("inconclusive", True)
    band, (spectrum,) = result.changed_bands[0], result.spectra
    assert 600 < band.low < 640 < band.high < 680
    assert band.change_db > 3
    assert spectrum.frequencies[np.argmax(spectrum.recent_db - spectrum.baseline_db)] == pytest.approx(
        640, abs=10
    )


@pytest.mark.parametrize("gains", [(1.1, 1.1), (1.5, 1), (1, 1e-3), (-1, 1)])
def test_gain_and_polarity_change_nothing(baseline, healthy, gains):
    plain = pyshm.compare(baseline, healthy, FS)
    scaled = pyshm.compare(baseline, [x * np.array(gains)[:, None] for x in healthy], FS)
    assert scaled.p_value == pytest.approx(plain.p_value, abs=0.005)


def test_a_slower_car_fools_the_paper_but_not_the_verdict(baseline):
    result = pyshm.compare(baseline, lab(30, 4, speed_shift=-0.2).records, FS)
    assert result.status == "inconclusive"
    assert "close in speed" in result.reason
    assert result.svm_accuracy > 0.8


def test_the_order_of_passes_does_not_matter(baseline, healthy):
    forwards, backwards = (
        pyshm.compare(baseline, healthy, FS),
        pyshm.compare(baseline[::-1], healthy[::-1], FS),
    )
    assert forwards.p_value == backwards.p_value


def test_equal_lengths_need_speeds(baseline, healthy, loaded):
    before, same, after = ([x[:, :45_000] for x in records] for records in (baseline, healthy, loaded))
    assert pyshm.compare(before, same, FS).status == "unchanged"
    unknown = pyshm.compare(before, after, FS)
    assert (unknown.status, "speed" in unknown.reason) == ("inconclusive", True)
    speeds = lab(50, 0).speeds, lab(30, 2, added_mass=3).speeds
    assert pyshm.compare(before, after, FS, {"Speed": speeds}).status == "changed"


@pytest.mark.parametrize("count", [1, 4, 6])
def test_few_passes_never_clear_a_bridge(baseline, healthy, count):
    result = pyshm.compare(baseline, healthy[:count], FS)
    assert result.status == "inconclusive"
    assert "Collect" in result.reason


def test_repeated_passes_count_once(baseline, loaded):
    same = pyshm.compare(baseline, [1.1 * x for x in baseline], FS)
    assert (same.status, same.p_value) == ("inconclusive", 1)
    assert "repeats" in same.reason
    assert pyshm.compare(baseline, loaded[:2] * 15, FS).status == "inconclusive"
    for before, after in (baseline + loaded, loaded), (baseline, baseline + loaded):
        result = pyshm.compare(before, after, FS)
        assert result.status == "changed"
        assert len(result.recent.used) <= 30


def test_bad_records_are_left_out_and_named(baseline, loaded):
    bad = [np.full((2, 60_000), np.nan), np.zeros((2, 60_000)), loaded[0][:, :100], loaded[0][0]]
    result = pyshm.compare(bad + baseline, loaded, FS)
    assert result.status == "changed"
    assert [item.name for item in result.baseline.left_out if item.refused] == [
        f"baseline[{i}]" for i in range(4)
    ]
    with pytest.raises(ValueError, match=r"no recent pass can be used; recent\[0\]"):
        pyshm.compare(baseline, bad, FS)


def test_missing_conditions(baseline, loaded):
    rng = np.random.default_rng(0)
    cargo = [None, np.nan, *rng.uniform(0, 30, 48)], rng.uniform(5, 25, 30)
    speeds = lab(50, 0).speeds, [None] * 30
    result = pyshm.compare(baseline, loaded, FS, {"cargo": cargo, "speed": speeds, "wind": (None, None)})
    assert (result.status, set(result.conditions)) == ("changed", {"cargo", "speed"})
    assert [item.reason for item in result.baseline.left_out[:2]] == ["the cargo is missing"] * 2
    one_sided = pyshm.compare(baseline, loaded, FS, {"cargo": (cargo[0], None)})
    assert (one_sided.status, "cargo" in one_sided.reason) == ("inconclusive", True)


def test_no_verdict_outside_the_baselines_conditions(baseline, loaded):
    result = pyshm.compare(baseline, loaded, FS, {"cargo": (np.linspace(0, 10, 50), 25)})
    assert result.status == "inconclusive"
    assert "cargo is outside the baseline's 0 to 10" in result.reason


def test_a_temperature_beyond_the_baselines_widens_the_error_and_drops_no_pass(baseline):
    warm = lab(30, 9, temperature=(35, 35)).records
    near, beyond = (
        pyshm.compare(baseline, recent, FS, {"temperature": (20, degrees)})
        for recent, degrees in ((lab(30, 1).records, 20), (warm, 35))
    )
    assert (near.status, beyond.status != "changed") == ("unchanged", True)
    assert beyond.shift_error > 3 * near.shift_error
    assert not any("temperature" in item.reason for item in beyond.recent.left_out)


def test_a_category_explains_its_own_difference(baseline, healthy, loaded):
    before, after = baseline[:45] + loaded[:5], healthy[:5] + loaded[5:]
    lanes = ["North"] * 45 + ["South"] * 5, ["north"] * 5 + ["south "] * 25
    assert pyshm.compare(before, after, FS).status == "changed"
    assert pyshm.compare(before, after, FS, {"lane": lanes}).status == "unchanged"


@pytest.mark.parametrize(
    ("days", "status", "words"),
    [
        (TEN_AND_TWO, "changed", "day to day"),
        ((np.arange(50), 50 + np.arange(30)), "changed", "day to day"),
        ((np.arange(50) // 20, TEN_AND_TWO[1]), "inconclusive", "3 baseline day(s)"),
        ((TEN_AND_TWO[0], 10), "inconclusive", "another day"),
        ((None, TEN_AND_TWO[1]), "inconclusive", "1 baseline day(s)"),
    ],
)
def test_a_change_needs_enough_days(baseline, loaded, days, status, words):
    result = pyshm.compare(baseline, loaded, FS, days=days)
    assert result.status == status
    assert words in result.reason


def test_no_difference_needs_no_days(baseline, healthy):
    assert pyshm.compare(baseline, healthy, FS, days=("Monday", "Tuesday")).status == "unchanged"


def test_a_change_in_the_last_few_passes_is_not_cleared(baseline, healthy):
    result = pyshm.compare(baseline, healthy[:26] + lab(4, 6, added_mass=7).records, FS)
    assert result.status == "inconclusive"
    assert "just begun" in result.reason


def test_one_odd_day_is_neither_changed_nor_unchanged(baseline, healthy, loaded):
    assert pyshm.compare(baseline, healthy[:15] + loaded[:15], FS, days=TEN_AND_TWO).status == "inconclusive"


@pytest.mark.parametrize("spell", [datetime.date, datetime.isoformat, np.datetime64, pd.Timestamp])
def test_days_in_any_form_equal_those_of_the_records(baseline, loaded, spell):
    first = datetime(2026, 3, 1, 8)
    starts = [[first + timedelta(int(day), 60 * i) for i, day in enumerate(side)] for side in TEN_AND_TWO]
    records = [
        [pyshm.Record(x, FS, start=start) for x, start in zip(*side, strict=True)]
        for side in zip((baseline, loaded), starts, strict=True)
    ]
    for result in (
        pyshm.compare(*records, FS),
        pyshm.compare(baseline, loaded, FS, days=[[spell(start) for start in side] for side in starts]),
    ):
        assert (result.status, result.baseline.days, result.recent.days) == ("changed", 10, 2)


def test_a_fast_clock_is_resampled_rather_than_taken_for_a_change(baseline):
    fast = passes(replace(LAB, fs=1.02 * FS), 30, 5).records
    assert pyshm.compare(baseline, fast, FS).shift == pytest.approx(-0.02, abs=0.004)
    assert pyshm.compare(baseline, [pyshm.Record(x, 1.02 * FS) for x in fast], FS).status == "unchanged"


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_lorry_sees_a_severe_loss_once_the_surface_is_cancelled(order):
    before, same, after = (
        [x[order] for x in passes(ROAD, count, seed, loss=loss).records]
        for count, seed, loss in ((50, 0, 0), (30, 1, 0), (30, 2, 0.5))
    )
    assert pyshm.compare(before, same, ROAD.fs).status == "unchanged"
    band = pyshm.compare(before, after, ROAD.fs).changed_bands[0]
    assert band.signal == "delayed difference"
    assert band.high < 7


@pytest.mark.parametrize("state", [{"added_mass": 1}, {"added_mass": 32}, {"loss": 0.5}, {"loss": 0.9}])
def test_the_shift_is_the_first_modes_however_far_it_goes(baseline, state):
    result = pyshm.compare(baseline, lab(20, 7, **state).records, FS)
    truth = modes(LAB, **state)[0][0] / modes(LAB)[0][0] - 1
    assert result.status == "changed"
    assert result.shift == pytest.approx(truth, abs=3 * result.shift_error + 0.02 * abs(truth))


def van_on_steel(count, seed, loss):
    made = field.passes(field.STEEL, field.VAN, count, seed, sensors="axles", loss=loss, sag=0)
    return list(map(deck_of, made.crossings))


def simulated(site, sensor=np.asarray):
    return lambda count, seed, loss: [sensor(x) for x in passes(site, count, seed, loss=loss).records]


@pytest.mark.parametrize(
    "drive",
    [
        van_on_steel,
        simulated(replace(ROAD, speed=20.0, speed_sd=1.0)),
        simulated(FOOTBRIDGE, lambda x: x[1]),
        simulated(FOOTBRIDGE, lambda x: hum(FOOTBRIDGE, 23, 0.5)(x)[1]),
        simulated(replace(ROAD, speed_sd=0.05), lambda x: x[1]),  # the surface's peaks then stay put
    ],
)
@pytest.mark.parametrize("loss", [0, 0.5])
def test_a_set_up_that_cannot_see_the_bridge_says_so(drive, loss):
    fs = {van_on_steel: 100}.get(drive, 1000)
    result = pyshm.compare(drive(40, 0, 0), drive(24, 1, loss), fs)
    assert (result.status, "cannot see the bridge" in result.reason) == ("inconclusive", True)
    assert np.isnan(result.frequency)


@pytest.mark.parametrize(("loss", "status"), [(0, "unchanged"), (0.5, "changed"), (0.9, "changed")])
def test_days_that_do_not_differ_cost_a_lorry_nothing(loss, status):
    before, after = passes(ROAD, 50, 0).records, passes(ROAD, 30, 1, loss=loss).records
    result = pyshm.compare(before, after, ROAD.fs, days=TEN_AND_TWO)
    assert (result.status, result.as_of, result.baseline.period) == (status, "day 11", "day 0 to day 9")


def test_a_coarse_measurement_rules_nothing_out():
    noisy = replace(ROAD, noise=5 * ROAD.noise)
    result = pyshm.compare(passes(noisy, 30, 0).records, passes(noisy, 14, 1).records, ROAD.fs)
    assert (result.status, "does not rule out a fall of 4%" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize("count", [1, 3])
def test_damage_on_the_last_day_alone_is_not_cleared(baseline, healthy, loaded, count):
    days = TEN_AND_TWO[0], [*(10 + np.arange(30 - count) // 5), *[20] * count]
    result = pyshm.compare(baseline, healthy[count:] + loaded[:count], FS, days=days)
    assert (result.status, "just begun" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize("days", [None, (TEN_AND_TWO[0], 10 + np.arange(30) // 10)])
def test_unchanged_needs_the_newest_passes(baseline, healthy, days):
    def status(cargo):
        return pyshm.compare(baseline, healthy, FS, {"cargo": (np.arange(50) % 20, cargo)}, days).status

    assert status([10] * 20 + [-9] * 10) == "inconclusive"
    assert status([-9] * 10 + [10] * 20) == "unchanged"


@pytest.mark.parametrize(
    ("site", "state", "fault", "words"),
    [
        (LAB, {}, hum(LAB, 50, 0.1), "hum"),
        (LAB, {}, hum(LAB, 31.5, 0.05), "tone"),
        (replace(LAB, noise=1.4 * LAB.noise), {}, np.asarray, "noise"),
        (LAB, {}, lambda x: sosfilt(butter(4, 0.05, output="sos"), x), "filter"),
        (replace(LAB, fs=1.01 * FS), {}, np.asarray, "clock"),
        (LAB, {"temperature": (35, 35)}, np.asarray, "temperature"),
        (LAB, {}, np.flipud, "ruled out"),
    ],
)
def test_the_instruments_and_the_weather_are_not_the_bridge(baseline, site, state, fault, words):
    result = pyshm.compare(baseline, [fault(x) for x in passes(site, 24, 8, **state).records], FS)
    assert result.status == ("unchanged" if fault is np.flipud else "inconclusive")
    assert words in result.reason


@pytest.mark.parametrize("degrees", [60, 90, 180])
def test_each_pass_gives_its_own_vertical(baseline, healthy, loaded, degrees):
    before = list(map(phone(0, 9.81), baseline))
    for recent, status in (healthy, "unchanged"), (loaded, "changed"):
        assert pyshm.compare(before, list(map(phone(degrees, 9.81), recent)), FS).status == status


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_no_longer_feels_the_bridge_is_no_alarm(baseline, healthy, seed):
    rng = np.random.default_rng(seed)
    result = pyshm.compare([x[1] for x in baseline], [rng.standard_normal(x.shape[1]) for x in healthy], FS)
    assert (result.status, "mounting" in result.reason) == ("inconclusive", True)


def test_records_state_their_own_rate(baseline, loaded):
    records = [[pyshm.Record(x, FS) for x in side[:20]] for side in (baseline, loaded)]
    assert pyshm.compare(*records).status == "changed"
    with pytest.raises(ValueError, match="give fs"):
        pyshm.compare(records[0], loaded)


def test_crossings_of_a_bridge_too_stiff_for_the_road_method_are_judged_by_the_deck(baseline, loaded):
    def crossing(x):
        record = pyshm.Record(x, FS, ("front", "rear"))
        return pyshm.Crossing(record, (0, record.duration), sum(LAB.spans))

    result = pyshm.compare(map(crossing, baseline[:20]), map(crossing, loaded[:20]))
    assert (result.status, round(result.frequency), result.spans) == ("changed", 31, "changed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": {"speed": [1.0] * 80}}, "as a pair"),
        ({"conditions": {"speed": ([1.0] * 50, [1.0] * 29)}}, "each of the 30 recent"),
        ({"conditions": {"speed": ("fast", "slow")}}, "must be a number"),
        ({"conditions": [1, 2]}, "must be a dict"),
        ({"days": date(2026, 1, 1)}, "as a pair"),
        ({"false_alarm": 5}, "0.01 means 1%"),
        ({"channels": [2]}, "no single channel 2"),
    ],
)
def test_bad_arguments_are_named(baseline, healthy, options, message):
    with pytest.raises(ValueError, match=message):
        pyshm.compare(baseline, healthy, FS, **options)


@pytest.mark.parametrize("newest", [2, 10])
def test_a_loss_that_only_the_newest_day_has_met_is_not_unchanged(newest):
    def status(seed, loss):
        before, after = (passes(ROAD, count, seed + count).records for count in (50, 30 - newest))
        last = passes(ROAD, newest, seed, loss=loss).records
        days = np.arange(50) // 5, [10 + index % 2 for index in range(len(after))] + [12] * newest
        return pyshm.compare(before, [*after, *last], ROAD.fs, days=days).status

    assert "unchanged" not in {status(seed, 0.5) for seed in range(3)}
    assert "unchanged" in {status(seed, 0.0) for seed in range(3)}
