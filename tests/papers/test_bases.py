"""Other operator bases, against tr(Q_i·N(Q_j)) on dense matrices."""

import json
from functools import reduce
from itertools import product

import numpy as np
import pytest
import stim
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Pauli, random_density_matrix, random_hermitian, random_unitary
from scipy import stats

import bellscope as bs
from bellscope.errors import InputError, OutOfReachError
from bellscope.papers import bases
from bellscope.papers.bases import OperatorBasis
from bellscope.papers.bases.shadows import effects_of
from bellscope.papers.shadow_tomography import OnlineLearner, ShadowTomography
from bellscope.papers.shadow_tomography.register import SimulatedCopies

PAULIS = np.array([Pauli(letter).to_matrix() for letter in "IXYZ"])
UNITS = np.array([np.diag([1, 0]), PAULIS[1] / 2**0.5, PAULIS[2] / 2**0.5, np.diag([0, 1])])
DAMPING = np.array([[[1, 0], [0, 0.8]], [[0, 0.6], [0, 0]]])
SURE = {"delta": 1e-6, "seed": 1}


def unitary(size, seed):
    return random_unitary(size, seed=seed).data


def lopsided(qubits):
    """Kraus operators: a random unitary, and then damping of qubit 0."""
    return [np.kron(k, np.eye(2 ** (qubits - 1))) @ unitary(2**qubits, 5) for k in DAMPING]


def products(*factors):
    return np.array([reduce(np.kron, choice) for choice in product(*factors)])


def rotated(seed):
    return unitary(2, seed) @ PAULIS @ unitary(2, seed).conj().T / 2**0.5


def mixed_up(qubits):
    mixing = stats.ortho_group.rvs(4**qubits, random_state=3)
    return np.tensordot(mixing, products(*[PAULIS / 2**0.5] * qubits), 1)


def applied(kraus, matrix):
    return sum(k @ matrix @ k.conj().T for k in kraus)


def truth(kraus, elements):
    return np.einsum("iab,jba->ij", elements, [applied(kraus, q) for q in elements]).real


def assert_covers(result, matrix):
    pairs = [[int(half, 4) for half in label.split(" -> ")] for label in result.labels]
    true = np.array([matrix[i, j] for j, i in pairs])
    assert (result.columns.low - 1e-9 <= true).all()
    assert (true <= result.columns.high + 1e-9).all()
    return true


def random_effect(size, seed):
    matrix = random_hermitian(size, seed=seed).data
    return (np.eye(size) + matrix / np.linalg.norm(matrix, 2)) / 2


def test_rotated_bases_take_two_copies_whatever_their_order_and_hand():
    factors = [rotated(1), rotated(2)[[2, 1, 0, 3]] * np.array([1, 1, -1, -1])[:, None, None]]
    for second in (factors[1], factors[1][[1, 0, 2, 3]]):
        basis = OperatorBasis.local([factors[0], second])
        result = bases.learn_transfer_matrix(lopsided(2), basis, epsilon=0.15, **SURE)
        assert (result.route, result.pauli.method) == ("rotated-pauli", "two-copy")
        matrix = truth(lopsided(2), products(factors[0], second))
        assert_covers(result, matrix)
        assert np.abs(result.transfer_matrix() - matrix).max() <= result.error <= 0.15 + 1e-9


def test_a_wide_channel_that_is_clifford_in_its_basis():
    qubits, rotation = 30, unitary(2, 7)
    circuit = QuantumCircuit(qubits)
    for k in range(qubits):
        circuit.unitary(rotation.conj().T, [k])
    circuit.s(0)
    circuit.cx(range(0, qubits, 2), range(1, qubits, 2))
    for k in range(qubits):
        circuit.unitary(rotation, [k])
    # S takes Y to -X, and CX spreads it.
    entries = ["20" + "10" * 14 + " -> " + "1" * 30, "3" * 30 + " -> " + "2" * 30]
    basis = OperatorBasis.rotated(rotation, qubits)
    result = bases.learn_transfer_matrix(circuit, basis, entries, epsilon=0.3, **SURE)
    assert [result[entry].value for entry in entries] == pytest.approx([-1, 0], abs=0.3)


