import pickle
import shutil
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyshm import Crossing, Record, read_listing
from pyshm.dataset.days import as_date, as_days
from pyshm.dataset.fleet import read_fleet
from pyshm.dataset.identity import fingerprint, repeats
from pyshm.dataset.pairing import paired_entries, paired_in_memory
from pyshm.dataset.table import Entry, by_bridge, check_ignored, entries_in_memory, entries_of, time_order
from pyshm.dataset.weather import with_weather
from pyshm.readers.weather import read_weather
from pyshm.simulate import LAB, ROAD, passes

NOON = datetime(2026, 5, 22, 12, tzinfo=timezone.utc)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listed(text, name="list.csv", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return entries_of(read_listing(name), **options)


def in_folders(root, folders):
    for folder in folders:
        Path(root, folder).mkdir(parents=True)
        np.save(Path(root, folder, "0.npy"), np.zeros(9))
    return entries_of(read_listing(root))


@pytest.mark.parametrize(
    "spell", [int, float, np.int64, str, "day_{}".format, "Day-{}".format, "run {}".format]
)
def test_numbered_days_never_sort_as_text(spell):
    numbers = [10, 9, 1, 12, 2, 11]
    from_listing = listed("file,day\n" + "".join(f"{n}.npy,{spell(n)}\n" for n in numbers))
    for days in as_days(map(spell, numbers)), [entry.day for entry in from_listing]:
        assert [n for _, n in sorted(zip(days, numbers, strict=True))] == sorted(numbers)
        assert not any(day.dated for day in days)


@pytest.mark.parametrize(
    "spelling",
    [
        *(NOON, NOON.date(), pd.Timestamp(NOON), np.datetime64("2026-05-22T12:00:00.000000001"), 20260522),
        *("2026-05-22T12:00:00Z", "22.05.2026", "5/22/2026", "22 May 2026", "20260522", "20260522_1200"),
    ],
)
def test_a_date_in_any_spelling(spelling):
    (day,) = as_days([spelling])
    assert (str(day), day.number, day.dated, day.date) == ("2026-05-22", 20595, True, NOON.date())
    assert as_date(spelling) == date(2026, 5, 22)


def test_days_keep_their_names():
    days = as_days([11, "11", 11.5, -3, "day_22", None, np.nan, pd.NaT, ""])
    assert list(map(str, days)) == ["day 11"] * 3 + ["day -3", "day_22"] + ["None"] * 4
    assert (as_days(days), days[3].number) == (days, -3)
    monday, friday, again = as_days(["Monday", "Friday", "MONDAY"])
    assert (monday < friday, monday == again, str(friday)) == (True, True, "friday")


def test_ambiguous_dates_have_an_order_and_are_refused_as_options():
    days = as_days(["01/06/2026", "12/05/2026", "02/06/2026"])
    assert [str(day) for day in sorted(days) if not day.dated] == ["12/05/2026", "01/06/2026", "02/06/2026"]
    for text, message in ("03/04/2025", "month first"), ("soon", "not a date"), ("10:30", "not a date"):
        with pytest.raises(ValueError, match=message):
            as_date(text)


def test_a_listings_columns():
    text = "file,Bridge,Vehicle,temperature,speed,Tyres,cargo,note,id,fs\n" + "".join(
        f"{n}.npy,{'Mill' if n else 'MILL'}, Van A,{n or ''},9,Winter,{n or ''},ok,x{n},{n or ''}\n"
        for n in range(4)
    )
    entries = pickle.loads(pickle.dumps(listed(text, reading={"fs": 50})))
    assert [entry.options["fs"] for entry in entries] == [50, 1, 2, 3]
    assert (np.isnan(entries[0].temperature), entries[1].temperature) == (True, 1)
    assert entries[0].conditions == {"speed": 9, "tyres": "winter"}
    assert (entries[2].conditions["cargo"], entries[2].vehicle) == (2, "van a")
    assert {name: len(group) for name, group in by_bridge(entries).items()} == {"Mill": 4}
    assert listed(text, ignore=[" Tyres", "cargo"])[1].conditions == {"speed": 9}
    with pytest.raises(ValueError, match="no column 'tires'"):
        check_ignored(["cargo", "tires"], [read_listing("list.csv")])


def test_the_listing_goes_before_the_record_and_the_record_before_its_name():
    entry = Entry("a", Path("20200102_0304.npz"))
    crossing = Crossing(Record(np.zeros(99), 10, start=NOON), (1, 2), 9, direction="North", vehicle="Van")
    assert entry.settled(np.zeros(9)).time == datetime(2020, 1, 2, 3, 4)
    own = entry.settled(crossing)
    assert (own.time, str(own.day), own.vehicle, own.direction) == (NOON, "2026-05-22", "van", "north")
    given = replace(entry, time=datetime(2021, 1, 1), vehicle="bus").settled(crossing)
    assert (str(given.day), given.vehicle) == ("2021-01-01", "bus")


def test_values_in_memory():
    conditions = {"Temperature": ([5, None], 7), "vehicle": (1, "1"), "load": ([1, np.nan], ["1", "Full"])}
    before, after = paired_in_memory("ab", "cd", conditions, ("Monday", ["Friday", "Monday"]))
    assert [entry.conditions for entry in before + after] == [
        {"load": "1"},
        {},
        {"load": "1"},
        {"load": "full"},
    ]
    assert (before[0].temperature, after[1].temperature, after[1].name) == (5, 7, "recent[1]")
    assert ({entry.vehicle for entry in before + after}, after[0].read()) == ({"1"}, "c")
    assert after[1].day == before[0].day < after[0].day
    with pytest.raises(ValueError, match="load needs one value for each of the 2 recent passes"):
        entries_in_memory("ab", "recent", {"load": [1]})
    with pytest.raises(ValueError, match="give days as a pair"):
        paired_in_memory("ab", "cd", None, [1, 2, 3])


def test_subfolders_may_be_days_or_vehicles_but_not_states():
    twelve = [f"day{n}" for n in range(1, 13)]
    before, after = paired_entries(in_folders("a", twelve), in_folders("b", twelve[:2]))
    assert [entry.day.number for entry in before + after] == list(range(1, 15))
    assert str(after[-1].day) == "day2"
    before, after = paired_entries(in_folders("c", ["Van1", "van2"]), in_folders("d", ["van1"]))
    assert [entry.vehicle for entry in before + after] == ["van1", "van2", "van1"]
    states = in_folders("e", ["mass_0", "mass_9"])
    with pytest.raises(ValueError, match="of one state"):
        paired_entries(states, after)
    assert len(paired_entries(states, after, ["Label"])[0]) == 2


def test_the_order_in_time():
    times = [NOON, None, NOON - timedelta(hours=1), NOON - timedelta(days=1)]
    assert time_order([Entry("", time=time).settled() for time in times]) == [3, 2, 0, 1]
    assert time_order(entries_in_memory("abcd", "", days=["10", "9", "10", "2"])) == [3, 1, 0, 2]


def test_a_station_fills_gaps_and_must_cover_the_records():
    Path("air.csv").write_text("time,temperature\n2026-05-22T11:00Z,4\n2026-05-22T13:00Z,8\n")
    entries = [Entry("", time=NOON), Entry("", time=NOON, temperature=20), Entry("")]
    degrees = [entry.temperature for entry in with_weather(entries, "air.csv")]
    assert degrees == pytest.approx([6, 20, np.nan], nan_ok=True)
    assert with_weather([], "air.csv") == []
    late = [Entry("", time=NOON.replace(year=2027))]
    assert np.isnan(with_weather([*late, entries[0]], read_weather("air.csv"))[0].temperature)
    for some, message in (late, "no reading near"), (entries[2:], "no dates"):
        with pytest.raises(ValueError, match=message):
            with_weather(some, "air.csv")


@pytest.mark.parametrize("site", [LAB, ROAD])
def test_a_repeat_is_known_at_another_gain_or_with_fewer_digits(site):
    made = passes(site, 8, 0).records
    made = [x[:, : min(x.shape[1] for x in made)] for x in made]
    copies = [made[0], -1.1 * made[1] + 9.81, made[2].round(3), Record(made[3][::-1], 1)]
    dead = [np.zeros((2, 999)), np.zeros((2, 999)), np.full(999, np.nan), "no record"]
    found = list(map(fingerprint, made + copies + dead))
    assert repeats(found) == repeats(found, 4) == {8: 0, 9: 1, 10: 2, 11: 3}
    assert repeats(found, 8) == {0: 8, 1: 9, 2: 10, 3: 11}


def test_a_fleet_has_each_dated_crossing_once():
    rows = ["2026-05-22T12:00:00Z", "2026-05-21T12:00:00Z", "2026-05-22T12:00:01Z", ""]
    listed(
        "file,bridge,time\n" + "".join(f"{n}.npz,Mill,{t}\n" for n, t in enumerate(rows)), "f/a/crossings.csv"
    )
    for n in range(4):
        Path(f"f/a/{n}.npz").write_text(str(n))
    shutil.copytree("f/a", "f/copy")
    listed(f"file,bridge,time,vehicle\n0.npz,mill,{rows[0]},Bus\n", "f/d/crossings.csv")
    listed("file,time\n0.npz,2026-05-22\n", "f/broken/crossings.csv")
    Path("f/a/rejected.csv").write_text(f"place,time,bridge,rejected\nat 3 s,{rows[0]},Quay,no fix\n")
    Path("f/events.csv").write_text("bridge,date,event,note\nMill,2026-05-01,inspected,\n")
    for sources in "f", sorted(Path("f").iterdir()):
        entries, (rejection,), refused, _ = read_fleet(sources)
        assert [(entry.path.name, Path(entry.vehicle).name, str(entry.day)) for entry in entries] == [
            ("1.npz", "a", "2026-05-21"),
            ("2.npz", "a", "2026-05-22"),
            ("0.npz", "bus", "2026-05-22"),
        ]
        assert (rejection.bridge, rejection.time, rejection.left_out.reason) == ("Quay", NOON, "no fix")
        assert [Path(item.name).name for item in refused] == ["crossings.csv", "3.npz", "3.npz"]


def test_the_events_file_is_no_record():
    in_folders("a", ["."])
    Path("a/events.csv").write_text("bridge,date,event,note\nMill,2026-05-01,inspected,see notes.txt\n")
    listing = read_listing("a")
    assert ([path.name for path in listing.paths], listing.unlisted) == (["0.npy"], ())
