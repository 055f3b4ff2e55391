"""Means of light Paulis after short quenches on many qubits, from a pruned series of strings."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Array, Bools, Bytes, Floats, Ints
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches.data import Quenches
from bellscope.errors import OutOfReachError
from bellscope.kernels import heisenberg
from bellscope.kernels.heisenberg import FIRST_PREPARATION, Pruning

_FINER = 3
"""One qubit's series is short, and tells most. So it is pruned this much less."""
_ROUGHEST = 0.02
"""Chosen by hand: a series that has to drop larger amplitudes is of no use."""


class Mean(NamedTuple):
    """A parity's mean in each circuit, and its derivatives."""

    value: Floats
    columns: Ints
    """From 0, the logarithm of each input's length. From the number of qubits, the model's
    parameters."""
    derivatives: Array
    """[column, circuit]"""
    symmetric: Array
    """[letter, circuit]: the mean of {O(t), P(s)}/2 for each Pauli P of the first qubit, averaged
    over the moments s."""


class Series:
    """Threads may share one."""

    def __init__(self, model: Model, lengths: Floats, circuits: Quenches, pruning: Pruning) -> None:
        self._time, self._pruning = float(circuits.times.max()) or 1.0, pruning
        self._qubits, self._times = circuits.qubits, circuits.times / self._time
        self._elements = _elements(model, self._time)
        powers = self._times ** np.arange(heisenberg.LEVELS)[:, None]
        inputs, negative, bases = map(
            np.ascontiguousarray, (circuits.inputs, circuits.negative, circuits.bases)
        )
        self._circuits = heisenberg.Circuits(inputs, negative, bases, powers, lengths)
        self._threads = threading.local()

    def mean(self, support: Sequence[int], wanted: Bools | None = None) -> Mean:
        """Of the parity of these qubits in each circuit's bases, with the derivatives by the
        `wanted` parameters of the model, or by all."""
        elements, pruning, is_single = self._elements, self._pruning, len(support) == 1
        if wanted is not None:
            elements = elements._replace(gains=elements.gains * wanted)
        if is_single:
            pruning = Pruning(
                pruning.value / _FINER, pruning.derivative / _FINER, pruning.per_letter
            )
        columns, found = self._found(elements, self._circuits, support, pruning, is_single)
        inserted = np.zeros((FIRST_PREPARATION, len(self._times)), np.float32)
        early = columns < FIRST_PREPARATION
        inserted[columns[early]] = found[early]
        columns, found = columns[~early] - FIRST_PREPARATION, found[~early]
        found[columns >= self._qubits] *= self._time
        averaged = inserted[1:] / np.where(self._times > 0, self._times, 1)
        return Mean(inserted[heisenberg.VALUE].astype(np.float64), columns, found, averaged)

    def time_averages(self, qubit: int) -> Array:
        """[letter, circuit]: the means of a qubit's X, Y and Z, averaged over each quench."""
        powers = self._circuits.powers / np.arange(1, heisenberg.LEVELS + 1)[:, None]
        pruning, found = Pruning(self._pruning.derivative / 8, np.inf, self._pruning.per_letter), []
        for letter in (1, 2, 3):
            bases: Bytes = np.full_like(self._circuits.bases, letter)
            circuits = self._circuits._replace(bases=bases, powers=powers)
            found.append(self._found(self._elements, circuits, [qubit], pruning)[1][0])
        return np.array(found)

    def _found(
        self,
        elements: heisenberg.Elements,
        circuits: heisenberg.Circuits,
        support: Sequence[int],
        pruning: Pruning,
        symmetric: bool = False,
    ) -> tuple[Ints, Array]:
        if not hasattr(self._threads, "work"):
            columns = FIRST_PREPARATION + self._qubits + len(self._elements.sizes)
            self._threads.work = heisenberg.new_workspace(columns, len(self._times))
        work, qubits = self._threads.work, np.array(support, np.int64)
        while pruning.value < _ROUGHEST:
            rows = heisenberg.means(elements, circuits, qubits, pruning, symmetric, work)
            if rows != heisenberg.CROWDED:
                return work.columns[:rows].copy(), work.found[:rows].copy()
            pruning = pruning._replace(value=2 * pruning.value, derivative=1.5 * pruning.derivative)
        raise OutOfReachError(
            f"at time {self._time:.3g} the evolution of {self._qubits} qubits takes too many Pauli "
            "strings to follow. Use shorter times"
        )


def _elements(model: Model, time: float) -> heisenberg.Elements:
    elements, gains = model.elements
    sizes, keys, numbers = gains * model.parameters * time, [], []
    order = np.argsort(-np.abs(sizes), kind="stable")
    first, second = elements.first[order], elements.second[order]
    for letter in (1, 2, 3):
        rows, qubits = np.nonzero((first != letter) * first | (second != letter) * second)
        keys.append(4 * qubits + letter)
        numbers.append(order[rows])
    key = np.concatenate(keys)
    starts = np.r_[0, np.cumsum(np.bincount(key, minlength=4 * model.terms.qubits))]
    touching = np.concatenate(numbers)[np.argsort(key, kind="stable")]
    return heisenberg.Elements(elements.words(heisenberg.WORDS), gains, sizes, starts, touching)
