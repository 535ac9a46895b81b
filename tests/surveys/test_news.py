"""What is new, what to do, and how the list is delivered."""

import csv
import json
import os
import shutil
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

import pyshm
from pyshm.cli import main
from pyshm.dataset.heartbeats import HEARTBEAT, Heartbeat, Tally
from pyshm.dataset.ledger import TakenDrive, add_to_ledger
from pyshm.simulate import field
from pyshm.surveys.joining import with_sensors
from pyshm.surveys.news import Standing
from pyshm.surveys.result import SurveyedBridge
from pyshm.surveys.sensors import Sensed
from pyshm.surveys.silence import silences

REPORT = "--report", "week.html"


def on(day):
    return (field.FIRST_DAY + timedelta(day)).date()


def listed(day, **options):
    return pyshm.survey("fleet", as_of=on(day), bridges="map.geojson", **options)


def told(result):
    return [(one.kind, one.name) for one in result.news]


def test_each_bridge_has_one_action_and_cleared_supports_need_none(office):
    lines = [office(day)["Creek"] for day in (1, 22, 35)]
    assert [(x["action"], x["passes_needed"]) for x in lines] == [
        ("add passes", 40),
        ("none", None),
        ("inspect", None),
    ]
    result = listed(22)
    assert result.counts == {"supports cleared": 1, "not watched": 2}
    assert [line.action for line in result] == ["none", "put on a route", "fit sensors"]


def test_an_alarm_is_new_once_however_many_mondays_were_skipped(office):
    office(22)
    assert [office(day)["Creek"]["new"] for day in (60, 60, 61)] == [True, True, False]
    assert office(61, "--since", str(on(23)))["Creek"]["new"]
    assert not office(62)["Creek"]["new"]


def test_an_alarm_that_nobody_was_told_of_is_new(office):
    assert ("alarm", "Creek") in told(listed(90))
    assert told(listed(90, since=on(84))) == []


def test_a_late_upload_loses_no_alarm(office):
    shutil.copytree("fleet", "whole")
    rows = Path("fleet/crossings.csv").read_text().splitlines(keepends=True)
    Path("fleet/crossings.csv").write_text("".join(rows[:101]))
    for number in range(100, 160):
        Path(f"fleet/{number}.npz").unlink()
    assert office(45)["Creek"]["status"] == "inconclusive"
    shutil.copytree("whole", "fleet", dirs_exist_ok=True)
    assert office(52)["Creek"]["new"]


def test_a_glance_a_look_back_a_wrong_year_and_a_failed_report_use_up_no_news(office):
    office(22, *REPORT)
    office(36)
    office(10, *REPORT)
    office(36, "--since", str(on(36)), *REPORT)
    office(36500, *REPORT)
    Path("week-weekly.csv").mkdir()
    office(37, "--table", "week.csv")
    assert (office.status, "week-weekly.csv" in office.errors) == (3, True)
    assert [office(day, *REPORT)["Creek"]["new"] for day in (38, 39)] == [True, False]


def test_a_van_that_stops_is_news_once_and_then_its_bridges_lapse(office):
    rows = Path("fleet/crossings.csv").read_text().splitlines(keepends=True)
    Path("fleet/old.csv").write_text("".join(rows[:101]))
    weeks = []
    for day in 28, 35, 42, 56, 63:
        result = pyshm.survey("fleet/old.csv", as_of=on(day), bridges="map.geojson")
        result.mark_delivered()
        weeks.append(told(result))
    assert weeks == [[], [("silent", "van")], [], [("lapsed", "Creek")], []]
    assert (result.bridges[0].action, result.bridges[0].heading) == ("cross again", "needs attention")


