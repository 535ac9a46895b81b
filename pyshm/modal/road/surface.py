"""Takes the road's surface out of aligned passes: within each pass, then across them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, rfft
from scipy.linalg.lapack import spotrf, strtri
from scipy.ndimage import gaussian_filter1d

from pyshm._native.warp import interpolate, splines_at
from pyshm.modal.road.alignment import Aligned, by_row, whitening
from pyshm.modal.road.channels import HIGHEST, RATE
from pyshm.record import Floats

USUAL_WHEELBASE = 3.5  # m; the mix makes up for the difference, from a car's to a bus's
_SMOOTHING = 0.15  # Hz, over which a vehicle's response is taken as steady

# Set by trial on simulated bridges; `tools.evaluate.road` checks them.
_TEXTURE = 5.5  # Hz, above which a signal shows the path across the lane, and little of a bridge
_WINDOW, _HOP = 10.0, 15.0  # m: the spread of the road that tells the path, and the step between fits
_PATH_SCALE, _SPEED_SCALE = 2.0, 0.6  # of the Gaussian process: in 1 - correlation, and in log speed
_NOISE = 0.01, 0.05  # its noise, for one signal and for a cancelled pair
_QUIET = 30  # the percentile of passes whose residual counts as that noise
_BANDS = 0, 1, 2, 4, 12  # Hz: the knots of the filter by which one pass's vehicle differs from the others'
_RIDGE = 0.6  # which shrinks that filter


class View(NamedTuple):
    """How the road is taken out."""

    cancel: bool  # by mixing a pair of signals within each pass
    subtract: bool  # by what the other passes predict


# Cancelling the road also cancels a mode whose period is the delay between the axles. Subtracting what
# repeats also takes a mode that the vehicle itself sets off.
CANCELLED, ALONE, UNSUBTRACTED = View(True, True), View(False, True), View(True, False)


class _Reach(NamedTuple):
    """Some road, with what decides how alike two passes are there."""

    places: slice
    share: Floats  # of each place, which it has with the neighbouring stretches
    paths: Floats  # (passes, places): the texture, which shows the path across the lane
    log_speeds: Floats

    def likeness(self, other: "_Reach") -> Floats:
        by_speed = (self.log_speeds[:, None] - other.log_speeds) / np.float32(_SPEED_SCALE)
        by_path = self.paths @ self.paths.T if other is self else by_row(self.paths, other.paths.T)
        return np.exp((by_path - 1) / _PATH_SCALE - 0.5 * by_speed**2)


@dataclass(frozen=True, eq=False)
class Traces:
    """Some passes, with what every view needs of them."""

    aligned: Aligned

    @cached_property
    def _spectra(self) -> Floats:
        return rfft(self.aligned.signals)

    @cached_property
    def reaches(self) -> list[_Reach]:
        high = (np.fft.rfftfreq(self.aligned.signals.shape[-1], 1 / RATE) / _TEXTURE) ** 8
        texture = self.aligned.placed(irfft(self._spectra[0] * (high / (1 + high)).astype(np.float32)))
        return list(_reaches(self.aligned, texture))

    @cached_property
    def kernels(self) -> list[Floats]:
        return [stretch.likeness(stretch) for stretch in self.reaches]

    @cached_property
    def filtered(self) -> Floats:
        """(passes, terms, places): each signal in each band, as it is and a quarter of a turn later."""
        hertz = np.fft.rfftfreq(self.aligned.signals.shape[-1], 1 / RATE)
        bands = np.array([np.interp(hertz, _BANDS, row) for row in np.eye(len(_BANDS))[1:-1]], np.complex64)
        terms = irfft(self._spectra.swapaxes(0, 1)[:, :, None] * np.concatenate([bands, 1j * bands]))
        return splines_at(terms.reshape(len(terms), -1, terms.shape[-1]), self.aligned.samples)

    def own_response(self, rest: Floats, road: Floats) -> Floats:
        """The part of `rest` that is a smooth filter of the pass's own signals: its load, tyres and mount."""
        weighted = self.filtered * road
        normal = (weighted @ self.filtered.transpose(0, 2, 1)).astype(float)
        normal += _RIDGE * np.eye(len(normal[0])) * (normal + 1e-20)
        coefficients = np.linalg.solve(normal, weighted @ rest[..., None]).astype(np.float32)
        return (coefficients.transpose(0, 2, 1) @ self.filtered)[:, 0]


