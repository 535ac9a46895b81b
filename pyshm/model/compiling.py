"""Turns a fitted pipeline into a classifier model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyshm.errors import ModelError
from pyshm.model.classifier import Classifier
from pyshm.model.container import Kind, ModelFile
from pyshm.model.estimators import append_transformer, final_scorer, flatten, input_width, typical_input
from pyshm.model.features import Features
from pyshm.model.labels import pack_labels
from pyshm.model.scorer import Affine, Floats, Head, Scorer


@dataclass(frozen=True)
class Gate:
    """A pass is familiar while its squared distance to the nearest of `centres` is at most `limit`.

    The distance is taken on weights (features[columns] - origin), where 1-D weights are a diagonal.
    """

    weights: ArrayLike
    centres: ArrayLike
    limit: float
    origin: Floats | None = None
    columns: ArrayLike | None = None

    def pack(self, features: int) -> bytes:
        origin = 0.0 if self.origin is None else self.origin
        affine = (
            Affine.identity(np.shape(self.weights)[-1])
            .centred_on(self.origin)
            .then(self.weights, mean=origin)
        )
        centres = np.atleast_2d(np.asarray(self.centres, float))
        return Scorer(Head.CENTROIDS, len(centres), centres, limit=self.limit).pack(
            affine, features, self.columns
        )


def compile_classifier(
    estimator: Any, features: Features | None = None, familiarity: Sequence[Gate] | None = None
) -> Classifier:
    """`estimator` is one fitted step, a Pipeline or a list. A first step with `features_` takes passes."""
    steps = list(flatten(estimator))
    if steps and isinstance(getattr(steps[0], "features_", None), Features):
        features = steps.pop(0).features_
    if not steps:
        raise ModelError(
            "there is no classifier to export; end the Pipeline in a linear model, SVC or KMeans"
        )

    width = input_width(steps[0])
    affine = Affine.identity(width)
    for step in steps[:-1]:
        affine = append_transformer(affine, step)
    scorer, classes = final_scorer(steps[-1])

    sections = features.sections() if features else {}
    sections["CLAS"] = scorer.pack(affine.centred_on(typical_input(steps[-1])), width)
    sections["LABL"] = pack_labels(classes)
    sections |= {f"GAT{index}": gate.pack(width) for index, gate in enumerate(familiarity or ())}
    return Classifier(ModelFile.pack(Kind.CLASSIFIER, sections))
