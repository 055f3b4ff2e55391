"""Random stabilizer bases of a few qubits, for thousands of copies at once.

A Pauli is held as its row number in `PauliList.all`, so that a product is an exclusive or.
"""

import numpy as np

from bellscope.arrays import Bytes, Ints

_LOW_BITS = 0x5555_5555_5555_5555


def random_bases(qubits: int, count: int, rng: np.random.Generator) -> Ints:
    """A row of n commuting, independent Paulis for each basis. All bases are equally likely."""
    found = np.zeros((0, qubits), np.int64)
    while len(found) < count:
        found = np.vstack([found, _attempts(qubits, 2 * (count - len(found)), rng)])
    return found[:count]


def snapshot_sums(bases: Ints, bits: Bytes) -> Ints:
    """For each of the 4^n Paulis, the sum of its values ±1 in the snapshots that determine it."""
    # Each member of a snapshot's stabilizer group is i^phase·X^x·Z^z.
    members, phases = np.zeros((len(bases), 1), np.int64), np.zeros((len(bases), 1), np.uint8)
    for pauli, bit in zip(bases.T[..., None], bits.T[..., None], strict=True):
        phase = _ys(pauli) + 2 * bit + 2 * np.bitwise_count(_z(members) & _x(pauli))
        members, phases = np.hstack([members, members ^ pauli]), np.hstack([phases, phases + phase])
    negative, size = (phases - _ys(members)) & 2 > 0, 4 ** bases.shape[1]
    return np.bincount(members[~negative], None, size) - np.bincount(members[negative], None, size)


def _attempts(qubits: int, count: int, rng: np.random.Generator) -> Ints:
    """Draw each Pauli from those that commute with the earlier ones. Drop rows that repeat one."""
    spanning = np.tile(1 << np.arange(2 * qubits), (count, 1))
    chosen, independent = np.zeros((count, qubits), np.int64), np.ones(count, np.bool_)
    for step in range(qubits):
        taken = spanning * rng.integers(0, 2, spanning.shape)
        pauli = np.bitwise_xor.reduce(taken, axis=1, keepdims=True)
        clashes = np.bitwise_count(_x(spanning) & _z(pauli) ^ _z(spanning) & _x(pauli)) & 1
        # Only a product of the earlier Paulis commutes with all that commutes with them.
        independent &= clashes.any(axis=1)
        spanning ^= clashes * np.take_along_axis(spanning, clashes.argmax(axis=1)[:, None], axis=1)
        chosen[:, step] = pauli[:, 0]
    return chosen[independent]


def _z(paulis: Ints) -> Ints:
    return paulis >> 1 & _LOW_BITS


def _x(paulis: Ints) -> Ints:
    return (paulis ^ paulis >> 1) & _LOW_BITS


def _ys(paulis: Ints) -> Bytes:
    return np.asarray(np.bitwise_count(_x(paulis) & _z(paulis)))
