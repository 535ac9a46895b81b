"""The same work on many files: in order, past failures, and on all cores or a cluster where that pays."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pyshm.errors import require

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Starting workers takes about half a second, so shorter jobs stay in this process.
WORTH_WORKERS_SECONDS = 2.0
TRIAL_SECONDS = 0.1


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

    `work` must be picklable. `jobs=None` takes all cores once the job proves long. `scheduler` is the
    address of a Dask cluster whose workers see the same paths. `progress` labels a bar on a terminal.
    """
    attempt = partial(_attempt, work)
    if scheduler:
        outcomes = _on_cluster(attempt, items, scheduler)
    elif jobs is None:
        outcomes = _where_it_pays(attempt, items)
    else:
        outcomes = map(attempt, items) if jobs == 1 else _on_workers(attempt, items, n_jobs=jobs)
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
        if spent > TRIAL_SECONDS and spent / (done - 1) * (len(items) - done) > WORTH_WORKERS_SECONDS:
            yield from _on_workers(attempt, items[done:], n_jobs=-1)
            return
        start = time.perf_counter()
        outcome = attempt(item)
        if done:  # the first item also pays for imports
            spent += time.perf_counter() - start
        yield outcome


def _on_workers(attempt: Callable[[Item], Outcome], items: Sequence[Item], **how: Any) -> Iterator[Outcome]:
    from joblib import Parallel, delayed

    yield from Parallel(return_as="generator", **how)(delayed(attempt)(item) for item in items)


def _on_cluster(attempt: Callable[[Item], Outcome], items: Sequence[Item], address: str) -> Iterator[Outcome]:
    with require("distributed", "dask").Client(address, timeout=10):
        yield from _on_workers(attempt, items, n_jobs=-1, backend="dask")
