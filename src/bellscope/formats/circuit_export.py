"""Circuits in other tools' forms. Wire k is qubit k, and is measured into bit k."""

from functools import cache
from typing import Any

import numpy as np
import stim

from bellscope.circuits.gates import SLOT, Circuit, Gate
from bellscope.circuits.library import DELAY_UNITS, QISKIT_NAMES, is_unitary, matrix_of
from bellscope.circuits.noise import MAX_KRAUS_QUBITS, PAULI_NOISE, kraus_operators, pauli_errors
from bellscope.circuits.stim_spelling import describe, stim_text
from bellscope.errors import InputError, require
from bellscope.formats.channels import reversed_qubits
from bellscope.formats.qasm_writing import can_write, slot_name, to_qasm2, to_qasm3
from bellscope.paulis.lists import PauliList

__all__ = ["CIRQ_KEY", "can_write", "to_cirq", "to_qasm2", "to_qasm3", "to_qiskit", "to_stim"]

CIRQ_KEY = "m"
_PICOSECONDS = {"s": 1e12, "ms": 1e9, "us": 1e6, "ns": 1e3, "ps": 1.0}


def to_stim(circuit: Circuit) -> stim.Circuit:
    """A `stim.Circuit`. A barrier becomes TICK, and a delay a tagged identity."""
    _refuse_slots(circuit, "Stim")
    return stim.Circuit(
        f"{stim_text(circuit.gates)}\nM {' '.join(map(str, range(circuit.qubits)))}"
    )


def to_qiskit(circuit: Circuit, measure: bool = True) -> Any:
    """A `QuantumCircuit` with registers q and c. Noise becomes Kraus instructions, as Aer runs."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import CircuitInstruction

    result = QuantumCircuit(circuit.qubits, circuit.qubits if measure else 0)
    wires = result.qubits
    operations: dict[tuple[str, int, tuple[float, ...]], Any] = {}
    classes = _qiskit_classes()
    for gate in circuit.gates:
        key = gate.name, len(gate.qubits), gate.params
        if key not in operations:
            known = classes.get(gate.name)
            operations[key] = known(*gate.params) if known else _qiskit_operation(gate)
        result.append(CircuitInstruction(operations[key], [wires[k] for k in gate.qubits]))
    if measure:
        result.measure(wires, result.clbits)
    return result


def to_cirq(circuit: Circuit) -> Any:
    """A `cirq.Circuit` on line qubits, measured under the key `CIRQ_KEY`."""
    cirq = require("cirq", "cirq-core")
    _refuse_slots(circuit, "Cirq")
    wires = cirq.LineQubit.range(circuit.qubits)
    named = cirq_gates(cirq)
    parts: list[list[Any]] = [[]]
    for gate in circuit.gates:
        if gate.name == "barrier":
            parts += [cirq_barrier(cirq).on_each([wires[k] for k in gate.qubits]), []]
        else:
            operation = named.get(gate.name) or _cirq_gate(cirq, gate)
            parts[-1].append(operation.on(*[wires[k] for k in gate.qubits]))
    parts.append([cirq.measure(*wires, key=CIRQ_KEY)])
    return cirq.Circuit([moment for part in parts for moment in cirq.Circuit(part)])


def cirq_gates(cirq: Any) -> dict[str, Any]:
    """Cirq's forms of the gates without parameters that both name."""
    return {
        **{"id": cirq.I, "x": cirq.X, "y": cirq.Y, "z": cirq.Z, "h": cirq.H},
        **{"s": cirq.S, "sdg": cirq.S**-1, "t": cirq.T, "tdg": cirq.T**-1},
        **{"sx": cirq.X**0.5, "sxdg": cirq.X**-0.5, "reset": cirq.ResetChannel()},
        **{"cx": cirq.CNOT, "cz": cirq.CZ, "swap": cirq.SWAP, "iswap": cirq.ISWAP},
        **{"ccx": cirq.CCX, "ccz": cirq.CCZ, "cswap": cirq.CSWAP},
    }


@cache
def cirq_barrier(cirq: Any) -> Any:
    """Cirq has no barrier, and its compilers merge all that has a unitary.

    This is a wait of no duration that claims to have none. Devices, simulators and JSON take it for
    the plain `WaitGate` whose name it bears.
    """

    class WaitGate(cirq.WaitGate):  # type: ignore[misc]
        def _has_unitary_(self) -> bool:
            return False

        def _unitary_(self) -> Any:
            return np.eye(2, dtype=np.complex128)

        def _decompose_(self, qubits: Any) -> Any:
            return NotImplemented

        def _trace_distance_bound_(self) -> float:
            return 1.0

        def _has_stabilizer_effect_(self) -> bool:
            return True

        def _act_on_(self, state: Any, qubits: Any) -> bool:
            return True

        def _qasm_(self, args: Any, qubits: Any) -> Any:
            return args.format("barrier {0};\n", *qubits)

        @classmethod
        def _json_namespace_(cls) -> str:
            return ""

    return WaitGate(cirq.Duration(picos=0))


def _refuse_slots(circuit: Circuit, tool: str) -> None:
    if any(gate.name == SLOT for gate in circuit.gates):
        raise InputError(
            f"{tool} has no opaque gates, so it needs the subject. Give the subject's circuit, "
            "or use OpenQASM 2"
        )


def _qiskit_classes() -> dict[str, Any]:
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


def _cirq_gate(cirq: Any, gate: Gate) -> Any:
    if gate.name in ("rx", "ry", "rz"):
        return getattr(cirq, gate.name)(gate.params[0])
    if is_unitary(gate):
        return cirq.MatrixGate(matrix_of(gate), name=gate.name)
    if gate.name == "delay":
        unit = DELAY_UNITS[int(gate.params[1])]
        if unit == "dt":
            raise InputError("Cirq cannot hold a delay in dt. Give its duration in ns or us")
        return cirq.WaitGate(cirq.Duration(picos=gate.params[0] * _PICOSECONDS[unit]))
    if gate.name in PAULI_NOISE:
        chances, codes = pauli_errors(gate)
        errors = {"I" * len(gate.qubits): max(1 - float(np.sum(chances)), 0.0)}
        for label, chance in zip(PauliList(codes).labels(), chances.tolist(), strict=True):
            errors[label] = errors.get(label, 0.0) + chance
        return cirq.asymmetric_depolarize(error_probabilities=errors)
    return cirq.KrausChannel(list(kraus_operators(gate)))
