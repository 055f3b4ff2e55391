"""How kernels are compiled, and when that can wait."""

from collections.abc import Callable
from functools import cache, update_wrapper
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import is_jitted

from bellscope.arrays import Array
from bellscope.kernels.simd import IN_PYTHON

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_INTERPRETED_STEPS = 400_000
"""For each kernel in one process. Chosen by hand: they take a fraction of its time to compile."""
_kernels: list[Any] = []


def compiled(function: Kernel) -> Kernel:
    """Compile on first use, keep the result on disk if possible, and run without the GIL."""
    return _compiled(function)


def uncounted(function: Kernel) -> Kernel:
    """The same for an inner loop that allocates no array. It counts no references to those that it
    is handed, which would take most of its time."""
    return _compiled(function, _nrt=False)


def compiled_unless_small(steps: Callable[..., int]) -> Callable[[Kernel], Kernel]:
    """Like `compiled`, but Python runs the same source while the jobs are small.

    `steps` takes the kernel's arguments, and roughly counts the passes of its inner loops. Both
    ways must give the same bits. So widen small integers before they can overflow, as only numba
    does that by itself, and multiply floats one at a time.
    """

    def decorate(function: Kernel) -> Kernel:
        return cast(Kernel, _Deferred(_compiled(function), steps))

    return decorate


class _Deferred:
    def __init__(self, kernel: Any, steps: Callable[..., int]) -> None:
        update_wrapper(self, kernel.py_func)
        self.compiled, self.py_func = kernel, kernel.py_func
        self._steps, self._left = steps, _INTERPRETED_STEPS

    @property
    def _numba_type_(self) -> Any:
        """What other kernels see when they call this one."""
        return numba.typeof(self.compiled)

    def __call__(self, *arguments: Any) -> Any:
        if self._left >= 0:
            # Once one kernel has come from the disk, others load in milliseconds.
            is_warm = any(kernel.stats.cache_hits for kernel in _kernels)
            self._left = -1 if is_warm else self._left - self._steps(*arguments)
        return self.compiled(*arguments) if self._left < 0 else self.interpreted(*arguments)

    def interpreted(self, *arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return _in_python(self.py_func)(*arguments)


@cache
def _in_python(function: FunctionType) -> FunctionType:
    """A kernel's source, with all that it calls run by Python too."""
    names = dict(function.__globals__)
    for name in names.keys() & function.__code__.co_names:
        if is_jitted(called := names[name]) or isinstance(called, _Deferred):
            names[name] = _in_python(called.py_func)
        elif callable(called):
            names[name] = IN_PYTHON.get(called, called)
    return FunctionType(function.__code__, names)


def _compiled(function: Kernel, **more: bool) -> Kernel:
    # No kernel is called through a C pointer, and the wrapper for that takes time to compile.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **more}
    try:
        kernel = numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # numba can write neither beside the source nor in the user's cache folder. Each process
        # then compiles afresh, since a cache in a shared folder would run other users' code.
        kernel = numba.njit(**options)(function)
    _kernels.append(kernel)
    return cast(Kernel, kernel)


def aligned_zeros(size: int, kind: type[np.integer[Any]]) -> Array:
    """Zeros that begin on a cache line: a vector that straddles two takes twice as long to load."""
    room = np.zeros(size + 64, kind)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]
