"""The list as a table for a spreadsheet, or as a layer for a GIS."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pyshm.files import EVENTS, LISTING, REJECTIONS, FilePath, write_atomically
from pyshm.readers.text.cells import safe_cell
from pyshm.surveys.result import Survey, SurveyedBridge

_WEEKLY = "series", "unit", "week", "value", "error"


def table_files(path: FilePath) -> list[Path]:
    """All that `write_table` would write."""
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".geojson"):
        raise ValueError(f"the table's name must end in .csv or .geojson, unlike {path}")
    if path.name.lower() in (LISTING, REJECTIONS, EVENTS):
        raise ValueError(f"a fleet's folders use the name {path.name}; give the table another")
    return [path, path.with_stem(f"{path.stem}-weekly")][: 1 + (path.suffix.lower() == ".csv")]


def write_table(path: FilePath, result: Survey) -> None:
    """GeoJSON holds the weekly series too. For CSV they go into a second file, NAME-weekly.csv."""
    own, *weekly = table_files(path)
    if weekly:
        rows = [line.row() for line in result]
        _write_csv(own, [list(rows[0]), *(list(row.values()) for row in rows)])
        weeks = ((line.bridge, line.bridge_id, *week) for line in result for week in _weeks(line))
        _write_csv(weekly[0], [("bridge", "bridge_id", *_WEEKLY), *weeks])
        return
    features = [
        {
            "type": "Feature",
            "geometry": line.place and {"type": "Point", "coordinates": line.place},
            "properties": {
                **json.loads(json.dumps(line.row()), parse_constant=lambda _: None),  # JSON has no NaN
                "weekly": [dict(zip(_WEEKLY, week, strict=True)) for week in _weeks(line)],
            },
        }
        for line in result
    ]
    write_atomically(own, json.dumps({"type": "FeatureCollection", "features": features}).encode())


def _weeks(line: SurveyedBridge) -> list[tuple[str, str, str, float, float]]:
    return [
        (one.title, one.unit, str(monday), float(f"{value:.6g}"), float(f"{error:.2g}"))
        for one in line.series
        for monday, value, error in one.weeks
    ]


def _write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(safe_cell, row) for row in rows)
    write_atomically(path, text.getvalue().encode("utf-8-sig", "backslashreplace"))  # Excel needs the mark
