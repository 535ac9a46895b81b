import numpy as np
from numpy.typing import NDArray

def step_crossing(
    omega: NDArray[np.float64],
    damping: NDArray[np.float64],
    deck: NDArray[np.float64],
    nodes_per_step: float,
    road: NDArray[np.float64],
    road_points_per_step: float,
    mass: float,
    bounce: float,
    bounce_damping: float,
    dt: float,
    out: NDArray[np.float32],
) -> None:
    """Drive one sprung mass over a modal deck (nodes, modes), by symplectic Euler.

    `out` (modes, steps) receives the modal accelerations. `omega` and `bounce` are in rad/s; a
    `bounce` of 0 is a constant moving force.
    """
