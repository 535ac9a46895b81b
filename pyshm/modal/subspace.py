"""The modes that fixed sensors show: the poles of each record, brought to one weather and grouped."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.modal.poles import Complexes, Window, find_poles, mac
from pyshm.modal.settings import SSI
from pyshm.modal.tones import find_tones
from pyshm.record import Floats, check_rate
from pyshm.results import Modes


class _IdentifiedMode(NamedTuple):
    frequency: float
    uncertainty: float
    damping: float
    shape: Floats
    quality: float
    is_tone: bool  # as its poles show by themselves; a tone that wanders needs `find_tones`


def identify_records(records: Sequence[Floats], fs: float, band: tuple[float, float] | None = None) -> Modes:
    """Each record is (channels, samples). `band` is (low, high) in Hz. Of many, an even sample is taken."""
    return modes_and_tones(records, fs, band)[0]


def modes_and_tones(
    records: Sequence[Floats], fs: float, band: tuple[float, float] | None = None
) -> tuple[Modes, list[float]]:
    """What `identify_records` gives, and the tones that it sets aside, in Hz."""
    fs = check_rate(fs)
    low, high = check_band(band, fs)
    sample = _sample(records)
    most_windows = -(-SSI.most_windows // len(sample))
    found = [find_poles(record, low / fs, high / fs, most_windows) for record in sample]
    scales = _weather_scales(found)
    windows = [(window, scale) for each, scale in zip(found, scales, strict=True) for window in each]
    peaks: list[_IdentifiedMode] = []
    for band_step in sorted({window.band for window, _ in windows}):
        peaks = _merged(peaks, _band_modes([pair for pair in windows if pair[0].band == band_step], fs))
    tones = []
    if peaks:
        frequencies, uncertainty, damping, shapes, quality, is_tone = (
            np.array(column) for column in zip(*sorted(peaks, key=lambda peak: peak.frequency), strict=True)
        )
        is_tone |= find_tones(sample, frequencies / fs, damping, shapes)
        tones = frequencies[is_tone].tolist()
        if not is_tone.all():
            return Modes(*(x[~is_tone] for x in (frequencies, uncertainty, damping, shapes, quality))), tones
    seconds = np.median([record.shape[1] for record in sample]) / fs
    limits = max(low, SSI.fewest_cycles / seconds), min(high, SSI.highest * fs)
    return Modes.unseen(_reason(limits, tones, bool(windows)), len(sample[0])), tones


def check_band(band: Sequence[float] | None, fs: float) -> tuple[float, float]:
    if band is None:
        return 0.0, fs / 2
    if np.shape(band) != (2,) or not 0 <= band[0] < min(band[1], SSI.highest * fs):
        raise ValueError(
            f"band must be (low, high) in Hz, rising, and start below {SSI.highest * fs:.4g} Hz; got {band!r}"
        )
    return float(band[0]), float(band[1])


def _sample(records: Sequence[Floats]) -> list[Floats]:
    if not len(records):
        raise RecordError("there are no records; pass at least one")
    size = np.size(records[0])
    count = min(
        len(records), int(np.clip(SSI.sample_values // max(size, 1), SSI.fewest_records, SSI.most_records))
    )
    sample: list[Floats] = []
    for row in np.linspace(0, len(records) - 1, count).round().astype(int).tolist():
        record = np.atleast_2d(records[row])
        if record.ndim != 2 or not record.size or len(record) != len((sample or [record])[0]):
            raise RecordError(f"record {row} is shaped {record.shape}; give all the same (channels, samples)")
        if not np.isfinite(record).all():
            raise RecordError(f"record {row} holds NaN or infinite samples; pass an unbroken stretch")
        sample.append(record)
    return sample


def _weather_scales(found: Sequence[Sequence[Window]]) -> Floats:
    """By what factor each record's modes lie above the typical ones. Unaligned, seasons would blur them."""
    step = SSI.near / 4
    poles = ([pole for window in windows for pole in window.poles if not pole.harmonic] for windows in found)
    places = [np.rint(np.log([pole.frequency for pole in each]) / step).astype(int) for each in poles]
    reach = round(SSI.weather_reach / step)
    lowest = min((each.min() for each in places if len(each)), default=0) - 3 * reach
    marks = np.array([np.bincount(each - lowest, minlength=3 * reach - lowest) for each in places], float)
    kernel = np.exp(-0.5 * (np.arange(-8, 9) / 2) ** 2)
    marks = np.array([np.convolve(row, kernel, "same") for row in marks])
    trials = np.arange(-2 * reach, 2 * reach + 1)
    trials = trials[np.argsort(abs(trials), kind="stable")]
    shifts, aligned = np.zeros(len(found), int), np.zeros_like(marks)
    for _ in range(3):
        for row in np.argsort([-len(each) for each in places], kind="stable"):
            aligned[row] = 0
            fit = aligned.sum(axis=0).take(places[row] - lowest - trials[:, None], mode="clip").sum(axis=1)
            shifts[row] = trials[(fit * (1 - 0.25 * (trials / trials.max()) ** 2)).argmax()]
            aligned[row] = np.roll(marks[row], -shifts[row])
    shown = [len(each) > 0 for each in places]
    return np.exp(step * (shifts - (np.median(shifts[shown]) if any(shown) else 0)))


