"""pyshm monitor MODEL DATA"""

import argparse
from contextlib import suppress
from pathlib import Path

import pyshm
from pyshm.archive import describe
from pyshm.cli import common
from pyshm.cli.common import Exit, complain, noting_failure
from pyshm.files import require_distinct
from pyshm.model.container import ModelKind
from pyshm.model.storage import load_file
from pyshm.monitoring.state_file import Reading, default_state_path, holds_alarm
from pyshm.monitoring.verdict import MAX_AGE
from pyshm.monitoring.watching import MonitorRun, watch

_OPTIONS = "state reset spans sensors jobs scheduler weather max_age as_of events bridge"
_UNPRINTED = ("shapes", "recorded", "conditions", "measured")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model from pyshm baseline")
    data = "a record, a folder or listing of records, or a table of frequencies; omit it to see the state"
    add("data", nargs="?", metavar="DATA", help=data)
    add("--state", metavar="FILE", help="where the evidence is kept (default: MODEL.state)")
    add("--reset", action="store_true", help="first clear the evidence and the alarm")
    add("--spans", type=common.numbers, metavar="M,M", help="span lengths, to locate damage")
    places = "each channel's distance from the first support; nan for one that is not vertical"
    add("--sensors", type=common.numbers, metavar="M,M", help=places)
    add("--bridge", metavar="NAME", help="this bridge, in an events file that names several")
    common.add_watching_options(parser, MAX_AGE)
    common.add_weather_option(parser)
    common.add_reading_options(parser)
    common.add_batch_options(parser)
    common.add_json_option(parser)
    common.add_report_options(parser, check_folder=False)  # a folder that has gone must not hide an alarm


def run(args: argparse.Namespace) -> int:
    """No failure hides an alarm that is on, except from someone who asked to reset it."""
    state = args.state or default_state_path(args.model)
    try:
        if load_file(args.model).kind == ModelKind.PAPER:
            from pyshm.cli import paper

            return paper.run(args)
        require_distinct([args.report], [args.model, state, args.data, args.weather, args.events])
        options = common.given(args, *_OPTIONS.split()) | common.reading_options(args)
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
    common.name_left_out(result.left_out)
    problems: list[str] = []
    with noting_failure("the verdict was not printed", problems):
        if args.json:
            _print_json(result)
        elif only_reset:
            print(f"cleared the evidence and the alarm in {result.state_path}")
        else:
            _print_text(result)
    if args.report:
        with noting_failure("the report was not written", problems):
            pyshm.reports.report_monitoring(args.report, result, args.title, args.data or "")
    if args.notify:
        from pyshm.surveys.sensors import notify_of_monitor

        name = args.title or args.bridge or Path(args.model).stem
        problems += notify_of_monitor(args.notify, name, result, args.as_of)
    complain(*problems)
    return Exit.of([] if only_reset else [result.status], failed or bool(problems))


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
            "left_out": result.left_out,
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
    marks = ", flagged" * reading.flagged + ", ALARM" * reading.alarm
    return f"{verdict}{marks}; {reading.fault}" if reading.fault else verdict + marks
