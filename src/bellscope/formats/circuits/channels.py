"""Convert matrices and maps to gates, refusing what is not a channel."""

from typing import Any

import numpy as np

from bellscope.arrays import Array, Complexes
from bellscope.circuits.gates import Gate
from bellscope.circuits.library import flatten
from bellscope.circuits.noise import MAX_KRAUS_QUBITS, MAX_UNITARY_QUBITS, pauli_noise
from bellscope.errors import InputError
from bellscope.paulis.dense import traces_of
from bellscope.paulis.lists import PauliList

TOLERANCE = 1e-6
"""How far a map may be from a channel: single precision passes."""
_ROUNDING = 1e-13  # Chosen by hand: a few hundred times the rounding error of a double.


def reversed_qubits(array: Array) -> Complexes:
    """Change a vector or matrix between Qiskit's order of tensor factors and ours."""
    qubits = len(array).bit_length() - 1
    order = np.arange(len(array)).reshape((2,) * qubits).T.ravel()
    return np.asarray(array, np.complex128)[np.ix_(*[order] * array.ndim)]


def check_width(qubits: int, unitary: bool) -> None:
    limit, what = (MAX_UNITARY_QUBITS, "unitary") if unitary else (MAX_KRAUS_QUBITS, "Kraus")
    if qubits > limit:
        raise InputError(
            f"a {what} matrix on {qubits} qubits is more than the limit of {limit}. "
            "Give a circuit of smaller gates"
        )


def gate_of_matrices(matrices: object) -> Gate:
    """A unitary matrix, or a list of Kraus matrices, as one gate on qubits 0, 1, ..."""
    operators = _stacked(matrices)
    count, size, _ = operators.shape
    qubits = tuple(range(size.bit_length() - 1))
    check_width(len(qubits), unitary=count == 1)
    total = operators.reshape(-1, size).conj().T @ operators.reshape(-1, size)
    gap = np.abs(total - np.eye(size)).max()
    if not gap <= TOLERANCE:
        raise InputError(
            f"the matrix is not unitary: U†U differs from the identity by {gap:.2g}. Give a "
            "unitary at full precision, a list of Kraus matrices, or a Qiskit Choi or PTM object"
            if count == 1
            else f"the map is not trace preserving: the sum of K†K differs from the identity by "
            f"{gap:.2g}. Give all the Kraus operators, at full precision"
        )
    if gap > _ROUNDING:
        values, vectors = np.linalg.eigh(total)
        operators = operators @ (vectors / np.sqrt(values)) @ vectors.conj().T
    if count == 1:
        return Gate("unitary", qubits, flatten(operators))
    if count > size**2:
        rows = operators.reshape(count, -1)
        operators = np.linalg.qr(rows).R.reshape(-1, size, size)
    return _as_pauli_noise(operators, qubits) or Gate("kraus", qubits, flatten(operators))


def gate_of_qiskit_map(channel: Any) -> Gate:
    """One of Qiskit's channel classes, or an `Operator`, as one gate on qubits 0, 1, ..."""
    from qiskit.quantum_info import Choi, Kraus, Operator

    if channel.num_qubits is None:
        raise InputError(
            f"the map takes dimension {channel.dim[0]} to {channel.dim[1]}. Give one from n "
            "qubits to n qubits"
        )
    if isinstance(channel, Operator):
        return gate_of_matrices(reversed_qubits(channel.data))
    if isinstance(channel, Kraus) and isinstance(channel.data, list):
        return gate_of_matrices([reversed_qubits(operator) for operator in channel.data])
    check_width(channel.num_qubits, unitary=False)
    operators = _kraus_of_choi(Choi(channel).data, 1 << channel.num_qubits)
    return gate_of_matrices([reversed_qubits(operator) for operator in operators])


def _stacked(matrices: object) -> Complexes:
    try:
        operators = np.array(matrices, np.complex128)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            "a channel's matrices must hold numbers, and all have one shape. Give a unitary "
            "matrix or a list of Kraus matrices"
        ) from None
    shape = operators.shape
    square = operators.ndim in (2, 3) and operators.size and shape[-1] == shape[-2]
    if not square or shape[-1] < 2 or shape[-1].bit_count() != 1:
        raise InputError(
            f"an array of shape {shape} is not a channel on qubits. Give a unitary matrix or a "
            "list of Kraus matrices, each 2^n by 2^n"
        )
    if not np.isfinite(operators).all():
        raise InputError("a matrix holds NaN or infinity. Give finite numbers")
    return operators.reshape(-1, *shape[-2:])


def _kraus_of_choi(choi: Array, size: int) -> Complexes:
    """Kraus operators from Qiskit's Choi matrix, which has the input first."""
    if not np.abs(choi - choi.conj().T).max() <= TOLERANCE:
        raise InputError(
            "the map is not completely positive: its Choi matrix is not finite and Hermitian. "
            "Check the convention of the matrix that it was made from"
        )
    values, vectors = np.linalg.eigh(choi)
    if values[0] < -TOLERANCE:
        raise InputError(
            f"the map is not completely positive: its Choi matrix has the eigenvalue "
            f"{values[0]:.2g}. Give a physical channel"
        )
    gap = np.abs(np.einsum("iaja->ij", choi.reshape((size,) * 4)) - np.eye(size)).max()
    if gap > TOLERANCE:
        raise InputError(
            f"the map is not trace preserving: it changes a trace by {gap:.2g}. Check its "
            "normalisation, and that a transfer matrix has the output as its row"
        )
    kept = values > _ROUNDING * size
    columns = vectors[:, kept] * np.sqrt(values[kept])
    return np.asarray(columns.T.reshape(-1, size, size).transpose(0, 2, 1))


def _as_pauli_noise(operators: Complexes, qubits: tuple[int, ...]) -> Gate | None:
    """The same map as Pauli noise, which Stim can simulate, if its process matrix is diagonal."""
    parts = traces_of(operators) / 2 ** len(qubits)
    process = parts.T @ parts.conj()
    chances = np.diag(process).real
    if np.abs(process - np.diag(chances)).max() > _ROUNDING:
        return None
    chances = np.where(chances > _ROUNDING**2, chances, 0)
    codes = PauliList.all(len(qubits)).codes
    return pauli_noise(qubits, zip(chances.tolist(), codes.tolist(), strict=True))
