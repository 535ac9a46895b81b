"""Imports run one way, the logger needs NumPy alone, and each name has one meaning and a type."""

import ast
import re
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import pyshm

PACKAGE = Path(pyshm.__file__).parent
PACKAGES = [
    *("errors", "files", "cache", "record", "results", "archive", "_native", "signal", "readers", "dataset"),
    *(
        "modal",
        "history",
        "model",
        "driveby",
        "comparison",
        "monitoring",
        "surveys",
        "drives",
        "firmware",
        "logger",
    ),
    *("simulate", "plots", "reports", "cli", "__main__"),
]
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py*"))
    if path.suffix in (".py", ".pyi") and path.parent / "__init__.pyi" != path
}
NUMPY_ALONE = [
    name
    for name in FILES
    if re.match(r"pyshm\.(signal|readers|model|dataset|drives|logger|driveby.prediction|cli.log)\b", name)
    and name != "pyshm.model.compiling"
]


def imports(module):
    """Those inside functions and for types too. The package's own front door holds no logic."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = {f"{node.module}.{alias.name}" for alias in node.names}
            found |= {name if name in FILES else node.module for name in names}
    return (found & FILES.keys()) - {"pyshm"}


def rank(module):
    return PACKAGES.index(module.split(".")[1])


def test_a_package_imports_only_from_those_above_it():
    assert "pyshm.record" in imports("pyshm.signal.cepstrum")
    assert not [(name, other) for name in FILES for other in imports(name) if rank(other) > rank(name)]


def test_no_module_closes_a_cycle():
    assert len(list(TopologicalSorter({name: imports(name) for name in FILES}).static_order())) == len(FILES)


def test_the_fixed_logger_owes_nothing_to_drives():
    reached, waiting = set(), {"pyshm.logger.fixed"}
    while waiting:
        reached |= waiting
        waiting = {other for name in waiting for other in imports(name)} - reached
    assert "pyshm.record" in reached
    assert not [name for name in reached if name.startswith("pyshm.drive")]


def test_the_loggers_packages_need_numpy_alone():
    script = (
        "import sys, numpy; before = set(sys.modules)\n"
        f"import {', '.join(NUMPY_ALONE)}\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {name for name in loaded.split() if not re.match("_|cython", name)} - {"numpy", "tomli"} == {
        "pyshm"
    }


def test_no_name_stands_for_two_types():
    """Classes and aliases, private or not. The manual shows none twice, so none needs an exception."""
    pattern = r"^(?:(?:cdef )?class _?(\w+)|_?([A-Z]+[a-z]\w*)(?:: \w+)? = (?!TypeVar))"
    homes = defaultdict(list)
    for path in [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyx")]:
        for found in re.finditer(pattern, path.read_text(encoding="utf-8"), re.MULTILINE):
            homes[found[1] or found[2]].append(path.relative_to(PACKAGE).as_posix())
    assert {"Record", "Floats", "VmdPlan"} <= homes.keys()
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_the_bindings_include_the_public_header_alone():
    texts = [path.read_text() for path in (PACKAGE / "_native").glob("*.p[xy][dx]")]
    assert {header for text in texts for header in re.findall(r'extern from "(shm.*?)"', text)} == {"shm.h"}


def test_the_stub_names_what_the_package_gives():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text())
    homes = {node.names[0].name: node.module for node in stub.body if isinstance(node, ast.ImportFrom)}
    assert sorted(homes) == sorted(pyshm.__all__)
    for name, home in homes.items():
        assert getattr(pyshm, name) is getattr(sys.modules[home], name)
    with pytest.raises(AttributeError):
        _ = pyshm.no_such_name
