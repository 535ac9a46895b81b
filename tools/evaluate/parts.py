"""How well a phone in a van judges each support and span, on the independent grillage site in PYSHM_SITES.

python -m tools.evaluate.parts [GROUP ...] [--trials N] [--first N] [--cache DIR]

Each trial has a fresh surface, a baseline of 160 passes in any season, and 60 recent passes for each case.
"""

import argparse
import os
import pickle
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

import pyshm
from pyshm.comparison.result import Comparison
from pyshm.files import write_atomically
from pyshm.record import Crossing, Record

sys.path.append(os.environ["PYSHM_SITES"])
site: Any = import_module("grillage")

BASELINE, RECENT = 160, 60
PHONE = slice(2, 4)


class Case(NamedTuple):
    name: str
    damage: dict[str, Any] = {}  # noqa: RUF012 - a tuple's default
    part: tuple[str, int] | None = None  # the kind and number that should be blamed
    sound: bool = False
    beyond: bool = False  # it is half as much again as "unchanged" rules out
    later: int = 0  # days after the baseline's end
    van: dict[str, Any] = {}  # noqa: RUF012
    named: bool = False  # the van is another, and says so


@dataclass
class Trial:
    group: str
    number: int
    cache: Path | None
    bridge: Any = None
    lorries: float = 10.0
    speed: float = 18.0
    van: Any = field(default_factory=lambda: site.NOISY)

    def __post_init__(self) -> None:
        self.seed = crc32(f"{self.group} {self.number}".encode())
        self.rng = np.random.default_rng(self.seed)
        self.first_day = int(self.rng.integers(365))

    def on(self, bridge: Any, lorries: float, noisy: bool = True) -> None:
        self.bridge = replace(bridge, surface=self.seed, roughness=site.WORN if noisy else bridge.roughness)
        self.lorries, self.van = lorries, site.NOISY if noisy else site.Van()

    def passes(self, case: Case | None) -> tuple[list[Crossing], Any]:
        given = self.bridge, BASELINE, self.seed, self.first_day, self.van
        if case:
            day, seed = self.first_day + BASELINE // 4 + case.later, crc32(case.name.encode(), self.seed)
            given = replace(self.bridge, **case.damage), RECENT, seed, day, replace(self.van, **case.van)
        flow = site.Traffic(self.speed, self.lorries)
        path = self.cache and self.cache / sha256(repr((given, flow)).encode()).hexdigest()
        if path and path.exists():
            made = pickle.loads(path.read_bytes())
        else:
            made = site.passes(*given[:3], first_day=given[3], flow=flow, van=given[4])
            made = made._replace(records=[data[PHONE] for data in made.records])
            if path:
                write_atomically(path, pickle.dumps(made))
        length, name = float(sum(self.bridge.spans)), "another" * bool(case and case.named)
        return [
            Crossing(
                Record(data, site.FS, site.CHANNELS[PHONE]), tuple(deck), length, float(speed), vehicle=name
            )
            for data, deck, speed in zip(made.records, made.decks, made.speeds, strict=True)
        ], made

    def controls(self) -> Iterator[Case]:
        """No change at all, and one of the others in turn."""
        yield Case("no change", sound=True)
        yield [
            Case("12 mm of heave", {"heave": 0.012}, sound=True),
            Case("the fill 12 mm down", {"heave": -0.012}, sound=True),
            Case("half a year later", later=160, sound=True),
            Case("a tonne more cargo", van={"cargo": (1100.0, 1700.0)}, sound=True),
            Case("another van", van={"cargo": (900.0, 1200.0), "holder": (6.0, 9.0)}, sound=True, named=True),
        ][self.number % 5]

    def sunk(self, millimetres: float, abutment: bool = False, name: str = "") -> Case:
        count = len(self.bridge.spans)
        support = int(self.rng.choice([0, count] if abutment or count == 1 else range(1, count)))
        part = ("pier", support) if 0 < support < count else ("abutment", 1 + bool(support))
        limit = max(10, max(self.bridge.spans[max(support - 1, 0) : support + 1]) / 2)
        size = millimetres or 1.5 * limit
        name = name or f"{'an abutment' if abutment else 'a pier'} {millimetres:g} mm down"
        return Case(name, {"settled": ((support, size / 1000),)}, part, beyond=size >= 1.5 * limit)

    def cracked(self, loss: float, sag: float = 1.0) -> Case:
        span = int(self.rng.integers(len(self.bridge.spans)))
        damage = {"cracks": (site.Crack(span, None, loss),), "sag": sag}
        name = f"a {loss:.0%} loss in one span" + ", with no sag" * (not sag)
        return Case(name, damage, ("span", span + 1), beyond=loss >= 0.5)


def creek(trial: Trial) -> Iterator[Case]:
    trial.on(site.CREEK, 10)
    yield from (trial.sunk(size, abutment) for size in (5, 10) for abutment in (False, True))
    yield trial.sunk(20, trial.number % 2 == 1, "a support 20 mm down")
    yield trial.sunk(0, trial.number % 2 == 0, "a support half as far again as is ruled out")
    yield from trial.controls()


