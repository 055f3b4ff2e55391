"""The fidelity to a stabilizer state or a Clifford gate, from stabilizers drawn at random."""

import math

import numpy as np

from bellscope.arrays import Ints
from bellscope.circuits.cliffords import random_stabilizers
from bellscope.circuits.gates import Circuit
from bellscope.estimators.calibration.flips import READOUT_WEIGHT
from bellscope.estimators.fidelity import (
    Sampled,
    sampled_fidelity,
    sampled_rounds,
)
from bellscope.methods.direct import Direct
from bellscope.methods.families import FidelityMethod
from bellscope.methods.prepare_measure import WithoutAncillas
from bellscope.methods.stabilizer_sizes import (
    MARGIN,
    USUAL_DRAWS,
    USUAL_FOR_DRAWS,
    Aim,
    Faintness,
    likely_between,
    likely_ceiling,
)
from bellscope.paulis.lists import PauliList, Z
from bellscope.planning import sizing
from bellscope.planning.designs import whole_shots
from bellscope.planning.drafts import Draft, check_cost
from bellscope.planning.knowledge import RunState
from bellscope.planning.limits import check_room
from bellscope.planning.method import Forecast
from bellscope.planning.room import calibration_settings, fits_circuits
from bellscope.planning.twirl_sizes import ONE_WIRE_PATTERNS
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record
from bellscope.runs.setup import Setup
from bellscope.stats.binomial import shots_for
from bellscope.stats.bounded import Bounded

# These are chosen by hand, and checked by benchmarks/costs.py. They change what a run costs.
_LEAST_DRAWS, _PILOT_DRAWS = 16, 64
_PILOT_TWIRL, _CALIBRATION_CIRCUITS = 8, 200
"""The circuits for each of a pilot's calibrations, and for all those of a later round."""
_SHOTS_FOR_A_DRAW = 40
"""Within a budget. At a fidelity of 0.95, their noise is then that of the draws at its worst."""


class SampledStabilizers(FidelityMethod):
    name = Direct.name

    def forecast(self, task: Setup) -> Forecast:
        alpha = task.delta * sizing.MAIN_SHARE * (1 - sizing.PILOT_SHARE)

        def cost(epsilon: float) -> float:
            shots = float(shots_for(epsilon, 0, alpha)) * MARGIN**2 / (1 - USUAL_FOR_DRAWS)
            return math.ceil(shots) + _pilot_shots(task, epsilon)

        epsilon = task.epsilon or sizing.least_within(cost, task.budget or 0)
        queries = task.budget or cost(epsilon)
        draws = _PILOT_DRAWS + Aim(epsilon, alpha).draws
        circuits = min(draws, queries, task.max_circuits or draws)
        feasible = queries <= task.limit and fits_circuits(task, _least_circuits(task))
        return Forecast(self.name, queries, None, epsilon, circuits, self.wires(task), feasible)

    def next_draft(self, state: RunState[Setup]) -> Draft | None:
        task = state.task
        if not state.record.rounds:
            check_room(_least_circuits(task), state)
        if task.epsilon is None:
            return None if state.rounds_for("measure") else _within_budget(state)
        rounds = sampled_rounds(state.record, task.delta)
        if sampled_fidelity(rounds).within(task.epsilon):
            return None
        return _measurement(state, rounds, task.epsilon) if rounds else _pilot(state, task.epsilon)

    def estimate(self, record: Record, target: Circuit, delta: float) -> tuple[Bounded, set[str]]:
        rounds = sampled_rounds(record, delta)
        causes = {cause for round_ in rounds for cause in round_.factor.attenuation.causes}
        return sampled_fidelity(rounds), causes


class SampledInputs(WithoutAncillas[Setup], SampledStabilizers):
    """The same for a gate, with a product state in place of the reference qubits."""


def _least_circuits(task: Setup) -> int:
    calibration = ONE_WIRE_PATTERNS * calibration_settings(task)
    return 1 + calibration if task.epsilon is None else 2 * (_LEAST_DRAWS + calibration)


