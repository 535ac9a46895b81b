"""How soon a year of surveys finds a step or a creep, and how often it errs. All is simulated.

python -m tools.evaluate.history [--whole 10] [--resampled 1000] [--seed 0] [--vehicle VAN]

A phone in a van crosses `STEEL` 20 times a week. Each year has a fresh surface, a season to start in, and a
thermal coefficient from steel's to concrete's. Damage begins after six weeks, and brings no sag. Whole years
are saved as crossings, and surveyed by `pyshm.survey`: every week, and every day while an answer is awaited.
Resampled years draw each pass's errors from the sound whole ones, and go through the same verdict.
A sound year that is resampled, or has no temperatures, is surveyed every six weeks.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

import pyshm
from pyshm.comparison.measured import Measured
from pyshm.comparison.priors import Circumstances
from pyshm.comparison.reading import deck_of
from pyshm.comparison.road import RoadHistory
from pyshm.comparison.verdict import Judgement
from pyshm.dataset.table import Entry
from pyshm.history.series import Occasions
from pyshm.modal.gauge import Gauge
from pyshm.modal.layout import UNKNOWN
from pyshm.readers.formats.arrays import write_record
from pyshm.readers.listing import write_listing
from pyshm.record import Crossing, Floats
from pyshm.simulate import field
from pyshm.simulate.route import air_temperatures, write_weather

LEARNT, A_DAY = 42, 4
A_DEGREE = 0.0004, 0.0019  # the share of its frequency that a deck loses


class Case(NamedTuple):
    days: int
    fall: Callable[[Floats], Floats]  # on each day


CASES = {
    "sound": Case(LEARNT + 365, lambda day: 0.0 * day),
    "9% step": Case(LEARNT + 120, lambda day: 0.09 * (day >= LEARNT)),
    "6% step": Case(LEARNT + 240, lambda day: 0.06 * (day >= LEARNT)),
    "4% step": Case(LEARNT + 120, lambda day: 0.04 * (day >= LEARNT)),
    "creep": Case(LEARNT + 300, lambda day: 0.09 * np.clip((day - LEARNT) / 210, 0, None)),
}

Statuses = dict[int, str]  # as of some days


class Year:
    def __init__(self, case: Case, rng: np.random.Generator) -> None:
        self.case, self.rng, self.a_degree = case, rng, rng.uniform(*A_DEGREE)
        self.air = air_temperatures(case.days, rng, rng.uniform(0, 365))
        self.days = np.array([day for day in range(case.days) if day % 7 < 5]).repeat(A_DAY)

    def crossings(self, vehicle: field.RoadVehicle) -> Iterator[Crossing]:
        bridge = replace(field.STEEL, softening=2 * self.a_degree, surface=int(self.rng.integers(2**31)))
        losses = np.linspace(0, 0.8, 41)
        falls = [1 - field.modes(field.STEEL, loss)[0][0] / field.modes(field.STEEL)[0][0] for loss in losses]
        for day in self.days[::A_DAY].tolist():
            loss, degrees = (
                round(float(np.interp(self.case.fall(np.array(day)), falls, losses)), 3),
                self.air[day],
            )
            state: dict[str, Any] = {
                "loss": loss,
                "sag": 0,
                "temperature": (degrees, degrees),
                "first_day": day,
            }
            yield from field.passes(
                bridge, vehicle, A_DAY, int(self.rng.integers(2**31)), fs=50, **state
            ).crossings

    def watch(self, status: Callable[[int], str], weeks: int = 1) -> Statuses:
        """An alarm stays, so a sound bridge may be surveyed every few `weeks`, and so may one that alarms."""
        found, day = Statuses(), LEARNT - 1
        while day < self.case.days:
            found[day] = status(day)
            awaited = self.case.fall(np.array(LEARNT)) > 0 and day < LEARNT + 45
            usual = 7 * weeks if self.case is CASES["sound"] else 1 if awaited else 7
            day += 56 if found[day] == "changed" else usual
        return found | {self.case.days - 1: status(self.case.days - 1)}

    def whole(self, crossings: list[Crossing]) -> list[Statuses]:
        """With temperatures, and without."""
        with TemporaryDirectory() as name:
            folder, rows = Path(name), []
            for number, crossing in enumerate(crossings):
                write_record(folder / f"{number}.npz", deck_of(crossing), crossing=crossing)
                rows.append({"file": f"{number}.npz", "bridge": "Steel", "time": crossing.record.start})
            write_listing(folder / "crossings.csv", rows)
            write_weather(folder / "station.csv", field.FIRST_DAY.replace(hour=0), self.air)

            def status(weather: Path | None, day: int) -> str:
                return pyshm.survey(folder, as_of=field.FIRST_DAY + timedelta(day), weather=weather).status

            return [self.watch(partial(status, folder / "station.csv")), self.watch(partial(status, None), 6)]

    def errors(self, crossings: list[Crossing]) -> list[Gauge]:
        """Of a sound year's passes, in each gauge. The mode's comes first."""
        history = RoadHistory(crossings, UNKNOWN)
        history.update(self.days.tolist(), [0] * len(crossings))
        mode, *levels = history.measured(0).gauges
        mode = replace(mode, values=mode.values + self.a_degree * self.air[self.days[mode.rows]])
        return [gauge.only(gauge.runs == 0) for gauge in (mode, *levels) if 0 in gauge.runs]

    def resampled(self, errors: list[Gauge]) -> list[Statuses]:
        drawn, rows = self.rng.integers(len(errors[0].rows), size=len(self.days)), np.arange(len(self.days))
        mode, *levels = (replace(gauge.only(drawn), rows=rows, known=rows) for gauge in errors)
        truth = np.log1p(-self.case.fall(self.days)) - self.a_degree * self.air[self.days]
        measured = Measured([replace(mode, values=mode.values + truth), *levels])
        days, entries = self.days + 0.4 + rows % A_DAY / 10, [Entry("")] * len(rows)

        def watched(degrees: Floats) -> Statuses:
            def status(day: int) -> str:
                # The levels cost most of the time, and any alarm of theirs still stands on the last day.
                gauges = len(errors) if day == self.case.days - 1 else 1
                count = int(np.searchsorted(self.days, day, "right"))
                some = replace(measured, gauges=measured.gauges[:gauges]).before(count)
                known = Circumstances(days[:count], degrees[:count], {})
                return Judgement(entries[:count], 0, some, known, Occasions(), 0.01).status

            return self.watch(status, 6)

        return [watched(self.air[self.days]), watched(np.full(len(rows), np.nan))]


def figures(name: str, years: list[Statuses]) -> Iterator[tuple[str, str]]:
    def spread(values: Floats, unit: str) -> str:
        return f"{np.median(values):.3g}{unit} (worst {values.max():.3g})".replace("inf", "never")

    def days(status: str, year: Statuses) -> list[int]:
        return [day for day, found in year.items() if found == status]

    if name == "sound":
        yield (
            "called changed in a year",
            f"{sum(bool(days('changed', year)) for year in years)} of {len(years)}",
        )
        green = [np.mean([found == "unchanged" for day, found in year.items() if day > 91]) for year in years]
        yield "weeks unchanged, after three months", f"{np.mean(green):.1%} (worst year {min(green):.0%})"
        return
    fall = CASES[name].fall
    found = np.array([min(days("changed", year), default=np.inf) for year in years])
    if name == "creep":
        yield "found at a fall of", spread(100 * fall(found), "%")
    else:
        yield "changed in", spread(found - LEARNT + 1, " days")
        last = np.array([max(days("unchanged", year), default=0) for year in years])
        yield "no longer green in", spread(np.maximum(last - LEARNT + 2, 1), " days")
    wrong = sum(any(fall(np.array(day - 31)) >= 0.06 for day in days("unchanged", year)) for year in years)
    yield "unchanged with a 6% fall a month old", f"{wrong} of {len(years)}"
    dropped = sum(
        any(found != "changed" for day, found in year.items() if day > first)
        for year, first in zip(years, found, strict=True)
    )
    yield "an alarm went away", f"{dropped} of {len(years)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--whole", type=int, default=10, help="sound years, and a quarter as many of each damage"
    )
    parser.add_argument(
        "--resampled", type=int, default=1000, help="sound years, and a tenth as many of each damage"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--vehicle", choices=("VAN", "CAR", "BUS"), default="VAN")
    args = parser.parse_args()
    rng, errors = np.random.default_rng(args.seed), []
    print("| | whole | without temperatures | resampled | without temperatures |\n" + "| --- " * 5 + "|")
    for name, case in CASES.items():
        whole, table = [], defaultdict(list)
        for _ in range(args.whole if name == "sound" else -(-args.whole // 4)):
            crossings = list((year := Year(case, rng)).crossings(getattr(field, args.vehicle)))
            whole.append(year.whole(crossings))
            errors += [year.errors(crossings)] if name == "sound" else []
        count = args.resampled if name == "sound" else -(-args.resampled // 10)
        resampled = [Year(case, rng).resampled(errors[number % len(errors)]) for number in range(count)]
        for years in *zip(*whole, strict=True), *zip(*resampled, strict=True):
            for figure, value in figures(name, list(years)):
                table[f"{name}: {figure}"].append(value)
        for figure, values in table.items():
            print(f"| {figure} | {' | '.join(values)} |", flush=True)


if __name__ == "__main__":
    main()
