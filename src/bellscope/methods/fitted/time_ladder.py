"""A ladder of times that finds the size of a Hamiltonian."""

import math

from bellscope.dynamics.speed import DECAYED, Rung, size_of
from bellscope.dynamics.task import HamiltonianTask
from bellscope.errors import InputError, OutOfReachError, located
from bellscope.planning.drafts import check_cost
from bellscope.planning.knowledge import RunState
from bellscope.planning.limits import check_room
from bellscope.planning.method import Forecast

LEAST_QUERIES = 2000
_RUNGS, _STEP = 8, 2.17
"""Times grow by a step that is no whole number, so that no fast term can look still at them all."""
_FIRST_ANGLE, _STILL = 0.06, 0.9
"""Chosen by hand: the first time in units of the norm bound, and the share of the start that is
left where the state has hardly moved."""
_MOVED, _LOST, _WIDE_ANGLE = 0.65, 0.06, 1.8
"""Chosen by hand: shares that tell the size, and that tell nothing; and the angle to which
`cautious_times` go."""


def check_start(forecast: Forecast, state: RunState[HamiltonianTask], least_circuits: int) -> None:
    task = state.task
    check_room(least_circuits, state)
    if task.budget is not None and task.budget < LEAST_QUERIES:
        least, what = LEAST_QUERIES, "queries"
        if task.shots is not None:
            least, what = math.ceil(LEAST_QUERIES / task.data_part), "shots"
        raise InputError(f"a Hamiltonian needs at least {least:,} {what}")
    # The norm bound may be loose, so only what no Hamiltonian could afford is refused.
    with located(f"for a norm of up to {task.scale:g}, which --norm-bound can lower"):
        check_cost(forecast.queries / 1000, state)


def check_followed(rungs: list[Rung], task: HamiltonianTask, least: float = _LOST) -> None:
    """Stop if even the shortest time leaves less than this share of the start."""
    if rungs and rungs[0].share < least and rungs[0].time <= task.clock.shortest:
        raise OutOfReachError(
            f"the shortest time, {rungs[0].time:g}, is too long to tell terms apart: in the pilot "
            "the state had already lost its start. No further shot has been asked for. Plan again "
            "with a lower --min-time and --time-step"
        )


def longest_of_interest(task: HamiltonianTask) -> float:
    return task.clock.nearest(_slowest(task))


def _slowest(task: HamiltonianTask) -> float:
    """No time needs to be longer than the least term of interest takes to show."""
    return 0.25 / (task.epsilon or task.scale / math.sqrt(task.budget or 1))


def size_seen(rungs: list[Rung], task: HamiltonianTask) -> float:
    """As far as the pilot tells; and at least what there is time to see."""
    return max(size_of(rungs) if rungs else task.scale, 1 / _slowest(task))


def pilot_times(rungs: list[Rung], task: HamiltonianTask) -> list[float]:
    """Growing times that should bracket the decay; none once they do."""
    if not rungs:
        first = max(_FIRST_ANGLE / task.scale, task.clock.shortest)
    elif rungs[0].share < DECAYED:
        first = rungs[0].time / _STEP**_RUNGS
    elif min(rung.share for rung in rungs) > _STILL:
        first = _STEP * rungs[-1].time
    else:
        return []
    return _allowed([first * _STEP**rung for rung in range(_RUNGS)], rungs, task)


def cautious_times(rungs: list[Rung], task: HamiltonianTask) -> list[float]:
    """The same for the inputs of many qubits, which move about n times slower than the norm.

    No time is much longer than those that can be fitted.
    """
    if not rungs:
        first, last = 0.3 / task.scale, 0.5 * task.qubits / task.scale
    elif rungs[0].share < DECAYED:
        return pilot_times(rungs, task)
    elif min(rung.share for rung in rungs) > _MOVED:
        first, last = 1.3 * rungs[-1].time, _WIDE_ANGLE / size_of(rungs)
    else:
        return []
    times = [last / _STEP**rung for rung in range(_RUNGS)]
    return _allowed([time for time in times if time >= first], rungs, task)


def _allowed(times: list[float], rungs: list[Rung], task: HamiltonianTask) -> list[float]:
    near, known = task.clock.distinct(times), {rung.time for rung in rungs}
    found = [time for time in near if time <= longest_of_interest(task) and time not in known]
    return found if found or rungs else near[:1]
