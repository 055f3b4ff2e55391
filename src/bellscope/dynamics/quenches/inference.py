"""From a run's quenches to a fit, and from that to intervals."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from bellscope.arrays import Array, Bools, Floats
from bellscope.dynamics import speed
from bellscope.dynamics.inference import POOR_FIT
from bellscope.dynamics.quenches.data import read_quenches
from bellscope.dynamics.quenches.evidence import Evidence
from bellscope.dynamics.quenches.fit import QuenchFit, decay_rate, fit_quenches
from bellscope.dynamics.quenches.unknowns import Unknowns
from bellscope.dynamics.task import HamiltonianTask
from bellscope.estimators.expectations import Expectations, sizes
from bellscope.kernels.workers import one_blas_thread
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.runs.record import Record
from bellscope.stats.binomial import sigmas_for

ROWS_SHARE, UNLISTED_SHARE = 0.7, 0.3
"""The parts of delta. These constants are chosen by hand, and checked by the audit."""
_PRUNING_LEFT = 0.5
"""The last fit prunes less. What it still lacks is at most this part of what that changed."""
_PRUNED_AS_DECAY = 0.3
"""Strings that would come back are lost too, which looks like this much decay for each root of the
least amplitude."""
_SECOND_JUMPS = 0.1
"""The phase that two jumps of one qubit may shift, if it is struck once in a shot on average."""
_THREADS_PAY = range(7, 11)
"""The qubits whose matrices are large enough for several BLAS threads."""

_fits: WeakKeyDictionary[Record, tuple[object, QuenchFit | None]] = WeakKeyDictionary()
Functions = Callable[[Evidence], tuple[Floats, Array]]
"""Gives some values, and their derivatives [value, parameter]."""


@dataclass(frozen=True, eq=False)
class QuenchInference:
    record: Record
    task: HamiltonianTask
    delta: float

    @cached_property
    def rungs(self) -> list[speed.Rung]:
        return speed.rungs_of_inputs(self.record)

    @cached_property
    def bound(self) -> float:
        return speed.norm_bound(self.rungs, self.task.scale)

    @cached_property
    def unknowns(self) -> Unknowns:
        # Where it comes from a pilot or from the user, the bound may be too low.
        return Unknowns.of(self.task, self.bound * (1 if self.record.is_imported else 3))

    @cached_property
    def fit(self) -> QuenchFit | None:
        """None until there are shots beyond the pilot's. Planning and answering share one fit."""
        record, task = self.record, self.task
        parts = task.listed, task.model_weights, task.function, task.coupling
        options = task.max_weight, task.dissipators, task.decay, task.preparation_error
        # Only a fit of records follows valleys, and so depends on delta.
        state = (
            len(record.batches),
            self.delta * record.is_imported,
            options,
            *map(_Identical, parts),
        )
        if _fits.get(record, (None,))[0] != state:
            _fits[record] = state, self._fit()
        return _fits[record][1]

    def threads(self) -> Any:
        return nullcontext() if self.task.qubits in _THREADS_PAY else one_blas_thread()

    def _fit(self) -> QuenchFit | None:
        record = self.record
        if (shots := read_quenches(record)) is None:
            return None
        twirled = any(block.frames is not None for block in record.blocks)
        with self.threads():
            options = not record.is_imported, twirled, self.sigmas, self._start()
            return fit_quenches(self.unknowns, shots, *options)

    def _start(self) -> tuple[PauliSum, float] | None:
        """The fit from which the latest round with shots was planned."""
        for index, round_ in reversed(list(enumerate(self.record.rounds))):
            if round_.chosen is not None and self.record.taken(index).any():
                known = PauliSum(PauliList(round_.chosen), np.array(round_.facts["coefficients"]))
                return known, round_.facts["time"]
        return None

    @cached_property
    def sigmas(self) -> float:
        """The half-width of intervals that hold for all that the answer speaks of at once."""
        unknowns = self.unknowns
        count = (
            unknowns.asked.sum() + unknowns.named + 3 * unknowns.qubits * bool(len(unknowns.jumps))
        )
        share = ROWS_SHARE if self.task.searched_weight else 1
        return float(sigmas_for(self.delta * share / count))

    def sigmas_unlisted(self, found: Evidence) -> float:
        """How far below its size a real term might read. About as many hide near the limit of what
        can be seen as read just above it."""
        limit = 2 * (self.task.epsilon or 2 * self.sigmas * found.errors)
        weak = (np.abs(found.values) < limit) & (found.sigmas > self.sigmas - 0.5)
        count = np.count_nonzero(weak & self.unknowns.is_term)
        return float(sigmas_for(2 * self.delta * UNLISTED_SHARE / (count + 1)))

    def slack(self, found: Evidence) -> Floats:
        """For each parameter, what the approximations of the dynamics may have moved it by."""
        linear, problem = found.linear, found.linear.problem
        is_rate = abs(linear.derivatives).T @ problem.unknowns.is_jump[linear.fitted] > 0
        slack = np.zeros(len(is_rate))
        slack[linear.is_coherent] = self.second_order(found) * _per_coefficient(found)
        if not linear.exact.all():
            faked = _PRUNED_AS_DECAY * math.sqrt(problem.pruning(True).value) / problem.time
            slack += _PRUNING_LEFT * np.abs(linear.step) + faked * is_rate
        if problem.mixed or not linear.exact.any():
            return slack
        rate, qubits = decay_rate(linear, -1), problem.unknowns.qubits
        shift = _SECOND_JUMPS * (rate / qubits) ** 2 * problem.time
        slack[linear.is_coherent] += shift * _per_coefficient(found)
        sizes = np.abs(found.point.parameters) + rate / qubits
        # Where noise in the derivatives passes for information, only the rates' sum is known.
        spurious = (linear.derivatives**2).T @ linear.sums.spurious * np.diag(linear.covariance)
        return np.asarray(
            slack + is_rate * rate * (sizes * problem.time / 4 + np.minimum(spurious, 1) / 2)
        )

    def second_order(self, found: Evidence) -> float:
        """How far a term that a search could not see may have shifted a coefficient.

        One of size u that moves no energy at first order moves one by u² over a gap. The gap is
        also what limits that term's precision, to about gap/√shots.
        """
        unknowns, circuits = self.unknowns, found.linear.problem.circuits
        unseen = unknowns.asked & unknowns.is_term & ~found.modelled & np.isfinite(found.errors)
        errors, weights = found.errors[unseen], unknowns.terms.weights[unseen[unknowns.is_term]]
        ceilings = np.abs(found.values[unseen]) + self.sigmas_unlisted(found) * errors
        gaps = errors * np.sqrt(circuits.shots @ (circuits.times > 0)) * np.where(weights > 1, 1, 2)
        return float((ceilings**2 / gaps).max(initial=0))

    def misfit(self, found: Evidence) -> float:
        """In standard errors. Whatever spoils a fit may move it as far."""
        linear, unknowns = found.linear, found.unknowns
        # At short times on many qubits, a term that is left out moves no other.
        left_out = unknowns.is_tied | (~unknowns.asked & linear.exact.any())
        sigmas = (np.abs(found.extra) / found.extra_errors)[unknowns.is_term & left_out]
        clearest = float(sigmas.max(initial=0))
        is_clear = clearest > sigmas_for(POOR_FIT / max(len(sigmas), 1))
        return max(linear.unexplained * (linear.p_value < POOR_FIT), clearest * bool(is_clear))

    def is_lost(self, found: Evidence) -> bool:
        """Whether the fit says nothing. A model that a user imposes on records still has its best
        parameters; but with few settings, the many terms of a search imitate much of anything."""
        linear, searches = found.linear, bool(self.task.searched_weight)
        if searches and not linear.problem.varied:
            return linear.p_value < POOR_FIT**2
        return linear.is_far_off and (searches or not self.record.is_imported)

    def of_columns(self, fit: QuenchFit) -> Expectations:
        """A row for each column. What the shots leave open has its prior's whole range."""
        ranges = self.unknowns.widths(fit.problem.time)
        ranges[self.unknowns.is_term] = self.bound
        ranges[self.unknowns.is_jump] *= 3 * math.sqrt(self.unknowns.qubits)
        parts, dissipators = [], self.unknowns.asked & self.unknowns.is_jump
        for found in fit.optima:
            by = found.linear.derivatives[found.modelled[found.linear.fitted]]
            slack, guessed = np.zeros(len(ranges)), ~np.isfinite(found.errors)
            slack[found.modelled] = abs(by) @ self.slack(found)
            guessed[found.modelled] = found.is_guessed(by)
            errors = found.errors_beside_rivals(dissipators, self.sigmas)
            parts.append(self._rows(found, found.values, errors, slack, guessed, ranges))
        along = [np.where(fit.best.modelled, self.unknowns.values(p), np.nan) for p in fit.valleys]
        return _reaching(_of_all_optima(parts), along, ranges)

    def of_functions(
        self, fit: QuenchFit, functions: Functions, ranges: Floats | float
    ) -> Expectations:
        parts = []
        for found in fit.optima:
            values, by = functions(found)
            columns = found.errors_of(by), abs(by) @ self.slack(found), found.is_guessed(by)
            parts.append(self._rows(found, values, *columns, ranges))
        return _of_all_optima(parts)

    def of_model(self, fit: QuenchFit) -> Expectations:
        """A row for each of the model's parameters."""
        ansatz = self.unknowns.ansatz
        if ansatz is None:
            return Expectations.of([])
        ranges = np.abs(ansatz.start) + ansatz.ranges(self.bound)
        along = [point.tied[: len(ranges)] for point in fit.valleys]
        return _reaching(self.of_functions(fit, named_parameters, ranges), along, ranges)

    def _rows(
        self,
        found: Evidence,
        values: Floats,
        errors: Floats,
        slack: Floats,
        guessed: Bools,
        ranges: Floats | float,
    ) -> Expectations:
        guessed = guessed | self.is_lost(found) | (self.sigmas * errors > ranges)
        errors = np.where(guessed, np.nan, errors)
        systematic = np.nan_to_num(errors) * self.misfit(found)
        radii = self.sigmas * errors + slack + systematic
        low, high = (np.where(guessed, s * ranges, values + s * radii) for s in (-1, 1))
        return Expectations.signed(
            np.where(guessed, np.nan, values), low, high, errors, 2 * systematic
        )


