"""Whether any state or channel has values within the intervals that the shots give."""

from collections.abc import Callable

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.caveats import UNPHYSICAL, Caveat, Contradiction
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.physical import nearest_state
from bellscope.paulis.dense import density_from, transpose_input
from bellscope.paulis.lists import PauliList
from bellscope.runs.setup import Setup

WHOLE_WIDTH = 6
"""Up to this width the whole state is tested. Beyond it, each qubit of the subject is."""
_STEPS = 40
_STEPS_IF_LARGE = 3


def unphysical(
    question: Setup, measure: Callable[[PauliList], Expectations], rows: int, whole: bool
) -> Contradiction:
    """If none has, some interval misses by a known amount. All `rows` grow by twice as much."""
    parts = _parts(question, whole)
    local = PauliList.all(len(parts[0]))[1:]
    codes = np.vstack([local.placed(qubits, question.width).codes for qubits in parts])
    values = measure(PauliList(codes))
    ends = (np.insert(end.reshape(len(parts), -1), 0, 1, 1) for end in (values.low, values.high))
    misses = [_least_miss(low, high, question.choi) for low, high in zip(*ends, strict=True)]
    if (miss := max(misses)) <= 1e-9:
        return Contradiction.none(rows)
    qubits = sorted({k % question.qubits for k in parts[int(np.argmax(misses))]})
    where = "" if len(qubits) == question.qubits else f" on qubit {qubits[0]}"
    caveat = Caveat(
        UNPHYSICAL,
        f"No {question.kind} can give these counts{where}: every {question.kind} lies at least "
        f"{miss:.2g} outside some interval, so all are widened by twice that. Some counts have "
        "the wrong label, or the bases or inputs are not what their labels say.",
    )
    return Contradiction.both_ways(np.full(rows, 2 * miss), caveat)


def _parts(question: Setup, whole: bool) -> list[list[int]]:
    if whole or question.width <= WHOLE_WIDTH:
        return [list(range(question.width))]
    if question.choi:
        return [[k, question.qubits + k] for k in range(question.qubits)]
    return [[k] for k in range(question.width)]


def _least_miss(low: Floats, high: Floats, channel: bool) -> float:
    """A proven distance from the box between `low` and `high` to the states, in the largest entry.

    Projecting on the box and on the states in turn finds a witness W. No state has a value of W
    below its least eigenvalue, so it is a proof if the whole box has.
    """
    miss = 0.0
    if len(low) == 4 and np.linalg.norm(np.clip(0, low, high)[1:]) <= 1:
        return miss
    if channel:
        # A channel keeps the trace: it maps no Pauli to the identity.
        traces = np.arange(len(low))[:: round(len(low) ** 0.5)][1:]
        miss = float(np.maximum(low[traces], -high[traces]).max())
        low, high = low.copy(), high.copy()
        low[traces] = high[traces] = 0
        signs = transpose_input(np.ones(len(low)))
        low, high = np.minimum(low * signs, high * signs), np.maximum(low * signs, high * signs)
    point = (low + high) / 2
    for _ in range(_STEPS if len(low) <= 4**WHOLE_WIDTH else _STEPS_IF_LARGE):
        state = nearest_state(point)
        witness, point = state - point, np.clip(state, low, high)
        if np.abs(state - point).max() < 1e-9:
            break
        least = np.linalg.eigvalsh(density_from(witness))[0] * len(low) ** 0.5
        most = np.maximum(witness * low, witness * high).sum()
        miss = max(miss, float((least - most) / np.abs(witness).sum()))
    return miss
