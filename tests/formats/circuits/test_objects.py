"""Subjects given as other tools' objects, or as matrices."""

import cirq
import numpy as np
import pytest
import stim
import sympy
from qiskit import QuantumCircuit
from qiskit import quantum_info as qi
from qiskit.circuit import Parameter, library
from qiskit_aer import noise

from bellscope.circuits.evolution import density_matrix
from bellscope.circuits.gates import Circuit, Gate, copy_gates
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError
from bellscope.formats.circuits import read_subject


def choi_state(source):
    circuit = read_subject(source, "channel")
    gates = tuple(gate for gate in circuit.gates if gate.name != "barrier")
    return density_matrix(copy_gates(gates, circuit.qubits, True), 2 * circuit.qubits)


def choi_of_kraus(operators):
    """The reference first, and qubit 0 as the first factor of each half."""
    vectors = np.array([np.transpose(operator).ravel() for operator in operators])
    return vectors.T @ vectors.conj() / len(operators[0])


def assert_is_qiskit_map(source, channel):
    operators = [qi.Operator(k).reverse_qargs().data for k in qi.Kraus(qi.SuperOp(channel)).data]
    np.testing.assert_allclose(choi_state(source), choi_of_kraus(operators), atol=1e-7)


@pytest.mark.parametrize("form", [qi.Kraus, qi.Choi, qi.PTM, qi.SuperOp, qi.Chi, qi.Stinespring])
@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_qiskit_channels(form, qubits):
    channel = qi.random_quantum_channel(2**qubits, rank=3, seed=qubits)
    assert_is_qiskit_map(form(channel), channel)


@pytest.mark.parametrize(
    "operator",
    [
        qi.random_unitary(8, seed=1),
        qi.random_clifford(3, seed=2),
        qi.Pauli("XYI"),
        library.CXGate(ctrl_state=0),
        library.MCXGate(3),
        library.XXPlusYYGate(0.3, 0.8),
        library.RYGate(0.4).control(2, annotated=True),
        library.UnitaryGate(qi.random_unitary(4, seed=3)),
        library.PauliEvolutionGate(qi.SparsePauliOp(["XY", "ZI"], [0.5, 0.9]), 0.7),
        library.QFTGate(3),
        library.PermutationGate([2, 0, 1]),
    ],
    ids=lambda operator: type(operator).__name__,
)
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_qiskit_operators(operator):
    assert_is_qiskit_map(operator, qi.Operator(operator))


@pytest.mark.parametrize("method", ["initialize", "prepare_state"])
def test_state_preparation(method):
    state = qi.random_statevector(8, seed=4)
    circuit = QuantumCircuit(3)
    getattr(circuit, method)(state, [2, 0, 1])
    expected = qi.DensityMatrix(circuit).reverse_qargs().data
    found = density_matrix(read_subject(circuit, "state").gates, 3)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_aer_noise_in_a_circuit():
    errors = [
        (noise.amplitude_damping_error(0.3), [1]),
        (noise.pauli_error([("XY", 0.2), ("II", 0.8)]), [1, 0]),
        (noise.thermal_relaxation_error(50, 30, 10), [0]),
        (noise.PauliLindbladError(["ZX"], [0.1]), [0, 1]),
    ]
    circuit, expected = QuantumCircuit(2), qi.SuperOp(np.eye(16))
    for error, wires in errors:
        circuit.append(error, wires)
        circuit.sx(1)
        expected = expected.compose(error.to_quantumchannel(), wires)
        expected = expected.compose(library.SXGate(), [1])
    circuit.save_density_matrix()
    circuit.measure_all()
    assert_is_qiskit_map(circuit, expected)
    assert_is_qiskit_map(errors[1][0], errors[1][0].to_quantumchannel())


def test_pauli_channels_stay_within_reach_of_stim():
    error = noise.depolarizing_error(0.1, 2)
    for source in (error, qi.PTM(error), cirq.phase_damp(0.2), cirq.bit_flip(0.1)):
        assert first_non_clifford(read_subject(source, "channel").gates) is None


def test_bare_matrices_have_qubit_0_first():
    np.testing.assert_allclose(choi_state(np.eye(4)[[0, 1, 3, 2]]), choi_state("CX 0 1"))
    operators = [np.kron(k, np.diag([1, 1j])) for k in cirq.kraus(cirq.amplitude_damp(0.36))]
    np.testing.assert_allclose(choi_state(operators), choi_of_kraus(operators), atol=1e-12)
    many = [operator / 4 for operator in operators] * 16
    np.testing.assert_allclose(choi_state(many), choi_of_kraus(operators), atol=1e-12)


