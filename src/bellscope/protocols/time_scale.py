"""The size of a Hamiltonian, from how often a Bell measurement still returns the identity."""

from __future__ import annotations

import math

import numpy as np

from bellscope.circuits.gates import bell_measurement
from bellscope.dynamics.labels import Labels
from bellscope.paulis.lists import Z
from bellscope.runs.plan import Block, Source
from bellscope.runs.question import Question

_RUNGS, _STEP = 8, 2.17
"""Times grow by a step that is no whole number, so that no fast term can look still at them all."""
_FIRST_TURN = 0.06
_LEAST_SHARE, _MOST_SHARE = 0.35, 0.9


def label_block(question: Question, time: float | None, shots: int) -> Block:
    """A Bell measurement of one Choi state; with no time, of the Bell pairs alone."""
    source: Source = "identity" if time is None else "subject"
    bases, undo = (
        np.full((1, question.width), Z, np.uint8),
        tuple(bell_measurement(question.qubits)),
    )
    return Block(bases, np.array([shots]), 1, source, choi=True, gates=undo, time=time)


def pilot_times(labels: list[Labels], norm: float, longest: float) -> list[float]:
    """Growing times that should bracket the decay of the identity; none once they do."""
    rungs = _shares(labels)
    if not rungs:
        first = _FIRST_TURN / norm
    elif rungs[0][1] < _LEAST_SHARE:
        first = rungs[0][0] / _STEP**_RUNGS
    elif min(share for _, share in rungs) > _MOST_SHARE:
        first = _STEP * rungs[-1][0]
    else:
        return []
    times = [first * _STEP**rung for rung in range(_RUNGS)]
    return [time for time in times if time <= longest or (time == first and not rungs)]


def size_of(labels: list[Labels]) -> float:
    """An estimate of the root of the summed squared coefficients."""
    rungs = _shares(labels)
    decayed = next((j for j, (_, share) in enumerate(rungs) if share < _LEAST_SHARE), len(rungs))
    time, share = rungs[max(decayed - 1, 0)]
    size = math.sqrt(-math.log(min(max(share, 0.02), 0.99))) / time
    # The first time that is too long tells more than a last one that is much too short.
    return max(size, 1 / rungs[decayed][0]) if decayed < len(rungs) else size


def kept_share(labels: list[Labels]) -> float:
    """How often the Bell pairs alone return the identity."""
    plain = [own for own in labels if not own.time]
    return max(sum(o.identities for o in plain), 1) / sum(o.shots for o in plain) if plain else 1.0


def _shares(labels: list[Labels]) -> list[tuple[float, float]]:
    kept = kept_share(labels)
    pilots = (own for own in labels if own.purpose == "pilot" and own.time)
    return sorted((own.time, own.identities / own.shots / kept) for own in pilots)
