"""Probe a channel with product eigenstates, in place of reference qubits (Caro, Remark 5.4)."""

from dataclasses import replace

import numpy as np

from bellscope.errors import OutOfReachError
from bellscope.methods.families import MANY_CIRCUITS_MUST_SAVE, PauliMethod
from bellscope.planning.costs import Costs, Load, PauliTask
from bellscope.planning.designs import MAX_SETTINGS, Aim, Design, qubitwise
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.method import Method, Task
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup

_SHOTS_WORTH_ROUNDING = 16
"""Chosen by hand: from so many shots of each input on, rounding them up wastes under 7%."""


class WithoutAncillas(Method[Task]):
    """Makes any method of local settings on a Choi state run on the subject's qubits alone."""

    name = "prepare-measure"

    def supports(self, task: Task) -> bool:
        return task.choi

    def wires(self, setup: Setup) -> int:
        return setup.qubits

    def shape(self, block: Block) -> Block:
        return replace(block, inputs=np.zeros((len(block), block.width // 2), np.uint8))

    def circuits(self, block: Block, setup: Setup, rng: np.random.Generator) -> Block:
        return without_reference(block, setup, rng)


class PrepareMeasure(WithoutAncillas[PauliTask], PauliMethod):
    handicap = MANY_CIRCUITS_MUST_SAVE

    def load(self, costs: Costs) -> Load:
        groups = costs.of_groups(entangling=False)
        return Load(groups.units, groups.settings * self.local_settings_each(costs.task))

    def local_settings_each(self, setup: Setup) -> float:
        return 2.0 ** min(setup.qubits, 100)

    def design(self, known: Knowledge, aim: Aim) -> Design:
        return qubitwise(aim.paulis, aim.priority, choi=True)


def without_reference(block: Block, setup: Setup, rng: np.random.Generator) -> Block:
    """Give each shot the signs that reading the reference qubits would have given.

    An entry is the mean over all 2^n signs. So a setting runs them all equally often, and draws
    fresh ones for each shot that is left over. An entry that was itself drawn gets one draw.
    """
    qubits = block.width // 2
    if block.targets is not None:
        return replace(block, inputs=rng.integers(0, 2, (len(block), qubits), np.uint8))
    patterns = 1 << min(qubits, 40)
    each, rest = np.divmod(block.shots, patterns)
    rounded = (each >= _SHOTS_WORTH_ROUNDING) & (rest > 0)
    if setup.is_limited:
        # Circuits of single shots waste a lab's limits, and fitting to those restores a budget.
        rounded = (rest > 0) & ((each > 0) | (setup.min_shots > 1))
    rounds_up = setup.epsilon is not None or setup.is_limited
    each, rest = each + (rounded & rounds_up), np.where(rounded, 0, rest)
    full = np.flatnonzero(each)
    if (circuits := len(full) * patterns + int(rest.sum())) > MAX_SETTINGS:
        raise OutOfReachError(
            f"with no reference qubits this round takes {circuits:,} circuits; the limit is "
            f"{MAX_SETTINGS:,}. Use --method direct, or raise --epsilon"
        )
    listed = np.arange(len(full) * patterns)
    setting = np.r_[full[listed // patterns], np.repeat(np.arange(len(block)), rest)]
    signs = rng.integers(0, 2, (circuits, qubits), np.uint8)
    signs[: len(listed)] = listed[:, None] >> np.arange(qubits) & 1
    shots = np.r_[each[setting[: len(listed)]], np.ones(rest.sum(), np.int64)]
    return replace(block.take(setting), shots=shots, inputs=signs)
