"""pyshm cut DRIVE... --bridges FILE -o DIR"""

import argparse
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pyshm.archive import describe
from pyshm.cli.common import Exit, add_json_option, add_reading_options, complain, print_json, reading_options
from pyshm.dataset.days import as_moment
from pyshm.dataset.ledger import LEDGER
from pyshm.drives.arrivals import is_inbox
from pyshm.drives.cutter import CutCrossing
from pyshm.drives.cutting import cut, describe_crossing
from pyshm.drives.inbox import cut_inbox

_YEARS = range(1971, 2200)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "drives",
        nargs="+",
        metavar="DRIVE",
        help="a recording, a phone app's folder or zip, or a folder of drives",
    )
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to add crossings to")
    parser.add_argument("--bridges", metavar="FILE", help="GeoJSON, an OpenStreetMap export or an inventory")
    add_track_options(parser)
    parser.add_argument(
        "--markers", metavar="FILE", help="a table of start and end times, in place of a track"
    )
    parser.add_argument("--wheelbase", type=float, metavar="M", help="distance between the axles")
    parser.add_argument("--label", default="", help="the bridges' state on this drive, for train")
    parser.add_argument("--vehicle", default="", metavar="NAME", help="which vehicle made this drive")
    parser.add_argument("--jobs", type=int, metavar="N", help="processes for an inbox (default: all cores)")
    add_reading_options(parser)
    add_json_option(parser)


def add_track_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--track",
        "--gps",
        metavar="FILE",
        help="GPX, KML, NMEA or a table of positions (default: the drive's own)",
    )
    parser.add_argument(
        "--start",
        type=_moment,
        metavar="TIME",
        help="when the first sample was taken, as 2026-05-04T11:00:00+02:00",
    )


def run(args: argparse.Namespace) -> int:
    if len(args.drives) > 1 and (args.track or args.markers or args.start):
        raise ValueError("--track, --markers and --start belong to one drive; cut each by itself")
    alone = args.track or args.markers or args.start
    inboxes = [] if alone else [drive for drive in args.drives if is_inbox(Path(drive))]
    statuses = [_cut_inboxes(inboxes, args)] if inboxes else []
    for drive in args.drives:
        try:
            statuses += [] if drive in inboxes else [_cut_one(drive, args)]
        except (ValueError, FileNotFoundError) as error:
            if len(args.drives) == 1:
                raise
            complain(f"{drive}: {describe(error).removeprefix(f'{drive}: ')}")
            statuses.append(Exit.ERROR)
    return max(statuses)


def _cut_inboxes(inboxes: list[str], args: argparse.Namespace) -> Exit:
    if not args.bridges:
        raise ValueError("give --bridges, the map on which to find the drives' crossings")
    options = {name: getattr(args, name) for name in ("bridges", "wheelbase", "label", "vehicle", "jobs")}
    counts: Counter[str] = Counter()
    for drive, new, crossings, files in cut_inbox(inboxes, args.output, **options, **reading_options(args)):
        if drive.refusal:
            counts["refused" if new else "still"] += 1
            if new:
                complain(f"{drive.name}: {drive.refusal}")
            continue
        saved = sum(file is not None for file in files)
        counts.update({"new" if new else "old": 1, "saved": saved, "crossings": len(files)})
        if args.json:
            for crossing, file in zip(crossings, files, strict=True):
                print_json(_fields(crossing, file) | {"drive": drive.name, "vehicle": drive.vehicle})
        elif new:
            outcome = f"{saved} of {len(files)} crossings saved" if files else "no new crossing"
            print(f"{drive.name}  {drive.vehicle}  {outcome}")
    if counts["still"]:
        complain(f"{counts['still']:,} drive(s) are refused as before; {Path(args.output, LEDGER)} says why")
    if not args.json:
        print(
            "{new:,} drive(s) cut, {old:,} cut before, {refused:,} refused; "
            "{saved:,} of {crossings:,} crossings saved".format_map(counts)
        )
    return Exit.ERROR if counts["refused"] else Exit.FINE


def _fields(crossing: CutCrossing, file: Path | None) -> dict[str, Any]:
    return {**describe_crossing(crossing), "start": crossing.start, "end": crossing.end, "file": file}


def _cut_one(drive: str, args: argparse.Namespace) -> Exit:
    result = cut(
        drive,
        args.output,
        bridges=args.bridges,
        track=args.track,
        markers=args.markers,
        start=args.start,
        wheelbase=args.wheelbase,
        label=args.label,
        vehicle=args.vehicle,
        **reading_options(args),
    )
    width = max(len(crossing.bridge) for crossing in result.crossings)
    for crossing, file in zip(result.crossings, result.files, strict=True):
        if args.json:
            print_json(_fields(crossing, file))
            continue
        speed = f"{crossing.speed:4.1f} m/s, " if crossing.speed else ""
        outcome = f"{speed}ends from {crossing.ends}" if file else f"rejected: {crossing.reason}"
        print(f"{crossing.start:7.1f} s  {crossing.bridge:{width}}  {crossing.direction:7}  {outcome}")
    saved = sum(file is not None for file in result.files)
    if not args.json:
        print(
            f"{saved} of {len(result.files)} crossings saved"
            + f", and listed in {result.listing}" * (saved > 0)
        )
    return Exit.FINE if saved else Exit.ERROR


def _moment(text: str) -> datetime:
    with suppress(ValueError):
        if (moment := as_moment(text)).year in _YEARS:
            return moment
    raise argparse.ArgumentTypeError(f"{text!r} is not a date and time such as 2026-05-04T11:00:00+02:00")
