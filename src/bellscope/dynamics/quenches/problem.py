"""The least-squares problem of some quenches, linearised at a point, and its solution."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from bellscope.arrays import Array, Bools, Floats, Ints
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches import histograms
from bellscope.dynamics.quenches.data import MANY_CIRCUITS, Quenches, QuenchShots
from bellscope.dynamics.quenches.distant import distant_terms
from bellscope.dynamics.quenches.histograms import Histograms
from bellscope.dynamics.quenches.means import Means, linked_pairs
from bellscope.dynamics.quenches.unknowns import Point, Unknowns
from bellscope.errors import OutOfReachError
from bellscope.kernels.heisenberg import Pruning
from bellscope.stats.normal_equations import NormalEquations
from bellscope.stats.sandwich import Variances

# All chosen by hand, and checked by the audit.
_MIXED_QUBITS, _QUICK_QUBITS = 3, 8
"""Up to these sizes a density matrix, and a state vector, is quick to follow."""
SERIES_ANGLE, _SERIES_IF_SHORTER = 2.6, 1.5
"""The fastest qubit's angle up to which the series is used: at most, and if there is a choice."""
_CHIP_ANGLE = 0.05
"""A twirl turns a pulse's or a readout's error of this angle into scatter, which is no misfit."""
_GROSS_MISFIT = 0.03
"""χ² for each shot and qubit. With more, the model is not near the truth."""
_MOST_STEPS, _TOLERANCE = 25, 0.5
"""The latter in standard errors. That last step is still taken, but not checked."""
_NEAR = 1.0
"""The gain for each parameter below which a step is taken to be linear."""
_LONGEST_STEP = 0.5
"""The angle by which one step may turn a qubit."""
_NOT_RESOLVED = 1e-3
"""The part of a parameter's usual information that pruning could fake."""
_MOST_SCORES = 5e8


