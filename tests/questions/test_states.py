"""Learning states through the Python interface."""

import numpy as np
import pytest
import stim
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from truth import assert_within, expectations, holds, labels, tilted

import bellscope as bs

METHODS = [("two-copy", False), ("direct", False), ("direct", True), ("shadows", False)]
OPERATOR = {"III": 2, "ZII": 0.5, "IIY": 0.75, "XXY": -0.25, "ZYI": 1.125, "XIZ": 0.375}
SURE = {"delta": 1e-6, "seed": 1}


@pytest.mark.parametrize(("method", "entangling"), METHODS)
def test_every_value_is_within_epsilon(method, entangling):
    result = bs.learn_state(
        tilted(), "all", epsilon=0.1, method=method, entangling=entangling, **SURE
    )
    assert result.labels == labels(3)
    assert result.method == method
    assert_within(result, expectations(tilted(), labels(3)), 0.1)


@pytest.mark.parametrize(("method", "entangling"), METHODS)
@pytest.mark.parametrize("queries", [5, 1001, 100_000])
def test_a_budget_is_kept_and_used(method, entangling, queries):
    paulis = labels(3)[5:40]
    result = bs.learn_state(
        tilted(), paulis, queries=queries, method=method, entangling=entangling, **SURE
    )
    assert result.queries == queries
    assert holds(result, expectations(tilted(), paulis))


@pytest.mark.parametrize(("method", "entangling"), METHODS)
def test_an_observable_is_within_epsilon(method, entangling):
    epsilon = 0.8 if method == "two-copy" else 0.05
    result = bs.learn_state(
        tilted(), observable=OPERATOR, epsilon=epsilon, method=method, entangling=entangling, **SURE
    )
    total, true = result.total, expectations(tilted(), OPERATOR) @ list(OPERATOR.values())
    assert total.value - epsilon <= total.low <= true <= total.high <= total.value + epsilon
    assert holds(result, expectations(tilted(), result.labels))
    assert result.to_dict()["estimates"][0]["value"] == total.value


def test_rows_keep_their_order_and_repeats():
    asked = ["Y2", "III", "YZI", "IIY"]
    result = bs.learn_state(tilted(), asked, epsilon=0.1, **SURE)
    assert result.labels == ["IIY", "III", "YZI", "IIY"]
    assert result["Y2"] == result[0] == result[3]
    assert (result["III"].low, result["III"].high) == (1, 1)
    with pytest.raises(KeyError, match="XXX"):
        result["XXX"]


@pytest.mark.parametrize("question", [{"paulis": ["III"]}, {"observable": {"III": 3, "XII": 0}}])
def test_what_is_known_costs_nothing(question):
    result = bs.learn_state(tilted(), epsilon=0.1, **question)
    assert result.queries == 0
    assert (result.total or result[0]).value == (3 if result.total else 1)


def test_the_screen_reports_small_paulis_as_zero_and_measures_the_rest():
    result = bs.learn_state(tilted(), "all", epsilon=0.15, method="two-copy", **SURE)
    true = expectations(tilted(), labels(3))
    assert np.mean(result.columns.value[np.abs(true) < 1e-9] == 0) > 0.5
    large = np.abs(true) > 0.15
    assert np.array_equal(np.sign(result.columns.value[large]), np.sign(true[large]))
    shots = result.queries / 2
    assert np.abs(result.columns.square - true**2).max() < 7 / np.sqrt(shots)


def test_values_near_one_take_fewer_shots():
    ghz = stim.Circuit("H 0\nCX 0 1 1 2")
    certain, open_ = (bs.learn_state(ghz, [p], epsilon=0.01, seed=1) for p in ("XXX", "XXI"))
    assert certain.queries < open_.queries / 20
    assert open_.queries < 2 * np.log(2 / 0.05) / 0.01**2, "Hoeffding's bound"


def test_entangling_groups_save_queries_and_are_not_used_unasked():
    def plan(entangling):
        return bs.Run.plan(
            "state", tilted(), "all", epsilon=0.1, entangling=entangling, calibrate=False
        ).pending()

    assert len(plan(True)) == 9
    assert len(plan(False)) == 27
    assert all(circuit.to_qiskit().num_nonlocal_gates() == 1 for circuit in plan(False))


def test_a_noisy_clifford_state_of_500_qubits():
    ghz = stim.Circuit("H 0\nS 0\nCX " + " ".join(f"0 {k}" for k in range(1, 500)))
    paulis = ["Y" + "X" * 499, "X" * 500]
    result = bs.learn_state(ghz, paulis, epsilon=0.1, backend=bs.Simulator(noise=0.001), **SURE)
    assert_within(result, np.array([(1 - 0.004 / 3) ** 2 * (1 - 0.016 / 15) ** 499, 0]), 0.1)


