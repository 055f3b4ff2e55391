"""Weights that turn the settings' means into Paulis, for settings that are not Pauli bases.

A setting has a vector for each qubit: the axis on which it is read, or (1, Bloch vector) of its
input. Its mean is the sum of the unknown values, each times a product of the vectors' components.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Bools, Bytes, Floats

MOST_UNKNOWNS, MOST_DESIGN_ENTRIES = 1024, 1 << 25
"""Chosen by hand: the largest matrix to diagonalise, and 256 MB for the design."""
_RANK_CUT = 1e-10
"""Eigenvalues below this fraction of the largest are rounding errors. By hand, as is the next."""
_LEAK = 1e-9
"""The part of a value's squared length that may lie in what the settings do not determine."""


class LeastSquaresDual:
    """The weighted pseudo-inverse of the design: unbiased however the settings were chosen.

    Unlike a `LinearFit` it allows unknowns that the settings do not determine, even too many to
    list. A target names one component for each qubit. It is handled by its coordinates in an
    orthonormal basis of the design's row space, and is determined if those hold its whole length.
    """

    def __init__(self, vectors: Floats, weights: Floats) -> None:
        """`vectors[setting, qubit]`, with `weights` in proportion to each setting's shots."""
        settings, qubits, size = vectors.shape
        self._vectors, self.weights, roots = vectors, weights, np.sqrt(weights)[:, None]
        self._directions: Floats | None = None
        if size**qubits <= settings:
            design = np.ones((settings, 1))
            for of_qubit in vectors.swapaxes(0, 1):
                design = (design[:, :, None] * of_qubit[:, None]).reshape(settings, -1)
            values, self._directions = _spectrum((design * roots).T @ (design * roots))
            self._settings = design @ self._directions
        else:
            overlaps = roots * roots.T
            for of_qubit in vectors.swapaxes(0, 1):
                overlaps *= of_qubit @ of_qubit.T
            values, combinations = _spectrum(overlaps)
            self._settings = combinations * np.sqrt(values) / roots
        self._inverse = (self._settings * roots**2 / values).T
        self.rank = len(values)

    def coordinates(self, components: Bytes) -> Floats:
        _, qubits, size = self._vectors.shape
        if self._directions is not None:
            return np.asarray(self._directions[components @ size ** np.arange(qubits)[::-1]])
        parts = np.ones((len(components), len(self._vectors)))
        for of_qubit, chosen in zip(self._vectors.transpose(1, 2, 0), components.T, strict=True):
            parts *= of_qubit[chosen]
        return np.asarray(parts @ self._inverse.T)

    def determines(self, coordinates: Floats, squared_length: float = 1.0) -> Bools:
        return np.asarray((coordinates**2).sum(axis=-1) >= squared_length * (1 - _LEAK))

    def of(self, coordinates: Floats) -> Floats:
        """The weight of each setting."""
        return np.asarray(coordinates @ self._inverse)

    def fitted(self, means: Floats) -> Floats:
        return np.asarray(self._settings @ (self._inverse @ means))

    @cached_property
    def leverages(self) -> Floats:
        """The part of each setting's own mean in its fitted one."""
        return np.asarray(np.einsum("jr,rj->j", self._settings, self._inverse))


def _spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _RANK_CUT * values[-1]
    return values[kept], vectors[:, kept]


@dataclass(frozen=True, eq=False)
class ProductDual:
    """Weights that are unbiased over settings drawn at random for each qubit: classical shadows.

    Each qubit's frame is inverted as it was drawn, so the draws need not be uniform.
    """

    vectors: Floats

    def of(self, components: Bytes) -> Floats:
        weights = np.full((len(components), len(self.vectors)), 1 / len(self.vectors))
        for duals, chosen in zip(self._duals, components.T, strict=True):
            weights *= duals[chosen]
        return weights

    def largest(self, components: Bytes) -> Floats:
        """The weight of the most telling setting, whether or not it was drawn."""
        sizes = np.abs(self._duals).max(axis=2)[np.arange(len(self._duals)), components]
        return np.asarray(sizes.prod(axis=1) / len(self.vectors))

    def determines(self, components: Bytes) -> Bools:
        spanned = np.einsum("kaj,jka->ka", self._duals, self.vectors) / len(self.vectors)
        return np.asarray((spanned > 1 - 1e-6)[np.arange(len(spanned)), components].all(axis=1))

    @cached_property
    def _duals(self) -> Floats:
        """[qubit, component, setting]"""
        by_qubit = self.vectors.transpose(1, 2, 0)
        frames = by_qubit @ by_qubit.swapaxes(1, 2) / len(self.vectors)
        return np.asarray(np.linalg.pinv(frames, _RANK_CUT, hermitian=True) @ by_qubit)
