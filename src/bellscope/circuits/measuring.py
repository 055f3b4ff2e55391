"""Pauli strings through measurement circuits, and the circuits that measure commuting strings."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from bellscope.arrays import Array, Words
from bellscope.circuits.gates import Gate, basis_change
from bellscope.paulis.lists import PauliList


def conjugate(gates: Sequence[Gate], x: Words, z: Words) -> tuple[Words, Words, Words]:
    """U·P·U† for strings held as one bit plane per qubit: x, z, and where it is negative."""
    x, z, negative = x.copy(), z.copy(), np.zeros_like(x[0])
    for name, qubits, _ in gates:
        a, b = qubits[0], qubits[-1]
        if name == "h":
            negative ^= x[a] & z[a]
            x[a], z[a] = z[a], x[a].copy()
        elif name in ("s", "sdg"):
            negative ^= x[a] & (z[a] if name == "s" else ~z[a])
            z[a] ^= x[a]
        elif name == "cx":
            negative ^= x[a] & z[b] & ~(x[b] ^ z[a])
            x[b] ^= x[a]
            z[a] ^= z[b]
        elif name == "cz":
            negative ^= x[a] & x[b] & (z[a] ^ z[b])
            z[a] ^= x[b]
            z[b] ^= x[a]
        else:
            raise ValueError(f"a measurement circuit cannot hold {name}")
    return x, z, negative


def diagonalise(strings: PauliList) -> tuple[Gate, ...]:
    """Gates that turn commuting strings into products of Z.

    Qubits on which the strings agree get a one-qubit gate only. On the rest, row reduction and
    CNOTs leave each string one X, as in a graph state, which CZ, S and H gates then undo.
    """
    letters = strings.codes.max(axis=0)
    agree = ((strings.codes == 0) | (strings.codes == letters)).all(axis=0)
    gates = basis_change((letters * agree).tolist())
    x, z = strings.x & ~agree, strings.z & ~agree
    pivots: dict[int, int] = {}
    for row in range(len(x)):
        if x[row].any():
            pivot = int(x[row].argmax())
            others = np.flatnonzero(x[:, pivot] & (np.arange(len(x)) != row))
            x[others] ^= x[row]
            z[others] ^= z[row]
            pivots[pivot] = row
    for pivot, row in pivots.items():
        for qubit in np.flatnonzero(x[row]).tolist():
            if qubit != pivot:
                gates.append(Gate("cx", (pivot, qubit)))
                z[:, pivot] ^= z[:, qubit]
    return (*gates, *_undo_graph(z[list(pivots.values())][:, list(pivots)], list(pivots)))


def unbiased_bases(qubits: int) -> Iterator[tuple[Gate, ...]]:
    """The 2^n + 1 circuits that between them measure every Pauli exactly once.

    Each element a of the field GF(2^n) gives the graph whose (i, j) entry is the constant
    coefficient of a·x^(i+j). Any two such matrices differ by an invertible one.
    """
    modulus = next(m for m in range((1 << qubits) + 1, 2 << qubits, 2) if _irreducible(m))
    yield ()
    diagonals = np.add.outer(np.arange(qubits), np.arange(qubits))
    for element in range(1 << qubits):
        constants = [_remainder(element << power, modulus) & 1 for power in range(2 * qubits)]
        yield tuple(_undo_graph(np.array(constants)[diagonals], list(range(qubits))))


def _undo_graph(adjacency: Array, qubits: list[int]) -> list[Gate]:
    edges = combinations(range(len(qubits)), 2)
    gates = [Gate("cz", (qubits[i], qubits[j])) for i, j in edges if adjacency[i, j]]
    gates += [Gate("sdg", (qubit,)) for i, qubit in enumerate(qubits) if adjacency[i, i]]
    return gates + [Gate("h", (qubit,)) for qubit in qubits]


def _remainder(polynomial: int, modulus: int) -> int:
    while polynomial.bit_length() >= modulus.bit_length():
        polynomial ^= modulus << (polynomial.bit_length() - modulus.bit_length())
    return polynomial


def _irreducible(polynomial: int) -> bool:
    return all(_remainder(polynomial, d) for d in range(2, 1 << (polynomial.bit_length() + 1) // 2))
