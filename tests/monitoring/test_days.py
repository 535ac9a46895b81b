"""Time as the unit of evidence."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import pyshm
from pyshm.model.monitor_model import MonitorState
from pyshm.results import Measurements
from pyshm.simulate.two_span import FS, Bridge, crossings, scenario
from tools.evaluate.monitor_years import Replay, Tally, climate, frosty_table, splits
from tools.evaluate.verdicts_fixed import off_clock

START, EACH_DAY = datetime(2024, 3, 1), 12


def year(seed=0, phase=0.0):
    """Three modes without a thermometer, indexed by time, and each row's day."""
    rng, day = np.random.default_rng(seed), np.arange(365 * EACH_DAY) / EACH_DAY
    air = 10 * np.cos(2 * np.pi * (day / 365 + phase)) - 4 * np.cos(2 * np.pi * day)
    hertz = [2.5, 7.1, 11] * np.exp(-0.001 * air[:, None] + rng.normal(0, 0.0015, (len(day), 3)))
    return pd.DataFrame(hertz, START + pd.to_timedelta(day, "D").round("min")), day


def watched(change, days=110, **settings):
    table, day = year(**settings)
    table = table * change(day[:, None] - 100)
    later = (day >= 45) & (day < days)
    return pyshm.Baseline().fit(table[day < 45]).assess(table[later]), day[later] - 100


@pytest.mark.parametrize("phase", [0, 0.25, 0.5, 0.75])
def test_the_seasons_of_either_hemisphere_are_no_alarm(phase):
    result, _ = watched(np.ones_like, 365, phase=phase)
    assert not result.alarm.any() and np.mean(result.status == "unchanged") > 0.9


@pytest.mark.parametrize("scale", [[1, 0.9, 1], [1, 1.05, 1], [0.92] * 3])
def test_a_bad_afternoon_is_a_warning_that_clears_itself(scale):
    result, day = watched(lambda day: np.where((day > 0.45) & (day < 1), scale, 1))
    assert set(result.status[(day > 0.6) & (day < 1)]) == {"inconclusive"}
    assert any("warning" in reason for reason in result.status_reasons)
    assert not result.alarm.any() and result.status[-1] == "unchanged"


def test_the_first_row_of_a_large_fall_is_a_warning():
    result, day = watched(lambda day: np.where(day >= 0, [1, 0.95, 1], 1))
    assert result.status[day >= 0][0] == "inconclusive"


def test_undated_rows_do_not_confirm_a_dated_warning():
    table, day = year()
    baseline = pyshm.Baseline().fit(table[day < 45])
    warned = baseline.assess(table[(day >= 45) & (day < 46)] * [1, 0.95, 1])
    assert not baseline.assess(table[day >= 46][:3].to_numpy(), state=warned.state).alarm.any()


def test_a_thermometer_that_is_read_once_a_day_is_no_alarm():
    table, day = year(phase=0.5)
    degrees = -1000 * np.log(table / [2.5, 7.1, 11]).mean(axis=1).to_numpy() + 20
    table **= 2  # as concrete feels the heat
    baseline = pyshm.Baseline().fit(table[day < 150], degrees[day < 150])
    seldom = np.where(np.arange(len(day)) % EACH_DAY == 0, degrees, np.nan)
    assert not baseline.assess(table[day >= 150], seldom[day >= 150]).alarm.any()


def test_a_rise_that_outlasts_any_winter_is_no_frost():
    result, day = watched(lambda day: np.where(day >= -30, [1.08] * 3, 1), 365)
    assert 160 < day[result.alarm.argmax()] < 180


@pytest.mark.parametrize(("wrong", "otherwise"), [(0.65, 1), (0.15, np.nan)])
def test_a_week_of_bad_tracking_is_no_alarm(wrong, otherwise):
    """Damage moves all of a day's values. A tracker that is lost moves some, or gives few."""

    def lost(day):
        mistaken = np.where(np.random.default_rng(0).random(day.shape) < wrong, 0.97, otherwise)
        return np.where((day > 0) & (day < 7) & [False, True, False], mistaken, 1)

    result, _ = watched(lost, 150)
    assert not result.alarm.any() and result.status[-1] == "unchanged"


def test_a_stiffer_holiday_is_no_alarm():
    result, _ = watched(lambda day: np.where((day > 0) & (day < 9), [1.0085, 1.005, 1.007], 1), 130)
    assert not result.alarm.any() and result.status[-1] == "unchanged"


@pytest.mark.parametrize("scale", [[0.98, 1, 1], [1, 1, 0.99], [0.97] * 3, [1, 1.04, 1]])
def test_a_shift_that_lasts_is_a_change_within_four_days(scale):
    result, day = watched(lambda day: np.where(day >= 0, scale, 1))
    assert 2 <= day[result.alarm.argmax()] < 4
    assert "unchanged" not in result.status[day > 1]


def test_a_thaw_is_no_alarm_but_a_fall_beyond_it_is():
    def frost(after):
        return lambda day: np.where(day < -20, 1, np.where(day < 0, [1.1, 1.06, 1.08], after))

    assert watched(frost(1), 150)[0].status[-1] == "unchanged"
    assert watched(frost(0.96))[0].status[-1] == "changed"


@pytest.mark.parametrize("seed", [0, 12, 24, 33, 36, 42])
def test_a_year_of_frosts_after_a_month_learnt_is_no_alarm(seed):
    table = frosty_table(np.random.default_rng(seed), 395).drop(columns="temperature").set_index("time")
    assert not pyshm.Baseline().fit(table[:240]).assess(table[240:]).alarm.any()


