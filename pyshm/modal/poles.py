"""The poles of one record, by covariance-driven subspace identification with canonical variate weights.

Each band is fitted at a rate of its own, so that a slow mode gets as many periods of lag as a fast one.
The canonical correlations between past and future that chance cannot explain set the model's order. A pole
is kept if it stays put as the order grows, is itself beyond chance, and is a peak of the spectrum.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyshm.modal.settings import SSI
from pyshm.modal.tones import is_steady
from pyshm.record import Floats, Record
from pyshm.signal.resampling import to_rate

Complexes = NDArray[np.complex128]


class Pole(NamedTuple):
    """Frequencies are in cycles a sample."""

    frequency: float
    uncertainty: float
    damping: float
    shape: Complexes
    stability: float  # the share of the model orders that hold it
    harmonic: bool

    def scaled(self, rate: float, gains: Floats | float = 1.0) -> "Pole":
        return self._replace(
            frequency=self.frequency * rate, uncertainty=self.uncertainty * rate, shape=self.shape * gains
        )


class Window(NamedTuple):
    """A stretch of a record, in one band."""

    band: int  # the decimation
    poles: list[Pole]


class _Realisation(NamedTuple):
    """A state-space model whose leading states make one of any lower order."""

    transition: Floats
    output: Floats
    correlations: Floats  # canonical, of each state
    chance: float  # the correlation that noise may reach
    orders: list[int]
    samples: float  # that effectively count
    lags: int


def find_poles(record: Floats, low: float, high: float, most_windows: int) -> list[Window]:
    """Those of a (channels, samples) record between two frequencies.

    A long record is cut into windows, so that a mode that moves within it is not taken for a broad one.
    """
    if record.size > SSI.most_values:
        spare = (record.shape[1] - SSI.most_values // len(record) + 1) // 2
        top = find_poles(record[:, spare:-spare], max(low, SSI.band[0]), high, most_windows)
        slower = to_rate(Record(record, SSI.band_ratio), 1, used=()).data
        rest = find_poles(slower, low * SSI.band_ratio, min(high * SSI.band_ratio, SSI.band[1]), most_windows)
        return [window for window in top if window.band == 1] + [
            Window(band * SSI.band_ratio, [pole.scaled(1 / SSI.band_ratio) for pole in poles])
            for band, poles in rest
        ]
    return [
        Window(step, [pole.scaled(rate, gains) for pole in _clear_poles(*signal)])
        for step, rate, gains, signal in _stretches(record, low, high, most_windows)
    ]


def stabilisation(record: Floats, low: float, high: float) -> Floats:
    """A row for each pole at each model order, in a stretch of each band: frequency, order, and 1 if stable.

    A stable pole has a twin at the order before, within its own half-width and of the same shape.
    """
    rows, seen = [], set()
    for step, rate, _, (signal, spectrum, *limits) in _stretches(
        record[:, : SSI.most_values // len(record)], low, high, SSI.most_windows
    ):
        if step in seen or not (model := _realise_band(signal, spectrum, *limits)):
            continue
        seen.add(step)
        before: list[tuple[complex, Complexes]] = []
        for order in range(2, model.orders[-1] + 1, 2):
            roots, shapes, *_ = _poles_of_order(model._replace(chance=0), order, *limits)
            for root, shape in zip(roots, shapes, strict=True):
                reach = max(-root.real, 1 / model.samples)
                stable = any(abs(root - x) < reach and mac(shape, its) > SSI.same_mac for x, its in before)
                rows += [(abs(root) * rate, order, stable)] * bool(limits[0] <= abs(root) <= limits[1])
            before = list(zip(roots, shapes, strict=True))
    return np.reshape(rows, (-1, 3))


def _stretches(
    record: Floats, low: float, high: float, most_windows: int
) -> Iterator[tuple[int, float, Floats, tuple[Floats, Complexes, float, float]]]:
    """The band's decimation and rate, the channels' gains, and a window with its spectrum and limits."""
    count, size = record.shape[1], _fast_size(record.shape[1])
    centred = record - record.mean(axis=1, keepdims=True, dtype=np.float64)
    gains = centred.std(axis=1)
    centred /= np.where(gains > 0, gains, 1)[:, None]
    spectrum = np.fft.rfft(centred, size)
    step = 1
    while count // step >= SSI.shortest:
        below = spectrum[:, : size // step // 2 + 1]
        rate = 1 if step == 1 else 2 * (below.shape[1] - 1) / size
        limits = (
            max(low, SSI.band[0] / step) / rate,
            min(high, SSI.highest if step == 1 else SSI.band[1] / step) / rate,
        )
        if limits[0] < limits[1]:
            band = centred if step == 1 else np.fft.irfft(below)[:, : count // step]
            parts = np.clip(
                band.shape[1] // (SSI.window * min(len(band), SSI.most_components)), 1, most_windows
            )
            for part in np.array_split(band, parts, axis=1):
                own = below if parts == 1 else np.fft.rfft(part, _fast_size(part.shape[1]))
                yield step, rate, gains, (part, own, *limits)
        step *= SSI.band_ratio


def mac(first: NDArray[np.inexact], second: NDArray[np.inexact]) -> Floats:
    """The modal assurance criterion between each row of one and each row of the other."""
    first, second = (rows / np.linalg.norm(rows, axis=-1, keepdims=True) for rows in (first, second))
    return np.asarray(abs(first.conj() @ second.T) ** 2)


def _fast_size(count: int) -> int:
    """An even length, at least `count`, with small factors."""
    return min(
        even << ((count - 1) // even).bit_length() for even in (2, 6, 10, 18, 30, 50, 54, 90, 150, 750)
    )


def _columns(samples: int) -> int:
    return min(max(samples // SSI.samples_a_column, SSI.fewest_columns), SSI.most_columns)


def _realise_band(signal: Floats, spectrum: Complexes, low: float, high: float) -> _Realisation | None:
    size = 2 * (spectrum.shape[1] - 1)
    return _realise(
        signal, _principal_axes(spectrum[:, int(low * size) : int(high * size) + 2], signal.shape[1])
    )


def _clear_poles(signal: Floats, spectrum: Complexes, low: float, high: float) -> list[Pole]:
    count, model = signal.shape[1], _realise_band(signal, spectrum, low, high)
    kept: list[Pole] = []
    stable = _stable_poles(model, max(low, SSI.fewest_cycles / count), high) if model else ()
    for pole in sorted(stable, key=lambda pole: (-pole.stability, pole.uncertainty)):
        if pole.harmonic:  # damping alone cannot tell: lorries can make a mode seem undamped
            pole = pole._replace(
                harmonic=is_steady(pole.shape.conj() @ spectrum, count, pole.frequency, pole.damping)
            )
        if not any(_same_mode(pole, other, count) for other in kept) and _is_peak(pole, spectrum, count):
            kept.append(pole)
    return kept


def _principal_axes(spectrum: Complexes, samples: int) -> Floats:
    """(channels, components). The spectrum is flattened by half, so that a weak mode has its say."""
    flattened = spectrum / (np.linalg.norm(spectrum, axis=0) + 1e-300) ** 0.5
    components = min(SSI.most_components, _columns(samples) // SSI.fewest_lags)
    return np.asarray(np.linalg.eigh((flattened @ flattened.conj().T).real)[1][:, ::-1][:, :components])


def _lagged(signal: Floats, lags: int) -> Floats:
    """A view of `lags` successive samples at each time, as (times, lags, channels)."""
    return sliding_window_view(signal, lags, axis=1).transpose(1, 2, 0)


def _products(weighted: Floats, lagged: Floats) -> Floats:
    """The sum over times of each channel with each lag, as (channels, lags * channels)."""
    return np.asarray(weighted @ lagged.transpose(1, 0, 2)).transpose(1, 0, 2).reshape(len(weighted), -1)


def _covariance(lagged: Floats, weights: Floats) -> Floats:
    """Of the stacked lags. All sums run over the same times, which makes it exact for a free decay.

    Each row of blocks is the one above, moved along, plus a term wherever the weight changes.
    """
    lags, width = lagged.shape[1:]
    falls = -np.diff(weights, append=0)
    changes = np.flatnonzero(falls)
    ends, start = lagged[changes, 1:].reshape(len(changes), -1), lagged[0, :-1].ravel()
    sums = np.empty((lags * width, lags * width))
    sums[:width] = _products(lagged[:, 0].T * weights, lagged)
    sums[:, :width] = sums[:width].T
    sums[width:, width:] = (ends.T * falls[changes]) @ ends - weights[0] * np.outer(start, start)
    for row in range(width, len(sums), width):
        sums[row : row + width, width:] += sums[row - width : row, :-width]
    sums.flat[:: len(sums) + 1] += SSI.noise_floor * sums.diagonal().mean() + 1e-200
    return sums


def _whitening(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(covariance))


def _weights(signal: Floats, lags: int) -> tuple[Floats, float]:
    """For each run of twice the lags, the inverse of the load's power, as the prediction error shows it.

    So a free decay counts for more than the crossing before it, and no one lorry decides a record.
    The number of samples that effectively count comes with it.
    """
    width, count = signal.shape
    lagged = _lagged(signal, lags + 1)
    to_errors = _whitening(_covariance(lagged, np.ones(len(lagged))))[-width:]
    block = max(2 * lags, count // SSI.most_blocks)
    times = np.arange(0, len(lagged), -(-block * width // SSI.errors_a_block))
    energy = ((lagged[times].reshape(len(times), -1) @ to_errors.T) ** 2).sum(axis=1)
    power = np.bincount(times // block, energy) / np.bincount(times // block)
    power = np.convolve(np.pad(power, 1, "edge"), np.ones(3), "valid")
    weights = np.repeat(1 / (power + SSI.quietest * power.mean() + 1e-200), block)
    left = energy * weights[times] + 1e-100  # a burst shorter than a block is not evened out
    bursts = max(1, (left[1:] * left[:-1]).mean() / left.mean() ** 2)
    return weights[: count - 2 * lags], (count - 2 * lags) / bursts


def _realise(channels: Floats, axes: Floats) -> _Realisation | None:
    """None where the past tells no more of the future than it would of noise."""
    signal = axes.T @ channels
    lags = min(_columns(signal.shape[1]) // len(signal), SSI.most_lags)
    weights, samples = _weights(signal, lags)
    lagged, columns = _lagged(signal, 2 * lags + 1), lags * len(signal)
    covariance = _covariance(lagged, weights)
    past, future, later = slice(columns), slice(columns, 2 * columns), slice(columns + len(signal), None)
    whiten_past, whiten_future = _whitening(covariance[past, past]), _whitening(covariance[future, future])
    hankel = whiten_future @ covariance[future, past] @ whiten_past.T
    squares, right = np.linalg.eigh(hankel.T @ hankel)
    correlations = np.sqrt(abs(squares[::-1])) + 1e-12
    chance = np.clip(SSI.chance * np.sqrt(columns / samples), *SSI.correlation_range)
    order = min(int((correlations > chance).sum()), SSI.most_order)
    if not order:
        return None
    orders = [min(order + order % 2 + extra, columns) for extra in SSI.extra_orders]
    correlations, right = correlations[: orders[-1]], right[:, ::-1][:, : orders[-1]]
    to_state = whiten_past.T @ right
    from_future = (hankel @ right / correlations**2).T @ whiten_future
    transition = from_future @ covariance[later, past] @ to_state
    if len(channels) == len(signal):
        with_past: Floats = axes @ covariance[future, past][: len(signal)]
    else:
        with_past = _products(channels[:, lags:-lags] * weights, lagged[:, :lags])
    return _Realisation(transition, with_past @ to_state, correlations, chance, orders, samples, lags)


def _poles_of_order(model: _Realisation, order: int, low: float, high: float) -> tuple[NDArray, ...]:
    """Roots in cycles a sample, shapes, canonical correlations, and how far noise inflates each variance."""
    values, vectors = np.linalg.eig(model.transition[:order, :order])
    roots = np.log(values.astype(complex) + 1e-300) / (2 * np.pi)
    correlation = np.sqrt(model.correlations[:order] ** 2 @ abs(vectors) ** 2)
    kept = (roots.imag > low / 2) & (roots.imag < 2 * high) & (correlation > model.chance)
    kept &= abs(roots.real) < 2 * SSI.most_damping * abs(roots)
    left = np.linalg.inv(vectors)[kept] if kept.any() else vectors[kept]
    inflation = (abs(left / model.correlations[:order]) ** 2).sum(axis=1)
    return roots[kept], (model.output[:, :order] @ vectors[:, kept]).T, correlation[kept], inflation


def _stable_poles(model: _Realisation, low: float, high: float) -> Iterator[Pole]:
    """`harmonic` says here only that noise could have lent a tone this much damping."""
    fits = [_poles_of_order(model, order, low, high) for order in model.orders]
    roots, shapes, correlation, inflation = (np.concatenate(part) for part in zip(*fits, strict=True))
    fit = np.repeat(np.arange(len(fits)), [len(part[0]) for part in fits])
    distance = abs(roots - roots[:, None]) / np.maximum(-roots.real, 1 / model.samples)[:, None]
    distance[(distance > 1) | (mac(shapes, shapes) < SSI.same_mac)] = np.inf
    for seed in np.argsort(np.minimum(distance, 1).sum(axis=1)):
        if np.isinf(distance[seed, seed]):
            continue
        near = np.argsort(distance[seed])[: np.isfinite(distance[seed]).sum()]
        members = near[np.unique(fit[near], return_index=True)[1]]
        if len(members) < SSI.least_stable * len(fits):
            continue
        distance[:, members] = np.inf
        root = roots[members].mean()
        frequency, damping = abs(root), -root.real / abs(root)
        if low <= frequency <= high and damping < SSI.most_damping:
            resolution = 1 / (2 * np.pi * model.samples)
            uncertainty = np.sqrt(max(-root.real, resolution) * resolution * inflation[members].min())
            blur = (
                (correlation[seed] ** -2 - 1) / np.sqrt(model.samples * model.lags) / (2 * np.pi * frequency)
            )
            lent = SSI.tone_errors * blur if frequency * model.samples > SSI.tone_cycles else 0
            undamped = bool(abs(damping) < max(SSI.least_damping, lent))
            yield Pole(frequency, uncertainty, damping, shapes[seed], len(members) / len(fits), undamped)


def _is_peak(pole: Pole, spectrum: Complexes, count: int) -> bool:
    """The corner of a filter is a stable pole too, but the spectrum falls on one side of it only."""
    size = 2 * (spectrum.shape[1] - 1)
    half_width = max(pole.damping * pole.frequency, SSI.narrowest_peak / count)
    edges = np.clip(
        np.rint((pole.frequency + half_width * np.array(SSI.edges)) * size).astype(int), 1, size // 2
    )
    near, shape = spectrum[:, edges[0] : edges[-1]], pole.shape / np.linalg.norm(pole.shape)
    # Listening through the shape's own minimum-variance filter mutes a louder neighbour.
    local = near @ near.conj().T
    local.flat[:: len(local) + 1] += SSI.loading * np.linalg.norm(shape.conj() @ near) ** 2 + 1e-200
    power = abs(np.linalg.solve(local, shape).conj() @ near) ** 2
    sums, widths = np.diff(np.append(0, power.cumsum())[edges - edges[0]]), np.diff(edges)
    levels = np.divide(sums, widths, out=np.full(len(sums), np.inf), where=widths > 0)
    below, halves, above = np.split(levels, [len(levels) // 2 - 1, len(levels) // 2 + 1])
    prominence = np.clip(1 + SSI.prominence_errors / np.sqrt(2 * half_width * count), *SSI.least_prominence)
    # Only a broad peak has halves that are worth comparing.
    balanced = prominence > SSI.least_prominence[0] or halves.max() < SSI.most_lopsided * halves.min()
    return bool(balanced and halves.mean() > prominence * max(below.min(), above.min()))


def _same_mode(pole: Pole, other: Pole, count: int) -> bool:
    """Split in two by a frequency that drifts. A tone on a mode's flank is not that mode."""
    reach = max((abs(pole.damping) + abs(other.damping)) * pole.frequency, 1 / count)
    near = abs(pole.frequency - other.frequency) < reach and pole.harmonic == other.harmonic
    return bool(near and mac(pole.shape, other.shape) > SSI.same_mac)
