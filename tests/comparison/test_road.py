import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import pyshm
from pyshm.plots.road import road_profile, road_spectra
from pyshm.simulate import field


@cache
def made(count=60, seed=1, bridge=field.STEEL, vehicle=field.VAN, **settings):
    return field.passes(bridge, vehicle, count, seed, fs=50, **{"sag": 0} | settings)


def joined(*parts):
    crossings, temperatures, days = zip(*parts, strict=True)
    return field.RoadPasses(
        [one for part in crossings for one in part], np.hstack(temperatures), np.hstack(days)
    )


def compared(recent, baseline=None, weather=True):
    sets = baseline or made(120, 0), recent
    conditions = {"temperature": tuple(side.temperatures for side in sets)} if weather else {}
    return pyshm.compare(*(side.crossings for side in sets), conditions=conditions)


def test_a_healthy_bridge_is_unchanged_with_a_fall_ruled_out():
    result = compared(made())
    assert (result.status, result.surface_changed) == ("unchanged", False), result.reason
    assert result.frequency == pytest.approx(2.6, rel=0.02)
    assert abs(result.shift) < 2.5 * result.shift_error < result.smallest_shift < 0.04
    assert result.road.settlement is result.road.joint is None
    assert np.median([day.frequency for day in result.road.daily]) == pytest.approx(2.6, rel=0.02)
    autumn = made(first_day=180)
    assert compared(autumn, weather=False).shift_error > 1.3 * compared(autumn).shift_error


@pytest.mark.parametrize("loss", [0.5, 0.9])
def test_a_loss_is_changed_and_measured(loss):
    result = compared(made(loss=loss))
    truth = field.modes(field.STEEL, loss)[0][0] / field.modes(field.STEEL)[0][0] - 1
    assert (result.status, result.p_value < 1e-6) == ("changed", True)
    assert result.shift == pytest.approx(truth, abs=0.025)
    assert f"{-result.shift:.1%} ± {result.shift_error:.1%} lower" in result.reason


@pytest.mark.parametrize("loss", [0.5, 0.9])
def test_a_loss_in_the_newest_days_alone_is_not_unchanged(loss):
    result = compared(joined(made(), made(12, 2, loss=loss, first_day=15)))
    assert result.status != "unchanged"
    assert "newest" in result.reason


def test_a_mode_that_rises_far_in_the_newest_days_is_not_unchanged():
    stiffer = replace(field.STEEL, stiffness=1.3 * field.STEEL.stiffness)
    assert compared(joined(made(), made(16, 2, stiffer, first_day=15))).status != "unchanged"


def test_a_mode_that_vanishes_is_not_unchanged():
    result = compared(made(bridge=replace(field.STEEL, stiffness=1e16, line_mass=1e9)))
    assert (result.status, "fainter" in result.reason) == ("inconclusive", True)


def test_newest_passes_that_are_all_left_out_withhold_the_verdict():
    recent = made().crossings + made(4, 3, first_day=15, reverse=True).crossings
    weather = {"temperature": (made(120, 0).temperatures, [*made().temperatures, 15, 15, 15, 15])}
    result = pyshm.compare(made(120, 0).crossings, recent, conditions=weather)
    assert (result.status, len(result.recent.left_out) >= 4) == ("inconclusive", True)


def test_few_passes_ask_for_more():
    result = compared(made(8, 4), weather=False)
    assert result.status == "inconclusive"
    assert f"add about {result.road.more_passes} recent passes" in result.reason


def test_resurfacing_is_reported_and_is_no_alarm():
    result = compared(made(bridge=replace(field.STEEL, surface=9)))
    assert (result.spans, result.supports, result.surface_changed) == ("unchanged", "inconclusive", True)
    assert result.road.profile is None


@pytest.mark.parametrize("settings", [{"vehicle": field.CAR}, {"speed_shift": -0.2}, {"sensors": "axles"}])
def test_another_vehicle_speed_or_sensor_is_not_the_bridge(settings):
    result = compared(made(**settings))
    assert (result.status != "changed", result.surface_changed, result.road.joint) == (True, False, None)


def test_another_vehicle_under_the_same_name_is_measured_by_itself():
    assert compared(made(vehicle=field.BUS)).status != "changed"
    assert compared(made(vehicle=field.CAR, loss=0.5)).status == "changed"


@pytest.mark.parametrize("surface", [2, 8, 9])
def test_a_mode_at_the_vehicles_bounce_is_not_hidden_by_what_other_shapes_borrow(surface):
    passes = made(80, surface, replace(field.VIADUCT, surface=surface), sensors="accelerometer")
    assert pyshm.identify(passes.crossings).frequencies[:1] == pytest.approx([1.55], rel=0.02)


def test_what_a_bus_sets_off_itself_does_not_hold_the_mode_in_its_old_place():
    bridge = replace(field.STEEL, lorries=60)
    result = compared(made(60, 1, bridge, field.BUS, loss=0.5), made(120, 0, bridge, field.BUS))
    assert result.status == "changed" and result.shift < -0.05  # it is -0.087


def test_vehicles_and_directions_add_to_one_estimate():
    def fleet(count, seed, **settings):
        kinds = [(name, reverse) for name in ("VAN", "CAR") for reverse in (False, True)]
        return joined(
            *(
                made(count, seed + k, vehicle=getattr(field, name), name=name, reverse=reverse, **settings)
                for k, (name, reverse) in enumerate(kinds)
            )
        )

    result = compared(fleet(12, 20, loss=0.5), fleet(24, 10))
    assert result.status == "changed"
    assert result.shift == pytest.approx(-0.087, abs=0.025)
    assert len(result.recent.used) > 44


def test_settlement_and_a_joint_are_found_where_no_mode_is():
    still = replace(field.EMBANKMENT, spans=(30.0, 30.0))
    result = compared(made(40, 1, still, settlement=0.02, joint=0.006), made(40, 0, still))
    assert (result.status, np.isnan(result.frequency)) == ("changed", True)
    road = json.loads(json.dumps(result.road.summary(), allow_nan=False))
    assert (road["settlement"]["place"], road["settlement"]["millimetres"]) == pytest.approx((30, 20), abs=5)
    assert (road["joint"]["place"], road["joint"]["millimetres"]) == pytest.approx((0, 6), abs=3)
    assert "has dropped" in result.reason
    assert all(draw(result).axes for draw in (road_spectra, road_profile))


@pytest.mark.parametrize("spell", [int, str, "day {}".format])
def test_days_go_by_their_numbers(spell):
    recent = made(45).crossings + made(15, 2, loss=0.5).crossings
    days = [spell(row // 4 - 30) for row in range(120)], [spell(1 + row // 5) for row in range(60)]
    result = pyshm.compare(made(120, 0).crossings, recent, conditions={"temperature": (15, 15)}, days=days)
    assert (result.status != "unchanged", result.as_of) == (True, "day 12")
    assert "newest" in result.reason


def test_a_baseline_against_itself_clears_nothing():
    result = pyshm.compare(made(120, 0).crossings, made(120, 0).crossings)
    assert (result.status, "repeats" in result.reason) == ("inconclusive", True)


def test_summer_tyres_cannot_answer_for_winter_ones():
    sets = made(120, 0).crossings, made().crossings
    result = pyshm.compare(*sets, conditions={"tyres": ("summer", "winter")})
    assert (result.status, "same tyres" in result.reason) == ("inconclusive", True)
    assert pyshm.compare(*sets, conditions={"tyres": ("Summer", "summer")}).status == "unchanged"
