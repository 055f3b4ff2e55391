"""Fit coefficients and decay rates to measured transfer-matrix entries, by weighted least squares.

Terms that are clearly there make up the model, and are fitted together. Each other candidate is
then estimated alone, from the residuals of the entries that are of first order in it. Weights
ignore correlations between entries, but the standard errors include them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bellscope import progress
from bellscope.arrays import Bools, Floats
from bellscope.dynamics.entries import NO_TERM, Measured
from bellscope.dynamics.jumps import SCREENINGS, Jumps, coherences, forward_selection, pauli_jumps
from bellscope.dynamics.model import Model
from bellscope.errors import OutOfReachError
from bellscope.kernels.propagation import Prediction
from bellscope.paulis.lists import PauliList
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.least_squares import LinearFit, gauss_newton

# All chosen by hand. The limits trade time for completeness; the allowances, width for coverage.
MOST_TERMS = 1500
"""In one model: a step's cost grows with the square of this number."""
_MOST_STEPS, _MOST_PASSES = 15, 7
_TOLERANCE = 0.1
"""A step below so many standard errors ends the fit."""
_LONGEST_STEP, _SHORT_STEP = 0.3, 0.01
"""Of coefficient times time: as far as the linear model is trusted, and as a Jacobian is reused."""
_MANY_CANDIDATES, _ROUGH_PRUNING = 500, 5e-3
"""With more candidates, the first passes drop amplitudes below this."""
_FINER = 4
"""The fitted terms' entries are few, so their series is pruned this much less."""
_COARSER, _COARSEST = 40, 0.02
"""How much more is pruned in the derivatives by the rates of a dense model."""
_SAMPLED_TERMS = 300
"""The candidates on which the error of pruning is measured."""
_ERROR_ALLOWANCE = 1.05
"""On standard errors: for a pruned Jacobian, curvature, and the model's effect on other terms."""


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
    """A bound on the error from truncating the model's series."""
    systematic: Floats
    """A bound on the error from the calibration's systematic ranges."""
    causes: set[str]
    misfits: Floats
    """Residuals beyond the systematic error, in standard errors, for the test of the fit."""
    unexplained: float
    """The size of what the model leaves unexplained, in standard errors."""
    pruning: float
    """The amplitude below which the model's series was pruned; 0 if it has none."""


class _Solution(NamedTuple):
    model: Model
    gains: list[Floats]
    """For each block, the derivatives of the fitted parameters by its means."""
    linear: LinearFit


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
    entering = entry_threshold(count)
    forced, active = np.arange(count) < certain, np.zeros(count, np.bool_)
    least = max(pruning, _ROUGH_PRUNING) if count > _MANY_CANDIDATES else pruning
    if earlier is not None:
        model, active, least = earlier.model, earlier.active, pruning
        values, errors = earlier.values[:count].copy(), earlier.errors[:count]
    with progress.task("Fitting", _MOST_PASSES) as advance:
        for number in range(_MOST_PASSES):
            # While large terms are missing, their higher orders look like smaller terms.
            sigmas = np.abs(values) / errors
            clearest = sigmas[~active].max(initial=0)
            if number and clearest < entering + 1 and least == pruning:
                break
            if number and (clearest < entering + 3 or number >= _MOST_PASSES - 2):
                least = pruning
            wanted = forced | (sigmas > np.where(active, entering - 1, max(entering, clearest / 6)))
            active = best_of(wanted, np.where(forced, np.inf, sigmas))
            start = model.with_terms(candidates[active], np.clip(values[active], -bound, bound))
            # The entries of the terms inside the model, and those for decay; below, all others.
            inside = [part[np.r_[active, True][part.owners]] for part in data]
            solved = _least_squares(start, inside, least, decay, bound)
            for _ in range(SCREENINGS * (number == 0)):
                if noisy is None or not len(more := _missing_jumps(solved, inside, least, noisy)):
                    break
                solved = _least_squares(solved.model.with_jumps(more), inside, least, decay, bound)
            model, gains = solved.model, solved.gains
            outside = [part[np.r_[~active, False][part.owners]] for part in data]
            values, errors, systematic, explained = _from_residuals(model, outside, count, least)
            values[active] = model.coefficients
            variances = sum(map(Measured.variances_of, inside, gains))
            determined = np.any([gain.any(axis=1) for gain in gains], axis=0)
            fitted_errors = np.where(determined, _ERROR_ALLOWANCE * np.sqrt(variances), np.inf)
            errors[active] = fitted_errors[: len(model.terms)]
            advance(1)
    # Terms that are too small to enter the model still disturb the others, at second order.
    rest, rates = ~active & np.isfinite(errors), model.rates.ravel()
    left_out = max(float(np.mean(values[rest] ** 2 - errors[rest] ** 2)), 0) if rest.any() else 0.0
    fitted = np.r_[active, np.ones(len(rates), np.bool_)]
    errors = np.r_[errors, fitted_errors[len(model.terms) : fitted.sum()]]
    errors = np.sqrt(errors**2 + left_out / 4)
    slack = np.full(len(errors), _outer_slack(model, outside, count, pruning))
    slack[fitted] = _slack(model, inside, gains, pruning / _FINER)[: fitted.sum()]
    shifts = np.sum(list(map(Measured.systematic_of, inside, gains)), axis=0)
    # What the model explains of another term's entries is of second order in the model's errors.
    size = np.linalg.norm(model.coefficients) or 1
    relative = np.linalg.norm(shifts[: len(model.terms)]) / size
    systematic = np.r_[systematic + 2 * relative * np.abs(explained), rates]
    systematic[fitted] = shifts[: fitted.sum()]
    allowed = np.concatenate([part.systematic / np.sqrt(part.variances) for part in inside])
    misfits = np.maximum(np.abs(solved.linear.residuals_after_step) - allowed, 0)
    if not decay:
        checks = np.concatenate([part.owners == NO_TERM for part in inside])
        misfits[checks] = _test_residuals(misfits[checks], solved, inside, pruning)
    causes = {cause for part in data for cause in part.attenuation.causes}
    columns = np.r_[values, rates], errors, slack, systematic
    return Fit(model, active, *columns, causes, misfits, float(misfits.max(initial=0)), pruning)


