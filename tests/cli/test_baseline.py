import json
import re
import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest

import pyshm
from pyshm.cli import main
from pyshm.dataset.period import Period
from pyshm.dataset.recordings import Windowing
from pyshm.monitoring.paper.chain import PaperChain
from pyshm.simulate.two_span import FS, SENSORS, SPANS, Bridge, crossings, moving_load, scenario
from tests.modal.test_subspace import ambient

MARCH = datetime(2024, 3, 1, 12)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def run(*words):
        status = main([*map(str, words), "--jobs", "1", "--json"])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


def save_daily(folder, records, first_day=0):
    folder.mkdir(exist_ok=True)
    for day, record in enumerate(records, first_day):
        np.save(folder / f"{MARCH + timedelta(day):%Y-%m-%dT%H%M}.npy", record.astype(np.float32))
    return folder


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    """Sixty days that warm from 2 to 30 degrees, and a weather table of them."""
    folder, degrees = tmp_path_factory.mktemp("spring"), np.linspace(2, 30, 60)
    save_daily(folder / "records", crossings(Bridge(), 60, 0, temperatures=degrees).records)
    rows = (f"{MARCH + timedelta(day):%Y-%m-%d},{value:.2f}" for day, value in enumerate(degrees))
    (folder / "weather.csv").write_text("\n".join(["date,temperature", *rows]))
    return folder


def test_one_long_file_is_cut_and_each_window_counts_once(command):
    stream = ambient(np.random.default_rng(0), [4, 11, 23], seconds=2100, fs=100)
    np.save("healthy.npy", stream[:, :180_000])
    status, (summary,), _ = command("baseline", "healthy.npy", "-o", "m.shm", "--fs", 100)
    assert (status, summary["window"]) == (0, 60)
    assert summary["used"] + len(summary["left_out"]) == 30
    assert summary["frequencies"] == pytest.approx([4, 11, 23], rel=0.01)
    for seconds, new in ((130, 2), (170, 0), (300, 3)):
        np.save("live.npy", stream[:, 180_000 : 180_000 + 100 * seconds])
        assert command("monitor", "m.shm", "live.npy", "--fs", 100)[1][-1]["new"] == new


def test_a_file_with_a_gap_gives_its_longest_stretch(command, tmp_path):
    rng, kept = np.random.default_rng(3), np.delete(np.arange(2400), slice(300, 310))
    (tmp_path / "in").mkdir()
    for number in range(24):
        table = np.column_stack([kept / 100, ambient(rng, [6, 17], seconds=24, fs=100)[1, kept]])
        np.savetxt(f"in/{number}.csv", table, "%.4f", ",", header="time (s),z", comments="")
    (summary,) = command("baseline", "in", "-o", "m.shm")[1]
    assert summary["used"] >= 22
    assert summary["frequencies"] == pytest.approx([6, 17], rel=0.01)


def test_nodes_are_joined_unless_told_not_to(command, tmp_path):
    stream = ambient(np.random.default_rng(1), [4, 11], seconds=600, fs=100)
    (tmp_path / "in").mkdir()
    for node, channels in (("north", stream[:2]), ("south", stream[2:])):
        np.save(f"in/{node}_20240301T120000.npy", channels)
    words = "baseline", "in", "-o", "m.shm", "--fs", 100, "--window", 20
    (summary,) = command(*words)[1]
    assert summary["channels"] == ["north ch0", "north ch1", "south ch0", "south ch1"]
    assert Windowing.from_sections(pyshm.load("m.shm").file.sections()) == Windowing(20, ("north", "south"))
    assert command(*words, "--separate")[1][0]["channels"] == ["ch0", "ch1"]


def test_modes_and_band_choose_what_is_followed(command, spring):
    words = "baseline", spring / "records", "-o", "m.shm", "--fs", FS, "--until", "2024-03-30"
    (summary,) = command(*words, "--modes", "16,20")[1]
    assert summary["frequencies"] == pytest.approx([15.9, 20.2], rel=0.02)
    assert summary["used"] + len(summary["left_out"]) == 30
    assert len(summary["unfollowed"]) == 4
    assert command(*words, "--band", "40,70")[1][0]["frequencies"] == pytest.approx([48.8, 57], rel=0.02)
    assert "band must be" in command(*words, "--band", "40")[2]


def test_a_baseline_is_extended_without_its_old_files(command, spring, tmp_path):
    words = "--fs", FS, "--weather", spring / "weather.csv", "-o", "m.shm"
    (march,) = command("baseline", spring / "records", *words, "--until", "2024-03-31")[1]
    april = "baseline", spring / "records", *words, "--since", "2024-03-20", "--extend", "m.shm"
    assert "vouches for only" in command(*april)[2]
    (both,) = command(*april, "--inspected")[1]
    assert march["temperature_range"][1] < 25 < 30 <= both["temperature_range"][1]
    assert both["used"] + len(both["left_out"]) == 60
    assert 28 <= both["earlier"] <= 31
    assert "already" in command("baseline", spring / "records", *words, "--extend", "m.shm")[2]

    cracked = crossings(Bridge([scenario(3, 0.9)]), 15, 1, (10, 20)).records
    words = (
        "baseline",
        save_daily(tmp_path / "late", cracked, 70),
        "--fs",
        FS,
        "--extend",
        "m.shm",
        "-o",
        "m.shm",
    )
    before = (tmp_path / "m.shm").read_bytes()
    assert "raise the model's alarm" in command(*words)[2]
    assert (tmp_path / "m.shm").read_bytes() == before
    assert command(*words, "--inspected")[0] == 0


