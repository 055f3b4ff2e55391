"""The bounds, against the inequalities that they come from, worked out on dense matrices."""

import math
from itertools import product

import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, Pauli, entropy
from scipy import stats

from bellscope.dynamics import chebyshev
from bellscope.errors import InputError
from bellscope.papers import bounds


def fano_bits(messages, delta):
    """The information through the symmetric channel, for which Fano's inequality is tight."""
    row = [1 - delta, *[delta / (messages - 1)] * (messages - 1)]
    return math.log2(messages) - stats.entropy(row, base=2)


def test_theorem_4_is_two_hoeffding_stages():
    count, epsilon, delta = 100_000, 0.1, 0.05
    signs = bounds.gentle_signs(count, epsilon / 3, delta / 2).queries
    total = bounds.pauli_expectations(count, epsilon, delta).queries
    shots = (total - signs) / 2
    assert 2 * count * math.exp(-shots * (epsilon / 3) ** 4 / 2) == pytest.approx(delta / 2)
    magnitudes = bounds.bell_magnitude(epsilon / 3, delta / 2 / count).queries
    assert total == pytest.approx(magnitudes + signs)


def test_upper_bounds_suffice_by_exact_binomial_tails():
    shots = math.ceil(bounds.bell_square(0.1, 0.01).queries / 2)
    assert 2 * stats.binom.sf(shots * 0.55, shots, 0.5) < 0.01
    copies = math.ceil(bounds.gentle_signs(5, 0.2, 0.1).queries)
    assert bounds.quantum_union(5, stats.binom.cdf(copies // 2, copies, 0.6)) > 0.9
    each = math.ceil(bounds.known_entries(7, 0.1, 0.01).queries / 7)
    assert 14 * stats.binom.sf(each * 0.55, each, 0.5) < 0.01


@pytest.mark.parametrize("epsilon", [1e-4, 0.05, 1 / 3])
def test_lemma_e1_is_fano_over_holevo(epsilon):
    choi = DensityMatrix((np.eye(4) + 3 * epsilon * Pauli("YZ").to_matrix()) / 4)
    expected = fano_bits(24, 0.1) / (2 - entropy(choi))
    assert bounds.memory_lower(1, epsilon, 0.1).queries == pytest.approx(expected, rel=1e-6)


def test_lower_bounds_for_states():
    bits = fano_bits(30, 0.1)
    per_copy = 2 - entropy(DensityMatrix((np.eye(4) + Pauli("XY").to_matrix()) / 4))
    assert bounds.entangled_lower(2, 0.1).queries == pytest.approx(bits / per_copy)
    assert bounds.nonadaptive_lower(2, 0.1).queries == pytest.approx(5 * bits * math.log(2))
    assert 2 * bounds.adaptive_lower(9, 0.1).queries / 513 ** (1 / 3) == pytest.approx(0.8)
    assert bounds.restricted_lower(3).queries == pytest.approx(16)
    assert bounds.separation_lower(5, 0.01, 0.1).queries == pytest.approx(fano_bits(32, 0.1) / 0.03)


def test_theorem_5_7_is_below_what_a_bell_measurement_allows():
    bell = np.eye(4).ravel() / 2
    halves = ["".join(letters) for letters in product("IXYZ", repeat=2)][1:]
    overlap = np.mean(
        [abs(bell @ Pauli(a + b).to_matrix() @ bell) ** 2 for a in halves for b in halves]
    )
    allowed = bounds.observables_lower(overlap, 0.01).queries
    assert allowed == pytest.approx(bounds.memoryless_lower(2, 0.01).queries)
    sparse = bounds.memoryless_lower(2, 0.01, doubly_stochastic=True).queries
    assert sparse == pytest.approx(allowed * 9 / 15)


def test_corollaries_follow_their_formulas():
    n, e, d, kappa = 3, 0.1, 0.05, 4
    whole = bounds.pauli_expectations(16**n, e / (3 * 5 * 2), d).queries
    assert bounds.sparse_channel_predictions(n, e, d, 5, 2).queries == pytest.approx(whole)
    split = bounds.sparse_predictions(n, e, d, 2, 9, predictions=10**6).queries
    assert split == pytest.approx(bounds.transfer_matrix(n, e / 6, d).queries)
    base = (n**3 + n * math.log(1 / d)) / e**4
    assert bounds.general_basis(n, e, d, kappa).queries == pytest.approx(base * kappa**4)
    b4 = bounds.general_sparse_predictions(n, e, d, 2, 3, 5, kappa)
    assert b4.queries == pytest.approx(base * 5**4 * 2**4 * 3**2 * math.sqrt(kappa) ** 12)
    b6 = bounds.general_sparse_channel(n, e, d, 7, 5, kappa)
    assert b6.queries == pytest.approx(base * 5**4 * 7**4 * math.sqrt(kappa) ** 12)
    assert not (b4.has_constants or b6.has_constants or bounds.choi_lower(n, e).has_constants)


def test_theorem_6_3():
    queries = bounds.hamiltonian(6, 5.5, 0.02, 0.05).queries
    assert queries == pytest.approx(chebyshev.theorem_queries(6, 5.5, 0.02, 0.05))
    mean_time = chebyshev.times(chebyshev.theorem_degree(5.5, 0.02), 5.5).mean()
    assert bounds.hamiltonian_time(6, 5.5, 0.02, 0.05) == pytest.approx(queries * mean_time)


def test_sizes_go_on_past_floats():
    exact = str(4**1999)
    assert bounds.restricted_lower(2000).size == f"{int(exact[:4]) / 1000:.1f}e{len(exact) - 1}"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: bounds.memoryless_lower(2, 0.3), "proved for epsilon"),
        (lambda: bounds.adaptive_lower(2, 0.5), "delta up to"),
        (lambda: bounds.pauli_expectations(0, 0.1, 0.1), "count"),
        (lambda: bounds.transfer_matrix(2, math.nan, 0.1), "epsilon"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
