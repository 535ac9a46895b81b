"""Measures crossings that hold the road either side of the deck."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyshm.comparison.measured import FIRST_SEARCH, Measured
from pyshm.comparison.result import RoadEvidence
from pyshm.modal.gauge import Gauge
from pyshm.modal.layout import SpanLayout
from pyshm.modal.road.gauges import FrequencyMeter, LevelMeter
from pyshm.modal.road.joints import worse_joint
from pyshm.modal.road.runs import Runs, sort_into_runs
from pyshm.modal.road.search import RoadMode, find_modes, spectra_of, unbent, why_unseen
from pyshm.modal.road.spectra import HERTZ, Spectra
from pyshm.modal.road.surface import CANCELLED
from pyshm.record import Crossing, Floats

_FOUNDING = 16  # passes of a new vehicle or surface, which are fitted together before any is judged
_SEARCHED = 240  # the latest crossings, in which a mode is sought


def measure_pair(crossings: Sequence[Crossing], split: int, layout: SpanLayout) -> Measured:
    """Each set is fitted by itself, and the modes are sought in the baseline."""
    runs = sort_into_runs(crossings, [row >= split for row in range(len(crossings))], layout)
    meters = _Meters(runs, sets := (range(split), range(split, len(crossings))))
    meters.update([sets[0]])
    measured = meters.measured(split)
    mode = meters.modes[0].mode if meters.modes else None
    before, after = (_spectrum(runs, rows, mode) for rows in (sets[0][-_SEARCHED:], sets[1]))
    road = replace(measured.evidence["road"], baseline_db=before, recent_db=after)
    return replace(measured, pending=(), evidence={**measured.evidence, "road": road})


class RoadHistory:
    """Measures crossings as they come in. Modes are sought as each block closes, until every span has one."""

    def __init__(self, crossings: Sequence[Crossing], layout: SpanLayout) -> None:
        self._crossings, self._layout = crossings, layout
        self._meters: _Meters | None = None

    def update(self, days: Sequence[int], pavings: Sequence[int]) -> None:
        """With a number for every crossing so far. They must have grown by whole days."""
        if not days:
            return
        if not self._meters or self._meters.runs.count < _FOUNDING:
            self._meters = _Meters(Runs(self._crossings, days, _FOUNDING, self._layout))
        self._meters.runs.update(days, pavings)
        stops = [FIRST_SEARCH, 2 * FIRST_SEARCH, *range(_SEARCHED, len(days) + 1, _SEARCHED)]
        self._meters.update([range(max(0, stop - _SEARCHED), stop) for stop in stops if stop <= len(days)])

    @property
    def found_at_once(self) -> bool:
        """Whether the first search found a mode."""
        return bool(self._meters and any(one.found_at < FIRST_SEARCH for one in self._meters.modes))

    def measured(self, split: int) -> Measured:
        """`split` only divides the report."""
        if not self._meters:
            return Measured(unseen="No pass holds the road either side of the deck.")
        return self._meters.measured(split)


class _Meters:
    """For the levels; and on each stretch, for the first mode found and each that bends more of it."""

    def __init__(self, runs: Runs, sets: Sequence[range] = ()) -> None:
        self._sets = sets
        self.runs, self._levels, self._searches = runs, LevelMeter(runs), list[range]()
        self._shares: dict[FrequencyMeter, float] = {}  # of its stretch's false alarms

    @property
    def modes(self) -> list[FrequencyMeter]:
        return sorted(self._shares, key=lambda meter: meter.mode.stretch)

    def update(self, searches: list[range]) -> None:
        for rows in searches[len(self._searches) :]:
            for stretch in range(len(self.runs.layout.vibrating)):
                self._search(rows, stretch)
        self._searches = searches
        for meter in self.modes:
            meter.update()
        self._levels.update()

    def _search(self, rows: range, stretch: int) -> None:
        layout, kept = self.runs.layout, [one.mode for one in self.modes if one.mode.stretch == stretch]
        for mode in find_modes(self.runs, rows, stretch) if unbent(layout, stretch, kept) else ():
            held = [bend for one in kept for bend in one.bends]
            adds = any(not any(a < (start + end) / 2 < b for a, b in held) for start, end in mode.bends)
            # A shape from few passes may stop short of an end, and the same mode be seen whole later.
            before, after = (len(unbent(layout, stretch, some)) for some in (kept, [*kept, mode]))
            if adds or after < before or not kept:
                kept.append(mode)
                meter = FrequencyMeter(self.runs, mode, rows.stop - 1, self._sets)
                self._shares[meter] = 0.5 ** (len(kept) - (not after))

    def measured(self, split: int) -> Measured:
        runs, levels, stretches = self.runs, list(self._levels.gauges()), len(self.runs.layout.vibrating)
        gauges = [replace(meter.gauge(), share=self._shares[meter] / stretches) for meter in self.modes]
        joints = filter(None, (worse_joint(run, split) for run in runs.runs))
        joint = max(joints, key=lambda dip: dip.millimetres, default=None)
        resurfaced = any(
            run.founded >= split and runs.surfaces[number] == number and run.kit[:3] == old.kit[:3]
            for number, run in enumerate(runs.runs)
            for old in runs.runs[:number]
            if run.matched and old.matched
        )
        remarks = [f"A joint or pothole has worsened by {joint}."] * bool(joint)
        remarks += [
            "The surface has changed, which is no change of the structure, but would hide a settlement."
        ] * resurfaced
        road = RoadEvidence(runs.layout.length, HERTZ, np.empty(0), np.empty(0), joint=joint)
        return Measured(
            [*gauges, *levels],
            runs.left_out,
            _why_no_mode(runs, self._searches, gauges),
            remarks=" ".join(remarks),
            conditions=("speed",),
            evidence={"road": road, "surface_changed": resurfaced},
            layout=runs.layout,
            pending=runs.pending,
            unlevelled="" if levels else _why_no_level(runs),
        )


def _why_no_mode(runs: Runs, searches: Sequence[range], gauges: Sequence[Gauge]) -> str:
    """For the spans that have none."""
    if runs.layout.too_short:
        return "The spans are too short to be seen from a van."
    if not searches:
        return f"The spans have no baseline yet, which takes {FIRST_SEARCH} passes. Keep driving over it."
    if not gauges:
        return f"The passes do not show the spans: {why_unseen(runs, searches[-1].stop)}."
    remedy = "Cross among lorries" if runs.layout.spans else "Give its spans, or cross among lorries"
    return f"{remedy}, or put sensors on the bridge."


def _why_no_level(runs: Runs) -> str:
    if not runs.runs:
        return "too few passes are alike in vehicle, sensors, direction and speed"
    if not any(run.matched for run in runs.runs):
        return "the road does not repeat from pass to pass. Fix the sensor firmly, and keep to one lane"
    return "the passes do not tell which way is up, or are not in m/s². Record with gravity left in"


def _spectrum(runs: Runs, rows: range, mode: RoadMode | None) -> Floats:
    """The geometric mean over passes, raised by what that takes from noise, so that the road is at 0 dB."""
    view, stretch = (mode.view, mode.stretch) if mode else (CANCELLED, 0)
    if not (each := spectra_of(runs, rows, view, stretch)):
        return np.empty(0)
    spectra = Spectra.joined(each)
    power = mode.resonance.power(spectra) if mode else abs(spectra.deck[:, 0]) ** 2
    return 10 / np.log(10) * (np.log(power + 1e-9).mean(0) + np.euler_gamma)
