"""Tells the bridge's modes from other peaks: they are fixed in time, sharp, and on the deck alone."""

from collections.abc import Sequence
from statistics import mode as commonest
from typing import NamedTuple

import numpy as np

from pyshm.modal.layout import Member, SpanLayout, Stretch
from pyshm.modal.road.frequency import CLEAR, peaks, robust_mean
from pyshm.modal.road.runs import Runs
from pyshm.modal.road.shapes import LOUD, Resonance, resonances
from pyshm.modal.road.spectra import HERTZ, STEP, Spectra, shifted
from pyshm.modal.road.surface import ALONE, CANCELLED, UNSUBTRACTED, View
from pyshm.record import Floats
from pyshm.signal.robust import weighted_median

# Set by trial on simulated bridges and embankments; `tools.evaluate.road` checks them.
_LEAST_CYCLES = 2.5  # while the vehicle is where the mode moves
_LEAST_CYCLES_A_HALF_WAVE = 3.0  # a lorry's own deflection passes under the vehicle more slowly
_LEAST_LOUD = 0.05  # the share of passes in which a mode is loud
_VARIED = 0.05  # the scatter of log speed that smears out the surface's own peaks
_AT_ONE_SPEED = 10.0  # times louder that a mode must be without it
_AUDIBLE = 4.0  # times the road's power: from here a pass counts for the logarithm of its power
_SIGNIFICANT = 2.5  # standard errors by which a peak stands above each flank
_FIXED = 0.97  # its height at one frequency over that at one wavelength, where the surface and wheels peak
# As shares of the peak's width: the error of its frequency, and the median error of a pass. Higher modes lie
# closer together, and two can blend.
_ERROR, _SCATTER = (0.065, 0.035), (0.2, 0.1)
_WELL_SEEN = 0.005  # an error of frequency, as a share
_BETTER = 0.8  # of that error, for the vertical alone to be preferred
_FEWEST_SEEN = 3  # passes

_ENOUGH = 60  # passes, for advice
_CYCLES, _USUAL = (
    3.5,
    100.0,
)  # a mode needs so many cycles on its span; a span has about this over its length in Hz


class RoadMode(NamedTuple):
    resonance: Resonance
    view: View  # in which it shows best
    stretch: int  # of the layout's vibrating ones
    bends: tuple[Stretch, ...]
    log_hertz: float
    error: float
    clear: float  # the share of the passes that show it clearly
    width: float  # of its peak, as a share of its frequency


def find_modes(runs: Runs, crossings: range, stretch: int = 0) -> list[RoadMode]:
    """The modes that these crossings show, ascending, in the view that shows most of the stretch best."""
    best = _modes(runs, crossings, CANCELLED, stretch)
    paired = [run.kit for run in runs.runs if run.kit.paired and run.founded < crossings.stop]
    for view in (ALONE, UNSUBTRACTED) if paired else ():
        whole = not unbent(runs.layout, stretch, best)
        if whole and (best[0].error < _WELL_SEEN or view == UNSUBTRACTED):
            break
        if view == ALONE or best or paired[0].on_axle:  # a body rings by itself after a joint
            other = _modes(runs, crossings, view, stretch)
            best = other if _lack(runs.layout, other, 1) < _lack(runs.layout, best, _BETTER) else best
    return best


def unbent(layout: SpanLayout, stretch: int, modes: Sequence[RoadMode]) -> list[Member]:
    """The spans of a stretch that none of these modes speaks for."""
    bends = [bend for mode in modes for bend in mode.bends]
    return [span for span in layout.spans_in([layout.vibrating[stretch]]) if not layout.is_bent(span, bends)]


def _lack(layout: SpanLayout, modes: list[RoadMode], favour: float) -> tuple[float, ...]:
    if not modes:
        return (np.inf,)
    return len(unbent(layout, modes[0].stretch, modes)), not modes[0].bends, favour * modes[0].error


def spectra_of(runs: Runs, crossings: range, view: View, stretch: int) -> list[Spectra]:
    """Of each run that was founded by the end of these crossings, and holds some of them."""
    known = [run for run in runs.runs if run.founded < crossings.stop]
    return [run.spectra_together(view, *rows)[stretch] for run in known if (rows := run.rows_of(crossings))]


