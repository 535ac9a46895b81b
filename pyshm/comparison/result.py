"""What `pyshm.compare` returns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.modal.gauge import Dip
from pyshm.record import Floats
from pyshm.results import MOST_URGENT_FIRST, LeftOut, Status, Tabular

_FOLDS = 5
_MOST_SVM_PASSES = 200  # from each set; more would cost much and change little
_PLAIN_FIELDS = (
    *(
        "status",
        "supports",
        "spans",
        "p_value",
        "reason",
        "as_of",
        "onset",
        "frequency",
        "shift",
        "shift_error",
        "smallest_shift",
    ),
    *("surface_changed", "false_alarm", "smallest_change_db", "conditions"),
)


@dataclass(frozen=True)
class ChangedBand:
    signal: str
    low: float  # Hz
    high: float
    change_db: float  # recent minus baseline, where the evidence is strongest


@dataclass(frozen=True)
class Usage:
    """What became of one set of passes."""

    used: tuple[int, ...]
    left_out: tuple[LeftOut, ...]
    days: int | None  # among the passes used, where days are known
    first_day: str | None = None  # likewise
    last_day: str | None = None

    @property
    def period(self) -> str | None:
        return self.last_day if self.first_day == self.last_day else f"{self.first_day} to {self.last_day}"


@dataclass(frozen=True)
class ModeShift:
    """One of the baseline's modes, and how far the recent passes find it moved; -0.05 is 5% lower."""

    frequency: float  # Hz
    shift: float
    error: float  # one standard deviation

    def __str__(self) -> str:
        side = "lower" if self.shift < 0 else "higher"
        hertz = f"{self.frequency:#.3g}".rstrip(".") if self.frequency < 1000 else f"{self.frequency:.0f}"
        return f"{hertz} Hz mode is {abs(self.shift):.1%} ± {max(self.error, 0.001):.1%} {side}"


@dataclass(frozen=True)
class Part:
    """A support or a span. Its numbers are NaN where the passes do not give them.

    Attributes:
        kind: "abutment", "pier" or "span".
        number: From 1 for each kind, in the forward direction. Where the spans are not known it is None for
            one pier and one span, which stand for all of them.
        start, end: In m from the deck's start.
        change, error: In mm, negative downwards: of a support against the others, or of the middle of a span
            against its ends. The error is one standard deviation.
        smallest_change: The drop or sag, in mm, that would be found nine times in ten.
        frequency, shift, shift_error: Of the mode that a span is judged by, as for a `Comparison`.
    """

    kind: str
    number: int | None
    status: Status
    start: float
    end: float
    change: float
    error: float
    smallest_change: float
    frequency: float
    shift: float
    shift_error: float

    @property
    def name(self) -> str:
        return f"{self.kind} {self.number}" if self.number else f"any {self.kind}"


@dataclass(frozen=True, eq=False)
class BandSpectrum:
    """One signal of both sets, brought to the same conditions. Levels are in dB about their mean."""

    signal: str
    frequencies: NDArray[np.floating]
    baseline_db: NDArray[np.float64]
    recent_db: NDArray[np.float64]
    detectable_db: NDArray[np.float64]  # a change of this size in a band is found nine times in ten
    p_values: NDArray[np.float64]  # adjusted for the number of bands in all signals


@dataclass(frozen=True, eq=False)
class Profile:
    """The recent level less the baseline's, against the supports that have not moved."""

    places: Floats  # m from where the vehicle enters the deck
    millimetres: Floats
    error: Floats  # one standard deviation
    direction: str


@dataclass(frozen=True)
class DailyFrequency:
    """Brought to the baseline's usual conditions."""

    day: str
    recent: bool
    frequency: float  # Hz
    error: float


@dataclass(frozen=True, eq=False)
class DailyLevels:
    """Of the part that has moved most, or is least sure, against its first level, without the weather."""

    part: str
    days: tuple[str, ...]
    millimetres: Floats
    errors: Floats


@dataclass(frozen=True, eq=False)
class RoadEvidence:
    """The curves and findings behind a verdict.

    Attributes:
        length: Of the deck, in metres.
        hertz, baseline_db, recent_db: The deck's spectrum over that of the road either side; empty for a
            set with no usable passes, and in a survey.
        daily: The mode's frequency on each known day that showed it.
        profile: None where the sets share no surface, or hold too little road.
        levels: One part's level on each known day; None as for `profile`.
        settlement: Where the deck has sunk most, if it has.
        joint: Where a joint or a pothole has worsened, by about this depth.
        more_passes: Further recent passes that would settle an inconclusive verdict, where that is known.
    """

    length: float
    hertz: Floats
    baseline_db: Floats
    recent_db: Floats
    daily: tuple[DailyFrequency, ...] = ()
    profile: Profile | None = None
    levels: DailyLevels | None = None
    settlement: Dip | None = None
    joint: Dip | None = None
    more_passes: int | None = None

    def summary(self) -> dict[str, Any]:
        """All but the curves, as plain values."""
        return {
            "settlement": self.settlement and asdict(self.settlement),
            "joint": self.joint and asdict(self.joint),
            "more_passes": self.more_passes,
            "daily": [asdict(day) for day in self.daily],
        }