def test_a_van_that_crosses_no_bridge_is_not_silent_and_its_road_is_drawn(office):
    assert [one.name for one in listed(50).silent] == ["van"]
    road = (-1.5, 53.8), (-1.501, 53.8)
    add_to_ledger(Path("fleet"), TakenDrive("a.zip", "Van", field.FIRST_DAY + timedelta(49), roads=(road,)))
    add_to_ledger(Path("fleet"), TakenDrive("torn.zip", "Van", refusal="it is damaged"))
    office(50, *REPORT)
    assert ("torn.zip" in Path("week.html").read_text("utf-8"), office.errors) == (True, "")
    assert (listed(50).silent, listed(48).roads) == ((), [])
    assert '<path class="roads" d="M' in Path("week.html").read_text("utf-8")


def test_a_van_that_drives_once_a_fortnight_is_given_two(tmp_path):
    drives = [("van", on(day)) for day in (0, 14, 28)]
    assert [len(silences([tmp_path], drives, on(day))) for day in (55, 56)] == [0, 1]


def test_a_van_whose_logger_is_silent_counts_once(tmp_path):
    beat = Heartbeat(field.FIRST_DAY, "Van", field.FIRST_DAY, None, 100.0, False, "", Tally())
    (tmp_path / HEARTBEAT).write_bytes(beat.to_bytes())
    assert len(silences([tmp_path], [("van", on(0))], on(20))) == 1


def test_a_slip_in_the_maps_spans_costs_no_alarm(office):
    chart = json.loads(Path("map.geojson").read_text())
    chart["features"][0]["properties"]["spans"] = [12, 12, 120]
    Path("map.geojson").write_text(json.dumps(chart))
    assert office(39)["Creek"]["status"] == "changed" and "the map, Creek" in office.errors


@pytest.mark.parametrize(
    ("now", "kind"),
    [
        (Standing("changed", "changed", "unchanged", episode="2025-05-01"), "alarm"),
        (Standing("changed", "changed", "changed"), "alarm"),
        (Standing("changed", "changed", "inconclusive"), None),
        (Standing("unchanged", "unchanged", "unchanged"), None),
    ],
)
def test_a_second_alarm_or_a_second_kind_of_part_is_new_too(now, kind):
    assert now.news_after(Standing("changed", "changed", "unchanged")) == kind


def test_stored_deliveries_open_and_damaged_ones_hide_nothing(office):
    shutil.copy(Path(__file__).with_name("delivered-1.json"), "fleet/.delivered.json")
    result = listed(60, medium="screen")
    assert (result.since, result.news) == (date(2025, 4, 8), [])
    Path("fleet/.delivered.json").write_text('{"version": 1, "recip')
    assert office(60)["Creek"]["new"] and "is damaged" in office.errors


def test_the_text_opens_with_what_is_new_and_names_no_culvert(office, capsys):
    main(["survey", "fleet", "--bridges", "map.geojson", "--as-of", str(on(35))])
    first, second, third, *rest = capsys.readouterr().out.splitlines()
    assert first.startswith("1 new alarm since") and second.startswith("  alarm: Creek. Pier 1 has dropped")
    assert third.endswith("changed 1, not watched 2.") and "Culvert" not in "".join(rest)


def test_the_tables_hold_the_list_and_the_weeks_and_keep_text_as_text(office):
    lines = office(39, "--table", "week.csv", "--table", "week.geojson")
    rows, weeks = (
        list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))
        for name in ("week.csv", "week-weekly.csv")
    )
    assert [row["bridge"] for row in rows] == ["Creek", "'=1+1", "Culvert"]
    for name in "bridge_id", "status", "supports", "spans", "new", "onset", "last_seen", "action":
        assert rows[0][name] == str(lines["Creek"][name])
    assert [float(week["value"]) for week in (weeks[0], weeks[-1])] == pytest.approx([0, -30], abs=4)
    assert (weeks[0]["series"], weeks[0]["unit"], weeks[1]["week"]) == ("Level of pier 1", "mm", str(on(7)))
    features = json.loads(Path("week.geojson").read_text(), parse_constant=pytest.fail)["features"]
    assert features[1]["properties"]["bridge"] == "=1+1"
    assert features[0]["geometry"]["coordinates"] == pytest.approx([-1.5, 53.8], abs=0.01)
    assert [x["value"] for x in features[0]["properties"]["weekly"]] == [float(x["value"]) for x in weeks]


