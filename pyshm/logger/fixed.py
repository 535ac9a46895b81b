"""The logger on a bridge: save each spell of vibration, and run the monitor on it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pyshm.drives.events import Feed
from pyshm.drives.folder import file_time, iso_time, save_record
from pyshm.logger.config import FixedConfig
from pyshm.logger.journal import Entry, Output
from pyshm.logger.models import load_model
from pyshm.logger.trigger import Trigger
from pyshm.model.monitor import MonitorModel
from pyshm.monitoring.state_file import StateFile, default_state_path
from pyshm.record import Record

log = logging.getLogger(__name__)

LISTING = "records.csv"

_PLAUSIBLE_TEMPERATURES = (-60, 80)  # °C; a DS18B20 that has just been reset reads 85


def log_spells(fixed: FixedConfig, feed: Feed, output: Output) -> Iterator[Entry]:
    with ExitStack() as cleanup:
        state = None
        if fixed.model:
            model = load_model(fixed.model, MonitorModel, feed)
            state = cleanup.enter_context(
                StateFile(output.folder / default_state_path(fixed.model.name), model)
            )
        for time, record, reason in Trigger(fixed, feed.channels, feed.unit).run(feed.events):
            if record is None:
                yield {"time": iso_time(time), "rejected": reason}
                continue
            temperature = _temperature(fixed.thermometer) if fixed.thermometer else None
            row = {"time": iso_time(time), "temperature": temperature}
            stem = file_time(time) if time else f"{record.offset:05.0f}s"
            folder = output.folder / (stem[:8] if time else "undated")
            entry: Entry = row | {"fs": record.fs}
            entry |= output.store(partial(save_record, folder, stem, record, [output.folder / LISTING], row))
            yield entry | (_assessed(state, record, entry["file"] or stem, temperature) if state else {})


def _assessed(state: StateFile, record: Record, name: str, temperature: float | None) -> Entry:
    try:
        reading = state.add_record(record, name, temperature=temperature)
    except OSError as error:
        log.error("a record was not assessed: %s", error)
        return {"refused": f"the monitor's state cannot be saved: {error}"}
    fields = ("judged", "reason", "p_value", "flagged", "alarm", "unwatched")
    return {name: getattr(reading, name) for name in fields}


def _temperature(thermometer: Path) -> float | None:
    """Linux gives thousandths of a degree, in hwmon and 1-Wire files alike."""
    try:
        degrees = int(thermometer.read_text()) / 1000
    except (OSError, ValueError) as error:
        log.warning("thermometer: %s", error)
        return None
    return degrees if _PLAUSIBLE_TEMPERATURES[0] <= degrees <= _PLAUSIBLE_TEMPERATURES[1] else None
