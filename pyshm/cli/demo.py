"""`pyshm demo`: a tour of the commands on simulated bridges."""

import argparse
import io
import shlex
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyshm.cli import main
from pyshm.cli.common import Exit, complain
from pyshm.readers.listing import write_listing
from pyshm.simulate import FOOTBRIDGE, field, passes, two_span
from pyshm.simulate.practice import MIDNIGHT, SENSORS, Round, write_practice, write_records
from pyshm.simulate.route import air_temperatures, write_weather

FOLDER = Path("pyshm-demo")

_STATES = {"healthy": 0.0, "cracked": 0.3, "badly-cracked": 0.5}  # the share of stiffness lost
_PASSES_A_DAY = 3
_DRIVING_DAYS, _LAPS, _CRACKS_ON = (0, 3), 5, 250  # of the week; each day; days into the year
_SINKS_ON, _SINKS_BY = 300, 0.012  # days into the year; m
_BASELINE_DAYS, _HEALTHY_DAYS, _CRACKED_DAYS = 365, 60, 15

_FIRST_LINES, _LAST_LINES = 5, 5


class Step(NamedTuple):
    story: str
    command: str  # what follows "pyshm" in a shell
    status: Exit = Exit.FINE  # that the command should end with


def new_folder() -> Path:
    """./pyshm-demo, or a new folder in it, so that nothing is ever overwritten."""
    for run in count(1):
        folder = FOLDER if run == 1 else FOLDER / f"run-{run}"
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def steps(folder: Path) -> Iterator[Step]:
    """Each step's data is simulated just before it is yielded."""
    yield from _on_the_road(folder)
    yield from _on_the_vehicle(folder)
    yield from _on_the_bridge(folder)


def _on_the_road(folder: Path) -> Iterator[Step]:
    def state(name: str, day: int) -> dict[str, Any]:
        if name == "Creek":
            return {"settlement": _SINKS_BY * (day >= _SINKS_ON), "support": 2}
        return {"loss": _STATES["badly-cracked"] * (name == "Mill Lane" and day >= _CRACKS_ON)}

    here, first, rng = folder.as_posix(), MIDNIGHT, np.random.default_rng(0)
    bridges = {"Mill Lane": field.STEEL, "Canal": replace(field.STEEL, surface=5), "Creek": field.CREEK}
    air = air_temperatures(365, rng, 45)
    write_weather(folder / "weather.csv", first, air)
    van = Round(bridges, air, rng)
    van.write_map(folder / "bridges.geojson")
    van.drive(folder / "drives", (day for day in range(365) if day % 7 in _DRIVING_DAYS), _LAPS, state)
    yield Step(
        "For a year, a van with a phone on its dashboard drives a round over two simulated 40 m bridges, "
        "and a quiet one of three short spans. Cut the phone's exports into crossings.",
        f"cut {here}/drives --bridges {here}/bridges.geojson --vehicle van -o {here}/fleet",
    )
    survey = f"survey {here}/fleet --bridges {here}/bridges.geojson --weather {here}/weather.csv --as-of"
    yield Step(
        "First a control: the list in autumn, when nothing has changed but the weather. Short spans cannot "
        "be cleared from a van, but their supports can.",
        f"{survey} {first + timedelta(_CRACKS_ON - 1):%Y-%m-%d} --report {here}/van-control.html "
        '--title "Simulated county, in autumn"',
        status=Exit.INCONCLUSIVE,
    )
    yield Step(
        f"On {first + timedelta(_CRACKS_ON):%Y-%m-%d} the middle tenth of Mill Lane lost "
        f"{_STATES['badly-cracked']:.0%} of its stiffness. On {first + timedelta(_SINKS_ON):%Y-%m-%d} "
        f"a flood lowered the second pier of Creek by {1e3 * _SINKS_BY:.0f} mm. "
        "At the end of the year, the list says both.",
        f"{survey} {first + timedelta(364):%Y-%m-%d} --report {here}/van.html "
        '--title "Simulated county, after a year"',
        status=Exit.CHANGED,
    )


