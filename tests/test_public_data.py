"""Values that others have published for their own data."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from truth import assert_within, expectations

import bellscope as bs


@pytest.mark.parametrize(
    ("name", "pauli", "square"),
    [
        ("hidden-pauli-16", "ZIXIXXIZZZZZZIYI", 0.370195),
        ("hidden-pauli-16", "IIIXIIIIIIIIIIII", -0.045122),
        ("hidden-pauli-12", "IZIZZXYYYXYZ", 0.506024),
        ("hidden-pauli-10", "IYZZXYYIXY", 0.579545),
        ("graph-state-8", "IXIZIZZZ", 0.352057),
    ],
)
def test_squares_from_ibm_devices(shared, name, pauli, square):
    run = bs.Run.from_bell_shots(shared / f"data/ibm-bell/{name}.json", format="qiskit")
    result = run.estimate([pauli])
    assert result[0].square == pytest.approx(square, abs=1e-6)
    assert result[0].value is None
    if name == "hidden-pauli-16":
        assert [caveat.code for caveat in result.warnings] == ["negative-square"]


def test_purity_of_the_graph_state(shared):
    run = bs.Run.from_bell_shots(shared / "data/ibm-bell/graph-state-8.json", format="qiskit")
    assert run.properties()["purity"].value == pytest.approx(0.22358, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a1", {"XII": 0.98, "IXX": 0.9567, "IYY": -0.9033}),
        ("a3", {"YII": 0.98, "IXY": -0.8967, "IYX": -0.9533}),
        ("c1", {"ZII": 0.99, "IIZ": -0.9989}),
    ],
)
def test_means_from_trapped_ions(shared, name, values):
    run = bs.Run.from_basis_shots(shared / f"data/ion-tomography/{name}.json", "bits")
    assert list(run.estimate(list(values)).columns.value) == pytest.approx(
        [*values.values()], abs=5e-5
    )


def test_observables_and_entropies_of_singlets(shared):
    folder = shared / "data/shadow-text"
    run = bs.Run.from_basis_shots(folder / "measurement.txt", "shadow-text")
    values = run.estimate(folder / "observables.txt").columns.value
    np.testing.assert_allclose(values, np.loadtxt(folder / "expected_observables.txt"), atol=1e-6)
    entropies = [row.value for row in run.properties(folder / "subsystems.txt").rows[1::2]]
    np.testing.assert_allclose(entropies, np.loadtxt(folder / "expected_entropies.txt"), atol=1e-6)


@pytest.mark.parametrize("method", ["two-copy", "direct"])
def test_a_qaoa_circuit(shared, method):
    path = shared / "data/qasmbench/qaoa_n6.qasm"
    state = QuantumCircuit.from_qasm_file(path).remove_final_measurements(inplace=False)
    result = bs.learn_state(path, "all", epsilon=0.1, method=method, delta=1e-6, seed=1)
    assert_within(result, expectations(state, result.labels), 0.1)


@pytest.mark.parametrize("hidden", ["IYZZXYYIXY", "IZIZZXYYYXYZ", "ZIXIXXIZZZZZZIYI"])
def test_the_hidden_paulis_come_first(shared, hidden):
    path = shared / f"data/ibm-bell/hidden-pauli-{len(hidden)}.json"
    assert bs.Run.from_bell_shots(path, format="qiskit").discover(0.3).labels[0] == hidden


def test_the_graph_state_gives_exactly_a_stabilizer_group(shared):
    run = bs.Run.from_bell_shots(shared / "data/ibm-bell/graph-state-8.json", format="qiskit")
    found = run.discover(0.25).paulis.codes
    members = {row.tobytes() for row in found} | {bytes(8)}
    assert len(members) == 256
    assert {(a ^ b).tobytes() for a in found for b in found} == members


def test_the_most_correlated_qubits_of_an_ibm_device(shared):
    table = np.loadtxt(shared / "data/ibm-decays/counts.csv", int, delimiter=",")
    records = [
        {"basis": "Z" * 14, "depth": depth, "counts": {f"{j:014b}": n for j, n in enumerate(row)}}
        for depth, row in zip(
            (1, 5, 10, 15, 20, 30, 45, 60, 75, 90, 105), table.tolist(), strict=True
        )
    ]
    result = bs.Run.from_records(records, "qiskit").estimate(errors=True)
    pairs = [found.qubits for found in result.correlations]
    assert pairs[:2] == [(1, 13), (2, 12)] and (9, 10) in pairs[:4]
    rates = [result.decays[qubit].rate for qubit in (0, 1, 13)]
    assert rates == pytest.approx([0.0065, 0.043, 0.034], rel=0.06)
