"""Estimates from shots that come in circuits, which differ by more than their shot noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from bellscope.arrays import Array, Floats
from bellscope.stats.binomial import Number, count_radius, sigmas_for


class Sums(NamedTuple):
    """Linear combinations of estimates."""

    value: Floats
    shot_variance: Floats
    spread_variance: Floats
    """What the differences between circuits add."""
    freedom: Floats
    """The degrees of freedom of that variance."""
    reach: Floats

    @property
    def standard_error(self) -> Floats:
        return np.asarray(np.sqrt(self.shot_variance + self.spread_variance))

    @property
    def sure_spread(self) -> Floats:
        """A lower bound, of four standard errors, on the spread's variance over the shots'."""
        least = self.standard_error**2 / (1 + 4 * np.sqrt(2 / self.freedom))
        return np.asarray(np.maximum(least / (self.shot_variance + 1e-300) - 1, 0))

    def radius(self, alpha: Number) -> Floats:
        """The shot noise is known, so Student's factor applies only to the spread."""
        factor = stdtrit(self.freedom, np.asarray(alpha) / 2) / sigmas_for(alpha)
        return count_radius(
            self.shot_variance + factor**2 * self.spread_variance, self.reach, alpha
        )


@dataclass(frozen=True, eq=False)
class Clustered:
    value: Floats
    covariance: Any
    """From shot noise alone; dense or sparse."""
    influence: Array
    """[estimate, circuit]: how far each circuit's residuals move each estimate."""
    reach: Floats
    """The most that one shot can move it."""

    @classmethod
    def joined(cls, parts: Sequence[Clustered]) -> Clustered:
        """Estimates from the same circuits, whose shot noise is taken as uncorrelated."""
        return cls(
            np.concatenate([part.value for part in parts]),
            sparse.block_diag([sparse.coo_array(part.covariance) for part in parts], format="csr"),
            np.concatenate([part.influence for part in parts]),
            np.concatenate([part.reach for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, rows: slice) -> Clustered:
        parts = self.covariance[rows, rows], self.influence[rows], self.reach[rows]
        return Clustered(self.value[rows], *parts)

    def sums(self, weights: Any) -> Sums:
        """A row of `weights` for each. The variance is the larger of the shot noise and the
        sandwich estimate, with degrees of freedom by Satterthwaite's rule."""
        weights = sparse.csr_array(weights, dtype=np.float64)
        shot_variance = weights.multiply(weights @ sparse.csr_array(self.covariance)).sum(axis=1)
        squares = (weights @ self.influence) ** 2
        total = squares.sum(axis=1)
        freedom = np.maximum(3 * total**2 / np.maximum((squares**2).sum(axis=1), 1e-300), 3)
        reach = abs(weights.multiply(self.reach)).max(axis=1).toarray().ravel()
        spread = np.maximum(total - shot_variance, 0)
        return Sums(weights @ self.value, shot_variance, spread, freedom, reach)


def unshrunk(leverages: Array) -> Floats:
    """The factor on a residual that makes up for how far the fit has followed its circuit."""
    return np.asarray(np.maximum(1 - leverages, 0.25) ** -0.5)
