"""Options, exit statuses and printing that the subcommands share."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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
    options = given(args, "fs", "channels", "unit", "time_unit", "sheet")
    return options | ({"format": args.format} if args.format else {})


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """These options, as the keyword arguments of the same names."""
    return {name: getattr(args, name) for name in names}


def add_selection_options(parser: argparse.ArgumentParser) -> None:
    """Which records of fixed sensors to use, and which of their modes."""
    add = parser.add_argument
    add("--band", type=numbers, metavar="LOW,HIGH", help="take only the modes between these frequencies")
    add("--window", type=float, metavar="SECONDS", help="cut files into records of this length")
    add("--separate", action="store_true", help="do not join files that were recorded at the same time")
    add("--since", metavar="DATE", help="the first day of the records to use")
    add("--until", metavar="DATE", help="the last day of the records to use")


def add_weather_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weather", metavar="FILE", help="a table of temperatures, for data that have none")


def add_watching_options(parser: argparse.ArgumentParser, max_age: float) -> None:
    """For the commands that are run again and again on the same bridges."""
    add = parser.add_argument
    add("--as-of", metavar="DATE", help="use nothing later than this day (default: today)")
    add("--events", metavar="FILE", help="inspections, repairs and resurfacings (default: DATA/events.csv)")
    lapse = "unchanged lapses when the newest data are older (default: %(default)g)"
    add("--max-age", type=float, default=max_age, metavar="DAYS", help=lapse)
    add("--notify", action="append", default=[], metavar="URL", help="send the news to this Apprise address")


def add_batch_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, metavar="N", help="worker processes (default: all cores)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON Lines, for scripts")


def add_report_options(parser: argparse.ArgumentParser, check_folder: bool = True) -> None:
    add, page = parser.add_argument, _page if check_folder else _page_name
    add("--report", type=page, metavar="FILE.html", help="also write a report for the owner")
    add("--title", default="", metavar="TEXT", help="the report's heading, such as the bridge")


def complain(*messages: object) -> None:
    with suppress(OSError):  # which must not cost the exit status
        for message in messages:
            print(f"pyshm: {message}", file=sys.stderr)


def name_left_out(items: Iterable[LeftOut]) -> None:
    complain(*(f"left out {item}" for item in items))


@contextmanager
def noting_failure(what: str, problems: list[str]) -> Iterator[None]:
    """An output that fails must cost neither the other outputs nor the verdict."""
    try:
        yield
        print(end="", flush=True)
    except (ValueError, OSError, ImportError) as error:
        problems.append(f"{what}: {describe(error)}")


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
    with_nulls = json.loads(json.dumps(fields, default=_plain), parse_constant=lambda _: None)
    print(json.dumps(with_nulls))


def _plain(value: Any) -> Any:
    if isinstance(value, LeftOut):
        return {"name": value.name, "reason": value.reason}
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _channels(text: str) -> list[str | int]:
    return [int(name) if name.isdecimal() else name for name in map(str.strip, text.split(","))]


def _page_name(text: str) -> Path:
    """Checked before the work starts. The suffix keeps a slip from replacing a model or a record."""
    path = Path(text)
    if path.suffix.lower() not in (".html", ".htm"):
        raise argparse.ArgumentTypeError(f"the report's name must end in .html, unlike {text}")
    return path


def _page(text: str) -> Path:
    return writable(_page_name(text))


def writable(path: Path) -> Path:
    if not path.parent.is_dir() or path.is_dir():
        raise argparse.ArgumentTypeError(f"cannot write {path}; name a file in a folder that exists")
    return path
