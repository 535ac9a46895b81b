"""`pyshm inspect`: what a record or a model holds."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from pyshm.archive import Failure, map_files
from pyshm.cli.common import Exit, add_json_option, add_reading_options, complain, print_json, reading_options
from pyshm.inspection import inspect_file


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
            for name, value in outcome.items():
                print(f"  {name.replace('_', ' ')}: {_text(value)}")
    return status


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} {_text(item)}" for name, item in value.items()]
    if isinstance(value, (list, tuple)):
        return ", ".join(map(_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "unknown" if value is None else str(value)