@dataclass(frozen=True, eq=False)
class Problem:
    unknowns: Unknowns
    circuits: Quenches
    shots: QuenchShots | None
    """Their first circuits are these. None if the circuits are only planned."""
    varied: bool
    """Whether inputs and bases were drawn at random, or as good as."""
    twirled: bool
    rough: bool = False
    """Whether the point is far from the answer. Weights then hardly depend on it."""

    @cached_property
    def time(self) -> float:
        return float(self.circuits.times.max())

    @cached_property
    def latest(self) -> Bools:
        """The circuits that tell most of a coefficient for each shot."""
        return self.circuits.times > self.time / 2

    @property
    def mixed(self) -> bool:
        """Whether the density matrix is followed. One qubit more pays where decay may be strong."""
        unknowns = self.unknowns
        precise = unknowns.dissipator_scope is not None or not self.varied
        return len(unknowns.jumps) > 0 and unknowns.qubits <= _MIXED_QUBITS + precise

    def exact(self, model: Model) -> Bools:
        """The circuits whose histograms are fitted. The others' means are."""
        circuits, qubits = self.circuits, self.circuits.qubits
        if qubits > histograms.MOST_QUBITS:
            return np.zeros(len(circuits), np.bool_)
        quick = (
            qubits <= _QUICK_QUBITS and len(circuits) << qubits <= MANY_CIRCUITS << _QUICK_QUBITS
        )
        heavy = self.unknowns.terms.weights[self.unknowns.asked[self.unknowns.is_term]].max() > 3
        if quick or heavy or not self.varied:
            return np.ones(len(circuits), np.bool_)
        return np.asarray(circuits.times * model.speed > _SERIES_IF_SHORTER)

    @property
    def usual_shots(self) -> float:
        """Those of the circuits that hold the information."""
        circuits = self.circuits
        return float(np.average(circuits.shots, weights=circuits.shots * circuits.times**2))

    def pruning(self, final: bool) -> Pruning:
        """Dropping amplitudes below a moves a mean by about 2·a^(3/4), mostly at random. That is
        kept to a fifth of a circuit's shot noise, and in the `final` fit to a tenth."""
        if self.rough:
            return Pruning(3e-3, 0.04, 1.2 if self.varied else 1.0)
        value = float(np.clip(0.05 * self.usual_shots ** (-2 / 3), 2e-5, 1e-3)) / (1 + 1.5 * final)
        if not self.varied:
            return Pruning(value / 3, 0.002, 1.0)
        return Pruning(value, 0.009 if final else 0.02, 1.15)

    def linearise(self, point: Point, tried: Bools | None = None) -> Linearised:
        """With the columns to try, if any, the scores are kept by circuit for standard errors."""
        return Linearised(self, point, tried)

    def cost(self, point: Point) -> float:
        return Linearised(self, point, None, derivatives=False).cost

    def solve(self, point: Point) -> Linearised:
        """Levenberg and Marquardt's method. It may go uphill once, to follow a curved valley."""
        best = current = self.linearise(point)
        damping, uphill = 0.0, False
        for _ in range(_MOST_STEPS):
            if not uphill and best.is_converged(_TOLERANCE * (1 + self.rough)):
                break
            if self.varied and not uphill and best.gain < _NEAR * (len(best.widths) + 10):
                return self._polished(best)
            trial = self._after(current, current.damped_step(damping))
            if trial is not None and trial.cost < best.cost + best.cost_noise:
                has_stalled = damping > 0 and trial.cost > best.cost - 0.1
                best = current = trial
                damping, uphill = damping / 5 * (damping > 1e-4), False
                if has_stalled:
                    break
            elif uphill or trial is None:
                current, damping, uphill = best, max(8 * damping, 1e-3), False
            else:
                current, uphill = trial, True
        return best

    def _polished(self, best: Linearised) -> Linearised:
        """Near the answer, approximate derivatives blur the cost. So the score is driven to 0."""
        length = 1.0
        for _ in range(_MOST_STEPS // 3):
            if length < 0.25 or best.is_converged(_TOLERANCE * (1 + self.rough)):
                break
            trial = self._after(best, length * best.damped_step(0))
            if trial is None or trial.gain > 0.6 * best.gain:
                length /= 2
            if trial is not None and trial.gain < best.gain:
                best = trial
        return best

    def _after(self, linear: Linearised, step: Floats) -> Linearised | None:
        """None where the step leads to a model that cannot be followed."""
        try:
            with np.errstate(over="raise", invalid="raise"):
                trial = self.linearise(linear.point.moved(step))
                return trial if np.isfinite(trial.gain) else None
        except (FloatingPointError, OutOfReachError, np.linalg.LinAlgError):
            return None


class Linearised:
    def __init__(
        self, problem: Problem, point: Point, tried: Bools | None, derivatives: bool = True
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
        if draws and columns * len(self.exact) * (1 + draws) > _MOST_SCORES:
            raise OutOfReachError(
                f"{columns:,} unknowns in {len(self.exact):,} different circuits are too many to "
                "fit. Lower --max-weight, or name the terms with --paulis"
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

    @property
    def next_point(self) -> Point:
        """After the step, if that is small enough to trust."""
        return self.point.moved(self.step) if self.is_converged(2 * _TOLERANCE) else self.point

    def is_converged(self, tolerance: float) -> bool:
        """Whether the step is below so many standard errors, of any size that the misfit gives."""
        scatter = 1 + max(self.sums.excess.sum(), 0) / max(self.sums.excess_variance.sum(), 1)
        if not self.exact.all():
            # What is pruned changes from step to step, which leaves a floor of noise.
            return self.gain < 0.6 * tolerance**2 * scatter * (len(self.step) + 9)
        small = np.all(self.step**2 < tolerance**2 * scatter * np.diag(self.covariance))
        return bool(small and self.gain < tolerance**2 * scatter * (len(self.step) + 9))

    @property
    def cost_noise(self) -> float:
        """Approximate derivatives, and weights that follow the point, blur the cost by so much."""
        return 0.5 + 0.02 * len(self.widths) + 2e-3 * self.cost * (not self.exact.all())

    def damped_step(self, damping: float) -> Floats:
        step = self.step
        if damping:
            prior = self.widths**-2 + damping * self.usual
            step = inverse(self.data[0] + np.diag(prior)) @ self.score
        problem, change = self.problem, self.derivatives @ step
        unknowns = problem.unknowns
        # A combination that long times do not amplify may move as far as short times allow.
        by_state = np.sqrt(
            max(step @ self.data[0] @ step, 0) / problem.circuits.shots.sum() / unknowns.qubits
        )
        time = (
            problem.circuits.times[problem.circuits.times > 0].min()
            if problem.varied
            else problem.time
        )
        by_term = np.abs(change[: len(self.model.terms)]).max(initial=0) * time
        by_prior = np.abs(step / self.widths).max(initial=0)
        return step / max(by_state / _LONGEST_STEP / 2, by_term / _LONGEST_STEP, by_prior / 2, 1)

    @cached_property
    def _unexplained(self) -> Floats:
        """Each circuit's χ² beyond shot noise, a twirled chip's scatter, and the model's errors."""
        problem, circuits = self.problem, self.problem.circuits
        allowed = np.full(len(circuits), circuits.qubits * _CHIP_ANGLE**2 * problem.twirled)
        if not problem.mixed:
            allowed += self.exact * ((self.model.jump_rate * circuits.times) ** 2 / 8) ** 2
        return np.asarray(self.sums.excess - allowed * circuits.shots)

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
