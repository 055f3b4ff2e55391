"""How kernels are compiled, and how their work is shared among cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def compiled(function: Kernel) -> Kernel:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(Kernel, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Map over `items` with one thread for each core. `work` must not call this again."""
    queue = list(items)
    if len(queue) < 2:
        return [work(item) for item in queue]
    return list(thread_pool(os.getpid()).map(work, queue))


@cache
def thread_pool(_process: int) -> ThreadPoolExecutor:
    """Threads that stay ready. A forked process has none of its parent's, so it gets its own."""
    return ThreadPoolExecutor(cores())