def test_tableaus_keep_signs_and_idle_qubits():
    tableau = stim.Circuit("H 0\nCY 0 1\nS_DAG 1\nX 0\nI 2").to_tableau()
    expected = choi_of_kraus([tableau.to_unitary_matrix(endian="big")])
    np.testing.assert_allclose(choi_state(tableau), expected, atol=1e-6)


@pytest.mark.parametrize(
    "gate",
    [
        cirq.CNOT,
        cirq.Y**0.3,
        cirq.rz(0.4),
        cirq.CZ**-0.2,
        cirq.YY**0.7,
        cirq.FSimGate(0.3, 0.5),
        cirq.Y.controlled(control_values=[0]),
        cirq.generalized_amplitude_damp(0.2, 0.4),
        cirq.depolarize(0.2, 3),
        cirq.asymmetric_depolarize(error_probabilities={"XY": 0.25, "II": 0.75}),
        cirq.ResetChannel(),
    ],
    ids=str,
)
def test_cirq_gates_and_channels(gate):
    np.testing.assert_allclose(choi_state(gate), choi_of_kraus(cirq.kraus(gate)), atol=1e-12)


def test_cirq_qubit_order_and_subcircuits():
    a, b = cirq.LineQubit(3), cirq.LineQubit(1)
    twice = cirq.CircuitOperation(cirq.FrozenCircuit(cirq.CNOT(a, b)), repetitions=2)
    circuit = cirq.Circuit(twice, cirq.measure(a, b))
    assert read_subject(circuit, "state") == Circuit(4, (Gate("cx", (3, 1)),) * 2)
    grid = cirq.Circuit(cirq.CNOT(cirq.GridQubit(1, 0), cirq.GridQubit(0, 5)))
    assert read_subject(grid, "state") == Circuit(2, (Gate("cx", (1, 0)),))


def qiskit_circuit(*steps):
    circuit = QuantumCircuit(1, 1)
    for name, *arguments in steps:
        getattr(circuit, name)(*arguments)
    return circuit


QUBIT = cirq.LineQubit(0)
REFUSED = [
    (qi.PTM(np.diag([1, 1, -1, 1])), "not completely positive"),
    (qi.Kraus(([np.eye(2)], [np.diag([1, 1j])])), "not completely positive"),
    (qi.PTM(qi.PTM(noise.amplitude_damping_error(0.3)).data.T), "not trace preserving"),
    (qi.Kraus([np.ones((2, 4))]), "dimension"),
    ([np.eye(2), np.eye(2)], "not trace preserving"),
    (np.diag([1, 0.9]), "not unitary"),
    (np.eye(3), "shape"),
    ([], "shape"),
    ([np.eye(2), np.eye(4)], "one shape"),
    (np.full((2, 2), np.nan), "NaN"),
    (np.eye(256), "limit of 7"),
    ([np.eye(64) / np.sqrt(2)] * 2, "limit of 5"),
    (qiskit_circuit(("rx", Parameter("a"), 0)), r"instruction 0 \(rx\).* a has no value"),
    (qiskit_circuit(("measure", 0, 0), ("h", 0)), "instruction 1.*mid-circuit"),
    (qiskit_circuit(("rx", np.nan, 0)), "not finite"),
    (QuantumCircuit(), "no qubits"),
    (cirq.Circuit(cirq.X(QUBIT) ** sympy.Symbol("a")), "a has no value"),
    (cirq.Circuit(cirq.measure(QUBIT), cirq.X(QUBIT)), "moment 1.*mid-circuit"),
    (cirq.Circuit(cirq.X(QUBIT).with_classical_controls("m")), "classical"),
    (cirq.CircuitOperation(cirq.FrozenCircuit(cirq.X(QUBIT)), repetitions=10**9), "limit"),
    (cirq.IdentityGate(qid_shape=(3,)), "qudit"),
    (stim.Circuit("H 0") * 10**12, "limit"),
    (Circuit(1, (Gate("cx", (0, 1)),)), "gate 0"),
    (Circuit(1, (Gate("rx", (0,)),)), "gate 0"),
    (Circuit(1, (Gate("subject", (0,)),)), "gate 0"),
    (Circuit(1, (Gate("depolarize", (0,), (1.5,)),)), "gate 0"),
    (7, "cannot be read from int"),
]


@pytest.mark.parametrize(("source", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_refusals(source, reason):
    with pytest.raises(InputError, match=reason):
        read_subject(source, "channel")


def test_a_map_is_not_a_state():
    for source in (qi.Operator(np.eye(2)), qi.Kraus(np.eye(2)), stim.Tableau(1)):
        with pytest.raises(InputError, match="a state cannot be read"):
            read_subject(source, "state")
