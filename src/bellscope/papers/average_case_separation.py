"""Appendix D of Huang, Kueng and Preskill: maps that take one quantum query, or n/ε classical."""

import math

import numpy as np
import stim

from bellscope.arrays import Array, Bools, Floats
from bellscope.circuits.gates import Circuit, Gate, pauli_gates
from bellscope.circuits.noise import pauli_noise
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.errors import InputError, OutOfReachError
from bellscope.kernels.sampling import walsh_hadamard
from bellscope.papers.average_case.processes import check_bits
from bellscope.paulis.lists import X

MAX_FITTED_BITS = 24
"""Chosen by hand: the scores of all labels then take 128 MB."""


def separation_map(label: str, epsilon: float) -> Circuit:
    """The map of Eq. D.2 for the bit string a, as a circuit whose first n qubits are the input.

    They come out as |a>. The last qubit, the paper's first, holds the noisy parity a·z.
    """
    check_bits(label, max(len(str(label)), 1))
    _check_epsilon(epsilon)
    last, flip = len(label), (1 - math.sqrt(3 * epsilon)) / 2
    parity = [Gate("cx", (k, last)) for k, bit in enumerate(label) if bit == "1"]
    forget = [Gate("reset", (k,)) for k in range(last)]
    noise = pauli_noise((last,), [(flip, [X])])
    return Circuit(last + 1, (*parity, noise, *forget, *pauli_gates(map(int, label))))


def quantum_query(process: Circuit, seed: int | None = None) -> str:
    """Run the map once on |0...0>, and read the label from the qubits that the observable skips."""
    circuit = stim_circuit(process.gates)
    circuit.append("M", range(process.qubits - 1))
    return "".join(str(int(bit)) for bit in circuit.compile_sampler(seed=seed).sample(1)[0])


def classical_queries(
    process: Circuit, count: int, seed: int | None = None
) -> tuple[Bools, Floats]:
    """Uniform inputs, a row each, and for each one shot of Z on the last qubit of the output."""
    inputs, circuit = range(process.qubits - 1), stim.Circuit()
    circuit.append("X_ERROR", inputs, 0.5)
    circuit.append("M", inputs)
    circuit += stim_circuit(process.gates)
    circuit.append("M", [process.qubits - 1])
    bits = circuit.compile_sampler(seed=seed).sample(count)
    return bits[:, :-1], 1.0 - 2 * bits[:, -1]


def least_squares_label(inputs: Array, outcomes: Array) -> str:
    """Eq. C.57 over all 2^n maps, which are 6ε apart and so form the net.

    All have the same f², so the best has the largest Σ outcome·(-1)^(a·x): a Walsh transform.
    """
    if inputs.ndim != 2 or outcomes.shape != inputs.shape[:1] or not np.isin(inputs, (0, 1)).all():
        raise InputError("give the inputs as rows of bits, and one outcome for each row")
    if (bits := inputs.shape[1]) > MAX_FITTED_BITS:
        raise OutOfReachError(f"the fit tries all 2^n labels; use at most {MAX_FITTED_BITS} bits")
    places = inputs.astype(np.int64) @ (1 << np.arange(bits)[::-1])
    scores = np.bincount(places, outcomes, 1 << bits).astype(np.float64)
    walsh_hadamard(scores)
    return f"{scores.argmax():0{bits}b}"


def classical_lower_bound(bits: int, epsilon: float) -> float:
    """Eq. D.13 for success 2/3: Fano's (2/3)·n - H(1/3) bits, at 3ε bits a query (Eq. D.12)."""
    _check_epsilon(epsilon)
    return max(0.0, (2 / 3 * bits - (math.log2(3) - 2 / 3)) / (3 * epsilon))


def _check_epsilon(epsilon: float) -> None:
    if not 0 < epsilon < 1 / 3:
        raise InputError(f"these maps need an epsilon between 0 and 1/3; got {epsilon}")
