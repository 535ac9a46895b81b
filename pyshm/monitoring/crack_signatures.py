"""How a crack at each position would change a baseline's modes, by a beam that is fitted to them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import linalg

from pyshm.monitoring.beam_fit import fit_beam
from pyshm.monitoring.beam_model import Floats
from pyshm.monitoring.location_reference import Reference

_POSITIONS_PER_SPAN = 100
_SPAN_WEATHER = 0.015  # of one span's stiffness, lastingly: 4 degrees in concrete
_ANY_WARMTH = 0.1  # of all the frequencies together: more than any weather


@dataclass(frozen=True)
class Signatures:
    """In the features of the modes that the beam describes, at the sensors on the deck."""

    modes: Floats
    selection: Floats  # takes a change of the reference's features to these
    positions: Floats
    cracks: Floats  # (positions, modes, 1 + sensors)
    weather: Floats  # covariance of the lasting weather that a baseline may never have seen
    bearings: Floats  # (supports, 2, features): the effect of each support's springs


@lru_cache(maxsize=4)
def crack_signatures(
    packed_reference: bytes, spans: tuple[float, ...], sensors: tuple[float | None, ...]
) -> Signatures:
    reference = Reference.from_bytes(packed_reference)
    places = np.array(sensors, dtype=float)
    on_deck = np.isfinite(places)
    lengths = np.linalg.norm(reference.shapes[:, on_deck], axis=1, keepdims=True) + 1e-12
    shapes = reference.shapes[:, on_deck] / lengths
    features = np.column_stack([reference.mean[:, 0], shapes])
    fit = fit_beam(np.array(spans), places[on_deck], features)

    # Dropping channels and normalising again keeps only the turn of each shape, not its length.
    turns = (linalg.null_space(shape[None]) for shape in shapes)
    renormalise = [
        linalg.block_diag(1, turn @ turn.T @ np.eye(len(places))[on_deck] / length)
        for turn, length in zip(turns, lengths, strict=True)
    ]
    selection = linalg.block_diag(*renormalise).reshape(*features.shape, -1)[fit.measured]

    cells = _POSITIONS_PER_SPAN * len(spans)
    positions = (np.arange(cells) + 0.5) * sum(spans) / cells
    solved = fit.beam.solve(fit.log_stiffness)
    moments = fit.beam.moments(fit.log_stiffness, positions)
    paired = shapes[fit.measured]
    cracks = -fit.slopes(solved, list(moments[:, None]), paired)
    by_span = _SPAN_WEATHER * fit.slopes(solved, solved.strains[: len(spans)], paired)
    springs = fit.slopes(solved, solved.strains[len(spans) + 1 :], paired)
    warmth = np.zeros_like(by_span[:1])
    warmth[..., 0] = _ANY_WARMTH
    weather = np.vstack([by_span, warmth]).reshape(len(spans) + 1, -1)
    return Signatures(
        reference.frequencies[fit.measured],
        selection.reshape(-1, reference.mean.size),
        positions,
        cracks,
        weather.T @ weather,
        springs.reshape(2, len(spans) + 1, -1).swapaxes(0, 1),
    )
