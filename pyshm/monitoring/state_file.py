"""The evidence that a monitor carries from run to run, and a log of the records behind it.

The file is an SQLite database. Each change is one transaction, so a power cut leaves the old state or the
new, and a logger and the command line can share it. It needs NumPy alone.
"""

import math
import os
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from pyshm._native.monitor import MAX_MODES, STATE_BYTES
from pyshm.dataset.identity import digest
from pyshm.dataset.period import Period
from pyshm.dataset.table import Entry
from pyshm.errors import RecordError
from pyshm.files import FilePath
from pyshm.model.monitor_model import Assessment, MonitorModel, MonitorState
from pyshm.monitoring.answers import Answer, judge_with_answers
from pyshm.monitoring.intake import (
    MeasuredEntry,
    conditions_of,
    judge_entries,
    measure_record,
    record_entry,
    unmeasured,
)
from pyshm.monitoring.repeats import Extent
from pyshm.readers.dates import DAY, posix
from pyshm.record import Floats, Record
from pyshm.results import MOST_URGENT_FIRST, Brief, Measurements, Status

VERSION = 4
HISTORY = 2000  # readings that a verdict, a page or an upgrade looks back on

_APPLICATION_ID = int.from_bytes(b"SHMs", "big")
_WAIT_SECONDS = 30  # for another process to finish its change
_SAME_WINDOW = 2e-4  # share within which its frequencies agree, when its text file is evened out anew
_NUMBERS = ("p_value", "evidence", "smallest_change", "even_change")
_FLAGS = ("judged", "flagged", "alarm", "unwatched")
_ARRAYS = ("frequencies", "uncertainty", "corrected", "shapes", "damping")
_VERDICT = ("reason", "status", "status_reason", "fault", *_NUMBERS, *_FLAGS, *_ARRAYS)
_COLUMNS = ("name", "time", "recorded", "temperature", "conditions", "measured", *_VERDICT)
_ADDED = {  # to the readings, by version
    2: ("status", "status_reason", "fault", "smallest_change", "damping", "recorded"),
    3: ("even_change", "conditions"),
    4: ("measured",),
}
_SCHEMA = {  # what each version adds besides
    1: (
        f"PRAGMA application_id = {_APPLICATION_ID}",
        "CREATE TABLE watch (model BLOB, state BLOB, reset_after INTEGER)",
        "CREATE TABLE readings (number INTEGER PRIMARY KEY, key BLOB UNIQUE, "
        f"{', '.join(name for name in _COLUMNS if name not in sum(_ADDED.values(), ()))})",
        "CREATE TABLE files (stamp BLOB PRIMARY KEY) WITHOUT ROWID",
    ),
    2: ("CREATE TABLE former (model BLOB, state BLOB, last_reading INTEGER)",),
    3: (
        "DROP TABLE IF EXISTS aliases",  # how records began, which is not enough to know them by
        "ALTER TABLE watch ADD COLUMN reset_state BLOB",
        "CREATE TABLE extents (head, size, digest, seconds, PRIMARY KEY (head, digest)) WITHOUT ROWID",
        "CREATE TABLE answers (day_end REAL, action TEXT)",
    ),
    4: (  # earlier versions told a measured record only by the words that they gave it
        "UPDATE readings SET measured = "
        "reason = '' OR reason LIKE 'the weather is%' OR reason LIKE 'the frequencies repeat%'",
    ),
}
_LAST = "IFNULL((SELECT MAX(number) FROM readings), 0)"
_FIRST_LACKS_DAMPING = "SELECT 1 FROM readings WHERE number = 1 AND damping IS NULL"
_FILL_IN = """UPDATE readings SET
    recorded = COALESCE(recorded, strftime('%s', time) + 0.0, ?), damping = substr(?, 1, length(frequencies)),
    status = IFNULL(status, CASE WHEN alarm THEN 'changed' ELSE 'inconclusive' END),
    status_reason = IFNULL(status_reason, ''), fault = ''
    WHERE damping IS NULL"""
_SINCE_RESET = "number > (SELECT reset_after FROM watch)"
_STATES_ALARM = "SELECT substr(state, 9, 1) != x'00' FROM watch"
_LAST_ALARM = f"SELECT alarm FROM readings WHERE {_SINCE_RESET} ORDER BY number DESC LIMIT 1"


