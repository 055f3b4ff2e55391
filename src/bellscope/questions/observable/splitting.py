"""Split each coefficient among the settings that measure its term, and the shots among settings.

With covariances C(b) and shares q(b) of the shots, let F = Σ q(b) C(b)⁻¹ and λ = F⁻¹h. The portions
q(b) C(b)⁻¹λ add up to the coefficients h, and give the least variance h·λ. A setting deserves more
shots where its gain λ·C(b)⁻¹λ exceeds that variance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csc_array

from bellscope.arrays import Bools, Floats, Ints
from bellscope.questions.observable.covariances import Group

# These are chosen by hand. They change what a run costs, never whether an interval holds.
CORRELATED_TERMS = 1500
"""F is dense, so terms beyond this many are split as if they were uncorrelated."""
_STEP, _CLOSE_ENOUGH = 0.8, 2e-4
"""The power of its gain that scales a share, and a change of the variance that ends the search."""


class Precision:
    """The inverse of a group's covariance: a matrix for the correlated terms, then a diagonal."""

    def __init__(self, rows: Ints, covariance: Floats, ridge: float) -> None:
        self.rows, self.size = rows, int(np.searchsorted(rows, CORRELATED_TERMS))
        self.matrix = np.linalg.inv(
            covariance[: self.size, : self.size] + ridge * np.eye(self.size)
        )
        self.diagonal = 1 / (covariance.diagonal()[self.size :] + ridge)

    def weights(self, multipliers: Floats) -> Floats:
        """[term, observable]: C⁻¹λ, the weights on one shot."""
        first, rest = multipliers[self.rows[: self.size]], multipliers[self.rows[self.size :]]
        return np.concatenate([self.matrix @ first, self.diagonal[:, None] * rest])


class Splitter:
    """Makes the largest variance of some observables least. Every term must be in a group."""

    def __init__(self, groups: list[Group], coefficients: Floats, least_ridge: float) -> None:
        """`coefficients` is [term, observable]."""
        self._coefficients, self._least_ridge = coefficients, least_ridge
        self._emphasis = np.full(coefficients.shape[1], 1 / coefficients.shape[1])
        self.groups: list[Group] = []
        self._precisions: list[Precision] = []
        self.shares, self.variance, self._multipliers = np.zeros(0), np.inf, coefficients
        self.add(groups, 1.0)

    def add(self, groups: Sequence[Group], share: float) -> None:
        self.groups += groups
        self._precisions += [self._precision(g.rows, g.covariance, g.ridge) for g in groups]
        self.shares = np.r_[self.shares * (1 - share), np.full(len(groups), share / len(groups))]

    def keep(self, kept: Bools) -> None:
        places = np.flatnonzero(kept).tolist()
        self.groups = [self.groups[place] for place in places]
        self._precisions = [self._precisions[place] for place in places]
        self.shares = self.shares[kept] / self.shares[kept].sum()

    def improve(self, steps: int, least_share: float = 1e-9) -> None:
        """Move shots to the settings that gain most, in at most so many steps."""
        information, self.variance = self._information(), np.inf
        for step in range(steps + 1):
            self._solve(information @ self.shares)
            variances = (self._multipliers * self._coefficients).sum(axis=0)
            before, self.variance = self.variance, float(variances.max())
            if step == steps or abs(before / self.variance - 1) < _CLOSE_ENOUGH:
                return
            self._emphasis *= np.maximum(variances / self.variance, 1e-3) ** 0.5
            self._emphasis = np.maximum(self._emphasis / self._emphasis.sum(), 1e-6)
            gains = np.array([self._gain(precision) for precision in self._precisions])
            shares = self.shares * (gains / (gains @ self.shares)) ** (_STEP if step > 1 else 0.5)
            self.shares = with_floor(shares, least_share)

    def portions(self) -> list[Floats]:
        """For each group, [term, observable]."""
        pairs = zip(self.shares, self._precisions, strict=True)
        return [share * precision.weights(self._multipliers) for share, precision in pairs]

    def gain_of(self, rows: Ints, covariance: Floats, ridge: float) -> float:
        """Of a new group, over the variance. Above 1, the group would lower that."""
        return self._gain(self._precision(rows, covariance, ridge)) / self.variance

    @property
    def demand(self) -> Floats:
        """Each term's gain in a group of its own, times its variance."""
        return np.asarray(self._multipliers**2 @ self._emphasis)

    def _precision(self, rows: Ints, covariance: Floats, ridge: float) -> Precision:
        return Precision(rows, covariance, ridge + self._least_ridge)

    def _gain(self, precision: Precision) -> float:
        products = precision.weights(self._multipliers) * self._multipliers[precision.rows]
        return max(float(products.sum(axis=0) @ self._emphasis), 1e-300)

    @property
    def _size(self) -> int:
        return min(len(self._coefficients), CORRELATED_TERMS)

    def _information(self) -> csc_array:
        """Each group's part of F in a column: the dense corner row by row, then the diagonal."""
        size, values, places = self._size, [], []
        for precision in self._precisions:
            first, rest = np.split(precision.rows, [precision.size])
            places += [(first[:, None] * size + first).ravel(), size**2 - size + rest]
            values += [precision.matrix.ravel(), precision.diagonal]
        starts = np.cumsum([0, *map(len, values)])[::2]
        shape = size**2 - size + len(self._coefficients), len(self._precisions)
        return csc_array((np.concatenate(values), np.concatenate(places), starts), shape=shape)

    def _solve(self, information: Floats) -> None:
        size = self._size
        factors = cho_factor(information[: size**2].reshape(size, size).T, check_finite=False)
        first = cho_solve(factors, self._coefficients[:size], check_finite=False)
        self._multipliers = np.vstack(
            [first, self._coefficients[size:] / information[size**2 :, None]]
        )


def with_floor(shares: Floats, least: float) -> Floats:
    """Shares that add up to 1, in these proportions but for those that would be below `least`."""
    shares = shares / shares.sum()
    for _ in range(4):
        low = shares <= least
        spare = 1 - least * low.sum()
        if spare <= 0 or low.all():
            return np.full(len(shares), 1 / len(shares))
        shares = np.where(low, least, shares * spare / shares[~low].sum())
    return shares
