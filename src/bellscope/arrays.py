"""Names for the array types that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]


def parts_of(count: int, size: int) -> list[Ints]:
    """The numbers below `count`, at most `size` at a time."""
    return [np.arange(first, min(first + size, count)) for first in range(0, count, size)]
