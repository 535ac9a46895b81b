"""Loading a model, and finding out at the start, not at the first bridge, that it does not fit the sensor."""

from pathlib import Path
from typing import TypeVar

import numpy as np

from pyshm.drives.events import Feed
from pyshm.errors import RecordError
from pyshm.model.classifier import Classifier
from pyshm.model.monitor import MonitorModel
from pyshm.model.storage import load
from pyshm.record import Record

Model = TypeVar("Model", Classifier, MonitorModel)


def load_model(path: Path, kind: type[Model], feed: Feed) -> Model:
    model = load(path)
    if not isinstance(model, kind) or model.sensor is None:
        command = "pyshm train" if kind is Classifier else "pyshm baseline"
        raise ValueError(f"{path} is the wrong kind of model here; make one with {command}")
    try:
        model.sensor.samples(
            Record(np.zeros((len(feed.channels),) * 2), model.sensor.fs, feed.channels, feed.unit)
        )
    except RecordError as error:
        raise ValueError(f"{path} does not fit the sensor: {error}") from None
    return model
