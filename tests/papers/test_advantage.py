"""Figure 3's learners and Theorem 5.7's channels, against dense matrices and closed forms."""

from collections import Counter

import numpy as np
import pytest
from qiskit.quantum_info import Pauli, Statevector, partial_trace, random_statevector
from scipy.stats import binomtest, chisquare, norm
from truth import labels

from bellscope.answers.style import new_figure
from bellscope.circuits.evolution import density_matrix
from bellscope.circuits.gates import copy_gates
from bellscope.errors import InputError
from bellscope.papers import hard_channels
from bellscope.papers.advantage import classical_mixed
from bellscope.papers.advantage.stabilizer_bases import random_bases, snapshot_sums
from bellscope.papers.advantage.states import Source, mixed_state
from bellscope.paulis.lists import PauliList
from bellscope.studies import channel_advantage, pauli_advantage
from bellscope.studies.rows import columns, grouped

UNLIKELY = 1e-6


def matrix(label):
    """With qubit 0 as the first tensor factor."""
    return Pauli(label).to_matrix()


@pytest.fixture(scope="module")
def rows():
    """The quick study, without its slowest job."""
    slowest = {"family": "mixed", "learner": "classical", "qubits": 5}
    jobs = [job for job in pauli_advantage.jobs(True) if not slowest.items() <= job.items()]
    return [row for job in jobs for row in pauli_advantage.run(job)]


def test_the_mixed_state_and_its_source():
    gates = mixed_state(PauliList.from_labels(["IYZX"]).codes[0])
    assert np.allclose(density_matrix(gates, 4), (np.eye(16) + matrix("IYZX")) / 16)
    source = Source(gates, 4, seed=0)
    same, other = (
        source.measure_paulis(PauliList.from_labels(["IYZX", "XZYI"] * 900)).reshape(-1, 2).T
    )
    assert not same.any()
    assert other.mean() == pytest.approx(0.5, abs=0.1)
    source.measure_bell(5)
    assert source.copies == 1810


def test_random_stabilizer_bases_are_uniform():
    bases = random_bases(2, 3000, np.random.default_rng(1))
    groups = Counter(frozenset((a, b, a ^ b)) for a, b in bases.tolist())
    names = labels(2)
    assert all(Pauli(names[a]).commutes(Pauli(names[b])) for a, b, _ in groups)
    assert len(groups) == 15
    assert chisquare(list(groups.values())).pvalue > UNLIKELY


def test_a_snapshot_has_the_values_of_the_state_that_was_read():
    rng, paulis = np.random.default_rng(1), np.array([matrix(name) for name in labels(3)])
    for basis in random_bases(3, 20, rng):
        bits = rng.integers(0, 2, 3, np.uint8)
        halves = (np.eye(8) + (1 - 2.0 * bits)[:, None, None] * paulis[basis]) / 2
        values = np.trace(paulis @ np.linalg.multi_dot(halves), axis1=1, axis2=2)
        assert np.allclose(snapshot_sums(basis[None], bits[None]), values)


def test_the_shadow_takes_the_copies_that_it_is_told_to():
    source = Source(mixed_state(PauliList.from_labels(["YX"]).codes[0]), 2, seed=1)
    shadows = classical_mixed(source, [10, 9000], np.random.default_rng(1))
    for size, guess in zip([10, 9000], shadows, strict=True):
        assert (source.copies, guess[0]) == (size, 1)
    # A copy's estimate has a variance of at most 2^n + 1.
    assert np.abs(guess - np.isin(labels(2), ["II", "YX"])).max() < 5.5 * np.sqrt(5 / 9000)


def test_each_fixed_size_has_its_stated_rate_on_fresh_trials(rows):
    assert ",".join(rows[0]).startswith("family,learner,qubits,copies,standard_error,trials,")
    for row in rows:
        if row["stops_itself"]:
            assert row["correct"] == row["trials"]
        else:
            assert (row["copies"], row["correct"]) == (row["fixed_copies"], row["correct_at_fixed"])
    curves = grouped(rows, "family", "learner")
    assert len(curves) == 6
    for curve in curves.values():
        right, trials = (int(c.sum()) for c in columns(curve, "correct_at_fixed", "trials"))
        assert binomtest(right, trials, curve[0]["target_rate"], "less").pvalue > UNLIKELY
    pauli_advantage.draw(rows, new_figure(10, 4.5))


