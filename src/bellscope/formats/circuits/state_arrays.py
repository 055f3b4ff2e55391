"""Read a state vector or density matrix, refusing what is not a state."""

from typing import Any

import numpy as np

from bellscope.arrays import Array, Complexes
from bellscope.circuits.states import GivenState
from bellscope.errors import InputError
from bellscope.formats.circuits.channels import TOLERANCE, reversed_qubits
from bellscope.formats.sources import as_array

# Chosen by hand: limits that bound time and memory, and the least eigenvalue that is not rounding.
MAX_VECTOR_QUBITS = 16
MAX_DENSITY_QUBITS = 10
_ROUNDING = 1e-12


def read_state_array(source: object) -> GivenState:
    """Qubit 0 is the first tensor factor. A row or a column is a vector."""
    array = as_array(source)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    _check_shape(array.shape)
    if array.dtype.kind not in "iufc":
        raise InputError(f"the array holds {array.dtype} and not amplitudes. Give numbers")
    state = array.astype(np.complex128)
    if not np.isfinite(state).all():
        raise InputError("the state holds NaN or infinity. Give finite numbers")
    with np.errstate(over="ignore", invalid="ignore"):
        return GivenState(_vector(state) if state.ndim == 1 else _density(state))


def read_qiskit_state(source: Any) -> GivenState:
    """A `Statevector` or `DensityMatrix`, in which qubit 0 is the last factor."""
    if source.num_qubits is None:
        raise InputError(f"the state has parts of dimensions {source.dims()}. Give one of qubits")
    _check_shape(source.data.shape)
    return read_state_array(reversed_qubits(source.data))


def _check_shape(shape: tuple[int, ...]) -> None:
    size = shape[0] if shape else 0
    if shape not in ((size,), (size, size)) or size < 2 or size.bit_count() != 1:
        raise InputError(
            f"an array of shape {shape} is not a state of qubits. Give a flat vector of 2^n "
            "amplitudes, or a density matrix of 2^n by 2^n"
        )
    qubits, is_vector = size.bit_length() - 1, len(shape) == 1
    if qubits > (limit := MAX_VECTOR_QUBITS if is_vector else MAX_DENSITY_QUBITS):
        raise InputError(
            f"a {'state vector' if is_vector else 'density matrix'} of {qubits} qubits is more "
            f"than the limit of {limit}. Give a circuit, or plan with --qubits"
        )


def _vector(amplitudes: Array) -> Complexes:
    norm = np.linalg.norm(amplitudes)
    if not abs(norm - 1) <= TOLERANCE:
        raise InputError(
            f"the state vector has norm {norm:.8g}, not 1. Give amplitudes, divided by their norm"
        )
    return np.asarray(amplitudes / norm)


def _density(matrix: Array) -> Complexes:
    """The matrix without its rounding errors, or its vector if it is pure."""
    gap, trace = np.abs(matrix - matrix.conj().T).max(), np.trace(matrix).real
    if not gap <= TOLERANCE:
        raise InputError(
            f"the density matrix is not Hermitian: it differs from its adjoint by {gap:.2g}. "
            "Give a state; a unitary matrix is a channel's subject"
        )
    if not abs(trace - 1) <= TOLERANCE:
        raise InputError(f"the density matrix has trace {trace:.8g}, not 1. Divide it by its trace")
    chances, vectors = np.linalg.eigh(matrix)
    if not chances[0] >= -TOLERANCE:
        raise InputError(
            f"the density matrix is not positive: it has the eigenvalue {chances[0]:.2g}. Give a "
            "physical state"
        )
    kept = chances > _ROUNDING
    chances, vectors = chances[kept] / chances[kept].sum(), vectors[:, kept]
    return np.asarray(vectors[:, 0] if len(chances) == 1 else vectors * chances @ vectors.conj().T)
