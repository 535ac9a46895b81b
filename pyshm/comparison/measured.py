"""What either method hands on for a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyshm.modal.gauge import Gauge
from pyshm.modal.layout import SpanLayout
from pyshm.results import LeftOut

FIRST_SEARCH = 60  # crossings, after which a mode is first sought in a history


@dataclass(frozen=True)
class Measured:
    """Rows count a bridge's passes in order of time. The texts are sentences, or empty.

    Attributes:
        left_out: The passes that were of no use, unnamed.
        unseen: Why a span has no mode, and what would help.
        doubt: What, other than the bridge, could have raised an alarm.
        obstacles: What could hide a change, from each row on.
        remarks: On the surface, which is no change of the structure.
        conditions: The names of those allowed for.
        evidence: Fields of a `Comparison`.
        layout: None for passes that hold no road, which are judged on their modes alone.
        unlevelled: Why there are no levels, as a clause.
        pending: Those passes left out that only wait for more of their kind, and so speak of no change.
    """

    gauges: Sequence[Gauge] = ()
    left_out: Mapping[int, LeftOut] = field(default_factory=dict)
    unseen: str = ""
    doubt: str = ""
    obstacles: Mapping[int, str] = field(default_factory=dict)
    remarks: str = ""
    conditions: tuple[str, ...] = ()
    evidence: Mapping[str, Any] = field(default_factory=dict)
    layout: SpanLayout | None = None
    unlevelled: str = ""
    pending: Sequence[int] = ()

    def with_deck(self, on_deck: "Measured") -> "Measured":
        """With what the deck method found in the same passes. It gives no shapes."""
        gauges = on_deck.gauges
        if layout := self.layout:
            spans = layout.spans_in([(0, layout.length)])
            gauges = [replace(one, members=spans, bends=layout.bends_if_first(one.nominal)) for one in gauges]
        return replace(
            self,
            gauges=[*self.gauges, *gauges],
            left_out={row: item for row, item in on_deck.left_out.items() if row in self.left_out},
            unseen=self.unseen if layout else on_deck.unseen,
            obstacles=on_deck.obstacles,
            conditions=tuple(dict.fromkeys(self.conditions + on_deck.conditions)),
            evidence={**on_deck.evidence, **self.evidence},
        )

    def renumbered(self, rows: Sequence[int]) -> "Measured":
        """This was measured on these rows alone."""
        number = np.array(rows, np.intp)
        return replace(
            self,
            gauges=[replace(one, rows=number[one.rows], known=number[one.known]) for one in self.gauges],
            left_out={rows[row]: item for row, item in self.left_out.items()},
            obstacles={rows[row]: text for row, text in self.obstacles.items()},
            pending=[rows[row] for row in self.pending],
        )

    def before(self, stop: int) -> "Measured":
        """What was known before this row."""
        return replace(
            self,
            gauges=[gauge.only(gauge.known < stop) for gauge in self.gauges],
            left_out={row: item for row, item in self.left_out.items() if row < stop},
            obstacles={row: text for row, text in self.obstacles.items() if row < stop},
        )
