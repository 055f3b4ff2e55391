"""Noise as gates.

- `depolarize` has one parameter, the chance of a Pauli other than the identity, as in Stim.
- `pauli_noise` lists errors that exclude each other: a chance, then a Pauli code for each qubit.
- `kraus` holds flattened matrices.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from bellscope.arrays import Bytes, Complexes, Floats
from bellscope.circuits.gates import Gate
from bellscope.circuits.library import PAULIS, matrices_of, matrix_of
from bellscope.paulis.lists import PauliList

PAULI_NOISE = frozenset({"depolarize", "pauli_noise"})
NOISE = PAULI_NOISE | {"kraus"}
# Chosen by hand, to bound memory: 2^20 entries for a superoperator, and 2^14 for a unitary.
MAX_KRAUS_QUBITS = 5
MAX_UNITARY_QUBITS = 7


def pauli_noise(qubits: tuple[int, ...], errors: Iterable[tuple[float, Sequence[int]]]) -> Gate:
    """From (chance, Pauli codes) pairs. The identity takes the chance that is left."""
    rows = [(chance, *codes) for chance, codes in errors if chance > 0 and any(codes)]
    return Gate("pauli_noise", qubits, tuple(float(value) for row in rows for value in row))


def pauli_errors(gate: Gate) -> tuple[Floats, Bytes]:
    """The chance and the codes of each error of a `depolarize` or `pauli_noise` gate."""
    if gate.name == "depolarize":
        codes = PauliList.all(len(gate.qubits)).codes[1:]
        return np.full(len(codes), gate.params[0] / len(codes)), codes
    table = np.array(gate.params, np.float64).reshape(-1, 1 + len(gate.qubits))
    return table[:, 0], table[:, 1:].astype(np.uint8)


def pauli_matrix(codes: Iterable[int]) -> Complexes:
    return np.asarray(reduce(np.kron, [PAULIS[code] for code in codes]))


def kraus_operators(gate: Gate) -> Complexes:
    """Kraus operators of a unitary gate, a reset or noise."""
    if gate.name == "kraus":
        return matrices_of(gate)
    if gate.name == "reset":
        return np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], np.complex128)
    if gate.name not in PAULI_NOISE:
        return matrix_of(gate)[None]
    chances, codes = pauli_errors(gate)
    nothing = np.sqrt(max(1 - chances.sum(), 0)) * np.eye(1 << len(gate.qubits))
    errors = [np.sqrt(p) * pauli_matrix(row) for p, row in zip(chances, codes, strict=True)]
    return np.array([nothing, *errors], np.complex128)


def with_noise(gates: Iterable[Gate], chance: float) -> tuple[Gate, ...]:
    """Depolarise the qubits of each gate after it. Barriers and noise are not gates."""
    noisy = []
    for gate in gates:
        noisy.append(gate)
        if chance and gate.name != "barrier" and gate.name not in NOISE:
            noisy.append(Gate("depolarize", gate.qubits, (chance,)))
    return tuple(noisy)
