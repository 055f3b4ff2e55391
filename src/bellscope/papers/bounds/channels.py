"""The bounds of Caro's paper. Logarithms in the formulas are natural.

`norm` is the paper's B, with ‖O‖₂ ≤ B·2^(n/2). `spread` is 2^n·max‖Q‖² of a basis: 1 for Paulis.
"""

from dataclasses import replace
from math import log, log1p, sqrt

from scipy.special import xlog1py

from bellscope.dynamics.chebyshev import theorem_degree, theorem_queries
from bellscope.errors import InputError
from bellscope.papers.bounds.arithmetic import (
    LN2,
    Bound,
    bound,
    check,
    check_lower,
    check_positive,
    log_fano,
    log_strings,
    log_two_copy,
)
from bellscope.papers.bounds.states import TWO_COPY

MEMORYLESS_EPSILON = sqrt(0.79) / 3
"""Step D.45 needs 9ε² ≤ 0.79."""
ALL = "all 4^n by 4^n entries"


def one_norm_error(epsilon: float, state_norm: float, observable_norm: float) -> float:
    """Lemma 3.1: a prediction's error, from the 1-norms of the two coefficient vectors."""
    check_positive(epsilon=epsilon, state_norm=state_norm, observable_norm=observable_norm)
    return epsilon * state_norm * observable_norm


def sparse_input_error(
    epsilon: float, state_terms: int, observable_terms: int, norm: float = 1, spread: float = 1
) -> float:
    """Corollary 3.2: a prediction's error for a sparse state and observable."""
    check(epsilon, state_terms=state_terms, observable_terms=observable_terms)
    check_positive(norm=norm, spread=spread)
    return epsilon * state_terms * sqrt(observable_terms * spread) * norm


def sparse_channel_error(
    epsilon: float, sparsity: int, norm: float = 1, spread: float = 1
) -> float:
    """Lemma 3.8: a prediction's error for a sparse channel."""
    check(epsilon, sparsity=sparsity)
    check_positive(norm=norm, spread=spread)
    return epsilon * sparsity * norm * sqrt(spread)


def transfer_matrix(qubits: int, epsilon: float, delta: float, count: int | None = None) -> Bound:
    """Theorem 4.1: HKP's Theorem 4 on the Choi state, for `count` entries or all."""
    check(epsilon, delta, qubits=qubits, count=1 if count is None else count)
    entries = 4 * qubits * LN2 if count is None else log(count)
    size = log_two_copy(entries, entries, log(epsilon), delta)
    what = f"{ALL if count is None else 'M entries'}, quantum memory"
    formula = TWO_COPY.replace("4M", "4·16^n") if count is None else TWO_COPY
    return bound("Caro Theorem 4.1", what, "upper", formula, size, True)


def sparse_predictions(
    qubits: int,
    epsilon: float,
    delta: float,
    state_terms: int,
    observable_terms: int,
    norm: float = 1,
    predictions: int = 1,
) -> Bound:
    """Corollary 4.2: m1 for the magnitudes of all entries, and m2 for the signs that are used."""
    check(epsilon, delta, qubits=qubits, predictions=predictions)
    accuracy = log(epsilon) - log(sparse_input_error(1, state_terms, observable_terms, norm))
    every = 4 * qubits * LN2
    used = min(log(predictions * state_terms * observable_terms), every)
    size = log_two_copy(every, used, accuracy, delta)
    formula = "324 ln(4·16^n/δ)/η⁴ + 36 ln(4 min(M s_ρ s_O, 16^n)/δ)/η², η = ε/(B s_ρ √s_O)"
    what = "M sparse predictions, quantum memory"
    return bound("Caro Corollary 4.2", what, "upper", formula, size, True)


def sparse_list(qubits: int, epsilon: float, delta: float) -> Bound:
    """Lemma 4.4: a list with every entry above epsilon."""
    check(epsilon)
    return replace(
        transfer_matrix(qubits, epsilon / 3, delta),
        source="Caro Lemma 4.4",
        what="every entry above ε, quantum memory",
        formula="Theorem 4.1 at ε/3",
    )


def sparse_channel_predictions(
    qubits: int, epsilon: float, delta: float, sparsity: int, norm: float = 1
) -> Bound:
    """Corollary 4.5: any prediction for a channel with `sparsity` non-zero entries."""
    return replace(
        sparse_list(qubits, epsilon / sparse_channel_error(1, sparsity, norm), delta),
        source="Caro Corollary 4.5",
        what="any prediction of a sparse channel, quantum memory",
        formula="Lemma 4.4 at ε/(B s)",
    )


