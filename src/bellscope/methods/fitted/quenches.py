"""A Hamiltonian's known terms from product states, one evolution and local bases."""

import numpy as np

from bellscope.arrays import Floats
from bellscope.dynamics.fit import Fit
from bellscope.dynamics.task import HamiltonianTask
from bellscope.methods.fitted.planner import FittedMethod, Planner
from bellscope.methods.prepare_measure import WithoutAncillas, without_reference
from bellscope.paulis.lists import PauliList, X, Z
from bellscope.planning.calibrations import uniform_bases
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.runs.blocks import Block
from bellscope.runs.rounds import Round

_SETTINGS, _LIGHT_WEIGHT, _FEW_QUBITS = 120, 3, 8
"""Chosen by hand: so many settings hit a term of this weight often enough, and on so many qubits
all input signs can still be run."""


class Quenches(WithoutAncillas[HamiltonianTask], FittedMethod):
    needs = "It needs the terms named with --paulis"
    interferes = False

    def supports(self, task: HamiltonianTask) -> bool:
        return task.terms is not None

    def is_preferred(self, task: HamiltonianTask) -> bool:
        light = task.terms is not None and task.terms.weights.max() <= _LIGHT_WEIGHT
        return bool(light and task.qubits <= _FEW_QUBITS)

    def forecast(self, task: HamiltonianTask) -> Forecast:
        return self._forecast(task, variance=15, circuits=3 * _SETTINGS * 2.0**task.qubits)

    def next_round(self, state: RunState[HamiltonianTask]) -> Round | None:
        return _Planner(self, state).next_round()


class _Planner(Planner):
    pilot_shots = 96
    """Nearly each is a circuit of its own."""

    def pilot_block(self, time: float | None, shots: int) -> Block:
        """X, Y and Z eigenstates, read in their own bases."""
        bases, counts = uniform_bases(self.task.width), np.full(3, shots // 3)
        block = Block(bases, counts, 1, "identity" if time is None else "subject", True, time=time)
        return without_reference(block, True, self.state.rng)

    def sign_block(self, time: float, terms: PauliList) -> Block:
        """Bases that are balanced on each qubit."""
        width = self.task.width
        if 3**width <= _SETTINGS:
            bases = np.indices((3,) * width, np.uint8).reshape(width, -1).T + X
        else:
            letters = np.tile(np.arange(X, Z + 1, dtype=np.uint8), (width, _SETTINGS // 3))
            bases = self.state.rng.permuted(letters, axis=1).T
        shots = np.ones(len(bases), np.int64)
        return Block(np.ascontiguousarray(bases), shots, choi=True, time=time)

    def measurement(self, found: Fit, block: Block, missing: Floats, search: list[Block]) -> Round:
        """A much longer time is first tried with few shots."""
        assert block.time is not None
        if self.state.rounds_for("rough") < 3 and block.time > 2 * self.latest_time:
            return self.rough_round(block.time)
        return self.measuring_round(search, block, self.shots_for(found, block, missing))
