"""Compare one-qubit means and two-qubit correlations with the series, on any number of qubits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm

from bellscope.arrays import Array, Bools, Floats, Ints
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.series import Mean, Series
from bellscope.dynamics.quenches.spam import OFFSET, PREPARATION, SCALE, TOGETHER, Spam
from bellscope.kernels.heisenberg import Pruning
from bellscope.kernels.workers import in_batches, on_threads
from bellscope.paulis.lists import PauliList
from bellscope.stats.normal_equations import Columns, NormalEquations

# Chosen by hand.
_PAIRS_A_QUBIT, _LEAST_PAIRS = 4, 300
"""The most pairs whose correlation is followed."""
_CHI_SQUARED_ALLOWANCE = 1.15
"""A pair's variance is that of independent qubits, which is only roughly right."""


def linked_pairs(model: Model, time: float, least: float) -> tuple[Bools, bool]:
    """[j, k]: the pairs that the model joins, or correlates by about `least` or more; and whether
    those are all."""
    qubits = model.terms.qubits
    supports = (model.terms.codes != 0).astype(np.float64)
    angles = 2 * time * np.sqrt(supports.T * model.coefficients**2 @ supports)
    np.fill_diagonal(angles, 0)
    joined = supports.T @ supports > 0
    if len(model.jumps):
        joined |= model.jumps.support.T @ model.jumps.support
    strength = np.triu(expm(np.minimum(angles, 1)) + 2 * least * joined, 1)
    most = max(_PAIRS_A_QUBIT * qubits, _LEAST_PAIRS)
    ranked = np.r_[np.sort(strength, axis=None)[::-1], np.zeros(most + 1)]
    linked = strength > max(least, ranked[most])
    return linked | linked.T, bool(ranked[most] <= least)


