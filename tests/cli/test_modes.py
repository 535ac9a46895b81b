"""`pyshm modes`, and which of the modes a monitor follows."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import pyshm
from pyshm.cli import main
from pyshm.monitoring.identifying import find_modes
from tests.modal.test_subspace import ambient

FS = 100


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_machine(seed, hertz=13.3):
    """A minute of two modes, and of a tone that wanders by 1%."""
    rng = np.random.default_rng(seed)
    record = ambient(rng, [4, 21], seconds=60, fs=FS)
    wander = signal.lfilter([0.1], [1, -0.995], rng.normal(0, 0.008, record.shape[1]))
    tone = np.sin(2 * np.pi * np.cumsum(hertz * (1 + wander)) / FS)
    return record + record.std() * np.linspace(0.3, 1, len(record))[:, None] * tone


@pytest.fixture(scope="module")
def records():
    return [with_machine(seed) for seed in range(20)]


def test_modes_are_printed_and_reported_and_a_tone_is_named(records, capsys):
    Path("in").mkdir()
    for number, record in enumerate([*records[:8], 0 * records[0]]):
        np.save(f"in/{number}.npy", record)
    assert main(["modes", "in", "--fs", "100", "--json", "--report", "r.html", "--title", "<b>Mill"]) == 0
    out, err = capsys.readouterr()
    found, page = json.loads(out), Path("r.html").read_text(encoding="utf-8")
    assert found["frequencies"] == pytest.approx([4, 21], rel=0.01) and "left out 1" in err
    assert found["tones"] == pytest.approx([13.3], rel=0.01)
    assert page.count("<img") == 3 and "is a tone" in page and "<b>Mill" not in page
    assert main(["modes", "in/0.npy", "--fs", "100", "--band", "2,8"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 3

    result = find_modes("in", fs=FS)
    hertz, _, stable = result.poles().T
    assert all(stable[abs(hertz / mode - 1) < 0.01].sum() >= 3 for mode in (4, 21))
    assert result.to_frame()["frequencies"].tolist() == found["frequencies"]


def test_noise_has_no_mode_and_other_data_is_refused(capsys):
    np.save("noise.npy", np.random.default_rng(0).standard_normal(6000))
    assert main(["modes", "noise.npy", "--fs", "100", "--report", "r.html"]) == 4
    assert "no mode stands out" in capsys.readouterr().out
    Path("table.csv").write_text("f1,f2\n2.5,7\n2.5,7.1\n")
    Path("crossings.csv").write_text("file\nnoise.npy\n")
    for data, cause in ("table.csv", "table of frequencies"), (".", "crossings"), ("noise.npy", "fs"):
        assert main(["modes", data]) == 1 and cause in capsys.readouterr().err


def test_a_machine_that_slows_is_no_change(records):
    monitor = pyshm.Monitor(FS).fit(records)
    assert monitor.frequencies_ == pytest.approx([4, 21], rel=0.01)
    assert [round(hertz, 1) for hertz, why in monitor.unfollowed_.items() if "tone" in why] == [13.3]
    assert not monitor.assess([with_machine(seed, 12.5) for seed in range(50, 62)]).alarm.any()


def test_identify_leaves_out_a_tone_that_wanders(records):
    assert pyshm.identify(records[:5], FS).frequencies == pytest.approx([4, 21], rel=0.01)


def test_a_broad_mode_does_not_lead_the_monitor_to_a_tone_within_it():
    rng = np.random.default_rng(0)

    def record():
        wander = signal.lfilter([0.1], [1, -0.995], rng.normal(0, 0.006, 4000))
        tone = np.sin(2 * np.pi * np.cumsum(21.85 * (1 + wander)) / FS)
        return ambient(rng, [4, 9, 21], 0.043, seconds=40, fs=FS)[0] + 1.1 * tone

    monitor = pyshm.Monitor(FS, stream=True).fit([record() for _ in range(16)])
    assert monitor.frequencies_ == pytest.approx([4, 9], rel=0.02)


def test_a_weak_mode_is_followed_for_what_many_records_say_of_it():
    def record(seed, weak=9.0):
        rng = np.random.default_rng(seed)
        poles = np.exp(
            2 * np.pi * np.array([3, 5, 7, weak, 14, 19]) / FS * (1j - np.array([3, 3, 3, 45, 3, 3]) / 1000)
        )
        modal = np.array([signal.lfilter([1], [1, -pole], rng.standard_normal(6000)).real for pole in poles])
        shapes = np.sin(np.outer(np.arange(1, 7), np.arange(1, 7)) * np.pi / 7) * [1, 1, 1, 0.1, 1, 1]
        return shapes @ (modal / modal.std(axis=1, keepdims=True)) + 0.3 * rng.standard_normal((6, 6000))

    monitor = pyshm.Monitor(FS).fit([record(seed) for seed in range(30)])
    assert monitor.frequencies_ == pytest.approx([3, 5, 7, 9, 14, 19], rel=0.01)
    assert not monitor.assess([record(seed) for seed in range(40, 60)]).alarm.any()
    assert monitor.assess([record(seed, 8.5) for seed in range(60, 80)]).alarm[-1]
