"""Inputs for an exported monitor's self-test, with Python's results."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshm.model.monitor_inputs import as_table
from pyshm.model.monitor_model import Assessment, MonitorModel
from pyshm.model.monitor_sections import Method, ModeSet
from pyshm.record import Floats, as_batch

_SOFTENING = np.array([0, 0.0001, 0.002, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14])
_DAILY_SOFTENING = np.array([0, 0.0001, 0.0002, 0.03, 0.031, 0.032, 0.033, 0.034, 0.035])
_NOISE = 0.003  # of a mode's amplitude
_FALL = 2.5  # time constants of the lowest mode, in a made decay
_MOST_PERIODS = 40


@dataclass(frozen=True)
class MonitorCase:
    samples: NDArray[np.float32] | None  # (channels, count); None where the case starts from the frequencies
    frequencies: Floats
    temperature: float
    day: float  # since 1970, or NaN
    status: str
    judged: bool
    flagged: bool
    alarm: bool
    score: float
    evidence: float


def monitor_cases(model: MonitorModel, inputs: Any = None) -> list[MonitorCase]:
    """Records check the measurement. Then the first mode falls, row by row, and again day by day."""
    limits = model.describe()["temperature_range"]
    temperature = np.mean(limits) if limits else np.nan
    rows, cases, state = _softened(model, _SOFTENING), [], None
    if model.sensor and model.tracker:
        records = [_made_record(model.tracker.modes)] if inputs is None else as_batch(inputs)
        measured = model.judge(model.measure(records))
        cases = _judged_cases(measured, [model.sensor.admit(record) for record in records])
        state = measured.state
    elif inputs is not None:
        rows = np.vstack([as_table(inputs).frequencies, rows])
    temperatures = np.resize([np.nan, temperature], len(rows))
    cases += _judged_cases(model.judge(as_table(rows), temperatures, state), temperatures=temperatures)

    # These start from a fresh state.
    days = np.floor(model.notes.last_day or 0) + 1.5 + np.arange(len(_DAILY_SOFTENING))
    times = [datetime(1970, 1, 1) + timedelta(day) for day in days]
    temperatures = np.full(len(days), temperature)
    dated = model.judge(as_table(_softened(model, _DAILY_SOFTENING)), temperatures, times=times)
    return cases + _judged_cases(dated, temperatures=temperatures, days=days)


def _softened(model: MonitorModel, shares: Floats) -> Floats:
    return model.frequencies * (1 - np.outer(shares, np.arange(len(model.frequencies)) == 0))


def _judged_cases(
    found: Assessment,
    records: list[NDArray[np.float32]] | None = None,
    temperatures: Floats | None = None,
    days: Floats | None = None,
) -> list[MonitorCase]:
    return [
        MonitorCase(
            records[at] if records else None,
            found.frequencies[at],
            np.nan if temperatures is None else temperatures[at],
            np.nan if days is None else days[at],
            found.status[at],
            found.judged[at],
            found.flagged[at],
            found.alarm[at],
            found.score[at],
            found.evidence[at],
        )
        for at in range(len(found.reasons))
    ]


def _made_record(modes: ModeSet) -> NDArray[np.float32]:
    """The model's own modes, ringing: steadily for a model that reads peaks, and otherwise dying away."""
    lead = 0
    if modes.method == Method.AMBIENT_PEAKS:
        count, rates = modes.shortest, np.zeros_like(modes.damping)
    elif modes.method == Method.AMBIENT_CURVES:  # from where its window has opened
        count, rates, lead = 3 * modes.shortest, 2 * np.pi * modes.damping * modes.frequencies, modes.shortest
    else:
        slowest = 2 * np.pi * modes.damping[0] * modes.frequencies[0]
        falling = min(_FALL / slowest, _MOST_PERIODS / modes.frequencies[0])
        count = int(falling) + modes.shortest
        rates = np.maximum(2 * np.pi * modes.damping * modes.frequencies, _FALL / falling)
    rng, time = np.random.default_rng(0), np.maximum(np.arange(count) - lead, 0)[:, np.newaxis]
    motion = np.exp(-rates * time) * np.sin(2 * np.pi * modes.frequencies * time)
    record = (motion @ modes.shapes).T
    return (record + _NOISE * rng.standard_normal(record.shape)).astype(np.float32)
