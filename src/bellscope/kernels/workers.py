"""Share independent jobs among threads, or among the workers of a user's executor."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_IN_FLIGHT = 128
"""Jobs sent to a user's executor at once. By hand: more keep more workers busy, but take memory."""
_executor: ContextVar[Executor | None] = ContextVar("executor", default=None)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using(executor: Executor | None) -> Iterator[None]:
    """Send the jobs of `as_finished` to this executor. None leaves things as they are."""
    token = _executor.set(executor or _executor.get())
    try:
        yield
    finally:
        _executor.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small matrices. More threads gain nothing, and on a busy machine they stall."""
    with threadpool_limits(1, "blas"):
        yield


def is_local() -> bool:
    return _executor.get() is None


def as_finished(
    work: Callable[[Item], Outcome], items: Iterable[Item]
) -> Generator[tuple[Item, Outcome], None, None]:
    """Each item with its outcome, in any order. Closing this cancels what has not started."""
    executor, queue = _executor.get() or _threads(os.getpid()), iter(items)
    window = 2 * cores() if is_local() else _IN_FLIGHT
    running: dict[Future[Outcome], Item] = {}
    try:
        while True:
            for item in islice(queue, window - len(running)):
                running[executor.submit(work, item)] = item
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()


def on_threads(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Map over `items` on this machine's cores. `work` must not call this again."""
    queue = list(items)
    if len(queue) < 2:
        return [work(item) for item in queue]
    return list(_threads(os.getpid()).map(work, queue))


def in_batches(
    work: Callable[[Item], Outcome], items: list[Item]
) -> Iterator[tuple[Item, Outcome]]:
    """The same a few at a time, for outcomes that together might fill the memory."""
    step = 16 * cores()
    for first in range(0, len(items), step):
        batch = items[first : first + step]
        yield from zip(batch, on_threads(work, batch), strict=True)


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """Threads that stay ready. A forked process has none of its parent's, so it gets its own."""
    return ThreadPoolExecutor(cores())
