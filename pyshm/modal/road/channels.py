"""From a crossing's channels, mounted any way up, to the vertical and a second signal at one rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import copysign

import numpy as np
from scipy.fft import rfft

from pyshm.errors import RecordError
from pyshm.modal.vertical import upwards
from pyshm.readers.units import acceleration_factor
from pyshm.record import ANGULAR_RATE, GYROSCOPE, Crossing, Floats, Record, as_signal, compact
from pyshm.signal.resampling import fault_of, screen, to_rate

RATE = 50  # Hz, at which everything is worked
LOWEST, HIGHEST = 0.5, 15.0  # Hz: the band that is kept
MOST_ROAD = 76.0  # m either side that are used
LEAST_ROAD = 35.0  # m, on one side at least

_SPARE_ROAD = 20.0  # m, for the errors of GPS
_SPEEDS = 2.0, 70.0  # m/s
_DECK_TIMES = 0.2, 120.0  # s; the longest bounds the memory
_BOUNCE = 0.8, 4.0  # Hz, in which a body bounces and pitches
_BAND = 0.4  # Hz, over which the ratio of the two is steady
_ANGLES = np.radians(np.arange(0, 180, 2))
_TURNS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_MOUNT_PASSES = 100
_SAME_VERTICAL, _SAME_PITCH = np.cos(np.radians([4, 25]))  # passes this alike share a mount


class UnsuitableError(RecordError):
    """The record is sound, but the way it was driven or cut does not suit the method."""


@dataclass(eq=False)
class Pass:
    index: int  # among the crossings given
    batch: int  # passes of one batch are all known at once, and may be fitted together
    signals: Floats  # the vertical; then the other axle, the pitch rate, or two rates about level axes
    middle: float  # the sample at which GPS puts the front axle at the middle of the deck
    speed: float
    road: tuple[float, float]  # m recorded before and after the deck
    wheelbase: float | None
    on_axle: bool
    scale: float  # turns the vertical into m/s^2, upwards; NaN where its sign or unit is not known
    axes: Floats | None  # rows, in the gyroscope's frame: the vertical, then the axis of each rate

    def pitching(self, pitch: Floats) -> "Pass":
        """With the rate about this axis in place of the two level rates, if it has those."""
        if self.axes is None:
            return self
        signals = np.array([self.signals[0], self.axes[1:] @ pitch @ self.signals[1:]])
        return replace(self, signals=signals, axes=np.array([self.axes[0], pitch]))


def admit(index: int, batch: int, crossing: Crossing) -> Pass:
    """Raises RecordError for a crossing that cannot be used."""
    (on, off), whole = crossing.deck, crossing.record
    speed = crossing.speed or crossing.length / (off - on)
    if not _SPEEDS[0] <= speed <= _SPEEDS[1] or not _DECK_TIMES[0] < crossing.length / speed < _DECK_TIMES[1]:
        raise UnsuitableError(
            f"{crossing.length:g} m at {speed:.3g} m/s: cross at {_SPEEDS[0]:g} to {_SPEEDS[1]:g} m/s, "
            f"in {_DECK_TIMES[0]:g} to {_DECK_TIMES[1]:g} s"
        )
    middle, half = (on + off) / 2, crossing.length / 2
    road = middle * speed - half, (whole.duration - middle) * speed - half
    if max(road) < LEAST_ROAD:
        raise UnsuitableError(f"under {LEAST_ROAD:g} m of road beside the deck; keep 80 m either side")
    reach = (half + MOST_ROAD + _SPARE_ROAD) / speed
    first = max(0, int((middle - reach) * whole.fs))
    signals, on_axle, scale, axes = _signals(whole.part(first, int((middle + reach) * whole.fs)))
    signals = to_rate(Record(signals, whole.fs), RATE, HIGHEST, used=()).data
    middle = (middle - first / whole.fs) * RATE
    return Pass(index, batch, signals, middle, speed, road, crossing.wheelbase, on_axle, scale, axes)


def _signals(record: Record) -> tuple[Floats, bool, float, Floats | None]:
    data = as_signal(record, np.float32)
    names = map(compact, record.channels) if record.named or len(data) > 2 else ("front", "rear")
    named = dict(zip(names, data, strict=False))
    axles = [named[name] for name in ("front", "rear") if name in named]
    if on_axle := len(axles) == 2 or "z" not in named:
        body, others = axles[:1], axles[1:]
    else:
        body, others = [named[name] for name in ("xyz" if {"x", "y"} <= named.keys() else "z")], []
    if not body:
        raise RecordError(
            f"no channel of {', '.join(record.channels)} is known as an acceleration: "
            'name them "front" and "rear", "z", or "x", "y" and "z"'
        )
    if not np.isfinite(axes_felt := np.array(body)).all():
        raise RecordError("it holds NaN or infinity")
    stated = min(map(str, set(record.units) - {ANGULAR_RATE, None}), default="")
    up, scale = upwards(axes_felt, acceleration_factor(stated) if stated else None)
    vertical = up @ axes_felt
    screen(vertical)

    rates, axes = [named[name] for name in map(compact, GYROSCOPE) if name in named], None
    if not others and "pitchrate" in named:
        others = [named["pitchrate"]]
    elif not others and len(rates) == 3:
        axes = _frame(*(up.tolist() if len(up) == 3 else (0, 0, 1)))
        others = list(axes[1:] @ np.where(np.isfinite(rates), rates, np.nan))
    elif not others:
        others = rates[-1:]  # of x and y, y points across a vehicle
    if all(map(fault_of, others)):  # the vertical alone still serves
        others, axes = [], None
    signals = np.array([vertical, *others])
    return signals - signals.sum(1, keepdims=True) / signals.shape[1], on_axle, scale, axes


def _frame(x: float, y: float, z: float) -> Floats:
    """A unit vector, and two at right angles to it and to each other: the reflection that swaps it with z."""
    normal = np.array([x, y, z + copysign(1, z)], np.float32)
    return (np.eye(3, dtype=np.float32) - normal[:, None] * (normal / (1 + abs(z))))[::-1]


def stacked(passes: Sequence[Pass], size: int) -> Floats:
    """(channels, passes, size), each faded in and out, and padded with zeros."""
    fade = np.linspace(0, 1, RATE // 5, dtype=np.float32)
    out = np.zeros((len(passes[0].signals), len(passes), size), np.float32)
    for row, one in enumerate(passes):
        signals = out[:, row, : one.signals.shape[1]]
        signals[:] = one.signals[:, :size]
        signals[:, -len(fade) :] *= fade[::-1]
    out[..., : len(fade)] *= fade
    return out


class PitchFinder:
    """Two level rates become the one that goes with the bounce. Roll, fed by another profile, does not.

    A pass's own batch, and the passes just before it that share its mount, help to find that axis.
    """

    def __init__(self) -> None:
        self._earlier = np.empty((0, 15))  # for each pass: the vertical, its own best axis, and their scatter

    def __call__(self, passes: Sequence[Pass]) -> list[Pass]:
        """Whole batches, which follow those of the last call."""
        turning = [one for one in passes if one.axes is not None]
        if not turning:
            return list(passes)
        axes, evidence = np.array([one.axes for one in turning]), _coherences(turning)
        found = (_TURNS.T[evidence.argmax(1), :, None] * axes[:, 1:]).sum(1)
        scatter = (found[:, :, None] * found[:, None]).reshape(-1, 9) * np.ptp(evidence, axis=1)[:, None]
        table = np.vstack([self._earlier, np.hstack([axes[:, 0], found, scatter])])
        firsts = len(self._earlier) + np.unique([one.batch for one in turning], return_index=True)[1]
        pooled = []
        for first, stop in pairwise([*firsts, len(table)]):
            own, known = table[first:stop], table[max(0, first - _MOUNT_PASSES) : stop]
            alike = abs(own[:, :3] @ known[:, :3].T) > _SAME_VERTICAL
            pooled.append((alike & (abs(own[:, 3:6] @ known[:, 3:6].T) > _SAME_PITCH)) @ known[:, 6:])
        self._earlier = table[-_MOUNT_PASSES:].copy()
        pitches = iter(np.linalg.eigh(np.vstack(pooled).reshape(-1, 3, 3))[1][..., -1].astype(np.float32))
        return [one if one.axes is None else one.pitching(next(pitches)) for one in passes]


def _coherences(passes: Sequence[Pass]) -> Floats:
    """(passes, angles): the evidence that the rate about each level axis goes with the vertical."""
    band, evidence = round(RATE / _BAND), np.empty((len(passes), len(_ANGLES)))
    widths = np.array([-(-one.signals.shape[1] // band) for one in passes])
    for width in set(widths.tolist()):
        rows = np.flatnonzero(widths == width)
        first, stop = (round(hertz / _BAND) * width for hertz in _BOUNCE)
        spectra = rfft(stacked([passes[row] for row in rows.tolist()], width * band))[..., first:stop].astype(
            complex
        )
        spectra = spectra.reshape(3, len(rows), -1, width).transpose(1, 2, 0, 3)
        cross = spectra @ spectra.conj().swapaxes(2, 3)
        power = cross[..., 1:, 1:].real.reshape(len(rows), -1, 4) @ (_TURNS[:, None] * _TURNS).reshape(4, -1)
        shared = cross[..., 0, 1:].real @ _TURNS, cross[..., 0, 1:].imag @ _TURNS
        coherence = (shared[0] ** 2 + shared[1] ** 2) / (1.01 * cross[..., :1, 0].real * power + 1e-300)
        evidence[rows] = -np.log1p(-np.clip(coherence, 0, 0.99)).sum(1)
    return evidence
