"""How well crossings show a full-size bridge: its first mode, a loss, a settlement, and controls.

python -m tools.evaluate.road [SITE ...] [--trials N] [--first N] [--passes 160,60] [--cache DIR] [--own]

A SITE is BRIDGE or BRIDGE/VEHICLE, as named in `pyshm.simulate.field`. RANDOM draws both. "drives" is the
measured phone drives in PYSHM_FIELD_DATA. Passes come from the independent simulator in PYSHM_SITES, or with
--own from ours, which is three times as fast. Each trial has a fresh surface, and a rate of 50 to 200 Hz.
With --cache, a run that is stopped goes on from the passes that it has simulated.
"""

import argparse
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from scipy.signal import resample_poly

import pyshm
from pyshm.files import write_atomically
from pyshm.record import Crossing, Record
from pyshm.simulate import field

CHANNELS = ("front", "rear", "z", "pitch_rate")
SENSORS = {"axles": slice(0, 2), "phone": slice(2, 4), "accelerometer": slice(2, 3)}
SITES = [
    f"{bridge}/{vehicle}"
    for vehicle in ("VAN", "CAR", "BUS")
    for bridge in ("STEEL", "VIADUCT", "CONCRETE", "EMBANKMENT")
]
SIMULATED = 160, 60  # baseline and recent passes
CASES: dict[str, dict[str, Any]] = {
    "healthy": {},
    "50% loss": {"loss": 0.5},
    "25% loss": {"loss": 0.25},
    "20 mm settlement": {"settlement": 0.02},
    "resurfaced": {},
    "20% slower": {"speed_shift": -0.2},
    "0 to 10 C": {"temperature": (0.0, 10.0)},
    "another vehicle": {},
}
CONTROLS = list(CASES)[4:]  # one in each trial, in turn


