"""Fit at one set of times, while columns enter the model and leave it."""

from dataclasses import replace

import numpy as np

from bellscope.arrays import Bools, Floats
from bellscope.dynamics.inference import POOR_FIT
from bellscope.dynamics.jumps import ANY_WEIGHT_JUMPS
from bellscope.dynamics.quenches.evidence import Evidence
from bellscope.dynamics.quenches.linearised import Linearised
from bellscope.dynamics.quenches.problem import QUICK_QUBITS, Problem
from bellscope.dynamics.quenches.solving import next_point, solve
from bellscope.dynamics.quenches.unknowns import MOST_KNOWN_TERMS, Point, Unknowns
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.stats.binomial import sigmas_for

# All chosen by hand.
_MOST_PASSES = 14
_FALSE_ENTRIES = 0.3
"""How many absent columns that the answer speaks of may enter by chance. Others hardly ever do."""
_CLEAR_DECAY = 3.5
"""The standard errors from which decay is examined for correlations."""
_WORTH_A_PASS = 1.4
"""At short times terms hardly mimic each other, so one near its threshold is as well left tried."""
_SHOTS_WORTH_REFINING, _MOST_REFINEMENTS, _SETTLED = 5e4, 2, 0.65
"""The last is a root mean square, in standard errors."""
_FAKED_DECAY = 0.005
"""The chance of a jump of each qubit that pruning may fake."""
_FEW_JUMPS = 0.4


def settle(problem: Problem, point: Point, final: bool) -> Evidence:
    """Only the `final` fit tries all that the answer does not speak of, unless the fit is poor."""
    thresholds, dropped = entry_thresholds(problem.unknowns), np.zeros(len(problem.unknowns), int)
    for _ in range(_MOST_PASSES):
        solved = solve(problem, point)
        found = Evidence(Linearised(problem, next_point(solved), _to_try(solved, final)))
        entering = _entering(found, thresholds) & (dropped < 2)
        leaving, point = _without_the_weakest(found, thresholds - 1)
        dropped += leaving
        # A few columns too many do no harm, unless they take up what long times amplify.
        tidy = leaving.sum() <= 0.05 * point.active.sum() * (not solved.exact.any())
        if not entering.any() and (tidy or not final):
            break
        point = point.with_active(point.active | entering)
    is_precise = final and problem.circuits.shots.sum() > _SHOTS_WORTH_REFINING
    return _refined(found) if is_precise and not found.linear.exact.all() else found


def _refined(found: Evidence) -> Evidence:
    """Prune less for as long as that still moves the coefficients, as with many weak couplings."""
    for _ in range(_MOST_REFINEMENTS):
        linear = found.linear
        moved = np.abs(linear.step) / np.sqrt(np.diag(linear.covariance))
        if np.sum(moved[linear.is_coherent] ** 2) <= _SETTLED**2 * linear.is_coherent.sum():
            break
        finer = replace(linear.problem, fineness=2.5 * linear.problem.fineness)
        found = Evidence(Linearised(finer, found.point, linear.tried | linear.distant))
    return found


def approach(problem: Problem, point: Point) -> Point:
    """A point near the answer, from one that is far from it."""
    rough = replace(problem, rough=True)
    if not (problem.unknowns.asked & problem.unknowns.optional & problem.unknowns.is_term).any():
        return solve(rough, point).point
    return settle(rough, point, final=False).point


def entry_thresholds(unknowns: Unknowns) -> Floats:
    """The standard errors from which each column is fitted."""
    thresholds = np.full(len(unknowns), np.inf)
    for family in (unknowns.is_term, ~unknowns.is_term):
        for asked in (True, False):
            columns = family & unknowns.optional & (unknowns.asked == asked)
            chance = _FALSE_ENTRIES if asked or family is not unknowns.is_term else POOR_FIT / 2
            thresholds[columns] = sigmas_for(min(chance / max(columns.sum(), 1), 0.01))
    return thresholds


def _to_try(linear: Linearised, final: bool) -> Bools:
    problem, unknowns = linear.problem, linear.problem.unknowns
    terms, jumps = unknowns.is_term, unknowns.is_jump
    if problem.rough:
        return unknowns.asked & terms
    if not final and linear.p_value >= POOR_FIT:
        is_quick = unknowns.qubits <= QUICK_QUBITS or not linear.exact.any()
        return unknowns.asked & is_quick
    return np.asarray(terms | unknowns.asked | (jumps & _joint_jumps(linear)))


