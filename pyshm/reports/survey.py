"""The report of `pyshm survey`. Its drawings are plain SVG, so that thousands of bridges take a moment."""

import base64
import math
from collections.abc import Sequence
from datetime import date, timedelta
from hashlib import sha256
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from pyshm._native.history import RULED_OUT
from pyshm.comparison.priors import LEAST_DROP
from pyshm.files import FilePath
from pyshm.readers.bridges import MappedBridge
from pyshm.record import Floats
from pyshm.reports.page import Tone, Verdict, counted, write_page
from pyshm.surveys.news import headline
from pyshm.surveys.result import Survey, SurveyedBridge
from pyshm.surveys.weekly import WeeklySeries

# In pixels.
_MAP_WIDTH, _MAP_MARGIN = 800, 45
_LEAST_HEIGHT, _HEIGHT_FOR_FEW, _HEIGHT_FOR_MANY = 160, 220, 400
_LETTER, _LINE = 7.5, 16  # of a label
_TREND_LEFT, _TREND_RIGHT, _TREND_TOP, _TREND_BOTTOM = 62, 790, 18, 110

_SMALLEST_MAP = 500.0  # m across
_LONGEST_LABEL = 28  # characters
_MOST_NAMED = 12  # on a map with more bridges, only the changed ones are named


class _Mark(NamedTuple):
    x: float
    y: float
    rank: int
    line: SurveyedBridge
    label: str
    leftward: bool


class _Map(NamedTuple):
    height: float
    marks: list[_Mark]
    roads: str  # an SVG path
    bar: float  # pixels
    bar_text: str


class _Chart(NamedTuple):
    title: str
    errors: str  # SVG paths, as are the next two
    sound: str
    changed: str
    levels: list[tuple[float, str]]  # y and value of the sound level, and of the fall to rule out
    marks: list[tuple[float, str, str]]  # x, label and words, of the onset and each event
    since: float  # x
    days: tuple[date, date]


def report_survey(path: FilePath, result: Survey, title: str = "") -> None:
    """Write the page for a result of `pyshm.survey`. `title` heads it."""
    script = (files("pyshm.reports") / "survey.js.jinja").read_text("utf-8")
    write_page(
        path,
        "survey",
        title,
        _overall(result),
        survey=result,
        news=result.news,
        ranks={line.key: rank for rank, line in enumerate(result, 1)},
        map=_map(result),
        chart=_chart,
        refused=result.refused + result.uncut,
        finite=math.isfinite,
        ruled_out=RULED_OUT,
        script=script,
        script_hash=base64.b64encode(sha256(script.encode()).digest()).decode(),
    )


def _overall(result: Survey) -> Verdict:
    """Green is for a list that is all cleared. One with nothing to do, but spans unseen, is neutral."""
    counts, news = result.counts, result.news
    tone: Tone = "fine" if result.status == "unchanged" else "neutral"
    if "changed" in counts:
        tone = "alarm"
    elif news or "needs attention" in counts:
        tone = "warning"
    standing = counts.get("changed", 0) - sum(one.kind == "alarm" for one in news)
    unanswered = f"; {counted(standing, 'earlier alarm')} unanswered" * bool(standing)
    return Verdict(tone, headline(news) + unanswered, f"From {result.since} to {result.as_of}.")