def _room(state: RunState[Setup]) -> float:
    """The draws that fit in a round beside its calibration."""
    left = state.circuits_left
    least = ONE_WIRE_PATTERNS * calibration_settings(state.task)
    return left - state.task.calibrate * max(min(_CALIBRATION_CIRCUITS, left / 5), least)


def _within_budget(state: RunState[Setup]) -> Draft:
    task, shots = state.task, int(state.queries_left)
    usual = np.clip(shots / _SHOTS_FOR_A_DRAW / (1 + 4 * task.calibrate), USUAL_DRAWS, 20_000)
    # A wait's calibration takes a part of the queries.
    most = shots / task.min_shots / (2 if task.choi and task.min_shots > 1 else 1)
    count = int(max(min(usual, most, _room(state)), 1))
    block = _block(state, _drawn(state, count), whole_shots(np.ones(count), shots))
    calibration = 4 * shots if task.shots is None else shots // 8
    circuits = count + _CALIBRATION_CIRCUITS
    return Draft(
        [block], "measure", state.share_left, calibration, waiting=None, most_circuits=circuits
    )


def _pilot_shots(task: Setup, epsilon: float) -> int:
    certain = 2 * sizing.pilot_shots(epsilon, task.delta * sizing.PILOT_SHARE)
    least = sizing.LEAST_CALIBRATION if task.calibrate else 2 * _PILOT_DRAWS
    return int(max(certain, float(shots_for(epsilon, 0, task.delta)) / 20, least))


def _pilot(state: RunState[Setup], epsilon: float) -> Draft:
    task, count = state.task, int(np.clip(_room(state) / 8, _LEAST_DRAWS, _PILOT_DRAWS))
    check_cost(shots := _pilot_shots(task, epsilon), state)
    block = _block(state, _drawn(state, count), whole_shots(np.ones(count), shots))
    circuits = count + _PILOT_TWIRL * calibration_settings(task)
    calibration = 4 * sizing.LEAST_CALIBRATION
    return Draft(
        [block], "pilot", sizing.PILOT_SHARE, calibration, waiting=2, most_circuits=circuits
    )


def _measurement(state: RunState[Setup], rounds: list[Sampled], epsilon: float) -> Draft:
    """A round that reaches the accuracy by itself."""
    task, share, so_far = state.task, state.share_left * sizing.MAIN_SHARE, sampled_fidelity(rounds)
    least, most = max(so_far.low + so_far.below, 0), so_far.high - so_far.above
    calibration = state.latest_calibration(copies=1)
    if not state.rounds_for("measure"):
        most = np.clip(likely_ceiling(calibration, task), least, most)
    between = likely_between(rounds[-1].scatter, least)
    aim = Aim(epsilon, task.delta * share, max(least - epsilon, 0), most, between)
    drawn = _drawn(state, int(max(min(aim.draws, _room(state)), _LEAST_DRAWS)))
    faint = Faintness.of(drawn, calibration)
    sizes, noise_cost = aim.sizes(faint, task), float(np.mean(1 / faint.factors) ** 2)
    check_cost(sizes.data, state, noise_cost)
    block = _block(state, drawn, whole_shots(faint.deviations(aim.least), math.ceil(sizes.data)))
    return Draft(
        [block],
        "measure",
        share,
        math.ceil(sizes.calibration),
        noise_cost=noise_cost,
        waiting=None,
        most_circuits=len(drawn) + _CALIBRATION_CIRCUITS,
        readout_shots=math.ceil(max(sizes.readout, READOUT_WEIGHT * sizes.calibration)),
    )


def _drawn(state: RunState[Setup], count: int) -> PauliList:
    task = state.task
    assert task.intended is not None
    return random_stabilizers(task.intended, task.choi, count, state.rng)


def _block(state: RunState[Setup], drawn: PauliList, shots: Ints) -> Block:
    bases = np.where(drawn.codes == 0, np.uint8(Z), drawn.codes)
    return Block(bases, shots, choi=state.task.choi, targets=drawn.codes)
