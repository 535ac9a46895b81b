"""Chooses which identified modes to follow, and how, by measuring a sample of records each way."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshm._native.monitor import MAX_MODES
from pyshm.modal.settings import SSI
from pyshm.modal.subspace import check_band, modes_and_tones
from pyshm.modal.tones import find_tones
from pyshm.model.monitor_model import Tracker
from pyshm.model.monitor_sections import Method, ModeSet
from pyshm.model.sensor import Sensor
from pyshm.monitoring.intake import usable_rows
from pyshm.monitoring.weather import even_weather
from pyshm.record import Flags, Floats
from pyshm.results import Measurements, Modes
from pyshm.signal.robust import robust_deviation

# Where none is identified: the logarithmic decrement of a cracked concrete bridge, ENV 1991-2-4 annex C.
_USUAL_DAMPING = 0.10 / (2 * np.pi)

# Set by trial on simulated two-span bridges and on Telegraph Road; `tools.evaluate.monitor` checks them.
_ROUNDS = 4
_DECAY_TOLERANCE = 0.002  # the share of a decay's energy that the modes may leave unexplained
_PERIODS_IN_FRAME = {Method.FREE_DECAY: 16, Method.AMBIENT_PEAKS: 24}  # of the lowest mode
_DECAYS_IN_FRAME, _FEWEST_FRAMES = 6, 4  # for resonance curves: time constants, and frames end to end
_USUAL_FRAME, _LONGEST_FRAME = 2048, 4096  # points
_STREAMED_FRAME, _BINS_APART = 512, 4  # points: 64 periods or more; and the main lobe of their window
_FARTHEST_REACH = 0.2  # of a mode's frequency
_CONFUSABLE_MAC = 0.2
_LEAST_SHAPE_LIMIT = 0.01  # 1 - MAC
_MOST_CHOSEN = 16  # modes, unless the user names more
_NAMED_REACH = 0.05  # how far a mode may lie from the frequency that names it, as a share
_LEAST_SEEN, _SEEN_WHEN_POOLED, _USUALLY_SEEN = 0.6, 0.7, 0.85  # shares of the records
_STEADY, _USELESS = 0.005, 0.03  # scatter of a mode's log frequency
_STEADY_WHEN_POOLED, _POOLED_QUALITY = 0.015, 0.3  # that scatter, and how well such a mode was identified
_CROWDED = 0.04  # share of its frequency within which a like mode blurs a peak
_SAME_MODE = 0.012  # in log frequency
_SMALL_DAMAGE = 0.003  # the change in log frequency about which a mode's information is counted
_NEARLY_BEST = 0.9  # of the most information: a later method must be clearly better, or chance would choose
_LOWEST_KEPT = 3  # modes, which a way of measuring must follow if any way can
_MOST_OTHERS, _PEAK_STEP = 256, 0.05  # of the healthy peaks that are stored; in log frequency


class Choice(NamedTuple):
    tracker: Tracker
    identified: Modes
    unfollowed: dict[float, str]  # why, by the frequency in Hz
    samples: int  # in the usual record


class _Candidates(NamedTuple):
    numbers: NDArray[np.intp]  # among those first tried
    frequencies: Floats  # cycles a sample
    damping: Floats
    shapes: Floats
    wanted: Flags  # among the lowest, or named: followed if at all possible

    def only(self, rows: NDArray[Any]) -> "_Candidates":
        return _Candidates(*(column[rows] for column in self))


class _Outcome(NamedTuple):
    modes: ModeSet
    numbers: NDArray[np.intp]
    measured: Measurements
    information: float  # about a small change


def check_modes(modes: Sequence[float] | None, fs: float, band: tuple[float, float]) -> None:
    if modes is None:
        return
    low, high = band[0], min(band[1], SSI.highest * fs)
    hertz = np.atleast_1d(modes)
    if hertz.dtype.kind not in "fiu" or hertz.ndim != 1 or not 1 <= len(hertz) <= MAX_MODES:
        raise ValueError(f"modes must list 1 to {MAX_MODES} frequencies in Hz, not {modes!r}")
    if not ((hertz > low) & (hertz < high)).all() or len(set(hertz.tolist())) < len(hertz):
        raise ValueError(f"modes must differ, and lie between {low:g} and {high:.4g} Hz; got {modes!r}")


def choose_modes(
    sensor: Sensor,
    records: Sequence[Floats],
    named: Sequence[float] | None,
    band: tuple[float, float] | None,
    stream: bool = False,
) -> Choice:
    """Modes outside `band`, or not `named`, are identified too: the tracker must know their peaks."""
    found, tones = modes_and_tones(records, sensor.fs)
    low, high = check_band(band, sensor.fs)
    if named is None:
        chosen = np.flatnonzero((found.frequencies > low) & (found.frequencies < high))[:_MOST_CHOSEN]
        hertz, damping, shapes = found.frequencies[chosen], found.damping[chosen], found.shapes[chosen]
    else:
        hertz, damping, shapes = _named_modes(np.sort(np.atleast_1d(named)), found, records, sensor.fs)
    if not len(hertz):
        why = found.reason or f"those at {_listed(found.frequencies)} Hz lie outside the band"
        raise ValueError(f"found no mode that the baseline records share: {why}")
    damping, is_tone, best = np.nan_to_num(damping, nan=_USUAL_DAMPING), np.zeros(len(hertz), bool), None
    while not is_tone.all():
        rows = np.flatnonzero(~is_tone)
        wanted = np.arange(len(rows)) < (_LOWEST_KEPT if named is None else len(rows))
        first = _Candidates(rows, hertz[rows] / sensor.fs, damping[rows], shapes[rows], wanted)
        best = _follow(sensor, records, found, first, stream)
        if not best or named is not None or best.modes.method == Method.FREE_DECAY:
            break
        # A broad pole may draw the tracker to a tone within it.
        drawn = find_tones(records, best.modes.frequencies, damping[best.numbers], best.modes.shapes)
        if not drawn.any():
            break
        is_tone[best.numbers[drawn]], best = True, None
    lost = np.delete(hertz, best.numbers) if best else hertz
    if best is None or (named is not None and len(lost)):
        raise ValueError(
            f"found no mode at {_listed(lost)} Hz that can be followed from record to record; each record "
            "should hold 30 cycles or more of it, at a sampling rate well above twice its frequency"
        )
    unfollowed = dict.fromkeys(found.frequencies.tolist(), "it is not among those chosen")
    unfollowed |= dict.fromkeys(lost.tolist(), "it is too seldom seen, or too unsteady, to be followed")
    unfollowed |= dict.fromkeys([*tones, *hertz[is_tone].tolist()], "it is a tone, as from a machine")
    for frequency in hertz[best.numbers].tolist():
        unfollowed.pop(frequency, None)
    others = np.array(list(unfollowed)) / sensor.fs
    modes = replace(best.modes, shape_limit=_shape_limit(best.measured, best.modes.shapes), others=others)
    # With no reach every mode goes unseen, and shows where it would seem to go, as to a lorry's bounce.
    blind = Tracker(sensor, replace(modes, reach=np.zeros_like(modes.reach))).measure(records)
    usual = int(np.median([record.shape[1] for record in records]))
    return Choice(with_healthy_peaks(Tracker(sensor, modes), blind), found, unfollowed, usual)


def _follow(
    sensor: Sensor, records: Sequence[Floats], found: Modes, first: _Candidates, stream: bool
) -> _Outcome | None:
    """The best way to measure these candidates."""
    peaks = found.frequencies / sensor.fs
    gaps = abs(peaks / first.frequencies[:, np.newaxis] - 1)
    alike = (first.shapes @ found.shapes.T) ** 2 > _CONFUSABLE_MAC
    crowded = ((gaps > 1e-9) & (gaps < _CROWDED) & alike).any(axis=1)
    refine = partial(_refine, sensor, records, peaks)
    outcomes = [None if stream else refine(Method.FREE_DECAY, first), refine(Method.AMBIENT_CURVES, first)]
    # For peaks that passing loads smear out of shape. It cannot part a mode from a crowd.
    outcomes.append(refine(Method.AMBIENT_PEAKS, first.only(first.wanted | ~crowded)))
    best = _best([outcome for outcome in outcomes if outcome], first.numbers[first.wanted])
    if not best or best.modes.method == Method.FREE_DECAY:
        return best

    # A weak mode, or one of a close pair, may say little in one record. The evidence pools many.
    followed = np.isin(first.numbers, best.numbers)
    clear = (gaps < 1e-9) @ found.quality >= _POOLED_QUALITY
    clear &= first.frequencies < 1.5 * first.frequencies[followed].max()
    if (followed | ~clear).all():
        return best
    for method in (best.modes.method, *({Method.AMBIENT_CURVES, Method.AMBIENT_PEAKS} - {best.modes.method})):
        pooled = refine(method, first.only(followed | clear), pooled=True)
        if (
            pooled
            and set(pooled.numbers) > set(best.numbers)
            and usable_rows(pooled.measured).mean() >= usable_rows(best.measured).mean()
            and pooled.information >= best.information / 2
        ):
            best = pooled
    return best


def _listed(hertz: Floats) -> str:
    return ", ".join(f"{frequency:.4g}" for frequency in hertz)


def _named_modes(
    named: Floats, found: Modes, records: Sequence[Floats], fs: float
) -> tuple[Floats, Floats, Floats]:
    """The identified mode nearest to each, or else the strongest motion at the very frequency."""
    hertz, damping = named.astype(np.float64), np.full(len(named), np.nan)
    shapes = np.zeros((len(named), len(records[0])))
    gaps = abs(found.frequencies / named[:, np.newaxis] - 1)
    while gaps.min(initial=np.inf) < _NAMED_REACH:
        row, mode = np.unravel_index(gaps.argmin(), gaps.shape)
        hertz[row], damping[row], shapes[row] = (
            found.frequencies[mode],
            found.damping[mode],
            found.shapes[mode],
        )
        gaps[row] = gaps[:, mode] = np.inf
    for row in np.flatnonzero(~shapes.any(axis=1)):
        covariance = 0
        for record in records:
            near = abs(np.fft.rfftfreq(record.shape[1], 1 / fs) / hertz[row] - 1) < _NAMED_REACH
            spectrum = np.fft.rfft(record.astype(np.float64))[:, near]
            covariance += (spectrum @ spectrum.conj().T).real / ((abs(spectrum) ** 2).sum() + 1e-300)
        shapes[row] = np.linalg.eigh(covariance)[1][:, -1]
    order = np.argsort(hertz)
    return hertz[order], damping[order], shapes[order]


def _best(outcomes: Sequence[_Outcome], lowest: NDArray[np.intp]) -> _Outcome | None:
    """The most informative of those that keep the most of the `lowest` modes, and judge most records."""
    usable = [each for each in outcomes if usable_rows(each.measured).mean() >= _USUALLY_SEEN] or outcomes
    kept = [np.isin(lowest, each.numbers).tolist() for each in usable]
    finalists = [each for each, its in zip(usable, kept, strict=True) if its == max(kept)]
    most = max((each.information for each in finalists), default=0)
    return next((each for each in finalists if each.information >= _NEARLY_BEST * most), None)


def _refine(
    sensor: Sensor,
    records: Sequence[Floats],
    peaks: Floats,
    method: Method,
    candidates: _Candidates,
    pooled: bool = False,
) -> _Outcome | None:
    """The modes that this method measures steadily. `peaks` are all the bridge's.

    With `pooled`, it also keeps those that only many records together measure well.
    """
    shortest = int(np.quantile([record.shape[1] for record in records], 0.05, method="lower"))
    for round_ in range(_ROUNDS):
        modes = _mode_set(method, shortest, candidates)
        measured = Tracker(sensor, replace(modes, others=peaks)).measure(records)
        frequencies = np.where(np.isfinite(measured.uncertainty), measured.frequencies, np.nan)
        seen = np.isfinite(frequencies).mean(axis=0)
        # A decay is fitted best with all of its modes, even those that it seldom shows.
        lenient = candidates.wanted | (method == Method.FREE_DECAY)
        least = np.where(lenient, _LEAST_SEEN, _SEEN_WHEN_POOLED if pooled else _USUALLY_SEEN)
        common = np.flatnonzero(seen >= least)
        if not len(common):
            return None
        centres, scatter = _centres_and_scatter(frequencies[:, common], measured.uncertainty[:, common])
        steady = _steady(centres, scatter, candidates.wanted[common], pooled)
        if not steady.any():
            return None
        if round_ == _ROUNDS - 1 or (round_ and steady.sum() == len(seen)):
            break
        order = np.flatnonzero(steady)[np.argsort(centres[steady])]
        kept = common[order]
        shapes = np.nan_to_num(np.ma.median(np.ma.masked_invalid(measured.shapes[:, kept]), axis=0).filled(0))
        fitted = method != Method.AMBIENT_PEAKS
        candidates = _Candidates(
            candidates.numbers[kept],
            np.minimum(np.exp(centres[order]) / sensor.fs, 0.49),
            np.nanmedian(measured.damping[:, kept], axis=0) if fitted else modes.damping[kept],
            shapes.astype(np.float64) / np.linalg.norm(shapes, axis=1, keepdims=True),
            candidates.wanted[kept],
        )
    information = seen[common] @ np.log1p((_SMALL_DAMAGE / scatter) ** 2)
    return _Outcome(modes, candidates.numbers, measured, float(information))


def with_healthy_peaks(tracker: Tracker, healthy: Measurements) -> Tracker:
    """It no longer takes for a displaced mode any peak that these records had it take for one."""
    steps = np.unique((np.log(healthy.frequencies[np.isinf(healthy.uncertainty)]) / _PEAK_STEP).round())
    peaks = np.minimum(np.exp(steps * _PEAK_STEP) / tracker.sensor.fs, 0.5)
    known = () if tracker.modes.others is None else tracker.modes.others
    return Tracker(tracker.sensor, replace(tracker.modes, others=np.append(known, peaks)[:_MOST_OTHERS]))


def _centres_and_scatter(frequencies: Floats, uncertainty: Floats) -> tuple[Floats, Floats]:
    """Each mode's typical log frequency, and its scatter once the weather is taken out."""
    logs = np.log(frequencies, dtype=np.float64)
    centres, index = even_weather(logs)
    scatter = robust_deviation(np.nan_to_num(logs - centres - index[:, np.newaxis]), 0.9)
    stated = np.nanmedian(uncertainty / frequencies, axis=0)
    return centres, np.maximum(scatter, stated / 2 + 1e-6)


