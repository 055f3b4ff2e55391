"""Put each string into the first group that can take it. Strings are x and z words."""

import numpy as np

from bellscope.arrays import Bytes, Ints, Words
from bellscope.kernels.jit import compiled, compiled_unless_small
from bellscope.kernels.simd import lowest_bit, popcount


@compiled_unless_small(lambda codes, most: codes.size * (4 + len(codes) // 64))
def fit_qubitwise(codes: Bytes, most: int) -> tuple[Bytes, int]:
    """Bases that agree with their members letter by letter, and how many strings found a place.

    It stops at the string that would open group `most + 1`. A free qubit has code 0.
    """
    strings, qubits = codes.shape
    bases = np.zeros((most, qubits), np.uint8)
    # Bit g of refuses[k, letter] is set once group g has another letter on qubit k.
    refuses = np.zeros((qubits, 4, most // 64 + 1), np.uint64)
    closed = np.empty(most // 64 + 1, np.uint64)
    groups = 0
    for row in range(strings):
        words = groups // 64 + 1
        closed[:words] = 0
        for k in range(qubits):
            if codes[row, k]:
                plane = refuses[k, codes[row, k]]
                for j in range(words):
                    closed[j] |= plane[j]
        word = 0
        while not ~closed[word]:
            word += 1
        group = 64 * word + lowest_bit(~closed[word])
        if group == most:
            return bases, row
        groups = max(groups, group + 1)
        for k in range(qubits):
            if codes[row, k] and not bases[group, k]:
                bases[group, k] = codes[row, k]
                for letter in range(1, 4):
                    if letter != codes[row, k]:
                        refuses[k, letter, word] |= np.uint64(1) << np.uint64(group % 64)
    return bases[:groups], strings


@compiled
def fit_commuting(x: Words, z: Words, most: int) -> tuple[Ints, Ints]:
    """Each string's group, and whether (1) it is independent of the members before it.

    It stops at the string that would open group `most + 1`, so the answers may be short.
    """
    strings, words = x.shape
    group_of, independent = np.empty(strings, np.int64), np.zeros(strings, np.int64)
    # Each group's generators are a linked list in echelon form, oldest first.
    reduced = np.concatenate((x, z), axis=1)
    following, pivot = np.full(strings, -1), np.empty(strings, np.int64)
    heads, tails = np.empty(most, np.int64), np.empty(most, np.int64)
    groups = 0
    for row in range(strings):
        group = 0
        while group < groups and not _commutes(reduced, row, heads[group], following):
            group += 1
        if group == most:
            return group_of[:row], independent[:row]
        group_of[row] = group
        member = heads[group] if group < groups else -1
        while member >= 0:
            if reduced[row, pivot[member] // 64] >> np.uint64(pivot[member] % 64) & np.uint64(1):
                for word in range(2 * words):
                    reduced[row, word] ^= reduced[member, word]
            member = following[member]
        for word in range(2 * words):
            if reduced[row, word]:
                pivot[row] = 64 * word + lowest_bit(reduced[row, word])
                independent[row] = 1
        if group == groups:
            heads[group] = tails[group] = row
            groups += 1
        elif independent[row]:
            following[tails[group]] = row
            tails[group] = row
    return group_of, independent


@compiled
def greedy_group(x: Words, z: Words, order: Ints) -> Ints:
    """Take the strings in this order, each if it commutes with those taken. Returns them sorted."""
    left, size, taken = order.copy(), len(order), 0
    while taken < size:
        row, kept = left[taken], taken + 1
        for other in left[taken + 1 : size]:
            clashes = np.uint64(0)
            for j in range(x.shape[1]):
                clashes ^= (x[row, j] & z[other, j]) ^ (z[row, j] & x[other, j])
            left[kept] = other
            kept += 1 - (popcount(clashes) & 1)
        size, taken = kept, taken + 1
    return np.sort(left[:size])


@compiled
def _commutes(strings: Words, row: int, member: int, following: Ints) -> bool:
    words = strings.shape[1] // 2
    while member >= 0:
        clashes = np.uint64(0)
        for j in range(words):
            clashes ^= strings[row, j] & strings[member, words + j]
            clashes ^= strings[row, words + j] & strings[member, j]
        if popcount(clashes) & 1:
            return False
        member = following[member]
    return True
