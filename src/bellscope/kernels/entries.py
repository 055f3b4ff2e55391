"""Entries tr(A·U·B·U†) / 2^n of a dense unitary."""

import numpy as np

from bellscope.arrays import Complexes, Floats, Ints
from bellscope.kernels.jit import uncounted
from bellscope.kernels.simd import popcount


@uncounted
def unitary_entries(unitary: Complexes, strings: Ints, values: Floats) -> None:
    """For rows (input x, input z, output x, output z), whose bits are those of an index."""
    size = len(unitary)
    for row in range(len(strings)):
        bx, bz, ax, az = strings[row, 0], strings[row, 1], strings[row, 2], strings[row, 3]
        total = 0j
        for i in range(size):
            left, right, part = unitary[i ^ ax], unitary[i], 0j
            for j in range(size):
                product = left[j] * right[j ^ bx].conjugate()
                part += -product if popcount(np.uint64(j & bz)) & 1 else product
            total += -part if popcount(np.uint64((i ^ ax) & az)) & 1 else part
        ys = popcount(np.uint64(ax & az)) - popcount(np.uint64(bx & bz))
        turned = -total.imag if ys & 1 else total.real
        values[row] = (-turned if ys & 2 else turned) / size
