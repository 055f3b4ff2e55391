"""Gentle votes, against Eq. E.16 as a dense matrix and against Qiskit."""

import math
from functools import reduce
from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import DensityMatrix, Kraus, Pauli, Statevector, random_statevector
from qiskit_aer import AerSimulator
from scipy.stats import binom, binomtest

from bellscope.errors import InputError, OutOfReachError
from bellscope.papers import gentle
from bellscope.papers.gentle import DestructiveRegister, Register, learn_gently, vote_circuit
from bellscope.paulis.lists import PauliList
from bellscope.studies import gentle_vote

UNLIKELY = 1e-6


def agrees(count, trials, chance):
    return binomtest(int(count), trials, float(np.clip(chance, 0, 1))).pvalue > UNLIKELY


def majority(label, copies, sign):
    matrix = Pauli(label).to_matrix()
    halves = {z: (np.eye(len(matrix)) + z * matrix) / 2 for z in (1, -1)}
    patterns = (z for z in product((1, -1), repeat=copies) if sum(z) * sign > 0)
    return sum(reduce(np.kron, [halves[one] for one in z]) for z in patterns)


def dense_chance(density, copies, labels, signs):
    state = reduce(np.kron, [density] * copies)
    for label, sign in zip(labels, signs, strict=True):
        projector = majority(label, copies, sign)
        state = projector @ state @ projector
    return np.trace(state).real


def register_chance(state, copies, labels, signs, seed=None):
    register = Register(state, copies, seed)
    return math.prod(map(register.postselect, labels, signs))


def tilted(qubits):
    circuit = QuantumCircuit(qubits)
    circuit.ry(0.9, 0)
    if qubits > 1:
        circuit.cx(0, 1)
        circuit.rx(0.4, 1)
    circuit.rz(-0.8, 0)
    return circuit


def truth_of(circuit, labels):
    state = DensityMatrix(circuit)
    return np.array([state.expectation_value(Pauli(label[::-1])).real for label in labels])


@pytest.mark.parametrize(
    ("copies", "labels"),
    [(5, ["Y", "X", "Z", "Y"]), (3, ["XY", "ZI", "YZ", "IY"]), (3, ["XYI", "IZY", "YIX"])],
)
def test_register_matches_dense_projectors(copies, labels):
    vector = random_statevector(2 ** len(labels[0]), seed=copies).data
    projectors = {(p, s): majority(p, copies, s) for p in labels for s in (1, -1)}
    for signs in product((1, -1), repeat=len(labels)):
        state = reduce(np.kron, [vector] * copies)
        for key in zip(labels, signs, strict=True):
            state = projectors[key] @ state
        found = register_chance(vector, copies, labels, signs)
        assert found == pytest.approx(np.vdot(state, state).real, abs=1e-11)


@pytest.mark.parametrize("labels", [["Y", "X", "Z"], ["XY", "ZI", "YZ"]])
def test_mixed_register_votes_like_dense_copies(labels):
    size, trials = 2 ** len(labels[0]), 600
    first, second = (random_statevector(size, seed=seed).to_operator().data for seed in (1, 2))
    density = 0.7 * first + 0.3 * second
    runs = [tuple(map(Register(density, 3, seed).vote, labels)) for seed in range(trials)]
    for signs in product((1, -1), repeat=3):
        assert agrees(runs.count(signs), trials, dense_chance(density, 3, labels, signs))


def test_each_draw_of_a_mixed_state_is_exact():
    first, second = (random_statevector(2, seed=seed).to_operator().data for seed in (3, 4))
    density, signs = 0.5 * first + 0.5 * second, (1, -1, 1)
    vectors, exact = np.linalg.eigh(density)[1].T, []
    for count in range(6):
        state = reduce(np.kron, [vectors[0]] * count + [vectors[1]] * (5 - count))
        for label, sign in zip("YXZ", signs, strict=True):
            state = majority(label, 5, sign) @ state
        exact.append(np.vdot(state, state).real)
    for seed in range(20):
        assert (
            np.abs(register_chance(density, 5, "YXZ", signs, seed) - np.array(exact)).min() < 1e-11
        )