@pytest.mark.parametrize(("unit", "zero"), [(1, 0), (1.8, 32), (1, 273)], ids=["C", "F", "K"])
def test_frosts_are_no_alarm_on_any_scale_of_temperature(unit, zero):
    rng = np.random.default_rng(2)
    times, air = climate(rng, 545, 2)
    frozen = np.clip(-pd.Series(air).rolling(6, min_periods=1).mean().to_numpy() / 3, 0, 1)
    weather = np.outer(frozen, [0.1, 0.06, 0.08]) - 0.001 * air[:, None]
    table = pd.DataFrame([2.5, 7.1, 11] * np.exp(weather + rng.normal(0, 0.002, weather.shape)), times)
    read = unit * air + zero
    assert not pyshm.Baseline().fit(table[:360], read[:360]).assess(table[360:], read[360:]).alarm.any()


def test_the_history_carries_over_in_the_stored_state():
    table, day = year()
    model = pyshm.Baseline().fit(table[day < 45]).model_
    later = table[(day >= 45) & (day < 52)] * [0.98, 1, 1]
    whole, state, statuses = model.assess(later), None, []
    for first in range(0, len(later), 5):
        result = model.assess(later[first : first + 5], state=state)
        state = MonitorState.from_bytes(result.state.to_bytes())
        statuses += result.status.tolist()
    assert statuses == whole.status.tolist() and state == whole.state and state.alarm
    with pytest.raises(ValueError, match="damaged"):
        MonitorState.from_bytes(state.to_bytes()[:-9] + bytes(9))
    for times, message in ([1, 2], "not numbers"), ([START], "one value for each"):
        with pytest.raises(ValueError, match=message):
            model.assess(later[:2], times=times)


@pytest.fixture(scope="module")
def monitor():
    return pyshm.Monitor(FS).fit(crossings(Bridge(), 100, seed=0).records)


def minutes_apart(records):
    return [pyshm.Record(x, FS, start=START + timedelta(minutes=row / 2)) for row, x in enumerate(records)]


def test_large_damage_in_records_does_not_wait(monitor):
    cracked = crossings(Bridge([scenario(3, 0.9)]), 6, seed=1, temperature=(15, 16)).records
    assert monitor.assess(minutes_apart(cracked)).status[-1] == "changed"


def test_no_deck_warms_by_eight_percent_in_two_minutes(monitor):
    cold = crossings(Bridge(), 16, seed=2, temperature=(0.5, 1)).records
    result = monitor.assess(minutes_apart([*cold[:10], *(off_clock(x, -0.08) for x in cold[10:])]))
    assert result.status[9] == "unchanged" and "unchanged" not in result.status[10:] and result.alarm[-1]


@pytest.fixture(scope="module")
def mild(monitor):
    return monitor.model_.measure(crossings(Bridge(), 200, seed=4, temperature=(15, 16)).records)


def scaled(monitor, measured, scale, minutes=5):
    times = [START + timedelta(minutes=minutes * row) for row in range(len(measured.reasons))]
    return monitor.model_.judge(replace(measured, frequencies=measured.frequencies * scale), times=times)


def test_a_mode_that_rises_for_an_hour_does_not_raise_the_alarm_at_once(monitor, mild):
    scale = np.ones(mild.frequencies.shape)
    scale[20:32, 0] = 1.04
    assert not scaled(monitor, mild, scale).alarm.any()


def test_modes_that_jump_about_together_show_no_sudden_fall(monitor, mild):
    jumps = np.random.default_rng(0).normal(1, 0.015, (10_000, 1))
    assert not scaled(monitor, Measurements.joined([mild] * 50), jumps, minutes=1).alarm.any()


def test_a_mode_that_leaves_its_place_after_quiet_weeks_is_a_change(monitor, mild):
    uncertainty, scale = mild.uncertainty.copy(), np.ones(mild.frequencies.shape)
    uncertainty[-6:, 0], scale[-6:, 0] = np.inf, np.linspace(0.7, 0.71, 6)
    result = scaled(monitor, replace(mild, uncertainty=uncertainty), scale, minutes=180)
    assert result.status[-7] == "unchanged" and result.status[-1] == "changed"


def test_a_clock_that_carries_the_modes_past_a_bend_of_the_curve_is_no_alarm(monitor):
    chilly = monitor.model_.measure(crossings(Bridge(), 40, seed=5, temperature=(-5, -2)).records)
    assert not monitor.model_.judge(replace(chilly, frequencies=chilly.frequencies * 0.99)).alarm.any()


def test_an_even_fall_that_passes_for_warmth_is_not_said_to_be_ruled_out(monitor):
    cold = crossings(Bridge(), 10, seed=3, temperature=(-10, -9)).records
    result = monitor.assess([off_clock(x, -0.06) for x in cold])
    assert result.smallest_change[-1] < 0.01 and result.even_change[-1] > 0.06


@pytest.mark.parametrize(
    ("name", "dated"), [("six_modes", True), ("six_modes", False), ("long_span_year", True)]
)
def test_measured_series_are_quiet_and_show_a_fall(field_data, tmp_path, name, dated):
    rows = pd.read_csv(field_data / f"{name}.csv", parse_dates=["time"]).query(
        "'2013-12' < time < '2014-03-15'"
    )
    learnt, later = next(splits(rows))
    tally, replay = Tally(), Replay(tmp_path, learnt, dated)
    tally.replay(replay, later, np.random.default_rng(0), 1)
    assert "f4" not in replay.followed and tally.alarms == [False]
    assert tally.weeks["one mode 2%"][0][-1] == "changed" and "changed" not in tally.weeks["no change"][0]
