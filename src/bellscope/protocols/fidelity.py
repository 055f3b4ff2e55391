"""Rounds of randomly drawn entries, one shot each, for the fidelity of a wide Clifford layer."""

import math

import numpy as np

from bellscope.circuits.cliffords import intended_entries
from bellscope.circuits.gates import Circuit
from bellscope.errors import OutOfReachError
from bellscope.estimators.fidelity import (
    Sampled,
    mean_radius,
    sampled_fidelity,
    sampled_rounds,
)
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.paulis.lists import PauliList, Z
from bellscope.planning import sizing
from bellscope.planning.designs import MAX_SETTINGS, whole_shots
from bellscope.planning.drafts import Draft
from bellscope.planning.knowledge import Knowledge
from bellscope.runs.blocks import Block
from bellscope.stats.binomial import shots_for
from bellscope.stats.bounded import Bounded

_MARGIN = 1.06
"""The next round's factors will differ from the last one's by chance."""
_BEYOND_REACH = 1e15
_CALIBRATION_SETTINGS = 11
"""Those of a Choi state, with the waits at the price of queries."""
_WORTH_OF_A_CIRCUIT = 10
"""In calibration shots. Each query here is a circuit of its own."""


def next_for_fidelity(known: Knowledge, gate: Circuit) -> Draft | None:
    question, epsilon = known.question, known.question.epsilon
    if epsilon is None:
        if known.record.rounds:
            return None
        shots = int(known.queries_left)
        calibration = max(4 * shots, sizing.LEAST_CALIBRATION)
        return Draft(
            [_drawn(known, gate, shots)], "measure", known.share_left, calibration, waiting=None
        )
    rounds = sampled_rounds(known.record, question.delta)
    so_far = sampled_fidelity(rounds)
    if so_far.within(epsilon):
        return None
    faint = len(rounds) == 1 and not rounds[0].factor.low.all()
    if faint or not rounds:
        shots = max(int(sizing.pilot_shots(epsilon, question.delta * sizing.PILOT_SHARE)), 100)
        block = _drawn(known, gate, min(shots, MAX_SETTINGS))
        return Draft(
            [block],
            "pilot",
            sizing.PILOT_SHARE,
            (64 if faint else 4) * sizing.LEAST_CALIBRATION,
            waiting=16 if faint else 2,
        )
    share = known.share_left * sizing.MAIN_SHARE
    needed, calibration = _size(
        rounds[-1], so_far, epsilon, question.delta * share, question.calibrate
    )
    if needed > MAX_SETTINGS:
        raise OutOfReachError(
            f"this accuracy is out of reach: it would take {needed:.2g} circuits of one shot, and "
            f"the limit is {MAX_SETTINGS:,}. Raise --epsilon, or give --queries"
        )
    return Draft(
        [_drawn(known, gate, math.ceil(needed))], "measure", share, calibration, waiting=None
    )


def _size(
    last: Sampled, so_far: Bounded, epsilon: float, alpha: float, calibrate: bool
) -> tuple[float, int]:
    """The entries to draw, and the calibration shots."""
    if not calibrate:
        return float(shots_for(epsilon, so_far.low, alpha)), 0
    if not last.factor.low.all():
        raise OutOfReachError(
            "measurement noise leaves too little of some entries of this layer to calibrate. Use "
            "better qubits, or fewer"
        )
    factor, count = last.factor, len(last.entries)
    least, each = max(so_far.low + so_far.below - epsilon, 0), alpha * TERMS_SHARE / MAX_SETTINGS

    cancelling = sizing.cancelling_in(factor, np.full(count, 1 / count))

    def entries(calibration: float) -> float:
        sizes = np.full(count, 1 / count)
        uncertainty = sizing.uncertainty_of_sum(
            sizes, factor.spread, calibration, each, True, cancelling
        )

        def radius(drawn: float) -> float:
            return mean_radius(factor, least, drawn, uncertainty, alpha)

        return sizing.least_within(radius, epsilon / _MARGIN, _BEYOND_REACH, 1 / _BEYOND_REACH)

    size = sizing.cheapest_calibration(
        lambda own: _WORTH_OF_A_CIRCUIT * entries(own) + _CALIBRATION_SETTINGS * own
    )
    return entries(size), size


def _drawn(known: Knowledge, gate: Circuit, shots: int) -> Block:
    count = min(shots, MAX_SETTINGS)
    inputs = PauliList(known.rng.integers(0, 4, (count, gate.qubits), np.uint8))
    targets = intended_entries(gate, inputs).paulis.codes
    bases = np.where(targets == 0, np.uint8(Z), targets)
    return Block(bases, whole_shots(np.ones(count), shots), choi=True, targets=targets)
