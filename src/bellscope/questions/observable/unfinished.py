"""The observables that need a further round, and what a plan knows of their terms."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Bools, Floats, Ints
from bellscope.estimators.observable import (
    RoundSum,
    evidence_needed,
    round_sums,
    sums_of_terms,
    total,
)
from bellscope.paulis.lists import PauliSums
from bellscope.planning.knowledge import Knowledge, Noise
from bellscope.questions.observable.covariances import Covariances, main_basis

_NOISY, _LARGE_VALUE = 0.995, 0.3
"""Chosen by hand: a factor that shows a noisy chip, and a value that is large on such a chip."""


class Unfinished:
    """Arrays over terms follow `rows`, and those over observables follow `places`."""

    def __init__(
        self, known: Knowledge, observables: PauliSums, rows: Ints, sums: dict[int, list[RoundSum]]
    ) -> None:
        self.known, self.count = known, len(observables)
        self.places, self.sums = np.array(list(sums)), list(sums.values())
        """Each one's number among the task's observables, and its rounds so far."""
        self.evidence = evidence_needed(known.pooled_delta / len(observables))
        table = observables.coefficients[self.places]
        sizes = abs(table).max(axis=0).toarray().ravel()
        self.rows = rows = rows[np.argsort(-sizes[rows], kind="stable")]
        """The task's terms that are to be measured, largest first. The others are tiny."""
        self.paulis, self.sizes = observables.paulis[rows], sizes[rows]
        self.coefficients = csr_array(table[:, rows])
        tiny = ~np.isin(np.arange(len(sizes)), rows)
        self.left_out: Floats = abs(table) @ (known.values.magnitude_high * tiny)
        self.basis = main_basis(observables.paulis, abs(observables.coefficients).sum(axis=0))
        self.noise = self._checked_noise()
        self.factor = np.maximum(self.noise.factor, 1e-2)
        self.covariances = Covariances(known.record, self.paulis, self.basis, self.factor)

    @classmethod
    def of(cls, known: Knowledge, observables: PauliSums) -> Unfinished | None:
        """None if no term is left that is worth measuring."""
        epsilon, delta = known.task.epsilon, known.pooled_delta / len(observables)
        rounds = round_sums(known.record, observables, known.readings, known.values, planned=True)
        by_terms = sums_of_terms(observables, known.values)
        every = np.flatnonzero(observables.scales).tolist()
        late = [
            k
            for k in every
            if epsilon is None or not total(by_terms[k], rounds[k], delta, True).within(epsilon)
        ]
        # Even those that a pilot has finished get a stake in the main round, and so its shots.
        sums = {k: rounds[k] for k in (every if late and not known.rounds_for("measure") else late)}
        places = np.array(list(sums), np.int64)
        terms = observables.coefficients[places].tocoo()
        negligible = (epsilon or 0) / (2 * observables.scales[places[terms.row]])
        rows = np.unique(terms.col[known.values.magnitude_high[terms.col] > negligible])
        return cls(known, observables, rows.astype(np.int64), sums) if len(rows) else None

    @cached_property
    def variances(self) -> csr_array:
        """What one shot of each term adds to each observable's, if the terms are uncorrelated."""
        each = np.maximum(1 - (self.factor * self.known.sizes()[0][self.rows]) ** 2, 1e-6)
        return csr_array(self.coefficients.power(2).multiply(each / self.factor**2))

    @property
    def noise_cost(self) -> float:
        return float(self.variances.sum() / (self.variances @ self.factor**2).sum())

    @cached_property
    def values(self) -> Floats:
        """A guess at each term, even where it has no shots."""
        measured = self.known.values.value[self.rows]
        return np.where(np.isnan(measured), self.covariances.means(), measured)

    @cached_property
    def local_spread(self) -> Floats:
        """`noise.spread` without that of any mirror."""
        return self.known.local_noise(1).spread[self.rows]

    @cached_property
    def is_noisy(self) -> bool:
        factor = self.known.calibrated(self.paulis, copies=1)
        return factor is not None and bool(factor.value.min() < _NOISY)

    @cached_property
    def local_only(self) -> Bools:
        """Terms to keep out of entangling circuits, whose systematic error is a part of a value."""
        return self.is_noisy & (np.abs(self.values) > _LARGE_VALUE)

    def shots_for(self, variance: float) -> float:
        """Roughly, for a round in which one shot has this variance."""
        if (epsilon := self.known.task.epsilon) is None:
            return self.known.queries_left
        return max(2 * self.evidence * variance / epsilon**2, 1)

    def error_for(self, variance: float) -> float:
        """The accuracy that is asked for, or roughly that which the budget buys."""
        task = self.known.task
        bought = math.sqrt(2 * self.evidence * variance / self.known.queries_left)
        return task.epsilon or bought or task.scale

    def _checked_noise(self) -> Noise:
        known, rows = self.known, self.rows
        epsilon, noise, local = known.task.epsilon, known.noise(), known.local_noise(1)
        if epsilon is not None and not noise.factor[rows].all():
            worst = int(rows[noise.factor[rows].argmin()])
            raise known.signal_lost(worst, (known.task.scale / epsilon) ** 2)
        split = any(block.split for block in known.record.blocks)
        # With a split, large values take nothing from the noisier circuits that also cover them.
        large = (
            split & (np.nan_to_num(known.values.magnitude) > _LARGE_VALUE) & (local.factor < _NOISY)
        )
        return Noise(np.where(large, local.factor, noise.factor)[rows], noise.spread[rows])