@dataclass(frozen=True, eq=False)
class Comparison(Tabular):
    """Whether a bridge has changed between two sets of passes.

    Attributes:
        status: "unchanged", "changed" or "inconclusive".
        p_value: The chance of so large a difference on an unchanged bridge; 1 if nothing could be tested.
        reason: The verdict in plain words, with what to collect if it is inconclusive.
        false_alarm: The p-value at or below which a difference counts.
        conditions: The names of the conditions that were allowed for.
        baseline, recent: The passes used and left out.
        spectra: The evidence band by band, for each signal; empty if nothing could be tested.
        frequency: Of the baseline's mode, in Hz. NaN if the passes show none, as are the next three.
        shift, shift_error: Of that mode, with one standard deviation; -0.05 is 5% lower.
        smallest_shift: The fall of that mode that would be found nine times in ten, as a positive share.
        surface_changed: The running surface differs, which is no change of the structure.
        onset: The day on which a change began, where it is "changed" and days are known.
        daily: That mode's frequency on each known day that showed it.
        modes: Every mode that is followed, ascending.
        parts: The supports and spans, in order along the deck; none for passes that hold no road.
        road: The evidence from crossings, which have road either side; None for passes cut to the deck.
    """

    status: Status
    p_value: float
    reason: str
    false_alarm: float
    conditions: tuple[str, ...]
    baseline: Usage = field(repr=False)
    recent: Usage = field(repr=False)
    _cepstra: Sequence[Sequence[NDArray]] = field(default=((), ()), repr=False)
    spectra: tuple[BandSpectrum, ...] = field(default=(), repr=False)
    frequency: float = math.nan
    shift: float = math.nan
    shift_error: float = math.nan
    smallest_shift: float = math.nan
    surface_changed: bool = False
    onset: str | None = None
    daily: tuple[DailyFrequency, ...] = field(default=(), repr=False)
    modes: tuple[ModeShift, ...] = field(default=(), repr=False)
    road: RoadEvidence | None = field(default=None, repr=False)
    parts: tuple[Part, ...] = field(default=(), repr=False)

    @property
    def supports(self) -> Status:
        """The most urgent status of any abutment or pier."""
        return statuses_of(self.status, self.parts)[1]

    @property
    def spans(self) -> Status:
        return statuses_of(self.status, self.parts)[2]

    def _columns(self) -> Mapping[str, Any]:
        return {each.name: [getattr(part, each.name) for part in self.parts] for each in fields(Part)}

    @property
    def as_of(self) -> str | None:
        """The newest day that the verdict rests on, where days are known."""
        return self.recent.last_day

    @property
    def smallest_change_db(self) -> float | None:
        """The change in a typical band that these passes would show nine times in ten."""
        sizes = [spectrum.detectable_db for spectrum in self.spectra]
        return float(np.median(np.concatenate(sizes))) if sizes else None

    @property
    def changed_bands(self) -> tuple[ChangedBand, ...]:
        """The runs of bands that differ, the strongest evidence first."""
        found = []
        for spectrum in self.spectra:
            change, hertz = spectrum.recent_db - spectrum.baseline_db, np.pad(spectrum.frequencies, 1, "edge")
            strength = np.abs(change) / spectrum.detectable_db
            steps = np.diff(spectrum.p_values <= self.false_alarm, prepend=False, append=False)
            for first, stop in np.flatnonzero(steps).reshape(-1, 2):
                peak = first + strength[first:stop].argmax()
                low, high = hertz[[first, stop + 1]].tolist()
                found.append((strength[peak], ChangedBand(spectrum.signal, low, high, float(change[peak]))))
        return tuple(band for _, band in sorted(found, key=lambda item: -item[0]))

    @cached_property
    def svm_accuracy(self) -> float | None:
        """How well the paper's MFCC and SVM tell the sets apart: 0.5 is chance. None with too few passes.

        For reference only, since a slower car or another sensor gain also raises it. Computed on first use.
        """
        count = min(*map(len, self._cepstra), _MOST_SVM_PASSES)
        if count < _FOLDS:
            return None
        from sklearn.model_selection import cross_val_score
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import SVC

        rng = np.random.default_rng(0)
        rows = [side[index] for side in self._cepstra for index in rng.permutation(len(side))[:count]]
        paper = make_pipeline(StandardScaler(), SVC(kernel="linear"))
        return float(cross_val_score(paper, np.array(rows), np.repeat([0, 1], count), cv=_FOLDS).mean())

    def summary(self, svm: bool = True) -> dict[str, Any]:
        """All but the spectra, as plain values. The paper's accuracy is slow, and left out without `svm`."""
        return {
            **{name: getattr(self, name) for name in _PLAIN_FIELDS},
            "parts": [asdict(part) for part in self.parts],
            "modes": [asdict(mode) for mode in self.modes],
            "road": self.road.summary() if self.road else None,
            "changed_bands": [asdict(band) for band in self.changed_bands],
            **({"svm_accuracy": self.svm_accuracy} if svm else {}),
            "baseline": asdict(self.baseline),
            "recent": asdict(self.recent),
        }


def statuses_of(status: Status, parts: Sequence[Part]) -> tuple[Status, Status, Status]:
    """Of the whole bridge, its supports and its spans."""
    return (
        status,
        _worst((part.status for part in parts if part.kind != "span"), "inconclusive"),
        _worst((part.status for part in parts if part.kind == "span"), status),
    )


def _worst(statuses: Iterable[Status], default: Status) -> Status:
    return min(statuses, key=MOST_URGENT_FIRST.index, default=default)