def test_a_table_overwrites_no_input(office):
    before = Path("map.geojson").read_bytes()
    assert (office(39, "--table", "map.geojson"), office.status) == ({}, 1)
    assert Path("map.geojson").read_bytes() == before
    for name in "fleet/events.csv", "week.xlsx", "nowhere/week.csv":
        with pytest.raises(SystemExit, match="2"):
            office(39, "--table", name)


def test_what_is_new_is_sent_once_and_a_failed_delivery_again(office, service):
    office(22, "--notify", service.url)
    assert (service.messages, office.errors) == ([], "")
    service.code = 500
    office(35, "--notify", service.url)
    assert (office.status, "not delivered" in office.errors, "hunter" in office.errors) == (3, True, False)
    office(36)
    service.code = 200
    for day in 37, 37, 38:
        office(day, "--notify", service.url)
    (message,) = service.messages
    assert (message["title"], message["type"]) == ("Bridge survey: 1 new alarm", "failure")
    assert "Creek. Pier 1 has dropped" in message["message"]
    assert "hunter" not in Path("fleet/.delivered.json").read_text()


def test_a_service_with_short_messages_gets_the_news_in_parts(office, service, monkeypatch):
    monkeypatch.setattr(type(sys.modules["apprise"].Apprise.instantiate(service.url)), "body_maxlen", 60)
    office(35, "--notify", service.url)
    assert len(service.messages) > 1 and all(len(one["message"]) <= 60 for one in service.messages)


def test_a_bad_address_or_no_apprise_costs_nothing_else(office, service, monkeypatch):
    office(35, "--notify", "hunter2", "--notify", service.url)
    assert (office.status, len(service.messages), "hunter" in office.errors) == (3, 1, False)
    assert "--notify number 1: Apprise cannot use" in office.errors
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert office(36, "--notify", service.url)["Creek"]["new"]
    assert (office.status, ".[notify]" in office.errors) == (3, True)


def test_fixed_sensors_stand_in_the_list_and_join_a_bridge_by_its_number(office, write_modes):
    Path("sensors").mkdir()
    main(["baseline", write_modes(Path("old.csv"), range(-400, 0)), "-o", "fleet/b-7.shm"])
    shutil.copy("fleet/b-7.shm", "sensors/Tower.shm")
    for model in "fleet/b-7.shm", "sensors/Tower.shm":
        main(["monitor", model, write_modes(Path("new.csv"), range(40))])
    lines = office(22, "sensors")
    assert [(lines[name]["status"], lines[name]["supports"]) for name in ("Creek", "Tower")] == [
        ("unchanged", "unchanged"),
        ("unchanged", "inconclusive"),
    ]
    assert office(35, "sensors")["Creek"]["status"] == "changed"  # which the sensors do not see
    lapsed = office(50, "sensors")["Tower"]
    assert (lapsed["new"], lapsed["action"], lapsed["last_seen"]) == (True, "check sensors", str(on(39)))

    main(["monitor", model, write_modes(Path("new.csv"), range(51, 70), fall=0.04)])
    (tower,) = pyshm.survey(model, as_of=on(70))
    assert (tower.status, tower.new, len(tower.series)) == ("changed", True, 2)
    Path(model).unlink()
    assert office(70, "sensors")["Tower"]["status"] == "changed" and "Tower.shm" in office.errors


