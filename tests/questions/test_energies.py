"""Coefficients that are split among overlapping groups, against dense matrices."""

from functools import reduce

import numpy as np
import pytest
from audit_energies import matrix, molecule
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import Pauli
from scipy.optimize import minimize
from scipy.stats import binom, chi2

import bellscope as bs
from bellscope.paulis.lists import PauliList
from bellscope.planning.designs import setting_for
from bellscope.questions.observable import grouping, planning, splitting
from bellscope.questions.observable.covariances import Covariances, Group

UNLIKELY = 1e-5


def value_in(state, terms):
    return (state.conj() @ matrix(terms) @ state).real


def finished(chip=None, **options):
    terms, state, _ = molecule()
    options = {"observable": terms, "calibrate": chip is not None, "seed": 1} | options
    run = bs.Run.plan("state", state, **options)
    return run.execute(chip or bs.Simulator(seed=options["seed"]))


def test_a_split_and_new_groups_each_save_queries(monkeypatch):
    asked = {"epsilon": 0.005, "delta": UNLIKELY}
    runs = [finished(entangling=True, **asked), finished(**asked)]
    monkeypatch.setattr(grouping, "_MOST_OBSERVABLES", 0)
    runs.append(finished(**asked))
    for total in (run.estimate().total for run in runs):
        assert total.low <= molecule()[2] <= total.high <= total.low + 0.01
    assert 3 * runs[0].queries < runs[1].queries < 0.9 * runs[2].queries
    assert [r["purpose"] for r in runs[1].rounds[:3]] == ["pilot", "pilot", "measure"]


@pytest.mark.parametrize(("queries", "runs"), [(600, 40), (20_000, 25)])
def test_the_standard_error_is_the_scatter_of_unbiased_values(queries, runs):
    totals = [finished(queries=queries, seed=seed).estimate().total for seed in range(runs)]
    scores = np.array([(t.value - molecule()[2]) / t.standard_error for t in totals])
    assert abs(scores.mean()) < 4.5 / np.sqrt(runs)
    assert chi2.ppf(UNLIKELY, runs) < scores @ scores < chi2.isf(UNLIKELY, runs)
    misses = sum(not t.low <= molecule()[2] <= t.high for t in totals)
    assert misses <= binom.isf(UNLIKELY, runs, 0.05)


@pytest.mark.parametrize("entangling", [False, True])
def test_a_split_is_corrected_for_a_noisy_chip(entangling, monkeypatch):
    monkeypatch.setattr(planning, "_NOISY_DEEP_MUST_SAVE", 100)
    chip = bs.Simulator(readout_error=(0.02, 0.05), gate_error=0.002, seed=2)
    run = finished(chip, epsilon=0.03, delta=UNLIKELY, entangling=entangling, preparation_error=0)
    result = run.estimate()
    assert result.total.low <= molecule()[2] <= result.total.high and not result.warnings
    assert result.total.high - result.total.low <= 0.06 + result.total.systematic + 1e-9
    assert any(block.gates and block.split for block in run._record.blocks) == entangling


def test_a_stored_split_gives_the_same_answer_and_shows_its_standard_error(tmp_path):
    run = finished(queries=5000, entangling=True)
    result = run.estimate()
    assert bs.Run.open(run.save(tmp_path / "run").path).estimate().to_dict() == result.to_dict()
    assert result.to_dict()["estimates"][0]["standard_error"] == result.total.standard_error
    assert f"standard error {result.total.standard_error:.2g}" in result.table()


def test_a_round_that_lacks_some_settings_stays_unbiased():
    """The state is a bit string, so each shot of a diagonal term is known."""
    labels = [a + b + "ZI" for a in "XYZ" for b in "XYZ"] + ["IIZI", "IIIZ", "IIZZ"]
    terms = dict.fromkeys(labels[:9], 1e-9) | dict(zip(labels[9:], [1.0, 0.5, -0.25], strict=True))
    run = bs.Run.plan("state", qubits=4, observable=terms, queries=500, calibrate=False)
    assert run._record.rounds[0].blocks[0].split
    run.add({c.id: {"0010": c.shots} for c in run.pending()[::2]}, "bits")
    assert run.estimate().total.value == pytest.approx(-1 + 0.5 + 0.25, abs=1e-7)


def test_sorted_counts_of_many_qubits_give_the_standard_error_of_correlated_terms():
    rest, shots = "0" * 68, 10_000
    counts = {f"0{rest}0": 5000, f"0{rest}1": 1000, f"1{rest}1": 4000}
    run = bs.Run.from_basis_shots({"Y" + "Z" * 69: counts}, "bits")
    total = run.estimate(observable="Y0 - Z69 + 0.5 Y0 Z69").total
    values = np.repeat([0.5, 1.5, 0.5], list(counts.values()))
    assert total.value == pytest.approx(values.mean())
    # The first shots deviate from centres that are not yet settled.
    assert total.standard_error == pytest.approx(values.std() / np.sqrt(shots), rel=0.03)


