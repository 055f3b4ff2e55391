"""Simulate the evolution under a Hamiltonian that is given as an operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from bellscope.arrays import Complexes
from bellscope.backends.simulators import limits
from bellscope.backends.simulators.coherent import check_coherent
from bellscope.backends.simulators.exact import MixedCopy, PureCopy
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.loaded import Copy, Loaded
from bellscope.backends.simulators.quenches import Evolver, Trajectories
from bellscope.backends.simulators.register import Register
from bellscope.formats.paulis.jumps import read_jumps
from bellscope.paulis.dense import matrix_of_sum, sparse_matrix_of
from bellscope.paulis.lists import PauliSum
from bellscope.runs.blocks import Block

_QUICK_REGISTER, _FEW_DISTANT_TERMS = 14, 3
"""Chosen by hand: on more qubits, a chain with so few other terms is quicker as such."""


def load_operator(faults: Faults, operator: PauliSum, blocks: Iterable[Block]) -> Loaded:
    """Check that the evolution can be simulated in circuits like those of `blocks`."""
    qubits, data = operator.paulis.qubits, [block for block in blocks if block.source == "subject"]
    check = partial(limits.check_qubits, "Hamiltonian", qubits)
    has_ancillas = any(block.inputs is None for block in data)

    def loaded(
        prepare: Callable[[], Callable[[float], Copy]], evolver: Callable[[], Evolver] | None
    ) -> Loaded:
        """Both do the work that all times share, once the first is sampled."""
        shared, quenches = cache(prepare), evolver and cache(evolver)
        return Loaded(faults, qubits, True, lambda _, t: shared()(t or 0.0), evolver=quenches)

    if faults.noise or faults.decays:
        most_mixed = limits.MAX_MIXED_WIDTH // 2
        if has_ancillas:
            check(most_mixed, "with decay, unless with --no-ancillas,")
        check(limits.MAX_EXACT_QUBITS, "with decay")
        jumps = _jump_operators(faults, qubits)
        by_jumps = (
            None if qubits < most_mixed else lambda: Trajectories(matrix_of_sum(operator), jumps)
        )
        return loaded(lambda: _decaying(operator, jumps), by_jumps)
    if any(block.copies == 2 for block in data):
        check(limits.MAX_PURE_WIDTH // 2, "for two copies")
    if qubits <= limits.MAX_EXACT_QUBITS:
        return loaded(lambda: _unitary(operator), lambda: Trajectories(matrix_of_sum(operator), []))
    check_coherent(qubits * faults.is_coherent * has_ancillas, limits.MAX_EXACT_QUBITS)
    if not has_ancillas and _suits_a_register(operator):
        register = Register(operator)
        return loaded(lambda: _unitary(operator), lambda: register)
    from bellscope.backends.simulators.chain import Chain

    chain = Chain(operator)
    return loaded(lambda: chain.at, lambda: chain)


def _suits_a_register(operator: PauliSum) -> bool:
    on, qubits = operator.paulis.codes != 0, operator.paulis.qubits
    reach = qubits - 1 - on[:, ::-1].argmax(axis=1) - on.argmax(axis=1)
    is_chain = np.count_nonzero(reach > 1) <= _FEW_DISTANT_TERMS
    return qubits <= (_QUICK_REGISTER if is_chain else limits.MAX_REGISTER_QUBITS)


def _unitary(operator: PauliSum) -> Callable[[float], Copy]:
    energies, states = np.linalg.eigh(matrix_of_sum(operator))

    def at(time: float) -> Copy:
        unitary = states * np.exp(-1j * energies * time) @ states.conj().T
        return PureCopy(unitary.T.ravel() / np.sqrt(len(unitary)))

    return at


def _jump_operators(faults: Faults, qubits: int) -> list[Any]:
    """Sparse matrices, each with the root of its rate."""
    x, z = np.array([[0.0, 1], [1, 0]]), np.diag([1.0, -1])
    local = [(faults.damping, np.triu(x)), (faults.dephasing / 2, z)]
    local += [(faults.noise / 3, pauli) for pauli in (x, x @ z, z)]
    found = []
    for rate, small in [*local, (faults.pair_dephasing, np.kron(z, z))]:
        for before in 1 << np.arange(qubits + 1 - len(small) // 2 if rate else 0):
            left, right = (sparse.eye_array(k) for k in (before, 2**qubits // before // len(small)))
            found.append(sparse.kron(sparse.kron(left, np.sqrt(rate) * small), right, "csr"))
    given = [] if faults.jumps is None else read_jumps(faults.jumps, qubits)
    return found + [sparse_matrix_of(*jump) for jump in given]


def _decaying(operator: PauliSum, jumps: list[Any]) -> Callable[[float], Copy]:
    from scipy.linalg import expm

    matrix = matrix_of_sum(operator)
    one = np.eye(len(matrix))
    lindbladian: Complexes = -1j * (np.kron(matrix, one) - np.kron(one, matrix.T))
    for jump in (jump.toarray() for jump in jumps):
        loss = jump.conj().T @ jump / 2
        lindbladian += np.kron(jump, jump.conj()) - np.kron(loss, one) - np.kron(one, loss.T)

    def at(time: float) -> Copy:
        channel = expm(lindbladian * time).reshape((len(one),) * 4)
        return MixedCopy(channel.transpose(2, 0, 3, 1).reshape(len(one) ** 2, -1) / len(one))

    return at
