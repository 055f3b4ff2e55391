"""A channel's input state, as its non-zero Pauli expectations."""

import re
from itertools import product
from typing import Any, cast

import numpy as np

from bellscope.arrays import Bytes, Floats
from bellscope.errors import InputError
from bellscope.formats.paulis.operators import read_operator
from bellscope.formats.paulis.terms import MAX_TOTAL, non_hermitian_part
from bellscope.formats.sources import exists, is_a, shown
from bellscope.paulis.dense import matrix_of_sum, traces_of
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum, check_size

_BLOCH_VECTORS = {
    "0": (0, 0, 1), "1": (0, 0, -1), "+": (1, 0, 0), "-": (-1, 0, 0),
    "r": (0, 1, 0), "l": (0, -1, 0), "m": (0, 0, 0),
}  # fmt: skip
_ROUNDING = 1e-3  # Chosen by hand, for expectations that were typed with a few decimals.


def read_input_state(source: object, qubits: int) -> PauliSum:
    """A product state such as `0+rm`, or an operator that is proportional to the state.

    An operator with no identity term lists expectations. The identity's comes back as 1.
    """
    if (factors := _product_state(source, qubits)) is not None:
        check_size(1 << int(np.count_nonzero(factors[:, 1:])), qubits)
        codes = np.array(list(product(*map(np.flatnonzero, factors))), np.uint8)
        return PauliSum(PauliList(codes), factors[np.arange(qubits), codes].prod(axis=1))
    constant, rest = (expansion(source, qubits) or read_operator(source, qubits)).split()
    expectations = rest.coefficients / (constant or 1)
    terms = np.vstack([np.zeros((1, qubits), np.uint8), rest.paulis.codes])
    state = PauliSum(PauliList(terms), np.r_[1.0, expectations])
    if constant < 0 or np.abs(state.coefficients).max() > 1 + _ROUNDING or not _positive(state):
        raise InputError(
            "the input state is not a state: it has a negative eigenvalue. List all of its "
            "non-zero expectations, products included: |00> has ZI, IZ and ZZ"
        )
    return state


def input_expectations(source: object, paulis: PauliList) -> tuple[Floats, float]:
    """A state's expectations of these Paulis, and the sum of the magnitudes of all of them."""
    if (factors := _product_state(source, paulis.qubits)) is not None:
        values = factors[np.arange(paulis.qubits), paulis.codes].prod(axis=1)
        return values, float(np.abs(factors).sum(axis=1).prod())
    state = read_input_state(source, paulis.qubits)
    return state.coefficients_of(paulis), float(np.abs(state.coefficients).sum())


def read_eigenstates(label: object, qubits: int) -> tuple[Bytes, Bytes]:
    """For a pure product state: each qubit's Pauli, and 1 where its eigenvalue is -1."""
    factors = _product_state(label, qubits)
    if factors is None or not factors[:, 1:].any(axis=1).all():
        raise InputError(
            f"the input state {shown(label)} is no label like 0+r. Give one of 0 1 + - r l for "
            "each qubit"
        )
    letters = np.abs(factors[:, 1:]).argmax(axis=1) + 1
    return letters.astype(np.uint8), (factors.min(axis=1) < 0).astype(np.uint8)


def expansion(source: object, qubits: int) -> PauliSum | None:
    """The Pauli terms of a NumPy or Qiskit matrix or state vector; None for anything else.

    A NumPy array has qubit 0 as its first tensor factor.
    """
    if is_a(source, "qiskit", "Statevector", "DensityMatrix", "Operator"):
        source = cast(Any, source).reverse_qargs().data
    if not isinstance(source, np.ndarray) or source.dtype.kind not in "iufc":
        return None
    if qubits > MAX_QUBITS_FOR_ALL or source.shape not in ((2**qubits,), (2**qubits,) * 2):
        raise InputError(
            f"an array of shape {source.shape} is no vector or matrix of {qubits} qubits, or has "
            f"more than {MAX_QUBITS_FOR_ALL}"
        )
    if not float(np.abs(source).max()) <= MAX_TOTAL:
        raise InputError(
            f"the array has an entry that is not finite, or over the limit of {MAX_TOTAL:g}"
        )
    terms = traces_of(source if source.ndim == 2 else np.outer(source, source.conj())) / 2**qubits
    kept = np.abs(terms) > 1e-14 * np.abs(terms).max()
    paulis = PauliList.all(qubits)[kept]
    if non_hermitian_part(paulis, terms[kept]):
        raise InputError("the matrix is not Hermitian")
    return PauliSum(paulis, terms.real[kept])


def _product_state(label: object, qubits: int) -> Floats | None:
    """Each qubit's expectations of I, X, Y and Z, if this is the label of a product state."""
    if not isinstance(label, str) or not re.fullmatch(r"[01+\-rlm]+", label) or exists(label):
        return None
    if len(label) != qubits:
        raise InputError(f"the input state {label} has {len(label)} qubits, not {qubits}")
    return np.array([[1.0, *_BLOCH_VECTORS[letter]] for letter in label])


def _positive(state: PauliSum) -> bool:
    """Whether no eigenvalue is negative. Taken on trust if the terms touch too many qubits."""
    active = PauliList(state.paulis.codes[:, state.paulis.codes.any(axis=0)])
    if not 0 < active.qubits <= MAX_QUBITS_FOR_ALL:
        return True
    density = matrix_of_sum(PauliSum(active, state.coefficients / 2**active.qubits))
    return bool(np.linalg.eigvalsh(density).min() > -_ROUNDING)
