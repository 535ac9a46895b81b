"""Counts the instructions that a program executes under QEMU. They are not cycles, and no timing."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tools.cross.targets import CORE, HERE, ONE_LANE, Target

PROBES = HERE / "probes"
KERNELS = ("MFCC", "VMD, float", "VMD, double")

_DOUBLE_HELPER = re.compile(r"__aeabi_(c?d\w+|\w+2d)|__\w+df\w*")


def trace(target: Target, program: Path) -> tuple[list[Counter[str]], str]:
    """Instructions by function, for each stretch between calls of `mark`; and what the program printed."""
    log = program.with_suffix(".trace")
    output = target.run(program, "-d", "in_asm,exec,nochain", "-D", log)
    stretches: list[Counter[str]] = [Counter()]
    lengths: dict[str, int] = {}
    listed = 0
    with log.open() as lines:
        # QEMU lists a block when it translates it, just before the first of the lines that show it run.
        for line in lines:
            if line.startswith("Trace"):
                _, _, block, _, function = line.split(" ")
                if listed:
                    lengths[block], listed = listed, 0
                if function == "mark\n":
                    stretches.append(Counter())
                else:
                    stretches[-1][function[:-1]] += lengths[block]
            elif line.startswith("0x"):
                listed += 1
    log.unlink()
    return stretches[1:-1], output


def in_double_helpers(stretch: Counter[str]) -> int:
    """Instructions spent on double precision, which a Cortex-M4F does in software."""
    return sum(count for function, count in stretch.items() if _DOUBLE_HELPER.fullmatch(function))


def one_lane(target: Target) -> Target:
    return replace(target, name=f"{target.name}-scalar", flags=f"{target.flags} {ONE_LANE}", path="scalar")


def kernel_instructions(target: Target, scratch: Path) -> dict[str, int]:
    program = target.link(scratch / "kernels", [PROBES / "kernels.c", "-I", CORE, *target.core()])
    stretches, _ = trace(target, program)
    return {kernel: stretch.total() for kernel, stretch in zip(KERNELS, stretches[::2], strict=True)}
