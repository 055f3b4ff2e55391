"""Answers that cover every Pauli, as matrices."""

from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.estimators.expectations import Expectations, sizes
from bellscope.estimators.physical import nearest_channel, nearest_state
from bellscope.paulis.dense import places
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList


def all_values(paulis: PauliList, columns: Expectations) -> Floats:
    """The values in the order of `PauliList.all`, if none is missing."""
    if paulis.qubits > MAX_QUBITS_FOR_ALL or len(paulis) < 4**paulis.qubits:
        raise InputError("a matrix needs every value: ask for all of them with --all")
    values = np.full(4**paulis.qubits, np.nan)
    values[places(paulis)] = columns.value
    if unknown := np.count_nonzero(np.isnan(values)):
        raise InputError(
            f"a matrix needs every value with its sign, and these shots leave {unknown:,} of the "
            f"{len(values):,} unknown. Plan a run with --all"
        )
    return values


def made_physical(paulis: PauliList, columns: Expectations, channel: bool) -> Expectations:
    """Replace the values by the nearest physical ones. Intervals only grow, to include them."""
    nearest = nearest_channel if channel else nearest_state
    value = np.clip(nearest(all_values(paulis, columns))[places(paulis)], -1, 1)
    low, high = np.minimum(columns.low, value), np.maximum(columns.high, value)
    least, most = sizes(low, high)
    changed = {"magnitude": np.abs(value), "magnitude_low": least, "magnitude_high": most}
    return replace(columns, value=value, low=low, high=high, **changed)
