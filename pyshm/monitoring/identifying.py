"""`pyshm modes`: the modes that files from fixed sensors show, for an engineer to check."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from pyshm.dataset.period import Moment, Period
from pyshm.errors import RecordError
from pyshm.files import LISTING, FilePath
from pyshm.modal.poles import stabilisation
from pyshm.modal.subspace import check_band, modes_and_tones
from pyshm.monitoring.baseline_files import BaselineFiles
from pyshm.monitoring.estimators import Band
from pyshm.readers.listing import read_listing
from pyshm.readers.table import is_table
from pyshm.record import Floats, Record
from pyshm.results import Modes, Tabular
from pyshm.signal.resampling import fault_of


@dataclass(frozen=True, eq=False)
class ModesRun(Tabular):
    modes: Modes
    tones: Floats  # Hz: peaks that look like modes, but have a machine's steady amplitude
    sample: tuple[Record, ...]  # that they come from
    spoiled: int  # records of the sample that a faulty sensor kept out
    band: tuple[float, float]

    def poles(self) -> Floats:
        """Those of the longest record, a row for each: Hz, the model order, and 1 if it is stable."""
        record = max(self.sample, key=lambda record: record.duration)
        return stabilisation(record.data, *np.divide(self.band, record.fs)) * [record.fs, 1, 1]

    def _columns(self) -> Mapping[str, Any]:
        return self.modes._columns()


def find_modes(
    data: FilePath,
    band: Band = None,
    window: float | None = None,
    join: bool = True,
    since: Moment = None,
    until: Moment = None,
    **reading: Any,
) -> ModesRun:
    """From an even sample of a file, folder or listing, read as `learn_baseline` reads it."""
    if is_table(data):
        raise ValueError(f"{data} is a table of frequencies; give records of acceleration")
    if Path(data).name == LISTING or Path(data, LISTING).exists():
        raise ValueError(
            f"{data} holds a vehicle's crossings; pyshm survey finds a bridge's frequency in those"
        )
    files = BaselineFiles(
        read_listing(data), reading, Period.of(since, until), None, window, join, 1, None, 1
    )
    limits = check_band(band, files.fs)
    faults = [next(filter(None, map(fault_of, record.data)), "") for record in files.sample]
    sound = [record for record, fault in zip(files.sample, faults, strict=True) if not fault]
    if not sound:
        raise RecordError(f"every record has a faulty sensor ({faults[0]}); leave it out with --channels")
    channels = mode(record.channels for record in sound)
    sample = tuple(record for record in sound if record.channels == channels)
    modes, tones = modes_and_tones([record.data for record in sample], files.fs, band)
    return ModesRun(modes, np.array(tones), sample, len(files.sample) - len(sample), limits)
