"""Fit coefficients and decay rates to measured entries, by weighted least squares.

Terms that are clearly there make up the model, and are fitted together. Each other candidate is
then read from what the model leaves unexplained in its own entries.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bellscope import progress
from bellscope.arrays import Array, Bools, Floats
from bellscope.dynamics.entries import NO_TERM, Measured
from bellscope.dynamics.jumps import Jumps, asked_for, coherences, pauli_jumps
from bellscope.dynamics.model import Model, Prediction
from bellscope.errors import OutOfReachError
from bellscope.paulis.lists import PauliList
from bellscope.stats.binomial import sigmas_for

MOST_TERMS = 1500
_MOST_STEPS = 15
_MOST_PASSES = 7
_JUMP_SCREENINGS = 3
_MANY_CANDIDATES, _ROUGH_PRUNING = 500, 5e-3
_FINER = 4
"""The model's own entries are few, so their series is pruned this much less."""
_SAMPLED_TERMS = 300
_SLOPE_ERROR = 1.05
"""Slopes come from the pruned series, and the model is not quite linear over an interval."""
_THROUGH_THE_MODEL = 1.05
"""A candidate outside the model also feels the errors of the terms in it."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Arrays have an entry for each candidate, then one for each rate."""

    model: Model
    active: Bools
    """The candidates that are in the model."""
    values: Floats
    errors: Floats
    """Standard errors; infinite where no entry tells of the parameter."""
    slack: Floats
    """What the model's truncation may add."""
    systematic: Floats
    """What the calibration's ranges may add."""
    causes: set[str]
    misfits: Floats
    """The residuals of the model's own entries, and of those for decay, in standard errors."""
    unexplained: float
    """The size of what the model leaves unexplained, in standard errors."""
    pruning: float


class _Solution(NamedTuple):
    model: Model
    gains: list[Floats]
    """How each block's means move the parameters."""
    misfits: Floats
    slopes: Floats
    """[entry, parameter], in standard errors."""
    covariance: Array


