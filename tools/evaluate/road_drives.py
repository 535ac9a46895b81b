"""The road method on measured phone drives, whose "decks" are drawn on ordinary road.

python -m tools.evaluate.road_drives      PYSHM_FIELD_DATA names the folder of measured data.

No stretch was driven twice, so this tests the mount and the cancelling within a pass, and not what repeats.
"""

import os
from pathlib import Path

import numpy as np
from scipy.fft import rfft

from pyshm.drives.cutting import find_crossings
from pyshm.errors import RecordError
from pyshm.modal.road import identify_crossings
from pyshm.modal.road.channels import RATE, Pass, PitchFinder, admit
from pyshm.modal.road.surface import USUAL_WHEELBASE, quietest_mix
from pyshm.readers.maps import read_bridges
from pyshm.readers.tracks import own_track, read_drive
from pyshm.record import Crossing
from tools.evaluate.cut import pretend_decks

_WINDOW = 4 * RATE  # samples
_BANDS = (1.2, 2.6), (2.6, 5.0)  # Hz


def passes_of(crossings: list[Crossing]) -> list[Pass]:
    passes = []
    for index, crossing in enumerate(crossings):
        try:
            passes.append(admit(index, 0, crossing))
        except RecordError:
            continue
    return [one for one in passes if len(one.signals) == 3 and one.signals.shape[1] >= _WINDOW]


def cancelled(passes: list[Pass]) -> list[float]:
    """The dB taken off each band of each pass by a mix that is learnt on the others."""
    windows = [
        (one.index, one.speed, one.signals[:, first : first + _WINDOW])
        for one in passes
        for first in range(0, one.signals.shape[1] - _WINDOW + 1, _WINDOW // 2)
    ]
    owners, speeds, signals = map(np.array, zip(*windows, strict=True))
    spectra = rfft(signals * np.hanning(_WINDOW), 2 * _WINDOW).transpose(2, 1, 0)
    hertz = np.fft.rfftfreq(2 * _WINDOW, 1 / RATE)
    spectra, hertz = (a[(hertz > 1) & (hertz < 6)] for a in (spectra, hertz))
    spectra /= np.sqrt((abs(spectra) ** 2).mean(2, keepdims=True))
    delays, left = USUAL_WHEELBASE / speeds, np.zeros(len(hertz))
    both = np.hstack([spectra, spectra * np.exp(-2j * np.pi * np.outer(hertz, delays))[:, None]])
    for held in owners == np.unique(owners)[:, None]:
        mix = quietest_mix(both[..., ~held], hertz, delays[~held])
        left += (abs(np.einsum("fa,faw->fw", mix.conj(), both[..., held])) ** 2).sum(1) / len(owners)
    return [-10 * np.log10(left[(hertz > low) & (hertz < high)].mean()) for low, high in _BANDS]


def main() -> None:
    print("| drive | crossings | pitch axis | scatter | cancelled to 2.6 Hz | to 5 Hz | modes |")
    print("| --- " * 7 + "|")
    for path in sorted(Path(os.environ["PYSHM_FIELD_DATA"], "phone-drives").glob("*.zip")):
        stretches, track = read_drive(path), own_track(path)
        drawn, given = (
            pretend_decks(track, np.random.default_rng(0)),
            read_bridges(path.with_suffix(".geojson")),
        )
        crossings, named = (
            [cut.crossing for cut in find_crossings(stretches, track, decks) if cut.crossing]
            for decks in (drawn, given)
        )
        modes = sum(len(identify_crossings(batch)) for batch in (crossings, named, *([one] for one in named)))
        passes = PitchFinder()(passes_of(crossings))
        axes = np.array([one.axes[1] for one in passes if one.axes is not None])
        axis = np.linalg.svd(axes)[2][0]
        scatter = np.degrees(np.median(np.arccos(np.clip(abs(axes @ axis), 0, 1))))
        low, high = cancelled(passes)
        print(
            f"| {path.stem} | {len(passes)} | {axis.round(2)} | {scatter:.0f} degrees "
            f"| {low:.1f} dB | {high:.1f} dB | {modes} |"
        )


if __name__ == "__main__":
    main()
