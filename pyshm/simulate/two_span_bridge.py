"""The temperature paper's concrete bridge, as a plane-stress finite-element model.

Units are SI and degrees Celsius. The matrices are projected once on a small Ritz basis, so that
each new temperature costs one tiny eigenproblem.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

SPANS = (10.0, 10.0)
SENSORS = (2.5, 5.0, 7.5, 12.5, 15.0, 17.5)
ELEMENT = 0.05  # side of the square elements
HIGHEST_MODE_HZ = 130.0

_LONGEST = 160.0  # the simulated road is little longer
_ROWS = 12  # elements through the depth
_WIDTH, _DENSITY, _POISSON = 10.0, 2400.0, 0.2
_ABUTMENT_SPRINGS = (10_714_200.0, 1e15)  # horizontal and vertical, N/m
_PIER_SPRINGS = (19_285_500.0, 1e20)
_RITZ_MODES_PER_SPAN = 7
_RITZ_WEATHER = ((20.0, 0.0, 1.0), (-20.0, 30.0, 30.0))  # temperature, gradient, bearing


class Damage(NamedTuple):
    """A crack: `height` elements of the column at `x` metres lose the share `loss` of E."""

    x: float
    height: int
    loss: float
    top: bool = False


class SlabModes(NamedTuple):
    """Frequencies in Hz, and mass-normalised vertical shapes with one column a mode."""

    frequencies: NDArray[np.float64]
    deck: NDArray[np.float64]
    sensors: NDArray[np.float64]


def scenario(number: int, loss: float) -> Damage:
    """The paper's DMG1 to DMG6: left mid-span from below (1-3), or the pier from above (4-6)."""
    if number not in range(1, 7):
        raise ValueError(f"the paper's scenarios are numbered 1 to 6, not {number}")
    over_pier = number > 3
    return Damage(10.0 if over_pier else 5.0, 2 * ((number - 1) % 3 + 1), loss, over_pier)


def young_modulus(temperature: float) -> float:
    """The paper's temperature law for concrete, in Pa."""
    return (37.5 - 0.125 * temperature) * 1e9


