"""Circuits in other tools' forms. Wire k is qubit k, and is measured into bit k."""

from functools import cache
from typing import Any

import numpy as np
import stim

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import DELAY_UNITS, is_unitary, matrix_of
from bellscope.circuits.noise import PAULI_NOISE, kraus_operators, pauli_errors
from bellscope.circuits.stim_spelling import stim_text
from bellscope.errors import InputError, require
from bellscope.formats.braket.writing import to_qasm3
from bellscope.formats.circuits.qasm.writing import can_write, refuse_slots, to_qasm2
from bellscope.formats.circuits.qiskit_writing import to_qiskit
from bellscope.paulis.lists import PauliList

__all__ = ["CIRQ_KEY", "can_write", "to_cirq", "to_qasm2", "to_qasm3", "to_qiskit", "to_stim"]

CIRQ_KEY = "m"
_PICOSECONDS = {"s": 1e12, "ms": 1e9, "us": 1e6, "ns": 1e3, "ps": 1.0}


def to_stim(circuit: Circuit) -> stim.Circuit:
    """A `stim.Circuit`. A barrier becomes TICK, and a delay a tagged identity."""
    refuse_slots(circuit.gates, "Stim")
    wires = " ".join(map(str, range(circuit.qubits)))
    return stim.Circuit(f"{stim_text(circuit.gates)}\nM {wires}")


def to_cirq(circuit: Circuit) -> Any:
    """A `cirq.Circuit` on line qubits, measured under the key `CIRQ_KEY`."""
    cirq = require("cirq", "cirq-core")
    refuse_slots(circuit.gates, "Cirq")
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
    """The library's gates without parameters that Cirq has too, by our name."""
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
