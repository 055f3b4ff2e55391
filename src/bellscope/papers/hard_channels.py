"""The channels that are hard to learn without quantum memory (Caro, Theorem 5.7, Appendix D)."""

import numpy as np
from scipy.optimize import minimize

from bellscope.arrays import Array, Bools, Floats
from bellscope.circuits.gates import Circuit, Gate, basis_change, inverse
from bellscope.circuits.noise import pauli_noise
from bellscope.errors import InputError
from bellscope.paulis.dense import density_from, traces_of
from bellscope.paulis.lists import PauliList, Z

MAX_QUBITS = 4
"""Chosen by hand: the lemmas are checked on dense states of twice as many qubits."""


def hard_channel(source: str, image: str, entry: float) -> Circuit:
    """The channel whose only entries are I -> I and `source -> image`; `entry` is ±3ε (D.35).

    It measures the one Pauli, and prepares a mixed eigenstate of the other with a noisy copy of the
    outcome as its sign. So it is doubly stochastic and breaks entanglement.
    """
    measured, prepared = PauliList.from_labels([source, image]).codes
    if not (measured.any() and prepared.any()):
        raise InputError("a hard channel's input and output each need a letter other than I")
    if not -1 <= entry <= 1:
        raise InputError(f"an entry is from -1 to 1, so epsilon is at most 1/3; got {entry}")
    first, *sources = np.flatnonzero(measured).tolist()
    last, *images = np.flatnonzero(prepared).tolist()
    gates = [*basis_change(measured.tolist()), *(Gate("cx", (k, first)) for k in sources)]
    gates += [Gate("swap", (first, last))] * (first != last)
    gates += [Gate("x", (last,))] * (entry < 0)
    # Depolarising shrinks the outcome to the entry's size, and dephasing completes the measurement.
    gates.append(Gate("depolarize", (last,), (0.75 * (1 - abs(entry)),)))
    gates.append(pauli_noise((last,), [(0.5, [Z])]))
    gates += [Gate("depolarize", (k,), (0.75,)) for k in range(len(measured)) if k != last]
    gates += [*(Gate("cx", (k, last)) for k in images), *inverse(basis_change(prepared.tolist()))]
    return Circuit(len(measured), tuple(gates))


def hard_paulis(qubits: int, doubly_stochastic: bool) -> Bools:
    """Which of `PauliList.all(2n)` are in Lemma D.3's set, or if `doubly_stochastic` in D.4's."""
    if not 1 <= qubits <= MAX_QUBITS:
        raise InputError(f"the lemmas are checked on 1 to {MAX_QUBITS} qubits; got {qubits}")
    inputs, outputs = (half.any(axis=1) for half in np.hsplit(PauliList.all(2 * qubits).codes, 2))
    return np.asarray(outputs & (inputs | (not doubly_stochastic)))


def mean_square(vector: Array, doubly_stochastic: bool) -> float:
    """The mean of <φ|P|φ>² over a lemma's Paulis, for a unit vector with the input qubits first."""
    qubits = (len(vector).bit_length() - 1) // 2
    if np.shape(vector) != (4**qubits,) or not np.isclose(np.linalg.norm(vector), 1):
        raise InputError("give a unit vector of 4^n amplitudes: n input qubits, then n outputs")
    values = traces_of(np.outer(vector, np.conj(vector))).real
    return float(np.mean(values[hard_paulis(qubits, doubly_stochastic)] ** 2))


def numerical_delta(qubits: int, doubly_stochastic: bool, seed: int = 0) -> tuple[float, Array]:
    """δ of D.9 or D.22: the largest `mean_square` that ascent finds, and the state that has it."""
    chosen = hard_paulis(qubits, doubly_stochastic)

    def loss(parts: Floats) -> tuple[float, Floats]:
        length = np.linalg.norm(parts)
        vector = (parts / length).view(np.complex128)
        values = traces_of(np.outer(vector, vector.conj())).real * chosen
        total = float(values @ values)
        gradient = 4 * (len(vector) * density_from(values) @ vector - total * vector) / length
        return -total, -gradient.view(np.float64)

    start = np.random.default_rng(seed).normal(size=2 * 4**qubits)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-14).x
    vector = (best / np.linalg.norm(best)).view(np.complex128)
    return mean_square(vector, doubly_stochastic), vector
