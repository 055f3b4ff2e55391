"""Look for every optimum, where the settings are too few for the fit to have just one.

With one input and one basis, say, a sign or a whole rotation may leave all counts as they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bellscope import progress
from bellscope.arrays import Floats
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.linearised import Linearised
from bellscope.dynamics.quenches.problem import Problem
from bellscope.dynamics.quenches.solving import solve
from bellscope.dynamics.quenches.unknowns import Point, Unknowns
from bellscope.errors import OutOfReachError
from bellscope.paulis.lists import PauliList, PauliSum

# All chosen by hand: more finds further optima, and takes longer.
_STARTS = {3: 40, 5: 24, 7: 12}
"""By the most qubits. Beyond those it is `_LEAST_STARTS`."""
_LEAST_STARTS, _MOST_OPTIMA, _MOST_FLIPPED = 6, 6, 5
EQUALLY_GOOD = 9.0
"""A difference in χ² that the shots cannot be trusted to tell: three standard errors."""


def promising_points(stages: Sequence[Problem]) -> list[Point]:
    """Follow random starts through the `stages` with a rough model, and keep the best of them."""
    unknowns, last = stages[0].unknowns, stages[-1]
    simple, rng = unknowns.without_jumps(), np.random.default_rng(0)
    count = next((n for qubits, n in _STARTS.items() if unknowns.qubits <= qubits), _LEAST_STARTS)
    sizes = np.geomspace(min(1 / last.time, unknowns.bound / 8), unknowns.bound / 2, count)
    points = [_random_point(simple, size, j / count, rng) for j, size in enumerate(sizes)]
    with progress.task("Looking for optima", len(stages)) as advance:
        for number, stage in enumerate(stages):
            rough = replace(stage, unknowns=simple, rough=True)
            solved = sorted(_solved(rough, points), key=lambda linear: linear.cost)
            if not solved:
                break
            # Early times tell little, so a poor start is given up only by and by.
            kept = distinct(solved)[: max(count >> number, 3)]
            good = 2 * _scatter(kept[0]) * (EQUALLY_GOOD + 0.1 * kept[0].cost)
            points = [linear.point for linear in kept if linear.cost < kept[0].cost + good]
            if number < len(stages) - 1:
                points += [linear.point for linear in kept[len(points) : 2]]
            advance(1)
    found = points[:_MOST_OPTIMA]
    return [unknowns.near(_hamiltonian(simple, p), p.tied[: simple.named]) for p in found]


def equally_good(problem: Problem, points: Sequence[Point]) -> list[Linearised]:
    """The optima near these points and near the images of the best, the best first."""
    solved = distinct(sorted(_solved(problem, points), key=lambda linear: linear.cost))
    if not solved:
        return [solve(problem, points[0])]
    best = solved[0]
    margin = EQUALLY_GOOD * _scatter(best)
    for image in _images(problem.unknowns, problem.circuits, best.point):
        if any(_is_near(linear, image) for linear in solved):
            continue
        # The rates and the readout of an exact image may have to be mirrored too.
        if Linearised(problem, image, derivatives=False).cost < 1.05 * best.cost + 10 * margin:
            solved = distinct([*solved, *_solved(problem, [image])])
    solved.sort(key=lambda linear: linear.cost)
    return [linear for linear in solved if linear.cost < solved[0].cost + margin]


def distinct(solved: Sequence[Linearised]) -> list[Linearised]:
    kept: list[Linearised] = []
    for linear in solved:
        if not any(_is_near(other, linear.point) for other in kept):
            kept.append(linear)
    return kept


def _solved(problem: Problem, points: Sequence[Point]) -> Iterator[Linearised]:
    for point in points:
        try:
            linear = solve(problem, point)
        except OutOfReachError:
            continue
        # Beyond the bound lie the aliases of a grid of times.
        if np.abs(linear.model.coefficients).max(initial=0) <= problem.unknowns.bound:
            yield linear


def _scatter(linear: Linearised) -> float:
    """How many times the shot noise the residuals' variance is."""
    return 1 + 2 * linear.unexplained**2 / max(float(linear.sums.excess_variance.sum()), 1)


def _is_near(linear: Linearised, point: Point) -> bool:
    own = linear.is_coherent
    gaps = (point.parameters - linear.point.parameters)[own]
    errors = np.sqrt(np.diag(linear.covariance)[own] * _scatter(linear))
    return bool(
        np.all(np.abs(gaps) < np.minimum(2 * errors, 0.2 / linear.problem.time + errors / 9))
    )


def _random_point(
    unknowns: Unknowns, size: float, spread: float, rng: np.random.Generator
) -> Point:
    """Terms of about this `size`; or a function's guess, changed by the part `spread`."""
    origin, ansatz = unknowns.origin, unknowns.ansatz
    step = rng.uniform(-1.5, 1.5, len(origin.parameters))
    step[unknowns.named :] *= size * unknowns.is_term[origin.active]
    if ansatz is not None:
        guessed = ansatz.guess is not None
        step[: unknowns.named] *= 0.6 * spread * ansatz.start if guessed else ansatz.ranges(size)
    return origin.moved(step)


def _hamiltonian(unknowns: Unknowns, point: Point) -> PauliSum:
    return PauliSum(unknowns.terms, unknowns.values(point)[unknowns.is_term])


def _images(unknowns: Unknowns, circuits: Quenches, point: Point) -> Iterator[Point]:
    """The point with signs changed: as the settings' symmetries do, and a parameter at a time."""
    parameters, ansatz = point.parameters, unknowns.ansatz
    first, named = len(point.tied), np.arange(unknowns.named)
    own = np.r_[named, first + np.flatnonzero(unknowns.is_term[point.active])]
    for signs in _symmetries(unknowns.terms, circuits):
        image = parameters.copy()
        image[first:] *= np.pad(signs, (0, len(unknowns) - len(signs)), constant_values=1)[
            point.active
        ]
        if ansatz is not None:
            mirrored = ansatz.coefficients(parameters[named]) * signs[: len(ansatz.terms)]
            image[named] = ansatz.nearest(mirrored, parameters[named])
        yield point.moved(image - parameters)
    few = len(own) <= _MOST_FLIPPED
    patterns = product((0, 1), repeat=len(own)) if few else np.r_[np.eye(len(own)), [own >= 0]]
    for flipped in patterns:
        step = np.zeros(len(parameters))
        step[own] = -2 * parameters[own] * flipped
        yield point.moved(step)


def _symmetries(terms: PauliList, circuits: Quenches) -> Iterator[Floats]:
    """The terms' signs under each half turn, and the time reversal, that keep all settings."""
    timed = circuits[circuits.times > 0]
    letters = [np.unique(column) for column in np.vstack([timed.inputs, timed.bases]).T]
    turns = [
        np.where((terms.codes[:, k] != 0) & (terms.codes[:, k] != used[0]), -1.0, 1.0)
        for k, used in enumerate(letters)
        if len(used) == 1
    ]
    groups = [np.prod(group, axis=0) for group in (turns, turns[::2], turns[1::2]) if group]
    yield from [*turns, *groups]
    if all(len(used) < 3 for used in letters):
        unused = np.array([np.setdiff1d([1, 2, 3], used)[-1] for used in letters])
        reversal = -((-1.0) ** np.count_nonzero(terms.codes == unused, axis=1))
        yield from [reversal, *(reversal * group for group in groups)]
