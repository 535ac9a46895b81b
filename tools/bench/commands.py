"""Whole commands: start-up, two workers against one, and growth from 1,000 to 10,000 passes.

The passes are simulated. An archive is made of hard links to a few hundred distinct files, which the
system then holds in its cache: this measures pyshm, not the disk. Needs an idle Linux or macOS machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyshm.simulate import LAB, passes
from tools.bench.timing import duration

LOSSES = (0.0, 0.15, 0.3)
DISTINCT = 80  # files of each class
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
# A process inherits its parent's peak memory, so a small one stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def simulate(folder: Path, suffix: str) -> None:
    for seed, loss in enumerate(LOSSES):
        (folder / str(loss)).mkdir(parents=True)
        for number, record in enumerate(passes(LAB, DISTINCT, seed, loss=loss).records):
            path = folder / str(loss) / f"{number}{suffix}"
            if suffix == ".csv":
                path.write_text(
                    "front,rear\n" + "%.5f,%.5f\n" * record.shape[1] % tuple(record.T.ravel().tolist())
                )
            else:
                np.save(path, record)


def linked(source: Path, count: int) -> Path:
    """An archive of `count` passes that repeats those in `source`."""
    folder, originals = (
        source.with_name(f"{source.name}-{count}"),
        sorted(source.glob("*/*"), key=lambda p: p.name),
    )
    for number in range(count):
        original = originals[number % len(originals)]
        (folder / original.parent.name).mkdir(parents=True, exist_ok=True)
        os.link(original, folder / original.parent.name / f"{number}{original.suffix}")
    return folder


def run_python(*words: object) -> Cost:
    line = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, words)]
    seconds, peak = map(float, subprocess.check_output(line).split())
    return Cost(seconds, peak * _MAXRSS_BYTES / 1e6)


def cost(command: str, archive: Path, jobs: int | None) -> Cost:
    model = archive.with_suffix(".shm")
    words = [archive, "-o", model] if command == "train" else [model, archive]
    options = ["--fs", "10000", *(["--jobs", str(jobs)] if jobs else [])]
    return run_python("-m", "pyshm", command, *words, *options)


def print_start_up(archive: Path) -> None:
    cost("train", archive, 1)
    one_file = (
        "-m",
        "pyshm",
        "predict",
        archive.with_suffix(".shm"),
        next(archive.glob("*/*")),
        "--fs",
        10000,
    )
    turns = [[run_python(*words).seconds for words in (one_file, ("-c", "import numpy"))] for _ in range(21)]
    ours, numpy = map(statistics.median, zip(*turns, strict=True))
    print(f"predict on one .npy: {duration(ours)}, {ours / numpy:.2f}x `import numpy` ({duration(numpy)})\n")


def print_workers(archive: Path, count: int, rounds: int) -> None:
    print(f"| {count:,} CSV files | one worker | two | ratio | by default |\n| --- | --- | --- | --- | --- |")
    for command in ("train", "predict"):
        turns = [[cost(command, archive, jobs).seconds for jobs in (1, 2, None)] for _ in range(rounds)]
        one, two, default = map(statistics.median, zip(*turns, strict=True))
        print(
            f"| {command} | {duration(one)} | {duration(two)} | {one / two:.2f}x | {duration(default)} |",
            flush=True,
        )


def print_growth(source: Path, counts: Sequence[int]) -> None:
    print("| .npy files, one worker | passes | time | peak memory |\n| --- | --- | --- | --- |")
    archives = [linked(source, count) for count in counts]
    for command in ("train", "predict"):
        costs = [cost(command, archive, 1) for archive in archives]
        for count, found in zip(counts, costs, strict=True):
            print(f"| {command} | {count:,} | {duration(found.seconds)} | {found.megabytes:.0f} MB |")
        seconds, megabytes = (
            (b - a) / (counts[-1] - counts[0]) for a, b in zip(costs[0], costs[-1], strict=True)
        )
        print(
            f"| {command} | each further one | {duration(seconds)} | {1000 * megabytes:.1f} kB |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv-files", type=int, default=1000, metavar="N", help="0 skips the workers' table")
    parser.add_argument("--passes", type=int, nargs="*", default=[1000, 3000, 10_000], metavar="N")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        csv, npy = Path(scratch, "csv"), Path(scratch, "npy")
        if args.csv_files:
            simulate(csv, ".csv")
            print_workers(linked(csv, args.csv_files), args.csv_files, args.rounds)
            print()
        simulate(npy, ".npy")
        print_start_up(npy)
        if len(args.passes) > 1:
            print_growth(npy, args.passes)


if __name__ == "__main__":
    main()
