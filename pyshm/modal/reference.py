"""What `locate` keeps of a baseline: the healthy modes, and how weather and noise move them.

A record is a row of features: for each mode, its log frequency and then its unit-norm shape. Rows are
regressed on the causes that the baseline's weather model has found. The noise scales with the record's
own uncertainty, and has Student-t tails, so a mistracked mode carries no weight.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import ModelError
from pyshm.modal.settings import LOCATION
from pyshm.record import Floats
from pyshm.results import Measurements
from pyshm.signal.robust import robust_deviation, student_weights

_HEADER = struct.Struct("<3I")  # modes, channels, weather directions
_LEAST_VARIANCE = 1e-12
_ROUNDS = 10


@dataclass(frozen=True)
class Reference:
    """Arrays have a row for each mode, and a column for the log frequency and for each channel."""

    mean: Floats
    mean_variance: Floats
    noise: Floats  # variance, in a record of typical uncertainty
    weather: Floats  # (modes, 1 + channels, directions), one standard deviation of each
    typical_uncertainty: Floats  # (modes,), relative to the frequency

    @property
    def frequencies(self) -> Floats:
        return np.exp(self.mean[:, 0])

    @property
    def shapes(self) -> Floats:
        return self.mean[:, 1:]

    @classmethod
    def fit(cls, baseline: Measurements, causes: Floats) -> Reference:
        """`causes` has a row for each record, and the most important first. Each mode must have been seen."""
        shapes = np.nan_to_num(baseline.shapes).astype(np.float64)
        principal = np.linalg.eigh(np.einsum("rmi,rmj->mij", shapes, shapes))[1][..., -1]
        relative = np.where(_seen(baseline), baseline.uncertainty / baseline.frequencies, np.nan)
        typical = np.maximum(np.nanmedian(relative, axis=0), 1e-9).astype(np.float64)
        rows, reliability = _rows(baseline, principal, typical)

        records, modes, columns = rows.shape
        varying = modes * max(1, columns - 1)  # a unit norm ties one value of each shape
        directions = min(LOCATION.most_directions, records // LOCATION.records_per_direction, varying // 3)
        design = np.column_stack([np.ones(records), causes[_seen(baseline).any(axis=1), :directions]])
        design = np.linalg.qr(design)[0] * np.sqrt(records)  # each cause standard, and apart from the others
        design[:, 0] = 1
        moments = design[:, :, None] * design[:, None, :]

        deviations = np.where(
            reliability > 0, rows - np.nanmedian(np.where(reliability > 0, rows, np.nan), 0), 0
        )
        spread = robust_deviation(np.where(reliability > 0, deviations, np.nan))
        weights = reliability * _tail_weights(deviations**2 / (spread**2 + _LEAST_VARIANCE))
        freedom = np.maximum(np.count_nonzero(reliability, axis=0) - design.shape[1], 1)
        for _ in range(_ROUNDS):
            inverse = np.linalg.inv(np.tensordot(weights, moments, (0, 0)) + 1e-9 * np.eye(design.shape[1]))
            fitted = (inverse @ np.tensordot(weights * rows, design, (0, 0))[..., None])[..., 0]
            squares = (rows - np.tensordot(design, fitted, (1, 2))) ** 2
            noise = (weights * squares).sum(0) / freedom + _LEAST_VARIANCE
            weights = reliability * _tail_weights(reliability * squares / noise)
        mean_variance = noise * np.trace(inverse, axis1=2, axis2=3)
        return cls(fitted[..., 0], mean_variance, noise, fitted[..., 1:], typical)

    def shift(self, recent: Measurements) -> tuple[Floats, Floats]:
        """How far the records' features lie from the baseline's, flattened, and the covariance.

        The records may all share one day's weather, so the weather is not averaged away. A mode
        that no record shows gets a variance of 1, which is no information.
        """
        rows, reliability = _rows(recent, self.shapes, self.typical_uncertainty)
        deviations = np.where(reliability > 0, rows - self.mean, 0.0)
        weather = self.weather.reshape(self.mean.size, -1)
        shift = np.zeros_like(self.mean)
        weights = reliability
        for _ in range(_ROUNDS):
            precision = weights / self.noise
            flat = precision.reshape(len(rows), -1)
            state, state_variance = _weather_of(deviations, precision, self.weather)
            pulls = flat[:, :, None] * weather
            information = np.diag(flat.sum(0) + 1)
            information -= np.tensordot(pulls @ state_variance, pulls, ((0, 2), (0, 2)))
            unexplained = deviations.reshape(flat.shape) - state @ weather.T
            shift = np.linalg.solve(information, (flat * unexplained).sum(0)).reshape(shift.shape)
            state, state_variance = _weather_of(deviations - shift, precision, self.weather)
            squares = _expected_squares(deviations - shift, self.weather, state, state_variance)
            weights = reliability * _tail_weights(reliability * squares / self.noise)
        usual_shift = 2 * np.linalg.norm(self.weather[:, 0].mean(axis=0))
        unseen = LOCATION.unseen_weather * max(0, abs(np.median(shift[:, 0])) - usual_shift)
        covariance = np.linalg.inv(information) + np.diag(self.mean_variance.ravel() + unseen**2)
        scatter = self.noise / np.maximum(weights.sum(axis=0), 1) + self.mean_variance
        return shift.ravel(), covariance + self._leakage(scatter) + weather @ weather.T

    def _leakage(self, variances: Floats) -> Floats:
        """A close neighbour leaks into a shape, whose whole error then lies along that neighbour's."""
        modes, columns = self.mean.shape
        close = (abs(self.mean[:, :1] - self.mean[:, 0]) < LOCATION.close_modes) & ~np.eye(modes, dtype=bool)
        blocks = np.zeros((modes, columns, modes, columns))
        for mode, neighbour in np.argwhere(close):
            own, other = self.shapes[mode], self.shapes[neighbour]
            leak = other - own * (own @ other)
            size = LOCATION.leak_variance * variances[mode, 1:].sum() / (leak @ leak + 1e-12)
            blocks[mode, 1:, mode, 1:] += size * np.outer(leak, leak)
        return blocks.reshape(self.mean.size, -1)

    def to_bytes(self) -> bytes:
        modes, columns, directions = self.weather.shape
        table = np.dstack([self.mean, self.mean_variance, self.noise, self.weather])
        values = np.concatenate([self.typical_uncertainty, table.ravel()])
        return _HEADER.pack(modes, columns - 1, directions) + values.astype("<f4").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Reference:
        try:
            modes, channels, directions = _HEADER.unpack_from(data)
            values = np.frombuffer(data, "<f4", offset=_HEADER.size).astype(np.float64)
            table = values[modes:].reshape(modes, 1 + channels, 3 + directions)
        except (struct.error, ValueError) as error:
            raise ModelError("the model's location section is damaged; fit it again") from error
        return cls(table[..., 0], table[..., 1], table[..., 2], table[..., 3:], values[:modes])


