"""Look for every optimum, where the settings are too few for the fit to have just one.

With one input and one basis, say, a sign or a whole rotation may leave all counts as they are.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from bellscope import progress
from bellscope.arrays import Floats
from bellscope.dynamics.ansatz import Ansatz
from bellscope.dynamics.quenches.data import Quenches
from bellscope.dynamics.quenches.linearised import Linearised
from bellscope.dynamics.quenches.problem import Problem
from bellscope.dynamics.quenches.solving import solve
from bellscope.dynamics.quenches.unknowns import Point, Unknowns
from bellscope.errors import OutOfReachError
from bellscope.paulis.lists import PauliList

# All chosen by hand: more finds further optima, and takes longer.
_STARTS = {3: 40, 5: 24, 7: 12}
"""By the most qubits. Beyond those it is `_LEAST_STARTS`."""
_LEAST_STARTS, _MOST_OPTIMA, _MOST_FLIPPED, _MOST_MIRRORED = 6, 6, 5, 4
_FEW_TERMS = 8
EQUALLY_GOOD = 12.0
"""A difference in χ² that the shots cannot be trusted to tell: 3.5 standard errors."""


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
            good = 2 * kept[0].scatter * (EQUALLY_GOOD + 0.1 * kept[0].cost)
            points = [linear.point for linear in kept if linear.cost < kept[0].cost + good]
            if number < len(stages) - 1:
                points += [linear.point for linear in kept[len(points) : 2]]
            advance(1)
    rough = replace(last, unknowns=simple, rough=True)
    if chains := _uniform_chains([replace(stage, unknowns=simple) for stage in stages]):
        solved = sorted(_solved(rough, [*points[:_MOST_OPTIMA], *chains]), key=lambda s: s.cost)
        points = [linear.point for linear in solved] or points
    found = points[:_MOST_OPTIMA]
    return [unknowns.near(simple.hamiltonian(p), p.tied[: simple.named]) for p in found]


def equally_good(problem: Problem, points: Sequence[Point]) -> list[Linearised]:
    """The optima near these points and near the images of the best, the best first."""
    solved = distinct(sorted(_solved(problem, points), key=lambda linear: linear.cost))
    if not solved:
        return [solve(problem, points[0])]
    tried: list[Linearised] = []
    # An image may lead to a better optimum, which has images of its own.
    while len(tried) < _MOST_MIRRORED and (
        fresh := [
            s for s in _within_margin(solved) if all(abs(s.cost - t.cost) > 0.01 for t in tried)
        ]
    ):
        tried.append(own := fresh[0])
        for image, cost in _costs_of_images(own):
            if abs(cost - own.sums.cost) < 1e-3:
                # However near it lies, a mirror image leaves a sign open.
                if not any(
                    np.allclose(s.point.parameters, image.parameters, 1e-3, 0) for s in solved
                ):
                    solved.append(Linearised(problem, image))
            elif any(_is_near(linear, image) for linear in solved):
                continue
            # The rates and the readout of an exact image may have to be mirrored too.
            elif cost < 1.05 * own.cost + 10 * EQUALLY_GOOD * own.scatter:
                found = _solved(problem, [image])
                solved += [new for new in found if not any(_is_near(s, new.point) for s in solved)]
    return _within_margin(solved)


def _within_margin(solved: Sequence[Linearised]) -> list[Linearised]:
    ranked = sorted(solved, key=lambda linear: linear.cost)
    return [s for s in ranked if s.cost < ranked[0].cost + EQUALLY_GOOD * ranked[0].scatter]


def _costs_of_images(linear: Linearised) -> Iterator[tuple[Point, float]]:
    """Without the priors, which may prefer one of two mirror images."""
    problem = linear.problem
    for image in _images(problem.unknowns, problem.circuits, linear.point):
        with suppress(OutOfReachError):
            yield image, Linearised(problem, image, derivatives=False).sums.cost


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


def _is_near(linear: Linearised, point: Point) -> bool:
    own = linear.is_coherent
    gaps = (point.parameters - linear.point.parameters)[own]
    errors = np.sqrt(np.diag(linear.covariance)[own] * linear.scatter)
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


def _uniform_chains(stages: Sequence[Problem]) -> list[Point]:
    """Among many terms random starts find little. Most labs are near a chain of equal fields and
    equal bonds, which has only six parameters."""
    unknowns = stages[0].unknowns
    terms = unknowns.terms[unknowns.required[unknowns.is_term]]
    codes = terms.codes
    is_bond = ((codes[:, 1:] == codes[:, :-1]) & (codes[:, 1:] != 0)).any(axis=1) & (
        terms.weights == 2
    )
    kinds = np.array(
        [own & (codes.max(axis=1) == k) for own in (terms.weights == 1, is_bond) for k in (1, 2, 3)]
    )
    kinds = kinds[kinds.any(axis=1)].astype(np.float64)
    if unknowns.ansatz is not None or not len(kinds) or len(terms) <= _FEW_TERMS:
        return []
    uniform = unknowns.with_model(Ansatz(("",) * len(kinds), terms, kinds))
    points = promising_points([replace(stage, unknowns=uniform) for stage in stages])
    return [unknowns.near(uniform.hamiltonian(point)) for point in points[:2]]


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
            with suppress(OutOfReachError):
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
