"""Learning channels, against Qiskit's transfer matrices."""

from pathlib import Path

import cirq
import numpy as np
import pytest
import stim
from lab import noisy_device, serve
from qiskit import QuantumCircuit
from qiskit.circuit.library import CXGate, SGate
from qiskit.quantum_info import (
    PTM,
    DensityMatrix,
    Kraus,
    Operator,
    SparsePauliOp,
    average_gate_fidelity,
    process_fidelity,
    random_quantum_channel,
)
from truth import assert_within, entries, holds, labels, twisted

import bellscope as bs

SURE = {"delta": 1e-6, "seed": 1}
METHODS = ["two-copy", "direct", "shadows", "prepare-measure"]
DAMPING = Kraus([np.diag([1, 0.8]), np.array([[0, 0.6], [0, 0]])])
NOISY = bs.Simulator(gate_error=0.02, readout_error=(0.01, 0.05))


def gates(qubits, *steps):
    circuit = QuantumCircuit(qubits)
    for name, *arguments in steps:
        getattr(circuit, name)(*arguments)
    return circuit


CHANNELS = {
    "damping": DAMPING,
    "s": SGate(),
    "cx 0 1": gates(2, ("cx", 0, 1)),
    "cx 1 0": gates(2, ("cx", 1, 0)),
    "random": random_quantum_channel(4, rank=2, seed=3),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", CHANNELS)
def test_every_entry(name, method):
    result = bs.learn_channel(CHANNELS[name], "all", epsilon=0.15, method=method, **SURE)
    assert_within(result, entries(CHANNELS[name], result.labels), 0.15)
    assert np.abs(result.to_ptm().data - PTM(CHANNELS[name]).data).max() <= 0.15


@pytest.mark.parametrize(
    ("channel", "known"),
    [
        (SGate(), {"X -> Y": 1, "Y -> X": -1}),
        (gates(1, ("id", 0)), {"Y -> Y": 1}),
        (CXGate(), {"XI -> XX": 1, "IZ -> ZZ": 1, "XZ -> YY": -1, "IX -> XX": 0}),
        (gates(2, ("swap", 0, 1)), {"XI -> IX": 1, "XI -> XI": 0}),
        (gates(2, ("reset", 1), ("x", 1), ("delay", 16, 0)), {"II -> IZ": -1, "IZ -> II": 0}),
        (cirq.amplitude_damp(0.36), {"I -> Z": 0.36, "Z -> I": 0, "Y -> Y": 0.8}),
        (DAMPING.data, {"I -> Z": 0.36}),
    ],
)
def test_entries_that_a_transposition_or_a_lost_sign_would_change(channel, known):
    result = bs.learn_channel(channel, list(known), epsilon=0.05, **SURE)
    assert_within(result, np.array(list(known.values())), 0.05)


def test_two_copy_shots_answer_entries_named_afterwards():
    channel = CHANNELS["random"]
    run = bs.Run.plan(
        "channel", channel, ["XI -> XI"], queries=10**6, method="two-copy", calibrate=False
    )
    result = run.execute().estimate("all", delta=1e-6)
    true = entries(channel, result.labels)
    assert np.abs(result.columns.square - true**2).max() < 6 / np.sqrt(350_000)
    assert holds(result, true)


def test_no_reference_qubits_on_a_wide_layer_with_calibration():
    layer = stim.Circuit("H 0\nS 0\nCX " + " ".join(map(str, range(20))))
    known = {"Z0 -> Y0 X1": 1, "X0 -> Z0": 1, "Y0 -> X0 X1": 1, "Z19 -> Z19": 0}
    question = {"epsilon": 0.15, "method": "prepare-measure", **SURE}
    run = bs.Run.plan("channel", layer, list(known), **question)
    assert {circuit.to_stim().num_qubits for circuit in run.pending()[:20]} == {20}
    assert_within(run.execute(NOISY).estimate(), np.array(list(known.values())), 0.15)


def test_a_lab_runs_a_channel_with_no_reference_qubits(cli, tmp_path):
    Path("entries.txt").write_text("X -> Y\nY -> X\nI -> Z\n")
    question = ("--paulis", "entries.txt", "--epsilon", 0.1, "--delta", 1e-6)
    cli("plan", "channel", "--qubits", 1, *question, "--method", "prepare-measure", "-o", "run")
    serve(cli, tmp_path / "run", "s {0};", noisy_device())
    values = [row["value"] for row in cli("estimate", "run", "--json")["estimates"]]
    assert values == pytest.approx([1, -1, 0], abs=0.1)


OBSERVABLE = {"II": 0.5, "YZ": 1.0, "IX": -0.5}


@pytest.mark.parametrize("method", ["direct", "prepare-measure"])
@pytest.mark.parametrize(
    "state",
    ["r1", {"YI": 1, "IZ": -1, "YZ": -1}, {"II": 0.25, "YI": 0.25, "IZ": -0.25, "YZ": -0.25}],
)
def test_a_prediction(state, method):
    channel = CHANNELS["random"]
    operator = SparsePauliOp([label[::-1] for label in OBSERVABLE], list(OBSERVABLE.values()))
    true = DensityMatrix.from_label("1r").evolve(channel).expectation_value(operator).real
    result = bs.learn_channel(
        channel, observable=OBSERVABLE, input_state=state, epsilon=0.05, method=method, **SURE
    )
    total = result.total
    assert total.value - 0.05 <= total.low <= true <= total.high <= total.value + 0.05
    assert len(result) == 8, "only the entries that are needed"


def test_a_prediction_from_stored_shots_on_the_command_line(cli):
    bs.learn_channel(SGate(), "all", queries=10**4, path="run", **SURE)
    Path("y.txt").write_text("2 Y\n")
    (row,) = cli("estimate", "run", "--observable", "y.txt", "--input-state", "+", "--json")[
        "estimates"
    ]
    assert 1.4 < row["low"] <= 2 <= row["high"]
    assert "--input-state" in cli("estimate", "run", "--observable", "y.txt", status=2)


@pytest.mark.parametrize("state", [{"ZI": 1, "IZ": 1}, {"XI": 1, "ZI": 1}, {"XI": 2}, "0"])
def test_what_is_no_state_is_refused(state):
    with pytest.raises(bs.InputError, match="input state"):
        bs.learn_channel(CXGate(), observable={"ZI": 1}, input_state=state, epsilon=0.1)


PAULI_CHANNEL = stim.Circuit("PAULI_CHANNEL_1(0.2, 0.06, 0.04) 0\nI 1")


@pytest.mark.parametrize("backend", [bs.Simulator(), NOISY])
def test_eigenvalues_and_error_rates_from_one_circuit(backend):
    result = bs.learn_channel(PAULI_CHANNEL, "diagonal", epsilon=0.03, backend=backend, **SURE)
    assert result.method == "pauli"
    assert_within(result, np.repeat([1, 0.8, 0.52, 0.48], 4), 0.03)
    rates = {row["pauli"]: row for row in result.to_dict()["error_rates"]}
    for pauli, true in {"II": 0.7, "XI": 0.2, "YI": 0.06, "ZI": 0.04}.items():
        assert rates[pauli]["low"] <= true <= rates[pauli]["high"] < rates[pauli]["low"] + 0.07
    assert "Error rates" in repr(result)


def test_the_pauli_method_needs_the_diagonal_or_a_promise():
    assert "pauli" not in [
        forecast.method for forecast in bs.budget("channel", 2, "all", epsilon=0.1)
    ]
    with pytest.raises(bs.InputError, match="`pauli_channel=True`"):
        bs.learn_channel(PAULI_CHANNEL, "all", epsilon=0.1, method="pauli")
    result = bs.learn_channel(PAULI_CHANNEL, "all", epsilon=0.1, pauli_channel=True, **SURE)
    assert result.method == "pauli"
    assert "assumed" in result.to_dict()
    assert_within(result, np.diag(np.repeat([1, 0.8, 0.52, 0.48], 4)).ravel(), 0.1)


@pytest.mark.parametrize("channel", [DAMPING, CHANNELS["random"], twisted()])
def test_the_physical_channel_is_valid_and_nearest(channel):
    run = bs.Run.plan("channel", channel, "all", queries=3000, calibrate=False, seed=1)
    plain, valid = (run.execute().estimate(physical=flag) for flag in (False, True))
    assert valid.to_choi().is_cptp(atol=1e-9)
    raw, best, true = plain.columns.value, valid.columns.value, entries(channel, plain.labels)
    assert (raw - best) @ (true - best) <= 1e-4
    assert np.all(
        (valid.columns.low <= plain.columns.low) & (plain.columns.high <= valid.columns.high)
    )


@pytest.mark.parametrize("rows", [None, "all"])
def test_fidelity_and_the_largest_deviations(rows):
    actual = twisted().compose(gates(2, ("rzz", 0.5, 0, 1)))
    result = bs.learn_channel(actual, rows, intended=twisted(), queries=300_000, **SURE)
    answer = result.to_dict()
    for key, measure in {
        "process_fidelity": process_fidelity,
        "average_gate_fidelity": average_gate_fidelity,
    }.items():
        found = answer[key]
        assert found["low"] <= measure(Operator(actual), Operator(twisted())) <= found["high"]
        assert found["high"] - found["low"] < 0.05
    for row in answer["largest_deviations"]:
        name = [f"{row['input']} -> {row['output']}"]
        assert row["low"] <= (entries(actual, name) - entries(twisted(), name))[0] <= row["high"]
    assert "Average gate fidelity" in repr(result)


def test_fidelity_comes_from_the_unprojected_estimate():
    run = bs.Run.plan("channel", CXGate(), "all", queries=5000, calibrate=False).execute()
    plain, valid = (run.estimate(intended=CXGate(), physical=p).details for p in (False, True))
    assert plain["process_fidelity"] == valid["process_fidelity"]
    assert plain["process_fidelity"]["value"] == pytest.approx(1)


@pytest.mark.parametrize("method", ["direct", "prepare-measure"])
@pytest.mark.parametrize("readout", [(0, 0), (0.001, 0.004)])
def test_fidelity_of_a_wide_clifford_layer(method, readout):
    everyone = " ".join(map(str, range(50)))
    layer = stim.Circuit(f"S 0 3 7\nH 1 3\nCX {everyone}")
    noisy = layer + stim.Circuit(f"DEPOLARIZE1(0.005) {everyone}")
    backend = bs.Simulator(readout_error=readout)
    result = bs.learn_channel(
        noisy, intended=layer, epsilon=0.15, method=method, backend=backend, **SURE
    )
    found = result.total
    assert found.value - 0.15 <= found.low <= 0.995**50 <= found.high <= found.value + 0.15


def test_a_noisy_clifford_channel_of_100_qubits():
    layer = stim.Circuit("S 0\nCX " + " ".join(map(str, range(100))))
    backend = bs.Simulator(noise=0.03)
    result = bs.learn_channel(
        layer,
        ["X0 -> Y0 X1", "Z99 -> Z99"],
        epsilon=0.2,
        method="two-copy",
        backend=backend,
        **SURE,
    )
    assert_within(result, np.array([0.96 * 0.968, 0]), 0.2)


def test_what_cannot_be_done_is_refused_with_the_reason():
    with pytest.raises(bs.InputError, match="trace"):
        bs.learn_channel([np.diag([1, 0.5]), np.diag([0, 0.5])], "all", epsilon=0.1)
    with pytest.raises(bs.InputError, match="positive"):
        bs.learn_channel(PTM(np.diag([1, 1, -1, 1])), "all", epsilon=0.1)
    with pytest.raises(bs.InputError, match="limit is 5 qubits"):
        bs.budget("channel", 6, "all", epsilon=0.1)
    with pytest.raises(bs.InputError, match="not unitary"):
        bs.learn_channel(DAMPING, intended=DAMPING, epsilon=0.1)
    with pytest.raises(bs.InputError, match="no Clifford"):
        bs.budget("channel", 6, intended=gates(6, ("t", 0)), epsilon=0.1)


def test_the_transfer_matrix_has_outputs_as_rows():
    matrix = bs.learn_channel(CXGate(), "all", epsilon=0.2, **SURE).transfer_matrix()
    assert matrix[labels(2).index("YY"), labels(2).index("XZ")] < -0.8
    assert bs.learn_channel(SGate(), "all", epsilon=0.2, **SURE).transfer_matrix()[2, 1] > 0.8
