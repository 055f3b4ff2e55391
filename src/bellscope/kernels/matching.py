"""Find the bases that measure each string, and count its odd shots in them.

A basis measures a string if they agree wherever the string has a letter. `bases` is always
`planes.letter_planes` of the bases, and every string has at least one letter.
"""

import numpy as np

from bellscope.arrays import Array, Bytes, Ints, Words
from bellscope.kernels.jit import compiled, compiled_unless_small
from bellscope.kernels.simd import lowest_bit, popcount

_ALL = np.uint64(2**64 - 1)
_RUN = 256
"""Words matched at a time. Chosen by hand, so that the working rows stay in first-level cache."""


@compiled
def _match(string: Bytes, bases: Words, found: Words) -> bool:
    """Set a bit of `found` for each basis that measures the string, and say if there is any."""
    found[:] = _ALL
    seen = 0
    for k in range(len(string)):
        if string[k]:
            plane = bases[k, string[k] - 1]
            left = np.uint64(0)
            for j in range(len(found)):
                found[j] &= plane[j]
                left |= found[j]
            if left == 0:
                return False
            seen += 1
    return seen > 0


@compiled_unless_small(lambda codes, bases, _: 3 * codes.size * (bases.shape[2] + 1))
def count_by_shot(codes: Bytes, bases: Words, outcomes: Words) -> tuple[Ints, Ints]:
    """Matching shots and odd ones, where `bases` has one column for each shot."""
    shots, odd = np.zeros(len(codes), np.int64), np.zeros(len(codes), np.int64)
    support = np.empty(codes.shape[1], np.int64)
    found, parity = np.empty(_RUN, np.uint64), np.empty(_RUN, np.uint64)
    for row in range(len(codes)):
        weight = _support(codes[row], support)
        for first in range(0, bases.shape[2] if weight else 0, _RUN):
            size = min(_RUN, bases.shape[2] - first)
            found[:] = _ALL
            parity[:] = 0
            for k in support[1:weight]:
                plane, bits = bases[k, codes[row, k] - 1, first:], outcomes[k, first:]
                for j in range(size):
                    found[j] &= plane[j]
                    parity[j] ^= bits[j]
            # One letter is applied while counting, which saves a pass.
            k = support[0]
            plane, bits = bases[k, codes[row, k] - 1, first:], outcomes[k, first:]
            matching = matching_odd = 0
            for j in range(size):
                matching += popcount(found[j] & plane[j])
                matching_odd += popcount(found[j] & plane[j] & (parity[j] ^ bits[j]))
            shots[row] += matching
            odd[row] += matching_odd
    return shots, odd


@compiled_unless_small(lambda codes, _, edges, bits: codes.size * (8 * len(edges) + bits.shape[1]))
def count_by_basis(codes: Bytes, bases: Words, edges: Ints, outcomes: Words) -> tuple[Ints, Ints]:
    """The same, where basis j has the shots from `edges[j]` up to `edges[j + 1]`."""
    shots, odd = np.zeros(len(codes), np.int64), np.zeros(len(codes), np.int64)
    support = np.empty(codes.shape[1], np.int64)
    found, parity = np.empty(bases.shape[2], np.uint64), np.empty(outcomes.shape[1], np.uint64)
    for row in range(len(codes)):
        if not _match(codes[row], bases, found):
            continue
        weight = _support(codes[row], support)
        for word in range(len(found)):
            while found[word]:
                basis = 64 * word + lowest_bit(found[word])
                found[word] &= found[word] - np.uint64(1)
                start, stop = edges[basis], edges[basis + 1]
                shots[row] += stop - start
                odd[row] += _count_odd(support, weight, outcomes, start, stop, parity)
    return shots, odd


@compiled_unless_small(
    lambda codes, _, __, edges, bits: codes.size * (8 * len(edges) + bits.shape[1])
)
def odd_in_each_basis(
    codes: Bytes, starts: Ints, columns: Array, edges: Ints, outcomes: Words
) -> Ints:
    """The odd shots for each of the matches that `list_matches` gives."""
    odd = np.empty(len(columns), np.int64)
    support, parity = np.empty(codes.shape[1], np.int64), np.empty(outcomes.shape[1], np.uint64)
    for row in range(len(codes)):
        weight = _support(codes[row], support)
        for match in range(starts[row], starts[row + 1]):
            start, stop = edges[columns[match]], edges[columns[match] + 1]
            odd[match] = _count_odd(support, weight, outcomes, start, stop, parity)
    return odd


@compiled
def _count_odd(
    support: Ints, weight: int, outcomes: Words, start: int, stop: int, parity: Words
) -> int:
    size = (stop - 1) // 64 - start // 64 + 1
    parity[:size] = 0
    for k in support[:weight]:
        bits = outcomes[k, start // 64 :]
        for j in range(size):
            parity[j] ^= bits[j]
    parity[0] &= _ALL << np.uint64(start % 64)
    parity[size - 1] &= _ALL >> np.uint64(63 - (stop - 1) % 64)
    odd = 0
    for j in range(size):
        odd += popcount(parity[j])
    return odd


@compiled_unless_small(lambda codes, bases: codes.size + 200 * len(codes) * bases.shape[2])
def list_matches(codes: Bytes, bases: Words) -> tuple[Ints, Array]:
    """The bases that measure each string, as the row pointers and columns of a sparse matrix."""
    starts = np.zeros(len(codes) + 1, np.int64)
    columns = np.empty(1024, np.int32)
    found = np.empty(bases.shape[2], np.uint64)
    used = 0
    for row in range(len(codes)):
        if _match(codes[row], bases, found):
            while used + 64 * len(found) > len(columns):
                columns = np.concatenate((columns, columns))
            for word in range(len(found)):
                while found[word]:
                    columns[used] = 64 * word + lowest_bit(found[word])
                    found[word] &= found[word] - np.uint64(1)
                    used += 1
        starts[row + 1] = used
    return starts, columns[:used].copy()


@compiled
def _support(string: Bytes, support: Ints) -> int:
    weight = 0
    for k in range(len(string)):
        support[weight] = k
        weight += string[k] != 0
    return weight