@pytest.mark.parametrize(("label", "copies"), [("Y", 1001), ("XY", 41)])
def test_a_large_register_has_binomial_tails_and_repeats_its_vote(label, copies):
    circuit = tilted(len(label))
    circuit.rz(0.77, 0)
    register, (value,) = Register(circuit, copies, seed=1), truth_of(circuit, [label])
    register.chance("Z" * len(label)), register.chance("Y" * len(label))
    assert register.chance(label) == pytest.approx(binom.sf(copies // 2, copies, (1 + value) / 2))
    sign = register.vote(label)
    assert register.chance(label) == pytest.approx((1 + sign) / 2, abs=1e-9)


def test_destructive_votes_leave_nothing_of_an_anticommuting_sign():
    circuit, trials = tilted(1), 500
    vector, (value,) = Statevector(circuit).data, truth_of(circuit, "Y")
    votes = np.array([[*map(DestructiveRegister(vector, 9, k).vote, "YYZ")] for k in range(trials)])
    assert agrees((votes[:, 0] == 1).sum(), trials, binom.sf(4, 9, (1 + value) / 2))
    assert (votes[:, 0] == votes[:, 1]).all()
    assert agrees((votes[:, 2] == 1).sum(), trials, 0.5)


@pytest.mark.parametrize(
    ("copies", "labels"), [(1, ["Y", "X"]), (5, ["Y", "X", "Z"]), (3, ["XY", "ZI", "YZ"])]
)
def test_circuit_matches_the_register_and_clears_its_counter(copies, labels):
    subject = tilted(len(labels[0]))
    circuit = vote_circuit(subject, labels, copies, measure=False)
    state = Statevector(circuit)
    counter, answer = (
        [circuit.find_bit(q).index for q in register] for register in circuit.qregs[1:]
    )
    assert state.probabilities(counter)[0] == pytest.approx(1)
    for outcome, chance in enumerate(state.probabilities(answer)):
        signs = [1 - 2 * (outcome >> k & 1) for k in range(len(labels))]
        assert chance == pytest.approx(register_chance(subject, copies, labels, signs), abs=1e-10)


def test_aer_runs_the_circuit_with_its_disturbance():
    subject, shots, aer = tilted(1), 20_000, AerSimulator(seed_simulator=1, max_parallel_threads=1)
    circuit = transpile(vote_circuit(subject, ["Y", "X", "Z"], 7), aer, optimization_level=0)
    counts = aer.run(circuit, shots=shots).result().get_counts()
    for bits in map("".join, product("01", repeat=3)):
        signs = [1 - 2 * int(bit) for bit in reversed(bits)]
        assert agrees(counts.get(bits, 0), shots, register_chance(subject, 7, "YXZ", signs))
    fresh = binom.sf(3, 7, (1 + np.abs(truth_of(subject, "YXZ"))) / 2).prod()
    assert not agrees(counts["001"], shots, fresh)


@pytest.mark.parametrize("copies", [1, 5, 21, 61])
def test_failure_bounds_hold_exactly(copies):
    values = truth_of(tilted(1), "XYZ")
    failure = 1 - register_chance(tilted(1), copies, "XYZ", np.sign(values))
    for constants in ("sharp", "paper"):
        assert failure <= gentle.vote_failure_bound(np.abs(values), copies, constants)


def test_sizes_follow_their_formulas():
    def bound(copies):
        return 4 * binom.cdf(copies // 2, copies, [0.6, 0.75]).sum()

    sharp = gentle.vote_copies([0.2, 0.5], 0.01)
    assert bound(sharp) <= 0.01 < bound(sharp - 2)
    paper = gentle.vote_copies([0.2, 0.5], 0.01, "paper")
    assert paper % 2 == 1
    assert 0 <= paper - 4 * math.log(400) / 0.04 < 2
    assert gentle.bell_shots_for(5, 0.3, 0.01, "paper") == math.ceil(2 * math.log(1000) / 0.1**4)


@pytest.mark.parametrize(
    ("qubits", "labels", "options"),
    [
        (2, ["XY", "II", "YX", "ZZ", "XI", "XY", "IZ"], {}),
        (1, ["X", "Y", "Z"], {"constants": "paper"}),
        (1, ["X", "Y", "Z"], {"noise": 0.1}),
    ],
)
def test_theorem_4_from_end_to_end(qubits, labels, options):
    circuit, epsilon = tilted(qubits), 0.3 if qubits == 1 else 0.45
    truth = truth_of(circuit, labels) * (1 - 4 / 3 * options.get("noise", 0)) ** 2
    found = learn_gently(circuit, labels, epsilon, delta=1e-4, seed=3, **options)
    rows, details = found.columns, found.details
    assert found.labels == labels
    assert not found.warnings
    assert ((rows.low <= truth + 1e-12) & (truth <= rows.high + 1e-12)).all()
    assert rows.within(epsilon).all()
    assert (
        np.abs(rows.value) == np.where(rows.magnitude > epsilon * 2 / 3, rows.magnitude, 0)
    ).all()
    assert found.queries == 2 * details["bell_shots"] + details["register_copies"]


def test_too_few_copies_widen_the_intervals():
    circuit = tilted(1)
    circuit.append(Kraus([0.95**0.5 * np.eye(2), 0.05**0.5 * Pauli("Y").to_matrix()]), [0])
    found = learn_gently(circuit, ["X", "Y", "Z"], 0.3, delta=UNLIKELY, copies=3, seed=1)
    assert [caveat.code for caveat in found.warnings] == ["signs-uncertain", "epsilon-not-reached"]
    assert (found.columns.low == -found.columns.high).all()
    assert (np.abs(truth_of(circuit, "XYZ")) <= found.columns.high).all()


def test_stabilizers_of_many_qubits_fit_in_the_register():
    circuit = "H 0\n" + "".join(f"CX 0 {k}\n" for k in range(1, 12)) + "S 3\nX 5"
    found = learn_gently(circuit, ["XXXY" + "X" * 8, "Z0 Z5", "Z0"], 0.3, delta=UNLIKELY, seed=1)
    assert found.columns.value.tolist() == [1, -1, 0]


def test_the_learner_uses_one_memory_and_skips_small_values():
    class Scripted(list):
        def vote(self, pauli):
            self.append(pauli)
            return -1

    memories = []

    def store(copies):
        memories.append(Scripted())
        return memories[-1]

    paulis = PauliList.from_labels(["XI", "YZ", "ZZ", "IY"])
    found = gentle.vote_on_signs(paulis, [0.25, 0.039, 0.041, -0.001], 10**6, store, 0.3)
    assert memories == [["XI", "ZZ"]]
    assert found.columns.value == pytest.approx([-0.5, 0, -(0.041**0.5), 0])
    assert gentle.vote_on_signs(paulis, [0] * 4, 10**6, store, 0.3).queries == 2 * 10**6
    assert len(memories) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"copies": 4}, "odd"),
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": 0.001}, "Raise epsilon"),
        ({"delta": 1.5}, "delta"),
        ({"bell_shots": 0}, "bell_shots"),
        ({"constants": "best"}, "sharp, paper"),
        ({"paulis": ["I"]}, "identity"),
        ({"copies": 10_001}, "limit"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        learn_gently(tilted(1), **{"paulis": ["Y"], "epsilon": 0.3} | options)


def test_a_refused_vote_leaves_the_register_usable():
    register = Register(random_statevector(4, seed=1).data, 301, seed=1)
    sign = register.vote("XY")
    with pytest.raises(OutOfReachError, match="amplitudes"):
        register.vote("ZI")
    assert register.vote("XY") == sign
    with pytest.raises(InputError, match="not positive"):
        Register(np.diag([1.5, -0.5]), 3)


def test_study_shows_gentle_votes_winning():
    for row in (row for job in gentle_vote.jobs(True) for row in gentle_vote.run(job)):
        sizes, copies = np.abs(gentle_vote.STATES[row["state"]]), row["copies"]
        seen = row["failures"], row["trials"]
        if row["vote"] == "gentle":
            bound = gentle.vote_failure_bound(sizes, copies)
            assert binomtest(*seen, bound, alternative="greater").pvalue > UNLIKELY
            assert copies < 45 or binomtest(*seen, 0.75, alternative="less").pvalue < UNLIKELY
        elif row["vote"] == "destructive":
            assert agrees(*seen, 1 - binom.sf(copies // 2, copies, (1 + sizes[0]) / 2) / 4)
        else:
            assert agrees(*seen, 1 - binom.sf(copies // 6, copies // 3, (1 + sizes) / 2).prod())
