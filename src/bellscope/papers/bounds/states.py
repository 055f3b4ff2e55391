"""The bounds of Huang, Kueng and Preskill (HKP). Logarithms in the formulas are natural."""

from math import log, log1p, sqrt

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

TWO_COPY = "(324/ε⁴ + 36/ε²) ln(4M/δ)"


def bell_square(epsilon: float, delta: float) -> Bound:
    """Lemma 3, with Hoeffding's constant. A shot takes two copies."""
    check(epsilon, delta)
    size = log(4 * (LN2 - log(delta))) - 2 * log(epsilon)
    return bound("HKP Lemma 3", "one square, two copies", "upper", "4 ln(2/δ)/ε²", size, True)


def bell_magnitude(epsilon: float, delta: float) -> Bound:
    """Corollary 1: Lemma 3 at accuracy ε²."""
    check(epsilon, delta)
    size = log(4 * (LN2 - log(delta))) - 4 * log(epsilon)
    what = "one magnitude, two copies"
    return bound("HKP Corollary 1", what, "upper", "4 ln(2/δ)/ε⁴", size, True)


def quantum_union(count: int, failure: float) -> float:
    """Lemma 4: the least chance that `count` tests in a row pass, if each alone rarely fails."""
    check(count=count)
    if not 0 <= failure <= 1:
        raise InputError(f"failure is a chance, from 0 to 1; got {failure}")
    return max(1 - count * sqrt(failure), 0.0)


def gentle_signs(count: int, epsilon: float, delta: float) -> Bound:
    """Lemma 5: the signs of `count` values above epsilon, from one stored register."""
    check(epsilon, delta, count=count)
    size = log(4 * (log(2 * count) - log(delta))) - 2 * log(epsilon)
    return bound("HKP Lemma 5", "M signs, quantum memory", "upper", "4 ln(2M/δ)/ε²", size, True)


def pauli_expectations(count: int, epsilon: float, delta: float) -> Bound:
    """Theorems 2 and 4: any `count` Paulis."""
    check(epsilon, delta, count=count)
    size = log_two_copy(log(count), log(count), log(epsilon), delta)
    return bound("HKP Theorem 4", "M Paulis, quantum memory", "upper", TWO_COPY, size, True)


def clifford_shadows(qubits: int) -> Bound:
    """Table 2, classical upper bound, at constant accuracy."""
    check(qubits=qubits)
    what = "all 4^n Paulis to a constant error, Clifford shadows"
    return bound("HKP Table 2", what, "upper", "n 2^n", log(qubits) + qubits * LN2, False)


def restricted_upper(qubits: int) -> Bound:
    """Table 2, restricted upper bound, at constant accuracy."""
    check(qubits=qubits)
    what = "all 4^n Paulis to a constant error, one Pauli a copy"
    return bound("HKP Table 2", what, "upper", "4^n", 2 * qubits * LN2, False)


def restricted_lower(qubits: int) -> Bound:
    """Lemma 6 and E.3, for an error below 1/2 and success 2/3."""
    check(qubits=qubits)
    what = "all 4^n Paulis, one Pauli a copy"
    return bound("HKP Lemma 6", what, "lower", "4^n/4", 2 * (qubits - 1) * LN2, True)


def nonadaptive_lower(qubits: int, delta: float = 1 / 3) -> Bound:
    """E.4.a, for an error below 1/2: by Lemma 8, a copy gives 1/(2^n + 1) nats."""
    check_lower(delta=delta, qubits=qubits)
    size = log_fano(LN2 + log_strings(qubits), delta) + qubits * LN2 + log1p(0.5**qubits)
    what = "all 4^n Paulis, single copies in fixed bases"
    return bound("HKP Lemma 8", what, "lower", "(2^n+1) Fano(2(4^n-1), δ)", size, True)


def adaptive_lower(qubits: int, delta: float = 1 / 3) -> Bound:
    """Theorem 3, for an error below 1/2: Lemma 9's distance has to reach 1 - 2δ."""
    check_lower(delta=delta, qubits=qubits)
    size = log(0.5 - delta) + (qubits * LN2 + log1p(0.5**qubits)) / 3
    what = "all 4^n Paulis, single copies, adaptive"
    return bound("HKP Theorem 3", what, "lower", "(1/2-δ) (2^n+1)^(1/3)", size, True)


def entangled_lower(qubits: int, delta: float = 1 / 3) -> Bound:
    """E.5, for an error below 1/2: by Holevo's theorem, a copy gives one bit."""
    check_lower(delta=delta, qubits=qubits)
    size = log_fano(LN2 + log_strings(qubits), delta) - log(LN2)
    what = "all 4^n Paulis, any learner"
    return bound("HKP E.5", what, "lower", "Fano(2(4^n-1), δ)/ln 2", size, True)


def classical_from_quantum(quantum_queries: float, output_qubits: int, epsilon: float) -> Bound:
    """Theorem 1: what a restricted classical learner needs to match a quantum one on average."""
    check(epsilon, output_qubits=output_qubits)
    check_positive(quantum_queries=quantum_queries)
    size = log(output_qubits) + log(quantum_queries) - log(epsilon)
    what = "mean squared error O(ε), restricted classical"
    return bound("HKP Theorem 1", what, "upper", "m N_Q/ε", size, False)


def separation_lower(input_bits: int, epsilon: float, delta: float = 1 / 3) -> Bound:
    """Proposition 2: a query gives 3ε bits (D12) of a string that one quantum query reveals."""
    check_lower(epsilon, delta, 1 / 3, input_bits=input_bits)
    size = log_fano(input_bits * LN2, delta) - log(3 * epsilon * LN2)
    what = "mean squared error ε on the parity maps, restricted classical"
    return bound("HKP Proposition 2", what, "lower", "Fano(2^n, δ)/(3ε ln 2)", size, True)