def _band_modes(windows: Sequence[tuple[Window, float]], fs: float) -> Iterator[_IdentifiedMode]:
    """From the windows of one band, each with its weather's scale."""
    poles = [pole for window, _ in windows for pole in window.poles]
    if not poles:
        return
    owner = np.repeat(np.arange(len(windows)), [len(window.poles) for window, _ in windows])
    frequency, uncertainty, damping, _, stability, harmonic = map(np.array, zip(*poles, strict=True))
    in_step = np.concatenate([_in_step(window, fs) for window, _ in windows if window.poles])
    squares = (in_step**2).sum(axis=1)
    shapes = (in_step * np.exp(-0.5j * np.angle(squares))[:, None]).real
    credit = stability * abs(squares) ** SSI.collinearity_power
    typical = np.log(frequency / np.where(harmonic, 1, np.array([scale for _, scale in windows])[owner]))
    noise = (uncertainty / frequency) ** 2
    spread = np.minimum(SSI.near**2 + noise + noise[:, None], (SSI.usual_reach * SSI.near) ** 2)
    gaps, unlike = typical - typical[:, None], SSI.mac_weight * (1 - mac(shapes, shapes))
    distance = np.sqrt(gaps**2 / spread + abs(unlike))
    taken: list[NDArray[np.intp]] = []
    for members in _groups(distance, owner):
        seed = members[0]
        usual = members[distance[seed, members] < SSI.usual_reach]
        # Frost can move one mode apart from the rest: the same shape, in the windows that lacked it.
        elsewhere = any(
            abs(gaps[seed, other[0]]) < SSI.weather_reach
            and unlike[seed, other[0]] < 1
            and np.isin(owner[members], owner[other]).mean() < SSI.seldom_together
            for other in taken
        )
        if elsewhere or credit[usual].sum() < SSI.least_quality * len(windows) + SSI.chance_credit:
            continue
        taken.append(members)
        error = math.hypot(*uncertainty[members]) / len(members)
        if len(members) > 2:
            error = max(error, float(np.std(frequency[members], ddof=1)) / math.sqrt(len(members)))
        shape, ratio = np.linalg.svd(shapes[members], full_matrices=False)[2][0], np.median(damping[members])
        yield _IdentifiedMode(
            np.exp(np.median(typical[members])) * fs,
            error * fs,
            ratio if ratio > 0 else math.nan,
            shape * np.sign(shape[abs(shape).argmax()]),
            credit[members].sum() / len(windows),
            bool(harmonic[members].mean() > SSI.most_steady),
        )


def _groups(distance: Floats, owner: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """The densest first. Each starts with its central pole, and has at most one from each window."""
    starts, free = np.flatnonzero(np.diff(owner, prepend=-1)), np.ones(len(owner), bool)
    likeness = np.exp(-(distance**2) / 2)
    while free.any():
        seed = (np.maximum.reduceat(likeness * free, starts, axis=1).sum(axis=1) * free).argmax()
        near = np.flatnonzero(free & (distance[seed] < SSI.farthest_reach))
        near = near[np.argsort(distance[seed, near])]
        members = near[np.sort(np.unique(owner[near], return_index=True)[1])]
        free[members] = False
        yield members


def _in_step(window: Window, fs: float) -> Complexes:
    """Shapes of norm 1, without the delay of each channel that leaves its modes most nearly real."""
    shapes: Complexes = np.array([pole.shape / np.linalg.norm(pole.shape) for pole in window.poles])
    frequencies = fs * np.array([pole.frequency for pole in window.poles])
    delays = np.arange(-SSI.most_delay, SSI.most_delay, SSI.delay_step)
    turns: NDArray[np.complex128] = np.exp(2j * np.pi * delays[:, None] * frequencies)
    reference = shapes[:, np.log(abs(shapes) + 0.1).sum(axis=0).argmax(), None]
    relative = shapes * reference.conj()
    fit = (turns**2 @ (relative**2 / (abs(relative) + 1e-300))).real
    fit -= SSI.delay_penalty * abs(delays[:, None]) / SSI.most_delay * abs(relative).sum(axis=0)
    return shapes * turns[fit.argmax(axis=0)].T


def _merged(upper: list[_IdentifiedMode], lower: Iterator[_IdentifiedMode]) -> list[_IdentifiedMode]:
    """Where two bands overlap, the better view of a mode is kept."""
    kept, unmatched = [], list(upper)
    for mode in lower:
        gaps = [
            math.log(mode.frequency / other.frequency) ** 2 / SSI.near**2
            + SSI.mac_weight * (1 - float(mac(mode.shape, other.shape)))
            if mode.is_tone == other.is_tone
            else math.inf
            for other in unmatched
        ]
        if min(gaps, default=math.inf) < SSI.farthest_reach**2:
            kept.append(max(mode, unmatched.pop(int(np.argmin(gaps))), key=lambda each: each.quality))
        else:
            kept.append(mode)
    return kept + unmatched


def _reason(limits: tuple[float, float], tones: Sequence[float], searched: bool) -> str:
    if not searched or limits[0] >= limits[1]:
        return f"the records are too short: each should hold {3 * SSI.fewest_cycles} cycles or more of a mode"
    if tones:
        listed = ", ".join(f"{tone:.3g}" for tone in tones)
        return f"the only peaks are steady tones, at {listed} Hz, as from a machine or the mains"
    return (
        f"no mode stands out from the noise between {limits[0]:.3g} and {limits[1]:.3g} Hz; "
        "record for longer, under heavier traffic, or where the deck moves more"
    )
