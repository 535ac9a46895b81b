"""The errors that callers may want to tell apart."""

from importlib import import_module
from types import ModuleType


class RecordError(ValueError):
    """One record is refused. Others in the same batch may be fine."""


class ModelError(ValueError):
    """A model cannot be saved or loaded."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs the {extra!r} extra ({error.name} is missing); "
            f'in the pyshm source folder, run: pip install ".[{extra}]"'
        ) from error