class Surface:
    """What repeats in some reference passes, from which that in any other pass is predicted.

    It is a Gaussian process in speed and path, fitted a stretch at a time. A first fit shows how each pass's
    vehicle differs, and which passes met a lorry. Those are given more noise in the second, so that their
    vibration does not leak into the others.

    Attributes:
        lag: The metres that the front axle is past a place when the residuals feel it.
    """

    def __init__(self, reference: Aligned, length: float, wheelbase: float | None, view: View) -> None:
        self.wheelbase, paired = wheelbase or USUAL_WHEELBASE, view.cancel and len(reference.signals) == 2
        self._mix = _cancelling_mix(reference, length, self.wheelbase) if paired else None
        self.lag = self.wheelbase if paired else self.wheelbase / 2
        self._road = _off_deck(reference.x, length, self.wheelbase).astype(np.float32)
        self._subtract = view.subtract

    def learn(self, traces: Traces) -> Floats:
        """Gives the reference's own residuals, with each pass left out of its own prediction."""
        rest = placed = self._placed(traces.aligned)
        if self._subtract:
            self._reaches, kernels, noise = traces.reaches, traces.kernels, _NOISE[self._mix is not None]
            rest = self._fit(placed, kernels, [np.full(len(placed), noise)] * len(kernels))
            own = traces.own_response(rest, self._road)
            powers = [(rest - own)[:, one.places] ** 2 @ one.share + 1e-20 for one in self._reaches]
            louder = np.clip(powers / np.percentile(powers, _QUIET, axis=1, keepdims=True), 0.5, 1e3)
            rest = self._fit(placed - own, kernels, noise * louder)
        self._usual_power = np.median(rest**2 @ self._road) + 1e-20
        return rest

    def residuals(self, traces: Traces) -> Floats:
        """(passes, places) of what does not repeat: the bridge's vibration, and noise."""
        rest = self._unpredicted(traces)
        return rest - traces.own_response(rest, self._road) if self._subtract else rest

    def misfits(self, traces: Traces) -> Floats:
        """The power that is left of each pass beside the deck, over that of a usual reference pass."""
        return (self._unpredicted(traces) ** 2 * self._road).sum(1) / self._usual_power

    def _unpredicted(self, traces: Traces) -> Floats:
        rest = self._placed(traces.aligned)
        if self._subtract:
            for stretch, known, weights in zip(traces.reaches, self._reaches, self._weights, strict=True):
                rest[:, stretch.places] -= stretch.share * by_row(stretch.likeness(known), weights)
        return rest

    def _placed(self, aligned: Aligned) -> Floats:
        if self._mix is None:
            return aligned.placed(aligned.signals[0])
        spectra = rfft(_now_and_ago(aligned, self.wheelbase))[..., : self._mix.shape[-1]]
        return aligned.placed(irfft((self._mix * spectra).sum(0), aligned.signals.shape[-1]))

    def _fit(self, placed: Floats, kernels: list[Floats], noises: Any) -> Floats:
        """Keeps each stretch's weights, and gives the leave-one-out residuals."""
        self._weights, rest = [], np.zeros_like(placed)
        for stretch, kernel, noise in zip(self._reaches, kernels, noises, strict=True):
            root = strtri(spotrf(kernel + np.diag(noise.astype(np.float32)), lower=1)[0], lower=1)[0]
            self._weights.append(root.T @ (root @ placed[:, stretch.places]))
            rest[:, stretch.places] += stretch.share * self._weights[-1] / (root**2).sum(0)[:, None]
        return rest


