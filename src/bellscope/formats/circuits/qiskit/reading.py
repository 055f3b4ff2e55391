"""Read Qiskit circuits and operators."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from qiskit import QuantumCircuit, quantum_info
from qiskit import circuit as qiskit_circuit
from qiskit.circuit import library
from qiskit.exceptions import QiskitError

from bellscope.circuits.gates import Circuit, Gate, placed
from bellscope.circuits.library import (
    DELAY_UNITS,
    LIBRARY,
    equal_up_to_phase,
    is_unitary,
    matrix_of,
    product,
)
from bellscope.circuits.noise import MAX_UNITARY_QUBITS
from bellscope.errors import InputError
from bellscope.formats.circuits.builder import (
    CLASSICAL_CONTROL,
    Builder,
    check_gates,
    check_nesting,
    check_qubits,
    unbound,
)
from bellscope.formats.circuits.channels import check_width, gate_of_qiskit_map
from bellscope.formats.circuits.qasm.writing import delay_name
from bellscope.formats.circuits.qiskit.writing import qiskit_classes
from bellscope.formats.circuits.renumbering import check_bit_order, without_layout
from bellscope.formats.sources import is_a

_CLASSES = qiskit_classes()
_OPAQUE_DELAYS = {delay_name(unit): unit for unit in DELAY_UNITS}
_CIRQ_REGISTER = re.compile(r"m\d+|m_\w+")
_MAPS = ("Operator", "Kraus", "Choi", "PTM", "SuperOp", "Chi", "Stinespring")


def read_qiskit_circuit(circuit: Any, name_places: bool = True, is_state: bool = False) -> Circuit:
    """`name_places` puts the number of the instruction at fault before a message."""
    check_qubits(circuit.num_qubits)
    builder, expander = Builder(), _Expander()
    bit_of_wire: dict[int, int] = {}
    for number, (operation, wires, bits) in enumerate(_steps(circuit)):
        try:
            for gate in _placed(expander.gates(operation, 0), wires, bits):
                if gate.name == "measure":
                    builder.measure(gate.qubits)
                    bit_of_wire[gate.qubits[0]] = int(gate.params[0])
                else:
                    builder.add(gate)
        except InputError as error:
            place = f"instruction {number} ({operation.name}): " if name_places else ""
            raise InputError(f"{place}{error}") from None
    starts, ends = _layout_of(circuit)
    # Every wire of a state starts in |0>, so it does not matter where a qubit began.
    subject = without_layout(
        builder.circuit(circuit.num_qubits), ends if is_state else starts, ends
    )
    _check_measurements(circuit, ends, bit_of_wire)
    return subject


def read_qiskit_channel(source: Any) -> Circuit | None:
    """A map, operator, gate or Aer error; None for any other object."""
    if hasattr(source, "to_quantumchannel"):
        check_width(source.num_qubits, unitary=False)
        source = source.to_quantumchannel()
    if is_a(source, "qiskit", *_MAPS):
        gate = gate_of_qiskit_map(source)
        return Circuit(len(gate.qubits), (gate,))
    if not isinstance(source, qiskit_circuit.Operation | quantum_info.Pauli):
        return None
    check_qubits(source.num_qubits)
    circuit = QuantumCircuit(source.num_qubits, getattr(source, "num_clbits", 0))
    circuit.append(source, circuit.qubits, circuit.clbits)
    return read_qiskit_circuit(circuit, name_places=False)


def _layout_of(circuit: Any) -> tuple[list[int], list[int]]:
    """The wires on which the original circuit's qubits start, and those on which they end."""
    layout, wires = circuit.layout, list(range(circuit.num_qubits))
    # The importer of OpenQASM 3 makes a trivial layout, on which `final_index_layout` fails.
    if layout is None or (layout.final_layout is None and layout.initial_index_layout() == wires):
        return wires, wires
    return layout.initial_index_layout(filter_ancillas=True), layout.final_index_layout()


