"""Runs a function on many items in other processes, through joblib, as if it ran in this one."""

import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config, wrap_non_picklable_objects

from pyshm.errors import require

_CONNECT_SECONDS = 10


def on_cores(work: Callable[[Any], Any], items: Sequence[Any], jobs: int) -> Iterator[Any]:
    # Without `max_nbytes`, joblib sets up no shared memory, which small items have no use for.
    workers = Parallel(min(effective_n_jobs(jobs), len(items)), return_as="generator", max_nbytes=None)
    try:
        yield from workers(_calls(work, items))
    except BrokenExecutor as error:
        raise OSError("a worker process died, most likely for lack of memory; try fewer --jobs") from error


def on_cluster(work: Callable[[Any], Any], items: Sequence[Any], address: str) -> Iterator[Any]:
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
