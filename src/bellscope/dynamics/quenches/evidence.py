"""What a linearised fit says of each column, with standard errors."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse

from bellscope.arrays import Array, Bools, Floats
from bellscope.dynamics.quenches.linearised import Linearised
from bellscope.stats.sandwich import Variances

_ERROR_ALLOWANCE = 1.04
"""Chosen by hand, on standard errors: for approximate derivatives, and the model's curvature."""
_COLUMNS_AT_ONCE = 2000


class Evidence:
    """A column that is not active is estimated as if it alone were added to the parameters."""

    def __init__(self, linear: Linearised) -> None:
        self.linear, self.unknowns = linear, linear.problem.unknowns
        # Along a flat valley the step may be far too long to be linear.
        is_linear = linear.problem.varied or linear.is_converged(1)
        self.point = linear.point.moved(linear.step * is_linear)
        sums, by, covariance = linear.sums, linear.derivatives, linear.covariance
        self._scores = None
        if sums.draws:
            self._scores = by.T.astype(np.float32) @ sums.scores[: sums.fitted].reshape(
                sums.fitted, -1
            )
        self._prior = covariance * linear.widths**-2 @ covariance
        identity = sparse.eye_array(len(covariance), format="csr")
        self._pool = self.variances(identity).pool()
        self.extra, self.extra_errors = self._tried()
        """By how much each column could be changed alone, and the standard error of that."""
        self.allowance = _ERROR_ALLOWANCE
        if linear.exact.any() and not linear.problem.mixed:
            # The derivatives ignore that a jump changes how the neighbours go on.
            self.allowance += (
                linear.model.jump_rate * linear.problem.time / self.unknowns.qubits / 2
            )
        self._inflation = self.allowance * self._hidden_terms()
        self.extra_errors *= self.allowance
        self.modelled: Bools = self.point.active | self.unknowns.is_tied
        self.values: Floats = np.where(self.modelled, self.unknowns.values(self.point), self.extra)
        self.errors: Floats = self.extra_errors.copy()
        own = self.modelled[linear.fitted]
        self.errors[self.modelled] = self.errors_of(by[own])

    def variances(self, functionals: Array) -> Variances:
        """Of linear functions of the parameters, [function, parameter]."""
        rows = sparse.csr_array(functionals)
        gains = rows @ self.linear.covariance
        model, prior = (
            rows.multiply(gains).sum(axis=1),
            rows.multiply(rows @ self._prior).sum(axis=1),
        )
        if self._scores is None:
            return Variances.expected(model)
        return Variances.of(model, self._by_circuit(gains.astype(np.float32) @ self._scores), prior)

    def errors_of(self, functionals: Array) -> Floats:
        return self._inflation * self.variances(functionals).errors(self._pool)

    def covariance_of(self, functionals: Array) -> Floats:
        """The weights' correlations, with the same standard errors as `errors_of`."""
        expected = functionals @ self.linear.covariance @ functionals.T
        scales = self.errors_of(functionals) / np.sqrt(np.diag(expected))
        return np.asarray((expected + expected.T) / 2 * np.outer(scales, scales))

    def is_guessed(self, functionals: Array) -> Bools:
        """Whether the priors, and not the shots, settle each function."""
        found = self.variances(functionals)
        return np.asarray(found.prior > found.model / 2)

    @cached_property
    def sigmas(self) -> Floats:
        """How clearly each column differs from 0."""
        return np.asarray(np.abs(self.values) / self.errors)

    def errors_beside_rivals(self, chosen: Bools, sigmas: float) -> Floats:
        """`errors`, widened for those `chosen` that the fit may have taken for another of them.

        Of two columns that mimic each other only one is fitted, and it looks precise. If it would
        not be significant with the other beside it, its interval has to reach 0.
        """
        linear, errors = self.linear, self.errors.copy()
        selected = chosen & self.unknowns.optional & linear.fitted & (self.sigmas > sigmas)
        numbers = np.flatnonzero((chosen & ~self.modelled & np.isfinite(errors))[linear.columns])
        rivals, by = linear.columns[numbers], linear.derivatives
        shared = by.T @ linear.sums.information[:, numbers]
        leaks = by[np.flatnonzero(selected[linear.fitted])] @ linear.covariance @ shared
        values = self.values[selected]
        beside = np.hypot(errors[selected, None], leaks * errors[rivals])
        is_replaced = np.abs(values[:, None] - leaks * self.values[rivals]) < sigmas * beside
        widest = np.max(beside * is_replaced, axis=1, initial=0)
        reaching = np.maximum(widest, np.abs(values) / sigmas * (1 + 1e-9))
        errors[selected] = np.where(widest > 0, reaching, errors[selected])
        return errors

    def _by_circuit(self, flat: Array) -> Array:
        return flat.reshape(len(flat), *self.linear.sums.scores.shape[1:])

    def _tried(self) -> tuple[Floats, Floats]:
        linear, sums, unknowns = self.linear, self.linear.sums, self.unknowns
        columns, widths = linear.columns, unknowns.widths(linear.problem.time)
        values, errors = np.zeros(len(unknowns)), np.full(len(unknowns), np.inf)
        numbers = np.flatnonzero(~linear.point.active[columns])
        parts, known = [], []
        for part in np.array_split(numbers, len(numbers) // _COLUMNS_AT_ONCE + 1):
            shared = linear.derivatives.T @ sums.information[:, part]
            leaks = linear.covariance @ shared
            information = np.maximum(sums.diagonal[part] - np.sum(shared * leaks, axis=0), 0)
            precision = widths[columns[part]] ** -2 + 1e-10 * sums.diagonal[part]
            model = 1 / (information + precision)
            values[columns[part]] = (sums.score[part] - linear.step @ shared) * model
            known.append(information > precision)
            if self._scores is None:
                parts.append(Variances.expected(model))
                continue
            influence = sums.scores[part] - self._by_circuit(
                leaks.T.astype(np.float32) @ self._scores
            )
            influence *= model[:, None, None].astype(np.float32)
            parts.append(Variances.of(model, influence, precision * model**2))
        near, (distant_values, distant) = Variances.joined(*parts), linear.distant_found
        errors[columns[numbers]] = np.where(np.concatenate(known), near.errors(near.pool()), np.inf)
        values[linear.distant] = distant_values
        errors[linear.distant] = distant.errors(distant.pool())
        errors[errors > widths] = np.inf
        return np.where(np.isfinite(errors), values, 0), errors

    def _hidden_terms(self) -> float:
        """Terms that are too small to fit widen the scatter of all that are tried, and so they
        move the fitted ones by about as much."""
        tried = self.unknowns.is_term & np.isfinite(self.extra_errors) & ~self.unknowns.is_tied
        if not tried.any():
            return 1.0
        squares = np.minimum((self.extra / self.extra_errors)[tried] ** 2, 25)
        # At long times they all move the same energies.
        independent = min(len(squares), 2**self.unknowns.qubits)
        return float(np.sqrt(max(squares.mean() - 2 * np.sqrt(2 / independent), 1)))
