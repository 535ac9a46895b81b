"""`pyshm predict`: classify passes with a model."""

import argparse

from pyshm.archive import Failure
from pyshm.cli import common
from pyshm.cli.common import Exit, complain
from pyshm.driveby.prediction import UNLISTED, load_classifier, predict_files

_UNFAMILIAR = "  UNFAMILIAR: unlike any training pass; do not trust the label"
_GUESS = "  UNFAMILIAR: the model is little better than a guess; do not trust the label"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 1 if any file was refused. An unfamiliar pass is marked, and is no error."
    parser.add_argument("model", metavar="MODEL", help="a .shm file from 'pyshm train' or pyshm.export")
    parser.add_argument("files", metavar="FILE", nargs="+", help="records, folders of them, or one listing")
    common.add_reading_options(parser)
    common.add_batch_options(parser)
    common.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    status = Exit.FINE
    model = load_classifier(args.model)
    reading = common.reading_options(args)
    outcomes, unlisted = predict_files(model, args.files, reading, args.jobs, args.scheduler)
    complain(*(f"{path}: {UNLISTED}" for path in unlisted))
    if not model.trusted:
        complain(f"{args.model} was not clearly better than guessing in training; trust none of its labels")
    mark = _UNFAMILIAR if model.trusted else _GUESS
    for path, found in outcomes:
        if isinstance(found, Failure):
            complain(found.message)
            status = Exit.ERROR
        elif args.json:
            common.print_json({"file": path, **found.plain()})
        else:
            label, score, familiar = found.plain().values()
            print(f"{path}: {label} (score {score:.3g}){mark * (familiar is False)}")
    return status
