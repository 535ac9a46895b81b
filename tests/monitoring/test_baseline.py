from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import pyshm
from pyshm.model.monitor_model import MonitorState
from tools.evaluate.monitor_field_data import kw51, long_span

HZ = np.array([3.9, 5.0, 9.8, 10.3, 12.7])
PER_DEGREE = np.array([-0.0012, -0.0006, -0.001, -0.0015, -0.001])
PER_DEGREE_OF_FROST = np.array([0.01, 0.004, 0.008, 0.002, 0.006])


def table(count, seed, weather=(-8, 30), modes=5, missing=0.0, memory=0.0):
    """Modes that differ in how they feel the weather, with 0.1% of scatter."""
    rng = np.random.default_rng(seed)
    degrees = rng.uniform(*weather, (count, 1))
    noise = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(0, 1e-3, (count, 5)), axis=0)
    hz = HZ * np.exp(PER_DEGREE * degrees + PER_DEGREE_OF_FROST * np.maximum(-degrees, 0) + noise)
    return np.where(rng.random(hz.shape) < missing, np.nan, hz)[:, :modes], degrees[:, 0]


@pytest.mark.parametrize(
    ("modes", "missing", "thermometer"), [(5, 0, False), (5, 0.2, False), (2, 0, True), (1, 0.1, True)]
)
def test_one_healthy_row_in_a_hundred_is_flagged(modes, missing, thermometer):
    def rows(count, seed):
        hz, degrees = table(count, seed, modes=modes, missing=missing)
        return hz, degrees if thermometer else None

    baselines = [pyshm.Baseline().fit(*rows(400, seed)) for seed in range(5)]
    results = [baseline.assess(*rows(2000, 10 + seed)) for seed, baseline in enumerate(baselines)]
    judged = np.mean([result.judged for result in results])
    assert judged > 0.88
    assert 0.003 < np.mean([result.flagged for result in results]) / judged < 0.017
    assert not any(result.alarm.any() for result in results)

    hz, degrees = rows(20, 20)
    hz[:, 0] *= 0.99 if modes > 1 else 0.98  # a clock could explain less in one mode
    assert all(baseline.assess(hz, degrees).alarm[-1] for baseline in baselines)


def test_scatter_that_lasts_for_days_is_no_alarm():
    baseline = pyshm.Baseline().fit(table(300, 0, memory=0.9)[0])
    assert not baseline.assess(table(3000, 1, memory=0.9)[0]).alarm.any()


def test_scatter_that_modes_share_is_no_alarm():
    def rows(count, seed):
        shared = np.random.default_rng(seed).normal(0, 0.005, (count, 1)) * [1, 1, -1, -1, 0]
        return table(count, seed + 100)[0] * np.exp(shared)

    baseline = pyshm.Baseline().fit(rows(400, 0))
    assert not baseline.assess(rows(5000, 1)).alarm.any()
    assert baseline.assess(rows(20, 2) * [0.99, 1, 1, 1, 1]).alarm[-1]


@pytest.mark.parametrize("count", [30, 200])
@pytest.mark.parametrize("fall", [0.03, 0.14])
def test_the_noisiest_mode_is_not_taken_for_weather(count, fall):
    rng = np.random.default_rng(0)
    hz = np.exp(rng.normal(0, [0.003, 0.001], (count + 200, 2))) * [4, 11]
    baseline = pyshm.Baseline().fit(hz[:count])
    assert not baseline.assess(hz[count:]).alarm.any()
    assert baseline.assess(hz[-20:] * [1 - fall, 1]).alarm[-1]


def test_a_summer_after_a_narrow_baseline_is_no_alarm():
    baseline = pyshm.Baseline().fit(table(100, 0, (4, 7))[0])
    result = baseline.assess(table(300, 1, (20, 35))[0])
    assert result.unwatched[-1] and not result.alarm.any()


def test_wild_values_in_the_baseline_do_not_blind_it():
    hz = table(400, 0)[0]
    hz[[50, 200], [1, 3]] *= [1.2, 0.7]
    baseline = pyshm.Baseline().fit(hz)
    assert not baseline.assess(table(1000, 1)[0]).alarm.any()
    assert baseline.assess(table(20, 2)[0] * [1, 0.99, 1, 1, 1]).alarm[-1]


