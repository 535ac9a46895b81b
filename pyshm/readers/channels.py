"""Which columns are channels, and what to call them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pyshm.errors import RecordError
from pyshm.readers import headers
from pyshm.readers.source import Column

Selection = str | int | Sequence[str | int] | None


def choose_channels(columns: list[Column], wanted: Selection, only_channels: bool) -> list[Column]:
    """The channels among `columns`, which hold no clock or counter, under their final names."""
    if not columns:
        raise RecordError("the file holds times or counts, but no samples")
    usual = _instrument_channels(columns) if only_channels else _table_channels(columns)
    names = dict(zip(usual, _names(usual), strict=True))
    if set(names.values()) <= set("xyz"):
        usual.sort(key=names.__getitem__)
    unnamed = not any(names.values())
    names = {column: names[column] or f"ch{position}" for position, column in enumerate(usual)}
    if wanted is not None:
        keys = [wanted] if isinstance(wanted, (str, int, np.integer)) else list(wanted)
        if unnamed and len(keys) == len(usual) and not any(map(_is_position, keys)):
            names = {column: str(key) for column, key in zip(usual, keys, strict=True)}
        usual = [_find(key, usual, columns, names) for key in keys]
        if len(set(usual)) < len(usual):
            raise RecordError(f"channels {keys} name one channel twice; name each once")
    if not usual:
        raise RecordError("channels is empty; name at least one, or leave it out")
    return [replace(column, name=names.get(column, column.name)) for column in usual]


def _is_acceleration(column: Column) -> bool:
    return headers.is_acceleration(column.name, column.unit)


def _narrow(columns: list[Column], keep: Callable[[Column], object]) -> list[Column]:
    return [column for column in columns if keep(column)] or columns


def _has_values(column: Column) -> bool:
    return any(map(math.isfinite, column.values[:1])) or bool(np.isfinite(column.values).any())


def _table_channels(columns: list[Column]) -> list[Column]:
    """The columns that are most surely an accelerometer's own."""
    if any(column.name or column.unit for column in columns):
        columns = _narrow(columns, lambda column: not headers.is_other_sensor(column.name, column.unit))
        columns = _narrow(columns, lambda column: not headers.is_derived(column.name))
        columns = _narrow(columns, _is_acceleration)
        if not any(map(_is_acceleration, columns)) and {headers.axis(c.name) for c in columns} >= set("xyz"):
            columns = _narrow(columns, lambda column: headers.axis(column.name))
    columns = _narrow(columns, lambda column: headers.axis(column.name) or _has_values(column))
    return _narrow(columns, lambda column: not _is_magnitude(column, columns))


def _instrument_channels(columns: list[Column]) -> list[Column]:
    columns = _narrow(columns, _has_values)
    if len({(len(column.values), column.fs) for column in columns}) > 1:
        return _narrow(columns, _is_acceleration)
    return list(columns)


def _is_magnitude(column: Column, columns: list[Column]) -> bool:
    if len(columns) != 4 or len({len(other.values) for other in columns}) > 1:
        return False
    axes = np.array([other.values[:100] for other in columns if other is not column], float)
    values = column.values[:100].astype(float)
    # A tolerance relative to the variation, since a level axis is itself close to the magnitude.
    return bool(np.abs(np.hypot.reduce(axes) - values).max() < 0.02 * values.std()) and not headers.axis(
        column.name
    )


def _names(columns: list[Column]) -> list[str]:
    axes = [headers.axis(column.name) for column in columns]
    if None not in axes and len(set(axes)) == len(axes):
        return [str(axis) for axis in axes]
    return [column.name for column in columns]


def _is_position(key: str | int) -> bool:
    return str(key).removeprefix("ch").isdecimal()


def _find(key: str | int, usual: list[Column], columns: list[Column], names: dict[Column, str]) -> Column:
    if isinstance(key, str):
        for spelling in (headers.compact(key), headers.compact(headers.split_unit(key)[0])):
            found = [column for column in usual if headers.compact(names[column]) == spelling]
            found = found or [column for column in columns if headers.compact(column.name) == spelling]
            if len(found) == 1:
                return found[0]
    if _is_position(key) and 0 <= (position := int(str(key).removeprefix("ch"))) < len(usual):
        return usual[position]
    known = [name for column in columns if (name := names.get(column, column.name))]
    raise RecordError(
        f"there is no single channel {key!r}; choose by position, 0 to {len(usual) - 1}"
        + (f", or by name from {', '.join(known)}" if known else "")
    )