def test_the_surveys_events_answer_a_monitors_alarm_so_that_the_next_is_found(office, write_modes):
    def monitor(days, fall):
        return main(["monitor", "fleet/Tower.shm", write_modes(Path("new.csv"), days, fall)])

    main(["baseline", write_modes(Path("old.csv"), range(-400, 0)), "-o", "fleet/Tower.shm"])
    monitor(range(20), 0)
    monitor(range(20, 70), 0.04)
    assert office(30)["Tower"]["status"] == "changed"
    Path("fleet/events.csv").write_text(f"bridge,date,event\ntower,{on(32)},inspected\n")
    assert [office(day)["Tower"]["status"] for day in (31, 32, 69)] == [
        "changed",
        "inconclusive",
        "unchanged",
    ]
    monitor(range(70, 90), 0.08)
    second = office(89)["Tower"]
    assert (second["status"], second["new"], second["onset"] >= str(on(70))) == ("changed", True, True)
    Path("fleet/events.csv").unlink()  # the monitor's own state has not taken the event
    assert office(69)["Tower"]["status"] == "changed"


@pytest.mark.parametrize("stopped", ["east", "west"])
def test_a_bridge_is_not_cleared_while_one_of_its_monitors_has_stopped(stopped, office, write_modes):
    for span in "east", "west":
        Path(span).mkdir()
        main(["baseline", write_modes(Path("old.csv"), range(-400, 0)), "-o", f"{span}/Tower.shm"])
        days = range(20 if span == stopped else 40)
        main(["monitor", f"{span}/Tower.shm", write_modes(Path("new.csv"), days)])
    assert office(19, "east", "west")["Tower"]["status"] == "unchanged"
    tower = office(39, "east", "west")["Tower"]
    assert (tower["status"], tower["action"]) == ("inconclusive", "check sensors")


@pytest.mark.parametrize(("action", "status"), [("none", "unchanged"), ("cross soon", "inconclusive")])
def test_sensors_clear_no_bridge_in_which_the_vans_suspect_a_change(action, status):
    sensed = Sensed(Standing("unchanged", spans="unchanged"), "")
    line = with_sensors(SurveyedBridge("Creek", action=action), [Path("Creek.shm")], sensed)
    assert (line.status, line.action) == (status, action)


def test_an_alarm_that_outlasts_a_monitors_history_is_not_new_each_week(office, write_modes):
    main(["baseline", write_modes(Path("old.csv"), range(-2500, -2100)), "-o", "fleet/Tower.shm"])
    main(["monitor", "fleet/Tower.shm", write_modes(Path("new.csv"), range(-2100, 30), 0.04)])
    assert [office(day)["Tower"]["new"] for day in (14, 21)] == [True, False]


def test_a_monitor_sends_its_alarm_once_and_a_failed_delivery_again(service, write_modes, tmp_path, capsys):
    model, table = str(tmp_path / "Tower.shm"), tmp_path / "modes.csv"
    main(["baseline", write_modes(table, range(-400, 0)), "-o", model])

    def monitor(day, *data):
        return main(["monitor", model, *data, "--as-of", str(on(day)), "--notify", service.url])

    assert (monitor(39, write_modes(table, range(40))), service.messages) == (0, [])
    assert [monitor(50), monitor(51)] == [4, 4]
    service.code = 500
    assert monitor(70, write_modes(table, range(52, 70), fall=0.04)) == 3
    service.code = 200
    assert [monitor(70), monitor(71)] == [3, 3]
    assert [message["title"] for message in service.messages] == ["Tower: 1 lapsed", "Tower: 1 new alarm"]
    assert "hunter" not in "".join(capsys.readouterr())


def test_a_closed_pipe_costs_neither_the_table_nor_the_exit_status(office):
    read, write = os.pipe()
    os.close(read)
    command = [sys.executable, "-m", "pyshm", "survey", "fleet", "--table", "week.csv"]
    done = subprocess.run(command, stdout=write, stderr=subprocess.PIPE, text=True)
    os.close(write)
    message = "pyshm: the list was not printed in full: [Errno 32] Broken pipe\n"
    assert (done.returncode, done.stderr) == (3, message)
    assert (Path("week.csv").exists(), Path("fleet/.delivered.json").exists()) == (True, False)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_an_alarm_outlasts_a_full_disk(office):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "pyshm", "survey", "fleet"], stdout=full, stderr=full)
    assert done.returncode == 3