class Bridge:
    """A slab 0.6 m deep and 10 m wide, continuous over its supports.

    `pads` is each bearing's length in elements. The paper states none: the default, 5 at an
    abutment and 4 at a pier, reproduces the five frequencies that it quotes.
    """

    def __init__(
        self,
        damage: Iterable[Damage] = (),
        pads: Sequence[int] | None = None,
        spans: Sequence[float] = SPANS,
        sensors: Sequence[float] = SENSORS,
    ) -> None:
        self.spans, self.sensors, self.length = tuple(spans), tuple(sensors), float(sum(spans))
        if min(spans, default=0) < 1 or not self.length <= _LONGEST:
            raise ValueError(f"spans must be at least 1 m each, and at most {_LONGEST:g} m in all")
        if not all(0 <= x <= self.length for x in sensors):
            raise ValueError(f"sensors must lie on the bridge, from 0 to {self.length:g} m")
        columns = round(self.length / ELEMENT)
        health = _health(damage, columns)
        left = (np.arange(columns) < columns // 2)[:, None]
        element_stiffness, element_mass = _element_matrices()
        parts = [
            _assemble(element_stiffness, health * left),
            _assemble(element_stiffness, health * ~left),
            *_bearings(spans, (5, *[4] * (len(spans) - 1), 5) if pads is None else pads, columns),
        ]
        mass = _assemble(element_mass, np.ones_like(health))
        count = round(_RITZ_MODES_PER_SPAN * max(len(spans), self.length / SPANS[0]))
        basis = _ritz_basis(parts, mass, count)
        self._parts = np.array([basis.T @ (part @ basis) for part in parts])
        self._deck = basis[2 * _node(ELEMENT * np.arange(columns + 1), _ROWS) + 1]
        self._sensors = basis[2 * _node(sensors, _ROWS // 2) + 1]

    def modes(self, temperature: float = 20.0, gradient: float = 0.0, bearing: float = 1.0) -> SlabModes:
        """The modes under 130 Hz, with the longitudinal ones, which barely move the sensors.

        `gradient` is the left half's temperature less the right half's. `bearing` multiplies the
        bearings' horizontal stiffness.
        """
        if not (abs(temperature) + abs(gradient) < 200 and bearing > 0):
            raise ValueError("temperatures must lie within 200 degrees of 0, and bearing above 0")
        factors = _stiffness_factors(temperature, gradient, bearing)
        squares, vectors = np.linalg.eigh(np.einsum("p,pij->ij", factors, self._parts))
        frequencies = np.sqrt(squares) / (2 * np.pi)
        kept = frequencies < HIGHEST_MODE_HZ
        vectors = vectors[:, kept]
        return SlabModes(frequencies[kept], self._deck @ vectors, self._sensors @ vectors)


def _stiffness_factors(temperature: float, gradient: float, bearing: float) -> list[float]:
    """What multiplies the left half, the right half, and the horizontal and vertical springs."""
    halves = [young_modulus(temperature + side * gradient / 2) for side in (1, -1)]
    return [*halves, bearing, 1.0]


def _node(x: ArrayLike, row: int) -> NDArray[np.intp]:
    return np.rint(np.divide(x, ELEMENT)).astype(np.intp) * (_ROWS + 1) + row


def _health(damage: Iterable[Damage], columns: int) -> NDArray[np.float64]:
    """The share of E that each element keeps."""
    health = np.ones((columns, _ROWS))
    for x, height, loss, top in damage:
        if not (0 <= x <= columns * ELEMENT and 1 <= height <= _ROWS and 0 <= loss < 1):
            raise ValueError(f"damage needs x on the bridge, a height of 1 to {_ROWS} and 0 <= loss < 1")
        rows = slice(_ROWS - height, _ROWS) if top else slice(height)
        health[min(round(x / ELEMENT), columns - 1), rows] *= 1 - loss
    return health


def _element_matrices() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Stiffness for E = 1, and consistent mass, of a bilinear square at 2 x 2 Gauss points."""
    corner_x, corner_y = np.array([-1, 1, 1, -1]), np.array([-1, -1, 1, 1])
    elasticity = np.array([[1, _POISSON, 0], [_POISSON, 1, 0], [0, 0, (1 - _POISSON) / 2]])
    elasticity /= 1 - _POISSON**2
    stiffness, mass = np.zeros((8, 8)), np.zeros((8, 8))
    for x, y in zip(corner_x / np.sqrt(3), corner_y / np.sqrt(3), strict=True):
        shape = (1 + corner_x * x) * (1 + corner_y * y) / 4
        strain = np.zeros((3, 8))
        strain[0, ::2] = strain[2, 1::2] = corner_x * (1 + corner_y * y) / (2 * ELEMENT)
        strain[1, 1::2] = strain[2, ::2] = corner_y * (1 + corner_x * x) / (2 * ELEMENT)
        stiffness += strain.T @ elasticity @ strain
        mass += _DENSITY * np.kron(np.outer(shape, shape), np.eye(2))
    volume = _WIDTH * ELEMENT**2 / 4
    return stiffness * volume, mass * volume


def _assemble(element: NDArray[np.float64], weights: NDArray[np.float64]) -> sparse.csr_array:
    column, row = np.nonzero(weights)
    corners = (column * (_ROWS + 1) + row)[:, None] + [0, _ROWS + 1, _ROWS + 2, 1]
    dofs = (2 * corners[:, :, None] + [0, 1]).reshape(-1, 8).astype(np.int32)
    size = 2 * (len(weights) + 1) * (_ROWS + 1)
    index = np.repeat(dofs, 8, axis=1).ravel(), np.tile(dofs, 8).ravel()
    return sparse.csr_array((np.outer(weights[column, row], element).ravel(), index), (size, size))


def _bearings(spans: Sequence[float], pads: Sequence[int], columns: int) -> list[sparse.csr_array]:
    """Horizontal and vertical springs under the soffit: inside each end, centred on each pier."""
    if len(pads) != len(spans) + 1 or not all(0 <= pad * ELEMENT <= min(spans) / 2 for pad in pads):
        raise ValueError(f"pads needs {len(spans) + 1} lengths in elements, up to half a span each")
    springs = np.zeros((2, 2 * (columns + 1) * (_ROWS + 1)))
    for support, (x, pad) in enumerate(zip(np.cumsum([0, *spans]), pads, strict=True)):
        behind = {0: 0.0, len(spans): 1.0}.get(support, 0.5)
        nodes = _node(x - behind * pad * ELEMENT, 0) + (_ROWS + 1) * np.arange(pad + 1)
        for axis, total in enumerate(_PIER_SPRINGS if behind == 0.5 else _ABUTMENT_SPRINGS):
            springs[axis, 2 * nodes + axis] = total / (pad + 1)
    return [sparse.diags_array(along, format="csr") for along in springs]


def _ritz_basis(parts: list[sparse.csr_array], mass: sparse.csr_array, count: int) -> NDArray[np.float64]:
    """Mass-orthonormal vectors that span the lowest modes in mild and in extreme weather."""
    modes = []
    for weather in _RITZ_WEATHER:
        factors = _stiffness_factors(*weather)
        stiffness = sum(factor * part for factor, part in zip(factors, parts, strict=True))
        start = np.ones(mass.shape[0])
        modes.append(eigsh(stiffness, count, mass, 0, v0=start)[1])
    basis = linalg.orth(np.hstack(modes), 1e-7)
    return basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ (mass @ basis))).T
