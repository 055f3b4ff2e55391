"""The packing-net learner and Appendix D's maps, against Qiskit and the paper's formulas."""

import math
from itertools import combinations, product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, SparsePauliOp, partial_trace, random_unitary
from scipy.stats import binomtest, entropy

from bellscope.circuits.evolution import density_matrix
from bellscope.circuits.gates import Gate
from bellscope.errors import InputError
from bellscope.papers import average_case_separation as maps
from bellscope.papers.average_case import Problem, packing_samples, quantum_lower_bound
from bellscope.studies import average_case, tight_separation

UNLIKELY = 1e-6
OBSERVABLE = {"YZ": 0.5, "XI": -0.3, "IY": 0.2}
MATRIX = SparsePauliOp.from_list(list(OBSERVABLE.items())).to_matrix()
INPUTS = {"00": 0.1, "01": 0.6, "10": 0.3, "11": 0.0}
ANGLES = np.linspace(0, 3, 40).tolist()


def damped(angle):
    circuit = QuantumCircuit(3)
    circuit.rx(angle, 2)
    circuit.cry(1.1, 0, 2)
    circuit.cx(1, 0)
    circuit.rx(0.5 * angle + 0.2, 0)
    circuit.append(Kraus([np.diag([1, 0.8]), np.array([[0, 0.6], [0, 0]])]), [2])
    return circuit


def output_of(angle, bits):
    """Qiskit's first factor is its highest qubit, so this has qubit 2 and then qubit 0."""
    state = DensityMatrix.from_label("0" + bits[::-1]).evolve(damped(angle))
    return partial_trace(state, [1]).data


@pytest.fixture(scope="module")
def problem():
    return Problem({angle: damped(angle) for angle in ANGLES}, OBSERVABLE, INPUTS, outputs=[2, 0])


def test_circuits_give_qiskits_expectations(problem):
    assert problem.inputs == ["00", "01", "10"]
    for row in (0, 7, 30):
        exact = [np.trace(MATRIX @ output_of(ANGLES[row], bits)).real for bits in problem.inputs]
        assert problem.functions[row] == pytest.approx(exact)


@pytest.mark.parametrize("inputs", [1, 3])
def test_kraus_lists_may_change_the_size(inputs):
    operators = random_unitary(16, seed=inputs).data[:, : 2**inputs].reshape(4, 4, -1)
    exact = np.diag(sum(k.conj().T @ MATRIX @ k for k in operators)).real
    for observable in (OBSERVABLE, MATRIX):
        assert Problem([list(operators)], observable).functions[0] == pytest.approx(exact)


@pytest.mark.parametrize("epsilon", [1e-4, 2e-3, 1])
def test_the_net_packs_and_covers(problem, epsilon):
    def distance(a, b):
        first, second = (problem.functions[ANGLES.index(angle)] for angle in (a, b))
        return np.dot([0.1, 0.6, 0.3], (first - second) ** 2)

    net = problem.net(epsilon)
    assert all(distance(a, b) > 4 * epsilon for a, b in combinations(net, 2))
    assert all(min(distance(a, b) for b in net) <= 4 * epsilon for a in ANGLES)


def test_shots_follow_borns_rule(problem):
    lab, (values, vectors) = problem.simulate(damped(1.0), seed=1), np.linalg.eigh(MATRIX)
    chances = np.diag(vectors.conj().T @ output_of(1.0, "01") @ vectors).real
    mixed = np.tile([2, 1, 0], 20_000)
    for shots in (lab.shots(mixed)[mixed == 1], np.array([lab("01") for _ in range(2000)])):
        assert np.isclose(shots[:, None], values).any(axis=1).all()
        for value in values:
            count, chance = np.isclose(shots, value).sum(), chances[np.isclose(values, value)].sum()
            assert binomtest(int(count), len(shots), chance).pvalue > UNLIKELY


def test_fit_is_least_squares_over_the_net(problem):
    rng = np.random.default_rng(1)
    places, outcomes = rng.integers(3, size=30), rng.uniform(-0.6, 0.4, 30)
    fit = problem.fit([problem.inputs[place] for place in places], outcomes, 1e-3)
    losses = {
        angle: np.mean((problem.functions[ANGLES.index(angle), places] - outcomes) ** 2)
        for angle in problem.net(1e-3)
    }
    assert fit.member == min(losses, key=losses.get)
    assert fit.training_error == pytest.approx(min(losses.values()))
    assert fit.error_bound is None
    assert fit.predict("11") == pytest.approx(np.trace(MATRIX @ output_of(fit.member, "11")).real)


def test_proposition_1_with_a_users_function(problem):
    rng, asked = np.random.default_rng(2), []
    truth = {bits: np.trace(MATRIX @ output_of(ANGLES[33], bits)).real for bits in INPUTS}

    def measure(bits):
        asked.append(bits)
        return 1 if rng.random() < (1 + truth[bits]) / 2 else -1

    fit = problem.learn(measure, 0.003, delta=UNLIKELY, seed=2)
    assert len(asked) == fit.samples == math.ceil(38 * math.log(4e6 * fit.net_size) / 0.003)
    assert binomtest(asked.count("01"), len(asked), 0.6).pvalue > UNLIKELY
    error = sum(chance * (fit.predict(x) - truth[x]) ** 2 for x, chance in INPUTS.items())
    assert error == pytest.approx(problem.error(fit.member, damped(ANGLES[33])), abs=1e-12)
    assert error < fit.error_bound == 12 * 0.003
    assert max(problem.error(angle, damped(ANGLES[33])) for angle in problem.net(0.003)) > 0.036


