"""Skips a test, with the reason, where a compiler or an emulator is missing."""

import shutil
from collections.abc import Iterable

import pytest

from tools.cross.targets import Target


def on(targets: Iterable[Target]) -> pytest.MarkDecorator:
    """Runs the test once for each target."""
    return pytest.mark.parametrize(
        "target", [pytest.param(target, id=target.name, marks=needs(*target.programs)) for target in targets]
    )


def needs(*programs: str) -> pytest.MarkDecorator:
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")
