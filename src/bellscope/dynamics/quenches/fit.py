"""Fit quenches from the shortest time to the longest. Each stage starts from the one before, which
keeps it on the right branch of its phases."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bellscope import progress
from bellscope.arrays import Floats
from bellscope.dynamics.quenches import histograms
from bellscope.dynamics.quenches.data import QuenchShots
from bellscope.dynamics.quenches.evidence import Evidence
from bellscope.dynamics.quenches.linearised import Linearised
from bellscope.dynamics.quenches.optima import equally_good, promising_points
from bellscope.dynamics.quenches.problem import QUICK_QUBITS, SERIES_ANGLE, Problem
from bellscope.dynamics.quenches.profiles import valley_points
from bellscope.dynamics.quenches.selection import approach, settle
from bellscope.dynamics.quenches.solving import solve
from bellscope.dynamics.quenches.unknowns import Point, Unknowns
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliSum

# All chosen by hand.
STAGE_GROWTH = 2.7
_CAUTIOUS_GROWTH = 1.7
"""For settings that are not varied, whose phases are less well known."""
MOST_JUMPS = 1.5
"""In a shot, on average, up to which state vectors describe the decay."""
_MOST_JOINT_TERMS, _MOST_DECAY_AT_FIRST = 400, 6
_CONFIRMED = 2.4
"""A fit counts as no alias once it holds at this multiple of the shortest time."""

DECAY, SIZE, MISFIT = "decay", "size", "misfit"


@dataclass(frozen=True, eq=False)
class QuenchFit:
    optima: list[Evidence]
    """Those that are equally good, the best first."""
    cut_short: str | None = None
    """Why later times are left out, if they are."""
    valleys: tuple[Point, ...] = ()
    """Further points that fit as well, and that the intervals have to reach."""

    @property
    def best(self) -> Evidence:
        return self.optima[0]

    @property
    def problem(self) -> Problem:
        return self.best.linear.problem

    @cached_property
    def hamiltonian(self) -> PauliSum:
        model = self.best.linear.model
        return PauliSum(model.terms, self.best.values[self.best.linear.fitted][: len(model.terms)])


def fit_quenches(
    unknowns: Unknowns,
    shots: QuenchShots,
    planned: bool,
    twirled: bool,
    sigmas: float,
    start: tuple[PauliSum, float] | None = None,
) -> QuenchFit:
    """`sigmas` is the intervals' half-width. `start` is an earlier fit, with its longest time."""
    circuits = shots.circuits
    whole = Problem(unknowns, circuits, shots, planned or circuits.is_varied(), twirled)
    if not whole.varied:
        return _from_many_starts(whole, sigmas)
    stages = _stages(whole, start[1] if start else 0.0, STAGE_GROWTH)
    point = unknowns.near(start[0]) if start else approach(stages[0], unknowns.origin)
    found = _climb(stages, point, planned)
    first = circuits.times[circuits.times > 0].min()
    if found.cut_short == MISFIT and found.problem.time < _CONFIRMED * first:
        # A fit of the first times alone may be an alias, which the next have just refuted.
        refuting = next(stage for stage in stages if stage.time > found.problem.time)
        found = QuenchFit(
            [Evidence(Linearised(refuting, found.best.point, unknowns.asked))], MISFIT
        )
    if found.best.linear.is_far_off and unknowns.qubits <= histograms.MOST_QUBITS:
        return _better(found, whole, planned)
    return found


def decay_rate(linear: Linearised, sigmas: float = 0.0) -> float:
    """How often any qubit jumps, plus so many standard errors."""
    unknowns = linear.problem.unknowns
    weights = np.zeros(len(unknowns))
    weights[unknowns.is_jump], weights[-1] = unknowns.jumps.on_diagonal, 1
    gradient = weights[linear.fitted] @ linear.derivatives
    error = np.sqrt(np.abs(gradient @ linear.covariance @ gradient))
    return max(float(weights @ linear.values + sigmas * error), 0.0)


def beyond_reach(linear: Linearised, time: float) -> str | None:
    """Why the model cannot be followed for so long, if it cannot."""
    if linear.problem.unknowns.qubits > histograms.MOST_QUBITS:
        return SIZE if time * linear.model.speed > SERIES_ANGLE else None
    too_late = not linear.problem.mixed and time * decay_rate(linear, -1) > MOST_JUMPS
    return DECAY if too_late else None