def _on_the_vehicle(folder: Path) -> Iterator[Step]:
    here, seeds = folder.as_posix(), count()

    def drive(name: str, days: range, loss: float, daily: int = _PASSES_A_DAY) -> None:
        records = passes(FOOTBRIDGE, daily * len(days), next(seeds), loss=loss).records
        starts = [field.FIRST_DAY + timedelta(day, hours=hour) for day in days for hour in range(daily)]
        write_records(folder / name, records, FOOTBRIDGE.fs, ("front", "rear"), starts)

    for number, (state, loss) in enumerate(_STATES.items()):
        drive(f"passes/{state}", range(10 * number, 10 * number + 8), loss)
        drive(f"new/{state}", range(40, 41), loss, daily=1)
    yield Step(
        "An inspection cart crosses a simulated footbridge in three states. Learn to tell them apart.",
        f"train {here}/passes -o {here}/footbridge.shm --report {here}/train.html "
        '--title "Simulated footbridge"',
    )
    yield Step(
        "Write the model as C, for firmware.",
        f"export {here}/footbridge.shm -o {here}/firmware --name bridge",
    )
    yield Step(
        "Classify a new pass from each state. Its folder's name is the truth.",
        f"predict {here}/footbridge.shm {here}/new",
    )
    drive("next-month", range(30, 37), 0.0)
    yield Step(
        "Without examples of damage, compare recent passes with healthy ones. First a control: no change.",
        f"compare {here}/passes/healthy {here}/next-month --report {here}/compare-control.html "
        '--title "Simulated footbridge, left as it was"',
    )
    drive("next-year", range(365, 372), _STATES["cracked"])
    yield Step(
        f"Now the middle tenth of the first span has lost {_STATES['cracked']:.0%} of its stiffness.",
        f"compare {here}/passes/healthy {here}/next-year --report {here}/compare.html "
        '--title "Simulated footbridge, cracked"',
        status=Exit.CHANGED,
    )


def _on_the_bridge(folder: Path) -> Iterator[Step]:
    here, rng = folder.as_posix(), np.random.default_rng(0)

    def watch(name: str, days: range, bridge: two_span.Bridge) -> None:
        weather = 12 + 16 * np.sin(2 * np.pi * (np.array(days) - 50) / 365) + rng.normal(0, 4, len(days))
        records = two_span.crossings(bridge, len(days), days.start, temperatures=weather).records
        starts = [field.FIRST_DAY + timedelta(day) for day in days]
        names = write_records(folder / name, records, two_span.FS, SENSORS, starts)
        rows = [{"file": file, "temperature": f"{t:.1f}"} for file, t in zip(names, weather, strict=True)]
        write_listing(folder / name / "listing.csv", rows)

    watch("baseline", range(0, _BASELINE_DAYS, 3), two_span.Bridge())
    yield Step(
        "Six sensors on a simulated road bridge record trucks for a year. Learn what is normal.",
        f"baseline {here}/baseline -o {here}/road-bridge.shm",
    )
    cracks_on = _BASELINE_DAYS + _HEALTHY_DAYS
    watch("spring", range(_BASELINE_DAYS, cracks_on), two_span.Bridge())
    last = field.FIRST_DAY + timedelta(cracks_on - 1)
    yield Step(
        "A control: the weather warms, and the bridge stays as it was.",
        f"monitor {here}/road-bridge.shm {here}/spring --as-of {last:%Y-%m-%d}",
    )
    damage = two_span.scenario(2, 0.7)
    watch("may", range(cracks_on, cracks_on + _CRACKED_DAYS), two_span.Bridge([damage]))
    spans, sensors = (",".join(f"{x:g}" for x in lengths) for lengths in (two_span.SPANS, two_span.SENSORS))
    yield Step(
        f"Then a crack opens {damage.x:.1f} m from the first support. Find it, and say where it is.",
        f"monitor {here}/road-bridge.shm {here}/may --spans {spans} --sensors {sensors} "
        f'--report {here}/monitor.html --title "Simulated road bridge, cracked"',
        status=Exit.CHANGED,
    )


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Needs no data, and writes only new files under ./pyshm-demo/."
    parser.add_argument(
        "--practice", type=Path, metavar="FOLDER", help="only write the walk-throughs' files, in a new folder"
    )


def run(args: argparse.Namespace) -> int:
    if args.practice:
        write_practice(args.practice)
        print(f"Simulated drives, records, maps and weather are in {args.practice}")
        return Exit.FINE
    folder, reports = new_folder(), []
    print(f"Every bridge, vehicle and record here is simulated. Writing to {folder}/")
    for step in steps(folder):
        print(f"\n# {step.story}\n$ pyshm {step.command}", flush=True)
        words = shlex.split(step.command)
        with redirect_stdout(io.StringIO()) as output:
            status = main(words)
        print(shortened(output.getvalue()), flush=True)
        if status != step.status:
            complain(f"the demo stops here: it did not expect exit status {status}")
            return Exit.ERROR
        if "--report" in words:
            reports.append(words[words.index("--report") + 1])
    print("\nAll of this was simulated; real bridges are harder. Open the reports in a browser:")
    print("\n".join(f"  {report}" for report in reports))
    return Exit.FINE


def shortened(text: str) -> str:
    lines = text.splitlines()
    if len(lines) > _FIRST_LINES + _LAST_LINES + 4:
        lines[_FIRST_LINES:-_LAST_LINES] = [f"... {len(lines) - _FIRST_LINES - _LAST_LINES} more lines ..."]
    return "\n".join(lines)
