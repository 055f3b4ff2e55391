"""Cirq's circuits, gates and channels, in and out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import DELAY_UNITS, is_unitary, matrix_of
from bellscope.circuits.noise import (
    MAX_KRAUS_QUBITS,
    MAX_UNITARY_QUBITS,
    PAULI_NOISE,
    kraus_operators,
    pauli_errors,
)
from bellscope.errors import InputError, located, require
from bellscope.formats.circuits.builder import (
    CLASSICAL_CONTROL,
    Builder,
    check_gates,
    check_nesting,
    check_qubits,
    unbound,
)
from bellscope.formats.circuits.channels import gate_of_matrices
from bellscope.formats.circuits.qasm.writing import refuse_slots
from bellscope.formats.circuits.renumbering import check_bit_order
from bellscope.paulis.lists import PauliList

cirq = require("cirq", "cirq-core")

_NAMED = {
    **{"id": cirq.I, "x": cirq.X, "y": cirq.Y, "z": cirq.Z, "h": cirq.H},
    **{"s": cirq.S, "sdg": cirq.S**-1, "t": cirq.T, "tdg": cirq.T**-1},
    **{"sx": cirq.X**0.5, "sxdg": cirq.X**-0.5, "reset": cirq.ResetChannel()},
    **{"cx": cirq.CNOT, "cz": cirq.CZ, "swap": cirq.SWAP, "iswap": cirq.ISWAP},
    **{"ccx": cirq.CCX, "ccz": cirq.CCZ, "cswap": cirq.CSWAP},
}
_PICOSECONDS = {"s": 1e12, "ms": 1e9, "us": 1e6, "ns": 1e3, "ps": 1.0}
_ROTATIONS = {cirq.XPowGate: "rx", cirq.YPowGate: "ry", cirq.ZPowGate: "rz"}
_ROTATIONS |= {cirq.XXPowGate: "rxx", cirq.YYPowGate: "ryy", cirq.ZZPowGate: "rzz"}
_ROTATIONS |= {cirq.CZPowGate: "cp"}


def read_cirq(source: Any) -> Circuit | None:
    """A circuit, operation or gate; None for any other object."""
    if isinstance(source, cirq.Gate):
        source = source.on(*cirq.LineQid.for_gate(source))
    if isinstance(source, cirq.Operation | cirq.Moment):
        source = cirq.Circuit(source)
    if not isinstance(source, cirq.AbstractCircuit):
        return None
    index = _numbering(sorted(source.all_qubits()))
    qubits = max(index.values(), default=-1) + 1
    check_qubits(qubits)
    check_gates(_size(source, 0))
    builder = Builder()
    for number, moment in enumerate(source):
        with located(f"moment {number}"):
            for operation in moment:
                _add(builder, operation, index)
    return builder.circuit(qubits)


def _numbering(qubits: list[Any]) -> dict[Any, int]:
    """Line qubits keep their numbers, gaps included. Others are numbered in sorted order."""
    if any(qubit.dimension != 2 for qubit in qubits):
        raise InputError("the circuit acts on a qudit. Give a circuit on qubits")
    lines = [qubit for qubit in qubits if isinstance(qubit, cirq.LineQubit | cirq.LineQid)]
    if len(lines) == len(qubits) and all(qubit.x >= 0 for qubit in lines):
        return {qubit: qubit.x for qubit in lines}
    index = {qubit: k for k, qubit in enumerate(qubits)}
    for qubit in lines:
        if index[qubit] != qubit.x:
            raise InputError(
                f"{qubit!r} is qubit {index[qubit]} in this circuit's sorted order, but in a Pauli "
                f"it means qubit {qubit.x}. Map all the qubits to cirq.LineQubit, from 0 up, with "
                "circuit.transform_qubits"
            )
    return index


def _size(circuit: Any, depth: int) -> int:
    check_nesting(depth)
    size = 0
    for operation in circuit.all_operations():
        inner = operation.untagged
        if isinstance(inner, cirq.CircuitOperation) and isinstance(inner.repetitions, int):
            size += abs(inner.repetitions) * max(_size(inner.circuit, depth + 1), 1)
        else:
            size += 1
        check_gates(size)
    return size


def _add(builder: Builder, operation: Any, index: dict[Any, int]) -> None:
    if cirq.control_keys(operation) or getattr(operation.untagged, "repeat_until", None):
        raise InputError(CLASSICAL_CONTROL)
    if cirq.is_parameterized(operation):
        raise unbound(cirq.parameter_names(operation))
    qubits = tuple(index[qubit] for qubit in operation.qubits)
    if isinstance(operation.gate, cirq.MeasurementGate | cirq.PauliMeasurementGate):
        builder.measure(qubits)
        # A default key names its qubits, which shows that no router has moved them since.
        unmoved = operation.gate.key == ",".join(map(str, operation.qubits))
        if isinstance(operation.gate, cirq.MeasurementGate) and not unmoved:
            check_bit_order({qubit: bit for bit, qubit in enumerate(qubits)})
    elif gates := list(_gates(operation.gate, qubits)):
        builder.extend(gates)
    elif qubits:
        parts = cirq.decompose_once(operation, None)
        if parts is None or any(qubit not in index for part in parts for qubit in part.qubits):
            raise InputError(
                f"{str(operation)[:80]} has no matrix of a usable size and no decomposition on "
                "its own qubits. Write it with smaller gates"
            )
        for part in parts:
            _add(builder, part, index)


def _gates(gate: Any, qubits: tuple[int, ...]) -> Iterator[Gate]:
    """Our gates for one of Cirq's; none if it has to be decomposed first."""
    if gate is None or not qubits:
        return
    rotation = next((name for kind, name in _ROTATIONS.items() if isinstance(gate, kind)), None)
    # An exponent that is not finite goes on to the builder, which refuses it.
    comparable = not rotation or np.isfinite(gate.exponent)
    if comparable and (names := [name for name, known in _NAMED.items() if known == gate]):
        yield Gate(names[0], qubits)
    elif rotation:
        yield Gate(rotation, qubits, (float(np.pi * gate.exponent),))
    elif isinstance(gate, cirq.WaitGate):
        duration = float(gate.duration.total_nanos()), float(DELAY_UNITS.index("ns"))
        yield from (Gate("delay", (k,), duration) for k in qubits)
    elif isinstance(gate, cirq.IdentityGate):
        yield from (Gate("id", (k,)) for k in qubits)
    elif isinstance(gate, cirq.DepolarizingChannel) and len(qubits) <= MAX_UNITARY_QUBITS:
        yield Gate("depolarize", qubits, (float(gate.p),))
    elif len(qubits) <= MAX_UNITARY_QUBITS and cirq.has_unitary(gate):
        yield gate_of_matrices(cirq.unitary(gate))._replace(qubits=qubits)
    elif len(qubits) <= MAX_KRAUS_QUBITS and cirq.has_kraus(gate):
        yield gate_of_matrices(cirq.kraus(gate))._replace(qubits=qubits)


def write_cirq(circuit: Circuit, key: str) -> Any:
    refuse_slots(circuit.gates, "Cirq")
    wires = cirq.LineQubit.range(circuit.qubits)
    barrier = WaitGate(cirq.Duration(picos=0))
    parts: list[list[Any]] = [[]]
    for gate in circuit.gates:
        if gate.name == "barrier":
            parts += [barrier.on_each([wires[k] for k in gate.qubits]), []]
        else:
            operation = _NAMED.get(gate.name) or _cirq_gate(gate)
            parts[-1].append(operation.on(*[wires[k] for k in gate.qubits]))
    parts.append([cirq.measure(*wires, key=key)])
    return cirq.Circuit([moment for part in parts for moment in cirq.Circuit(part)])


class WaitGate(cirq.WaitGate):  # type: ignore[misc, name-defined]
    """Cirq has no barrier, and its compilers merge all that has a unitary.

    This is a wait of no duration that claims to have none. Devices, simulators and JSON take it for
    the plain `WaitGate` whose name it bears.
    """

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


def _cirq_gate(gate: Gate) -> Any:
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
