"""Entries <A| exp(tL) |B> of a generator L on Pauli strings, by a pruned Taylor series.

Strings are one x word and one z word. B is expanded forwards and A backwards, level j being
t^j·L^j / sqrt((2j)!), so that order 2j of the series is the product of the two levels j. Products
of two pruned tails are then all that is lost.
"""

import math
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats, Ints, Words
from bellscope.kernels.elements import factor_on, phase
from bellscope.kernels.jit import compiled, uncounted
from bellscope.kernels.simd import lowest_bit, popcount

LEVELS = 12
"""Chosen by hand: the series then reaches order 22, and pruning usually ends it sooner."""
_SLOT_BITS = 15
_ROOM = 1 << (_SLOT_BITS - 1)
"""The strings that a hash table holds, at half load. By hand: their levels then take 1.5 MB."""
_ROOTS = np.sqrt([float(math.factorial(2 * j)) for j in range(LEVELS)])
_ORDERS = [[float(math.factorial(i + j + 1)) for j in range(LEVELS)] for i in range(LEVELS)]
_PAIRING = np.outer(_ROOTS, _ROOTS) / _ORDERS
"""For derivatives: the weight of levels i and j around one more factor of L, for t = 1."""


class Generator(NamedTuple):
    """L = -i[Σ sizes·(x, z), ·] plus dissipation. Terms come largest first."""

    x: Words
    z: Words
    sizes: Floats
    clashes: Words
    """[qubit, 0 or 1]: the set of terms that anticommute with X, or with Z, on that qubit."""
    rates: Floats
    """[qubit]: the decay of X and Y, the decay of Z, and the growth of Z from I."""
    jumps: Words
    """[element]: the x and z words of P, those of Q, and 1 if c(P, Q) is imaginary."""
    jump_sizes: Floats


class Prediction(NamedTuple):
    values: Floats
    """NaN where a table overflowed."""
    term_derivatives: Floats
    """By the coefficient of the term that is the product of the entry's input and output."""
    jacobian: Floats
    """[entry, term or rate or jump]; it has no columns unless it was asked for."""


class _Table(NamedTuple):
    slots: Ints
    x: Words
    z: Words
    levels: Floats
    homes: Ints
    used: Ints


_Tables = tuple[_Table, _Table]


def new_table() -> _Table:
    x, z, homes = np.zeros(_ROOM, np.uint64), np.zeros(_ROOM, np.uint64), np.zeros(_ROOM, np.int64)
    slots, levels = np.full(1 << _SLOT_BITS, -1), np.zeros((_ROOM, LEVELS))
    return _Table(slots, x, z, levels, homes, np.zeros(1, np.int64))


@compiled
def entries(
    model: Generator, strings: Words, time: float, least: float, tables: _Tables, found: Prediction
) -> None:
    """Evaluate rows (input x, input z, output x, output z), dropping what is below `least`."""
    values, term_derivatives, jacobian = found
    forward, backward = tables
    terms, paired = len(model.sizes), np.empty(LEVELS)
    clashing = np.empty(model.clashes.shape[2], np.uint64)
    for row in range(len(strings)):
        bx, bz, ax, az = strings[row, 0], strings[row, 1], strings[row, 2], strings[row, 3]
        depth = max(
            _expand(model, bx, bz, time, 1.0, least, forward, clashing),
            _expand(model, ax, az, time, -1.0, least, backward, clashing),
        )
        value = np.nan if max(forward.used[0], backward.used[0]) == _ROOM else 0.0
        for place in range(forward.used[0]):
            x, z, largest = forward.x[place], forward.z[place], 0.0
            same = backward.slots[_slot(backward, x, z)]
            for i in range(depth):
                if same >= 0:
                    above = forward.levels[place, i + 1] if i + 1 < depth else 0.0
                    step = forward.levels[place, i] + above * math.sqrt((2 * i + 2) / (2 * i + 1))
                    value += backward.levels[same, i] * step
                paired[i] = 0.0
                for j in range(depth):
                    paired[i] += _PAIRING[i, j] * forward.levels[place, j] * time
                largest = max(largest, abs(paired[i]))
            if largest < least * time:
                continue
            if popcount((x & (az ^ bz)) ^ (z & (ax ^ bx))) & 1:
                overlap = _overlap(backward, x ^ ax ^ bx, z ^ az ^ bz, paired, depth)
                term_derivatives[row] += overlap * _commutator(ax ^ bx, az ^ bz, x, z)
            if not jacobian.shape[1]:
                continue
            _clashing(model, x, z, clashing)
            for word in range(len(clashing)):
                while clashing[word]:
                    k = 64 * word + lowest_bit(clashing[word])
                    clashing[word] &= clashing[word] - np.uint64(1)
                    overlap = _overlap(backward, x ^ model.x[k], z ^ model.z[k], paired, depth)
                    jacobian[row, k] += overlap * _commutator(model.x[k], model.z[k], x, z)
            staying = _overlap(backward, x, z, paired, depth)
            for qubit in range(len(model.rates)):
                bit, column = np.uint64(1) << np.uint64(qubit), terms + 3 * qubit
                if (x | z) & bit:
                    jacobian[row, column + (0 if x & bit else 1)] -= staying
                else:
                    jacobian[row, column + 2] += _overlap(backward, x, z | bit, paired, depth)
            for k in range(len(model.jumps)):
                jump, column = model.jumps[k], terms + 3 * len(model.rates) + k
                factor = factor_on(jump, x, z)
                if factor != 0:
                    to_x, to_z = x ^ jump[0] ^ jump[2], z ^ jump[1] ^ jump[3]
                    jacobian[row, column] += factor * _overlap(backward, to_x, to_z, paired, depth)
        values[row] = value


