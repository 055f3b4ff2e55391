"""State vectors, density matrices and .npy files as subjects."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2
from qiskit import quantum_info as qi

from bellscope import Run, Simulator, learn_state
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError
from bellscope.formats.circuit_export import to_qiskit
from bellscope.formats.circuits import read_subject

PURE = qi.random_statevector(8, seed=1)
MIXED = qi.random_density_matrix(8, rank=2, seed=2)


def saved(folder, array):
    np.save(folder / "subject.npy", array)
    return folder / "subject.npy"


def prepared(source):
    """What Qiskit makes of the subject's gates."""
    return qi.DensityMatrix(to_qiskit(read_subject(source, "state"), measure=False))


def assert_covers(result, state, kept=1.0):
    for row in result.to_dict()["estimates"]:
        truth = kept * state.expectation_value(qi.Pauli(row["pauli"][::-1])).real
        assert row["low"] <= truth <= row["high"] or row["pauli"] == "III"


@pytest.mark.parametrize("state", [PURE, MIXED], ids=["pure", "mixed"])
def test_every_form_gives_the_same_state(tmp_path, state):
    array = state.reverse_qargs().data
    single = saved(tmp_path, np.asfortranarray(array, np.complex64))
    for source in (state, array, array.tolist(), single, str(single)):
        np.testing.assert_allclose(prepared(source), qi.DensityMatrix(state), atol=1e-6)


def test_a_pure_state_is_known_in_any_shape():
    vector = PURE.reverse_qargs().data
    for source in (vector[:, None], vector[None], 1j * vector, qi.DensityMatrix(PURE)):
        assert read_subject(source, "state") == read_subject(vector, "state")


@given(
    st.integers(1, 4).flatmap(
        lambda qubits: st.lists(
            st.sampled_from([0, 0, 1, -1, 1j, -1j, 0.3 - 0.4j, -1e-4]),
            min_size=2**qubits,
            max_size=2**qubits,
        ).filter(any)
    )
)
def test_the_gates_prepare_the_vector(amplitudes):
    vector = np.array(amplitudes) / np.linalg.norm(amplitudes)
    found = prepared(vector).reverse_qargs()
    np.testing.assert_allclose(found, np.outer(vector, vector.conj()), atol=1e-9)


def test_errors_of_single_precision_do_not_change_the_prepared_state():
    # Qiskit 2.6's StatePreparation makes an orthogonal state of this.
    vector = np.array([0, -1, 0, 1, 1, 0, 0, 1j]) + 1e-7 * np.array([-1, 1, -1, 1, 0, 1, 0, 1])
    found = prepared(vector / 2).reverse_qargs()
    np.testing.assert_allclose(found, np.outer(vector, vector.conj()) / 4, atol=1e-6)


def test_simple_states_get_simple_gates():
    stabilizer = qi.StabilizerState(qi.random_clifford(4, seed=3))
    vector = qi.Statevector(stabilizer.clifford.to_circuit())
    for source in (stabilizer, vector):
        assert first_non_clifford(read_subject(source, "state").gates) is None
        np.testing.assert_allclose(prepared(source), qi.DensityMatrix(vector), atol=1e-9)
    real = np.random.default_rng(4).normal(size=32)
    gates = read_subject(np.exp(0.3j) * real / np.linalg.norm(real), "state").gates
    assert sum(gate.name == "cx" for gate in gates) < 32


@pytest.mark.parametrize("state", [PURE, MIXED], ids=["pure", "mixed"])
@pytest.mark.parametrize("method", ["two-copy", "direct"])
def test_learning_covers_the_truth(state, method):
    assert_covers(learn_state(state, "all", epsilon=0.1, delta=1e-6, method=method, seed=5), state)


def test_noise_acts_once_and_a_faulty_start_does_not_change_the_state():
    chip = Simulator(noise=0.3, init_error=0.1, seed=6)
    result = learn_state(PURE, "all", epsilon=0.05, delta=1e-6, backend=chip, calibrate=False)
    assert_covers(result, PURE, kept=1 - 0.3 * 64 / 63)


def test_a_wide_vector_keeps_its_qubit_order():
    vector = np.kron([1, 1j], np.kron(np.eye(1, 1 << 14)[0], [0, 1])) / np.sqrt(2)
    result = learn_state(vector, ["Y0", "Z15", "Z1"], epsilon=0.3, method="direct", seed=7)
    assert [np.sign(row["value"]) for row in result.to_dict()["estimates"]] == [1, -1, 1]
    with pytest.raises(InputError, match="at most 10"):
        learn_state(vector, ["Y0"], epsilon=0.3, backend=Simulator(noise=0.1))


def test_a_stored_run_has_its_subject_and_gives_its_gates(tmp_path):
    options = {"epsilon": 0.1, "delta": 1e-6, "method": "direct", "calibrate": False, "seed": 8}
    Run.plan("state", PURE, ["XYZ"], path=tmp_path / "run", **options)
    Run.plan("state", qasm2.dumps(QuantumCircuit(3)), ["XYZ"], path=tmp_path / "bare", **options)
    run = Run.open(tmp_path / "run")
    circuit, bare = (
        qasm2.loads(each.pending()[0].to_qasm2()).remove_final_measurements(inplace=False)
        for each in (run, Run.open(tmp_path / "bare"))
    )
    assert qi.Statevector(circuit).equiv(PURE.evolve(bare))
    with pytest.raises(InputError, match="another subject"):
        run.pending(PURE.reverse_qargs())
    assert run.pending(PURE)
    assert_covers(run.execute(Simulator(seed=9)).estimate(), PURE)


def test_a_mixed_state_is_opaque_in_openqasm_2(tmp_path):
    Run.plan("state", MIXED, ["XYZ"], epsilon=0.2, calibrate=False, path=tmp_path / "run")
    assert "opaque subject" in Run.open(tmp_path / "run").pending()[0].to_qasm2()


def test_a_channel_from_a_file(tmp_path):
    unitary = qi.random_unitary(4, seed=10).data
    for array in (unitary, np.array([0.6 * unitary, 0.8 * unitary.T])):
        assert read_subject(saved(tmp_path, array), "channel") == read_subject(array, "channel")


REFUSED = [
    ([0.707, 0.707], "norm 0.9998"),
    ([0, 0], "norm 0"),
    ([1e308, 1e308], "norm inf"),
    ([1, np.nan], "NaN"),
    ([1, 0, 0], "shape"),
    (np.ones((2, 2, 2)), "shape"),
    ([], "shape"),
    (["1", "0"], "not amplitudes"),
    (np.eye(2), "trace 2"),
    ([[0.5, 0.5j], [0.5j, 0.5]], "not Hermitian"),
    ([[0.5, 0.6], [0.6, 0.5]], "eigenvalue -0.1"),
    (np.zeros(1 << 17, np.int8), "limit of 16"),
    (np.zeros((1 << 11, 1 << 11), np.int8), "limit of 10"),
    (np.array([1, None]), "pickled"),
]


@pytest.mark.parametrize(("array", "reason"), REFUSED, ids=[reason for _, reason in REFUSED])
def test_refusals_name_the_file(tmp_path, array, reason):
    with pytest.raises(InputError, match=rf"subject\.npy: .*{reason}"):
        read_subject(saved(tmp_path, array), "state")


def test_what_is_no_state_of_qubits():
    with pytest.raises(InputError, match="dimensions"):
        read_subject(qi.Statevector([1, 0, 0]), "state")
    with pytest.raises(InputError, match="channel cannot be read"):
        read_subject(PURE, "channel")