def test_clifford_rotations_are_simulated_wide_and_any_can_be_planned(tmp_path):
    layer, entry = stim.Circuit("CX 0 39"), "3" + "0" * 39 + " -> 3" + "0" * 38 + "3"
    hadamard = OperatorBasis.rotated((PAULIS[1] + PAULIS[3]) / 2**0.5, 40)
    result = bases.learn_transfer_matrix(layer, hadamard, entry, epsilon=0.3, **SURE)
    assert result[entry].value == pytest.approx(1, abs=0.3)
    general = OperatorBasis.rotated(unitary(2, 1), 40)
    with pytest.raises(OutOfReachError, match="Clifford rotations"):
        bases.learn_transfer_matrix(layer, general, entry, epsilon=0.3)
    bases.plan(layer, general, entry, epsilon=0.3, path=tmp_path / "run")
    assert bs.Run.open(tmp_path / "run").rounds[0]["method"] == "two-copy"


@pytest.mark.parametrize("elements", [rotated(4), UNITS], ids=["rotated", "units"])
def test_a_plan_runs_on_qiskit(elements):
    basis, gate = OperatorBasis.local(elements), unitary(2, 9)
    run = bases.plan(gate, basis, epsilon=0.5, calibrate=False, **SURE)
    result = bases.read_run(run.execute(StatevectorSampler(seed=np.random.default_rng(1))), basis)
    assert_covers(result, truth([gate], elements))
    assert result.error <= 0.5 + 1e-9


def test_noise_falls_on_the_subject_and_not_on_the_rotations():
    kraus = [c**0.5 * p @ PAULIS[1] for c, p in zip([0.7, 0.1, 0.1, 0.1], PAULIS, strict=True)]
    basis, noisy = OperatorBasis.local(rotated(3)), bs.Simulator(noise=0.3)
    result = bases.learn_transfer_matrix(
        stim.Circuit("X 0"), basis, epsilon=0.1, backend=noisy, **SURE
    )
    assert_covers(result, truth(kraus, rotated(3)))


def test_conversion_carries_the_error_into_a_global_basis():
    basis, matrix = OperatorBasis.full(mixed_up(2)), truth(lopsided(2), mixed_up(2))
    result = bases.learn_transfer_matrix(lopsided(2), basis, epsilon=0.3, **SURE)
    assert result.route == "converted" and "converted" in repr(result)
    assert_covers(result, matrix)
    assert result.error <= 0.3 + 1e-9
    some = bases.convert(result.pauli, basis, ["12 -> 30"])
    assert some["12 -> 30"].low == pytest.approx(result["12 -> 30"].low)
    state, observable = random_density_matrix(4, seed=1).data, random_hermitian(4, seed=2).data
    learned = result.pauli.predict(observable, state).value
    assert result.predict(observable, state).value == pytest.approx(learned)


@pytest.mark.parametrize("route", ["converted", "shadow-tomography"])
def test_an_answer_in_a_basis_is_a_result_that_never_passes_for_paulis(route, tmp_path):
    basis = OperatorBasis.matrix_units(1)
    result = bases.learn_transfer_matrix(np.eye(2), basis, epsilon=0.9, route=route, **SURE)
    answer = json.loads(json.dumps(result.to_dict()))
    assert isinstance(result, bs.Result) and answer["route"] == route
    assert answer["estimates"][7].items() >= {"input": "1", "output": "3"}.items()
    assert result[7].value == result["1 -> 3"].value
    result.to_csv(tmp_path / "rows.csv")
    assert (tmp_path / "rows.csv").read_text().splitlines()[8].startswith("1,3,")
    assert "1 → 3" in [tick.get_text() for tick in result.plot().axes[0].get_yticklabels()]
    exports = result.to_ptm, result.to_choi, result.to_tableau
    for call in (*exports, lambda: bases.convert(result, basis)):
        with pytest.raises(InputError, match="in Paulis"):
            call()


def test_listed_entries_of_a_wide_local_basis():
    basis = OperatorBasis.local([UNITS, *[PAULIS / 2**0.5] * 18, UNITS])
    # CX takes |10> to |11>.
    entries = [f"3{'2' * 18}0 -> 3{'2' * 18}{last}" for last in "30"]
    result = bases.learn_transfer_matrix(
        stim.Circuit("CX 0 19"), basis, entries, epsilon=0.2, **SURE
    )
    assert [result[entry].value for entry in entries] == pytest.approx([1, 0], abs=0.2)


