"""Random Clifford shadows, against Qiskit's dense matrices and closed forms."""

from collections import Counter

import numpy as np
import pytest
import stim
from lab import serve
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, state_fidelity
from qiskit.quantum_info import Statevector as Vector
from scipy.stats import binom, chisquare
from truth import assert_near, assert_within, entries, expectations, holds, labels, tilted, twisted

import bellscope as bs
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.errors import InputError
from bellscope.estimators.snapshots import draws_for, robust_mean, snapshot_variance
from bellscope.methods.clifford_shadows import random_clifford

SAFE = {"method": "clifford-shadows", "delta": 1e-6, "seed": 1}


def target(sign=1):
    """A stabilizer state near `tilted`, with a Y eigenstate that `sign` can reverse."""
    circuit = QuantumCircuit(3)
    circuit.h([0, 2])
    circuit.cx(0, 1)
    (circuit.s if sign > 0 else circuit.sdg)(2)
    return circuit


def chain(qubits):
    pairs = " ".join(f"{k} {k + 1}" for k in range(qubits - 1))
    return stim.Circuit(f"H 0\nCX {pairs}\nS 0\nH 3")


@pytest.mark.parametrize(("qubits", "bases"), [(1, 3), (2, 15), (3, 135)])
def test_every_stabilizer_basis_is_equally_likely(qubits, bases):
    rng, counts = np.random.default_rng(0), Counter()
    for gates, times in Counter(random_clifford(qubits, rng) for _ in range(40 * bases)).items():
        undo = (stim.Circuit(f"I {qubits - 1}") + stim_circuit(gates)).to_tableau().inverse()
        counts[tuple(str(p)[1:] for p in undo.to_stabilizers(canonicalize=True))] += times
    assert len(counts) == bases
    assert chisquare(list(counts.values())).pvalue > 1e-6


def test_the_variance_bound_is_the_worst_over_all_states():
    rng, chances = np.random.default_rng(0), []
    for gates in {random_clifford(3, rng) for _ in range(4000)}:
        circuit = QuantumCircuit(3)
        for gate in gates:
            getattr(circuit, gate.name)(*gate.qubits)
        chances.append(
            [Vector(target(s)).evolve(Operator(circuit)).probabilities() for s in (1, -1)]
        )
    own, other = np.moveaxis(chances, 1, 0)
    variances = []
    for fidelity in np.linspace(0, 1, 11):
        weights, values = (fidelity * own + (1 - fidelity) * other) / len(own), 9 * own - 1
        assert (weights * values).sum() == pytest.approx(fidelity)
        variances.append((weights * values**2).sum() - fidelity**2)
    assert max(variances) == pytest.approx(snapshot_variance(3))
    assert max(map(snapshot_variance, range(1, 2001))) <= 2


def test_the_robust_mean_holds_where_the_plain_mean_fails():
    rng, delta, runs = np.random.default_rng(0), 1e-4, 3000
    size = draws_for(0.2, 1.0, delta)
    # One spike, as likely as a variance of 1 allows, moves the plain mean out of the interval.
    spike = 0.25 * size
    chance, misses = 1 / spike**2, np.zeros(2)
    for _ in range(runs):
        draws = spike * (rng.random(size) < chance)
        found = robust_mean(draws, 1.0, delta)
        misses += np.abs(np.array([found.value, draws.mean()]) - spike * chance) > 0.2
    assert found.within(0.2)
    assert misses[0] <= binom.isf(1e-6, runs, delta) < misses[1]


def test_all_paulis_and_an_observable_of_a_state():
    result = bs.learn_state(tilted(), "all", epsilon=0.1, intended=target(), **SAFE)
    assert result.method == "clifford-shadows"
    assert_within(result, expectations(tilted(), labels(3)), 0.1)
    found, true = result.details["fidelity"], state_fidelity(Vector(tilted()), Vector(target()))
    assert true - 0.15 < found["low"] <= true <= found["high"] < true + 0.15
    terms = {"IIY": 1.0, "ZYI": -0.7, "XXI": 0.4}
    true = expectations(tilted(), terms) @ list(terms.values())
    assert_near(bs.learn_state(tilted(), observable=terms, epsilon=0.1, **SAFE).total, true, 0.1)


def test_entries_of_a_channel():
    names = ["XI -> YX", "YI -> XX", "IY -> ZZ", "IZ -> ZY", "ZI -> ZI"]
    result = bs.learn_channel(twisted(), names, epsilon=0.2, **SAFE)
    assert_within(result, entries(Operator(twisted()), names), 0.2)


@pytest.mark.parametrize("queries", [1, 7, 500])
def test_a_budget_is_kept(queries):
    rows = bs.learn_state(tilted(), ["ZYI"], queries=queries, **SAFE)
    assert rows.queries <= queries
    assert holds(rows, expectations(tilted(), ["ZYI"]))
    alone = bs.learn_state(tilted(), intended=target(), queries=queries, **SAFE)
    assert alone.queries == queries
    assert_near(alone.total, state_fidelity(Vector(tilted()), Vector(target())), 1)


