"""Measures passes that are cut to the deck, and says what in their spectra should withhold a verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from pyshm._native.history import RULED_OUT
from pyshm.comparison.conditions import SPEED, Overlap, columns_of, with_speed
from pyshm.comparison.measured import Measured
from pyshm.comparison.reduction import DeckPass
from pyshm.comparison.result import BandSpectrum
from pyshm.dataset.table import Entry
from pyshm.modal.deck import SUM, Bands
from pyshm.modal.deck.band_tests import (
    COUNTED_RATE,
    FEWEST_DAYS,
    against_days,
    against_passes,
    day_variance,
    information,
    span,
    without,
)
from pyshm.modal.deck.modes import FADED, FLANK, ModeTrack, track_modes
from pyshm.modal.gauge import Gauge
from pyshm.record import Flags, Floats
from pyshm.results import LeftOut

# Set by trial on simulated passes; `tools.evaluate.drive_by` and `verdicts` check them.
_FEWEST_PASSES = 5  # in each set
_ENOUGH_TO_TEST, _ENOUGH_TO_CLEAR = 2.5, 5.0  # effective sample sizes: about 7 and 13 passes in each set
_BROAD = 0.2  # share of the bands: more than the modes cover
_SAME_LOGGER = 0.05  # the share by which two clocks of one nominal rate may differ
_STANDS_OUT, _TONE_DB = 3.3, 1.5  # standard errors, and dB beyond them, of a new tone
_FAINTER = 2.5  # standard errors, of a mode's height on the newest day
_UNEVEN = 1 / 3  # of a shift that all modes share, by which weather may move them apart
_NEGLIGIBLE = 0.003  # a shift of a third of a band
REFERENCE, _BLOCK = 50, 20  # passes, in a history


def measure_pair(
    entries: Sequence[Entry], passes: Sequence[DeckPass], split: int, bands: Bands, false_alarm: float
) -> Measured:
    """Each set is one block."""
    recent, columns = np.arange(len(passes)) >= split, columns_of(entries)
    for name in "vehicle", "direction":
        if any(labels := np.array([getattr(entry, name) for entry in entries])):
            columns[name] = labels
    overlap = Overlap(with_speed(columns, np.array([one.duration for one in passes]), recent), recent)
    rows = np.flatnonzero(overlap.kept).tolist()
    measured = Measured(
        left_out={
            row: LeftOut("", fault, refused=False) for row, fault in enumerate(overlap.faults) if fault
        },
        conditions=tuple(overlap.shared),
        evidence={"_cepstra": [[one.cepstrum for one in side] for side in (passes[:split], passes[split:])]},
    )
    counts = len(rows) - recent[rows].sum(), recent[rows].sum()
    too_few = (
        f"Too few passes share their conditions: {counts[0]} baseline and {counts[1]} recent could be used."
        + "".join(
            f" Left out ({n}): {why}." for why, n in Counter(overlap.faults[~overlap.kept]).most_common(1)
        )
        + " Collect 20 or more in each set, at the same speeds and under the same other conditions."
    )
    size = information(recent[rows], overlap.basis(len(rows))) if min(counts) >= _FEWEST_PASSES else 0
    if size < _ENOUGH_TO_TEST:
        return replace(measured, unseen=too_few)
    pair = _Pair(
        [entries[row] for row in rows],
        [passes[row] for row in rows],
        recent[rows],
        overlap,
        bands,
        false_alarm,
    )
    few = too_few * bool(size < _ENOUGH_TO_CLEAR)
    found = Measured(
        list(pair.gauges()), obstacles={len(rows) - 1: pair.obstacle() or pair.late() or few}
    ).renumbered(rows)
    return replace(
        measured,
        gauges=found.gauges,
        unseen=pair.lost() or few or pair.blind(),
        doubt=pair.doubt(),
        obstacles=found.obstacles,
        evidence={**measured.evidence, "spectra": pair.spectra()},
    )


class DeckHistory:
    """Measures each block of passes as it closes, against the first."""

    def __init__(self, bands: Bands, false_alarm: float) -> None:
        self._bands, self._false_alarm = bands, false_alarm
        self._held: list[tuple[int, Entry, DeckPass]] = []  # the first block, and the open one
        self.measured = Measured(unseen="It has no baseline yet. Keep driving over it.")

    def add(self, row: int, entry: Entry, reduced: DeckPass) -> None:
        self._held.append((row, entry, reduced))
        if len(self._held) < REFERENCE + _BLOCK:
            return
        rows, entries, passes = zip(*self._held, strict=True)
        block = measure_pair(entries, passes, REFERENCE, self._bands, self._false_alarm).renumbered(rows)
        del self._held[REFERENCE:]
        gauges = list(self.measured.gauges)
        for gauge in () if block.doubt else block.gauges:
            gauge = replace(gauge, known=np.full(len(gauge.rows), row))
            if (at := next((at for at, old in enumerate(gauges) if _same(old, gauge)), None)) is None:
                gauges.append(gauge)
            else:
                gauges[at] = gauges[at].then(gauge.only(gauge.rows >= rows[REFERENCE]))
        obstacle = block.doubt or "".join(block.obstacles.values()) or block.unseen * (not block.gauges)
        obstacles = {**self.measured.obstacles, row: obstacle}
        self.measured = Measured(
            gauges, unseen=block.unseen, obstacles=obstacles, conditions=block.conditions
        )


def _same(one: Gauge, other: Gauge) -> bool:
    """A block is matched with those first passes that share its speeds, so its peaks differ a little."""
    apart = np.log([one.nominal / other.nominal, one.against / other.against])
    return one.quantity == other.quantity and bool(abs(apart).max() < 0.02)


class _Pair:
    """Two sets under like conditions."""

    def __init__(
        self,
        entries: Sequence[Entry],
        passes: Sequence[DeckPass],
        recent: Flags,
        overlap: Overlap,
        bands: Bands,
        false_alarm: float,
    ) -> None:
        self._recent, self._bands, self._overlap = recent, bands, overlap
        self._alpha = max(false_alarm, COUNTED_RATE)  # a rarer alarm must not make clearing easier
        self._rates = np.log([one.fs for one in passes])
        self._days = _day_numbers(entries, recent)
        occasions = len(passes) if self._days is None else len(set(self._days))
        degrees = np.array([entry.temperature for entry in entries])
        self._warmth_known = bool(np.isfinite(degrees).mean() > 3 / 4)
        plain = self._plain = self._basis = overlap.basis(occasions)
        if self._warmth_known:
            self._basis = overlap.basis(occasions, np.where(np.isnan(degrees), np.nanmean(degrees), degrees))
        levels = np.array([one.levels for one in passes], float)
        if SUM in bands.signals:
            _restore_polarity(levels[:, :2], recent)
        self._levels = flat = levels.reshape(len(levels), -1)
        # Where the sets share no weather, it may account for any difference, and the bands show nothing.
        self._testable = information(recent, self._basis) >= _ENOUGH_TO_TEST
        self._by_passes = against_passes(flat, recent, self._basis if self._testable else plain, false_alarm)
        self._by_days = []
        if self._days is not None and self._testable:
            self._by_days = against_days(flat, recent, self._basis, self._days, false_alarm)
        tests = [self._by_passes, *self._by_days]
        agreed = np.abs(np.sum([np.sign(test.change) for test in tests], axis=0)) == len(tests)
        self._p_values = np.where(agreed, np.max([test.p_values for test in tests], axis=0), 1.0)
        self._broad = np.mean(self._p_values <= self._alpha) > _BROAD

        delays = np.nan_to_num([one.delay for one in passes], nan=1.0)
        self._log_speeds = np.log(
            overlap.shared[SPEED][overlap.kept] if SPEED in overlap.shared else 1 / delays
        )
        self._runs = np.unique([f"{one.vehicle}|{one.direction}" for one in entries], return_inverse=True)[1]
        contrast = without(plain, recent)
        change = contrast @ flat / (contrast @ contrast)
        self._tracks, lost = track_modes(levels, recent, change, self._log_speeds, bands)
        self._lost = [peak for peak in lost if peak.certain]
        heights = np.mean(
            [one.heights for one in self._tracks if one.peak.certain] or [np.zeros(len(flat))], axis=0
        )
        self._shows_modes = heights >= np.median(heights[recent]) - _STANDS_OUT * heights[~recent].std()

    def _credible(self, track: ModeTrack) -> bool:
        """An uncertain peak may be matched to the wrong one, or to noise, so its bands must differ too."""
        peak, p_values = track.peak, self._by_passes.p_values.reshape(len(self._bands.signals), -1)
        differs = p_values[peak.signal, peak.band - FLANK : peak.band + FLANK + 1].min() <= self._alpha
        return peak.certain or bool(differs and not self._broad)

    def gauges(self) -> Iterator[Gauge]:
        for track in filter(self._credible, self._tracks):
            yield replace(self._gauge(track.log_hertz, track), certain=track.peak.certain)
        # Other tyres or cargo, which change the whole spectrum, pull on modes near the vehicle's own.
        for pair in combinations([one for one in self._tracks if one.peak.narrow and not self._broad], 2):
            less, more = sorted(pair, key=lambda track: abs(self._shift(track)))
            uneven = abs(self._shift(more) - self._shift(less)) > _UNEVEN * abs(self._shift(more))
            if self._credible(more) and (uneven or abs(self._shift(more)) < _NEGLIGIBLE):
                gap = self._gauge(pair[0].log_hertz - pair[1].log_hertz, pair[0])
                yield replace(gap, quantity="mode gap", against=pair[1].peak.frequency)

    def _shift(self, track: ModeTrack) -> float:
        return float(track.log_hertz[self._recent].mean() - track.log_hertz[~self._recent].mean())

    def _gauge(self, values: Floats, track: ModeTrack) -> Gauge:
        terms = span(np.column_stack([self._basis, self._recent]))
        within = np.sum(without(terms, values) ** 2) / max(len(values) - terms.shape[1], 1) + 1e-12
        earlier, between = ~self._recent, 0.0
        if self._days is not None:
            between = day_variance(values[earlier], span(self._basis[earlier]), self._days[earlier])
        rows, hertz = np.arange(len(values)), track.peak.frequency
        variances = np.where(self._shows_modes, max(within - between, within / 10), np.inf)
        return Gauge(
            "deck mode",
            hertz,
            rows,
            rows,
            values,
            variances,
            self._log_speeds,
            self._runs,
            rows * 0,
            between**0.5,
        )

    def spectra(self) -> tuple[BandSpectrum, ...]:
        change, signals = self._by_passes.change, self._bands.signals
        before = self._levels.mean(axis=0) - self._recent.mean() * change
        detectable = np.max([test.detectable for test in (self._by_passes, *self._by_days)], axis=0)
        parts = np.split(
            np.array([before, before + change, detectable, self._p_values]), len(signals), axis=1
        )
        return tuple(
            BandSpectrum(name, self._bands.frequencies, *x) for name, x in zip(signals, parts, strict=True)
        )

    def lost(self) -> str:
        return "".join(
            f"The baseline shows a mode at {peak.frequency:.3g} Hz, and the recent passes do not. Check the "
            "sensor's mounting, direction and noise; if all is as before, inspect the bridge."
            for peak in self._lost[:1]
        )

    def blind(self) -> str:
        remedy = (
            "a speed about a quarter higher or lower"
            if SUM in self._bands.signals
            else "a sensor on each axle"
        )
        return (
            "This set-up cannot see the bridge: the passes show the vehicle and the surface, but none of the "
            "bridge's modes, so they cannot rule out a change. Keep 80 m of road either side of the deck, as "
            f"'pyshm cut' does, or try {remedy}, with speeds that vary from pass to pass."
        )

    def doubt(self) -> str:
        """What could account for any difference."""
        days = 0 if self._days is None else len(set(self._days[~self._recent]))
        doubts = {
            f"{days} baseline day(s) are too few to show how much they vary from day to day. Collect a "
            f"baseline on {2 * FEWEST_DAYS} or more days": 0 < days < FEWEST_DAYS,
            "so do their sampling rates. Record both sets with one logger at one rate": (
                abs(self._rates[self._recent].mean() - self._rates[~self._recent].mean()) > _SAME_LOGGER
            ),
            "their lengths are equal and so do not show whether the speed did. Give the speed of every pass, "
            "or cut each to its time on the bridge": SPEED in self._overlap.unknown,
        }
        if self._by_passes.p_values.min() > self._alpha:
            return ""
        return next(
            (f"The passes differ, but {text}." for text, holds in doubts.items() if holds),
            self._overlap.doubt,
        )

    def late(self) -> str:
        """However few its passes, the newest day must not contradict "unchanged". A peak that has moved far
        is read as less than it has, but then its height falls.
        """
        if self._days is None or not (sure := [track for track in self._tracks if track.peak.certain]):
            return ""
        newest = self._days == self._days.max()
        rest = without(self._plain, np.column_stack([sure[0].log_hertz, sure[0].heights]))
        fall, faded = rest[~self._recent].mean(axis=0) - rest[newest].mean(axis=0)
        error = rest[~self._recent, 1].std() / np.sqrt(newest.sum())
        return (
            f"But on the newest day the {sure[0].peak.frequency:.3g} Hz mode has fallen or faded. A change "
            "may have just begun: add passes soon."
        ) * bool(fall > RULED_OUT or faded > max(FADED, _FAINTER * error))

    def obstacle(self) -> str:
        """The modes may have stayed, but what else has changed could hide damage."""
        differs = self._p_values <= self._alpha
        if doubt := self.doubt():
            return doubt
        if not (differs.any() and (self._testable or self._broad)):
            return ""
        shifts = [self._shift(track) for track in self._tracks if track.peak.certain]
        if shifts and not self._broad and abs(np.median(shifts)) > _NEGLIGIBLE:
            causes, remedy = (
                ("A", "")
                if self._warmth_known
                else ("The temperature, or a", "Give each pass's temperature. ")
            )
            return (
                f"{causes} logger's clock can move a sound bridge's modes that far. "
                f"{remedy}Check the logger's rate against GPS time."
            )
        change, error = self._by_passes.change, self._by_passes.error
        hertz = np.tile(self._bands.frequencies, len(self._bands.signals))
        spikes = np.where(differs, change - np.maximum(np.roll(change, FLANK), np.roll(change, -FLANK)), 0)
        spikes -= _STANDS_OUT * error
        cause = (
            f"a new tone at {hertz[spikes.argmax()]:.3g} Hz, such as hum from the mains or a motor"
            if spikes.max() > _TONE_DB
            else f"another level near {hertz[np.argmax(np.abs(change) / error)]:.3g} Hz, as from a sensor's "
            "noise, filter or mounting, other tyres or cargo, or a new surface"
        )
        return f"But the recent passes have {cause}. Put that right, or record a new baseline."


def _day_numbers(entries: Sequence[Entry], recent: Flags) -> NDArray[np.intp] | None:
    """A set's undated passes among dated ones count as one day, which claims the least for them."""
    if not any(entry.day for entry in entries):
        return None
    days = np.column_stack([recent, [entry.day.number if entry.day else -1e9 for entry in entries]])
    return np.unique(days, axis=0, return_inverse=True)[1].ravel()


def _restore_polarity(pair: NDArray, recent: Flags) -> None:
    """A sensor put back upside down swaps the sum of the axles with their difference."""
    swapped, baseline = pair[recent, ::-1], pair[~recent].mean(axis=0)
    as_given, if_swapped = (np.sum((rows.mean(axis=0) - baseline) ** 2) for rows in (pair[recent], swapped))
    if if_swapped < as_given / 2:
        pair[recent] = swapped