@pytest.mark.parametrize(("modes", "thermometer"), [(5, False), (5, True), (1, True)])
def test_an_unseen_frost_is_not_judged(modes, thermometer):
    warm, frost = table(200, 0, (10, 35), modes), table(100, 1, (-8, 0), modes)
    columns = slice(None) if thermometer else slice(1)
    result = pyshm.Baseline().fit(*warm[columns]).assess(*frost[columns])
    assert not result.judged.any() and result.unwatched[-1] and not result.alarm.any()


def test_a_large_even_fall_in_ordinary_weather_is_news():
    baseline = pyshm.Baseline().fit(*table(100, 0))
    hz, degrees = table(10, 1, (10, 20))
    assert baseline.assess(0.85 * hz, degrees).alarm[-1]
    assert not baseline.assess(hz, degrees).alarm[-1]


def test_a_rare_judged_row_does_not_pass_for_watching():
    hz = table(100, 1, (5, 25))[0]
    hz[np.arange(100) % 15 != 0] = np.nan
    result = pyshm.Baseline().fit(table(100, 0)[0]).assess(hz)
    assert result.unwatched[-1] and "too few" in result.reasons[-1]


def test_rows_in_which_a_lost_tracker_gives_one_wrong_mode_are_no_alarm():
    hz = table(20, 1)[0] * [0.8, np.nan, np.nan, np.nan, np.nan]
    result = pyshm.Baseline().fit(table(100, 0)[0]).assess(hz)
    assert not result.judged.any() and not result.alarm.any()


def test_a_noisy_mode_is_no_alarm_in_the_warmest_weather():
    def rows(count, seed, weather):
        noise = np.random.default_rng(seed).normal(0, 0.03, (count, 1)) * [0, 0, 0, 0, 1]
        return table(count, seed + 100, weather)[0] * np.exp(noise)

    assert not pyshm.Baseline().fit(rows(400, 0, (-8, 30))).assess(rows(2000, 1, (28, 30))).alarm.any()


def test_tables_come_in_many_types():
    hz, degrees = table(50, 0, modes=1)
    expected = pyshm.Baseline().fit(hz, degrees).model_.file.bytes
    for column in (hz[:, 0], hz.tolist(), pd.DataFrame(hz), pd.Series(hz[:, 0])):
        assert pyshm.Baseline().fit(column, pd.Series(degrees)).model_.file.bytes == expected


@settings(max_examples=15)
@given(st.integers(20, 60), st.integers(1, 5), st.integers(0, 3), st.sampled_from([0, 1, 1e-6]))
def test_rounded_and_constant_columns_fit(count, modes, decimals, warmth):
    hz, degrees = table(count, count, modes=modes)
    hz, degrees = hz.round(decimals), 15 + warmth * degrees
    result = pyshm.Baseline().fit(hz, degrees).assess(hz, degrees)
    assert result.judged.all() and not result.alarm.any()
    assert ((result.p_value > 0) & (result.p_value <= 1)).all()


@pytest.mark.parametrize("with_temperature", [True, False])
def test_kw51(field_data, with_temperature):
    quiet, retrofitted = kw51(field_data / "kw51_daily.csv", with_temperature)
    assert quiet.judged.mean() > 0.85 and not quiet.alarm.any()
    assert retrofitted.alarm[10]


def test_a_long_span_is_quiet_for_half_a_year_and_shows_a_fall_of_one_percent(field_data):
    baseline, hz, degrees = long_span(field_data / "long_span_year.csv")
    assert (baseline.assess(hz, degrees).status == "unchanged").mean() > 0.95
    assert not baseline.assess(hz, degrees).alarm.any()
    for mode in np.eye(2):
        # Its tracker is 8% off for hours on end, so ten undated rows are only a warning.
        assert set(baseline.assess(hz[:10] * (1 - 0.05 * mode), degrees[:10]).status) == {"inconclusive"}
        result = baseline.assess(hz[:96] * (1 - 0.01 * mode), degrees[:96])
        assert result.alarm[-1] and result.direction == "softer"


@cache
def with_outliers(modes, thermometer):
    """One row in fifty holds a misidentified mode."""
    hz, degrees = table(300, modes, modes=modes)
    hz[::50, -1] *= [0.9, 0.95, 1.1, 0.7, 0.93, 1.04]
    return pyshm.Baseline().fit(hz, degrees if thermometer else None)


