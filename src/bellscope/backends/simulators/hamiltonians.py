"""Put a Hamiltonian, or a function from a time to a circuit, into a plan's slot."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from bellscope.arrays import Complexes
from bellscope.backends.simulators.coherent import check_coherent
from bellscope.backends.simulators.exact import MixedCopy, PureCopy
from bellscope.backends.simulators.loaded import Copy, Loaded
from bellscope.backends.simulators.simulator import MAX_MIXED_WIDTH, MAX_PURE_WIDTH, Simulator
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError
from bellscope.paulis.dense import matrix_of_sum
from bellscope.paulis.lists import PauliSum

MAX_EXACT_QUBITS = 10


def load_circuits(
    simulator: Simulator, circuit_at: Callable[[float], Circuit], qubits: int
) -> Loaded:
    def at(time: float) -> Copy:
        if not simulator.is_coherent:
            return simulator.load(circuit_at(time), True).copy((), time)
        simulator.check_exact(circuit_at(time), True)
        return simulator.exact_copy(circuit_at(time), True)

    return _timed(simulator, qubits, lambda: at)


def load_operator(simulator: Simulator, operator: PauliSum, method: str) -> Loaded:
    """Check that the evolution can be simulated for this method."""
    qubits = operator.paulis.qubits
    if simulator.noise or simulator.decays:
        _check(qubits, MAX_MIXED_WIDTH // 2, "with decay")
        return _timed(simulator, qubits, lambda: _decaying(simulator, operator))
    if method == "chebyshev":
        _check(qubits, MAX_PURE_WIDTH // 2, "for two copies")
    if method == "prepare-measure":
        _check(qubits, MAX_EXACT_QUBITS, "with no reference qubits")
    if qubits <= MAX_EXACT_QUBITS:
        return _timed(simulator, qubits, lambda: _unitary(operator))
    check_coherent(qubits * simulator.is_coherent, MAX_EXACT_QUBITS)
    from bellscope.backends.simulators.chain import Chain

    chain = Chain(operator)
    return _timed(simulator, qubits, lambda: chain.at)


def _timed(
    simulator: Simulator, qubits: int, prepare: Callable[[], Callable[[float], Copy]]
) -> Loaded:
    """`prepare` does the work that all times share, and is called when the first is sampled."""
    shared = cache(prepare)
    return Loaded(simulator, qubits, True, lambda _, time: shared()(time or 0.0))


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
    for rate, small in [*jumps, (simulator.pair_dephasing, np.kron(z, z))]:
        for before in 1 << np.arange(qubits + 1 - len(small) // 2 if rate else 0):
            jump = np.kron(np.kron(np.eye(before), small), np.eye(len(one) // before // len(small)))
            loss = jump.T @ jump / 2
            lindbladian += rate * (np.kron(jump, jump) - np.kron(loss, one) - np.kron(one, loss))

    def at(time: float) -> Copy:
        channel = expm(lindbladian * time).reshape((len(one),) * 4)
        return MixedCopy(channel.transpose(2, 0, 3, 1).reshape(len(one) ** 2, -1) / len(one))

    return at
