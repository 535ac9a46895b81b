"""Losses that show in the rows themselves, whatever the clock says."""

import numpy as np
from numpy.typing import NDArray

from pyshm.errors import RecordError
from pyshm.readers.stretches import Samples

_FOOT_ROWS = 5  # lines of text under a table; more rows without values are lost samples


def note_losses(samples: Samples, counts: NDArray[np.float64] | None) -> None:
    """Remove unusable rows, and add a known break for each and for each skip in the sample `counts`."""
    whole = _drop_lost_rows(samples)
    single = _drop_repeated_rows(samples)
    if counts is not None:
        _note_skips(samples, counts[whole][single])


def _drop_lost_rows(samples: Samples) -> NDArray[np.intp] | slice:
    """Remove rows that lack a time or a value, and note each as a gap. Gives the rows that remain."""
    if np.isfinite(samples.data.sum() + samples.times.sum()):
        return slice(None)
    names = samples.names or range(len(samples.data))
    finite, timed = np.isfinite(samples.data), np.isfinite(samples.times)
    for name, channel in zip(names, finite, strict=True):
        if not channel.any():
            raise RecordError(
                f"channel {name!r} has no finite values; choose the others with channels (--channels)"
            )
    whole = finite.all(axis=0) & timed
    kept = np.flatnonzero(whole)
    # A line with neither time nor values is a remark, and the clock shows whether anything was lost there.
    lost = ~whole & (timed | finite.any(axis=0))
    # The last row may have been cut off as it was written, and a foot of text or blanks may follow it.
    last = np.flatnonzero(finite.any(axis=0) & timed).max(initial=0)
    if np.count_nonzero(timed[last + 1 :]) <= _FOOT_ROWS:
        lost[last:] = False
    rows = np.flatnonzero(lost)
    places, firsts = np.unique(np.searchsorted(kept, rows), return_index=True)
    for place, row in zip(places.tolist(), rows[firsts].tolist(), strict=True):
        what = f"channel {names[finite[:, row].argmin()]!r}" if timed[row] else "the time"
        samples.known_breaks[place] = f"in data row {row + 1}, {what} is blank, unreadable or not finite"
    if len(kept) < 2:
        raise RecordError("the file holds no two rows with a finite number in every channel")
    samples.data, samples.times = samples.data[:, kept], samples.times[kept]
    return kept


def _drop_repeated_rows(samples: Samples) -> NDArray[np.intp] | slice:
    """Remove rows that were logged twice, unless equal stamps are only coarse. Gives the rows that remain."""
    repeats = np.flatnonzero(samples.times[1:] == samples.times[:-1]) + 1
    if not len(repeats) or not np.array_equal(samples.data[:, repeats], samples.data[:, repeats - 1]):
        return slice(None)
    kept = np.delete(np.arange(len(samples.times)), repeats)
    samples.data, samples.times = samples.data[:, kept], samples.times[kept]
    samples.known_breaks = {int(np.searchsorted(kept, at)): why for at, why in samples.known_breaks.items()}
    return kept


def _note_skips(samples: Samples, counts: NDArray[np.float64]) -> None:
    for index in np.flatnonzero(np.abs(np.diff(counts) - 1) > 0).tolist():
        skip = f"the sample counter goes from {counts[index]:.0f} to {counts[index + 1]:.0f}"
        samples.known_breaks.setdefault(index + 1, skip)
