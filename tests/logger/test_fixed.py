import json
import threading
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest

import pyshm
from pyshm.cli import main
from pyshm.logger.config import Config, FixedConfig, SensorConfig, read_config
from pyshm.logger.feed import Feed, Outage
from pyshm.logger.live import Sources
from pyshm.logger.trigger import Trigger
from pyshm.monitoring.state_file import StateFile
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.listing import read_listing
from pyshm.signal.stream import Block, Timing
from pyshm.simulate.two_span import FS, Bridge, crossings, scenario, traffic

START = datetime(2026, 5, 4, tzinfo=timezone.utc)
TIMES = np.arange(20_000) / 200


def events(loud, kept=slice(None), **settings):
    data = np.random.default_rng(0).standard_normal((1, len(TIMES))) * np.where(loud, 1, 0.01) + 9.81
    blocks = map(Block, np.array_split(TIMES[kept], 333), np.array_split(data[:, kept], 333, axis=1))
    return list(Trigger(FixedConfig(**settings), None, None).run([Timing(0.0), *blocks]))


def ends(found):
    return [
        (event.record.offset, event.record.offset + event.record.duration) for event in found if event.record
    ]


def test_a_record_runs_from_before_the_vibration_to_after_it():
    assert events(TIMES < 0) == []
    found = events((abs(TIMES - 12) < 2) | (abs(TIMES - 51) < 1))
    np.testing.assert_allclose(ends(found), [(9, 16), (49, 54)], atol=0.02)


def test_traffic_that_never_stops_is_recorded_in_lengths():
    found = events(TIMES >= 0, level=0.1, longest=30)
    np.testing.assert_allclose(ends(found), [(0, 30), (30, 60), (60, 90)], atol=0.02)


def test_a_gap_spoils_only_its_own_event():
    first, second = events((abs(TIMES - 12) < 2) | (abs(TIMES - 51) < 1), kept=np.r_[:2400, 2405:20_000])
    assert "a gap of 25.0 ms" in first.reason
    assert second.record


def test_a_stuck_sensor_is_not_taken_for_a_quiet_bridge():
    stuck = Block(TIMES, np.full((3, len(TIMES)), 9.81, np.float32))
    (event,) = Trigger(FixedConfig(), None, None).run([stuck])
    assert "not changed for a minute" in event.reason


def test_bad_channels_beside_a_sound_one_neither_blind_the_trigger_nor_lose_the_record():
    data = np.random.default_rng(0).standard_normal((3, len(TIMES))) * np.where(abs(TIMES - 12) < 2, 1, 0.01)
    data[1], data[2] = data[1].clip(-1, 1), np.nan
    (event,) = Trigger(FixedConfig(), list("abc"), None).run(Block(TIMES, data).split(1))
    assert event.record.duration == pytest.approx(7, abs=0.02) and "channel b" in event.reason


def test_a_sensor_that_gives_nothing_is_reported(fake_iio, tmp_path, monkeypatch):
    monkeypatch.setattr("pyshm.logger.live._OUTAGE_SECONDS", 0.5)
    iio = fake_iio()
    (iio.device / "name").unlink()
    (tmp_path / "logger.toml").write_text(f'output = "out"\n[fixed]\n[sensor]\n{iio.settings}rate = 250')
    config = read_config(tmp_path / "logger.toml")
    with closing(pyshm.logger.log(config, Sources(config).feed(threading.Event()))) as entries:
        entry = next(entries)
    assert "gives no samples: no IIO device is named adxl355" in entry["rejected"]
    assert abs(datetime.fromisoformat(entry["time"]) - datetime.now(timezone.utc)) < timedelta(minutes=1)


