"""`pyshm cut inbox/`, run again and again as drives arrive."""

import json
import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest

from pyshm.cli import main
from pyshm.dataset.fleet import read_fleet
from pyshm.dataset.ledger import LEDGER, read_ledger, taken_drives
from pyshm.drives.roads import roads_of
from pyshm.readers.bridges import MappedBridge
from pyshm.simulate.drive import Deck, drive

MONDAY = datetime(2026, 5, 4, 9, tzinfo=timezone.utc)


def trip_on(day):
    """Three crossings."""
    decks = (Deck("Mill", 30.0, 6.0),)
    return drive(50, 100, sensor="body", decks=decks, spacing=100, start=MONDAY + timedelta(day))


@pytest.fixture(autouse=True)
def county(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trip_on(0).save("made")
    shutil.copy("made/bridges.geojson", "map.geojson")
    Path("inbox").mkdir()


def upload(day, name, track=None):
    trip_on(day).save("made")
    Path("inbox", name).parent.mkdir(parents=True, exist_ok=True)
    shutil.move("made/drive.npz", f"inbox/{name}.npz")
    shutil.move("made/track.nmea", f"inbox/{track or name}.nmea")


def upload_from_phone(day, name, device, north=0.0):
    trip, folder = trip_on(day), Path("inbox", name)
    began = trip.record.start.timestamp()
    tables = {
        "Accelerometer": (
            "x,y,z",
            np.vstack([np.arange(trip.record.data.shape[1]) / 100, trip.record.data]).T,
        ),
        "Location": ("latitude,longitude,speed", np.array(trip.fixes) - [began, -north, 0, 0]),
    }
    folder.mkdir(parents=True)
    for table, (header, rows) in tables.items():
        rows = np.column_stack([(began + rows[:, 0]) * 1e9, rows])
        np.savetxt(
            folder / f"{table}.csv", rows, "%.8f", ",", header=f"time,seconds_elapsed,{header}", comments=""
        )
    (folder / "Metadata.csv").write_text(
        f"version,device name,platform,device id\n3,Pixel,android,{device}\n"
    )
    return folder


def run(*inboxes, output="out"):
    return main(["cut", *(inboxes or ["inbox"]), "--bridges", "map.geojson", "-o", output, "--jobs", "1"])


def vehicles(output="out"):
    found = [entry.vehicle for entry in read_fleet(output).entries]
    return {name: found.count(name) for name in found}


def stored():
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path("out").rglob("*.*")}


def edit_map(**changes):
    document = json.loads(Path("made/bridges.geojson").read_text())
    document["features"][0]["properties"] |= changes
    Path("map.geojson").write_text(json.dumps(document))
    return document


def test_each_van_is_known_by_its_folder_or_its_phone():
    upload(0, "north/may/monday")
    upload(1, "2026-05-05/south/a", track="2026-05-05/south/gps2")
    upload(2, "2026-05-05/south/b", track="2026-05-05/south/gps1")
    upload_from_phone(3, "north/2026-05-07_09-00-00", "1")
    upload_from_phone(4, "2026-05-08_09-00-00", "0123456789")
    folder = upload_from_phone(5, "export", "abcdef0123")
    shutil.make_archive("inbox/export", "zip", folder)
    shutil.rmtree(folder)
    upload(6, "loose")
    assert run() == 0
    assert vehicles() == {"north": 6, "south": 6, "pixel 01234567": 3, "pixel abcdef01": 3, "inbox": 3}
    assert run("inbox/north", "inbox/2026-05-05/south", output="apart") == 0
    assert vehicles("apart") == {"north": 6, "south": 6}


def test_only_what_is_new_is_read(capsys, monkeypatch):
    assert run() == 0
    upload(0, "van/monday")
    run()
    before = stored()
    edit_map(name="Renamed", spans=1)
    with monkeypatch.context() as patch:
        patch.setattr("pyshm.drives.inbox.read_drive", None)
        assert run("./inbox/") == 0
    assert stored() == before
    upload(1, "van/tuesday")
    assert run() == 0
    assert capsys.readouterr().out.endswith(
        "1 drive(s) cut, 1 cut before, 0 refused; 3 of 3 crossings saved\n"
    )
    assert vehicles() == {"van": 6}


def test_a_bad_drive_stops_nothing_and_is_an_error_once(capsys):
    upload(0, "van/b")
    upload(1, "van/c")
    upload(2, "van/d")
    Path("inbox/van/a.zip").write_bytes(b"PK\x03\x04 cut short")
    Path("inbox/van/a.csv").touch()
    Path("inbox/van/photo.jpg").touch()
    shutil.move("inbox/van/c.nmea", "late.nmea")
    assert run() == 1
    assert [line.split(":")[1].split("/")[-1] for line in capsys.readouterr().err.splitlines()] == [
        "a.csv",
        "a.zip",
        "c.npz",
    ]
    assert vehicles() == {"van": 6}
    before = stored()
    assert run(str(Path("inbox").resolve())) == 0
    assert "3 drive(s) are refused as before" in capsys.readouterr().err and stored() == before
    shutil.move("late.nmea", "inbox/van/c.nmea")
    assert (run(), vehicles()) == (0, {"van": 9})


