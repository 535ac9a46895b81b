"""Fit a beam's supports, shear and span stiffnesses to measured modes.

Which beam mode each measured one is, is not known: some go unseen, and a measured one may be
torsional or lateral and have no partner. So pairing and fitting alternate, from several starts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares, linear_sum_assignment

from pyshm.monitoring.beam_model import Beam, BeamModes, Floats

# How closely a beam describes a bridge: in log frequency, and in each value of a unit-norm shape.
_FREQUENCY_ERROR, _SHAPE_ERROR = 0.01, 0.04
_UNFITTED_ERROR = 4.0  # times those, before the supports are fitted
_UNPAIRED_COST = 12.0  # in squared errors, and 2 more for each channel
_SKIPPED_COST = 3.0  # for each beam mode that would have gone unseen
_STARTS = 4


@dataclass(frozen=True)
class FittedBeam:
    beam: Beam
    log_stiffness: Floats
    log_scale: float  # from the beam's frequencies to Hz
    measured: NDArray[np.intp]  # the measured modes that have a partner
    partners: NDArray[np.intp]  # their numbers in the beam
    cost: float

    def slopes(self, solved: BeamModes, strains: list[Floats], shapes: Floats) -> Floats:
        """`BeamModes.slopes` of the paired modes, signed like their measured `shapes`."""
        signs = _signs(solved.features(self.partners), shapes)
        return solved.slopes(self.partners, strains) * signs


def fit_beam(spans: Floats, sensors: Floats, features: Floats) -> FittedBeam:
    """`features` has a row for each measured mode: its log frequency, then its unit-norm shape."""
    candidates = np.arange(max(len(features), len(spans)) + len(spans) + 3)
    beam = Beam(spans, sensors, len(candidates))
    starts = []
    for restraint in (-1.0, 0.3, 1.0):  # from pinned to nearly clamped
        log_stiffness = beam.usual + restraint * beam.latitude * beam.is_rotation
        predicted = beam.solve(log_stiffness).features(candidates)
        scales = (features[:3, 0, None] - predicted[: len(spans) + 2, 0]).ravel()
        starts += [
            _paired(beam, log_stiffness, scale, predicted, features, _UNFITTED_ERROR) for scale in scales
        ]
    pairings: dict[bytes, FittedBeam] = {}
    for start in sorted(starts, key=lambda start: start.cost):
        pairings.setdefault(np.append(start.measured, start.partners).tobytes(), start)
    fits = [_refined(start, features, candidates) for start in list(pairings.values())[:_STARTS]]
    return min(fits, key=lambda fit: fit.cost)


def _errors(features: Floats) -> Floats:
    return np.array([_FREQUENCY_ERROR] + [_SHAPE_ERROR] * (features.shape[-1] - 1))


def _signs(predicted: Floats, shapes: Floats) -> Floats:
    """What turns each predicted shape the way of the measured one, and leaves the frequency."""
    opposed = (predicted[..., 1:] * shapes).sum(axis=-1, keepdims=True) < 0
    return np.where(opposed & (np.arange(predicted.shape[-1]) > 0), -1.0, 1.0)


def _misfit(predicted: Floats, log_scale: float, features: Floats) -> Floats:
    misfit = predicted * _signs(predicted, features[..., 1:]) - features
    misfit[..., 0] += log_scale
    return misfit / _errors(features)


def _paired(
    beam: Beam,
    log_stiffness: Floats,
    log_scale: float,
    predicted: Floats,
    features: Floats,
    slack: float,
) -> FittedBeam:
    unpaired = _UNPAIRED_COST + 2 * (features.shape[1] - 1)
    costs = ((_misfit(predicted, log_scale, features[:, None]) / slack) ** 2).sum(axis=-1)
    measured, partners = linear_sum_assignment(np.minimum(costs, unpaired))
    close = costs[measured, partners] < unpaired
    measured, partners = measured[close], partners[close]
    cost = (
        costs[measured, partners].sum()
        + unpaired * (len(features) - len(measured))
        + _SKIPPED_COST * (partners.max(initial=-1) + 1 - len(partners))
        + (((log_stiffness - beam.usual) / beam.latitude) ** 2).sum()
    )
    return FittedBeam(beam, log_stiffness, log_scale, measured, partners, float(cost))


def _refined(fit: FittedBeam, features: Floats, candidates: NDArray[np.intp]) -> FittedBeam:
    for slack in (2.0, 1.0):
        if len(fit.measured):
            log_stiffness, log_scale = _least_squares(fit, features[fit.measured])
            predicted = fit.beam.solve(log_stiffness).features(candidates)
            fit = _paired(fit.beam, log_stiffness, log_scale, predicted, features, slack)
    return fit


def _least_squares(fit: FittedBeam, features: Floats) -> tuple[Floats, float]:
    """The unknowns are each stiffness, in latitudes from its usual value, and the scale."""
    beam = fit.beam

    def log_stiffness(unknowns: Floats) -> Floats:
        return beam.usual + beam.latitude * np.clip(unknowns[:-1], -5, 5)

    def residuals(unknowns: Floats) -> Floats:
        predicted = beam.solve(log_stiffness(unknowns)).features(fit.partners)
        return np.append(_misfit(predicted, unknowns[-1], features), unknowns[:-1])

    def jacobian(unknowns: Floats) -> Floats:
        solved = beam.solve(log_stiffness(unknowns))
        slopes = fit.slopes(solved, solved.strains, features[:, 1:]) * beam.latitude[:, None, None]
        of_scale = np.zeros_like(slopes[:1])
        of_scale[..., 0] = 1
        columns = (np.vstack([slopes, of_scale]) / _errors(features)).reshape(len(unknowns), -1)
        return np.vstack([columns.T, np.eye(len(unknowns))[:-1]])

    start = np.append((fit.log_stiffness - beam.usual) / beam.latitude, fit.log_scale)
    best = least_squares(residuals, start, jacobian, loss="soft_l1", f_scale=2, ftol=1e-3).x
    return log_stiffness(best), float(best[-1])