def test_few_circuits_keep_every_term_covered():
    unlimited = finished(epsilon=0.01, entangling=True)
    limit = max(r["circuits"] for r in unlimited.rounds) * 3 // 4
    run = finished(epsilon=0.01, entangling=True, max_circuits=limit, delta=UNLIKELY)
    result = run.estimate()
    assert sum(r["circuits"] for r in run.rounds) <= limit
    assert not np.isnan(result.columns.value).any()
    assert result.total.low <= molecule()[2] <= result.total.high


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([40, 3000, 10**5]), st.integers(1, 3))
def test_any_observables_hold_in_any_state(seed, entangling, queries, count):
    rng = np.random.default_rng(seed)
    state = (rng.normal(size=16) + 1j * rng.normal(size=16)) * rng.random(16) ** 6
    state, labels = state / np.linalg.norm(state), PauliList.all(4).labels()
    sums = [{str(p): rng.normal() ** 3 for p in rng.choice(labels, 30)} for _ in range(count)]
    options = {"queries": queries, "entangling": entangling, "delta": UNLIKELY, "seed": seed}
    result = bs.learn_state(state, observable=sums, **options)
    assert result.queries == queries
    for total, terms in zip(result.totals, sums, strict=True):
        assert total.low <= value_in(state, terms) <= total.high


def test_the_mixture_has_the_covariances_of_its_product_states():
    basis, counts = "YZX", {"000": 50, "011": 30, "110": 20}
    record = bs.Run.from_basis_shots({basis: counts}, "bits")._record
    state = 0
    for bits, count in counts.items():
        pairs = zip(basis, bits, strict=True)
        factors = [(np.eye(2) + (-1) ** int(b) * Pauli(p).to_matrix()) / 2 for p, b in pairs]
        state = state + count / 100 * reduce(np.kron, factors)
    paulis = PauliList.all(3)[1:]
    model = Covariances(record, paulis, PauliList.from_labels([basis]).codes[0], np.ones(63))
    matrices = np.array([Pauli(label).to_matrix() for label in paulis.labels()])
    means = np.einsum("ij,aji->a", state, matrices).real
    moments = np.einsum("ij,ajk,bki->ab", state, matrices, matrices).real
    commute = np.array(
        [[Pauli(a).commutes(Pauli(b)) for a in paulis.labels()] for b in paulis.labels()]
    )
    assert model.means() == pytest.approx(means)
    expected = (moments - np.outer(means, means))[commute]
    assert model.of_mixture(np.arange(63))[commute] == pytest.approx(expected)


@pytest.mark.parametrize("correlated", [4, 2])
def test_the_split_is_as_good_as_a_general_optimiser(correlated, monkeypatch):
    monkeypatch.setattr(splitting, "CORRELATED_TERMS", correlated)
    rng, rows = np.random.default_rng(0), [np.array(r) for r in ([0, 1, 2], [1, 2, 3], [0, 3])]
    roots, coefficients = [rng.normal(size=(len(r), 5)) for r in rows], rng.normal(size=4)
    covariances = [
        root @ root.T * (np.outer(r < correlated, r < correlated) | np.eye(len(r), dtype=bool))
        for r, root in zip(rows, roots, strict=True)
    ]
    setting = setting_for(PauliList.from_labels(["Z"]), choi=False)
    groups = [Group(setting, r, c, 0.0, 0) for r, c in zip(rows, covariances, strict=True)]
    splitter = splitting.Splitter(groups, coefficients[:, None], 0.0)
    splitter.improve(100)

    def deviation(portions):
        parts = zip(np.split(portions, [3, 6]), covariances, strict=True)
        return sum(np.sqrt(part @ covariance @ part + 1e-12) for part, covariance in parts)

    def excess(portions):
        return np.bincount(np.concatenate(rows), portions) - coefficients

    found = np.concatenate(splitter.portions())[:, 0]
    best = minimize(deviation, np.ones(8), constraints={"type": "eq", "fun": excess})
    assert excess(found) == pytest.approx(0, abs=1e-9)
    assert deviation(found) ** 2 == pytest.approx(best.fun**2, rel=0.01)
    assert splitter.variance == pytest.approx(best.fun**2, rel=0.01)


def test_a_forecast_without_a_subject_is_near_the_cost_of_the_ground_state():
    asked = {"observable": molecule()[0], "epsilon": 0.01, "calibrate": False}
    forecast = bs.budget("state", qubits=5, **asked).forecasts[0]
    assert forecast.queries == pytest.approx(finished(**asked).queries, rel=0.3)
