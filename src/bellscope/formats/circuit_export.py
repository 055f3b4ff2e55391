"""The writers of circuits, under their documented names. Wire k is measured into bit k."""

from typing import Any

from bellscope.circuits.gates import Circuit
from bellscope.formats.braket.writing import to_qasm3
from bellscope.formats.circuits.qasm.writing import can_write, to_qasm2
from bellscope.formats.circuits.qiskit.writing import to_qiskit
from bellscope.formats.circuits.stim import to_stim

__all__ = ["CIRQ_KEY", "can_write", "to_cirq", "to_qasm2", "to_qasm3", "to_qiskit", "to_stim"]

CIRQ_KEY = "m"


def to_cirq(circuit: Circuit) -> Any:
    """A `cirq.Circuit` on line qubits, measured under the key `CIRQ_KEY`."""
    from bellscope.formats.circuits.cirq import write_cirq

    return write_cirq(circuit, CIRQ_KEY)