def test_the_shadow_fails_where_its_size_is_too_small():
    """A learner that the truth stopped would be right in every trial, whatever the target."""
    job = {"family": "mixed", "learner": "classical", "qubits": 3, "trials": 60, "seed": 1}
    (row,) = pauli_advantage.run(job | {"target_rate": 0.2})
    assert 0 < row["correct"] < 0.9 * row["trials"]


def test_the_shadows_size_grows_as_n_times_2_to_the_n(rows):
    n, copies = columns(rows, "qubits", "copies", family="mixed", learner="classical")
    # Each of 4^n predictions has variance (2^n + 1)/N, and all are within 1/2 in 49 runs of 50.
    normal = 4 * (2.0**n + 1) * norm.isf(0.01 / 4.0**n) ** 2
    # The size is an extreme of 50 trials, whose logarithm varies by 0.3 at most.
    assert abs(np.log(copies / normal).mean()) < 5 * 0.3 / np.sqrt(len(n))


def test_growth_agrees_with_table_2_and_appendix_b(rows):
    rates = {key: fit.rate for key, fit in pauli_advantage.fits(rows, "copies").items()}
    # Each tolerance is at least five standard errors of the fit.
    assert rates["mixed", "restricted"] == pytest.approx(4, abs=0.3)
    assert rates["mixed", "quantum"] == pytest.approx(4, abs=0.15)
    # The paper's 6 for two random letters, and 10/3 for the steady one, measured in turn with them.
    assert rates["product", "restricted"] == pytest.approx(28 / 3, abs=0.7)
    # Twice the qubits take one more round: three copies, or one Bell shot.
    assert rates["product", "classical"] == pytest.approx(3, abs=1.6)
    assert rates["product", "quantum"] == pytest.approx(2, abs=1.1)


@pytest.mark.parametrize(
    ("source", "image", "entry"), [("YZ", "IX", 0.6), ("IX", "YY", -0.9), ("Z", "Y", 0.3)]
)
def test_a_hard_channel_has_the_choi_state_of_the_proof(source, image, entry):
    qubits, channel = len(source), hard_channels.hard_channel(source, image, entry)
    choi = density_matrix(copy_gates(channel.gates, qubits, choi=True), 2 * qubits)
    term = entry * np.kron(matrix(source).T, matrix(image))
    assert np.allclose(choi, (np.eye(4**qubits) + term) / 4**qubits)


@pytest.mark.parametrize("both", [False, True])
def test_the_mean_square_is_the_sum_over_the_lemmas_paulis(both):
    vector = random_statevector(16, seed=1).data
    names = [p for p in labels(4) if p[2:] != "II" and not (both and p[:2] == "II")]
    assert len(names) == (15 * 15 if both else 16 * 15)
    squares = [np.vdot(vector, matrix(name) @ vector).real ** 2 for name in names]
    assert hard_channels.mean_square(vector, both) == pytest.approx(np.mean(squares))


@pytest.mark.parametrize("both", [False, True])
@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_lemmas_d3_and_d4_have_the_right_constants(qubits, both):
    found, vector = hard_channels.numerical_delta(qubits, both)
    assert found == pytest.approx(1 / (4**qubits - 1) if both else 1 / 4**qubits, rel=1e-8)
    half = partial_trace(Statevector(vector), range(qubits)).data
    assert np.allclose(half, np.eye(2**qubits) / 2**qubits, atol=1e-3)


def test_memory_pays_as_hard_channels_grow(monkeypatch):
    monkeypatch.setattr(channel_advantage, "DELTA", 1e-6)
    growth = {}
    for method in ("two-copy", "direct"):
        job = {"method": method, "epsilon": 0.25, "seed": 1}
        small, large = (channel_advantage.run(job | {"qubits": n})[0] for n in (2, 3))
        assert max(small["worst_error"], large["worst_error"]) <= 0.25
        growth[method] = large["queries"] / small["queries"]
    assert growth["two-copy"] < 1.5 < 3.5 < growth["direct"] < 6


@pytest.mark.parametrize(
    ("source", "entry", "cause"), [("II", 0.5, "other than I"), ("XI", 2, "1/3")]
)
def test_an_impossible_channel_is_refused(source, entry, cause):
    with pytest.raises(InputError, match=cause):
        hard_channels.hard_channel(source, "XY", entry)
