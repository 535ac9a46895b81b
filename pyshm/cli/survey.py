"""`pyshm survey`: which of a fleet's bridges need a look."""

import argparse
import math
from pathlib import Path

import pyshm
from pyshm.cli import common
from pyshm.cli.common import Exit, complain, noting_failure
from pyshm.files import require_distinct
from pyshm.surveys.news import headline
from pyshm.surveys.notify import notify
from pyshm.surveys.result import Medium, Survey, SurveyedBridge
from pyshm.surveys.survey import FALSE_ALARM, MAX_AGE, survey
from pyshm.surveys.tables import table_files, write_table

_OPTIONS = "since as_of events max_age bridges weather baseline_until false_alarm jobs scheduler"
_WIDEST_NAME = 40
_MOST_TOLD = 10  # of the bridges that lapsed


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 3 if any bridge has changed, or else 4 if any is inconclusive; 1 an error."
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="folders from cut or from loggers, and monitors")
    add("--since", metavar="DATE", help="the first day of what is new (default: after the last list)")
    add("--baseline-until", metavar="DATE", help="the bridges are known to be sound up to this day")
    add("--bridges", metavar="FILE", help="the map, to list the bridges that nobody crossed")
    rate = "for one bridge in a year (default: %(default)g)"
    add("--false-alarm", type=float, default=FALSE_ALARM, metavar="RATE", help=rate)
    table = "also write the list and its weekly series, as .csv or .geojson"
    add("--table", type=_table, action="append", default=[], metavar="FILE", help=table)
    common.add_watching_options(parser, MAX_AGE)
    common.add_weather_option(parser)
    common.add_batch_options(parser)
    common.add_json_option(parser)
    common.add_report_options(parser)


def _table(text: str) -> Path:
    try:
        return common.writable(table_files(text)[0])
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def run(args: argparse.Namespace) -> int:
    tables = [file for table in args.table for file in table_files(table)]
    require_distinct([args.report, *tables], [*args.data, args.events, args.bridges, args.weather])
    medium: Medium = "files" if args.report or tables else "screen"
    result = survey(args.data, medium=medium, **common.given(args, *_OPTIONS.split()))
    complain(*common.summarise(result.refused))
    problems: list[str] = []
    with noting_failure("the list was not printed in full", problems):
        if args.json:
            for line in result:
                common.print_json(line.summary())
        else:
            _print(result)
    for table in args.table:
        with noting_failure("a table was not written", problems):
            write_table(table, result)
    if args.report:
        with noting_failure("the report was not written", problems):
            pyshm.reports.report_survey(args.report, result, args.title)
    title = args.title or "Bridge survey"
    problems += notify(args.notify, title, result.entered, result.silent, result.deliveries, result.before)
    status = Exit.of((line.status for line in result), bool(result.refused or problems))
    if not (problems or args.since):
        with noting_failure("the next list may repeat this one's news", problems):
            result.mark_delivered(medium)
    complain(*problems)
    return status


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
    for cause in common.summarise(result.uncut):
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
