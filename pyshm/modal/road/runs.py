"""Sorts crossings into runs, as they come in. The outcome is the same however they are portioned."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from pyshm.errors import RecordError
from pyshm.modal.layout import UNKNOWN, SpanLayout
from pyshm.modal.road.channels import Pass, PitchFinder, UnsuitableError, admit
from pyshm.modal.road.run import FEWEST, MOST_TOGETHER, Kit, Run
from pyshm.record import Crossing
from pyshm.results import LeftOut

_SAME_LENGTH = 0.1  # as a share
_SAME_SURFACE = 0.5  # the correlation between the means of two runs
_RAREST = 3  # a lane or an unnamed vehicle needs one pass in this many to found a run
_AXES = ("forward", "reverse"), ("northbound", "southbound"), ("eastbound", "westbound")


class Runs:
    """A bridge's crossings, which are in order of time, and may grow by whole batches.

    A batch holds those that are known at once. A run's first block closes with the batch that gives it
    `founding` passes. So many crossings also fix the deck's length.

    Attributes:
        runs: In the order in which they were founded.
        surfaces: For each, the first run on its surface.
        count: Of the crossings that have been sorted.
    """

    def __init__(
        self, crossings: Sequence[Crossing], batches: Sequence[int], founding: int, layout: SpanLayout
    ) -> None:
        first = [crossings[index] for index in range(_closed(batches, founding))]
        self.layout = layout.on(float(np.percentile([one.length for one in first], 50, method="lower")))
        self._crossings, self._founding, self._first_direction = crossings, founding, first[0].direction
        self.runs, self.surfaces, self.count = list[Run](), list[int](), 0
        self._sorters: dict[Kit, _Sorter] = {}
        self._unfit: dict[int, LeftOut] = {}

    def update(self, batches: Sequence[int], pavings: Sequence[int]) -> None:
        """Sorts the new crossings. Each argument has a number for every crossing so far."""
        groups: dict[Kit, list[Pass]] = defaultdict(list)
        for index in range(self.count, len(batches)):
            crossing, length = self._crossings[index], self.layout.length
            try:
                if abs(crossing.length / length - 1) > _SAME_LENGTH:
                    raise RecordError(
                        f"its deck is {crossing.length:g} m long, not {length:g} m: another bridge?"
                    )
                one = admit(index, batches[index], crossing)
            except RecordError as error:
                self._unfit[index] = LeftOut("", str(error), index, not isinstance(error, UnsuitableError))
            else:
                mount = crossing.vehicle, crossing.direction, one.on_axle, len(one.signals) > 1
                groups[Kit(*mount, pavings[index], _way(crossing.direction, self._first_direction))].append(
                    one
                )
        self.count, founded = len(batches), []
        for kit, passes in groups.items():
            sorter = self._sorters.setdefault(kit, _Sorter(kit, self._crossings, self.layout, self._founding))
            founded += sorter.add(passes)
        for run in sorted(founded, key=attrgetter("founded")):
            self.surfaces.append(self._surface_of(run))
            self.runs.append(run)

    def _surface_of(self, run: Run) -> int:
        lane = run.kit.direction, run.kit.paving, True
        earlier = [
            at for at, old in enumerate(self.runs) if (old.kit.direction, old.kit.paving, old.matched) == lane
        ]
        likeness, at = max(((run.likeness(self.runs[at]), at) for at in earlier), default=(0, 0))
        return self.surfaces[at] if likeness > _SAME_SURFACE else len(self.runs)

    @property
    def pending(self) -> list[int]:
        """The first crossings of a new vehicle or direction on a known paving, too few to be tried yet."""
        known = {run.kit.paving for run in self.runs}
        return [index for kit, one in self._sorters.items() if kit.paving in known for index in one.untried]

    @property
    def left_out(self) -> dict[int, LeftOut]:
        """Unnamed."""
        unused = set(range(self.count)).difference(*(run.indices.tolist() for run in self.runs))
        unlike = f"fewer than {self._founding} passes are like it in vehicle, sensors, direction and speed"
        return {
            index: self._unfit.get(index) or LeftOut("", unlike, index, False) for index in sorted(unused)
        }


def sort_into_runs(
    crossings: Sequence[Crossing], batches: Sequence[int] | None = None, layout: SpanLayout = UNKNOWN
) -> Runs:
    """All at once."""
    if not crossings or not all(isinstance(crossing, Crossing) for crossing in crossings):
        raise ValueError(
            "pass one or more pyshm.Crossing, and nothing else; read each with pyshm.read_crossing"
        )
    none = [0] * len(crossings)
    runs = Runs(crossings, batches or none, FEWEST, layout)
    runs.update(batches or none, none)
    return runs


class _Sorter:
    """One kit's passes. Another lane or surface needs no label: what does not fit one run may make the next.

    The first block that makes none begins an unmatched run, of the passes that no other takes as they come.
    """

    def __init__(self, kit: Kit, crossings: Sequence[Crossing], layout: SpanLayout, founding: int) -> None:
        self._kit, self._crossings, self._layout, self._founding = kit, crossings, layout, founding
        self._with_pitch, self._matched, self._waiting = PitchFinder(), list[Run](), list[Pass]()
        self._wanted = founding  # waiting passes, for the next attempt to found a run
        self._today, self._now = 0, 0  # the newest batch and the newest pass that an attempt has met
        self._unmatched: Run | None = None
        self._indices = list[int]()  # of all its passes

    @property
    def untried(self) -> list[int]:
        return [] if self._now else [one.index for one in self._waiting]

    def add(self, passes: list[Pass]) -> list[Run]:
        """Gives the runs that these found."""
        passes, founded = self._with_pitch(_in_small_batches(passes)), []
        self._indices += [one.index for one in passes]
        for run in self._matched:
            passes = _left_by(run, passes)
        self._waiting += passes
        while self._wanted <= len(self._waiting):
            batches = [one.batch for one in self._waiting]
            stop = _closed(batches, self._wanted)
            if stale := self._outliers(stop):
                self._waiting, self._wanted = self._waiting[stale:], self._founding
                continue
            start = min(batches.index(batches[stop - 1]), max(0, stop - 2 * self._founding))
            first, later = self._waiting[start:stop], self._waiting[stop:]
            self._today, self._now = max((self._today, self._now), (first[-1].batch, first[-1].index))
            if run := self._run(first, matched=True):
                self._matched.append(run)
                founded.append(run)
                later = _left_by(run, later)
                self._waiting, self._wanted = _outside(run, first) + later, self._founding
                left = set(self._waiting)
                passes = [one for one in passes if one.batch < self._today or one in left]
                continue
            if self._unmatched is None:
                self._unmatched = self._run(first, matched=False)
                founded += [self._unmatched] * bool(self._unmatched)
            stale = max(0, stop - 2 * self._founding)
            self._waiting, self._wanted = self._waiting[stale:], stop - stale + self._founding // 2
        if self._unmatched:
            self._unmatched.take([one for one in passes if one.index > self._unmatched.founded])
        return founded

    def _outliers(self, stop: int) -> int:
        """How many waiting passes are too old to join those up to `stop`, which may be another vehicle's."""
        last = self._waiting[stop - 1]
        oldest = self._indices[max(0, bisect_right(self._indices, last.index) - _RAREST * self._founding)]
        return sum(one.index < oldest and one.batch < last.batch for one in self._waiting[:stop])

    def _run(self, first: list[Pass], matched: bool) -> Run:
        return Run(self._kit, first, self._crossings, self._layout, matched, self._now)


