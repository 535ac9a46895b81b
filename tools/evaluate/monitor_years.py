"""Replays months of monitoring through `pyshm baseline` and `pyshm monitor`, with default settings.

    python -m tools.evaluate.monitor_years [--part measured|frost|records] [--trials N] [--seed N]

Each measured series is replayed from every starting month, with 30, 90 and 180 days learnt. Changes are added
from a day drawn at random. PYSHM_FIELD_DATA names the folder of measured data. Prints Markdown.
"""

import argparse
import contextlib
import io
import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal

from pyshm import cli
from pyshm.record import Floats
from pyshm.simulate.two_span import FS, crossings
from tools.evaluate.monitor import Site

LEARNT, LEAST_WATCHED, WEEK = (30, 90, 180), 28, 7  # days
FALLS = {"no change": 0, "one mode 2%": 0.02, "one mode 1%": 0.01, "one mode 0.5%": 0.005, "all 3%": 0.03}


def command(*words: object) -> list[dict[str, Any]]:
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = cli.main([*map(str, words), "--jobs", "1", "--json"])
    if status == 1:
        raise ValueError(err.getvalue())
    return [json.loads(line) for line in out.getvalue().splitlines()]


class Replay:
    """A model and its state. Tables have the columns time, any temperature, and f1, f2, ..."""

    def __init__(self, place: Path, learnt: pd.DataFrame, dated: bool) -> None:
        self._table, self._model, self._dated = place / "table.csv", place / "bridge.shm", dated
        self._state, self._trial = place / "bridge.state", place / "trial.state"
        self._state.unlink(missing_ok=True)
        (summary,) = command("baseline", self._written(learnt), "-o", self._model)
        modes = learnt.filter(regex=r"^f\d")
        usual = modes[modes > 0].median()
        self.followed = [abs(usual - hertz).idxmin() for hertz in summary["frequencies"]]

    def _written(self, rows: pd.DataFrame) -> Path:
        rows.drop(columns=[] if self._dated else ["time"]).to_csv(self._table, index=False)
        return self._table

    def days(self, rows: pd.DataFrame, state: Path | None = None) -> list[str]:
        """The status at the end of each day that has a row."""
        if not len(rows):
            return []
        *lines, _ = command("monitor", self._model, self._written(rows), "--state", state or self._state)
        dates = rows.time.dt.date.iloc[[int(line["name"].removeprefix("row ")) - 1 for line in lines]]
        status = pd.Series([line["status"] for line in lines], dates)
        return status.groupby(level=0).last().tolist()

    def trial(self, rows: pd.DataFrame) -> list[str]:
        """As `days`, but the state is left as it was."""
        self._trial.unlink(missing_ok=True)
        if self._state.exists():
            shutil.copy(self._state, self._trial)
        return self.days(rows, self._trial)


class Tally:
    def __init__(self) -> None:
        self.alarms, self.unchanged = list[bool](), list[float]()
        self.weeks: dict[str, list[list[str]]] = defaultdict(list)

    def replay(self, replay: Replay, rows: pd.DataFrame, rng: np.random.Generator, trials: int) -> None:
        days = rows.time.dt.normalize().unique()
        whole = np.flatnonzero(days[WEEK - 1 :] - days[: 1 - WEEK] < pd.Timedelta(days=WEEK))
        statuses = []
        for onset in days[np.sort(rng.choice(whole, trials))]:
            statuses += replay.days(rows[rows.time < onset])
            rows = rows[rows.time >= onset]
            week, mode = rows[rows.time < onset + pd.Timedelta(days=WEEK)], rng.choice(replay.followed)
            for case, fall in FALLS.items() if "changed" not in statuses else ():
                lowered = week.copy()
                lowered[replay.followed if case.startswith("all") else [mode]] *= 1 - fall
                self.weeks[case].append(replay.trial(lowered))
        statuses += replay.days(rows)
        self.alarms.append("changed" in statuses)
        self.unchanged.append(statuses.count("unchanged") / len(statuses))

    def cells(self) -> list[str]:
        cells = [f"{sum(self.alarms)} of {len(self.alarms)}"]
        cells.append(f"{np.mean(self.unchanged):.0%} ({min(self.unchanged):.0%})")
        for case in FALLS:
            weeks = np.reshape(self.weeks[case], (-1, WEEK))
            counts = (weeks[:, 3] == "changed", weeks[:, -1] == "changed", weeks[:, -1] == "unchanged")
            cells.append(f"{' / '.join(str(x.sum()) for x in counts)} of {len(weeks)}" if len(weeks) else "")
        return cells


