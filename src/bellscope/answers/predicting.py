"""Predict tr(O·N(ρ)) from a channel's listed entries (Caro, Lemma 3.8 and Corollary 4.5)."""

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.estimators.expectations import Expectations
from bellscope.formats.paulis.input_states import expansion, input_expectations
from bellscope.formats.paulis.operators import read_operator
from bellscope.paulis.lists import PauliList


def predict(
    entries: PauliList,
    columns: Expectations,
    unlisted_bound: float,
    observable: object,
    state: object,
    sparsity: int | None,
) -> Expectations:
    """The prediction as one row. `sparsity` promises a limit on the non-zero entries."""
    qubits = entries.qubits // 2
    constant, operator = (
        expansion(observable, qubits) or read_operator(observable, qubits)
    ).split()
    inputs, outputs = (PauliList(half) for half in np.hsplit(entries.codes, 2))
    expectations, state_size = input_expectations(state, inputs)
    weights = operator.coefficients_of(outputs) * expectations
    size = float(np.abs(operator.coefficients).sum())
    rest = max(size * state_size - float(np.abs(weights).sum()), 0)
    if sparsity is not None:
        # The identity's entry is one of the non-zero ones.
        unseen = sparsity - 1 - int(np.count_nonzero(columns.magnitude_low[entries.weights > 0]))
        if unseen < 0:
            raise InputError(f"the shots show {sparsity - unseen} non-zero entries, not {sparsity}")
        rest = min(rest, unseen * float(np.abs(operator.coefficients).max(initial=0)))
    ends = np.sort([weights * columns.low, weights * columns.high], axis=0).sum(axis=1)
    value = weights @ np.where(weights == 0, 0, columns.value)
    row: Floats = np.clip(
        [value, ends[0] - rest * unlisted_bound, ends[1] + rest * unlisted_bound], -size, size
    )
    systematic = min(float(np.abs(weights) @ columns.systematic), row[2] - row[1])
    value, low, high = constant + row[:, None]
    return Expectations.signed(value, low, high, systematic=systematic)
