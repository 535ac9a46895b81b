"""The `pyshm` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from pyshm import __version__
from pyshm.archive import describe
from pyshm.cli.common import Exit, complain
from pyshm.errors import naming_what_to_install

COMMANDS = {
    "demo": "simulate, train, export and predict, ending on reports",
    "survey": "list the bridges that need a look, from a fleet's crossings",
    "train": "learn classes of bridge state from vehicle passes",
    "predict": "classify passes with a model",
    "compare": "tell from vehicle passes whether the bridge has changed",
    "modes": "find the modes that fixed sensors show",
    "baseline": "learn a healthy bridge from fixed sensors",
    "monitor": "assess new records from fixed sensors",
    "inspect": "show what a record or a model holds",
    "bridges": "turn an inventory or a map into GeoJSON, and say what a van can see",
    "cut": "cut a long drive into one record for each crossing",
    "log": "run the onboard logger",
    "export": "write a model as a self-contained C folder",
}
INTERRUPTED = 130
_COLLECTED_AFTER = 50_000  # new objects


class _CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(Exit.USAGE.value, f"{self.prog}: {message}; see '{self.prog} --help'\n")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows code page lacks most letters
    if argv is None:
        # The libraries' many objects would be searched again and again as they are imported, and at the exit.
        gc.set_threshold(_COLLECTED_AFTER)
        atexit.register(gc.freeze)
    status = _run(list(sys.argv[1:] if argv is None else argv) or ["--help"])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and then give 120 in place of the verdict
            status = status or Exit.ERROR
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _run(words: Sequence[str]) -> int:
    try:
        with naming_what_to_install():
            args = _parse(words)
            return int(args.run(args))
    except BrokenPipeError:
        pass  # whoever was reading has seen enough
    except (ValueError, OSError, ImportError) as error:
        complain(describe(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    return Exit.ERROR


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _CommandParser(prog="pyshm", description="Tells whether a bridge has changed.")
    parser.add_argument("--version", action="version", version=f"pyshm {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name == words[0]:  # importing the others would slow every start
            command = import_module(f"pyshm.cli.{name}")
            command.configure(subparser)
            subparser.set_defaults(run=command.run)
            return subparser.parse_intermixed_args(words[1:])  # options may stand between positionals
    return parser.parse_args(words)