def quietest_mix(spectra: Floats, hertz: Floats, delays: Floats) -> Floats:
    """The mix of two signals, now and a wheelbase ago, that the road excites least.

    `spectra` is (frequencies, 4, passes). The rear wheels meet what the front ones met, so such a mix exists.
    Power is measured against what unrelated signals would give. Otherwise, at one speed, a signal would
    cancel against its own delayed copy, and the bridge with it.
    """
    width = _SMOOTHING / (hertz[1] - hertz[0])
    cross = gaussian_filter1d(spectra @ spectra.conj().transpose(0, 2, 1), width, axis=0).astype(complex)
    turn = 0.999 * gaussian_filter1d(np.exp(-2j * np.pi * np.outer(hertz, delays)).mean(1), width)[:, None]
    # The inverse root of the covariance of a white signal and its delayed copy.
    whiten, scale = np.zeros_like(cross), (1 - abs(turn) ** 2) ** -0.5
    whiten[:, [0, 1], [0, 1]], whiten[:, [2, 3], [0, 1]], whiten[:, [2, 3], [2, 3]] = 1, -turn * scale, scale
    back = whiten.conj().transpose(0, 2, 1)
    return (back @ np.linalg.eigh(whiten @ cross @ back)[1][..., :1])[..., 0]


def _now_and_ago(aligned: Aligned, wheelbase: float) -> Floats:
    """(4, passes, samples): both signals, and the same a wheelbase earlier."""
    places, x = aligned.places, aligned.x
    ago = interpolate(aligned.samples, (places - np.float32(x[0] + wheelbase)) / np.float32(x[1] - x[0]))
    now, signals = np.indices(places.shape, np.float32)[1], aligned.signals.swapaxes(0, 1)
    both = np.concatenate([splines_at(signals, at) for at in (now, ago)], 1).swapaxes(0, 1)
    return both * _ramp(np.minimum(places - float(x[0] + wheelbase), float(x[-1]) - places))


def _cancelling_mix(aligned: Aligned, length: float, wheelbase: float) -> NDArray:
    """(4, 1, lowest frequencies): the quietest mix on the road either side, whitened."""
    both, size = _now_and_ago(aligned, wheelbase), aligned.signals.shape[-1]
    hertz = np.arange(int(1.2 * HIGHEST * size / RATE)) * RATE / size
    road = rfft(both * _off_deck(aligned.places, length, wheelbase))[..., : len(hertz)]
    delays = wheelbase / aligned.speeds(*aligned.x[[0, -1]])
    mix = quietest_mix(np.ascontiguousarray(road.transpose(2, 0, 1)), hertz, delays)
    # An eigenvector's phase is arbitrary. The smoothest gives the shortest filter, with no delay.
    mix /= np.linalg.norm(mix, axis=1, keepdims=True)
    mix[1:] *= np.exp(-1j * np.cumsum(np.angle((mix[:-1].conj() * mix[1:]).sum(1))))[:, None]
    weights = mix.T.conj().astype(np.complex64)[:, None]
    return weights * whitening((weights * rfft(both)[..., : len(hertz)]).sum(0), size)


def _ramp(metres: Floats) -> Floats:
    return np.clip(metres / 5, 0, 1)


def _off_deck(places: Floats, length: float, wheelbase: float) -> Floats:
    return _ramp(np.maximum(-1 - places, places - (length + wheelbase + 3)))


def _reaches(aligned: Aligned, texture: Floats) -> Iterator[_Reach]:
    x = aligned.x
    centres = np.linspace(x[0], x[-1], round(np.ptp(x) / _HOP) + 1)
    for centre in centres:
        near = slice(*np.searchsorted(x, centre + np.array([-2.5, 2.5]) * _WINDOW))
        path = texture[:, near] * np.exp(-0.5 * ((x[near] - centre) / _WINDOW) ** 2).astype(np.float32)
        path /= np.linalg.norm(path, axis=1, keepdims=True) + 1e-20
        log_speeds = np.log(aligned.speeds(centre - _HOP, centre + _HOP)).astype(np.float32)
        distance = (x - centre) / (centres[1] - centres[0])
        here = slice(*np.searchsorted(distance, [-1, 1]))
        yield _Reach(here, (np.cos(np.pi / 2 * distance[here]) ** 2).astype(np.float32), path, log_speeds)
