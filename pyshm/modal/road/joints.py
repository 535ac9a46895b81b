"""A joint or pothole that has worsened, from what repeats from pass to pass."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from pyshm._native.warp import spline_at
from pyshm.modal.gauge import Dip
from pyshm.modal.road.alignment import ENDS
from pyshm.modal.road.channels import RATE, stacked
from pyshm.modal.road.run import FEWEST, MOST_TOGETHER, Run
from pyshm.record import Floats

# Set by trial on simulated bridges; `tools.evaluate.road` checks them.
_IMPACT = 3.0  # m, over which a bump is felt
_STANDS_OUT = 20.0  # times the usual difference between two sets
_LEAST_DIP = 2.0  # mm
_ROUGHNESS_WAVES = 12.0, 40.0  # m: long enough that any vehicle follows them, short enough to measure


def _heights(run: Run, start: int) -> Floats:
    """(passes, places) in mm, but for a parabola in time."""
    passes, aligned = run.passes(start, len(run))
    accelerations = stacked(passes, aligned.signals.shape[-1])[0].astype(float)
    heights = 1e3 / RATE**2 * (accelerations.cumsum(1).cumsum(1))
    return spline_at(heights.astype(np.float32), np.clip(aligned.samples, 1, heights.shape[1] - 3))


def worse_joint(run: Run, split: int) -> Dip | None:
    """A dip that the crossings from `split` on feel, and the run's first ones did not.

    It is sized against the road: the slope of an ISO 8608 surface is white, as is each edge's.
    """
    early, start = (
        run.first.indices < split,
        max(int(np.searchsorted(run.indices, split)), len(run) - MOST_TOGETHER),
    )
    if not run.matched or min(early.sum(), len(run) - start) < FEWEST:
        return None
    x, length, late = run.first.x, run.layout.length, run.felt(start, len(run))
    step, log_speeds = x[1] - x[0], np.log(np.append(run.first.speeds[early], late.speeds))
    recent, placed = (
        np.arange(len(log_speeds)) >= early.sum(),
        np.vstack([run.first.placed[early], late.placed]),
    )
    log_speeds -= log_speeds.mean()
    design = np.column_stack([~recent, recent, log_speeds, log_speeds**2])
    before, after = np.linalg.pinv(design)[:2] @ placed
    after = after * np.median(abs(before)) / np.median(abs(after))
    energy, old, new = uniform_filter1d(np.array([after - before, before, after]) ** 2, round(_IMPACT / step))
    deck = np.flatnonzero((x > -ENDS) & (x < length + ENDS))
    at = deck[energy[deck].argmax()]
    if energy[at] < _STANDS_OUT * np.median(energy) or new[at] < 1.5 * old[at]:
        return None

    slopes = np.gradient(_heights(run, start).mean(0), step)
    slopes = slopes - np.polyval(np.polyfit(x, slopes, 2), x)
    window = np.hanning(len(x))
    density = 2 * step * abs(np.fft.rfft(slopes * window)) ** 2 / (window**2).sum()
    waves = np.fft.rfftfreq(len(x), step)
    roughness = density[(waves < 1 / _ROUGHNESS_WAVES[0]) & (waves > 1 / _ROUGHNESS_WAVES[1])].mean()
    height = float(np.sqrt(energy[at] * _IMPACT / np.median(old) * roughness / 4))
    return Dip(float(np.clip(x[at], 0, length)), height, run.kit.direction) if height > _LEAST_DIP else None
