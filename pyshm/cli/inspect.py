"""`pyshm inspect`: what a record or a model holds."""

import argparse
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pyshm.archive import Failure, map_files
from pyshm.cli.common import Exit, add_json_option, add_reading_options, complain, print_json, reading_options
from pyshm.dataset.table import entries_of
from pyshm.errors import RecordError
from pyshm.model.container import MAGIC
from pyshm.model.storage import load
from pyshm.readers import read_explained
from pyshm.readers.formats.bundles import is_phone_folder
from pyshm.readers.listing import Listing, is_listing, read_listing
from pyshm.readers.table import FrequencyTable, is_table, read_table
from pyshm.record import Record
from pyshm.signal.resampling import fault_of
from pyshm.signal.stretches import GapError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", metavar="FILE", nargs="+", type=Path, help="records, listings or .shm models"
    )
    add_reading_options(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    status = Exit.FINE
    for outcome in map_files(partial(inspect_file, reading=reading_options(args)), args.files):
        if isinstance(outcome, Failure):
            complain(outcome.message)
            status = Exit.ERROR
        elif args.json:
            print_json(outcome)
        else:
            print(outcome.pop("file"))
            left_out = outcome.pop("left_out", {})
            for name, value in outcome.items():
                print(f"  {name.replace('_', ' ')}: {_text(value)}")
            for name, why in left_out.items():
                print(f"  left out {name!r}: {why}")
    return status


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} {_text(item)}" for name, item in value.items()]
    if isinstance(value, (list, tuple)):
        return ", ".join(map(_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "unknown" if value is None else str(value)


def inspect_file(path: Path, reading: Mapping[str, Any]) -> dict[str, Any]:
    """Of a record with gaps, the longest unbroken stretch is described."""
    if _is_model(path):
        return {"file": path, **load(path).describe()}
    if is_listing(path) or (path.is_dir() and not is_phone_folder(path) and not reading.get("sheet")):
        return {"file": path, "kind": "set of records", **_describe_set(read_listing(path))}
    left_out: dict[str, str] = {}
    try:
        record = read_explained(path, left_out, **reading)
        return {"file": path, "kind": "record", **_describe(record), "left_out": left_out}
    except GapError as error:
        if not error.stretches:
            raise
        gaps = str(error).removeprefix(f"{path}: ")
        kind = f"record with gaps; this is the longest of its {len(error.stretches)} stretches"
        longest = max(error.stretches, key=lambda stretch: stretch.duration)
        return {"file": path, "kind": kind, "gaps": gaps, **_describe(longest), "left_out": left_out}
    except RecordError:
        if not is_table(path):
            raise
        return {"file": path, "kind": "table of frequencies", **_describe_table(read_table(path))}


def _is_model(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".shm" or file.read(len(MAGIC)) == MAGIC


def _describe_set(listing: Listing) -> dict[str, Any]:
    days = {entry.settled().day for entry in entries_of(listing)} - {None}
    return {
        "records": len(listing),
        "missing": [path for path in listing.paths if not path.exists()],
        "unlisted": listing.unlisted,
        "labels": dict(Counter(filter(None, listing.labels or ()))),
        "days": len(days) or None,
        "conditions": {
            name: [float(np.nanmin(values)), float(np.nanmax(values))]
            for name, values in listing.conditions.items()
        },
        "text_columns": list(listing.text),
    }


def _describe_table(table: FrequencyTable) -> dict[str, Any]:
    return {
        "rows": len(table.frequencies),
        "modes": table.names,
        "times": table.times is not None,
        "temperatures": table.temperatures is not None,
    }


def _describe(record: Record) -> dict[str, Any]:
    with np.errstate(invalid="ignore", over="ignore"):
        return {
            "fs": record.fs,
            "samples": record.data.shape[1],
            "seconds": record.duration,
            "start": record.start and record.start.isoformat(),
            "unit": record.unit,
            "channels": record.channels,
            "mean": record.data.mean(axis=1, dtype=float).tolist(),
            "rms": record.data.std(axis=1, dtype=float).tolist(),
            "faults": {
                name: fault
                for name, channel in zip(record.channels, record.data, strict=True)
                if (fault := fault_of(channel))
            },
        }
