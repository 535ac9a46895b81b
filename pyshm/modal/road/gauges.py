"""Each pass's frequencies and levels, gathered from all runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pyshm.modal.gauge import Gauge, Quantity
from pyshm.modal.road.frequency import peaks
from pyshm.modal.road.levels import Leveller
from pyshm.modal.road.runs import FEWEST, Run, Runs
from pyshm.modal.road.search import RoadMode
from pyshm.record import Floats, Indices


class _Readings(NamedTuple):
    """Some passes of one run."""

    number: int  # of the run
    surface: int
    kept: Indices
    values: Floats  # (passes, columns)
    variances: Floats


@dataclass(frozen=True)
class _Era:
    """One surface in each known direction. A drop as it begins is not seen, so it is `vouched` for only if it
    is the first since the owner last said that the bridge was resurfaced, or began beside one that is.
    """

    leveller: Leveller
    vouched: bool
    runs: list[Run] = field(default_factory=list)
    parts: list[_Readings] = field(default_factory=list)

    def admits(self, run: Run) -> bool:
        return all(old.kit.way * run.kit.way < 0 and old.kit.paving == run.kit.paving for old in self.runs)

    def overlaps(self, run: Run) -> bool:
        passes = np.concatenate([old.indices for old in self.runs])
        return np.sum((passes > run.indices[0]) & (passes < run.founded)) >= FEWEST / 2


def frequency_gauge(runs: Runs, mode: RoadMode, found_at: int) -> Gauge:
    """`found_at` is the crossing with which the mode became known."""
    parts, layout = [], runs.layout
    for number, (run, surface) in enumerate(zip(runs.runs, runs.surfaces, strict=True)):
        response = mode.resonance.response(run.spectra(mode.view, mode.stretch))
        values, variances = peaks(response, mode.resonance, mode.width)
        parts.append(_Readings(number, surface, np.arange(len(values)), values[:, None], variances[:, None]))
    (gauge,) = _gauges([("road mode", float(np.exp(mode.log_hertz)))], runs, parts, found_at)
    spans = layout.spans_in(mode.bends) or layout.spans_in([layout.vibrating[mode.stretch]])
    return replace(gauge, members=spans, bends=mode.bends)


def level_gauges(runs: Runs) -> Iterator[Gauge]:
    """A series for each level in each era."""
    levellers: dict[int, tuple[Leveller, _Era]] = {}
    eras: list[_Era] = []
    for number, (run, surface) in enumerate(zip(runs.runs, runs.surfaces, strict=True)):
        kept = np.flatnonzero(np.isfinite([one.scale for one in run.passes]))
        if not run.matched or len(founding := kept[kept < run.stops[0]]) < FEWEST:
            continue
        first = [run.passes[row] for row in founding], run.aligned.only(founding)
        if (shift := levellers[surface][0].shift_of(*first) if surface in levellers else None) is None:
            leveller, surface, shift = Leveller(*first, runs.layout, run.kit.way < 0), number, 0.0
            if not leveller.plausible:
                continue
            if not (eras and eras[-1].admits(run)):
                earlier = [era for era in eras if era.runs[0].kit.paving == run.kit.paving]
                eras.append(
                    _Era(leveller, not earlier or any(x.vouched and x.overlaps(run) for x in earlier))
                )
            levellers[surface] = leveller, eras[-1]
        leveller, era = levellers[surface]
        found = leveller.measure([run.passes[row] for row in kept], run.aligned.only(kept), shift)
        era.runs.append(run)
        era.parts.append(_Readings(number, surface, kept, *found))

    for era in eras:
        leveller = era.leveller
        gauges = _gauges([(level.quantity, level.place) for level in leveller.levels], runs, era.parts)
        errors = np.transpose([leveller.biases, leveller.resolutions]).tolist()
        for gauge, level, (bias, resolution) in zip(gauges, leveller.levels, errors, strict=True):
            share = 1 / sum(other.quantity == level.quantity for other in leveller.levels)
            members = (level.member,) if level.member else ()
            gauge = replace(gauge, certain=era.vouched, members=members, share=share)
            yield replace(gauge, span=level.span, bias=bias, resolution=resolution)


def _gauges(
    columns: Sequence[tuple[Quantity, float]], runs: Runs, parts: Sequence[_Readings], found_at: int = 0
) -> Iterator[Gauge]:
    """A pass that is in two runs keeps the value that was known first."""
    passes = [runs.runs[part.number].passes[row] for part in parts for row in part.kept]
    rows, first = np.unique([one.index for one in passes], return_index=True)
    each = [(part.number, part.surface, max(runs.runs[part.number].founded, found_at)) for part in parts]
    numbers, surfaces, founded = np.repeat(each, [len(part.kept) for part in parts], axis=0)[first].T
    values = np.vstack([part.values for part in parts])[first].T
    variances = np.vstack([part.variances for part in parts])[first].T
    known, log_speeds = np.maximum(rows, founded), np.log([one.speed for one in passes])[first]
    for (quantity, nominal), *found in zip(columns, values, variances, strict=True):
        yield Gauge(quantity, nominal, rows, known, found[0], found[1], log_speeds, numbers, surfaces)