@settings(max_examples=60)
@given(st.sampled_from([2, 3, 5]), st.booleans(), st.integers(0, 4), st.integers(0, 1000))
def test_a_larger_fall_is_never_harder_to_confirm(modes, thermometer, mode, seed):
    baseline, (hz, degrees) = with_outliers(modes, thermometer), table(20, seed, (0, 28), modes)
    falls = np.geomspace(2 * baseline.model_.smallest_falls[mode % modes], 0.8, 12)
    lowered = 1 - falls[:, None] * (np.arange(modes) == mode % modes)
    assert falls[0] < 0.05
    assert [baseline.assess(hz * scale, degrees).status[-1] for scale in lowered] == ["changed"] * 12


def test_outliers_do_not_shape_the_model():
    baseline, clean = with_outliers(2, True), pyshm.Baseline().fit(*table(300, 2, modes=2))
    assert set(baseline.left_out_) >= set(range(0, 300, 50)) and len(baseline.left_out_) < 10
    assert baseline.model_.smallest_falls == pytest.approx(clean.model_.smallest_falls, rel=0.3)


def test_the_stated_fall_is_confirmed_in_fresh_rows_and_a_third_of_it_is_not():
    model = pyshm.Baseline().fit(table(400, 0)[0]).model_
    runs = [table(20, seed)[0] for seed in range(1, 11)]
    for mode, fall in zip(np.eye(5), model.smallest_falls, strict=True):
        assert sum(model.assess(hz * (1 - 1.1 * fall * mode)).alarm[-1] for hz in runs) >= 7
        assert sum(model.assess(hz * (1 - fall / 3 * mode)).alarm[-1] for hz in runs) <= 1
    assert model.smallest_change == pytest.approx(model.smallest_falls.max())


def test_a_baseline_that_cannot_rule_out_four_percent_never_says_unchanged():
    hz = [4, 11] * np.exp(np.random.default_rng(0).normal(0, 0.03, (300, 2)))
    result = pyshm.Baseline().fit(hz[:200]).assess(hz[200:])
    assert set(result.status) == {"inconclusive"} and any(
        "4%" in status_reason for status_reason in result.status_reasons
    )


def test_the_slow_cusum_confirms_what_no_single_row_shows():
    baseline = pyshm.Baseline().fit(table(600, 0, (0, 30))[0])
    hz = table(200, 1, (2, 28))[0]
    result = baseline.assess(hz * [1, 1, 0.9987, 1, 1])
    assert result.flagged.mean() < 0.1 and result.alarm[-1] and not baseline.assess(hz).alarm.any()


@pytest.mark.parametrize(("scale", "word"), [(0.98, "softer"), (1.02, "stiffer")])
def test_a_change_has_a_direction(scale, word):
    hz, degrees = table(20, 1, (5, 25))
    for thermometer in (True, False):
        result = with_outliers(5, thermometer).assess(hz * [1, scale, 1, 1, 1], degrees)
        assert result.direction == word
    assert with_outliers(5, True).assess(hz, degrees).direction == "unknown"


def test_bad_input_names_its_cause():
    hz, degrees = table(50, 0)
    baseline = pyshm.Baseline().fit(hz)
    foreign = pyshm.Baseline().fit(hz[1:]).assess(hz).state
    for call, message in [
        (lambda: pyshm.Baseline().assess(hz), "call fit"),
        (lambda: pyshm.Baseline().fit(hz[:10]), "at least 15"),
        (lambda: pyshm.Baseline().fit(hz.T), "records, modes"),
        (lambda: pyshm.Baseline().fit(hz * [1, 0, 1, 1, 1]), "NaN for a missing"),
        (lambda: pyshm.Baseline().fit(hz * np.nan), "0 usable records"),
        (lambda: pyshm.Baseline().fit([["a"]] * 30), "numbers"),
        (lambda: pyshm.Baseline().fit(hz, np.where(np.arange(50) < 3, degrees, np.nan)), "only 3"),
        (lambda: baseline.assess(hz[:, :2]), "follows 5"),
        (lambda: baseline.assess(hz, degrees * np.inf), "finite"),
        (lambda: baseline.assess(hz, state=foreign), "another model"),
        (lambda: MonitorState.from_bytes(b"short"), "no monitor state"),
        (lambda: baseline.model_.locate(hz, (10,), (5,)), "mode shapes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