def _joint_jumps(linear: Linearised) -> Bools:
    """None unless there is decay; and beyond a few qubits, only those on coupled pairs."""
    unknowns, model = linear.problem.unknowns, linear.model
    chosen = np.zeros(len(unknowns), np.bool_)
    total = (
        np.r_[np.zeros(len(model.terms)), model.jumps.on_diagonal]
        @ linear.derivatives[: len(model.parameters)]
    )
    clear = model.jump_rate > _CLEAR_DECAY * np.sqrt(total @ linear.covariance @ total)
    faked = _FAKED_DECAY * unknowns.qubits * (not linear.exact.all())
    clear &= model.jump_rate * linear.problem.time > faked
    # They would take up the approximation of second jumps.
    is_exact = (
        linear.problem.mixed
        or not linear.exact.any()
        or model.jump_rate * linear.problem.time < _FEW_JUMPS
    )
    if len(unknowns.jumps) and is_exact and (clear or linear.p_value < POOR_FIT):
        supports, close = (model.terms.codes != 0).astype(np.float32), np.eye(unknowns.qubits)
        close += supports.T @ supports + (unknowns.qubits <= ANY_WEIGHT_JUMPS)
        own = unknowns.jumps.support.astype(np.float32)
        # |c(P,Q)|² is at most c(P,P)·c(Q,Q), so only Paulis with a rate of their own are paired.
        rated = np.vstack(
            [PauliList.one_qubit(unknowns.qubits).codes, model.jumps.first[model.jumps.on_diagonal]]
        )
        present, jumps = PauliSum(PauliList(rated), np.ones(len(rated))), unknowns.jumps
        first, second = (
            present.coefficients_of(PauliList(p)) > 0 for p in (jumps.first, jumps.second)
        )
        is_close = ~(own @ (close == 0) * own).any(axis=1)
        chosen[unknowns.is_jump] = is_close & (jumps.on_diagonal | (first & second))
    return chosen


def _entering(found: Evidence, thresholds: Floats) -> Bools:
    """While large columns are missing, their higher orders look like smaller ones."""
    unknowns, linear = found.unknowns, found.linear
    clearness = np.where(found.modelled | ~unknowns.optional, 0, found.sigmas / thresholds)
    entering = (clearness > 1) & (clearness > clearness.max() / 2.5)
    if not (linear.exact.any() or linear.problem.rough or clearness.max() > _WORTH_A_PASS):
        return np.zeros(len(entering), np.bool_)
    if (entering & (unknowns.asked | ~unknowns.is_term)).any():
        entering &= unknowns.asked | ~unknowns.is_term | (clearness == clearness.max())
    elif entering.any():
        entering = clearness == clearness.max()
    elif linear.is_far_off:
        # What is missing scatters the circuits so much that nothing stands out.
        entering = (clearness > 0.6) & (clearness > 0.85 * clearness.max())
    room = max(MOST_KNOWN_TERMS - int(found.modelled[unknowns.is_term].sum()), 0)
    entering[np.argsort(-clearness * entering, kind="stable")[room:]] = False
    return np.asarray(entering)


def _without_the_weakest(found: Evidence, thresholds: Floats) -> tuple[Bools, Point]:
    """Drop columns one by one, since of two that mimic each other neither is significant."""
    point, covariance = found.point, found.linear.covariance.copy()
    leaving, first = np.zeros(len(found.unknowns), np.bool_), len(point.tied)
    columns = np.flatnonzero(point.active)
    optional = np.flatnonzero(found.unknowns.optional[columns])
    if found.linear.is_far_off or not len(optional):
        return leaving, point
    parameters, places, columns = point.parameters, first + optional, columns[optional]
    least = thresholds[columns] * found.errors[columns] / np.sqrt(np.diag(covariance)[places])
    for _ in places:
        sigmas = np.abs(parameters[places]) / np.sqrt(np.abs(np.diag(covariance)[places]) + 1e-300)
        margins = np.where(leaving[columns], np.inf, sigmas / least)
        if margins[weakest := int(margins.argmin())] >= 1:
            break
        row, place = covariance[places[weakest]].copy(), places[weakest]
        parameters = parameters - row * parameters[place] / row[place]
        covariance -= np.outer(row, row / row[place])
        leaving[columns[weakest]] = True
    return leaving, point.moved(parameters - point.parameters).with_active(point.active & ~leaving)