def fit(
    data: Sequence[Measured],
    candidates: PauliList,
    certain: int,
    decay: bool,
    bound: float,
    earlier: Fit | None = None,
    noisy: Bools | None = None,
) -> Fit:
    """The first `certain` candidates are always in the model. No coefficient exceeds `bound`.

    An `earlier` fit is taken further, with any correlated decay of the `noisy` qubits.
    """
    count, model = len(candidates), Model(candidates[:0], np.zeros(3 * candidates.qubits * decay))
    values, errors = _from_residuals(model, data, count, 1.0)[:2]
    typical = np.median(errors[np.isfinite(errors)]) if np.isfinite(errors).any() else 1.0
    pruning = float(np.clip(typical * max(part.time for part in data), 1e-5, 1e-3))
    entering = max(float(sigmas_for(min(3 / max(count, 1), 0.15))), 1.5)
    forced, active = np.arange(count) < certain, np.zeros(count, np.bool_)
    least = max(pruning, _ROUGH_PRUNING) if count > _MANY_CANDIDATES else pruning
    if earlier is not None:
        model, active, least = earlier.model, earlier.active, pruning
        values, errors = earlier.values[:count].copy(), earlier.errors[:count]
    with progress.task("Fitting", _MOST_PASSES) as advance:
        for number in range(_MOST_PASSES):
            # While large terms are missing, their higher orders pass for smaller terms.
            scores = np.abs(values) / errors
            clearest = scores[~active].max(initial=0)
            if number and clearest < entering + 1 and least == pruning:
                break
            if number and (clearest < entering + 3 or number >= _MOST_PASSES - 2):
                least = pruning
            wanted = forced | (scores > np.where(active, entering - 1, max(entering, clearest / 6)))
            active = best_of(wanted, np.where(forced, np.inf, scores))
            start = model.with_terms(candidates[active], np.clip(values[active], -bound, bound))
            inner = [part[np.r_[active, True][part.owners]] for part in data]
            solved = _least_squares(start, inner, least, decay, bound)
            for _ in range(_JUMP_SCREENINGS * (number == 0)):
                if noisy is None or not len(more := _missing_jumps(solved, inner, least, noisy)):
                    break
                solved = _least_squares(solved.model.with_jumps(more), inner, least, decay, bound)
            model, gains = solved.model, solved.gains
            outer = [part[np.r_[~active, False][part.owners]] for part in data]
            values, errors, systematic, explained = _from_residuals(model, outer, count, least)
            values[active] = model.coefficients
            variances = sum(part.variances_of(own) for part, own in zip(inner, gains, strict=True))
            told = np.any([own.any(axis=1) for own in gains], axis=0)
            inner_errors = np.where(told, _SLOPE_ERROR * np.sqrt(variances), np.inf)
            errors[active] = inner_errors[: len(model.terms)]
            advance(1)
    # Terms that are too small to enter the model still disturb the others, at second order.
    rest, rates = ~active & np.isfinite(errors), model.rates.ravel()
    left_out = max(float(np.mean(values[rest] ** 2 - errors[rest] ** 2)), 0) if rest.any() else 0.0
    fitted = np.r_[active, np.ones(len(rates), np.bool_)]
    errors = np.sqrt(
        np.r_[errors, inner_errors[len(model.terms) : fitted.sum()]] ** 2 + left_out / 4
    )
    slack = np.full(len(errors), _outer_slack(model, outer, count, pruning))
    slack[fitted] = _slack(model, inner, gains, pruning / _FINER)[: fitted.sum()]
    own = np.sum([part.systematic_of(own) for part, own in zip(inner, gains, strict=True)], axis=0)
    # What the model explains of another term's entries is of second order in its own errors.
    relative = np.linalg.norm(own[: len(model.terms)]) / (np.linalg.norm(model.coefficients) or 1)
    systematic = np.r_[systematic + 2 * relative * np.abs(explained), rates]
    systematic[fitted] = own[: fitted.sum()]
    allowed = np.concatenate([part.systematic / np.sqrt(part.variances) for part in inner])
    misfits = np.maximum(np.abs(solved.misfits) - allowed, 0)
    if not decay:
        checks = np.concatenate([part.owners == NO_TERM for part in inner])
        misfits[checks] = _beyond_the_models_error(misfits[checks], solved, inner, pruning)
    causes = {cause for part in data for cause in part.attenuation.causes}
    columns = np.r_[values, rates], errors, slack, systematic
    return Fit(model, active, *columns, causes, misfits, float(misfits.max(initial=0)), pruning)


def best_of(wanted: Bools, scores: Floats) -> Bools:
    """The wanted terms; or, if they are too many to fit, those with the highest scores."""
    chosen = np.zeros(len(wanted), np.bool_)
    chosen[np.argsort(-np.where(wanted, scores, 0), kind="stable")[:MOST_TERMS]] = True
    return chosen & wanted


