"""A ladder of times that finds the size of a Hamiltonian."""

from bellscope.dynamics.speed import DECAYED, Rung

_RUNGS, _STEP = 8, 2.17
"""Times grow by a step that is no whole number, so that no fast term can look still at them all."""
_FIRST_ANGLE, _STILL = 0.06, 0.9
"""Chosen by hand: the first time in units of the norm bound, and the share of the start that is
left where the state has hardly moved."""


def pilot_times(rungs: list[Rung], norm: float, longest: float) -> list[float]:
    """Growing times that should bracket the decay; none once they do."""
    if not rungs:
        first = _FIRST_ANGLE / norm
    elif rungs[0].share < DECAYED:
        first = rungs[0].time / _STEP**_RUNGS
    elif min(rung.share for rung in rungs) > _STILL:
        first = _STEP * rungs[-1].time
    else:
        return []
    times = [first * _STEP**rung for rung in range(_RUNGS)]
    return [time for time in times if time <= longest or (time == first and not rungs)]
