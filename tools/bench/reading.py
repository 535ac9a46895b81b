"""Reading CSV files beside pandas, polars and pyarrow on one thread, and resampling beside SciPy and soxr.

python -m tools.bench.reading [--megabytes 100]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import resample_poly

from pyshm.readers import read
from pyshm.readers.listing import read_listing
from pyshm.readers.table import read_table
from pyshm.readers.weather import read_weather
from pyshm.record import Record
from pyshm.signal.resampling import to_rate
from tools.bench.timing import print_header, print_race, race

Floats = NDArray[np.float64]

FS = 1000
HEADER = "time (s),x (g),y (g),z (g)\n"
ROWS_AT_ONCE = 50_000
PEAK_SCRIPT = """
import sys, pyshm
size = pyshm.read(sys.argv[1]).data.nbytes
print(size, next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def seconds(times: Floats) -> list[str]:
    return [f"{time:.6f}" for time in times.tolist()]


def jittered(times: Floats) -> list[str]:
    return seconds(times + np.random.default_rng(len(times)).uniform(0, 0.4 / FS, len(times)))


def dates(times: Floats) -> list[str]:
    return list((np.datetime64("2024-05-17T10:00") + np.rint(1000 * times).astype("m8[ms]")).astype(str))


CLOCKS = {"even time column": seconds, "ISO 8601 stamps": dates, "jittered time column": jittered}


def write_log(path: Path, megabytes: float, clock: Callable[[Floats], list[str]]) -> None:
    rows = min(ROWS_AT_ONCE, int(megabytes * 1000))
    noise = np.random.default_rng(list(path.name.encode())).normal(size=(rows, 3))
    cells = [f",{x:.6f},{y:.6f},{z:.6f}\n" for x, y, z in noise.tolist()]
    with path.open("w") as file:
        file.write(HEADER)
        first = 0
        while file.tell() < megabytes * 1e6:
            file.write("".join(map(str.__add__, clock((first + np.arange(rows)) / FS), cells)))
            first += rows


def describe_memory(path: Path) -> str:
    """The peak of a fresh process, which only Linux reports apart from its parent's."""
    output = subprocess.run([sys.executable, "-c", PEAK_SCRIPT, path], check=True, capture_output=True).stdout
    array, peak = int(output.split()[0]) / 1e6, int(output.split()[1]) * 1024 / 1e6
    return f"{peak:.0f} MB for an array of {array:.0f} MB (2 x array + 100 MB = {2 * array + 100:.0f} MB)"


def readers() -> dict[str, Callable[[Any], object]]:
    """The peers only parse, and may leave dates as text. pyshm also checks the clock and converts units."""
    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars
    import pyarrow.csv

    pyarrow.set_cpu_count(1)
    with suppress(KeyError):  # pandas reads on several threads from 3.1 on
        pd.set_option("mode.max_threads", 1)
    return {
        "pyshm": read,
        "pandas": pd.read_csv,
        "polars": polars.read_csv,
        "pyarrow": lambda path: pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False)),
    }


def race_reading(megabytes: float) -> Iterator[str]:
    rivals = readers()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(50)]
        for path in paths:
            write_log(path, 0.13, seconds)
        print_race("a folder of 130 kB files", race(rivals, paths))
        for name, clock in CLOCKS.items():
            for size, rounds in ((2, 15), (megabytes, 3)):
                write_log(paths[0], size, clock)
                print_race(f"{size:g} MB, {name}", race(rivals, paths[:1], rounds))
            if sys.platform == "linux":
                yield f"Peak memory, {name}: {describe_memory(paths[0])}"


def race_tables(rows: int) -> None:
    """pandas leaves dates and paths as text, where pyshm makes an object of each."""
    rng = np.random.default_rng(0)
    times = pd.date_range("2020-01-01", periods=rows, freq="h", tz="UTC")
    shared = {"time": times, "temperature": rng.normal(9, 6, rows).round(1)}
    tables: dict[Callable[[Any], object], dict[str, Any]] = {
        read_weather: {"humidity": rng.integers(100, size=rows)},
        read_table: {f"f{mode}": rng.normal(2 * mode, 0.02, rows).round(5) for mode in range(1, 5)},
        read_listing: {"file": [f"{row}.npz" for row in range(rows)], "speed": rng.uniform(9, 20, rows)},
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for reader, columns in tables.items():
            pd.DataFrame(shared | columns).to_csv(path, index=False)
            print_race(
                f"{reader.__name__}, {rows:,} rows", race({"pyshm": reader, "pandas": pd.read_csv}, [path])
            )


def race_arrays() -> None:
    """NumPy only loads them. pyshm also finds the format and the time axis, and makes a Record."""
    rivals: dict[str, Callable[[Any], object]] = {"pyshm": lambda path: read(path, fs=FS), "np.load": np.load}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "record.npy")
        for samples in 2000, 2_000_000:
            np.save(path, np.random.default_rng(0).standard_normal((3, samples), np.float32))
            print_race(f".npy, 3 x {samples:,} samples", race(rivals, [path] * 5))


def race_resampling(source: int, target: int, count: int) -> None:
    ratio = Fraction(target, source)
    rivals: dict[str, Callable[[Any], object]] = {
        "pyshm": lambda x: to_rate(Record(x, source), target),
        "scipy resample_poly": lambda x: resample_poly(x, ratio.numerator, ratio.denominator),
    }
    if find_spec("soxr"):
        import soxr

        rivals["soxr HQ"] = lambda x: soxr.resample(x, source, target)
    noise = np.random.default_rng(0).normal(size=count).astype(np.float32)
    print_race(f"resample {count:,} samples, {source} to {target} Hz", race(rivals, [noise] * 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    megabytes = parser.parse_args().megabytes
    print_header()
    memory = list(race_reading(megabytes))
    for rows in (300, 50_000):
        race_tables(rows)
    race_arrays()
    for source, target, count in (
        (204, 200, 2000),
        (204, 200, 200_000),
        (4000, 1000, 200_000),
        (25600, 200, 200_000),
    ):
        race_resampling(source, target, count)
    print("", *memory, sep="\n")


if __name__ == "__main__":
    main()
