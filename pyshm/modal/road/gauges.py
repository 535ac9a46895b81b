"""Each pass's frequencies and levels, gathered from all runs. Each pass is measured once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pyshm.modal.gauge import Gauge, Quantity
from pyshm.modal.road.frequency import Peaks, peaks
from pyshm.modal.road.levels import Leveller
from pyshm.modal.road.run import FEWEST, Run
from pyshm.modal.road.runs import Runs
from pyshm.modal.road.search import RoadMode
from pyshm.modal.road.spectra import Spectra
from pyshm.modal.road.surface import ALONE, View
from pyshm.record import Floats, Indices

# A later vehicle follows a mode in the vertical alone if that holds this many times the information, which is
# one over the variance in log frequency; and more than a few peaks of noise would.
_CLEARER, _CHANCE = 1.5, 0.03**-2


class _Readings:
    """Of the passes of one run that have been `done`, those at `rows`."""

    def __init__(self, run: Run, number: int, surface: int, columns: int) -> None:
        self.run, self.number, self.surface, self.done = run, number, surface, 0
        self.rows = np.empty(0, np.intp)
        self.values, self.variances = np.empty((2, 0, columns))

    def extend(self, rows: Indices, values: Floats, variances: Floats) -> None:
        self.rows, self.done = np.append(self.rows, rows), len(self.run)
        self.values, self.variances = np.vstack([self.values, values]), np.vstack([self.variances, variances])


class FrequencyMeter:
    def __init__(self, runs: Runs, mode: RoadMode, found_at: int, sets: Sequence[range] = ()) -> None:
        """`found_at` is the crossing with which the mode became known. `sets` are those of a comparison."""
        self._runs, self.mode, self.found_at, self._sets = runs, mode, found_at, sets
        self._parts, self._views = list[_Readings](), list[View]()  # for each run

    def update(self) -> None:
        runs = self._runs
        for number in range(len(self._parts), len(runs.runs)):
            self._parts.append(_Readings(runs.runs[number], number, runs.surfaces[number], 1))
            self._views.append(self._view_for(runs.runs[number]))
        for part, view in zip(self._parts, self._views, strict=True):
            if part.done < len(part.run):
                found = self._peaks(self._new_spectra(part.run, view, part.done))
                part.extend(np.arange(part.done, len(part.run)), *np.array(found)[..., None])

    def _new_spectra(self, run: Run, view: View, done: int) -> Spectra:
        if not self._sets:
            return run.spectra(view, done, len(run))[self.mode.stretch]
        each = (run.spectra_together(view, *rows) for rows in map(run.rows_of, self._sets) if rows)
        return Spectra.joined([spectra[self.mode.stretch] for spectra in each])

    def _peaks(self, spectra: Spectra) -> Peaks:
        return peaks(self.mode.resonance.response(spectra), self.mode.resonance, self.mode.width)

    def _view_for(self, run: Run) -> View:
        """The mode's own was chosen for the vehicles of that time. A longer one may cancel the mode too."""
        if run.founded <= self.found_at:
            return self.mode.view
        usual, alone = (
            (1 / self._peaks(run.spectra(view, 0, len(run.first.indices))[self.mode.stretch]).variances).sum()
            for view in (self.mode.view, ALONE)
        )
        return ALONE if alone > _CLEARER * max(usual, _CHANCE) else self.mode.view

    def gauge(self) -> Gauge:
        mode, layout = self.mode, self._runs.layout
        (gauge,) = _gauges([("road mode", float(np.exp(mode.log_hertz)))], self._parts, self.found_at)
        spans = layout.spans_in(mode.bends) or layout.spans_in([layout.vibrating[mode.stretch]])
        return replace(gauge, members=spans, bends=mode.bends)


@dataclass(frozen=True)
class _Era:
    """One surface in each known direction. A drop as it begins is not seen, so it is `vouched` for only if it
    is the first since the owner last said that the bridge was resurfaced, or began beside one that is.
    """

    leveller: Leveller
    vouched: bool
    parts: list[_Readings] = field(default_factory=list)

    def admits(self, run: Run) -> bool:
        kits = [part.run.kit for part in self.parts]
        return all(kit.way * run.kit.way < 0 and kit.paving == run.kit.paving for kit in kits)

    def overlaps(self, run: Run) -> bool:
        passes = np.concatenate([part.run.indices for part in self.parts])
        return np.sum((passes > run.indices[0]) & (passes < run.founded)) >= FEWEST / 2


