"""Product states and product operators of many circuits at once. Qubit 0 is the first factor."""

from functools import reduce

import numpy as np

from bellscope.arrays import Array, Complexes
from bellscope.circuits.gates import basis_change
from bellscope.circuits.library import product

TO_Z: Complexes = np.array([product(basis_change([code]), 1) for code in range(4)])
"""For each letter, the rotation from its basis to that of Z."""
EIGENSTATES: Complexes = TO_Z.conj()
"""[letter, whether the eigenvalue is -1]"""
_QUBITS_AT_ONCE = 4
"""Chosen by hand: larger matrices save passes over the vectors, but take more arithmetic."""


def product_states(factors: Array) -> Array:
    """[circuit, entry], from [circuit, qubit, entry]."""
    return _kron(factors[..., None])[..., 0]


class ProductMap:
    """A matrix on each qubit, [circuit, qubit, 2, 2]. One row may stand for all circuits."""

    def __init__(self, matrices: Array) -> None:
        qubits = matrices.shape[1]
        groups = np.array_split(np.arange(qubits), -(-qubits // _QUBITS_AT_ONCE))
        self._factors = [_kron(matrices[:, group]) for group in groups]

    def __call__(self, vectors: Array, circuits: Array | slice = np.s_[:]) -> Array:
        """Map [circuit, entry, ...], for these of the circuits."""
        shape, before = vectors.shape, 1
        for whole in self._factors if vectors.size else ():
            factor, size = whole[circuits].astype(vectors.dtype), whole.shape[-1]
            vectors = vectors.reshape(shape[0], before, size, -1)
            is_last = vectors.shape[-1] == 1
            vectors = vectors[..., 0] @ factor.mT if is_last else factor[:, None] @ vectors
            before *= size
        return vectors.reshape(shape)


def _kron(matrices: Array) -> Array:
    def joined(left: Array, right: Array) -> Array:
        rows, columns = np.multiply(left.shape[1:], right.shape[1:])
        return (left[:, :, None, :, None] * right[:, None, :, None]).reshape(-1, rows, columns)

    return reduce(joined, matrices.swapaxes(0, 1))