def test_calibration_corrects_paulis_and_a_small_fidelity():
    device = bs.Simulator(gate_error=0.03, readout_error=(0.03, 0.12))
    pair, names = stim.Circuit("H 0\nCX 0 1\nS 1"), ["XY", "YX", "ZZ", "ZI"]
    result = bs.learn_state(pair, names, epsilon=0.1, backend=device, **SAFE)
    assert result.calibrated
    assert_within(result, np.array([1, 1, 1, 0]), 0.1)
    assert_near(
        bs.learn_state(pair, intended=pair, epsilon=0.1, backend=device, **SAFE).total, 1, 0.1
    )


def test_one_wide_run_gives_the_fidelity_to_any_target(cli, tmp_path):
    ideal = chain(20)
    (ideal + stim.Circuit("X_ERROR(0.3) 7")).to_file("state.stim")
    ideal.to_file("ideal.stim")
    (ideal + stim.Circuit("X 7")).to_file("flipped.stim")
    how = "--method", "clifford-shadows", "--epsilon", 0.18, "--delta", 1e-6, "--json"
    first = cli("learn", "state", "state.stim", "--intended", "ideal.stim", "-o", "run", *how)
    second = cli("estimate", "run", "--intended", "flipped.stim", "--json")
    for answer, true in ((first, 0.7), (second, 0.3)):
        (row,), found = answer["estimates"], answer["fidelity"]
        assert found == {key: row[key] for key in found}
        assert true - 0.36 <= row["low"] <= true <= row["high"] <= true + 0.36
        assert (answer["method"], answer["warnings"]) == ("clifford-shadows", [])
    question = {"epsilon": 0.18, "delta": 1e-6, "method": "clifford-shadows", "calibrate": False}
    forecast = bs.budget("state", 20, intended=ideal, **question)[0]
    assert forecast.queries == first["queries"]


def test_the_process_fidelity_of_a_wide_channel():
    noisy = chain(6) + stim.Circuit("Y_ERROR(0.4) 2")
    result = bs.learn_channel(noisy, intended=chain(6), epsilon=0.25, **SAFE)
    assert_near(result.total, 0.6, 0.25)
    assert result.details["process_fidelity"]["value"] == result.total.value


def test_a_lab_runs_the_circuits(cli, tmp_path):
    (tmp_path / "rows.txt").write_text("XY\nYX\nZI\n")
    how = "--method", "clifford-shadows", "--epsilon", 0.2, "--delta", 1e-6, "--no-calibration"
    cli("plan", "state", "--qubits", 2, "--paulis", "rows.txt", *how, "-o", "run")
    serve(cli, tmp_path / "run", "h {0}; cx {0},{1}; sdg {1};")
    assert_within(bs.Run.open("run").estimate(), np.array([-1, -1, 0]), 0.2)


def test_shots_that_share_a_clifford_count_once():
    found, how = [], {"queries": 60, "calibrate": False, "seed": 1}
    for shots in (1, 20):
        run = bs.Run.plan("state", qubits=1, intended=stim.Circuit("H 0"), **how)
        assert run.estimate().total.value is None
        run.add({c.id: {str(k % 2): shots} for k, c in enumerate(run.pending())}, "bits")
        total = run.estimate().total
        found.append((total.low, total.high))
    assert found[0] == pytest.approx(found[1])
    assert 0.2 < found[1][1] - found[1][0] < 1


def test_budget_shows_it_and_auto_never_picks_it():
    # Here it is much cheaper than the 3^6 local settings.
    forecasts = {f.method: f for f in bs.budget("state", 6, "all", epsilon=0.01)}
    assert min(forecasts.values(), key=lambda f: f.queries).method == "clifford-shadows"
    assert next(iter(forecasts)) == "direct"
    assert not bs.budget("state", 2000, ["X0"], epsilon=0.1)[-1].feasible


@pytest.mark.parametrize(
    ("qubits", "question", "cure"),
    [
        (12, {"intended": chain(12), "calibrate": True}, "`calibrate=False`"),
        (12, {"intended": chain(12), "paulis": ["X0"]}, "a run of its own"),
        (12, {"intended": chain(12), "epsilon": 0.001}, "Raise `epsilon`"),
        (12, {"intended": chain(5)}, "the state has 12"),
        (3, {"intended": tilted()}, "Give a stabilizer state"),
        (30, {"paulis": ["X0"]}, '`method="auto"`'),
    ],
)
def test_refusals_name_the_way_out(qubits, question, cure):
    with pytest.raises(InputError, match=cure):
        bs.Run.plan(
            "state", qubits=qubits, **{"epsilon": 0.1, "calibrate": False} | SAFE | question
        )