def _modes(runs: Runs, crossings: range, view: View, stretch: int) -> list[RoadMode]:
    found: list[RoadMode] = []
    start, end = runs.layout.vibrating[stretch]
    if each := spectra_of(runs, crossings, view, stretch):
        spectra = Spectra.joined(each)
        for resonance in sorted(resonances(each), key=lambda one: one.column):
            if figures := _tested(resonance, spectra, higher=bool(found)):
                lobes = [(start + a * (end - start), start + b * (end - start)) for a, b in resonance.lobes]
                bends = runs.layout.bends(np.exp(figures[0]), lobes)
                found.append(RoadMode(resonance, view, stretch, bends, *figures))
    return found


def _tested(candidate: Resonance, spectra: Spectra, higher: bool) -> tuple[float, float, float, float] | None:
    """The last fields of a RoadMode, if this is one."""
    column, times = candidate.column, spectra.deck_time
    cycles = HERTZ[column] * np.median(times)
    if cycles < max(_LEAST_CYCLES * candidate.width, _LEAST_CYCLES_A_HALF_WAVE * candidate.half_waves):
        return None
    power = candidate.power(spectra)[:, column]
    needed = LOUD if np.log(times).std() > _VARIED else LOUD * _AT_ONE_SPEED
    if np.mean(power > needed) < _LEAST_LOUD or power.mean() < 2 * _hum(spectra, candidate):
        return None

    response = candidate.response(spectra)
    loud = np.log1p((response.power / _AUDIBLE) ** 2)
    rises = loud[:, column] - _flanks(loud, column, candidate.width / times)
    in_time, in_space = loud.mean(0), shifted(loud, np.log(np.median(times) / times) / STEP).mean(0)
    stands = rises.mean(1) * np.sqrt(len(times) - 1) > _SIGNIFICANT * rises.std(1)
    if not stands.all() or _highest(in_time, column, 2) < _FIXED * _highest(in_space, column, 10):
        return None

    width = candidate.width / cycles
    found = peaks(response, candidate, width)
    if np.isfinite(found.variances).sum() < _FEWEST_SEEN:
        return None
    centre, error = robust_mean(found)
    scatter = weighted_median(abs(found.values - centre), 1 / found.variances)
    if error > _ERROR[higher] * width or scatter > _SCATTER[higher] * width:
        return None
    return centre, error, float(np.mean(power > CLEAR)), width


def _highest(curve: Floats, column: int, steps: int) -> float:
    return float(curve[max(0, column - steps) : column + steps + 1].max())


def _flanks(rows: Floats, column: int, away: Floats) -> Floats:
    """(2, passes): each row `away` Hz below the column, and above it."""
    columns = np.searchsorted(HERTZ[:-1], HERTZ[column] + np.outer([-1, 1], away))
    return rows[np.arange(len(rows)), columns]


def _hum(spectra: Spectra, candidate: Resonance) -> float:
    """The power that a steady tone on the road would have on the deck, where a longer window gathers more.

    Under a shape of several half-waves, a tone shows to either side of its own frequency.
    """
    road, road_time = spectra.road / spectra.noise[:, candidate.column, None], spectra.road_time
    sides = np.array([-0.5, 0.5]) * candidate.half_waves / np.median(spectra.deck_time)
    columns = candidate.column, *np.searchsorted(HERTZ[:-1], HERTZ[candidate.column] + sides)
    tone = max(road[:, at].mean() - _flanks(road, at, 1.5 / road_time).mean(1).max() for at in columns)
    return float(tone * np.maximum(spectra.deck_time / road_time, 1).mean())


def why_unseen(runs: Runs, count: int) -> str:
    """In the first `count` crossings, with what would help."""
    passes = {
        at: speed for run in runs.runs for at, speed in run.table[["index", "speed"]].tolist() if at < count
    }
    used, speeds = len(passes), np.array(list(passes.values()))
    if 2 * used < count:
        causes = (item.reason for index, item in runs.left_out.items() if index < count)
        return f"most passes were left out: {commonest(causes)}"
    wanted = {
        f"about {max(_ENOUGH, 2 * used)} passes": used < 4 * _ENOUGH,
        "crossing among lorries": True,
        "speeds that differ by 10% or more": np.log(speeds).std() < _VARIED,
        f"crossing more slowly, since {np.median(speeds):.0f} m/s is too fast for a span to swing under "
        "the vehicle": np.percentile(speeds, 75) > _USUAL / _CYCLES,
        "a gyroscope": not all(run.kit.paired for run in runs.runs),
        "sensors on the axles or on the bridge, since so short a span hardly moves": runs.layout.too_short,
    }
    advice = "; ".join(what for what, helps in wanted.items() if helps)
    return f"no mode stands out from the road in {used} passes. What would help: {advice}"
