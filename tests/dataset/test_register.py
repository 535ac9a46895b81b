"""A bridge keeps its history, whatever it was called when each drive was cut."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from pyshm.dataset.events import read_events
from pyshm.dataset.fleet import bridge_records, read_fleet
from pyshm.dataset.table import Entry, renamed
from pyshm.drives.cutter import CutCrossing
from pyshm.drives.cutting import save_crossing, save_rejection
from pyshm.readers.bridges import MappedBridge
from pyshm.readers.listing import read_listing
from pyshm.record import Record


def mapped(name, id="", *formerly):
    return MappedBridge(name, ((0, 0), (0, 0.001)), id=id, formerly=formerly)


def fleet_of(folder, rows, bridges):
    """A saved and a rejected crossing on each day."""
    for day, (name, number) in enumerate(rows):
        time = datetime(2026, 5, 1, tzinfo=timezone.utc) + timedelta(day)
        record = Record(np.random.default_rng(day).normal(size=(1, 200)), 100, start=time)
        save_crossing(folder, CutCrossing(name, "forward", 0, 2, time, record=record, bridge_id=number))
        save_rejection(folder, CutCrossing(name, "forward", 0, 2, time, reason="no", bridge_id=number), "x")
    return read_fleet(folder, bridges)


@pytest.mark.parametrize(
    ("rows", "bridges", "days"),
    [
        ([("A", "7"), ("B", "7")], [], {("B", "7"): [1, 2]}),
        ([("A", "007"), ("A", "7")], [mapped("C", "0007")], {("C", "0007"): [1, 2]}),
        ([("a", "")], [mapped("A", "7")], {("A", "7"): [1]}),
        ([("A", ""), ("A", "7"), ("B", "7")], [mapped("B", "7")], {("B", "7"): [1, 2, 3]}),
        ([("A", ""), ("B", "way/1")], [mapped("C", "7", "A", "way/1")], {("C", "7"): [1, 2]}),
        ([("A", "7")], [mapped("A")], {("A", ""): [1]}),
        ([("A", "7"), ("A", "8")], [mapped("A", "8")], {("A", "8"): [2], ("A (7)", "7"): [1]}),
        (
            [("A", ""), ("A", "7"), ("A", "8"), ("B", "7")],
            [mapped("B", "7"), mapped("A", "8")],
            {("B", "7"): [1, 2, 4], ("A", "8"): [3]},
        ),
        ([("A", "")], [mapped("B", "7", "A"), mapped("A", "8", "B")], {("B", "7"): [1], ("A", "8"): []}),
    ],
    ids=[
        "renamed",
        "a spreadsheet drops the zeros",
        "cut by name",
        "cut by name, then renamed",
        "the map says what it was",
        "the map has no numbers",
        "built anew under the same name",
        "a name passes to another",
        "names are swapped",
    ],
)
def test_each_crossing_goes_to_its_bridge(tmp_path, rows, bridges, days):
    records, _ = bridge_records(fleet_of(tmp_path, rows, bridges))
    assert {(one.name, one.id): [x.time.day for x in one.entries] for one in records} == days
    assert {(one.name, one.id): [x.time.day for x in one.rejections] for one in records} == days
    assert all((x.bridge, x.bridge_id) == one[:2] for one in records for x in one.entries)
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == ["crossings.csv", "rejected.csv"]


def test_an_event_may_give_the_name_a_former_name_or_the_number(tmp_path):
    fleet = fleet_of(tmp_path, [("Old", "007")], [mapped("Other", "8"), mapped("New", "007")])
    rows = "".join(f"{name},2026-06-01,inspected\n" for name in ("new", "Old", "7", "Lost", ""))
    (tmp_path / "events.csv").write_text("bridge,date,event\n" + rows)
    records, refused = bridge_records(fleet, read_events([tmp_path / "events.csv"])[0])
    assert ([len(one.events) for one in records], len(refused)) == ([0, 3], 2)


def test_the_number_outlives_the_listing(tmp_path):
    fleet_of(tmp_path, [("A", "007"), ("B", "007")], [])
    for listing in tmp_path.rglob("*.csv"):
        listing.unlink()
    assert [(x.bridge, x.bridge_id) for x in read_fleet(tmp_path).entries] == [("B", "007")] * 2


def test_a_fixed_sensors_folder_is_passed_over(tmp_path):
    fleet_of(tmp_path / "van", [("A", "7")], [])
    (tmp_path / "pier/2026").mkdir(parents=True)
    (tmp_path / "pier/records.csv").write_text("file\n2026/a.npz\n")
    (tmp_path / "pier/2026/a.npz").touch()
    for sources in tmp_path, sorted(tmp_path.iterdir()):
        fleet = read_fleet(sources)
        assert (len(fleet.entries), fleet.refused) == (1, [])


def test_two_sets_that_are_compared_agree_on_a_renamed_bridge():
    tables = renamed([[Entry("a", bridge="Old", bridge_id="7")], [Entry("b", bridge="New", bridge_id="7")]])
    assert [table[0].bridge for table in tables] == ["New", "New"]


def test_what_is_set_aside_is_not_recovered(tmp_path):
    knocked, kept = (entry.path for entry in fleet_of(tmp_path / "van", [("A", ""), ("A", "")], []).entries)
    knocked.rename(knocked.with_name(f"_{knocked.name}"))
    for listing in (tmp_path / "van").rglob("crossings.csv"):
        listing.write_text(
            "".join(row for row in listing.read_text().splitlines(True) if knocked.name not in row)
        )
    assert (
        [entry.path for entry in read_fleet(tmp_path).entries] == list(read_listing(tmp_path).paths) == [kept]
    )


def test_a_folder_of_earlier_years_counts_whatever_its_name(tmp_path):
    fleet_of(tmp_path / "_archive", [("A", "")], [])
    fleet_of(tmp_path / "van", [("B", "")], [])
    assert {entry.bridge for entry in read_fleet(tmp_path).entries} == {"A", "B"}


def test_a_name_is_the_same_however_its_accents_and_spaces_are_stored(tmp_path):
    fleet = fleet_of(tmp_path, [("Pont \u00c9rable", ""), ("Pont\u00a0E\u0301rable", "")], [])
    assert len(fleet.register.bridges) == 1 and fleet.register.find("pont  \u00e9rable") == 0
