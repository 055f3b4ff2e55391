"""Means of local Paulis after a quench from product states, with their derivatives.

An observable is expanded as a Taylor series of Pauli strings in the Heisenberg picture, level m
being (T·L)^m / m!. Each derivative is a further sum of strings, which begins where its element is
inserted. A string has a mean only in the circuits whose input has all of its letters. Dropping a
string loses at most its amplitude, since all that would follow from it is its own evolution.
"""

from typing import NamedTuple

import numpy as np

from bellscope.arrays import Array, Bytes, Floats, Ints, Words
from bellscope.kernels.elements import factor_from, phase, relations
from bellscope.kernels.jit import compiled, uncounted
from bellscope.kernels.simd import lowest_bit, popcount

WORDS = 2
MOST_QUBITS = 64 * WORDS
LEVELS = 24
"""Chosen by hand: pruning ends the series sooner, at any time that the tables can hold."""
_ROOM = 1 << 19
"""The strings of one level."""

VALUE, FIRST_PREPARATION = 0, 4
"""The columns: the mean; then 1, 2 and 3, where {P, ·}/2 is inserted for X, Y and Z on the first
qubit; then the derivatives by the logarithm of each input's length; then those by the elements."""
CROWDED = -1


class Elements(NamedTuple):
    words: Words
    """As `kernels.elements` takes them, for each of the `WORDS`."""
    gains: Floats
    """The size that a unit of each one's parameter gives it; 0 if no derivative is wanted."""
    sizes: Floats
    """Times T."""
    starts: Ints
    touching: Ints
    """From `starts[4·qubit + letter]`: those with another letter on that qubit, largest first."""


class Circuits(NamedTuple):
    inputs: Bytes
    negative: Bytes
    bases: Bytes
    powers: Floats
    """[level, circuit]: what a level is multiplied by, which is (t/T)^level for a mean at t."""
    lengths: Floats
    """Of each qubit's Bloch vector."""


class Pruning(NamedTuple):
    value: float
    """The least amplitude that is kept in the mean."""
    derivative: float
    per_letter: float
    """Both grow by this factor for each letter that a string has more than its observable."""


class _Level(NamedTuple):
    keys: Words
    """[string]: x and z of the first word, those of the second, and the column."""
    amplitudes: Floats
    slots: Array
    sizes: Ints
    """The number of strings, and of slots in use."""


class Workspace(NamedTuple):
    current: _Level
    following: _Level
    found: Array
    """[row, circuit]"""
    row_of: Ints
    """For each column, or -1."""
    columns: Ints
    """Of each row. The last entry is the number of rows."""


def new_workspace(columns: int, circuits: int) -> Workspace:
    def level() -> _Level:
        arrays = np.empty((_ROOM, 5), np.uint64), np.empty(_ROOM), np.empty(4 * _ROOM, np.int32)
        return _Level(*arrays, np.zeros(2, np.int64))

    found, rows = np.zeros((columns, circuits), np.float32), np.full(columns, -1)
    return Workspace(level(), level(), found, rows, np.zeros(columns + 1, np.int64))


@compiled
def means(
    elements: Elements,
    circuits: Circuits,
    support: Ints,
    pruning: Pruning,
    symmetric: bool,
    work: Workspace,
) -> int:
    """Fill `work` for the parity of the `support` in each circuit's basis, and count its rows.

    Columns 1 to 3 are filled only if `symmetric`.
    """
    for row in range(work.columns[-1]):
        work.found[row] = 0
        work.row_of[work.columns[row]] = -1
    work.columns[-1] = 0
    _row(work, VALUE)
    count, qubits = circuits.bases.shape
    growth = pruning.per_letter ** np.maximum(np.arange(qubits + 1.0) - len(support), 0)
    waiting = np.ones(count, np.bool_)
    for first in range(count):
        if not waiting[first]:
            continue
        same = waiting.copy()
        current, following = work.current, work.following
        current.keys[0], current.amplitudes[0], current.sizes[0] = 0, 1.0, 1
        for qubit in support:
            same &= circuits.bases[:, qubit] == circuits.bases[first, qubit]
            x, z = _bits(circuits.bases[first, qubit], qubit)
            current.keys[0, 2 * (qubit >> 6)] |= x
            current.keys[0, 2 * (qubit >> 6) + 1] |= z
        waiting &= ~same
        chosen = np.flatnonzero(same)
        planes = _planes(circuits, chosen)
        for level in range(LEVELS):
            _evaluate(current, circuits, chosen, planes, level, pruning.derivative, work)
            _reset(following, 8 * current.sizes[0])
            _grow(elements, current, following, 1 / (level + 1), pruning, growth, qubits)
            if symmetric:
                _anticommute(current, following, 1 / (level + 1), pruning, support[0])
            if following.sizes[0] == _ROOM:
                return CROWDED
            if not following.sizes[0]:
                break
            current, following = following, current
    return int(work.columns[-1])


