"""The coefficients β of an observable and α of a state in a basis (Caro, Corollary B.4).

Observables are held as β/2^(n/2) and states as α·2^(n/2), so that both are of order 1.
"""

import math
import re
from collections.abc import Mapping
from numbers import Real

import numpy as np

from bellscope.answers.predicting import Coefficients, read_observable
from bellscope.errors import InputError
from bellscope.formats.paulis.input_states import input_expectations, read_input_state
from bellscope.papers.bases.operators import OperatorBasis, expand
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList, PauliSum, check_size


def observable_terms(basis: OperatorBasis, source: object) -> PauliSum:
    if (given := _named_terms(basis, source, 2 ** (-basis.qubits / 2))) is not None:
        return given
    return _in_basis(basis, read_observable(source, basis.qubits))


def state_terms(basis: OperatorBasis, source: object) -> PauliSum:
    if (given := _named_terms(basis, source, 2 ** (basis.qubits / 2))) is None:
        return _in_basis(basis, read_input_state(source, basis.qubits))
    traces = given.coefficients
    halves = np.hsplit(given.paulis.codes, len(basis.changes))
    for change, half in zip(basis.changes, halves, strict=True):
        traces = traces * change[places(PauliList(half)), 0]
    if abs(traces.sum() - 1) > 1e-3:
        raise InputError(
            f"the input state has trace {traces.sum():.4g}. Its coefficients are tr(ρ·Q): list "
            "all that are not zero"
        )
    return given


def needed_entries(observable: PauliSum, state: PauliSum) -> PauliList:
    inputs, outputs = state.paulis, observable.paulis
    check_size(len(inputs) * len(outputs), 2 * inputs.qubits)
    pairs = np.repeat(inputs.codes, len(outputs), 0), np.tile(outputs.codes, (len(inputs), 1))
    return PauliList(np.hstack(pairs))


def state_coefficients(basis: OperatorBasis, state: object, elements: PauliList) -> Coefficients:
    qubits = basis.qubits
    is_product = isinstance(state, str) and re.fullmatch(r"[01+\-rlm]+", state)
    if not is_product or len(basis.changes) < qubits:
        return Coefficients.of(state_terms(basis, state), elements)
    # A product state stays a product in a local basis, however many terms it has.
    bloch = input_expectations(state, PauliList.one_qubit(qubits))[0].reshape(qubits, 3)
    factors = np.einsum("kip,kp->ki", basis.changes, np.c_[np.ones(qubits), bloch])
    listed, sizes = factors[np.arange(qubits), elements.codes].prod(axis=1), np.abs(factors)
    return Coefficients(listed, sizes.sum(axis=1).prod(), sizes.max(axis=1).prod())


def _in_basis(basis: OperatorBasis, operator: PauliSum) -> PauliSum:
    owners, elements, weights = expand([change.T for change in basis.changes], operator.paulis)
    terms = PauliSum(elements, weights * operator.coefficients[owners]).merged()
    kept = np.abs(terms.coefficients) > 1e-14 * np.abs(terms.coefficients).max(initial=0)
    return PauliSum(terms.paulis[kept], terms.coefficients[kept])


def _named_terms(basis: OperatorBasis, source: object, scale: float) -> PauliSum | None:
    """A mapping from names such as `013` to coefficients; None for anything else."""
    if not isinstance(source, Mapping) or not any(str(name).isdigit() for name in source):
        return None
    if not all(isinstance(c, Real) and math.isfinite(c) for c in source.values()):
        raise InputError("coefficients in a Hermitian basis must be finite real numbers")
    return PauliSum(basis.elements(source), np.array([*source.values()], np.float64) * scale)
