"""Each support and span, on worn roads with a phone as noisy as real ones."""

import json
from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
import pytest

import pyshm
from pyshm.cli import main
from pyshm.comparison.reading import deck_of
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.listing import write_listing
from pyshm.record import Record
from pyshm.simulate import field
from pyshm.simulate.route import Route
from tests.comparison.test_years import crossings, line, on, save

CREEK = replace(field.CREEK, roughness=field.WORN)
UNEVEN = replace(CREEK, spans=(10.0, 12.0, 16.0))
CHAIN = replace(field.STEEL, spans=(36.0, 44.0), continuous=False, lorries=300)


@cache
def made(count=60, seed=1, bridge=CREEK, vehicle=field.VAN, first_day=30, **state):
    noise = {"rumble": field.NOISY * (bridge.roughness == field.WORN)}
    return field.passes(bridge, vehicle, count, seed, fs=50, first_day=first_day, **noise | state).crossings


def compared(bridge=CREEK, told=True, change=list, **state):
    sets = made(100, 0, bridge, first_day=0), made(bridge=bridge, **state)
    layout = {"spans": bridge.spans, "continuous": bridge.continuous} if told else {}
    return pyshm.compare(*map(change, sets), conditions={"temperature": (15, 15)}, **layout)


def changed(result):
    return [part.name for part in result.parts if part.status == "changed"]


@pytest.mark.parametrize("told", [True, False])
def test_a_short_quiet_bridge_has_its_supports_cleared_but_not_its_spans(told):
    result = compared(told=told)
    assert (result.status, result.supports, result.spans) == ("inconclusive", "unchanged", "inconclusive")
    assert result.reason.startswith("Supports unchanged: a drop of 10 mm")
    assert ("too short" in result.reason) == told
    assert len(result.to_frame()) == (7 if told else 4)


def test_a_pier_that_sinks_is_named_and_measured():
    result = compared(settlement=0.01, support=2)
    assert (result.status, result.supports, changed(result)) == ("changed", "changed", ["pier 2"])
    pier = result.parts[4]
    assert (pier.kind, pier.number, pier.start) == ("pier", 2, 24)
    assert pier.change == pytest.approx(-10, abs=2) and pier.error < 2 < pier.smallest_change < 10
    assert result.reason.startswith(f"Pier 2 has dropped {-pier.change:.0f} ± 1 mm")
    assert json.loads(json.dumps(result.summary()))["parts"][4]["status"] == "changed"


def test_a_pier_is_found_where_the_spans_are_not_known():
    result = compared(told=False, settlement=0.02, support=2)
    assert (changed(result), result.road.settlement.place) == (["any pier"], pytest.approx(24, abs=4))


def test_a_sunk_pier_under_a_continuous_deck_is_read_in_full_where_the_spans_are_not_known(sites):
    from tools.evaluate.parts import Trial, site

    trial = Trial("continuous", 0, None)
    trial.on(replace(site.CREEK, spans=(19.0, 18.0), continuous=True), 10)
    result = pyshm.compare(*(trial.passes(case)[0] for case in (None, trial.sunk(15))))
    assert result.supports != "unchanged"
    assert min(part.change for part in result.parts if part.kind == "pier") == pytest.approx(-15, abs=4)


def test_a_cracked_span_sags():
    result = compared(loss=0.9, span=0)
    assert (result.spans, changed(result)) == ("changed", ["span 1"])
    assert "Span 1 has sagged" in result.reason


@pytest.mark.parametrize("heave", [0.012, -0.012])
def test_the_road_moving_at_both_ends_is_reported_and_is_no_alarm(heave):
    result = compared(heave=heave)
    assert result.supports == "unchanged"
    assert f"mm {'lower' if heave > 0 else 'higher'} against the road" in result.reason


@pytest.mark.parametrize(
    "state", [{"temperature": (25, 35)}, {"speed_shift": -0.2}, {"vehicle": field.CAR, "name": "car"}]
)
def test_sun_speed_and_another_vehicle_move_no_part(state):
    assert compared(**state).status == "inconclusive"
    assert compared(settlement=0.02, **state).supports == "changed"


def test_both_directions_name_the_same_pier():
    def both(count, seed, **state):
        return [one for way in (False, True) for one in made(count, seed + way, UNEVEN, reverse=way, **state)]

    before, after = both(40, 0, first_day=0), both(30, 2, settlement=0.015)
    together = pyshm.compare(before, after, spans=UNEVEN.spans)
    back = pyshm.compare(before[40:], after[30:], spans=UNEVEN.spans)
    assert changed(together) == changed(back) == ["pier 1"]
    assert together.parts[2].error < 0.9 * back.parts[2].error
    # On a road that runs north-west, one way may have either name.
    before, after = (
        [
            replace(one, direction=("northbound", "westbound")[n % 2])
            for n, one in enumerate(made(*given, UNEVEN, **state))
        ]
        for given, state in (((40, 0), {"first_day": 0}), ((30, 2), {"settlement": 0.015}))
    )
    assert changed(pyshm.compare(before, after, spans=UNEVEN.spans)) == ["pier 1"]