def _stages(whole: Problem, first: float, growth: float) -> list[Problem]:
    times: Floats = whole.circuits.times
    # One step of a grid says too little to start from.
    limit, stages = max(first, times[times > 0].min() * (2 if whole.varied else 3)), []
    while True:
        count = int(np.searchsorted(times, limit * (1 + 1e-9), "right"))
        stages.append(replace(whole, circuits=whole.circuits[:count]))
        if count == len(times):
            return stages
        limit = max(growth * times[count - 1], 1.5 * times[count])


def _climb(stages: list[Problem], point: Point, planned: bool) -> QuenchFit:
    found: Evidence | None = None
    with progress.task("Fitting", len(stages)) as advance:
        for stage in stages:
            if found is not None and (cause := beyond_reach(found.linear, stage.time)):
                break
            start = stage.unknowns.with_less_decay(point, _MOST_DECAY_AT_FIRST / stage.time)
            trial = settle(stage, start, final=stage is stages[-1])
            if found is not None and planned and trial.linear.is_far_off:
                cause = beyond_reach(trial.linear, stage.time) or MISFIT
                break
            found, point = trial, trial.point
            advance(1)
        else:
            assert found is not None
            return QuenchFit([found])
    return QuenchFit([settle(found.linear.problem, point, final=True)], cause)


def _better(found: QuenchFit, whole: Problem, planned: bool) -> QuenchFit:
    """The first time may have been too long to start from nothing."""
    unknowns = whole.unknowns
    if np.count_nonzero(unknowns.asked & unknowns.is_term) > _MOST_JOINT_TERMS / 3:
        return found
    joint = replace(whole, unknowns=unknowns.all_required())
    stages = _stages(joint, found.problem.time if planned else 0.0, STAGE_GROWTH)
    points = promising_points(stages[:1] if planned else stages)
    start = unknowns.near(joint.unknowns.hamiltonian(points[0]), points[0].tied[: unknowns.named])
    again = _climb(_stages(whole, found.problem.time, STAGE_GROWTH), start, planned)
    return found if again.best.linear.is_far_off else again


def _from_many_starts(whole: Problem, sigmas: float) -> QuenchFit:
    """Such settings may not tell terms apart, so none is taken to be absent."""
    unknowns = whole.unknowns
    count = np.count_nonzero(unknowns.asked & unknowns.optional & unknowns.is_term)
    if count > _MOST_JOINT_TERMS:
        raise InputError(
            f"these records have too few kinds of input and basis to search {count:,} terms. Name "
            "the terms with --paulis, or give a --model"
        )
    stages = _stages(replace(whole, unknowns=unknowns.all_required()), 0.0, _CAUTIOUS_GROWTH)
    if unknowns.qubits > histograms.MOST_QUBITS:
        # Later times may be out of the series' reach, which only a fit can tell.
        first = _climb(stages, promising_points(stages[:1])[0], planned=False)
        problem, points, cause = first.problem, [first.best.point], first.cut_short
    else:
        points, problem, cause = promising_points(stages), stages[-1], None
        solved = solve(problem, points[0])
        if decay_rate(solved, -1) * problem.time > MOST_JUMPS / 3 and not problem.mixed:
            problem = replace(problem, decays_strongly=True)
            solved = solve(problem, points[0]) if problem.mixed else solved
        while len(stages) > 1 and beyond_reach(solved, problem.time):
            stages.pop()
            problem, cause = stages[-1], DECAY
        points[0] = solved.point
    optima = equally_good(problem, points)
    valleys = tuple(valley_points(optima, sigmas))
    tried = problem.unknowns.asked | (problem.unknowns.is_term & (unknowns.qubits <= QUICK_QUBITS))
    if (problem.unknowns.asked & problem.unknowns.optional).any():
        settled = [settle(problem, linear.point, final=False) for linear in optima]
        return QuenchFit(settled, cause, valleys)
    best = Evidence(Linearised(problem, optima[0].point, tried))
    others = [Evidence(Linearised(problem, o.point, problem.unknowns.asked)) for o in optima[1:]]
    return QuenchFit([best, *others], cause, valleys)