def short(trial: Trial) -> Iterator[Case]:
    trial.on(site.SHORT, 10)
    yield from (trial.cracked(0.8), trial.cracked(0.65), *trial.controls())


def chain(trial: Trial) -> Iterator[Case]:
    trial.on(site.CHAIN, 400)
    yield from (trial.cracked(0.5), *trial.controls())


def scour(trial: Trial, noisy: bool = False) -> Iterator[Case]:
    trial.on(site.FIVE_SPANS, 120, noisy)
    pier = int(trial.rng.integers(1, 5))
    yield from (
        Case("80% scour at a pier", {"scour": ((pier, 0.8),)}, ("pier", pier)),
        Case("no change", sound=True),
    )


def long_spans(trial: Trial) -> Iterator[Case]:
    names = "GIRDERS", "SKEW", "I40", "FIVE_SPANS", "CHAIN", "EQUAL_CHAIN"
    trial.on(getattr(site, names[trial.number % len(names)]), 120, noisy=False)
    yield from (Case("no change", sound=True), trial.cracked(0.5, sag=0))


def drawn(trial: Trial) -> Iterator[Case]:
    """One to four spans of 9 to 45 m, each with a frequency of 85 to 135 over its length, at any speed."""
    rng = trial.rng
    span, mass = np.exp(rng.uniform(np.log(11), np.log(45))), rng.uniform(8e3, 15e3)
    spans = tuple((span * rng.uniform(0.8, 1, rng.integers(1, 5))).round(1).tolist())
    stiffness = mass * (2 / np.pi * rng.uniform(85, 135) * span) ** 2
    bridge = site.Bridge(spans, stiffness, mass, rng.uniform(0.012, 0.03), continuous=bool(rng.integers(2)))
    bridge = replace(bridge, skew=rng.choice([0, 15.0]), frost=rng.uniform(0, 0.12), bow=0.18e-3 / span)
    trial.on(
        replace(bridge, thermal=rng.uniform(0.0005, 0.002)), np.exp(rng.uniform(np.log(10), np.log(400)))
    )
    trial.speed = rng.uniform(11, 24)
    yield trial.sunk(0, bool(rng.integers(2)), "a support half as far again as is ruled out")
    yield from (trial.cracked(0.5, sag=0), *trial.controls())


GROUPS: dict[str, Callable[[Trial], Iterator[Case]]] = {
    "CREEK": creek,
    "SHORT": short,
    "CHAIN": chain,
    "FIVE_SPANS": scour,
    "FIVE_SPANS,NOISY": lambda trial: scour(trial, noisy=True),
    "LONG": long_spans,
    "RANDOM": drawn,
}


def outcomes(case: Case, result: Comparison) -> Iterator[str]:
    yield from ("trials", result.status)
    yield from (f"{name} unchanged" for name in ("supports", "spans") if getattr(result, name) == "unchanged")
    kind, number = case.part or ("", 0)
    for part in result.parts:
        if part.number in (number, None) and (part.kind == kind or not part.number):
            yield from ["right part"] * (part.status == "changed")
            yield from ["wrongly cleared"] * (
                case.beyond and part.kind == kind and part.status == "unchanged"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=" ".join(GROUPS))
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--first", type=int, default=0, help="the first trial's number")
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--verbose", action="store_true", help="print each verdict")
    args = parser.parse_args()
    if args.cache:
        args.cache.mkdir(parents=True, exist_ok=True)
    columns = "trials", "changed", "right part", "supports unchanged", "spans unchanged", "wrongly cleared"
    print(f"| bridge | case | spans given | {' | '.join(columns)} |\n" + "| --- " * (3 + len(columns)) + "|")
    for group in args.groups:
        table: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for number in range(args.first, args.first + args.trials):
            trial = Trial(group, number, args.cache)
            cases = list(GROUPS[group](trial))
            baseline, before = trial.passes(None)
            for case in cases:
                recent, after = trial.passes(case)
                known = {"spans": trial.bridge.spans, "continuous": trial.bridge.continuous}
                for given, layout in ("yes", known), ("no", {}):
                    conditions = {"temperature": (before.temperatures, after.temperatures)}
                    days = before.days, after.days
                    result = pyshm.compare(baseline, recent, conditions=conditions, days=days, **layout)
                    table[case.name, given].update(set(outcomes(case, result)))
                    if args.verbose:
                        print(
                            group,
                            number,
                            case.name,
                            case.part,
                            given,
                            result.status,
                            result.reason,
                            file=sys.stderr,
                        )
        for (name, given), counts in sorted(table.items(), key=lambda row: row[0][1] == "no"):
            print(
                f"| {group} | {name} | {given} | {' | '.join(str(counts[x]) for x in columns)} |", flush=True
            )


if __name__ == "__main__":
    main()
