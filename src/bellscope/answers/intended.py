"""The ideal gate or state that an answer is compared with."""

import numpy as np

from bellscope.arrays import Floats
from bellscope.circuits.evolution import state_vector
from bellscope.circuits.gates import Circuit, copy_gates
from bellscope.circuits.library import is_unitary
from bellscope.circuits.stim_spelling import describe, first_non_clifford
from bellscope.errors import InputError, located
from bellscope.formats.circuits import read_subject
from bellscope.paulis.dense import traces_of, transpose_input
from bellscope.runs.setup import KINDS, Kind, copy_width, most_dense_qubits

MAX_DENSE_QUBITS = most_dense_qubits("channel")


def read_intended(source: object, qubits: int, kind: Kind = "channel") -> Circuit:
    """The gate that a channel should be, or the circuit of a state's target."""
    is_gate = KINDS[kind].choi
    noun = "gate" if is_gate else "state"
    with located(f"the intended {noun}"):
        gate = read_subject(source, kind)
        steps = tuple(step for step in gate.gates if step.name not in ("barrier", "delay"))
        if gate.qubits != qubits:
            raise InputError(f"it has {gate.qubits} qubits, but the {kind} has {qubits}")
        if noisy := next((step for step in steps if not is_unitary(step)), None):
            raise InputError(f"{describe(noisy)} is not unitary. Give the ideal {noun}")
        if not is_gate and (obstacle := first_non_clifford(steps)):
            raise InputError(
                f"{describe(obstacle)} is no Clifford gate. Give a stabilizer state, or give "
                "another state's projector as an --observable"
            )
        if qubits > MAX_DENSE_QUBITS and (obstacle := first_non_clifford(steps)):
            raise InputError(
                f"{describe(obstacle)} is no Clifford gate, and other gates are limited to "
                f"{MAX_DENSE_QUBITS} qubits"
            )
    return Circuit(qubits, steps)


def ideal_values(target: Circuit, kind: Kind) -> Floats:
    """Every Pauli of a small state, or entry of a small gate, in the order of `PauliList.all`."""
    choi = KINDS[kind].choi
    gates = copy_gates(target.gates, target.qubits, choi)
    vector = state_vector(gates, copy_width(kind, target.qubits))
    values = traces_of(np.outer(vector, vector.conj())).real
    return np.round(transpose_input(values) if choi else values, 12)