def _check_measurements(circuit: Any, ends: list[int], bit_of_wire: dict[int, int]) -> None:
    """Check the order of the bits within each quantum register: a compiled circuit has one."""
    groups: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for qubit, wire in enumerate(ends):
        if (bit := bit_of_wire.get(wire)) is not None:
            target = _register_name(circuit, circuit.clbits[bit])
            # Cirq declares a register for each key in the order of time, which says nothing.
            key = target if _CIRQ_REGISTER.fullmatch(target) else ""
            groups[_register_name(circuit, circuit.qubits[wire]), key][qubit] = bit
    for bit_of_qubit in groups.values():
        check_bit_order(bit_of_qubit)


def _register_name(circuit: Any, bit: Any) -> str:
    return next((register.name for register, _ in circuit.find_bit(bit).registers), "")


def _steps(circuit: Any) -> Iterator[tuple[Any, tuple[int, ...], list[int]]]:
    """Each operation, with the numbers of its qubits and of its classical bits."""
    index = {qubit: k for k, qubit in enumerate(circuit.qubits)}
    for step in circuit.data:
        bits = [circuit.find_bit(bit).index for bit in step.clbits]
        yield step.operation, tuple([index[qubit] for qubit in step.qubits]), bits


def _placed(gates: tuple[Gate, ...], wires: tuple[int, ...], bits: list[int]) -> list[Gate]:
    """Move gates to `wires`, and each measurement's bit, which is its parameter, to `bits`."""
    return [
        gate._replace(params=(bits[int(gate.params[0])],)) if gate.name == "measure" else gate
        for gate in placed(gates, wires)
    ]


class _Expander:
    """Converts operations to our gates, on qubits 0, 1, ..."""

    def __init__(self) -> None:
        # Holding each operation keeps its id from being given to another.
        self._expanded: dict[int, tuple[Any, tuple[Gate, ...]]] = {}

    def gates(self, operation: Any, depth: int) -> tuple[Gate, ...]:
        name, qubits = operation.name, tuple(range(operation.num_qubits))
        if name in _CLASSES and getattr(operation, "base_class", None) is _CLASSES[name]:
            return (Gate(name, qubits, _numbers(operation.params)),)
        if id(operation) not in self._expanded:
            check_nesting(depth)
            try:
                gates = self._expand(operation, qubits, depth)
            except (QiskitError, ArithmeticError, ValueError) as error:
                if isinstance(error, InputError):
                    raise
                raise InputError(f"{name} cannot be expanded: {error}. Correct it") from None
            self._expanded[id(operation)] = operation, gates
        return self._expanded[id(operation)][1]

    def _expand(self, operation: Any, qubits: tuple[int, ...], depth: int) -> tuple[Gate, ...]:
        if not qubits:
            return ()
        if isinstance(operation, qiskit_circuit.Measure):
            return (Gate("measure", qubits, (0,)),)
        if isinstance(operation, qiskit_circuit.Barrier):
            return (Gate("barrier", qubits),)
        if isinstance(operation, qiskit_circuit.Delay):
            return (_delay(operation.params, operation.unit),)
        if isinstance(operation, qiskit_circuit.ControlFlowOp):
            return self._control_flow(operation, depth)
        if (channel := _map_of(operation)) is not None:
            return (gate_of_qiskit_map(channel),)
        body = _definition(operation)
        if body is not None:
            return _named(operation, self._body(body, depth))
        if operation.name in _OPAQUE_DELAYS and len(qubits) == len(operation.params) == 1:
            return (_delay(operation.params, _OPAQUE_DELAYS[operation.name]),)
        if operation.name.startswith("save_"):
            return ()
        raise InputError(
            f"the gate {operation.name} is opaque, so what it does is unknown. Give it a "
            "definition, or plan with --qubits and fill in the subject yourself"
        )

    def _body(self, circuit: Any, depth: int) -> tuple[Gate, ...]:
        gates: list[Gate] = []
        for operation, wires, bits in _steps(circuit):
            inner = self.gates(operation, depth + 1)
            check_gates(len(gates) + len(inner))
            in_place = not bits and wires == tuple(range(len(wires)))
            gates += inner if in_place else _placed(inner, wires, bits)
        return tuple(gates)

    def _control_flow(self, operation: Any, depth: int) -> tuple[Gate, ...]:
        if operation.name == "box":
            return self._body(operation.blocks[0], depth)
        if operation.name != "for_loop":
            raise InputError(CLASSICAL_CONTROL)
        values, variable, body = operation.params
        check_gates(_unrolled_size(operation))
        if variable is None or variable not in body.parameters:
            once = self._body(body, depth)
            check_gates(len(values) * len(once))
            return once * len(values)
        gates: list[Gate] = []
        for value in values:
            gates += self._body(body.assign_parameters({variable: value}), depth)
            check_gates(len(gates))
        return tuple(gates)


