"""The files under format-N were written once, on simulated records, and are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyshm
from pyshm.model.container import ModelFile, ModelKind
from pyshm.model.monitor_model import MonitorModel, MonitorState
from pyshm.monitoring.baseline_rows import unpack_rows
from pyshm.monitoring.watching import watch
from pyshm.readers.table import read_table

FOLDER = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
RECORDS = np.load(FOLDER / "records.npz")["records"]  # a healthy crossing, then a cracked one


@pytest.mark.parametrize("name", ["decay", "ambient", "table"])
def test_format_1_gives_its_first_results(name):
    expected = EXPECTED[name]
    given = expected["frequencies"] if name == "table" else RECORDS
    result = pyshm.load(FOLDER / f"{name}.shm").assess(given, [15, 15])
    np.testing.assert_allclose(result.frequencies, expected["frequencies"], rtol=3e-5)
    np.testing.assert_allclose(result.score, expected["score"], atol=0.1)
    np.testing.assert_allclose(result.evidence, expected["evidence"], atol=0.1)


@pytest.mark.parametrize("name", ["decay", "ambient"])
def test_format_2_gives_its_first_results(name):
    folder = FOLDER.with_name("format-2")
    result = pyshm.load(folder / f"{name}.shm").assess(np.load(folder / "records.npz")[name])
    expected = json.loads((folder / "expected.json").read_text())[name]
    np.testing.assert_allclose(result.frequencies, expected["frequencies"], rtol=3e-5)
    np.testing.assert_allclose(result.score, expected["score"], atol=0.1)
    assert result.status.tolist() == expected["status"]


def test_format_3_gives_its_first_results():
    folder = FOLDER.with_name("format-3")
    rows, expected = read_table(folder / "rows.csv"), json.loads((folder / "expected.json").read_text())
    result = pyshm.load(folder / "table.shm").assess(
        rows.frequencies, rows.temperatures, times=rows.times, conditions=rows.conditions
    )
    np.testing.assert_allclose(result.score, expected["score"], atol=0.1)
    assert result.status.tolist() == expected["status"]


@pytest.mark.parametrize("version", [3, 4])
def test_a_stored_state_goes_on_with_its_events_and_its_days(tmp_path, version):
    """An inspection has answered one fall, and a second has lasted for two days."""
    folder = shutil.copytree(FOLDER.with_name("format-3"), tmp_path / "copy")
    shutil.copy(FOLDER.with_name(f"format-{version}") / "table.shm.state", folder)
    model, days = folder / "table.shm", ("2024-03-29", "2024-04-06", "2024-04-08")
    assert [watch(model, None, as_of=day).status for day in days] == ["changed", "unchanged", "inconclusive"]
    run = watch(model, folder / "rows.csv", as_of="2024-04-11")
    assert (run.status, len(run.readings), len(run.history)) == ("changed", 6, 40)
    assert "wind" in unpack_rows(run.model.file)[0].conditions


def test_format_1_confirms_gross_damage_and_reads_past_a_dead_sensor():
    model, rng = pyshm.load(FOLDER / "decay.shm"), np.random.default_rng(0)
    slowed = [
        pyshm.to_rate(pyshm.Record(RECORDS[0], rate), 400, band=0).data for rate in rng.uniform(270, 290, 4)
    ]
    assert model.predict(slowed)[-1] == "changed"
    result = model.assess([RECORDS[0] * [[1], [0], [1]]])
    assert result.status[0] == "unchanged" and "channel 1" in result.faults[0]


def test_a_stored_state_goes_on():
    model, state = (
        pyshm.load(FOLDER / "decay.shm"),
        MonitorState.from_bytes((FOLDER / "decay.state").read_bytes()),
    )
    assert not state.alarm
    assert model.assess(RECORDS[1:], [15], state).alarm[0]
    assert not model.assess(RECORDS[1:], [15]).alarm[0]


def test_a_stored_model_still_locates():
    location = pyshm.load(FOLDER / "decay.shm").locate(RECORDS[1:], (10, 10), (2.5, 7.5, 15))
    assert location.position == pytest.approx(5, abs=1)


@given(
    st.sampled_from(["MODE", "PEAK", "DETE", "DET2"]),
    st.integers(0, 120),
    st.sampled_from([b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\x7f\x7f", b"\1\0\0\0", b"\0\0\x80\xbf"]),
)
def test_a_wrong_field_is_refused_or_harmless(tag, word, value):
    folder = FOLDER.with_name("format-2")
    file = ModelFile((folder / "decay.shm").read_bytes())
    sections = {name: bytearray(section) for name, section in file.sections().items()}
    at = 4 * word % len(sections[tag])
    sections[tag][at : at + 4] = value
    try:
        model = MonitorModel(ModelFile.pack(ModelKind.MONITOR, sections))
    except pyshm.ModelError:
        return
    result = model.assess(np.load(folder / "records.npz")["decay"], [15, np.nan])
    assert np.isfinite(result.p_value).tolist() == result.judged.tolist()
    assert np.isfinite(result.evidence).all()
