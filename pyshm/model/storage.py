"""Saving and loading models."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyshm.errors import ModelError
from pyshm.files import FilePath, write_atomically
from pyshm.model.classifier import Classifier
from pyshm.model.container import MAGIC, ModelFile, ModelKind

if TYPE_CHECKING:
    from pyshm.model.monitor_model import MonitorModel

MAX_MODEL_BYTES = 2**30


def export(fitted: Any, path: FilePath) -> None:
    """Save a DriveBy, a Monitor, a Baseline, a loaded model, or a Pipeline as a .shm file, atomically.

    A Pipeline is [MFCC or VMD], [scaler], [PCA], then a linear model, SVC or KMeans.
    """
    data = _model_file(fitted).bytes
    _check_size(len(data))
    _check_replaceable(Path(path))
    write_atomically(path, data)


def load_file(path: FilePath) -> ModelFile:
    try:
        with Path(path).open("rb") as stream:
            magic = stream.read(len(MAGIC))
            if magic != MAGIC:
                raise ModelError("this is not a pyshm model; make one with pyshm train or pyshm.export")
            _check_size(Path(path).stat().st_size)
            return ModelFile(magic + stream.read())
    except ValueError as error:
        raise ModelError(f"{path}: {error}") from None


def load(path: FilePath) -> "Classifier | MonitorModel":
    """A Classifier or a MonitorModel. Neither needs more than NumPy."""
    file = load_file(path)
    try:
        if file.kind == ModelKind.CLASSIFIER:
            return Classifier(file)
        if file.kind != ModelKind.MONITOR:
            raise ModelError(
                "this holds the temperature paper's chain; run it with pyshm monitor, or PaperChain.load"
            )

        from pyshm.model.monitor_model import MonitorModel  # a classifier starts sooner without it

        return MonitorModel(file)
    except ValueError as error:
        raise ModelError(f"{path}: {error}") from None


def _model_file(fitted: Any) -> ModelFile:
    if isinstance(file := getattr(fitted, "file", fitted), ModelFile):
        return file
    if hasattr(fitted, "to_model"):
        return fitted.to_model().file
    from pyshm.model.compiling import compile_classifier, flatten

    steps = list(flatten(fitted))
    if len(steps) == 1 and steps[0] is not fitted:  # the winner of a search may be a DriveBy
        return _model_file(steps[0])
    return compile_classifier(steps).file


def _check_replaceable(path: Path) -> None:
    """A slip in the name must not cost a record, a listing or a state file."""
    if path.suffix.lower() != ".shm" and path.is_file():
        with path.open("rb") as stream:
            if stream.read(len(MAGIC)) not in (MAGIC, b""):
                raise ModelError(f"{path} exists and is not a model; give the model a name of its own")


def _check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise ModelError(f"a model has at most {MAX_MODEL_BYTES >> 20} MiB, and this one has {size >> 20}")
