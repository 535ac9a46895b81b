"""How to compile and run a C program on each target."""

import fcntl
import hashlib
import platform
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pyshm._native.container import simd_path

HERE = Path(__file__).resolve().parent
CORE = HERE.parents[1] / "csrc"
BUILD = HERE.parents[1] / "build" / "targets"

STRICT = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Werror"
SANITIZERS = (
    "-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    " --param=asan-instrumentation-with-call-threshold=0"  # inline checks compile slowly
)
ONE_LANE = "-DSHM_MAX_VECTOR_BYTES=0"
TIMEOUT_SECONDS = 300

Word = str | Path


def output_of(*command: Word) -> str:
    """What a command prints. If it fails, so does this, with all that it printed."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS
    )
    if done.returncode:
        words = " ".join(map(str, command))
        raise RuntimeError(f"{words}\nended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Target:
    name: str
    flags: str
    path: str | None  # what shm_simd_path must say; None where that depends on the processor
    compiler: str = "gcc"
    prefix: str = ""  # of a cross toolchain's programs
    linking: tuple[Word, ...] = ()
    emulator: str = ""
    core_from: "Target | None" = None  # where another's very object files are to be tested

    @property
    def programs(self) -> list[str]:
        """What must be installed."""
        own = [self.prefix + self.compiler, *self.emulator.split()[:1]]
        return own + (self.core_from.programs if self.core_from else [])

    def tool(self, name: str, *arguments: Word) -> str:
        return output_of(self.prefix + name, *arguments)

    def compile(self, *arguments: Word) -> None:
        self.tool(self.compiler, *self.flags.split(), *arguments)

    def core(self) -> list[Path]:
        """The core's object files. Processes share them, until a source or a flag changes."""
        if self.core_from:
            return self.core_from.core()
        folder = BUILD / self.name
        folder.mkdir(parents=True, exist_ok=True)
        objects = {source: folder / f"{source.stem}.o" for source in sorted(CORE.glob("*.c"))}
        inputs = [repr(self).encode(), STRICT.encode(), *map(Path.read_bytes, sorted(CORE.rglob("*.[ch]")))]
        digest = hashlib.sha256(b"".join(inputs)).hexdigest()
        with (folder / "digest").open("a+") as stamp:
            fcntl.flock(stamp, fcntl.LOCK_EX)
            stamp.seek(0)
            if stamp.read() != digest:
                stamp.truncate(0)
                for source, compiled in objects.items():
                    self.compile(*STRICT.split(), "-c", source, "-o", compiled)
                stamp.write(digest)
        return list(objects.values())

    def link(self, program: Path, inputs: Iterable[Word]) -> Path:
        """Builds `program` from sources, object files and further flags."""
        self.compile("-std=c99", "-Wall", "-Wextra", "-Werror", *inputs, *self.linking, "-lm", "-o", program)
        return program

    def run(self, program: Path, *emulator_options: Word) -> str:
        emulator = self.emulator.split()
        return output_of(*emulator[:1], *emulator_options, *emulator[1:], program)


SECTIONS = "-ffunction-sections -fdata-sections"
DROP_UNUSED = "-Wl,--gc-sections"

AARCH64 = Target(
    "aarch64",
    f"-O2 {SECTIONS}",
    "neon",
    prefix="aarch64-linux-gnu-",
    linking=("-static", DROP_UNUSED),
    emulator="qemu-aarch64 -cpu cortex-a72",
)
ARMV7 = Target(
    "armv7",
    f"-O2 {SECTIONS} -march=armv7-a -mfpu=neon-vfpv4 -mfloat-abi=hard",
    "neon",
    prefix="arm-linux-gnueabihf-",
    linking=("-static", DROP_UNUSED),
    emulator="qemu-arm -cpu cortex-a7",
)
CORTEX_M4F = Target(
    "cortex-m4f",
    f"-O2 {SECTIONS} -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard",
    "scalar",
    prefix="arm-none-eabi-",
    linking=(HERE / "mps2.c", f"-T{HERE / 'mps2.ld'}", "--specs=rdimon.specs", "-nostartfiles", DROP_UNUSED),
    emulator="qemu-system-arm -M mps2-an386 -display none -semihosting -kernel",
)
EMULATED = (AARCH64, ARMV7, CORTEX_M4F)

# QEMU's only ARMv6-M board is a micro:bit, here with the memory of mps2.ld. An M0+ has its instructions.
CORTEX_M0_PLUS = replace(
    CORTEX_M4F,
    name="cortex-m0plus",
    flags=f"-O2 {SECTIONS} -mcpu=cortex-m0plus -mthumb",
    emulator="qemu-system-arm -M microbit -global nrf51-soc.flash-size=0x400000"
    " -global nrf51-soc.sram-size=0x400000 -display none -semihosting -kernel",
)

# One build, with the default flags of 32-bit Raspberry Pi OS, must run on all that a wheel's tag admits.
_ARMV6 = "-marm -march=armv6 -mfpu=vfp -mfloat-abi=hard"
CORTEX_A8 = replace(
    ARMV7, name="cortex-a8", flags=f"-O2 {SECTIONS} {_ARMV6}", emulator="qemu-arm -cpu cortex-a8"
)
ANY_32_BIT_LINUX = (
    CORTEX_A8,
    replace(CORTEX_A8, name="cortex-a9", emulator="qemu-arm -cpu cortex-a9", core_from=CORTEX_A8),
    replace(
        CORTEX_A8,
        name="cortex-a9-without-neon",
        path="scalar",
        emulator="qemu-arm -cpu cortex-a9,neon=off",
        core_from=CORTEX_A8,
    ),
    # Debian's C library for 32-bit ARM needs ARMv7, so a Pi Zero's core gets newlib.
    Target(
        "arm1176",
        f"-O2 {_ARMV6} -fno-short-enums",
        "scalar",
        prefix="arm-none-eabi-",
        linking=(HERE / "no_neon.c", "--specs=rdimon.specs", "-Wl,--no-enum-size-warning", DROP_UNUSED),
        emulator="qemu-arm -cpu arm1176",
        core_from=CORTEX_A8,
    ),
)

GCC = Target("gcc", "-O3", None)
CLANG = Target("clang", "-O2", None, compiler="clang")
IS_X86 = platform.machine() == "x86_64"
SANITISED = (
    Target("sanitised-scalar", f"{SANITIZERS} {ONE_LANE}", "scalar"),
    Target("sanitised-128-bit", f"{SANITIZERS} -DSHM_MAX_VECTOR_BYTES=16", "sse2" if IS_X86 else "neon"),
    *[Target("sanitised-256-bit", f"{SANITIZERS} -DSHM_MAX_VECTOR_BYTES=32", "avx2")] * IS_X86,
    *[Target("sanitised-512-bit", SANITIZERS, "avx512")] * (simd_path() == "avx512"),
)
TARGETS = (GCC, CLANG, *SANITISED, *EMULATED)
