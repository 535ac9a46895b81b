"""Sorts crossings into runs, each of one vehicle over one surface.

A run is founded on a block of passes, which are fitted together once it has closed. Each later pass is
measured against earlier ones alone. So no measurement moves when more crossings come in.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.modal.layout import UNKNOWN, SpanLayout
from pyshm.modal.road.alignment import ENDS, LIKE_SPEED, Aligned, Aligner, correlation, on_deck
from pyshm.modal.road.channels import LEAST_ROAD, MOST_ROAD, Pass, UnsuitableError, admit, with_pitch
from pyshm.modal.road.spectra import Analyser, Spectra
from pyshm.modal.road.surface import Surface, View
from pyshm.record import Crossing, Floats
from pyshm.results import LeftOut

FEWEST = 6  # passes in a run

_REFERENCE = 200  # passes that are fitted together at most, so that time stays linear
_SAME_LENGTH = 0.1  # as a share
_MISSING_ROAD = 10.0  # m by which a pass may fall short of its run's road
# Correlations. A pass over another surface reaches about 0.3, by the freedom of its warp.
LEAST_MATCH = 0.5
_OF_USUAL_MATCH = 0.75, 0.45  # all along, and on the deck, where a lorry may shake the vehicle
_SAME_SURFACE = 0.5  # between the means of two runs
_GPS_BIAS = 4.0  # m by which two runs may disagree on where the deck is
_AXES = ("forward", "reverse"), ("northbound", "southbound"), ("eastbound", "westbound")


class Kit(NamedTuple):
    """Passes that differ in any of these cannot share a run."""

    vehicle: str
    direction: str
    on_axle: bool
    paired: bool  # there is a second signal
    paving: int  # counts the times that the owner says the bridge was resurfaced
    way: int  # 1 is forward along the deck, -1 in reverse, and 0 not known


@dataclass(frozen=True, eq=False)
class Run:
    """`matched` is False for passes whose surface does not repeat, and can only be cancelled."""

    kit: Kit
    passes: list[Pass]
    aligned: Aligned
    stops: list[int]  # where each block of the passes ends
    layout: SpanLayout
    matched: bool
    _spectra: dict[View, list[list[Spectra]]] = field(default_factory=dict)

    @property
    def length(self) -> float:
        return self.layout.length

    @property
    def indices(self) -> NDArray[np.intp]:
        return np.array([one.index for one in self.passes])

    @property
    def founded(self) -> int:
        """The index of the crossing with which the first block closed."""
        return self.passes[self.stops[0] - 1].index

    def spectra(self, view: View, stretch: int, count: int | None = None) -> Spectra:
        """Of the first `count` passes, or all, on one of the layout's vibrating stretches."""
        view = View(view.cancel and self.kit.paired, view.subtract and self.matched)
        blocks = self._spectra.setdefault(view, [])
        wheelbase = next((one.wheelbase for one in self.passes[: self.stops[0]] if one.wheelbase), None)
        while not blocks or self.stops[len(blocks) - 1] < (count or len(self.passes)):
            known = self.stops[max(len(blocks) - 1, 0)]
            reference = _reference(self.aligned, known)
            surface = Surface(reference, self.length, wheelbase, view)
            analysers = [
                Analyser(reference, surface, self.length, ends, self.kit.way)
                for ends in self.layout.vibrating
            ]
            blocks += [] if blocks else [[analyser.own for analyser in analysers]]
            if len(blocks) < len(self.stops):
                later = self.aligned.only(slice(known, self.stops[len(blocks)]))
                rest = surface.residuals(later)
                blocks.append([analyser.spectra(later, rest) for analyser in analysers])
        return Spectra(*(part[:count] for part in Spectra.joined([block[stretch] for block in blocks])))

    def likeness(self, earlier: "Run") -> float:
        """How much of an earlier run's surface its first block repeats, on the deck or beside it.

        A support that has dropped far makes the deck much louder, but leaves its surface there.
        """
        start = max(self.aligned.x[0], earlier.aligned.x[0]) + _GPS_BIAS
        x = np.arange(start, min(self.aligned.x[-1], earlier.aligned.x[-1]) - _GPS_BIAS, 0.2)
        old, new = earlier._pattern(x), self._pattern(x + np.arange(-_GPS_BIAS, _GPS_BIAS, 0.1)[:, None])
        deck, sides = on_deck(x, self.length), (x < -ENDS, x > self.length + 2 * ENDS)
        if not (deck.any() and (beside := sides[0] | sides[1]).any()):
            return 0.0
        on, *off = (abs(correlation(old[part], new[:, part])).max() for part in (deck, *sides))
        louder = new[:, deck].std() / new[:, beside].std() * old[beside].std() / old[deck].std()
        return float(min(on * louder, np.average(off, weights=np.sum(sides, 1))))

    def _pattern(self, x: Floats) -> Floats:
        first = self.aligned.only(slice(self.stops[0]))
        return np.interp(x, first.x, first.placed(first.signals[0]).mean(0))