def test_the_logger_gathers_a_baseline_and_its_alarm_outlasts_a_restart(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("thermometer").write_text("20500\n")

    def log(bridge, count, day, model='model = "bridge.shm"'):
        trucks = crossings(bridge, count, seed=round(100 * day), temperature=(20, 21)).records
        quiet = np.zeros((6, int(5 * FS)))
        data = np.hstack([part for truck in trucks for part in (quiet, truck, quiet)])
        data += 2e-4 * np.random.default_rng(round(100 * day)).standard_normal(data.shape)
        write_record("day.npz", pyshm.Record(data, FS, start=START + timedelta(days=day)))
        Path("logger.toml").write_text(
            f'output = "out"\n[sensor]\nsource = "stdin"\nrate = {FS}\nchannels = {list("abcdef")}\n'
            f'[fixed]\nthermometer = "thermometer"\n{model}'
        )
        capsys.readouterr()
        assert main(["log", "logger.toml", "--replay", "day.npz", "-o", "out"]) == 0
        entries = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert len(entries) == count
        return entries

    healthy = Bridge()
    log(healthy, 60, day=0, model="")
    assert set(read_listing("out/records.csv").conditions["temperature"]) == {20.5}
    assert main(["baseline", "out/records.csv", "-o", "bridge.shm"]) == 0

    control = log(healthy, 12, day=1)
    assert sum(entry["judged"] for entry in control) >= 10
    assert not any(entry["alarm"] for entry in control)

    # Each kind of rejection takes the green away, until records are judged again.
    monitor = ["monitor", "bridge.shm", "--state", "out/bridge.shm.state", "--max-age", "1e5"]
    config, stuck = read_config("logger.toml"), Block(TIMES, np.ones((6, len(TIMES)), np.float32))
    for day, rate, event in [(1.2, 200, stuck), (1.4, 200, Outage("unplugged", 0)), (1.6, 400, stuck)]:
        assert any(log(healthy, 1, day + later / 100)[0]["status"] == "unchanged" for later in range(5))
        assert main(monitor) == 0
        feed = Feed(config.sensor.channels, None, [Timing(0, START + timedelta(days=day + 0.1)), event])
        configured = replace(config, sensor=replace(config.sensor, rate=rate))
        with closing(pyshm.logger.log(configured, feed)) as entries:
            entry = next(entries)
        capsys.readouterr()
        assert (entry["status"], main(monitor)) == ("inconclusive", 4)
        assert entry["rejected"] in " ".join(capsys.readouterr().out.split())
    assert "sensor.rate is 400" in entry["rejected"]

    assert log(Bridge([scenario(3, 0.9)]), 12, day=2)[-1]["alarm"]
    (later,) = log(healthy, 1, day=3)
    assert later["alarm"] and later["status"] == "changed"
    assert main(["monitor", "bridge.shm", "--state", "out/bridge.shm.state", "--reset"]) == 0
    assert not log(healthy, 1, day=4)[0]["alarm"]


@pytest.mark.parametrize(("rate", "samples"), [(100.4, 6000), (100.6, 6060)])
def test_a_schedule_records_end_to_end_by_the_clock_however_quiet_the_bridge(rate, samples):
    times = np.arange(250_000) / rate  # from 00:07:30
    blocks = Block(times, np.random.default_rng(0).normal(0, 0.01, (1, len(times)))).split(5)
    schedule, timing = FixedConfig(every=900, duration=180), Timing(0, START + timedelta(seconds=450))
    found = list(Trigger(schedule, None, None).run([timing, *blocks]))
    minutes = [(event.record.start - START).total_seconds() / 60 for event in found]
    np.testing.assert_allclose(minutes, [15, 16, 17, 30, 31, 32, 45, 46, 47], atol=0.01)
    assert {event.record.data.shape[1] for event in found} == {samples}  # as `--window 60` would cut them
    np.testing.assert_allclose(ends(found)[0][1], ends(found)[1][0])
    for event in found:
        assert abs((event.time - timing.epoch).total_seconds() - event.record.offset) < 1e-5


def test_a_schedule_with_a_level_keeps_only_what_is_loud_and_a_gap_costs_only_its_windows():
    loud = (abs(TIMES - 12) < 2) | (abs(TIMES - 35) < 2) | (abs(TIMES - 61) < 1)
    found = events(loud, every=50, duration=25, longest=10, level=0.1)
    np.testing.assert_allclose(ends(found), [(9, 19), (59, 69)], atol=0.02)
    found = events(loud, kept=np.r_[:3000, 13_000:20_000], every=100, duration=100, longest=10)
    assert [bool(event.record) for event in found] == [True, False, True, True, True]


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_wall_clock_that_steps_an_hour_makes_no_gap_and_overwrites_nothing(tmp_path, step):
    times = np.arange(73_000) / 10
    blocks = Block(times, np.random.default_rng(0).normal(0, 0.01, (1, len(times)))).split(50)
    stream = [Timing(0, START), *blocks[:73], Timing(step, START), *blocks[73:]]  # in the midst of a record
    config = Config(tmp_path, SensorConfig("stdin", 10), fixed=FixedConfig(every=3600, duration=120))
    files = [tmp_path / entry["file"] for entry in pyshm.logger.log(config, Feed(("z",), "m/s^2", stream))]
    offsets = [pyshm.read(file).offset for file in files]
    np.testing.assert_allclose(offsets, [0, 60, 3600, 3660, 7200], atol=0.2)
    assert list(read_listing(tmp_path / "records.csv").paths) == files


@pytest.mark.parametrize("window", [None, 40])
def test_the_logger_cuts_as_a_baseline_of_dense_traffic_was_cut(tmp_path, monkeypatch, capsys, window):
    monkeypatch.chdir(tmp_path)
    *baseline, first, second, third = traffic(Bridge(), 23, 0, (20, 21), headway=1).records
    Path("baseline").mkdir()
    for hour, data in enumerate(baseline):
        write_record(f"baseline/{hour}.npz", pyshm.Record(data, FS, start=START + timedelta(hours=hour)))
    assert (
        main(["baseline", "baseline", "-o", "a.shm", "--jobs", "1", *["--window", "40"] * bool(window)]) == 0
    )
    later = np.hstack([first, second, third, baseline[0][:, : int(5 * FS)]])
    write_record("day.npz", pyshm.Record(later, FS, start=START + timedelta(days=1)))
    config = f'output = "out"\n[sensor]\nsource = "stdin"\nrate = {FS}\n[fixed]\nmodel = "a.shm"\n'
    Path("logger.toml").write_text(config)
    capsys.readouterr()
    assert main(["log", "logger.toml", "--replay", "day.npz", "-o", "out"]) == 0
    entries = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    if not window:  # the last 5 s set off the trigger once more
        assert "ended before the record did" in entries.pop()["rejected"]
    assert [entry["judged"] for entry in entries] == [True] * (4 if window else 3)
    lengths = {pyshm.read(f"out/{entry['file']}").data.shape[1] for entry in entries}
    assert lengths == {window * FS if window else 60 * FS + 1}  # a triggered record has both of its ends
    main(["monitor", "a.shm", "out/records.csv", "--jobs", "1"])  # the office judges each file as one record
    with StateFile("a.shm.state", pyshm.load("a.shm")) as state:
        p_values = [reading.p_value for reading in state.history() if reading.judged]
    assert p_values == [entry["p_value"] for entry in entries]

    Path("logger.toml").write_text(f"{config}every = 3600\nduration = 3")
    assert main(["log", "logger.toml", "--replay", "day.npz"]) == 1
    assert "fixed.duration must be at least" in capsys.readouterr().err
