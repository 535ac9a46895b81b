"""A survey that carries on from the last one gives what a survey from nothing gives, to the last digit."""

import os
import shutil
from datetime import timedelta

import pytest

import pyshm
from pyshm import cache
from pyshm.comparison import reading
from pyshm.comparison.reading import deck_of
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.listing import write_listing
from pyshm.simulate import ROAD, field, passes

DAYS = 66


def on(day):
    return (field.FIRST_DAY + timedelta(day)).date()


def drive(folder, bridge, first, stop, seed, a_day=2, **state):
    made = field.passes(
        bridge, field.VAN, a_day * (stop - first), seed, fs=50, a_day=a_day, first_day=first, **state
    )
    folder.mkdir(parents=True)
    rows = []
    for number, (crossing, degrees) in enumerate(zip(made.crossings, made.temperatures, strict=True)):
        write_record(folder / f"{number}.npz", deck_of(crossing), crossing=crossing)
        time = crossing.record.start + timedelta(minutes=seed)
        rows.append({"file": f"{number}.npz", "bridge": "Mill", "time": time, "temperature": degrees})
    write_listing(folder / "crossings.csv", rows)


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    """Both directions, a second van that begins later and meets a crack, and one whose road never repeats."""
    folder = tmp_path_factory.mktemp("driven")
    drive(folder / "a", field.STEEL, 0, DAYS, 1, sensors="imu")
    drive(folder / "b", field.STEEL, 0, DAYS, 2, a_day=1, sensors="imu", reverse=True)
    drive(folder / "c", field.STEEL, 38, DAYS, 3, loss=0.5)
    drive(folder / "d", field.STEEL, 20, DAYS, 4, a_day=1, rumble=0.5)
    return folder


@pytest.fixture
def fleet(driven, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(driven, tmp_path / "fleet")


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], reading.read_crossing
    monkeypatch.setattr(reading, "read_crossing", lambda path: paths.append(path) or read(path))
    return paths


def listed(fleet, day, **options):
    (line,) = pyshm.survey(fleet, on(day - 6), as_of=on(day), **options)
    return repr((line.summary(), line.comparison.summary(svm=False), line.series))


def afresh(fleet, day, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", os.devnull)  # where nothing can be stored
        return listed(fleet, day, **options)


def test_week_after_week_only_new_crossings_are_read(fleet, reads):
    (fleet / "events.csv").write_text(f"bridge,date,event\nMill,{on(50)},inspected\n")
    for day in 10, 35, 42, 49, 55:
        assert listed(fleet, day) == afresh(fleet, day)
    # By the second of these days a block has begun, for which up to 64 passes before it are read again.
    for day, again in (56, 0), (58, 64):
        reads.clear()
        found = listed(fleet, day)
        assert 0 < len(reads) <= 6 * 7 + again
        assert found == afresh(fleet, day)


def test_records_with_no_road_carry_on_too(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "van").mkdir()
    rows = [{"file": f"{n}.npz", "bridge": "Mill", "time": on(0) + timedelta(n // 4)} for n in range(180)]
    for n, (row, record) in enumerate(zip(rows, passes(ROAD, 180, 1).records, strict=True)):
        write_record(tmp_path / "van" / row["file"], pyshm.Record(record, ROAD.fs))
        row["time"] = f"{row['time']} 1{n % 4}:00"
    write_listing(tmp_path / "van/crossings.csv", rows)
    for day in 30, 37, 44:
        assert listed(tmp_path / "van", day) == afresh(tmp_path / "van", day)
    assert pyshm.survey(tmp_path / "van", as_of=on(44)).bridges[0].frequency > 0


def test_a_late_upload_costs_only_the_days_since(fleet, reads):
    rows = (fleet / "b/crossings.csv").read_text().splitlines(keepends=True)
    (fleet / "b/crossings.csv").write_text("".join(rows[:55]))
    late = [
        path.rename(path.with_suffix(".late")) for n in range(54, DAYS) for path in [fleet / f"b/{n}.npz"]
    ]
    listed(fleet, 57)
    (fleet / "b/crossings.csv").write_text("".join(rows))
    for path in late:
        path.rename(path.with_suffix(".npz"))
    reads.clear()
    resumed = listed(fleet, 58)
    assert fleet / "a/40.npz" not in reads
    assert resumed == afresh(fleet, 58)


def replace_a_file(fleet):
    before = (fleet / "a/30.npz").stat()
    (fleet / "a/30.npz").write_bytes((fleet / "a/31.npz").read_bytes()[: before.st_size])
    os.utime(fleet / "a/30.npz", ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_a_listing(fleet):
    rows = (fleet / "a/crossings.csv").read_text().splitlines()
    rows[20] = rows[20].rpartition(",")[0] + ",-5"
    (fleet / "a/crossings.csv").write_text("\n".join(rows))


def resurface(fleet):
    (fleet / "events.csv").write_text(f"bridge,date,event\nMill,{on(15)},resurfaced\n")


def map_it(fleet):
    line = '{"type": "LineString", "coordinates": [[0, 0], [0, 0.00036]]}'
    feature = (
        f'{{"type": "Feature", "properties": {{"name": "Mill", "spans": [20, 20]}}, "geometry": {line}}}'
    )
    (fleet / "map.geojson").write_text(f'{{"type": "FeatureCollection", "features": [{feature}]}}')
    return {"bridges": fleet / "map.geojson"}


@pytest.mark.parametrize("change", [replace_a_file, edit_a_listing, resurface, map_it])
def test_the_cache_cannot_go_stale(fleet, change):
    before = listed(fleet, 36)
    options = change(fleet) or {}
    assert before != listed(fleet, 36, **options) == afresh(fleet, 36, **options)


def test_a_damaged_cache_or_another_pyshm_starts_afresh(fleet, tmp_path, reads, monkeypatch):
    expected, everything = listed(fleet, 36), len(reads)
    for path in filter(os.path.isfile, (tmp_path / "cache").rglob("*")):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    assert (listed(fleet, 36), len(reads)) == (expected, 2 * everything)
    monkeypatch.setattr(cache, "_software", lambda: b"another")
    assert (listed(fleet, 36), len(reads)) == (expected, 3 * everything)


def test_a_file_that_could_not_be_read_is_tried_again(fleet, monkeypatch):
    def read(path, read=reading.read_crossing):
        if path.name == "5.npz":
            raise OSError("the network is down")
        return read(path)

    with monkeypatch.context() as patch:
        patch.setattr(reading, "read_crossing", read)
        assert pyshm.survey(fleet, as_of=on(36)).refused
    assert listed(fleet, 36) == afresh(fleet, 36)


def test_what_was_stored_for_other_bridges_is_cleared_after_a_while(fleet):
    shelf = cache.Shelf("demolished")
    shelf.store("value", 1)
    listed(fleet, 5)
    assert shelf.load("value") == 1
    os.utime(shelf._folder, (0, 0))
    listed(fleet, 5)
    assert shelf.load("value") is None
