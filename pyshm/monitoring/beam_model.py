"""A continuous Timoshenko beam on elastic supports, and how its modes respond to its stiffness.

Lengths are in units of the longest span, and the mass and nominal bending stiffness are 1. The
stiffness matrix is a weighted sum of parts, so one perturbation formula gives both the slopes for
fitting the supports and the signature of a crack.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BSpline

Floats = NDArray[np.float64]

_DEGREE = 4
_GYRATION = 1 / (20 * np.sqrt(12))  # of a slab a twentieth of its span deep
# The logarithm of each kind of stiffness: its usual value, and how far real bridges stray.
_BENDING = (0.0, 0.1)
_SHEAR = (np.log(1 / (3 * _GYRATION**2)), 1.5)
_SUPPORT_ROTATION = (0.0, 3.0)
_SUPPORT_SETTLEMENT = (np.log(1e5), 3.0)


class Beam:
    """The parts are each span's bending, the shear, and each support's two springs."""

    def __init__(self, spans: Floats, sensors: Floats, modes: int) -> None:
        """The mesh resolves the lowest `modes` modes."""
        self._unit = spans.max()
        self._supports = np.cumsum([0, *spans]) / self._unit
        cells = np.ceil(3 + 1.5 * modes * spans / spans.sum()).astype(int)
        edges = np.interp(np.arange(cells.sum() + 1), np.cumsum([0, *cells]), self._supports)
        # Repeated knots let the shear force and the moment jump at a support.
        knots = np.sort([*edges, *np.repeat(self._supports, _DEGREE - 1), edges[0], edges[-1]])
        size = len(knots) - _DEGREE - 1
        nodes, weights = np.polynomial.legendre.leggauss(_DEGREE + 1)
        half = np.diff(edges)[:, None] / 2
        x, root = (edges[:-1, None] + half * (1 + nodes)).ravel(), np.sqrt(half * weights).ravel()

        values = root[:, None] * BSpline(knots, np.eye(size), _DEGREE)(x)
        unit_mass = np.linalg.inv(np.linalg.cholesky(values.T @ values)).T
        deflection = BSpline(knots, np.hstack([unit_mass, 0 * unit_mass]), _DEGREE)
        self._rotation = BSpline(knots, np.hstack([0 * unit_mass, unit_mass / _GYRATION]), _DEGREE)
        curvature = root[:, None] * self._rotation(x, 1)
        # Part p stores the energy |strains[p] @ displacement|^2.
        self.strains = [
            *(curvature[self._span_of(x) == span] for span in range(len(spans))),
            root[:, None] * (deflection(x, 1) - self._rotation(x)),
            *self._rotation(self._supports)[:, None],
            *deflection(self._supports)[:, None],
        ]
        kinds = (
            [_BENDING] * len(spans)
            + [_SHEAR]
            + [_SUPPORT_ROTATION] * len(self._supports)
            + [_SUPPORT_SETTLEMENT] * len(self._supports)
        )
        self.usual, self.latitude = np.transpose(kinds)
        self.is_rotation = np.array([kind == _SUPPORT_ROTATION for kind in kinds])
        self._at_sensors = deflection(sensors / self._unit)

    def solve(self, log_stiffness: Floats) -> "BeamModes":
        factors = np.exp(log_stiffness / 2)
        strains = [factor * part for factor, part in zip(factors, self.strains, strict=True)]
        stacked = np.vstack(strains)
        squares, vectors = np.linalg.eigh(stacked.T @ stacked)
        return BeamModes(squares, vectors, self._at_sensors @ vectors, strains)

    def moments(self, log_stiffness: Floats, positions: Floats) -> Floats:
        """Rows that turn a displacement into the bending moment at each position, in metres."""
        x = positions / self._unit
        return np.asarray(np.exp(log_stiffness[self._span_of(x), None]) * self._rotation(x, 1))

    def _span_of(self, x: Floats) -> NDArray[np.intp]:
        return np.searchsorted(self._supports[1:-1], x, side="right")


@dataclass(frozen=True)
class BeamModes:
    """All the modes of a beam, ascending, one a column."""

    squares: Floats  # of the angular frequencies
    vectors: Floats
    at_sensors: Floats
    strains: list[Floats]

    def features(self, modes: NDArray[np.intp]) -> Floats:
        """For each of `modes`, its log frequency and then its unit-norm shape at the sensors."""
        shapes = self.at_sensors[:, modes] / self._lengths(modes)
        return np.column_stack([np.log(self.squares[modes]) / 2, shapes.T])

    def slopes(self, modes: NDArray[np.intp], strains: list[Floats]) -> Floats:
        """How `features` move as each energy |strain @ displacement|^2 is added to the beam."""
        chosen = self.vectors[:, modes]
        coupling = np.array([(strain @ chosen).T @ strain for strain in strains]) @ self.vectors
        own = np.arange(len(modes)), modes
        gaps = self.squares[modes, None] - self.squares
        gaps[own] = np.inf
        lengths = self._lengths(modes)[:, None]
        shapes = self.at_sensors.T[modes] / lengths
        moved = (coupling / gaps) @ self.at_sensors.T / lengths
        moved -= shapes * (moved * shapes).sum(axis=-1, keepdims=True)
        return np.dstack([coupling[:, own[0], own[1]] / (2 * self.squares[modes]), moved])

    def _lengths(self, modes: NDArray[np.intp]) -> Floats:
        return np.asarray(np.linalg.norm(self.at_sensors[:, modes], axis=0) + 1e-12)
