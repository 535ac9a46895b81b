"""pyshm baseline DATA -o MODEL"""

import argparse
import math

import pyshm
from pyshm._native.history import RULED_OUT
from pyshm.cli import common
from pyshm.files import require_distinct
from pyshm.monitoring.learning import BaselineRun, learn_baseline


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a folder or listing of records, or a table of frequencies")
    add("-o", "--output", required=True, metavar="MODEL", help="the .shm file to write")
    add("--modes", type=common.numbers, metavar="HZ,HZ", help="follow just these modes")
    add("--stream", action="store_true", help="use no free decays, so that firmware need not hold a record")
    add("--extend", metavar="MODEL", help="add DATA to this model's baseline")
    add("--inspected", action="store_true", help="extend even with records that the model cannot vouch for")
    add("--recipe", choices=("default", "paper"), default="default", help="paper: the published chain")
    common.add_selection_options(parser)
    common.add_weather_option(parser)
    common.add_reading_options(parser)
    common.add_batch_options(parser)
    common.add_json_option(parser)
    common.add_report_options(parser)


def run(args: argparse.Namespace) -> int:
    require_distinct([args.output, args.report], [args.data, args.weather])
    options = common.given(args, "jobs", "scheduler", "window", "weather", "since", "until")
    options |= {"join": not args.separate, **common.reading_options(args)}
    if args.recipe == "paper":
        from pyshm.cli import paper

        return paper.learn(args, options)
    options |= common.given(args, "modes", "band", "stream", "extend", "inspected")
    result = learn_baseline(args.data, args.output, **options)
    common.name_left_out(result.left_out)
    if not result.model.smallest_change <= RULED_OUT:
        common.complain(
            f"this baseline cannot rule out a fall of {RULED_OUT:.0%}, so the monitor will never say "
            '"unchanged"; give it more records, longer ones, or temperatures'
        )
    if args.json:
        _print_json(result)
    else:
        _print_summary(result)
    if args.report:
        pyshm.reports.report_baseline(args.report, result, args.title, args.data)
    return common.Exit.FINE


def _print_json(result: BaselineRun) -> None:
    common.print_json(
        {
            "model": result.path,
            "used": len(result.names),
            "earlier": result.earlier,
            "left_out": result.left_out,
            **vars(result.layout),
            "unfollowed": [{"frequency": hertz, "reason": why} for hertz, why in result.unfollowed.items()],
            "unused_conditions": [x for x in result.conditions if x not in result.model.notes.conditions],
            **result.model.describe(),
        }
    )


def _print_summary(result: BaselineRun) -> None:
    model = result.model
    kind = f"records at {model.sensor.fs:g} Hz" if model.sensor else "rows"
    earlier = f", {result.earlier} of them from the extended model" if result.earlier else ""
    print(f"learned from {len(result.names)} {kind}{earlier}; {len(result.left_out)} left out")
    if result.layout.nodes:
        print(f"joined by time: {', '.join(result.layout.nodes)}")
    if result.layout.window:
        print(f"cut into windows of {result.layout.window:g} s, as new files will be")
    print(f"modes: {', '.join(f'{frequency:.4g}' for frequency in model.frequencies)} Hz")
    for reason in dict.fromkeys(result.unfollowed.values()):
        listed = ", ".join(f"{hertz:.4g}" for hertz, why in result.unfollowed.items() if why == reason)
        print(f"not followed: {listed} Hz ({reason})")
    if math.isfinite(model.smallest_change):
        print(f"smallest fall in frequency that it can confirm: {model.smallest_change:.2%}")
    if limits := model.describe()["temperature_range"]:
        print(f"temperatures: used; the model covers {round(limits[0])} to {round(limits[1])} C")
    else:
        print("temperatures: not used, so a slow, even loss of stiffness looks like warm weather")
    for name in result.conditions:
        print(f"{name}: {'allowed for' if name in model.notes.conditions else 'no effect on the modes'}")
    if not any(result.times):
        print("times: none; with them, the monitor can tell a bad afternoon from a lasting change")
    print(f"wrote {result.path}")
