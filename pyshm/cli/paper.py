"""`pyshm baseline --recipe paper`, and `pyshm monitor` with the model that it writes."""

import argparse
from itertools import compress
from typing import Any

import numpy as np

import pyshm
from pyshm.cli import common
from pyshm.monitoring.paper.running import NO_VERDICT, PaperRun, learn_paper, run_paper
from pyshm.record import Flags

_UNUSED_IN_BASELINE = ("modes", "band", "stream", "extend", "inspected", "report")


def learn(args: argparse.Namespace, options: dict[str, Any]) -> int:
    if given := [name for name in _UNUSED_IN_BASELINE if getattr(args, name)]:
        raise ValueError(f"the paper's recipe has no use for --{given[0]}; leave it out")
    result = learn_paper(args.data, args.output, **options)
    common.name_left_out(result.left_out)
    if args.json:
        common.print_json(
            {
                "model": result.path,
                "kind": "paper",
                "used": len(result.names),
                "names": result.names,
                "converged": result.chain.converged_,
                "left_out": result.left_out,
            }
        )
    else:
        print(f"kept the {len(result.names)} coldest and warmest records; {len(result.left_out)} left out")
        _print_convergence(result.chain.converged_)
        print(f"wrote {result.path}, for study: {NO_VERDICT}")
    return common.Exit.FINE


def run(args: argparse.Namespace) -> int:
    if args.data is None or args.reset or args.state or args.notify or args.as_of:
        raise ValueError("the paper's chain keeps no state; give it all the records as DATA")
    options = common.given(args, "spans", "sensors", "jobs", "scheduler")
    result = run_paper(args.model, args.data, **options, **common.reading_options(args))
    common.name_left_out(result.left_out)
    (_print_json if args.json else _print_text)(result)
    if args.report:
        pyshm.reports.report_paper(args.report, result, args.title, args.data)
    return common.Exit.INCONCLUSIVE


def _print_json(result: PaperRun) -> None:
    shares = result.detecting_share
    for row, (name, time) in enumerate(zip(result.names, result.times, strict=True)):
        indices = {key: getattr(result, key)[row].T for key in ("dc", "cb", "di")}
        flags = {"detections": shares[row], "converged": result.converged[row], "alarm": False}
        common.print_json({"name": name, "time": time, **indices, **flags})
    common.print_json(
        {
            "status": "inconclusive",
            "reason": NO_VERDICT,
            "channels": result.channels,
            "kept": result.kept,
            "left_out": result.left_out,
            "location": result.location and vars(result.location),
        }
    )


def _print_text(result: PaperRun) -> None:
    """For each record and sensor, the window with the highest DI."""
    shares = result.detecting_share
    for row, name in enumerate(result.names):
        print(f"{name}:" + " too early for a DI" * (row == 0))
        for sensor, channel in compress(enumerate(result.channels if row else ()), result.kept):
            dc, cb, di = (index[row, :, sensor] for index in (result.dc, result.cb, result.di))
            at = np.nan_to_num(di, nan=-np.inf).argmax()
            unsettled = "" if result.converged[row, sensor] else "; VMD has not converged"
            print(
                f"  {channel}: DC {dc[at]:.3f}, CB {cb[at]:.3f}, DI {di[at]:+.3f}, "
                f"positive in {shares[row, sensor]:.0%} of the starts{unsettled}"
            )
    if discarded := list(compress(result.channels, ~result.kept)):
        print(f"discarded, at the node of a mode: {', '.join(discarded)}")
    _print_convergence(result.converged)
    if place := result.location:
        found = f"the starts agree best ({place.scores.max():.0%}) at the sensor at {place.position:g} m"
        print(f"location: {found if place.scores.any() else 'no sensor has a positive DI'}")
    print(f"inconclusive: {NO_VERDICT}")


def _print_convergence(converged: Flags) -> None:
    if stopped := (~converged).sum():
        print(f"VMD has not converged in {stopped} of {converged.size} signals, as usual with noise")
