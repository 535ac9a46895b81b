"""Finds the bridge's modes in the spectra of passes cut to the deck, and measures them in each pass.

Three things besides the bridge make a peak. The surface's peaks move with the speed. The vehicle's are
broad, or else shrink like the surface's when one axle is subtracted from the other. A tone from the mains
or a motor is steadier than any mode.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from pyshm.modal.deck import DELAYED_DIFFERENCE, Bands
from pyshm.record import Flags, Floats
from pyshm.signal.peaks import vertex_offset
from pyshm.signal.robust import robust_deviation

# Set by trial on simulated passes; `tools.evaluate.verdicts` checks them.
FLANK = 4  # bands from a peak: 4%, or on a short pass twice the finest step that it resolves
_FITTED = 3  # bands either side of a peak
_REACH = 6  # bands either side, in which a peak is taken for the same one
_SURROUNDINGS = 12  # bands either side
_FAINT, _CLEAR = 1.5, 3.0  # dB above the flanks. A vehicle's resonance, with 10% damping, has under 1
_SIGNIFICANT, _CONFIRMED = 5.0, 4.0  # standard errors of that prominence, in the baseline and since
_NARROW = 0.06  # of the frequency: with flanks farther off than this, narrowness shows nothing
_MOST_SCATTER = 0.015  # of the frequency, from pass to pass: a narrow peak with more is mostly noise
_FEWEST_CYCLES = 4.0  # in a pass
_SURVIVES = 6.0  # dB by which a broad peak must outlast its flanks when the surface is cancelled
_BETWEEN_BODY_AND_AXLES = 2.5, 7.0  # Hz: a road vehicle has no resonance of its own in here
_STAYS, _FOLLOWS_SPEED = 0.5, 0.75  # percent of frequency for each of speed: a mode has 0, the surface 1
_STEADY = 0.4  # cycles in a pass: a frequency that scatters less is a tone's
_MAINS = np.outer([50.0, 60.0], [1, 2, 3, 4, 5])  # Hz
_MAINS_ERROR = 0.004  # of the frequency, for the grid and the logger's clock together
_UNPINNED = 0.88  # the share of a small shift that shows in a broad peak, whose flanks the notches hold
FADED = 0.4  # of a peak's height in the baseline
_FARTHEST_MOVE = 0.5  # in the logarithm of frequency


@dataclass(frozen=True, eq=False)
class DeckPeak:
    signal: int
    band: int
    frequency: float
    scatter: float  # of its log frequency, from pass to pass
    narrow: bool
    certain: bool  # to be the bridge's. The others can raise an alarm, but cannot clear it


@dataclass(frozen=True, eq=False)
class ModeTrack:
    """A mode of the baseline, with a value for each pass of both sets."""

    peak: DeckPeak
    log_hertz: Floats
    heights: Floats  # 1 is the baseline's mean


def track_modes(
    levels: Floats, recent: Flags, change: Floats, log_speeds: Floats, axes: Bands
) -> tuple[list[ModeTrack], list[DeckPeak]]:
    """The baseline's modes, ascending: those that the recent passes show too, and those that they do not.

    `levels` is (passes, signals, bands), `change` is what the conditions leave unexplained between the sets,
    and is in the same unit.
    """
    logs, before = np.log(axes.frequencies), levels[~recent].mean(axis=0)
    # A new slope, as from another filter, would seem to move the faint peaks that stand on it.
    change = change.reshape(before.shape)
    broad = np.median(_around(change, _SURROUNDINGS), axis=-1)
    levels, after = levels - recent[:, None, None] * broad, before + change - broad
    old, new = (_find_modes(levels[side], log_speeds[side], axes) for side in (~recent, recent))
    new = [peak for peak in new if _match(after[peak.signal], before[peak.signal], peak.band) is None]
    tracks, lost = [], []
    for peak in old:
        template, own = before[peak.signal], levels[:, peak.signal]
        band = _match(template, after[peak.signal], peak.band)
        if band is None and peak.certain and new:
            # Damage lowers modes, so a rise counts as twice as far.
            moves = logs[[other.band for other in new]] - logs[peak.band]
            distances = np.maximum(-moves, 2 * moves)
            band = new.pop(int(distances.argmin())).band if distances.min() < _FARTHEST_MOVE else None
        if band is not None and not _is_masked(after[peak.signal] - template, peak):
            fits = np.where(recent, *(_fit(own, at, template, peak.band) for at in (band, peak.band)))
            if (height := _fit(after[[peak.signal]], band, template, peak.band)[0, 0]) > FADED:
                # Among hundreds of bands, a few passes can show a peak by chance; but not twice.
                again = height > _CONFIRMED * fits[0, recent].std() / np.sqrt(recent.sum())
                fits[1] /= 1 if peak.narrow else _UNPINNED
                bands = np.where(recent, band + fits[1] / height, peak.band + fits[1])
                tracks.append(
                    ModeTrack(
                        replace(peak, certain=peak.certain and again),
                        _log_at(bands, logs, band),
                        fits[0],
                    )
                )
                continue
        lost.append(peak)
        if peak.certain and (track := _displaced(peak, own, recent, change[peak.signal], logs)):
            tracks.append(track)
    # Modes seldom change their order, so a doubtful one that has passed a sure one was wrongly matched.
    now = np.array([track.log_hertz[recent].mean() for track in tracks])
    sure = np.array([track.peak.certain for track in tracks], bool)
    return list(compress(tracks, sure | (now >= np.maximum.accumulate(np.where(sure, now, -np.inf))))), lost


def _displaced(peak: DeckPeak, own: Floats, recent: Flags, change: Floats, logs: Floats) -> ModeTrack | None:
    """A mode that has fallen too far to keep its look: its band lost power, and a lower one gained."""
    lower = np.flatnonzero((logs > logs[peak.band] - np.log(2))[FLANK : peak.band]) + FLANK
    band = lower[change[lower].argmax()] if lower.size else peak.band
    if min(change[band], -change[peak.band]) < _CLEAR:
        return None
    gained = own - own[~recent].mean(axis=0)
    bands = np.where(recent, _summits(gained, band, 2), _summits(own, peak.band, 2))
    return ModeTrack(
        replace(peak, certain=False), np.interp(bands, range(len(logs)), logs), np.ones(len(own))
    )


def _find_modes(levels: Floats, log_speeds: Floats, axes: Bands) -> list[DeckPeak]:
    """One peak for each mode, in the signal that measures it best."""
    mean, bands = levels.mean(axis=0), np.arange(FLANK, levels.shape[2] - FLANK)
    above = levels[..., bands] - (levels[..., bands - FLANK] + levels[..., bands + FLANK]) / 2
    prominences = above.mean(axis=0)
    least = np.maximum(_FAINT, _SIGNIFICANT * above.std(axis=0, ddof=1) / np.sqrt(len(levels)))
    peaks, tones = [], []
    for signal, at in np.argwhere((prominences > least) & _highest(prominences, 2)).tolist():
        if _is_tone(levels[:, signal], at + FLANK, axes):
            tones.append(at + FLANK)
        elif peak := _as_mode(levels[:, signal], mean, signal, at + FLANK, log_speeds, axes):
            peaks.append(peak)
    modes: list[DeckPeak] = []
    for peak in sorted(peaks, key=lambda peak: (not peak.certain, peak.scatter)):
        if all(abs(peak.band - band) > 2 for band in (*tones, *(mode.band for mode in modes))):
            modes.append(peak)
    return sorted(modes, key=lambda peak: peak.band)


def _as_mode(
    own: Floats, mean: Floats, signal: int, band: int, log_speeds: Floats, axes: Bands
) -> DeckPeak | None:
    logs = np.log(axes.frequencies)
    frequency = float(np.exp(_log_at(_summits(mean[[signal]], band, 1), logs, band)[0]))
    shifts = _log_at(band + _fit(own, band, mean[signal], band)[1], logs, band)
    prominence, scatter = _prominence(mean[signal], band), float(shifts.std())
    centred = log_speeds - log_speeds.mean()
    spread = max(float(np.linalg.norm(centred)), 1e-6)
    slope, error = shifts @ centred / spread**2, scatter / spread
    if slope - error > _FOLLOWS_SPEED:
        return None
    if narrow := _is_narrow(logs, band):
        possible, certain = scatter < _MOST_SCATTER, prominence > _CLEAR and slope + 3 * error < _STAYS
    elif axes.signals[signal] == DELAYED_DIFFERENCE and frequency * axes.duration >= _FEWEST_CYCLES:
        axles = 10 * np.log10(np.sum(10 ** (mean[:signal] / 10), axis=0))
        survives = min(prominence, _prominence(mean[signal] - axles, band)) > _SURVIVES
        # The subtraction has notches that follow the speed, and they drag a broad peak a little.
        certain = survives and slope < _FOLLOWS_SPEED and slope + 3 * error < 1
        possible = certain or _BETWEEN_BODY_AND_AXLES[0] < frequency < _BETWEEN_BODY_AND_AXLES[1]
    else:
        return None
    return DeckPeak(signal, band, frequency, scatter, narrow, bool(certain)) if possible else None


def _is_narrow(logs: Floats, band: int) -> bool:
    return bool(logs[band + FLANK] - logs[band] < _NARROW)


def _is_tone(own: Floats, band: int, axes: Bands) -> bool:
    logs = np.log(axes.frequencies)
    hertz = np.exp(_log_at(_summits(own, band, 2), logs, band))
    usual = np.median(hertz)
    cycles = robust_deviation(hertz - usual) * axes.duration
    mains = np.abs(usual / _MAINS - 1).min() < _MAINS_ERROR
    return _is_narrow(logs, band) and bool(cycles < _STEADY or mains)


def _prominence(levels: Floats, band: int) -> float:
    return float(levels[band - 1 : band + 2].max() - max(levels[band - FLANK], levels[band + FLANK]))


def _summits(rows: Floats, band: int, reach: int) -> Floats:
    """Where each row is highest near `band`, between the bands, by a parabola."""
    tops = band - reach + rows[:, band - reach : band + reach + 1].argmax(axis=1)
    return tops + vertex_offset(*(rows[range(len(rows)), tops + step] for step in (-1, 0, 1)))


def _log_at(bands: Floats, logs: Floats, near: int) -> Floats:
    """The log frequency of fractional bands, which are evenly spaced in it near any one."""
    return logs[near] + (bands - near) * (logs[near + 1] - logs[near - 1]) / 2


def _fit(rows: Floats, at: int, template: Floats, band: int) -> Floats:
    """The height and the shift, in bands, of each row's peak near `at`, against the `template`'s."""
    near = np.arange(-_FITTED, _FITTED + 1)
    # To fourth order: a peak is so few bands wide that a plain difference would miss a fifth of its slope.
    slope = np.convolve(np.pad(template, 2, "edge"), np.array([-1, 8, 0, -8, 1]) / 12, "valid")[band + near]
    terms = np.column_stack([template[band + near], -slope, np.ones(len(near))])
    return np.linalg.pinv(terms)[:2] @ rows[:, at + near].T


def _match(template: Floats, levels: Floats, band: int) -> int | None:
    """The nearest band at which `levels` has the `template`'s peak, if there is one close by."""
    height, shift = _fit(levels[np.newaxis], band, template, band)[:, 0]
    if height > FADED and abs(shift) < height / 2:  # within half a band, where the fit is truer than a search
        return band
    places = np.arange(max(band - _REACH, FLANK), min(band + _REACH + 1, len(levels) - FLANK))
    near = np.arange(-_FITTED, _FITTED + 1)
    shape = template[band + near] - template[band + near].mean()
    shape -= near * (shape @ near) / (near @ near)
    heights = levels[places[:, None] + near] @ shape / (shape @ shape)
    found = places[_highest(heights, 2) & (heights > FADED) & (np.abs(places - band) < _REACH)]
    return int(found[np.abs(found - band).argmin()]) if found.size else None


def _highest(values: Floats, reach: int) -> Flags:
    return values == _around(values, reach).max(axis=-1)


def _around(values: Floats, reach: int) -> Floats:
    """Each band's neighbours, on a new last axis."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=-1)


def _is_masked(change: Floats, peak: DeckPeak) -> bool:
    """A mode that moves loses on one side what it gains on the other. A new tone beside it only adds."""
    near = change[peak.band - FLANK : peak.band + FLANK + 1]
    return peak.narrow and bool(near.max() > max(_CLEAR, -3 * near.min()))
