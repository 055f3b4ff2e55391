"""A fidelity from one shot of each of many random Cliffords. They serve any stabilizer target."""

from bellscope.circuits.gates import Circuit, copy_gates
from bellscope.errors import InputError, OutOfReachError
from bellscope.estimators.snapshots import (
    draws_for,
    radius_of,
    snapshot_fidelity,
    snapshot_variance,
)
from bellscope.methods.clifford_shadows import CliffordShadows, random_clifford
from bellscope.methods.families import FidelityMethod
from bellscope.planning.designs import clifford_block
from bellscope.planning.drafts import Draft, check_cost
from bellscope.planning.knowledge import RunState
from bellscope.planning.limits import check_room
from bellscope.planning.method import Forecast
from bellscope.planning.room import fits_circuits
from bellscope.runs.record import LOOKS_SHARE, Record
from bellscope.runs.setup import Setup
from bellscope.stats.bounded import Bounded

MAX_SNAPSHOTS, MAX_GATES = 50_000, 10**7
"""Chosen by hand: all circuits of a round are held in memory, and in one JSON file."""


class Snapshots(FidelityMethod):
    name = CliffordShadows.name

    def check(self, task: Setup) -> None:
        if task.calibrate:
            raise InputError(
                "a fidelity from random Cliffords cannot be corrected for measurement noise. Use "
                "--method auto; or give --no-calibration, and the answer includes the noise of the "
                "measuring circuits"
            )

    def forecast(self, task: Setup) -> Forecast:
        count, width = _count(task), task.width
        epsilon = task.epsilon or min(radius_of(count, snapshot_variance(width), task.delta), 1)
        feasible = count <= min(_most(width), task.limit) and fits_circuits(task, count)
        feasible = feasible and not task.calibrate
        return Forecast(self.name, count, count, epsilon, count, width, feasible)

    def next_draft(self, state: RunState[Setup]) -> Draft | None:
        task, width = state.task, state.task.width
        if state.record.rounds:
            return None
        if (count := _count(task)) > _most(width):
            raise OutOfReachError(
                f"this accuracy is out of reach: it would take {count:,} random Cliffords, and the "
                f"limit on {width} qubits is {_most(width):,}. Raise --epsilon, or give --queries"
            )
        check_cost(count, state)
        check_room(count, state)
        drawn = (random_clifford(width, state.rng) for _ in range(count))
        blocks = [clifford_block(gates, width, task.choi) for gates in drawn]
        return Draft(blocks, "measure", state.share_left)

    def serves(self, planned: Setup, target: Circuit) -> bool:
        return True

    def estimate(self, record: Record, target: Circuit, delta: float) -> tuple[Bounded, set[str]]:
        gates = copy_gates(target.gates, target.qubits, record.setup.choi)
        return snapshot_fidelity(record, gates, delta), set()


def _most(width: int) -> int:
    return min(MAX_SNAPSHOTS, MAX_GATES // (width**2 // 4 + 2 * width))


def _count(task: Setup) -> int:
    """The Cliffords to draw. Further shots of one would not narrow the interval."""
    if task.epsilon is None:
        most = min(_most(task.width), task.max_circuits or MAX_SNAPSHOTS)
        return max(min((task.budget or 0) // task.min_shots, most), 1)
    return draws_for(task.epsilon, snapshot_variance(task.width), task.delta / (1 + LOOKS_SHARE))
