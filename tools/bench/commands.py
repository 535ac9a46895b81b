"""Whole commands on folders of simulated CSV files, beside the same commands of other checkouts.

python -m tools.bench.commands [--against PATH...] [--files 120]

The other checkouts must be built in place. Times are of the processor, with one worker on one thread, and the
files are in the system's cache: this measures pyshm, not the disk. Needs Linux or macOS.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.typing import NDArray

from pyshm.cli.common import Exit
from pyshm.comparison.reading import deck_of
from pyshm.readers.formats.arrays import write_record
from pyshm.simulate import LAB, field, passes, two_span
from pyshm.simulate.drive import drive
from tools.bench.timing import duration

ROOT = Path(__file__).resolve().parents[2]
LOSSES = {"healthy": 0.0, "damaged": 0.3}


def write_records(folder: Path, records: Sequence[NDArray[Any]], names: Sequence[str]) -> None:
    folder.mkdir(parents=True)
    row = ",".join(["%.6g"] * len(names)) + "\n"
    for number, record in enumerate(records):
        rows = row * record.shape[1] % tuple(record.T.ravel().tolist())
        (folder / f"{number}.csv").write_text(",".join(names) + "\n" + rows)


def write_drive(folder: Path) -> None:
    """An hour, as phyphox exports it."""
    made = drive(3600, 200, sensor="body")
    made.save(folder)
    start, felt = made.record.start, made.record.data
    assert start
    times, fixes = np.arange(felt.shape[1]) / made.record.fs, np.array(made.fixes).T[:4]
    turning, fixes[0] = np.random.default_rng(0).normal(0, 0.01, felt.shape), fixes[0] - start.timestamp()
    tables: dict[str, tuple[str, Any]] = {
        "Accelerometer": ("X (m/s^2),Y (m/s^2),Z (m/s^2)", [times, *felt]),
        "Gyroscope": ("X (rad/s),Y (rad/s),Z (rad/s)", [times, *turning]),
        "Location": ("Latitude (°),Longitude (°),Velocity (m/s)", fixes),
    }
    with ZipFile(folder / "drive.zip", "w", ZIP_DEFLATED) as archive:
        for name, (header, columns) in tables.items():
            rows = "%.9E,%.9E,%.9E,%.9E\n" * len(columns[0]) % tuple(np.ravel(columns, "F").tolist())
            archive.writestr(f"{name}.csv", f"Time (s),{header}\n{rows}")
        archive.writestr("meta/time.csv", f"event,experiment time,system time\nSTART,0,{start.timestamp()}\n")


def simulate(folder: Path, count: int) -> None:
    write_drive(folder / "trip")
    (crossing,) = field.passes(field.STEEL, field.VAN, 1, 0, sensors="imu").crossings
    write_record(folder / "crossing.npz", deck_of(crossing), crossing=crossing)
    script = "import pyshm\nfor _ in range(10_000): pyshm.read_crossing('crossing.npz')"
    (folder / "crossings.py").write_text(script)
    for seed, (label, loss) in enumerate(LOSSES.items()):
        write_records(
            folder / "passes" / label, passes(LAB, count // 2, seed, loss=loss).records, ["front", "rear"]
        )
    for seed, name in enumerate(("before", "after")):
        records = two_span.crossings(two_span.Bridge(), count, seed, (10, 12)).records
        write_records(folder / name, list(records), [f"sensor {n}" for n in range(len(records[0]))])


def commands(name: str) -> Iterator[tuple[str, str]]:
    """Each checkout uses its own models, and a monitor starts afresh."""
    moving, fixed = "--fs 10000 --jobs 1", f"--fs {two_span.FS:g} --jobs 1"
    yield "cut, an hour's zip from a phone", "cut trip/drive.zip --bridges trip/bridges.geojson -o cut"
    yield (
        "cut, the same as .npz",
        "cut trip/drive.npz --track trip/track.nmea --bridges trip/bridges.geojson -o cut",
    )
    yield "read_crossing, 10,000 times", "crossings.py"
    yield "train", f"train passes -o {name}-classes.shm {moving}"
    yield "predict", f"predict {name}-classes.shm passes {moving}"
    yield "predict, one file", f"predict {name}-classes.shm passes/healthy/0.csv {moving}"
    yield "compare", f"compare passes/healthy passes/damaged {moving}"
    yield "baseline", f"baseline before -o {name}-modes.shm {fixed}"
    yield "monitor", f"monitor {name}-modes.shm after --state {name}.state {fixed}"


def cost(checkout: Path, line: str, folder: Path) -> float:
    """NaN if another checkout cannot do it."""
    shutil.rmtree(folder / "cut", ignore_errors=True)
    for state in folder.glob("*.state*"):
        state.unlink()
    settings = {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    settings |= {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
    }  # as installed
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [sys.executable, *(() if line.endswith(".py") else ("-m", "pyshm")), *line.split()]
    done = subprocess.run(
        words, cwd=folder, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    if done.returncode in (Exit.ERROR, Exit.USAGE):
        if checkout != ROOT:
            return np.nan
        raise SystemExit(f"{checkout}: pyshm {line} failed: {done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, nargs="+", default=[], metavar="PATH")
    parser.add_argument("--files", type=int, default=120, metavar="N", help="for each command")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="holds the files from one run to the next"
    )
    args = parser.parse_args()
    checkouts = {"this": ROOT} | {path.name: path.resolve() for path in args.against}
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        if not (folder / "after").is_dir():
            simulate(folder, args.files)
        print(f"| {args.files} files | {' | '.join(checkouts)} |\n" + "| --- " * (1 + len(checkouts)) + "|")
        for lines in zip(*map(commands, checkouts), strict=True):
            turns = [
                [
                    cost(checkout, line, folder)
                    for checkout, (_, line) in zip(checkouts.values(), lines, strict=True)
                ]
                for _ in range(args.rounds)
            ]
            ours, *others = map(min, zip(*turns, strict=True))
            cells = [f"{duration(theirs)}, {theirs / ours:.1f}x" * (theirs > 0) for theirs in others]
            print("|", " | ".join([lines[0][0], duration(ours), *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