def choi_lower(qubits: int, epsilon: float, doubly_stochastic: bool = False) -> Bound:
    """Lemma 5.1, or Lemma 5.2 and Corollary 5.3. The proofs leave constants to another paper."""
    check_lower(epsilon, most=1 / 3, qubits=qubits)
    what = f"{ALL}, single Choi states"
    if doubly_stochastic:
        size, what = log_strings(qubits) - 2 * log(epsilon), f"{what}, even if sparse"
        return bound("Caro Lemma 5.2", what, "lower", "(4^n-1)/ε²", size, False)
    size = 2 * qubits * LN2 - 2 * log(epsilon)
    return bound("Caro Lemma 5.1", what, "lower", "4^n/ε²", size, False)


def observables_lower(
    overlap: float, epsilon: float, delta: float = 1 / 3, choi_access: bool = False
) -> Bound:
    """Lemmas D.5 and D.6 for observables whose Δ is `overlap`; D.1 and D.2 for Choi access."""
    check_positive(overlap=overlap)
    check_lower(epsilon, delta, 1 / 3 if choi_access else MEMORYLESS_EPSILON)
    size, what = -log(overlap) - 2 * log(epsilon), "a set of observables, no quantum memory"
    if choi_access:
        return bound("Caro Lemma D.1", what, "lower", "1/(ε² δ(O))", size, False)
    size += log((1 - 2 * delta) / 9)
    return bound("Caro Lemma D.5", what, "lower", "(1-2δ)/(9 ε² Δ)", size, True)


def memoryless_lower(
    qubits: int, epsilon: float, delta: float = 1 / 3, doubly_stochastic: bool = False
) -> Bound:
    """Theorem 5.6, or Theorem 5.7 and Corollary 5.8: D.47, with Δ from Lemma D.7 or D.8."""
    check_lower(epsilon, delta, MEMORYLESS_EPSILON, qubits=qubits)
    size, what = log((1 - 2 * delta) / 9) - 2 * log(epsilon), f"{ALL}, no quantum memory"
    if doubly_stochastic:
        size += 2 * (qubits * LN2 + log1p(-(0.5**qubits)))
        formula = "(1-2δ) (2^n-1)²/(9ε²)"
        return bound("Caro Theorem 5.7", f"{what}, even if sparse", "lower", formula, size, True)
    size += log_strings(qubits)
    return bound("Caro Theorem 5.6", what, "lower", "(1-2δ) (4^n-1)/(9ε²)", size, True)


def memory_lower(qubits: int, epsilon: float, delta: float = 1 / 3) -> Bound:
    """Lemma E.1, with the exact Holevo information of a copy (E.7)."""
    check_lower(epsilon, delta, 1 / 3, qubits=qubits)
    x = 3 * epsilon
    # The two terms cancel for small x, where the series is exact to rounding.
    nats = (
        2 * log(x) - LN2 + x * x / 6
        if x < 1e-3
        else log((xlog1py(1 + x, x) + xlog1py(1 - x, -x)) / 2)
    )
    size = log_fano((2 * qubits + 1) * LN2 + log_strings(qubits), delta) - nats
    formula = "Fano(2·4^n(4^n-1), δ)/(ln 2 - h((1+3ε)/2))"
    what = f"{ALL}, any learner on Choi states"
    return bound("Caro Lemma E.1", what, "lower", formula, size, True)


def known_entries(count: int, epsilon: float, delta: float) -> Bound:
    """Remark 5.4: entries at known places, one at a time, by Hoeffding's inequality."""
    check(epsilon, delta, count=count)
    size = log(2 * count) + log(log(2 * count) - log(delta)) - 2 * log(epsilon)
    what = "M entries one at a time, no quantum memory"
    return bound("Caro Remark 5.4", what, "upper", "2M ln(2M/δ)/ε²", size, True)


def pauli_channel(qubits: int, epsilon: float, delta: float) -> Bound:
    """Remark 5.9, which quotes Chen, Zhou, Seif and Jiang."""
    check(epsilon, delta, qubits=qubits)
    size = log(-qubits * log(delta)) - 2 * log(epsilon)
    what = "all 4^n entries of a Pauli channel, with ancillas"
    return bound("Caro Remark 5.9", what, "upper", "n ln(1/δ)/ε²", size, False)