@dataclass(frozen=True, eq=False)
class Reading(Brief):
    """One record's measurements and verdict, named as in `Assessment`. Unknown numbers are NaN."""

    name: str
    time: datetime | None
    reason: str
    temperature: float
    p_value: float
    evidence: float
    judged: bool
    flagged: bool
    alarm: bool
    unwatched: bool
    frequencies: Floats
    uncertainty: Floats
    corrected: Floats
    shapes: Floats
    damping: Floats
    status: Status
    status_reason: str
    fault: str
    smallest_change: float
    even_change: float
    recorded: float  # POSIX seconds: its own time, or else its file's, or else when it was judged
    conditions: Floats  # in the order of the model's
    measured: bool  # its modes can be trusted, even if it was not judged

    @property
    def moment(self) -> datetime:
        return self.time or datetime.fromtimestamp(self.recorded).astimezone()


def default_state_path(model_path: FilePath) -> Path:
    return Path(f"{model_path}.state")


def holds_alarm(path: FilePath) -> bool:
    """Whether the state or its last reading says so, whatever the model, and whatever else is damaged."""
    for query in (_STATES_ALARM, _LAST_ALARM) if Path(path).is_file() else ():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path, _WAIT_SECONDS)) as database:
            if database.execute(query).fetchone() == (1,):
                return True
    return False


