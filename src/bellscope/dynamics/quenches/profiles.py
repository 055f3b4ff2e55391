"""Follow a flat or curved valley of the cost, where a standard error would cut it short.

One parameter at a time is moved out from an optimum while the others are fitted again, until the
cost has risen by as much as the interval allows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics.quenches.linearised import Linearised
from bellscope.dynamics.quenches.problem import Pinned
from bellscope.dynamics.quenches.solving import solve
from bellscope.dynamics.quenches.unknowns import Point
from bellscope.errors import OutOfReachError

# All chosen by hand: they trade time for the length of valley that is found.
_LINEAR_ANGLE = 0.15
"""An interval within which a parameter turns a qubit by less is taken as it is."""
_MOST_PARAMETERS, _MOST_OPTIMA, _MOST_STEPS = 12, 2, 12
_FIRST_ANGLE, _GROWTH = 0.6, 1.35
_QUADRATIC = 0.25
"""The part by which the rise of the cost may differ from that of a normal interval."""


def valley_points(optima: Sequence[Linearised], sigmas: float) -> list[Point]:
    """Points that fit to within so many standard errors, beyond the optima's normal intervals.

    Optima of equal cost are taken to be mirror images, of which one is followed.
    """
    best, followed, found = optima[0], list[float](), list[Point]()
    limit = best.cost + sigmas**2 * best.scatter
    for linear in optima:
        if len(followed) == _MOST_OPTIMA or any(abs(linear.cost - c) < 0.5 for c in followed):
            continue
        followed.append(linear.cost)
        radii = sigmas * np.sqrt(np.diag(linear.covariance) * best.scatter)
        angles = radii * _slopes(linear) * linear.problem.time * (radii < linear.widths)
        for place in np.argsort(-angles, kind="stable")[:_MOST_PARAMETERS].tolist():
            for sign in (-1, 1) if angles[place] > _LINEAR_ANGLE else ():
                found += _walk(linear, place, sign * radii[place], angles[place], limit)
    return found


def _slopes(linear: Linearised) -> Floats:
    """How fast each parameter changes a coefficient."""
    terms = abs(linear.derivatives[: max(len(linear.model.terms), 1)])
    return np.asarray(terms.max(axis=0).toarray().ravel() * linear.is_coherent)


def _walk(
    linear: Linearised, place: int, radius: float, angle: float, limit: float
) -> Iterator[Point]:
    """If the valley does not end, the last point lies at the end of the parameter's range."""
    problem, point, rise = linear.problem, linear.point, 0.0
    step = linear.covariance[place] / linear.covariance[place, place] * radius
    least_rates = np.minimum(point.tied[problem.unknowns.named :], 0)
    pinned = replace(problem, pinned=Pinned(place, 1e-3 * abs(radius), least_rates))
    allowed = limit - linear.cost
    try:
        plain = Linearised(problem, point.moved(step), derivatives=False).cost - linear.cost
        if (
            allowed <= 0
            or abs(plain * linear.covariance[place, place] / radius**2 - 1) < _QUADRATIC
        ):
            return
    except OutOfReachError:
        return
    ansatz = problem.unknowns.ansatz
    is_linear = ansatz is None or ansatz.function is None
    step *= min(_FIRST_ANGLE / angle, 1)
    for _ in range(_MOST_STEPS):
        try:
            reached = solve(pinned, point.moved(step))
        except OutOfReachError:
            return
        step, later = reached.point.parameters - point.parameters, reached.cost - linear.cost
        if later > allowed:
            before, after, wanted = np.sqrt([max(rise, 0), later, allowed])
            step *= (wanted - before) / (after - before)
        # What changes its sign on the way has been 0.
        crosses = point.parameters * (point.parameters + step) < 0
        yield from (point.moved(step), point.moved(-point.parameters * crosses * is_linear))
        if later > allowed:
            return
        point, rise, step = reached.point, later, _GROWTH * step
        if np.abs(reached.model.coefficients).max() > problem.unknowns.bound:
            break
    if is_linear:
        end = np.sign(radius) * linear.widths[place] - point.parameters
        yield point.moved(end * (np.arange(len(end)) == place))
