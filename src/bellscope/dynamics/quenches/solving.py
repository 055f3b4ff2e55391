"""Find the parameters that fit some quenches best, from a start that is near enough."""

from __future__ import annotations

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics.quenches.linearised import Linearised, inverse
from bellscope.dynamics.quenches.problem import Problem
from bellscope.dynamics.quenches.unknowns import Point
from bellscope.errors import OutOfReachError

# All chosen by hand.
_MOST_STEPS, _TOLERANCE = 25, 0.5
"""The latter in standard errors. That last step is still taken, but not checked."""
_NEAR = 1.0
"""The gain for each parameter below which a step is taken to be linear."""
_LONGEST_STEP = 0.5
"""The angle by which one step may turn a qubit."""


def solve(problem: Problem, point: Point) -> Linearised:
    """Levenberg and Marquardt's method. It may go uphill once, to follow a curved valley."""
    best = current = Linearised(problem, point)
    damping, uphill = 0.0, False
    for _ in range(_MOST_STEPS):
        if not uphill and _is_settled(best):
            break
        if problem.varied and not uphill and best.gain < _NEAR * (len(best.widths) + 10):
            return _polished(best)
        trial = _after(current, _step(current, damping))
        if trial is not None and trial.cost < best.cost + _cost_noise(best):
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


def _polished(best: Linearised) -> Linearised:
    """Near the answer, approximate derivatives blur the cost. So the score is driven to 0."""
    length = 1.0
    for _ in range(_MOST_STEPS // 3):
        if length < 0.25 or _is_settled(best):
            break
        trial = _after(best, length * _step(best, 0))
        if trial is None or trial.gain > 0.6 * best.gain:
            length /= 2
        if trial is not None and trial.gain < best.gain:
            best = trial
    return best


def _after(linear: Linearised, step: Floats) -> Linearised | None:
    """None where the step leads to a model that cannot be followed."""
    try:
        with np.errstate(over="raise", invalid="raise"):
            trial = Linearised(linear.problem, linear.point.moved(step))
            return trial if np.isfinite(trial.gain) else None
    except (FloatingPointError, OutOfReachError, np.linalg.LinAlgError):
        return None


def next_point(linear: Linearised) -> Point:
    """After the step, if that is small enough to trust."""
    return linear.point.moved(linear.step) if linear.is_converged(2 * _TOLERANCE) else linear.point


def _is_settled(linear: Linearised) -> bool:
    return linear.is_converged(_TOLERANCE * (1 + linear.problem.rough))


def _cost_noise(linear: Linearised) -> float:
    """Approximate derivatives, and weights that follow the point, blur the cost by so much."""
    return 0.5 + 0.02 * len(linear.widths) + 2e-3 * linear.cost * (not linear.exact.all())


def _step(linear: Linearised, damping: float) -> Floats:
    step = linear.step
    if damping:
        prior = linear.widths**-2 + damping * linear.usual
        step = inverse(linear.data[0] + np.diag(prior)) @ linear.score
    problem, change = linear.problem, linear.derivatives @ step
    unknowns = problem.unknowns
    # A combination that long times do not amplify may move as far as short times allow.
    by_state = np.sqrt(
        max(step @ linear.data[0] @ step, 0) / problem.circuits.shots.sum() / unknowns.qubits
    )
    time = (
        problem.circuits.times[problem.circuits.times > 0].min() if problem.varied else problem.time
    )
    by_term = np.abs(change[: len(linear.model.terms)]).max(initial=0) * time
    by_prior = np.abs(step / linear.widths).max(initial=0)
    return step / max(by_state / _LONGEST_STEP / 2, by_term / _LONGEST_STEP, by_prior / 2, 1)