def test_bounds_have_the_proofs_constants():
    assert packing_samples(100, 0.01, 0.05) == math.ceil(3800 * math.log(8000))
    bits = 2 / 3 * 2000 - entropy([1, 2], base=2)
    assert quantum_lower_bound(2**2000, 5) == pytest.approx(bits / 10)
    assert quantum_lower_bound(2, 1) == 0
    assert maps.classical_lower_bound(2000, 0.1) == pytest.approx(bits / 0.3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: Problem([], {"Z": 1}), "one or more"),
        (lambda p: Problem([np.eye(2)], {"Z": 1, "Y": 1}), "norm"),
        (lambda p: Problem([np.eye(2), [0.5 * np.eye(2)]], {"Z": 1}), "process 1.*trace"),
        (lambda p: Problem([np.eye(2), np.eye(4)], {"Z": 1}), "one output size"),
        (lambda p: Problem([np.eye(2)], {"Z": 1}, {"0": 0.5}), "add up to 1"),
        (lambda p: Problem([np.eye(2)], {"Z": 1}, {"01": 1}), "takes 1"),
        (lambda p: Problem([np.eye(2)], {"Z": 1}, outputs=[1]), "outputs"),
        (lambda p: p.fit(["11"], [1], 0.01), "no chance"),
        (lambda p: p.fit(["00"], [2], 0.01), "eigenvalue"),
        (lambda p: p.fit(["00"], [1, 1], 0.01), "one outcome"),
        (lambda p: p.learn(lambda bits: 1, 1e-9), "Raise epsilon"),
        (lambda p: p.net(0), "epsilon"),
        (lambda p: maps.separation_map("01", 0.5), "1/3"),
    ],
)
def test_bad_input_is_explained(problem, call, message):
    with pytest.raises(InputError, match=message):
        call(problem)


def test_separation_circuit_is_equation_d2():
    label, epsilon, basis = 0b110, 0.05, np.eye(16)
    rotations = [Gate("u", (k,), (0.7 + k, 0.3, 0.0)) for k in range(3)] + [Gate("cx", (0, 2))]
    given, exact = density_matrix(rotations, 3), 0
    for z, flip in product(range(8), (0, 1)):
        weight = (1 + (-1) ** flip * math.sqrt(3 * epsilon)) / 2
        kraus = np.outer(basis[2 * label + ((label & z).bit_count() + flip) % 2], np.eye(8)[z])
        exact = exact + weight * kraus @ given @ kraus.T
    found = density_matrix([*rotations, *maps.separation_map("110", epsilon).gates], 4)
    assert np.allclose(found, exact)


def test_separation_learners_agree_with_the_general_one():
    family = {a: maps.separation_map(a, 0.05) for a in map("".join, product("01", repeat=3))}
    general = Problem(family, {"IIIZ": 1}, dict.fromkeys(family, 1 / 8))
    assert general.net(0.05) == list(family)
    assert [maps.quantum_query(process) for process in family.values()] == list(family)
    inputs, outcomes = maps.classical_queries(family["110"], 4000, seed=1)
    agreeing = int((outcomes == 1 - 2 * (inputs[:, 0] ^ inputs[:, 1])).sum())
    assert binomtest(agreeing, 4000, (1 + math.sqrt(0.15)) / 2).pvalue > UNLIKELY
    strings = ["".join(map(str, row)) for row in inputs.astype(int)]
    for count in (5, 20, 4000):
        label = maps.least_squares_label(inputs[:count], outcomes[:count])
        chosen = general.functions[int(label, 2), [int(bits, 2) for bits in strings[:count]]]
        best = general.fit(strings[:count], outcomes[:count], 0.05)
        assert np.mean((chosen - outcomes[:count]) ** 2) == pytest.approx(best.training_error)
    assert label == "110"


def test_average_case_study_meets_proposition_1():
    for job in average_case.jobs(True):
        rows, epsilon = average_case.run(job), job["epsilon"]
        first, last = rows[0], rows[-1]
        assert last["samples"] == packing_samples(last["net_size"], epsilon, average_case.DELTA)
        failures = round(last["failure_rate"] * last["trials"])
        test = binomtest(failures, last["trials"], average_case.DELTA, alternative="greater")
        assert test.pvalue > UNLIKELY
        assert last["mean_error"] < min(4 * epsilon, first["mean_error"])
        needed = average_case.samples_needed(rows, epsilon)
        assert quantum_lower_bound(last["net_size"], 1) < needed < last["samples"]
        (check,) = (row for row in rows if row["purpose"] == "check")
        failures = round(check["failure_rate"] * check["trials"])
        test = binomtest(failures, check["trials"], 1 - check["target_rate"], "greater")
        assert test.pvalue > UNLIKELY


def test_separation_study_grows_as_n_over_epsilon():
    jobs = [job for job in tight_separation.jobs(True) if job["qubits"] in (6, 12)]
    rows = list(map(tight_separation.run, jobs))
    right = sum(round(row["success_rate"] * row["trials"]) for _, row in rows)
    assert binomtest(right, sum(job["trials"] for job in jobs), 2 / 3, "less").pvalue > UNLIKELY
    for quantum, classical in rows:
        assert (quantum["queries"], quantum["success_rate"]) == (1, 1)
        bits, epsilon = classical["qubits"], classical["epsilon"]
        # By Hoeffding, a wrong label, 6ε away, beats the right one with chance exp(-3εN/4).
        enough = 4 * math.log(2**bits * 100) / (3 * epsilon)
        assert maps.classical_lower_bound(bits, epsilon) < classical["queries"] < enough