class Runs(NamedTuple):
    layout: SpanLayout
    runs: list[Run]  # in the order in which they were founded
    surfaces: list[int]  # for each: the first run on its surface
    left_out: dict[int, LeftOut]  # unnamed


def sort_into_runs(
    crossings: Sequence[Crossing],
    batches: Sequence[int] | None = None,
    founding: int = FEWEST,
    pavings: Sequence[int] | None = None,
    layout: SpanLayout = UNKNOWN,
) -> Runs:
    """`crossings` are in order of time, and `batches` numbers those that are known at once.

    A run's first block closes with the batch that gives it `founding` passes.
    """
    if not crossings or not all(isinstance(crossing, Crossing) for crossing in crossings):
        raise ValueError(
            "pass one or more pyshm.Crossing, and nothing else; read each with pyshm.read_crossing"
        )
    batches, pavings = (given or [0] * len(crossings) for given in (batches, pavings))
    first = crossings[: _closed(batches, founding)]
    length = float(np.percentile([one.length for one in first], 50, method="lower"))
    groups: dict[Kit, list[Pass]] = defaultdict(list)
    layout, left_out, first_direction = layout.on(length), {}, crossings[0].direction
    for index, (crossing, batch, paving) in enumerate(zip(crossings, batches, pavings, strict=True)):
        try:
            if abs(crossing.length / length - 1) > _SAME_LENGTH:
                raise RecordError(
                    f"its deck is {crossing.length:g} m long, not {length:g} m: another bridge?"
                )
            one = admit(index, batch, crossing)
        except RecordError as error:
            left_out[index] = LeftOut("", str(error), index, not isinstance(error, UnsuitableError))
        else:
            paired, way = len(one.signals) > 1, _way(crossing.direction, first_direction)
            groups[Kit(crossing.vehicle, crossing.direction, one.on_axle, paired, paving, way)].append(one)
    runs = [
        run
        for kit, passes in groups.items()
        for run in _runs(kit, with_pitch(_in_small_batches(passes)), layout, founding)
    ]
    used = {one.index for run in runs for one in run.passes}
    unlike = f"fewer than {founding} passes are like it in vehicle, sensors, direction and speed"
    for index in set(range(len(crossings))) - used - left_out.keys():
        left_out[index] = LeftOut("", unlike, index, refused=False)
    runs.sort(key=lambda run: run.founded)
    return Runs(layout, runs, _surfaces(runs), dict(sorted(left_out.items())))


def _way(direction: str, first: str) -> int:
    """Of labels that say nothing themselves, the first is taken as forward, and any other as its opposite.

    A road that runs north-west may be called either, so only the first label's own axis is trusted.
    """
    direction, first = direction.casefold(), first.casefold()
    axis = next((pair for pair in _AXES if direction in pair), None)
    if axis and (first in axis or axis == _AXES[0]):
        return 1 if direction == axis[0] else -1
    return 0 if axis or not direction else 1 if direction == first else -1


