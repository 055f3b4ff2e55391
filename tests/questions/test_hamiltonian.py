"""Learning Hamiltonians, against Qiskit's matrices."""

import itertools
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector, SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from scipy.linalg import expm
from truth import assert_near, entries, labels

import bellscope as bs
from bellscope.backends.simulators.chain import Chain
from bellscope.dynamics import chebyshev
from bellscope.dynamics.model import Model
from bellscope.formats.paulis.operators import read_operator
from bellscope.methods.fitted.sign_circuits import interfering
from bellscope.paulis.lists import PauliList
from bellscope.runs.shots import unpack

SURE = {"delta": 1e-4, "seed": 1}
TERMS = {"XYI": 0.8, "IZY": -0.5, "YII": 0.3, "IIZ": -0.6, "YXZ": 0.2}
WIDE = {"XYIIIII": 0.8, "IZYIIII": -0.5, "YIIIIIZ": 0.3, "IIIIXII": -0.6, "YXZZYXY": 0.25}
NOISY = {"gate_error": 0.005, "readout_error": (0.005, 0.02)}


def qiskit_operator(terms):
    return SparsePauliOp([label[::-1] for label in terms], list(terms.values()))


def assert_learned(result, terms, epsilon):
    found = dict(zip(result.labels, result, strict=True))
    for label, row in found.items():
        assert_near(row, terms.get(label, 0), epsilon)
    assert set(terms) <= set(found)
    assert np.all(np.diff(result.columns.magnitude) <= 0)
    assert result.warnings == ()


def test_the_model_equals_a_dense_lindbladian():
    terms, rates = {"XY": 0.8, "IZ": -0.5, "YI": 0.3}, [0.2, 0.05, 0.1, 0.0, 0.3, 0.15]
    names = [f"{a} -> {b}" for a in labels(2) for b in labels(2)]

    def dense(parameters):
        matrix = qiskit_operator(dict(zip(terms, parameters, strict=False))).to_matrix()
        one = np.eye(4)
        generator = -1j * (np.kron(one, matrix) - np.kron(matrix.T, one))
        jumps = [[[0, 1], [0, 0]], [[0, 0], [1, 0]], np.diag([1, -1]) / 2**0.5]
        for j, rate in enumerate(parameters[3:]):
            jump = np.kron(*[np.eye(2), jumps[j % 3]][:: 1 if j < 3 else -1])
            loss = jump.T @ jump / 2
            generator += rate * (np.kron(jump, jump) - np.kron(one, loss) - np.kron(loss, one))
        return entries(SuperOp(expm(0.6 * generator)), names)

    parameters = np.r_[list(terms.values()), rates]
    found = Model(PauliList.from_labels(terms), parameters).predict(
        PauliList.all(4), 0.6, 1e-9, True
    )
    np.testing.assert_allclose(found.values, dense(parameters), atol=1e-7)
    slopes = [
        (dense(parameters + step) - dense(parameters - step)) / 2e-5 for step in 1e-5 * np.eye(9)
    ]
    np.testing.assert_allclose(found.jacobian.T, slopes, atol=1e-5)


@pytest.mark.parametrize(("terms", "epsilon"), [({"Y": -0.4}, 0.02), (TERMS, 0.03), (WIDE, 0.08)])
@pytest.mark.parametrize("noise", [{}, NOISY])
def test_all_terms_with_no_ansatz(terms, epsilon, noise, tmp_path):
    backend = bs.Simulator(**noise)
    result = bs.learn_hamiltonian(terms, epsilon=epsilon, backend=backend, path=tmp_path, **SURE)
    assert_learned(result, terms, epsilon)
    assert result.details["unlisted_bound"] <= epsilon
    assert len(bs.Run.open(tmp_path).rounds) <= 6
    assert 0 < result.details["evolution_time"] < 10 * result.queries


def test_a_budget_is_kept_and_terms_can_be_named_afterwards(tmp_path):
    result = bs.learn_hamiltonian(qiskit_operator(TERMS), queries=50_000, path=tmp_path, **SURE)
    assert result.queries == 50_000
    assert_learned(result, TERMS, 0.05)
    named = bs.Run.open(tmp_path).estimate(["ZZZ", "IZY"])
    assert (named[0].value, named[0].high) == (0, result.details["unlisted_bound"])
    assert named[1].value == pytest.approx(result["IZY"].value, abs=1e-4)