class Means:
    """The model's means as a faulty readout gives them. Data are centred on its single means, which
    makes a pair's correlation nearly independent of those, and 0 for distant qubits."""

    def __init__(
        self,
        model: Model,
        tried: Model,
        spam: Spam,
        circuits: Quenches,
        pruning: Pruning,
        floor: float,
    ) -> None:
        """Each qubit's variance is taken as `floor` more than its mean gives."""
        self.circuits, self._spam, qubits = circuits, spam, circuits.qubits
        terms = PauliList(np.vstack([model.terms.codes, tried.terms.codes]))
        sizes = model.coefficients, tried.coefficients, model.jump_sizes, tried.jump_sizes
        whole = Model(terms, np.concatenate(sizes), model.jumps + tried.jumps)
        self.series = Series(whole, spam.lengths, circuits, pruning)
        self._first_spam = len(model.parameters)
        own = np.split(np.arange(self._first_spam), [len(model.terms)])
        others = self._first_spam + len(spam.parameters) + np.arange(len(tried.parameters))
        others_terms, others_jumps = np.split(others, [len(tried.terms)])
        self.numbers: Ints = np.concatenate(
            [self._spam_columns(PREPARATION), own[0], others_terms, own[1], others_jumps]
        )
        """For each column of a `Mean`, that of the normal equations."""
        self._is_tried = self.numbers[qubits:] >= self._first_spam
        self._supports = whole.elements[0].support
        self._weights = self._supports.sum(axis=1)
        self.singles = on_threads(lambda k: self.series.mean([k]), range(qubits))
        self._signs = 1 - 2.0 * circuits.flips
        self.ideal = np.clip(np.array([single.value for single in self.singles]).T, -1, 1)
        self.means = spam.scale * self.ideal + spam.offset * self._signs
        self.scale = spam.scale
        self._noise = np.maximum(1 - self.means**2, 0)
        self.deviations = np.sqrt(self._noise + floor)
        self.correlations = np.zeros((len(circuits), qubits, qubits), np.float32)

    def add_to(
        self, sums: NormalEquations, rows: Ints, moments: Array | None, pairs: Bools
    ) -> None:
        """Add the circuits as these `rows`. Without `moments` the shots are only planned."""
        supports = [(k,) for k in range(self.circuits.qubits)]
        supports += list(zip(*np.nonzero(np.triu(pairs)), strict=True))
        for support, (numbers, jacobian) in in_batches(self._derivatives, supports):
            weights = np.sqrt(self.circuits.shots) / self.deviations[:, support].prod(axis=1)
            residuals = np.zeros((len(rows), 1 + sums.draws))
            if moments is not None:
                residuals = (
                    self._residuals(moments[:, : 1 + sums.draws], support) * weights[:, None]
                )
            noise = (self._noise / self.deviations**2)[:, support].prod(axis=1)
            sums.cost += float(residuals[:, 0] @ residuals[:, 0])
            sums.excess[rows] += residuals[:, 0] ** 2 - _CHI_SQUARED_ALLOWANCE * noise
            sums.excess_variance[rows] += 3 * noise**2 + 10 / self.circuits.shots
            if sums.fitted:
                whitened = (jacobian * weights.astype(np.float32)).T[:, None]
                inside = numbers < sums.fitted
                fitted = Columns(numbers[inside], whitened[..., inside])
                sums.add(rows, residuals[..., None], fitted, Columns(numbers, whitened))

    def _residuals(self, moments: Array, support: Sequence[int]) -> Floats:
        j, k = support[0], support[-1]
        found, means = moments[:, :, j, k].astype(np.float64), self.means
        if j == k:
            found[:, 0] -= means[:, j]
            return found
        found -= means[:, [j]] * moments[:, :, k, k] + means[:, [k]] * moments[:, :, j, j]
        found[:, 0] += means[:, j] * means[:, k] - self.correlations[:, j, k]
        return found

    def _derivatives(self, support: Sequence[int]) -> tuple[Ints, Array]:
        """The columns of the normal equations, and [column, circuit]."""
        if len(support) == 2:
            return self._of_pair(*support)
        [k], scale = support, self._spam.scale
        single = self.singles[k]
        own = [self._spam_columns(SCALE)[k], self._spam_columns(OFFSET)[k]]
        rows = scale[k] * single.derivatives, scale[k] * single.value, self._signs[:, k]
        return np.r_[self.numbers[single.columns], own], np.vstack(rows, dtype=np.float32)

    def _of_pair(self, j: int, k: int) -> tuple[Ints, Array]:
        # A correlation tells little of what is only tried elsewhere, and that would take longest.
        inside = self._supports[:, j].astype(np.int64) + self._supports[:, k]
        wanted = ~self._is_tried | (inside == np.minimum(self._weights, 2))
        pair, first, second = self.series.mean([j, k], wanted), self.singles[j], self.singles[k]
        scale, adjacent = self._spam.scale[[j, k]].prod(), k == j + 1
        joint = scale * (1 + (self._spam.together[j] if adjacent else 0))
        correlation = joint * pair.value - scale * first.value * second.value
        self.correlations[:, j, k] = self.correlations[:, k, j] = correlation
        parts: list[tuple[Mean, Array]] = [
            (pair, np.array(joint)),
            (first, -scale * second.value),
            (second, -scale * first.value),
        ]
        columns = np.unique(np.concatenate([mean.columns for mean, _ in parts]))
        jacobian = np.zeros((len(columns), len(correlation)), np.float32)
        for mean, factor in parts:
            jacobian[np.searchsorted(columns, mean.columns)] += mean.derivatives * factor.astype(
                np.float32
            )
        kept = np.r_[np.ones(self.circuits.qubits, np.bool_), wanted][columns]
        columns, jacobian = columns[kept], jacobian[kept]
        own, rows = list(self._spam_columns(SCALE)[[j, k]]), [jacobian, correlation, correlation]
        if adjacent:
            own.append(self._spam_columns(TOGETHER)[j])
            rows.append(scale * pair.value)
        return np.r_[self.numbers[columns], own], np.vstack(rows, dtype=np.float32)

    def _spam_columns(self, kind: int) -> Ints:
        return self._first_spam + self._spam.columns(kind)