def test_auto_follows_the_cost():
    rng = np.random.default_rng(0)
    heavy = ["".join(row) for row in rng.choice(list("IXYZ"), (5000, 20))]
    assert bs.budget("state", 20, heavy, epsilon=0.1)[0].method == "two-copy"
    assert bs.budget("state", 20, heavy, queries=10**6)[0].method == "two-copy"
    assert bs.budget("state", 20, heavy[:5], epsilon=0.1)[0].method == "direct"
    light = [f"{a}{i} {b}{j}" for i in range(30) for j in range(i) for a in "XYZ" for b in "XYZ"]
    assert bs.budget("state", 30, light, epsilon=0.1)[0].method == "shadows"


def test_auto_drops_the_screen_when_a_scout_finds_everything_large():
    state = stim.Tableau.random(16)
    rng = np.random.default_rng(0)
    members = [state(stim.PauliString(rng.choice([0, 3], 16).tolist())) for _ in range(600)]
    paulis = [str(member)[1:] for member in members]
    run = bs.Run.plan("state", state.to_circuit(), paulis, epsilon=0.1, calibrate=False).execute()
    assert [round_["purpose"] for round_ in run.rounds][:2] == ["scout", "pilot"]


@pytest.mark.parametrize("method", ["two-copy", "direct", "shadows"])
def test_the_forecast_is_near_what_is_spent(method):
    paulis = labels(3)[21:]
    forecast = next(f for f in bs.budget("state", 3, paulis, epsilon=0.1) if f.method == method)
    spent = bs.learn_state(tilted(), paulis, epsilon=0.1, method=method, seed=1).queries
    assert 0.7 * forecast.queries < spent < 1.3 * forecast.most_queries


def test_equal_seeds_repeat_a_run_and_bias_nothing():
    plus = QuantumCircuit(1)
    plus.h(0)
    one, same, other = (
        bs.learn_state(plus, "all", queries=20_000, method="shadows", seed=seed, delta=1e-6)
        for seed in (7, 7, 8)
    )
    assert one.to_dict() == same.to_dict() != other.to_dict()
    assert holds(one, np.array([1, 1, 0, 0]))


def test_answers_leave_in_other_tools_forms(tmp_path):
    result = bs.learn_state(tilted(), ["IIY", "YZI"], epsilon=0.05, **SURE)
    assert result.to_sparse_pauli_op().to_list() == [
        ("YII", result["IIY"].value),
        ("IZY", result["YZI"].value),
    ]
    frame = result.to_dataframe()
    assert list(frame.pauli) == ["IIY", "YZI"]
    assert frame.square.isna().all()
    result.to_csv(tmp_path / "rows.csv")
    header, _, row = (tmp_path / "rows.csv").read_text().splitlines()
    cells = dict(zip(header.split(","), row.split(","), strict=True))
    assert (cells["pauli"], float(cells["low"]), cells["square"]) == ("YZI", result[1].low, "")


def test_unknown_signs_never_become_numbers():
    run = bs.Run.from_bell_shots(["000000"] * 100, format="bits")
    result = run.estimate(["XII"])
    assert (result[0].value, result[0].magnitude, result[0].low) == (None, 1, -1)
    assert run.estimate(observable={"XII": 2}).total.value is None
    with pytest.raises(bs.InputError, match="unknown"):
        result.to_sparse_pauli_op()
    with pytest.raises(bs.InputError, match="unknown"):
        run.estimate("all", physical=True)


def test_the_physical_state_is_valid_and_nearer():
    run = bs.Run.plan("state", tilted(), "all", queries=3000, calibrate=False, seed=1).execute()
    true = Statevector(tilted()).reverse_qargs().to_operator().data
    plain, valid = (run.estimate(physical=flag).density_matrix() for flag in (False, True))
    assert np.linalg.eigvalsh(plain).min() < 0
    assert np.linalg.eigvalsh(valid).min() > -1e-12
    assert np.trace(valid) == pytest.approx(1)
    # A projection onto a convex set makes an obtuse angle with every point of the set.
    assert np.vdot(plain - valid, true - valid).real <= 1e-12
    assert np.linalg.norm(valid - true) < np.linalg.norm(plain - true)


def test_the_most_that_an_observable_costs_covers_correlated_terms():
    ghz, terms = stim.Circuit("H 0\nCX 0 1 0 2 0 3 0 4 0 5"), {f"Z{k}": 1 for k in range(6)}
    forecast = bs.budget("state", 6, observable=terms, epsilon=0.1)[0]
    spent = bs.learn_state(ghz, observable=terms, epsilon=0.1, seed=1).queries
    assert 3 * forecast.queries < spent <= forecast.most_queries


def test_observables_in_odd_units():
    total = bs.learn_state(stim.Circuit("X 0"), observable={"Z": 1e-24}, queries=1000).total
    assert repr(total).startswith("Estimate(-") and "e-2" in repr(total)
    with pytest.raises(bs.InputError, match="units"):
        bs.learn_state(stim.Circuit("X 0"), observable={"Z": 1e200}, queries=1000)
