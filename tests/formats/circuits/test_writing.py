"""Each gate in each written form, against Qiskit's matrix."""

import subprocess
import sys
import warnings

import cirq
import numpy as np
import pytest
import stim
from braket.devices import LocalSimulator
from braket.ir.openqasm import Program
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import (
    DensityMatrix,
    Operator,
    Pauli,
    SparsePauliOp,
    Statevector,
    random_unitary,
)
from qiskit_aer import AerSimulator

from bellscope.circuits.gates import SLOT, Circuit, Gate, fill
from bellscope.circuits.library import FROM_STIM, LIBRARY, QISKIT_NAMES, flatten, matrix_of, product
from bellscope.circuits.noise import pauli_noise
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError
from bellscope.formats.circuit_export import (
    CIRQ_KEY,
    can_write,
    to_cirq,
    to_qasm2,
    to_qasm3,
    to_qiskit,
    to_stim,
)
from bellscope.formats.circuits import read_subject

ANGLES = (0.7, -1.9, 2.3, 0.4)
DAMPING = Gate("kraus", (1,), flatten(np.array([[[1, 0], [0, 0.8j]], [[0, 0.6], [0, 0]]])))


def example(name, angles=ANGLES):
    """A gate on three wires, out of order, and its matrix in Qiskit's order from outside."""
    if name == "unitary":
        operation = random_unitary(8, seed=1)
        gate = Gate(name, (2, 0, 1), flatten(operation.reverse_qargs().data))
    else:
        gate = Gate(name, (2, 0, 1)[: LIBRARY[name].qubits], angles[: LIBRARY[name].params])
        if name in QISKIT_NAMES:
            operation = get_standard_gate_name_mapping()[name].base_class(*gate.params)
        else:
            operation = Operator(stim.gate_data(name).tableau.to_unitary_matrix(endian="little"))
    return Circuit(3, (gate,)), Operator(np.eye(8)).compose(operation, list(gate.qubits))


def same(matrix, expected, tolerance=1e-7):
    return Operator(matrix).equiv(expected, atol=tolerance, rtol=0)


def ours(matrix):
    return Operator(matrix).reverse_qargs()


def unmeasured(circuit):
    return circuit.remove_final_measurements(inplace=False)


