"""Options, exit statuses and printing that the subcommands share."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

from pyshm.archive import describe
from pyshm.results import LeftOut, Status, grouped

_MOST_CAUSES = 8


class Exit(IntEnum):
    FINE = 0
    ERROR = 1  # also a batch in which some file was refused
    USAGE = 2
    CHANGED = 3
    INCONCLUSIVE = 4

    @classmethod
    def of(cls, statuses: Iterable[Status], failed: bool = False) -> "Exit":
        """The most urgent verdict. A failure beside it never hides a change, nor passes for fine."""
        found = set(statuses)
        if "changed" in found:
            return cls.CHANGED
        if "inconclusive" in found:
            return cls.INCONCLUSIVE
        return cls.ERROR if failed else cls.FINE


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fs", type=float, metavar="HZ", help="sampling rate, for files that state none")
    parser.add_argument("--channels", type=_channels, metavar="A,B", help="channels, by name or index from 0")
    parser.add_argument("--unit", help="unit of the samples, such as g or m/s^2, for files that state none")
    parser.add_argument(
        "--time-unit", metavar="UNIT", help="s, ms, us or ns, for a time column that states none"
    )
    parser.add_argument("--sheet", help="the sheet or table to read, where a file has several")
    parser.add_argument(
        "--format", metavar="NAME", help="such as text or sac, where a file's content misleads"
    )


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `pyshm.read`."""
    options = {name: getattr(args, name) for name in ("fs", "channels", "unit", "time_unit", "sheet")}
    return options | ({"format": args.format} if args.format else {})


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, metavar="N", help="worker processes (default: all cores)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON Lines, for scripts")


def add_notify_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--notify",
        action="append",
        default=[],
        metavar="URL",
        help="send what is new to this Apprise address",
    )


def complain(message: str) -> None:
    with suppress(OSError):  # which must not cost the exit status
        print(f"pyshm: {message}", file=sys.stderr)


def attempt(what: str, output: Callable[[], None]) -> list[str]:
    """Why an output failed, if it did. That must cost neither the other outputs nor the verdict."""
    try:
        output()
        print(end="", flush=True)
    except (ValueError, OSError, ImportError) as error:
        return [f"{what}: {describe(error)}"]
    return []


def summarise(items: Iterable[LeftOut]) -> list[str]:
    """A line for each of the commonest causes, with an example."""
    groups = grouped(items)
    lines = [f"{first}" + f" (and {len(others):,} more like it)" * bool(others) for first, *others in groups]
    rest = sum(map(len, groups[_MOST_CAUSES:]))
    return lines[:_MOST_CAUSES] + [f"and {rest:,} more, for other causes"] * bool(rest)


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def print_json(fields: dict[str, Any]) -> None:
    """One line of strict JSON: arrays become lists, NaN becomes null, and paths and times become text."""
    import json

    print(json.dumps(_plain(fields), default=str))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _channels(text: str) -> list[str | int]:
    return [int(name) if name.isdecimal() else name for name in map(str.strip, text.split(","))]


def add_report_options(parser: argparse.ArgumentParser, check_folder: bool = True) -> None:
    page = _page if check_folder else _page_name
    parser.add_argument("--report", type=page, metavar="FILE.html", help="also write a report for the owner")
    parser.add_argument(
        "--title", default="", metavar="TEXT", help="the report's heading, such as the bridge"
    )


def _page_name(text: str) -> Path:
    """Checked before the work starts. The suffix keeps a slip from replacing a model or a record."""
    path = Path(text)
    if path.suffix.lower() not in (".html", ".htm"):
        raise argparse.ArgumentTypeError(f"the report's name must end in .html, unlike {text}")
    return path


def _page(text: str) -> Path:
    path = _page_name(text)
    if not path.parent.is_dir() or path.is_dir():
        raise argparse.ArgumentTypeError(f"cannot write {text}; name a file in a folder that exists")
    return path
