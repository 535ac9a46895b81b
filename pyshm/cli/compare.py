"""`pyshm compare`: whether the bridge has changed between two sets of vehicle passes."""

import argparse
from collections import Counter
from math import isfinite

import pyshm
from pyshm.archive import Failure
from pyshm.cli import common
from pyshm.cli.common import Exit, complain, noting_failure
from pyshm.comparison.files import compare_files
from pyshm.comparison.result import Comparison, Usage
from pyshm.modal.layout import SpanLayout
from pyshm.readers.weather import read_weather

_BANDS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 unchanged, 3 changed, 4 inconclusive, 1 an error or unchanged with a file refused."
    )
    add = parser.add_argument
    add("baseline", metavar="BASELINE", help="a folder or CSV listing of earlier passes")
    add("recent", metavar="RECENT", help="a folder or CSV listing of recent passes")
    add("--bridge", metavar="NAME", help="only this bridge (default: each that RECENT lists)")
    ignored = "a column that is no condition; may be repeated"
    add("--ignore", action="append", default=[], metavar="COLUMN", help=ignored)
    add("--deck-only", action="store_true", help="do not use the road either side of the deck")
    add("--spans", type=spans, metavar="M,M", help="span lengths in the forward direction, or their count")
    add("--continuous", action=argparse.BooleanOptionalAction, help="whether the deck runs on over its piers")
    add("--false-alarm", type=float, default=0.01, metavar="RATE", help="default: %(default)g")
    common.add_weather_option(parser)
    common.add_reading_options(parser)
    common.add_batch_options(parser)
    common.add_json_option(parser)
    common.add_report_options(parser)


def spans(text: str) -> tuple[float, ...] | int:
    return int(text) if text.isdecimal() else common.numbers(text)


def run(args: argparse.Namespace) -> int:
    outcomes = compare_files(
        args.baseline,
        args.recent,
        bridge=args.bridge,
        ignore=args.ignore,
        false_alarm=args.false_alarm,
        reading=common.reading_options(args),
        weather=read_weather(args.weather) if args.weather else None,
        deck_only=args.deck_only,
        layout=SpanLayout.of(args.spans, args.continuous),
        jobs=args.jobs,
        scheduler=args.scheduler,
    )
    results = {bridge: outcome for bridge, outcome in outcomes.items() if not isinstance(outcome, Failure)}
    problems = [_title(bridge) + x.message for bridge, x in outcomes.items() if isinstance(x, Failure)]
    for result in results.values():
        problems += [str(item) for item in result.baseline.left_out + result.recent.left_out if item.refused]
    with noting_failure("the verdict was not printed", problems):
        for bridge, result in results.items():
            if args.json:
                common.print_json({"bridge": bridge or None, **result.summary()})
            else:
                _print(_title(bridge), result)
    if args.report:
        with noting_failure("the report was not written", problems):
            pyshm.reports.report_comparison(args.report, outcomes, args.title, args.baseline, args.recent)
    complain(*problems)
    return Exit.of((result.status for result in results.values()), bool(problems))


def _title(bridge: str) -> str:
    return f"{bridge}: " if bridge else ""


def _print(title: str, result: Comparison) -> None:
    print(f"{title}{result.status}" + (f" as of {result.as_of}" if result.as_of else ""))
    print(f"  {result.reason}")
    for part in result.parts:
        level = f", {round(part.change):+} ± {max(part.error, 1):.0f} mm" if isfinite(part.change) else ""
        mode = f", {part.frequency:.3g} Hz {part.shift:+.1%} ± {part.shift_error:.1%}" * isfinite(part.shift)
        found = f" ({part.smallest_change:.0f} mm would be found)" * isfinite(part.smallest_change)
        print(f"    {part.name}: {part.status}{level}{found}{mode}")
    _print_usage("baseline", result.baseline)
    _print_usage("recent", result.recent)
    print(f"  allowed for: {', '.join(['sensor gain', *result.conditions])}")
    bands = result.changed_bands
    for band in bands[:_BANDS_SHOWN]:
        print(f"  {band.low:.4g} to {band.high:.4g} Hz: {band.change_db:+.1f} dB ({band.signal})")
    if len(bands) > _BANDS_SHOWN:
        print(f"  and {len(bands) - _BANDS_SHOWN} more; --json lists them all")


def _print_usage(title: str, usage: Usage) -> None:
    days = "days unknown" if usage.days is None else f"on {usage.days} day(s)"
    days += f", {usage.period}" if usage.period else ""
    print(f"  {title}: {len(usage.used)} passes used, {days}")
    causes = Counter("the file was refused" if item.refused else item.reason for item in usage.left_out)
    for cause, count in causes.items():
        print(f"    {count} left out: {cause}")
