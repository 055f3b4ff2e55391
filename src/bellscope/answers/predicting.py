"""Predict tr(O·N(ρ)) = Σ β_i·R[i, j]·α_j from a channel's listed entries, in any operator basis.

This is Caro's Lemma 3.8, with Corollaries 4.5 and B.6.
"""

from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.estimators.expectations import Expectations
from bellscope.formats.paulis.input_states import expansion, input_expectations
from bellscope.formats.paulis.operators import read_operator
from bellscope.paulis.lists import PauliList, PauliSum


class Coefficients(NamedTuple):
    """An operator's coefficient for each listed entry, and two norms of all its coefficients."""

    listed: Floats
    one_norm: float
    largest: float

    @classmethod
    def of(cls, operator: PauliSum, elements: PauliList) -> "Coefficients":
        sizes = np.abs(operator.coefficients)
        return cls(operator.coefficients_of(elements), sizes.sum(), sizes.max(initial=0))


def weighted_sum(
    columns: Expectations,
    unlisted_bound: float,
    observable: Coefficients,
    state: Coefficients,
    sparsity: int | None,
    nonzero: int,
) -> Floats:
    """The prediction's value, lower end, upper end and systematic width.

    Unlisted entries widen the interval. `sparsity` promises a limit on the non-zero entries, of
    which the shots have shown `nonzero`.
    """
    weights = observable.listed * state.listed
    unlisted = max(observable.one_norm * state.one_norm - np.abs(weights).sum(), 0)
    if sparsity is not None:
        if nonzero > sparsity:
            raise InputError(f"the shots show {nonzero} non-zero entries, not {sparsity}")
        unlisted = min(unlisted, (sparsity - nonzero) * observable.largest * state.largest)
    low, high = np.sort([weights * columns.low, weights * columns.high], axis=0).sum(axis=1)
    value, margin = weights @ np.where(weights == 0, 0, columns.value), unlisted * unlisted_bound
    return np.array([value, low - margin, high + margin, np.abs(weights) @ columns.systematic])


def read_observable(source: object, qubits: int) -> PauliSum:
    """A sum of Paulis or a matrix, as its Pauli terms."""
    return expansion(source, qubits) or read_operator(source, qubits)


def predict(
    entries: PauliList,
    columns: Expectations,
    unlisted_bound: float,
    observable: object,
    state: object,
    sparsity: int | None,
) -> Expectations:
    """The prediction from distinct Pauli entries, as one row."""
    inputs, outputs = (PauliList(half) for half in np.hsplit(entries.codes, 2))
    # A channel preserves the trace, so the constant is exact and the identity's entry is 1.
    constant, operator = read_observable(observable, inputs.qubits).split()
    nonzero = 1 + int(np.count_nonzero(columns.magnitude_low[entries.weights > 0]))
    betas = Coefficients.of(operator, outputs)
    alphas = Coefficients(*input_expectations(state, inputs), largest=1)
    *ends, systematic = weighted_sum(columns, unlisted_bound, betas, alphas, sparsity, nonzero)
    value, low, high = constant + np.clip(ends, -betas.one_norm, betas.one_norm)[:, None]
    return Expectations.signed(value, low, high, systematic=np.minimum(systematic, high - low))
