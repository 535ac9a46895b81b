"""The logger in a vehicle: cut, save and classify each crossing."""

import logging
from collections.abc import Iterator
from datetime import datetime
from functools import partial

from pyshm.dataset.register import Register
from pyshm.driveby.prediction import classify
from pyshm.drives.cutter import CutCrossing, Cutter
from pyshm.drives.cutting import describe_crossing, save_crossing, save_rejection
from pyshm.drives.settings import CUTTING
from pyshm.errors import RecordError
from pyshm.logger.config import VehicleConfig, load_model
from pyshm.logger.feed import Feed, Tick
from pyshm.logger.journal import JournalLine, Output
from pyshm.logger.spool import Spool
from pyshm.logger.thermometer import read_thermometer
from pyshm.model.classifier import Classifier
from pyshm.readers.bridges import MappedBridge
from pyshm.readers.dates import posix
from pyshm.readers.maps import read_bridges
from pyshm.record import Record
from pyshm.signal.stream import Event

log = logging.getLogger(__name__)

_SAME_CROSSING = 10.0  # s; less road may move a crossing, but no vehicle comes round again so soon


def load_site(vehicle: VehicleConfig, feed: Feed) -> tuple[list[MappedBridge], dict[str, Classifier]]:
    bridges = read_bridges(vehicle.bridges)
    register, models = Register(bridges), {}
    for name, path in vehicle.models.items():
        if (at := register.find(name)) is None:
            raise ValueError(f"vehicle.models names {name!r}, but {vehicle.bridges} has no such bridge")
        models[bridges[at].name] = load_model(path, Classifier, feed)
    return bridges, models


def log_crossings(vehicle: VehicleConfig, feed: Feed, output: Output) -> Iterator[JournalLine]:
    bridges, models = load_site(vehicle, feed)
    cutter = Cutter(bridges, feed.channels, feed.unit, vehicle.wheelbase)
    spool = Spool(output.folder, feed, cutter.memory)
    if left := spool.left_over():
        reported = output.latest()
        events = (event for event in left.events if isinstance(event, Event))
        for crossing in Cutter(bridges, left.channels, left.unit, vehicle.wheelbase).run(events):
            if not any(_is_about(entry, crossing) for entry in reported):
                yield _keep(crossing, vehicle, None, models, output) | {"recovered": True}
    spool.clear()

    for crossing in cutter.run(_spooled(feed, spool, cutter)):
        if feed.learn_delay and crossing.track_late is not None and crossing.speed:
            feed.learn_delay(crossing.track_late, crossing.speed)
        temperature = read_thermometer(vehicle.thermometer) if crossing.record else None
        yield _keep(crossing, vehicle, temperature, models, output)
    spool.clear()


def _spooled(feed: Feed, spool: Spool, cutter: Cutter) -> Iterator[Event]:
    """An outage is left out, since each crossing then says that it has no samples."""
    for event in feed.events:
        if isinstance(event, Tick):
            spool.tick(event.seconds, cutter.pending_since - CUTTING.context_seconds)
        elif isinstance(event, Event):
            spool.add(event)
            yield event


def _is_about(entry: JournalLine, crossing: CutCrossing) -> bool:
    if (entry.get("bridge"), entry.get("direction")) != (crossing.bridge, crossing.direction):
        return False
    if not (entry.get("time") and crossing.time):
        return False
    return abs(posix(datetime.fromisoformat(entry["time"])) - posix(crossing.time)) < _SAME_CROSSING


def _keep(
    crossing: CutCrossing,
    vehicle: VehicleConfig,
    temperature: float | None,
    models: dict[str, Classifier],
    output: Output,
) -> JournalLine:
    entry = describe_crossing(crossing) | {"vehicle": vehicle.name}
    if crossing.record:
        entry["temperature"] = temperature
        size = crossing.record.data.nbytes + (
            crossing.crossing.record.data.nbytes if crossing.crossing else 0
        )
        entry |= output.store(
            partial(save_crossing, output.folder, crossing, vehicle.label, vehicle.name, temperature), size
        )
        if crossing.bridge in models:
            entry |= _classified(models[crossing.bridge], crossing.record)
    else:
        try:
            save_rejection(output.folder, crossing, f"the logger at {crossing.start:.2f} s")
        except OSError as error:
            log.error("a rejection was not listed: %s", error)
            entry["unsaved"] = str(error)
    return entry


def _classified(model: Classifier, record: Record) -> JournalLine:
    try:
        return classify(model, record).plain()
    except RecordError as error:
        return {"refused": str(error)}
