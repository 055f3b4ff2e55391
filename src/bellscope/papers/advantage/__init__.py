"""The six learners of Figure 3 (Huang, Kueng, Preskill, Appendix B). They see shots only.

The `_mixed` learners find P of the state (I + P)/2^n. The `_product` learners find each qubit's
Pauli, and a bit that is 1 for the eigenvalue -1. Five stop once their shots leave a single answer.
The shadow has no such rule, so it is told how many copies to take.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import cycle

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats
from bellscope.circuits.gates import basis_change
from bellscope.kernels.planes import to_words
from bellscope.papers.advantage.stabilizer_bases import random_bases, snapshot_sums
from bellscope.papers.advantage.states import Source
from bellscope.paulis.lists import PauliList, X, Y, Z
from bellscope.search.groups import constant_paulis

_PAULIS_AT_ONCE = 1 << 14  # chosen by hand, to bound the size of one Stim circuit


def restricted_mixed(source: Source) -> Bytes:
    """Measure each Pauli in turn, and drop it at its first -1, until one is left (B.1.a)."""
    left = PauliList.all(source.qubits)[1:]
    while len(left) > 1:
        parts = (left[k : k + _PAULIS_AT_ONCE] for k in range(0, len(left), _PAULIS_AT_ONCE))
        left = left[np.concatenate([source.measure_paulis(part) for part in parts]) == 0]
    return np.asarray(left.codes[0])


def classical_mixed(
    source: Source, sizes: Iterable[int], rng: np.random.Generator
) -> Iterator[Floats]:
    """The classical shadow's prediction of all 4^n Paulis, at each of these rising sizes (B.1.b).

    Each copy is read in a random stabilizer basis, as it would be after a random Clifford gate.
    """
    qubits, copies = source.qubits, 0
    everything, sums = PauliList.all(qubits), np.zeros(4**qubits, np.int64)
    for size in sizes:
        while copies < size:
            bases = random_bases(qubits, min(size - copies, _PAULIS_AT_ONCE // qubits), rng)
            bits = source.measure_paulis(everything[bases.ravel()], together=qubits)
            sums += snapshot_sums(bases, bits.reshape(bases.shape))
            copies += len(bases)
        yield np.r_[1, sums[1:] * (2**qubits + 1) / copies]


def quantum_mixed(source: Source) -> Bytes:
    """Take Bell shots until elimination over GF(2) leaves one Pauli that never varied (B.1.c)."""
    # Fewer shots than this cannot rule out all others.
    shots = source.measure_bell(2 * source.qubits)
    while len(left := constant_paulis(to_words(shots), source.qubits)) > 1:
        shots = np.vstack([shots, source.measure_bell(1)])
    return np.asarray(left.codes[0])


def restricted_product(source: Source) -> tuple[Bytes, Bytes]:
    """One copy for each one-qubit Pauli that is still in question (B.2.a)."""

    def read(letter: int, wanted: Bools) -> Bytes:
        alone = np.eye(source.qubits, dtype=np.uint8)[wanted] * np.uint8(letter)
        return source.measure_paulis(PauliList(alone))

    return _cycle_through_bases(source.qubits, read)


def classical_product(source: Source) -> tuple[Bytes, Bytes]:
    """All qubits in X, then in Y, then in Z, and again (B.2.b)."""

    def read(letter: int, wanted: Bools) -> Bytes:
        return source.measure(basis_change([letter] * source.qubits))[wanted]

    return _cycle_through_bases(source.qubits, read)


def quantum_product(source: Source) -> tuple[Bytes, Bytes]:
    """Bell shots until two letters of each qubit have varied, then one copy for signs (B.2.c)."""
    qubits = source.qubits
    seen = np.zeros((qubits, 3, 2), np.bool_)
    while (_constant(seen).sum(axis=1) > 1).any():
        xx, zz = source.measure_bell(1).reshape(2, qubits)
        for place, bits in enumerate((xx, xx ^ zz ^ 1, zz)):
            seen[np.arange(qubits), place, bits] = True
    letters = (_constant(seen).argmax(axis=1) + X).astype(np.uint8)
    return letters, source.measure(basis_change(letters.tolist()))


def _cycle_through_bases(qubits: int, read: Callable[[int, Bools], Bytes]) -> tuple[Bytes, Bytes]:
    seen, letters = np.zeros((qubits, 3, 2), np.bool_), cycle((X, Y, Z))
    while (undecided := _constant(seen).sum(axis=1) > 1).any():
        letter = next(letters)
        wanted = undecided & _constant(seen)[:, letter - X]
        seen[wanted, letter - X, read(letter, wanted)] = True
    places = _constant(seen).argmax(axis=1)
    return (places + X).astype(np.uint8), seen[np.arange(qubits), places, 1].astype(np.uint8)


def _constant(seen: Bools) -> Bools:
    """Which Paulis of each qubit have not yet shown both outcomes."""
    return np.asarray(~seen.all(axis=2))
