"""Weights that turn the settings' means into Paulis, for settings that are not Pauli bases.

A setting has a vector for each qubit: the axis on which it is read, or (1, Bloch vector) of its
input. Its mean is the sum of the unknown values, each times a product of the vectors' components.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats, Ints

MOST_UNKNOWNS = 1024
MOST_DESIGN_ENTRIES = 1 << 25
_RANK_CUT = 1e-10
LEAK = 1e-6
"""A value counts as determined if no unknown that the settings miss has a larger part in it."""


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """Weights that are unbiased for these very settings, however they were chosen."""

    vectors: Floats
    """[setting, qubit, component]"""
    weights: Floats
    """In proportion to each setting's shots."""

    def of(self, components: Bytes) -> Floats:
        """[target, setting], where a target names one component for each qubit."""
        return np.asarray(self._inverse[self._columns(components)])

    def leaks(self, components: Bytes) -> Floats:
        """[target, direction]: the part of each target in what the settings do not determine."""
        values, vectors = self._spectrum
        return np.asarray(vectors[:, values <= _RANK_CUT * values[-1]][self._columns(components)])

    def fitted(self, means: Floats) -> Floats:
        return np.asarray(self._design @ (self._inverse @ means))

    @property
    def rank(self) -> int:
        values = self._spectrum[0]
        return int(np.count_nonzero(values > _RANK_CUT * values[-1]))

    def _columns(self, components: Bytes) -> Ints:
        _, qubits, size = self.vectors.shape
        return np.asarray(components @ size ** np.arange(qubits)[::-1])

    @cached_property
    def _design(self) -> Floats:
        design = np.ones((len(self.vectors), 1))
        for own in self.vectors.swapaxes(0, 1):
            design = (design[:, :, None] * own[:, None]).reshape(len(design), -1)
        return design

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh((self._design.T * self.weights) @ self._design)
        return values, vectors

    @cached_property
    def _inverse(self) -> Floats:
        values, vectors = (own[..., -self.rank :] for own in self._spectrum)
        return np.asarray((vectors / values) @ (vectors.T @ (self._design.T * self.weights)))


@dataclass(frozen=True, eq=False)
class ProductDual:
    """Weights that are unbiased over settings drawn at random for each qubit: classical shadows.

    Each qubit's frame is inverted as it was drawn, so the draws need not be uniform.
    """

    vectors: Floats

    def of(self, components: Bytes) -> Floats:
        weights = np.full((len(components), len(self.vectors)), 1 / len(self.vectors))
        for duals, own in zip(self._duals, components.T, strict=True):
            weights *= duals[own]
        return weights

    def largest(self, components: Bytes) -> Floats:
        """The weight of the most telling setting, whether or not it was drawn."""
        sizes = np.abs(self._duals).max(axis=2)[np.arange(len(self._duals)), components]
        return np.asarray(sizes.prod(axis=1) / len(self.vectors))

    def determines(self, components: Bytes) -> Bools:
        spanned = np.einsum("kaj,jka->ka", self._duals, self.vectors) / len(self.vectors)
        return np.asarray((spanned > 1 - LEAK)[np.arange(len(spanned)), components].all(axis=1))

    @cached_property
    def _duals(self) -> Floats:
        """[qubit, component, setting]"""
        by_qubit = self.vectors.transpose(1, 2, 0)
        frames = by_qubit @ by_qubit.swapaxes(1, 2) / len(self.vectors)
        return np.asarray(np.linalg.pinv(frames, _RANK_CUT, hermitian=True) @ by_qubit)