@uncounted
def _grow(
    elements: Elements,
    current: _Level,
    following: _Level,
    step: float,
    pruning: Pruning,
    growth: Floats,
    qubits: int,
) -> None:
    """Apply the generator to each string, and insert each element into those of the mean."""
    for place in range(current.sizes[0]):
        key, amplitude = current.keys[place], current.amplitudes[place] * step
        x0, z0, x1, z1, column = key[0], key[1], key[2], key[3], key[4]
        size = 2 * abs(amplitude) / growth[popcount(x0 | z0) + popcount(x1 | z1)]
        least = pruning.derivative if column else pruning.value
        inserts = not column and size > pruning.derivative
        for word in range(WORDS):
            x, z = key[2 * word], key[2 * word + 1]
            rest = x | z
            while rest:
                bit = lowest_bit(rest)
                rest &= rest - np.uint64(1)
                start = 4 * (64 * word + bit) + _letter(x, z, bit)
                for entry in range(elements.starts[start], elements.starts[start + 1]):
                    k = elements.touching[entry]
                    acts = size * abs(elements.sizes[k]) > 2 * least
                    if not (acts or inserts):
                        break
                    if not (acts or elements.gains[k]):
                        continue
                    low, high = elements.words[k, 0], elements.words[k, 1]
                    # An element is met at each qubit where it differs, and counts at the first.
                    earlier = _differing(high if word else low, x, z) << np.uint64(63 - bit)
                    if earlier << np.uint64(1) or (word and _differing(low, x0, z0)):
                        continue
                    to_x0, to_z0 = x0 ^ low[0] ^ low[2], z0 ^ low[1] ^ low[3]
                    to_x1, to_z1 = x1 ^ high[0] ^ high[2], z1 ^ high[1] ^ high[3]
                    clashes, power = relations(low, to_x0, to_z0)
                    more = relations(high, to_x1, to_z1)
                    factor = factor_from(clashes ^ more[0], power + more[1] + int(low[4]))
                    if factor and acts:
                        moved = amplitude * factor * elements.sizes[k]
                        _add(following, to_x0, to_z0, to_x1, to_z1, column, moved)
                    if factor and inserts and elements.gains[k]:
                        own = np.uint64(FIRST_PREPARATION + qubits + k)
                        moved = amplitude * factor * elements.gains[k]
                        _add(following, to_x0, to_z0, to_x1, to_z1, own, moved)


@uncounted
def _anticommute(
    current: _Level, following: _Level, step: float, pruning: Pruning, qubit: int
) -> None:
    for place in range(current.sizes[0]):
        amplitude = current.amplitudes[place] * step
        if current.keys[place, 4] or 4 * abs(amplitude) < pruning.derivative:
            continue
        for letter in range(1, 4):
            key, column, (x, z) = current.keys[place], np.uint64(letter), _bits(letter, qubit)
            if qubit < 64 and not phase(x, z, key[0], key[1]) & 1:
                _add(following, key[0] ^ x, key[1] ^ z, key[2], key[3], column, amplitude)
            if qubit >= 64 and not phase(x, z, key[2], key[3]) & 1:
                _add(following, key[0], key[1], key[2] ^ x, key[3] ^ z, column, amplitude)


@compiled
def _evaluate(
    current: _Level,
    circuits: Circuits,
    chosen: Ints,
    planes: Words,
    level: int,
    least: float,
    work: Workspace,
) -> None:
    """Add a level's strings to the circuits in whose input they have a mean."""
    qubits, letters = np.empty(MOST_QUBITS, np.int64), np.empty(MOST_QUBITS, np.int64)
    powers = circuits.powers[level]
    for place in range(current.sizes[0]):
        key, amplitude, weight = current.keys[place], current.amplitudes[place], 0
        for word in range(WORDS):
            x, z = key[2 * word], key[2 * word + 1]
            rest = x | z
            while rest:
                bit = lowest_bit(rest)
                rest &= rest - np.uint64(1)
                qubits[weight], letters[weight] = 64 * word + bit, _letter(x, z, bit)
                amplitude *= circuits.lengths[qubits[weight]]
                weight += 1
        row = _row(work, np.int64(key[4]))  # type: ignore[arg-type]
        by_length = weight if not key[4] and 4 * abs(amplitude) > least else 0
        for word in range(planes.shape[2]):
            hits, negative = planes[-1, 0, word], np.uint64(0)
            for j in range(weight):
                hits &= planes[qubits[j], letters[j], word]
                negative ^= planes[qubits[j], 0, word]
            while hits:
                bit = lowest_bit(hits)
                hits &= hits - np.uint64(1)
                circuit = chosen[64 * word + bit]
                sign = 1.0 - 2.0 * (negative >> np.uint64(bit) & np.uint64(1))
                part = sign * amplitude * powers[circuit]
                work.found[row, circuit] += part
                for j in range(by_length):
                    work.found[_row(work, FIRST_PREPARATION + qubits[j]), circuit] += part