@pytest.mark.parametrize("factor", [rotated(6), UNITS], ids=["rotated", "units"])
def test_lemma_b5_and_corollary_b6(factor):
    rotation = unitary(2, 6) if factor is not UNITS else np.eye(2)
    kraus = [rotation @ k @ np.diag([1, 1j]) @ rotation.conj().T for k in DAMPING]
    matrix, epsilon = truth(kraus, factor), 0.3
    result = bases.learn_sparse(kraus, OperatorBasis.local(factor), epsilon=epsilon, **SURE)
    true = assert_covers(result, matrix)
    assert len(result) == np.count_nonzero(np.abs(matrix) > epsilon) == 5
    assert np.abs(true).min() > epsilon / 6
    assert max(result.error, result.unlisted_bound) <= epsilon
    exact = np.trace(PAULIS[1] @ applied(kraus, (PAULIS[0] + PAULIS[2]) / 2)).real
    loose, tight = (result.predict({"X": 1}, "r", sparsity) for sparsity in (None, 5))
    assert loose.low < tight.low <= exact <= tight.high < loose.high
    with pytest.raises(InputError, match="5 non-zero"):
        result.predict({"X": 1}, "r", 4)


def test_corollary_b4():
    elements = products(UNITS, UNITS)
    observable, state = 2 * elements[int("32", 4)] - elements[1], elements[int("30", 4)]
    exact = np.trace(observable @ applied(lopsided(2), state)).real
    basis = OperatorBasis.matrix_units(2)
    for asked in (({"32": 2, "01": -1}, {"30": 1}), (observable, "10")):
        result = bases.learn_prediction(lopsided(2), basis, *asked, epsilon=0.1, **SURE)
        assert sorted(result.labels) == ["30 -> 01", "30 -> 32"]
        assert result.total.low <= exact <= result.total.high <= result.total.low + 0.2 + 1e-9


def test_the_effects_of_theorem_b1():
    basis, kraus = OperatorBasis.full(mixed_up(1)), lopsided(1)
    choi = sum(np.outer(k.T.ravel(), k.T.ravel().conj()) for k in kraus) / 2
    effects, scales = effects_of(basis, basis.all_entries())
    entries = scales * (np.einsum("kab,ba->k", effects, choi).real - 0.5)
    assert pytest.approx(truth(kraus, mixed_up(1))) == entries.reshape(4, 4).T
    assert basis.spread == pytest.approx(2 * max(np.linalg.norm(q, 2) for q in mixed_up(1)) ** 2)


@pytest.mark.parametrize(("size", "rank", "copies"), [(4, 1, 4), (4, 2, 3), (2, 1, 7), (2, 2, 6)])
def test_the_register_is_disturbed_as_the_full_tensor_product_is(size, rank, copies):
    state = random_density_matrix(size, rank, seed=2).data
    register = SimulatedCopies(state, seed=3).store(copies)
    full = fresh = reduce(np.kron, [state] * copies)
    disturbance = 0
    for step in range(10):
        effect = random_effect(size, step)
        mean = sum(
            np.kron(np.kron(np.eye(size**k), effect), np.eye(size ** (copies - k - 1)))
            for k in range(copies)
        )
        values, vectors = np.linalg.eigh(mean / copies)
        fires = stats.expon.sf(0.2 - np.abs(values - 0.45), scale=0.1)
        operator = (vectors * fires) @ vectors.conj().T
        chance = np.trace(operator @ full).real
        assert register.chance(effect, 0.45, 0.2, 0.1) == pytest.approx(chance, abs=1e-9)
        disturbance = max(disturbance, abs(chance - np.trace(operator @ fresh).real))
        fired = register.test(effect, 0.45, 0.2, 0.1)
        kraus = (vectors * np.sqrt(fires if fired else 1 - fires)) @ vectors.conj().T
        full = kraus @ full @ kraus / (chance if fired else 1 - chance)
    assert disturbance > 1e-3


def test_a_test_fires_as_often_as_the_binomial_law_says():
    source, effect = SimulatedCopies(np.outer([0.6, 0.8j], [0.6, -0.8j]), seed=1), np.diag([1.0, 0])
    counts = np.arange(151)
    fires = stats.expon.sf(0.1 - np.abs(counts / 150 - 0.4), scale=0.03)
    chance = stats.binom.pmf(counts, 150, 0.36) @ fires
    fired = sum(source.store(150).test(effect, 0.4, 0.1, 0.03) for _ in range(1000))
    assert stats.binomtest(fired, 1000, chance).pvalue > 1e-6


