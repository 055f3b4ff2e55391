"""The chance of every outcome of quenches on very few qubits, with any dissipation.

Arrays are [circuit, outcome, parameter], before any error of the readout.
"""

from __future__ import annotations

import numpy as np

from bellscope.arrays import Array, Floats, Ints
from bellscope.circuits.products import ProductMap, product_states
from bellscope.dynamics.jumps import Jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.flow import Flow, chunks
from bellscope.kernels.elements import TERM_AS_ELEMENT, tabulate
from bellscope.kernels.planes import to_words
from bellscope.paulis.dense import places
from bellscope.paulis.lists import PauliList

_SPLITTING = 1e-9
"""Equal eigenvalues are split by this part of 1/t, which keeps their eigenvectors apart."""


class Densities:
    """Follows all 4^n Pauli expectations, which is exact for any dissipation."""

    def __init__(self, model: Model, lengths: Floats, circuits: Quenches) -> None:
        qubits, count = circuits.qubits, len(circuits)
        self._every = PauliList.all(qubits)
        elements, gains = model.elements
        masks, factors = self._actions(elements)
        strings = np.arange(len(self._every))
        generator = np.zeros((len(strings),) * 2)
        sizes = factors * (gains * model.parameters)[:, None]
        np.add.at(generator, (masks[:, None] ^ strings, strings), sizes)
        longest = circuits.times.max() or 1.0
        generator -= np.diag(np.sqrt(strings / len(strings))) * _SPLITTING / longest
        exponents, right = np.linalg.eig(generator)
        blochs = np.zeros((count, qubits, 4))
        blochs[..., 0] = 1
        signed = (1 - 2.0 * circuits.negative) * lengths
        np.put_along_axis(blochs, circuits.inputs[..., None], signed[..., None], axis=2)
        self._starts = product_states(blochs)
        self._flow = Flow(exponents + 0j, right, np.linalg.inv(right), self._starts, circuits.times)
        subsets = np.indices((2,) * qubits).reshape(qubits, -1)
        self._read = (circuits.bases * 4 ** np.arange(qubits)[::-1]) @ subsets
        self._to_outcomes = ProductMap(np.tile([[0.5, 0.5], [0.5, -0.5]], (1, qubits, 1, 1)))
        self.chances = self._outcomes(self._flow.evolved()[..., None])[..., 0]
        self.shrinking, self.offsets = np.ones((count, qubits)), np.zeros((count, qubits))
        self._model, self.jump_noise, self.resolved = model, None, np.inf

    def by_model(self) -> Array:
        return np.concatenate(
            [self.by_terms(self._model.terms), self.by_jumps(self._model.jumps)], 2
        )

    def by_terms(self, terms: PauliList) -> Array:
        return TERM_AS_ELEMENT * self.by_jumps(Jumps.of_terms(terms))

    def by_jumps(self, jumps: Jumps) -> Array:
        parts = [np.zeros((*self.chances.shape, 0))]
        for rows in chunks(len(jumps), self._starts.shape):
            parts.append(self._outcomes(self._flow.tangents(*self._actions(jumps[rows]))))
        return np.concatenate(parts, axis=2)

    def by_preparation(self) -> Array:
        changes = [self._flow.evolved(self._starts * (on != 0)) for on in self._every.codes.T]
        return self._outcomes(np.stack(changes, axis=2))

    def _actions(self, elements: Jumps) -> tuple[Ints, Floats]:
        factors = np.empty((len(elements), len(self._every)))
        x, z = to_words(self._every.x).ravel(), to_words(self._every.z).ravel()
        tabulate(elements.words()[:, 0], x, z, factors)
        return places(PauliList(elements.first ^ elements.second)), factors

    def _outcomes(self, expectations: Array) -> Array:
        return self._to_outcomes(np.take_along_axis(expectations.real, self._read[..., None], 1))
