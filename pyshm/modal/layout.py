"""Where a deck's supports are, and the shapes in which it can bend. Places are in m from its start."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np

from pyshm.record import Floats

MOST_SPANS = 200

_SLACK = 0.2, 10.0  # the share of a deck, or the metres, by which a map's line may differ from its spans
_MIDDLE = 0.2  # of a span, either side of its centre: one half-wave must hold this much of it
_SHORTEST = 6.0  # m: no span hides in less
_UNRESOLVED = 0.07  # of a long deck: the most by which the end of a half-wave is misplaced
_SEEN_FROM_A_VAN = 25.0  # m of span
_SOFTEST = 80.0  # Hz m: a span's first frequency times its length is no lower (EN 1991-2, figure 6.10)

Stretch = tuple[float, float]


class Member(NamedTuple):
    """Each kind counts from 1. With no number, it stands for all of its kind, wherever they are."""

    kind: Literal["abutment", "pier", "span"]
    number: int | None
    start: float
    end: float

    @property
    def place(self) -> float:
        return (self.start + self.end) / 2

    @property
    def length(self) -> float:
        return self.end - self.start

    def __str__(self) -> str:
        return f"{self.kind} {self.number}" if self.number else f"the {self.kind}s"


@dataclass(frozen=True)
class SpanLayout:
    """What is known of a deck.

    Attributes:
        spans: Their lengths in m, in the forward direction; or none.
        count: Of the spans, or 0.
        continuous: The deck runs on over its piers; None if that is not known.
        length: Of the deck as it was cut, once `on` has been told it.
    """

    spans: tuple[float, ...] = ()
    count: int = 0
    continuous: bool | None = None
    length: float = 0.0

    @classmethod
    def of(cls, spans: Sequence[float] | int | None, continuous: bool | None) -> "SpanLayout":
        if continuous not in (None, True, False):
            raise ValueError(f"continuous must be True or False, not {continuous!r}")
        if spans is None:
            return cls(continuous=continuous)
        if isinstance(spans, Integral) and 0 < int(spans) <= MOST_SPANS:
            return cls((), int(spans), continuous)
        lengths = np.asarray(spans)
        numbers = lengths.ndim == 1 and 0 < len(lengths) <= MOST_SPANS and lengths.dtype.kind in "fiu"
        if not (numbers and np.isfinite(lengths).all() and lengths.min() >= 1):
            raise ValueError(
                f"spans must be their count, or up to {MOST_SPANS} lengths of 1 m or more, such as "
                f"(12, 15, 12), not {spans!r}"
            )
        return cls(tuple(map(float, lengths)), len(lengths), continuous)

    def on(self, length: float) -> "SpanLayout":
        """The spans are centred on the deck, since a map's line seldom ends exactly at the joints."""
        if self.spans and abs(sum(self.spans) - length) > max(_SLACK[0] * length, _SLACK[1]):
            raise ValueError(
                f"the spans add up to {sum(self.spans):g} m, but the deck is {length:.0f} m "
                "long; give each span's length in metres"
            )
        return replace(self, spans=self.spans or (length,) * (self.count == 1), length=length)

    @property
    def supports(self) -> Floats:
        """The two ends alone, where the spans are not known."""
        places = np.cumsum([0, *(self.spans or [self.length])])
        return places + (self.length - places[-1]) / 2

    @property
    def members(self) -> list[Member]:
        """In order along the deck."""
        first, *piers, last = places = self.supports.tolist()
        spans = [Member("span", number, *ends) for number, ends in enumerate(pairwise(places), 1)]
        within = [*spans, *(Member("pier", number, at, at) for number, at in enumerate(piers, 1))]
        if not self.spans:
            within = [Member("span", None, first, last), Member("pier", None, first, last)]
        within.sort(key=lambda member: member.place)
        return [Member("abutment", 1, first, first), *within, Member("abutment", 2, last, last)]

    def spans_in(self, stretches: Sequence[Stretch]) -> tuple[Member, ...]:
        """Those whose middle lies in any of these stretches."""
        return tuple(
            span
            for span in self.members
            if span.kind == "span"
            and any(start < span.place < end or not span.number for start, end in stretches)
        )

    @property
    def vibrating(self) -> list[Stretch]:
        """The stretches that may each have modes of their own."""
        places = self.supports.tolist()
        return [(places[0], places[-1])] if self.continuous else list(pairwise(places))

    def is_bent(self, span: Member, bends: Iterable[Stretch]) -> bool:
        """Whether these half-waves speak for a span; or, if the spans are not known, for the whole deck."""
        if span.number:
            return any(
                max(start - span.place, span.place - end) < -_MIDDLE * span.length for start, end in bends
            )
        reached, gap = 0.0, max(_SHORTEST, _UNRESOLVED * self.length)
        for start, end in sorted(bends):
            reached = max(reached, end) if start < reached + gap else reached
        return reached > max(self.length - gap, 0)

    def bends(self, hertz: float, half_waves: Sequence[Stretch]) -> tuple[Stretch, ...]:
        """Those of a mode's half-waves that are spans.

        A crack at a node moves no mode. Where the supports are not known, a node may be one only if the mode
        is too low to be the second or third of a single span.
        """
        if self.spans:
            return tuple(
                one for one in half_waves if any(self.is_bent(span, [one]) for span in self.spans_in([one]))
            )
        longest = max((end - start for start, end in half_waves), default=0)
        low = hertz * longest < _SOFTEST * (2.5 if len(half_waves) > 2 else 2)
        return tuple(half_waves) if low or longest > self.length - 2 * _SHORTEST else ()

    @property
    def too_short(self) -> bool:
        """To be seen from a van: so short a span is stiff, and is crossed before it has swung enough."""
        return max(self.spans or [self.length / max(self.count, 1)]) < _SEEN_FROM_A_VAN

    def bends_if_first(self, hertz: float) -> tuple[Stretch, ...]:
        """For a mode of unknown shape: the deck, if the mode is too low to be any but a lone span's first."""
        highest = {0: 2, 1: 4}.get(self.count, 0) * _SOFTEST / self.length
        return ((0.0, self.length),) if hertz < highest else ()

    def through(self, x: Floats, levels: Floats) -> Floats:
        """The deck at `x` when its supports are at `levels`, and 0 beside it."""
        from scipy.interpolate import make_interp_spline

        places = self.supports
        bent = self.continuous and len(places) > 2
        curve = make_interp_spline(places, levels, 3 if bent else 1, bc_type="natural" if bent else None)
        return curve(x) * self._on(x)

    def dropped(self, x: Floats, support: int) -> Floats:
        return self.through(x, -1.0 * (np.arange(len(self.supports)) == support))

    def sagged(self, x: Floats, place: float) -> Floats:
        """With a hinge at this place, which lies lower by 1."""
        shape = self._resting(np.append(x, place), lambda at: abs(at - place))
        return shape[:-1] / -shape[-1]

    def bowed(self, x: Floats) -> Floats:
        """When its top is the warmer, and would curve it by 1 a metre if it were free."""
        return self._resting(x, lambda at: -(at**2) / 2)

    def _resting(self, x: Floats, free: Callable[[Floats], Floats]) -> Floats:
        return free(x) * self._on(x) - self.through(x, free(self.supports))

    def _on(self, x: Floats) -> Floats:
        return 1.0 * ((x >= self.supports[0]) & (x <= self.supports[-1]))


def is_within(place: float, half_waves: Iterable[Stretch]) -> bool:
    """Whether a place lies in the middle half of any of them."""
    return any(abs(place - (start + end) / 2) < (end - start) / 4 for start, end in half_waves)


UNKNOWN = SpanLayout()
