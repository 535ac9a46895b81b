"""Models trained on simulation, to test and measure on the targets."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyshm
from pyshm import simulate
from pyshm.simulate import two_span

CLASSES = 7
SITE = replace(simulate.LAB, fs=1000, substeps=5)


@cache
def labelled_passes(each: int, seed: int) -> tuple[list[NDArray[np.float32]], list[str]]:
    """The front axle alone at 1 kHz, on the laboratory beam with 0 to 30 kg added."""
    passes, labels = [], []
    for kind in range(CLASSES):
        made = simulate.passes(SITE, each, CLASSES * seed + kind, added_mass=5.0 * kind)
        passes += [record[0] for record in made.records]
        labels += [f"{5 * kind} kg"] * each
    return passes, labels


@cache
def drive_by(recipe: str = "default", each: int = 30) -> Any:
    return pyshm.DriveBy(SITE.fs, recipe=recipe).fit(*labelled_passes(each, seed=0)).to_model()


@cache
def monitor() -> Any:
    healthy = two_span.crossings(two_span.Bridge(), 60, seed=0)
    return pyshm.Monitor(two_span.FS).fit(healthy.records, healthy.temperatures).to_model()
