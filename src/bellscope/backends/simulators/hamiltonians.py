"""Simulate the evolution under a Hamiltonian that is given as an operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np

from bellscope.arrays import Complexes
from bellscope.backends.simulators import limits
from bellscope.backends.simulators.coherent import check_coherent
from bellscope.backends.simulators.exact import MixedCopy, PureCopy
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.loaded import Copy, Loaded
from bellscope.paulis.dense import matrix_of_sum
from bellscope.paulis.lists import PauliSum
from bellscope.runs.blocks import Block


def load_operator(faults: Faults, operator: PauliSum, blocks: Iterable[Block]) -> Loaded:
    """Check that the evolution can be simulated in circuits like those of `blocks`."""
    qubits = operator.paulis.qubits
    check = partial(limits.check_qubits, "Hamiltonian", qubits)

    def loaded(prepare: Callable[[], Callable[[float], Copy]]) -> Loaded:
        """`prepare` does the work that all times share, once the first is sampled."""
        shared = cache(prepare)
        return Loaded(faults, qubits, True, lambda _, time: shared()(time or 0.0))

    if faults.noise or faults.decays:
        check(limits.MAX_MIXED_WIDTH // 2, "with decay")
        return loaded(lambda: _decaying(faults, operator))
    for block in (block for block in blocks if block.source == "subject"):
        if block.copies == 2:
            check(limits.MAX_PURE_WIDTH // 2, "for two copies")
        if block.inputs is not None:
            check(limits.MAX_EXACT_QUBITS, "with no reference qubits")
    if qubits <= limits.MAX_EXACT_QUBITS:
        return loaded(lambda: _unitary(operator))
    check_coherent(qubits * faults.is_coherent, limits.MAX_EXACT_QUBITS)
    from bellscope.backends.simulators.chain import Chain

    chain = Chain(operator)
    return loaded(lambda: chain.at)


def _unitary(operator: PauliSum) -> Callable[[float], Copy]:
    energies, states = np.linalg.eigh(matrix_of_sum(operator))

    def at(time: float) -> Copy:
        unitary = states * np.exp(-1j * energies * time) @ states.conj().T
        return PureCopy(unitary.T.ravel() / np.sqrt(len(unitary)))

    return at


def _decaying(faults: Faults, operator: PauliSum) -> Callable[[float], Copy]:
    from scipy.linalg import expm

    qubits, matrix = operator.paulis.qubits, matrix_of_sum(operator)
    one = np.eye(len(matrix))
    lindbladian: Complexes = -1j * (np.kron(matrix, one) - np.kron(one, matrix.T))
    x, z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
    jumps = [(faults.damping, np.triu(x)), (faults.dephasing / 2, z)]
    jumps += [(faults.noise / 3, pauli) for pauli in (x, x @ z, z)]
    for rate, small in [*jumps, (faults.pair_dephasing, np.kron(z, z))]:
        for before in 1 << np.arange(qubits + 1 - len(small) // 2 if rate else 0):
            jump = np.kron(np.kron(np.eye(before), small), np.eye(len(one) // before // len(small)))
            loss = jump.T @ jump / 2
            lindbladian += rate * (np.kron(jump, jump) - np.kron(loss, one) - np.kron(one, loss))

    def at(time: float) -> Copy:
        channel = expm(lindbladian * time).reshape((len(one),) * 4)
        return MixedCopy(channel.transpose(2, 0, 3, 1).reshape(len(one) ** 2, -1) / len(one))

    return at