@dataclass
class Trial:
    simulator: Any
    site: str
    number: int
    cache: Path | None

    def __post_init__(self) -> None:
        self.name, _, vehicle = self.site.partition("/")
        self.seed = crc32(f"{self.name} {self.number}".encode())
        self.fs, rng = (50, 100, 200)[self.number % 3], np.random.default_rng(self.seed)
        self.vehicle = vehicle or (rng.choice(["VAN", "CAR", "BUS"]) if self.name == "RANDOM" else "VAN")
        bridge = self._drawn(rng) if self.name == "RANDOM" else getattr(self.simulator, self.name)
        self.bridge = replace(bridge, surface=self.seed)

    def _drawn(self, rng: np.random.Generator) -> Any:
        """One to three spans. A span's frequency is 85 to 135 over its length in metres."""
        span, mass = rng.uniform(25, 75), rng.uniform(6e3, 16e3)
        sides = span * rng.uniform(0.6, 1, 2)
        spans = [(span,), (sides[0], span), (sides[0], span, sides[1])][rng.integers(3)]
        stiffness = mass * (2 / np.pi * rng.uniform(85, 135) * span) ** 2
        damping, softening, speed, lorries = rng.uniform([0.008, 1e-3, 12, 60], [0.02, 3.6e-3, 24, 240])
        return type(self.simulator.STEEL)(
            spans, stiffness, mass, damping, softening, speed, lorries, rng.uniform(8e-6, 40e-6)
        )

    def cases(self) -> list[str]:
        if self.name == "EMBANKMENT":
            return []
        extra = {"STEEL": ["25% loss"], "VIADUCT": ["20 mm settlement"]}.get(self.name, [])
        return ["healthy", "50% loss", *extra, CONTROLS[self.number % len(CONTROLS)]]

    def truth(self, case: str = "healthy") -> Any:
        return self.simulator.modes(self.bridge, CASES[case].get("loss", 0.0))[0]

    def passes(self, case: str) -> field.RoadPasses:
        name = f"{self.simulator.__name__} {self.name} {self.vehicle} {self.number} {case}.pickle"
        if self.cache and (self.cache / name).exists():
            return pickle.loads((self.cache / name).read_bytes())
        made = self._simulated(case)
        if self.cache:
            write_atomically(self.cache / name, pickle.dumps(made))
        return made

    def _simulated(self, case: str) -> field.RoadPasses:
        bridge = replace(self.bridge, surface=self.seed + (case == "resurfaced"))
        others = [name for name in ("VAN", "CAR", "BUS") if name != self.vehicle]
        vehicle = others[self.number // len(CONTROLS) % 2] if case == "another vehicle" else self.vehicle
        count, seed = SIMULATED[case != "baseline"], crc32(case.encode(), self.seed)
        given = bridge, getattr(self.simulator, vehicle), count, seed
        if self.simulator is field:
            return field.passes(*given, sensors="all", fs=self.fs, sag=0, **CASES.get(case, {}))
        made = self.simulator.passes(*given, **CASES.get(case, {}))
        records = (resample_poly(data, self.fs, self.simulator.FS, axis=1) for data in made.records)
        crossings = [
            Crossing(Record(data, self.fs, CHANNELS), tuple(deck), float(sum(bridge.spans)), float(speed))
            for data, deck, speed in zip(records, made.decks, made.speeds, strict=True)
        ]
        return field.RoadPasses(crossings, made.temperatures, made.days)


def _sensed(made: field.RoadPasses, rows: slice, count: int) -> list[Crossing]:
    return [
        replace(one, record=Record(one.record.data[rows], one.record.fs, CHANNELS[rows]))
        for one in made.crossings[:count]
    ]


def outcomes(trial: Trial, counts: list[int]) -> Iterator[tuple[str, str, bool]]:
    """The sensors, a figure's name, and whether this trial counts towards it. Totals start with "all: "."""
    base, recents = trial.passes("baseline"), {case: trial.passes(case) for case in trial.cases()}
    for sensors, rows in SENSORS.items():
        baseline = _sensed(base, rows, counts[0])
        found = pyshm.identify(baseline).frequencies
        if trial.name == "EMBANKMENT":
            yield sensors, "all: an embankment gets a mode", len(found) > 0
            continue
        errors = abs(found[:, None] / trial.truth() - 1)
        yield sensors, "first mode within 2%", len(found) > 0 and errors[0, 0] < 0.02
        if len(found):
            yield sensors, "all: a reported mode is over 5% from every true one", errors.min(1).max() > 0.05
        for case, made in recents.items():
            recent = _sensed(made, rows, counts[1])
            days, degrees = (
                tuple(getattr(side, name)[:count] for side, count in zip((base, made), counts, strict=True))
                for name in ("days", "temperatures")
            )
            given: dict[str, dict[str, Any]] = {case: {"temperature": degrees}}
            if case == "healthy":
                given["no temperatures"] = {}
            for name, conditions in given.items():
                result = pyshm.compare(baseline, recent, conditions=conditions, days=days)
                for figure, counted in _figures(name, result, trial.truth(case)[0] / trial.truth()[0] - 1):
                    yield sensors, figure, counted


def _figures(case: str, result: Any, true_shift: float) -> Iterator[tuple[str, bool]]:
    if np.isfinite(result.shift):
        within = abs(result.shift - true_shift) < 2 * result.shift_error
        yield "all: the true shift is within two errors", within
    yield f"all: surface_changed, {'' if case == 'resurfaced' else 'not '}resurfaced", result.surface_changed
    yield "all: a joint is reported, though none is worse", bool(result.road and result.road.joint)
    if "loss" in case:
        yield f"{case} is changed", result.status == "changed"
        if case == "50% loss":
            yield "all: a 50% loss is unchanged", result.status == "unchanged"
    elif "settlement" in case:
        yield f"{case} is reported", bool(result.road and result.road.settlement)
    else:
        yield "all: a control is changed", result.status == "changed"
        yield f"all: changed, {case}", result.status == "changed"
        if case == "healthy":
            yield "healthy is unchanged", result.status == "unchanged"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sites", nargs="*", default=[*SITES, "RANDOM", "drives"])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first trial's number")
    parser.add_argument("--passes", default="160,60", help="baseline and recent, at most these")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--own", action="store_true")
    args = parser.parse_args()
    if not args.own:
        sys.path.append(os.environ["PYSHM_SITES"])
    simulator = field if args.own else import_module("field")

    table: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for site in args.sites:
        if site == "drives":
            import_module("tools.evaluate.road_drives").main()
            continue
        for number in range(args.first, args.first + args.trials):
            trial = Trial(simulator, site, number, args.cache)
            for sensors, figure, counted in outcomes(trial, list(map(int, args.passes.split(",")))):
                table[figure if figure.startswith("all: ") else f"{site}: {figure}"][sensors].append(counted)
    print(f"| | {' | '.join(SENSORS)} |\n" + "| --- " * 4 + "|")
    for figure in sorted(table, key=lambda figure: figure.startswith("all: ")):
        cells = (f"{sum(table[figure][name])} of {len(table[figure][name])}" for name in SENSORS)
        print(f"| {figure} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
