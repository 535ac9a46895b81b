"""A vehicle's likeliest path through noisy fixes."""

from typing import NamedTuple

import numpy as np

from pyshm.drives.bridges import Floats

POSITION_ERROR = 3.0  # m, standard deviation on each axis
SPEED_ERROR = 0.3  # m/s, of a receiver's Doppler speed
ACCELERATION = 1.0  # m/s², typical

_STEP = 0.5  # s
_MOST_STEPS = 300


class Path(NamedTuple):
    times: Floats
    positions: Floats


def smooth(times: Floats, positions: Floats, speeds: Floats | None = None) -> Path:
    """Least squares on one axis: near the positions and the known speeds, with little acceleration."""
    count = int(np.clip((times[-1] - times[0]) / _STEP, 2, _MOST_STEPS)) + 1
    grid, step = np.linspace(times[0], times[-1], count, retstep=True)
    unknowns = np.eye(count)
    at_fixes = np.maximum(0, 1 - np.abs(times[:, None] - grid) / step)
    rows = [at_fixes / POSITION_ERROR, np.diff(unknowns, 2, axis=0) / (step**2 * ACCELERATION)]
    targets = [positions / POSITION_ERROR, np.zeros(count - 2)]
    if speeds is not None:
        known = np.isfinite(speeds)
        rows.append(at_fixes[known] @ np.gradient(unknowns, step, axis=0) / SPEED_ERROR)
        targets.append(speeds[known] / SPEED_ERROR)
    design, target = np.vstack(rows), np.concatenate(targets)
    return Path(grid, np.linalg.solve(design.T @ design, design.T @ target))
