"""The modes of a site's beam, by finite elements."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pyshm.simulate.sites import Site

ELEMENTS_PER_SPAN = 40
SHAPE_POINTS = 2001

_BENDING = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
_INERTIA = np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]]) / 420


@lru_cache(maxsize=32)
def modes(site: Site, added_mass: float = 0.0, loss: float = 0.0) -> tuple[NDArray, NDArray]:
    """Frequencies in Hz, and mass-normalised shapes (points, modes), up to 0.8 of Nyquist.

    `added_mass` hangs at every midspan; the share `loss` of EI goes from the middle tenth of the first span.
    """
    from scipy.interpolate import CubicHermiteSpline
    from scipy.linalg import eigh

    lengths = np.repeat(site.spans, ELEMENTS_PER_SPAN) / ELEMENTS_PER_SPAN
    rigidity = np.full(lengths.size, site.stiffness, float)
    rigidity[ELEMENTS_PER_SPAN * 9 // 20 : ELEMENTS_PER_SPAN * 11 // 20] *= 1 - loss

    # Each node has a deflection and a rotation, in that order.
    size = 2 * (lengths.size + 1)
    stiffness, mass = np.zeros((2, size, size))
    for element, length in enumerate(lengths):
        at = slice(2 * element, 2 * element + 4)
        units = np.outer([1, length] * 2, [1, length] * 2)
        stiffness[at, at] += rigidity[element] / length**3 * units * _BENDING
        mass[at, at] += site.line_mass * length * units * _INERTIA
    supports = np.arange(0, size, 2 * ELEMENTS_PER_SPAN)
    midspans = supports[:-1] + ELEMENTS_PER_SPAN
    mass[midspans, midspans] += added_mass

    free = np.setdiff1d(np.arange(size), supports)
    squares, vectors = eigh(stiffness[np.ix_(free, free)], mass[np.ix_(free, free)])
    frequencies = np.sqrt(squares) / (2 * np.pi)
    kept = frequencies < 0.4 * site.fs
    nodal = np.zeros((size, kept.sum()))
    nodal[free] = vectors[:, kept]
    nodes = np.append(0, np.cumsum(lengths))
    shapes = CubicHermiteSpline(nodes, nodal[::2], nodal[1::2])(np.linspace(0, nodes[-1], SHAPE_POINTS))
    return frequencies[kept], shapes
