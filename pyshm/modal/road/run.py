"""A run: the passes of one vehicle over one surface.

It is founded on a block of passes, which are fitted together. Each later block is measured against earlier
passes alone. So no measurement moves when more crossings come in, and a run can be stored and carried on.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.cache import Forgetful
from pyshm.modal.layout import SpanLayout
from pyshm.modal.road.alignment import ENDS, LIKE_SPEED, Aligned, Aligner, Patterns, correlation, on_deck
from pyshm.modal.road.channels import LEAST_ROAD, MOST_ROAD, Pass, admit
from pyshm.modal.road.spectra import Analyser, Residuals, Spectra
from pyshm.modal.road.surface import CANCELLED, Surface, Traces, View
from pyshm.record import Crossing, Flags, Floats, Indices

FEWEST = 6  # passes in a run
MOST_TOGETHER = 200  # passes that are fitted together, so that time stays linear
# The passes before a block, against which it is measured. What a heavy vehicle sets off repeats too, and is
# subtracted at its old frequency. That can halve a change until these passes are newer than it.
_REFERENCE = 64

_MISSING_ROAD = 10.0  # m by which a pass may fall short of its run's road
# Correlations. A pass over another surface reaches about 0.3, by the freedom of its warp.
LEAST_MATCH = 0.5
_OF_USUAL_MATCH = 0.75, 0.45  # all along, and on the deck, where a lorry may shake the vehicle
# Another vehicle leaves more beside the deck, and what it leaves of the joints would pass for a mode.
_MOST_MISFIT = 10.0  # times the usual power there
_GPS_BIAS = 4.0  # m by which two runs may disagree on where the deck is


class Kit(NamedTuple):
    """Passes that differ in any of these cannot share a run."""

    vehicle: str
    direction: str
    on_axle: bool
    paired: bool  # there is a second signal
    paving: int  # counts the times that the owner says the bridge was resurfaced
    way: int  # 1 is forward along the deck, -1 in reverse, and 0 not known


class Felt(NamedTuple):
    """The road, as some passes felt it."""

    indices: Indices
    x: Floats
    placed: Floats  # (passes, places): the vertical
    speeds: Floats  # on the deck


class _Usual(NamedTuple):
    road: Floats  # m before and after the deck
    speed: float

    def suits(self, one: Pass) -> bool:
        like = 1 / LIKE_SPEED < one.speed / self.speed < LIKE_SPEED
        return like and min(one.road[0] - self.road[0], one.road[1] - self.road[1]) > -_MISSING_ROAD


class _Fit(NamedTuple):
    rows: tuple[int, int]  # of its reference
    surface: Surface
    analysers: list[Analyser]  # for each of the layout's vibrating stretches


class Run(Forgetful):
    """It is stored without its passes' signals, and reads again from `crossings` those that it needs.

    Attributes:
        matched: False for passes whose surface does not repeat, and can only be cancelled.
        founded: The index of the crossing with which it became known.
        first: The block that founded it.
        table: For each pass, its "index", "speed", "scale" and "match", and all that lines it up again.
    """

    def __init__(
        self,
        kit: Kit,
        first: Sequence[Pass],
        crossings: Sequence[Crossing],
        layout: SpanLayout,
        matched: bool,
        founded: int,
    ) -> None:
        """It stays empty if too few of the `first` passes are alike."""
        self.kit, self.layout, self.matched, self.founded = kit, layout, matched, founded
        self._crossings = crossings
        self.table: Any = ()
        self._starts = [0]  # each block's first row
        self._room = 0  # the passes that the last block may yet be offered
        self._fits: dict[View, _Fit] = {}  # for the newest block that was analysed in each view
        road = np.clip(np.percentile([one.road for one in first], 20, axis=0), 0, MOST_ROAD)
        self._usual = _Usual(road, np.percentile([one.speed for one in first], 50, method="lower"))
        if len(first := list(filter(self._usual.suits, first))) < FEWEST or max(road) < LEAST_ROAD:
            return
        self._aligner = Aligner(first, layout.length, road)
        aligned = self._aligner.together(first)
        if (kept := self._matching(aligned, _least_match(aligned))).sum() >= FEWEST:
            self._append(first, aligned, kept)
            self._wheelbase = next((one.wheelbase for one in compress(first, kept) if one.wheelbase), None)
            self.first = self.felt(0, len(self))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def indices(self) -> Indices:
        return self.table["index"]

    def rows_of(self, crossings: range) -> tuple[int, int] | None:
        """The first row that holds one of them, and the row after the last."""
        start, stop = np.searchsorted(self.indices, [crossings.start, crossings.stop]).tolist()
        return (start, stop) if start < stop else None

    def take(self, passes: Sequence[Pass]) -> None:
        """Those of some later passes that suit it. A whole block in which none matches ends the run."""
        offered = list(filter(self._usual.suits, passes))
        while offered and (self._room or len(self) > self._starts[-1]):
            if not self._room:
                self._open_block()
            block, offered = offered[: self._room], offered[self._room :]
            self._room -= len(block)
            aligned = self._aligner.after(self._patterns, block)
            same_vehicle = self._surface.misfits(Traces(aligned)) < _MOST_MISFIT
            self._append(block, aligned, same_vehicle & self._matching(aligned, self._least))

    def _open_block(self) -> None:
        reference = self.passes(*_before(len(self)))[1]
        self._patterns, self._least = Patterns.of(reference), _least_match(reference)
        self._starts, self._room = [*self._starts, len(self)], len(reference.match)
        if len(self._starts).bit_count() == 1:  # ever more seldom, since a vehicle changes little
            self._surface = Surface(reference, self.layout.length, self._wheelbase, self._possible(CANCELLED))
            self._surface.learn(Traces(reference))

    def _matching(self, aligned: Aligned, least: Floats) -> Flags:
        return np.asarray((aligned.match > least).all(1) | (not self.matched))

    def _append(self, passes: Sequence[Pass], aligned: Aligned, kept: Flags) -> None:
        if kept.any():
            passes, aligned = list(compress(passes, kept)), aligned.only(kept)
            self._held[len(self)], rows = (passes, aligned), _rows(passes, aligned)
            self.table = np.concatenate([self.table, rows]) if len(self) else rows

    @cached_property
    def _held(self) -> dict[int, tuple[list[Pass], Aligned]]:
        """The newest passes, in pieces, by each one's first row."""
        return {}

    def passes(self, start: int, stop: int) -> tuple[list[Pass], Aligned]:
        """At these rows."""
        if start < (held := min(self._held, default=len(self))):
            rows = self.table[start:held]
            passes = [
                admit(index, 0, self._crossings[index]).pitching(pitch)
                for index, pitch in zip(rows["index"].tolist(), rows["pitch"], strict=True)
            ]
            self._held[start] = passes, self._aligner.again(passes, rows["match"], rows["warp"], rows["sign"])
        pieces = [
            (passes[part], aligned.only(part))
            for first, (passes, aligned) in sorted(self._held.items())
            if first < stop and passes[part := slice(max(start - first, 0), stop - first)]
        ]
        return [one for some, _ in pieces for one in some], Aligned.joined([x for _, x in pieces])

    def felt(self, start: int, stop: int) -> Felt:
        _, aligned = self.passes(start, stop)
        speeds = aligned.speeds(0, self.layout.length)
        return Felt(self.indices[start:stop], aligned.x, aligned.placed(aligned.signals[0]), speeds)

    def spectra(self, view: View, start: int, stop: int) -> list[Spectra]:
        """On each vibrating stretch, for the passes at these rows, each against those before its block."""
        view, parts = self._possible(view), []
        for block, end in pairwise([*self._starts, len(self)]):
            if (first := max(block, start)) >= (last := min(end, stop)):
                continue
            if not block:
                parts.append([own.only(slice(first, last)) for own in self._fitted(view, 0, end)[1]])
                continue
            if view not in self._fits or self._fits[view].rows != _before(block):
                self._fits[view] = self._fitted(view, *_before(block))[0]
            _, surface, analysers = self._fits[view]
            felt = Traces(self.passes(first, last)[1])
            rest = Residuals(felt.aligned, surface.residuals(felt))
            parts.append([analyser.spectra(rest) for analyser in analysers])
        return list(map(Spectra.joined, zip(*parts, strict=True)))

    def spectra_together(self, view: View, start: int, stop: int) -> list[Spectra]:
        """Likewise, but each against the others. Too few are fitted with those just before them."""
        first = min(start, max(stop - 3 * FEWEST, 0))
        cuts = np.linspace(first, stop, 2 + (stop - first - 1) // MOST_TOGETHER).astype(int).tolist()
        parts = [self._fitted(self._possible(view), *rows)[1] for rows in pairwise(cuts)]
        return [Spectra.joined(x).only(slice(start - first, None)) for x in zip(*parts, strict=True)]

    def _possible(self, view: View) -> View:
        return View(view.cancel and self.kit.paired, view.subtract and self.matched)

    @cached_property
    def _latest(self) -> dict[tuple[int, int], tuple[Traces, dict[View, tuple[_Fit, list[Spectra]]]]]:
        """The last few sets of rows that were fitted, in each view."""
        return {}

    def _fitted(self, view: View, start: int, stop: int) -> tuple[_Fit, list[Spectra]]:
        """With the passes' own spectra."""
        if (rows := (start, stop)) not in self._latest:
            self._latest = dict(list(self._latest.items())[-1:])
            self._latest[rows] = Traces(self.passes(*rows)[1]), {}
        felt, views = self._latest[rows]
        if view not in views:
            reference, length = felt.aligned, self.layout.length
            surface = Surface(reference, length, self._wheelbase, view)
            analysers = [Analyser(reference, surface, length, x, self.kit.way) for x in self.layout.vibrating]
            rest = Residuals(reference, surface.learn(felt))
            views[view] = _Fit(rows, surface, analysers), [analyser.learn(rest) for analyser in analysers]
        return views[view]

    def likeness(self, earlier: "Run") -> float:
        """How much of an earlier run's surface its first block repeats, on the deck or beside it.

        A support that has dropped far makes the deck much louder, but leaves its surface there.
        """
        one, other, length = self.first, earlier.first, self.layout.length
        x = np.arange(max(one.x[0], other.x[0]) + _GPS_BIAS, min(one.x[-1], other.x[-1]) - _GPS_BIAS, 0.2)
        old = np.interp(x, other.x, other.placed.mean(0))
        new = np.interp(x + np.arange(-_GPS_BIAS, _GPS_BIAS, 0.1)[:, None], one.x, one.placed.mean(0))
        deck, sides = on_deck(x, length), (x < -ENDS, x > length + 2 * ENDS)
        if not (deck.any() and (beside := sides[0] | sides[1]).any()):
            return 0.0
        on, *off = (abs(correlation(old[part], new[:, part])).max() for part in (deck, *sides))
        louder = new[:, deck].std() / new[:, beside].std() * old[beside].std() / old[deck].std()
        return float(min(on * louder, np.average(off, weights=np.sum(sides, 1))))


def _before(block: int) -> tuple[int, int]:
    """The rows that are the reference of the block that starts at this one."""
    return max(0, block - _REFERENCE), block


def _least_match(reference: Aligned) -> Floats:
    return np.maximum(_OF_USUAL_MATCH * np.percentile(reference.match, 80, axis=0), [LEAST_MATCH, 0])


def _rows(passes: Sequence[Pass], aligned: Aligned) -> NDArray[Any]:
    columns = {name: np.array([getattr(one, name) for one in passes]) for name in ("index", "speed", "scale")}
    columns["scale"] = columns["scale"].astype(float)
    columns["pitch"] = np.array(
        [np.zeros(3) if one.axes is None else one.axes[1] for one in passes], np.float32
    )
    columns |= {"match": aligned.match, "warp": aligned.warps, "sign": aligned.signs}
    kinds = [(name, x.dtype, x.shape[1:]) for name, x in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), kinds))
