"""`pyshm survey`: which of a fleet's bridges need a look."""

import argparse
import math
from functools import partial
from pathlib import Path

from pyshm.cli.common import (
    Exit,
    add_batch_options,
    add_json_option,
    add_notify_option,
    add_report_options,
    attempt,
    complain,
    print_json,
    summarise,
)
from pyshm.files import require_distinct
from pyshm.surveys.news import headline
from pyshm.surveys.notify import notify
from pyshm.surveys.result import Medium, Survey, SurveyedBridge
from pyshm.surveys.survey import FALSE_ALARM, MAX_AGE, survey
from pyshm.surveys.tables import table_files, write_table

_WIDEST_NAME = 40
_MOST_TOLD = 10  # of the bridges that lapsed


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 3 if any bridge has changed, or else 4 if any is inconclusive; 1 an error."
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="folders from cut or from loggers, and monitors"
    )
    parser.add_argument("--as-of", metavar="DATE", help="use nothing later than this day (default: today)")
    parser.add_argument(
        "--since", metavar="DATE", help="the first day of what is new (default: after the last list)"
    )
    parser.add_argument(
        "--events", metavar="FILE", help="inspections, repairs and resurfacings (default: events.csv in DATA)"
    )
    parser.add_argument(
        "--baseline-until", metavar="DATE", help="the bridges are known to be sound up to this day"
    )
    parser.add_argument(
        "--max-age",
        type=float,
        default=MAX_AGE,
        metavar="DAYS",
        help=f"unchanged lapses after this (default: {MAX_AGE:g})",
    )
    parser.add_argument("--bridges", metavar="FILE", help="the map, to list the bridges that nobody crossed")
    parser.add_argument("--weather", metavar="FILE", help="a weather station's times and temperatures")
    parser.add_argument(
        "--false-alarm",
        type=float,
        default=FALSE_ALARM,
        metavar="RATE",
        help=f"for one bridge in a year (default: {FALSE_ALARM})",
    )
    add_batch_options(parser)
    add_json_option(parser)
    add_report_options(parser)
    parser.add_argument(
        "--table",
        type=_table,
        action="append",
        default=[],
        metavar="FILE",
        help="also write the list and its weekly series, as .csv or .geojson",
    )
    add_notify_option(parser)


def _table(text: str) -> Path:
    try:
        path = table_files(text)[0]
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    if not path.parent.is_dir() or path.is_dir():
        raise argparse.ArgumentTypeError(f"cannot write {text}; name a file in a folder that exists")
    return path


def run(args: argparse.Namespace) -> int:
    tables = [file for table in args.table for file in table_files(table)]
    require_distinct([args.report, *tables], [*args.data, args.events, args.bridges, args.weather])
    medium: Medium = "files" if args.report or tables else "screen"
    result = survey(
        args.data,
        args.since,
        as_of=args.as_of,
        events=args.events,
        max_age=args.max_age,
        bridges=args.bridges,
        weather=args.weather,
        baseline_until=args.baseline_until,
        false_alarm=args.false_alarm,
        jobs=args.jobs,
        scheduler=args.scheduler,
        medium=medium,
    )
    for cause in summarise(result.refused):
        complain(cause)
    printing = partial(_print_json if args.json else _print, result)
    problems = attempt("the list was not printed in full", printing)
    for table in args.table:
        problems += attempt("a table was not written", partial(write_table, table, result))
    if args.report:
        problems += attempt("the report was not written", partial(_report, args, result))
    title = args.title or "Bridge survey"
    problems += notify(args.notify, title, result.entered, result.silent, result.deliveries, result.before)
    if not (problems or args.since):
        for problem in attempt(
            "the next list may repeat this one's news", partial(result.mark_delivered, medium)
        ):
            complain(problem)
    for problem in problems:
        complain(problem)
    return Exit.of((line.status for line in result), bool(result.refused or problems))


def _report(args: argparse.Namespace, result: Survey) -> None:
    from pyshm.reports.survey import report_survey

    report_survey(args.report, result, args.title)


def _print_json(result: Survey) -> None:
    for line in result:
        print_json(line.summary())


def _print(result: Survey) -> None:
    news = result.news
    print(f"{headline(news)} since {result.since}.")
    lapsed = [one for one in news if one.kind == "lapsed"]
    told = [one for one in news if one.kind != "lapsed" or one in lapsed[:_MOST_TOLD]]
    for one in told:
        print(f"  {one.kind}: {one.name}. {one.reason}")
    if len(told) < len(news):
        print(f"  and {len(news) - len(told):,} more that lapsed")
    counts = ", ".join(f"{heading} {count:,}" for heading, count in result.counts.items())
    print(f"As of {result.as_of}: {counts}.")

    lines, explained = [x for x in result if x.heading != "not watched"], {one.key for one in told}
    width = min(max([len("bridge"), *(len(line.bridge) for line in lines)]), _WIDEST_NAME)
    layout = f"{{:{width}}}  {{:18}}  {{:12}}  {{:12}}  {{:>9}}  {{:>14}}  {{:>11}}  {{:10}}  {{}}"
    names = "bridge", "status", "supports", "spans", "frequency", "shift", "passes", "last seen", "action"
    print("\n" + layout.format(*names))
    for line in lines:
        print(layout.format(line.bridge, line.status + " (new)" * line.new, *_cells(line)).rstrip())
        if line.heading in ("changed", "needs attention") and line.key not in explained:
            print(f"  {line.reason}")
    for silence in result.silent:
        if silence.name in result.before.silent:
            print(f"Still silent: {silence.name}. {silence.reason}")
    for cause in summarise(result.uncut):
        print(f"Not cut: {cause}")


def _cells(line: SurveyedBridge) -> tuple[str, ...]:
    error = line.comparison.shift_error if line.comparison else math.nan
    return (
        line.supports,
        line.spans,
        f"{line.frequency:.2f} Hz" if math.isfinite(line.frequency) else "-",
        f"{line.shift:+.1%} ± {error:.1%}" if math.isfinite(line.shift) else "-",
        "{} + {}".format(*line.passes),
        line.last_seen or "never",
        line.action * (line.action != "none") + f" ({line.passes_needed})" * bool(line.passes_needed),
    )
