"""The fidelity of a wide Clifford layer, from one shot of each of many randomly drawn entries."""

import math

import numpy as np

from bellscope.circuits.cliffords import intended_entries
from bellscope.circuits.gates import Circuit
from bellscope.errors import OutOfReachError
from bellscope.estimators.fidelity import Sampled, mean_radius, sampled_fidelity, sampled_rounds
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.methods.direct import Direct
from bellscope.methods.families import FidelityMethod
from bellscope.methods.prepare_measure import WithoutAncillas
from bellscope.paulis.lists import PauliList, Z
from bellscope.planning import sizing
from bellscope.planning.designs import MAX_SETTINGS, whole_shots
from bellscope.planning.drafts import Draft
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record
from bellscope.runs.setup import Setup
from bellscope.stats.binomial import shots_for
from bellscope.stats.bounded import Bounded

_MARGIN = 1.06
"""Chosen by hand: the next round's factors will differ from the last one's by chance."""
_BEYOND_REACH = 1e15
_CALIBRATION_SETTINGS = 11
"""Those of a Choi state, with the waits at the price of queries."""
_CIRCUIT_IN_SHOTS = 10
"""Chosen by hand: what a query costs in calibration shots, where each is a circuit of its own."""


class SampledEntries(FidelityMethod):
    name = Direct.name

    def supports(self, task: Setup) -> bool:
        return task.choi

    def forecast(self, task: Setup) -> Forecast:
        alpha = task.delta * sizing.MAIN_SHARE * (1 - sizing.PILOT_SHARE)

        def cost(epsilon: float) -> float:
            return float(shots_for(epsilon, 0, alpha)) + _pilot_shots(task, epsilon)

        epsilon = task.epsilon or sizing.least_within(cost, task.queries or 0)
        queries = task.queries or cost(epsilon)
        feasible = task.queries is not None or queries <= MAX_SETTINGS
        circuits = min(queries, MAX_SETTINGS) if feasible else queries
        return Forecast(self.name, queries, queries, epsilon, circuits, self.wires(task), feasible)

    def next_draft(self, state: RunState[Setup]) -> Draft | None:
        if state.task.epsilon is not None:
            return _to_accuracy(state, state.task.epsilon)
        if state.rounds_for("measure"):
            return None
        shots = int(state.queries_left)
        calibration = max(4 * shots, sizing.LEAST_CALIBRATION)
        return Draft([_drawn(state, shots)], "measure", state.share_left, calibration, waiting=None)

    def estimate(self, record: Record, target: Circuit, delta: float) -> tuple[Bounded, set[str]]:
        rounds = sampled_rounds(record, delta)
        causes = {cause for round_ in rounds for cause in round_.factor.attenuation.causes}
        return sampled_fidelity(rounds), causes


class SampledInputs(WithoutAncillas[Setup], SampledEntries):
    """The same with a product state in place of the reference qubits."""


def _pilot_shots(task: Setup, epsilon: float) -> float:
    return sizing.pilot_shots(epsilon, task.delta * sizing.PILOT_SHARE)


def _to_accuracy(state: RunState[Setup], epsilon: float) -> Draft | None:
    task, rounds = state.task, sampled_rounds(state.record, state.task.delta)
    so_far = sampled_fidelity(rounds)
    if so_far.within(epsilon):
        return None
    faint = len(rounds) == 1 and not rounds[0].factor.low.all()
    if faint or not rounds:
        block = _drawn(state, min(max(int(_pilot_shots(task, epsilon)), 100), MAX_SETTINGS))
        calibration, waiting = (64, 16) if faint else (4, 2)
        calibration *= sizing.LEAST_CALIBRATION
        return Draft([block], "pilot", sizing.PILOT_SHARE, calibration, waiting=waiting)
    share = state.share_left * sizing.MAIN_SHARE
    needed, calibration = _size(rounds[-1], so_far, epsilon, task.delta * share, task.calibrate)
    if needed > MAX_SETTINGS:
        raise OutOfReachError(
            f"this accuracy is out of reach: it would take {needed:.2g} circuits of one shot, and "
            f"the limit is {MAX_SETTINGS:,}. Raise --epsilon, or give --queries"
        )
    return Draft([_drawn(state, math.ceil(needed))], "measure", share, calibration, waiting=None)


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
    sizes = np.full(count, 1 / count)
    cancelling = sizing.cancelling_in(factor, sizes)

    def entries(calibration: float) -> float:
        uncertainty = sizing.uncertainty_of_sum(
            sizes, factor.spread, calibration, each, True, cancelling
        )

        def radius(drawn: float) -> float:
            return mean_radius(factor, least, drawn, uncertainty, alpha)

        return sizing.least_within(radius, epsilon / _MARGIN, _BEYOND_REACH, 1 / _BEYOND_REACH)

    size = sizing.cheapest_calibration(
        lambda n: _CIRCUIT_IN_SHOTS * entries(n) + _CALIBRATION_SETTINGS * n
    )
    return entries(size), size


def _drawn(state: RunState[Setup], shots: int) -> Block:
    count, gate = min(shots, MAX_SETTINGS), state.task.intended
    assert gate is not None
    inputs = PauliList(state.rng.integers(0, 4, (count, gate.qubits), np.uint8))
    targets = intended_entries(gate, inputs).paulis.codes
    bases = np.where(targets == 0, np.uint8(Z), targets)
    return Block(bases, whole_shots(np.ones(count), shots), choi=True, targets=targets)
