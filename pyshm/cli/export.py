"""`pyshm export`: write a model as a self-contained C folder."""

import argparse
from dataclasses import asdict
from pathlib import Path

from pyshm.cli.common import Exit, add_json_option, add_reading_options, complain, print_json, reading_options
from pyshm.firmware import export_c, read_inputs
from pyshm.model.storage import load


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Models exported into one folder share the core. Files that you wrote or edited are never replaced."
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a .shm file of any kind")
    add("-o", "--output", metavar="DIR", required=True, help="the folder to write into")
    add("--name", help="of the model's files and symbols (default: that of MODEL)")
    add("--inputs", metavar="FILE", nargs="+", help="records for the self-test (default: made-up ones)")
    add_reading_options(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    model = load(args.model)
    inputs = read_inputs(model, args.inputs, reading_options(args)) if args.inputs else None
    done = export_c(model, args.output, Path(args.model).stem if args.name is None else args.name, inputs)
    if args.json:
        print_json(asdict(done))
    else:
        print(f"Wrote {done.folder / done.name}.h, which declares {done.name}_model")
        whole = model.sensor is not None and not done.streams
        parts = f"{done.workspace_bytes} of workspace and {done.stack_bytes} of stack"
        print(f"RAM:   {done.ram_bytes} bytes {'besides the record' if whole else 'in all'}, with {parts}")
        if done.history_bytes:
            print(f"       {done.history_bytes} of them are the history, which only dated records need")
        if whole:
            print(
                "       It needs each record whole, at 4 bytes a sample; pyshm baseline --stream avoids that"
            )
        print(f"Flash: {done.model_bytes} bytes of model, besides the code")
        print(f"Self-test: {done.selftest_cases} cases in {done.selftest_bytes} bytes")
        print("To run it there: cc -std=c99 *.c selftest/selftest.c -lm && ./a.out")
    for name in done.kept:
        complain(f"kept your edits to {name}")
    for name in done.outdated:
        complain(f"{name} is from another version of pyshm, and will not compile until you export it again")
    return Exit.FINE
