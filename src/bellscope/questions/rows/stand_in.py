"""The dearest subject for a list of Paulis: one is ±1, and all others are zero.

Zeros take the most shots, and a large value the most calibration.
"""

import numpy as np

from bellscope.arrays import Bytes
from bellscope.circuits.gates import Circuit, Gate, basis_change, inverse
from bellscope.paulis.lists import PauliList

_WHOLLY = (0.75,)


def one_large_value(paulis: PauliList, qubits: int) -> Circuit:
    """A state or a channel that keeps the heaviest of these. If it is alone, that is zero too."""
    mixing = [Gate("depolarize", (qubit,), _WHOLLY) for qubit in range(qubits)]
    *inputs, output = paulis.codes[paulis.weights.argmax()].reshape(-1, qubits)
    if len(paulis) == 1 or not all(codes.any() for codes in (*inputs, output)):
        return Circuit(qubits, tuple(mixing))
    read = [gate for codes in inputs for gate in _onto_first_qubit(codes)]
    dephasing = Gate("pauli_noise", (0,), (0.5, 3.0))
    return Circuit(qubits, (*read, dephasing, *mixing[1:], *inverse(_onto_first_qubit(output))))


def _onto_first_qubit(codes: Bytes) -> list[Gate]:
    """Gates that turn a Pauli into ±Z on qubit 0."""
    first, *others = np.flatnonzero(codes).tolist()
    gates = basis_change(codes.tolist()) + [Gate("cx", (qubit, first)) for qubit in others]
    return gates + [Gate("swap", (0, first))] * (first > 0)