@pytest.mark.parametrize("scale", [1e-4, 1e6])
def test_units_do_not_matter_nor_does_a_loose_bound(scale):
    terms = {label: size * scale for label, size in TERMS.items()}
    result = bs.learn_hamiltonian(terms, epsilon=0.05 * scale, norm_bound=100 * scale, **SURE)
    assert_learned(result, terms, 0.05 * scale)
    assert result.queries < 10**5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("terms", [{"Z": 0.8}, {"XY": 0.7, "IZ": -0.4}, {"ZYI": 0.8}])
def test_a_plan_for_a_lab_costs_about_what_its_budget_says(terms, seed):
    qubits, question = len(min(terms)), {"epsilon": 0.01, "norm_bound": 1.1, "delta": 1e-4}
    run = bs.Run.plan("hamiltonian", terms, calibrate=True, seed=seed, **question)
    result = run.execute(bs.Simulator(seed=seed)).estimate()
    assert_learned(result, terms, 0.01)
    forecast = bs.budget("hamiltonian", qubits, subject=terms, **question)[0]
    assert forecast.queries / 3 < result.queries < 3 * forecast.queries


def test_terms_that_mimic_each_other_still_reach_the_accuracy():
    terms = {"YIIIIYI": 0.83, "XIZIIII": -0.43, "YIZIXXI": 0.92, "IXXIIZY": 0.96}
    terms |= {"XXZYZZY": -0.57, "ZZIIIZZ": -0.33}
    assert_learned(bs.learn_hamiltonian(terms, epsilon=0.07, **SURE), terms, 0.07)


def test_terms_that_were_not_named_count_as_unlisted(tmp_path):
    bs.learn_hamiltonian(TERMS, epsilon=0.05, path=tmp_path, **SURE)
    assert 0.8 <= bs.Run.open(tmp_path).estimate(["IZY"]).details["unlisted_bound"] <= 0.9


def test_a_fast_term_is_not_taken_for_a_slow_one():
    result = bs.learn_hamiltonian({"ZY": 7.85}, epsilon=0.05, norm_bound=1, **SURE)
    assert result["ZY"].low <= 7.85 <= result["ZY"].high
    assert "norm-bound" in [caveat.code for caveat in result.warnings]


def test_interpolation_reports_a_norm_bound_that_is_too_low():
    options = {"method": "chebyshev", "queries": 10**6, "degree": 3, "norm_bound": 0.3}
    result = bs.learn_hamiltonian({"XY": 0.8}, ["XY"], **options, **SURE)
    assert "norm-bound" in [caveat.code for caveat in result.warnings]
    assert result["XY"].high > 0.3


@pytest.mark.parametrize("qubits", [2, 7])
def test_nothing_is_found_where_there_is_nothing(qubits):
    result = bs.learn_hamiltonian({"I" * qubits: 3.0}, epsilon=0.05, norm_bound=1, **SURE)
    assert len(result) == 0
    assert result.details["unlisted_bound"] <= 0.05


@pytest.mark.parametrize("bound", [0.1, 1.2])
def test_a_norm_bound_that_the_shots_contradict_is_reported(bound):
    result = bs.learn_hamiltonian(TERMS, epsilon=0.03, norm_bound=bound, **SURE)
    assert "norm-bound" in [caveat.code for caveat in result.warnings]
    assert result["XYI"].low <= 0.8 <= result["XYI"].high


@pytest.mark.parametrize("noise", [{}, NOISY])
def test_known_light_terms_need_no_reference_qubits(noise):
    run = bs.Run.plan(
        "hamiltonian", TERMS, list(TERMS), epsilon=0.06, calibrate=bool(noise), decay=False, **SURE
    )
    assert "qreg q[3];" in run.pending()[0].to_qasm2()
    result = run.execute(bs.Simulator(seed=1, **noise)).estimate()
    assert result.method == "prepare-measure"
    assert_learned(result, TERMS, 0.06)


