import gc
import json
import os
import shutil
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import cpu_count

from pyshm import archive
from pyshm.archive import Failure, map_files
from pyshm.cli import main
from pyshm.record import Record
from pyshm.simulate import ROAD, passes, two_span

# In order: each makes what the next needs. Every folder holds a bad file.
COMMANDS = (
    "train passes -o drive.shm --fs 500",
    "predict drive.shm passes --fs 500",
    "compare passes/healthy passes/cracked --fs 500",
    "baseline healthy -o fixed.shm --fs 400",
    "monitor fixed.shm recent --fs 400",
)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as local:
        yield local.scheduler_address


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("archive")
    crossings = two_span.crossings(two_span.Bridge(), 30, 0).records
    for name, records in {
        "passes/healthy": passes(ROAD, 14, 0).records,
        "passes/cracked": passes(ROAD, 14, 1, loss=0.5).records,
        "healthy": crossings[:24],
        "recent": crossings[24:],
    }.items():
        (root / name).mkdir(parents=True)
        for number, record in enumerate(records):
            np.save(root / name / f"{number}.npy", record.astype(np.float32))
        (root / name / "3-bad.npy").write_bytes(b"not an array")
    return root


def run_commands(data, folder, capsys, *options):
    """All that the commands print and write, in a copy of the data that they reach by relative paths."""
    os.chdir(shutil.copytree(data, folder))
    results = [(main([*line.split(), "--json", *options]), *capsys.readouterr()) for line in COMMANDS]
    return results, [path.read_bytes() for path in sorted(folder.glob("*.shm"))]


@pytest.fixture
def plain(data, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return run_commands(data, tmp_path / "plain", capsys, "--jobs", "1")


def test_every_command_names_a_bad_file_and_goes_on(plain):
    results, models = plain
    assert len(models) == 2
    assert all("3-bad.npy" in errors for _, _, errors in results)
    train, _, compare, baseline, monitor = (json.loads(output.splitlines()[-1]) for _, output, _ in results)
    assert (train["passes"], results[1][1].count("\n"), baseline["used"], monitor["new"]) == (28, 28, 24, 6)
    assert [item["refused"] for item in compare["recent"]["left_out"]].count(True) == 1


def test_workers_give_the_same_results(plain, data, tmp_path, capsys):
    assert run_commands(data, tmp_path / "workers", capsys, "--jobs", "2") == plain


def test_a_cluster_gives_the_same_results(cluster, plain, data, tmp_path, capsys, monkeypatch):
    asked, real = [], archive._on_cluster
    monkeypatch.setattr(archive, "_on_cluster", lambda *args: asked.append(len(args[1])) or real(*args))
    assert run_commands(data, tmp_path / "cluster", capsys, "--scheduler", cluster) == plain
    assert asked == [30, 30, 30, 25, 7]


def test_every_command_takes_all_cores_for_a_long_job(data, tmp_path, capsys, monkeypatch):
    asked = []
    monkeypatch.setattr(archive, "WORTH_WORKERS_SECONDS", 0)
    monkeypatch.setattr(archive, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(
        archive, "_on_cores", lambda work, items, jobs: asked.append(jobs) or map(work, items)
    )
    monkeypatch.chdir(shutil.copytree(data, tmp_path / "copy"))
    for line in COMMANDS:
        asked.clear()
        main(line.split())
        assert set(asked) == {-1}, line


def test_no_command_holds_the_records(data, tmp_path, monkeypatch):
    alive, counts, real = weakref.WeakValueDictionary(), [], Record.__init__

    def counting(record, *args, **options):
        real(record, *args, **options)
        samples = record.data
        while isinstance(samples.base, np.ndarray):
            samples = samples.base
        alive[id(samples)] = samples
        counts.append(len(alive))

    monkeypatch.setattr(Record, "__init__", counting)
    monkeypatch.chdir(shutil.copytree(data, tmp_path / "copy"))
    for path in list(Path().rglob("*[0-9].npy")):
        for copy in "abc":
            shutil.copy(path, path.with_stem(path.stem + copy))
    # Of 112, 112, 112, 96 and 24 files. The samples that settings and modes are chosen from are bounded.
    for line, most in zip(COMMANDS, (12, 4, 12, 45, 4), strict=True):
        gc.collect()
        counts.clear()
        main([*line.split(), "--jobs", "1"])
        assert len(counts) >= 24 and max(counts) <= most, line


def test_a_new_process_reaches_the_cluster(cluster, tmp_path):
    """Nothing in it has told joblib of Dask yet."""
    script = f"from pyshm.archive import map_files; print(*map_files(abs, [-1, -2], scheduler={cluster!r}))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "1 2\n"


@pytest.mark.parametrize("jobs", [None, 1, 2])
def test_outcomes_keep_their_order_past_failures(jobs):
    outcomes = list(map_files(int, ["1", "x", "3"], jobs))
    assert outcomes == [1, Failure("x", "invalid literal for int() with base 10: 'x'"), 3]


def test_a_fault_in_the_work_is_not_blamed_on_the_file():
    with pytest.raises(TypeError):
        list(map_files(int, [None, None], 2))


def test_a_short_job_stays_here_and_a_long_one_spreads(monkeypatch):
    def process(seconds):
        time.sleep(seconds)
        return os.getpid()

    assert set(map_files(process, [0] * 5)) == {os.getpid()}
    monkeypatch.setattr(archive, "WORTH_WORKERS_SECONDS", 0.1)
    assert (list(map_files(process, [0.06] * 10))[-1] != os.getpid()) == (cpu_count() > 1)


def test_reused_workers_follow_a_change_of_folder(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        Path("name").write_text(name)
        outcomes = list(map_files(Path.read_text, [Path("name"), Path("absent")], 2))
        assert outcomes == [name, Failure(Path("absent"), "absent: No such file or directory")]


def test_two_callers_of_one_worker_never_see_each_others_folder(tmp_path):
    def seen(name):
        (tmp_path / name).mkdir(exist_ok=True)
        with archive._WORKING_FOLDER.set_to(str(tmp_path / name)):
            time.sleep(0.002)
            return Path.cwd().name

    before = Path.cwd()
    with ThreadPoolExecutor(4) as threads:
        assert "".join(threads.map(seen, "aabab" * 8)) == "aabab" * 8
    assert Path.cwd() == before


def test_a_folder_that_the_worker_lacks_is_named(tmp_path):
    with pytest.raises(OSError, match="cannot see the current folder"):
        archive._WORKING_FOLDER.set_to(str(tmp_path / "absent")).__enter__()


def test_a_worker_that_dies_is_one_clear_error():
    with pytest.raises(OSError, match="worker process died"):
        list(map_files(os._exit, [1, 1], 2))


def test_no_jobs_is_refused():
    with pytest.raises(ValueError, match="1 or more"):
        map_files(int, ["1"], 0)
