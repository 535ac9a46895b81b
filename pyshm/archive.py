"""The same work on many files: in order, past failures, and on all cores or a cluster where that pays."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from pyshm.errors import require

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Starting workers takes about half a second, so shorter jobs stay in this process.
WORTH_WORKERS_SECONDS = 2.0
TRIAL_SECONDS = 0.1
IMPORT_SECONDS = 0.5  # this much of the first item's time may be imports

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Failure:
    item: Any
    message: str


def describe(error: Exception) -> str:
    """An error as one line."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split())


def map_files(
    work: Callable[[Item], Outcome],
    items: Sequence[Item],
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: str | None = None,
) -> Iterator[Outcome | Failure]:
    """Yield `work(item)`, or a Failure where it refuses the item.

    `work` must be picklable. `jobs=None` takes all cores once the job proves long, and -1 at once.
    `scheduler` is the address of a Dask cluster whose workers see the same paths. `progress` labels a
    bar on a terminal.
    """
    if jobs == 0:
        raise ValueError("jobs must be 1 or more; leave it out to use all cores")
    attempt = partial(_attempt, work)
    if scheduler and items:
        outcomes = _on_cluster(attempt, items, scheduler)
    elif jobs == 1 or len(items) < 2:
        outcomes = map(attempt, items)
    else:
        outcomes = _on_cores(attempt, items, jobs) if jobs else _where_it_pays(attempt, items)
    if progress and len(items) > 1 and sys.stderr.isatty():
        from tqdm import tqdm

        return iter(tqdm(outcomes, progress, len(items), leave=False, delay=0.5, unit="file"))
    return outcomes


def _attempt(work: Callable[[Item], Outcome], item: Item) -> Outcome | Failure:
    try:
        return work(item)
    except (ValueError, OSError, ImportError) as error:
        return Failure(item, describe(error))


def _where_it_pays(attempt: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    spent = 0.0
    for done, item in enumerate(items):
        left = len(items) - done
        if left > 1 and spent > TRIAL_SECONDS and spent / done * left > WORTH_WORKERS_SECONDS:
            yield from _on_cores(attempt, items[done:], -1)
            return
        start = time.perf_counter()
        outcome = attempt(item)
        spent += max(time.perf_counter() - start - (0 if done else IMPORT_SECONDS), 0)
        yield outcome


def _on_cores(work: Callable[[Any], Any], items: Sequence[Any], jobs: int) -> Iterator[Any]:
    from concurrent.futures import BrokenExecutor

    from joblib import Parallel, effective_n_jobs  # here, or it would slow every start

    # Without `max_nbytes`, joblib sets up no shared memory, which small items have no use for.
    workers = Parallel(min(effective_n_jobs(jobs), len(items)), return_as="generator", max_nbytes=None)
    try:
        yield from workers(_calls(work, items))
    except BrokenExecutor as error:
        raise OSError("a worker process died, most likely for lack of memory; try fewer --jobs") from error


def _on_cluster(work: Callable[[Any], Any], items: Sequence[Any], address: str) -> Iterator[Any]:
    from joblib import Parallel, parallel_config

    distributed = require("distributed", "dask")
    with distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        with parallel_config("dask", client=client):
            workers = Parallel(-1, return_as="generator")
        try:
            yield from workers(_calls(work, items))
        except distributed.KilledWorker as error:
            raise OSError(f"the workers of {address} died on this job; see the cluster's log") from error


def _calls(work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`work` may hold a model or a long listing, so each side converts it once, and not for each batch."""
    from joblib import delayed, wrap_non_picklable_objects

    packed, folder = pickle.dumps(wrap_non_picklable_objects(work, keep_wrapper=False)), str(Path.cwd())
    return (delayed(_call)(packed, folder, item) for item in items)


_unpacked = lru_cache(maxsize=2)(pickle.loads)


def _call(packed: bytes, folder: str, item: Any) -> Any:
    with _WORKING_FOLDER.set_to(folder):
        return _unpacked(packed)(item)


class _WorkingFolder:
    """Gives relative paths the caller's meaning. Threads share one folder, so callers take turns."""

    def __init__(self) -> None:
        self._turn = threading.Condition()
        self._threads, self._current, self._own = 0, "", ""

    @contextmanager
    def set_to(self, folder: str) -> Iterator[None]:
        with self._turn:
            self._turn.wait_for(lambda: not self._threads or self._current == folder)
            if not self._threads:
                self._enter(folder)
            self._threads += 1
        try:
            yield
        finally:
            with self._turn:
                self._threads -= 1
                if not self._threads:
                    self._turn.notify_all()
                    with suppress(OSError):  # the folder that a reused worker started in may be gone
                        os.chdir(self._own)

    def _enter(self, folder: str) -> None:
        with suppress(OSError):
            self._own = str(Path.cwd())
        if not Path(folder).is_dir():
            raise OSError(f"a worker cannot see the current folder, {folder}; change to one that all share")
        os.chdir(folder)
        self._current = folder


_WORKING_FOLDER = _WorkingFolder()