@pytest.mark.parametrize(
    ("terms", "missing", "method"),
    [(TERMS, "YII", "prepare-measure"), (TERMS, "YXZ", "interference"), (WIDE, "YXZZYXY", "auto")],
)
def test_a_missing_term_is_noticed_and_named(terms, missing, method):
    listed = [label for label in terms if label != missing]
    method = "interference" if method == "auto" else method
    result = bs.learn_hamiltonian(terms, listed, epsilon=0.04, method=method, **SURE)
    assert result.details["fit"]["suspect"] == missing
    assert "poor-fit" in [caveat.code for caveat in result.warnings]


@pytest.mark.parametrize("listed", [None, list(TERMS)])
def test_decay_is_learned_and_biases_nothing(listed):
    backend = bs.Simulator(damping=0.06, dephasing=0.03, **NOISY)
    result = bs.learn_hamiltonian(TERMS, listed, epsilon=0.02, backend=backend, **SURE)
    assert_learned(result, TERMS, 0.02)
    for row in result.details["decay"]:
        true = {"damping": 0.06, "excitation": 0, "dephasing": 0.03}[row["rate"]]
        assert row["low"] <= true <= row["high"] < true + 0.08


def test_decay_that_is_not_modelled_shows_as_a_poor_fit():
    result = bs.learn_hamiltonian(
        TERMS, epsilon=0.02, backend=bs.Simulator(damping=0.1), decay=False, **SURE
    )
    assert "poor-fit" in [caveat.code for caveat in result.warnings]


def commuting_evolution(time):
    circuit = QuantumCircuit(2)
    circuit.rzz(2 * 0.5 * time, 0, 1)
    circuit.rz(2 * -0.3 * time, 0)
    return circuit


@pytest.mark.parametrize("backend", [None, SamplerV2(seed=1)])
def test_a_function_from_a_time_to_a_circuit(backend):
    options = {"norm_bound": 1, "epsilon": 0.08, "calibrate": False, **SURE}
    result = bs.learn_hamiltonian(commuting_evolution, backend=backend, **options)
    assert_learned(result, {"ZZ": 0.5, "ZI": -0.3}, 0.08)


def test_a_lab_fills_in_the_opaque_evolution(cli):
    terms = {"XY": 0.7, "IZ": -0.4}
    question = "hamiltonian --qubits 2 --norm-bound 1.5 --epsilon 0.1 --delta 1e-4 --seed 1"
    cli("plan", *question.split(), "-o", "run")
    spent, seeds = 0.0, itertools.count(step=10**6)
    while circuits := cli("pending", "run", "--json")["circuits"]:
        for entry in circuits:
            text = Path("run", entry["file"]).read_text()
            assert re.search(r"opaque evolve\(\w+\) \w+,\w+;", text)
            loaded = qasm2.loads(text)
            circuit = loaded.copy_empty_like()
            for step in loaded.data:
                if step.name == "evolve":
                    spent += step.params[0] * entry["shots"]
                    circuit.unitary(
                        expm(-1j * step.params[0] * qiskit_operator(terms).to_matrix()), step.qubits
                    )
                else:
                    circuit.append(step)
            job = AerSimulator(seed_simulator=next(seeds)).run(circuit, shots=entry["shots"])
            counts = job.result().get_counts()
            Path(f"{entry['id']}.json").write_text(json.dumps(counts))
        cli("add", "run", *(f"{entry['id']}.json" for entry in circuits), "--format", "qiskit")
    answer = cli("estimate", "run", "--json")
    assert {row["pauli"]: row["value"] for row in answer["estimates"][:2]} == pytest.approx(
        terms, abs=0.1
    )
    assert answer["evolution_time"] == pytest.approx(spent)
    assert answer["warnings"] == []