@compiled
def _planes(circuits: Circuits, chosen: Ints) -> Words:
    """[qubit, letter]: the chosen circuits with that input; for letter 0, those with a negative
    one. After the last qubit come all of them."""
    qubits = circuits.inputs.shape[1]
    planes = np.zeros((qubits + 1, 4, (len(chosen) + 63) // 64), np.uint64)
    for place, circuit in enumerate(chosen):
        bit = np.uint64(1) << np.uint64(place & 63)
        planes[qubits, 0, place >> 6] |= bit
        for qubit in range(qubits):
            planes[qubit, circuits.inputs[circuit, qubit], place >> 6] |= bit
            if circuits.negative[circuit, qubit]:
                planes[qubit, 0, place >> 6] |= bit
    return planes


@uncounted
def _row(work: Workspace, column: int) -> int:
    if work.row_of[column] < 0:
        work.row_of[column] = work.columns[-1]
        work.columns[work.columns[-1]] = column
        work.columns[-1] += 1
    return int(work.row_of[column])


@uncounted
def _bits(letter: int, qubit: int) -> tuple[np.uint64, np.uint64]:
    shift = np.uint64(qubit & 63)
    return np.uint64(letter < 3) << shift, np.uint64(letter > 1) << shift


@uncounted
def _letter(x: np.uint64, z: np.uint64, bit: int) -> int:
    one, shift = np.uint64(1), np.uint64(bit)
    return np.int64(x >> shift & one) ^ 3 * np.int64(z >> shift & one)  # type: ignore[return-value]


@uncounted
def _differing(element: Words, x: np.uint64, z: np.uint64) -> np.uint64:
    """The qubits on which P or Q anticommutes with a string."""
    with_p, with_q = (x & element[1]) ^ (z & element[0]), (x & element[3]) ^ (z & element[2])
    return np.uint64(with_p | with_q)


@uncounted
def _reset(table: _Level, strings: int) -> None:
    """Empty the table, and use only as many slots as so many strings need, to stay in cache."""
    slots = 1024
    while slots < min(2 * strings, len(table.slots)):
        slots *= 2
    table.sizes[0], table.sizes[1] = 0, slots
    for slot in range(slots):
        table.slots[slot] = -1


@uncounted
def _slot(
    table: _Level, x0: np.uint64, z0: np.uint64, x1: np.uint64, z1: np.uint64, column: np.uint64
) -> np.int64:
    """Linear probing. The multipliers are 2^64 over the golden ratio, and primes of xxHash."""
    golden, shift = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    mixed = (x0 + column * np.uint64(0x27D4EB2F165667C5)) * golden
    mixed += z0 * np.uint64(0xC2B2AE3D27D4EB4F) + x1 * np.uint64(0x165667B19E3779F9)
    mixed += z1 * np.uint64(0x85EBCA77C2B2AE63)
    mixed = (mixed ^ mixed >> shift) * golden
    mask, keys = np.int64(table.sizes[1] - 1), table.keys
    slot = np.int64(mixed >> np.uint64(40)) & mask
    while table.slots[slot] >= 0:
        place = table.slots[slot]
        differs = (keys[place, 0] ^ x0) | (keys[place, 1] ^ z0) | (keys[place, 4] ^ column)
        if not differs | (keys[place, 2] ^ x1) | (keys[place, 3] ^ z1):
            break
        slot = np.int64(slot + 1) & mask
    return slot


@uncounted
def _add(
    table: _Level,
    x0: np.uint64,
    z0: np.uint64,
    x1: np.uint64,
    z1: np.uint64,
    column: np.uint64,
    amplitude: float,
) -> None:
    slot, count, keys = _slot(table, x0, z0, x1, z1, column), table.sizes[0], table.keys
    if table.slots[slot] >= 0:
        table.amplitudes[table.slots[slot]] += amplitude
    elif count < _ROOM:
        keys[count, 0], keys[count, 1], keys[count, 2], keys[count, 3] = x0, z0, x1, z1
        keys[count, 4], table.amplitudes[count], table.slots[slot] = column, amplitude, count
        table.sizes[0] = count + 1
        if 2 * count > table.sizes[1]:
            _enlarge(table)


@uncounted
def _enlarge(table: _Level) -> None:
    count, keys = table.sizes[0], table.keys
    _reset(table, 2 * count)
    for j in range(count):
        table.slots[_slot(table, keys[j, 0], keys[j, 1], keys[j, 2], keys[j, 3], keys[j, 4])] = j
    table.sizes[0] = count
