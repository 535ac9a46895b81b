"""Inputs for an exported classifier's self-test, with Python's results."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyshm.model.classifier import Classifier
from pyshm.model.features import BandFeatures, Features, VmdFeatures
from pyshm.model.scorer import HEADER, Head
from pyshm.record import Floats, as_batch

# Targets differ in the order of their sums and in fused multiply-adds. This share of the largest value is
# far above that, and far below what a fault does.
TOLERANCE = 1e-3

_VALUES = 8192  # in the passes, and again in the rows, unless a single one is larger
_MOST_PASSES, _MOST_ROWS = 3, 16
_CLEAR_MARGIN = 10  # tolerances, so that rounding cannot change a label
_DISTANCES = np.logspace(-8, 8, 33)
_GAINS = np.linspace(1, 2, 16, endpoint=False, dtype=np.float32)


@dataclass(frozen=True)
class ClassifierCase:
    samples: Floats | None  # (channels, count); None where the case starts from the features
    features: Floats
    index: int
    score: float
    familiar: int
    score_tolerance: float
    feature_tolerance: float


def classifier_cases(model: Classifier, inputs: Any = None) -> list[ClassifierCase]:
    """Passes check the signal processing, and rows reach the labels. A .shm holds no training data."""
    rng = np.random.default_rng(0)
    if model.features is None:
        given = [] if inputs is None else _cases(model, np.asarray(inputs, np.float32))
    else:
        passes = _made_passes(model.features, rng) if inputs is None else as_batch(inputs)
        rows = np.array([model.features.extract(record) for record in passes])
        given = _cases(model, rows, [model.features.sensor.admit(record) for record in passes])
    return given + _cases(model, _made_rows(model, rng))


def _cases(model: Classifier, rows: Floats, passes: list[Floats] | None = None) -> list[ClassifierCase]:
    found, tolerances = model.assess_features(rows), _tolerances(model, model.scores(rows))
    room = [_rounding_room(model, samples) for samples in passes or ()] or [(0.0, 0.0)] * len(rows)
    return [
        ClassifierCase(
            passes[at] if passes else None,
            rows[at],
            model.classes.tolist().index(found.label[at]),
            found.score[at],
            -1 if found.familiar[at] is None else int(found.familiar[at]),
            tolerances[at] + room[at][0],
            TOLERANCE * float(abs(rows[at]).max()) + room[at][1],
        )
        for at in range(len(rows))
    ]


def _rounding_room(model: Classifier, samples: Floats) -> tuple[float, float]:
    """What to add to the tolerances of a pass's score and features.

    Rounding can give VMD one more iteration, or wrap a step of phase the other way and so move a quartile. A
    gain changes only the rounding, and shows how much that matters in this pass.
    """
    if not isinstance(model.features, VmdFeatures):
        return 0.0, 0.0
    rows = np.array([model.features.extract(gain * samples) for gain in _GAINS])
    return 2 * float(np.ptp(model.assess_features(rows).score)), 2 * float(np.ptp(rows, axis=0).max())


def _made_passes(features: Features, rng: np.random.Generator) -> list[Floats]:
    """Noise with a few tones, about as short as the model accepts."""
    if isinstance(features, BandFeatures):
        useful = features.frame + features.hop
    else:  # half of a short training pass may leave too little for each frame
        useful = min(2 * features.min_samples + 1, _VALUES // 2)
    count = min(max(features.min_samples, useful), features.max_samples)
    channels, passes = features.sensor.count, []
    for _ in range(np.clip(_VALUES // (channels * count), 1, _MOST_PASSES)):
        if isinstance(features, VmdFeatures):  # a clear tone for each mode, so that none settles on noise
            bands = np.arange(features.modes).reshape(-1, 1, 1)
            places = bands + rng.uniform(0.3, 0.7, (features.modes, channels, 1))
            cycles, noise = places / (2 * features.modes), 0.01
        else:
            cycles, noise = rng.uniform(0, features.band / features.sensor.fs, (4, channels, 1)), 1.0
        tones = np.sin(2 * np.pi * cycles * np.arange(count)).sum(axis=0)
        passes.append((tones + noise * rng.standard_normal((channels, count))).astype(np.float32))
    return passes


def _made_rows(model: Classifier, rng: np.random.Generator) -> Floats:
    """Moves out from the centre of the training data, and keeps the first clear row for each label."""
    centre, spread = _training_cloud(model)
    wanted = min(len(model.classes), np.clip(_VALUES // len(centre), 2, _MOST_ROWS))
    directions = spread * rng.standard_normal((8 * wanted, len(centre)))
    chosen: dict[Any, Floats] = {}
    for distance in _DISTANCES:
        rows = (centre + distance * directions).astype(np.float32)
        try:
            found, scores = model.assess_features(rows), model.scores(rows)
        except ValueError:  # a polynomial kernel overflows this far out
            break
        is_clear = _margins(model, scores, found.score) > _CLEAR_MARGIN * _tolerances(model, scores)
        chosen = dict(zip(found.label[is_clear], rows[is_clear], strict=True)) | chosen
        if len(chosen) >= wanted:
            break
    return np.array(list(chosen.values())[:wanted] or centre + directions[:wanted], np.float32)


def _training_cloud(model: Classifier) -> tuple[Floats, Floats]:
    """The centre and the spread of each feature, as far as the model's scaler tells them."""
    section = model.file.section("CLAS") or b""
    width = HEADER.unpack_from(section)[2]
    padded = width + -width % 8
    centre, scale = np.frombuffer(section, "<f4", 2 * padded, HEADER.size).reshape(2, -1)[:, :width]
    return centre, np.reciprocal(np.where(scale == 0, np.float32(1), abs(scale)))


def _tolerances(model: Classifier, scores: Floats) -> Floats:
    """A small margin is the difference of terms near one, whereas a distance has the features' own scale."""
    return TOLERANCE * abs(scores).max(axis=1, initial=0 if model.head == Head.CENTROIDS else 1)


def _margins(model: Classifier, scores: Floats, winning: Floats) -> Floats:
    if model.head == Head.CENTROIDS:
        return np.sort(scores, axis=1)[:, min(1, scores.shape[1] - 1)] - winning
    return winning
