"""A ladder of times that finds the size of a Hamiltonian."""

from __future__ import annotations

import numpy as np

from bellscope.circuits.gates import bell_measurement
from bellscope.dynamics.speed import DECAYED, Rung
from bellscope.paulis.lists import X, Y, Z
from bellscope.planning.inputs import without_reference
from bellscope.runs.blocks import Block, Source
from bellscope.runs.setup import Setup

_RUNGS, _STEP = 8, 2.17
"""Times grow by a step that is no whole number, so that no fast term can look still at them all."""
_FIRST_TURN = 0.06
_STILL = 0.9


def label_block(question: Setup, time: float | None, shots: int) -> Block:
    """A Bell measurement of one Choi state; with no time, of the Bell pairs alone."""
    bases, undo = np.full((1, question.width), Z, np.uint8), bell_measurement(question.qubits)
    return Block(bases, np.array([shots]), 1, _source(time), True, tuple(undo), time=time)


def input_block(question: Setup, time: float | None, shots: int, rng: np.random.Generator) -> Block:
    """X, Y and Z eigenstates, read in their own bases; with no time, at once."""
    bases = np.repeat(np.array([[X], [Y], [Z]], np.uint8), question.width, axis=1)
    block = Block(bases, np.full(3, shots // 3), 1, _source(time), choi=True, time=time)
    return without_reference(block, True, rng)


def pilot_times(rungs: list[Rung], norm: float, longest: float) -> list[float]:
    """Growing times that should bracket the decay; none once they do."""
    if not rungs:
        first = _FIRST_TURN / norm
    elif rungs[0].share < DECAYED:
        first = rungs[0].time / _STEP**_RUNGS
    elif min(rung.share for rung in rungs) > _STILL:
        first = _STEP * rungs[-1].time
    else:
        return []
    times = [first * _STEP**rung for rung in range(_RUNGS)]
    return [time for time in times if time <= longest or (time == first and not rungs)]


def _source(time: float | None) -> Source:
    return "identity" if time is None else "subject"