def test_the_chain_simulator_agrees_with_dense_matrices():
    terms = {
        "XYII": 0.9,
        "IZZI": -0.7,
        "IIYX": 0.6,
        "YIII": 0.5,
        "IIIZ": -0.8,
        "XIIY": 0.4,
        "ZIXI": 0.3,
    }
    copy = Chain(read_operator(terms, 4)).at(0.5)
    state = copy.tensors[0]
    for tensor in copy.tensors[1:]:
        state = np.tensordot(state, tensor, 1)
    unitary = Operator(expm(-0.5j * qiskit_operator(terms).to_matrix())).reverse_qargs().data
    exact = unitary.reshape((2,) * 8).transpose(4, 0, 5, 1, 6, 2, 7, 3).ravel() / 4
    assert np.linalg.norm(state.ravel() - exact) < 1e-3

    block = interfering(PauliList.from_labels(terms), 1, 0.5, np.random.default_rng(0))
    shots = unpack(
        copy.sample(replace(block, shots=np.array([10**5])), np.random.default_rng(0)), 8
    )
    circuit = QuantumCircuit(8)
    circuit.h(range(4))
    circuit.cx(range(4), range(4, 8))
    circuit.unitary(expm(-0.5j * qiskit_operator(terms).to_matrix()), range(4, 8))
    circuit.cx(range(4), range(4, 8))
    circuit.h(range(4))
    circuit.sdg(np.flatnonzero(block.bases[0] == 2).tolist())
    circuit.h(range(8))
    expected = 10**5 * Statevector(circuit).probabilities()
    counts = np.bincount(shots @ (1 << np.arange(8)), minlength=256)
    assert np.all(np.abs(counts - expected) < 6 * np.sqrt(expected + 3))


def test_a_chain_too_long_for_dense_matrices():
    terms = {"I" * k + "ZZ" + "I" * (10 - k): 0.6 for k in range(11)}
    terms |= {"I" * k + "Y" + "I" * (11 - k): -0.4 for k in range(0, 12, 3)} | {
        "X" + "I" * 10 + "Y": 0.3
    }
    assert_learned(bs.learn_hamiltonian(terms, epsilon=0.12, **SURE), terms, 0.12)


def test_the_bias_of_interpolation_falls_with_the_degree_and_stays_within_its_bound():
    operator = qiskit_operator(TERMS).to_matrix()
    norm, terms = np.linalg.norm(operator, 2), PauliList.from_labels(TERMS)
    strings, signs = chebyshev.entries_for(terms)
    names = [f"{label[:3]} -> {label[3:]}" for label in strings.labels()]
    errors = []
    for degree in (2, 4, 6, 8):
        times = chebyshev.times(degree, norm)
        exact = [entries(Operator(expm(-1j * t * operator)), names) for t in times]
        slopes = chebyshev.derivative_weights(times) @ exact * signs / 2
        errors.append(np.abs(slopes - list(TERMS.values())).max())
        assert errors[-1] <= chebyshev.bias(times, norm)
    assert np.all(np.diff(np.log10(errors)) < -1)


@pytest.mark.parametrize("listed", [None, ["XY", "IZ", "ZZ"]])
def test_the_papers_method_runs_where_it_can_be_afforded(listed, tmp_path):
    terms = {"XY": 0.8, "IZ": -0.5}
    options = {"method": "chebyshev", "degree": 4, "queries": 10**7, "path": tmp_path, **SURE}
    result = bs.learn_hamiltonian(terms, listed, **options)
    assert result.labels[:2] == ["XY", "IZ"]
    for label, row in zip(result.labels, result, strict=True):
        assert row.low <= terms.get(label, 0) <= row.high < row.low + 0.6
    later = bs.Run.open(tmp_path).estimate(["YY"])[0]
    assert later.low <= 0 <= later.high < 0.6


def test_a_larger_budget_is_not_wasted_on_the_same_interpolation_bias():
    options = {"method": "chebyshev", "calibrate": False, **SURE}
    runs = [bs.Run.plan("hamiltonian", TERMS, queries=q, **options) for q in (10**6, 10**8)]
    few, many = (chebyshev.bias(chebyshev.times(len(run.pending()), 1.0), 1.0) for run in runs)
    # A hundred times the queries leave a tenth of the shot noise.
    assert many < few / 3


def test_the_theorems_own_constants_are_priced_and_refused(cli):
    question = ("hamiltonian", "--qubits", 6, "--norm-bound", 5.5, "--epsilon", 0.02)
    question += ("--method", "chebyshev")
    priced = {row["method"]: row for row in cli("budget", *question, "--json")["methods"]}
    assert 1e32 < priced["chebyshev"]["queries"] < 4e32
    assert priced["interference"]["feasible"] and not priced["chebyshev"]["feasible"]
    assert "e+32" in cli("plan", *question, "-o", "run", status=2)
    assert "--norm-bound" in cli(
        "plan", "hamiltonian", "--qubits", 2, "--epsilon", 0.1, "-o", "run", status=2
    )
    assert not Path("run").exists()