@pytest.mark.parametrize(
    "recorded",
    [
        lambda z: Record(z / 9.81, 50, ["z"]),  # in g, without saying so
        lambda z: Record(np.outer([0.1, 0.2, -1], z), 50, ["x", "y", "z"], "m/s^2"),  # without gravity
    ],
)
def test_passes_of_unknown_sign_or_unit_clear_no_support(recorded):
    def change(crossings):
        return [replace(one, record=recorded(one.record.data[0])) for one in crossings]

    result = compared(field.CREEK, change=change, settlement=0.02)
    assert result.supports == "inconclusive"
    assert "which way is up, or are not in m/s²" in result.reason


def test_a_mode_clears_only_the_span_that_it_bends():
    assert compared(CHAIN).spans == "unchanged"
    assert changed(compared(CHAIN, loss=0.5, span=0, sag=0)) == ["span 1"]
    assert compared(CHAIN, told=False, loss=0.5, span=0, sag=0).spans != "unchanged"
    quiet_end = replace(CHAIN, spans=(12.0, 44.0))
    assert [part.status for part in compared(quiet_end).parts[1::2]] == ["inconclusive", "unchanged"]
    assert compared(quiet_end, told=False).spans == "inconclusive"


def test_one_mode_clears_a_continuous_deck_but_not_a_chain_of_equal_spans():
    assert compared(field.VIADUCT, told=False).status == "unchanged"
    assert compared(field.VIADUCT, told=False, settlement=0.02).road.settlement.place == pytest.approx(
        55, abs=8
    )
    chain = replace(field.STEEL, spans=(40.0, 40.0), continuous=False)
    assert {compared(replace(chain, surface=n), told=False).spans for n in (1, 2)} == {"inconclusive"}


def test_a_fall_that_comes_with_a_new_surface_may_be_its_mass():
    paved = replace(field.STEEL, surface=9, line_mass=1.25 * field.STEEL.line_mass)
    result = pyshm.compare(made(100, 0, field.STEEL, first_day=0), made(bridge=paved))
    assert (result.status, "added mass may be the cause" in result.reason) == ("changed", True)


def test_a_frost_may_stiffen_a_deck_by_over_a_tenth():
    bridge = replace(field.STEEL, frost=0.13)
    sets = made(100, 0, bridge, first_day=0, temperature=(-11, -9)), made(bridge=bridge, temperature=(9, 11))
    assert pyshm.compare(*sets, conditions={"temperature": (-10, 10)}).status == "inconclusive"


def test_a_van_that_is_too_fast_is_told_so():
    assert "too fast" in pyshm.identify(made(30, 0, replace(field.STEEL, speed=36.0, lorries=5))).reason


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"spans": (40, 40)}, "add up to 80 m"),
        ({"spans": "12,12,12"}, "such as"),
        ({"spans": (12, -12, 36)}, "such as"),
        ({"continuous": "no"}, "True or False"),
    ],
)
def test_a_layout_that_cannot_be_is_refused(layout, message):
    with pytest.raises(ValueError, match=message):
        pyshm.compare(made(100, 0, first_day=0), made(), **layout)


@pytest.fixture(scope="module")
def county(tmp_path_factory):
    """Sound for 45 days, with a new surface from day 45, on which a pier sinks on day 90."""
    root, paved = tmp_path_factory.mktemp("county"), replace(CREEK, surface=7)
    (root / "van").mkdir()
    driven = [*made(180, 0, first_day=0), *made(180, 1, paved, first_day=45)]
    driven += made(60, 2, paved, first_day=90, settlement=0.012, support=2)
    for number, crossing in enumerate(driven):
        write_record(root / f"van/{number}.npz", deck_of(crossing), crossing=crossing)
    rows = [{"file": f"{n}.npz", "bridge": "Creek", "time": x.record.start} for n, x in enumerate(driven)]
    write_listing(root / "van/crossings.csv", rows)
    (root / "van/events.csv").write_text(f"bridge,date,event\nCreek,{on(44)},resurfaced\n")
    return root


def surveyed(county, day, spans=(12, 12, 12), **options):
    Route({"Creek": 36.0}).write_map(county / "map.geojson", {"Creek": {"spans": spans, "continuous": False}})
    return pyshm.survey(
        county / "van", as_of=field.FIRST_DAY + timedelta(day), bridges=county / "map.geojson", **options
    )


