"""pyshm modes DATA"""

import argparse

import pyshm
from pyshm.cli import common
from pyshm.files import require_distinct
from pyshm.monitoring.identifying import ModesRun, find_modes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if there is a mode, 4 if there is none, 1 for an error."
    add = parser.add_argument
    add("data", metavar="DATA", help="a record, or a folder or listing of records, from fixed sensors")
    common.add_selection_options(parser)
    common.add_reading_options(parser)
    common.add_json_option(parser)
    common.add_report_options(parser)


def run(args: argparse.Namespace) -> int:
    require_distinct([args.report], [args.data])
    options = args.band, args.window, not args.separate, args.since, args.until
    result = find_modes(args.data, *options, **common.reading_options(args))
    if result.spoiled:
        common.complain(f"left out {result.spoiled} record(s) with a faulty sensor or other channels")
    if args.json:
        about = {"tones": result.tones, "channels": result.sample[0].channels, "records": len(result.sample)}
        common.print_json(vars(result.modes) | about)
    else:
        _print(result)
    if args.report:
        pyshm.reports.report_modes(args.report, result, args.title, args.data)
    return common.Exit.FINE if len(result.modes) else common.Exit.INCONCLUSIVE


def _print(result: ModesRun) -> None:
    modes, first = result.modes, result.sample[0]
    print(f"from {len(result.sample)} record(s) at {first.fs:g} Hz; channels: {', '.join(first.channels)}")
    heading = "mode  frequency (Hz)    error  damping  quality  shape"
    print(heading if len(modes) else f"no mode: {modes.reason}")
    rows = zip(modes.frequencies, modes.uncertainty, modes.damping, modes.quality, modes.shapes, strict=True)
    for number, (frequency, error, damping, quality, shape) in enumerate(rows, 1):
        values = " ".join(f"{value:+.2f}" for value in shape)
        print(f"{number:4}  {frequency:14.3f}  {error:7.3f}  {damping:7.1%}  {quality:7.2f}  {values}")
    if len(result.tones):
        print(f"tones, as from a machine: {', '.join(f'{tone:.4g}' for tone in result.tones)} Hz")