def _steady(centres: Floats, scatter: Floats, wanted: Flags, pooled: bool) -> Flags:
    """Of two candidates that have settled on one mode, only the steadier counts."""
    rank = np.argsort(np.argsort(scatter))
    same_mode = abs(centres - centres[:, np.newaxis]) < _SAME_MODE
    repeated = (same_mode & (rank < rank[:, np.newaxis])).any(axis=1)
    limit = np.clip(2 * np.median(scatter), _STEADY_WHEN_POOLED if pooled else _STEADY, _USELESS)
    return np.asarray(~repeated & (scatter < np.where(wanted, _USELESS, limit)))


def _shape_limit(measured: Measurements, shapes: Floats) -> float:
    mismatch = np.ma.masked_invalid(1 - (measured.shapes * shapes).sum(axis=2) ** 2).mean(axis=1)
    return float(np.clip(2 * np.quantile(mismatch.compressed(), 0.9), _LEAST_SHAPE_LIMIT, 1))


def _mode_set(method: Method, shortest: int, candidates: _Candidates) -> ModeSet:
    _, frequencies, damping, shapes, _ = candidates
    damping, period = np.clip(damping, 1e-4, 0.1), 1 / frequencies[0]
    if method == Method.AMBIENT_CURVES:
        span = _DECAYS_IN_FRAME / (2 * np.pi * (damping * frequencies).min())
        span = max(min(span, shortest / _FEWEST_FRAMES / 2), _PERIODS_IN_FRAME[Method.AMBIENT_PEAKS] * period)
    else:
        span = _PERIODS_IN_FRAME[method] * period
    decimation = int(np.clip(min(np.ceil(span / _USUAL_FRAME), 0.25 / frequencies[-1]), 1, 1024))
    exponent = min(np.ceil(np.log2(span / decimation)), np.floor(np.log2(shortest / decimation)))

    # Only a neighbour of similar shape can be mistaken for a mode, or beat with it.
    alike = (shapes @ shapes.T) ** 2 > _CONFUSABLE_MAC
    gaps = frequencies - frequencies[:, np.newaxis]
    room = np.column_stack([np.where(alike & (side > 0), side, np.inf).min(axis=1) for side in (-gaps, gaps)])
    beat = np.clip(1 / room.min(), 1.5 * period, 5 * period)
    block = round(max(beat, 8, 48 / shapes.shape[1]))
    frame = int(np.clip(2**exponent, 64, _LONGEST_FRAME))
    modes = ModeSet(
        method,
        frame=frame,
        decimation=decimation,
        block=block,
        shortest=3 * block if method == Method.FREE_DECAY else frame * decimation,
        tolerance=_DECAY_TOLERANCE if method == Method.FREE_DECAY else 0.0,
        oversampling=1.0,
        shape_limit=1.0,
        frequencies=frequencies,
        damping=damping,
        reach=np.minimum(room / frequencies[:, np.newaxis] / 2, _FARTHEST_REACH),
        shapes=shapes,
    )
    return modes if method == Method.FREE_DECAY else _in_one_pass(modes, room.min(axis=1))


def _in_one_pass(modes: ModeSet, gaps: Floats) -> ModeSet:
    """Short frames, each at its own mode's rate. The low modes keep their span, and the high ones need less.

    `gaps` reach to each mode's nearest neighbour of like shape, which its frame must still tell apart.
    """
    span, frame = modes.frame * modes.decimation, min(modes.frame, _STREAMED_FRAME)
    while True:
        steps = np.minimum(span // frame, 0.25 / modes.frequencies).astype(int).clip(1)
        if frame >= modes.frame or (steps * frame >= np.minimum(span, _BINS_APART / gaps)).all():
            return replace(modes, frame=frame, decimation=1, steps=tuple(steps.tolist()))
        frame *= 2