def _unrolled_size(operation: Any) -> int:
    if operation.name != "for_loop":
        return 1
    values, _, body = operation.params
    return len(values) * max(sum(_unrolled_size(step.operation) for step in body.data), 1)


def _numbers(params: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, params))
    except (TypeError, RuntimeError):
        if names := {name for value in params for name in getattr(value, "parameters", ())}:
            raise unbound(names) from None
        raise InputError("a parameter is not a real number. Give one") from None


def _delay(params: Any, unit: str) -> Gate:
    if unit not in DELAY_UNITS or _numbers(params)[0] < 0:
        raise InputError("a delay has no fixed duration of 0 or more. Give one, such as 200ns")
    return Gate("delay", (0,), (*_numbers(params), float(DELAY_UNITS.index(unit))))


def _map_of(operation: Any) -> Any:
    """The matrix or channel that an operation carries, if it is given by one."""
    if isinstance(operation, library.UnitaryGate):
        return quantum_info.Operator(operation)
    if isinstance(operation, library.PauliEvolutionGate | library.HamiltonianGate):
        # Their definitions are only approximations of what they stand for.
        _numbers(operation.params[-1:])
        if operation.num_qubits <= MAX_UNITARY_QUBITS:
            return quantum_info.Operator(operation)
        raise InputError(
            f"an exact evolution on more than {MAX_UNITARY_QUBITS} qubits is too large. Pass "
            "circuit.decompose() to take its product formula"
        )
    if operation.name == "kraus" and operation.params:
        return quantum_info.Kraus(list(operation.params))
    if operation.name == "quantum_channel":
        check_width(operation.num_qubits, unitary=False)
        return quantum_info.SuperOp(operation.definition)
    return None


def _definition(operation: Any) -> Any:
    if isinstance(operation, quantum_info.Clifford):
        return operation.to_circuit()
    if isinstance(operation, qiskit_circuit.AnnotatedOperation | library.PermutationGate):
        from qiskit.transpiler.passes import HighLevelSynthesis

        circuit = QuantumCircuit(operation.num_qubits)
        circuit.append(operation, circuit.qubits)
        synthesis = HighLevelSynthesis(basis_gates=["u", "cx", "swap"], qubits_initially_zero=False)
        return synthesis(circuit)
    return getattr(operation, "definition", None)


def _named(operation: Any, body: tuple[Gate, ...]) -> tuple[Gate, ...]:
    """A definition that equals the library gate of its name, such as ecr, stays one gate."""
    name = operation.name.rstrip("_")
    if name not in LIBRARY or len(body) > 100 or not all(map(is_unitary, body)):
        return body
    if (operation.num_qubits, len(operation.params)) != LIBRARY[name][:2]:
        return body
    gate = Gate(name, tuple(range(operation.num_qubits)), _numbers(operation.params))
    same = equal_up_to_phase(product(body, operation.num_qubits), matrix_of(gate))
    return (gate,) if same else body
