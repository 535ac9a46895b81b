"""One pass's levels on a real road that a phone in a car drove twice, with decks drawn on it.

python -m tools.evaluate.real_road      PYSHM_FIELD_DATA names the folder of measured data.

Two passes are too few for `compare`, so they go straight through its alignment and its levels. The road did
not change between them, so their difference is error. A drop is then added to the second, as a car that is
not the method's typical one would feel it, where the two passes together put the deck.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import bilinear, lfilter

from pyshm.drives.cutting import find_crossings
from pyshm.errors import RecordError
from pyshm.modal.layout import SpanLayout
from pyshm.modal.road.alignment import Aligner, Patterns
from pyshm.modal.road.channels import MOST_ROAD, RATE, Pass, admit
from pyshm.modal.road.levels import Leveller
from pyshm.modal.road.run import LEAST_MATCH
from pyshm.readers.bridges import MappedBridge
from pyshm.readers.tracks import own_track, read_drive
from pyshm.record import Crossing, Floats
from pyshm.signal.robust import robust_deviation

LAYOUT = SpanLayout.of((20, 20), False).on(40)
DROP = 20.0  # mm
KINDS = "abutment", "span", "pier", "span", "abutment"

_APART = 40.0  # m, from one deck's start to the next one's
_BOUNCE, _DAMPING, _WHEELBASE = 1.3, 0.25, 2.7


def pairs(folder: Path) -> Iterator[tuple[Crossing, Crossing]]:
    """Of each deck that both drives cross, in the same direction."""
    drives = [(read_drive(path), own_track(path)) for path in (folder / "first.zip", folder / "second.zip")]
    latitude, longitude = drives[0][1].fixes[:, 1:3].T
    plane = MappedBridge("", ((longitude[0], latitude[0]),)).on_plane(latitude, longitude)
    driven = np.append(0, np.cumsum(np.abs(np.diff(plane))))
    for start in np.arange(MOST_ROAD, driven[-1] - MOST_ROAD - LAYOUT.length, _APART):
        line = (np.interp(start + LAYOUT.supports, driven, values) for values in (longitude, latitude))
        deck = MappedBridge("", tuple(zip(*line, strict=True)), joints=False)
        try:
            cuts = [find_crossings(*drive, [deck]) for drive in drives]
        except ValueError:  # one drive does not come here
            continue
        both = [
            [cut.crossing for cut in some if cut.crossing and cut.direction == "forward"] for some in cuts
        ]
        if all(both):
            yield both[0][0], both[1][0]


def with_drop(crossing: Crossing, support: int, late: float) -> Crossing:
    """The deck is reached `late` seconds after GPS says so."""
    record, (on, off) = crossing.record, crossing.deck
    x = (np.arange(record.data.shape[1]) / record.fs - on - late) * LAYOUT.length / (off - on)
    road = DROP / 2e3 * (LAYOUT.dropped(x, support) + LAYOUT.dropped(x - _WHEELBASE, support))
    omega = 2 * np.pi * _BOUNCE
    spring = [2 * _DAMPING * omega, omega**2]
    height = lfilter(*bilinear(spring, [1, *spring], record.fs), road)
    data, up = record.data.copy(), record.data[:3].mean(1, keepdims=True)
    data[:3] += up / np.linalg.norm(up) * np.gradient(np.gradient(height)) * record.fs**2
    return replace(crossing, record=replace(record, data=data))


def vertical(crossings: list[Crossing]) -> list[Pass]:
    passes = [admit(index, 0, crossing) for index, crossing in enumerate(crossings)]
    return [replace(one, signals=one.signals[:1]) for one in passes]


def differences(first: Crossing, second: Crossing) -> tuple[Floats, Floats, Floats]:
    """Second less first in each part, the stated error of one pass, and what a drop at each support adds."""
    passes = vertical([first, second])
    aligner = Aligner(passes, LAYOUT.length, np.clip(np.min([one.road for one in passes], 0), 0, MOST_ROAD))
    aligned = aligner.together(passes)
    if aligned.match[:, 0].min() < LEAST_MATCH:
        raise RecordError("passes that match so poorly give no levels")
    leveller = Leveller(passes, aligned, LAYOUT)
    values, variances = leveller.measure(passes, aligned)
    late = (aligned.samples_at(np.array([LAYOUT.length / 2]))[1, 0] - passes[1].middle) / RATE
    dropped = vertical([second, *(with_drop(second, support, late) for support in range(3))])
    later = leveller.measure(dropped, aligner.after(Patterns.of(aligned), dropped))[0]
    # Each of two passes lies half their difference from their mean, which halves the stated variance.
    errors = np.sqrt(variances.sum(0))
    return (values[1] - values[0])[:5], errors[:5], (later[1:] - later[0])[range(3), [0, 2, 4]]


def measured() -> tuple[int, Floats, Floats, Floats]:
    """The number of decks; and for those that give levels, one pass's errors, those stated, and the drops."""
    rows, both = [], list(pairs(Path(os.environ["PYSHM_FIELD_DATA"], "same-road-twice")))
    for pair in both:
        with suppress(RecordError):
            rows.append(differences(*pair))
    apart, stated, added = map(np.array, zip(*rows, strict=True))
    return len(both), apart / np.sqrt(2), stated, -added


def main() -> None:
    count, errors, stated, added = measured()
    print(f"Of {count} decks with two spans of 20 m, {len(errors)} match well enough to give levels.\n")
    print(
        "| part | robust error | rms error | rms of error over stated | a 20 mm drop reads | least | most |"
    )
    print("| --- " * 7 + "|")
    for kind, drops in ("abutment", added[:, ::2]), ("pier", added[:, 1]), ("span", np.array(np.nan)):
        own = errors[:, np.equal(KINDS, kind)]
        scores = own / stated[:, np.equal(KINDS, kind)]
        robust, rms, score = robust_deviation(own.ravel()), *(np.sqrt(np.mean(x**2)) for x in (own, scores))
        read = " | ".join(f"{x:.1f} mm".replace("nan mm", "") for x in np.percentile(drops, [50, 0, 100]))
        print(f"| {kind} | {robust:.1f} mm | {rms:.1f} mm | {score:.2f} | {read} |")


if __name__ == "__main__":
    main()