@uncounted
def _expand(
    model: Generator,
    x: np.uint64,
    z: np.uint64,
    time: float,
    direction: float,
    least: float,
    table: _Table,
    clashing: Words,
) -> int:
    """Fill the table with the levels of one string, and return how many there are."""
    for place in range(table.used[0]):
        table.slots[table.homes[place]] = -1
    table.used[0] = 0
    _add(table, x, z, 0, 1.0)
    for level in range(1, LEVELS):
        step, grew = time / math.sqrt((2 * level - 1) * 2 * level), False
        floor = least if level > 1 else 0.0
        for place in range(table.used[0]):
            x, z, size = table.x[place], table.z[place], table.levels[place, level - 1] * step
            if abs(size) <= floor * step:
                continue
            grew = True
            _clashing(model, x, z, clashing)
            for word in range(len(clashing)):
                while clashing[word]:
                    k = 64 * word + lowest_bit(clashing[word])
                    clashing[word] &= clashing[word] - np.uint64(1)
                    if abs(4 * size * model.sizes[k]) <= floor:
                        break
                    factor = _commutator(model.x[k], model.z[k], x, z)
                    amplitude = direction * size * model.sizes[k] * factor
                    _add(table, x ^ model.x[k], z ^ model.z[k], level, amplitude)
            for qubit in range(len(model.rates)):
                bit = np.uint64(1) << np.uint64(qubit)
                if (x | z) & bit:
                    table.levels[place, level] -= size * model.rates[qubit, 0 if x & bit else 1]
                grows = not x & bit and (z & bit != 0) == (direction < 0)
                if grows and abs(2 * size * model.rates[qubit, 2]) > floor:
                    _add(table, x, z ^ bit, level, size * model.rates[qubit, 2])
            for k, jump in enumerate(model.jumps):
                if abs(8 * size * model.jump_sizes[k]) > floor:
                    to_x, to_z = x ^ jump[0] ^ jump[2], z ^ jump[1] ^ jump[3]
                    factor = factor_on(jump, x, z) if direction > 0 else factor_on(jump, to_x, to_z)
                    if factor:
                        _add(table, to_x, to_z, level, size * model.jump_sizes[k] * factor)
        if not grew:
            return level
    return LEVELS


@uncounted
def _commutator(px: np.uint64, pz: np.uint64, x: np.uint64, z: np.uint64) -> float:
    """The factor c in -i[P, Q] = c·(the string of PQ), for strings that anticommute."""
    return float(4 - 2 * phase(px, pz, x, z))


@uncounted
def _clashing(model: Generator, x: np.uint64, z: np.uint64, terms: Words) -> None:
    for word in range(len(terms)):
        terms[word] = 0
    for side in range(2):
        bits = z if side else x
        while bits:
            qubit = lowest_bit(bits)
            bits &= bits - np.uint64(1)
            for word in range(len(terms)):
                terms[word] ^= model.clashes[qubit, side, word]


@uncounted
def _slot(table: _Table, x: np.uint64, z: np.uint64) -> np.int64:
    """Linear probing. The multipliers are 2^64 over the golden ratio, and a prime of xxHash."""
    mixed = (x * np.uint64(0x9E3779B97F4A7C15)) ^ (z * np.uint64(0xC2B2AE3D27D4EB4F))
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64(mixed >> np.uint64(64 - _SLOT_BITS))
    while True:
        place = table.slots[slot]
        if place < 0 or (table.x[place] == x and table.z[place] == z):
            return slot
        slot = (slot + 1) & (len(table.slots) - 1)


@uncounted
def _add(table: _Table, x: np.uint64, z: np.uint64, level: int, size: float) -> None:
    slot = _slot(table, x, z)
    place = table.slots[slot]
    if place < 0:
        place = table.used[0]
        if place == _ROOM:
            return
        table.slots[slot], table.homes[place], table.used[0] = place, slot, place + 1
        table.x[place], table.z[place] = x, z
        for j in range(LEVELS):
            table.levels[place, j] = 0.0
    table.levels[place, level] += size


@uncounted
def _overlap(table: _Table, x: np.uint64, z: np.uint64, paired: Floats, depth: int) -> float:
    place, total = table.slots[_slot(table, x, z)], 0.0
    for i in range(depth if place >= 0 else 0):
        total += table.levels[place, i] * paired[i]
    return total
