"""Times `pyshm.vmd` and `pyshm.instantaneous` beside their peers, and measures VMD's memory.

Needs fast-vmdpy and numba; vmdpy, sktime and vmdrs-py join in if installed. Takes about three minutes.
"""

import argparse
import tracemalloc
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import hilbert

import pyshm
from tools.bench.timing import duration, race

FS = 400.0
TONES = (4.0, 15.6, 40.0, 63.0, 90.0, 130.0)
MODES = len(TONES)
ITERATIONS = 499  # what vmdpy and its copies are fixed to
REPEATS = 10  # of our call in each round, so that a busy machine slows it as it slows a longer call
LENGTHS = (800, 801, 997, 10_000, 10_007, 100_000, 100_003)
# These keep every iterate: a gigabyte at 10,000 samples.
HUNGRY_PEERS = {"vmdpy": "vmdpy", "sktime": "sktime.libs.vmdpy", "vmdrs-py": "vmdrs_py"}
HUNGRY_LENGTHS = (800, 10_000)

Rival = Callable[[NDArray[Any]], Any]


def signal(n: int, modes: int = MODES) -> NDArray[Any]:
    t = np.arange(n) / FS
    return np.sin(2 * np.pi * np.outer(TONES[:modes], t)).sum(axis=0) + np.random.default_rng(n).normal(
        0, 0.1, n
    )


def peer_vmd(module: str, modes: int, iterations: int, **settings: Any) -> Rival:
    decompose = import_module(module).VMD

    def run(x: NDArray[Any]) -> None:
        history = decompose(x, 1000.0, 0.0, modes, 0, 1, 0.0, **settings)[2]
        if len(history) < iterations:
            raise RuntimeError(f"{module} stopped after {len(history)} of {iterations} iterations")

    return run


def fast_vmdpy(modes: int, iterations: int) -> dict[str, Rival]:
    return {
        "fast-vmdpy": peer_vmd("fast_vmdpy", modes, iterations, max_iterations=iterations + 1, use_numba=True)
    }


def print_header(title: str) -> None:
    print(
        f"\n{title}\n\n| samples | peer | peer's time | float64 | ratio | float32 | ratio |\n{'| --- ' * 7}|"
    )


def print_rows(label: str, x: NDArray[Any], ours: Rival, peers: Mapping[str, Rival], rounds: int) -> None:
    def repeated(given: NDArray[Any]) -> None:
        for _ in range(REPEATS):
            ours(given)

    single = x.astype(np.float32)
    seconds = race({"float64": repeated, "float32": lambda _: repeated(single), **peers}, [x], rounds)
    times = [seconds.pop(precision) / REPEATS for precision in ("float64", "float32")]
    for peer, theirs in seconds.items():
        cells = " | ".join(f"{duration(time)} | {theirs / time:.1f}x" for time in times)
        print(f"| {label} | {peer} | {duration(theirs)} | {cells} |", flush=True)


def fixed_iterations(lengths: list[int]) -> None:
    print_header(f"{MODES} modes, {ITERATIONS} iterations:")
    ours = partial(pyshm.vmd, fs=FS, init="uniform", tol=0, max_iter=ITERATIONS)
    for n in lengths:
        peers = fast_vmdpy(MODES, ITERATIONS)
        for name, module in HUNGRY_PEERS.items():
            if n in HUNGRY_LENGTHS and find_spec(module.partition(".")[0]):
                peers[name] = peer_vmd(module, MODES, ITERATIONS)
        print_rows(f"{n:,}", signal(n), ours, peers, rounds=5 if n < 2000 else 1)


def default_stopping(lengths: list[int], modes: int) -> None:
    print_header(f"{modes} modes, default stopping, and the peer held to as many iterations:")
    ours = partial(pyshm.vmd, fs=FS, modes=modes)
    for n in lengths:
        x = signal(n, modes)
        iterations = ours(x).iterations
        print_rows(f"{n:,} ({iterations} iterations)", x, ours, fast_vmdpy(modes, iterations), rounds=5)


def instantaneous(lengths: list[int]) -> None:
    def with_scipy(x: NDArray[Any]) -> object:
        return np.gradient(np.unwrap(np.angle(hilbert(x))))

    print_header("`instantaneous`, against `hilbert`, `angle`, `unwrap` and `gradient`:")
    for n in lengths:
        print_rows(f"{n:,}", signal(n), partial(pyshm.instantaneous, fs=FS), {"SciPy": with_scipy}, rounds=9)


def memory() -> None:
    print("\nPeak memory in float64, results included:\n\n| samples | MiB |\n| --- | --- |")
    for n in (100_000, 100_003, 1_000_000, 1_000_003):
        x = signal(n)
        tracemalloc.start()
        pyshm.vmd(x, FS, max_iter=100_000)
        print(f"| {n:,} | {tracemalloc.get_traced_memory()[1] / 2**20:.1f} |")
        tracemalloc.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lengths", nargs="*", type=int, default=list(LENGTHS))
    lengths = parser.parse_args().lengths
    fixed_iterations(lengths)
    default_stopping(lengths, MODES)
    default_stopping(lengths, 3)
    instantaneous(lengths)
    memory()


if __name__ == "__main__":
    main()
