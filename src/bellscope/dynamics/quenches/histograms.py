"""Compare whole histograms with the exact evolution. Weighting each bin by its expected count
makes the fit one of maximum likelihood."""

from __future__ import annotations

from itertools import chain

import numpy as np

from bellscope.arrays import Array, Floats, Ints, parts_of
from bellscope.circuits.products import ProductMap
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches.amplitudes import Amplitudes, odd_parts, offset_parts
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.densities import Densities
from bellscope.dynamics.quenches.spam import Spam
from bellscope.stats.normal_equations import Columns, NormalEquations

MOST_QUBITS = 10
_NUMBERS_AT_ONCE = 1 << 24
"""Of the derivatives by parameters that are only tried."""


class Histograms:
    """The chances that a faulty readout gives, and their derivatives."""

    def __init__(self, model: Model, spam: Spam, circuits: Quenches, mixed: bool) -> None:
        self.circuits, self._spam = circuits, spam
        self.dynamics = (Densities if mixed else Amplitudes)(model, spam.lengths, circuits)
        self._signs = 1 - 2.0 * circuits.flips
        scales = spam.scale * self.dynamics.shrinking
        offsets = spam.scale * self.dynamics.offsets + spam.offset * self._signs
        zero = 1 + offsets[..., None] + scales[..., None] * [1, -1]
        self._readout = ProductMap(np.stack([zero, 2 - zero], axis=2) / 2)
        self._whole = np.exp(-spam.scrambling * circuits.times)[:, None]
        self._uniform = 0.5**circuits.qubits
        self._contrast = self._whole * (self.dynamics.chances - self._uniform)
        apart = self._readout(self._contrast + self._uniform)
        self._odd = odd_parts(apart)
        neighbours = np.arange(circuits.qubits - 1)
        flipped = np.arange(apart.shape[1])[:, None] ^ apart.shape[1] >> neighbours + 2
        self._by_together = (self._odd[..., :-1] - self._odd[:, flipped, neighbours]) / 2
        self._apart, self.chances = apart, apart + self._by_together @ spam.together

    def read(self, changes: Array) -> Array:
        """What changes of the dynamics' chances become."""
        return np.asarray(self._readout(changes) * self._whole[..., None].astype(changes.dtype))

    def by_spam(self) -> Array:
        by_offset = offset_parts(self._apart) * self._signs[:, None]
        by_scale = self._odd - by_offset * self._spam.offset
        by_scrambling = -self.circuits.times[:, None] * self._readout(self._contrast)
        by_preparation = self.read(self.dynamics.by_preparation())
        parts = by_scale, by_offset, by_preparation, self._by_together, by_scrambling[..., None]
        return np.concatenate(parts, axis=2)

    def add_to(
        self, sums: NormalEquations, rows: Ints, counts: Floats | None, tried: Model, floor: float
    ) -> None:
        """Add the circuits as these `rows`. Without `counts` the shots are only planned.

        Bins are weighted as if a part `floor` of the shots were spread evenly over them.
        """
        shots, dynamics = self.circuits.shots[:, None], self.dynamics
        chances = np.maximum(self.chances, 0)
        padded = chances + floor * self._uniform
        weights, noise = np.sqrt(shots / padded), chances / padded
        observed = self.chances if counts is None else counts / shots
        residuals = np.empty((len(rows), 1 + sums.draws, chances.shape[1]))
        residuals[:, 0] = (observed - self.chances) * weights
        draws = np.random.default_rng(0).standard_normal(residuals[:, 1:].shape)
        residuals[:, 1:] = draws * np.sqrt(noise)[:, None]
        padded_counts = shots * (observed + floor * self._uniform)
        ratios = np.maximum(padded_counts, 1e-300) / (shots * padded)
        sums.cost += 2 * float(np.sum(padded_counts * (np.log(ratios) - 1) + shots * padded))
        sums.excess[rows] += (residuals[:, 0] ** 2 - noise * (1 - chances)).sum(axis=1)
        sums.excess_variance[rows] += (2 * noise**2 + noise / (shots * padded)).sum(axis=1)
        if not sums.fitted:
            return
        jacobian = np.concatenate([self.read(dynamics.by_model()), self.by_spam()], axis=2)
        fitted = Columns(np.arange(sums.fitted), jacobian * weights[..., None])
        sums.add(rows, residuals, fitted, fitted)
        if sums.draws and dynamics.jump_noise is not None:
            noise = (self.read(dynamics.jump_noise) * weights[..., None])[
                self.circuits.times > dynamics.resolved
            ]
            end = sums.fitted - len(self._spam.parameters)
            sums.spurious[end - noise.shape[2] : end] += (noise**2).sum(axis=(0, 1))
        step, start = max(_NUMBERS_AT_ONCE // chances.size, 1), sums.fitted
        terms = (dynamics.by_terms(tried.terms[part]) for part in parts_of(len(tried.terms), step))
        jumps = (dynamics.by_jumps(tried.jumps[part]) for part in parts_of(len(tried.jumps), step))
        for changes in chain(terms, jumps):
            numbers = start + np.arange(changes.shape[2])
            sums.add(
                rows,
                residuals,
                fitted,
                Columns(numbers, self.read(changes) * weights[..., None].astype(changes.dtype)),
            )
            start += len(numbers)