class LevelMeter:
    """A series for each level in each era."""

    def __init__(self, runs: Runs) -> None:
        self._runs, self._placed, self._eras = runs, 0, list[_Era]()
        self._surfaces: dict[int, tuple[Leveller, _Era]] = {}
        self._parts: list[tuple[_Readings, Leveller, float]] = []  # with the metres by which it is shifted

    def update(self) -> None:
        for number in range(self._placed, len(self._runs.runs)):
            self._place(number)
        self._placed = len(self._runs.runs)
        for part, leveller, shift in self._parts:
            if len(rows := _upright(part.run, part.done, len(part.run))):
                passes, aligned = part.run.passes(part.done, len(part.run))
                found = leveller.measure([passes[row] for row in rows], aligned.only(rows), shift)
                part.extend(part.done + rows, *found)

    def _place(self, number: int) -> None:
        """A new run, on its surface and in its era."""
        run, surface, eras = self._runs.runs[number], self._runs.surfaces[number], self._eras
        if not run.matched or len(rows := _upright(run, 0, len(run.first.indices))) < FEWEST:
            return
        passes, aligned = run.passes(0, len(run.first.indices))
        first = [passes[row] for row in rows], aligned.only(rows)
        if (
            shift := self._surfaces[surface][0].shift_of(*first) if surface in self._surfaces else None
        ) is None:
            leveller, surface, shift = Leveller(*first, run.layout, run.kit.way < 0), number, 0.0
            if not leveller.plausible:
                return
            if not (eras and eras[-1].admits(run)):
                earlier = [era for era in eras if era.parts[0].run.kit.paving == run.kit.paving]
                eras.append(
                    _Era(leveller, not earlier or any(x.vouched and x.overlaps(run) for x in earlier))
                )
            self._surfaces[surface] = leveller, eras[-1]
        leveller, era = self._surfaces[surface]
        era.parts.append(_Readings(run, number, surface, len(leveller.levels)))
        self._parts.append((era.parts[-1], leveller, shift))

    def gauges(self) -> Iterator[Gauge]:
        for era in self._eras:
            leveller = era.leveller
            gauges = _gauges([(level.quantity, level.place) for level in leveller.levels], era.parts)
            errors = np.transpose([leveller.biases, leveller.resolutions]).tolist()
            for gauge, level, (bias, resolution) in zip(gauges, leveller.levels, errors, strict=True):
                share = 1 / sum(other.quantity == level.quantity for other in leveller.levels)
                members = (level.member,) if level.member else ()
                gauge = replace(gauge, certain=era.vouched, members=members, share=share)
                yield replace(gauge, span=level.span, bias=bias, resolution=resolution)


def _upright(run: Run, start: int, stop: int) -> Indices:
    """Of these rows, those whose vertical has a known sign and unit."""
    return np.flatnonzero(np.isfinite(run.table["scale"][start:stop]))


def _gauges(
    columns: Sequence[tuple[Quantity, float]], parts: Sequence[_Readings], found_at: int = 0
) -> Iterator[Gauge]:
    """A pass that is in two runs keeps the value that was known first."""
    indices, speeds = (
        np.concatenate([x.run.table[name][x.rows] for x in parts]) for name in ("index", "speed")
    )
    rows, first = np.unique(indices, return_index=True)
    each = [(part.number, part.surface, max(part.run.founded, found_at)) for part in parts]
    numbers, surfaces, founded = np.repeat(each, [len(part.rows) for part in parts], axis=0)[first].T
    values = np.vstack([part.values for part in parts])[first].T
    variances = np.vstack([part.variances for part in parts])[first].T
    known, log_speeds = np.maximum(rows, founded), np.log(speeds[first])
    for (quantity, nominal), *found in zip(columns, values, variances, strict=True):
        yield Gauge(quantity, nominal, rows, known, found[0], found[1], log_speeds, numbers, surfaces)
