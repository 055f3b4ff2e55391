"""Put a Hamiltonian, or a function from a time to a circuit, into a plan's slot."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from bellscope.arrays import Bytes, Complexes, Ints
from bellscope.backends.exact import MixedCopy, PureCopy
from bellscope.backends.simulator import MAX_MIXED_WIDTH, MAX_PURE_WIDTH, Copy, Loaded, Simulator
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError
from bellscope.paulis.dense import matrix_of_sum
from bellscope.paulis.lists import PauliSum
from bellscope.runs.plan import Block

MAX_EXACT_QUBITS = 10


class TimedCopy:
    """The Choi state at whatever time a block asks for."""

    def __init__(self, at: Callable[[float], Copy]) -> None:
        self._at = lru_cache(maxsize=1)(at)

    def sample(self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator) -> Bytes:
        return self._at(block.time).sample(block, rows, counts, rng)


def load_circuits(simulator: Simulator, circuit_at: Callable[[float], Circuit]) -> Loaded:
    return Loaded(
        simulator, lambda: TimedCopy(lambda t: simulator.load(circuit_at(t), True).subject())
    )


def load_operator(simulator: Simulator, operator: PauliSum, method: str) -> Loaded:
    """Check that the evolution can be simulated for this method."""
    qubits = operator.paulis.qubits
    if simulator.noise or simulator.damping or simulator.dephasing:
        _check(qubits, MAX_MIXED_WIDTH // 2, "with decay")
        return Loaded(simulator, lambda: TimedCopy(_decaying(simulator, operator)))
    if method == "chebyshev":
        _check(qubits, MAX_PURE_WIDTH // 2, "for two copies")
    if method == "prepare-measure":
        _check(qubits, MAX_EXACT_QUBITS, "with no reference qubits")
    if qubits <= MAX_EXACT_QUBITS:
        return Loaded(simulator, lambda: TimedCopy(_unitary(operator)))
    from bellscope.backends.chain import Chain

    chain = Chain(operator)
    return Loaded(simulator, lambda: TimedCopy(chain.at))


def _check(qubits: int, most: int, case: str) -> None:
    if qubits > most:
        raise InputError(
            f"this Hamiltonian has {qubits} qubits, and {case} the built-in simulators take at "
            f"most {most}. Use fewer, or plan the run and measure its circuits elsewhere"
        )


def _unitary(operator: PauliSum) -> Callable[[float], Copy]:
    energies, states = np.linalg.eigh(matrix_of_sum(operator))

    def at(time: float) -> Copy:
        unitary = states * np.exp(-1j * energies * time) @ states.conj().T
        return PureCopy(unitary.T.ravel() / np.sqrt(len(unitary)))

    return at


def _decaying(simulator: Simulator, operator: PauliSum) -> Callable[[float], Copy]:
    from scipy.linalg import expm

    qubits, matrix = operator.paulis.qubits, matrix_of_sum(operator)
    one = np.eye(len(matrix))
    lindbladian: Complexes = -1j * (np.kron(matrix, one) - np.kron(one, matrix.T))
    x, z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
    jumps = [(simulator.damping, np.triu(x)), (simulator.dephasing / 2, z)]
    jumps += [(simulator.noise / 3, pauli) for pauli in (x, x @ z, z)]
    for qubit in range(qubits):
        for rate, small in jumps:
            jump = np.kron(np.kron(np.eye(1 << qubit), small), np.eye(1 << (qubits - 1 - qubit)))
            loss = jump.T @ jump / 2
            lindbladian += rate * (np.kron(jump, jump) - np.kron(loss, one) - np.kron(one, loss))

    def at(time: float) -> Copy:
        channel = expm(lindbladian * time).reshape((len(one),) * 4)
        return MixedCopy(channel.transpose(2, 0, 3, 1).reshape(len(one) ** 2, -1) / len(one))

    return at
