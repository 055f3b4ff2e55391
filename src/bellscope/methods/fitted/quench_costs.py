"""The sizes of the rounds of quenches, and a forecast of their sum."""

import math
from functools import partial

from bellscope.dynamics.quenches import histograms
from bellscope.dynamics.task import HamiltonianTask
from bellscope.methods.fitted.quench_circuits import CALIBRATION_CIRCUITS, PILOT_CIRCUITS
from bellscope.paulis.lists import PauliList
from bellscope.planning import sizing
from bellscope.planning.method import Forecast
from bellscope.planning.room import fits_circuits
from bellscope.stats.binomial import sigmas_for

# These are chosen by hand, and checked by benchmarks/quenches.py. They change a run's cost.
PILOT_SHOTS, RUNG_CIRCUITS, RUNG_GROWTH = 192, 24, 2.5
_GAIN, _SECOND_ORDER = 1.5, 10
"""The power of the time by which the shots fall; and those that rule out shifts of second order."""
DEAR = 2e7
"""Queries beyond which a search may leave its bound on absent terms above epsilon."""


def is_wide(task: HamiltonianTask) -> bool:
    """Whether only short times can be fitted."""
    return task.qubits > histograms.MOST_QUBITS


def likely_terms(task: HamiltonianTask) -> int:
    return len(task.terms or ()) + 5 * task.qubits * bool(task.searched_weight)


def rough_size(task: HamiltonianTask) -> tuple[int, int]:
    """The circuits and the shots of the first round that is fitted."""
    qubits, weight = task.qubits, task.searched_weight
    if is_wide(task):
        return 240, 240 * 80
    circuits = min(18 * qubits, 72) + 12 * qubits * bool(weight) + 72 * bool(task.dissipators)
    return circuits, max(1500, 100 * len(task.terms or ()), 600 * qubits * weight)


def rung_shots(terms: int) -> int:
    """Enough that the phases at the next, longer time are still known to well within a radian."""
    return max(1200, 100 * terms)


def measuring_circuits(task: HamiltonianTask) -> int:
    if is_wide(task):
        return 270 + 9 * task.qubits
    return 600 if task.dissipators else min(72 * task.qubits, 240)


def least_circuits(task: HamiltonianTask) -> tuple[int, int]:
    """With which the first fitted round, and a measuring one, still tell the terms apart."""
    return max(rough_size(task)[0] // 2, RUNG_CIRCUITS), max(
        measuring_circuits(task) // 4, RUNG_CIRCUITS
    )


def least_in_all(task: HamiltonianTask) -> int:
    """The circuits of the pilot and of those two rounds."""
    return (
        8 * PILOT_CIRCUITS + sum(least_circuits(task)) + 3 * CALIBRATION_CIRCUITS * task.calibrate
    )


def quench_forecast(name: str, task: HamiltonianTask) -> Forecast:
    """For a Hamiltonian as large as the norm bound.

    Long times are taken to amplify all known terms, but not those that a search must rule out.
    """
    searches = bool(task.searched_weight or task.dissipators)
    cost = _without_gain if searches else lambda task, epsilon: _with_gain(task, epsilon)[0]
    epsilon = task.epsilon or sizing.least_within(partial(cost, task), task.budget or 0, task.scale)
    (queries, rungs), most = _with_gain(task, epsilon), _without_gain(task, epsilon)
    if searches:
        gives_up = most > DEAR and not (task.dissipators or is_wide(task))
        queries = min(most, queries + _SECOND_ORDER * task.scale / epsilon) if gives_up else most
    queries = task.budget or math.ceil(queries)
    circuits = 8 * PILOT_CIRCUITS + rough_size(task)[0] + rungs * RUNG_CIRCUITS
    circuits += measuring_circuits(task) + 4 * CALIBRATION_CIRCUITS * task.calibrate
    size = min(circuits, queries, task.max_circuits or circuits), task.qubits
    feasible = queries <= task.limit and fits_circuits(task, least_in_all(task))
    return Forecast(name, queries, task.budget, epsilon, *size, feasible)


def _fixed(task: HamiltonianTask) -> float:
    return 8 * PILOT_SHOTS + rough_size(task)[1]


def _sigmas(task: HamiltonianTask) -> float:
    weight = task.searched_weight
    count = len(task.terms or ()) + (PauliList.count_light(task.qubits, weight) if weight else 0)
    return float(sigmas_for(task.delta / count)) + 1.5 * bool(weight)


def _without_gain(task: HamiltonianTask, epsilon: float) -> float:
    """The queries if no time is better than that in which the terms near a qubit have turned it.

    The variances after one query are fitted to simulated runs.
    """
    qubits = task.qubits
    variance = 1.6 * task.scale**2 / qubits**0.75 * (0.25 if task.terms else 1)
    if is_wide(task):
        variance = 1.5 * (task.scale / qubits) ** 2
    variance = max(variance, (2.0 if is_wide(task) else 0.8) / task.clock.longest**2)
    return _fixed(task) + variance * (_sigmas(task) / epsilon) ** 2


def _with_gain(task: HamiltonianTask, epsilon: float) -> tuple[float, int]:
    """The queries and the rungs, if longer times amplify every term."""
    options, rung = [(_without_gain(task, epsilon), 0)], rung_shots(likely_terms(task))
    need, time = options[0][0] - _fixed(task), 2 * math.sqrt(task.qubits) / task.scale
    while not (is_wide(task) or task.dissipators) and time < task.clock.longest and need > rung:
        later = min(RUNG_GROWTH * time, task.clock.longest)
        need, time = need * (time / later) ** _GAIN, later
        options.append((_fixed(task) + len(options) * rung + need, len(options)))
    return min(options)
