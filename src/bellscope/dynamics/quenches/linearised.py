"""The least-squares problem of some quenches at one point: its sums, its step and its misfit."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from bellscope.arrays import Array, Bools, Floats, Ints
from bellscope.dynamics.quenches.distant import distant_terms
from bellscope.dynamics.quenches.histograms import Histograms
from bellscope.dynamics.quenches.means import Means, linked_pairs
from bellscope.dynamics.quenches.problem import Pinned, Problem
from bellscope.dynamics.quenches.unknowns import Point
from bellscope.errors import OutOfReachError
from bellscope.stats.normal_equations import NormalEquations
from bellscope.stats.sandwich import Variances

# All chosen by hand, and checked by the audit.
_CHIP_ANGLE = 0.05
"""A twirl turns a pulse's or a readout's error of this angle into scatter, which is no misfit."""
_GROSS_MISFIT = 0.03
"""χ² for each shot and qubit. With more, the model is not near the truth."""
_NOT_RESOLVED = 1e-3
"""The part of a parameter's usual information that pruning could fake."""
_GROWTH = 0.05
"""The growth of a signal, by a negative rate, that counts as one standard error."""
_MOST_NUMBERS = 5e8
"""In the scores of all circuits, or in their moments: 2 GB."""


class Linearised:
    """With the columns to try, if any, the scores are kept by circuit for standard errors.

    Without `derivatives` there is only the cost.
    """

    def __init__(
        self, problem: Problem, point: Point, tried: Bools | None = None, derivatives: bool = True
    ) -> None:
        self.problem, self.point, unknowns = problem, point, problem.unknowns
        self.values, self.fitted = unknowns.values(point), unknowns.fitted(point)
        self.model = unknowns.model(self.values, self.fitted)
        self.exact = problem.exact(self.model)
        self._final, self._derivatives = tried is not None, derivatives
        self.tried = np.zeros_like(self.fitted) if tried is None else tried & ~self.fitted
        """The columns whose derivatives follow those of the fitted ones."""
        self.distant = np.zeros_like(self.fitted)
        """Those that are tried apart, in `distant_found`."""
        self.distant_found = np.zeros(0), Variances.expected(np.zeros(0))
        self.sums = self._sums()
        self.widths, self._prior_step = unknowns.prior(point, problem.time)
        if problem.rough:
            self.widths[~self.is_coherent] /= 4
        self.cost = self.sums.cost + float(np.sum((self._prior_step / self.widths) ** 2))
        if problem.pinned is not None:
            self._pin(problem.pinned)

    def _pin(self, pinned: Pinned) -> None:
        self._prior_step[pinned.place], self.widths[pinned.place] = 0, pinned.width
        first = self.problem.unknowns.named
        lacking = np.maximum(pinned.least_rates - self.point.tied[first:], 0)
        places, width = first + np.flatnonzero(lacking), _GROWTH / self.problem.time
        self._prior_step[places], self.widths[places] = lacking[lacking > 0], width
        self.cost += float(lacking @ lacking) / width**2

    def _sums(self) -> NormalEquations:
        problem, unknowns, shots = self.problem, self.problem.unknowns, self.problem.shots
        by_series, by_histogram = np.flatnonzero(~self.exact), np.flatnonzero(self.exact)
        linked, complete = self._linked_pairs(by_series)
        if self._final and len(by_series):
            self.tried[: len(unknowns.terms)] |= unknowns.terms.weights == 1
            self.tried &= ~self.fitted
        if not len(by_histogram):
            self._set_distant_aside(linked)
        fitted = int(self.fitted.sum()) * self._derivatives
        columns, draws = fitted + int(self.tried.sum()), shots.draws * self._final if shots else 0
        held = max(columns * len(self.exact) * (1 + draws), 6 * len(by_series) * unknowns.qubits**2)
        if held > _MOST_NUMBERS:
            raise OutOfReachError(
                f"{columns:,} unknowns in {len(self.exact):,} different circuits are too many to "
                "fit. Lower --max-weight, name the terms with --paulis, or give fewer records"
            )
        sums = NormalEquations(fitted, columns, len(self.exact), draws)
        tried, spam = unknowns.model(self.values, self.tried), unknowns.spam(self.values)
        if len(by_histogram):
            found = Histograms(self.model, spam, problem.circuits[by_histogram], problem.mixed)
            counts = shots.histograms[by_histogram] if shots else None
            found.add_to(sums, by_histogram, counts, tried, 2.0 if problem.rough else 0.15)
        if len(by_series):
            pruning = problem.pruning(self._final and shots is not None)
            if shots is None:
                pruning = pruning._replace(value=1e-3)
            if not self._derivatives:
                pruning = pruning._replace(derivative=np.inf)
            options = problem.circuits[by_series], pruning, 1.0 if problem.rough else 0.05
            means = Means(self.model, tried, spam, *options)
            # Short times come first, so this is no copy.
            moments = shots.moments[: len(by_series)] if shots else None
            means.add_to(sums, by_series, moments, linked)
            if self.distant.any():
                terms = unknowns.terms[self.distant[unknowns.is_term]]
                self.distant_found = distant_terms(means, moments, self._fields(), terms, complete)
        return sums

    def _linked_pairs(self, rows: Ints) -> tuple[Bools, bool]:
        """A correlation is followed if it could show beside one circuit's shot noise."""
        if not len(rows):
            return np.zeros((0, 0), np.bool_), True
        circuits, unknowns = self.problem.circuits[rows], self.problem.unknowns
        usual = self.problem.usual_shots
        least = 0.3 if self.problem.rough else float(np.clip(2 / np.sqrt(usual), 0.02, 0.1))
        model = unknowns.model(self.values, self.fitted | (unknowns.asked & unknowns.is_jump))
        return linked_pairs(model, circuits.times.max(), least if self.problem.varied else 0.005)

    def _set_distant_aside(self, linked: Bools) -> None:
        terms = self.problem.unknowns.terms
        pairs = np.flatnonzero(self.tried[: len(terms)] & (terms.weights == 2))
        first, second = np.nonzero(terms.codes[pairs])[1].reshape(-1, 2).T
        self.distant[pairs] = ~linked[first, second]
        self.tried &= ~self.distant

    def _fields(self) -> Ints:
        """The numbers, in the normal equations, of X, Y and Z on each qubit."""
        terms = self.problem.unknowns.terms
        singles = np.flatnonzero(terms.weights == 1)
        order = np.argsort(
            terms.codes[singles] @ np.ones(terms.qubits, np.int64)
            + 3 * terms.codes[singles].argmax(axis=1)
        )
        numbers = np.zeros(len(self.fitted), np.int64)
        numbers[self.columns] = np.arange(len(self.columns))
        return numbers[singles[order]]

    @property
    def columns(self) -> Ints:
        """Those of the normal equations, in their order."""
        return np.concatenate([np.flatnonzero(self.fitted), np.flatnonzero(self.tried)])

    @cached_property
    def derivatives(self) -> Array:
        return self.problem.unknowns.derivatives(self.point)

    @cached_property
    def is_coherent(self) -> Bools:
        """Which parameters are the Hamiltonian's."""
        unknowns = self.problem.unknowns
        named = np.arange(len(self.point.tied)) < unknowns.named
        return np.concatenate([named, unknowns.is_term[self.point.active]])

    @cached_property
    def usual(self) -> Floats:
        """The order of each parameter's information, if nothing hid it."""
        circuits, unknowns = self.problem.circuits, self.problem.unknowns
        is_rate = unknowns.is_term | unknowns.is_jump
        is_rate[-1] = True
        columns = np.where(is_rate, circuits.shots @ circuits.times**2, circuits.shots.sum())
        return np.asarray((self.derivatives**2).T @ columns[self.fitted] + self.widths**-2)

    @cached_property
    def data(self) -> tuple[Floats, Floats]:
        """The parameters' information and score, without the prior."""
        by, fitted = self.derivatives, self.sums.fitted
        information = by.T @ (by.T @ self.sums.information[:, :fitted]).T
        score = by.T @ self.sums.score[:fitted]
        if self.problem.varied or self.exact.all():
            return information, score
        roots = np.sqrt(self.usual)
        sizes, directions = np.linalg.eigh(information / np.outer(roots, roots))
        resolved = directions[:, sizes > _NOT_RESOLVED]
        information = resolved * sizes[sizes > _NOT_RESOLVED] @ resolved.T * np.outer(roots, roots)
        return information, roots * (resolved @ (resolved.T @ (score / roots)))

    @cached_property
    def covariance(self) -> Floats:
        """As the weights and the priors expect it."""
        return inverse(self.data[0] + np.diag(self.widths**-2))

    @cached_property
    def score(self) -> Floats:
        return np.asarray(self.data[1] + self._prior_step / self.widths**2)

    @cached_property
    def step(self) -> Floats:
        return self.covariance @ self.score

    @property
    def gain(self) -> float:
        """By how much the step should lower the cost."""
        return float(self.step @ self.score)

    def is_converged(self, tolerance: float) -> bool:
        """Whether the step is below so many standard errors, of any size that the misfit gives."""
        scatter = 1 + max(self.sums.excess.sum(), 0) / max(self.sums.excess_variance.sum(), 1)
        if not self.exact.all():
            # What is pruned changes from step to step, which leaves a floor of noise.
            return self.gain < 0.6 * tolerance**2 * scatter * (len(self.step) + 9)
        small = np.all(self.step**2 < tolerance**2 * scatter * np.diag(self.covariance))
        return bool(small and self.gain < tolerance**2 * scatter * (len(self.step) + 9))

    @cached_property
    def _unexplained(self) -> Floats:
        """Each circuit's χ² beyond shot noise, a twirled chip's scatter, and the model's errors."""
        problem, circuits = self.problem, self.problem.circuits
        allowed = np.full(len(circuits), circuits.qubits * _CHIP_ANGLE**2 * problem.twirled)
        if not problem.mixed:
            allowed += self.exact * ((self.model.jump_rate * circuits.times) ** 2 / 4) ** 2
        return np.asarray(self.sums.excess - allowed * circuits.shots)

    @property
    def scatter(self) -> float:
        """How many times the shot noise the residuals' variance is."""
        return 1 + 2 * self.unexplained**2 / max(float(self.sums.excess_variance.sum()), 1)

    @property
    def unexplained(self) -> float:
        """The size of the misfit, in standard errors."""
        return float(
            np.sqrt(max(self._unexplained.sum(), self._unexplained[self.problem.latest].sum(), 0))
        )

    @property
    def p_value(self) -> float:
        """The chance of a worse misfit, of all circuits or of those at the longest times."""
        scores = [
            self._unexplained[rows].sum()
            / np.sqrt(1.5 * self.sums.excess_variance[rows].sum() + 20)
            for rows in (np.s_[:], self.problem.latest)
        ]
        return min(2 * float(ndtr(-max(scores))), 1.0)

    @property
    def is_far_off(self) -> bool:
        """Whether the longest times show that the model is not near the truth."""
        circuits, latest = self.problem.circuits, self.problem.latest
        most = _GROSS_MISFIT * circuits.qubits * circuits.shots[latest].sum()
        return bool(self.p_value < 1e-6 and self._unexplained[latest].sum() > most)


def inverse(information: Floats) -> Floats:
    """Of a positive matrix whose parameters have very different scales."""
    roots = np.sqrt(np.diag(information))
    scales, one = np.outer(roots, roots), np.eye(len(roots))
    factor = cho_factor(information / scales + 1e-13 * len(roots) * one)
    return np.asarray(cho_solve(factor, one) / scales) if len(roots) else information