def _surfaces(runs: list[Run]) -> list[int]:
    found: list[int] = []
    for number, run in enumerate(runs):
        lane = run.kit.direction, run.kit.paving, True
        earlier = [
            at
            for at, old in enumerate(runs[:number])
            if (old.kit.direction, old.kit.paving, old.matched) == lane
        ]
        likeness, at = max(((run.likeness(runs[at]), at) for at in earlier), default=(0, 0))
        found.append(found[at] if likeness > _SAME_SURFACE else number)
    return found


def _in_small_batches(passes: list[Pass]) -> list[Pass]:
    whole = [list(batch) for _, batch in groupby(passes, attrgetter("batch"))]
    parts = [batch[at : at + _REFERENCE] for batch in whole for at in range(0, len(batch), _REFERENCE)]
    return [replace(one, batch=number) for number, part in enumerate(parts) for one in part]


def _closed(batches: Sequence[int], count: int) -> int:
    """The end of the batch that holds the first `count`."""
    return bisect_right(batches, batches[min(count, len(batches)) - 1])


def _reference(aligned: Aligned, stop: int) -> Aligned:
    return aligned.only(slice(max(0, stop - _REFERENCE), stop))


def _runs(kit: Kit, waiting: list[Pass], layout: SpanLayout, founding: int) -> list[Run]:
    """Another lane, direction or surface needs no label: what does not fit one run may make the next.

    The first block that makes none begins an unmatched run, of the passes that no other run takes as they
    come.
    """
    runs, unmatched, wanted = [], None, founding
    while wanted <= len(waiting):
        batches = [one.batch for one in waiting]
        stop = _closed(batches, wanted)
        start = min(batches.index(batches[stop - 1]), max(0, stop - 2 * founding))
        if run := _run(kit, waiting[start:stop], waiting[stop:], layout, matched=True):
            runs.append(run)
            taken = set(run.passes)
            waiting, wanted = [one for one in waiting[start:] if one not in taken], founding
        else:
            unmatched, wanted = unmatched or (waiting[start:stop], waiting[stop:]), stop + founding // 2
    if unmatched:
        taken = {one for run in runs for one in run.passes if one.batch >= run.passes[run.stops[0] - 1].batch}
        later = [one for one in unmatched[1] if one not in taken]
        runs += filter(None, [_run(kit, unmatched[0], later, layout, matched=False)])
    return runs


def _run(kit: Kit, first: list[Pass], later: list[Pass], layout: SpanLayout, matched: bool) -> Run | None:
    """The run that `first` founds, with the later passes that suit it."""
    road = np.clip(np.percentile([one.road for one in first], 20, axis=0), 0, MOST_ROAD)
    speed = np.percentile([one.speed for one in first], 50, method="lower")
    first, later = (
        [one for one in some if (one.road > road - _MISSING_ROAD).all() and _like(one.speed, speed)]
        for some in (first, later)
    )
    if len(first) < FEWEST or max(road) < LEAST_ROAD:
        return None
    aligner = Aligner(first, layout.length, road)
    aligned = aligner.together(first)
    kept = _matching(aligned, aligned, matched)
    if len(kept) < FEWEST:
        return None
    passes, aligned, stops = [first[row] for row in kept], aligned.only(kept), [len(kept)]
    while later:
        reference = _reference(aligned, len(passes))
        block, later = later[: len(reference.match)], later[len(reference.match) :]
        found = aligner.after(reference, block)
        if not len(kept := _matching(found, reference, matched)):
            break
        passes, aligned = passes + [block[row] for row in kept], aligned.then(found.only(kept))
        stops.append(len(passes))
    return Run(kit, passes, aligned, stops, layout, matched)


def _like(speed: float, usual: float) -> bool:
    return 1 / LIKE_SPEED < speed / usual < LIKE_SPEED


def _matching(aligned: Aligned, reference: Aligned, matched: bool) -> NDArray[np.intp]:
    least = _OF_USUAL_MATCH * np.percentile(reference.match, 80, axis=0)
    return np.flatnonzero((aligned.match > np.maximum(least, [LEAST_MATCH, 0])).all(1) | (not matched))
