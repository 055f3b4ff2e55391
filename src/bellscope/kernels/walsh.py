"""The large entries of the Walsh-Hadamard transform of a histogram, in passes that fit in cache.

A pass fixes the top bits of the mask. The lowest five bits are transformed as each key is counted,
by adding a row of a Hadamard matrix, so that every later step works on whole vectors.
"""

import numpy as np

from bellscope.arrays import Array, Ints, Words
from bellscope.kernels import simd
from bellscope.kernels.jit import aligned_zeros, compiled
from bellscope.kernels.simd import LANE_BITS, LANES, add_row, popcount, row_reaches

NEGATIVE = np.uint64(1 << 63)
"""A key with this bit set counts as -1."""
MOST_SHORT_KEYS = (1 << 15) - 1
"""More keys than this could overflow 16-bit counters."""
_FIRST_LEVEL_BITS = 14
"""2^14 short counters fill a first-level cache of 32 kB."""


def table_bits(bits: int, keys: int) -> int:
    """A table that stays in cache, unless counting the keys again and again would cost more."""
    return max(min(bits, max(18, keys.bit_length() + 1), 24), LANE_BITS)


def pass_count(bits: int, keys: int) -> int:
    return 1 << max(bits - table_bits(bits, keys), 0)


def large_sums(
    keys: Words, bits: int, least: int, most: int, passes: range | None = None
) -> tuple[Words, Ints, int]:
    """Masks below 2^bits whose sums over keys of (-1)^(mask·key) reach `least` in magnitude.

    About `most` are kept. Also returns the sums, and a magnitude that no other mask reaches.
    """
    low = table_bits(bits, len(keys))
    passes = range(pass_count(bits, len(keys))) if passes is None else passes
    kind = np.int16 if len(keys) < MOST_SHORT_KEYS else np.int32
    odd = np.bitwise_count(np.arange(LANES)[:, None] & np.arange(LANES)) % 2
    signs = 1 - 2 * odd.astype(kind)
    table, hadamard = aligned_zeros(1 << low, kind), np.vstack([signs, -signs]).ravel()
    if low > 20 and len(passes) > 4:
        # A table that is too large for the cache is filled faster in order.
        keys = keys[np.argsort((keys >> np.uint64(low - 16)).astype(np.uint16), kind="stable")]
    masks, sums = np.empty(2 * most + LANES, np.uint64), np.empty(2 * most + LANES, np.int64)
    least, used, number = min(max(least, 1), len(keys) + 1), 0, passes.start
    while number < passes.stop:
        number, used = _scan(
            keys, low, number, passes.stop, least, table, hadamard, masks, sums, used
        )
        if number < passes.stop:
            # That pass found too much. Its table is still there, so keep only the largest.
            every = np.r_[sums[:used], table]
            least = max(int(np.partition(np.abs(every), -most)[-most]) + 1, least)
            kept = np.flatnonzero(np.abs(every) >= least)
            old = kept[kept < used]
            new = kept[len(old) :] - used + (number << low)
            masks[: len(kept)] = np.r_[masks[old], new.astype(np.uint64)]
            sums[: len(kept)], used, number = every[kept], len(kept), number + 1
    kept = np.flatnonzero(masks[:used] < 1 << bits)
    return masks[kept], sums[kept], least


@compiled
def _scan(
    keys: Words,
    low: int,
    first: int,
    last: int,
    least: int,
    table: Array,
    hadamard: Array,
    masks: Words,
    sums: Ints,
    used: int,
) -> tuple[int, int]:
    """Run passes until one overflows `masks`. Returns its number, and how many came before it."""
    inner = min(low, _FIRST_LEVEL_BITS)
    row_bits, lane_bits = np.uint64((1 << low) - LANES), np.uint64(LANES - 1)
    for number in range(first, last):
        before = used
        top = np.uint64(number << low)
        table[:] = 0
        for key in keys:
            pattern = np.int64(key & lane_bits) + LANES * (popcount(key & (top | NEGATIVE)) & 1)
            add_row(table, np.int64(key & row_bits), hadamard, LANES * pattern)
        for start in range(0, len(table), 1 << inner):
            _transform(table, start, LANE_BITS, inner)
        _transform(table, 0, inner, low)
        for row in range(0, len(table), LANES):
            if not row_reaches(table, row, least):
                continue
            for place in range(row, row + LANES):
                if abs(table[place]) >= least:
                    masks[used], sums[used] = top | np.uint64(place), table[place]
                    used += 1
            if used > len(masks) - LANES:
                return number, before
    return last, used


@compiled
def _transform(table: Array, start: int, done: int, bits: int) -> None:
    """Transform index bits `done` to `bits` of the 2^bits entries from `start`."""
    while done < bits:
        stages, stride = 2 if bits - done == 4 else min(bits - done, 3), 1 << done
        for base in range(start, start + (1 << bits), stride << stages):
            for row in range(base, base + stride, LANES):
                if stages == 3:
                    simd.butterfly_of_8(table, row, stride)
                elif stages == 2:
                    simd.butterfly_of_4(table, row, stride)
                else:
                    simd.butterfly_of_2(table, row, stride)
        done += stages
