"""Runs each C test on every target. Compiling the core for one treats warnings as errors."""

import re
from pathlib import Path

import pytest

from tools.cross.pytest_marks import on
from tools.cross.targets import CORE, CORTEX_M4F, TARGETS

PROGRAMS = sorted(Path(__file__).parent.glob("test_*.c"))

COMPILER_SUPPORT = re.compile(r"__aeabi_\w+|__cpu_model|__stack_chk_\w+|_GLOBAL_OFFSET_TABLE_|sincosf?|bcmp")
UNSANITISED = [target for target in TARGETS if "sanitize" not in target.flags]


def symbols(target):
    lines = target.tool("nm", "--portability", *target.core()).splitlines()
    return [line.split()[:2] for line in lines if not line.endswith(":")]


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda source: source.stem)
@on(TARGETS)
def test_program(target, source, tmp_path):
    output = target.run(target.link(tmp_path / source.stem, [source, "-I", CORE, *target.core()]))
    assert re.search(rf"^{target.path or '.+'}: [1-9]\d* checks, 0 failed$", output, re.MULTILINE), output


@on(UNSANITISED)
def test_the_core_calls_no_heap_or_stdio(target):
    headers = target.tool(
        target.compiler, "-std=c99", "-E", "-include", "math.h", "-include", "string.h", "-"
    )
    allowed = set(re.findall(r"(\w+) *\(", headers))
    needed = {name for name, kind in symbols(target) if kind == "U" and not name.startswith("shm_")}
    assert "memcpy" in needed and not allowed & {"malloc", "printf"}
    assert not {name for name in needed - allowed if not COMPILER_SUPPORT.fullmatch(name)}


@on([CORTEX_M4F])
def test_the_core_has_no_mutable_globals_and_prefixes_its_symbols(target):
    found = symbols(target)
    assert ["shm_classify", "T"] in found
    assert not [name for name, kind in found if kind in "bBcCdD"]
    assert not [name for name, kind in found if kind in "RT" and not name.startswith("shm_")]


@on([CORTEX_M4F])
@pytest.mark.parametrize(("statement", "status"), [("return 3;", 3), ("__builtin_trap();", 70)])
def test_a_failure_on_bare_metal_reaches_the_host(target, statement, status, tmp_path):
    source = tmp_path / "failing.c"
    source.write_text(f"int main(void) {{ {statement} }}\n")
    with pytest.raises(RuntimeError, match=f"ended with status {status}"):
        target.run(target.link(tmp_path / "failing", [source]))