class StateFile:
    """Opens or creates the state of `model`. Close it, or use it in a `with` block.

    `reset=True` clears the evidence and the alarm; records that were counted stay counted. On another
    model's file it starts afresh, and that model's readings and state stay in the file. The state of a
    model that this one extends goes on, with its alarm.
    """

    def __init__(self, path: FilePath, model: MonitorModel, reset: bool = False) -> None:
        self.path, self.model = Path(path), model
        self._model_key = digest(model.file.bytes)
        with self._explained():
            self._database = sqlite3.connect(self.path.absolute(), _WAIT_SECONDS, isolation_level=None)
        try:
            with self._explained():
                self._database.execute("PRAGMA synchronous = EXTRA")
            with self._transaction():
                self._create_or_check()
                if self._stored_model().hex() in model.notes.extends:
                    self._adopt()
                if reset:
                    self._reset()
                self._state()  # raises if it is another model's
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "StateFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def add_record(
        self, record: Record, name: str, time: datetime | None = None, temperature: float | None = None
    ) -> Reading:
        """A record that does not suit the model is an abstention. A repeat gets its old verdict."""
        try:
            measured = measure_record(self.model, record)
        except RecordError as error:
            measured = unmeasured(self.model, str(error))
        degrees = math.nan if temperature is None else float(temperature)
        entry = record_entry(Entry(name, record, time=time, temperature=degrees).settled(record), measured)
        added = self.add([entry])
        return added[0] if added else self._readings("WHERE number = ?", self._counted_as(entry))[0]

    def add_fault(self, name: str, reason: str, time: datetime | None = None) -> Reading:
        """A triggered event that gave no record, as from a dead sensor. Each one counts."""
        measured = unmeasured(self.model, reason)
        return self.add([MeasuredEntry(name, time=time, measured=measured, key=os.urandom(16))])[0]

    def add(
        self, entries: Sequence[MeasuredEntry], stamps: Iterable[bytes] = (), extents: Iterable[Extent] = ()
    ) -> list[Reading]:
        """Judge, in order, the entries that are new, and store all of them or none, with their files."""
        with self._transaction():
            run, each = self._database.execute, self._database.executemany
            each("INSERT OR IGNORE INTO files VALUES (?)", [(stamp,) for stamp in stamps if stamp])
            each("INSERT OR REPLACE INTO extents VALUES (?, ?, ?, ?)", extents)
            firsts = {entry.key: entry for entry in reversed(entries)}
            new = [x for x in entries if firsts[x.key] is x and self._counted_as(x) is None]
            if not new:
                return []
            verdicts, state = self._judge(new, self._state(), run(f"SELECT {_LAST}").fetchone()[0])
            rows = [(*known, *verdict) for known, verdict in zip(self._known(new), verdicts, strict=True)]
            insert = f"INSERT INTO readings (key, {', '.join(_COLUMNS)}) VALUES (?{', ?' * len(_COLUMNS)})"
            each(insert, [(entry.key, *row) for entry, row in zip(new, rows, strict=True)])
            run("UPDATE watch SET state = ?", [state.to_bytes()])
        return [_reading(row, len(self.model.frequencies)) for row in rows]

    def _known(self, entries: Sequence[MeasuredEntry]) -> Iterator[tuple[Any, ...]]:
        columns = list(conditions_of(entries, self.model.notes.conditions).values())
        for entry, values in zip(entries, np.array(columns, "<f4").reshape(-1, len(entries)).T, strict=True):
            time = entry.time and entry.time.isoformat()
            occasion = time, entry.recorded, float(entry.temperature), values.tobytes()
            yield _text(entry.name), *occasion, not entry.measured.reasons[0]

    def _judge(
        self, entries: Sequence[MeasuredEntry], state: MonitorState, after: int
    ) -> tuple[list[tuple[Any, ...]], MonitorState]:
        """Each one's verdict, and the state. They follow the reading whose number is `after`."""
        due, verdicts = self.answers(), list[tuple[Any, ...]]()
        if not entries:
            return verdicts, state
        if due:  # an event from before the baseline's end is part of the baseline
            query, learnt = "SELECT MAX(recorded) FROM readings WHERE number <= ?", self.model.notes.last_day
            known = self._database.execute(query, [after]).fetchone()[0], learnt and learnt * DAY
            reached = max(filter(None, known), default=entries[0].recorded)
            due = [answer for answer in due if answer.end > reached]
        for result in judge_with_answers(self.model, entries, state, due):
            verdicts += _verdicts(result)
            state = result.state
        return verdicts, state

    def answers(self) -> list[Answer]:
        with self._explained():
            return sorted(Answer(*row) for row in self._database.execute("SELECT * FROM answers"))

    def set_answers(self, answers: Iterable[Answer]) -> None:
        """The owner's events, in place of those stored. What followed one that differs is judged again."""
        with self._transaction():
            given = set(answers)
            if not (differing := sorted(set(self.answers()) ^ given)):
                return
            self._database.execute("DELETE FROM answers")
            self._database.executemany("INSERT INTO answers VALUES (?, ?)", given)
            readings = self.history(-1)
            reached = list(accumulate((reading.recorded for reading in readings), max))
            for answer in differing:
                kept = bisect_left(reached, answer.end)
                learnt = answer.end <= (self.model.notes.last_day or -math.inf) * DAY
                if kept < len(readings) and not learnt and answer.acts(kept > 0 and readings[kept - 1].alarm):
                    self._judge_again(readings, kept)
                    return

    def _judge_again(self, readings: Sequence[Reading], kept: int) -> None:
        """All since the last reset. The first `kept` keep their verdicts, and any alarm that they end on."""
        run = self._database.execute
        start, after = run("SELECT reset_state, reset_after FROM watch").fetchone()
        entries = [self._entry(reading) for reading in readings]
        _, state = self._judge(entries[:kept], MonitorState.from_bytes(start or bytes(STATE_BYTES)), after)
        state = state.with_alarm(kept > 0 and readings[kept - 1].alarm)
        verdicts, state = self._judge(entries[kept:], state, after + kept)
        self._database.executemany(
            f"UPDATE readings SET {' = ?, '.join(_VERDICT)} = ? WHERE number = ?",
            [(*verdict, number) for number, verdict in enumerate(verdicts, after + kept + 1)],
        )
        run("UPDATE watch SET state = ?", [state.to_bytes()])

    def _entry(self, reading: Reading) -> MeasuredEntry:
        reason = "" if reading.measured else reading.reason
        rest: dict[str, Any] = {"damping": reading.damping[np.newaxis], "faults": (reading.fault,)}
        return MeasuredEntry(
            reading.name,
            time=reading.time,
            temperature=reading.temperature,
            conditions=dict(zip(self.model.notes.conditions, reading.conditions.tolist(), strict=False)),
            measured=replace(measurements_of([reading]), reasons=(reason,), **rest),
            written=reading.recorded,
        )

    def _counted_as(self, entry: MeasuredEntry) -> int | None:
        """The number of its reading. One whose rate was not stored is freed by a reset, unless judged."""
        with self._explained():
            query = f"SELECT number FROM readings WHERE key = ? OR key = ? AND (judged OR {_SINCE_RESET})"
            found = self._database.execute(query, [entry.key, entry.content]).fetchone()
            if found or not entry.former_key:
                return found and int(found[0])
            # That key stood for the file's first lines alone, which other files may share.
            query = "SELECT number, frequencies FROM readings WHERE key = ?"
            for number, stored in self._database.execute(query, [entry.former_key]):
                hertz = np.frombuffer(stored, "<f4"), entry.measured.frequencies[0]
                if np.allclose(*hertz, rtol=_SAME_WINDOW, equal_nan=True):
                    return int(number)
        return None

    def has_file(self, stamp: bytes) -> bool:
        with self._explained():
            return bool(self._database.execute("SELECT 1 FROM files WHERE stamp = ?", [stamp]).fetchone())

    def extents(self, heads: Sequence[bytes]) -> list[Extent]:
        with self._explained():
            query = f"SELECT * FROM extents WHERE head IN ({', '.join('?' * len(heads))})"
            return [Extent(*row) for row in self._database.execute(query, heads)]

    def undated_rows(self) -> Floats:
        """The frequencies of all of this model's readings that have no time, in order."""
        with self._explained():
            query = "SELECT frequencies FROM readings WHERE time IS NULL AND key IS NOT NULL ORDER BY number"
            stored = b"".join(row for (row,) in self._database.execute(query))
        return np.frombuffer(stored, "<f4").reshape(-1, len(self.model.frequencies))

    def history(self, most: int = HISTORY, period: Period | None = None) -> list[Reading]:
        """The latest readings since the last reset, oldest first; or those that stood at a period's end."""
        if period and (later := self._first_after(period)):
            chosen = f"number < {later} AND ({_SINCE_RESET} OR {later} <= (SELECT reset_after FROM watch))"
            return self._readings(f"WHERE key NOT NULL AND {chosen} ORDER BY number DESC LIMIT ?", most)[::-1]
        alarm = self.alarm  # first, since a logger may be adding readings
        readings = self._readings(f"WHERE {_SINCE_RESET} ORDER BY number DESC LIMIT ?", most)[::-1]
        if alarm and readings and not readings[-1].alarm:  # the log is damaged
            readings[-1] = replace(readings[-1], alarm=True, status="changed", status_reason="")
        return readings

    @property
    def alarm(self) -> bool:
        with self._explained():
            return bool(self._database.execute(_STATES_ALARM).fetchone()[0])

    def _first_after(self, period: Period) -> int | None:
        query = "SELECT number, time, recorded FROM readings WHERE key NOT NULL AND recorded > ? ORDER BY 1"
        with self._explained():
            rows = self._database.execute(query, [posix(period.stop or datetime.max) - DAY])
            for number, time, recorded in rows:
                if period.ends_by(datetime.fromisoformat(time) if time else datetime.fromtimestamp(recorded)):
                    return int(number)
        return None

    def _readings(self, condition: str, value: object) -> list[Reading]:
        with self._explained():
            query = f"SELECT {', '.join(_COLUMNS)} FROM readings {condition}"
            rows = self._database.execute(query, [value]).fetchall()
            try:
                return [_reading(row, len(self.model.frequencies)) for row in rows]
            except (ValueError, TypeError) as error:
                raise sqlite3.DatabaseError from error

    def _create_or_check(self) -> None:
        run = self._database.execute
        if not run("SELECT 1 FROM sqlite_master").fetchone():
            for statement in _SCHEMA[1]:
                run(statement)
            run("INSERT INTO watch VALUES (?, ?, 0)", [self._model_key, MonitorState().to_bytes()])
        if run("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise ValueError(f"{self.path} is not a pyshm state file; choose another path for the state")
        version = max(run("PRAGMA user_version").fetchone()[0], 1)
        if version > VERSION:
            raise ValueError(f"{self.path} was written by a newer pyshm; upgrade to read it")
        for later in range(version + 1, VERSION + 1):
            columns = (f"ALTER TABLE readings ADD COLUMN {name}" for name in _ADDED[later])
            for statement in (*columns, *_SCHEMA[later], f"PRAGMA user_version = {later}"):
                run(statement)
        # Version 1's readings have no damping, even in a file to which 0.2.0 added the later columns.
        if run(_FIRST_LACKS_DAMPING).fetchone():
            self._upgrade(version)

    def _upgrade(self, version: int) -> None:
        """Version 1 stored no status, but all that it takes to find one. An alarm stays on."""
        run, last_written = self._database.execute, self.path.stat().st_mtime
        run(_FILL_IN, [last_written, np.full(MAX_MODES, np.nan, "<f4").tobytes()])
        readings = self.history() if version == 1 and self._stored_model() == self._model_key else []
        if not readings:
            return
        result = judge_entries(self.model, [self._entry(reading) for reading in readings], dated=False)
        numbers = run(f"SELECT number FROM readings WHERE {_SINCE_RESET} ORDER BY number").fetchall()
        for row, ((number,), reading) in enumerate(zip(numbers[-HISTORY:], readings, strict=True)):
            status = (
                ("changed", "") if reading.alarm else (str(result.status[row]), result.status_reasons[row])
            )
            run(
                "UPDATE readings SET status = ?, status_reason = ?, smallest_change = ? WHERE number = ?",
                [*status, float(result.smallest_change[row]), number],
            )
        if not self._state().alarm:
            run("UPDATE watch SET state = ?", [result.state.to_bytes()])

    def _stored_model(self) -> bytes:
        found = self._database.execute("SELECT model FROM watch").fetchone()
        if not (found and isinstance(found[0], bytes)):
            raise sqlite3.DatabaseError
        return found[0]

    def _adopt(self) -> None:
        """Takes over from a model that this one extends, whose modes are the same."""
        run, readings = self._database.execute, self.history(-1)
        run(f"INSERT INTO former SELECT model, state, {_LAST} FROM watch")
        run("UPDATE watch SET model = ?, reset_state = NULL", [self._model_key])
        run("UPDATE readings SET conditions = NULL")  # this model may weigh others
        self._judge_again([replace(reading, conditions=np.empty(0)) for reading in readings], len(readings))

    def _reset(self) -> None:
        """The levels that the owner's events have set stay."""
        run, fresh = self._database.execute, MonitorState()
        if self._stored_model() != self._model_key:
            run(f"INSERT INTO former SELECT model, state, {_LAST} FROM watch")
            run("UPDATE readings SET key = NULL")  # so that the new model judges the same records anew
            run("DELETE FROM extents")
            run("DELETE FROM files")
        elif self.answers():
            with suppress(ValueError):
                fresh = self.model.relearn(self._state(), 0)
        update = f"UPDATE watch SET model = ?1, state = ?2, reset_state = ?2, reset_after = {_LAST}"
        run(update, [self._model_key, fresh.to_bytes()])

    def _state(self) -> MonitorState:
        """An alarm in either the state or its last reading stands."""
        if self._stored_model() != self._model_key:
            raise ValueError(
                f"{self.path} holds the evidence of another model; "
                "choose another state file, or start afresh with pyshm monitor --reset, which keeps the log"
            )
        query = f"SELECT CAST(state AS BLOB), ({_LAST_ALARM}) FROM watch"
        state, alarm = self._database.execute(query).fetchone()
        return MonitorState.from_bytes(state or b"").with_alarm(bool(alarm))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"cannot keep the state in {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"{self.path} is damaged or is not a pyshm state file; move it away to start afresh"
            ) from error


