"""Between a matrix and its 4^n Pauli expectations, in the order of `PauliList.all`.

Qubit 0 is the matrix's first tensor factor.
"""

from functools import cache
from typing import Any

import numpy as np

from bellscope.arrays import Array, Complexes, Floats, Ints
from bellscope.paulis.lists import PauliList, PauliSum, Y

_MATRICES = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1j, 1j, 0], [1, 0, 0, -1]])


def places(paulis: PauliList) -> Ints:
    """Each string's row in `PauliList.all`."""
    return np.asarray(paulis.codes @ 4 ** np.arange(paulis.qubits)[::-1], np.int64)


def density_from(expectations: Array) -> Complexes:
    """The matrix Σ e(P)·P / 2^n."""
    qubits = (len(expectations).bit_length() - 1) // 2
    entries = on_each_qubit(_MATRICES.T / 2, expectations, qubits).reshape((2,) * 2 * qubits)
    rows_first = [*range(0, 2 * qubits, 2), *range(1, 2 * qubits, 2)]
    return entries.transpose(rows_first).reshape(1 << qubits, -1)


def matrix_of_sum(operator: PauliSum) -> Complexes:
    qubits = operator.paulis.qubits
    return density_from(
        np.bincount(places(operator.paulis), operator.coefficients, 4**qubits) * 2.0**qubits
    )


def signed_permutations(paulis: PauliList) -> tuple[Ints, Complexes]:
    """String k turns basis state j into `factors[k, j]` times state j XOR `masks[k]`."""
    digits = 1 << np.arange(paulis.qubits)[::-1]
    odd = np.bitwise_count((paulis.z @ digits)[:, None] & np.arange(1 << paulis.qubits)) & 1
    phases = np.array([1, 1j, -1, -1j])[np.count_nonzero(paulis.codes == Y, axis=1) % 4]
    return paulis.x @ digits, phases[:, None] * (1 - 2.0 * odd)


def sparse_matrix_of(paulis: PauliList, coefficients: Array) -> Any:
    """A sum with any complex coefficients, as SciPy's sparse array."""
    from scipy.sparse import csr_array

    masks, factors = signed_permutations(paulis)
    size = factors.shape[1]
    places = (masks[:, None] ^ np.arange(size)).ravel(), np.tile(np.arange(size), len(masks))
    return csr_array(((coefficients[:, None] * factors).ravel(), places), shape=(size, size))


def traces_of(matrices: Array) -> Complexes:
    """tr(P·matrix) for each P; for a stack of matrices, a row for each."""
    qubits = matrices.shape[-1].bit_length() - 1
    paired = [axis for k in range(qubits) for axis in (k, qubits + k)]
    entries = matrices.reshape(-1, *(2,) * 2 * qubits).transpose(*(1 + np.array(paired)), 0)
    # Each step moves one qubit from the front to the back, so the stack's axis ends up in front.
    return on_each_qubit(_MATRICES.conj(), entries, qubits).reshape(*matrices.shape[:-2], -1)


def transfer_matrices(unitaries: Array) -> Floats:
    """[..., output, input]: the Pauli transfer matrix of each unitary in a stack."""
    size, each = unitaries.shape[-1], unitaries[..., None, :, :]
    return np.asarray(traces_of(each @ pauli_matrices(size) @ each.conj().mT).real.mT / size)


@cache
def pauli_matrices(size: int) -> Complexes:
    """All Paulis with `size` rows."""
    return np.array([size * density_from(row) for row in np.eye(size**2)])


def transpose_input(entries: Floats) -> Floats:
    """Convert a channel's entries to its Choi state's expectations, or back."""
    qubits = (len(entries).bit_length() - 1) // 4
    signs = (-1.0) ** np.count_nonzero(PauliList.all(qubits).codes == Y, axis=1)
    return np.asarray((entries.reshape(4**qubits, -1) * signs[:, None]).ravel())


def commutation_sums(numbers: Floats) -> Floats:
    """For each P, the sum of the numbers of the Paulis that commute with it, less the others."""
    signs = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
    return on_each_qubit(signs, numbers, (len(numbers).bit_length() - 1) // 2).real


def on_each_qubit(change: Array, numbers: Array, qubits: int) -> Complexes:
    """Multiply 4^n numbers by the n-fold tensor power of the 4×4 matrix `change`."""
    for _ in range(qubits):
        numbers = numbers.reshape(4, -1).T @ change.T
    return np.asarray(numbers.ravel(), np.complex128)