def entry_threshold(candidates: int) -> float:
    """The z-score from which a term is fitted. By hand: about 3 absent ones enter by chance."""
    return max(float(sigmas_for(min(3 / max(candidates, 1), 0.15))), 1.5)


def best_of(wanted: Bools, scores: Floats) -> Bools:
    """The wanted terms; or, if they are too many to fit, those with the highest scores."""
    chosen = np.zeros(len(wanted), np.bool_)
    chosen[np.argsort(-np.where(wanted, scores, 0), kind="stable")[:MOST_TERMS]] = True
    return chosen & wanted


def _from_residuals(
    model: Model, data: Sequence[Measured], count: int, pruning: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Estimate each candidate as if it alone were added to the model.

    With derivatives d and variances v, that is Σ d·residual/v over Σ d²/v. Returns it, its standard
    and systematic errors, and the same ratio for the model's predictions.
    """
    totals, weights, systematic, explained = np.zeros((4, count))
    for whole in data:
        part = whole[whole.owners != NO_TERM]
        found = _derivatives(model, part, pruning)
        values = _values(model, part, pruning) if model.is_dense else found.values
        weighted = found.term_derivatives / part.variances
        places = part.owners, np.arange(len(weighted))
        gains = csr_array((weighted, places), shape=(count, len(weighted)))
        totals += gains @ part.means
        weights += gains @ found.term_derivatives
        systematic += part.systematic_of(gains)
        explained += gains @ values
    with np.errstate(divide="ignore"):
        scale, errors = np.where(weights > 0, weights, 1), _ERROR_ALLOWANCE / np.sqrt(weights)
    return (totals - explained) / scale, errors, systematic / scale, explained / scale


def _test_residuals(
    residuals: Floats, solved: _Solution, data: Sequence[Measured], pruning: float
) -> Floats:
    """Residuals of entries that were not fitted, rescaled for the error of their prediction."""
    jacobian = _jacobian(solved.model, [part[part.owners == NO_TERM] for part in data], pruning)
    variances, allowed = np.ones(len(residuals)), np.zeros(len(residuals))
    for part, gains in zip(data, solved.gains, strict=True):
        variances += part.variances_of(jacobian @ gains)
        allowed += part.systematic_of(jacobian @ gains)
    return np.asarray(np.maximum(residuals - allowed, 0) / np.sqrt(variances))


def _missing_jumps(
    solved: _Solution, data: Sequence[Measured], pruning: float, noisy: Bools
) -> Jumps:
    """Further elements of the dissipator that would improve the fit significantly."""
    model, linear = solved.model, solved.linear
    candidates = pauli_jumps(model.terms, noisy) + coherences(model.terms, noisy, model.jumps)
    columns = _jacobian(model.with_jumps(candidates), data, 3 * pruning).T[len(model.parameters) :]
    return candidates[forward_selection(columns, linear, linear.residuals_after_step)]


def _least_squares(
    model: Model, data: Sequence[Measured], pruning: float, decay: bool, bound: float
) -> _Solution:
    means, errors = np.concatenate([part.means for part in data]), _standard_errors(data)
    # Without rates to explain them, the entries for decay only test the model.
    used = np.concatenate([part.owners != NO_TERM for part in data]) | decay
    longest = max(part.time for part in data)
    previous, jacobian = np.full(len(model.parameters), np.inf), np.zeros((len(means), 0))

    def angle(step: Floats) -> float:
        return float(np.abs(step).max(initial=0)) * longest

    def linearise(parameters: Floats) -> LinearFit:
        nonlocal previous, jacobian
        trial = replace(model, parameters=parameters)
        values = np.concatenate([_values(trial, part, pruning / _FINER) for part in data])
        if angle(parameters - previous) > _SHORT_STEP:
            jacobian = _jacobian(trial, data, pruning)
            jacobian *= used[:, None]
        previous = parameters
        # The norm bound is a weak prior, which keeps a fit to very few shots finite.
        return LinearFit(jacobian, (means - values) / errors, (10 * bound) ** -2)

    parameters, linear = gauss_newton(
        linearise, model.parameters, _TOLERANCE, _MOST_STEPS, lambda s: angle(s) / _LONGEST_STEP
    )
    gains = linear.covariance @ (jacobian / errors[:, None]).T
    edges = np.cumsum([len(part.means) for part in data])[:-1]
    return _Solution(replace(model, parameters=parameters), np.hsplit(gains, edges), linear)


def _standard_errors(data: Sequence[Measured]) -> Floats:
    variances: Floats = np.concatenate([part.variances for part in data])
    return np.sqrt(variances)


def _jacobian(model: Model, data: Sequence[Measured], pruning: float) -> Floats:
    """[entry, parameter], in each entry's standard errors."""
    jacobian = np.vstack([_derivatives(model, part, pruning, True).jacobian for part in data])
    jacobian /= _standard_errors(data)[:, None]
    return np.asarray(jacobian)


def _slack(
    model: Model, data: Sequence[Measured], gains: Sequence[Floats], pruning: float
) -> Floats:
    """The fitted parameters' error of pruning: twice their change if the series is pruned less."""
    shift = np.zeros(len(model.parameters))
    for part, gain in zip(data, gains, strict=True):
        coarse, fine = (_values(model, part, least) for least in (pruning, pruning / 3))
        shift += gain @ (fine - coarse)
    return np.asarray(2 * np.abs(shift))


def _outer_slack(model: Model, data: Sequence[Measured], count: int, pruning: float) -> float:
    """The largest change from pruning less, among a sample of the candidates outside the model."""
    sample = [part[part.owners % max(count // _SAMPLED_TERMS, 1) == 0] for part in data]
    coarse, fine = (
        _from_residuals(model, sample, count, p)[0] for p in (pruning, pruning / _FINER)
    )
    return float(np.abs(fine - coarse).max(initial=0))


def _values(model: Model, part: Measured, pruning: float) -> Floats:
    """A dense model needs the series only for the small change that its decay makes."""
    if not model.is_dense:
        return _series(model, part, pruning).values
    values = model.coherent_values(part.entries, part.time)
    if model.dissipation.any():
        halfway = replace(model, parameters=np.r_[model.coefficients, model.dissipation / 2])
        jacobian = _series(halfway, part, min(_COARSER * pruning, _COARSEST), True).jacobian
        values += jacobian[:, len(model.terms) :] @ model.dissipation
    return values


def _derivatives(
    model: Model, part: Measured, pruning: float, jacobian: bool = False
) -> Prediction:
    """Its values are rough where the model is dense."""
    return _series(model, part, max(pruning, _ROUGH_PRUNING * model.is_dense), jacobian)


def _series(model: Model, part: Measured, pruning: float, jacobian: bool = False) -> Prediction:
    """Entries whose series overflows the kernel's table are tried again with rougher pruning."""
    found = model.predict(part.entries, part.time, pruning, jacobian)
    if (crowded := np.isnan(found.values)).any() and pruning < _ROUGH_PRUNING:
        rougher = _series(model, part[crowded], 3 * pruning, jacobian)
        for column, again in zip(found, rougher, strict=True):
            column[crowded] = again
    elif crowded.any():
        raise OutOfReachError(
            "the model of these shots needs too many Pauli strings: the Hamiltonian is too dense "
            "for this accuracy, or far larger than its norm bound. Raise --epsilon or --norm-bound"
        )
    return found
