"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from bellscope.arrays import Array

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    """Compile on first use, keep the result on disk if possible, and run without the GIL."""
    return _compiled(function)


def uncounted(function: Kernel) -> Kernel:
    """The same for an inner loop that allocates no array. It counts no references to those that it
    is handed, which would take most of its time."""
    return _compiled(function, _nrt=False)


def _compiled(function: Kernel, **more: bool) -> Kernel:
    options = {"nogil": True, "error_model": "numpy", **more}
    try:
        kernel = numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # numba can write neither beside the source nor in the user's cache folder. Each process
        # then compiles afresh, since a cache in a shared folder would run other users' code.
        kernel = numba.njit(**options)(function)
    return cast(Kernel, kernel)


def aligned_zeros(size: int, kind: type[np.integer[Any]]) -> Array:
    """Zeros that begin on a cache line: a vector that straddles two takes twice as long to load."""
    room = np.zeros(size + 64, kind)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]
