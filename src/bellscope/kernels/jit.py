"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from bellscope.arrays import Array

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    return cast(Kernel, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def aligned_zeros(size: int, kind: type[np.integer[Any]]) -> Array:
    """Zeros that begin on a cache line: a vector that straddles two takes twice as long to load."""
    room = np.zeros(size + 64, kind)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]
