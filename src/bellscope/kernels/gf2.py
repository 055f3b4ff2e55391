"""Linear algebra over GF(2), on rows of 64-bit words."""

import numpy as np

from bellscope.arrays import Ints, Words
from bellscope.kernels.jit import compiled
from bellscope.kernels.simd import lowest_bit, popcount


@compiled
def reduce_rows(rows: Words, words: int) -> Ints:
    """Row-reduce in place, with pivots in the first `words`. Returns each row's pivot, or -1.

    Each row takes its lowest bit that is left, so a row with no pivot depends on earlier ones.
    """
    pivots = np.full(len(rows), -1)
    for row in range(len(rows)):
        source, word = rows[row], 0
        while word < words and not source[word]:
            word += 1
        if word == words:
            continue
        bit = lowest_bit(source[word])
        pivots[row] = 64 * word + bit
        for other in range(len(rows)):
            if other != row and rows[other, word] >> np.uint64(bit) & np.uint64(1):
                target = rows[other]
                for j in range(len(source)):
                    target[j] ^= source[j]
    return pivots


@compiled
def products(rows: Words, basis: Words) -> Words:
    """For each row, a word whose bit j is its product with `basis[j]`."""
    keys = np.zeros(len(rows), np.uint64)
    for row in range(len(rows)):
        for j in range(len(basis)):
            common = np.uint64(0)
            for word in range(rows.shape[1]):
                common ^= rows[row, word] & basis[j, word]
            keys[row] |= np.uint64(popcount(common) & 1) << np.uint64(j)
    return keys


@compiled
def combinations(choices: Words, basis: Words) -> Words:
    """For each word of `choices`, the sum of the rows of `basis` that its bits select."""
    sums = np.zeros((len(choices), basis.shape[1]), np.uint64)
    for row in range(len(choices)):
        for j in range(len(basis)):
            if choices[row] >> np.uint64(j) & np.uint64(1):
                for word in range(basis.shape[1]):
                    sums[row, word] ^= basis[j, word]
    return sums