def _map(result: Survey) -> _Map | None:
    placed = [(rank, line, line.place) for rank, line in enumerate(result, 1) if line.place]
    if not placed:
        return None
    longitude, latitude = np.transpose([place for _, _, place in placed])
    plane = MappedBridge("", ((longitude[0], float(np.median(latitude))),))
    points = plane.on_plane(latitude, longitude)
    east, north = points.real, points.imag
    few = len(placed) <= _MOST_NAMED
    room = np.array([_MAP_WIDTH, _HEIGHT_FOR_FEW if few else _HEIGHT_FOR_MANY]) - 2 * _MAP_MARGIN
    scale = float((room / np.maximum([np.ptp(east), np.ptp(north)], _SMALLEST_MAP)).min())  # pixels a metre
    height = max(float(np.ptp(north)) * scale + 2 * _MAP_MARGIN, _LEAST_HEIGHT)
    centre = complex(east.min() + east.max(), north.min() + north.max()) / 2

    def pixels(longitude: Floats, latitude: Floats) -> Floats:
        at = (plane.on_plane(latitude, longitude) - centre) * scale
        return np.array([_MAP_WIDTH / 2 + at.real, height / 2 - at.imag])

    across, down = pixels(longitude, latitude)
    roads = _roads([pixels(*np.transpose(road)).T for road in result.roads])
    marks = []
    taken: list[tuple[float, float, float]] = []  # the labels so far: left, right and y
    for (rank, line, _), x, y in zip(placed, across.round(1).tolist(), down.round(1).tolist(), strict=True):
        label = line.bridge if len(line.bridge) <= _LONGEST_LABEL else f"{line.bridge[: _LONGEST_LABEL - 1]}…"
        width, leftward = _LETTER * (len(label) + 2), x > _MAP_WIDTH * 0.7
        left = x - width * leftward
        wanted = few or line.status == "changed"
        if wanted and not any(
            left < end and left + width > at and abs(y - row) < _LINE for at, end, row in taken
        ):
            taken.append((left, left + width, y))
        else:
            label = ""
        marks.append(_Mark(x, y, rank, line, label, leftward))
    power = 10 ** math.floor(math.log10(_MAP_WIDTH / 5 / scale))
    metres = max(step * power for step in (1, 2, 5) if step * power * scale <= _MAP_WIDTH / 4)
    text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    return _Map(round(height), marks[::-1], roads, round(metres * scale), text)  # the most urgent on top


def _roads(lines: Sequence[Floats]) -> str:
    """Each step from pixel to pixel is drawn once, however often it was driven."""
    pixels = (map(tuple, line.round().astype(int).tolist()) for line in lines)
    steps = {(min(step), max(step)) for points in pixels for step in pairwise(points) if step[0] != step[1]}
    return "".join("M{} {} {} {}".format(*start, *end) for start, end in sorted(steps))


def _chart(series: WeeklySeries, line: SurveyedBridge, result: Survey) -> _Chart:
    in_hertz, weeks = series.unit == "Hz", series.weeks
    levels = series.sound, series.sound * (1 - RULED_OUT) if in_hertz else series.sound - LEAST_DROP
    onset = date.fromisoformat(line.onset) if line.onset else date.max
    marks: list[tuple[date, str, str]] = [(event.day.date, event.action, event.note) for event in line.events]
    marks += [(onset, "onset", "")] * bool(line.onset)
    # A week of one or two passes may show a wrong peak. It is drawn at the edge, and sets no scale.
    usual = median_filter([week.value for week in weeks], 5, mode="nearest").tolist()
    shown, margin = [*levels, *usual], (levels[0] - levels[1]) / 2
    first, days = weeks[0].monday, (result.as_of - weeks[0].monday).days + 1
    low, high = min(shown) - margin, max(shown) + margin

    def x(day: date) -> int:
        return round(_TREND_LEFT + (_TREND_RIGHT - _TREND_LEFT) * min(max((day - first).days / days, 0), 1))

    def y(value: float) -> int:
        return round(
            _TREND_BOTTOM + (_TREND_TOP - _TREND_BOTTOM) * min(max((value - low) / (high - low), 0), 1)
        )

    middles = [(monday + timedelta(3), value, error) for monday, value, error in weeks]
    return _Chart(
        series.title,
        "".join(f"M{x(day)} {y(value - error)}V{y(value + error)}" for day, value, error in middles),
        "".join(f"M{x(day)} {y(value)}h0" for day, value, _ in middles if day < onset),
        "".join(f"M{x(day)} {y(value)}h0" for day, value, _ in middles if day >= onset),
        [(y(level), f"{level:.2f} Hz" if in_hertz else f"{level:.0f} mm") for level in levels],
        [(x(day), label, f"{label} {day} {note}".strip()) for day, label, note in marks if day >= first],
        x(result.since),
        (first, result.as_of),
    )