def measurements_of(readings: Sequence[Reading]) -> Measurements:
    return Measurements(
        np.array([reading.frequencies for reading in readings]),
        np.array([reading.uncertainty for reading in readings]),
        np.array([reading.shapes for reading in readings]),
        tuple(reading.reason for reading in readings),
    )


def _verdicts(result: Assessment) -> Iterator[tuple[Any, ...]]:
    return zip(
        map(_text, result.reasons),
        result.status.tolist(),
        result.status_reasons,
        map(_text, result.faults),
        *(getattr(result, name).tolist() for name in _NUMBERS + _FLAGS),
        *([row.tobytes() for row in getattr(result, name).astype("<f4")] for name in _ARRAYS),
        strict=True,
    )


def _text(words: str) -> str:
    return words.encode(errors="backslashreplace").decode()  # a file's name may not be UTF-8


def _reading(row: Sequence[Any], modes: int) -> Reading:
    fields = dict(zip(_COLUMNS, row, strict=True))
    if fields["status"] not in MOST_URGENT_FIRST:
        raise ValueError("no status")
    fields["time"] = fields["time"] and datetime.fromisoformat(fields["time"])
    for name in ("temperature", "recorded", *_NUMBERS):  # SQLite stores NaN as NULL
        fields[name] = math.nan if fields[name] is None else float(fields[name])
    fields |= {name: bool(fields[name]) for name in (*_FLAGS, "measured")}
    fields |= {name: np.frombuffer(fields[name] or b"", "<f4") for name in (*_ARRAYS, "conditions")}
    fields["shapes"] = fields["shapes"].reshape(modes, -1)
    if fields["alarm"] or fields["status"] == "changed":
        fields |= {"alarm": True, "status": "changed"}
    return Reading(**fields)