def _from_residuals(
    model: Model, data: Sequence[Measured], count: int, pruning: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Each term's coefficient, as if it alone were added to the model; its standard and systematic
    errors; and the coefficient that the model's own entries would pass for."""
    totals, weights, systematic, explained = np.zeros((4, count))
    for whole in data:
        part = whole[whole.owners != NO_TERM]
        found = _predict(model, part, pruning)
        # Entries in local bases share shots, and so can repeat each other.
        pull = found.term_derivatives / part.variances / (1 if part.block.gates else 2)
        gains = csr_array((pull, (part.owners, np.arange(len(pull)))), shape=(count, len(pull)))
        totals += gains @ part.means
        weights += gains @ found.term_derivatives
        systematic += part.systematic_of(gains)
        explained += gains @ found.values
    with np.errstate(divide="ignore"):
        scale, errors = np.where(weights > 0, weights, 1), _THROUGH_THE_MODEL / np.sqrt(weights)
    return (totals - explained) / scale, errors, systematic / scale, explained / scale


def _beyond_the_models_error(
    misfits: Floats, solved: _Solution, data: Sequence[Measured], pruning: float
) -> Floats:
    """The entries that only test a model also feel how unsure its coefficients are."""
    checks = [part[part.owners == NO_TERM] for part in data]
    slopes = np.vstack([_predict(solved.model, own, pruning, slopes=True).slopes for own in checks])
    slopes /= np.sqrt(np.concatenate([own.variances for own in checks]))[:, None]
    variances, allowed = np.ones(len(misfits)), np.zeros(len(misfits))
    for part, gains in zip(data, solved.gains, strict=True):
        variances += part.variances_of(slopes @ gains)
        allowed += part.systematic_of(slopes @ gains)
    return np.asarray(np.maximum(misfits - allowed, 0) / np.sqrt(variances))


def _missing_jumps(
    solved: _Solution, data: Sequence[Measured], pruning: float, noisy: Bools
) -> Jumps:
    """The further dissipation that the misfits ask for."""
    model = solved.model
    candidates = pauli_jumps(model.terms, noisy) + coherences(model.terms, noisy, model.jumps)
    trial, spreads = (
        model.with_jumps(candidates),
        np.sqrt(np.concatenate([p.variances for p in data])),
    )
    slopes = np.vstack([_predict(trial, part, 3 * pruning, slopes=True).slopes for part in data])
    columns = slopes[:, len(model.parameters) :].T / spreads
    return candidates[asked_for(columns, solved.slopes.T, solved.covariance, solved.misfits)]


def _least_squares(
    model: Model, data: Sequence[Measured], pruning: float, decay: bool, bound: float
) -> _Solution:
    """Gauss-Newton steps."""
    means = np.concatenate([part.means for part in data])
    spreads = np.sqrt(np.concatenate([part.variances for part in data]))
    # Without rates to explain them, the entries for decay only test the model.
    used = np.concatenate([part.owners != NO_TERM for part in data]) | decay
    stride = np.inf
    for _ in range(_MOST_STEPS):
        values = np.concatenate([_predict(model, part, pruning / _FINER).values for part in data])
        misfits = (means - values) / spreads
        # Slopes are costly, and change little once the steps are short.
        if stride > 0.01:
            slopes = np.vstack(
                [_predict(model, part, pruning, slopes=True).slopes for part in data]
            )
            slopes *= (used / spreads)[:, None]
        # The norm bound is a weak prior, which keeps a fit to very few shots finite.
        inverse = np.linalg.inv(slopes.T @ slopes + np.eye(slopes.shape[1]) / (10 * bound) ** 2)
        step = inverse @ (slopes.T @ misfits)
        stride = np.abs(step).max(initial=0) * max(part.time for part in data)
        model = model.stepped(step / max(stride / 0.3, 1))
        if np.all(step**2 < 0.01 * np.diag(inverse)):
            break
    gains = inverse @ (slopes / spreads[:, None]).T
    edges = np.cumsum([len(part.means) for part in data])[:-1]
    return _Solution(model, np.hsplit(gains, edges), misfits - slopes @ step, slopes, inverse)


def _slack(
    model: Model, data: Sequence[Measured], gains: Sequence[Floats], pruning: float
) -> Floats:
    """Twice the change from a series that is pruned less."""
    shift = np.zeros(len(model.parameters))
    for part, own in zip(data, gains, strict=True):
        coarse, fine = (_predict(model, part, least).values for least in (pruning, pruning / 3))
        shift += own @ (fine - coarse)
    return np.asarray(2 * np.abs(shift))


def _outer_slack(model: Model, data: Sequence[Measured], count: int, pruning: float) -> float:
    """The largest change from pruning less, among a sample of the candidates outside the model."""
    sample = [part[part.owners % max(count // _SAMPLED_TERMS, 1) == 0] for part in data]
    coarse, fine = (
        _from_residuals(model, sample, count, p)[0] for p in (pruning, pruning / _FINER)
    )
    return float(np.abs(fine - coarse).max(initial=0))


def _predict(model: Model, part: Measured, pruning: float, slopes: bool = False) -> Prediction:
    found = model.predict(part.entries, part.time, pruning, slopes)
    if (crowded := np.isnan(found.values)).any() and pruning < _ROUGH_PRUNING:
        for column, again in zip(
            found, _predict(model, part[crowded], 3 * pruning, slopes), strict=True
        ):
            column[crowded] = again
    elif crowded.any():
        raise OutOfReachError(
            "the model of these shots needs too many Pauli strings: the Hamiltonian is too dense "
            "for this accuracy, or far larger than its norm bound. Raise --epsilon or --norm-bound"
        )
    return found
