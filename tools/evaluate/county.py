"""A year of a simulated county, played week by week through the commands, as docs/survey.md says.

python -m tools.evaluate.county FOLDER [--bridges 40] [--seed 0] [--every 1]

The drives are simulated into FOLDER once, and reused. The office's folder there is made anew by each run, and
ends with the last list. The exit status is 1 if a fault was not listed as new, a damaged bridge was green,
or more than one sound bridge was ever "changed".
"""

import argparse
import io
import json
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pyshm._native.history import RULED_OUT
from pyshm.cli import main as pyshm
from pyshm.cli.common import Exit
from pyshm.comparison.priors import DROP_A_METRE, LEAST_DROP
from pyshm.simulate import field
from pyshm.surveys.news import Standing
from tools.evaluate.county_drives import DAYS, County, Site, date_of, draw_county, simulate

Lines = dict[str, dict[str, Any]]  # one list's JSON, by structure number


def run(*words: object) -> str:
    with redirect_stdout(io.StringIO()) as output:
        status = pyshm(list(map(str, words)))
    if status == Exit.ERROR:
        sys.exit(f"pyshm {words[0]} failed")
    return output.getvalue()


def play(folder: Path, county: County, every: int) -> Iterator[tuple[int, Lines]]:
    """Each list, with the day that it is as of."""
    office = folder / "office"
    shutil.rmtree(office, ignore_errors=True)
    inbox, fleet, records, bridges = (office / x for x in ("inbox", "fleet", "records", "bridges.geojson"))
    fleet.mkdir(parents=True)
    weather, model = ("--weather", folder / "weather.csv"), fleet / f"{county.watched.id}.shm"
    run("bridges", folder / "inventory.geojson", "-o", bridges)
    run("baseline", folder / "baseline", "-o", model, *weather, "--jobs", 1)
    events = [(site.repaired, site.id, "repaired") for site in county.sites]
    events += [(site.day, site.id, "resurfaced") for site in county.sites if site.fate == "resurfacing"]

    for day in range(DAYS - 1, 0, -7 * every)[::-1]:
        for source, target in (folder / "drives", inbox), (folder / "records", records):
            for path in source.rglob("*.*"):
                if (
                    path.stem <= str(date_of(day))
                    and not (copy := target / path.relative_to(source)).exists()
                ):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.hardlink_to(path)
        rows = [f"{name},{date_of(when)},{what},\n" for when, name, what in events if when <= day]
        (fleet / "events.csv").write_text("bridge,date,event,note\n" + "".join(rows))
        now = *weather, "--as-of", date_of(day), "--jobs", 1
        run("cut", inbox, "--bridges", bridges, "-o", fleet)
        run("monitor", model, records, *now)
        outputs = "--report", office / "week.html", "--table", office / "week.csv", "--json"
        lines = map(json.loads, run("survey", fleet, "--bridges", bridges, *now, *outputs).splitlines())
        yield day, {line["bridge_id"] or line["bridge"]: line for line in lines}


def wrongly_green(site: Site, day: int, line: dict[str, Any]) -> bool:
    """It or the damaged kind of part is green, though last seen with more damage than that rules out."""
    day = (date.fromisoformat(line["last_seen"]) - date_of(0)).days if line["last_seen"] else day
    bridge, state = site.on(day)
    if "settlement" in state:
        limit = max(LEAST_DROP, DROP_A_METRE * max(bridge.spans)) / 1000
        return state["settlement"] >= limit and "unchanged" in (line["status"], line["supports"])
    fall = 1 - field.modes(bridge, state["loss"])[0][0] / field.modes(bridge)[0][0] if state else 1
    return site.is_damaged(day) and fall >= RULED_OUT and "unchanged" in (line["status"], line["spans"])


def score(county: County, lists: dict[int, Lines]) -> bool:
    print("| fault | spans, m | began | new | onset told | green lists | wrongly so | last list |")
    print("| --- " * 8 + "|")
    sound, passed = set(), True
    for site in (*county.sites, county.watched):
        own = {day: lines[site.id] for day, lines in lists.items()}
        alarms = [day for day, line in own.items() if line["status"] == "changed"]
        sound |= {site.id for day in alarms if not site.is_damaged(day)}
        if site.fate == "sound":
            continue
        found = next((day for day in alarms if site.is_damaged(day) and own[day]["new"]), None)
        green = sum(site.is_damaged(day) and line["status"] == "unchanged" for day, line in own.items())
        wrong = sum(wrongly_green(site, day, line) for day, line in own.items())
        passed &= not wrong and (found is not None or site.fate == "resurfacing")
        told = f"after {found - site.day} days | {own[found]['onset']}" if found else "never | "
        spans, last = site.bridge.spans if site in county.sites else "", own[max(own)]
        print(
            f"| {site.fate} | {' + '.join(map(str, spans))} | {date_of(site.day)} | {told} | {green} "
            f"| {wrong} | {last['status']}, supports {last['supports']} |"
        )
    print(f'Sound bridges that were ever "changed": {len(sound)} of {len(county.sites) + 1}', *sorted(sound))
    print("New lines in each list:", *(sum(x["new"] for x in lines.values()) for lines in lists.values()))
    standings = [
        [Standing(x["status"], x["supports"], x["spans"]) for _, x in sorted(lines.items())]
        for lines in lists.values()
    ]
    lapses = [
        sum(now.news_after(then) == "lapsed" for then, now in zip(*pair, strict=True))
        for pair in pairwise(standings)
    ]
    print(
        f"{sum(lapses)} lapses, in {np.count_nonzero(lapses)} lists; at most {max(lapses, default=0)} in one"
    )
    last_lines = lists[max(lists)].values()
    print("Actions in the last list:", dict(Counter(line["action"] for line in last_lines)))
    print(f"{sum(line['passes'] for line in last_lines):,} crossings")
    return passed and len(sound) <= 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bridges", type=int, default=40, help="5 or more")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, metavar="WEEKS")
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    county = draw_county(args.bridges, rng)
    folder = args.folder / f"{args.bridges}-bridges-seed-{args.seed}"
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        simulate(folder, county, rng)
        (folder / "done").touch()
    began = time.process_time()
    lists = dict(play(folder, county, args.every))
    (folder / "office/lists.json").write_text(json.dumps(lists))
    passed = score(county, lists)
    print(f"{len(lists)} lists took {time.process_time() - began:.0f} s of CPU, with the cutting.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