def braket_result(text, shots=0, device="braket_sv"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return LocalSimulator(device).run(Program(source=text), shots=shots).result()


def braket_density(circuit, device):
    lines = [line for line in to_qasm3(circuit).splitlines() if "measure" not in line]
    text = "\n".join([*lines, "#pragma braket result density_matrix"])
    return DensityMatrix(np.array(braket_result(text, 0, device).values[0])).reverse_qargs()


@pytest.mark.parametrize("name", [*LIBRARY, "unitary"])
def test_each_gate_in_each_form(name):
    circuit, expected = example(name)
    assert same(ours(product(circuit.gates, 3)), expected)
    assert same(unmeasured(qasm2.loads(to_qasm2(circuit), strict=True)), expected)
    assert same(unmeasured(QuantumCircuit.from_qasm_str(to_qasm2(circuit))), expected)
    assert same(to_qiskit(circuit, measure=False), expected)
    assert same(ours(to_cirq(circuit).unitary()), expected)
    for written in (to_qasm2, to_qasm3, to_qiskit, to_cirq):
        assert same(ours(product(read_subject(written(circuit), "channel").gates, 3)), expected)
    if name != "unitary":
        assert read_subject(to_qasm2(circuit), "channel") == circuit


@pytest.mark.parametrize("name", [*LIBRARY, "unitary"])
def test_each_gate_on_braket(name):
    circuit, expected = example(name)
    start = Circuit(3, tuple(Gate("u3", (k,), (0.5 + k, 1.0 - k, 0.0)) for k in range(3)))
    state = Statevector(to_qiskit(start, measure=False)).evolve(expected)
    found = braket_density(Circuit(3, start.gates + circuit.gates), "braket_sv")
    np.testing.assert_allclose(found.data, DensityMatrix(state).data, atol=1e-7)


@pytest.mark.parametrize("name", LIBRARY)
@pytest.mark.parametrize("quarters", [(1, 2, -1, 3), (2, 0, 2, 1)])
def test_each_gate_in_stim_if_and_only_if_it_is_clifford(name, quarters):
    circuit, expected = example(name, tuple(np.pi / 2 * k for k in quarters))
    images = [
        SparsePauliOp.from_operator(expected @ Operator(Pauli(label)) @ expected.adjoint())
        for label in ("XII", "IXI", "IIX", "ZII", "IZI", "IIZ")
    ]
    if all(len(image) == 1 for image in images):
        tableau = to_stim(circuit).to_tableau(ignore_measurement=True)
        assert same(tableau.to_unitary_matrix(endian="little"), expected, 1e-6)
    else:
        assert name not in FROM_STIM.values()
        with pytest.raises(InputError, match="Clifford"):
            to_stim(circuit)


@pytest.mark.parametrize("name", ["rx", "ry", "rz", "p", "rzz", "cp"])
@pytest.mark.parametrize("angle", [0.3, 1e-7, np.pi / 4, np.pi / 2 + 1e-6, np.pi - 1e-5])
def test_a_near_clifford_is_not_rounded(name, angle):
    assert first_non_clifford(example(name, (angle,))[0].gates) is not None


@given(st.integers(1, 4), st.integers(0, 10**6), st.booleans())
def test_a_matrix_is_written_in_gates_that_qiskit_loads(qubits, seed, degenerate):
    matrix = random_unitary(2**qubits, seed=seed).data
    if degenerate:
        matrix = np.eye(2**qubits)[np.random.default_rng(seed).permutation(2**qubits)]
    text = to_qasm2(Circuit(qubits, (Gate("unitary", tuple(range(qubits)), flatten(matrix)),)))
    loaded = qasm2.loads(text).remove_final_measurements(inplace=False)
    assert same(Operator(loaded).reverse_qargs().data, matrix, 1e-11)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_angles_keep_every_digit(angle):
    text = to_qasm2(Circuit(1, (Gate("rz", (0,), (angle,)),)))
    assert qasm2.loads(text, strict=True).data[0].params == [angle]


def test_slots_are_opaque_and_can_be_declared_unused():
    slot, timed = Gate(SLOT, (1, 2)), Gate(SLOT, (1, 2), (0.25,))
    loaded = qasm2.loads(to_qasm2(Circuit(3, (timed,))))
    assert (loaded.data[0].name, loaded.data[0].params) == ("evolve", [0.25])
    assert to_qasm2(Circuit(3, (slot, slot)), declare=slot).count("opaque subject q0,q1;") == 1
    assert "opaque evolve(t) q0,q1;" in to_qasm2(Circuit(3, ()), declare=timed)
    assert to_qiskit(Circuit(3, (slot,))).data[0].name == "subject"
    for writer in (to_qasm3, to_cirq, to_stim):
        with pytest.raises(InputError, match="needs the subject"):
            writer(Circuit(3, (slot,)))


def test_fill_keeps_the_order_of_qubits():
    plan = Circuit(4, (Gate(SLOT, (0, 1)), Gate(SLOT, (2, 3))))
    filled = fill(plan, Circuit(2, (Gate("cx", (1, 0)),)))
    assert filled.gates == (Gate("cx", (1, 0)), Gate("cx", (3, 2)))
    with pytest.raises(InputError, match="3 qubits"):
        fill(plan, Circuit(3, ()))


def test_wire_k_is_bit_k_with_idle_wires_kept():
    wait = Gate("delay", (2,), (2.0, 3.0))
    steps = Gate("x", (0,)), Gate("reset", (0,)), Gate("barrier", (0, 1, 2, 3)), Gate("x", (1,))
    circuit = Circuit(4, (*steps, wait))
    assert braket_result(to_qasm3(circuit), 3).measurements.tolist() == [[0, 1, 0, 0]] * 3
    assert cirq.Simulator().run(to_cirq(circuit)).records[CIRQ_KEY].tolist() == [[[0, 1, 0, 0]]]
    assert to_stim(circuit).compile_sampler().sample(1).tolist() == [[0, 1, 0, 0]]
    assert AerSimulator().run(to_qiskit(circuit), shots=3).result().get_counts() == {"0010": 3}
    for written in (to_qasm2, to_qiskit):
        assert read_subject(written(circuit), "state") == circuit
    assert {"delay[2.0us] $2;", "rz(0.0) $3;"} <= set(to_qasm3(circuit).splitlines())
    assert Gate("delay", (2,), (2000.0, 4.0)) in read_subject(to_cirq(circuit), "state").gates


def test_noise_is_kept_or_refused():
    start = [Gate("u3", (k,), (0.5 + k, 1.0 - k, 0.0)) for k in range(2)] + [Gate("cx", (0, 1))]
    errors = [(0.1, (1, 2)), (0.2, (3, 0))]
    noise = DAMPING, pauli_noise((1, 0), errors), Gate("depolarize", (0,), (0.1,))
    circuit = Circuit(2, (*start, *noise))
    a, b = cirq.LineQubit.range(2)
    by_hand = cirq.Circuit(
        [cirq.MatrixGate(matrix_of(g)).on(*[(a, b)[k] for k in g.qubits]) for g in start],
        cirq.amplitude_damp(0.36).on(b),
        cirq.S(b),
        cirq.asymmetric_depolarize(error_probabilities={"XY": 0.1, "ZI": 0.2, "II": 0.7}).on(b, a),
        cirq.depolarize(0.1).on(a),
    )
    simulator = cirq.DensityMatrixSimulator(dtype=np.complex128)
    expected = simulator.simulate(by_hand).final_density_matrix
    for found in (
        simulator.simulate(to_cirq(circuit)[:-1]).final_density_matrix,
        DensityMatrix(to_qiskit(circuit, measure=False)).reverse_qargs().data,
        braket_density(circuit, "braket_dm").reverse_qargs().data,
    ):
        np.testing.assert_allclose(found, expected, atol=1e-12)
    assert can_write(Circuit(2, tuple(start)))
    for gate in noise:
        assert not can_write(Circuit(2, (gate,)))
        with pytest.raises(InputError, match="cannot express"):
            to_qasm2(Circuit(2, (gate,)))
    with pytest.raises(InputError, match="Stim cannot"):
        to_stim(Circuit(2, (DAMPING,)))


def test_stim_input_and_qasm_output_do_not_import_qiskit():
    script = """
import sys
from bellscope.backends.simulators.simulator import Simulator
from bellscope.formats.circuit_export import to_qasm2
from bellscope.formats.circuits import read_subject
for source in ("H 0\\nSQRT_YY 0 1", [[0, 1], [1, 0]]):
    circuit = read_subject(read_subject(source, "channel"), "channel")
    to_qasm2(circuit)
    Simulator().load(circuit, True)
assert "qiskit" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
