"""`train` and `predict` as whole processes: start-up, growth with the number of files, and workers.

    python -m tools.bench.commands [--part startup growth workers]

Linux only. Wall times need an idle machine; processor times are steadier.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

FS = 500
CLASSES = 4
PYSHM = ("-m", "pyshm")

# A child's peak memory counts its parent's, so the files are made in a process of their own.
_MAKE_FILES = f"""
import pathlib, sys, numpy as np
folder, count, samples, suffix = pathlib.Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
rng = np.random.default_rng(0)
for index in range(count):
    label, length = index % {CLASSES}, int(samples * rng.uniform(0.9, 1.1))
    x = (np.sin(0.1 * (5 + label) * np.arange(length)) + rng.standard_normal((2, length))).astype("f4")
    path = folder / str(label) / (str(index) + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, x) if suffix == ".npy" else np.savetxt(path, x.T, "%.5f", ",")
"""


class Cost(NamedTuple):
    wall: float
    processor: float
    megabytes: float


def run(*words: Any) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL) as child:
        _, status, used = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {words}")
    return Cost(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def show(work: str, cost: Cost) -> None:
    print(f"| {work} | {cost.wall:.3g} | {cost.processor:.3g} | {cost.megabytes:.0f} |", flush=True)


def train_and_predict(data: Path, jobs: int, files: str) -> None:
    model, options = data.with_suffix(".shm"), ("--fs", FS, "--jobs", jobs)
    show(f"train, {files}, {jobs} worker(s)", run(*PYSHM, "train", data, "-o", model, *options))
    show(f"predict, {files}, {jobs} worker(s)", run(*PYSHM, "predict", model, data, *options))


def startup(data: Path) -> None:
    run("-c", _MAKE_FILES, data, 20, 60_000, ".npy")
    model = data.with_suffix(".shm")
    run(*PYSHM, "train", data, "-o", model, "--fs", FS)
    rivals = {
        "import numpy": ("-c", "import numpy"),
        "predict, one .npy": (*PYSHM, "predict", model, data / "0" / "0.npy", "--fs", FS),
    }
    rounds = [[run(*words) for words in rivals.values()] for _ in range(15)]
    for name, costs in zip(rivals, zip(*rounds, strict=True), strict=True):
        show(name, Cost(*map(median, zip(*costs, strict=True))))


def growth(data: Path) -> None:
    for count in (1_000, 10_000):
        run("-c", _MAKE_FILES, data, count, 6_000, ".npy")
        train_and_predict(data, 1, f"{count:,} .npy of 2 x 6,000")


def workers(data: Path) -> None:
    run("-c", _MAKE_FILES, data, 40, 60_000, ".csv")
    for original in list(data.glob("*/*")):
        for copy in range(24):
            original.with_stem(f"{original.stem}-{copy}").hardlink_to(original)
    for jobs in (1, 2):
        train_and_predict(data, jobs, "1,000 CSV of 2 x 60,000")


def main() -> None:
    parts = {part.__name__: part for part in (startup, growth, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, nargs="+", default=list(parts))
    chosen = parser.parse_args().part
    print("| work | wall, s | processor, s | peak MB |\n| --- | --- | --- | --- |")
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder) / "data")


if __name__ == "__main__":
    main()