def print_head(title: str) -> None:
    print(f"\n| {title} | false alarms | days unchanged (worst) |", *(f"{case} |" for case in FALLS))
    print("| --- " * (3 + len(FALLS)) + "|")


def splits(rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """What is learnt and what is watched, from every starting month."""
    for start in rows.time.groupby(rows.time.dt.to_period("M")).min():
        for days in LEARNT:
            end = start.normalize() + pd.Timedelta(days=days)
            if end + pd.Timedelta(days=LEAST_WATCHED) <= rows.time.max():
                yield rows[(rows.time >= start) & (rows.time < end)], rows[rows.time >= end]


def report_measured(place: Path, rng: np.random.Generator, trials: int) -> None:
    folder = Path(os.environ["PYSHM_FIELD_DATA"])
    six, long = (
        pd.read_csv(folder / f"{x}.csv", parse_dates=["time"]) for x in ("six_modes", "long_span_year")
    )
    kw51 = pd.read_csv(folder / "kw51_daily.csv", parse_dates=["date"]).query("state == 'before'")
    kw51 = kw51.set_axis(["time", "f1", "temperature", "state"], axis=1).drop(columns="state")
    print_head("measured")
    for name, rows, dated in [
        ("six modes", six, True),
        ("long span", long, True),
        ("long span, no thermometer", long.drop(columns="temperature"), True),
        ("KW51", kw51, True),
        ("KW51, no thermometer", kw51.drop(columns="temperature"), True),
        ("six modes, no times", six, False),
    ]:
        tally = Tally()
        for learnt, watched in splits(rows):
            tally.replay(Replay(place, learnt, dated), watched, rng, trials)
        print(f"| {name} |", *(f"{cell} |" for cell in tally.cells()), flush=True)


def climate(rng: np.random.Generator, days: int, each_day: int) -> tuple[pd.DatetimeIndex, Floats]:
    """Times from any day of the year, and the air of a place with frosts, in either hemisphere."""
    day = np.arange(days * each_day) / each_day
    memory = np.exp(-1 / each_day / rng.uniform(3, 8))
    spells = signal.lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], rng.normal(0, rng.uniform(3, 5), len(day))
    )
    wave = rng.uniform(9, 14)
    air = wave + rng.uniform(-5, 1) + wave * np.cos(2 * np.pi * (day / 365.25 + rng.random()))
    times = pd.Timestamp(2021, 1, 1) + pd.to_timedelta((day + rng.integers(365)) * 24, "h").round("min")
    return times, air + spells - rng.uniform(2, 5) * np.cos(2 * np.pi * day)


def frosty_table(rng: np.random.Generator, days: int, each_day: int = 8) -> pd.DataFrame:
    """Two to six modes. Frost stiffens one by 10%, and the others by 4% to 10%. It thaws within hours."""
    times, air = climate(rng, days, each_day)
    modes, lag = rng.integers(2, 7), np.exp(-1 / each_day / rng.uniform(0.1, 1))
    deck = signal.lfilter([1 - lag], [1, -lag], air - air[0])[:, np.newaxis] + air[0]
    frost = np.append(0.1, rng.uniform(0.04, 0.1, modes - 1)) * np.clip(-deck / rng.uniform(2, 8), 0, 1)
    warmth = rng.uniform(0.0004, 0.0015) * rng.uniform(0.7, 1.3, modes) * deck
    noise = rng.normal(0, rng.uniform(0.001, 0.003, modes), (len(air), modes))
    hertz = np.cumsum(rng.uniform(1, 4, modes)) * (1 + rng.permutation(frost.T).T) * np.exp(noise - warmth)
    return pd.DataFrame(
        {"time": times, "temperature": air.round(1)}
        | {f"f{k + 1}": column.round(5) for k, column in enumerate(hertz.T)}
    )


