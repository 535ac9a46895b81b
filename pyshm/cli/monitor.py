"""pyshm monitor MODEL DATA"""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path

from pyshm.archive import describe
from pyshm.cli import common
from pyshm.cli.common import Exit, add_report_options, attempt, complain
from pyshm.files import require_distinct
from pyshm.model.container import ModelKind
from pyshm.model.storage import load_file
from pyshm.monitoring.state_file import Reading, default_state_path, holds_alarm
from pyshm.monitoring.verdict import MAX_AGE
from pyshm.monitoring.watching import MonitorRun, watch

_OPTIONS = "state reset spans sensors jobs scheduler weather max_age as_of events bridge"
_UNPRINTED = ("shapes", "recorded", "conditions", "measured")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model from pyshm baseline")
    parser.add_argument(
        "data",
        nargs="?",
        metavar="DATA",
        help="a record, a folder or listing of records, or a table of frequencies; omit it to see the state",
    )
    parser.add_argument("--state", metavar="FILE", help="where the evidence is kept (default: MODEL.state)")
    parser.add_argument("--reset", action="store_true", help="first clear the evidence and the alarm")
    parser.add_argument("--spans", type=common.numbers, metavar="M,M", help="span lengths, to locate damage")
    parser.add_argument(
        "--sensors",
        type=common.numbers,
        metavar="M,M",
        help="each channel's distance from the first support; nan for one that is not vertical",
    )
    parser.add_argument(
        "--weather", metavar="FILE", help="a table of temperatures, for records that have none"
    )
    parser.add_argument(
        "--max-age",
        type=float,
        metavar="DAYS",
        help=f"unchanged lapses when the newest record is older (default: {MAX_AGE:g})",
    )
    parser.add_argument("--as-of", metavar="DATE", help="use nothing later than this day (default: today)")
    parser.add_argument(
        "--events", metavar="FILE", help="inspections, repairs and resurfacings (default: events.csv in DATA)"
    )
    parser.add_argument("--bridge", metavar="NAME", help="this bridge, in an events file that names several")
    common.add_reading_options(parser)
    common.add_batch_options(parser)
    common.add_json_option(parser)
    common.add_notify_option(parser)
    add_report_options(parser, check_folder=False)  # a folder that has gone must not hide an alarm


def run(args: argparse.Namespace) -> int:
    """No failure hides an alarm that is on, except from someone who asked to reset it."""
    state = args.state or default_state_path(args.model)
    try:
        if load_file(args.model).kind == ModelKind.PAPER:
            from pyshm.cli import paper

            return paper.run(args)
        require_distinct([args.report], [args.model, state, args.data, args.weather, args.events])
        options = {name: getattr(args, name) for name in _OPTIONS.split()} | common.reading_options(args)
        result = watch(args.model, args.data, **options)
        return _show(args, result, bool(result.left_out))
    except Exception as error:
        if args.reset or not holds_alarm(state):
            raise
        complain(f"{describe(error)}; the alarm in {state} is on")
        with suppress(Exception):
            require_distinct([args.report], [args.model, state, args.data, args.weather, args.events])
            _show(args, watch(args.model, None, args.state), True)
        return Exit.CHANGED


def _show(args: argparse.Namespace, result: MonitorRun, failed: bool) -> Exit:
    only_reset = args.reset and args.data is None
    for item in result.left_out:
        complain(f"left out {item}")
    show = _print_json if args.json else _print_reset if only_reset else _print_text
    problems = attempt("the verdict was not printed", partial(show, result))
    if args.report:
        problems += attempt("the report was not written", partial(_report, args, result))
    if args.notify:
        from pyshm.surveys.sensors import notify_of_monitor

        name = args.title or args.bridge or Path(args.model).stem
        problems += notify_of_monitor(args.notify, name, result, args.as_of)
    for problem in problems:
        complain(problem)
    return Exit.of([] if only_reset else [result.status], failed or bool(problems))


def _report(args: argparse.Namespace, result: MonitorRun) -> None:
    from pyshm.reports import report_monitoring

    report_monitoring(args.report, result, args.title, args.data or "")


def _print_reset(result: MonitorRun) -> None:
    print(f"cleared the evidence and the alarm in {result.state_path}")


def _print_json(result: MonitorRun) -> None:
    for reading in result.readings:
        fields = {name: value for name, value in vars(reading).items() if name not in _UNPRINTED}
        common.print_json(fields | {"mac": result.model.mac(reading.shapes)})
    common.print_json(
        {
            "status": result.status,
            "reason": result.reason,
            "as_of": result.as_of,
            "smallest_change": result.smallest_change,
            "even_change": result.even_change,
            "direction": result.direction,
            "faults": result.faults,
            "new": len(result.readings),
            "repeats": result.repeats,
            "left_out": [{"name": item.name, "reason": item.reason} for item in result.left_out],
            "location": result.location and vars(result.location),
        }
    )


def _print_text(result: MonitorRun) -> None:
    for reading in result.readings:
        print(f"{reading.name}: {_verdict(reading)}")
    judged = sum(reading.judged for reading in result.readings)
    flagged = sum(reading.flagged for reading in result.readings)
    print(
        f"{len(result.readings)} new ({judged} judged, {flagged} flagged), {result.repeats} already counted, "
        f"{len(result.left_out)} left out; evidence in {result.state_path}"
    )
    print(f"{result.status}: {result.reason}")
    if result.location:
        print(f"location: {result.location.reason}")


def _verdict(reading: Reading) -> str:
    verdict = f"p = {reading.p_value:.2g}" if reading.judged else f"not judged: {reading.reason}"
    return (
        verdict
        + ", flagged" * reading.flagged
        + ", ALARM" * reading.alarm
        + f"; {reading.fault}" * bool(reading.fault)
    )
