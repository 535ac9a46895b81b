"""`pyshm survey` on a simulated year, the first time and in each later week, beside release 0.2.0.

python -m tools.bench.survey FOLDER [--against PATH] [--bridges 16] [--weeks 12]

A phone in a van crosses each bridge 21 times a week, in both directions. Four bridges are simulated into
FOLDER once, and further ones list the same files under other names. The map gives the spans of half of them.
The other checkout must be built in place. Times are of the processor, for the whole command. Needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import date, timedelta
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyshm.comparison.reading import deck_of
from pyshm.files import LISTING
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.listing import iso_time, write_listing
from pyshm.simulate import field
from tools.bench.commands import ROOT
from tools.bench.timing import duration

BRIDGES = field.CREEK, field.STEEL, field.SHORT, field.CONCRETE
YEAR, LATER = 52, 12  # weeks; the later ones hold a search for modes, and the closing of a block
DAYS = 7 * (YEAR + LATER)
_METRES_A_DEGREE = 111_195


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def simulate(folder: Path, bridge: field.RoadBridge) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for seed, (reverse, a_day) in enumerate({False: 2, True: 1}.items()):
        made = field.passes(
            replace(bridge, roughness=field.WORN),
            field.VAN,
            a_day * DAYS,
            seed,
            sensors="imu",
            rumble=field.NOISY,
            a_day=a_day,
            reverse=reverse,
        )
        for crossing, degrees in zip(made.crossings, made.temperatures.tolist(), strict=True):
            assert crossing.record.start
            name, time = f"{folder.name}/{len(rows)}.npz", crossing.record.start + timedelta(minutes=seed)
            write_record(folder.parent / name, deck_of(crossing), crossing=crossing)
            row = {"file": name, "direction": crossing.direction, "speed": crossing.speed}
            rows.append(row | {"time": iso_time(time), "vehicle": "van", "temperature": degrees})
    return rows


def lay_out(source: Path, office: Path, count: int, until: date = date.max) -> None:
    features = []
    for number, bridge in zip(range(count), cycle(BRIDGES)):
        made = source / f"surface-{bridge.surface}"
        if not (listed := made.with_suffix(".json")).exists():
            made.mkdir(parents=True, exist_ok=True)
            listed.write_text(json.dumps(simulate(made, bridge)))
        home, name = office / "fleet" / str(number), f"Bridge {number}"
        home.mkdir(parents=True)
        (home / made.name).symlink_to(made.resolve())
        rows = [row | {"bridge": name} for row in json.loads(listed.read_text()) if row["time"] < str(until)]
        write_listing(home / LISTING, rows)
        spans = {"spans": bridge.spans, "continuous": bridge.continuous} if number // 4 % 2 == 0 else {}
        line = {
            "type": "LineString",
            "coordinates": [[number / 100, 0], [number / 100, bridge.length / _METRES_A_DEGREE]],
        }
        features.append({"type": "Feature", "properties": {"name": name, **spans}, "geometry": line})
    (office / "map.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def cost(checkout: Path, office: Path, *options: object) -> Cost:
    settings = {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(office / "cache")}
    settings |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    words = [
        sys.executable,
        "-m",
        "pyshm",
        "survey",
        "fleet",
        "--bridges",
        "map.geojson",
        "--jobs",
        "1",
        "--json",
    ]
    with subprocess.Popen(
        [*words, *map(str, options)], cwd=office, env=os.environ | settings, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        output, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    assert output, f"{checkout} gave no list"
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, metavar="PATH", help="a checkout of release 0.2.0")
    parser.add_argument("--bridges", type=int, default=16)
    parser.add_argument("--weeks", type=int, default=LATER, choices=range(1, LATER + 1))
    args = parser.parse_args()
    mondays = [(field.FIRST_DAY + timedelta(weeks=YEAR + week)).date() for week in range(1 + args.weeks)]
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(args.folder, office := Path(scratch), args.bridges)
        first, *later = (cost(ROOT, office, "--as-of", day - timedelta(1)) for day in mondays)
        costs = {"the first, after a year": first, "the next week's": later[0]}
        costs[f"the mean of the next {len(later)}"] = Cost(*np.mean(later, axis=0))
        costs["the slowest of them"] = max(later)
        old = None
        if args.against:  # which reads whatever is listed
            lay_out(args.folder, then := office / "then", args.bridges, mondays[0])
            old = cost(args.against.resolve(), then, "--since", mondays[0] - timedelta(7))
        stored = sum(path.stat().st_size for path in (office / "cache").rglob("*") if path.is_file())
    print(f"| survey of {args.bridges} bridges | time | memory | against 0.2.0 |\n" + "| --- " * 4 + "|")
    for name, one in (costs | ({"0.2.0": old} if old else {})).items():
        ratio = f"{old.seconds / one.seconds:.1f}x" if old else ""
        print(f"| {name} | {duration(one.seconds)} | {one.megabytes:.0f} MB | {ratio} |")
    print(f"\nThe cache takes {stored / 1e6 / args.bridges:.1f} MB for each bridge.")


if __name__ == "__main__":
    main()