def report_frost(place: Path, rng: np.random.Generator, trials: int) -> None:
    print_head("simulated years with frost")
    for days, thermometer in product(LEARNT, (True, False)):
        tally = Tally()
        for _ in range(10 * trials):
            rows = frosty_table(rng, days + 365).drop(columns=[] if thermometer else ["temperature"])
            learnt = rows.time < rows.time[0] + pd.Timedelta(days=days)
            tally.replay(Replay(place, rows[learnt], True), rows[~learnt], rng, 1)
        name = f"{days} days learnt" + ", no thermometer" * (not thermometer)
        print(f"| {name} |", *(f"{cell} |" for cell in tally.cells()), flush=True)


def save_dated(folder: Path, records: Sequence[Floats], times: Sequence[datetime]) -> Path:
    folder.mkdir()
    for record, time in zip(records, times, strict=True):
        np.save(folder / f"{time:%Y-%m-%dT%H%M%S}.npy", record.astype(np.float32))
    return folder


def report_records(place: Path, rng: np.random.Generator, trials: int) -> None:
    print("\n| crossings, no thermometer | alarm in a year | days unchanged | 90% loss: alarm at |")
    print("| --- " * 4 + "|")
    for number in range(2 * trials):
        site, days, here = Site.drawn(rng, number % 2 == 1), LEARNT[number % 3], place / str(number)
        times, air = climate(rng, days + 365, 3)
        air, learnt, model = np.clip(air, -15, 40), 3 * days, here / "bridge.shm"
        records = crossings(site.bridge(), len(air), int(rng.integers(2**31)), temperatures=air).records
        here.mkdir()
        command(
            "baseline", save_dated(here / "old", records[:learnt], times[:learnt]), "-o", model, "--fs", FS
        )
        *lines, _ = command(
            "monitor", model, save_dated(here / "new", records[learnt:], times[learnt:]), "--fs", FS
        )
        statuses, needed = [line["status"] for line in lines[2::3]], []
        for crack, bridge in enumerate(site.damaged(0.9)):
            minutes = [times[learnt] + timedelta(minutes=5 * row) for row in range(20)]
            made = crossings(bridge, 20, int(rng.integers(2**31)), temperatures=[air[learnt]] * 20).records
            folder = save_dated(here / f"crack {crack}", made, minutes)
            *lines, _ = command("monitor", model, folder, "--fs", FS, "--state", here / f"{crack}.state")
            needed.append(next((str(row) for row, x in enumerate(lines, 1) if x["alarm"]), "over 20"))
        share = statuses.count("unchanged") / len(statuses)
        print(f"| bearings {site.pads}, {days} days learnt | {'changed' in statuses} | {share:.0%} |", end="")
        print(f" {', '.join(needed)} |", flush=True)
        shutil.rmtree(here)


def main() -> None:
    parts = {"measured": report_measured} if "PYSHM_FIELD_DATA" in os.environ else {}
    parts |= {"frost": report_frost, "records": report_records}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts)
    parser.add_argument("--trials", type=int, default=2, help="changes added to each measured replay")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print("Changes: changed within 4 days / changed within 7 / unchanged on day 7.")
    for part in [args.part] if args.part else parts:
        with tempfile.TemporaryDirectory() as place:
            parts[part](Path(place), np.random.default_rng(args.seed), args.trials)


if __name__ == "__main__":
    main()
