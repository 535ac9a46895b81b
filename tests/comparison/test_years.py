"""Bridges that are surveyed week after week, as the manual says."""

import json
import os
from dataclasses import replace
from datetime import timedelta, timezone
from functools import cache

import numpy as np
import pytest

import pyshm
from pyshm.cli import main
from pyshm.comparison.reading import deck_of
from pyshm.comparison.road import RoadHistory
from pyshm.drives.cutter import CutCrossing
from pyshm.drives.cutting import save_rejection
from pyshm.modal.layout import UNKNOWN
from pyshm.modal.road import search
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.listing import write_listing
from pyshm.simulate import LAB, field, passes


def on(day):
    return (field.FIRST_DAY + timedelta(day)).date()


@cache
def crossings(first, stop, bridge=field.STEEL, temperature=(10, 20), **state):
    made = field.passes(
        bridge,
        field.VAN,
        4 * (stop - first),
        first,
        fs=50,
        first_day=first,
        temperature=temperature,
        **{"sag": 0} | state,
    )
    return list(zip(made.crossings, made.temperatures, strict=True))


def save(folder, *parts, weather=True):
    folder.mkdir(exist_ok=True)
    rows = []
    for number, (crossing, degrees) in enumerate(one for part in parts for one in part):
        write_record(folder / f"{number}.npz", deck_of(crossing), crossing=crossing)
        row = {"file": f"{number}.npz", "bridge": "Mill", "time": crossing.record.start}
        rows.append(row | {"temperature": degrees} if weather else row)
    write_listing(folder / "crossings.csv", rows)
    return folder


def line(folder, day, *events, **options):
    if events:
        rows = "".join(f"Mill,{on(day)},{event},\n" for day, event in events)
        options["events"] = folder.parent / f"events-{os.getpid()}.csv"
        options["events"].write_text("bridge,date,event,note\n" + rows)
    (found,) = pyshm.survey(folder, as_of=on(day), **options)
    return found


@pytest.fixture(scope="module")
def cracked(tmp_path_factory):
    """Sound for 40 days, cracked for 60, repaired for 40, and cracked again."""
    parts = crossings(0, 40), crossings(40, 100, loss=0.5), crossings(100, 140), crossings(140, 160, loss=0.5)
    return save(tmp_path_factory.mktemp("years") / "van", *parts)


def test_damage_never_becomes_baseline_however_since_moves(cracked):
    assert line(cracked, 39).status == "unchanged"
    weeks = [line(cracked, day, since=on(day - 6)) for day in range(43, 100, 14)]
    assert weeks[0].status != "unchanged"
    assert [(week.status, week.new) for week in weeks[2:]] == [("changed", False)] * 3
    assert str(on(38)) <= weeks[-1].onset <= str(on(43))
    assert weeks[-1].shift == pytest.approx(-0.087, abs=0.015)
    assert line(cracked, 99, since=on(35)).new


def test_an_alarm_outlasts_the_crossings_and_the_crack(cracked):
    assert {line(cracked, day).status for day in (139, 500)} == {"changed"}


def test_a_verdict_as_of_a_date_is_that_of_the_data_cut_off_there(cracked, tmp_path):
    for day in 20, 45:
        cut_off = save(tmp_path / str(day), (crossings(0, 40) + crossings(40, 100, loss=0.5))[: 4 * day + 4])
        assert line(cut_off, day).summary() == line(cracked, day).summary()


