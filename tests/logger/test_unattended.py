"""Power cuts, heartbeats, the cap and uploads. The logger is fed as it is live, but at full speed."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import pytest

import pyshm
from pyshm.dataset.heartbeats import read_heartbeat, silent_loggers
from pyshm.logger import log
from pyshm.logger.config import Config, FixedConfig, SensorConfig, VehicleConfig
from pyshm.logger.feed import Feed, Tick
from pyshm.readers import read_crossing
from pyshm.readers.listing import read_listing
from pyshm.signal.stream import Block, Fix, Timing
from tools.evaluate.month import UPLOAD, live_events, month, run_until_cut, upload

CARD, OFFICE = Path("card"), Path("office")
START = datetime(2026, 5, 4, 9, tzinfo=timezone.utc)
VAN = Config(CARD, SensorConfig("stdin", 500), vehicle=VehicleConfig(Path("bridges.geojson"), name="van 7"))
uploads = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("rsync"), reason="needs GNU and rsync"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OFFICE.mkdir()


def van(events):
    return list(log(VAN, Feed(("x", "y", "z"), "m/s^2", events)))


def bridge(minutes, hour=0, max_mb=None, keep_free_mb=1, step=10, **settings):
    """By default, a record of 24 kB each minute."""
    rng, events = np.random.default_rng(), [Timing(0.0, START + timedelta(hours=hour))]
    for times in np.arange(100 * (60 * minutes + step)).reshape(-1, 100 * step) / 100:
        events += [Block(times, rng.normal(0, 0.01, (1, len(times))).astype("f4")), Tick(times[-1], step)]
    fixed = FixedConfig(**(settings or {"every": 3600, "duration": 3600}))
    config = Config(CARD, SensorConfig("stdin", 100), fixed=fixed, keep_free_mb=keep_free_mb, max_mb=max_mb)
    return list(log(config, Feed(("z",), "m/s^2", events)))


def records(folder):
    return {f"{path.parent.name}/{path.name}": path.read_bytes() for path in folder.rglob("[!.]*/[!.]*.npz")}


def heartbeat():
    return read_heartbeat(CARD / "heartbeat.json")


@pytest.mark.parametrize("seconds", [3, 6, 9, 12])
def test_a_crossing_that_waits_for_its_road_outlasts_a_power_cut(trip, seconds):
    reported, _ = run_until_cut(VAN, trip, trip.crossings[1].end + seconds)
    entries = reported + van([])
    assert len(reported) == 1 or seconds > 9
    for entry, true in zip(entries[:2], trip.crossings[:2], strict=True):
        assert pyshm.read(CARD / entry["file"]).offset == pytest.approx(true.start, abs=0.1)
        assert read_crossing(CARD / entry["file"]).deck[0] * true.speed > 60  # the road before it
        assert entry.get("recovered", False) == (entry not in reported)
    assert len(read_listing(CARD / "crossings.csv")) == len(entries) == 2
    assert not van([]) and not list(CARD.glob(".unfinished/*"))


def test_power_cuts_during_a_recovery_lose_nothing_and_report_nothing_twice(trip):
    reported, _ = run_until_cut(VAN, trip, trip.crossings[1].end + 4)
    for sync in range(8):
        reported += run_until_cut(VAN, trip, 0, sync)[0]
    journal = (CARD / "results.jsonl").read_text().splitlines()
    assert (
        len(reported) <= len(journal) == len(records(CARD)) == len(read_listing(CARD / "crossings.csv")) == 2
    )


def test_a_damaged_spool_does_not_stop_the_logger(trip):
    run_until_cut(VAN, trip, trip.crossings[0].end + 4)
    for piece in CARD.glob(".unfinished/*"):
        piece.write_bytes(piece.read_bytes()[:200])
    assert [bool(entry["file"]) for entry in van(live_events(trip, 50))] == [True] * 3


def test_a_working_van_is_not_silent_until_its_heartbeat_stops(trip):
    van(live_events(trip, 50))
    assert not silent_loggers(["."], START)
    (silent,) = silent_loggers(["."], START + timedelta(days=1))
    assert (silent.folder, silent.faulty, silent.heartbeat.name) == (CARD, True, "van 7")
    assert "no heartbeat since 2026-05-04 09:00" in silent.reason
    listed = [pyshm.survey(CARD, as_of=START + timedelta(days)).silent for days in (1, 30)]
    assert [[one.name for one in some] for some in listed] == [[], [f"the logger in {CARD}"]]


def test_a_quiet_road_is_told_from_no_fix_and_no_samples(trip):
    def silence(events):
        shutil.rmtree(CARD, ignore_errors=True)
        assert not van(events)
        (silent,) = silent_loggers([CARD], START)
        return silent.faulty, silent.reason

    elsewhere = replace(trip, fixes=[fix._replace(latitude=fix.latitude + 1) for fix in trip.fixes])
    assert silence(live_events(elsewhere, 50)) == (
        False,
        "no bridge on the map was crossed in 50 s and 0.6 km",
    )
    events = [
        e._replace(gps_trouble="refused") if isinstance(e, Tick) else e for e in live_events(elsewhere, 50)
    ]
    faulty, reason = silence(event for event in events if not isinstance(event, Fix))
    assert (faulty, reason) == (True, "there was a GPS fix for 0% of 50 s: refused")
    assert heartbeat().last_fix is None
    assert silence(e for e in events if not isinstance(e, Block)) == (True, "samples came for 0% of 50 s")


def test_a_parked_van_has_driven_nowhere_and_its_first_seconds_are_no_fault(trip):
    van([*(fix._replace(speed=0.3) for fix in trip.fixes[:3]), Tick(5, 5)])
    assert (heartbeat().faulty, heartbeat().seen.driven) == (False, 0)


def test_the_heartbeat_is_written_without_a_clean_stop_and_adds_up_across_power_cuts(trip):
    for _ in range(3):
        run_until_cut(VAN, replace(trip, fixes=[]), 30)
    assert heartbeat().faulty and heartbeat().seen.running == pytest.approx(60, abs=2)


def test_a_trigger_that_is_never_reached_is_a_fault_after_a_day():
    assert not bridge(2, level=0.5)
    beat = heartbeat()
    assert not beat.faulty and "rms, and the trigger is 0.5" in beat.reason
    assert beat.seen.loudest == pytest.approx(0.014, rel=0.2)
    beat.seen.running = 86_400.0
    (CARD / "heartbeat.json").write_bytes(beat.to_bytes())
    bridge(1, level=0.5)
    assert [silent.faulty for silent in silent_loggers([CARD], START)] == [True]


def test_the_heartbeat_says_why_the_logger_stopped():
    with pytest.raises(OSError):
        van([])
    assert heartbeat().faulty and "stopped: bridges.geojson" in heartbeat().reason


def test_a_version_1_heartbeat_opens_and_a_damaged_or_newer_one_is_listed():
    frozen = Path(__file__).parent / "frozen" / "heartbeat_1.json"
    beat = read_heartbeat(frozen)
    assert (beat.name, beat.time.year, beat.faulty, beat.seen.located) == ("van 7", 2026, True, 0)
    contents = {
        "a": "{",
        "b": "[]",
        "c": frozen.read_text().replace('"version": 1', '"version": 2'),
        "replay": "",
    }
    for name, content in contents.items():
        (OFFICE / name).mkdir()
        (OFFICE / name / "heartbeat.json").write_text(content)
    silent = silent_loggers([OFFICE], START)
    assert [(one.faulty, "newer" in one.reason) for one in silent] == [
        (True, False),
        (True, False),
        (True, True),
    ]


@uploads
def test_the_cap_deletes_the_oldest_of_what_was_fetched_and_nothing_else():
    def saved(entries):
        assert sum(path.stat().st_size for path in CARD.rglob("*.*") if path.is_file()) < 150_000
        return [entry["file"] for entry in entries if entry["file"]]

    entries = bridge(8, max_mb=0.15)
    first, before = saved(entries), records(CARD)
    assert len(first) == 5 and "max_mb" in entries[-1]["unsaved"]
    assert heartbeat().faulty and "no record that is left has been uploaded" in heartbeat().reason
    assert not saved(bridge(2, hour=1, max_mb=0.15)) and records(CARD) == before

    upload(CARD, OFFICE)
    (CARD / first[1]).write_bytes(before[first[1]] + b"\0")  # no longer what was fetched
    second = saved(bridge(2, hour=2, max_mb=0.15))
    assert records(CARD).keys() == {first[1], *first[3:], *second} and not heartbeat().faulty
    third = saved(bridge(4, hour=3, max_mb=0.15))
    assert len(third) == 2 and records(CARD).keys() == {first[1], *second, *third}
    upload(CARD, OFFICE)
    assert all(path.exists() for path in read_listing(next(OFFICE.glob("*/records.csv"))).paths)


@uploads
def test_a_clock_that_goes_back_or_a_new_card_overwrites_nothing_at_the_office():
    bridge(2)
    upload(CARD, OFFICE)
    bridge(1, keep_free_mb=1e12)  # a full disk takes what was fetched, cap or no cap
    assert not records(CARD)
    bridge(2)
    upload(CARD, OFFICE)
    shutil.rmtree(CARD)
    bridge(1)
    upload(CARD, OFFICE)
    assert len({path.read_bytes() for path in OFFICE.rglob("*.npz")}) == 5
    assert sorted(len(read_listing(table)) for table in OFFICE.glob("*/records.csv")) == [1, 4]


def test_a_receipt_reaches_only_the_loggers_own_records():
    bridge(1)
    Path("office/a.npz").touch()
    kept = [CARD / "results.jsonl", CARD / "../office/a.npz", Path("office/a.npz").absolute()]
    lines = [f"{int(p.stat().st_mtime)} {p.stat().st_size} {str(p).removeprefix('card/')}\n" for p in kept]
    (CARD / ".fetched").write_text("".join(lines) + "12 3")
    assert bridge(1, hour=1, max_mb=0.01)[0]["file"] is None
    assert all(path.exists() for path in kept) and len(records(CARD)) == 1


@uploads
def test_an_upload_may_be_repeated_and_leaves_out_trials_and_the_loggers_own_files():
    bridge(3)
    mine = records(CARD)
    for name in (
        "replay/a.npz",
        "replay/results.jsonl",
        ".unfinished/0.npz",
        "a.shm.state",
        "20260504/.1.partial",
    ):
        (CARD / name).parent.mkdir(exist_ok=True)
        (CARD / name).touch()
    inodes = []
    for _ in range(2):
        upload(CARD, OFFICE)
        inodes.append({path: path.stat().st_ino for path in OFFICE.rglob("*") if path.is_file()})
    (copy,) = OFFICE.iterdir()
    assert inodes[0] == inodes[1] and records(OFFICE) == mine
    assert inodes[0].keys() == {
        copy / name for name in [*mine, "records.csv", "results.jsonl", "heartbeat.json"]
    }
    assert [line.split()[2] for line in (CARD / ".fetched").read_text().splitlines()] == sorted(mine)


@uploads
def test_the_office_hears_of_a_logger_that_has_recorded_nothing():
    assert not bridge(1, level=0.5)
    office = OFFICE / "Pont d'Iéna 2"
    office.mkdir()
    upload(CARD, office)
    (silent,) = silent_loggers([OFFICE], START)
    assert silent.folder.parent == office and "the trigger is 0.5" in silent.reason


@uploads
def test_an_upload_that_fails_or_is_killed_leaves_no_receipt_and_no_row_without_its_record():
    bridge(6)
    assert subprocess.run([UPLOAD, CARD, "unmounted/van"], capture_output=True).returncode
    with (CARD / ".upload.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert b"another upload" in subprocess.run([UPLOAD, CARD, OFFICE], capture_output=True).stderr

    slow = Path("bin/rsync").absolute()
    slow.parent.mkdir()
    slow.write_text(f'#!/bin/sh\nexec {shutil.which("rsync")} --bwlimit=50 "$@"\n')
    slow.chmod(0o755)
    environment = os.environ | {"PATH": f"{slow.parent}:{os.environ['PATH']}", "TMPDIR": str(slow.parent)}
    with subprocess.Popen([UPLOAD, CARD, OFFICE], env=environment, start_new_session=True) as process:
        while process.poll() is None and not records(OFFICE):
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert records(OFFICE).items() < records(CARD).items()
    assert not (CARD / ".fetched").exists() and not list(OFFICE.rglob("*.csv"))

    subprocess.run(["flock", CARD / ".upload.lock", "true"], check=True)
    upload(CARD, OFFICE)
    assert records(OFFICE) == records(CARD)
    assert len(read_listing(next(OFFICE.iterdir()))) == 6


@uploads
def test_uploads_may_run_while_the_logger_writes_and_deletes():
    entries = bridge(1)
    with subprocess.Popen(["sh", "-ec", '"$0" card office;' * 6, UPLOAD]) as sending:
        for hour in takewhile(lambda _: sending.poll() is None, count(1)):
            entries += bridge(5, hour, max_mb=0.5)
    entries += bridge(22, hour + 1, max_mb=0.5)  # more than fits, however quick the uploads were
    assert sending.returncode == 0 and upload(CARD, OFFICE)
    assert records(OFFICE).keys() == {entry["file"] for entry in entries} - {None} > records(CARD).keys()


@uploads
def test_a_survey_counts_every_crossing_of_a_week_of_power_cuts_and_uploads(tmp_path):
    (tmp_path / "week").mkdir()
    result = month(tmp_path / "week", days=7, seconds=100, max_mb=0.6)
    assert result.surveyed == result.reported > 15
    assert result.recovered and result.deleted and result.peak_mb <= 0.6
    assert (result.missing, result.refused) == (0, 0) and result.oldest_lost < 5
