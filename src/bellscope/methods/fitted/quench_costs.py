"""The sizes of the rounds of quenches, and a forecast of their sum."""

import math

from bellscope.dynamics.quenches import histograms
from bellscope.dynamics.task import HamiltonianTask
from bellscope.methods.fitted.quench_circuits import CALIBRATION_CIRCUITS, PILOT_CIRCUITS
from bellscope.paulis.lists import PauliList
from bellscope.planning import sizing
from bellscope.planning.method import Forecast
from bellscope.stats.binomial import sigmas_for

# These are chosen by hand, and checked by benchmarks/quenches.py. They change a run's cost.
PILOT_SHOTS, RUNG_CIRCUITS, RUNG_GROWTH = 192, 24, 2.5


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


def quench_forecast(name: str, task: HamiltonianTask) -> Forecast:
    """For a Hamiltonian as large as the norm bound, whose energies tell all of its terms."""
    epsilon = task.epsilon or sizing.least_within(
        lambda e: _cost(task, e)[0], task.queries or 0, task.scale
    )
    queries, rungs = _cost(task, epsilon)
    queries = task.queries or math.ceil(queries)
    circuits = 8 * PILOT_CIRCUITS + rough_size(task)[0] + rungs * RUNG_CIRCUITS
    circuits += measuring_circuits(task) + 4 * CALIBRATION_CIRCUITS * task.calibrate
    size = min(circuits, queries), task.qubits
    return Forecast(name, queries, task.queries, epsilon, *size, queries <= task.limit)


def _cost(task: HamiltonianTask, epsilon: float) -> tuple[float, int]:
    """The queries, and the rungs of the ladder of times."""
    qubits, weight, terms = task.qubits, task.searched_weight, likely_terms(task)
    count = len(task.terms or ()) + (PauliList.count_light(qubits, weight) if weight else 0)
    sigmas = float(sigmas_for(task.delta / count)) + 1.5 * bool(weight)
    speed = task.scale * min(2 / math.sqrt(qubits), 1.7 * 3 / qubits if is_wide(task) else 2)
    time = task.clock.nearest(1.2 / speed)
    fixed = 8 * PILOT_SHOTS + rough_size(task)[1]
    need = (sigmas / epsilon / time) ** 2 * (2.0 if is_wide(task) else 1.0)
    options = [(fixed + need, 0)]
    longest = 1 / task.scale * 10 if task.dissipators else task.clock.longest
    while not is_wide(task) and time < longest and need > rung_shots(terms):
        later = min(RUNG_GROWTH * time, longest)
        need *= (time / later) ** (1 if qubits < 4 and terms >= 2**qubits else 1.6)
        time = later
        options.append((fixed + len(options) * rung_shots(terms) + need, len(options)))
    return min(options)
