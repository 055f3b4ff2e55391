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
_STEPS, _STEPS_IF_LARGE = 40, 3
"""Chosen by hand, as is that width. Each step diagonalises twice; fewer only weaken the test."""


def unphysical(
    setup: Setup, measure: Callable[[PauliList], Expectations], rows: int, whole: bool
) -> Contradiction:
    """If none has, some interval misses by a known amount. All `rows` are widened by twice that."""
    parts = _parts(setup, whole)
    local = PauliList.all(len(parts[0]))[1:]
    codes = np.vstack([local.placed(qubits, setup.width).codes for qubits in parts])
    values = measure(PauliList(codes))
    ends = (np.insert(end.reshape(len(parts), -1), 0, 1, 1) for end in (values.low, values.high))
    misses = [_least_miss(low, high, setup.choi) for low, high in zip(*ends, strict=True)]
    if (miss := max(misses)) <= 1e-9:
        return Contradiction.none(rows)
    qubits = sorted({k % setup.qubits for k in parts[int(np.argmax(misses))]})
    where = "" if len(qubits) == setup.qubits else f" on qubit {qubits[0]}"
    caveat = Caveat(
        UNPHYSICAL,
        f"No {setup.kind} can give these counts{where}: every {setup.kind} lies at least "
        f"{miss:.2g} outside some interval, so all are widened by twice that. Some counts have "
        "the wrong label, or the bases or inputs are not what their labels say.",
    )
    return Contradiction.both_ways(np.full(rows, 2 * miss), caveat)


def _parts(setup: Setup, whole: bool) -> list[list[int]]:
    if whole or setup.width <= WHOLE_WIDTH:
        return [list(range(setup.width))]
    if setup.choi:
        return [[k, setup.qubits + k] for k in range(setup.qubits)]
    return [[k] for k in range(setup.width)]


def _least_miss(low: Floats, high: Floats, channel: bool) -> float:
    """A lower bound on the distance, in the largest entry, from the box of intervals to any state.

    Alternating projections on the box and on the states give a witness W. No state has a value of W
    below its least eigenvalue, so the gap from there to the box's largest value is a proof.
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
