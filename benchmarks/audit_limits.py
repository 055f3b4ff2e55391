"""The audit's cases for a whole gate in few circuits, and for sampled stabilizers."""

from functools import cache, partial

import stim
from audit_scores import CHIPS, finished, of_estimate, of_rows
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM
from stabilizer_truth import stabilizer_fidelity


@cache
def two_qubit_gate():
    """Near a Clifford gate, so that a small twirl has large entries to leak."""
    gate = QuantumCircuit(2)
    gate.cz(0, 1)
    gate.s(0)
    gate.rx(0.3, 1)
    return gate, PTM(gate).data.real


def true_entry(label):
    column, row = (
        int(side[::-1].translate(str.maketrans("IXYZ", "0123")), 4) for side in label.split(" -> ")
    )
    return two_qubit_gate()[1][row, column]


def gate_case(chip, seed):
    limits = {"epsilon": 0.05, "max_circuits": 400, "min_shots": 100}
    result = finished("channel", two_qubit_gate()[0], "all", chip, seed, **limits).estimate()
    return of_rows(result, true_entry)


def twisted_ghz(qubits):
    """Its stabilizers have Y and both signs."""
    ladder = "".join(f"CX {k} {k + 1}\n" for k in range(qubits - 1))
    return stim.Circuit(f"H 0\n{ladder}S 0\nX 1\nSQRT_X {qubits - 1}")


@cache
def _truth(errors, chip):
    ideal = twisted_ghz(7)
    start = CHIPS[chip]().init_error
    return stabilizer_fidelity(ideal + stim.Circuit(errors), ideal, start)


def stabilizer_case(errors, chip, seed, **question):
    ideal = twisted_ghz(7)
    run = finished(
        "state", ideal + stim.Circuit(errors), None, chip, seed, intended=ideal, **question
    )
    return of_estimate(run.estimate().total, _truth(errors, chip))


WEAK, ONE_LARGE = "DEPOLARIZE1(0.01) 0 1 2 3 4 5 6", "Z_ERROR(0.4) 0"
CASES = {
    "limits, two-qubit gate in 400 circuits": gate_case,
    "fidelity, stabilizers, weak errors": partial(stabilizer_case, WEAK, epsilon=0.05),
    "fidelity, stabilizers, one large error": partial(stabilizer_case, ONE_LARGE, epsilon=0.05),
    "fidelity, stabilizers, 60 circuits": partial(
        stabilizer_case, ONE_LARGE, shots=30_000, max_circuits=60
    ),
}
