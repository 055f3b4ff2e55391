"""Predict tr(O·N(ρ)) = Σ β_i·R[i, j]·α_j in any basis (Caro, Corollaries B.4 and B.6).

Observables are held as β/2^(n/2) and states as α·2^(n/2), so that both are of order 1.
"""

import math
import re
from collections.abc import Mapping
from numbers import Real

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.estimators.expectations import Expectations
from bellscope.formats.paulis.input_states import expansion, input_expectations, read_input_state
from bellscope.formats.paulis.operators import read_operator
from bellscope.papers.bases.operators import OperatorBasis, expand
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList, PauliSum, check_size


def observable_terms(basis: OperatorBasis, source: object) -> PauliSum:
    if (given := _coefficients(basis, source, 2 ** (-basis.qubits / 2))) is not None:
        return given
    return _changed(basis, expansion(source, basis.qubits) or read_operator(source, basis.qubits))


def state_terms(basis: OperatorBasis, source: object) -> PauliSum:
    if (given := _coefficients(basis, source, 2 ** (basis.qubits / 2))) is None:
        return _changed(basis, read_input_state(source, basis.qubits))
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


def predict(
    basis: OperatorBasis,
    entries: PauliList,
    columns: Expectations,
    unlisted_bound: float,
    observable: object,
    state: object,
    sparsity: int | None,
) -> Expectations:
    """One row, from distinct entries. Those not listed add their bound to the interval."""
    inputs, outputs = (PauliList(half) for half in np.hsplit(entries.codes, 2))
    operator = observable_terms(basis, observable)
    alphas, state_sum, state_most = _state_on(basis, state, inputs)
    weights, betas = operator.coefficients_of(outputs) * alphas, np.abs(operator.coefficients)
    rest = max(float(betas.sum()) * state_sum - float(np.abs(weights).sum()), 0)
    if sparsity is not None:
        seen = int(np.count_nonzero(columns.magnitude_low > 1e-9))
        if seen > sparsity:
            raise InputError(f"the shots show {seen} non-zero entries, not {sparsity}")
        rest = min(rest, (sparsity - seen) * float(betas.max(initial=0)) * state_most)
    low, high = np.sort([weights * columns.low, weights * columns.high], axis=0).sum(axis=1)
    value = weights @ np.where(weights == 0, 0, columns.value)
    low, high = low - rest * unlisted_bound, high + rest * unlisted_bound
    row = np.array([value, low, high, np.nan, np.abs(weights) @ columns.systematic])
    return Expectations.signed(*row[:, None])


def _state_on(basis: OperatorBasis, state: object, at: PauliList) -> tuple[Floats, float, float]:
    """A state's coefficients at some elements, and the sum and the largest of all their sizes."""
    qubits = basis.qubits
    if (
        len(basis.changes) == qubits
        and isinstance(state, str)
        and re.fullmatch(r"[01+\-rlm]+", state)
    ):
        # A product state stays a product, however many terms it has.
        bloch = input_expectations(state, PauliList.one_qubit(qubits))[0].reshape(qubits, 3)
        factors = np.einsum("kip,kp->ki", basis.changes, np.c_[np.ones(qubits), bloch])
        sizes = np.abs(factors)
        values = factors[np.arange(qubits), at.codes].prod(axis=1)
        return values, float(sizes.sum(axis=1).prod()), float(sizes.max(axis=1).prod())
    terms = state_terms(basis, state)
    sizes = np.abs(terms.coefficients)
    return terms.coefficients_of(at), float(sizes.sum()), float(sizes.max())


def _changed(basis: OperatorBasis, operator: PauliSum) -> PauliSum:
    owners, elements, weights = expand([change.T for change in basis.changes], operator.paulis)
    terms = PauliSum(elements, weights * operator.coefficients[owners]).merged()
    kept = np.abs(terms.coefficients) > 1e-14 * np.abs(terms.coefficients).max(initial=0)
    return PauliSum(terms.paulis[kept], terms.coefficients[kept])


def _coefficients(basis: OperatorBasis, source: object, scale: float) -> PauliSum | None:
    """A mapping from names such as `013` to coefficients; None for anything else."""
    if not isinstance(source, Mapping) or not any(str(name).isdigit() for name in source):
        return None
    if not all(isinstance(c, Real) and math.isfinite(c) for c in source.values()):
        raise InputError("coefficients in a Hermitian basis must be finite real numbers")
    return PauliSum(basis.elements(source), np.array([*source.values()], np.float64) * scale)
