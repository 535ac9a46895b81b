from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from pyshm._native.warp import spline_at, warp_paths
from pyshm.modal.road import identify_crossings
from pyshm.modal.road.runs import sort_into_runs
from pyshm.modal.road.search import find_modes
from pyshm.record import Record
from pyshm.simulate import field


@cache
def crossings(bridge=field.STEEL, count=60, seed=0, vehicle=field.VAN, **settings):
    return field.passes(bridge, vehicle, count, seed, **{"fs": 50} | settings).crossings


def altered(batch, change, channels=None):
    def one(index, record):
        return Record(change(index, record.data.astype(float)), record.fs, channels or record.channels)

    return [replace(crossing, record=one(index, crossing.record)) for index, crossing in enumerate(batch)]


def assert_first_mode(batch, bridge=field.STEEL):
    modes = identify_crossings(batch)
    assert len(modes), modes.reason
    assert modes.frequencies[0] == pytest.approx(field.modes(bridge)[0][0], rel=0.03)
    assert 0.005 < modes.uncertainty[0] / modes.frequencies[0] < 0.02


def test_the_spline_is_scipys_and_zero_outside():
    rng = np.random.default_rng(0)
    knots, at = rng.standard_normal((1, 40), np.float32), rng.uniform(1, 38, (1, 99)).astype(np.float32)
    expected = map_coordinates(knots[0], at, prefilter=False)
    assert spline_at(knots, at)[0] == pytest.approx(expected, abs=1e-5)
    assert not spline_at(knots, np.array([[0.9, 38, -1e30, np.nan]], np.float32)).any()


def test_the_warping_path_follows_a_drifting_lag():
    signal, lags = np.random.default_rng(0).standard_normal((1, 200), np.float32), [9, 11, 14, 14, 12, 9]
    pattern = np.hstack([signal[:, 30 * k + lag : 30 * k + lag + 30] for k, lag in enumerate(lags)])
    assert warp_paths(signal, pattern, 30, 0.04).tolist() == [lags]
    with pytest.raises(ValueError, match="no longer than"):
        warp_paths(pattern, signal, 30, 0.04)


@pytest.mark.parametrize(
    ("sensors", "fs"), [("axles", 200), ("phone", 50), ("accelerometer", 50), ("imu", 100)]
)
def test_each_set_of_sensors_finds_the_first_mode(sensors, fs):
    assert_first_mode(crossings(count=100, sensors=sensors, fs=fs))


def test_three_spans_give_the_mode_and_not_a_side_of_its_split_peak():
    assert_first_mode(crossings(field.VIADUCT), field.VIADUCT)


@pytest.mark.parametrize("sensors", ["axles", "phone", "accelerometer"])
def test_an_embankment_has_no_mode_and_says_what_would_help(sensors):
    modes = identify_crossings(crossings(field.EMBANKMENT, 100, sensors=sensors))
    assert not len(modes)
    assert "100 passes" in modes.reason or "99 passes" in modes.reason
    assert ("a gyroscope" in modes.reason) == (sensors == "accelerometer")


@pytest.mark.parametrize("hertz", [3, 4.4, 7])
def test_steady_hum_on_a_long_deck_is_no_mode(hertz):
    def hum(index, data):
        return data + [[0.05], [0]] * np.sin(2 * np.pi * hertz / 50 * np.arange(data.shape[1]) + index**2)

    long = replace(field.EMBANKMENT, spans=(200.0,), stiffness=1e18, lorries=0)
    assert not len(identify_crossings(altered(crossings(long, 40), hum)))


def test_a_phone_remounted_every_few_passes_is_one_vehicle():
    batch = [one for seed in range(12) for one in crossings(count=6, seed=seed, sensors="imu")]
    assert len(sort_into_runs(batch).runs) == 1
    assert_first_mode(batch)


def test_unlabelled_directions_are_told_apart_and_added():
    both = zip(crossings(count=40), crossings(count=40, seed=1, reverse=True), strict=True)
    batch = [replace(one, direction="") for pair in both for one in pair]
    assert [len(set(run.indices % 2)) for run in sort_into_runs(batch).runs] == [1, 1]
    assert_first_mode(batch)


def test_poor_gps_and_a_short_approach_still_serve():
    def poor(crossing, metres):
        first, late = int(65 / crossing.speed * 50), metres / crossing.speed
        deck = np.clip(np.add(crossing.deck, late - first / 50), 0, None)
        return replace(crossing, record=crossing.record.part(first, 10**6), deck=tuple(deck), speed=None)

    assert_first_mode(list(map(poor, crossings(count=100), np.random.default_rng(0).normal(0, 4, 100))))


def test_bad_crossings_are_left_out_with_their_reasons():
    batch = list(crossings())
    batch[0], batch[1] = altered(batch[:2], lambda index, data: data * [np.nan, 0][index])
    batch[2] = replace(batch[2], length=90.0)
    batch[3] = altered(batch[3:4], lambda _, data: data, ("strain", "heat"))[0]
    batch[4] = replace(
        batch[4], record=replace(batch[4].record, data=batch[4].record.data[:, ::3], fs=50 / 3)
    )
    batch[5] = replace(batch[5], speed=0.1)
    left_out = sort_into_runs(batch).left_out
    for index, words in enumerate(
        ["NaN", "sensor", "another bridge", "strain, heat", "sampling rate", "m/s"]
    ):
        assert words in left_out[index].reason
        assert left_out[index].refused == (words != "m/s")
    assert_first_mode(batch)


def test_too_few_or_the_wrong_things_are_explained():
    assert "fewer than 6" in identify_crossings(crossings()[:3]).reason
    with pytest.raises(ValueError, match="read_crossing"):
        identify_crossings([np.zeros(100)])


def test_one_speed_neither_cancels_the_bridge_nor_makes_a_mode_of_the_surface():
    assert_first_mode(crossings(replace(field.STEEL, speed_scatter=0.01), sensors="axles"))
    modes = identify_crossings(crossings(replace(field.EMBANKMENT, speed_scatter=0.01), sensors="axles"))
    assert "speeds that differ" in modes.reason


def test_passes_in_another_unit_or_upside_down_still_count():
    def turned(index, data):
        return [-np.add(data, [[9.81], [0]]), data * 1000, data, data, data][index % 5]

    batch = altered(crossings(), turned)
    assert len(sort_into_runs(batch).runs) == 1
    assert_first_mode(batch)


def test_a_mode_whose_period_is_the_delay_between_the_axles_is_seen_by_the_vertical_alone():
    short = replace(field.CONCRETE, speed=15.0, line_mass=9000, stiffness=2.39e10, speed_scatter=0.06)
    modes = find_modes(sort_into_runs(crossings(short, 100, seed=1, sensors="axles")), range(100))
    assert not modes[0].view.cancel
    assert np.exp(modes[0].log_hertz) == pytest.approx(4.09, rel=0.03)
