"""Turns a fitted scikit-learn pipeline into a classifier model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from pyshm.errors import ModelError
from pyshm.model.classifier import Accuracy, Classifier
from pyshm.model.container import ModelFile, ModelKind, pack_labels
from pyshm.model.features import Features
from pyshm.model.scorer import Affine, Head, Scorer
from pyshm.record import Floats

LINEAR_MODELS = {
    "LinearDiscriminantAnalysis",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PassiveAggressiveClassifier",
    "Perceptron",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "SGDClassifier",
}
SUPPORT_VECTOR_MODELS = {"SVC", "NuSVC"}
KERNELS = {"poly": Head.POLYNOMIAL, "rbf": Head.RBF, "sigmoid": Head.SIGMOID}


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
        affine = Affine.identity(np.shape(self.weights)[-1]).centred_on(self.origin)
        centres = np.atleast_2d(np.asarray(self.centres, float))
        scorer = Scorer(Head.CENTROIDS, len(centres), centres, limit=self.limit)
        return scorer.pack(affine.then(self.weights, mean=origin), features, self.columns)


def compile_classifier(
    estimator: Any,
    features: Features | None = None,
    familiarity: Sequence[Gate] | None = None,
    accuracy: Accuracy | None = None,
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
    if accuracy:
        sections["ACCU"] = accuracy.pack()
    return Classifier(ModelFile.pack(ModelKind.CLASSIFIER, sections))


def flatten(estimator: Any) -> Iterator[Any]:
    """The steps inside lists, pipelines and finished searches, in order."""
    if isinstance(estimator, (list, tuple)):
        for step in estimator:
            yield from flatten(step)
    elif isinstance(estimator, Pipeline):
        yield from flatten([step for _, step in estimator.steps])
    elif hasattr(estimator, "best_estimator_"):
        yield from flatten(estimator.best_estimator_)
    elif estimator is not None and estimator != "passthrough":
        yield estimator


def input_width(step: Any) -> int:
    try:
        check_is_fitted(step)
        return int(step.n_features_in_)
    except NotFittedError:
        raise ModelError(f"{type(step).__name__} is not fitted; call fit before export") from None
    except (TypeError, AttributeError):
        raise _unsupported(step) from None


def append_transformer(affine: Affine, step: Any) -> Affine:
    input_width(step)
    match _name(step):
        case "StandardScaler":
            scale = 1 / step.scale_ if step.with_std else 1.0
            return affine.centred_on(step.mean_).then(scale, mean=step.mean_ if step.with_mean else 0.0)
        case "RobustScaler":
            scale = 1 / step.scale_ if step.with_scaling else 1.0
            return affine.centred_on(step.center_).then(
                scale, mean=step.center_ if step.with_centering else 0.0
            )
        case "MinMaxScaler" if not step.clip:
            return affine.centred_on(step.data_min_ + step.data_range_ / 2).then(step.scale_, step.min_)
        case "MaxAbsScaler" if not getattr(step, "clip", False):
            return affine.then(1 / step.scale_)
        case "PCA" | "IncrementalPCA":
            spread = np.sqrt(step.explained_variance_)[:, np.newaxis] if step.whiten else 1.0
            components = step.components_ / np.maximum(spread, np.finfo(step.components_.dtype).eps)
            return affine.centred_on(step.mean_).then(components, mean=step.mean_)
    raise _unsupported(step)


def final_scorer(step: Any) -> tuple[Scorer, Any]:
    """The last step as a scorer, and its labels."""
    input_width(step)
    name = _name(step)
    if name in ("KMeans", "MiniBatchKMeans"):
        centres = step.cluster_centers_
        return Scorer(Head.CENTROIDS, len(centres), centres), np.arange(len(centres))
    if name in SUPPORT_VECTOR_MODELS:
        return _support_vector_scorer(step), step.classes_

    if name in ("OneVsRestClassifier", "OneVsOneClassifier") and not getattr(step, "multilabel_", False):
        weights, bias = map(np.concatenate, zip(*map(_linear_terms, step.estimators_), strict=True))
    else:
        weights, bias = _linear_terms(step)
    classes = len(step.classes_)
    if name == "OneVsOneClassifier":
        return Scorer(Head.ONE_VS_ONE_SUMMED, classes, -weights, -bias), step.classes_
    if len(weights) == 1:  # a binary model scores its second class against a fixed zero
        weights, bias = np.vstack([np.zeros_like(weights), weights]), np.append(0.0, bias)
    return Scorer(Head.ONE_VS_REST, classes, weights, bias), step.classes_


def typical_input(step: Any) -> Floats | None:
    """Subtracted first, since a large mean that is folded into float32 weights cancels badly."""
    for attribute in ("means_", "support_vectors_"):
        if hasattr(step, attribute):
            return _dense(getattr(step, attribute)).mean(axis=0)
    return None


def _support_vector_scorer(step: Any) -> Scorer:
    classes = len(step.classes_)
    if step.break_ties and classes > 2:
        raise ModelError("SVC(break_ties=True) cannot be exported; fit it with break_ties=False")
    sign = -1.0 if classes == 2 else 1.0  # scikit-learn flips the signs of a binary model
    if step.kernel == "linear":
        return Scorer(Head.ONE_VS_ONE, classes, sign * _dense(step.coef_), sign * step.intercept_)
    if step.kernel not in KERNELS:
        raise ModelError(f"the kernel {step.kernel!r} cannot be exported; use linear, poly, rbf or sigmoid")
    return Scorer(
        KERNELS[step.kernel],
        classes,
        _dense(step.support_vectors_),
        sign * step.intercept_,
        sign * _dense(step.dual_coef_),
        np.cumsum(step.n_support_),
        step.degree,
        step._gamma,  # the only place where "scale" and "auto" are resolved
        step.coef0,
    )


def _linear_terms(step: Any) -> tuple[Floats, Floats]:
    if _name(step) not in LINEAR_MODELS | SUPPORT_VECTOR_MODELS or not hasattr(step, "coef_"):
        raise _unsupported(step)
    weights = np.atleast_2d(_dense(step.coef_))
    return weights, np.zeros(len(weights)) + step.intercept_


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix, float)


def _name(step: Any) -> str:
    """Empty for any class but scikit-learn's own: a subclass may predict differently."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def _unsupported(step: Any) -> ModelError:
    return ModelError(
        f"the step {type(step).__name__} cannot be exported as it is set; a model is a DriveBy, "
        "a Monitor, or a Pipeline of [MFCC or VMD], [scaler], [PCA], then a linear model, SVC or KMeans"
    )
