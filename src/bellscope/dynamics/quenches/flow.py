"""A linear evolution at any time, and its derivatives, through its eigenvectors."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Array, Complexes, Floats, Ints, parts_of

# All chosen by hand.
NUMBERS_AT_ONCE = 1 << 22
_SINGLE_PRECISION_ANGLE = 2e4
"""Up to this phase, rounding in single precision does not hide what long times do not amplify."""
_SPARSE = 0.03
"""Eigenvectors with so few entries, as those of Z terms alone, are multiplied as sparse ones."""


class Flow:
    """Solves dx/dt = Gx for G = right·diag(exponents)·left, from each circuit's start."""

    def __init__(
        self, exponents: Complexes, right: Array, left: Array, starts: Array, times: Floats
    ) -> None:
        self.exponents, self._times = exponents, times
        is_safe = (
            not exponents.real.any()
            and abs(exponents).max() * times.max() < _SINGLE_PRECISION_ANGLE
        )
        self.precision = np.complex64 if is_safe else np.complex128
        self._vectors = right.astype(self.precision)
        self.is_sparse = np.count_nonzero(right) + np.count_nonzero(left) < 2 * _SPARSE * right.size
        self._right, self._left = (csr_array(m) if self.is_sparse else m for m in (right, left))
        self.right, self.left = (
            self._right.astype(self.precision),
            self._left.astype(self.precision),
        )
        self.starts = starts @ self._left.T
        """[circuit, eigenvector]"""

    def evolved(self, starts: Array | None = None) -> Array:
        """[circuit, entry] at each circuit's time, from its own start or from another."""
        inside = self.starts if starts is None else starts @ self._left.T
        return np.asarray(inside * self._growth @ self._right.T)

    @cached_property
    def _growth(self) -> Complexes:
        return np.asarray(np.exp(np.outer(self._times, self.exponents)))

    def tangents(self, masks: Ints, factors: Array) -> Array:
        """[circuit, entry, k]: the derivatives by the weight of matrices that are added to G.

        Matrix k turns basis vector j into `factors[k, j]` times vector j XOR `masks[k]`.
        """
        size, count = len(self._vectors), len(masks)
        sources = np.arange(size)[:, None] ^ masks
        moved = self._vectors[sources] * factors[np.arange(count), sources, None].astype(
            self.precision
        )
        inside = (self.left @ moved.reshape(size, -1)).reshape(size, count, size)
        found = np.zeros((len(self._times), size, count), self.precision)
        for time in np.unique(self._times[self._times > 0]):
            rows = self._times == time
            change = (inside * self._response(time)[:, None]).reshape(-1, size)
            inner = change @ self.starts[rows].T.astype(self.precision)
            found[rows] = (
                (self.right @ inner.reshape(size, -1)).reshape(size, count, -1).transpose(2, 0, 1)
            )
        return found

    def _response(self, time: float) -> Array:
        """The divided differences of exp(time·exponent)."""
        ends, gaps = np.exp(time * self.exponents), np.subtract.outer(*[self.exponents] * 2)
        close = np.abs(gaps) * time < 1e-5
        quotients = np.subtract.outer(ends, ends) / np.where(close, 1, gaps)
        return np.where(close, time * ends, quotients).astype(self.precision)


def chunks(count: int, shape: tuple[int, ...]) -> list[Ints]:
    """Few enough parameters at a time that their matrices and their derivatives stay small."""
    return parts_of(count, max(NUMBERS_AT_ONCE // (max(shape) * shape[1]), 1))
