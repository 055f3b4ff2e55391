"""Count the shots in which a product of planes is odd, for many products at once.

`planes[k, letter - 1]` is what qubit k contributes for that letter; letter 0 contributes nothing.
Where strings are many and heavy, every product over a few neighbouring qubits is tabulated once
for each tile of shots, so that a string takes one look-up for each such group.
"""

import numpy as np

from bellscope.arrays import Array, Bytes, Ints, Words
from bellscope.kernels.jit import aligned_zeros, compiled_unless_small
from bellscope.kernels.simd import TILE, xor_popcount

_TABLE_BYTES = 1 << 19
"""A table has to stay in a core's second-level cache, taken by hand as 512 kB."""


class Parities:
    """Strings made ready for counting, on any number of batches of shots."""

    def __init__(self, codes: Bytes) -> None:
        self._span = _best_span(codes)
        self._starts, self._offsets = _look_ups(np.require(codes, np.uint8, ["C", "W"]), self._span)

    def count_odd(self, planes: Words) -> Ints:
        size = -(-len(planes) // self._span) * 4**self._span * TILE
        table = aligned_zeros(size, np.uint64)
        odd = np.zeros(len(self._starts) - 1, np.int64)
        _count(np.ascontiguousarray(planes), self._span, table, self._starts, self._offsets, odd)
        return odd


def _best_span(codes: Bytes) -> int:
    strings, qubits = codes.shape
    blank = 1 - np.count_nonzero(codes) / max(codes.size, 1)

    def cost(span: int) -> float:
        groups = -(-qubits // span)
        spills = groups * 4**span * TILE * 8 > _TABLE_BYTES
        return float(groups * (2 * 4**span + strings * (1 - blank**span)) * (2 if spills else 1))

    return min(range(1, 6), key=cost)


@compiled_unless_small(lambda codes, _: codes.size)
def _look_ups(codes: Bytes, span: int) -> tuple[Ints, Array]:
    strings, qubits = codes.shape
    starts = np.zeros(strings + 1, np.int64)
    offsets = np.empty(strings * ((qubits + span - 1) // span), np.uint32)
    used = 0
    for string in range(strings):
        for first in range(0, qubits, span):
            entry = 0
            for k in range(first, min(first + span, qubits)):
                entry |= int(codes[string, k]) << (2 * (k - first))
            if entry:
                offsets[used] = ((first // span << 2 * span) + entry) * TILE
                used += 1
        starts[string + 1] = used
    return starts, offsets[:used].copy()


def _counting_steps(planes: Words, _span: int, table: Words, starts: Ints, *_: Array) -> int:
    return int(planes.shape[2] // TILE * (len(table) + 30 * len(starts)))


@compiled_unless_small(_counting_steps)
def _count(planes: Words, span: int, table: Words, starts: Ints, offsets: Array, odd: Ints) -> None:
    for word in range(0, planes.shape[2], TILE):
        for k in range(len(planes)):
            group = table[(k // span << 2 * span) * TILE :]
            known = TILE << 2 * (k % span)
            for letter in range(1, 4):
                plane = planes[k, letter - 1, word:]
                for entry in range(0, known, TILE):
                    source, target = group[entry:], group[letter * known + entry :]
                    for j in range(TILE):
                        target[j] = source[j] ^ plane[j]
        for string in range(len(odd)):
            odd[string] += xor_popcount(table, offsets, starts[string], starts[string + 1])