def named_parameters(found: Evidence) -> tuple[Floats, Array]:
    named, count = found.unknowns.named, len(found.point.parameters)
    return found.point.tied[:named], sparse.eye_array(named, count, format="csr")


def _per_coefficient(found: Evidence) -> Floats:
    """How much each of the Hamiltonian's parameters changes if its largest term changes by 1."""
    slopes = abs(found.linear.derivatives).max(axis=0).toarray().ravel()
    return np.asarray(1 / np.maximum(slopes[found.linear.is_coherent], 1e-300))


def radii_of(rows: Expectations) -> Floats:
    """The statistical half-widths; infinite for what is unknown."""
    return np.where(np.isnan(rows.value), np.inf, rows.statistical_width / 2)


def _of_all_optima(parts: list[Expectations]) -> Expectations:
    """Intervals reach over all optima. A value, or its size, is given only where they agree."""
    best = parts[0]
    if len(parts) == 1:
        return best
    values, low, high = (np.array([getattr(p, k) for p in parts]) for k in ("value", "low", "high"))
    radii = (high - low) / 2
    same = np.all(np.abs(values - best.value) <= radii + radii[0], axis=0)
    same &= ~np.any(np.abs(values + best.value) < 1e-3 * best.magnitude, axis=0)
    same_size = np.all(np.abs(np.abs(values) - best.magnitude) <= radii + radii[0], axis=0)
    least = np.min([part.magnitude_low for part in parts], axis=0)
    low, high = low.min(axis=0), high.max(axis=0)
    # Where only its square shows, a small coefficient's error is not linear.
    least = np.where(same, sizes(low, high)[0], np.where(least > radii[0], least, 0))
    value, magnitude = (
        np.where(same, best.value, np.nan),
        np.where(same_size, best.magnitude, np.nan),
    )
    rest = best.square, np.where(same_size, best.standard_error, np.nan), best.systematic
    return Expectations(value, low, high, magnitude, least, sizes(low, high)[1], *rest)


def _reaching(rows: Expectations, values: list[Floats], ranges: Floats) -> Expectations:
    """With intervals that reach these further values too, or their sizes where signs are open."""
    if not values:
        return rows
    stacked, unsigned = np.array(values), np.isnan(rows.value)
    most = np.fmax(rows.magnitude_high, np.fmax.reduce(np.abs(stacked)))
    low = np.where(unsigned, -most, np.fmin(rows.low, np.fmin.reduce(stacked)))
    high = np.where(unsigned, most, np.fmax(rows.high, np.fmax.reduce(stacked)))
    least = np.fmin(rows.magnitude_low, np.fmin.reduce(np.abs(stacked)))
    least = np.where(unsigned, least, sizes(low, high)[0])
    is_open = (most >= 0.99 * ranges) & (most > rows.magnitude_high)
    value, magnitude, error = np.where(
        is_open, np.nan, [rows.value, rows.magnitude, rows.standard_error]
    )
    return Expectations(
        value, low, high, magnitude, least, most, rows.square, error, rows.systematic
    )


@dataclass(frozen=True, eq=False)
class _Identical:
    """Equal to another only if both hold the very same object."""

    held: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identical) and self.held is other.held

    def __hash__(self) -> int:
        return id(self.held)
