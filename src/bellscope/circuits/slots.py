"""Put a subject into a plan's circuit."""

from bellscope.circuits.gates import SLOT, Circuit, Gate, bell_measurement, inverse
from bellscope.errors import InputError


def placed(gates: tuple[Gate, ...], wires: tuple[int, ...]) -> list[Gate]:
    """The same gates with qubit k on `wires[k]`."""
    return [Gate(name, tuple([wires[k] for k in qubits]), params) for name, qubits, params in gates]


def fill(circuit: Circuit, subject: Circuit) -> Circuit:
    """Replace each slot by the subject's gates."""
    gates: list[Gate] = []
    for gate in circuit.gates:
        if gate.name != SLOT:
            gates.append(gate)
        elif len(gate.qubits) == subject.qubits:
            gates += placed(subject.gates, gate.qubits)
        else:
            raise InputError(
                f"the subject has {subject.qubits} qubits, but the plan is for {len(gate.qubits)}"
            )
    return Circuit(circuit.qubits, tuple(gates))


def copy_gates(subject: tuple[Gate, ...], qubits: int, choi: bool) -> tuple[Gate, ...]:
    """The gates that make one copy: the subject's state, or its Choi state."""
    if not choi:
        return subject
    return (*inverse(bell_measurement(qubits)), *placed(subject, tuple(range(qubits, 2 * qubits))))
