"""Tells whether a bridge has changed, from accelerometers on a passing vehicle or on the bridge."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

# __init__.pyi lists the public names, as "from HOME import NAME as NAME". Each is imported on first use, so
# that a logger never loads the training libraries.
_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import (\w+)", _STUB)}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pyshm' has no attribute {name!r}")
    with import_module("pyshm.errors").naming_what_to_install():
        if _HOMES[name] == __name__:
            return import_module(f"{__name__}.{name}")
        value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
