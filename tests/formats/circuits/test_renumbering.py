"""Paulis never land on the wrong qubits of a circuit that a compiler has renumbered."""

import contextlib

import cirq
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2, qasm3, transpile
from qiskit import quantum_info as qi
from qiskit.transpiler import CouplingMap

from bellscope.circuits.evolution import effective, state_vector
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import product
from bellscope.errors import InputError
from bellscope.formats.circuits import read_subject

TWO = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[3];\n'
THREE = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


def original(swap=False):
    circuit = QuantumCircuit(3)
    for qubit in range(3):
        circuit.u(0.5 + qubit, 0.3, 0.9, qubit)
    circuit.cy(0, 1)
    if swap:
        circuit.swap(0, 1)
    circuit.cy(1, 2)
    return circuit


def compiled(circuit, wires, layout, level=1):
    line = CouplingMap.from_line(wires)
    options = {"initial_layout": layout, "optimization_level": level, "seed_transpiler": 1}
    return transpile(circuit, coupling_map=line, basis_gates=["cz", "rz", "sx"], **options)


def state_of(source):
    subject = read_subject(source, "state")
    return qi.Statevector(state_vector(effective(subject.gates), subject.qubits)).reverse_qargs()


def test_a_layout_with_one_meaning_is_undone():
    measured = original().measure_all(inplace=False)
    circuit = compiled(measured, 6, [5, 4, 3])
    assert state_of(circuit).equiv(qi.Statevector(original()))
    channel = product(effective(read_subject(circuit, "channel").gates), 3)
    assert qi.Operator(channel).reverse_qargs().equiv(original())


def test_an_elided_swap_is_followed_for_a_state_and_refused_for_a_channel():
    circuit = compiled(original(swap=True), 6, [4, 3, 5], level=2)
    assert state_of(circuit).equiv(qi.Statevector(original(swap=True)))
    with pytest.raises(InputError, match=r"start on \[4, 3, 5\] and end on"):
        read_subject(circuit, "channel")


@pytest.mark.parametrize("kind", ["state", "channel"])
@pytest.mark.parametrize(
    "circuit",
    [
        transpile(original(swap=True), optimization_level=2),
        compiled(original(), 3, [2, 1, 0]),
        compiled(original(), 4, [1, 2, 3]),
    ],
    ids=["elided swap", "reversed", "shifted"],
)
def test_a_layout_with_two_meanings_is_refused_and_its_cure_works(circuit, kind):
    with pytest.raises(InputError, match="either numbering") as refusal:
        read_subject(circuit, kind)
    cure = str(refusal.value).partition("drop the layout: ")[2]
    physical = eval(cure, {"QuantumCircuit": QuantumCircuit, "circuit": circuit})
    assert state_of(physical).equiv(qi.Statevector(circuit))


def test_trivial_layouts_change_nothing():
    assert state_of(compiled(original(), 4, [0, 1, 2])).num_qubits == 4
    assert read_subject(qasm3.loads(THREE + "x $1;"), "state") == Circuit(2, (Gate("x", (1,)),))


@settings(max_examples=40)
@given(st.permutations(range(7)), st.booleans(), st.integers(0, 2))
def test_paulis_in_either_numbering_are_right_or_out_of_range(wires, swap, level):
    circuit = compiled(original(swap), 7, wires[:3], level)
    with contextlib.suppress(InputError):
        found, truth = state_of(circuit), qi.Statevector(original(swap))
        for qubit, wire in enumerate(circuit.layout.final_index_layout()):
            for number in {qubit, wire}.intersection(range(found.num_qubits)):
                value = found.expectation_value(qi.Pauli("Y"), [number])
                assert np.isclose(value, truth.expectation_value(qi.Pauli("Y"), [qubit]))


def crossed():
    circuit = QuantumCircuit(2, 2)
    circuit.measure([1, 0], [0, 1])
    return circuit


def wrapped(inner, bits):
    circuit = QuantumCircuit(2, 2)
    circuit.append(inner.to_instruction(), [0, 1], bits)
    return circuit


A, B, C = cirq.LineQubit.range(3)


@pytest.mark.parametrize(
    "source",
    [
        crossed(),
        wrapped(crossed(), [0, 1]),
        qasm2.dumps(crossed()),
        qasm3.dumps(crossed()),
        TWO + "creg a[1]; creg b[1]; measure q[2] -> a[0]; measure q[0] -> b[0];",
        THREE + "bit[2] c; c[0] = measure $7; c[1] = measure $4;",
        THREE + "qubit[2] q; bit[2] c; c = measure q[{1, 0}];",
        THREE + "qubit[2] q; bit[2] c; box { c[1] = measure q[0]; } c[0] = measure q[1];",
        cirq.Circuit(cirq.measure(B, A, key="m")),
        cirq.Circuit(cirq.measure(A, B)).transform_qubits({A: B, B: A}),
    ],
    ids=range(10),
)
def test_measurements_out_of_order_are_refused(source):
    with pytest.raises(InputError, match="remove the measurements"):
        read_subject(source, "state")


@pytest.mark.parametrize(
    "source",
    [
        wrapped(crossed(), [1, 0]),
        TWO + "creg c[2]; measure q[2] -> c[1]; measure q[1] -> c[0];",
        TWO + "creg a[1]; creg b[2]; measure q[0] -> a[0]; measure q[2] -> b[0];",
        TWO + "creg c[1]; creg meas[3]; measure q[2] -> c[0]; measure q -> meas;",
        TWO + "qreg r[1]; creg a[1]; creg b[3]; measure r -> a; measure q -> b;",
        cirq.Circuit(cirq.measure(C, key="a"), cirq.measure(A, B, key="b")).to_qasm(),
        cirq.Circuit(cirq.measure(C, A)),
        "M 2 0",
    ],
    ids=range(8),
)
def test_ordinary_measurements_are_dropped(source):
    assert read_subject(source, "state").gates == ()


@pytest.mark.parametrize(
    "other", [cirq.GridQubit(0, 0), cirq.LineQubit(-1), cirq.NamedQubit("a")], ids=str
)
def test_cirq_line_qubits_never_change_their_numbers(other):
    with pytest.raises(InputError, match="transform_qubits"):
        read_subject(cirq.Circuit(cirq.CNOT(A, C), cirq.H(other)), "state")


def test_cirq_qubits_may_follow_an_unbroken_line():
    circuit = cirq.Circuit(cirq.CCX(cirq.NamedQubit("a"), B, A))
    assert read_subject(circuit, "state") == Circuit(3, (Gate("ccx", (2, 1, 0)),))


def test_a_file_in_which_cirq_shifted_the_qubits():
    circuit = cirq.Circuit(cirq.CNOT(C, B))
    with pytest.raises(InputError, match=r"line \d+: .*qubit_order"):
        read_subject(circuit.to_qasm(), "state")
    cured = circuit.to_qasm(qubit_order=cirq.LineQubit.range(3))
    assert read_subject(cured, "state") == read_subject(circuit, "state")