def _left_by(run: Run, passes: list[Pass]) -> list[Pass]:
    run.take(passes)
    return _outside(run, passes)


def _outside(run: Run, passes: list[Pass]) -> list[Pass]:
    taken = set(run.indices.tolist())
    return [one for one in passes if one.index not in taken]


def _way(direction: str, first: str) -> int:
    """Of labels that say nothing themselves, the first is taken as forward, and any other as its opposite.

    A road that runs north-west may be called either, so only the first label's own axis is trusted.
    """
    direction, first = direction.casefold(), first.casefold()
    axis = next((pair for pair in _AXES if direction in pair), None)
    if axis and (first in axis or axis == _AXES[0]):
        return 1 if direction == axis[0] else -1
    return 0 if axis or not direction else 1 if direction == first else -1


def _in_small_batches(passes: list[Pass]) -> list[Pass]:
    """A large batch is divided, and each part is numbered after its first pass."""
    for _, batch in groupby(passes, attrgetter("batch")):
        for at, one in enumerate(whole := list(batch)):
            one.batch = whole[at - at % MOST_TOGETHER].index
    return passes


def _closed(batches: Sequence[int], count: int) -> int:
    """The end of the batch that holds the first `count`."""
    return bisect_right(batches, batches[min(count, len(batches)) - 1])
