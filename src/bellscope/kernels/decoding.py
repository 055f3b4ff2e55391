"""Find biased parities of shots without trying them all. Biases are magnitudes, from 0 to 1."""

import numpy as np

from bellscope.arrays import Floats, Ints, Words
from bellscope.kernels.gf2 import reduce_rows
from bellscope.kernels.jit import compiled
from bellscope.kernels.simd import popcount


@compiled
def light_parities(
    planes: Words, shots: int, first: int, weight: int, least: float, found: Ints, biases: Floats
) -> int:
    """Try each product of up to `weight` planes of different qubits, the lowest being `first`.

    Plane 3k + j is letter j + 1 of qubit k. Rows of `found` list planes, then -1. Returns how many.
    """
    words, used, depth = planes.shape[1], 0, 0
    partial, chosen = np.zeros((weight + 1, words), np.uint64), np.full(weight, 3 * first)
    while depth >= 0 and used < len(found):
        if chosen[depth] == (len(planes) if depth else 3 * first + 3):
            depth -= 1
            chosen[max(depth, 0)] += 1
            continue
        before, plane, odd = partial[depth], planes[chosen[depth]], 0
        for j in range(words):
            odd += popcount(before[j] ^ plane[j])
        if abs(shots - 2 * odd) >= least * shots:
            for j in range(weight):
                found[used, j] = chosen[j] if j <= depth else -1
            biases[used] = abs(shots - 2 * odd) / shots
            used += 1
        if depth + 1 < weight:
            for j in range(words):
                partial[depth + 1, j] = before[j] ^ plane[j]
            chosen[depth + 1] = chosen[depth] // 3 * 3 + 3
            depth += 1
        else:
            chosen[depth] += 1
    return used


@compiled
def stern(rows: Words, window: int, test: int, key_bits: int, least: float, found: Words) -> int:
    """One try of Stern's decoder for sums of rows that are mostly zero. Returns how many it found.

    A row is `window` words to eliminate on, one word for collisions, `test` words to judge by, and
    a tag. It finds the sums that, on the pivots, have at most two ones in each half of the rows.
    """
    pivots, nothing = reduce_rows(rows, window), 0
    live = np.zeros((len(rows) + 1, rows.shape[1]), np.uint64)
    keys = np.zeros(len(rows) + 1, np.int64)
    for row in range(len(rows)):
        if pivots[row] >= 0:
            for j in range(rows.shape[1]):
                live[nothing, j] = rows[row, j]
            keys[nothing] = rows[row, window] & np.uint64((1 << key_bits) - 1)
            nothing += 1
    half, tag = nothing // 2, window + 1 + test
    left, right = _pairs(0, half, nothing), _pairs(half, nothing, nothing)
    heads, following = np.full(1 << key_bits, -1), np.empty(len(left), np.int64)
    for entry in range(len(left)):
        key = keys[left[entry, 0]] ^ keys[left[entry, 1]]
        following[entry], heads[key] = heads[key], entry
    most_odd, used, work = int(32 * test * (1 - least)), 0, 16 * len(right)
    for pair in range(len(right)):
        c, d = right[pair, 0], right[pair, 1]
        entry = heads[keys[c] ^ keys[d]]
        # Structured shots can make everything collide, so the work is capped.
        while entry >= 0 and work > 0 and used < len(found):
            a, b, odd = left[entry, 0], left[entry, 1], 0
            for j in range(window + 1, tag):
                odd += popcount(live[a, j] ^ live[b, j] ^ live[c, j] ^ live[d, j])
            if odd <= most_odd and (a != nothing or c != nothing):
                for j in range(tag, rows.shape[1]):
                    found[used, j - tag] = live[a, j] ^ live[b, j] ^ live[c, j] ^ live[d, j]
                used += 1
            entry, work = following[entry], work - 1
    return used


@compiled
def _pairs(first: int, last: int, nothing: int) -> Ints:
    """All sets of at most two rows, as pairs filled up with `nothing`."""
    size = last - first
    pairs, used = np.full((size * (size + 1) // 2 + 1, 2), nothing), 1
    for a in range(first, last):
        for b in range(a, last):
            pairs[used, 0], pairs[used, 1] = a, nothing if a == b else b
            used += 1
    return pairs


@compiled
def colliding_sums(shots: Words, keys: Words, bits: int, most: int) -> Words:
    """Up to `most` sums of two shots whose keys, of `bits` bits, are equal."""
    ends = np.zeros((1 << bits) + 1, np.int64)
    for key in keys:
        ends[key] += 1
    for bucket in range(1 << bits):
        ends[bucket + 1] += ends[bucket]
    ordered = np.empty_like(shots)
    for shot in range(len(shots)):
        ends[keys[shot]] -= 1
        for word in range(shots.shape[1]):
            ordered[ends[keys[shot]], word] = shots[shot, word]
    sums, used = np.empty((most, shots.shape[1]), np.uint64), 0
    # Near neighbours come first, so that one crowded bucket cannot take all the room.
    reach = 4 * len(shots) // (1 << bits) + 8
    for bucket in range(1 << bits):
        for a in range(ends[bucket], ends[bucket + 1]):
            for b in range(a + 1, min(a + reach, ends[bucket + 1])):
                differs = np.uint64(0)
                for word in range(shots.shape[1]):
                    sums[used, word] = ordered[a, word] ^ ordered[b, word]
                    differs |= sums[used, word]
                used += differs != 0
                if used == most:
                    return sums
    return sums[:used]


def field(shots: Words, first: int, bits: int) -> Words:
    """Bits `first` to `first + bits` of each shot, for `bits` below 64."""
    word, shift = first // 64, first % 64
    keys = shots[:, word] >> np.uint64(shift)
    if shift + bits > 64:
        keys |= shots[:, word + 1] << np.uint64(64 - shift)
    return keys & np.uint64((1 << bits) - 1)
