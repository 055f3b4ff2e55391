"""Convert circuits to Qiskit's, and convert them back after its transpiler has run."""

from functools import cache
from typing import Any

from bellscope.circuits.gates import SLOT, Circuit, Gate
from bellscope.circuits.library import DELAY_UNITS, QISKIT_NAMES, flatten, is_unitary, matrix_of
from bellscope.circuits.noise import MAX_KRAUS_QUBITS, kraus_operators
from bellscope.circuits.stim_spelling import describe
from bellscope.errors import InputError
from bellscope.formats.circuits.channels import reversed_qubits
from bellscope.formats.circuits.qasm.writing import slot_name


def to_qiskit(circuit: Circuit, measure: bool = True) -> Any:
    """A `QuantumCircuit` with registers q and c. Noise becomes Kraus instructions, as Aer runs."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import CircuitInstruction

    result = QuantumCircuit(circuit.qubits, circuit.qubits if measure else 0)
    wires = result.qubits
    operations: dict[tuple[str, int, tuple[float, ...]], Any] = {}
    classes = qiskit_classes()
    for gate in circuit.gates:
        key = gate.name, len(gate.qubits), gate.params
        if key not in operations:
            known = classes.get(gate.name)
            operations[key] = known(*gate.params) if known else _qiskit_operation(gate)
        result.append(CircuitInstruction(operations[key], [wires[k] for k in gate.qubits]))
    if measure:
        result.measure(wires, result.clbits)
    return result


def compiled_gates(circuit: Any) -> list[Gate]:
    """The operations of a noiseless circuit that came from `to_qiskit`, measurements included."""
    gates = []
    for instruction in circuit.data:
        name, operation = instruction.name, instruction.operation
        qubits = tuple(circuit.find_bit(qubit).index for qubit in instruction.qubits)
        if name == "delay":
            params: tuple[float, ...] = (operation.duration, DELAY_UNITS.index(operation.unit))
        elif name in QISKIT_NAMES or name in ("barrier", "reset", "measure"):
            params = tuple(map(float, instruction.params))
        else:
            name, params = "unitary", flatten(reversed_qubits(operation.to_matrix()))
        gates.append(Gate(name, qubits, params))
    return gates


@cache
def qiskit_classes() -> dict[str, Any]:
    from qiskit.circuit.library import get_standard_gate_name_mapping

    standard = get_standard_gate_name_mapping()
    return {name: standard[name].base_class for name in QISKIT_NAMES | {"reset"}}


def _qiskit_operation(gate: Gate) -> Any:
    from qiskit import circuit, quantum_info

    if gate.name == "barrier":
        return circuit.Barrier(len(gate.qubits))
    if gate.name == "delay":
        return circuit.Delay(gate.params[0], DELAY_UNITS[int(gate.params[1])])
    if gate.name == SLOT:
        return circuit.Gate(slot_name(gate), len(gate.qubits), list(gate.params))
    if is_unitary(gate):
        return circuit.library.UnitaryGate(reversed_qubits(matrix_of(gate)))
    if len(gate.qubits) > MAX_KRAUS_QUBITS:
        raise InputError(
            f"{describe(gate)} is too wide for Kraus operators, which take at most "
            f"{MAX_KRAUS_QUBITS} qubits. Take the circuit as a Stim or Cirq object"
        )
    operators = [reversed_qubits(operator) for operator in kraus_operators(gate)]
    return quantum_info.Kraus(operators).to_instruction()