def test_later_passes_never_move_a_measurement():
    made, days = [crossing for crossing, _ in crossings(0, 60, sensors="imu")], [n // 4 for n in range(240)]
    early, late = RoadHistory(made, UNKNOWN), RoadHistory(made, UNKNOWN)
    early.update(days[:72], [0] * 72)
    late.update(days, [0] * 240)
    assert len(early.measured(0).gauges) > 1
    for first, whole in zip(early.measured(0).gauges, late.measured(0).gauges, strict=True):
        assert first.values.tolist() == whole.values[whole.rows < 72].tolist()


def test_green_lapses_when_the_bridge_is_not_seen(tmp_path):
    folder = save(tmp_path / "van", crossings(0, 40))
    assert line(folder, 65).status == line(folder, 100, max_age=90).status == "unchanged"
    lapsed = line(folder, 72, since=on(66))
    assert (lapsed.status, lapsed.new, lapsed.last_seen) == ("inconclusive", True, str(on(39)))
    assert "last seen" in lapsed.reason
    for hour in range(60):
        time = (field.FIRST_DAY + timedelta(40, hours=hour)).replace(tzinfo=timezone.utc)
        save_rejection(folder, CutCrossing("Mill", "forward", 0, 0, time, reason="clipped"), f"drive {hour}")
    rejected = line(folder, 43)
    assert (rejected.status, "60 crossings were rejected" in rejected.reason) == ("inconclusive", True)
    assert line(folder, 39).status == "unchanged"


def test_a_repaired_bridge_starts_a_new_level_and_can_crack_again(cracked, tmp_path):
    assert line(cracked, 98, (99, "repaired")).status == "changed"
    assert line(cracked, 99, (99, "repaired")).status == "inconclusive"
    assert line(cracked, 139, (99, "repaired")).status == "unchanged"
    (tmp_path / "events.csv").write_text(f"Bridge;Date;Event;Note\nmill;{on(99):%d.%m.%Y};Repair;<b>plates\n")
    again = pyshm.survey(cracked, as_of=on(159), events=tmp_path / "events.csv")
    assert again.status == "changed"
    assert str(on(138)) <= again.bridges[0].onset <= str(on(143))
    pyshm.reports.report_survey(tmp_path / "a.html", again)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert all(text in page for text in (f">{on(0)}<", ">onset<", f"repaired {on(99)} &lt;b&gt;plates"))


def test_an_inspection_answers_a_standing_alarm_and_nothing_else(cracked):
    assert line(cracked, 99, (70, "inspected")).status == "unchanged"
    assert line(cracked, 99, (20, "inspected"), (40, "inspected")).summary() == line(cracked, 99).summary()


def test_the_owner_can_vouch_for_the_time_before(cracked):
    assert line(cracked, 39, baseline_until=on(39)).status == "inconclusive"
    assert line(cracked, 70, baseline_until=on(30)).status == "changed"


def test_resurfacing_allows_for_its_mass_but_clears_no_alarm(cracked, tmp_path):
    assert line(cracked, 99, (70, "resurfaced")).status == "changed"
    heavier = replace(field.STEEL, surface=9, line_mass=1.1 * field.STEEL.line_mass)
    folder = save(tmp_path / "van", crossings(0, 40), crossings(40, 90, heavier))
    assert line(folder, 89).status != "unchanged"
    assert line(folder, 89, (39, "resurfaced")).status == "unchanged"


def test_a_creep_is_never_green_at_what_green_rules_out(tmp_path):
    weeks = [crossings(40 + 7 * week, 47 + 7 * week, loss=0.025 * (week + 1)) for week in range(18)]
    folder = save(tmp_path / "van", crossings(0, 40), *weeks)
    assert "unchanged" not in {line(folder, day).status for day in (131, 145)}  # 4.6% and 5.7% lower
    assert line(folder, 165, (100, "inspected")).status == "changed"


def test_with_no_weather_a_winter_baseline_is_no_alarm_in_summer(tmp_path):
    concrete = replace(field.STEEL, softening=3.6e-3)
    air = 13 - 13 * np.cos(2 * np.pi * np.arange(0, 200, 10) / 365)
    parts = [
        crossings(10 * n, 10 * n + 5, concrete, (degrees - 3, degrees + 3)) for n, degrees in enumerate(air)
    ]
    assert line(save(tmp_path / "none", *parts, weather=False), 195).status == "inconclusive"
    assert line(save(tmp_path / "given", *parts), 195).status == "unchanged"


def test_a_sunken_support_alarms_with_no_mode(tmp_path):
    still = replace(field.EMBANKMENT, spans=(30.0, 30.0))
    folder = save(tmp_path / "van", crossings(0, 20, still), crossings(20, 30, still, settlement=0.02))
    assert (line(folder, 19).status != "changed", line(folder, 29).status) == (True, "changed")


def test_records_that_hold_only_the_deck_have_a_history_too(tmp_path):
    rows = []
    for number, record in enumerate(passes(LAB, 90, 0).records + passes(LAB, 40, 1, added_mass=7).records):
        write_record(tmp_path / f"{number}.npz", pyshm.Record(record, LAB.fs))
        rows.append(
            {"file": f"{number}.npz", "bridge": "Lab", "time": field.FIRST_DAY + timedelta(hours=6 * number)}
        )
    write_listing(tmp_path / "crossings.csv", rows)
    assert [line(tmp_path, day).status for day in (10, 22, 33)] == ["inconclusive", "unchanged", "changed"]


def test_events_that_cannot_be_used_are_reported_and_the_list_still_prints(tmp_path, capsys):
    folder = save(tmp_path / "van", crossings(0, 40))
    command = ["survey", str(folder), "--as-of", str(on(39)), "--json"]
    (folder / "events.csv").write_text("bridge,date,event,note\n,,,\n")
    assert main(command) == 0
    rows = (
        "Mill,soon,repaired,",
        "Mill,03/04/2025,repaired,",
        "Mill,2025-03-05,painted,",
        "Mil,2025-03-05,repaired,",
    )
    (folder / "events.csv").write_text(
        "\n".join(["bridge,date,event,note", *rows, "Mill,2025-03-06,inspected,a, b"])
    )
    assert main(command) == 1
    out, err = capsys.readouterr()
    found = json.loads(out.splitlines()[-1])
    assert (found["status"], found["onset"], found["last_seen"]) == ("unchanged", None, str(on(39)))
    assert all(f"row {number}" in err for number in (2, 3, 4, 5)) and "row 6" not in err


def test_a_mode_whose_first_shape_stops_short_clears_the_deck_once_it_is_seen_whole(cracked, monkeypatch):
    def short_at_first(runs, rows, stretch):
        found = search.find_modes(runs, rows, stretch)
        return found if rows.stop > 60 else [mode._replace(bends=((8.0, 40.0),)) for mode in found]

    monkeypatch.setattr("pyshm.comparison.road.find_modes", short_at_first)
    assert line(cracked, 27, jobs=1).spans == "inconclusive"
    assert line(cracked, 39, jobs=1).status == "unchanged"


def test_a_new_vans_first_passes_take_no_clearance_away(tmp_path):
    folder = save(tmp_path / "van", crossings(0, 40, field.CREEK), crossings(40, 43, field.CREEK, name="new"))
    rows = (folder / "crossings.csv").read_text().splitlines()
    vans = ["vehicle", *["old"] * 160, *["new"] * 12]
    (folder / "crossings.csv").write_text(
        "".join(f"{row},{van}\n" for row, van in zip(rows, vans, strict=True))
    )
    assert [(found.supports, found.action) for found in (line(folder, 39), line(folder, 42))] == [
        ("unchanged", "none")
    ] * 2
    assert line(folder, 70).supports == "inconclusive"


@pytest.mark.parametrize(("surface", "sensors"), [(2, "phone"), (22, "phone"), (12, "accelerometer")])
def test_a_bus_that_replaces_a_van_under_its_name_is_no_change(tmp_path, surface, sensors):
    settings = {"fs": 50, "sensors": sensors, "temperature": (10, 20), "sag": 0}
    bridge = replace(field.STEEL, surface=surface)
    van = field.passes(bridge, field.VAN, 160, surface, **settings)
    bus = field.passes(bridge, field.BUS, 320, 1000 + surface, first_day=40, **settings)
    folder = save(tmp_path / "van", *(zip(x.crossings, x.temperatures, strict=True) for x in (van, bus)))
    assert line(folder, 119).status != "changed"


def test_a_bus_whose_axles_cancel_the_mode_still_finds_a_crack(tmp_path):
    settings = {"fs": 50, "temperature": (10, 20), "sag": 0, "name": "bus"}
    sound = field.passes(field.STEEL, field.BUS, 160, 1, first_day=40, **settings)
    cracked = field.passes(field.STEEL, field.BUS, 60, 2, first_day=80, loss=0.5, **settings)
    bus = (zip(x.crossings, x.temperatures, strict=True) for x in (sound, cracked))
    folder = save(tmp_path / "van", crossings(0, 40), *bus)
    assert [line(folder, day).status for day in (79, 94)] == ["unchanged", "changed"]