@pytest.mark.parametrize("dated", [True, False])
def test_a_summer_model_does_not_learn_a_winters_crack(command, tmp_path, dated):
    summer = crossings(Bridge(), 60, 0, (18, 32)).records
    winter = crossings(Bridge([scenario(3, 0.5)]), 20, 1, (-8, 4)).records
    for name, records, day in (
        ("summer", summer[:45], 0),
        ("more", summer[45:], 45),
        ("winter", winter, 180),
    ):
        for number, path in enumerate(sorted(save_daily(tmp_path / name, records, day).iterdir())):
            path.rename(path if dated else path.with_stem(str(number)))
    words = "--fs", FS, "-o", "m.shm"
    assert command("baseline", "summer", *words)[0] == 0
    status, _, err = command("baseline", "winter", *words, "--extend", "m.shm")
    assert status == 1 and "--inspected" in err
    assert command("baseline", "more", *words, "--extend", "m.shm")[0] == 0


def test_a_copy_is_learnt_once(command, spring, tmp_path):
    shutil.copytree(spring / "records", "in")
    shutil.copy("in/2024-03-05T1200.npy", "in/2024-03-05T1200 (copy).npy")
    (summary,) = command("baseline", "in", "-o", "m.shm", "--fs", FS, "--until", "2024-03-20")[1]
    assert summary["used"] == 20 and "is a copy of" in summary["left_out"][0]["reason"]


def test_a_table_is_chosen_by_dates_and_extended(command, tmp_path):
    rows = np.random.default_rng(2).normal([3, 9], [0.003, 0.009], (90, 2))
    lines = [f"{MARCH + timedelta(day):%Y-%m-%d},{a:.5f},{b:.5f}" for day, (a, b) in enumerate(rows)]
    (tmp_path / "t.csv").write_text("\n".join(["date,f1,f2", *lines]))
    words = "baseline", "t.csv", "-o", "m.shm"
    assert command(*words, "--since", "2024-03-02", "--until", "30.04.2024")[1][0]["used"] == 60
    assert command(*words, "--extend", "m.shm", "--report", "r.html")[1][0]["used"] == 90
    assert "Shapes" not in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "columns are its modes" in command(*words, "--modes", "3")[2]
    pyshm.export(pyshm.Baseline().fit(rows), "bare.shm")
    assert "cannot be extended" in command(*words, "--extend", "bare.shm")[2]


def test_dates_are_checked():
    assert MARCH in Period.of("2024-03-01", "2024-03-01")
    assert MARCH.astimezone() not in Period.of(None, "2024-03-01 12:00")
    for since, until, message in (
        ("spring", None, "not a date"),
        ("03/04/2024", None, "day or the month first"),
        ("2024-05-01", "2024-03-01", "is empty"),
    ):
        with pytest.raises(ValueError, match=message):
            Period.of(since, until)


def test_too_few_short_records_are_refused(command, spring):
    status, _, err = command(
        "baseline", spring / "records", "-o", "m.shm", "--fs", FS, "--since", "2024-04-25"
    )
    assert status == 1
    assert "has 6 records; give at least" in err


def test_the_report_shows_the_modes(spring, tmp_path, capsys):
    words = ["baseline", str(spring / "records"), "-o", "m.shm", "--fs", "400", "--band", "10,70"]
    assert main([*words, "--jobs", "1", "--report", "r.html", "--title", "<b>Mill</b>"]) == 0
    assert "not followed: 9" in capsys.readouterr().out
    page, model = (tmp_path / "r.html").read_text(encoding="utf-8"), pyshm.load("m.shm")
    assert page.count("<img") == 3
    assert "<b>Mill" not in page
    assert f"a fall of {model.smallest_change:.2%}" in page
    assert re.search(rf">{model.frequencies[0]:.3f}</td>\s*<td[^>]*>1\.[3-9]%", page)


def test_the_papers_chain_runs_from_a_saved_model(command, tmp_path, capsys):
    healthy, cracked = Bridge(), Bridge([scenario(3, 0.9)])
    baseline = [moving_load(healthy, degrees) for degrees in (-33, 20, -31, -29, -27, 67, 10, 69, 71, 73)]
    batch = [moving_load(*case) for case in ((healthy, -15), (healthy, 20), (cracked, 20), (cracked, -15))]
    words = "baseline", save_daily(tmp_path / "old", baseline), "-o", "p.shm", "--fs", FS, "--recipe", "paper"
    assert command(*words)[1][0]["used"] == 8
    assert "no use for --modes" in command(*words, "--modes", "16")[2]

    words = ["monitor", "p.shm", str(save_daily(tmp_path / "new", batch)), "--fs", "400"]
    words += ["--spans", "10,10", "--sensors", "2.5,5,7.5,12.5,15,17.5"]
    status, lines, _ = command(*words)
    chain = PaperChain(FS).fit(baseline)
    expected, place = chain.assess(batch).sensors[0], chain.locate(batch, SPANS, SENSORS).position
    assert lines[2]["di"][0] == pytest.approx(np.median(expected.di[10:15], axis=1), abs=1e-4)
    assert (status, lines[2]["detections"][0], lines[-1]["location"]["position"]) == (4, 1, place)
    assert main([*words, "--jobs", "1", "--report", "r.html"]) == 4
    assert re.search(
        r"ch0: DC \d\.\d+, CB \d\.\d+, DI \+.*location: .* 2\.5 m", capsys.readouterr().out, re.S
    )
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<img") == 2
    assert main([*words, "--as-of", "2024-03-01"]) == 1  # which it would not heed
    with pytest.raises(ValueError, match="paper's chain"):
        pyshm.load("p.shm")