def pauli_channel_lower(qubits: int, ancillas: bool = True) -> Bound:
    """What the paper quotes for Pauli channels, after Theorem 4.1 and in Remark 5.11."""
    check(qubits=qubits)
    what = "all 4^n entries of a Pauli channel"
    if ancillas:
        return bound("Caro Section 4", f"{what}, any learner", "lower", "n", log(qubits), False)
    size = qubits * LN2 / 3
    return bound("Caro Remark 5.11", f"{what}, no ancillas", "lower", "2^(n/3)", size, False)


def _relative(norm: float, epsilon: float) -> float:
    check_positive(norm=norm, epsilon=epsilon)
    if epsilon / norm < 1e-60:
        raise InputError(f"epsilon is {epsilon / norm:.1e} of the norm; the least is 1e-60")
    return min(epsilon / norm, 1)


def hamiltonian(qubits: int, norm: float, epsilon: float, delta: float) -> Bound:
    """Theorem 6.3's m1: the queries that store every coefficient, up to signs of entries."""
    check(epsilon, delta, qubits=qubits)
    size = log(theorem_queries(qubits, 1, _relative(norm, epsilon), delta))
    formula = "324 L ln(2L·16^n/δ)/η⁴, η = 3ε/(4‖H‖(L-1)L(2L-1)), L times"
    what = "all 4^n coefficients, quantum memory"
    return bound("Caro Theorem 6.3", what, "upper", formula, size, True)


def hamiltonian_signs(count: int, norm: float, epsilon: float, delta: float) -> Bound:
    """Theorem 6.3's m2: the further queries that read out `count` coefficients."""
    check(epsilon, delta, count=count)
    relative = _relative(norm, epsilon)
    degree = theorem_degree(1, relative)
    accuracy = 3 * relative / (4 * (degree - 1) * degree * (2 * degree - 1))
    size = log(36 * degree * (log(4 * degree * count) - log(delta))) - 2 * log(accuracy)
    what = "further queries for the signs of M coefficients"
    return bound("Caro Theorem 6.3", what, "upper", "36 L ln(4LM/δ)/η²", size, True)


def hamiltonian_time(qubits: int, norm: float, epsilon: float, delta: float) -> float:
    """Theorem 6.3's T1. Chebyshev's times average 1/(2‖H‖)."""
    return hamiltonian(qubits, norm, epsilon, delta).queries / (2 * norm)


def general_basis(
    qubits: int, epsilon: float, delta: float, spread: float = 1, bases: int = 1
) -> Bound:
    """Theorem B.1 and Lemma B.5, or Remark B.2 for several bases. Logarithms are left out."""
    check(epsilon, delta, qubits=qubits, bases=bases)
    check_positive(spread=spread)
    size = log(qubits**3 + qubits * (log(bases) - log(delta))) + 4 * (log(spread) - log(epsilon))
    source = "Caro Theorem B.1" if bases == 1 else "Caro Remark B.2"
    what = f"{ALL} in N bases, shadow tomography"
    return bound(source, what, "upper", "(n³ + n ln(N/δ)) κ⁴/ε⁴", size, False)


def general_sparse_predictions(
    qubits: int,
    epsilon: float,
    delta: float,
    state_terms: int,
    observable_terms: int,
    norm: float = 1,
    spread: float = 1,
) -> Bound:
    """Corollary B.4."""
    factor = sparse_input_error(1, state_terms, observable_terms, norm, spread)
    return replace(
        general_basis(qubits, epsilon / factor, delta, spread),
        source="Caro Corollary B.4",
        what="sparse predictions in any basis, shadow tomography",
        formula="(n³ + n ln(1/δ)) B⁴ s_ρ⁴ s_O² κ⁶/ε⁴",
    )


def general_sparse_channel(
    qubits: int, epsilon: float, delta: float, sparsity: int, norm: float = 1, spread: float = 1
) -> Bound:
    """Corollary B.6."""
    factor = sparse_channel_error(1, sparsity, norm, spread)
    return replace(
        general_basis(qubits, epsilon / factor, delta, spread),
        source="Caro Corollary B.6",
        what="any prediction of a channel sparse in any basis, shadow tomography",
        formula="(n³ + n ln(1/δ)) B⁴ s⁴ κ⁶/ε⁴",
    )
