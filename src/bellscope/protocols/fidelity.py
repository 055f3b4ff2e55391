"""Rounds of randomly drawn entries, one shot each, for the fidelity of a wide Clifford layer."""

import math

import numpy as np

from bellscope.circuits.gates import Circuit
from bellscope.errors import OutOfReachError
from bellscope.estimators.fidelity import (
    Sampled,
    intended_entries,
    sampled_fidelity,
    sampled_rounds,
)
from bellscope.paulis.lists import PauliList, Z
from bellscope.protocols import sizing
from bellscope.protocols.designs import MAX_SETTINGS, whole_shots
from bellscope.protocols.drafts import Draft
from bellscope.protocols.knowledge import Knowledge
from bellscope.runs.plan import Block
from bellscope.stats.binomial import shots_for
from bellscope.stats.bounded import Bounded

_MARGIN = 1.15
_CALIBRATION_DOUBT = 0.2
"""The part of epsilon that is left for the calibration."""


def next_for_fidelity(known: Knowledge, gate: Circuit) -> Draft | None:
    question, epsilon = known.question, known.question.epsilon
    if epsilon is None:
        if known.record.rounds:
            return None
        shots = int(known.queries_left)
        calibration = max(4 * shots, sizing.LEAST_CALIBRATION)
        return Draft([_drawn(known, gate, shots)], "measure", 1.0, calibration)
    rounds = sampled_rounds(known.record, question.delta)
    so_far = sampled_fidelity(rounds)
    if so_far.within(epsilon):
        return None
    if not rounds:
        shots = max(int(sizing.pilot_shots(epsilon, question.delta * sizing.PILOT_SHARE)), 100)
        block = _drawn(known, gate, min(shots, MAX_SETTINGS))
        return Draft([block], "pilot", sizing.PILOT_SHARE, 16 * sizing.LEAST_CALIBRATION)
    share = known.share_left * sizing.MAIN_SHARE
    needed, calibration = _size(
        rounds[-1], so_far, epsilon, question.delta * share, question.calibrate
    )
    if needed > MAX_SETTINGS:
        raise OutOfReachError(
            f"this accuracy is out of reach: it would take {needed:.2g} circuits of one shot, and "
            f"the limit is {MAX_SETTINGS:,}. Raise --epsilon, or give --queries"
        )
    return Draft([_drawn(known, gate, math.ceil(needed))], "measure", share, calibration)


def _size(
    last: Sampled, so_far: Bounded, epsilon: float, alpha: float, calibrate: bool
) -> tuple[float, int]:
    """The entries to draw, and the calibration shots."""
    if not calibrate:
        return float(shots_for(epsilon, so_far.low, alpha)), 0
    if not last.factor.low.all():
        return math.inf, 0
    variance = float(np.mean(1 / last.factor.value**2)) - so_far.low**2
    error, evidence = epsilon * (1 - _CALIBRATION_DOUBT), math.log(25 / alpha)
    entries = _MARGIN * 2 * evidence * (variance + error / last.factor.value.min()) / error**2

    def too_few(size: float) -> float:
        doubt = sizing.calibration_doubt(last.factor.spread, size, alpha / entries, choi=True)
        return size if _MARGIN * doubt.mean() <= epsilon - error else math.inf

    return entries, sizing.cheapest_calibration(too_few)


def _drawn(known: Knowledge, gate: Circuit, shots: int) -> Block:
    count = min(shots, MAX_SETTINGS)
    inputs = PauliList(known.rng.integers(0, 4, (count, gate.qubits), np.uint8))
    targets = intended_entries(gate, inputs).paulis.codes
    bases = np.where(targets == 0, np.uint8(Z), targets)
    return Block(bases, whole_shots(np.ones(count), shots), choi=True, targets=targets)
