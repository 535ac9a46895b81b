"""The report of `pyshm compare`."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pyshm.archive import Failure
from pyshm.comparison.result import Comparison
from pyshm.files import FilePath
from pyshm.reports.page import Verdict, counted, write_page

_MOST_URGENT_FIRST = ("alarm", "warning", "fine")


class _Section(NamedTuple):
    name: str
    verdict: Verdict
    result: Comparison | None


def report_comparison(
    path: FilePath,
    result: Comparison | Mapping[str, Comparison | Failure],
    title: str = "",
    baseline: FilePath = "",
    recent: FilePath = "",
) -> None:
    """Write the page for a result of `pyshm.compare`, or for those of several bridges by name.

    `title` heads the page, and `baseline` and `recent` name the passes' sources.
    """
    outcomes = {"": result} if isinstance(result, Comparison) else result
    bridges = [_bridge(name, outcome) for name, outcome in outcomes.items()]
    bridges.sort(key=lambda bridge: _MOST_URGENT_FIRST.index(bridge.verdict.tone))
    name, verdict, _ = bridges[0] if len(bridges) == 1 else _Section("", _overall(bridges), None)
    sources = {"baseline": baseline, "recent": recent}
    write_page(path, "comparison", title or name, verdict, bridges=bridges, sources=sources)


def _bridge(name: str, outcome: Comparison | Failure) -> _Section:
    if isinstance(outcome, Failure):
        sentence = f"The passes could not be compared: {outcome.message}."
        return _Section(name, Verdict("warning", "Not assessed: a change is not ruled out", sentence), None)
    verdict = {
        "changed": Verdict("alarm", "The bridge has changed", outcome.reason),
        "inconclusive": Verdict("warning", "Inconclusive: a change is not ruled out", outcome.reason),
        "unchanged": Verdict("fine", "No change was found", outcome.reason),
    }[outcome.status]
    if outcome.as_of:
        verdict = verdict._replace(headline=f"{verdict.headline}, as of {outcome.as_of}")
    return _Section(name, verdict, outcome)


def _overall(bridges: list[_Section]) -> Verdict:
    tones, total = Counter(bridge.verdict.tone for bridge in bridges), counted(len(bridges), "bridge")
    worst = bridges[0].verdict.tone
    headline = {
        "alarm": f"{tones['alarm']} of {total} changed",
        "warning": f"A change is not ruled out on {tones['warning']} of {total}",
        "fine": f"No change was found on {total}",
    }[worst]
    counts = f"Changed: {tones['alarm']}. Undecided: {tones['warning']}. No change found: {tones['fine']}."
    return Verdict(worst, headline, counts)
