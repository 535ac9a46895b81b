import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import pyshm
from pyshm.monitoring.state_file import StateFile
from pyshm.record import Record
from pyshm.simulate.two_span import FS, Bridge, crossings, scenario


@pytest.fixture(scope="module")
def model():
    return pyshm.Monitor(FS).fit(crossings(Bridge(), 60, seed=0).records).to_model()


@pytest.fixture(scope="module")
def cracked():
    return [Record(x, FS) for x in crossings(Bridge([scenario(3, 0.9)]), 15, 1, (5, 25)).records]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bridge.state"


def add(path, model, record, name="record", **known):
    with StateFile(path, model) as state:
        return state.add_record(record, name, **known)


def history(path, model, reset=False):
    with StateFile(path, model, reset) as state:
        return state.history(1000)


def test_a_record_a_run_gives_the_evidence_of_one_batch(path, model, cracked):
    readings = [add(path, model, record) for record in cracked]
    whole = model.assess(cracked)
    np.testing.assert_array_equal([reading.evidence for reading in readings], whole.evidence)
    np.testing.assert_array_equal([reading.shapes for reading in history(path, model)], whole.shapes)
    assert readings[-1].alarm


def test_a_repeat_gets_its_first_verdict(path, model, cracked):
    noon = datetime(2026, 5, 1, 12)
    first = add(path, model, cracked[0], "a", time=noon, temperature=12.5)
    again = add(path, model, cracked[0], "copy of a")
    assert (again.name, again.time, again.temperature, again.evidence) == ("a", noon, 12.5, first.evidence)
    assert len(history(path, model)) == 1


def test_an_upgrade_tells_which_records_were_measured(path, model, cracked):
    add(path, model, cracked[0], temperature=15)
    add(path, model, cracked[1], temperature=60)
    add(path, model, Record(np.zeros((6, 2000)), FS))
    assert [reading.measured for reading in history(path, model)] == [True, True, False]
    with closing(sqlite3.connect(path)) as database:
        database.executescript("ALTER TABLE readings DROP COLUMN measured; PRAGMA user_version = 3")
    assert [reading.measured for reading in history(path, model)] == [True, True, False]


def test_a_dead_sensors_equal_records_each_count(path, model):
    dead = Record(np.zeros((6, 2000)), FS)
    with StateFile(path, model) as state:
        readings = [state.add_record(dead, f"{number}.npz") for number in range(60)]
    assert not readings[0].unwatched
    assert readings[-1].unwatched


def test_an_unsuitable_record_is_an_abstention(path, model, cracked):
    reading = add(path, model, Record(cracked[0].data[:, ::8], FS / 8))
    assert not reading.judged
    assert "50 Hz" in reading.reason


def test_clipping_is_noticed_before_resampling(path, model, cracked):
    limit = 0.2 * abs(cracked[0].data).max()
    clipped = replace(cracked[0], data=cracked[0].data.clip(-limit, limit), fs=FS * 1.01)
    assert "clip" in add(path, model, clipped).reason


def test_a_reset_reaches_a_file_that_is_open_elsewhere(path, model, cracked):
    with StateFile(path, model) as logger:
        assert [logger.add_record(record, "x") for record in cracked[:-1]][-1].alarm
        assert history(path, model, reset=True) == []
        assert not logger.add_record(cracked[-1], "x").alarm


def test_another_models_state_is_refused_until_reset(path, model, cracked):
    add(path, model, cracked[0])
    other = pyshm.Baseline().fit(np.random.default_rng(0).normal(5, 0.01, 50)).to_model()
    with pytest.raises(ValueError, match="another model"):
        history(path, other)
    assert len(history(path, model)) == 1
    assert history(path, other, reset=True) == []
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT name FROM readings").fetchall() == [("record",)]
        assert database.execute("SELECT last_reading FROM former").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("pragma", "cause"), [("user_version = 5", "newer pyshm"), ("application_id = 7", "not a pyshm state")]
)
def test_other_databases_are_refused(path, model, pragma, cause):
    history(path, model)
    with closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA {pragma}")
    with pytest.raises(ValueError, match=cause):
        history(path, model, reset=True)


def test_a_file_that_is_no_state_is_left_alone(path, model):
    path.write_text("time,f1\n" * 100)
    with pytest.raises(ValueError, match="not a pyshm state file"):
        history(path, model, reset=True)
    assert path.read_text() == "time,f1\n" * 100


def test_a_process_that_dies_mid_change_leaves_the_old_state(path, model, cracked):
    before = add(path, model, cracked[0])
    model_path = path.with_name("bridge.shm")
    model_path.write_bytes(model.file.bytes)
    script = """
import os, sys, numpy, pyshm
from pyshm.monitoring.state_file import StateFile
state = StateFile(sys.argv[1], pyshm.load(sys.argv[2]))
assert not {"scipy", "pandas", "sklearn"} & set(sys.modules)
state._database.set_trace_callback(lambda statement: statement == "COMMIT" and os._exit(9))
state.add_record(pyshm.Record(numpy.zeros((6, 2000)), 400), "lost")
"""
    root = Path(pyshm.__file__).parents[1]
    assert subprocess.run([sys.executable, "-c", script, path, model_path], cwd=root).returncode == 9
    assert [reading.evidence for reading in history(path, model)] == [before.evidence]


@pytest.mark.parametrize("name", ["format-1/decay.shm.state", "format-2/upgraded.shm.state"])
def test_a_version_1_file_opens_whole_and_goes_on(path, name):
    """The second is the first as 0.2.0 left it, with the new columns added but not all filled."""
    frozen = Path(__file__).with_name("format-1")
    model = pyshm.load(frozen / "decay.shm")
    counted, new = (Record(x, FS) for x in np.load(frozen / "records.npz")["records"])
    path.write_bytes((frozen.parent / name).read_bytes())
    first, dead, *rest = history(path, model)
    assert (first.name, first.time, first.temperature) == ("first", datetime(2026, 5, 1, 12), 15)
    assert first.frequencies == pytest.approx(model.measure([counted]).frequencies[0], rel=1e-4)
    assert (first.shapes.shape, np.isnan(first.damping).tolist(), first.fault) == ((6, 3), [True] * 6, "")
    assert not dead.judged
    assert len(rest) == 6
    assert (first.status, dead.status) == ("unchanged", "inconclusive")
    assert add(path, model, counted, "a repeat").name == "first"
    assert add(path, model, new).alarm


def test_a_version_2_file_opens_whole_and_goes_on(path):
    frozen = Path(__file__).with_name("format-2")
    model, records = pyshm.load(frozen / "decay.shm"), np.load(frozen / "records.npz")["decay"]
    path.write_bytes((frozen / "decay.shm.state").read_bytes())
    first, fault, *rest = history(path, model)
    assert (first.status, first.fault) == ("unchanged", "a sensor is dead or stuck (channel 0)")
    assert first.damping == pytest.approx([0.015] * 6, rel=0.1)
    assert (fault.reason, len(rest), rest[-1].status) == ("no samples", 3, "inconclusive")
    assert add(path, model, Record(records[1], FS)).status == "changed"