def test_a_drive_whose_track_is_late_is_not_cut_by_another_days_undated_one():
    for day, name in enumerate(["monday", "tuesday"]):
        upload(day, f"van/{name}")
        Path(f"inbox/van/{name}.nmea").unlink()
    fixes = np.array(trip_on(0).fixes) - [MONDAY.timestamp(), 0, 0, 0]
    np.savetxt("inbox/van/monday.csv", fixes, "%.8f", ",", header="time,lat,lon,speed", comments="")
    assert (run(), vehicles()) == (1, {"van": 3})


def test_an_upload_that_was_half_done_is_cut_again():
    upload(0, "van/monday")
    track = Path("inbox/van/monday.nmea")
    whole = track.read_bytes()
    track.write_bytes(whole[: len(whole) // 2])
    run()
    assert vehicles()["van"] < 3
    track.write_bytes(whole)
    run()
    assert vehicles() == {"van": 3} and len(list(Path("out").rglob("*.npz"))) == 3


def test_a_drive_that_is_uploaded_twice_or_loses_its_ledger_counts_once():
    upload(0, "van/monday")
    upload(0, "van/monday (1)")
    for _ in range(2):
        assert run(output="inbox/out") == 0
        assert len(Path("inbox/out/crossings.csv").read_text().splitlines()) == 4
        Path("inbox/out", LEDGER).write_bytes(b'{"version":1,"na')


def test_a_drive_that_crosses_no_bridge_is_in_the_ledger_and_a_new_deck_finds_it(capsys):
    upload_from_phone(0, "van/far", "1", north=0.1)
    upload(1, "van/near")
    assert run() == 0
    far, near = taken_drives(["."])
    assert (far.name, far.vehicle, far.saved, near.saved, far.start) == ("inbox/van/far", "van", 0, 3, MONDAY)
    assert (far.end - far.start).total_seconds() == pytest.approx(50, abs=0.1)

    before, document = stored(), edit_map()
    line = (np.array(document["features"][0]["geometry"]["coordinates"]) + np.array([0, 0.1])).tolist()
    document["features"].append(
        {"properties": {"name": "Far"}, "geometry": {"type": "LineString", "coordinates": line}}
    )
    Path("map.geojson").write_text(json.dumps(document))
    assert run() == 0
    assert capsys.readouterr().out.endswith(
        "1 drive(s) cut, 1 cut before, 0 refused; 3 of 3 crossings saved\n"
    )
    assert all(stored()[path] == before[path] for path in Path("out/Mill").iterdir())


def test_several_cores_save_what_one_does():
    for day in range(2):
        upload(day, f"van/{day}")
    run()
    assert main(["cut", "inbox", "--bridges", "map.geojson", "-o", "cores", "--jobs", "2"]) == 0
    for name in ("crossings.csv", LEDGER):
        assert Path("cores", name).read_bytes() == Path("out", name).read_bytes()


def test_one_bad_file_among_several_stops_nothing(capsys):
    folder = upload_from_phone(0, "phone", "1")
    assert run("lost.csv", str(folder)) == 1
    assert "lost.csv" in capsys.readouterr().err and len(read_fleet("out").entries) == 3


def test_a_thinned_track_keeps_its_corners_and_its_gaps():
    origin = MappedBridge("", ((10, 60),))
    places = np.r_[np.arange(0, 1000, 10), 1000 + 1j * np.arange(0, 1001, 10), 3000 + np.arange(0, 501, 10)]
    longitude, latitude = np.transpose([origin.point_at(place) for place in places])
    times = np.arange(len(places)) + 60 * (places.real >= 3000)
    roads = roads_of(np.column_stack([times, latitude, longitude]))
    found = [origin.on_plane(*np.transpose(road)[::-1]) for road in roads]
    np.testing.assert_allclose(np.concatenate(found), [0, 1000, 1000 + 1000j, 3000, 3500], atol=8)


def test_the_first_version_of_the_ledger_opens():
    (taken,) = read_ledger(Path(__file__).with_name("ledger-1.jsonl")).values()
    assert (taken.name, taken.vehicle, taken.start, taken.saved) == ("inbox/van/monday.npz", "van", MONDAY, 3)
    assert taken.track == "monday.nmea" and len(taken.roads[0]) > 2


def test_a_folder_of_samples_and_positions_is_one_drive_and_no_van():
    folder = upload_from_phone(0, "trip", "1")
    (folder / "Metadata.csv").unlink()
    (folder / "samples.csv").write_text(
        (folder / "Accelerometer.csv").read_text().replace("x,y,z", "ax,ay,az")
    )
    (folder / "Accelerometer.csv").unlink()
    assert run(str(folder)) == 0
    assert vehicles() == {"out": 3}