def _seen(measured: Measurements) -> NDArray[np.bool_]:
    """For each record and mode, whether it was measured, in a record that was not refused."""
    usable = np.array([not reason for reason in measured.reasons], dtype=bool)
    total = measured.frequencies + measured.uncertainty + measured.shapes.sum(axis=2)
    return np.asarray(np.isfinite(total) & usable[:, None])


def _rows(measured: Measurements, shapes: Floats, typical: Floats) -> tuple[Floats, Floats]:
    """Features, signed like `shapes`, and each mode's weight by its uncertainty (0 if unseen)."""
    seen = _seen(measured)[..., None]
    found = measured.shapes.astype(np.float64)
    lengths = np.copysign(np.linalg.norm(found, axis=2) + 1e-300, (found * shapes).sum(axis=2))
    rows = np.dstack([np.log(measured.frequencies, dtype=np.float64), found / lengths[..., None]])
    relative = measured.uncertainty / measured.frequencies / typical
    reliability = (1 + LOCATION.shared_noise) / (relative[..., None] ** 2 + LOCATION.shared_noise)
    kept = seen.any(axis=(1, 2))
    return np.where(seen, rows, 0.0)[kept], np.where(seen, reliability, np.zeros_like(rows))[kept]


def _weather_of(deviations: Floats, precision: Floats, weather: Floats) -> tuple[Floats, Floats]:
    """Each record's most probable weather, and the covariance of that estimate."""
    products = weather[..., :, None] * weather[..., None, :]
    state_variance = np.linalg.inv(np.tensordot(precision, products) + np.eye(weather.shape[-1]))
    state = state_variance @ np.tensordot(precision * deviations, weather)[..., None]
    return state[..., 0], np.asarray(state_variance, dtype=np.float64)


def _expected_squares(deviations: Floats, weather: Floats, state: Floats, state_variance: Floats) -> Floats:
    products = weather[..., :, None] * weather[..., None, :]
    residuals = deviations - np.tensordot(state, weather, (1, 2))
    return residuals**2 + np.tensordot(state_variance, products, ((1, 2), (2, 3)))


def _tail_weights(standard_squares: Floats) -> Floats:
    """One Student-t weight for all the features of a mode, since they fail together."""
    total, features = standard_squares.sum(-1, keepdims=True), standard_squares.shape[-1]
    return student_weights(total, LOCATION.tail_degrees, features)