def test_the_online_learner_keeps_its_mistake_bound():
    state, learner, gap = random_density_matrix(4, 1, seed=1).data, OnlineLearner(4), 0.02
    updates = 0
    while updates <= learner.most_updates(gap):
        # The adversary's best effect is the projector that gives the trace distance.
        values, vectors = np.linalg.eigh(state - learner.hypothesis)
        if values[values > 0].sum() < gap:
            break
        learner.update(vectors[:, values > 0] @ vectors[:, values > 0].conj().T, True, gap)
        updates += 1
    assert 0 < updates <= learner.most_updates(gap)


def test_shadow_tomography_of_a_unitary():
    gate, basis = unitary(2, 11), OperatorBasis.matrix_units(1)
    result = bases.learn_transfer_matrix(gate, basis, epsilon=0.5, **SURE)
    matrix, facts = truth([gate], UNITS), result.details
    assert result.route == "shadow-tomography" and facts["register_copies"] == 72
    assert_covers(result, matrix)
    assert facts["corrections"] > 0 and facts["registers"] < facts["tests"] / 2
    spent = facts["stored_copies"] + facts["measured_copies"] + facts["audit_copies"]
    assert result.queries == spent
    # The first hypothesis is the channel that forgets its input.
    start = truth(PAULIS / 2, UNITS)
    assert np.linalg.norm(result.transfer_matrix() - matrix) < np.linalg.norm(start - matrix)


def test_a_mixed_choi_state_fits_few_copies_and_says_what_is_not_proved():
    basis = OperatorBasis.matrix_units(1)
    result = bases.learn_transfer_matrix(
        lopsided(1), basis, epsilon=1, copies=5, audit=False, **SURE
    )
    assert_covers(result, truth(lopsided(1), UNITS))
    assert "no proved accuracy" in repr(result)
    assert sum(line.startswith(tuple("0123")) for line in repr(result).splitlines()) == 16
    assert bases.learn_transfer_matrix(lopsided(1), basis, epsilon=0.5).route == "converted"


def test_effects_may_come_one_at_a_time():
    tomography = ShadowTomography(SimulatedCopies(np.diag([1.0, 0]), seed=1), 100)
    # An eigenstate's test and measurement are certain.
    assert tomography.answer(np.diag([1, 0]), 0.2) == pytest.approx(1, abs=0.2 / 16)
    assert tomography.counts.corrections == 1


def learn(**options):
    options = {"epsilon": 0.5} | options
    return bases.learn_transfer_matrix(np.eye(2), OperatorBasis.matrix_units(1), **options)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: OperatorBasis.local(PAULIS), "Hilbert-Schmidt norm"),
        (lambda: OperatorBasis.full(UNITS[[0, 0, 1, 2]]), "Orthogonalise"),
        (lambda: OperatorBasis.full(np.eye(4).reshape(4, 2, 2)), "not Hermitian"),
        (lambda: OperatorBasis.full(UNITS[:3]), "no basis"),
        (lambda: OperatorBasis.local([UNITS] * 2, 3), "of 3 qubits"),
        (lambda: OperatorBasis.local(UNITS * np.nan), "finite"),
        (lambda: OperatorBasis.rotated(DAMPING[0]), "not unitary"),
        (lambda: learn(entries="X -> Y"), "digits"),
        (lambda: learn(entries=[]), "INPUT -> OUTPUT"),
        (lambda: learn(epsilon=-1), "epsilon"),
        (lambda: learn(epsilon=None), "`queries`"),
        (lambda: learn(copies=0), "whole number"),
        (lambda: learn(route="other"), "no route"),
        (lambda: learn(route="rotated-pauli"), "no rotated"),
        (lambda: learn(route="shadow-tomography", epsilon=0.01), "at most 200"),
        (lambda: bases.plan(np.eye(4), OperatorBasis.matrix_units(1)), "has 2 qubits"),
        (lambda: bases.plan(stim.Circuit("X 39"), OperatorBasis.matrix_units(40)), "up to 5"),
        (lambda: learn(route="converted").predict({"3": 1}, {"0": 2}), "trace 2"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize("entries", ["all", ["0 -> 3"]])
def test_a_conversion_carries_the_systematic_error_along(entries):
    question = {"epsilon": 0.02, "backend": bs.Simulator(readout_error=(0.02, 0.02)), **SURE}
    result = bs.learn_channel(list(DAMPING), "all", method="prepare-measure", **question)
    row = bases.convert(result, OperatorBasis.rotated(np.eye(2), 1), entries)["0 -> 3"]
    assert row.systematic == pytest.approx(result["I -> Z"].systematic) and row.systematic > 0.01