def test_a_survey_follows_the_supports_through_a_resurfacing_and_dates_a_drop(county):
    lines = [surveyed(county, day).bridges[0] for day in (44, 47, 89, 104, 300)]
    assert [line.supports for line in lines] == [
        "unchanged",
        "inconclusive",
        "unchanged",
        "changed",
        "changed",
    ]
    assert lines[-1].reason.startswith("Pier 2 has dropped 1")
    assert abs((np.datetime64(lines[-1].onset) - np.datetime64(field.FIRST_DAY.date())).astype(int) - 90) <= 1


def test_a_new_surface_that_no_event_explains_clears_no_support_but_can_accuse_one(county, tmp_path):
    (none := tmp_path / "events.csv").write_text("bridge,date,event\n")
    before, after = (surveyed(county, day, events=none).bridges[0] for day in (89, 104))
    assert (before.supports, before.action) == ("inconclusive", "confirm resurfacing")
    assert f"since about {on(45)}" in before.reason
    assert after.supports == "changed"


@pytest.mark.parametrize("millimetres", [80, 150, 400])
def test_a_drop_so_large_that_the_road_seems_another_is_found_and_sized(tmp_path, millimetres):
    sunk = crossings(20, 35, field.CREEK, settlement=millimetres / 1000)
    found = line(save(tmp_path / "van", crossings(0, 20, field.CREEK), sunk), 34)
    assert (found.supports, found.comparison.surface_changed) == ("changed", False)
    assert found.comparison.road.settlement.millimetres == pytest.approx(millimetres, rel=0.2)


@pytest.mark.parametrize(("spans", "parts"), [("12; 12,0; 12 m", 7), ("12,12,12", 7), (3, 4), ("1", 3)])
def test_a_map_gives_the_spans_as_people_write_them(county, spans, parts):
    result = surveyed(county, 10, spans)
    assert (len(result.bridges[0].comparison.parts), result.refused) == (parts, ())


@pytest.mark.parametrize("spans", ["three", [40, 40, 40]])
def test_a_slip_in_the_maps_spans_is_reported_and_hides_no_alarm(county, spans):
    result = surveyed(county, 104, spans)
    assert (result.status, len(result.refused)) == ("changed", 1)
    assert "Creek" in result.refused[0].name and "spans" in result.refused[0].reason


def test_the_commands_give_each_part(county, capsys):
    surveyed(county, 0)
    page, options = county / "list.html", ["--bridges", str(county / "map.geojson"), "--as-of", "2025-06-20"]
    assert main(["survey", str(county / "van"), *options, "--json", "--report", str(page)]) == 3
    line = json.loads(capsys.readouterr().out)
    assert (line["supports"], line["spans"]) == ("changed", "inconclusive")
    assert "<title>pier 2: changed" in page.read_text("utf-8") and "Level of pier 2" in page.read_text(
        "utf-8"
    )
    rows = (county / "van/crossings.csv").read_text().splitlines(keepends=True)
    (county / "van/old.csv").write_text("".join(rows[:1] + rows[261:361]))
    (county / "van/new.csv").write_text("".join(rows[:1] + rows[361:]))
    sets = [str(county / f"van/{name}.csv") for name in ("old", "new")]
    assert main(["compare", *sets, "--spans", "12,12,12", "--no-continuous"]) == 3
    assert "    pier 2: changed, -1" in capsys.readouterr().out


def test_a_second_mode_is_never_taken_for_the_first(sites):
    saved, names = np.load(sites / "vbi2d.npz"), ("front", "rear", "z", "pitch_rate")
    records = np.split(saved["counts"] * saved["scale"][:, None], np.cumsum(saved["lengths"])[:-1], axis=1)
    axles, phone = (
        [
            pyshm.Crossing(Record(data[rows], 100, names[rows]), tuple(deck), 34.0, float(speed))
            for data, deck, speed in zip(records, saved["decks"], saved["speeds"], strict=True)
        ]
        for rows in (slice(0, 2), slice(2, 4))
    )
    assert pyshm.identify(axles[:60]).frequencies[0] == pytest.approx(2.98, rel=0.04)
    assert "first mode is missing" in pyshm.identify(phone[:60]).reason
    result = pyshm.compare(phone[:60], phone[60:], spans=1)
    assert (result.spans, "clears none" in result.reason) == ("inconclusive", True)


def test_a_real_road_gives_levels_as_well_as_the_simulated_ones(field_data):
    from tools.evaluate.real_road import measured

    _, errors, stated, added = measured()
    assert len(errors) > 20 and 0.5 < np.sqrt(np.mean((errors / stated) ** 2)) < 1.2
    assert np.median(added, 0) == pytest.approx(20, rel=0.2)
    assert 1.4826 * np.median(abs(errors[:, 2])) < 16
