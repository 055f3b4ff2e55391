"""The transfer-matrix entries that a Hamiltonian with dissipation gives after a time."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bellscope.arrays import Bools, Complexes, Floats, Ints, Words
from bellscope.dynamics.jumps import Jumps
from bellscope.kernels import propagation
from bellscope.kernels.elements import TERM_AS_ELEMENT
from bellscope.kernels.entries import unitary_entries
from bellscope.kernels.planes import to_words
from bellscope.kernels.propagation import Prediction
from bellscope.kernels.workers import cores, on_threads
from bellscope.paulis.dense import matrix_of_sum
from bellscope.paulis.lists import PauliList, PauliSum

_DENSE_QUBITS, _SPARSE_TERMS = 8, 3
"""Chosen by hand. The latter is for each qubit."""
RATES = ("damping", "excitation", "dephasing")
_EFFECTS = np.array([[0.5, 1, 1], [0.5, 1, -1], [1, 0, 0]])
"""What each rate adds to the decay of X and Y, to the decay of Z, and to the growth of Z."""


@dataclass(frozen=True, eq=False)
class Model:
    terms: PauliList
    parameters: Floats
    """The terms' coefficients; then, where decay is learned, each qubit's three `RATES`; then the
    sizes of the `jumps`."""
    jumps: Jumps = field(default_factory=Jumps.none)

    @property
    def coefficients(self) -> Floats:
        return self.parameters[: len(self.terms)]

    @property
    def hamiltonian(self) -> Complexes:
        return matrix_of_sum(PauliSum(self.terms, self.coefficients))

    @property
    def rates(self) -> Floats:
        return self.dissipation[: len(self.dissipation) - len(self.jumps)].reshape(-1, 3)

    @property
    def dissipation(self) -> Floats:
        """All parameters but the coefficients."""
        return self.parameters[len(self.terms) :]

    @property
    def jump_sizes(self) -> Floats:
        return self.dissipation[self.rates.size :]

    @property
    def elements(self) -> tuple[Jumps, Floats]:
        """The terms and the jumps as one list, and the size that a unit of each parameter gives."""
        gains = np.r_[np.full(len(self.terms), TERM_AS_ELEMENT), np.ones(len(self.jumps))]
        return Jumps.of_terms(self.terms) + self.jumps, gains

    @property
    def speed(self) -> float:
        """The root-mean-square angular speed of the fastest one-qubit Pauli."""
        singles = PauliList.one_qubit(self.terms.qubits)
        return float(self.speeds(singles, np.zeros(len(self.terms))).max())

    @property
    def jump_rate(self) -> float:
        """How often any qubit decays or dephases."""
        return max(float(self.rates.sum() / 2 + self.jump_sizes[self.jumps.on_diagonal].sum()), 0.0)

    def with_terms(self, terms: PauliList, coefficients: Floats) -> Model:
        return replace(self, terms=terms, parameters=np.r_[coefficients, self.dissipation])

    def with_jumps(self, more: Jumps) -> Model:
        """The same evolution, with further elements of size 0."""
        return Model(self.terms, np.r_[self.parameters, np.zeros(len(more))], self.jumps + more)

    def decaying(self, rate_errors: Floats, sigmas: float) -> Bools:
        """The qubits that have a rate above so many standard errors."""
        return np.asarray((self.rates > sigmas * rate_errors.reshape(-1, 3)).any(axis=1))

    def predict(
        self, entries: PauliList, time: float, least: float, jacobian: bool = False
    ) -> Prediction:
        """Evaluate entries, leaving out paths whose amplitude is below `least`."""
        halves = [PauliList(half) for half in np.hsplit(entries.codes, 2)]
        strings = np.hstack([to_words(bits) for half in halves for bits in (half.x, half.z)])
        values, term_derivatives = np.zeros((2, len(entries)))
        derivatives = np.zeros((len(entries), len(self.parameters) * jacobian))

        def work(rows: slice) -> None:
            tables = propagation.new_table(), propagation.new_table()
            found = Prediction(values[rows], term_derivatives[rows], derivatives[rows])
            propagation.entries(self._generator, strings[rows], time, least, tables, found)

        # Four jobs for each core even out the load; under 500 entries do not repay new tables.
        step = max(len(entries) // (4 * cores()), 500) + 1
        on_threads(work, [slice(first, first + step) for first in range(0, len(entries), step)])
        if jacobian:
            count, end = len(self.terms), len(self.terms) + self.rates.size
            by_effect = derivatives[:, count:end].reshape(len(entries), len(self.rates), 3)
            derivatives[:, count:end] = (by_effect @ _EFFECTS.T).reshape(len(entries), end - count)
            derivatives[:, :count] = derivatives[:, np.argsort(self._order)]
        return Prediction(values, term_derivatives, derivatives)

    @property
    def is_dense(self) -> bool:
        """Whether its matrix is quicker to follow than a series of strings."""
        qubits = self.terms.qubits
        return qubits <= _DENSE_QUBITS and len(self.terms) > _SPARSE_TERMS * qubits

    def coherent_values(self, entries: PauliList, time: float) -> Floats:
        """The exact entries without dissipation, from the dense matrix."""
        energies, states = np.linalg.eigh(self.hamiltonian)
        unitary = states * np.exp(-1j * energies * time) @ states.conj().T
        halves = [PauliList(half) for half in np.hsplit(entries.codes, 2)]
        digits = 1 << np.arange(self.terms.qubits)[::-1]
        strings = np.stack([bits @ digits for half in halves for bits in (half.x, half.z)], axis=1)
        values = np.zeros(len(entries))
        parts = [slice(first, first + 500) for first in range(0, len(entries), 500)]
        on_threads(lambda rows: unitary_entries(unitary, strings[rows], values[rows]), parts)
        return values

    def speeds(self, paulis: PauliList, variances: Floats) -> Floats:
        """Each string's root-mean-square angular speed, given the coefficients' variances."""
        x, z = (bits.astype(np.float32) for bits in (self.terms.x, self.terms.z))
        clashes = (paulis.x @ z.T + paulis.z @ x.T) % 2
        return np.asarray(2 * np.sqrt(clashes @ (self.coefficients**2 + variances)))

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(-np.abs(self.coefficients), kind="stable")

    @cached_property
    def _generator(self) -> propagation.Generator:
        terms = self.terms[self._order]
        clashes: Words = np.stack([to_words(terms.z.T), to_words(terms.x.T)], axis=1)
        x, z = to_words(terms.x).ravel(), to_words(terms.z).ravel()
        jumps = self.jumps.words()[:, 0]
        sizes, rates = self.coefficients[self._order], self.rates @ _EFFECTS
        return propagation.Generator(x, z, sizes, clashes, rates, jumps, self.jump_sizes.copy())
