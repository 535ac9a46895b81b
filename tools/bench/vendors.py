"""The kernels beside the vendors' libraries and the fastest packages, and what a microcontroller must hold.

    python -m tools.bench.vendors [PART...]

Needs the bench extra, x86-64 Linux with AVX2, and the Cortex-M4F tools that `.ci/run` installs. The first run
fetches CMSIS-DSP's source with pip. Times are processor time, so other load matters little.
"""

import argparse
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr

import pyshm
from pyshm._native.container import simd_path
from pyshm.simulate import two_span
from tools.bench.numpy_recipe import Rivals, pass_to_label
from tools.bench.timing import duration, race
from tools.bench.vmd import FS, fast_vmdpy, signal
from tools.cross import mfcc_frame, models
from tools.cross.footprint import footprint
from tools.cross.targets import CORE, CORTEX_M4F, GCC, Word
from tools.cross.tracing import in_double_helpers

Row = tuple[str, str, str, str, str]  # work, pyshm's figure, the peer, its figure, and the ratio

RATES = (
    (204, 200), (1000.37, 1000), (1500, 1000), (2000, 1000), (2048, 1000), (3000, 1000), (4000, 1000),
    (10_001.3, 1000), (25_600, 200), (800, 1000), (500, 1000), (1000, 3000), (250, 1000), (333, 1000),
)  # fmt: skip
AWKWARD_LENGTHS = (801, 997, 1531, 2003, 10_007, 100_003)


def compared(work: str, peer: str, ours: float, theirs: float, shown: Callable[[Any], str]) -> Row:
    return work, shown(ours), peer, shown(theirs), f"{theirs / ours:.2f}x"


def raced(work: str, rivals: Rivals, inputs: Sequence[Any], rounds: int = 7) -> Row:
    (_, ours), (peer, theirs) = race(rivals, inputs, rounds, time.process_time).items()
    return compared(work, peer, ours, theirs, duration)


def mfcc(scratch: Path) -> Iterator[Row]:
    for points in (256, 512, 1024, 2048, 4096):
        ours, theirs = mfcc_frame.by_pyshm(points, scratch), mfcc_frame.by_cmsis(points, scratch)
        work = f"MFCC frame, {points:,} points, {mfcc_frame.FILTERS} filters, Cortex-M4F"
        row = partial(compared, peer="arm_mfcc_f32", shown="{:,}".format)
        yield row(f"{work} instructions", ours=ours.record.total(), theirs=theirs.record.total())
        if points == 1024:
            yield row(f"{work} bytes of RAM", ours=ours.ram, theirs=theirs.ram)


def classifier(scratch: Path) -> Iterator[Row]:
    found = footprint(CORTEX_M4F, models.drive_by(), models.labelled_passes(1, seed=1)[0][0], scratch)
    yield "default seven-class model, bytes of RAM; flash", f"{found.ram:,}; {found.flash:,}", "", "", ""


def monitor(scratch: Path) -> Iterator[Row]:
    record = two_span.crossings(two_span.Bridge(), 1, seed=1).records[0]
    counts = footprint(CORTEX_M4F, models.monitor(), record, scratch).record
    work = "monitor, 6 x 2,000, Cortex-M4F instructions; of them, software double"
    yield work, f"{counts.total():,}; {in_double_helpers(counts):,}", "", "", ""


def fft(scratch: Path) -> Iterator[Row]:
    """Each of IPP's paths is linked by name, so that it is surely the one that runs."""
    prefix = Path(sysconfig.get_path("data"))  # where pip puts it
    sources = [Path(__file__).with_name("fft_beside_ipp.c"), CORE / "shm_fft.c", CORE / "shm_circle.c"]
    paths = [("AVX-512", "k0", 64)] * (simd_path() == "avx512") + [("AVX2", "l9", 32)]
    for name, code, width in paths:
        words: list[Word] = ["-I", CORE, f"-DSHM_MAX_VECTOR_BYTES={width}", f'-DIPP_PATH="{code}"']
        words += ["-isystem", prefix / "include", "-L", prefix / "lib", f"-l:libipps{code}.so.12"]
        words += ["-l:libippcore.so.12", f"-Wl,--disable-new-dtags,-rpath,{prefix / 'lib'}"]
        for line in GCC.run(GCC.link(scratch / "fft", [*sources, *words])).splitlines():
            points, ours, theirs = map(float, line.split())
            yield compared(f"real FFT, {points:,.0f} points, both on {name}", "IPP", ours, theirs, duration)


def with_soxr(record: pyshm.Record, fs: float) -> Any:
    return soxr.resample(record.data[0], record.fs, fs)


def resampling(_: Path) -> Iterator[Row]:
    noise = np.random.default_rng(0).standard_normal(200_000, np.float32)
    for source, target in RATES:
        rivals: Rivals = {
            "pyshm": partial(pyshm.to_rate, fs=target, band=0),
            "soxr HQ": partial(with_soxr, fs=target),
        }
        work = f"resampling 200,000 samples, {source:,g} to {target:,} Hz"
        yield raced(work, rivals, [pyshm.Record(noise, source)] * 3)


def vmd(_: Path) -> Iterator[Row]:
    ours = partial(pyshm.vmd, fs=FS, modes=3)
    for length in AWKWARD_LENGTHS:
        x = signal(length, 3)
        rivals: Rivals = {"pyshm": ours, **fast_vmdpy(3, ours(x).iterations)}
        work = f"float64 VMD, 3 modes, default stopping, {length:,} samples"
        yield raced(work, rivals, [x] * (30_000 // length + 1), rounds=5)


def label(_: Path) -> Iterator[Row]:
    yield raced("pass to label, paper recipe, 15,000 to 20,000 samples", *pass_to_label(15_000, 20_000), 15)


def main() -> None:
    parts = {part.__name__: part for part in (mfcc, classifier, monitor, fft, resampling, vmd, label)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - parts.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    print("| work | pyshm | peer | peer's | ratio |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            for row in parts[name](Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
