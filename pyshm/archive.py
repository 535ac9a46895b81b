"""The same work on many files: in order, past failures, and on all cores or a cluster where that pays."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Starting workers takes about half a second, so shorter jobs stay in this process.
WORTH_WORKERS_SECONDS = 2.0
TRIAL_SECONDS = 0.1
IMPORT_SECONDS = 0.5  # this much of the first item's time may be imports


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
        from pyshm.workers import on_cluster

        outcomes = on_cluster(attempt, items, scheduler)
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


def _on_cores(attempt: Callable[[Item], Outcome], items: Sequence[Item], jobs: int) -> Iterator[Outcome]:
    from pyshm.workers import on_cores  # joblib would slow every start

    return on_cores(attempt, items, jobs)
