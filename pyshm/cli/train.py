"""`pyshm train`: learn classes of bridge state from labelled vehicle passes."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pyshm
from pyshm.cli import common
from pyshm.cli.common import Exit, complain
from pyshm.driveby.features import KERNELS, RECIPES
from pyshm.driveby.prediction import UNLISTED
from pyshm.errors import ModelError
from pyshm.files import require_distinct
from pyshm.model.container import ModelKind
from pyshm.model.storage import load_file

if TYPE_CHECKING:
    from pyshm.driveby.training import Training

_SETTINGS = ("recipe", "kernel", "frames", "filters", "fmin", "fmax")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 1 if any file was left out, though the model is still written."
    add = parser.add_argument
    add("data", metavar="DATA", help="a subfolder for each class, or a CSV listing with labels")
    add("-o", "--output", required=True, type=Path, metavar="MODEL", help="the .shm to write")
    add("--recipe", choices=RECIPES, default="default")
    add("--kernel", choices=KERNELS, help="end in an SVC with this kernel")
    add("--frames", type=int, metavar="N", help="frames in a pass (default: fit the data)")
    add("--filters", type=int, metavar="N", help="mel filters (default: fit the data)")
    add("--fmin", type=float, default=0.0, metavar="HZ", help="lowest frequency to use")
    add("--fmax", type=float, metavar="HZ", help="highest frequency to use")
    common.add_reading_options(parser)
    common.add_batch_options(parser)
    common.add_json_option(parser)
    common.add_report_options(parser)


def run(args: argparse.Namespace) -> int:
    from pyshm.driveby.training import train  # scikit-learn would slow --help

    if not args.output.parent.is_dir() or args.output.is_dir():
        raise ValueError(f"cannot write {args.output}; name a file in a folder that exists")
    require_distinct([args.output, args.report], [args.data])
    with suppress(FileNotFoundError, ModelError):  # `export` spares files that are no models
        if load_file(args.output).kind != ModelKind.CLASSIFIER:
            raise ValueError(f"{args.output} is a monitor's baseline, which would be lost; name another file")
    # The reader keeps only the channels that were asked for, and then all of those are wanted.
    channels = args.channels and range(len(args.channels))
    estimator = pyshm.DriveBy(channels=channels, **common.given(args, *_SETTINGS))
    result = train(args.data, estimator, common.reading_options(args), args.jobs, args.scheduler)
    pyshm.export(result.estimator, args.output)

    complain(*result.left_out, *(f"{path}: {UNLISTED}" for path in result.unlisted))
    if not result.trusted:
        complain("the model is not clearly better than guessing, so none of its labels will be trusted")
    if args.json:
        common.print_json({"model": args.output, **result.summary()})
    else:
        _print(result)
        print(f"wrote {args.output}")
    if args.report:
        pyshm.reports.report_training(args.report, result, args.title, args.data)
    return Exit.ERROR if result.left_out else Exit.FINE


def _print(result: "Training") -> None:
    sensor = result.estimator.features_.sensor
    print(
        f"{len(result.files)} passes in {len(result.classes)} classes, at {sensor.fs:g} Hz; "
        f"channels used: {', '.join(sensor.describe()['channels_used'])}"
        + (f"; {len(result.left_out)} left out" if result.left_out else "")
    )
    print(
        f"cross-validated accuracy: {result.accuracy:.3f} "
        f"({result.folds} folds{' by day' * result.by_day}; chance is {result.chance:.3f})"
    )
    if result.caveat:
        print(result.caveat)
    print("confusion matrix (rows: true class, columns: class given):")
    table = [("", *result.classes)]
    table += [(name, *map(str, row)) for name, row in zip(result.classes, result.confusion, strict=True)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("".join(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True)))
